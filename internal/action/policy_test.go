package action_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/githubsim"
	"github.com/org/evolve-deploy/internal/testing/runner"
	"github.com/org/evolve-deploy/internal/testing/testfile"
)

// The fake clock starts on Saturday 1 January 2000.
const frozenWeekend = "policy: { freeze: [{ from: Fri 16:00, until: Mon 08:00, zone: Europe/Amsterdam, reason: the weekend }] }\n"

// expectRefusal runs a step that must be refused with one code, and write nothing.
func expectRefusal(s *runner.Shop, event githubsim.Event, inputs with, code deploy.Code, texts ...string) *runner.Step {
	s.T.Helper()
	s.World.TakeCalls()
	step := s.Run(event, inputs).Expect(1, deploy.Refused)
	refusals := step.Result().Refusals
	if len(refusals) != 1 || refusals[0].Code != code {
		s.T.Fatalf("the refusals are %+v, want %s", refusals, code)
	}
	s.ExpectText(refusals[0].Problem+" "+refusals[0].Fix, texts...)
	s.ExpectNoWrites()
	return step
}

func TestAFreezeHoldsAcrossAChangeOfDaylightSavingTime(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		s.Merge(s.Service("site", "v2"), frozenWeekend)
		at := func(day, hour, minute int) githubsim.Event {
			time.Sleep(time.Until(time.Date(2000, time.March, day, hour, minute, 0, 0, time.UTC)))
			return s.GitHub.PushEvent("refs/heads/main", false)
		}
		s.Run(at(24, 14, 55), tst).Expect(0, deploy.Released) // 15:55 in winter time
		const end = "until Mon 2000-03-27 08:00 Europe/Amsterdam: the weekend"
		next := join(tst, with{"set": "site=v3"})
		expectRefusal(s, at(24, 15, 0), next, deploy.Frozen, end)
		expectRefusal(s, at(26, 1, 30), next, deploy.Frozen, end)
		expectRefusal(s, at(27, 5, 59), next, deploy.Frozen, end)
		s.Run(at(27, 6, 0), next).Expect(0, deploy.Released) // 08:00 in summer time
	})
}

func labelOf(step *runner.Step, version string) string {
	sides := step.Result().Targets[0].Sides
	return sides[slices.IndexFunc(sides, func(side deploy.SideResult) bool { return side.Version == version })].Label
}

func TestARuleStopsOnlyWhatGoesForward(t *testing.T) {
	for code, rule := range map[deploy.Code]string{deploy.Frozen: frozenWeekend, deploy.Held: "", deploy.UpstreamMissing: "policy: { upstream: { environment: acc } }\n"} {
		t.Run(string(code), func(t *testing.T) {
			platforms["gcp"].test(t, true, func(t *testing.T, s *runner.Shop) {
				site := s.Service("site", "v2", "strategy: { type: blue-green }")
				s.Commit("deploy/acc.yaml", s.Config(site))
				s.Run(s.Merge(site), tst).Expect(0, deploy.Released)
				push, v3 := s.Merge(site, rule), with{"set": "site=v3"}
				if code == deploy.Held {
					s.Run(push, command("hold", with{"reason": "an incident"})).Expect(0, deploy.Recorded)
				}
				s.Run(push, tst).Expect(0, deploy.Unchanged)
				s.Run(push, command("restart")).Expect(0, deploy.Restarted)
				expectRefusal(s, push, command("apply", v3), code, "--override-policy")
				expectRefusal(s, push, command("stage", v3), code)
				plan := s.Run(push, command("diff", v3)).Expect(0, deploy.Planned)
				if s.ExpectText(plan.Summary, "would be refused ("+string(code)+")"); len(plan.Result().Blocked) != 1 {
					t.Errorf("the plan is blocked by %+v", plan.Result().Blocked)
				}

				s.Run(push, command("stage", v3, with{"override-policy": "false"})).Expect(1, deploy.Failed)
				override := with{"override-policy": "fixes the\ncheckout"}
				staged := s.Run(push, command("stage", v3, override)).Expect(0, deploy.Staged)
				s.ExpectText(staged.Summary, "overridden: fixes the checkout", "Overridden ("+string(code)+")")
				expectRefusal(s, push, command("promote"), code)
				expectRefusal(s, push, command("traffic", with{"to": labelOf(staged, "v3")}), code)
				s.Run(push, command("abort")).Expect(0, deploy.Unchanged)

				s.Run(push, command("apply", override, with{"set": "site=crash"})).Expect(1, deploy.Failed)
				s.ExpectServing("site", "v2")
				released := s.Run(push, command("apply", v3, override)).Expect(0, deploy.Released)
				s.Run(push, command("traffic", with{"to": labelOf(released, "v2"), "dry-run": "true"})).Expect(0, deploy.Planned)
				back := s.Run(push, rollback).Expect(0, deploy.Released)
				s.ExpectServing("site", "v2")
				expectRefusal(s, push, command("apply", v3, with{"overwrite-drift": "true"}), code)
				expectRefusal(s, push, command("traffic", with{"to": labelOf(back, "v3")}), code)
				s.ExpectText(s.Run(push, command("history")).Summary, "policy overridden: fixes the checkout")
			})
		})
	}
}

