package action_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/githubsim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/inprocess"
	"github.com/org/evolve-deploy/internal/testing/runner"
	"github.com/org/evolve-deploy/internal/testing/testfile"
)

const shared = " --record-repository " + githubsim.Repository

// onLaptop runs the command line in the checkout, with a person's token and none of the runner's variables.
func onLaptop(s *runner.Shop, wantCode int, commandLine string, environ ...string) (result deploy.Result, output string) {
	s.T.Helper()
	all := []string{"HOME=" + s.Home, "AWS_EC2_METADATA_DISABLED=true", "GITHUB_API_URL=" + s.GitHub.Env()["GITHUB_API_URL"], "GH_TOKEN=" + githubsim.PersonalToken}
	for name, value := range s.Env {
		all = append(all, name+"="+value)
	}
	file := filepath.Join(s.Workspace, "result.json")
	args := strings.Fields("evolve-deploy " + commandLine + " --result " + file)
	log, writer := io.Pipe()
	var text bytes.Buffer
	copied := make(chan error)
	go func() { _, err := io.Copy(&text, log); copied <- err }()
	code := inprocess.Start(s.T, s.World.Network, runner.Container{Args: args, Environ: append(all, environ...), Dir: s.Workspace, Log: writer}).Wait()
	expect.NoError(s.T, writer.Close())
	if expect.NoError(s.T, <-copied); code != wantCode {
		s.T.Fatalf("%s exited with %d, want %d\n%s", commandLine, code, wantCode, &text)
	}
	expect.NoError(s.T, json.Unmarshal([]byte(testfile.Read(s.T, file)), &result))
	return result, text.String()
}

func expectHistory(t *testing.T, result deploy.Result, want ...string) {
	t.Helper()
	var got []string
	for _, run := range result.History {
		text := fmt.Sprint(run.Name, " ", run.Command, " ", run.Outcome)
		for _, c := range run.Changes {
			text += fmt.Sprintf(", %s %s>%s %s", filepath.Base(c.Address), c.From, c.To, c.Outcome)
		}
		got = append(got, text)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the history (-want +got):\n%s", diff)
	}
}

func TestTheHistoryTellsWhoDidWhat(t *testing.T) {
	platforms["gcp"].test(t, true, func(t *testing.T, s *runner.Shop) {
		push := s.Merge(s.Service("site", "v2", "strategy: { type: blue-green }"), s.Service("cart", "v1"))
		merged, open := s.Propose(githubsim.Pull{Branch: "done", MergedAs: push.SHA}), s.Propose(githubsim.Pull{Branch: "topic"})
		push.Actor = "ann"
		start := time.Now()
		s.Run(push, tst).Expect(0, deploy.Released)
		firstRun := s.RunID
		s.Run(push, join(tst, with{"set": "site=v3,cart=crash"})).Expect(1, deploy.Failed)
		onLaptop(s, 0, "rollback deploy/tst.yaml"+shared)
		s.Run(s.Say(open, "/deploy stage tst site=v1"), byComment).Expect(0, deploy.Staged)
		s.Run(s.Say(open, "/deploy abort tst --only site"), byComment)
		killed := s.Start(push, join(tst, with{"only": "cart", "set": "cart=v2"}))
		time.Sleep(rollout / 2)
		inprocess.KillStep(s, killed)

		s.World.TakeCalls()
		result, text := onLaptop(s, 0, "history deploy/tst.yaml"+shared)
		t.Log("\n" + text)
		expectHistory(t, result,
			"ann apply unfinished, cart v1>v2 unfinished",
			"maintainer abort restored, site v2>v1 restored",
			"maintainer stage staged, site v2>v1 staged",
			"machine-user rollback released, site v3>v2 released",
			"ann apply failed, cart v1>crash failed, site v2>v3 released",
			"ann apply released, site v1>v2 released")
		s.ExpectText(text, start.UTC().Format("2006-01-02 15:04"), fmt.Sprintf("/actions/runs/%d", firstRun), fmt.Sprintf("/pull/%d", merged), fmt.Sprintf("/pull/%d", open))
		if calls := s.World.TakeCalls(); len(calls) > 0 {
			t.Errorf("history called the cloud: %+v", calls)
		}
		result, _ = onLaptop(s, 0, "history deploy/tst.yaml --only cart"+shared)
		expectHistory(t, result, "ann apply unfinished, cart v1>v2 unfinished", "ann apply failed, cart v1>crash failed")
		s.Run(s.Say(open, "/deploy history tst"), byComment).Expect(0, deploy.Unchanged)
		s.ExpectText(s.LastComment(open), "The history of tst", "machine-user", "rollback")
	})
}

