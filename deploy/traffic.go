package deploy

import (
	"context"
	"fmt"
	"slices"
)

// planTraffic plans --to or --relabel. With neither, the command only shows the sides.
func (r *run) planTraffic(ctx context.Context) {
	if r.To != "" && r.Relabel != "" {
		r.fail(&Refusal{Code: ConfigInvalid, Problem: "--to and --relabel were both given", Fix: "Give one at a time."})
		return
	}
	label := r.To + r.Relabel
	r.writes = r.writes && label != ""
	if !r.observeAll(ctx) {
		return
	}
	const noLabels = "no target in this run has labelled sides; only blue-green and canary services on Cloud Run and Container Apps do"
	targets := filter(r.observed(), (*target).hasLabels)
	if label == "" {
		if !r.hasErrors() && !slices.ContainsFunc(r.observed(), func(t *target) bool { return len(t.state.Sides) > 0 }) {
			r.warn(noLabels)
		}
		return
	}
	if len(targets) == 0 && !r.hasErrors() {
		r.fail(&Refusal{Code: Unsupported, Problem: noLabels, Fix: "Use promote, abort or rollback."})
	}
	inParallel(r.withSide(targets), func(t *target) { t.fail(r.planSide(ctx, t, label)) })
	r.planOrder(allAtOnce)
}

func (e *executor) traffic(ctx context.Context) {
	if e.Relabel == "" {
		e.apply(ctx)
		return
	}
	e.eachGroup(func(g *group) error { return e.switchGroup(ctx, g) }) // the side serves, so there is nothing to stage
}

func (t *target) hasLabels() bool {
	labelled := func(side Side) bool { return side.Revision.Label != "" }
	return t.service.Strategy.Staged() && t.state.Live != nil && slices.ContainsFunc(t.state.Sides, labelled)
}

// withSide leaves out the services that have never had the side of --to, unless they were named,
// must move with their stack, or are all that there is.
func (r *run) withSide(targets []*target) []*target {
	hasSide := func(t *target) bool { return t.side(r.To) != nil }
	if r.To == "" || len(r.Only) > 0 || !slices.ContainsFunc(targets, hasSide) {
		return targets
	}
	return filter(targets, func(t *target) bool {
		s := t.service
		if s.inStack() || t.state.Phase == PhaseSplit || s.has(hasSide) {
			return true
		}
		t.report.To = t.liveVersion()
		s.warn("%s has no %s side, and stays on %s.", s.Name, r.To, versionName(t.liveVersion()))
		return false
	})
}

// side returns the revision that has a label, or nil.
func (t *target) side(label string) *Revision {
	if i := slices.IndexFunc(t.state.Sides, func(side Side) bool { return side.Revision.Label == label }); i >= 0 {
		return &t.state.Sides[i].Revision
	}
	return nil
}

func (r *run) planSide(ctx context.Context, t *target, label string) error {
	if labels := t.service.Strategy.Labels; !slices.Contains(labels[:], label) {
		return &Refusal{Code: ConfigInvalid, Problem: fmt.Sprintf("%q is not one of its labels", label), Fix: fmt.Sprintf("Use %s or %s.", labels[0], labels[1])}
	}
	t.report.To = t.liveVersion()
	split := t.state.Phase == PhaseSplit
	switch {
	case t.state.Live.Label == label && !split:
		return nil
	case r.To == "" && split:
		return &Refusal{Code: TrafficSplit, Problem: "traffic is split, so no one side serves", Fix: "Move it to one side with --to first."}
	case r.To == "":
		return r.planMove(ctx, t, Wish{Revision: t.state.Live, Label: label})
	case t.side(label) == nil:
		return &Refusal{Code: NoPrevious, Problem: "no revision has the label " + label, Fix: "Leave this service out with --only, or stage a version first."}
	}
	return r.planMove(ctx, t, Wish{Revision: t.side(label), Label: label})
}
