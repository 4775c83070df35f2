package conformance

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
)

// rivals is the cases in which one person's command meets another's release.
var rivals = []scenario{
	{"abort takes back only the version that it names", stages, abortTakesBackOnlyWhatItNames},
	{"a second direct run of a version reverts nothing", always, aSecondRunOfAVersionRevertsNothing(config.Direct)},
	{"a second staged run of a version reverts nothing", stages, aSecondRunOfAVersionRevertsNothing(config.BlueGreen)},
	{"a second run of a version reverts no sibling", always, aSecondRunOfAVersionRevertsNoSibling},
	{"a second canary of a version takes no traffic back", stages, aSecondCanaryTakesNoTrafficBack},
}

func abortTakesBackOnlyWhatItNames(f *fixture) {
	f.service(config.BlueGreen)
	f.Expect(deploy.Staged, deploy.Stage, version("v3"))
	refusal := f.ExpectRefusal(deploy.NothingStaged, deploy.Abort, version("v2"))
	f.check(strings.Contains(refusal.Problem, "v2 is not staged; v3 is"), nil, "it says %q", refusal.Problem)
	f.expectTargets(f.Expect(deploy.Unchanged, deploy.Abort, version("v3")), deploy.Restored, "v1")
}

// As when one push starts a workflow twice.
func aSecondRunOfAVersionRevertsNothing(strategy config.StrategyType) func(*fixture) {
	return func(f *fixture) {
		f.service(strategy)
		store := &sharedRecord{record: f.Expect(deploy.Unchanged, deploy.Apply).Record}
		second := store.run(f, version("v2"), func(request *deploy.Request) {
			begin := request.OnBegin
			request.OnBegin = func(ctx context.Context, plan *deploy.Result) {
				begin(ctx, plan)
				first := store.run(f, version("v2"))
				f.check(first.Outcome == deploy.Released, first, "the other run did not release")
			}
		})
		target := second.Targets[0]
		f.check(target.Outcome == deploy.Released || target.Outcome == deploy.Overtaken, second, "it is %s", target.Outcome)
		f.check(len(target.Remedies) == 0, second, "it offers to revert the other run")
		settle()
		f.ExpectServing(app, "v2")
		entry := store.record[target.Address]
		f.check(entry.Settled() && entry.Version == "v2" && entry.Previous == "v1" && entry.Latest, second, "the entry became %+v", entry)
	}
}

// The web service's first write is late, so that its sibling has been written when the run finds that it has lost.
func aSecondRunOfAVersionRevertsNoSibling(f *fixture) {
	web, sibling := f.create(f.kind.web(), "other", config.Direct), f.create(f.kind, app, config.Direct)
	f.Config("services:\n  app: { version: v1, targets: [%s, %s] }\n", sibling, web)
	store := &sharedRecord{record: f.Expect(deploy.Unchanged, deploy.Apply).Record}
	results := f.releaseTwice(store, func(call sim.Call) bool { return f.changesWhatRuns(call) && strings.Contains(call.Resource, "other") })
	f.expectOneRelease(store, results, "v1")
	f.ExpectServing("other", "v2")
}

func aSecondCanaryTakesNoTrafficBack(f *fixture) {
	f.service(config.Canary)
	store := &sharedRecord{record: f.Expect(deploy.Unchanged, deploy.Apply).Record}
	var shifting, tookBack atomic.Bool
	var other atomic.Pointer[deploy.Result]
	f.World.Intercept(func(sim.Call) sim.Fault {
		if other.Load() != nil && f.Cloud.Inspect(app).Serving["v2"] != 100 {
			tookBack.Store(true)
		} else if shifting.CompareAndSwap(true, false) && other.Load() == nil {
			other.Store(store.run(f, version("v2")))
		}
		return sim.NoFault
	})
	first := store.run(f, version("v2"), noting("shifting to 20%", &shifting))
	f.check(!tookBack.Load(), first, "v1 got traffic again after the other run's release")
	f.expectOneRelease(store, []*deploy.Result{first, other.Load()}, "v1")
}

// meetSameRun holds a release's nth call while another run releases the same version.
func (f *fixture) meetSameRun(record deploy.Record, n int) {
	store := &sharedRecord{record: record}
	var count atomic.Int64
	results := f.releaseTwice(store, func(sim.Call) bool { return count.Add(1) == int64(n) })
	// A pause that the other run has passed and removed looks like one that Terraform removed, which must be undone.
	if strings.Contains(results[0].Targets[0].Detail, "went past its pause") {
		f.expectTargets(results[0], deploy.Restored, "v3")
		f.ExpectServing(app, "v3")
		f.Expect(deploy.Planned, deploy.Drift, withRecord(store.record))
		return
	}
	f.expectOneRelease(store, results, "v3")
}

// releaseTwice releases v2, and holds the first call that matches while another run does the same.
func (f *fixture) releaseTwice(store *sharedRecord, holds func(sim.Call) bool) []*deploy.Result {
	var held atomic.Bool
	other := make(chan *deploy.Result, 1)
	f.World.Intercept(func(call sim.Call) sim.Fault {
		if holds(call) && !held.Swap(true) {
			other <- store.run(f, version("v2"))
		}
		return sim.NoFault
	})
	results := []*deploy.Result{store.run(f, version("v2"))}
	if held.Swap(true) {
		results = append(results, <-other)
	}
	return results
}

// raceWithSameVersion starts two releases of one version, the second at any moment of the first.
func (f *fixture) raceWithSameVersion(strategy config.StrategyType, apart time.Duration) {
	f.service(strategy)
	store := &sharedRecord{record: f.release("v3").Record}
	results := make([]*deploy.Result, 2)
	var runs sync.WaitGroup
	for i := range results {
		runs.Go(func() { results[i] = store.run(f, version("v2")) })
		time.Sleep(apart)
	}
	runs.Wait()
	f.expectOneRelease(store, results, "v3")
}

// expectOneRelease checks that runs of v2 have released it between them, and that none reverted it or offers to.
func (f *fixture) expectOneRelease(store *sharedRecord, results []*deploy.Result, previous string) {
	f.T.Helper()
	f.World.Intercept(nil)
	settle()
	reports, released := "", false
	for _, result := range results {
		reports, released = reports+f.Describe(result), released || result.Outcome == deploy.Released
	}
	f.check(released, nil, "no run released\n%s", reports)
	for _, result := range results {
		for _, target := range result.Targets {
			f.check(target.Outcome != deploy.Restored && len(target.Remedies) == 0, nil, "%s is %s\n%s", target.Address, target.Outcome, reports)
			entry := store.record[target.Address]
			f.check(entry.Settled() && entry.Version == "v2" && entry.Previous == previous && entry.Latest, nil, "the entry became %+v\n%s", entry, reports)
		}
	}
	f.ExpectServing(app, "v2")
}