func TestAHoldByCommentTellsWhoWhenAndWhy(t *testing.T) {
	platforms["aws"].test(t, false, func(t *testing.T, s *runner.Shop) {
		push := s.Merge(s.Service("site", "v2"))
		merged := s.Propose(githubsim.Pull{Branch: "done", MergedAs: push.SHA})
		s.Run(s.Say(merged, "/deploy unhold tst"), byComment).Expect(0, deploy.Unchanged)
		s.Run(s.Say(merged, "/deploy hold tst"), byComment).Expect(1, deploy.Refused)
		s.Run(s.Say(merged, "/deploy hold tst --dry-run"), byComment).Expect(1, deploy.Failed)
		s.Run(push, command("hold", with{"reason": "why", "dry-run": "true"})).Expect(1, deploy.Refused)
		s.Run(push, command("hold", with{"reason": "why", "only": "site"})).Expect(1, deploy.Refused)
		s.Run(push, command("hold", with{"reason": strings.Repeat("long ", 200)})).Expect(1, deploy.Failed)
		s.Run(push, command("hold", with{"reason": "why", "deployments": "false"})).Expect(1, deploy.Failed)
		s.ExpectDeployments()

		const reason = "it's down | ask @everyone <b>now</b> ::error::x=y"
		s.Run(s.Say(merged, "/deploy hold tst "+reason+"\nthanks"), byComment).Expect(0, deploy.Recorded)
		s.ExpectText(s.LastComment(merged), "Held tst")
		for range 1001 { // more than the record reads
			s.GitHub.AddDeployment(githubsim.Deployment{Task: "evolve-deploy", Environment: "tst", Payload: json.RawMessage(`{"schema":1,"cloud":"another"}`)})
		}
		refused := expectRefusal(s, push, tst, deploy.Held, "by maintainer since Sat 2000-01-01 00:00", reason, "evolve-deploy unhold")
		for _, step := range []*runner.Step{refused, s.Run(push, command("status")), s.Run(push, command("history"))} {
			s.ExpectText(step.Summary, "maintainer", `down \| ask`)
			if strings.Contains(step.Summary, "<b>") || strings.Contains(step.Summary, "@everyone") {
				t.Errorf("the reason is not text:\n%s", step.Summary)
			}
		}
		open := s.Propose(githubsim.Pull{Branch: "topic"})
		expectRefusal(s, s.Say(open, "/deploy tst site=v2"), byComment, deploy.Held)
		s.ExpectText(s.LastComment(open), "`/deploy unhold tst`")
		onLaptop(s, 1, "apply deploy/tst.yaml"+shared)
		onLaptop(s, 0, "unhold deploy/tst.yaml"+shared)
		s.Run(push, tst).Expect(0, deploy.Released)
		result, _ := onLaptop(s, 0, "history deploy/tst.yaml"+shared)
		if expectHistory(t, deploy.Result{History: result.History[1:]}, "machine-user unhold recorded", "maintainer hold recorded"); result.History[2].Reason != reason {
			t.Errorf("the reason is %q", result.History[2].Reason)
		}
	})
}

