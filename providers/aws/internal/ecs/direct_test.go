package ecs_test

import (
	"strings"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/awssim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

func TestReleaseCopiesTheBaseWhole(t *testing.T) {
	bothWays(t, direct, func(s *site) {
		s.Cloud.PutSecret("db", "hunter2")
		s.Cloud.PutParameter("mode", "fast")
		s.configure(direct, `env: { EMPTY: "", REGION: "${param:mode}", PASSWORD: "${secret:db}" }`)
		before := s.Cloud.Inspect("site").Terraform
		s.release("v2")

		running, actual := s.Running(), s.Cloud.Inspect("site")
		equal(s.T, "family", running.Family, "site")
		equal(s.T, "a field that the SDK lacks", string(running.App().NewerField), `{"limit":9007199254740993}`)
		equal(s.T, "Terraform's fields", actual.Terraform, before)
		equal(s.T, "literals", running.App().Environment, []awssim.ECSVariable{{Name: "EMPTY"}})
		equal(s.T, "environment", actual.Env, map[string]string{"EMPTY": "", "REGION": "fast", "PASSWORD": "hunter2"})
		for _, call := range s.World.TakeCalls() {
			equal(s.T, call.Op+" reads a secret", call.ReadsSecret, false)
		}
		s.Expect(deploy.Unchanged, deploy.Apply, version("v2"))
		equal(s.T, "writes of a second apply", len(sim.Writes(s.World.TakeCalls())), 0)
	})
}

func TestPlanNamesWhatTerraformChanged(t *testing.T) {
	bothWays(t, direct, func(s *site) {
		s.EditBase(func(d *awssim.ECSDefinition) {
			d.Memory, d.NewerField, d.Tags = "1024", []byte(`{"enabled":false}`), nil
			d.Containers[0].Environment[0].Value = "a-sidecar's-token"
			d.App().Logs.Options["apikey"] = "a-logger's-token"
			d.App().PortMappings[0].ContainerPort = 9090
		})
		plan := s.Expect(deploy.Planned, deploy.Diff)
		equal(s.T, "fields", plan.Targets[0].Fields, []deploy.FieldChange{
			{Field: "containers[proxy].environment.PROXY_MODE", From: deploy.Hidden, To: deploy.Hidden},
			{Field: "containers[site].logConfiguration.options.apikey", From: "(none)", To: deploy.Hidden},
			{Field: "containers[site].portMappings[0].containerPort", From: "8080", To: "9090"},
			{Field: "memory", From: "512", To: "1024"},
			{Field: "noveltyConfiguration.enabled", From: "true", To: "false"},
			{Field: "tags.team", From: "shop", To: "(none)"},
		})
		s.release("v1")
		equal(s.T, "memory", s.Running().Memory, "1024")
		s.Expect(deploy.Unchanged, deploy.Diff)
	})
}

func TestSeveralContainersGetTheVersion(t *testing.T) {
	onSite(t, direct, func(s *site) {
		s.configure(direct, "container: [site, proxy]")
		equal(s.T, "fields", len(s.release("v2").Targets[0].Fields), 0)
		equal(s.T, "the second image", s.Running().Containers[0].Image, awssim.Registry+"/proxy:v2")
		s.Expect(deploy.Unchanged, deploy.Apply, version("v2"))
	})
}

func TestCircuitBreakerRollbackIsAFailure(t *testing.T) {
	bothWays(t, direct, func(s *site) {
		s.release("v2")
		target := s.fails(deploy.Restored, "v2", version(sim.Crash))
		expect.Contains(s.T, target.Detail, "circuit breaker", "site exited with 1")
		expect.Contains(s.T, strings.Join(target.Logs, "\n"), sim.CrashLog)
		s.ExpectServing("site", "v2")
	})
}

func TestRollbackOfTheSameVersionIsAFailure(t *testing.T) {
	bothWays(t, direct, func(s *site) {
		s.Cloud.Resize("site", 2)
		s.Misbehave(awssim.ECSQuirks{CannotStart: true})
		expect.Contains(s.T, s.fails(deploy.Restored, "v1").Detail, "circuit breaker", "CannotPullContainerError")
		equal(s.T, "size", s.ExpectServing("site", "v1").Size, 1)
	})
}

func TestFailureIsUndoneWhereECSDoesNotRollBack(t *testing.T) {
	bothWays(t, direct, func(s *site) {
		s.Declare(`{"deploymentCircuitBreaker": {"enable": true, "rollback": false}}`)
		s.Cloud.Resize("site", 2) // deregisters what runs
		s.fails(deploy.Restored, "v1", version(sim.Crash))
		s.ExpectServing("site", "v1")
	})
}

func TestWithNoBreakerTheDeadlineDecides(t *testing.T) {
	bothWays(t, direct, func(s *site) {
		s.Declare(`{"deploymentCircuitBreaker": {"enable": false, "rollback": false}}`)
		expect.Contains(s.T, s.fails(deploy.Restored, "v1", version(sim.Crash), timeout(20*time.Second)).Detail, "deadline", "3 failed", sim.CrashLog)
		s.ExpectServing("site", "v1")
	})
}

func TestRerunRepairsAFailedDeployment(t *testing.T) {
	bothWays(t, direct, func(s *site) {
		s.Declare(`{"deploymentCircuitBreaker": {"enable": true, "rollback": false}}`)
		s.Kill(rig.AfterCall(rig.Op("ecs.UpdateService")), deploy.Apply, version(sim.Crash))
		time.Sleep(time.Minute)
		equal(s.T, "phase", s.Run(deploy.Status).Targets[0].Phase, deploy.PhaseFailed)
		s.release("v1")
	})
}

func TestOvertakenRolloutLeavesTheOtherAlone(t *testing.T) {
	for name, interfere := range map[string]func(*site, func()){
		"while rolling":         func(s *site, hotfix func()) { s.after(time.Second, hotfix) },
		"before the last read":  func(s *site, hotfix func()) { s.Before("ecs.RegisterTaskDefinition", hotfix) },
		"just before the write": func(s *site, hotfix func()) { s.Before("ecs.UpdateService", hotfix) },
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, direct, func(s *site) {
				interfere(s, func() { s.Cloud.Hotfix("site", "v3", nil) })
				expect.Contains(s.T, s.Expect(deploy.Failed, deploy.Apply, version("v2")).Targets[0].Detail, "overtaken")
				time.Sleep(time.Minute)
				s.ExpectServing("site", "v3")
			})
		})
	}
}

