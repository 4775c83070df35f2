package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/org/evolve-deploy/internal/pace"
)

// lastReadTime is how long the last read may take once the grace after a cancel has run out.
const lastReadTime = time.Second

// undoServices undoes services whose release failed or was cancelled.
func (e *executor) undoServices(services []*service, cause error) {
	if !errors.As(cause, new(reportedError)) {
		services[0].fail(cause)
	}
	why := onFailure
	if errors.Is(cause, errCancelled) {
		why = onCancel
	}
	targets := targetsOf(services)
	theirs := e.releasedByAnotherRun(targets)
	inParallel(targets, func(t *target) {
		reason := cause
		if t.failed() {
			reason = t.errs[0]
		}
		if slices.Contains(theirs, t) {
			e.yield(t, reason.Error(), t.sameReleaseError())
		} else {
			e.undo(t, why, reason.Error())
		}
	})
}

// skip ends services that did not start.
func (e *executor) skip(services []*service, reason string) {
	inParallel(targetsOf(services), func(t *target) { e.undo(t, onSkip, reason) })
}

// undo takes a target back as its plan says, and gives it its outcome from a last read.
func (e *executor) undo(t *target, why stop, reason string) {
	ctx := pace.Urgent(e.undoCtx)
	method := t.plan.undoOn(why, t.progress.started)
	if why == onFailure && t.plan.siblingVersion != "" {
		switch previous, err := retry(t.reading(ctx), t.snapshot.Previous); {
		case err != nil:
			t.warn("it stays on %s, since its history, which shows whether it ran %s before, could not be read: %v", t.liveVersion(), t.plan.siblingVersion, err)
		case versionOf(previous) == t.plan.siblingVersion:
			t.progress.foundSwitched, method = true, redeployPrevious
		}
	}
	switch method {
	case undoRollout:
		e.undoRollout(ctx, t, reason)
	case redeployPrevious:
		e.redeployPrevious(ctx, t, reason)
	case tidyUp:
		err := e.awaitUndo(ctx, t, t.shiftTo(100), t.change.Rollout.Finish)
		if !e.confirmUndone(t, t.liveVersion(), reason, err, t.matchesWish) {
			return
		} else if outcome := t.tidiedOutcome(); outcome != Restored || e.restoreLockedBuild(ctx, t, reason) {
			e.conclude(t, outcome, reason)
		}
	case leaveAlone:
		if t.hasWork() {
			e.conclude(t, Skipped, reason)
		}
	}
}

func (e *executor) undoRollout(ctx context.Context, t *target, reason string) {
	before := cmp.Or(t.wish.Origin, t.state.Live)
	if before == nil {
		e.strandOnFirstVersion(t, reason, "it had never served")
		return
	}
	e.emit(Event{Subject: t.Address(), Action: "undoing", Detail: reason})
	err := e.awaitReturn(ctx, t, before.Version, t.change.Rollout.Undo)
	isBack := func(now *Revision) bool { return t.isRestored(*now, *before) }
	if e.confirmUndone(t, before.Version, reason, err, isBack) && e.restoreLockedBuild(ctx, t, reason) {
		e.conclude(t, Restored, reason)
	}
}

// awaitReturn is awaitUndo for a step whose every write leads to version. One that gets no answer does not strand the target.
func (e *executor) awaitReturn(ctx context.Context, t *target, version string, step poll) error {
	began := time.Now()
	if err := e.awaitUndo(ctx, t, step); err != nil {
		return err
	}
	for _, name := range t.progress.writes.forgetSince(began) {
		t.warn("the undo's %s got no answer. It may still arrive, and would then put %s back over a later release", name, versionName(version))
	}
	return nil
}

func (e *executor) awaitUndo(ctx context.Context, t *target, steps ...poll) error {
	for _, next := range steps {
		if err := e.await(ctx, t, "undoing", e.rolloutTimeout(t), next); err != nil {
			return err
		}
	}
	return nil
}

// readForReport is a reread that is made even after a cancel.
func (e *executor) readForReport(t *target, version string) (State, error) {
	ctx, release := withGrace(e.undoCtx, lastReadTime)
	defer release()
	source, err := e.sourceOf(t, version)
	if err != nil {
		return State{}, err
	}
	return e.reread(pace.Urgent(ctx), t, source)
}

// confirmUndone makes the last read, and reports whether that shows the target back.
// If it does not, the target is concluded as overtaken or stranded.
func (e *executor) confirmUndone(t *target, version, reason string, undoErr error, isBack func(*Revision) bool) bool {
	state, err := e.readForReport(t, version)
	if how := t.overtakenBy(state, undoErr, isBack); how != nil {
		e.yield(t, reason, how)
		return false
	}
	switch {
	case err != nil && undoErr == nil && t.untouched(): // whatever serves, this run has not put it there
		e.conclude(t, Skipped, reason)
		return false
	case errors.Is(undoErr, errCancelled):
		err = errors.New("its undo had not ended when time ran out")
	case undoErr != nil:
		err = fmt.Errorf("the undo failed: %w", undoErr)
	case err != nil:
		err = fmt.Errorf("the undo could not be confirmed: %w", err)
	case state.Live == nil || !isBack(state.Live):
		err = fmt.Errorf("after the undo, %s serves, and not as it did before", versionName(versionOf(state.Live)))
	case state.Phase == PhaseBusy, state.Incoming != nil && !isBack(state.Incoming):
		err = fmt.Errorf("after the undo, it is still %s", state.Phase)
	}
	if err == nil && t.checkAnswered() == nil {
		return true
	}
	e.strand(t, reason, err, t.checkAnswered())
	return false
}

func (e *executor) strandOnFirstVersion(t *target, reason, why string) {
	_, _ = e.readForReport(t, t.source.Version) // for the report; the outcome is the same whatever it finds
	e.strand(t, reason, errors.New(why+", so there was nothing to go back to"), t.checkAnswered())
}

// strand reports what could not be undone, with the commands that mend it.
func (e *executor) strand(t *target, reason string, causes ...error) {
	s := t.service
	for _, cause := range causes {
		if t.fail(cause); cause != nil {
			reason += "; " + cause.Error()
		}
	}
	if s.Strategy.Staged() && t.state.Live != nil {
		t.report.Remedies = append(t.report.Remedies, e.commandLine(Abort, s))
	}
	version := t.previousVersion()
	if !t.isReleasable(version) {
		version = "VERSION"
	}
	t.report.Remedies = append(t.report.Remedies, e.commandLine(Apply, s, "--set", s.Name+"="+version, "--overwrite-drift"))
	e.conclude(t, Stranded, reason)
}
