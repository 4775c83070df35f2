package conformance

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

func seesLaterCrash(k Kind) bool { return k.SeesLaterCrash }

func showsPastCrashes(k Kind) bool { return k.SeesLaterCrash && !k.forgetsCrashes }

// crashes is the cases about a version that starts, and crashes once its rollout has ended.
var crashes = []scenario{
	{"a version that stays down is undone", seesLaterCrash, crashIsUndone(config.Direct, 0)},
	{"a staged version that stays down is undone", func(k Kind) bool { return k.SeesLaterCrash && k.Stages }, crashIsUndone(config.BlueGreen, 0)},
	// The watch ends 30 s after the first crash.
	{"a crash loop that runs at the last read is undone", showsPastCrashes, crashIsUndone(config.Direct, 40*time.Second)},
	{"a crash loop that restarts at the last read is undone", showsPastCrashes, crashIsUndone(config.Direct, 2*time.Second)},
	{"a staged crash loop gets no traffic", func(k Kind) bool { return k.SeesLaterCrash && k.Stages }, aStagedCrashLoopIsNotPromoted},
	{"one crash does not undo a release", seesLaterCrash, oneCrashIsNoFailure},
	{"a rerun finds a crash loop", showsPastCrashes, aRerunFindsACrashLoop},
	{"a rollback is not stopped by a crash loop", showsPastCrashes, aRollbackLeavesACrashLoop},
}

const passingWatch = "strategy: { watch: { for: 30s, probes: ['true'] } }"

// crashInWatch has v2 begin to crash a while after its watch has begun.
func (f *fixture) crashInWatch(after time.Duration, crashes sim.Crashes) rig.Option {
	crash := sync.OnceFunc(func() { time.AfterFunc(after, func() { f.World.Crash(app, "v2", crashes) }) })
	return func(request *deploy.Request) {
		onEvent := request.OnEvent
		request.OnEvent = func(event deploy.Event) {
			if onEvent(event); event.Action == "watching at 100%" {
				crash()
			}
		}
	}
}

func (f *fixture) expectCrashUndone(result *deploy.Result) {
	f.T.Helper()
	f.expectTargets(result, deploy.Restored, "v1")
	f.check(strings.Contains(result.Targets[0].Detail, "it started, and has failed since"), result, "the crash is not the reason")
	f.ExpectServing(app, "v1")
}

func crashIsUndone(strategy config.StrategyType, upFor time.Duration) func(*fixture) {
	return func(f *fixture) {
		f.service(strategy, passingWatch)
		f.expectCrashUndone(f.Expect(deploy.Failed, deploy.Apply, version("v2"), f.crashInWatch(0, sim.Crashes{UpFor: upFor})))
		result := f.release("v3")
		f.check(!slices.ContainsFunc(result.Warnings, namesACrash), result, "the next version is blamed for the crash")
	}
}

func namesACrash(warning string) bool {
	return strings.Contains(warning, "failed") || strings.Contains(warning, "restarted")
}

func oneCrashIsNoFailure(f *fixture) {
	f.service(config.Direct, passingWatch)
	result := f.release("v2", f.crashInWatch(28*time.Second, sim.Crashes{Once: true}))
	f.check(slices.ContainsFunc(result.Warnings, namesACrash) == showsPastCrashes(f.kind), result, "the warnings are %q", result.Warnings)
}

func aRerunFindsACrashLoop(f *fixture) {
	f.service(config.Direct, passingWatch)
	record := f.Kill(rig.AtEvent("watching at 100%"), deploy.Apply, version("v2"))
	f.World.Crash(app, "v2", sim.Crashes{UpFor: 40 * time.Second})
	time.Sleep(sim.RestartTime) // so that the rerun finds it running
	f.expectCrashUndone(f.Expect(deploy.Failed, deploy.Apply, version("v2"), record))
}

func aStagedCrashLoopIsNotPromoted(f *fixture) {
	f.service(config.BlueGreen)
	staged := f.Expect(deploy.Staged, deploy.Stage, version("v2"))
	f.World.Crash(app, "v2", sim.Crashes{UpFor: 40 * time.Second})
	time.Sleep(sim.RestartTime) // so that it passes its smoke check
	f.Traffic(1, app)
	f.expectCrashUndone(f.Expect(deploy.Failed, deploy.Promote, rig.Baseline(staged)))
	f.check(f.Served(app, "v2") == 0, nil, "it answered production requests")
}

func aRollbackLeavesACrashLoop(f *fixture) {
	f.service(config.Direct)
	released := f.release("v2")
	f.World.Crash(app, "v2", sim.Crashes{})
	settle()
	f.Expect(deploy.Released, deploy.Rollback, rig.Baseline(released))
	f.ExpectServing(app, "v1")
}
