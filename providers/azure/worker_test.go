package azure_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/azuresim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

func TestAnAppItsJobAndItsWorkerMoveAsOne(t *testing.T) {
	platform.Test(t, sim.Options{}, func(t *testing.T, r *bench) {
		var targets []string
		resources := []sim.Resource{sidedApp, {Type: config.ContainerAppJob, Name: "nightly"}, {Type: config.ContainerApp, Name: "queue", Variant: "worker"}}
		for _, resource := range resources {
			targets = append(targets, r.Cloud.Create(resource).Target)
		}
		configure := func(strategy string) {
			r.Config("services:\n  site:\n    version: v1\n    targets: [%s]\n    strategy: { %s }\n", strings.Join(targets, ", "), strategy)
		}
		allOn := func(v string) {
			t.Helper()
			for _, resource := range resources {
				r.ExpectServing(resource.Name, v)
			}
		}
		configure("type: blue-green")
		staged := r.Expect(deploy.Staged, deploy.Stage, version("v2"))
		r.ExpectServing("queue", "v1")
		released := r.Expect(deploy.Released, deploy.Promote, version("v2"), rig.Baseline(staged))
		allOn("v2")

		// A canary that fails at its first step never reaches the worker.
		configure("type: canary, steps: [10], watch: { for: 5s, probes: ['false'] }")
		failed := r.Expect(deploy.Failed, deploy.Apply, version("v3"), rig.Baseline(released))
		if outcome := failed.Targets[2].Outcome; outcome != deploy.Skipped {
			t.Errorf("the worker is %s\n%s", outcome, r.Describe(failed))
		}
		allOn("v2")

		configure("type: blue-green, watch: { for: 5s, probes: ['false'] }")
		failed = r.Expect(deploy.Failed, deploy.Apply, version("v3"), rig.Baseline(failed))
		if outcome := failed.Targets[2].Outcome; outcome != deploy.Restored {
			t.Errorf("the worker is %s\n%s", outcome, r.Describe(failed))
		}
		allOn("v2")

		r.Expect(deploy.Released, deploy.Rollback, rig.Baseline(failed))
		allOn("v1")
	})
}

func TestAWorkerThatCrashesEveryFewMinutesIsUndone(t *testing.T) {
	on(t, sim.Resource{Type: config.ContainerApp, Name: "site", Variant: "worker"}, func(t *testing.T, r *bench, configure func(...string)) {
		// Its third crash is 30 s before the watch ends, and its fourth after the two minutes that follow.
		expectUndoneAfterCrash(r, configure, "7m10s", "has restarted 3 times", func() { r.World.Crash("site", "v2", sim.Crashes{UpFor: 3 * time.Minute}) })
	})
}

// expectUndoneAfterCrash releases v2, which starts and then crashes during a watch that passes.
func expectUndoneAfterCrash(r *bench, configure func(...string), watch, reason string, crash func()) {
	r.T.Helper()
	configure("strategy: { watch: { for: " + watch + ", probes: ['true'] } }")
	crash = sync.OnceFunc(crash)
	result := r.Expect(deploy.Failed, deploy.Apply, version("v2"), rig.OnEvent(func(event deploy.Event) {
		if strings.HasPrefix(event.Action, "watching") {
			crash()
		}
	}))
	expectTarget(r, result, deploy.Restored, "v1")
	expect.Contains(r.T, result.Targets[0].Detail, "has failed since", reason)
	r.ExpectServing("site", "v1")
}

func TestAWorkerThatCrashesDuringTheWatchIsUndone(t *testing.T) {
	on(t, sim.Resource{Type: config.ContainerApp, Name: "site", Variant: "worker"}, func(_ *testing.T, r *bench, configure func(...string)) {
		expectUndoneAfterCrash(r, configure, "1m", "is Failed", func() { r.Cloud.Report("site", "v2", "Failed") })
	})
}

func TestARestoredVersionThatHasFailedTooIsSaidTo(t *testing.T) {
	on(t, sim.Resource{Type: config.ContainerApp, Name: "site", Variant: "worker"}, func(t *testing.T, r *bench, _ func(...string)) {
		r.Cloud.Report("site", "v1", "Failed")
		result := r.Expect(deploy.Failed, deploy.Apply, version(sim.Crash))
		expectTarget(r, result, deploy.Restored, "v1")
		expect.Contains(t, strings.Join(result.Warnings, "\n"), "v1 is back, and has failed too", "is Failed")
	})
}

func TestAWorkerThatNeverStartedWaitsForTheSwitchToo(t *testing.T) {
	platform.Test(t, sim.Options{}, func(t *testing.T, r *bench) {
		site, queue := r.Cloud.Create(sidedApp), r.Cloud.Create(sim.Resource{Type: config.ContainerApp, Name: "queue", Variant: "worker"})
		r.World.Push(azuresim.WrongPort)
		r.Cloud.Recreate("queue", azuresim.WrongPort)
		time.Sleep(time.Hour)
		smoke := func(check string) {
			r.Config("services:\n  site:\n    version: v2\n    targets: [%s, %s]\n    strategy: { type: blue-green, smoke: ['%s'] }\n", site.Target, queue.Target, check)
		}
		smoke("false")
		if failed := r.Expect(deploy.Failed, deploy.Apply); failed.Targets[1].Outcome != deploy.Skipped {
			t.Errorf("the worker is %s\n%s", failed.Targets[1].Outcome, r.Describe(failed))
		}
		smoke("true")
		r.Expect(deploy.Released, deploy.Apply)
		r.ExpectServing("queue", "v2")
	})
}
