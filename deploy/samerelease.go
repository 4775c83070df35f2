package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Two runs may release the same version at once, as when one push starts a workflow twice. A driver
// cannot tell their writes apart, so the undo of the run that falls behind would revert the other.

// releasedByAnotherRun returns the targets of a failed group that are not to be undone, since another run
// has taken the same release to its end. It reads nothing unless a step has failed on another writer's change.
func (e *executor) releasedByAnotherRun(targets []*target) []*target {
	read := func(t *target) { _, _ = e.readForReport(t, t.source.Version) } // a read that fails shows nothing released
	targets = filter(targets, (*target).hasWork)
	contested := filter(targets, (*target).metOtherWriter)
	if len(targets) > 1 { // a driver that has met the other writer leaves its own target alone, but not the siblings
		inParallel(contested, read)
	}
	if !slices.ContainsFunc(contested, (*target).lostToSameRelease) {
		return nil
	}
	inParallel(filter(targets, func(t *target) bool { return !t.metOtherWriter() }), read)
	return filter(targets, func(t *target) bool {
		return t.progress.lastRead.Phase == PhaseSteady && t.showsOnlyWanted(t.progress.lastRead, t.wasLive)
	})
}

// lostToSameRelease reports whether the other writer that a step met has brought the wanted
// revision. One that is only on its way may be this run's own, unless that has written nothing.
func (t *target) lostToSameRelease() bool {
	now := t.progress.lastRead
	return t.showsOnlyWanted(now, t.wasLive) && (t.untouched() || t.matchesWish(now.Live))
}

// takenOver reports whether, after an undo, the wanted revision is there by another writer's doing. If
// this run found fault with it, that counts only once it has all traffic: a bad canary is still to be mended.
func (t *target) takenOver(now State, undoErr error, isBack func(*Revision) bool) bool {
	switch {
	case !t.showsOnlyWanted(now, isBack), t.checkAnswered() != nil && !t.metOtherWriter(): // it may be this run's late write
		return false
	case errors.Is(undoErr, ErrOvertaken):
		return t.metOtherWriter() || now.Phase == PhaseSteady
	}
	return undoErr == nil && t.metOtherWriter()
}

// showsOnlyWanted reports whether the wanted revision serves or is on its way, and no third one has traffic.
func (t *target) showsOnlyWanted(now State, isBack func(*Revision) bool) bool {
	newest := cmp.Or(now.Incoming, now.Live)
	if newest == nil || t.change == nil || now.Phase == PhaseFailed || now.LiveFailure != "" {
		return false
	}
	third := now.Live != nil && t.isForeign(*now.Live) ||
		slices.ContainsFunc(now.Sides, func(side Side) bool { return side.Percent > 0 && t.isForeign(side.Revision) })
	return t.matchesWish(newest) && !isBack(newest) && !third
}

// wasLive reports whether a revision is what served when planning.
func (t *target) wasLive(revision *Revision) bool {
	return t.state.Live != nil && t.isRestored(*revision, *t.state.Live)
}

func (t *target) sameReleaseError() error {
	return fmt.Errorf("%w: it has taken over the release of %s", ErrOvertaken, versionName(t.change.Want.Version))
}
