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
	"github.com/org/evolve-deploy/internal/testing/rig"
	"github.com/org/evolve-deploy/internal/testing/short"
)

// These tests count calls and simulated time, which do not depend on the machine.

const (
	latency = 50 * time.Millisecond
	rollout = 20 * time.Second
)

// onEstate gives a test a number of services, and a way to ask for a version of them all.
func onEstate(t *testing.T, count int, quotas bool, test func(r *rig.Rig[*awssim.Cloud], want func(version string))) {
	t.Helper()
	platform.Test(t, sim.Options{Latency: latency, Rollout: rollout, Quotas: quotas}, func(_ *testing.T, r *rig.Rig[*awssim.Cloud]) {
		var services strings.Builder
		for i := range count {
			created := r.Cloud.Create(sim.Resource{Type: config.ECS, Name: fmt.Sprint("s", i)})
			fmt.Fprintf(&services, "  s%d: { version: VERSION, targets: [%s] }\n", i, created.Target)
		}
		test(r, func(version string) {
			r.Config("services:\n%s", strings.ReplaceAll(services.String(), "VERSION", version))
		})
	})
}

func timed(r *rig.Rig[*awssim.Cloud], outcome deploy.Outcome) (time.Duration, []sim.Call) {
	r.T.Helper()
	r.World.TakeCalls()
	start := time.Now()
	r.Expect(outcome, deploy.Apply)
	return time.Since(start), r.World.TakeCalls()
}

func TestReleaseStaysNearTheFloor(t *testing.T) {
	short.Skip(t)
	for _, count := range []int{1, 50, 200} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			onEstate(t, count, true, func(r *rig.Rig[*awssim.Cloud], want func(string)) {
				floor := rollout + time.Duration(max(0, count-20))*time.Second
				// The second release reads two task definitions a service, and the first only one.
				for _, version := range []string{"v2", "v3"} {
					want(version)
					took, calls := timed(r, deploy.Released)
					throttled := 0
					for _, call := range calls {
						if call.Fault == sim.Throttle {
							throttled++
						}
					}
					t.Logf("%s: %.3f times the floor, %d calls, %d throttled", took, took.Seconds()/floor.Seconds(), len(calls), throttled)
					equal(t, "within 1.10 times the floor", took <= floor*11/10, true)
					equal(t, "at most one round of probes throttled, for each of five quotas", throttled <= 5*8, true)
					time.Sleep(time.Hour)
				}
			})
		})
	}
}

func TestRaisedQuotasAreUsed(t *testing.T) {
	short.Skip(t)
	onEstate(t, 60, false, func(r *rig.Rig[*awssim.Cloud], want func(string)) {
		want("v2")
		took, _ := timed(r, deploy.Released)
		equal(t, fmt.Sprint(took, " is about one rollout"), took < rollout+3*time.Second, true)
	})
}

func TestNoOpIsShallowAndCheap(t *testing.T) {
	const count = 20
	onEstate(t, count, true, func(r *rig.Rig[*awssim.Cloud], want func(string)) {
		want("v2")
		timed(r, deploy.Released)
		time.Sleep(time.Minute)
		took, calls := timed(r, deploy.Unchanged)
		t.Logf("%s, %d calls", took, len(calls))
		equal(t, "round trips", int(took/latency), 3)
		equal(t, "at most 2.5 calls a service", len(calls) <= count*5/2, true)
		time.Sleep(time.Minute) // for the quota
		r.Expect(deploy.Unchanged, deploy.Diff)
		equal(t, "calls of a plan, which also looks up each tag and the builds that run", len(r.World.TakeCalls()), len(calls)+count+1)
	})
}

func TestAMovedTagIsNeverPassedOverInSilence(t *testing.T) {
	const count = 20
	onEstate(t, count, false, func(r *rig.Rig[*awssim.Cloud], want func(string)) {
		warnings := func(text string, outcome deploy.Outcome, command deploy.Command, options ...rig.Option) int {
			return strings.Count(strings.Join(r.Expect(outcome, command, options...).Warnings, "\n"), text)
		}
		want("v2")
		timed(r, deploy.Released)
		time.Sleep(time.Minute)
		r.World.Push("v2")
		equal(t, "tags that a plan names", warnings("v2 was pushed again", deploy.Unchanged, deploy.Diff), count)
		equal(t, "a large no-op says what it left out", warnings("the tags of 20 images were not looked up", deploy.Unchanged, deploy.Apply), 1)
		equal(t, "but looks at --set", warnings("v2 was pushed again", deploy.Unchanged, deploy.Apply, rig.Set("s0", "v2")), 1)
		equal(t, "tags that a release of another service names", warnings("v2 was pushed again", deploy.Released, deploy.Apply, rig.Set("s0", "v3")), count-1)
	})
}

func TestBlueGreenAtScaleSurvivesTheQuotas(t *testing.T) {
	short.Skip(t)
	const count = 60
	onEstate(t, 0, true, func(r *rig.Rig[*awssim.Cloud], _ func(string)) {
		var services strings.Builder
		for i := range count {
			created := r.Cloud.Create(sim.Resource{Type: config.ECS, Name: fmt.Sprint("b", i), Staged: true})
			fmt.Fprintf(&services, "  b%d: { version: v2, targets: [%s] }\n", i, created.Target)
		}
		r.Config("strategy: { type: blue-green }\nservices:\n%s", services.String())
		took, calls := timed(r, deploy.Released)
		floor := rollout + max(0, count-20)*time.Second
		t.Logf("%s: %.3f times the floor, %d calls", took, took.Seconds()/floor.Seconds(), len(calls))
		equal(t, "within 1.10 times the floor", took <= floor*11/10, true)
		for i := range count {
			r.ExpectServing(fmt.Sprint("b", i), "v2")
		}
	})
}
