package terraform

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// appSettings is the map of variables of any App Service site.
const appSettings = "app_settings"

// need is something that a release writes, and that Terraform must therefore ignore.
type need struct {
	path eval.Path
	what string // as in "the next apply would put back ..."
	// alternatives are other ways to meet it. Each is a set of paths that must all be ignored.
	alternatives [][]eval.Path
	// routesTraffic is set if a staged release needs Terraform to have applied it first.
	routesTraffic bool
}

func (n need) metBy(ignored eval.Ignored) bool {
	return ignored.Covers(n.path) || slices.ContainsFunc(n.alternatives, func(paths []eval.Path) bool {
		return !slices.ContainsFunc(paths, func(p eval.Path) bool { return !ignored.Covers(p) })
	})
}

func (a *audit) requireIgnored(r *eval.Resource, needs []need) {
	ignored := r.Ignored()
	a.findings.released[r] = a.Accept[string(deploy.IgnoreChangesMissing)] == ""
	if ignored.All {
		advice := "Ignore only what a release writes: " + joinWords(mapped(needs, func(n need) string { return n.path.String() }))
		a.warn("%s has ignore_changes = all (%s), so Terraform no longer updates any of it: not its size, its scaling or its network. %s.",
			r.Address, ignored.Place, strings.TrimSuffix(advice, ": "))
		return
	}
	var paths, reverted []string
	lacks := filter(needs, func(n need) bool { return !n.metBy(ignored) })
	for _, n := range lacks {
		paths, reverted = append(paths, n.path.String()), appendNew(reverted, n.what)
	}
	if len(paths) == 0 {
		return
	}
	fix := "Add this to the resource."
	if ignored.HasList {
		fix = "Replace its ignore_changes with this."
	} else if ignored.Lifecycle {
		fix = "Add this to its lifecycle block."
	}
	if slices.ContainsFunc(ignored.Paths, func(p eval.Path) bool { return strings.HasPrefix(p.String(), appSettings+".") }) {
		fix += " A map's key after a dot is accepted there, but ignores nothing."
	}
	a.refuseIn(r, ignored.Place, contract.Rule{Code: deploy.IgnoreChangesMissing, Fix: fix},
		fmt.Sprintf("%s does not ignore %s, so after a release `terraform apply` would put back %s", r.Address, joinWords(paths), joinWords(reverted))).lacks = lacks
}

// missingIgnore is what an ignore_changes lacks.
type missingIgnore struct {
	ignored eval.Ignored
	paths   []string
}

func (m missingIgnore) hcl() string {
	inJSON := `"ignore_changes": [` + strings.Join(slices.Concat(m.ignored.Entries, mapped(m.paths, strconv.Quote)), ", ") + "]"
	switch entries := slices.Concat(m.ignored.Entries, m.paths); {
	case m.ignored.Place.JSON() && m.ignored.Lifecycle:
		return inJSON
	case m.ignored.Place.JSON():
		return `"lifecycle": { ` + inJSON + " }"
	case m.ignored.Lifecycle:
		return contract.IgnoreChanges(entries...)
	default:
		return contract.Lifecycle(entries...)
	}
}
