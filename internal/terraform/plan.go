package terraform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// planIndex finds the changes that concern a target.
type planIndex struct {
	path      string
	byName    map[string][]*change // by nameKey; one of a kind's routes by its own key
	byAddress map[string][]*change // by the address without its keys
	drift     map[string]*change   // by address
	routes    map[string]*routes   // by resource type
}

// checkPlans checks each target in every plan that has it.
func checkPlans(r *report, paths []string) {
	planned, allRead := map[*subject]bool{}, true
	for _, path := range paths {
		if err := checkPlan(r, path, planned); err != nil {
			r.fail(err)
			allRead = false
		}
	}
	absent := filter(r.subjects, func(s *subject) bool { return !planned[s] && s.Accept[string(deploy.NotChecked)] == "" })
	if len(absent) == 0 || !allRead {
		return
	}
	lack := paths[0] + " has no"
	if len(paths) > 1 {
		lack = "none of the plans has a"
	}
	r.notChecked("%s resource for %s. That is right if another component declares it; if not, give the target a `terraform:` key with its address.",
		lack, joinWords(mapped(absent, (*subject).Address)))
}

// checkPlan notes in planned the targets that the plan has.
func checkPlan(r *report, path string, planned map[*subject]bool) error {
	plan, err := readPlan(path)
	if err != nil {
		return err
	}
	index, err := indexPlan(path, plan)
	if err != nil {
		return err
	}
	for _, s := range r.subjects {
		for _, c := range index.find(s) {
			planned[s] = true
			if !slices.ContainsFunc(s.found, func(found string) bool { return strings.HasPrefix(found, c.Address+" (") }) {
				s.found = append(s.found, c.Address)
			}
			parts := []*change{c}
			if s.kind.routes != nil {
				parts = append(parts, s.kind.routes.of(index, s, c)...)
			}
			for _, part := range parts {
				index.checkChange(s, part)
				index.listDrift(s, part)
			}
		}
	}
	if plan.Complete != nil && !*plan.Complete {
		r.notChecked("%s is not complete: it was made with -target, or defers some changes to a later plan.", path)
	}
	return nil
}

func indexPlan(path string, plan *planFile) (*planIndex, error) {
	index := &planIndex{path: path, byName: map[string][]*change{}, byAddress: map[string][]*change{}, drift: map[string]*change{}, routes: map[string]*routes{}}
	for _, k := range kinds {
		if k.routes != nil {
			for _, t := range k.routes.types {
				index.routes[t] = k.routes
			}
		}
	}
	types := append(resourceTypes(), sortedKeys(index.routes)...)
	changes, err := decodeAll(plan.Changes, types)
	drift, driftErr := decodeAll(plan.Drift, types)
	for _, c := range changes {
		index.add(c)
	}
	for _, c := range drift {
		index.drift[c.Address] = c
		// A refresh-only plan has drift but no changes. Add a no-op, so that the target is found.
		if !slices.ContainsFunc(index.byAddress[parseAddress(c.Address).withoutKeys()], func(other *change) bool { return other.Address == c.Address }) {
			index.add(&change{plannedChange: c.plannedChange, actions: tfjson.Actions{tfjson.ActionNoop}, before: c.before, after: c.before})
		}
	}
	return index, cmp.Or(err, driftErr)
}

func (p *planIndex) add(c *change) {
	key := nameKey(c.declares(), c.current().at(nameArgument(c.Type)).text())
	if routes := p.routes[c.Type]; routes != nil {
		key = routes.key(c)
	}
	address := parseAddress(c.Address).withoutKeys()
	p.byName[key], p.byAddress[address] = append(p.byName[key], c), append(p.byAddress[address], c)
}

