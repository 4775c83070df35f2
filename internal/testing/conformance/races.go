package conformance

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

// overlap is several runs that share a target and a record, and what the target served meanwhile.
type overlap struct {
	*fixture
	store sharedRecord

	mu     sync.Mutex
	served map[string]time.Time // when a call last found each version serving
	ended  []*deploy.Result
	// timeline has every run's events and writes in one order, since a race cannot be understood from one report.
	timeline strings.Builder
}

func (o *overlap) note(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	fmt.Fprintf(&o.timeline, "%s %s\n", time.Now().Format("04:05.000"), fmt.Sprintf(format, args...))
}

// newOverlap has delay say how long each call is on its way.
func (f *fixture) newOverlap(record deploy.Record, delay func(sim.Call)) *overlap {
	o := &overlap{fixture: f, store: sharedRecord{record: record}, served: map[string]time.Time{}}
	f.World.Intercept(func(call sim.Call) sim.Fault {
		sent := time.Now()
		delay(call)
		if serving := o.noteServing(); call.Write {
			o.note("%s arrives after %s, while %v serves", call.Op, time.Since(sent), serving)
		}
		return sim.NoFault
	})
	f.T.Cleanup(func() {
		if f.T.Failed() {
			f.T.Log("\n" + o.timeline.String())
		}
	})
	return o
}

func (o *overlap) noteServing() map[string]int {
	serving := o.Cloud.Inspect(app).Serving
	o.mu.Lock()
	defer o.mu.Unlock()
	for version := range serving {
		o.served[version] = time.Now()
	}
	return serving
}

// release runs to its end, and checks that what it reports as live is what its last reads could see.
func (o *overlap) release(v string, options ...rig.Option) {
	const lastReads = 2 * time.Second
	o.note("%s starts", v)
	result := o.store.run(o.fixture, slices.Insert(options, 0, version(v), func(request *deploy.Request) {
		request.OnEvent = func(event deploy.Event) { o.note("%s: %s %s", v, event.Action, event.Detail) }
	})...)
	o.note("%s is %s with %q live, while %v serves", v, result.Targets[0].Outcome, result.Targets[0].Live, o.noteServing())
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ended = append(o.ended, result)
	target := result.Targets[0]
	wrong := target.Live != "" && time.Since(o.served[o.simulatedVersion(target.Live)]) > lastReads
	if wrong && result.Outcome != deploy.Refused || target.Outcome == deploy.Released && target.Live != v || target.Outcome == deploy.Restored && target.Live == v {
		o.T.Errorf("%s is %s with %s live; last served: %v, at %v\n%s", v, target.Outcome, target.Live, o.served, time.Now(), o.Describe(result))
	}
}

// expectAgreement checks the reports and the record against the simulator, once all has come to rest.
func (o *overlap) expectAgreement() {
	o.World.Intercept(nil)
	settle()
	serving, stranded, lateWrite := o.Cloud.Inspect(app).Serving, false, false
	reports := ""
	for _, result := range o.ended {
		reports += o.Describe(result)
	}
	for _, result := range o.ended {
		target := result.Targets[0]
		// A write that was held for longer than it is waited for may land after the report, which must say so.
		unknown := len(target.Unanswered) > 0 && strings.Contains(target.Detail, "unknown whether")
		stranded, lateWrite = stranded || target.Outcome == deploy.Stranded, lateWrite || unknown && target.Outcome == deploy.Overtaken && serving[target.To] > 0
		gaveUp := !unknown && slices.Contains([]deploy.Outcome{deploy.Restored, deploy.Overtaken, deploy.Skipped, deploy.Planned}, target.Outcome)
		o.check(!gaveUp || serving[target.To] == 0, nil, "%s is %s, and %v serves\n%s", target.To, target.Outcome, serving, reports)
		o.check(target.Outcome != deploy.Overtaken || len(target.Remedies) == 0, result, "an overtaken run offers a remedy")
	}
	entry := o.store.record[o.ended[0].Targets[0].Address]
	if lateWrite && serving[entry.Pending] == 0 { // it has replaced the winner's release, which the record still has
		o.Expect(deploy.Planned, deploy.Drift, withRecord(o.store.record))
		return
	}
	o.check(stranded || lateWrite || serving[entry.Version] == 100, nil, "the record has %+v, and %v serves\n%s", entry, serving, reports)

	// No run's write looks like a hotfix to the next.
	record := o.Run(deploy.Abort, withRecord(o.store.record)).Record
	o.World.Push("v9")
	result := o.Run(deploy.Apply, version("v9"), withRecord(record))
	o.check(result.Outcome == deploy.Released, result, "the next release did not pass, with the record at %+v\n%s", entry, reports)
	o.ExpectServing(app, "v9")
}

