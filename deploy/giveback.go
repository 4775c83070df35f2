package deploy

import (
	"context"
	"time"
)

// Where writes cannot be conditional, another run's slow write can land after this release has got all
// traffic. That run sees what it replaced and gives it back. A release that had given up by then would
// serve in the end, with no run to finish it.

// isGivenBack waits, if the last read may show such a write, and reports whether the wanted version serves again.
func (e *executor) isGivenBack(ctx context.Context, t *target) bool {
	last := t.progress.lastRead
	if last.GiveBack == 0 || !t.hasOtherWriter(last) && !t.matchesWish(last.Incoming) {
		return false
	}
	isBack := func(now State) bool { return t.matchesWish(now.Live) && !t.hasOtherWriter(now) }
	e.tidy(ctx, t) // it may have just stopped what that write gave the traffic to
	e.emit(Event{Subject: t.Address(), Action: "waiting", Detail: "in case another run's write came late, and that run gives the traffic back"})
	until := time.Now().Add(last.GiveBack)
	snapshot, err := e.observeWhile(ctx, t, t.source, e.rolloutTimeout(t), func(now State) bool {
		onItsWay := now.Phase == PhaseRolling && t.matchesWish(now.Incoming)
		return now.Phase == PhaseBusy || onItsWay || !isBack(now) && time.Now().Before(until)
	})
	return err == nil && isBack(snapshot.State())
}

// hasOtherWriter reports whether another writer's version serves, or is about to.
func (t *target) hasOtherWriter(now State) bool {
	theirs := func(revision *Revision) bool { return revision != nil && t.isForeign(*revision) }
	return theirs(now.Live) || now.Phase != PhaseStaged && theirs(now.Incoming)
}
