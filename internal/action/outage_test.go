package action_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/run"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/githubsim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/inprocess"
	"github.com/org/evolve-deploy/internal/testing/runner"
	"github.com/org/evolve-deploy/internal/testing/short"
	"github.com/org/evolve-deploy/internal/testing/testfile"
)

var (
	rollback = join(tst, with{"command": "rollback"})
	drift    = join(tst, with{"command": "drift"})
	outages  = []sim.Fault{sim.Fail, sim.Throttle, githubsim.SecondaryLimit, githubsim.HourlyLimit, githubsim.Hang}
)

// spoil gives each call of these kinds a fault, or every call if none is named.
func spoil(s *runner.Shop, fault sim.Fault, ops ...string) {
	s.GitHub.Intercept(func(r githubsim.Request) sim.Fault {
		if len(ops) == 0 || slices.Contains(ops, r.Op) {
			return fault
		}
		return sim.NoFault
	})
}

func expectUnavailable(s *runner.Shop, step *runner.Step) {
	s.T.Helper()
	if refusals := step.Expect(1, deploy.Refused).Result().Refusals; len(refusals) != 1 || refusals[0].Code != "record-unavailable" {
		s.T.Fatalf("the refusals are %+v", refusals)
	}
	s.ExpectNoWrites()
}

func TestARecordThatCannotBeReadIsNotTakenForNone(t *testing.T) {
	for _, fault := range outages {
		t.Run(string(fault), func(t *testing.T) {
			inShop(t, func(t *testing.T, s *runner.Shop) {
				push := s.Merge(s.Service("site", "v2"), s.Service("cart", "v1"))
				s.Run(push, tst).Expect(0, deploy.Released)
				s.Cloud.Hotfix("site", "v3", nil)
				time.Sleep(2 * rollout)
				s.World.TakeCalls()
				spoil(s, fault)
				for _, inputs := range []with{tst, rollback, join(tst, with{"command": "diff"}), join(drift, with{"overwrite-drift": "true"})} {
					start := time.Now()
					expectUnavailable(s, s.Run(push, join(inputs, with{"comment": "never"})))
					if took := time.Since(start); took < 100*time.Second || took > 130*time.Second {
						t.Errorf("%v was refused after %s, want about two minutes", inputs, took)
					}
				}
				s.ExpectText(s.Run(push, join(tst, with{"command": "status"})).Expect(0, deploy.Unchanged).Summary, "v3", "without the record")
			})
		})
	}
}

func TestARollbackWithoutTheRecordTakesBackNoOtherService(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		push := s.Merge(s.Service("site", "v1"), s.Service("cart", "v2"))
		s.Run(push, tst).Expect(0, deploy.Released)
		s.Run(push, join(tst, with{"set": "site=v2"})).Expect(0, deploy.Released)
		s.World.TakeCalls()
		spoil(s, sim.Fail)
		step := s.Run(push, rollback)
		s.ExpectServing("cart", "v2")
		expectUnavailable(s, step)
	})
}

func TestDriftWithoutTheRecordFails(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		push := s.Merge(s.Service("site", "v2"))
		s.Run(push, tst).Expect(0, deploy.Released)
		s.World.TakeCalls()
		spoil(s, sim.Fail)
		expectUnavailable(s, s.Run(push, drift))
	})
}

func TestAnOutageThatPassesIsWaitedOut(t *testing.T) {
	for _, fault := range outages {
		inShop(t, func(t *testing.T, s *runner.Shop) {
			push := s.Merge(s.Service("site", "v2"))
			s.Run(push, tst)
			s.Cloud.Hotfix("site", "v3", nil)
			spoil(s, fault)
			time.AfterFunc(80*time.Second, func() { s.GitHub.Intercept(nil) })
			s.ExpectText(s.Run(push, tst).Expect(1, deploy.Refused).Summary, "hotfix-overwrite")
		})
	}
}

