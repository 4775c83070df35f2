package deploy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/pace"
)

// planRestart plans new instances of what each target runs.
func (r *run) planRestart(ctx context.Context) {
	if !r.observeAll(ctx) {
		return
	}
	inParallel(r.observed(), func(t *target) {
		t.report.To = t.liveVersion()
		t.fail(r.planTargetRestart(ctx, t))
	})
	for _, s := range filter(r.services, func(s *service) bool { return s.has(doing(stepRestart)) }) {
		for _, t := range s.targets {
			t.skipIfUnsupported()
		}
	}
	r.groups = groupsOf(r.services, dependenciesFirst, func(*service) bool { return false })
}

// skipIfUnsupported keeps a target that cannot be restarted from holding back its own service, since --only cannot leave it out.
func (t *target) skipIfUnsupported() {
	refusals, others := splitRefusals(errors.Join(t.errs...))
	if t.snapshot != nil && len(others) == 0 && len(refusals) == 1 && refusals[0].Code == Unsupported {
		t.errs, t.report.Outcome, t.report.Detail = nil, Skipped, "it cannot be restarted"
		t.warn("it keeps its instances: %s. %s", refusals[0].Problem, refusals[0].Fix)
	}
}

func (r *run) planTargetRestart(ctx context.Context, t *target) error {
	if t.state.Job {
		t.report.Detail = "each run of a job is new, so there is nothing to restart"
		return nil
	}
	if err := r.checkAtRest(t); err != nil {
		return err
	}
	restarter, ok := t.snapshot.(Restarter)
	if !ok {
		return &Refusal{Code: Unsupported, Problem: fmt.Sprintf("a %s target cannot be restarted", t.Type), Fix: "Leave its service out with --only."}
	}
	secrets, err := r.heldSecrets(ctx, t)
	if err != nil {
		return err
	}
	wish := RestartWish{ManagesEnv: t.service.ManagesEnv(t.Target), Secrets: secrets}
	restart, err := retry(ctx, func(ctx context.Context) (*RestartPlan, error) { return restarter.PlanRestart(ctx, wish) })
	if err != nil {
		return err
	}
	t.report.Detail, t.warnings = restart.Detail, append(t.warnings, restart.Warnings...)
	if restart.Run != nil {
		t.plan, t.report.Outcome = plan{steps: stepRestart, restart: restart}, Planned
	}
	return nil
}

// checkAtRest refuses a target that does not run exactly one version.
func (r *run) checkAtRest(t *target) error {
	state, incoming := t.state, versionName(versionOf(t.state.Incoming))
	switch {
	case state.Live == nil:
		return &Refusal{Code: Unsupported, Problem: "it has never served, so there is nothing to restart", Fix: fmt.Sprintf("Release it with `%s`.", r.commandLine(Apply, t.service))}
	case state.Phase == PhaseSplit:
		return &Refusal{
			Code:    TrafficSplit,
			Problem: fmt.Sprintf("traffic is split: %s has %d%%, beside %s", incoming, state.Share, versionName(t.liveVersion())),
			Fix:     fmt.Sprintf("Finish that release, or take it back with `%s`. Then restart.", r.commandLine(Abort, t.service)),
		}
	case state.Phase == PhaseStaged:
		return &Refusal{
			Code:    ReleaseInProgress,
			Problem: incoming + " is staged, and a restart of " + versionName(t.liveVersion()) + " would disturb it",
			Fix:     fmt.Sprintf("Promote it, or take it back with `%s`. Then restart.", r.commandLine(Abort, t.service)),
		}
	case state.Phase == PhaseBusy:
		return &Refusal{Code: ReleaseInProgress, Problem: "the platform is busy with it: " + state.Detail, Fix: "Run this again when that has ended."}
	case state.Incoming != nil:
		return &Refusal{Code: ReleaseInProgress, Problem: fmt.Sprintf("a rollout of %s is under way (%s)", incoming, state.Detail), Fix: "Run this again when it has ended."}
	case state.Released != nil && !t.entry.Settled():
		return &Refusal{
			Code:    ReleaseInProgress,
			Problem: "the release of " + t.entry.Pending + " stopped halfway",
			Fix:     fmt.Sprintf("Finish it with `%s`.", r.commandLine(Apply, t.service)),
		}
	}
	return nil
}

