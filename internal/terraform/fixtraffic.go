package terraform

import (
	"errors"
	"slices"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/edit"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// labelSetting puts a label on what serves. It can be written only where that moves no traffic and takes away no
// address, and only while Terraform does not ignore the traffic.
func (a *audit) labelSetting(shape *contract.Traffic, label string) *setting {
	s := &setting{argument: shape.Label, text: label, holds: func(r *eval.Resource) bool {
		entries := r.Blocks(shape.Blocks...)
		return len(entries) == 1 && entries[0].Attr(shape.Percent).Is("100") && entries[0].Attr(shape.Label).Is(label)
	}}
	switch entries := a.resource.Blocks(shape.Blocks...); {
	case a.resource.Ignored().Covers(pathTo(shape.Blocks...)):
	case len(entries) == 1 && entries[0].Attr(shape.Percent).Is("100") && entries[0].Attr(shape.Label).Absent():
		s.write = func(resource *edit.Block) bool {
			written := !entries[0].Dynamic && !entries[0].Attr(shape.Label).Computed()
			if written {
				resource.At(entries[0].Place.Line).Set(shape.Label, contract.Quote(label))
			}
			return written
		}
	case len(entries) == 0 && len(shape.Blocks) == 1: // all traffic follows the latest revision
		s.write = func(resource *edit.Block) bool {
			written := resource.Block("dynamic", shape.Name()) == nil
			if written {
				resource.Append(shape.FirstSide(label).HCL)
			}
			return written
		}
	}
	return s
}

// applyFirst is the line that keeps a later run from ignoring the traffic until the user says that its label is applied.
func applyFirst(r *eval.Resource) string {
	return "# evolve-deploy: apply the traffic label of " + r.Declared() + ", then delete this line and run `check --fix` again."
}

// whyNotTraffic says why the findings that share an ignore_changes cannot add the traffic to it yet: Terraform does not apply what it ignores.
func whyNotTraffic(sharing []*finding) error {
	sharing = filter(sharing, func(f *finding) bool {
		return slices.ContainsFunc(f.lacks, func(n need) bool { return n.routesTraffic })
	})
	undeclared := func(f *finding) bool {
		return f.refusal().Code == deploy.TrafficUndeclared || f.refusal().Code == deploy.ECSAdvancedConfiguration
	}
	switch {
	case slices.ContainsFunc(sharing, func(f *finding) bool { return slices.ContainsFunc(f.own, undeclared) }):
		return errors.New("the traffic must be declared and applied before it is ignored")
	case len(sharing) > 0 && sharing[0].broken.Mentions(applyFirst(sharing[0].broken)):
		return errors.New("the traffic label must be applied first: run `terraform apply`, delete the line that starts with `# evolve-deploy: apply`, and run `check --fix` again")
	}
	return nil
}
