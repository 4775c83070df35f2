package terraform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

const (
	adviseVarFile = "Pass the variables' values with --var-file"
	adviseGet     = "Run `terraform get` or `terragrunt init` before the check"
)

// match returns the resource that declares a target, or says why there is none.
func (a *audit) match() *resource {
	if a.Terraform != "" {
		return a.matchAddress()
	}
	named := a.inventory.named(a.declaredName, a.kind.types()...)
	if here := filter(named, a.inScope); len(here) > 0 {
		return a.choose(here)
	}
	if template := a.kind.template; template != nil {
		if meant := template.misnamed(a); meant != nil {
			return meant
		}
	}
	if uncovered := a.inventory.named(a.declaredName, a.kind.uncovered...); len(uncovered) > 0 {
		a.uncovered(uncovered[0])
		return nil
	}
	if possible := filter(a.inventory.possiblyNamed(a.declaredName, a.kind.types()...), a.inScope); len(possible) > 0 {
		likeliest := prefer(possible, a.resemblesTarget)[0]
		a.notChecked("no %s is known to be named %q, but the name of %s cannot be worked out. %s, or add %s to the target.",
			a.kind.typeNames(), a.declaredName, likeliest, adviseVarFile, terraformKey(likeliest))
		return nil
	}
	if uncovered := a.inventory.possiblyNamed(a.declaredName, a.kind.uncovered...); len(uncovered) > 0 {
		a.uncovered(uncovered[0])
		return nil
	}
	if len(named) > 0 {
		a.refuse(a.place(), a.kind.scope.refuse(a.subject, named[0]))
		return nil
	}
	if len(a.inventory.unread) > 0 {
		a.notChecked("no %s that was read is named %q, but it may be in %s. %s; if its name is computed, also give the target a `terraform:` key with its address.",
			a.kind.typeNames(), a.declaredName, unreadModules(a.inventory.unread), adviseGet)
		return nil
	}
	a.refuse(a.place(), &deploy.Refusal{
		Code:    deploy.TargetMissing,
		Problem: fmt.Sprintf("Terraform declares no %s named %q%s; a release changes a resource, and never creates one", a.kind.typeNames(), a.declaredName, a.nearMiss()),
		Fix: "Declare it, or correct the target's name. If it is declared elsewhere, add that folder with --terraform; if its name " +
			"depends on variables, pass them with --var-file, or give the target a `terraform:` key with the resource's address.",
	})
	return nil
}

// inScope is false for a resource that is known to be in another scope than the target.
func (s *subject) inScope(r *resource) bool {
	return s.kind.scope == nil || s.kind.scope.refuse(s, r) == nil
}

func (a *audit) uncovered(r *resource) {
	if a.kind.refuseUncovered != nil && a.kind.refuseUncovered(a, r) {
		return
	}
	if r.Type == azureAPIResource {
		a.notChecked("%s may be what declares it, but its type or kind cannot be worked out. %s.", r, adviseVarFile)
		return
	}
	a.notChecked("%s may be what declares it, and the contract covers only %s. Make sure that Terraform ignores what a release writes.", r, a.kind.typeNames())
}

// resemblesTarget reports whether a label or key in the resource's address looks like the target's name.
func (a *audit) resemblesTarget(r *resource) bool {
	return slices.ContainsFunc(parseAddress(r.Address), func(step addressStep) bool {
		return slices.ContainsFunc([]string{step.name, step.key}, func(word string) bool {
			word = strings.ReplaceAll(word, "_", "-")
			return word != "" && (word == a.service.Name || strings.HasSuffix("-"+a.Name, "-"+word))
		})
	})
}

func terraformKey(r *resource) string {
	return "`terraform: " + yamlText(strings.ReplaceAll(r.Address, "[*]", "")) + "`"
}

func unreadModules(unread []eval.Unread) string {
	names := mapped(unread, func(module eval.Unread) string {
		return cmp.Or(module.Address, "a Terragrunt unit") + " (" + module.Place.String() + ")"
	})
	if slices.ContainsFunc(unread, func(module eval.Unread) bool { return module.Unknown }) {
		return joinWords(names) + ", whose source is not downloaded or cannot be worked out"
	}
	return joinWords(names) + ", whose source is not downloaded"
}

