package gcp_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/gcpsim"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

const (
	updateFunction = "functions.UpdateFunction"
	getOperation   = "longrunning.GetOperation"
	buildTime      = time.Minute
)

// withEachLag runs a test on a function that stays ACTIVE for the first 15 s of each update.
func withEachLag(t *testing.T, test func(b bench)) {
	t.Helper()
	for _, lag := range []gcpsim.Lag{{For: 15 * time.Second}, {For: 15 * time.Second, StateOnly: true}} {
		t.Run(fmt.Sprintf("%+v", lag), func(t *testing.T) {
			on(t, sim.Options{Rollout: buildTime}, func(b bench) {
				b.function("v1")
				b.Cloud.ShowUpdatesLate("site", lag)
				test(b)
			})
		})
	}
}

// expectLasting checks a report, and that it is still true once every update has had time to end.
func (b bench) expectLasting(result *deploy.Result, outcome deploy.Outcome, version string) {
	b.T.Helper()
	if target := result.Targets[0]; target.Outcome != outcome || target.Live != version {
		b.T.Fatalf("want %s with %s live\n%s", outcome, version, b.Describe(result))
	}
	b.ExpectServing("site", version)
	time.Sleep(2 * buildTime)
	b.ExpectServing("site", version)
}

func TestACancelledUpdateThatShowsLateIsWaitedFor(t *testing.T) {
	for name, fault := range map[string]sim.Fault{"answered": sim.NoFault, "reply lost": sim.LoseReply, "failed": sim.Fail} {
		t.Run(name, func(t *testing.T) {
			withEachLag(t, func(b bench) {
				b.expectLasting(b.Cancel(rig.AtCall(rig.Op(updateFunction), fault), deploy.Apply, to("v2")), deploy.Restored, "v1")
			})
		})
	}
}

func TestAnOperationDecidesHoweverLateTheFunctionShowsIt(t *testing.T) {
	on(t, sim.Options{Rollout: buildTime}, func(b bench) {
		b.function("v1")
		b.Cloud.ShowUpdatesLate("site", gcpsim.Lag{For: buildTime})
		b.expectLasting(b.Cancel(rig.AtCall(rig.Op(updateFunction), sim.NoFault), deploy.Apply, to("v2")), deploy.Restored, "v1")
		b.expectLasting(b.Run(deploy.Apply, to("v2")), deploy.Released, "v2")
	})
}

func TestAnUpdateThatShowsLateIsFollowedWithoutItsOperation(t *testing.T) {
	withEachLag(t, func(b bench) {
		b.OnEvery(getOperation, sim.Deny)
		b.expectLasting(b.Run(deploy.Apply, to("v2")), deploy.Released, "v2")
		b.expectLasting(b.Run(deploy.Apply, to(sim.Crash)), deploy.Restored, "v2")
		b.OnFirst(updateFunction, func() sim.Fault { return sim.LoseReply })
		b.expectLasting(b.Run(deploy.Apply, to("v3")), deploy.Released, "v3")
	})
}

func TestAnAcceptedUpdateIsWaitedForHoweverLateItShows(t *testing.T) {
	for name, lag := range map[string]time.Duration{"before it ends": buildTime - 10*time.Second, "as it ends": buildTime} {
		t.Run(name, func(t *testing.T) {
			on(t, sim.Options{Rollout: buildTime}, func(b bench) {
				b.function("v1")
				b.Cloud.ShowUpdatesLate("site", gcpsim.Lag{For: lag})
				b.OnEvery(getOperation, sim.Deny)
				b.expectLasting(b.Run(deploy.Apply, to("v2")), deploy.Released, "v2")
				b.expectLasting(b.Run(deploy.Apply, to(sim.Crash)), deploy.Restored, "v2")

				ctx, cancel := context.WithCancel(b.T.Context())
				defer cancel()
				b.World.Intercept(func(call sim.Call) sim.Fault {
					if call.Op != getOperation {
						return sim.NoFault
					}
					cancel()
					return sim.Deny
				})
				b.expectLasting(b.RunContext(ctx, deploy.Apply, to("v3")), deploy.Restored, "v2")
			})
		})
	}
}

func TestARunAfterAKillFindsAnUpdateThatShowsLate(t *testing.T) {
	killed := func(b bench) rig.Option {
		return b.Kill(rig.AfterCall(rig.Op(updateFunction)), deploy.Apply, to("v2"))
	}
	t.Run("undo", func(t *testing.T) {
		withEachLag(t, func(b bench) { b.expectLasting(b.Run(deploy.Undo, killed(b)), deploy.Restored, "v1") })
	})
	t.Run("the same version", func(t *testing.T) {
		withEachLag(t, func(b bench) { b.expectLasting(b.Run(deploy.Apply, to("v2"), killed(b)), deploy.Released, "v2") })
	})
	t.Run("the same version, with no baseline", func(t *testing.T) {
		withEachLag(t, func(b bench) {
			killed(b)
			b.expectLasting(b.Run(deploy.Apply, to("v2")), deploy.Released, "v2")
		})
	})
	t.Run("the old version", func(t *testing.T) {
		withEachLag(t, func(b bench) { b.ExpectRefusal(deploy.ReleaseInProgress, deploy.Apply, killed(b)) })
	})
	t.Run("the version that was being undone", func(t *testing.T) {
		withEachLag(t, func(b bench) {
			watch := func(request *deploy.Request) { // which has no data, and so fails
				request.Config.Services[0].Strategy.Watch = &config.Watch{For: config.Duration(time.Second)}
			}
			record := b.Kill(rig.AfterCall(rig.NthWrite(2)), deploy.Apply, to("v2"), watch)
			b.ExpectRefusal(deploy.ReleaseInProgress, deploy.Apply, to("v2"), record)
		})
	})
}
