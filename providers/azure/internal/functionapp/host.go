package functionapp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/providers/azure/internal/arm"
)

const (
	// hostStartTimeout is how long a host may take to restart. Azure does not report a failed start.
	hostStartTimeout = 3 * time.Minute
	// handoverTime is how long the old host may go on answering. Azure's own deployments wait as long.
	handoverTime = time.Minute
	// syncInterval spaces out trigger syncs, which count as writes.
	syncInterval = 5 * time.Second
	// downInterval is the same for a host that is down: about a second, less the time of a call.
	downInterval = 750 * time.Millisecond
)

// hostDown are the statuses of a call that Resource Manager could not pass on to the host.
var hostDown = []int{http.StatusBadRequest, http.StatusBadGateway, http.StatusServiceUnavailable}

var waitingForHost = deploy.Progress{Detail: "waiting for the host to start"}

// direction says whether a package is being released, or put back by an undo.
type direction int

const (
	releasing direction = iota
	undoing
)

// hostCheck waits for a site's host to start, by syncing its triggers. A successful sync is not
// proof enough: the old host answers it too, and so does a host that has loaded no function.
type hostCheck struct {
	*site
	direction direction // an undo may return to a placeholder, so it accepts a host with no function
	// handover is how long after the first sync an answer may be the old host's. It is 0 once that was seen down.
	handover time.Duration

	first, last time.Time // of the syncs
	lastErr     error
}

// answered reports whether a host, old or new, answered the last sync.
func (h *hostCheck) answered() bool { return h.lastErr == nil || errors.Is(h.lastErr, errNoFunction) }

// tooSoon holds a sync back. A host that is down is asked more often, while the write quota allows.
func (h *hostCheck) tooSoon() bool {
	if h.answered() || !h.api.Writes.CanSpare() {
		return time.Since(h.last) < syncInterval
	}
	return time.Since(h.last) < downInterval
}

// sync is the step that is done when the new host has started.
func (h *hostCheck) sync(ctx context.Context, writer *arm.Writer) (deploy.Progress, error) {
	if h.tooSoon() {
		return waitingForHost, nil
	}
	if h.first.IsZero() {
		h.first = time.Now()
	}
	mayBeOld := time.Since(h.first) < h.handover
	err := writer.Notify(ctx, h.api.Call(http.MethodPost, "syncfunctiontriggers/action", "syncfunctiontriggers"))
	h.last = time.Now()
	if err == nil && !mayBeOld && h.direction == releasing {
		err = h.checkFunctions(ctx)
	}
	h.lastErr = err
	switch status := arm.ErrorIn(err).Status; {
	case err == nil && mayBeOld:
		return waitingForHost, nil
	case err == nil:
		return done, nil
	case slices.Contains(hostDown, status):
		h.handover = 0
	case status == http.StatusTooManyRequests: // either a host that is not up, or a throttle
	case !h.answered():
		return arm.Step("syncing triggers", err)
	}
	if time.Since(h.first) > hostStartTimeout {
		return waitingForHost, &deploy.Failure{Reason: fmt.Sprintf("the host had not started after %s: %v", hostStartTimeout, err)}
	}
	return waitingForHost, nil
}

// HealthCheck implements deploy.HealthChecker for both kinds of rollout. Azure shows
// no past crash, so only a host that is down now, and stays down, is a failure.
func (s *site) HealthCheck() func(context.Context) (deploy.Progress, error) {
	var downSince time.Time
	return func(ctx context.Context) (deploy.Progress, error) {
		switch err := s.checkFunctions(ctx); {
		case err == nil:
			downSince = time.Time{}
			return done, nil
		case !errors.Is(err, errNoFunction) && !isHostDown(err):
			return done, err
		case downSince.IsZero():
			downSince = time.Now()
		case time.Since(downSince) > hostStartTimeout:
			return deploy.Progress{}, &deploy.Failure{Reason: fmt.Sprintf("the host has not been up for %s: %v", hostStartTimeout, err)}
		}
		return waitingForHost, nil
	}
}

// isHostDown includes a 429, which is either a host that is not up or a throttle.
func isHostDown(err error) bool {
	status := arm.ErrorIn(err).Status
	return slices.Contains(hostDown, status) || status == http.StatusTooManyRequests
}

var errNoFunction = errors.New("it has loaded no function, as when the app cannot read the package, or its code fails to import")

func (s *site) checkFunctions(ctx context.Context) error {
	functions, _, err := arm.List[struct{}](ctx, s.api, "functions/read", "functions")
	if err == nil && len(functions) == 0 {
		return errNoFunction
	}
	return err
}
