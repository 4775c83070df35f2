package deploy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/org/evolve-deploy/internal/pace"
	"github.com/org/evolve-deploy/internal/panics"
)

const (
	// retryWindow is how long transient errors may go on. It is longer than a quota that is counted by the minute.
	retryWindow  = 70 * time.Second
	longestPause = 8 * time.Second
	// inFlightGrace is how long a call that is on its way may take once its step is stopped. A Write gets longer.
	inFlightGrace = 2 * time.Second
	// maxStepsWithoutPause is how many steps may follow each other without a pause.
	maxStepsWithoutPause = 16
)

var errDeadline = errors.New("the deadline passed")

// poll is one call of a driver's step: see Rollout.
type poll func(context.Context) (Progress, error)

// await repeats a step of a target until it is done. No driver has a loop of its own.
func (r *run) await(ctx context.Context, t *target, action string, limit time.Duration, next poll) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errDeadline)
	defer cancel()
	calls, release := withGrace(ctx, inFlightGrace)
	defer release()
	// A call that has had no answer for as long as the whole wait needs no grace.
	patience := max(limit, shortestReadLimit)
	unanswered := time.AfterFunc(patience, func() {
		<-ctx.Done()
		release()
	})
	defer unanswered.Stop()
	calls = pace.Halting(calls, ctx)
	if log := t.progress.writes; log != nil {
		calls = context.WithValue(calls, writeLogKey{}, log)
		defer func(began time.Time) { log.stepEnded(began, err) }(time.Now())
	}

	var detail string
	var failing backoff
	answered := time.Now()
	since := time.Now() // what came before the last write, such as a queue for the quota, is no part of the wait
	for withoutPause := 0; ctx.Err() == nil; {
		progress, err := recovering(calls, next)
		if progress.Warning != "" {
			t.warn("%s", progress.Warning)
		}
		switch {
		case err == nil && progress.Done:
			return nil
		case ctx.Err() != nil:
			continue
		case err != nil && (!IsTransient(err) || failing.exhausted()):
			return err
		case err != nil:
			detail = "trying again: " + err.Error()
		default:
			detail, failing, answered = progress.Detail, backoff{}, time.Now()
			unanswered.Reset(patience)
		}
		r.emit(Event{Subject: t.Address(), Action: action, Detail: detail})
		if t.progress.writes.takeAccepted() {
			since = time.Now()
			t.silence.Store(false)
		} else if progress.Again {
			since = time.Now()
		}
		if withoutPause++; err == nil && progress.Again && withoutPause <= maxStepsWithoutPause {
			continue
		}
		if withoutPause = 0; err != nil {
			pace.Sleep(ctx, time.Until(nextTick(failing.pause)))
		} else {
			r.schedule.pause(ctx, time.Since(since))
		}
	}
	if err := stopCause(ctx); !errors.Is(err, errDeadline) {
		return err
	}
	if time.Since(answered) >= patience {
		t.silence.Store(true)
	}
	if detail == "" {
		detail = "no answer"
	}
	return fmt.Errorf("%w after %s of %s; last seen: %s", errDeadline, limit, action, detail)
}

// retry repeats a read while its error is transient, within the context's read limit.
func retry[T any](ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	limit := readLimitOf(ctx)
	limited, cancel := context.WithTimeout(ctx, limit.now())
	defer cancel()
	for failing := (backoff{}); ; {
		value, err := recovering(limited, read)
		switch {
		case err != nil && ctx.Err() != nil:
			return value, stopCause(ctx)
		case err != nil && limited.Err() != nil:
			limit.passed()
			return value, fmt.Errorf("the cloud gave no answer within %s, the limit of --timeout", limit.usual)
		case !IsTransient(err), failing.exhausted(), !pace.Sleep(limited, failing.pause):
			return value, err
		}
	}
}

// recovering makes a provider's panic the error of its call, so that the release is still undone.
func recovering[T any](ctx context.Context, call func(context.Context) (T, error)) (value T, err error) {
	defer panics.Recover(&err)
	return call(ctx)
}

// backoff paces the attempts while transient errors go on.
type backoff struct {
	since time.Time
	pause time.Duration
}

// exhausted counts one more error, and reports whether they have gone on too long.
func (b *backoff) exhausted() bool {
	if b.since.IsZero() {
		b.since = time.Now()
	}
	b.pause = min(max(2*b.pause, tick/4), longestPause)
	return time.Since(b.since) > retryWindow
}

// withGrace returns a context that ends a while after ctx does.
func withGrace(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		pace.Sleep(longer, by)
		cancel()
	})
	return longer, func() {
		stop()
		cancel()
	}
}

// emit passes on an event that says something new.
func (r *run) emit(event Event) {
	if r.OnEvent == nil {
		return
	}
	r.eventMu.Lock()
	defer r.eventMu.Unlock()
	if r.lastEvent[event.Subject] == event {
		return
	}
	r.lastEvent[event.Subject] = event
	event.Subject, event.Detail = withoutURLCredentials(event.Subject), r.Redactor.Redact(event.Detail)
	r.OnEvent(event)
}
