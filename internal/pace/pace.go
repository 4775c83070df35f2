// Package pace keeps calls within a platform's published rate, and lets an undo go first.
package pace

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

type urgentKey struct{}

// Urgent returns a context whose calls go ahead of those already waiting.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

type haltKey struct{}

// Halting returns a context whose calls fail in Wait once halt is done. Unlike
// cancelling ctx, that leaves requests that were already sent to finish.
func Halting(ctx, halt context.Context) context.Context {
	return context.WithValue(ctx, haltKey{}, halt)
}

// Sleep reports whether the time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Bucket is a token bucket. An urgent call reserves the next token; the others
// line up, and take only a token that nobody has reserved.
type Bucket struct {
	tokens *rate.Limiter
	front  chan struct{} // held by the first in line
}

// NewBucket returns a full bucket that refills at perSecond.
func NewBucket(burst int, perSecond float64) *Bucket {
	return &Bucket{rate.NewLimiter(rate.Limit(perSecond), burst), make(chan struct{}, 1)}
}

// Wait takes one token.
func (b *Bucket) Wait(ctx context.Context) error {
	halt, ok := ctx.Value(haltKey{}).(context.Context)
	if !ok {
		halt = ctx
	}
	if halt.Err() != nil {
		return context.Canceled
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(halt, cancel)()

	if ctx.Value(urgentKey{}) != nil {
		if token := b.tokens.Reserve(); token.Delay() > 0 && !Sleep(ctx, token.Delay()) {
			token.Cancel()
		}
		return ctx.Err()
	}
	select {
	case b.front <- struct{}{}:
		defer func() { <-b.front }()
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		if b.tokens.Allow() {
			return nil
		}
		refill := (1 - b.tokens.Tokens()) / float64(b.tokens.Limit())
		Sleep(ctx, time.Duration(refill*float64(time.Second))+time.Microsecond)
	}
	return ctx.Err()
}