func TestTerraformsDeploymentSurvives(t *testing.T) {
	for _, strategy := range []string{direct, blueGreen} {
		bothWays(t, strategy, func(s *site) {
			s.after(time.Second, func() { s.MoveTo("subnet-2") })
			s.release("v2")
			equal(s.T, "subnet after a release", s.Subnet(), "subnet-2")

			time.Sleep(time.Minute)
			s.Declare(`{"deploymentCircuitBreaker": {"enable": false, "rollback": false}}`)
			s.after(time.Second, func() { s.MoveTo("subnet-3") })
			s.fails(deploy.Restored, "v2", version(sim.Crash), timeout(20*time.Second))
			s.ExpectServing("site", "v2")
			equal(s.T, "subnet after an undo", s.Subnet(), "subnet-3")
		})
	}
}

func TestPlaceholderIsReleasedOverDirectly(t *testing.T) {
	for _, breaker := range []string{"true", "false"} {
		bothWays(t, blueGreen, func(s *site) {
			s.Declare(`{"deploymentCircuitBreaker": {"enable": ` + breaker + `, "rollback": true}}`)
			s.StartOver(awssim.Registry + "/site:placeholder")
			expect.Contains(s.T, s.ExpectRefusal(deploy.ImageMissing, deploy.Apply, version("v9")).Fix, "`image:`")
			s.configure("{ type: blue-green }", "image: "+awssim.Registry+"/shop")
			expect.Contains(s.T, strings.Join(s.release("v2").Warnings, "\n"), "never served")
			running := s.Running()
			equal(s.T, "image", running.App().Image, awssim.Registry+"/shop:v2")
			s.ExpectRefusal(deploy.NoPrevious, deploy.Rollback)
		})
	}
}

