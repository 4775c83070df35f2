package action_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/githubsim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/inprocess"
	"github.com/org/evolve-deploy/internal/testing/runner"
)

func TestThePostStepUndoesAConfigThatExtendsOthers(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		s.Commit("services.yaml", s.Config(s.Service("site", "v2")))
		s.Commit("deploy/shared/all.yaml", "extends: ../../services.yaml")
		push := s.Commit("deploy/tst.yaml", "extends: shared/all.yaml")
		pull := s.Propose(githubsim.Pull{Branch: "topic", MergedAs: push.SHA})
		step := s.Start(push, tst)
		time.Sleep(rollout / 2)
		inprocess.KillStep(s, step)
		s.Commit("services.yaml", "a later step has changed the checkout")
		post := step.Post()
		s.Commit("services.yaml", s.Config(s.Service("site", "v2")))
		expectUndone(t, s, post, pull)
	})
}

func TestThePostStepGoesBackToTheLockedBuild(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		push := s.Merge(s.Service("site", "v2"))
		s.Run(push, tst).Expect(0, deploy.Released)
		lock := join(tst, with{"command": "lock"})
		locked := s.Run(push, lock).Result().Targets[0].Digest
		s.World.Push("v2")

		step := s.Start(s.Merge(s.Service("site", "v3")), tst)
		time.Sleep(rollout / 2)
		inprocess.KillStep(s, step)
		time.Sleep(5 * rollout)
		s.ExpectText(step.Post().Summary, "v2 serves")

		// Without the lock's digest, ECS would have started the build that the tag names now.
		s.Run(push, join(tst, with{"command": "diff", "set": "site=v2@" + locked})).Expect(0, deploy.Unchanged)
	})
}

func TestThePostStepGivesWayToAnotherWriter(t *testing.T) {
	onEachCloud(t, false, func(t *testing.T, s *runner.Shop, _ platform) {
		step := s.Start(s.Merge(s.Service("site", "v2")), tst)
		time.Sleep(rollout / 2)
		inprocess.KillStep(s, step)
		s.Cloud.Hotfix("site", "v3", nil)
		time.Sleep(5 * rollout)
		post := step.Post()
		s.ExpectText(post.Summary, "overtaken")
		if strings.Contains(post.Summary, "stranded") {
			t.Errorf("another writer's version is called stranded\n%s", post.Summary)
		}
		s.ExpectServing("site", "v3")
		s.Run(s.Merge(s.Service("site", "v2"), s.Service("cart", "v1")), tst).Expect(1, deploy.Refused)
	})
}

func TestThePostStepCallsNothingRestoredThatIsStillStaged(t *testing.T) {
	platforms["gcp"].test(t, true, func(t *testing.T, s *runner.Shop) {
		s.Create(sim.Resource{Type: platforms["gcp"].service, Name: "admin", Staged: true})
		push := s.Merge(s.Service("site", "v2", blueGreen), s.Service("admin", "v2", blueGreen))
		s.Run(push, join(tst, with{"command": "stage"})).Expect(0, deploy.Staged)

		s.World.Intercept(func(call sim.Call) sim.Fault {
			if call.Write {
				return sim.Fail
			}
			return sim.NoFault
		})
		s.NewJob()
		step := s.Start(push, join(tst, with{"command": "abort"}))
		time.Sleep(2 * time.Second)
		expect.NoError(t, step.Process.Signal(os.Interrupt))
		step.Wait().Expect(1, deploy.Failed)

		// One target that cannot be read stops the abort of both.
		s.World.Intercept(func(call sim.Call) sim.Fault {
			if strings.Contains(call.Resource, "admin") {
				return sim.Deny
			}
			return sim.NoFault
		})
		post := step.Post()
		if s.Cloud.Inspect("site").Unsettled == "" {
			t.Fatal("nothing is staged any more")
		}
		s.ExpectText(post.Summary, "2 targets stranded")
	})
}

func TestThePostStepsRemedyKeepsTheFolderAndTheVars(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		push := s.Commit("app/configs/tst.yaml", s.Config(s.Service("site", "v2")))
		step := s.Start(push, with{"config": "configs/tst.yaml", "working-directory": "app", "var": "region=north\napi_key=hunter2-two"})
		time.Sleep(rollout / 2)
		inprocess.KillStep(s, step)
		s.World.Intercept(func(sim.Call) sim.Fault { return sim.Deny })
		const remedy = "apply configs/tst.yaml --dir app --var api_key=VALUE --var region=north --only site --set site=v1 --overwrite-drift"
		s.ExpectText(step.Post().Summary, "stranded", remedy)

		s.World.Intercept(nil)
		time.Sleep(5 * rollout)
		onLaptop(s, 0, remedy+shared)
		s.ExpectServing("site", "v1")
	})
}

func TestThePostStepReportsTheWarningsOfItsUndo(t *testing.T) {
	platforms["gcp"].test(t, false, func(t *testing.T, s *runner.Shop) {
		s.Run(s.Merge(s.Service("site", "v3", "env: { LEVEL: info }")), tst).Expect(0, deploy.Released)
		step := s.Start(s.Merge(s.Service("site", "v2", "env: { LEVEL: debug }")), tst)
		time.Sleep(rollout / 2)
		inprocess.KillStep(s, step)
		time.Sleep(5 * rollout)
		summary := step.Post().Summary
		s.ExpectText(summary, "v3 serves", "does not show the variables of v3")
		if strings.Contains(summary, "was not used") {
			t.Errorf("it warns of an option that the user never gave\n%s", summary)
		}
	})
}