// meetSecondRun holds a release's nth call while another run releases.
func (f *fixture) meetSecondRun(record deploy.Record, n int) {
	var o *overlap
	var count atomic.Int64
	var second sync.WaitGroup
	o = f.newOverlap(record, func(sim.Call) {
		if count.Add(1) == int64(n) {
			second.Add(1)
			defer second.Done()
			o.release("v1")
		}
	})
	o.release("v2")
	second.Wait()
	o.expectAgreement()
}

// crossing is a write of one release that is on its way until a call of a second release. Both count from 1.
type crossing struct{ write, call int }

func (f *fixture) crossSecondRun(record deploy.Record, x crossing) {
	var o *overlap
	var writes, calls atomic.Int64
	var second sync.WaitGroup
	landing := make(chan struct{})
	land := sync.OnceFunc(func() { close(landing) })
	o = f.newOverlap(record, func(call sim.Call) {
		switch {
		case calls.Load() >= int64(x.call):
			if call.Write { // so that neither run has mended anything by the other's next read
				time.Sleep(3 * time.Second)
			}
		case writes.Load() >= int64(x.write):
			if calls.Add(1) == int64(x.call) {
				land()
				time.Sleep(time.Millisecond)
			}
		case call.Write && writes.Add(1) == int64(x.write):
			second.Go(func() {
				defer land()
				o.release("v1")
			})
			<-landing
		}
	})
	o.release("v2")
	second.Wait()
	o.expectAgreement()
}

// raceWithLateWrites starts two or three releases within seconds, and holds a third of their writes on the way.
func (f *fixture) raceWithLateWrites(seed int) {
	strategies := f.kind.strategies()
	f.service(strategies[seed/2%len(strategies)])
	f.World.Push("v4")
	f.World.Push("v5")
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(uint64(seed), 0)) //nolint:gosec // seeded, so that a failure repeats
	upTo := func(longest time.Duration) time.Duration {
		mu.Lock()
		defer mu.Unlock()
		return time.Duration(random.Int64N(int64(longest)))
	}
	o := f.newOverlap(f.release("v2").Record, func(call sim.Call) {
		if delay := upTo(3 * lateBy); call.Write && delay < lateBy {
			time.Sleep(delay)
		}
	})
	var runs sync.WaitGroup
	for _, v := range []string{"v3", "v4", "v5"}[:2+seed%2] {
		runs.Go(func() { o.release(v) })
		time.Sleep(upTo(2 * time.Second))
	}
	runs.Wait()
	o.expectAgreement()
}

// sharedRecord is a store that several runs read and write.
type sharedRecord struct {
	mu     sync.Mutex
	record deploy.Record
}

func (s *sharedRecord) run(f *fixture, options ...rig.Option) *deploy.Result {
	return s.command(f, deploy.Apply, options...)
}

// command runs with the stored record, and keeps the run's changes as a store does.
func (s *sharedRecord) command(f *fixture, command deploy.Command, options ...rig.Option) *deploy.Result {
	s.mu.Lock()
	update := deploy.RecordUpdate{Loaded: s.record}
	s.mu.Unlock()
	keep := func(record deploy.Record) {
		s.mu.Lock()
		defer s.mu.Unlock()
		update.Ended = record
		s.record = update.Onto(s.record)
	}
	result := f.Run(command, slices.Insert(options, 0, func(request *deploy.Request) {
		request.Baseline = update.Loaded
		request.OnBegin = func(_ context.Context, plan *deploy.Result) {
			keep(plan.Record)
			update.Begun = plan.Record
		}
	})...)
	update.Live = result.LiveVersions()
	keep(result.Record)
	return result
}
