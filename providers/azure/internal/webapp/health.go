package webapp

import (
	"context"
	"slices"
	"time"

	"github.com/org/evolve-deploy/deploy"
)

// healthCheck looks for a crash loop. The status keeps only an instance's last
// error, so that shows as an error that is followed by another.
type healthCheck struct {
	*rollout
	began    time.Time
	first    history   // at the first read
	lastDown time.Time // when an instance with an error was last seen not to run
}

// HealthCheck implements deploy.HealthChecker.
func (r *rollout) HealthCheck() func(context.Context) (deploy.Progress, error) {
	return (&healthCheck{rollout: r}).step
}

func (h *healthCheck) step(ctx context.Context) (deploy.Progress, error) {
	now, err := h.read(ctx)
	if err != nil || !now.declared().has(h.release.change) {
		return done, err
	}
	if h.began.IsZero() {
		h.began, h.first = time.Now(), now.instances.history()
	}
	var released history // an error stays in the status, also one of an earlier version
	if h.release.check != nil {
		released = h.release.check.passed
	}
	failed := slices.DeleteFunc(slices.Clone(now.instances), func(i instance) bool { return !i.failed().After(released.Failed) })
	for _, i := range failed {
		gaveUp := i.State == "Blocked" || i.up() && i.failing() || i.down() && time.Since(h.began) > deploy.RecoveryTime
		if gaveUp || i.failed().After(h.first.Failed) {
			return deploy.Progress{}, startFailure(h.api, i)
		}
		if !i.up() {
			h.lastDown = time.Now()
		}
	}
	// A start that is under way ends in an error or in a running container, so there is no need to guess.
	if starting, found := now.instances.find(instance.starting); found {
		return deploy.Progress{Detail: starting.progress()}, nil
	}
	if len(failed) == 0 {
		return done, nil
	}
	latest := failed.history()
	if time.Since(slices.MaxFunc([]time.Time{latest.Failed, latest.Started, h.lastDown}, time.Time.Compare)) < deploy.RecoveryTime {
		return deploy.Progress{Detail: failed[0].failure() + "; waiting to see whether the new one stays up"}, nil
	}
	if h.release.check == nil { // the error may be from before an earlier run's release
		return done, nil
	}
	return deploy.Progress{Done: true, Warning: failed[0].failure() + "; it has started again"}, nil
}
