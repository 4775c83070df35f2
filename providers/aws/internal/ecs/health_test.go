package ecs_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/awssim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/rig"
	"github.com/org/evolve-deploy/internal/testing/short"
)

// onWatchedSite has a watch of ten minutes that passes.
func onWatchedSite(t *testing.T, test func(*site)) {
	t.Helper()
	onSite(t, "{ watch: { for: 10m, alarms: [errors] } }", func(s *site) {
		s.Cloud.PutAlarm(awssim.Alarm{Name: "errors", State: "OK"})
		test(s)
	})
}

func TestWhichStoppedTasksFailARelease(t *testing.T) {
	stop := func(count int, why awssim.ECSStop, ranFor time.Duration) func(*site) {
		return func(s *site) { s.StopTasks(count, why, ranFor) }
	}
	crashOf := func(desired, count int) func(*site) {
		return func(s *site) {
			s.Scale(desired)
			s.StopTasks(count, awssim.ECSCrashed, 9*time.Minute)
		}
	}
	for name, c := range map[string]struct {
		happens        func(*site) // a minute before the watch ends
		fails, warning string
	}{
		"a scale-in":                    {happens: func(s *site) { s.Scale(10); s.Scale(1) }},
		"a scale-out with no capacity":  {happens: func(s *site) { s.Scale(10); s.Misbehave(awssim.ECSQuirks{Pending: 8}) }},
		"a scale-in to 0 after crashes": {happens: func(s *site) { crashOf(2, 4)(s); s.Scale(0) }},
		"Spot, with no task left": {happens: func(s *site) {
			s.StopTasks(2, awssim.ECSSpotReclaimed, time.Minute)
			s.Misbehave(awssim.ECSQuirks{Pending: 2})
		}},
		"a person":                         {happens: stop(2, awssim.ECSStoppedByHand, time.Minute)},
		"a worker that exits with 0":       {happens: stop(6, awssim.ECSFinished, 3*time.Minute)},
		"one crash":                        {happens: crashOf(2, 1), warning: "1 of its tasks failed, and 2 of 2 run (the last: Essential container in task exited; site exited with 1)"},
		"a few crashes in a large service": {happens: crashOf(40, 5), warning: "5 of its tasks failed"},
		"crashes that have ended":          {happens: stop(4, awssim.ECSCrashed, time.Second), warning: "4 of its tasks failed"},

		"crashes after a long run":   {happens: crashOf(2, 2), fails: "site exited with 1"},
		"crashes on the second page": {happens: func(s *site) { s.StopTasks(150, awssim.ECSScaledIn, time.Minute); crashOf(2, 2)(s) }, fails: "2 of its tasks failed"},
		"failed health checks":       {happens: stop(2, awssim.ECSUnhealthy, 3*time.Minute), fails: "Task failed container health checks"},
		"a sidecar's crashes":        {happens: stop(2, awssim.ECSSidecarCrashed, 3*time.Minute), fails: "Essential container in task exited"},
		"a crash that leaves no task": {happens: func(s *site) {
			crashOf(1, 1)(s)
			s.Misbehave(awssim.ECSQuirks{Pending: 1})
			s.after(5*time.Minute, func() { s.Misbehave(awssim.ECSQuirks{}) })
		}, fails: "0 of 1 run"},
	} {
		t.Run(name, func(t *testing.T) {
			onWatchedSite(t, func(s *site) {
				s.after(9*time.Minute, func() { c.happens(s) })
				if c.fails != "" {
					expect.Contains(s.T, s.fails(deploy.Restored, "v1", version("v2")).Detail, "has failed since", c.fails)
					return
				}
				warnings := strings.Join(s.Expect(deploy.Released, deploy.Apply, version("v2")).Warnings, "\n")
				expect.Contains(s.T, warnings, c.warning)
				equal(s.T, "a warning of failed tasks", strings.Contains(warnings, "tasks failed"), c.warning != "")
			})
		})
	}
}