// choose picks among resources of one name by their region, project, resource group and scope.
func (a *audit) choose(candidates []*resource) *resource {
	for _, l := range a.locations() {
		candidates = prefer(candidates, func(r *resource) bool { return !isElsewhere(r, l) })
	}
	if scope := a.kind.scope; scope != nil {
		candidates = prefer(candidates, func(r *resource) bool { return scope.holds(a.subject, r) })
	}
	// Instances of one declaration whose names are unknown have one verdict.
	interchangeable := a.Terraform != "" && !slices.ContainsFunc(candidates, func(r *resource) bool { return r.Place != candidates[0].Place || !r.name.Unknown() })
	if r := candidates[0]; len(candidates) == 1 || interchangeable {
		for _, l := range filter(a.locations(), func(l location) bool { return isElsewhere(r, l) }) {
			a.warn("%s was checked, but its %s is not %q, as the config has it. If Terraform takes it from a variable, pass that with --var-file.", r, l.argument, l.want)
		}
		return r
	}
	a.notChecked("%s may each be this target. Add the right one to the target, as in %s, and give --terraform only this environment's folders.",
		joinWords(mapped(candidates, (*resource).String)), terraformKey(candidates[0]))
	return nil
}

// isElsewhere reports whether a resource is known not to be at a location.
func isElsewhere(r *resource, l location) bool {
	got, known := locationOf(r, l.argument).Text()
	return known && !strings.EqualFold(got, l.want)
}

func locationOf(r *resource, argument string) eval.Value {
	if r.Type == azureAPIResource {
		return parentGroup(r)
	}
	if value := r.Attr(argument); !value.Absent() {
		return value
	}
	if arn := r.Attr("arn"); !arn.Absent() { // as a plan has it
		return arn.Rewritten(func(arn string) string { return partOfARN(arn, 1) })
	}
	return r.Provider().Attr(argument)
}

// matchAddress follows the target's `terraform:` key.
func (a *audit) matchAddress() *resource {
	wanted := parseAddress(a.Terraform)
	pool := a.inventory.byAddress[wanted.withoutKeys()]
	if len(pool) == 0 { // the key may be a module's address
		pool = a.inventory.ofType(a.kind.types()...)
	}
	pool = filter(pool, func(r *resource) bool { return wanted.contains(parseAddress(r.Address)) })
	candidates := filter(pool, func(r *resource) bool { return slices.Contains(a.kind.types(), r.declares) })
	unread := filter(a.inventory.unread, func(module eval.Unread) bool {
		call := parseAddress(module.Address)
		return len(call) == 0 || call.contains(wanted) || wanted.contains(call) || parseAddress(call.withoutKeys()).contains(wanted)
	})
	switch {
	case len(candidates) > 0:
		candidates = prefer(candidates, func(r *resource) bool { return r.name.CouldBe(a.declaredName) })
		r := a.choose(prefer(candidates, func(r *resource) bool { return r.name.Is(a.declaredName) }))
		if r != nil && isPlaceholder(a.Name) {
			a.warn("%s was checked, but the target's `name` is still a placeholder. Write its name in the cloud there.", r)
		} else if r != nil && !r.name.CouldBe(a.declaredName) {
			a.warn("%s was checked, but it is not named %q. If Terraform takes the name from a variable, pass that with --var-file.", r, a.declaredName)
		}
		if r != nil && !a.inScope(r) {
			a.warn("%s. It was checked all the same.", a.kind.scope.refuse(a.subject, r).Problem)
		}
		return r
	case len(pool) > 0 && slices.Contains(a.kind.uncovered, pool[0].declares):
		a.uncovered(pool[0])
	case len(unread) > 0:
		a.notChecked("`terraform: %s` leads into %s. %s.", a.Terraform, unreadModules(unread), adviseGet)
	default:
		fix := "Correct the address: `terraform state list` shows them. If a count or for_each leaves it out, pass the variables with --var-file."
		if named := a.inventory.named(a.declaredName, a.kind.types()...); len(named) > 0 {
			fix = fmt.Sprintf("Remove the key, or write %s: that resource is named %q.", terraformKey(named[0]), a.declaredName)
		}
		a.refuse(a.place(), &deploy.Refusal{Code: deploy.TargetMissing, Fix: fix, Problem: fmt.Sprintf("Terraform declares no %s at %s", a.kind.typeNames(), a.Terraform)})
	}
	return nil
}

// nearMiss describes the resource that was most likely meant, if there is one.
func (a *audit) nearMiss() string {
	hint, least := "", max(2, len(a.declaredName)/3)+1
	for _, r := range a.inventory.ofType(a.kind.types()...) {
		name, public := r.name.Public()
		distance := least
		switch {
		case least == 1, !public, len(name) > len(a.declaredName)+32:
		case strings.Contains(name, a.declaredName):
			distance = 2
		case max(len(name)-len(a.declaredName), len(a.declaredName)-len(name)) < least:
			distance = levenshtein.Distance(name, a.declaredName, nil)
		}
		if distance < least {
			hint, least = fmt.Sprintf(" (%s is named %q)", r.Address, name), distance
		}
	}
	return hint
}
