package conformance

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

// lock returns the digests that versions have now, and the option that holds a run to them.
func (f *fixture) lock(versions ...string) (digests map[string]string, pins rig.Option) {
	f.T.Helper()
	var address string
	digests = map[string]string{}
	for _, v := range versions {
		target := f.readOnly(deploy.Planned, deploy.Lock, version(v)).Targets[0]
		address, digests[v] = target.Address, target.Digest
	}
	return digests, func(request *deploy.Request) {
		request.Pins, request.RequirePins = map[string]map[string]string{address: digests}, true
	}
}

// expectBuild checks that the target serves a version and names its digest.
func (f *fixture) expectBuild(result *deploy.Result, v, digest string) {
	f.T.Helper()
	named := f.expectRunning(result, v, digest)
	f.check(named == digest || f.kind.Package && named == "", result, "it names %q, want %s", named, digest)
}

// expectRunning checks, with a provider of its own, that the target serves a version, and its build where that shows.
func (f *fixture) expectRunning(result *deploy.Result, v, digest string) (namedDigest string) {
	f.T.Helper()
	f.ExpectServing(app, v)
	f.Run(deploy.Status, func(request *deploy.Request) {
		service := request.Config.Services[0]
		target, err := request.Provider.Target(service.Targets[0], service.Strategy)
		f.check(err == nil, nil, "%v", err)
		snapshot, err := target.Observe(f.T.Context(), deploy.Source{Version: v})
		f.check(err == nil, nil, "%v", err)
		if f.kind.showsItsBuild() {
			running, err := snapshot.RunningDigest(f.T.Context())
			f.check(err == nil && running == digest, result, "it runs %q, want %s: %v", running, digest, err)
		}
		namedDigest = snapshot.State().Live.Digest
	})
	return namedDigest
}

func theLockedBuildReplacesAnother(f *fixture) {
	if f.kind.followsItsAddress {
		f.T.Skip("it has no build of its own")
	}
	strategy := f.kind.strategies()[min(1, len(f.kind.strategies())-1)]
	f.service(strategy)
	f.release("v2")
	settle()
	f.World.Push("v2")
	digests, pins := f.lock("v2")
	f.readOnly(deploy.Planned, deploy.Diff, version("v2"), pins)
	f.expectBuild(f.release("v2", pins), "v2", digests["v2"])
	f.readOnly(deploy.Unchanged, deploy.Apply, version("v2"), pins)
}

func aTagThatMovedIsReleasedOrNamed(f *fixture) {
	reconfigure := f.service(config.Direct)
	f.release("v2")
	warns := func(result *deploy.Result) bool {
		return slices.ContainsFunc(result.Warnings, func(warning string) bool { return strings.Contains(warning, "v2 was pushed again") })
	}
	result := f.readOnly(deploy.Unchanged, deploy.Apply, version("v2"))
	f.check(!warns(result), result, "the tag has not moved")
	f.World.Push("v2")
	result = f.Run(deploy.Apply, version("v2"))
	f.check(result.Outcome == deploy.Released || warns(result), result, "another build runs, and nothing says so")
	if f.kind.Env && result.Outcome != deploy.Released {
		reconfigure(f.env("LOG_LEVEL: debug"))
		result = f.Expect(deploy.Released, deploy.Apply, version("v2"))
		f.check(strings.Contains(strings.Join(result.Warnings, ""), "this release starts"), result, "a change of a variable starts another build, and nothing says so")
	}
}

func aVersionNamesItsDigest(f *fixture) {
	f.service(config.Direct)
	digests, _ := f.lock("v2")
	named := version("v2@" + digests["v2"])
	if !f.kind.Package {
		f.World.Push("v2")
	}
	result := f.Expect(deploy.Released, deploy.Apply, named)
	f.expectTargets(result, deploy.Released, "v2")
	f.expectBuild(result, "v2", digests["v2"])
	f.readOnly(deploy.Unchanged, deploy.Apply, named, rig.Baseline(result))

	f.World.Push("v2")
	_, pins := f.lock("v2")
	f.ExpectRefusal(deploy.LockMismatch, deploy.Apply, named, pins)
	if f.kind.Package {
		f.ExpectRefusal(deploy.PackageMissing, deploy.Apply, named)
	}
}

// moveALockedTag releases v2 with no lock, locks it and v3, and pushes v2 again. The next release changes a variable.
func (f *fixture) moveALockedTag() (lockedDigest string, baseline, pins rig.Option) {
	f.T.Helper()
	reconfigure := f.service(config.Direct, f.env("LOG_LEVEL: info"))
	baseline = rig.Baseline(f.release("v2"))
	digests, pins := f.lock("v2", "v3")
	f.World.Push("v2")
	reconfigure(f.env("LOG_LEVEL: debug"))
	return digests["v2"], baseline, pins
}

