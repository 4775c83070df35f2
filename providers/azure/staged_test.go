package azure_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/azuresim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/rig"
	"github.com/org/evolve-deploy/internal/testing/short"
)

// expectRevisions takes each revision as its version, label, weight and whether it is inactive.
func expectRevisions(r *bench, want ...string) {
	r.T.Helper()
	var got []string
	for _, revision := range r.Cloud.Revisions("site") {
		words := []string{revision.Version, revision.Label}
		if revision.Weight > 0 {
			words = append(words, fmt.Sprint(revision.Weight))
		}
		if !revision.Active {
			words = append(words, "inactive")
		}
		got = append(got, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	if !slices.Equal(got, want) {
		r.T.Fatalf("the revisions are %q, want %q\n%s", got, want, r.Describe(nil))
	}
}

func to(label string) func(*deploy.Request) {
	return func(request *deploy.Request) { request.To = label }
}

func TestOnlyTheServingSideIsLeftRunning(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, _ func(...string)) {
		release(r, "v2")
		expectRevisions(r, "v1 blue inactive", "v2 green 100")

		r.Expect(deploy.Failed, deploy.Apply, version(sim.Crash))
		expectRevisions(r, "v1 blue inactive", "v2 green 100", "crash inactive", "v2 inactive")

		r.Expect(deploy.Released, deploy.Rollback)
		expectRevisions(r, "v1 blue 100", "v2 green inactive", "crash inactive", "v2 inactive", "v1 inactive")
		r.ExpectRefusal(deploy.NoPrevious, deploy.Rollback)
		r.Expect(deploy.Unchanged, deploy.Apply)
	})
}

func TestAWarmSideMakesARollbackQuick(t *testing.T) {
	short.Skip(t)
	on(t, sidedApp, func(t *testing.T, r *bench, configure func(...string)) {
		r.World.Rollout = time.Minute
		configure("strategy: { type: blue-green, keep_warm: true }")
		release(r, "v2")
		expectRevisions(r, "v1 blue", "v2 green 100")
		r.World.TakeCalls()
		r.Expect(deploy.Released, deploy.Rollback)
		if n := rig.Count(r.World.TakeCalls(), "app.Activate"); n > 0 {
			t.Error("the warm side was activated")
		}
		expectRevisions(r, "v1 blue 100", "v2 green", "v1 inactive")
		if status := r.Run(deploy.Status).Targets[0]; status.Phase != deploy.PhaseSteady {
			t.Errorf("the side that was rolled back from makes it %s", status.Phase)
		}
		release(r, "v3")
		expectRevisions(r, "v1 blue", "v2 inactive", "v1 inactive", "v3 green 100")
	})
}

// microsoft/azure-container-apps#410
func TestADeactivatedSideIsStartedBeforeItGetsTraffic(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, _ func(...string)) {
		release(r, "v2")
		r.Cloud.Patch("site", fmt.Sprintf(`{"properties": {"configuration": {"ingress": {"traffic": [
			{"revisionName": "site--0000001", "label": "blue", "weight": 50}, {"revisionName": %q, "label": "green", "weight": 50}]}}}}`, r.Cloud.Revisions("site")[1].Name))
		time.Sleep(time.Minute)
		if sides := r.Run(deploy.Status).Targets[0].Sides; len(sides) != 2 || !sides[0].Inactive || sides[0].Percent != 50 || sides[1].Inactive {
			t.Errorf("status shows %+v", sides)
		}
		r.OnFirst("app.Patch", func() sim.Fault {
			if serving := r.Cloud.Inspect("site").Serving; serving["v1"] != 50 {
				t.Errorf("traffic moved while only %v ran", serving)
			}
			return sim.NoFault
		})
		r.Expect(deploy.Released, deploy.Traffic, to("blue"))
		r.ExpectServing("site", "v1")
		expectRevisions(r, "v1 blue 100", "v2 green inactive", "v1 inactive")
	})
}

func TestRelabellingSwapsTheNames(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, _ func(...string)) {
		release(r, "v2")
		r.Expect(deploy.Released, deploy.Traffic, func(request *deploy.Request) { request.Relabel = "blue" })
		expectRevisions(r, "v1 green inactive", "v2 blue 100")
	})
}

func TestAnotherLabelIsLeftAlone(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, configure func(...string)) {
		configure("strategy: { type: blue-green, keep_warm: true }")
		release(r, "v2")
		r.Cloud.Patch("site", fmt.Sprintf(`{"properties": {"configuration": {"ingress": {"traffic": [
			{"revisionName": "site--0000001", "label": "demo", "weight": 0}, {"revisionName": %q, "label": "green", "weight": 100}]}}}}`, r.Cloud.Revisions("site")[1].Name))
		configure(blueGreen)
		release(r, "v3")
		expectRevisions(r, "v1 demo", "v2 green inactive", "v3 blue 100")
	})
}