func TestTheWaysBackStayOpenInAnOutage(t *testing.T) {
	for _, fault := range outages {
		t.Run(string(fault), func(t *testing.T) {
			platforms["gcp"].test(t, true, func(t *testing.T, s *runner.Shop) {
				push := s.Merge(s.Service("site", "v2", "strategy: { type: blue-green }"), s.Service("cart", "v2"))
				s.Propose(githubsim.Pull{Branch: "topic", MergedAs: push.SHA})
				s.Run(push, tst).Expect(0, deploy.Released)
				spoil(s, fault)
				s.Run(push, join(rollback, with{"only": "site"})).Expect(0, deploy.Released)
				s.Run(push, join(tst, with{"command": "stage", "set": "site=v3", "overwrite-drift": "true"})).Expect(0, deploy.Staged)
				s.Run(push, join(tst, with{"command": "abort"})).Expect(0, deploy.Unchanged)
				s.ExpectServing("site", "v1")
				s.ExpectServing("cart", "v2")
			})
		})
	}
}

func TestAReleaseWithoutTheRecordKeepsTheBanOnAVersion(t *testing.T) {
	for name, lasts := range map[string]time.Duration{"until it begins": 4 * time.Second, "until it ends": rollout} {
		t.Run(name, func(t *testing.T) {
			inShop(t, func(t *testing.T, s *runner.Shop) {
				push := s.Merge(s.Service("site", "v2"), s.Service("cart", "v1"))
				s.Run(push, tst)
				s.Run(push, rollback).Expect(0, deploy.Released)
				spoil(s, sim.Fail)
				time.AfterFunc(lasts, func() { s.GitHub.Intercept(nil) })
				step := s.Run(push, join(tst, with{"set": "site=v3", "overwrite-drift": "true"})).Expect(0, deploy.Released)
				s.ExpectText(step.Summary, "without the record")
				s.Run(push, drift).Expect(0, deploy.Unchanged)
				s.ExpectText(s.Run(push, tst).Expect(1, deploy.Refused).Summary, "v2 was rolled back")
			})
		})
	}
}

func TestAReleaseThatCannotBeRecordedDoesNotBegin(t *testing.T) {
	for _, fault := range outages {
		t.Run(string(fault), func(t *testing.T) {
			inShop(t, func(t *testing.T, s *runner.Shop) {
				push := s.Merge(s.Service("site", "v2"))
				pull := s.Propose(githubsim.Pull{Branch: "topic", MergedAs: push.SHA})
				s.Run(push, tst)
				s.World.TakeCalls()
				spoil(s, fault, "CreateDeployment")
				expectUnavailable(s, s.Run(push, join(tst, with{"set": "site=v3"})))
				s.ExpectText(s.LastComment(pull), "record-unavailable", "Released v2")

				s.ExpectText(fmt.Sprint(s.Run(push, rollback).Expect(0, deploy.Released).Issued("warning")), "was not recorded")
				s.ExpectDeployments("in_progress success")
			})
		})
	}
}

func TestAGitHubThatHangsCostsLittleTime(t *testing.T) {
	for name, ops := range map[string][]string{
		"every call": nil, "statuses": {"CreateStatus"}, "comments": {"ListCommitPulls", "ListComments", "CreateComment"},
	} {
		inShop(t, func(t *testing.T, s *runner.Shop) {
			push := s.Merge(s.Service("site", "v2"))
			s.Propose(githubsim.Pull{Branch: "topic", MergedAs: push.SHA})
			spoil(s, githubsim.Hang, ops...)
			start := time.Now()
			s.Run(push, join(tst, with{"overwrite-drift": "true"})).Expect(0, deploy.Released)
			lost := time.Since(start) - rollout
			if t.Logf("%s: %s", name, lost); lost > time.Minute {
				t.Errorf("with %s hanging, the release took %s longer", name, lost)
			}
		})
	}
}

