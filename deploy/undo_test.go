package deploy_test

import (
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

const failingWatch = "strategy: { watch: { for: 10s, probes: ['false'] } }"

func expectLevel[C sim.Cloud](r *rig.Rig[C], version, want string) {
	r.T.Helper()
	if got := r.ExpectServing("a", version).Env["LEVEL"]; got != want {
		r.T.Fatalf("LEVEL is %q, want %q\n%s", got, want, r.Describe(nil))
	}
}

// killedChangeOfLevel releases v2 at info, and is killed while it releases a version at debug.
func killedChangeOfLevel[C sim.Cloud](r *rig.Rig[C], kind config.TargetType, version, action string) (record rig.Option, configure func(...string)) {
	configure = single(r, sim.Resource{Type: kind})
	configure(level("info"))
	record = succeeds(r, deploy.Apply)
	configure(level("debug"), watched)
	return r.Kill(rig.AtEvent(action), deploy.Apply, rig.Set("a", version), record), configure
}

func TestAKilledChangeOfVariablesIsUndone(t *testing.T) {
	t.Run("by the post step", func(t *testing.T) {
		platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
			record, _ := killedChangeOfLevel(r, config.ECS, "v2", "watching at 100%")
			result := r.Expect(deploy.Unchanged, deploy.Undo, record)
			expectOutcomes(r, result, "a restored v2")
			expectLevel(r, "v2", "info")
			r.Expect(deploy.Unchanged, deploy.Drift, rig.Baseline(result))
		})
	})
	t.Run("by a rerun that fails", func(t *testing.T) {
		platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
			record, configure := killedChangeOfLevel(r, config.ECS, "v2", "watching at 100%")
			configure(level("debug"), failingWatch)
			expectOutcomes(r, r.Expect(deploy.Failed, deploy.Apply, record), "a restored v2")
			expectLevel(r, "v2", "info")
		})
	})
	t.Run("that came from a parameter", func(t *testing.T) {
		platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
			single(r, sim.Resource{Type: config.ECS})("envFrom: ['${param:bundle}']", watched)
			r.Cloud.PutParameter("bundle", `{"LEVEL":"info"}`)
			record := succeeds(r, deploy.Apply)
			r.Cloud.PutParameter("bundle", `{"LEVEL":"debug"}`)
			expectOutcomes(r, r.Expect(deploy.Unchanged, deploy.Undo, r.Kill(rig.AtBegin, deploy.Apply, record)), "a unchanged v2")
			expectOutcomes(r, r.Expect(deploy.Unchanged, deploy.Undo, r.Kill(rig.AtEvent("watching at 100%"), deploy.Apply, record)), "a restored v2")
			expectLevel(r, "v2", "info")
		})
	})
	t.Run("or is stranded, with no history", func(t *testing.T) {
		google.Test(t, sim.Options{}, func(_ *testing.T, r *googleBench) {
			record, _ := killedChangeOfLevel(r, config.CloudRun, "v2", "watching at 100%")
			expectOutcomes(r, r.Expect(deploy.Failed, deploy.Undo, record), "a stranded v2")
		})
	})
	t.Run("with its version, from the record", func(t *testing.T) {
		google.Test(t, sim.Options{}, func(_ *testing.T, r *googleBench) {
			record, _ := killedChangeOfLevel(r, config.CloudRun, "v3", "watching at 100%")
			r.Expect(deploy.Unchanged, deploy.Undo, record)
			expectLevel(r, "v2", "info")
		})
	})
}

func TestARerunLeavesAHotfixAlone(t *testing.T) {
	platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
		services(r, "a: "+watched)
		record := r.Kill(rig.AtEvent("watching at 100%"), deploy.Apply)
		time.AfterFunc(3*time.Second, func() { r.Cloud.Hotfix("a", "v3", nil) }) // during the watch, which follows a wait of 2 s for ECS
		expectOutcomes(r, r.Expect(deploy.Failed, deploy.Apply, record), "a overtaken v3")
		r.ExpectServing("a", "v3")
	})
}

func TestAFinishedReleaseStaysWhenANewTargetFails(t *testing.T) {
	platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
		function := r.Cloud.Create(sim.Resource{Type: config.Lambda, Name: "events", Variant: "image"}).Target
		web := r.Cloud.Create(sim.Resource{Type: config.ECS, Name: "web"}).Target
		r.Config("services:\n  shop: { version: v2, targets: [%s] }\n", function)
		record := succeeds(r, deploy.Apply)
		r.Config("services:\n  shop: { version: v2, targets: [%s, %s], %s }\n", function, web, failingWatch)
		result := r.Expect(deploy.Failed, deploy.Apply, record)
		expectOutcomes(r, result, "shop unchanged v2, shop restored v1")
		r.Expect(deploy.Unchanged, deploy.Drift, rig.Baseline(result))
	})
}