func TestAPurgedSideIsNoRollbackTarget(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, _ func(...string)) {
		r.Cloud.Patch("site", `{"properties": {"configuration": {"maxInactiveRevisions": 1}}}`)
		release(r, "v2")
		for range 2 {
			r.Expect(deploy.Failed, deploy.Apply, version(sim.Crash))
		}
		r.ExpectRefusal(deploy.NoPrevious, deploy.Rollback)
		release(r, "v3")
	})
}

func TestAStackStagesAnUnchangedApp(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, _ func(...string)) {
		other := sidedApp
		other.Name = "other"
		r.Cloud.Create(other)
		r.Config("strategy: { type: blue-green, stack: true }\nservices:\n  site: { version: v1, type: container-app }\n  other: { version: v2, type: container-app }")
		r.Expect(deploy.Released, deploy.Apply)
		expectRevisions(r, "v1 blue inactive", "v1 green 100")
		if result := r.Expect(deploy.Unchanged, deploy.Apply); len(result.Warnings) > 0 {
			t.Errorf("the next run warns: %q", result.Warnings)
		}
	})
}

func TestTerraformsChangesAreNamedAndItsValuesHidden(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, _ func(...string)) {
		release(r, "v2")
		r.Cloud.PatchContainer("site", 0, `{"resources": {"cpu": 0.5}, "args": ["--password=hunter2hunter2"]}`)
		time.Sleep(time.Minute)
		want := []deploy.FieldChange{
			{Field: "containers[app].args[0]", To: deploy.Hidden},
			{Field: "containers[app].resources.cpu", From: "0.25", To: "0.5"},
		}
		if fields := release(r, "v2").Targets[0].Fields; !slices.Equal(fields, want) {
			t.Errorf("the plan names %+v, want %+v", fields, want)
		}
		expectRevisions(r, "v1 inactive", "v2 green inactive", "v2 blue 100")
	})
}

func TestACanaryIsJudgedByTheWholeAppsLatency(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, configure func(...string)) {
		r.World.Push(sim.Slow)
		r.Traffic(5, "site")
		configure("strategy: { type: canary, steps: [25], watch: { for: 3m, max_latency: 300ms } }")
		result := r.Expect(deploy.Failed, deploy.Apply, version(sim.Slow))
		if watch := result.Watch[0]; watch.Percent != 25 || watch.Verdict != deploy.VerdictBreach || watch.New.LatencyMS != 515 {
			t.Errorf("the watch found %+v", watch)
		}
		expect.Contains(t, r.Describe(result), "whole app's average")
		r.ExpectServing("site", "v1")
	})
}

func TestARevisionThatRunsIsNotYetHealthy(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, _ func(...string)) {
		r.World.Rollout = time.Minute
		expectTarget(r, r.Expect(deploy.Failed, deploy.Apply, version(sim.Crash)), deploy.Restored, "v1")
		release(r, "v2")
	}, azuresim.EarlyRunning)
}

func TestARevisionThatWasDeactivatedIsNotReleased(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, _ func(...string)) {
		r.World.Intercept(func(call sim.Call) sim.Fault {
			if revisions := r.Cloud.Revisions("site"); call.Op == "app.Deactivate" && len(revisions) == 2 {
				r.Cloud.Deactivate("site", revisions[1].Name)
			}
			return sim.NoFault
		})
		expectTarget(r, r.Expect(deploy.Failed, deploy.Apply, version("v2")), deploy.Restored, "v1")
		r.ExpectServing("site", "v1")
	})
}

// A live revision reads Activating while it wakes from zero replicas, and in a crash loop that the release was to mend.
func TestAnUndoDoesNotWaitForARevisionThatKeptItsTraffic(t *testing.T) {
	for name, strategy := range map[string]string{
		"staged": "{ type: blue-green, smoke: ['false'] }",
		"canary": "{ type: canary, steps: [20], watch: { for: 20s, probes: ['false'] } }",
	} {
		t.Run(name, func(t *testing.T) {
			on(t, sidedApp, func(t *testing.T, r *bench, configure func(...string)) {
				release(r, "v2")
				r.Cloud.Report("site", "v2", "Activating")
				configure("strategy: " + strategy)
				r.Run(deploy.Apply, version("v3"), func(request *deploy.Request) { request.Timeout = time.Minute })
				if failed := r.Cloud.Revisions("site")[2]; failed.Weight > 0 || failed.Active {
					t.Errorf("the revision that failed is left as %+v\n%s", failed, r.Describe(nil))
				}
			})
		})
	}
}