// The sweep spoils each call that a release makes to GitHub in turn, in each way, once or from then on.
// The release is refused with nothing written, or it is made, and then is no drift and can be rolled back alone.
func TestSweepOfGitHubFailing(t *testing.T) {
	release := func(t *testing.T, s *runner.Shop, fault func(call int) sim.Fault) (calls int) {
		push := s.Merge(s.Service("site", "v1"), s.Service("cart", "v2"))
		s.Propose(githubsim.Pull{Branch: "topic", MergedAs: push.SHA})
		s.Run(push, tst).Expect(0, deploy.Released)
		s.World.TakeCalls()
		var count atomic.Int32
		s.GitHub.Intercept(func(githubsim.Request) sim.Fault { return fault(int(count.Add(1))) })
		v2 := join(tst, with{"set": "site=v2"})
		step := s.Run(push, v2)
		s.GitHub.Intercept(nil)
		if step.Code == 0 {
			step.Expect(0, deploy.Released)
		} else {
			expectUnavailable(s, step)
			s.Run(push, v2).Expect(0, deploy.Released)
		}
		s.ExpectServing("site", "v2")
		s.Run(push, drift).Expect(0, deploy.Unchanged)
		s.Run(push, rollback).Expect(0, deploy.Released)
		s.ExpectServing("site", "v1")
		s.ExpectServing("cart", "v2")
		if n := len(s.GitHub.Comments(1)); n != 1 {
			t.Errorf("the pull request has %d comments", n)
		}
		return int(count.Load())
	}
	var calls int
	inShop(t, func(t *testing.T, s *runner.Shop) { calls = release(t, s, func(int) sim.Fault { return sim.NoFault }) })

	points := map[string]func(int) sim.Fault{}
	var names []string
	for first := 1; first <= calls; first++ {
		for _, fault := range append([]sim.Fault{sim.LoseReply}, outages...) {
			for lasts, last := range map[string]int{"once": first, "from then on": 1 << 30} {
				name := fmt.Sprintf("call %d, %s %s", first, fault, lasts)
				names, points[name] = append(names, name), func(call int) sim.Fault {
					if call < first || call > last {
						return sim.NoFault
					}
					return fault
				}
			}
		}
	}
	slices.Sort(names)
	t.Logf("%d fault points in %d calls", len(names), calls)
	for _, name := range short.Sample(t.Name(), names) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inShop(t, func(t *testing.T, s *runner.Shop) { release(t, s, points[name]) })
		})
	}
}

// repeatLast adds copies of the newest deployment, each from a workflow run of its own.
func repeatLast(s *runner.Shop, times int) {
	all := s.GitHub.Deployments()
	last := all[len(all)-1]
	for i := range times {
		again := last
		again.Payload = json.RawMessage(strings.Replace(string(last.Payload), "/actions/runs/", fmt.Sprintf("/actions/runs/%d0", i+1), 1))
		s.GitHub.AddDeployment(again)
	}
}

func TestReadingTheRecordTakesAtMostTwentyCalls(t *testing.T) {
	for name, inputs := range map[string]with{
		"of the same service": {"set": "site=crash"}, "of another service": {"only": "cart", "set": "cart=crash"},
		"in a before hook": {"config": "failing/tst.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			inShop(t, func(t *testing.T, s *runner.Shop) {
				s.Commit("failing/tst.yaml", s.Config(s.Service("site", "v3", "before: ['exit 1']"), s.Service("cart", "v2")))
				push := s.Merge(s.Service("site", "v1"), s.Service("cart", "v2"))
				s.Run(push, tst)
				s.Run(push, join(tst, with{"set": "site=v2"})).Expect(0, deploy.Released)
				s.Run(push, join(tst, inputs)).Expect(1, deploy.Failed)
				repeatLast(s, 900)
				s.GitHub.TakeRequests()
				s.Run(s.GitHub.Event("schedule"), tst).Expect(0, deploy.Unchanged)
				if n := len(s.GitHub.TakeRequests()); n > 20 {
					t.Errorf("after 901 failed releases it took %d calls", n)
				}
				s.Run(push, rollback).Expect(0, deploy.Released)
				s.ExpectServing("site", "v1")
				s.ExpectServing("cart", "v2")
			})
		})
	}
}