func anUndoObeysTheLock(f *fixture) {
	locked, baseline, pins := f.moveALockedTag()
	record, _ := f.TryKill(rig.AfterCall(func(sim.Call) bool {
		return f.Cloud.Inspect(app).Unsettled != "" || f.Cloud.Inspect(app).Serving["v3"] > 0
	}), deploy.Apply, version("v3"), baseline, pins)
	settle()
	undone := f.Expect(deploy.Unchanged, deploy.Undo, record, pins)
	f.expectBuild(undone, "v2", locked)
	f.check(f.Cloud.Inspect(app).Env["LOG_LEVEL"] == "info", undone, "the variables of v2 are not back")
}

func aRollbackObeysTheLock(f *fixture) {
	locked, baseline, pins := f.moveALockedTag()
	baseline = rig.Baseline(f.release("v3", baseline, pins))
	if f.kind.Package && !f.kind.keepsPackage { // its package was replaced
		f.ExpectRefusal(deploy.LockMismatch, deploy.Rollback, baseline, pins)
		return
	}
	f.expectBuild(f.Expect(deploy.Released, deploy.Rollback, baseline, pins), "v2", locked)
}

func theLiveVersionIsKept(f *fixture) {
	target := f.create(f.kind, app, config.Direct)
	configure := func(version, level string) {
		f.Config("services:\n  app:\n    version: %s\n    targets: [%s]\n    %s\n", version, target, f.env("LOG_LEVEL: "+level))
	}
	configure("v1", "info")
	baseline := rig.Baseline(f.release("v3", rig.Baseline(f.release("v2"))))
	plan := f.readOnly(deploy.Planned, deploy.Diff, baseline)
	f.check(len(plan.Notices) == 1 && strings.Contains(plan.Notices[0], "app back from v3 to v1") && strings.Contains(plan.Notices[0], "${live}"), plan, "the plan does not say that it goes back")
	configure("v2", "info")
	plan = f.readOnly(deploy.Planned, deploy.Diff, baseline)
	f.check(len(plan.Notices) == 0, plan, "the config's version is newer than the --set")

	configure("${live}", "info")
	f.expectTargets(f.readOnly(deploy.Unchanged, deploy.Apply, baseline), deploy.Unchanged, "v3")
	f.expectTargets(f.readOnly(deploy.Unchanged, deploy.Apply), deploy.Unchanged, "v3")
	f.readOnly(deploy.Unchanged, deploy.Drift)
	f.readOnly(deploy.Unchanged, deploy.Adopt)
	if f.kind.Env {
		digests, _ := f.lock("v3")
		f.World.Push("v3")
		configure("${live}", "debug")
		result := f.Expect(deploy.Released, deploy.Apply, baseline)
		f.check(f.ExpectServing(app, "v3").Env["LOG_LEVEL"] == "debug", result, "the variable was not released")
		if f.kind.showsItsBuild() {
			f.expectBuild(result, "v3", digests["v3"])
		}
		baseline = rig.Baseline(result)
		f.readOnly(deploy.Unchanged, deploy.Apply, baseline)
	}
	f.readOnly(deploy.Unchanged, deploy.Drift, rig.Baseline(f.release("v2", baseline)))
}

func aVariableFollowsTheVersion(f *fixture) {
	f.service(config.Direct, f.env(`DD_VERSION: "${env}-${version}", TEXT: "$${version} ${version}"`))
	expect := func(result *deploy.Result, v string) rig.Option {
		f.T.Helper()
		env := f.ExpectServing(app, v).Env
		f.check(env["DD_VERSION"] == "tst-"+v && env["TEXT"] == "${version} "+v, result, "%s has the variables %v", v, env)
		f.readOnly(deploy.Unchanged, deploy.Drift, rig.Baseline(result))
		return rig.Baseline(result)
	}
	baseline := expect(f.release("v3", expect(f.release("v2"), "v2")), "v3")
	for _, change := range f.readOnly(deploy.Planned, deploy.Adopt).Targets[0].Drifted {
		f.check(change.Variable == "", nil, "adopt offers %+v", change)
	}
	expect(f.Expect(deploy.Released, deploy.Rollback, baseline), "v2")
}

func aHookIsToldTheBuild(f *fixture) {
	hook := "echo {{.image}}@{{.digest}}"
	if f.kind.Package {
		hook = "echo :v2@{{.digest}}"
	}
	f.service(config.Direct, "before: ['"+hook+"']")
	f.readOnly(deploy.Unchanged, deploy.Validate)
	digests, _ := f.lock("v2")
	result := f.release("v2")
	f.check(strings.Contains(strings.Join(f.Output, ""), ":v2@"+digests["v2"]), result, "the hook was not told %s", digests["v2"])
	f.expectBuild(result, "v2", digests["v2"])
	f.readOnly(deploy.Unchanged, deploy.Apply, version("v2"))

	result = f.release("v3", func(request *deploy.Request) { request.Vars = map[string]string{"image": "mine", "digest": "own"} })
	f.check(strings.Contains(strings.Join(f.Output, ""), "@own"), result, "--var does not win")
}

