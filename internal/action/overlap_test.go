package action_test

import (
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/azuresim"
	"github.com/org/evolve-deploy/internal/sim/githubsim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/inprocess"
	"github.com/org/evolve-deploy/internal/testing/runner"
)

// A run is held at each of its calls to GitHub in turn, while another does all its work.
func TestOverlappingRunsKeepTheWinnersEntry(t *testing.T) {
	const callsOfARelease = 12
	for _, other := range []string{"v3", "crash"} {
		for held := int32(1); held <= callsOfARelease; held++ {
			t.Run(fmt.Sprintf("%s during call %d", other, held), func(t *testing.T) {
				t.Parallel()
				inShop(t, func(t *testing.T, s *runner.Shop) {
					push, quiet := s.Merge(s.Service("site", "v1")), join(tst, with{"comment": "never"})
					s.Run(push, quiet)
					var calls atomic.Int32
					s.GitHub.Intercept(func(githubsim.Request) sim.Fault {
						if calls.Add(1) == held {
							return githubsim.SecondaryLimit // holds it for a minute
						}
						return sim.NoFault
					})
					s.NewJob()
					first := s.Start(push, join(quiet, with{"set": "site=v2"}))
					time.Sleep(time.Second)
					if calls.Load() < held { // the call comes after its rollout
						time.Sleep(rollout + 5*time.Second)
					}
					calls.Add(callsOfARelease)
					s.Run(push, join(quiet, with{"set": "site=" + other}))
					first.Wait()
					time.Sleep(2 * rollout)

					s.Run(push, drift).Expect(0, deploy.Unchanged)
					entry := s.Run(push, join(quiet, with{"set": "site=missing"})).Result().Record["ecs/site"]
					if s.ExpectServing("site", entry.Version); !entry.Settled() {
						t.Errorf("the entry is %+v", entry)
					}
				})
			})
		}
	}
}

func TestALaterRunThatFailsLeavesTheRecordToTheRunThatGoesOn(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		s.Commit("failing/tst.yaml", s.Config(s.Service("site", "v3", "before: ['exit 1']")))
		push := s.Merge(s.Service("site", "v2"))
		var once atomic.Bool
		s.GitHub.Intercept(func(r githubsim.Request) sim.Fault {
			if r.Op == "CreateStatus" && !once.Swap(true) {
				return githubsim.SecondaryLimit
			}
			return sim.NoFault
		})
		first := s.Start(push, tst)
		time.Sleep(5 * time.Second)
		s.Run(push, with{"config": "failing/tst.yaml"}).Expect(1, deploy.Failed) // the newer deployment, on v1
		first.Wait().Expect(0, deploy.Released)
		s.Run(push, drift).Expect(0, deploy.Unchanged)
		s.Run(push, rollback).Expect(0, deploy.Released)
	})
}

func TestAPromoteIsBoundToItsOwnStage(t *testing.T) {
	stage, promote := join(tst, with{"command": "stage"}), join(tst, with{"command": "promote"})
	for _, cloud := range []string{"gcp", "azure"} { // ECS refuses to stage over a stage
		t.Run(cloud+"/workflow run", func(t *testing.T) {
			platforms[cloud].test(t, true, func(t *testing.T, s *runner.Shop) {
				ann := s.Merge(s.Service("site", "v1", "strategy: { type: blue-green }"))
				bob := ann
				ann.Actor, bob.Actor = "ann", "bob"
				s.Run(ann, join(stage, with{"set": "site=v2"})).Expect(0, deploy.Staged)
				annsRun := s.RunID
				warnings := s.Run(bob, join(stage, with{"set": "site=v3"})).Expect(0, deploy.Staged).Result().Warnings
				s.ExpectText(fmt.Sprint(warnings), "v3 takes the place of the staged v2", "by ann", fmt.Sprintf("/actions/runs/%d", annsRun))

				s.RunID = annsRun
				s.ExpectText(fmt.Sprint(s.Start(ann, promote).Wait().Expect(1, deploy.Refused).Result().Refusals), "v2 is not staged", "by bob")
				s.RunID = annsRun + 1
				s.Start(bob, promote).Wait().Expect(0, deploy.Released)
				s.ExpectServing("site", "v3")
			})
		})
	}
	t.Run("pull request", func(t *testing.T) {
		platforms["gcp"].test(t, true, func(t *testing.T, s *runner.Shop) {
			site := s.Service("site", "v1", "strategy: { type: blue-green }")
			push := s.Merge(site)
			first, second := s.Propose(githubsim.Pull{Branch: "first"}, site), s.Propose(githubsim.Pull{Branch: "second"}, site)
			s.Run(s.Say(first, "/deploy stage tst site=v2"), byComment).Expect(0, deploy.Staged)
			warnings := s.Run(s.Say(second, "/deploy stage tst site=v3"), byComment).Expect(0, deploy.Staged).Result().Warnings
			s.ExpectText(fmt.Sprint(warnings), "by maintainer", fmt.Sprintf("/pull/%d", first))
			s.Run(s.Say(first, "/deploy promote tst --only site"), byComment).Expect(1, deploy.Refused)
			s.ExpectText(s.LastComment(first), "nothing-staged", "v2 is not staged")
			s.Run(push, promote).Expect(0, deploy.Released) // a run that staged nothing promotes what is staged
			s.ExpectServing("site", "v3")
		})
	})
}

