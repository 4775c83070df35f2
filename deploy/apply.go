package deploy

import (
	"context"
	"fmt"
	"slices"
)

// planApply is the planning of apply and diff.
func (r *run) planApply(ctx context.Context) {
	if r.planTargets(ctx) {
		r.checkRelease(ctx)
	}
}

// apply takes every step of the plans.
func (e *executor) apply(ctx context.Context) {
	if !e.runBeforeHooks(ctx) {
		return
	}
	e.eachGroup(func(g *group) error {
		if err := e.stageGroup(ctx, g); err != nil {
			return err
		}
		return e.switchGroup(ctx, g)
	})
}

// planTargets gives each target its plan for the wanted version. It reports whether it got to read them.
func (r *run) planTargets(ctx context.Context) bool {
	promoted, ok := r.observeWanted(ctx)
	if !ok {
		return false
	}
	r.chooseSides()
	inParallel(r.observed(), func(t *target) {
		t.fail(r.pin(ctx, t, promoted[t.Address()]))
		r.compareWithConfig(ctx, t)
	})
	r.planStack(ctx)
	for _, s := range r.services {
		var found []findings
		for _, t := range s.targets {
			found = append(found, t.findings)
		}
		for _, t := range s.targets {
			t.plan = t.releasePlan(found, r.Command)
		}
	}
	inParallel(r.observed(), func(t *target) { r.checkTarget(ctx, t) })
	return true
}

// compareWithConfig finds what it would take to give a target the config's version and environment.
func (r *run) compareWithConfig(ctx context.Context, t *target) {
	t.fail(r.resolveEnv(ctx, t, t.nextLabel()))
	wish := t.configWish()
	wish.Origin, wish.Waits = t.beforePartialWrite(), r.Command == Stage
	// What was tested is what is promoted, whatever Terraform has changed since.
	if r.Command == Promote && t.hasStagedVersion(t.source.Version) {
		wish.Revision = t.state.Incoming
	}
	wish.Force = r.needsPinning(t)
	t.fail(t.planChange(ctx, wish))
	if t.change == nil {
		return
	}
	r.suspectValuesOf(&t.change.Want)
	dropped := r.compare(t)
	if wish.Force {
		t.differs, t.report.Detail = true, "to run the pinned build of "+t.source.Version
	}
	if len(dropped) > 0 && t.env.complete && !r.AllowEnvRemoval {
		t.fail(removalRefusal(dropped))
	}
}

// configWish is the wish for the target's source and its resolved environment.
func (t *target) configWish() Wish {
	wish := Wish{Source: t.source, Env: t.env.edit}
	if t.labelled() {
		wish.Label = t.nextLabel()
	}
	return wish
}

// checkTarget makes the checks that depend on a target's plan, and reports the plan.
func (r *run) checkTarget(ctx context.Context, t *target) {
	if t.change == nil {
		if t.source.Version != t.liveVersion() {
			t.fail(t.checkExists(ctx))
		}
		return
	}
	if t.plan.does(stepShift) && t.wish.Revision == nil {
		t.fail(t.checkExists(ctx))
	}
	t.warnings = append(t.warnings, t.change.Warnings...)
	t.fail(r.checkConcurrent(t))
	if t.differs && !r.OverwriteDrift {
		t.fail(r.checkHotfix(ctx, t))
	}
	r.warnOfReplacedStage(ctx, t)
	if t.state.Live == nil {
		t.warn("it has never served, so it is released directly, with nothing to go back to")
	}
	if t.change.Unfinished != "" {
		t.report.Detail = t.change.Unfinished
	} else if t.plan.switched {
		t.report.Detail = "its release did not finish"
	}
	if t.hasWork() {
		t.report.Outcome = Planned
	}
}

// checkRelease makes the checks that depend on all the plans.
func (r *run) checkRelease(ctx context.Context) {
	r.planOrder(dependenciesFirst)
	r.noticeTakeBacks()
	r.warnOfMovedTags(ctx)
	r.warnOfDroppedPromotions()
	r.checkHooks()
	r.checkWatches(ctx)
	if r.Baseline == nil && slices.ContainsFunc(r.targets(), func(t *target) bool { return t.differs }) {
		r.warn("There is no baseline, so the plan cannot tell whether it overwrites a hotfix.")
	}
}

// checkConcurrent refuses to release over a rollout or a split that is not this release's.
func (r *run) checkConcurrent(t *target) error {
	refusedByDriver := slices.ContainsFunc(t.errs, func(err error) bool {
		return slices.ContainsFunc(Refusals(err), func(f *Refusal) bool { return f.Code == ReleaseInProgress || f.Code == TrafficSplit })
	})
	if refusedByDriver || t.state.Live == nil || t.resumes() {
		return nil
	}
	state, incoming := t.state, versionName(versionOf(t.state.Incoming))
	switch {
	case t.plan.situation == someoneElses && state.Phase == PhaseSplit:
		return &Refusal{
			Code:    TrafficSplit,
			Problem: fmt.Sprintf("traffic is split: %s has %d%%, beside %s, and that is not this release", incoming, state.Share, versionName(t.liveVersion())),
			Fix:     fmt.Sprintf("Finish that release, or take it back with `%s`.", r.commandLine(Abort, t.service)),
		}
	case t.plan.situation == someoneElses:
		return &Refusal{
			Code:    ReleaseInProgress,
			Problem: fmt.Sprintf("another rollout, of %s, is under way (%s)", incoming, state.Detail),
			Fix:     "Run this again when it has ended.",
		}
	case state.Phase == PhaseBusy:
		t.warn("the platform is busy with it (%s); a release would wait for that", state.Detail)
	case state.Phase == PhaseStaged && !t.plan.does(stepShift) && r.Command != Promote:
		t.warn("%s is staged and stays so; promote it, or run `%s`", incoming, r.commandLine(Abort, t.service))
	}
	return nil
}