// find returns every change that may be a target's. A plan knows the names, so it goes by
// name. The `terraform:` key is used only if several resources have the name, or none has.
func (p *planIndex) find(s *subject) (changes []*change) {
	for _, t := range s.kind.types() {
		changes = append(changes, p.byName[nameKey(t, s.declaredName)]...)
	}
	changes = filter(changes, func(c *change) bool { return s.kind.scope == nil || s.kind.scope.mayHold(s, c) })
	for _, l := range s.locations() {
		changes = filter(changes, func(c *change) bool {
			got := c.current().at(l.argument).text()
			if c.Type == azureAPIResource {
				got = partOfID(c.current().at("parent_id").text(), 2)
			}
			return strings.EqualFold(got, l.want) || matchesAnyLocation(got) || matchesAnyLocation(l.want)
		})
	}
	if s.Terraform == "" {
		return changes
	}
	wanted := parseAddress(s.Terraform)
	addressed := func(c *change) bool {
		return slices.Contains(s.kind.types(), c.declares()) && wanted.contains(parseAddress(c.Address))
	}
	if len(changes) == 0 {
		return filter(p.byAddress[wanted.withoutKeys()], addressed)
	}
	// A resource that moved without a `moved` block is destroyed at its old address.
	return slices.Concat(prefer(filter(changes, func(c *change) bool { return !c.actions.Delete() }), addressed),
		filter(changes, func(c *change) bool { return c.actions.Delete() }))
}

// matchesAnyLocation is true for an empty location, and for a project's number, which cannot be compared with an ID.
func matchesAnyLocation(location string) bool { return strings.Trim(location, "0123456789") == "" }

func (p *planIndex) checkChange(s *subject, c *change) {
	refusal := &deploy.Refusal{Code: deploy.TerraformReverts}
	switch {
	case c.actions.NoOp(), c.actions.Create(), c.actions.Read(), c.actions.Forget():
		return
	case s.kind.template != nil && c.actions.Replace(): // no release is lost with it
		return
	case c.actions.Delete():
		refusal.Problem = fmt.Sprintf("applying %s would destroy %s, and with it what was released", p.path, c.Address)
		refusal.Fix = "If it has only moved, add a `moved` block. If it is meant to go, take the target out of the config first."
	case c.actions.Update():
		spelled := *s
		spelled.kind = kinds[s.Type].as(c.declares())
		reverts := s.kind.reverts(&spelled, c)
		if len(reverts) == 0 {
			return
		}
		changes := mapped(reverts, func(r revert) string { return r.what })
		refusal.Problem = fmt.Sprintf("applying %s would change %s: %s", p.path, c.Address, strings.Join(changes, "; "))
		refusal.Fix, refusal.HCL = revertFix(reverts)
	default:
		refusal.Problem = fmt.Sprintf("applying %s would replace %s%s. ignore_changes does not hold for a new resource, so it would start as Terraform declares it, without what was released",
			p.path, c.Address, c.replaceReason())
		refusal.Fix = "Take out what forces the replacement. If it is meant, set the live version in Terraform first, and release again after the apply."
	}
	s.refuse(eval.Place{File: p.path}, refusal)
}

func (c *change) replaceReason() string {
	switch c.Reason {
	case "replace_by_triggers":
		return ", because of its replace_triggered_by"
	case "replace_because_tainted":
		return ", because it is tainted"
	case "replace_by_request":
		return ", because of -replace"
	}
	var names []string
	for _, path := range c.replacePaths {
		// Only the first step is shown: later ones can be keys of a sensitive map.
		if steps, _ := path.([]any); len(steps) > 0 {
			names = appendNew(names, fmt.Sprint(steps[0]))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return ", because of a change to " + joinWords(names)
}

func (p *planIndex) listDrift(s *subject, c *change) {
	switch drift := p.drift[c.Address]; {
	case drift == nil:
	case drift.actions.Delete():
		s.warn("resource_drift: %s was deleted outside Terraform.", c.Address)
	case differs(drift.before, drift.after):
		s.warn("resource_drift: %s changed outside Terraform, by a release or by hand: %s.", c.Address, strings.Join(changedPaths(nil, drift.before, drift.after), ", "))
	}
}