func TestAnAbortIsBoundToItsOwnStage(t *testing.T) {
	for _, cloud := range []string{"gcp", "azure"} { // ECS refuses to stage over a stage
		t.Run(cloud+"/workflow run", func(t *testing.T) {
			platforms[cloud].test(t, true, func(t *testing.T, s *runner.Shop) {
				s.Create(sim.Resource{Type: platforms[cloud].service, Name: "api"})
				s.Create(sim.Resource{Type: platforms[cloud].service, Name: "mail"})
				ann := s.Merge(s.Service("site", "v1", blueGreen, "depends_on: [api]"), s.Service("api", "v1"), s.Service("mail", "v1"))
				bob := ann
				ann.Actor, bob.Actor = "ann", "bob"
				s.Run(ann, join(command("stage"), with{"set": "site=v2"})).Expect(0, deploy.Staged)
				annsRun := s.RunID
				s.Run(bob, join(command("stage"), with{"set": "site=v3,api=v3,mail=v3"})).Expect(0, deploy.Staged)

				s.RunID = annsRun
				s.Start(ann, command("promote")).Wait().Expect(1, deploy.Refused)
				s.World.TakeCalls()
				abort := s.Start(ann, command("abort")).Wait().Expect(0, deploy.Unchanged)
				s.ExpectText(abort.Summary, "site is left alone", "v3 (staged by bob", "--set site=v3", "mail is left alone")
				s.ExpectNoWrites()

				s.RunID = annsRun + 1
				s.Run(bob, command("promote")).Expect(0, deploy.Released) // a new run, which has only the record to go by
				for _, service := range []string{"site", "api", "mail"} {
					s.ExpectServing(service, "v3")
				}
			})
		})
	}
	t.Run("pull request", func(t *testing.T) {
		platforms["gcp"].test(t, true, func(t *testing.T, s *runner.Shop) {
			s.Create(sim.Resource{Type: platforms["gcp"].service, Name: "api", Staged: true})
			services := []string{s.Service("site", "v1", blueGreen), s.Service("api", "v1", blueGreen)}
			push := s.Merge(services...)
			first, second := s.Propose(githubsim.Pull{Branch: "first"}, services...), s.Propose(githubsim.Pull{Branch: "second"}, services...)
			takesBack := func(event githubsim.Event, inputs with, want ...string) {
				t.Helper()
				var restored []string
				for _, target := range s.Run(event, inputs).Expect(0, deploy.Unchanged).Result().Targets {
					if target.Outcome == deploy.Restored {
						restored = append(restored, target.Service+" "+target.To)
					}
				}
				if !slices.Equal(restored, want) {
					t.Errorf("it took back %q, want %q", restored, want)
				}
			}
			stageSecond := func() { s.Run(s.Say(second, "/deploy stage tst site=v3"), byComment).Expect(0, deploy.Staged) }
			s.Run(s.Say(first, "/deploy stage tst site=v2 api=v2"), byComment).Expect(0, deploy.Staged)
			stageSecond()
			takesBack(s.Say(first, "/deploy abort tst --only site,api"), byComment, "api v2")
			s.ExpectText(s.LastComment(first), "site is left alone", "/deploy abort tst site=v3")
			takesBack(s.Say(first, "/deploy abort tst site=v3"), byComment, "site v3")
			stageSecond()
			takesBack(s.Say(first, "/deploy abort tst --only site"), byComment)
			takesBack(push, command("abort"), "site v3") // a run that staged nothing takes back what is staged
		})
	})
}

