package conformance

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

func seesLaterCrash(k Kind) bool { return k.SeesLaterCrash }

func showsPastCrashes(k Kind) bool { return k.SeesLaterCrash && !k.forgetsCrashes }

func seesStagedCrash(k Kind) bool { return k.SeesLaterCrash && k.Stages }

// crashes is the cases about a version that starts, and crashes once its rollout has ended.
var crashes = []scenario{
	{"a version that stays down is undone", seesLaterCrash, crashIsUndone(config.Direct, 0)},
	{"a staged version that stays down is undone", seesStagedCrash, crashIsUndone(config.BlueGreen, 0)},
	// The watch ends 30 s after the first crash.
	{"a crash loop that runs at the last read is undone", showsPastCrashes, crashIsUndone(config.Direct, 40*time.Second)},
	{"a crash loop that restarts at the last read is undone", showsPastCrashes, crashIsUndone(config.Direct, 2*time.Second)},
	{"a staged crash loop gets no traffic", seesStagedCrash, aStagedCrashLoopIsNotPromoted},
	{"a crash loop gets no traffic after another service's staging", seesStagedCrash, aCrashLoopWaitsForAnotherStage},
	{"a crash loop gets no traffic after another service's canary", seesStagedCrash, aCrashLoopWaitsForAnotherCanary},
	{"a crash loop gets no further than its canary step", seesStagedCrash, aCrashLoopEndsACanary},
	{"a crash during another target's check is undone", showsPastCrashes, aCrashDuringAnotherCheckIsUndone},
	{"a crash of the last target to roll out is undone", func(k Kind) bool { return showsPastCrashes(k) && !k.slowHandover }, aCrashOfTheLastToRollOutIsUndone},
	{"a crash after a target's own wait is undone", showsPastCrashes, aCrashAfterItsOwnWaitIsUndone},
	{"one crash on each of two targets does not undo a release", seesLaterCrash, oneCrashOnEachTargetIsNoFailure},
	{"one crash does not undo a release", seesLaterCrash, oneCrashIsNoFailure},
	{"a rerun finds a crash loop", showsPastCrashes, aRerunFindsACrashLoop},
	{"a rollback is not stopped by a crash loop", showsPastCrashes, aRollbackLeavesACrashLoop},
	{"a failed read does not hide a crash", seesLaterCrash, faultInHealthCheck(sim.Fail)},
	{"a throttled read does not hide a crash", seesLaterCrash, faultInHealthCheck(sim.Throttle)},
	{"a lost reply does not hide a crash", seesLaterCrash, faultInHealthCheck(sim.LoseReply)},
	{"instances that cannot be read are not taken for healthy", seesLaterCrash, unreadInstancesFailARelease},
	{"a denied read of the instances is a warning", seesLaterCrash, deniedInstancesAreAWarning},
	{"a cancel while the instances are read is undone", seesLaterCrash, aCancelledHealthCheckIsUndone},
}

const passingWatch = "strategy: { watch: { for: 30s, probes: ['true'] } }"

// atEvent runs act when a run first reports an action of the target.
func atEvent(action string, act func()) rig.Option {
	act = sync.OnceFunc(act)
	return onEventOfApp(func(event deploy.Event) {
		if event.Action == action {
			act()
		}
	})
}

// crashInWatch has v2 begin to crash a while after its watch has begun.
func (f *fixture) crashInWatch(after time.Duration, crashes sim.Crashes) rig.Option {
	return atEvent("watching at 100%", func() { time.AfterFunc(after, func() { f.World.Crash(app, "v2", crashes) }) })
}