func TestRollbackWalksBackAndNeverReturns(t *testing.T) {
	bothWays(t, direct, func(s *site) {
		s.release("v2")
		s.release("v3")
		s.Cloud.Resize("site", 2)
		s.release("v3")
		s.Run(deploy.Apply, version(sim.Crash))
		for _, want := range []string{"v2", "v1"} {
			s.Expect(deploy.Released, deploy.Rollback)
			equal(s.T, "size", s.ExpectServing("site", want).Size, 2)
		}
		s.ExpectRefusal(deploy.NoPrevious, deploy.Rollback)
	})
}

func TestRollbackOfAHotfixGoesByHistory(t *testing.T) {
	bothWays(t, direct, func(s *site) {
		s.release("v2")
		s.Cloud.Hotfix("site", "v3", nil) // its copied tag names v1
		time.Sleep(time.Minute)
		s.Expect(deploy.Released, deploy.Rollback)
		s.ExpectServing("site", "v2")
	})
}

func TestRollbackNeverPicksWhatWasUndone(t *testing.T) {
	onSite(t, `{ watch: { for: 1s, probes: [{ uses: http, with: { url: "http://127.0.0.1:9/" } }] } }`, func(s *site) {
		s.fails(deploy.Restored, "v1", version("v2"))
		s.ExpectRefusal(deploy.NoPrevious, deploy.Rollback)
	})
}

func TestReadsThatLagMisleadNeitherReleaseNorUndo(t *testing.T) {
	bothWays(t, direct, func(s *site) {
		s.Misbehave(awssim.ECSQuirks{ReadsLag: 1500 * time.Millisecond})
		s.release("v2")

		for _, reply := range []sim.Fault{sim.NoFault, sim.LoseReply} {
			time.Sleep(time.Minute)
			equal(s.T, "outcome", s.Cancel(rig.AtCall(rig.Op("ecs.UpdateService"), reply), deploy.Apply, version("v3")).Targets[0].Outcome, deploy.Restored)
			time.Sleep(time.Minute)
			s.ExpectServing("site", "v2")
		}

		killed := s.Kill(rig.AfterCall(rig.Op("ecs.UpdateService")), deploy.Apply, version("v3"))
		equal(s.T, "outcome after a kill", s.Run(deploy.Undo, killed).Targets[0].Outcome, deploy.Restored)
		time.Sleep(time.Minute)
		s.ExpectServing("site", "v2")
	})
}

func TestFailedRollbackIsStranded(t *testing.T) {
	bothWays(t, direct, func(s *site) {
		s.Misbehave(awssim.ECSQuirks{RollbackFails: true})
		expect.Contains(s.T, s.fails(deploy.Stranded, "v1", version(sim.Crash)).Detail, "could not be stabilized")
		s.Misbehave(awssim.ECSQuirks{})
		s.release("v1")
		equal(s.T, "phase after the remedy", s.Run(deploy.Status).Targets[0].Phase, deploy.PhaseSteady)
	})
}

func TestRollingWatchSaysThatItsFiguresAreShared(t *testing.T) {
	onSite(t, "{ watch: { for: 2m, max_error_rate: 1% } }", func(s *site) {
		s.Traffic(2, "site")
		result := s.Expect(deploy.Failed, deploy.Apply, version(sim.Flaky))
		expect.Contains(s.T, s.Describe(result), "whole target group", `"verdict":"breach"`)
		s.ExpectServing("site", "v1")

		s.World.TakeCalls()
		s.Expect(deploy.Unchanged, deploy.Apply)
		equal(s.T, "calls of a no-op: the account, the service, the base, the tag and the build that runs", len(s.World.TakeCalls()), 5)
	})
}