func TestAnAbortTakesBackAKilledReleaseOfThePullRequestThatOnceStaged(t *testing.T) {
	platforms["gcp"].test(t, true, func(t *testing.T, s *runner.Shop) {
		site := s.Service("site", "v1", "strategy: { type: canary, steps: [10], watch: { for: 10m } }")
		s.Merge(site)
		pull := s.Propose(githubsim.Pull{Branch: "mine"}, site)
		s.Run(s.Say(pull, "/deploy stage tst site=v2"), byComment).Expect(0, deploy.Staged)
		s.NewJob()
		release := s.Start(s.Say(pull, "/deploy tst site=v3"), byComment)
		time.Sleep(5 * time.Minute)
		inprocess.KillStep(s, release)
		if serving := s.Cloud.Inspect("site").Serving; serving["v3"] != 10 {
			t.Fatalf("%v serves", serving)
		}
		s.Run(s.Say(pull, "/deploy abort tst --only site"), byComment).Expect(0, deploy.Unchanged)
		s.ExpectServing("site", "v1")
	})
}

func TestAStageWithNothingToDoBindsItsPromote(t *testing.T) {
	for cloud, platform := range platforms {
		for _, order := range [][]string{{"live", "new"}, {"new", "live"}} {
			t.Run(fmt.Sprint(cloud, "/", order[0], " first"), func(t *testing.T) {
				platform.test(t, true, func(t *testing.T, s *runner.Shop) {
					site := s.Service("site", "v1", "strategy: { type: blue-green }")
					push := s.Merge(site)
					s.Run(push, join(tst, with{"set": "site=v2"})).Expect(0, deploy.Released)
					pulls := map[string]int{"live": s.Propose(githubsim.Pull{Branch: "live"}, site), "new": s.Propose(githubsim.Pull{Branch: "new"}, site)}
					for _, pull := range order {
						if pull == "live" {
							s.Run(s.Say(pulls[pull], "/deploy stage tst site=v2"), byComment).Expect(0, deploy.Unchanged)
						} else {
							s.Run(s.Say(pulls[pull], "/deploy stage tst site=v3"), byComment).Expect(0, deploy.Staged)
						}
					}
					s.Run(s.Say(pulls["live"], "/deploy promote tst --only site"), byComment).Expect(1, deploy.Refused)
					s.ExpectText(s.LastComment(pulls["live"]), "nothing-staged", "v2 is not staged")
					s.Run(s.Say(pulls["new"], "/deploy promote tst --only site"), byComment).Expect(0, deploy.Released)
					s.ExpectServing("site", "v3")
				})
			})
		}
	}
}

// Bob stages v3. Ann's stage finds its v2 live, so her promote must not ship his, nor her abort remove it.
func TestAResultFileBindsAStageWithNothingToDo(t *testing.T) {
	const ann, bob = 101, 102
	for name, connect := range map[string]func(*runner.Shop, githubsim.Event) func(id, code int, command, set string) string{
		"command line": func(s *runner.Shop, _ githubsim.Event) func(int, int, string, string) string {
			return func(id, code int, command, set string) string {
				if set != "" {
					set = " --set " + set
				}
				_, text := onLaptop(s, code, command+" deploy/tst.yaml --baseline result.json"+set,
					"GITHUB_SERVER_URL=https://github.com", "GITHUB_REPOSITORY=acme/shop", fmt.Sprint("GITHUB_RUN_ID=", id))
				return text
			}
		},
		"action": func(s *runner.Shop, push githubsim.Event) func(int, int, string, string) string {
			var last string
			return func(id, code int, name, set string) string {
				s.RunID = id
				step := s.Start(push, join(command(name), with{"set": set, "deployments": "false", "baseline": last})).Wait()
				if last = step.Outputs["result-file"]; step.Code != code {
					s.T.Fatalf("%s exited with %d, want %d\n%s", name, step.Code, code, step.Log)
				}
				return step.Summary
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			platforms["gcp"].test(t, true, func(t *testing.T, s *runner.Shop) {
				run := connect(s, s.Merge(s.Service("site", "v1", blueGreen)))
				run(bob, 0, "apply", "site=v2")
				run(bob, 0, "stage", "site=v3")
				run(ann, 0, "stage", "site=v2")
				s.ExpectText(run(ann, 1, "promote", ""), "v2 is not staged")
				s.ExpectText(run(ann, 0, "abort", ""), "site is left alone")
				run(bob, 0, "promote", "")
				s.ExpectServing("site", "v3")
			})
		})
	}
}