// failOverAMovedTag releases v2 with no lock, locks it, pushes it again, and releases a v3 that fails its watch.
func (f *fixture) failOverAMovedTag(strategy config.StrategyType, options ...rig.Option) (lockedDigest string, result *deploy.Result) {
	f.T.Helper()
	reconfigure := f.withCompanion(strategy)
	baseline := rig.Baseline(f.release("v2"))
	locked, pins := f.lockApp("v2")
	f.World.Push("v2")
	reconfigure("env: { LOG_LEVEL: debug, ADDED: one }\n    strategy: { watch: { for: 5s, probes: [" + deadSmoke + "] } }")
	return locked, f.Expect(deploy.Failed, deploy.Apply, append(options, version("v3"), baseline, pins)...)
}

func aFailedReleaseGoesBackToTheLockedBuild(strategy config.StrategyType) func(*fixture) {
	return func(f *fixture) {
		var announced atomic.Int32
		locked, result := f.failOverAMovedTag(strategy, onEventOfApp(func(event deploy.Event) {
			if event.Action == string(deploy.Restored) {
				announced.Add(1)
			}
		}))
		f.check(announced.Load() == 1, result, "it was announced as restored %d times", announced.Load())
		f.expectTargets(result, deploy.Restored, "v2")
		named := f.expectRunning(result, "v2", locked)
		f.check(f.kind.showsItsBuild() || named == locked, result, "it names %q, want %s", named, locked)
		env := f.Cloud.Inspect(app).Env
		f.check(env["LOG_LEVEL"] == "info" && env["ADDED"] == "" && env["DECLARED"] == declaredValue, result, "it has the variables %v", env)
		f.readOnly(deploy.Unchanged, deploy.Drift, rig.Baseline(result))
		f.expectTargets(f.Expect(deploy.Released, deploy.Rollback, rig.Baseline(result)), deploy.Released, "v1")
	}
}

// Once the old tasks are gone, ECS can only go back by a new deployment, which looks the tag up again.
func anUndoAfterTheBakeStagesTheLockedBuild(f *fixture) {
	reconfigure := f.withCompanion(config.BlueGreen)
	baseline := rig.Baseline(f.release("v2"))
	locked, pins := f.lockApp("v2")
	f.World.Push("v2")
	reconfigure("env: { LOG_LEVEL: info }\n    strategy: { bake_time: 0m, watch: { for: 5s, probes: [" + deadSmoke + "] } }")
	result := f.Expect(deploy.Failed, deploy.Apply, version("v3"), baseline, pins)
	f.expectTargets(result, deploy.Restored, "v2")
	f.expectBuild(result, "v2", locked)
	f.readOnly(deploy.Unchanged, deploy.Drift, rig.Baseline(result))
}

// The lock has a build of the live tag that has never run. Only a release, with its checks, may start it.
func anAbortLeavesTheSideThatKeptRunning(f *fixture) {
	f.withCompanion(config.BlueGreen)
	baseline := rig.Baseline(f.release("v2"))
	running, _ := f.lockApp("v2")
	f.World.Push("v2")
	_, pins := f.lockApp("v2")
	baseline = rig.Baseline(f.Expect(deploy.Staged, deploy.Stage, version("v3"), baseline, pins))
	result := f.Expect(deploy.Unchanged, deploy.Abort, baseline, pins)
	f.expectTargets(result, deploy.Restored, "v2")
	f.expectRunning(result, "v2", running)
}

// lockApp is lock for one version, which leaves a companion and every other version free.
func (f *fixture) lockApp(v string) (digest string, pins rig.Option) {
	f.T.Helper()
	locked := f.readOnly(deploy.Planned, deploy.Lock, version(v)).Targets[0]
	return locked.Digest, func(request *deploy.Request) {
		request.Pins = map[string]map[string]string{locked.Address: {v: locked.Digest}}
	}
}

func onEventOfApp(see func(deploy.Event)) rig.Option {
	return rig.OnEvent(func(event deploy.Event) {
		if strings.HasSuffix(event.Subject, "/"+app) {
			see(event)
		}
	})
}

func aTargetWithoutItsLockedBuildIsStranded(f *fixture) {
	var announced atomic.Bool
	_, result := f.failOverAMovedTag(config.Direct, onEventOfApp(func(event deploy.Event) {
		if event.Action == string(deploy.Restored) {
			announced.Store(true)
		} else if strings.Contains(event.Detail, "to the locked build") {
			f.World.Intercept(func(call sim.Call) sim.Fault {
				if call.Write && strings.Contains(call.Resource, app) {
					return sim.Deny
				}
				return sim.NoFault
			})
		}
	}))
	f.check(!announced.Load(), result, "it was announced as restored")
	target := result.Targets[0]
	f.check(target.Outcome == deploy.Stranded && strings.Contains(target.Detail, "the locked build of v2"), result, "it is %s", target.Outcome)
}

func promoteReleasesTheBuildThatStageNamed(f *fixture) {
	f.withCompanion(config.BlueGreen)
	digest := f.readOnly(deploy.Planned, deploy.Lock, version("v2")).Targets[0].Digest
	staged := f.Expect(deploy.Staged, deploy.Stage, version("v2@"+digest))
	f.World.Push("v2")
	f.expectBuild(f.Expect(deploy.Released, deploy.Promote, rig.Baseline(staged)), "v2", digest)
}
