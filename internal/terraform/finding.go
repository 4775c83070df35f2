package terraform

import (
	"slices"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/terraform/edit"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// finding is a rule that a resource's source breaks, with what is known to mend it.
type finding struct {
	*audit
	index  int // of its refusal in the report
	broken *eval.Resource
	at     eval.Place
	call   *eval.Call // set if the resource is in a download

	lacks   []need      // what its ignore_changes lacks
	setting *setting    // or the value that an argument must have
	keys    *targetKeys // what mends it in the config instead, so that Terraform need not change

	inputs     *callInputs // those of its call that mend it, if any do
	unsearched bool        // there was no time to look for them
}

// setting is the text that an argument must have.
type setting struct {
	argument string // or the block that has it
	text     string
	holds    func(*eval.Resource) bool
	note     string // what to do after the edit, if that is not just to apply it
	// write makes the change in the resource's block, and reports whether it could. It is nil if the change needs a decision.
	write func(resource *edit.Block) bool
}

// targetKeys are keys to add to a target.
type targetKeys struct {
	text string // as a message shows them
	why  string // a sentence that offers them in place of the change to Terraform
	note string // what to mind after the edit, if anything
	add  func(config.Source) ([]byte, error)
}

// argumentSetting is a setting of one of the resource's own arguments.
func argumentSetting(argument, text string) *setting {
	return &setting{argument: argument, text: text, holds: func(r *eval.Resource) bool { return r.Attr(argument).Is(text) }}
}

func (f *finding) refusal() *deploy.Refusal { return &f.report.refusals[f.index] }

// unmet counts what a resource still lacks of all that the finding asks for.
func (f *finding) unmet(r *eval.Resource) int {
	if f.setting != nil && !f.setting.holds(r) {
		return 1
	}
	ignored := r.Ignored()
	return len(filter(f.lacks, func(n need) bool { return ignored.All || !n.metBy(ignored) }))
}

// reach names the resources that one edit changes together.
type reach struct {
	declaration, call eval.Place
	unit              *eval.Unit
}

func reachOf(r *eval.Resource) reach {
	reach := reach{declaration: r.Place, unit: overridingUnit(r)}
	if call := r.Download(); call != nil {
		reach.call = call.Place
	}
	return reach
}

// findings are those of one reading of the source.
type findings struct {
	all      []*finding
	byReach  map[reach][]*finding
	released map[*eval.Resource]bool // the resources that a release of these targets writes to
}

// missingPaths returns what an ignore_changes lacks. Many targets can share one, through
// a module or for_each, and they all get the same HCL, which fixes it for them all.
func missingPaths(sharing []*finding, wanted func(need) bool) (paths []string) {
	for _, f := range sharing {
		paths = appendNew(paths, mapped(filter(f.lacks, wanted), func(n need) string { return n.path.String() })...)
	}
	return paths
}

func anyNeed(need) bool { return true }

// word completes the findings' refusals, now that all targets are known.
func (found *findings) word() {
	missing, search := map[reach][]string{}, inputSearch{}
	for _, f := range found.all {
		key := reachOf(f.broken)
		if len(f.lacks) > 0 {
			if missing[key] == nil {
				missing[key] = missingPaths(found.byReach[key], anyNeed)
			}
			f.refusal().HCL = missingIgnore{f.broken.Ignored(), missing[key]}.hcl()
		}
		if f.call != nil {
			f.inputs = search.find(f)
			f.wordAtCall()
		}
		if unit := f.broken.Unit(); unit != nil {
			f.wordAtUnit(unit, missing[key])
		}
	}
}

// merge makes one refusal of a target's findings that the inputs of one call mend.
func (found *findings) merge(r *report) {
	var first *finding
	var together callInputs
	for _, f := range filter(found.all, func(f *finding) bool { return f.inputs != nil && f.refusal().File == f.call.Place.File }) {
		if first == nil || first.subject != f.subject || first.call.Place != f.call.Place {
			first, together = f, *f.inputs
			continue
		}
		together = callInputs{slices.Concat(together.values, f.inputs.values), slices.Concat(together.moves, f.inputs.moves)}
		refusal := first.refusal()
		refusal.Problem += ". Also, " + f.refusal().Problem
		refusal.Fix, refusal.HCL = together.advice()+first.advice()+f.advice(), together.hcl(f.call)
		*f.refusal() = deploy.Refusal{}
	}
	r.refusals = filter(r.refusals, func(refusal deploy.Refusal) bool { return refusal.Code != "" })
}
