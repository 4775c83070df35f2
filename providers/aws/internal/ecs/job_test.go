package ecs_test

import (
	"strings"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

const failsAfterSwitch = "{ type: blue-green, " + smoke + ", watch: { for: 5s, probes: ['false'] } }"

// addScheduleAndWorker gives the service a task that has never been released, and a worker.
func (s *site) addScheduleAndWorker(strategy string, lines ...string) {
	s.Cloud.Create(sim.Resource{Type: config.ECSTask, Name: "nightly", Variant: "unreleased"})
	s.target += ", { type: ecs-task, name: nightly }, " + s.Cloud.Create(sim.Resource{Type: config.ECS, Name: "queue", Variant: "worker"}).Target
	s.configure(strategy, lines...)
}

func (s *site) expectAllOn(v string, result *deploy.Result, outcome deploy.Outcome) {
	s.T.Helper()
	equal(s.T, "targets", len(result.Targets), 3)
	for _, target := range result.Targets {
		equal(s.T, target.Address, []string{string(target.Outcome), target.Live}, []string{string(outcome), v})
	}
	for _, name := range []string{"site", "nightly", "queue"} {
		s.ExpectServing(name, v)
	}
}

func TestAServiceItsScheduleAndItsWorkerMoveAsOne(t *testing.T) {
	bothWays(t, blueGreen, func(s *site) {
		s.addScheduleAndWorker(blueGreen)

		// Neither is written before the switch, so a failed smoke check never reaches them.
		s.Expect(deploy.Failed, deploy.Apply, version(sim.Broken))
		s.Expect(deploy.Staged, deploy.Stage, version("v2"))
		for _, call := range sim.Writes(s.World.TakeCalls()) {
			if call.Resource == "nightly" || call.Resource == "queue" {
				s.T.Errorf("before the switch: %+v", call)
			}
		}
		s.expectAllOn("v2", s.Expect(deploy.Released, deploy.Promote, version("v2")), deploy.Released)

		s.configure(failsAfterSwitch)
		s.World.TakeCalls()
		s.expectAllOn("v2", s.Expect(deploy.Failed, deploy.Apply, version("v3")), deploy.Restored)
		registered := 0
		for _, call := range sim.Writes(s.World.TakeCalls()) {
			registered += strings.Count(call.Resource, "nightly")
		}
		equal(s.T, "the schedule's registrations, forward and back", registered, 2)

		// With no record, and although the revision before the newest is the failed v3.
		s.configure(blueGreen)
		s.expectAllOn("v1", s.Expect(deploy.Released, deploy.Rollback), deploy.Released)
	})
}

func TestAFirstReleaseOfAScheduleIsUndoneToTheBase(t *testing.T) {
	onSite(t, blueGreen, func(s *site) {
		s.addScheduleAndWorker(failsAfterSwitch)
		s.expectAllOn("v1", s.Expect(deploy.Failed, deploy.Apply, version("v2")), deploy.Restored)
	})
}

func TestAnEmptyFamilyIsNotUpToDate(t *testing.T) {
	onSite(t, direct, func(s *site) {
		s.addScheduleAndWorker(direct)
		expect.Contains(t, s.Describe(s.Expect(deploy.Unchanged, deploy.Status)), "the family nightly has no revision yet")
		s.Expect(deploy.Released, deploy.Apply)
		s.ExpectServing("nightly", "v1")
		s.Expect(deploy.Unchanged, deploy.Apply)
	})
}

func TestARevisionMadeByHandAMomentEarlierIsPutBack(t *testing.T) {
	onSite(t, direct, func(s *site) {
		s.target = s.Cloud.Create(sim.Resource{Type: config.ECSTask, Name: "nightly"}).Target
		s.configure(direct)
		first := rig.NthWrite(1)
		s.World.Intercept(func(call sim.Call) sim.Fault {
			if first(call) {
				s.Cloud.Hotfix("nightly", "v3", nil)
			}
			return sim.NoFault
		})
		s.fails(deploy.Overtaken, "v3", version("v2"))
		s.ExpectServing("nightly", "v3")
	})
}

func TestARegistrationThatShowsLateIsUndone(t *testing.T) {
	onSite(t, direct, func(s *site) {
		s.target = s.Cloud.Create(sim.Resource{Type: config.ECSTask, Name: "nightly"}).Target
		s.configure(direct)
		s.Cloud.LagFamily("nightly", 1500*time.Millisecond)
		registered := rig.AfterCall(rig.Op("ecs.RegisterTaskDefinition"))
		for _, interrupted := range []func() *deploy.Result{
			func() *deploy.Result { return s.Cancel(registered, deploy.Apply, version("v2")) },
			func() *deploy.Result { return s.Run(deploy.Undo, s.Kill(registered, deploy.Apply, version("v2"))) },
		} {
			time.Sleep(time.Minute)
			equal(s.T, "the outcome", interrupted().Targets[0].Outcome, deploy.Restored)
			s.ExpectServing("nightly", "v1")
		}
	})
}

func TestAHookRunsAScheduledTaskInItsServicesNetwork(t *testing.T) {
	const hook = "before: [{ uses: task, with: { target: nightly } }]"
	onSite(t, direct, func(s *site) {
		s.addScheduleAndWorker(direct, hook)
		s.release("v2")
		equal(t, "tasks", s.Cloud.Tasks("nightly"), []string{"v2"})

		for target, code := range map[string]deploy.Code{
			"{ type: ecs-task, name: nightly }":                                                        deploy.ConfigInvalid,
			"{ type: ecs-task, name: nightly, cluster: platform, network_from: ghost }":                deploy.TargetMissing,
			"{ type: ecs-task, name: nightly, cluster: platform, network_from: queue, family: queue }": deploy.ConfigInvalid,
		} {
			s.target = target
			s.configure(direct, hook)
			s.ExpectRefusal(code, deploy.Apply, version("v3"))
		}
	})
}

func TestAWorkerMustBeDeclaredAndMustBeOne(t *testing.T) {
	onSite(t, blueGreen, func(s *site) {
		s.Cloud.Create(sim.Resource{Type: config.ECS, Name: "queue", Variant: "worker"})
		s.target = "{ type: ecs, name: queue, cluster: platform }"
		s.configure("{ type: blue-green }")
		refusal := s.ExpectRefusal(deploy.ECSAdvancedConfiguration, deploy.Apply, version("v2"))
		if !strings.HasPrefix(refusal.Fix, "If it is a worker") {
			t.Errorf("the fix does not start with `ingress: false`: %s", refusal.Fix)
		}
		s.target = "{ type: ecs, cluster: platform, ingress: false }"
		s.configure("{ type: blue-green }")
		expect.Contains(t, s.ExpectRefusal(deploy.ConfigInvalid, deploy.Apply, version("v2")).Problem, "has a load balancer")
	})
}