func TestAnEntryBeyondTheLastThousandDeploymentsIsSaidToBeLost(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		push := s.Merge(s.Service("site", "v2"), s.Service("cart", "v1"))
		s.Run(push, tst)
		s.Run(push, join(tst, with{"only": "cart", "set": "cart=v2"}))
		repeatLast(s, 1000)
		s.ExpectText(s.Run(push, drift).Summary, "no entry for ecs/site", "lost")
		renewed := s.Run(push, join(tst, with{"only": "site"})).Expect(0, deploy.Unchanged).Result()
		s.ExpectText(fmt.Sprint(renewed.Warnings), "no entry for ecs/site", "a hotfix there is not protected")
		if warnings := s.Run(push, drift).Result().Warnings; len(warnings) > 0 {
			t.Errorf("an apply did not renew the entry: %q", warnings)
		}
	})
}

func TestABadPayloadCostsNoOtherEntry(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		push := s.Merge(s.Service("site", "v2"), s.Service("cart", "v2"))
		s.Run(push, join(tst, with{"only": "cart"}))
		s.GitHub.AddDeployment(githubsim.Deployment{Task: "evolve-deploy", Environment: "tst", Payload: json.RawMessage(`[]`)})
		s.Run(push, join(tst, with{"only": "site"}))
		s.Cloud.Hotfix("site", "v3", nil)
		s.Cloud.Hotfix("cart", "v3", nil)
		time.Sleep(2 * rollout)
		result := s.Run(push, tst).Expect(1, deploy.Refused).Result()
		if s.ExpectText(fmt.Sprint(result.Warnings), "was skipped", "unreadable"); len(result.Refusals) != 2 {
			t.Errorf("the refusals are %+v, want one for each hotfix", result.Refusals)
		}
		s.Run(push, join(tst, with{"overwrite-drift": "true"})).Expect(0, deploy.Released)
		if warnings := s.Run(push, drift).Result().Warnings; len(warnings) > 0 {
			t.Errorf("a payload older than every entry still matters: %q", warnings)
		}
	})
}

func TestTheCommentIsFoundAmongThousands(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		s.Merge(s.Service("site", "v2"))
		pull := s.Propose(githubsim.Pull{Branch: "topic"})
		for range 3000 {
			s.GitHub.Say(pull, "visitor", "+1")
		}
		s.Run(s.GitHub.PullEvent(pull), tst)
		s.Run(s.GitHub.PullEvent(pull), tst)
		if n := len(s.GitHub.Comments(pull)); n != 3001 {
			t.Errorf("two runs left %d comments", n-3000)
		}
	})
}

// processOf is a command line's process in the shop's workspace.
func processOf(s *runner.Shop) run.Process {
	process := run.Process{Dir: s.Workspace, Dial: s.World.Network.Dial, Providers: inprocess.Providers}
	for name, value := range s.Env {
		process.Environ = append(process.Environ, name+"="+value)
	}
	return process
}

// The folder of the result file stops taking files between the plan and the first write.
func TestAResultFileThatCannotBeWrittenStopsTheRelease(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		s.Merge(s.Service("site", "v2"))
		options := run.Options{
			Process: processOf(s),
			Command: deploy.Apply, Environment: "tst", BaselineFile: "state/tst.json", ResultFile: "state/tst.json",
			OnBegin: func(context.Context, *deploy.Result) {
				expect.NoError(t, os.RemoveAll(filepath.Join(s.Workspace, "state")))
				testfile.Write(t, filepath.Join(s.Workspace, "state"), "")
			},
		}
		if result := run.Execute(t.Context(), options); len(result.Refusals) != 1 || result.Refusals[0].Code != "record-unavailable" {
			t.Errorf("the result is %+v", result)
		}
		s.ExpectNoWrites()
	})
}
