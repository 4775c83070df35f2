package conformance

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

// writers is the cases about writes that land late, and about other runs.
var writers = []scenario{
	{"abort takes back a killed promote", stages, abortTakesBackAKilledPromote},
	{"abort says that nothing is staged", stages, abortSaysThatNothingIsStaged},
	{"a sibling's failure waits for a late write", always, aSiblingsFailureWaitsForALateWrite},
	{"a signal waits for a late write", always, aSignalWaitsForALateWrite},
	{"a write that stays unknown is reported", always, aWriteThatStaysUnknownIsReported},
	{"a run that is overtaken before it writes gives way", always, aRunOvertakenBeforeItWritesGivesWay},
}

const (
	// lateBy is how long a delayed write is on its way: longer than a call may take once its step is stopped.
	lateBy = 7 * time.Second
	// lostFor is longer than any call is waited for, but a package's upload.
	lostFor = 90 * time.Second
)

func withRecord(record deploy.Record) rig.Option {
	return func(request *deploy.Request) { request.Baseline = record }
}

func abortTakesBackAKilledPromote(f *fixture) {
	f.service(config.BlueGreen)
	staged := f.Expect(deploy.Staged, deploy.Stage, version("v2"))
	switched := func(sim.Call) bool { return f.Cloud.Inspect(app).Serving["v2"] == 100 }
	record := f.Kill(rig.AfterCall(switched), deploy.Promote, version("v2"), rig.Baseline(staged))
	settle()
	result := f.Expect(deploy.Unchanged, deploy.Abort, record)
	f.expectTargets(result, deploy.Restored, "v1")
	f.ExpectServing(app, "v1")
}

// With no record, what serves cannot be told from a release that ended well.
func abortSaysThatNothingIsStaged(f *fixture) {
	f.service(config.BlueGreen)
	f.Expect(deploy.Staged, deploy.Stage, version("v2"))
	f.Kill(rig.AfterCall(func(sim.Call) bool { return f.Cloud.Inspect(app).Serving["v2"] == 100 }), deploy.Promote, version("v2"))
	settle()
	result := f.Expect(deploy.Unchanged, deploy.Abort)
	f.expectTargets(result, deploy.Unchanged, "v2")
	f.check(strings.Contains(strings.Join(result.Warnings, "\n"), "Nothing is staged"), result, "it does not say that nothing was staged")
}

func aSiblingsFailureWaitsForALateWrite(f *fixture) {
	slow, failing := f.create(f.kind, app, config.Direct), f.create(f.kind, "other", config.Direct)
	f.Config("services:\n  app: { version: v2, targets: [%s, %s] }\n", slow, failing)
	var held atomic.Bool
	f.World.Intercept(func(call sim.Call) sim.Fault {
		switch {
		case !f.changesWhatRuns(call):
		case strings.Contains(call.Resource, "other"):
			time.Sleep(time.Second)
			return sim.Deny
		case !held.Swap(true):
			time.Sleep(lateBy)
		}
		return sim.NoFault
	})
	result := f.Expect(deploy.Failed, deploy.Apply)
	settle()
	f.check(result.Targets[0].Outcome == deploy.Restored, result, "the target of the late write is not restored")
	f.ExpectServing(app, "v1")
}

// changesWhatRuns leaves out the writes that only prepare a release.
func (f *fixture) changesWhatRuns(call sim.Call) bool {
	prepares := strings.Contains(call.Op, "RegisterTaskDefinition") && !f.kind.Job
	return call.Write && !prepares && !strings.Contains(call.Op, "PublishVersion")
}

// signalWithAWriteHeld returns a context that ends as the first write sets out, and holds that write on its way.
func (f *fixture) signalWithAWriteHeld(delay time.Duration) context.Context {
	ctx, cancel := context.WithCancel(f.T.Context())
	f.T.Cleanup(cancel)
	f.World.Intercept(func(call sim.Call) sim.Fault {
		if f.changesWhatRuns(call) && ctx.Err() == nil {
			cancel()
			time.Sleep(delay)
		}
		return sim.NoFault
	})
	return ctx
}

func aSignalWaitsForALateWrite(f *fixture) {
	f.service(config.Direct)
	live := f.firstVersion()
	result := f.RunContext(f.signalWithAWriteHeld(lateBy), deploy.Apply, version("v2"))
	f.expectTargets(result, deploy.Restored, live)
	settle()
	f.ExpectServing(app, "v1")
}

func aWriteThatStaysUnknownIsReported(f *fixture) {
	f.service(config.Direct)
	ctx := f.signalWithAWriteHeld(lostFor)
	const grace = 20 * time.Second
	start := time.Now()
	result := f.RunContext(ctx, deploy.Apply, version("v2"), func(request *deploy.Request) { request.Grace = grace })
	target := result.Targets[0]
	f.check(time.Since(start) < grace+10*time.Second, result, "it took %s", time.Since(start))
	f.check(target.Outcome == deploy.Stranded, result, "it is %s, with a write on its way", target.Outcome)
	f.check(len(target.Unanswered) == 1 && strings.Contains(target.Detail, "got no answer"), result, "the write is not reported as unknown")
	settle()

	// The record is still pending, so the late write is no drift.
	f.release("v3", rig.Baseline(result))
}

func aRunOvertakenBeforeItWritesGivesWay(f *fixture) {
	f.service(config.Direct)
	store := &sharedRecord{record: f.Expect(deploy.Unchanged, deploy.Apply).Record}
	loser := store.run(f, version("v2"), func(request *deploy.Request) {
		begin := request.OnBegin
		request.OnBegin = func(ctx context.Context, plan *deploy.Result) {
			begin(ctx, plan)
			winner := store.run(f, version("v3"))
			f.check(winner.Outcome == deploy.Released, winner, "the other run did not release")
		}
	})
	f.expectTargets(loser, deploy.Overtaken, "v3")
	f.check(loser.ExitCode == deploy.ExitFailed && len(loser.Targets[0].Remedies) == 0, loser, "the loser passed, or offers a remedy")
	f.ExpectServing(app, "v3")
	entry := store.record[loser.Targets[0].Address]
	f.check(entry.Settled() && entry.Version == "v3" && entry.Latest, loser, "the winner's entry became %+v", entry)
	f.Expect(deploy.Unchanged, deploy.Drift, withRecord(store.record))
}