func TestALaterStageThatFindsAServiceLiveLeavesItsOwnStageToPromote(t *testing.T) {
	platforms["gcp"].test(t, true, func(t *testing.T, s *runner.Shop) {
		site := s.Service("site", "v1", "strategy: { type: blue-green }")
		s.Run(s.Merge(site), join(tst, with{"set": "site=v2"})).Expect(0, deploy.Released)
		pull := s.Propose(githubsim.Pull{Branch: "mine"}, site)
		s.Run(s.Say(pull, "/deploy stage tst site=v3"), byComment).Expect(0, deploy.Staged)
		s.Run(s.Say(pull, "/deploy stage tst site=v2"), byComment).Expect(0, deploy.Unchanged)
		s.Run(s.Say(pull, "/deploy promote tst --only site"), byComment).Expect(0, deploy.Released)
		s.ExpectServing("site", "v3")
	})
}

// Ann's stage finds api live, or releases it for site. Bob then releases api while she waits for an approval.
func TestAPromoteLeavesWhatWasReleasedSinceItsStage(t *testing.T) {
	for name, c := range map[string]struct{ api, strategy, ofSite, set string }{
		"live":        {"${live}", "", "", "site=v2"},
		"fixed":       {"v1", "", "", "site=v2"},
		"blue-green":  {"${live}", blueGreen, "", "site=v2"},
		"depended on": {"${live}", "", "depends_on: [api]", "site=v2,api=v2"},
	} {
		t.Run(name, func(t *testing.T) {
			onEachCloud(t, true, func(t *testing.T, s *runner.Shop, p platform) {
				s.Create(sim.Resource{Type: p.service, Name: "api", Staged: c.strategy == blueGreen})
				push := s.Merge(s.Service("site", "${live}", blueGreen, c.ofSite), s.Service("api", c.api, c.strategy))
				s.Run(push, join(command("stage"), with{"set": c.set})).Expect(0, deploy.Staged)
				annsRun := s.RunID
				s.Run(push, join(tst, with{"only": "api", "set": "api=v3"})).Expect(0, deploy.Released)

				s.RunID = annsRun
				s.ExpectText(s.Start(push, join(command("promote"), with{"only": "api"})).Wait().Expect(1, deploy.Refused).Summary, "nothing-staged", "v3")
				s.ExpectText(s.Start(push, command("promote")).Wait().Expect(0, deploy.Released).Summary, "api is left out", "v3")
				s.ExpectServing("site", "v2")
				s.ExpectServing("api", "v3")
				s.Run(push, drift).Expect(0, deploy.Unchanged)
			})
		})
	}
}

func TestStagingAnotherBuildOfTheSameTagSaysWhoseItReplaces(t *testing.T) {
	platforms["gcp"].test(t, true, func(t *testing.T, s *runner.Shop) {
		ann := s.Merge(s.Service("site", "v2", blueGreen))
		bob := ann
		ann.Actor, bob.Actor = "ann", "bob"
		s.Run(ann, command("stage")).Expect(0, deploy.Staged)
		if warnings := s.Run(ann, command("stage")).Expect(0, deploy.Staged).Result().Warnings; len(warnings) > 0 {
			t.Errorf("a rerun warns %q", warnings)
		}
		s.World.Push("v2")
		s.ExpectText(s.Run(bob, command("stage")).Expect(0, deploy.Staged).Summary, "another revision of v2 takes the place of the staged v2", "by ann")
	})
}