func TestAHoldOutlastsARunThatOverlapsIt(t *testing.T) {
	for name, store := range map[string]string{"deployments": shared, "result file": " --baseline result.json"} {
		t.Run(name, func(t *testing.T) {
			inShop(t, func(t *testing.T, s *runner.Shop) {
				s.Merge(s.Service("site", "v2"))
				released := make(chan deploy.Result)
				go func() {
					defer close(released)
					result, _ := onLaptop(s, 0, "apply deploy/tst.yaml"+store)
					released <- result
				}()
				time.Sleep(rollout / 2)
				onLaptop(s, 0, "hold deploy/tst.yaml --reason incident"+store, "USER=ann")
				if result := <-released; result.Outcome != deploy.Released {
					t.Fatalf("the release that had begun is %s", result.Outcome)
				}
				onLaptop(s, 0, "rollback deploy/tst.yaml"+store)
				s.ExpectServing("site", "v1")
				for code, line := range []string{"status", "apply --set site=v3"} {
					_, text := onLaptop(s, code, line+" deploy/tst.yaml"+store)
					s.ExpectText(text, "tst is held by", "incident")
				}
				_, text := onLaptop(s, 0, "history deploy/tst.yaml"+store)
				s.ExpectText(text, "incident", "rollback", "apply")
				onLaptop(s, 0, "unhold deploy/tst.yaml"+store)
				_, text = onLaptop(s, 1, "apply deploy/tst.yaml"+store)
				s.ExpectText(text, "v2 was rolled back")
				onLaptop(s, 0, "apply deploy/tst.yaml --set site=v3"+store)
			})
		})
	}
}

func TestTheActionsResultFilePassesAHoldOn(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		push := s.Merge(s.Service("site", "v2"))
		onLaptop(s, 0, "hold deploy/tst.yaml --reason incident --baseline result.json")
		baseline := "result.json"
		for range 2 {
			step := s.Start(push, join(command("apply"), with{"deployments": "false", "baseline": baseline})).Wait()
			s.ExpectText(step.Summary, "tst is held", "incident")
			baseline = step.Outputs["result-file"]
		}
		s.ExpectServing("site", "v1")
	})
}

func TestAHoldThatCannotBeReadOrWrittenIsNotTakenForNone(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		push, hold := s.Merge(s.Service("site", "v2")), command("hold", with{"reason": "an incident"})
		s.GitHub.Grant("contents: read", "deployments: read")
		expectRefusal(s, push, hold, deploy.RecordUnavailable, "deployments: write")
		s.GitHub.Grant("contents: read", "deployments: write", "pull-requests: write")
		spoil(s, sim.LoseReply, "CreateDeployment")
		s.Run(push, hold).Expect(0, deploy.Recorded)
		s.ExpectDeployments("")

		s.GitHub.Intercept(func(r githubsim.Request) sim.Fault {
			if strings.Contains(r.URL, "hold") {
				return sim.Fail
			}
			return sim.NoFault
		})
		expectRefusal(s, push, tst, deploy.RecordUnavailable, "whether tst is held")
		expectRefusal(s, push, command("unhold"), deploy.RecordUnavailable)
		s.ExpectText(s.Run(push, join(tst, with{"override-policy": "a fix"})).Expect(0, deploy.Released).Summary, "is held is unknown")
		s.Run(push, rollback).Expect(0, deploy.Released)
	})
}