// crashLoopFrom has v2 crash at an event, and again each minute.
func (f *fixture) crashLoopFrom(action string) rig.Option {
	return atEvent(action, func() { f.World.Crash(app, "v2", sim.Crashes{UpFor: 40 * time.Second}) })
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

// twoTargets gives the service a second target, "other".
func (f *fixture) twoTargets(strategy string) {
	f.Config("services:\n  app:\n    version: v2\n    targets: [%s, %s]\n    %s\n", f.create(f.kind, app, config.Direct), f.create(f.kind, "other", config.Direct), strategy)
}

// The other target's one crash has the run wait for its replacement, long after this one was found healthy.
func aCrashDuringAnotherCheckIsUndone(f *fixture) {
	f.twoTargets(passingWatch)
	f.expectCrashUndone(f.Expect(deploy.Failed, deploy.Apply, f.crashInWatch(time.Minute, sim.Crashes{UpFor: 40 * time.Second}), atEvent("watching at 100%", func() {
		time.AfterFunc(28*time.Second, func() { f.World.Crash("other", "v2", sim.Crashes{Once: true}) })
	})))
}

// With no watch, the target that ends its rollout last needs no check, until the other's has waited.
func aCrashOfTheLastToRollOutIsUndone(f *fixture) {
	f.twoTargets("")
	var slowed atomic.Bool
	f.World.Intercept(func(call sim.Call) sim.Fault {
		if call.Resource == app && f.changesWhatRuns(call) && !slowed.Swap(true) {
			time.Sleep(20 * time.Second)
		}
		return sim.NoFault
	})
	f.expectCrashUndone(f.Expect(deploy.Failed, deploy.Apply, atEvent("rolling out", func() {
		time.AfterFunc(18*time.Second, func() { f.World.Crash("other", "v2", sim.Crashes{Once: true}) })
		time.AfterFunc(time.Minute, func() { f.World.Crash(app, "v2", sim.Crashes{UpFor: 40 * time.Second}) })
	})))
}

// crashInTurn has each of two targets crash once, so that the run waits for this one's replacement and then for the other's.
func (f *fixture) crashInTurn() rig.Option {
	f.twoTargets(passingWatch)
	return atEvent("watching at 100%", func() {
		time.AfterFunc(28*time.Second, func() { f.World.Crash(app, "v2", sim.Crashes{Once: true}) })
		time.AfterFunc(145*time.Second, func() { f.World.Crash("other", "v2", sim.Crashes{Once: true}) })
	})
}

func aCrashAfterItsOwnWaitIsUndone(f *fixture) {
	f.expectCrashUndone(f.Expect(deploy.Failed, deploy.Apply, f.crashInTurn(), f.crashInWatch(3*time.Minute, sim.Crashes{UpFor: 10 * time.Second})))
}

func oneCrashOnEachTargetIsNoFailure(f *fixture) {
	f.expectTargets(f.Expect(deploy.Released, deploy.Apply, f.crashInTurn()), deploy.Released, "v2")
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

// besideAnother stages the target along with the service "other". Neither has a smoke check.
func (f *fixture) besideAnother(strategy string) {
	f.Config("services:\n  app: { version: v2, targets: [%s], strategy: { type: blue-green } }\n  other: { version: v2, targets: [%s], strategy: %s }\n",
		f.create(f.kind, app, config.BlueGreen), f.create(f.kind, "other", config.BlueGreen), strategy)
	f.Traffic(5, app)
}

func aCrashLoopWaitsForAnotherStage(f *fixture) {
	f.besideAnother("{ type: blue-green }")
	var slowed atomic.Bool
	f.World.Intercept(func(call sim.Call) sim.Fault {
		if call.Write && call.Resource == "other" && !slowed.Swap(true) {
			time.Sleep(sim.RestartTime + 5*time.Second) // so that the target runs again by then
		}
		return sim.NoFault
	})
	f.expectCrashUndone(f.Expect(deploy.Failed, deploy.Apply, f.crashLoopFrom("staged")))
	f.check(f.Served(app, "v2") == 0, nil, "it answered production requests")
}

func aCrashLoopWaitsForAnotherCanary(f *fixture) {
	f.besideAnother("{ type: canary, steps: [20], watch: { for: 30s, probes: ['true'] } }")
	result := f.Run(deploy.Apply, f.crashLoopFrom("staged"))
	f.expectCrashUndone(result)
	f.check(f.Served(app, "v2") == 0, result, "it answered production requests")
}

func aCrashLoopEndsACanary(f *fixture) {
	f.service(config.Canary, passingWatch)
	result := f.Run(deploy.Apply, version("v2"), f.crashLoopFrom("watching at 20%"))
	f.expectCrashUndone(result)
	f.check(!slices.ContainsFunc(f.Events, func(e deploy.Event) bool { return e.Action == "shifting to 100%" }), result, "it was given all traffic")
}

// afterWatch has decide give each call after the watch its fault. A watch by probes makes no call, so the first is the health check's.
func (f *fixture) afterWatch(decide func(n int, call sim.Call) sim.Fault) rig.Option {
	var calls atomic.Int32
	return atEvent("watching at 100%", func() {
		f.World.Intercept(func(call sim.Call) sim.Fault { return decide(int(calls.Add(1)), call) })
	})
}

// faultInHealthCheck gives each of a health check's first calls a fault in turn.
func faultInHealthCheck(fault sim.Fault) func(*fixture) {
	return func(f *fixture) {
		const calls = 4 // no driver's step has more
		only := func(at int) rig.Option {
			return f.afterWatch(func(n int, _ sim.Call) sim.Fault { return map[int]sim.Fault{at: fault}[n] })
		}
		f.service(config.Direct, passingWatch)
		for at := 1; at <= calls; at++ {
			f.expectCrashUndone(f.Run(deploy.Apply, version("v2"), only(at), f.crashInWatch(0, sim.Crashes{})))
			f.World.Recover(app, "v2")
		}
		f.release("v3", only(1))
	}
}

func unreadInstancesFailARelease(f *fixture) {
	f.service(config.Direct, passingWatch)
	for _, fault := range []sim.Fault{sim.Fail, sim.Throttle} {
		var first atomic.Pointer[string] // the rest of the platform still answers
		unread := f.afterWatch(func(_ int, call sim.Call) sim.Fault {
			first.CompareAndSwap(nil, &call.Op)
			return map[string]sim.Fault{*first.Load(): fault}[call.Op]
		})
		result := f.Run(deploy.Apply, version("v2"), unread, atEvent("undoing", func() { f.World.Intercept(nil) }))
		f.expectTargets(result, deploy.Restored, "v1")
		f.ExpectServing(app, "v1")
	}
}

func deniedInstancesAreAWarning(f *fixture) {
	f.service(config.Direct, passingWatch)
	result := f.release("v2", f.afterWatch(func(n int, _ sim.Call) sim.Fault { return map[int]sim.Fault{1: sim.Deny}[n] }))
	f.check(strings.Contains(strings.Join(result.Warnings, "\n"), "since it started was not checked"), result, "there is no warning")
}

func aCancelledHealthCheckIsUndone(f *fixture) {
	f.service(config.Direct, passingWatch)
	ctx, cancel := context.WithCancel(f.T.Context())
	defer cancel()
	result := f.RunContext(ctx, deploy.Apply, version("v2"), f.crashInWatch(25*time.Second, sim.Crashes{}), f.afterWatch(func(int, sim.Call) sim.Fault {
		cancel()
		return sim.NoFault
	}))
	f.expectTargets(result, deploy.Restored, "v1")
	f.ExpectServing(app, "v1")
}
