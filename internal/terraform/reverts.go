package terraform

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// revert is a change to something that a release owns.
type revert struct {
	what   string    // for the message, so never a variable's value or anything sensitive
	ignore eval.Path // the ignore_changes entry that would prevent it
	advice string    // the fix, where ignore_changes would not help
}

func revertFix(reverts []revert) (fix, hcl string) {
	var advice, paths []string
	for _, r := range reverts {
		if r.advice != "" {
			advice = append(advice, r.advice)
		} else {
			paths = append(paths, r.ignore.String())
		}
	}
	if len(paths) > 0 {
		advice, hcl = append(advice, "Add these to the resource's ignore_changes, and plan again."), contract.Lifecycle(paths...)
	}
	return strings.Join(slices.Compact(advice), " "), hcl
}

func (c *change) scalars(arguments ...string) (reverts []revert) {
	for _, argument := range arguments {
		if before, after := c.before.at(argument), c.after.at(argument); differs(before, after) {
			reverts = append(reverts, revert{what: argument + " " + fromTo(before, after), ignore: eval.Path{argument}})
		}
	}
	return reverts
}

// unshown reports a change to an argument without showing its value.
func (c *change) unshown(what, argument string) []revert {
	if !differs(c.before.at(argument), c.after.at(argument)) {
		return nil
	}
	return []revert{{what: what + " (" + argument + ")", ignore: eval.Path{argument}}}
}

func (s *subject) containerReverts(c *change) (reverts []revert) {
	inits := s.kind.initContainers
	isInit := func(name string) bool {
		return inits != nil && slices.Contains(containerNames(c.before.at(inits...)), name)
	}
	target := s.Target
	if target.Containers = filter(s.Containers, isInit); len(target.Containers) > 0 {
		reverts = s.revertsAmong(c, inits, target)
	}
	target.Containers = withoutInit(s.Containers, isInit)
	return slices.Concat(s.revertsAmong(c, s.kind.containers, target), reverts, s.trafficReverts(c))
}

func containerNames(list planValue) []string {
	return mapped(list.elements(), func(container planValue) string { return container.at("name").text() })
}

// revertsAmong compares containers by name: ignore_changes goes by position, so
// adding a container in front makes Terraform ignore the wrong one.
func (s *subject) revertsAmong(c *change, list []string, target config.Target) (reverts []revert) {
	old, updated, names := c.before.at(list...).elements(), c.after.at(list...), containerNames(c.before.at(list...))
	chosen, err := deploy.ChooseContainers(target, names)
	if err != nil { // any of them may be the application's
		for i := range old {
			chosen = append(chosen, i)
		}
	}
	for _, i := range chosen {
		j := slices.IndexFunc(updated.elements(), func(n planValue) bool { return names[i] != "" && n.at("name").text() == names[i] })
		if j < 0 {
			j = i
		}
		before, after, path := old[i], updated.element(j), pathTo(list...).With(eval.Index(j))
		found := len(reverts)
		if differs(before.at("image"), after.at("image")) {
			reverts = append(reverts, revert{what: "the image " + fromTo(before.at("image"), after.at("image")), ignore: path.With("image")})
		}
		if s.managesEnv() {
			reverts = append(reverts, variableReverts(path.With("env"), before.at("env"), after.at("env"))...)
		}
		for k := found; k < len(reverts) && i != j; k++ {
			reverts[k].advice = "The application's container changes position, and ignore_changes goes by position: keep it where it was, and add other containers after it."
		}
	}
	return reverts
}

// variableReverts names the variables that change, in a map or a list of env blocks.
func variableReverts(ignore eval.Path, before, after planValue) []revert {
	old, oldHidden := variablesOf(before)
	updated, updatedHidden := variablesOf(after)
	names := filter(keysOfBoth(old, updated), func(name string) bool {
		was, had := old[name]
		now, kept := updated[name]
		return had != kept || differs(was, now)
	})
	switch {
	case len(names) == 0 && !anyTrue(after.unknowns):
		return nil
	case len(names) == 0 || oldHidden || updatedHidden || after.unknown():
		return []revert{{what: "the environment", ignore: ignore}}
	}
	return []revert{{what: "the environment (" + joinWords(names) + ")", ignore: ignore}}
}

func variablesOf(env planValue) (variables map[string]planValue, namesHidden bool) {
	variables, namesHidden = env.fields(), env.sensitive()
	for _, entry := range env.elements() {
		variables[entry.at("name").text()] = entry
		namesHidden = namesHidden || entry.at("name").sensitive()
	}
	return variables, namesHidden
}

// trafficReverts compares each revision's share, and which revision has each side's label.
// Adding a label, as when a service is prepared for blue-green, reverts nothing.
func (s *subject) trafficReverts(c *change) (reverts []revert) {
	shape := s.kind.traffic
	if shape == nil {
		return nil
	}
	before, after := c.before.at(shape.Blocks...), c.after.at(shape.Blocks...)
	old, updated := routesOf(shape, before), routesOf(shape, after)
	oldShares, oldLabels := tally(old)
	newShares, newLabels := tally(updated)
	movesSide := func(label string) bool {
		return s.staged() && oldLabels[label] != "" && oldLabels[label] != newLabels[label]
	}
	if after.unknown() || !maps.Equal(oldShares, newShares) || slices.ContainsFunc(s.service.Strategy.Labels[:], movesSide) {
		what := "the traffic"
		if !after.unknown() && !anyTrue(before.sensitivity) && !anyTrue(after.sensitivity) {
			what += fmt.Sprintf(" from %s to %s", joinWords(mapped(old, route.String)), joinWords(mapped(updated, route.String)))
		}
		reverts = append(reverts, revert{what: what, ignore: pathTo(shape.Blocks...)})
	}
	return reverts
}

const latestRevision = "the latest revision"

// route is one traffic entry.
type route struct {
	revision, label string
	percent         float64
}

func routesOf(shape *contract.Traffic, traffic planValue) []route {
	if len(traffic.elements()) == 0 {
		return []route{{revision: latestRevision, percent: 100}}
	}
	return mapped(traffic.elements(), func(entry planValue) route {
		r := route{revision: cmp.Or(entry.at(shape.Revision).text(), latestRevision), label: entry.at(shape.Label).text()}
		r.percent, _ = entry.at(shape.Percent).value.(float64)
		if entry.at(shape.Latest).text() == shape.LatestValue {
			r.revision = latestRevision
		} else if entry.at(shape.Revision).unknown() {
			r.revision = "an unknown revision"
		}
		return r
	})
}

func (r route) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%g%% on %s (%s)", r.percent, r.revision, r.label), " ()")
}

// tally returns each revision's share, and each label's revision.
func tally(routes []route) (shares map[string]float64, labels map[string]string) {
	shares, labels = map[string]float64{}, map[string]string{}
	for _, r := range routes {
		if r.percent > 0 {
			shares[r.revision] += r.percent
		}
		labels[r.label] = r.revision
	}
	return shares, labels
}
