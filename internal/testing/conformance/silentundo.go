package conformance

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

// silentUndos is the cases in which the connections go silent while an undo writes.
var silentUndos = []scenario{
	{"an undo whose write goes silent ends in a minute", stages, anUndoWhoseWriteGoesSilentEndsInAMinute},
	{"a redeploy whose write goes silent restores", func(k Kind) bool { return !k.Job }, aRedeployWhoseWriteGoesSilentRestores},
}

func anUndoWhoseWriteGoesSilentEndsInAMinute(f *fixture) {
	f.service(config.Canary, "strategy: { watch: { for: 1s, probes: ["+deadSmoke+"] } }")
	var undoing atomic.Bool
	var since atomic.Pointer[time.Time]
	f.World.Intercept(func(call sim.Call) sim.Fault {
		if !call.Write || !undoing.Load() || !since.CompareAndSwap(nil, new(time.Now())) {
			return sim.NoFault
		}
		f.silence()
		return sim.Fail
	})
	result := f.Expect(deploy.Failed, deploy.Apply, version(sim.Flaky), noting("undoing", &undoing))
	f.check(time.Since(*since.Load()) < time.Minute, result, "the undo ended %s after its write was lost", time.Since(*since.Load()))
	f.expectTargets(result, deploy.Restored, "v1")
	f.check(warnsOfLateUndo(result) || f.kind.Conditional, result, "it does not say that the lost write may still arrive")
	f.ExpectServing(app, "v1")
}

// A killed run has left v2 serving, and the post step takes it back by releasing v3 again.
func aRedeployWhoseWriteGoesSilentRestores(f *fixture) {
	f.service(config.Direct)
	before := f.release("v3")
	record := f.Kill(rig.AtEvent(string(deploy.Released)), deploy.Apply, version("v2"), rig.Baseline(before))
	settle()
	var lost atomic.Bool
	f.World.Intercept(func(call sim.Call) sim.Fault {
		if !f.changesWhatRuns(call) || lost.Swap(true) {
			return sim.NoFault
		}
		f.silence()
		return sim.Fail
	})
	f.expectTargets(f.Run(deploy.Undo, record), deploy.Restored, "v3")
	f.ExpectServing(app, "v3")
}

func warnsOfLateUndo(result *deploy.Result) bool {
	return strings.Contains(strings.Join(result.Warnings, "\n"), "It may still arrive")
}
