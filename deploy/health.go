package deploy

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/org/evolve-deploy/internal/pace"
)

// HealthChecker is a Rollout on a platform that shows instances which fail after they have started.
// One read cannot tell a crash loop from a healthy version, since each replacement runs for a while.
type HealthChecker interface {
	// HealthCheck returns a step for after Stage or Shift, which writes nothing. It is Done at once if no instance
	// of Want has failed, or if another writer has replaced Want, which a later read reports. If one has failed,
	// it gives the replacement RecoveryTime to stay up, and then is Done with a warning or returns a *Failure.
	HealthCheck() func(context.Context) (Progress, error)
}

// RecoveryTime is how long an instance that replaces a failed one must stay up.
const RecoveryTime = 2 * time.Minute

const (
	// justRolledOut is how long the platform's own verdict on a rollout stands in for a health check.
	justRolledOut = 10 * time.Second
	// healthInterval spaces out the steps of a health check, each of which makes several calls.
	healthInterval = 5 * time.Second
)

// checkStagedHealth keeps traffic from a version that has kept crashing during the smoke checks, or since an earlier run staged it.
func (e *executor) checkStagedHealth(ctx context.Context, targets []*target, stagedAt time.Time) error {
	return untilFirstError(ctx, filter(targets, func(t *target) bool {
		hasWaited := t.plan.situation == resuming || time.Since(stagedAt) >= justRolledOut
		return t.stages() && hasWaited
	}), e.checkHealth)
}

// checkLiveHealth fails a version that has kept crashing while the run watched it, or waited for other targets.
func (e *executor) checkLiveHealth(ctx context.Context, targets []*target) error {
	return untilFirstError(ctx, filter(targets, func(t *target) bool {
		return t.service.Strategy.Watch != nil || time.Since(t.progress.shiftedAt) >= justRolledOut
	}), e.checkHealth)
}

func (e *executor) checkHealth(ctx context.Context, t *target) error {
	checker, ok := t.change.Rollout.(HealthChecker)
	if !ok {
		return nil
	}
	var due time.Time
	check := checker.HealthCheck()
	err := e.await(ctx, t, "checking its instances", e.rolloutTimeout(t), func(calls context.Context) (Progress, error) {
		if !pace.Sleep(ctx, time.Until(due)) {
			return Progress{}, ctx.Err()
		}
		due = time.Now().Add(healthInterval)
		return check(calls)
	})
	if failure, failed := errors.AsType[*Failure](err); failed {
		err = &Failure{Reason: failedSince + failure.Reason, Logs: failure.Logs}
	}
	// A role that can release need not be able to read instances.
	if slices.ContainsFunc(Refusals(err), func(r *Refusal) bool { return r.Code == PermissionDenied }) {
		t.warn("whether it has crashed since it started was not checked: %v", err)
		return nil
	}
	return t.failStep(err)
}

const failedSince = "it started, and has failed since: "
