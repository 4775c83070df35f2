package conformance

import (
	"context"
	"reflect"
	"slices"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

// records is the cases about what served before: rollback, drift, locks and promotions.
var records = []scenario{
	{"a rollback goes two releases back", always, aRollbackGoesTwoReleasesBack},
	{"rollback by history", always, rollbackByHistory},
	{"rollback by baseline", always, rollbackByBaseline},
	{"a hotfix is kept", func(k Kind) bool { return !k.Package }, aHotfixIsKept},
	{"a hotfixed variable is kept", hasEnv, aHotfixedVariableIsKept},
	{"a lock holds the build", always, aLockHoldsTheBuild},
	{"the locked build replaces another of its tag", always, theLockedBuildReplacesAnother},
	{"a tag that moved is released or named", Kind.showsItsBuild, aTagThatMovedIsReleasedOrNamed},
	{"a version names its digest", always, aVersionNamesItsDigest},
	{"an undo obeys the lock", func(k Kind) bool { return !k.Package }, anUndoObeysTheLock},
	{"a failed release goes back to the locked build", func(k Kind) bool { return !k.Package }, aFailedReleaseGoesBackToTheLockedBuild(config.Direct)},
	{"a failed switch goes back to the locked build", func(k Kind) bool { return !k.Package && k.Stages && k.showsItsBuild() }, aFailedReleaseGoesBackToTheLockedBuild(config.BlueGreen)},
	{"an undo after the bake stages the locked build", func(k Kind) bool { return k.bakes }, anUndoAfterTheBakeStagesTheLockedBuild},
	{"an abort leaves the side that kept running", func(k Kind) bool { return !k.Package && k.Stages && k.Cloud == config.AWS }, anAbortLeavesTheSideThatKeptRunning},
	{"a target without its locked build is stranded", func(k Kind) bool { return !k.Package && !k.showsItsBuild() }, aTargetWithoutItsLockedBuildIsStranded},
	{"promote releases the build that stage named", func(k Kind) bool { return !k.Package }, promoteReleasesTheBuildThatStageNamed},
	{"a rollback obeys the lock", always, aRollbackObeysTheLock},
	{"the live version is kept", always, theLiveVersionIsKept},
	{"a variable follows the version", hasEnv, aVariableFollowsTheVersion},
	{"a hook is told the build", always, aHookIsToldTheBuild},
	{"a promotion takes the running build", func(k Kind) bool { return !k.Package }, aPromotionTakesTheRunningBuild},
	{"the post step undoes a killed run", always, thePostStepUndoesAKilledRun},
}

func rollbackByHistory(f *fixture) {
	f.service(config.Direct)
	f.release("v2")
	f.release("v3")
	if !f.kind.History {
		f.ExpectRefusal(deploy.NoPrevious, deploy.Rollback)
		return
	}
	f.expectTargets(f.Expect(deploy.Released, deploy.Rollback), deploy.Released, "v2")
	f.ExpectServing(app, "v2")
	f.Run(deploy.Rollback)
	f.check(f.Cloud.Inspect(app).Serving["v3"] == 0, nil, "a second rollback returned to the version that the first left")
}

func rollbackByBaseline(f *fixture) {
	f.service(config.Direct, f.env("LOG_LEVEL: info"))
	last := f.release("v3", rig.Baseline(f.release("v2")))
	back := f.Expect(deploy.Released, deploy.Rollback, rig.Baseline(last))
	f.ExpectServing(app, "v2")
	f.readOnly(deploy.Unchanged, deploy.Drift, rig.Baseline(back))

	// The next merge still names v3.
	f.ExpectRefusal(deploy.HotfixOverwrite, deploy.Apply, version("v3"), rig.Baseline(back))
	again := f.Run(deploy.Rollback, rig.Baseline(back))
	f.check(f.Cloud.Inspect(app).Serving["v3"] == 0, again, "a second rollback returned to the version that the first left")
	f.release("v3", rig.Baseline(again), overwriteDrift)
}

func aHotfixIsKept(f *fixture) {
	f.service(config.Direct)
	var expected deploy.Record
	result := f.release("v2", func(request *deploy.Request) {
		request.OnBegin = func(_ context.Context, plan *deploy.Result) { expected = plan.Expected }
	})
	f.check(reflect.DeepEqual(expected, result.Record), result, "the record was expected to be %+v", expected)
	baseline := rig.Baseline(result)
	f.readOnly(deploy.Unchanged, deploy.Drift, baseline, version("v1")) // an edit that is not yet released
	f.Cloud.Hotfix(app, "v3", nil)
	settle()

	drift := f.readOnly(deploy.Planned, deploy.Drift, baseline)
	f.check(drift.ExitCode == deploy.ExitDifferences && *drift.Drift && len(drift.Addresses) == 1 && len(drift.Targets[0].Remedies) == 2, drift, "the drift is misreported")
	f.ExpectRefusal(deploy.HotfixOverwrite, deploy.Apply, version("v2"), baseline)
	adopted := f.readOnly(deploy.Planned, deploy.Adopt, baseline)
	f.check(slices.Equal(adopted.Targets[0].Drifted, []deploy.DriftChange{{Expected: "v1", Live: "v3"}}), adopted, "adopt does not offer v3 alone")
	renewed := f.readOnly(deploy.Unchanged, deploy.Apply, version("v3"), baseline)
	f.readOnly(deploy.Unchanged, deploy.Drift, rig.Baseline(renewed))
}

func aHotfixedVariableIsKept(f *fixture) {
	reconfigure := f.service(config.Direct, "env: { LOG_LEVEL: info }")
	baseline := rig.Baseline(f.release("v2"))
	f.Cloud.Hotfix(app, "", map[string]string{"LOG_LEVEL": "debug"})
	settle()
	drift := f.readOnly(deploy.Planned, deploy.Drift, baseline)
	f.check(slices.Equal(drift.Targets[0].Drifted, []deploy.DriftChange{{Variable: "LOG_LEVEL", Expected: "info", Live: "debug"}}), drift, "the drift is misreported")
	f.ExpectRefusal(deploy.HotfixOverwrite, deploy.Apply, version("v3"), baseline)
	reconfigure("env: { LOG_LEVEL: debug }")
	f.release("v3", baseline)
}

func aLockHoldsTheBuild(f *fixture) {
	f.service(config.Direct)
	locked := f.readOnly(deploy.Planned, deploy.Lock, version("v2")).Targets[0]
	pins := func(request *deploy.Request) {
		request.Pins, request.RequirePins = map[string]map[string]string{locked.Address: {"v2": locked.Digest}}, true
	}
	f.ExpectRefusal(deploy.LockMissing, deploy.Apply, version("v3"), pins)
	result := f.release("v2", pins)
	f.check(result.Targets[0].Digest == locked.Digest, result, "the release is not of %s", locked.Digest)
	f.readOnly(deploy.Unchanged, deploy.Apply, version("v2"), pins)
	f.World.Push("v2")
	f.ExpectRefusal(deploy.LockMismatch, deploy.Apply, version("v2"), pins)
}

func aPromotionTakesTheRunningBuild(f *fixture) {
	source := "services:\n  app: { version: v1, targets: [" + f.create(f.kind, "source", config.Direct) + "] }\n"
	f.Config("%s", source)
	f.Expect(deploy.Released, deploy.Apply, version("v2"))
	_, running, _ := f.World.Resolve("v2")
	origin, err := config.Parse("acc.yaml", []byte("cloud: "+f.Cloud.Config()+"\n"+source), "")
	f.check(err == nil, nil, "%v", err)
	from := func(request *deploy.Request) {
		request.From = &deploy.Origin{Config: origin, Provider: request.Provider}
	}

	f.service(config.Direct)
	before := f.Cloud.Inspect("source")
	result := f.Expect(deploy.Released, deploy.Apply, from)
	f.ExpectServing(app, "v2")
	f.check(result.Source == "acc" && reflect.DeepEqual(before, f.Cloud.Inspect("source")), result, "the source is not named, or was written")
	f.check(result.Targets[0].Digest == running, result, "the release is not of %s", running)
	f.readOnly(deploy.Unchanged, deploy.Apply, from)

	if f.kind.SeesCrash {
		f.Cloud.Hotfix("source", "v3", nil)
		f.ExpectRefusal(deploy.ReleaseInProgress, deploy.Apply, from)
	}
}

func thePostStepUndoesAKilledRun(f *fixture) {
	f.service(config.Direct)
	baseline := rig.Baseline(f.release("v2"))
	for _, wait := range []func(){func() {}, settle} {
		record, _ := f.TryKill(rig.AfterCall(func(sim.Call) bool {
			return f.Cloud.Inspect(app).Unsettled != "" || f.Cloud.Inspect(app).Serving["v3"] > 0
		}), deploy.Apply, version("v3"), baseline)
		wait()
		result := f.Expect(deploy.Unchanged, deploy.Undo, record)
		f.check(result.Targets[0].Live == "v2", result, "v2 is not reported live")
		f.ExpectServing(app, "v2")
		f.readOnly(deploy.Unchanged, deploy.Undo, record)
	}
}