func TestAVersionSoaksUpstreamFirst(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		// In acc, the service site is the resource cart.
		s.Commit("deploy/acc.yaml", s.Config(strings.Replace(s.Service("cart", "v1", "name: cart"), "cart:", "site:", 1)))
		const rule = "policy: { upstream: { environment: acc, soak: 2h } }\n"
		push := s.Merge(s.Service("site", "v1", "env: { LEVEL: debug }"), rule)
		s.Run(push, tst).Expect(0, deploy.Released)
		in := func(environment, version string) with {
			return with{"environment": environment, "set": "site=" + version}
		}
		acc := func(version string) { s.Run(push, in("acc", version)).Expect(0, deploy.Released) }

		expectRefusal(s, push, in("tst", "v2"), deploy.UpstreamMissing, "site v2 has not been released to acc")
		s.Run(push, in("acc", "crash")).Expect(1, deploy.Failed)
		time.Sleep(3 * time.Hour)
		expectRefusal(s, push, in("tst", "crash"), deploy.UpstreamMissing, "has not been released")

		acc("v2")
		ready := time.Now().Add(2 * time.Hour).UTC().Truncate(time.Second)
		time.Sleep(2*time.Hour - rollout/2)
		expectRefusal(s, push, in("tst", "v2"), deploy.UpstreamMissing, "it can go from "+ready.Format("Mon 2006-01-02 15:04"))
		time.Sleep(time.Until(ready))
		s.Run(push, in("tst", "v2")).Expect(0, deploy.Released)

		acc("v3")
		time.Sleep(time.Hour)
		acc("v1")
		time.Sleep(3 * time.Hour)
		expectRefusal(s, push, in("tst", "v3"), deploy.UpstreamMissing, "was replaced in acc after 1h")
		s.Run(push, with{"environment": "acc", "command": "rollback"}).Expect(0, deploy.Released)
		expectRefusal(s, push, in("tst", "v1"), deploy.UpstreamMissing, "was rolled back in acc")
		time.Sleep(2 * time.Hour)
		acc("v2") // v3 has stayed long enough, and need not stay for ever
		s.Run(push, in("tst", "v3")).Expect(0, deploy.Released)

		expectRefusal(s, push, join(in("tst", "v2"), with{"deployments": "false"}), deploy.UpstreamMissing, "--record-repository")
		push = s.Merge(s.Service("cart", "v3"), rule)
		expectRefusal(s, push, join(tst, with{"overwrite-drift": "true"}), deploy.UpstreamMissing, "no such service")
		push = s.Merge(s.Service("site", "v2", "env: { LEVEL: debug }"), strings.Replace(rule, "acc", "uat", 1))
		expectRefusal(s, push, tst, deploy.UpstreamMissing, "uat.yaml")
	})
}

func TestEachServiceSoaksByItself(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		there := func(name, version string) string {
			return strings.Replace(s.Service(name+"-acc", version, "name: "+name+"-acc"), name+"-acc:", name+":", 1)
		}
		for _, name := range []string{"site-acc", "cart-acc"} {
			s.Create(sim.Resource{Type: platforms["aws"].service, Name: name})
		}
		s.Cloud.Hotfix("cart-acc", "v3", nil) // it was there before the first recorded run
		time.Sleep(2 * rollout)
		s.Commit("deploy/acc.yaml", s.Config(there("site", "v1"), there("cart", "v3")))
		push := s.Merge(s.Service("site", "v2"), s.Service("cart", "v3"), "policy: { upstream: { environment: acc, soak: 2h } }\n")
		s.Run(push, with{"environment": "acc"}).Expect(0, deploy.Unchanged)
		time.Sleep(3 * time.Hour)
		expectRefusal(s, push, tst, deploy.UpstreamMissing, "site v2 has not been released")
		s.Run(push, with{"environment": "acc", "set": "site=v2"}).Expect(0, deploy.Released)
		for i := range 8 { // so many that their statuses are read in a batch
			s.Run(push, with{"environment": "acc", "only": "cart", "set": "cart=" + []string{"v1", "v3"}[i%2]}).Expect(0, deploy.Released)
		}
		expectRefusal(s, push, tst, deploy.UpstreamMissing, "site v2 has not yet stayed")
		time.Sleep(2 * time.Hour)
		onLaptop(s, 0, "apply deploy/tst.yaml"+shared)
	})
}

