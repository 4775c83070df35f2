package deploy

import (
	"errors"
	"fmt"
	"slices"
)

// overtakenBy says how another writer has taken a target over, as of the last read after an undo.
// It returns nil if none has, or if this run's version keeps traffic that only this run can take back.
func (t *target) overtakenBy(now State, undoErr error, isBack func(*Revision) bool) error {
	theirs := func(revision *Revision) bool { return revision != nil && !isBack(revision) && t.isForeign(*revision) }
	switch {
	case theirs(now.Incoming) && now.Phase != PhaseStaged:
		return fmt.Errorf("%w: %s is on its way", ErrOvertaken, versionName(now.Incoming.Version))
	case t.lostBeforeWriting() && (now.Live != nil && !isBack(now.Live) || now.Incoming != nil && !isBack(now.Incoming)):
		return ErrOvertaken // even by the same version, which is then another run's
	case t.takenOver(now, undoErr, isBack):
		return t.sameReleaseError()
	case t.keepsTraffic(now, isBack):
		return nil
	case theirs(now.Live):
		return fmt.Errorf("%w: %s serves", ErrOvertaken, versionName(now.Live.Version))
	case theirs(now.Incoming):
		return fmt.Errorf("%w: %s is staged", ErrOvertaken, versionName(now.Incoming.Version))
	case errors.Is(undoErr, ErrOvertaken):
		return undoErr
	case t.metOtherWriter() && now.Live != nil && !isBack(now.Live):
		return ErrOvertaken // with the same code, and other variables
	}
	return nil
}

// metOtherWriter reports whether a step has failed on another writer's change.
func (t *target) metOtherWriter() bool {
	return slices.ContainsFunc(t.errs, func(err error) bool { return errors.Is(err, ErrOvertaken) })
}

// lostBeforeWriting reports whether another writer came first, so that nothing on the target is this release's.
func (t *target) lostBeforeWriting() bool {
	return t.metOtherWriter() && t.untouched()
}

// untouched reports whether neither this run nor an earlier one of this release has changed what the target runs.
func (t *target) untouched() bool {
	return t.plan.situation == outOfDate && !t.progress.writes.mayHaveWritten()
}

// isForeign reports whether a revision has code that this run neither found nor wanted.
func (t *target) isForeign(revision Revision) bool {
	known := []*Revision{t.state.Live, t.state.Incoming, {Version: t.previousVersion()}}
	if t.change != nil {
		known = append(known, &t.change.Want)
	}
	identified := revision.Version != "" || revision.Digest != ""
	return identified && !slices.ContainsFunc(known, func(other *Revision) bool {
		return other != nil && (revision.Version != "" && revision.Version == other.Version || revision.Digest != "" && revision.Digest == other.Digest)
	})
}

// keepsTraffic reports whether what was to be undone has production traffic, or is about to get it.
func (t *target) keepsTraffic(now State, isBack func(*Revision) bool) bool {
	ours := func(revision *Revision) bool {
		return revision != nil && !isBack(revision) && t.change != nil && t.matchesWish(revision)
	}
	return ours(now.Live) || now.Phase != PhaseStaged && ours(now.Incoming)
}

// yield leaves a target to the other writer. It offers no remedy, since each would revert that writer's release.
func (e *executor) yield(t *target, reason string, how error) {
	if !t.metOtherWriter() {
		t.fail(how)
		reason += "; " + how.Error()
	}
	if err := t.checkAnswered(); err != nil {
		reason += "; " + err.Error() + ", and replace that writer's change"
	} else if name := t.progress.writes.slowWrite(); name != "" && versionOf(t.progress.lastRead.Live) == t.liveVersion() {
		reason += "; " + name + " was slow to arrive and cannot be made conditional, so if that writer had finished, run its release again"
	} else {
		reason += "; that writer's change was left alone"
	}
	e.conclude(t, Overtaken, reason)
}