func TestAWorkerThatCrashesWhileItsServiceRollsOutIsUndone(t *testing.T) {
	onSite(t, direct, func(s *site) {
		queue := s.Cloud.Create(sim.Resource{Type: config.ECS, Name: "queue", Variant: "worker"})
		s.Declare(`{"alarms": {"enable": true, "rollback": true, "alarmNames": ["errors"]}}`) // which ECS watches for minutes
		s.Config("services:\n  site: { version: v2, targets: [%s, %s] }\n", queue.Target, s.target)
		s.after(time.Minute, func() { s.World.Crash("queue", "v2", sim.Crashes{UpFor: 30 * time.Second}) })
		worker := s.fails(deploy.Restored, "v1")
		expect.Contains(s.T, worker.Detail, "queue exited with 1")
		expect.Contains(s.T, strings.Join(worker.Logs, "\n"), sim.CrashLog)
		s.ExpectServing("site", "v1")
		s.ExpectServing("queue", "v1")
	})
}

func TestALargeReleaseFindsACrashLoopInOneListOfTheCluster(t *testing.T) {
	short.Skip(t)
	const count = 60
	platform.Test(t, sim.Options{}, func(t *testing.T, r *rig.Rig[*awssim.Cloud]) {
		var services strings.Builder
		for i := range count {
			created := r.Cloud.Create(sim.Resource{Type: config.ECS, Name: fmt.Sprint("s", i), Staged: true})
			fmt.Fprintf(&services, "  s%d: { version: v2, targets: [%s] }\n", i, created.Target)
		}
		r.Config("strategy: { type: blue-green }\nservices:\n%s", services.String())
		staged := r.Expect(deploy.Staged, deploy.Stage)
		r.Cloud.ECS("s0").StopTasks(150, awssim.ECSScaledIn, time.Minute) // so that the list has two pages
		r.World.Crash("s59", "v2", sim.Crashes{UpFor: 40 * time.Second})
		time.Sleep(sim.RestartTime)
		r.World.TakeCalls()

		result := r.Expect(deploy.Failed, deploy.Promote, rig.Baseline(staged))
		for _, target := range result.Targets {
			equal(t, target.Address+" is blamed", strings.Contains(target.Detail, "has failed since"), target.Address == "ecs/s59")
		}
		if lists := rig.Count(r.World.TakeCalls(), "ecs.ListTasks"); lists > count/2 {
			t.Errorf("%d services took %d lists", count, lists)
		}
	})
}

func TestARoleThatCannotReadTasksStillReleases(t *testing.T) {
	for _, op := range []string{"ListTasks", "DescribeTasks"} {
		onWatchedSite(t, func(s *site) {
			s.OnEvery("ecs."+op, sim.Deny)
			expect.Contains(s.T, strings.Join(s.release("v2").Warnings, "\n"), "was not checked", op)
		})
	}
}

func TestTasksThatCannotBeReadAreNotTakenForHealthy(t *testing.T) {
	onWatchedSite(t, func(s *site) {
		s.OnFirst("ecs.ListTasks", func() sim.Fault { return sim.Fail })
		s.release("v2")
		s.OnEvery("ecs.ListTasks", sim.Fail)
		expect.Contains(s.T, s.fails(deploy.Restored, "v2", version("v3")).Detail, "list the stopped tasks")
	})
}

func TestACancelWhileReplacementsProveThemselvesIsUndone(t *testing.T) {
	onWatchedSite(t, func(s *site) {
		s.after(10*time.Minute, func() { s.StopTasks(1, awssim.ECSCrashed, time.Minute) })
		result := s.Cancel(rig.AtEvent("checking its instances"), deploy.Apply, version("v2"))
		equal(s.T, "the outcome", result.Targets[0].Outcome, deploy.Restored)
		s.ExpectServing("site", "v1")
	})
}
