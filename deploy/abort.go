package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/org/evolve-deploy/deploy/config"
)

// planAbort plans to take back what is staged, and what a release that was killed mid-switch had switched.
func (r *run) planAbort(ctx context.Context) {
	if !r.observeAll(ctx) || r.hasErrors() {
		return
	}
	r.chooseSides()
	midSwitch := slices.ContainsFunc(r.observed(), func(t *target) bool { return t.hasStagedVersion(t.entry.Pending) })
	situationOf := func(t *target) situation { return t.abortSituation(t.service.Strategy.Staged(), midSwitch) }
	leftAny := r.leaveOthersStages(ctx, func(t *target) string { return t.versionToAbort(situationOf(t)) })
	inParallel(r.observed(), func(t *target) {
		t.fail(r.planUndoing(ctx, t, situationOf(t)))
		t.fail(r.checkNamedVersion(ctx, t))
	})
	takesBack := func(t *target) bool {
		return t.hasWork() || t.plan.situation == needsTidying && t.tidiedOutcome() == Restored
	}
	if !r.hasErrors() && !leftAny && !slices.ContainsFunc(r.targets(), takesBack) {
		r.warn("Nothing is staged, so there is nothing to abort.")
	}
}

// versionToAbort is the version that an abort takes back, from the cloud or only from the record; or "".
func (t *target) versionToAbort(found situation) string {
	if found == resuming || found == unconfirmed {
		return t.versionToUndo(found)
	} else if t.entry.Staged != t.entry.Version {
		return t.entry.Staged
	}
	return ""
}

// checkNamedVersion refuses to take back another version than the one in --set, which may be someone else's.
func (r *run) checkNamedVersion(ctx context.Context, t *target) error {
	if _, set := r.Set[t.service.Name]; !set || !t.hasWork() {
		return nil
	}
	named, found := t.service.tag, t.versionToUndo(t.plan.situation)
	if found == named {
		return nil
	}
	staged := versionName(found)
	if t.hasStaged() {
		staged = r.describeStage(ctx, t)
	}
	return &Refusal{
		Code:    NothingStaged,
		Problem: fmt.Sprintf("%s is not staged; %s is", named, staged),
		Fix:     fmt.Sprintf("To take that back instead, run `%s`.", r.commandLine(Abort, t.service)),
	}
}

// tidiedOutcome is the outcome of a target that keeps what serves. It is restored only where the record
// shows that this served before the killed run; else it may be the very version that was to be taken back.
func (t *target) tidiedOutcome() Outcome {
	killedRunWanted := cmp.Or(t.entry.Pending, t.entry.Staged)
	if t.entry.Version == t.liveVersion() && killedRunWanted != "" {
		return Restored
	}
	return Unchanged
}

// planUndo plans to take back whatever the record has pending.
func (r *run) planUndo(ctx context.Context) {
	for _, s := range r.services {
		s.targets = filter(s.targets, func(t *target) bool { return !t.entry.Settled() })
		for _, t := range s.targets {
			s.Version = t.entry.Pending
		}
	}
	r.setServices(filter(r.services, func(s *service) bool { return len(s.targets) > 0 }))
	if !r.observeAll(ctx) {
		return
	}
	r.chooseSides()
	inParallel(r.observed(), func(t *target) { t.fail(r.planUndoing(ctx, t, t.killedSituation())) })
}

// abort undoes every target that has a plan.
func (e *executor) abort(context.Context) {
	inParallel(e.targets(), func(t *target) {
		reason := versionName(t.versionToUndo(t.plan.situation)) + " was taken back"
		if t.plan.situation == needsTidying {
			reason = "what a half-done release left was tidied up"
		}
		e.undo(t, onAbort, reason)
	})
}

func (t *target) versionToUndo(found situation) string {
	switch found {
	case resuming:
		return t.state.Incoming.Version
	case partlyWritten:
		return t.entry.Pending
	}
	return t.liveVersion()
}

// planUndoing gets from the driver what it takes to undo a target's situation.
// A closer look may show that the earlier run wrote nothing, or left nothing to tidy.
func (r *run) planUndoing(ctx context.Context, t *target, found situation) (err error) {
	t.report.To = t.liveVersion()
	switch found {
	case unconfirmed:
		found, err = r.confirmSwitched(ctx, t)
	case partlyWritten:
		found, err = r.confirmPartlyWritten(ctx, t)
	}
	if err != nil {
		return err
	}
	t.report.To = t.versionToUndo(found)
	switch found {
	case resuming:
		err = t.planChange(ctx, Wish{Source: t.source, Revision: t.state.Incoming, Label: t.state.Incoming.Label})
	case partlyWritten:
		err = t.planChange(ctx, Wish{Source: t.source, Revision: t.state.Live, Origin: t.beforePartialWrite()})
	case needsTidying:
		if err = r.planToKeep(ctx, t); t.change == nil || t.change.Untidy+t.change.Unfinished == "" {
			found = upToDate
		}
	}
	if err == nil {
		t.plan = t.planFor(found, r.Command)
	}
	return err
}

const variablesUnknown = "cannot tell whether its variables were changed: %w"

func (r *run) confirmPartlyWritten(ctx context.Context, t *target) (situation, error) {
	if err := r.resolveEnv(ctx, t, ""); err != nil {
		return "", fmt.Errorf(variablesUnknown, err)
	}
	if t.beforePartialWrite() == nil {
		return needsTidying, nil
	}
	return partlyWritten, nil
}

// confirmSwitched looks for the killed run's write. If that run kept the version, only the variables can show it.
func (r *run) confirmSwitched(ctx context.Context, t *target) (situation, error) {
	if t.entry.Version != t.liveVersion() || t.entry.pendingIsLive(t.state) {
		return unconfirmed, nil
	}
	if written, err := r.wroteVariables(ctx, t); !written || err != nil {
		return needsTidying, err
	}
	return unconfirmed, nil
}

// wroteVariables reports whether a killed release changed variables that the record does not hold, such as references.
func (r *run) wroteVariables(ctx context.Context, t *target) (bool, error) {
	if t.entry.state() == rollingBack || !t.service.ManagesEnv(t.Target) {
		return false, nil
	}
	// If the config still differs from what serves, the run never wrote.
	again := t.unplannedCopy()
	again.snapshot, again.state, again.source = t.snapshot, t.state, t.source
	r.compareWithConfig(ctx, again)
	if again.change == nil || !again.env.complete {
		return false, fmt.Errorf(variablesUnknown, errors.Join(again.errs...))
	}
	if again.differs {
		return false, nil
	}
	previous, err := retry(t.reading(ctx), t.snapshot.Previous)
	if err != nil || previous != nil {
		return t.hadRecordedVariables(previous), err
	}
	// With no history, assume that it wrote whatever could have changed.
	isReference := func(v config.Variable) bool { return v.Reference != nil }
	hasReferences := len(t.service.EnvFrom) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(t.variables(""))), isReference)
	return hasReferences || !maps.Equal(t.entry.Literals, t.entry.PendingLiterals), nil
}
