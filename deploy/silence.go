package deploy

import (
	"context"
	"sync/atomic"
	"time"
)

// A cloud that has gone silent costs one timeout, and one more for an undo. The reads
// that would each wait as long again, such as the last one, get only a brief try.

const (
	// shortestReadLimit keeps a --timeout that is meant for rollouts from failing ordinary reads.
	shortestReadLimit = 10 * time.Second
	briefReadLimit    = 2 * time.Second
)

// silence says that a whole wait or read on a target has passed with no answer, and the platform has accepted no write since.
type silence struct{ atomic.Bool }

// readLimit is how long a retry may take.
type readLimit struct {
	usual   time.Duration
	silence *silence // of the target that is read; nil for any other read
}

type readLimitKey struct{}

// withReadLimit bounds each retry that is made with the context.
func withReadLimit(ctx context.Context, limit time.Duration) context.Context {
	return context.WithValue(ctx, readLimitKey{}, readLimit{usual: max(limit, shortestReadLimit)})
}

// reading returns the context for the reads of one target.
func (t *target) reading(ctx context.Context) context.Context {
	return context.WithValue(ctx, readLimitKey{}, readLimit{readLimitOf(ctx).usual, &t.silence})
}

func readLimitOf(ctx context.Context) readLimit {
	if limit, ok := ctx.Value(readLimitKey{}).(readLimit); ok {
		return limit
	}
	return readLimit{usual: DefaultTimeout}
}

func (l readLimit) now() time.Duration {
	if l.silence != nil && l.silence.Load() {
		return briefReadLimit
	}
	return l.usual
}

// passed notes that a read has run out of time.
func (l readLimit) passed() {
	if l.silence != nil {
		l.silence.Store(true)
	}
}
