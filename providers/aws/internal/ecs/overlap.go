package ecs

import (
	"context"
	"time"
)

// ECS has no conditional write. So an UpdateService that is slow on its way can replace another run's deployment.
// Its reply shows that, and if the other version had served, the late run puts it back: see the state overwrote.

// giveBackTime is how long the late run may take to begin that, with writes that may be slow too.
const giveBackTime = 30 * time.Second

// isARuns reports whether this tool registered the definition.
func (d *definition) isARuns() bool { return d.metadata != (metadata{}) }

// isAnotherRunsAttempt reports whether a revision that our write replaced is a release of this tool's that never served.
// That run reports it as overtaken, so putting it back would ship it unchecked and unreported.
func (r *rollout) isAnotherRunsAttempt(ctx context.Context, updated *service, theirs *serviceRevision) bool {
	d, err := r.definition(ctx, theirs.definition)
	if err != nil || !d.isARuns() {
		return false
	}
	st, err := r.assess(ctx, updated)
	return err == nil && st.live != theirs
}

// mayBeGivenBack reports whether another run has just replaced this release's version, which served by then.
// To give up at once would leave that version to come back with no run to finish its release.
func (r *rollout) mayBeGivenBack(ctx context.Context, s *service) bool {
	switch {
	case r.tracker.known[s.primary.definition]:
		return false
	case !r.displacedAt.IsZero():
		return time.Since(r.displacedAt) < giveBackTime
	}
	theirs, err := r.definition(ctx, s.primary.definition)
	if err != nil || !theirs.isARuns() {
		return false
	}
	if st, err := r.assess(ctx, s); err != nil || st.live == nil || st.live.definition != r.tracker.definition {
		return false
	}
	r.displacedAt = time.Now()
	return true
}
