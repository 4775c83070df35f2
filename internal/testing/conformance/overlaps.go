package conformance

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
)

// overlaps is the cases in which a second run begins while the first is under way, and both write.
var overlaps = []scenario{
	{"a release that ends during a failing one stays finished", stages, aReleaseThatEndsDuringAFailingOneStaysFinished},
	{"a release that is undone beside a stage is no drift", stages, aReleaseUndoneBesideAStageIsNoDrift},
	{"a switch stands beside another run's stage", func(k Kind) bool { return k.Stages && !k.stagesOne }, aSwitchStandsBesideAnotherRunsStage},
	{"an undo gives no traffic to another run's stage", stages, anUndoGivesNoTrafficToAnotherRunsStage},
	{"a loser's late undo takes no traffic back", func(k Kind) bool { return k.Labels }, aLosersLateUndoTakesNoTrafficBack},
	{"a late tidying lets no untested version through", stages, aLateTidyingLetsNoUntestedVersionThrough},
	{"a late write does not make an old version live in a report", always, aLateWriteMakesNoOldVersionLiveInAReport},
}

func aReleaseThatEndsDuringAFailingOneStaysFinished(f *fixture) {
	reconfigure := f.service(config.BlueGreen)
	store := &sharedRecord{record: f.release("v3").Record}
	staged, firstEnded := make(chan struct{}), make(chan struct{})
	var second sync.WaitGroup
	first := store.run(f, version("v2"), atEvent("serving 100%", func() {
		time.Sleep(10 * time.Second)
		reconfigure(f.failingSmoke())
		second.Go(func() {
			store.run(f, version(sim.Broken), atEvent("undoing", func() { close(staged); <-firstEnded }))
		})
		<-staged
	}))
	close(firstEnded)
	second.Wait()
	f.expectTargets(first, deploy.Released, "v2")
	f.ExpectServing(app, "v2")
	entry := store.record[first.Targets[0].Address]
	f.check(entry.Settled() && entry.Version == "v2" && entry.Previous == "v3" && entry.Latest, first, "the entry became %+v", entry)
}

func aReleaseUndoneBesideAStageIsNoDrift(f *fixture) {
	reconfigure := f.service(config.BlueGreen)
	store := &sharedRecord{record: f.release("v3").Record}
	reconfigure("strategy: { watch: { for: 20s, probes: [" + deadSmoke + "] } }")
	first := store.run(f, version("v2"), atEvent("serving 100%", func() {
		time.Sleep(10 * time.Second)
		staged := store.command(f, deploy.Stage, version("v1"))
		f.check(staged.Outcome == deploy.Staged, staged, "the second run did not stage")
	}))
	settle()
	entry, serving := store.record[first.Targets[0].Address], f.Cloud.Inspect(app).Serving
	f.check(first.Outcome == deploy.Failed && serving[entry.Version] == 100, first, "the record has %+v, and %v serves", entry, serving)
}

func aSwitchStandsBesideAnotherRunsStage(f *fixture) {
	f.service(config.BlueGreen)
	f.release("v3")
	var staged atomic.Bool
	f.World.Intercept(func(sim.Call) sim.Fault {
		if f.Cloud.Inspect(app).Serving["v2"] == 100 && !staged.Swap(true) {
			f.Run(deploy.Stage, version("v1"))
		}
		return sim.NoFault
	})
	result := f.Expect(deploy.Released, deploy.Apply, version("v2"))
	settle()
	serving := f.Cloud.Inspect(app).Serving
	f.check(staged.Load() && serving["v2"] == 100, result, "%v serves", serving)
}