// The second killed run began from the first's unfinished release. No other run writes while the third goes back to that.
func TestAReleaseSettlesWhatKilledRunsLeftPending(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		push := s.Merge(s.Service("site", "${live}"))
		s.Run(push, tst)
		for _, version := range []string{"v2", "v3"} {
			s.NewJob()
			step := s.Start(push, join(tst, with{"set": "site=" + version}))
			time.Sleep(rollout / 2)
			inprocess.KillStep(s, step)
			time.Sleep(5 * rollout)
			s.ExpectServing("site", version)
		}
		s.Run(push, join(tst, with{"set": "site=v2"})).Expect(0, deploy.Released)
		refused := s.Run(push, join(tst, with{"set": "site=missing"})).Result()
		if entry := refused.Record["ecs/site"]; entry.Version != "v2" || !entry.Settled() || entry.Unconfirmed {
			t.Errorf("the entry is %+v", entry)
		}
	})
}

func TestThePostStepOfALaterRunLeavesTheLastReleaseToRollBack(t *testing.T) {
	platforms["gcp"].test(t, true, func(t *testing.T, s *runner.Shop) {
		s.Create(sim.Resource{Type: platforms["gcp"].service, Name: "api"})
		push := s.Merge(s.Service("site", "${live}", "strategy: { type: blue-green, watch: { for: 5m, probes: ['true'] } }"), s.Service("api", "${live}"))
		s.Run(push, join(tst, with{"set": "api=v2"})).Expect(0, deploy.Released)
		s.NewJob()
		first := s.Start(push, join(tst, with{"only": "site", "set": "site=v2"}))
		time.Sleep(time.Minute)
		s.NewJob()
		second := s.Start(push, join(tst, with{"only": "site", "set": "site=v3"}))
		time.Sleep(rollout / 2)
		inprocess.KillStep(s, second)
		second.Post()
		first.Wait().Expect(0, deploy.Released)

		s.Run(push, rollback).Expect(0, deploy.Released)
		s.ExpectServing("site", "v1")
		s.ExpectServing("api", "v2")
	})
}

// The old revision wakes from zero replicas as it gets the traffic back, and takes longer than the run can wait.
func TestAReleaseUndoneBesideAStageIsNoDriftWhileTheOldRevisionStarts(t *testing.T) {
	platforms["azure"].test(t, true, func(t *testing.T, s *runner.Shop) {
		cloud := s.Cloud.(*azuresim.Cloud)
		push := s.Merge(s.Service("site", "${live}", "strategy: { type: blue-green, watch: { for: 5m, probes: ['true'] } }"))
		s.Run(push, tst)
		s.NewJob()
		first := s.Start(push, join(tst, with{"set": "site=v2"}))
		time.Sleep(time.Minute)
		s.Run(push, join(command("stage"), with{"set": "site=v3"})).Expect(0, deploy.Staged)
		s.World.Intercept(func(call sim.Call) sim.Fault {
			if call.Op == "app.Patch" {
				cloud.Report("site", "v1", "Activating")
			}
			return sim.NoFault
		})
		expect.NoError(t, first.Process.Signal(os.Interrupt))
		first.Wait().Expect(1, deploy.Failed)
		cloud.Report("site", "v1", "Running")
		if serving := cloud.Inspect("site").Serving; serving["v1"] != 100 {
			t.Fatalf("%v serves", serving)
		}
		s.Run(push, drift).Expect(0, deploy.Unchanged)
	})
}

// The second run began from a killed release. It ends while a third, which read its entry, has yet to begin.
func TestARunThatFailsLeavesNothingPendingOnAReleaseThatFollowedAKilledOne(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		push := s.Merge(s.Service("site", "${live}", "strategy: { watch: { for: 2m, probes: ['true'] } }"))
		s.Run(push, tst)
		s.NewJob()
		killed := s.Start(push, join(tst, with{"set": "site=v2"}))
		time.Sleep(time.Minute)
		inprocess.KillStep(s, killed)
		s.NewJob()
		second := s.Start(push, join(tst, with{"set": "site=v3"}))
		time.Sleep(2*time.Minute + rollout - 5*time.Second)
		var held atomic.Bool
		s.World.Intercept(func(call sim.Call) sim.Fault {
			if call.Resource == "site" && !held.Swap(true) {
				time.Sleep(14 * time.Second)
			}
			return sim.NoFault
		})
		s.Run(push, join(tst, with{"set": "site=crash"})).Expect(1, deploy.Failed)
		second.Wait().Expect(0, deploy.Released)
		refused := s.Run(push, join(tst, with{"set": "site=missing"})).Result()
		if entry := refused.Record["ecs/site"]; entry.Version != "v3" || !entry.Settled() {
			t.Errorf("the entry is %+v", entry)
		}
	})
}
