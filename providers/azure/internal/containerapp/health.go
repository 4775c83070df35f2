package containerapp

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/providers/azure/internal/arm"
)

// healthCheck looks for a crash loop. Azure counts a container's restarts and does
// not date them, so that shows as a count that goes up.
type healthCheck struct {
	*rollout
	began    time.Time
	restarts map[string]int // by replica and container, when each was first read
}

// HealthCheck implements deploy.HealthChecker. A revision reads Running between two crashes, so it asks the replicas.
func (r *rollout) HealthCheck() func(context.Context) (deploy.Progress, error) {
	return (&healthCheck{rollout: r}).step
}

func (h *healthCheck) step(ctx context.Context) (deploy.Progress, error) {
	if h.next == "" {
		return done, nil
	}
	replicas, err := h.listReplicas(ctx, h.next)
	switch {
	case arm.ErrorIn(err).Status == http.StatusNotFound:
		return done, nil
	case err != nil:
		return deploy.Progress{}, err
	}
	if h.began.IsZero() {
		h.began, h.restarts = time.Now(), map[string]int{}
	}
	waited := time.Since(h.began) >= deploy.RecoveryTime
	var restarted string
	for _, replica := range replicas {
		for _, c := range replica.Properties.Containers {
			key := replica.Name + "/" + c.Name
			if _, seen := h.restarts[key]; !seen {
				h.restarts[key] = c.RestartCount
			}
			if c.RestartCount == 0 {
				continue
			}
			restarted = fmt.Sprintf("in revision %s, %s", h.next, c.problem())
			again := c.RestartCount > max(1, h.restarts[key])
			// A revision that served before this run may have had its restarts over weeks.
			often := c.RestartCount >= crashLoopRestarts && (!c.Ready || h.next != h.previous)
			if again || often || waited && !c.Ready {
				return deploy.Progress{}, h.failure(h.next, restarted)
			}
		}
	}
	if restarted == "" || waited {
		return deploy.Progress{Done: true, Warning: restarted}, nil
	}
	return deploy.Progress{Detail: restarted + "; waiting to see whether it stays up"}, nil
}

func (c replicaContainer) problem() string {
	return fmt.Sprintf("container %s has restarted %d times: %s", c.Name, c.RestartCount, cmp.Or(c.RunningStateDetails, c.RunningState))
}
