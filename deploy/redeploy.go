package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// redeployPrevious takes back an earlier run's switch by releasing the version that it replaced.
func (e *executor) redeployPrevious(ctx context.Context, t *target, reason string) {
	previous := t.previousVersion()
	if previous == "" {
		e.strandOnFirstVersion(t, reason, "no known version served before")
		return
	}
	back := t.unplannedCopy()
	err := e.planRedeploy(ctx, t, back)
	if err == nil && back.hasWork() {
		err = e.rollOutBack(ctx, t, back, previous)
	}
	isBack := func(now *Revision) bool { return now.Version == previous && (!back.hasWork() || back.matchesWish(now)) }
	if e.confirmUndone(t, previous, reason, err, isBack) && e.restoreLockedBuild(ctx, t, reason) {
		e.conclude(t, Restored, reason)
	}
}

// rollOutBack carries out back, a second plan that returns t to version. It runs no check.
func (e *executor) rollOutBack(ctx context.Context, t, back *target, version string) error {
	if back.stages() { // a late write of this step could give the traffic to what serves now
		if err := e.awaitUndo(ctx, t, back.change.Rollout.Stage); err != nil {
			return err
		}
	}
	if err := e.awaitReturn(ctx, t, version, back.shiftTo(100)); err != nil {
		return err
	}
	if err := e.awaitUndo(ctx, t, back.change.Rollout.Finish); err != nil {
		t.warn(notTidied, err)
	}
	return nil
}

// unplannedCopy is the same target with nothing read or planned, for a second plan.
func (t *target) unplannedCopy() *target {
	return &target{Target: t.Target, service: t.service, driver: t.driver, findings: findings{entry: t.entry}}
}

// planRedeploy reads t afresh, as back, and plans its rollback to t's previous version.
func (r *run) planRedeploy(ctx context.Context, t, back *target) (err error) {
	version := t.previousVersion()
	if back.source, err = r.sourceOf(t, version); err != nil {
		return err
	}
	if back.snapshot, err = r.observeIdle(ctx, back, back.source, r.timeout(t.service)); err != nil {
		return err
	}
	back.state = back.snapshot.State()
	if other := t.otherWritersRevision(back.state); other != nil {
		return fmt.Errorf("%w: %s", ErrOvertaken, versionName(other.Version))
	}
	variablesOnly := version == t.liveVersion()
	if back.liveVersion() == version && !variablesOnly {
		return nil // it is back already
	}
	revision, err := retry(ctx, back.snapshot.Previous)
	switch {
	case err != nil:
		return err
	case variablesOnly && !t.hadRecordedVariables(revision):
		return errors.New("an earlier run released the same version, and the platform does not show the variables that it had before")
	case versionOf(revision) == version:
		return r.planRollbackTo(ctx, back, rollbackTarget{revision: revision})
	}
	if t.service.ManagesEnv(t.Target) {
		t.warn("the platform does not show the variables of %s, so all but the baseline's literals are as the config has them now", version)
	}
	return r.planRollbackTo(ctx, back, rollbackTarget{version: version, literals: t.entry.Literals})
}

// otherWritersRevision returns what serves, or is about to, if it is neither what
// the target ran when planning nor its previous version.
func (t *target) otherWritersRevision(now State) *Revision {
	planned := *t.state.Live
	serving := []*Revision{now.Live}
	if now.Phase != PhaseStaged {
		serving = append(serving, now.Incoming)
	}
	for _, revision := range serving {
		if revision == nil || t.isRestored(*revision, planned) {
			continue
		}
		sameBuild := planned.Digest != "" && revision.Digest == planned.Digest
		ours := sameBuild || revision.Version == t.previousVersion()
		if !ours || revision.Version == planned.Version { // the same version with other variables is a hotfix
			return revision
		}
	}
	return nil
}

// hadRecordedVariables reports whether previous is the live version with other variables: those in the record.
func (t *target) hadRecordedVariables(previous *Revision) bool {
	if previous == nil || previous.Version != t.liveVersion() || !previous.hasLiterals(t.entry.Literals) {
		return false
	}
	return slices.ContainsFunc(t.state.Live.Containers, func(c Container) bool {
		return !c.Sidecar && !t.sameOnBothSides(c.Env, previous.envOf(c.Name))
	})
}