func TestACommentNeedsWhatThePolicyAsksOfItsPullRequest(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		setRule := func(key string) { s.Merge(s.Service("site", "v1"), "policy: { comments: { "+key+": true } }\n") }
		setRule("approved")
		pull := s.Propose(githubsim.Pull{Branch: "topic"}, s.Service("site", "v2")) // it drops the policy
		refused := func(comment string, texts ...string) {
			t.Helper()
			expectRefusal(s, s.Say(pull, comment), byComment, deploy.NotAllowed, texts...)
		}
		released := func(version string) {
			t.Helper()
			s.Run(s.Say(pull, "/deploy tst site="+version), byComment).Expect(0, deploy.Released)
		}
		s.GitHub.SetRole("ann", "write")
		s.GitHub.SetRole("bob", "admin")
		s.GitHub.SetRole("visitor", "read")
		s.GitHub.Review(pull, "visitor", "APPROVED")
		refused("/deploy tst", "no review approves")
		refused("/deploy restart tst --only site", "no review approves")
		refused("/deploy tst --override-policy urgent", "cannot override")
		expectRefusal(s, s.Say(pull, "/deploy tst"), join(byComment, with{"override-policy": "urgent"}), deploy.NotAllowed, "no review approves")
		s.ExpectText(s.Run(s.Say(pull, "/deploy plan tst"), byComment).Expect(0, deploy.Planned).Summary, "would be refused (not-allowed)")
		testfile.Write(t, filepath.Join(s.Workspace, "deploy/tst.yaml"), s.Config(s.Service("site", "v2")))
		refused("/deploy tst", "no review approves")

		s.GitHub.Review(pull, "ann", "APPROVED")
		s.GitHub.Push("topic", map[string]string{"more": "work"}, time.Now().Add(-time.Second))
		refused("/deploy tst", "ann approved")
		s.GitHub.Review(pull, "ann", "APPROVED")
		s.GitHub.Review(pull, "ann", "COMMENTED")
		s.GitHub.Review(pull, "bob", "CHANGES_REQUESTED")
		refused("/deploy tst", "bob has asked for changes")
		s.GitHub.Review(pull, "bob", "DISMISSED")
		released("v2")

		setRule("checks")
		refused("/deploy tst site=v3", "checks: read")
		s.GitHub.Grant("contents: read", "pull-requests: write", "deployments: write", "checks: read", "statuses: read")
		refused("/deploy tst site=v3", "no check has reported")
		for i := range 100 {
			s.GitHub.SetCheckRun("topic", strings.Repeat("a", i+1), "skipped")
		}
		s.GitHub.SetCheckRun("topic", "test", "in_progress")
		s.GitHub.SetCommitStatus("topic", "scan", "failure")
		refused("/deploy tst site=v3", "test (in_progress), scan (failure)")
		s.GitHub.SetCheckRun("topic", "test", "success")
		s.GitHub.SetCommitStatus("topic", "scan", "success")
		released("v3")

		setRule("up_to_date")
		refused("/deploy tst site=v1", "lacks 2 of the commits of main")
		s.Run(s.Say(pull, "/deploy rollback tst --only site"), byComment).Expect(0, deploy.Released)
		pull = s.Propose(githubsim.Pull{Branch: "rebased"}, s.Service("site", "v1"))
		released("v1")
	})
}
