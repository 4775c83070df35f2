package terraform

import (
	"fmt"
	"slices"

	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// requireFirstSide checks that one traffic entry has 100% and one of the sides' labels. The rule declares one from nothing.
func (a *audit) requireFirstSide(rule contract.Rule) {
	shape, labels := a.kind.traffic, a.service.Strategy.Labels
	entries := a.resource.Blocks(shape.Blocks...)
	full := filter(entries, func(entry eval.Block) bool { return entry.Attr(shape.Percent).CouldBe("100") })
	possible := filter(full, func(entry eval.Block) bool { return a.hasSide(entry, eval.Value.CouldBe) })
	parent := a.resource.Block
	if len(shape.Blocks) > 1 {
		parent = a.resource.First(shape.Blocks[0])
	}
	if a.tagsLatestApart(filter(entries, func(entry eval.Block) bool { return !entry.UnknownCount }), eval.Value.Is) {
		return
	}
	if len(possible) == 0 && a.tagsLatestApart(entries, eval.Value.CouldBe) {
		a.unknown("the traffic", entries[0].Place)
		return
	}
	if len(possible) > 0 {
		certain := slices.ContainsFunc(possible, func(entry eval.Block) bool {
			return !entry.UnknownCount && entry.Attr(shape.Percent).Is("100") && a.hasSide(entry, eval.Value.Is)
		})
		if !certain || parent.UnknownCount {
			a.unknown("the traffic", possible[0].Place)
		}
		return
	}

	// Show the smallest edit that gives one side all traffic.
	at := parent.Place
	switch {
	case len(full) > 0:
		at, rule.HCL = full[0].Attr(shape.Label).Place, shape.Label+" = "+contract.Quote(labels[0])
	case len(entries) == 1 && a.hasSide(entries[0], eval.Value.CouldBe):
		at, rule.HCL = entries[0].Attr(shape.Percent).Place, shape.Percent+" = 100"
	case len(entries) > 0:
		at, rule.Fix = entries[0].Place, fmt.Sprintf("Replace the %s blocks with this one. %s", shape.Name(), rule.Fix)
	}
	a.refuseIn(a.resource.Resource, at, rule, fmt.Sprintf("%s has no %s block with %s = 100 and the %s %q or %q; %s moves traffic between sides that Terraform has declared",
		a.resource.Address, shape.Name(), shape.Percent, shape.Label, labels[0], labels[1], a.release())).setting = a.labelSetting(shape, labels[0])
}

// hasSide reports whether an entry has one of the sides' labels. matches is Value.Is for what is certain, or Value.CouldBe for what is possible.
func (a *audit) hasSide(entry eval.Block, matches func(eval.Value, string) bool) bool {
	label, labels := entry.Attr(a.kind.traffic.Label), a.service.Strategy.Labels
	return matches(label, labels[0]) || matches(label, labels[1])
}

// tagsLatestApart reports whether one block gives the latest revision all traffic, and another gives it a side's tag.
func (a *audit) tagsLatestApart(entries []eval.Block, matches func(eval.Value, string) bool) bool {
	shape := a.kind.traffic
	latest := filter(entries, func(entry eval.Block) bool { return matches(entry.Attr(shape.Latest), shape.LatestValue) })
	return shape.LabelsApart && slices.ContainsFunc(latest, func(entry eval.Block) bool { return matches(entry.Attr(shape.Percent), "100") }) &&
		slices.ContainsFunc(latest, func(entry eval.Block) bool { return a.hasSide(entry, matches) })
}

// refusePinnedTraffic refuses a direct release whose revision would get no traffic.
func (a *audit) refusePinnedTraffic() {
	if entries := a.resource.Blocks(a.kind.traffic.Blocks...); a.pinsTraffic(entries) {
		a.refuseIn(a.resource.Resource, entries[0].Place, a.kind.traffic.FollowLatest(), a.resource.Address+pinnedProblem)
	}
}

const pinnedProblem = " pins its traffic to named revisions, so the revision that a direct release makes would serve nothing"

func (a *audit) pinsTraffic(entries []eval.Block) bool {
	shape := a.kind.traffic
	follows := func(entry eval.Block) bool {
		_, pinned := entry.Attr(shape.Revision).Text()
		if entry.UnknownCount {
			return true
		}
		latest := !pinned || entry.Attr(shape.Latest).CouldBe(shape.LatestValue)
		return latest && !entry.Attr(shape.Percent).Is("0")
	}
	return len(entries) > 0 && !slices.ContainsFunc(entries, follows) && !a.resource.Ignored().Covers(pathTo(shape.Blocks...))
}