// heldSecrets reads the secrets whose values a release has copied into the live variables.
// Any other difference from the config waits for a release.
func (r *run) heldSecrets(ctx context.Context, t *target) (Env, error) {
	secrets, variables := Env{}, t.variables("")
	if !t.state.HoldsSecrets {
		return secrets, nil
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		ref := variables[name].Reference
		live, isLive := t.state.Live.variable(name)
		if _, wasLiteral := t.entry.Literals[name]; ref == nil || !isLive || wasLiteral {
			continue
		}
		value, err := r.resolve(ctx, t, *ref)
		if err != nil {
			return nil, withPosition(err, ref.Position)
		}
		if ref.Store == config.Param {
			if _, err := r.parameter(ctx, ref.Name); err == nil {
				continue // a plain one, whose change a plan shows
			}
		}
		switch secrets[name] = value; {
		case value.Unread:
			t.report.Env.NotCompared = append(t.report.Env.NotCompared, name)
		case value != live:
			t.report.Env.Changed = append(t.report.Env.Changed, name)
		}
	}
	return secrets, nil
}

// restart goes in the order of a release. A target that has restarted stays so, whatever becomes of the others.
func (e *executor) restart(ctx context.Context) {
	inOrder(e.groups, func(g, blocker *group) bool {
		s := g.services[0]
		inParallel(filter(s.targets, doing(stepRestart)), func(t *target) {
			switch {
			case ctx.Err() != nil:
				e.fail(errCancelled)
				e.conclude(t, Skipped, errCancelled.Error())
			case blocker != nil:
				e.conclude(t, Skipped, "it waits for "+blocker.services[0].Name+", which failed")
			default:
				e.restartTarget(ctx, t)
			}
		})
		return blocker == nil && !s.has((*target).failed)
	})
}

func (e *executor) restartTarget(ctx context.Context, t *target) {
	e.emit(Event{Subject: t.Address(), Action: "restarting", Detail: t.liveVersion()})
	err := e.await(ctx, t, "restarting", e.rolloutTimeout(t), t.plan.restart.Run)
	if err == nil {
		err = e.confirmSameVersion(t)
	}
	if err == nil {
		e.conclude(t, Restarted, t.plan.restart.Detail)
		return
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		t.report.Logs = failure.Logs
	}
	t.fail(err)
	e.undoRestart(t, err)
}

// confirmSameVersion makes the last read, which must show what served before and nothing on its way.
func (e *executor) confirmSameVersion(t *target) error {
	state, err := e.readForReport(t, t.liveVersion())
	switch {
	case err != nil:
		return fmt.Errorf("the last read failed: %w", err)
	case state.Live == nil:
		return errors.New("nothing serves")
	case t.isForeign(*state.Live), state.Live.Version == "" && t.liveVersion() != "":
		return fmt.Errorf("%w: %s serves", ErrOvertaken, versionName(state.Live.Version))
	case state.Incoming != nil && state.Phase != PhaseStaged && t.isForeign(*state.Incoming):
		return fmt.Errorf("%w: %s is on its way", ErrOvertaken, versionName(state.Incoming.Version))
	case state.Phase == PhaseBusy:
		return errors.New("the platform is still busy with it: " + state.Detail)
	}
	return nil
}

// undoRestart concludes a restart that failed or was cancelled.
func (e *executor) undoRestart(t *target, cause error) {
	var undoErr error
	switch undo := t.plan.restart.Undo; {
	case errors.Is(cause, ErrOvertaken):
	case undo == nil:
		undoErr = errors.New("the platform cannot take a restart back")
	default:
		e.emit(Event{Subject: t.Address(), Action: "undoing", Detail: cause.Error()})
		if undoErr = e.awaitReturn(pace.Urgent(e.undoCtx), t, t.liveVersion(), undo); undoErr != nil {
			undoErr = fmt.Errorf("the undo failed: %w", undoErr)
		}
	}
	readErr := e.confirmSameVersion(t)
	for _, err := range []error{cause, undoErr, readErr} {
		if errors.Is(err, ErrOvertaken) {
			e.conclude(t, Overtaken, err.Error()+"; that writer's change was left alone")
			return
		}
	}
	for _, err := range []error{undoErr, readErr, t.checkAnswered()} {
		if err != nil {
			t.report.Remedies = []string{e.commandLine(Restart, t.service)}
			e.conclude(t, Stranded, cause.Error()+"; "+err.Error())
			return
		}
	}
	e.conclude(t, Restored, cause.Error())
}
