package deploy

import (
	"context"
	"fmt"

	"github.com/org/evolve-deploy/internal/pace"
)

// A driver's undo puts back the image as it was written. If that names only a tag, the
// platform starts whatever the tag is now, which need not be the build in the lock.

// restoreLockedBuilds gives each target that an undo has restored its locked build, or strands it.
func (e *executor) restoreLockedBuilds() {
	ctx := pace.Urgent(e.undoCtx)
	inParallel(filter(e.targets(), e.restoredByTag), func(t *target) { e.restoreLockedBuild(ctx, t) })
}

// restoredByTag reports whether an undo may have started a locked version from its tag alone.
func (e *executor) restoredByTag(t *target) bool {
	live := t.progress.lastRead.Live
	switch {
	case t.progress.outcome != Restored, t.untouched(), t.isPackage(), live == nil, live.Digest != "":
		return false
	case t.canStage() && !t.state.RecordsBuild: // the traffic went back to a revision that was there all along
		return false
	}
	return e.Pins[t.Address()][live.Version] != ""
}

func (e *executor) restoreLockedBuild(ctx context.Context, t *target) {
	restored, reason := *t.progress.lastRead.Live, t.report.Detail
	back := t.unplannedCopy()
	if err := e.planLockedBuild(ctx, back, restored); err != nil {
		t.warn("%s may be back as another build than the locked one: %v", restored.Version, err)
		return
	} else if !back.hasWork() {
		return
	}
	t.warn("%s has moved since it was locked, so the undo was followed by a rollout of the locked %s", restored.Version, back.source.Digest)
	var err error
	if back.stages() {
		err = e.awaitUndo(ctx, t, back.change.Rollout.Stage)
	}
	if err == nil {
		err = e.awaitReturn(ctx, t, restored.Version, back.shiftTo(100))
	}
	if err != nil {
		_, _ = e.readForReport(t, restored.Version) // for the report; the outcome is the same whatever it finds
		e.strand(t, reason, fmt.Errorf("the locked build of %s could not be put back: %w", restored.Version, err), t.checkAnswered())
		return
	}
	if err := e.awaitUndo(ctx, t, back.change.Rollout.Finish); err != nil {
		t.warn(notTidied, err)
	}
	if e.confirmUndone(t, restored.Version, reason, nil, back.matchesWish) {
		e.conclude(t, Restored, reason)
	}
}

// planLockedBuild reads a target afresh, as back, and plans a rollout of the locked build if the restored revision runs another.
func (r *run) planLockedBuild(ctx context.Context, back *target, restored Revision) (err error) {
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
