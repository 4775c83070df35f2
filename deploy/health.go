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
	// A step that is Done may be called again, and then does not wait for the same replacement.
	HealthCheck() func(context.Context) (Progress, error)
}

// RecoveryTime is how long an instance that replaces a failed one must stay up.
const RecoveryTime = 2 * time.Minute

const (
	// verdictLasts is how long a health check, or the platform's own verdict on a rollout, stands in for another check.
	verdictLasts = 10 * time.Second
	// healthInterval spaces out the steps of a health check, each of which makes several calls.
	healthInterval = 5 * time.Second
)

// mayHaveCrashed reports whether the last verdict on the target's instances is too old to go by.
func (t *target) mayHaveCrashed() bool { return time.Since(t.progress.healthyAt) >= verdictLasts }

// checkStagedHealth keeps traffic, or more of it, from a version that has kept crashing since it was staged:
// during the smoke checks or a canary step, while it waited for other targets, or since an earlier run.
func (e *executor) checkStagedHealth(ctx context.Context, targets []*target) error {
	staged := filter(targets, func(t *target) bool { return t.stages() && t.plan.does(stepWatch) })
	return e.checkAllHealth(ctx, staged, (*target).mayHaveCrashed)
}

// checkLiveHealth fails a version that has kept crashing while the run watched it, or waited for other targets.
func (e *executor) checkLiveHealth(ctx context.Context, targets []*target) error {
	return e.checkAllHealth(ctx, targets, func(t *target) bool { return t.service.Strategy.Watch != nil || t.mayHaveCrashed() })
}

// verdictAged reports whether the target's last verdict is from before another's wait for a replacement.
func (t *target) verdictAged() bool { return time.Since(t.progress.healthyAt) >= RecoveryTime/2 }

// checkAllHealth checks the targets that are due, and then any whose verdict has aged while another's check waited for a replacement.
// A target that has had its wait gets no new check, or two could take turns without end. Its own check is called once more instead.
func (e *executor) checkAllHealth(ctx context.Context, targets []*target, isDue func(*target) bool) error {
	targets = filter(targets, func(t *target) bool { _, ok := t.change.Rollout.(HealthChecker); return ok })
	checks := map[*target]func(context.Context) (Progress, error){}
	check := func(ctx context.Context, t *target) error { return e.checkHealth(ctx, t, checks[t]) }
	for due, rest := filter(targets, isDue), targets; len(due) > 0; due = rest {
		for _, t := range rest {
			checks[t] = t.change.Rollout.(HealthChecker).HealthCheck()
		}
		if err := untilFirstError(ctx, due, check); err != nil {
			return err
		}
		rest = filter(rest, (*target).verdictAged)
	}
	return untilFirstError(ctx, filter(targets, (*target).verdictAged), check)
}

func (e *executor) checkHealth(ctx context.Context, t *target, check func(context.Context) (Progress, error)) error {
	var due time.Time
	err := e.await(ctx, t, "checking its instances", e.rolloutTimeout(t), func(calls context.Context) (Progress, error) {
		if !pace.Sleep(ctx, time.Until(due)) {
			return Progress{}, ctx.Err()
		}
		due = time.Now().Add(healthInterval)
		return check(calls)
	})
	t.progress.healthyAt = time.Now()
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