func TestAbortTakesBackAHalfDoneSwitch(t *testing.T) {
	platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
		services(r, "a: "+blueGreen, "b: "+blueGreen)
		record := r.Kill(rig.AtBegin, deploy.Apply)
		r.Expect(deploy.Staged, deploy.Stage)
		r.Expect(deploy.Released, deploy.Promote, only("a"))
		expectOutcomes(r, r.Expect(deploy.Unchanged, deploy.Abort, record), "a restored v1, b restored v1")
	})
}

func TestAFirstReleaseIsOwedItsEnd(t *testing.T) {
	platform.Test(t, sim.Options{}, func(t *testing.T, r *bench) {
		services(r, "a: after: [echo done]")
		r.Expect(deploy.Released, deploy.Apply)
		// This is what a run leaves that found no version, and was killed after its write.
		record := rig.Baseline(&deploy.Result{Record: deploy.Record{"ecs/a": {Pending: "v2"}}})
		expectOutcomes(r, r.Expect(deploy.Failed, deploy.Undo, record), "a stranded v2")
		if result := r.Expect(deploy.Released, deploy.Apply, record); len(result.Hooks) != 1 {
			t.Errorf("the after hook did not run\n%s", r.Describe(result))
		}
	})
}

func TestUndoKeepsPendingWhatItDidNotTakeBack(t *testing.T) {
	platform.Test(t, sim.Options{}, func(t *testing.T, r *bench) {
		services(r, "a:")
		record := r.Kill(rig.AtBegin, deploy.Apply)
		hotfix(r, "a", "v3")
		if result := r.Expect(deploy.Unchanged, deploy.Undo, record); result.Record["ecs/a"].Pending != "v2" {
			t.Errorf("the record says that it is back on v1\n%s", r.Describe(result))
		}
		r.ExpectServing("a", "v3")
	})
}

func TestAFailedGateEndsACanaryThatWasUnderWay(t *testing.T) {
	platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
		site := r.Cloud.Create(sim.Resource{Type: config.ECS, Name: "site", Staged: true}).Target
		db := r.Cloud.Create(sim.Resource{Type: config.ECS, Name: "db"}).Target
		const canary = "{ type: canary, steps: [20], watch: { for: 10s, probes: ['true'] } }"
		r.Config("services:\n  site: { version: v2, targets: [%s], strategy: %s }\n  db: { version: v2, targets: [%s], before: ['exit 1'] }\n", site, canary, db)
		r.Kill(rig.AtEvent("watching at 20%"), deploy.Apply, only("site"))
		expectOutcomes(r, r.Expect(deploy.Failed, deploy.Apply), "site restored v1, db skipped v1")
		r.ExpectServing("site", "v1")
	})
}

// The canary shows that its own service passed the smoke checks, and says nothing of one that was staged later.
func TestAServiceStagedBesideACanaryIsChecked(t *testing.T) {
	google.Test(t, sim.Options{}, func(_ *testing.T, r *googleBench) {
		a := r.Cloud.Create(sim.Resource{Type: config.CloudRun, Name: "a", Staged: true}).Target
		b := r.Cloud.Create(sim.Resource{Type: config.CloudRun, Name: "b", Staged: true}).Target
		r.Config(`strategy: { type: canary, steps: [20], watch: { for: 10s, probes: ['true'] } }
services:
  a: { version: v2, targets: [%s] }
  b: { version: broken, targets: [%s], strategy: { smoke: [{ uses: http, with: { url: '{{url "b"}}/health' } }] } }
`, a, b)
		r.Kill(rig.AtEvent("watching at 20%"), deploy.Apply, only("a"))
		r.Kill(rig.AfterCall(func(sim.Call) bool { return r.Cloud.Inspect("b").Unsettled != "" }), deploy.Apply)
		time.Sleep(time.Minute)
		r.Traffic(20, "b")
		result := r.Expect(deploy.Failed, deploy.Apply)
		if len(result.Smoke) != 1 || r.Served("b", sim.Broken) > 0 {
			t.Errorf("b got traffic with no smoke check\n%s", r.Describe(result))
		}
	})
}