// The abort stops the version that the first run is to go back to, as the end of another release would.
func anUndoGivesNoTrafficToAnotherRunsStage(f *fixture) {
	f.service(config.BlueGreen, "strategy: { watch: { for: 20s, probes: ["+deadSmoke+"] } }")
	f.World.Push("v4")
	f.Traffic(10, app)
	result := f.Expect(deploy.Failed, deploy.Apply, version("v2"), atEvent("serving 100%", func() {
		time.Sleep(10 * time.Second)
		f.Expect(deploy.Staged, deploy.Stage, version("v3"))
		f.Run(deploy.Abort)
		f.Expect(deploy.Staged, deploy.Stage, version("v4"))
	}))
	settle()
	f.check(f.Served(app, "v4") == 0, result, "a version that nobody promoted answered production requests")
}

// heldWrite holds the next write after arm, until land.
type heldWrite struct {
	armed        atomic.Bool
	held, landed chan struct{}
	land         func()
}

func newHeldWrite() *heldWrite {
	w := &heldWrite{held: make(chan struct{}), landed: make(chan struct{})}
	w.land = sync.OnceFunc(func() {
		close(w.landed)
		time.Sleep(time.Millisecond)
	})
	return w
}

func (w *heldWrite) arm() { w.armed.Store(true) }

// holds reports, once the call may go on, whether it was the one that was held.
func (w *heldWrite) holds(call sim.Call) bool {
	if !call.Write || !w.armed.CompareAndSwap(true, false) {
		return false
	}
	close(w.held)
	<-w.landed
	return true
}

func aLosersLateUndoTakesNoTrafficBack(f *fixture) {
	f.service(config.BlueGreen)
	undo := newHeldWrite()
	o := f.newOverlap(f.release("v3").Record, func(call sim.Call) { undo.holds(call) })
	var winner sync.WaitGroup
	loserEnded := make(chan struct{})
	o.release("v2", atEvent("undoing", undo.arm), atEvent("staged", func() {
		staged := make(chan struct{})
		winner.Go(func() {
			o.release("v1", atEvent("staged", func() {
				close(staged)
				select {
				case <-undo.held:
				case <-loserEnded:
					undo.armed.Store(false)
				}
			}), atEvent("serving 100%", undo.land))
		})
		<-staged
	}))
	close(loserEnded)
	winner.Wait()
	f.ExpectServing(app, "v1")
	o.expectAgreement()
}

// The first run's write after its switch lands between the second run's last read and its first write.
func aLateTidyingLetsNoUntestedVersionThrough(f *fixture) {
	reconfigure := f.service(config.BlueGreen)
	tidying := newHeldWrite()
	var overlapping atomic.Bool
	f.World.Intercept(func(call sim.Call) sim.Fault {
		if !tidying.holds(call) && overlapping.Load() && f.changesWhatRuns(call) {
			tidying.land()
		}
		return sim.NoFault
	})
	firstEnded := make(chan struct{})
	go func() {
		defer close(firstEnded)
		f.Run(deploy.Apply, version("v2"), atEvent("serving 100%", tidying.arm))
	}()
	select {
	case <-tidying.held:
	case <-firstEnded:
		tidying.armed.Store(false)
	}
	overlapping.Store(true)
	reconfigure(f.failingSmoke())
	stop := f.Traffic(10, app)
	result := f.Expect(deploy.Failed, deploy.Apply, version(sim.Broken))
	<-firstEnded
	stop()
	f.check(f.Served(app, sim.Broken) == 0, result, "an untested version answered production requests")
}

// The late write was planned while v3 served, and lands when v2 has served for a while.
func aLateWriteMakesNoOldVersionLiveInAReport(f *fixture) {
	f.service(config.Direct)
	late := newHeldWrite()
	var served atomic.Bool
	o := f.newOverlap(f.release("v3").Record, func(call sim.Call) {
		if f.changesWhatRuns(call) && late.holds(call) {
			return
		}
		if f.Cloud.Inspect(app).Serving["v2"] == 100 && !served.Swap(true) {
			time.Sleep(3 * time.Second)
			late.land()
		}
	})
	late.arm()
	var first sync.WaitGroup
	first.Go(func() { o.release("v1") })
	<-late.held
	o.release("v2")
	late.land()
	first.Wait()
	o.expectAgreement()
}
