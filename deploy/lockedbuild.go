package deploy

import (
	"context"
	"fmt"
)

// A driver's undo puts back the image as it was written. If that names only a tag, the
// platform starts whatever the tag is now, which need not be the build in the lock.

// restoreLockedBuild ends an undo that the last read has confirmed, and reports whether
// the target is still back. If it is not, it is concluded as overtaken or stranded.
func (e *executor) restoreLockedBuild(ctx context.Context, t *target, reason string) bool {
	if !e.restoredByTag(t) {
		return true
	}
	restored, back := *t.progress.lastRead.Live, t.unplannedCopy()
	if err := e.planLockedBuild(ctx, t, back); err != nil {
		t.warn("%s may be back as another build than the locked one: %v", restored.Version, err)
		return true
	} else if !back.hasWork() {
		return true
	}
	t.warn("%s has moved since it was locked, so the undo also rolled out the locked %s", restored.Version, back.source.Digest)
	e.emit(Event{Subject: t.Address(), Action: "undoing", Detail: "going on to the locked build of " + restored.Version})
	if err := e.rollOutBack(ctx, t, back, restored.Version); err != nil {
		_, _ = e.readForReport(t, restored.Version) // for the report; the outcome is the same whatever it finds
		e.strand(t, reason, fmt.Errorf("the locked build of %s could not be put back: %w", restored.Version, err), t.checkAnswered())
		return false
	}
	return e.confirmUndone(t, restored.Version, reason, nil, back.matchesWish)
}

// restoredByTag reports whether an undo may have started a locked version from its tag alone.
func (e *executor) restoredByTag(t *target) bool {
	live := t.progress.lastRead.Live
	switch {
	case t.untouched(), t.isPackage(), live.Digest != "":
		return false
	case t.canStage() && !t.state.RecordsBuild: // the traffic went back to a revision that was there all along
		return false
	}
	return e.Pins[t.Address()][live.Version] != ""
}

// planLockedBuild reads t afresh, as back, and plans a rollout of the locked build if the restored revision runs another.
func (r *run) planLockedBuild(ctx context.Context, t, back *target) (err error) {
	restored := *t.progress.lastRead.Live
	if back.source, err = r.sourceOf(back, restored.Version); err != nil {
		return err
	}
	if back.snapshot, err = r.observeIdle(ctx, back, back.source, r.timeout(back.service)); err != nil {
		return err
	}
	back.state = back.snapshot.State()
	live := back.state.Live
	if live == nil || back.state.Incoming != nil || !back.isRestored(*live, restored) {
		return nil // another writer has come since
	}
	var running string
	if !back.state.RecordsBuild {
		running = back.currentDigest(ctx)
	} else if running, err = retry(ctx, back.snapshot.RunningDigest); err != nil {
		return err
	}
	locked := r.Pins[back.Address()][restored.Version]
	if running == "" || running == locked {
		return nil
	}
	if t.canStage() && t.plan.situation != needsTidying && t.wasLive(live) { // a killed undo may have started what the plan found
		if before, err := retry(ctx, t.snapshot.RunningDigest); err != nil || before == running {
			return err // its side kept running, so the locked build is a release's to test and start
		}
	}
	back.source.Digest = locked
	if err := back.checkExists(ctx); err != nil {
		return err
	}
	wish := back.configWish()
	if wish.Force, wish.Rollback = true, true; back.service.ManagesEnv(back.Target) {
		wish.Env = live.editTo(*live)
	}
	return r.planMove(ctx, back, wish)
}