func TestRollbackGoesToAnyVersionThatServed(t *testing.T) {
	onEachCloud(t, false, func(t *testing.T, s *runner.Shop, _ platform) {
		site := func(version string, keys ...string) string {
			return s.Service("site", version, append(keys, "env: { API: 'https://"+version+".example.com/api' }")...)
		}
		for _, version := range []string{"v1", "v2", "crash", "v3"} {
			s.Run(s.Merge(site(version), s.Service("cart", strings.Replace(version, "crash", "v2", 1))), tst)
		}
		push := s.Merge(site("v3", "before: ['exit 1']", "after: ['exit 1']"), s.Service("cart", "v3"))
		s.World.TakeCalls()
		_, text := onLaptop(s, 1, "rollback deploy/tst.yaml --set site=crash"+shared)
		s.ExpectText(text, "no-previous", "evolve-deploy history")
		s.ExpectNoWrites()

		result, _ := onLaptop(s, 0, "rollback deploy/tst.yaml --set site=v1"+shared)
		s.ExpectServing("site", "v1")
		s.ExpectServing("cart", "v3")
		const api = "https://v1.example.com/api"
		if got := s.Cloud.Inspect("site").Env["API"]; got != api || result.Record[result.Targets[0].Address].Literals["API"]+result.Record[result.Targets[1].Address].Literals["API"] != api {
			t.Errorf("API is %q, and the record %+v", got, result.Record)
		}
		s.Run(push, drift).Expect(0, deploy.Unchanged)
		s.ExpectText(s.Run(push, tst).Expect(1, deploy.Refused).Summary, "v3 was rolled back")
		if result, _ := onLaptop(s, 0, "rollback deploy/tst.yaml --set site=v1"+shared); result.Outcome != deploy.Unchanged {
			t.Errorf("the same rollback again is %s", result.Outcome)
		}

		s.Run(s.Say(s.Propose(githubsim.Pull{Branch: "topic"}), "/deploy rollback tst cart=v1"), byComment).Expect(0, deploy.Released)
		s.ExpectServing("cart", "v1")
	})
}

func TestRepositoriesShareOneRecord(t *testing.T) {
	platforms["aws"].test(t, false, func(t *testing.T, s *runner.Shop) {
		s.Create(sim.Resource{Type: platforms["aws"].service, Name: "search"})
		s.Commit("search/tst.yaml", s.Config(s.Service("search", "v2")))
		push := s.Merge(s.Service("site", "v1"), s.Service("cart", "v2"))
		s.Run(push, tst)
		s.Run(push, join(tst, with{"set": "site=v2"})).Expect(0, deploy.Released)

		elsewhere := push
		elsewhere.SHA, s.Env["GITHUB_REPOSITORY"] = strings.Repeat("5", 40), "acme/search"
		inputs := with{"config": "search/tst.yaml", "record-repository": githubsim.Repository, "github-token": githubsim.AppToken, "comment": "never"}
		if step := s.Run(elsewhere, inputs).Expect(0, deploy.Released); len(step.Issued("warning")) > 0 {
			t.Errorf("it warns: %+v", step.Commands)
		}
		killed := s.Start(elsewhere, join(inputs, with{"set": "search=v3"}))
		time.Sleep(rollout / 2)
		inprocess.KillStep(s, killed)
		killed.Post(with{"record-repository": ""})
		s.ExpectDeployments("in_progress success", "in_progress success", "in_progress success", "in_progress failure")
		s.World.TakeCalls()
		expectUnavailable(s, s.Run(elsewhere, join(inputs, with{"record-repository": "acme/absent"})))
		delete(s.Env, "GITHUB_REPOSITORY")

		_, text := onLaptop(s, 0, "history deploy/tst.yaml"+shared)
		s.ExpectText(text, "ecs/search", "/acme/search/actions/runs/")
		// The other repository's release is not this config's last.
		onLaptop(s, 0, "rollback deploy/tst.yaml"+shared)
		s.ExpectServing("site", "v1")
		s.ExpectServing("cart", "v2")
		s.Run(push, drift).Expect(0, deploy.Unchanged)
		onLaptop(s, 0, "drift search/tst.yaml"+shared, "GH_TOKEN=", "GITHUB_TOKEN="+githubsim.PersonalToken)
	})
}

