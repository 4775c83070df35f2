package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// Write is a call that changes what a target runs. A provider makes it through Send, so
// that no undo reads the target while the call is on its way and may still take effect.
type Write struct {
	Name string // such as "ecs:UpdateService"
	// Condition names the etag or token that the platform holds the call to, if there is one.
	// Once a write with the same Condition has succeeded, no earlier one can take effect.
	Condition string
	// Lifetime is how long after it was sent the platform still accepts the call. 0 is no limit.
	Lifetime time.Duration
}

const (
	// slowFailure is how long a write that fails with a transient error must have taken to count as
	// unanswered. A quicker failure is a rejection or a lost reply, which the next read shows.
	slowFailure = 10 * time.Second
	// slowWrite is long enough for another writer to finish between the read and a write's arrival.
	slowWrite = 2 * time.Second
)

// Send makes the call, with a context that outlasts ctx for as long as the run can wait for an answer.
func (w Write) Send(ctx context.Context, call func(context.Context) error) error {
	log, ok := ctx.Value(writeLogKey{}).(*writeLog)
	if !ok || ctx.Err() != nil {
		return call(ctx)
	}
	sent := time.Now()
	waiting, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		log.onWait(w)
		select {
		case <-waiting.Done():
		case <-log.undoCtx.Done():
		case <-time.After(min(log.longestWait, log.timeout-time.Since(sent))):
		}
		giveUp()
	})()

	err := call(waiting)
	log.mu.Lock()
	defer log.mu.Unlock()
	log.accepted = log.accepted || err == nil
	log.wrote = log.wrote || err == nil || IsTransient(err) || waiting.Err() != nil
	for i := range log.unanswered {
		log.unanswered[i].repeated = log.unanswered[i].repeated || log.unanswered[i].Name == w.Name
	}
	if w.Condition == "" && time.Since(sent) >= slowWrite {
		log.slow = w.Name
	}
	switch {
	case err == nil && w.Condition != "":
		log.unanswered = filter(log.unanswered, func(earlier sentWrite) bool { return earlier.Condition != w.Condition })
	case err != nil && waiting.Err() != nil, IsTransient(err) && time.Since(sent) >= slowFailure:
		log.unanswered = append(log.unanswered, sentWrite{Write: w, at: sent})
	}
	return err
}

type writeLogKey struct{}

// writeLog has the writes to one target that got no answer, and may still take effect.
type writeLog struct {
	undoCtx     context.Context
	longestWait time.Duration // once the write's own context has ended
	timeout     time.Duration // from when it was sent, though never while its own context lasts
	onWait      func(Write)

	mu         sync.Mutex
	unanswered []sentWrite
	slow       string // the last slow write that had no Condition
	accepted   bool
	wrote      bool // some write was not plainly rejected
}

func (log *writeLog) mayHaveWritten() bool {
	log.mu.Lock()
	defer log.mu.Unlock()
	return log.wrote
}

// takeAccepted reports whether the platform has accepted a write since the last call. The log may be nil.
func (log *writeLog) takeAccepted() (accepted bool) {
	if log == nil {
		return false
	}
	log.mu.Lock()
	defer log.mu.Unlock()
	accepted, log.accepted = log.accepted, false
	return accepted
}

type sentWrite struct {
	Write
	at       time.Time
	repeated bool // so an effect that is seen may be the later call's
}

// stepEnded forgets the writes that a step has seen take effect: it sent them once, and
// then read that the platform had finished the work, or had given up on it.
func (log *writeLog) stepEnded(began time.Time, err error) {
	if _, failed := errors.AsType[*Failure](err); err != nil && !failed {
		return
	}
	log.mu.Lock()
	defer log.mu.Unlock()
	log.unanswered = filter(log.unanswered, func(w sentWrite) bool { return w.repeated || w.at.Before(began) })
}

// forgetSince forgets the unanswered writes that were sent from a time on, and returns their names.
func (log *writeLog) forgetSince(began time.Time) (names []string) {
	log.mu.Lock()
	defer log.mu.Unlock()
	earlier := func(w sentWrite) bool { return w.at.Before(began) }
	for _, w := range log.unanswered {
		if !earlier(w) {
			names = append(names, w.Name)
		}
	}
	log.unanswered = filter(log.unanswered, earlier)
	return names
}

// newWriteLog leaves a quarter of the time for the undo itself.
func (e *executor) newWriteLog(t *target) *writeLog {
	return &writeLog{
		undoCtx: e.undoCtx, longestWait: min(e.Grace, e.timeout(t.service))*3/4 - inFlightGrace,
		timeout: max(e.timeout(t.service), shortestReadLimit),
		onWait: func(w Write) {
			e.emit(Event{Subject: t.Address(), Action: "waiting", Detail: "for the answer to " + w.Name})
		},
	}
}

// unansweredWrites names the writes that may take effect after the target's last read.
func (t *target) unansweredWrites() (names []string) {
	log := t.progress.writes
	if log == nil {
		return nil
	}
	log.mu.Lock()
	defer log.mu.Unlock()
	for _, w := range log.unanswered {
		if w.Lifetime == 0 || t.progress.lastReadAt.Sub(w.at) < w.Lifetime {
			names = append(names, w.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// slowWrite names a write that may have replaced a change which the run never saw.
func (log *writeLog) slowWrite() string {
	log.mu.Lock()
	defer log.mu.Unlock()
	return log.slow
}

// checkAnswered returns an error if the last read may not be the last word on the target.
func (t *target) checkAnswered() error {
	if names := t.unansweredWrites(); len(names) > 0 {
		return fmt.Errorf("%s got no answer, so it is unknown whether that will still take effect", strings.Join(names, " and "))
	}
	return nil
}