func TestAnUndoWaitsForARevisionThatItHasActivated(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, configure func(...string)) {
		r.World.Rollout = time.Minute
		r.Expect(deploy.Staged, deploy.Stage, version("v2"))
		r.Cloud.Deactivate("site", r.Cloud.Revisions("site")[0].Name)
		expectTarget(r, r.Run(deploy.Abort), deploy.Restored, "v1")
		r.ExpectServing("site", "v1")
	})
}

// `traffic --to` and `rollback` go by the idle label.
func TestAHotfixDuringAStageLeavesNoLabelOnWhatNeverServed(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, _ func(...string)) {
		release(r, "v2")
		r.World.Push("v4")
		result := r.Run(deploy.Apply, version("v3"), rig.OnEvent(func(event deploy.Event) {
			if event.Action == "staged" {
				r.Cloud.PatchContainer("site", 0, fmt.Sprintf(`{"image": "%s/site:v4"}`, r.Cloud.Registry()))
			}
		}))
		expectTarget(r, result, deploy.Overtaken, "v2")
		expectRevisions(r, "v1 blue inactive", "v2 green 100", "v3 inactive", "v4")
	})
}

func TestAnOvertakenRunWaitsForWhatTheOtherHasActivated(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, _ func(...string)) {
		result := r.Run(deploy.Apply, version("v2"), rig.OnEvent(func(event deploy.Event) {
			if event.Action == "staged" {
				r.Expect(deploy.Staged, deploy.Stage, version("v3"))
				r.Cloud.Report("site", "v1", "Activating")
				time.AfterFunc(20*time.Second, func() { r.Cloud.Report("site", "v1", "Running") })
			}
		}))
		expectTarget(r, result, deploy.Overtaken, "v1")
		if serving := r.Cloud.Inspect("site").Serving; serving["v1"] != 100 {
			t.Errorf("v1 is reported as live while %v serves", serving)
		}
	})
}

func TestAnOvertakenRunDoesNotCallAStartingRevisionLive(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, _ func(...string)) {
		release(r, "v2")
		result := r.Expect(deploy.Failed, deploy.Apply, version("v1"), func(request *deploy.Request) {
			request.OnBegin = func(context.Context, *deploy.Result) {
				release(r, "v3")
				r.Cloud.Report("site", "v3", "Activating")
			}
		})
		expectTarget(r, result, deploy.Overtaken, "")
	})
}

func TestAnOvertakenRunStopsItsRevisionBeforeItWaitsForTheLiveOne(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, _ func(...string)) {
		r.Expect(deploy.Failed, deploy.Apply, version("v2"), func(request *deploy.Request) { request.Timeout = time.Minute }, rig.OnEvent(func(event deploy.Event) {
			if event.Action == "staged" {
				r.Expect(deploy.Staged, deploy.Stage, version("v3"))
				r.Cloud.Report("site", "v1", "Activating")
			}
		}))
		expectRevisions(r, "v1 blue 100", "v2 inactive", "v3 green")
	})
}

func TestAnUndoWaitsForARevisionThatAKilledOneHasActivated(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, _ func(...string)) {
		r.World.Rollout = time.Minute
		r.Expect(deploy.Staged, deploy.Stage, version("v2"))
		r.Cloud.Deactivate("site", r.Cloud.Revisions("site")[0].Name)
		r.Kill(rig.AfterCall(rig.Op("app.Activate")), deploy.Abort)
		expectTarget(r, r.Run(deploy.Abort), deploy.Restored, "v1")
		if serving := r.Cloud.Inspect("site").Serving; serving["v1"] != 100 {
			t.Errorf("v1 is reported as restored while %v serves", serving)
		}
	})
}

// Such a stage writes no template, so its revision has no suffix of the tool's.
func TestAnUndoLeavesTheLabelOnAHotfixThatAnotherRunHasStaged(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, _ func(...string)) {
		release(r, "v2")
		r.World.Push("v4")
		result := r.Run(deploy.Apply, version("v3"), rig.OnEvent(func(event deploy.Event) {
			if event.Action == "staged" {
				r.Cloud.PatchContainer("site", 0, `{"image": "`+r.Cloud.Registry()+`/site:v4"}`)
				time.Sleep(time.Minute)
				r.Expect(deploy.Staged, deploy.Stage, version("v4"))
			}
		}))
		expectTarget(r, result, deploy.Overtaken, "v2")
		expectRevisions(r, "v1 inactive", "v2 green 100", "v3 inactive", "v4 blue")
	})
}