func TestARecordRepositoryThatCannotBeUsedStopsTheRun(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		push := s.Merge(s.Service("site", "v2"))
		for _, c := range []struct{ repository, variable, want string }{
			{"acme/shop", "GH_TOKEN=", "set GH_TOKEN"},
			{"acme/shop", "GH_TOKEN=expired-token", "Bad credentials"},
			{"acme/absent", "", "check its name"},
			{"shop", "", "give OWNER/REPO"},
			{"acme/..", "", "give OWNER/REPO"},
			{"https://github.com/acme/shop", "", "give OWNER/REPO"},
		} {
			_, text := onLaptop(s, 1, "apply deploy/tst.yaml --record-repository "+c.repository, c.variable)
			s.ExpectText(text, c.want)
		}
		s.ExpectText(s.Run(push, join(tst, with{"record-repository": "shop"})).Expect(1, deploy.Failed).Summary, "OWNER/REPO")
		s.ExpectText(s.Run(push, join(tst, with{"record-repository": "acme/shop", "deployments": "false"})).Expect(1, deploy.Failed).Summary, "turns off")
		_, text := onLaptop(s, 1, "history deploy/tst.yaml")
		s.ExpectText(text, "--record-repository")
		s.ExpectNoWrites()
	})
}

func TestStatusShowsTheLastReleaseAndEnvironmentsSideBySide(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		s.Commit("deploy/prd.yaml", s.Config(s.Service("cart", "v3")))
		push := s.Merge(s.Service("site", "v2"))
		push.Actor = "ann"
		when := time.Now().UTC().Format("2006-01-02 15:04 UTC")
		s.Run(push, tst)
		time.Sleep(time.Hour)
		push = s.Merge(s.Service("site", "v2", "env: { LEVEL: debug }", "before: ['exit 1']"))
		s.Run(push, tst).Expect(1, deploy.Failed)
		onLaptop(s, 0, "apply deploy/prd.yaml"+shared)
		s.ExpectText(s.Run(push, join(tst, with{"command": "status"})).Summary, "Last release", when+" by `ann`")

		result, text := onLaptop(s, 0, "status deploy/tst.yaml deploy/prd.yaml"+shared)
		t.Log("\n" + text)
		s.ExpectText(strings.Join(strings.Fields(text), " "), "SERVICE TST PRD site v2; "+when+" by ann – cart – v3;", "by machine-user")
		if len(result.Environments) != 2 || result.Environments[1].Targets[0].Live != "v3" {
			t.Errorf("the result is %+v", result)
		}
		_, text = onLaptop(s, 1, "status deploy/tst.yaml deploy/acc.yaml")
		s.ExpectText(text, "acc: ", "v2")
	})
}

func TestSharingTheRecordHidesTheSameSecrets(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		s.Merge(s.Service("site", "v2", "before: ['echo got $MY_TOKEN, {{.api_key}} and $GH_TOKEN; exit 1']"))
		result, text := onLaptop(s, 1, "apply deploy/tst.yaml --var api_key=hunter2-two"+shared, "MY_TOKEN=hunter2-one")
		s.ExpectText(result.Hooks[0].Output, "got ***, *** and ***")
		if strings.Contains(text, "hunter2") {
			t.Errorf("it wrote:\n%s", text)
		}
	})
}
