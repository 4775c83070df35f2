package gcp_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/gcpsim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

func TestBlueGreenWritesTheTemplateAndTheSwitch(t *testing.T) {
	for writes, switches := range map[int][]string{2: nil, 3: {gcpsim.LatestNeedsTraffic}} {
		on(t, sim.Options{Switches: switches}, func(b bench) {
			b.site(blueGreen)
			for _, version := range []string{"v2", "v3"} {
				b.World.TakeCalls()
				b.release(version)
				got := sim.Writes(b.World.TakeCalls())
				b.check(len(got) == writes, "%v: %s took %d writes", switches, version, len(got))
			}
			b.check(b.tag("blue").GetType() == toRevision && b.tag("green").GetType() == toRevision, "the traffic is %v", b.Cloud.Service("site").Traffic)
			b.Expect(deploy.Failed, deploy.Apply, to(sim.Broken))
			b.Expect(deploy.Released, deploy.Rollback)
			b.ExpectServing("site", "v2")
		})
	}
}

// terraformOnceStaged has Terraform make a revision when the new one is staged, and holds the release up for a while.
func (b bench) terraformOnceStaged(hold time.Duration) rig.Option {
	return rig.OnEvent(func(event deploy.Event) {
		if event.Action == "staged" {
			b.Cloud.Resize("site", 2)
			time.Sleep(hold)
		}
	})
}

func TestSmokeChecksOfAnotherRevisionDoNotCount(t *testing.T) {
	for _, hold := range []time.Duration{0, time.Minute} {
		t.Run(fmt.Sprint(hold), func(t *testing.T) {
			bothWays(t, func(b bench) {
				b.site(blueGreen)
				b.Traffic(10, "site")
				target := b.Expect(deploy.Failed, deploy.Apply, to("v2"), b.terraformOnceStaged(hold)).Targets[0]
				expect.Contains(b.T, target.Detail, gcpsim.Terraform, "took the tag green")
				b.check(target.Outcome == deploy.Restored && b.Served("site", "v2") == 0, "%+v", target)
				b.release("v2")
				b.check(b.Cloud.Inspect("site").Size == 2, "Terraform's change was lost")
			})
		})
	}
}

func TestWithNoSmokeCheckTerraformsRevisionStopsNothing(t *testing.T) {
	bothWays(t, func(b bench) {
		b.site("strategy: { type: blue-green }")
		b.Expect(deploy.Released, deploy.Apply, to("v2"), b.terraformOnceStaged(time.Minute))
		actual := b.ExpectServing("site", "v2")
		b.check(actual.Size == 1 && actual.DeclaredSize == 2, "%+v", actual)
	})
}

func TestASideThatWaitsForPromoteKeepsItsTag(t *testing.T) {
	bothWays(t, func(b bench) {
		b.site(blueGreen)
		b.Expect(deploy.Staged, deploy.Stage, to("v2"))
		staged := b.newest()
		b.Cloud.Resize("site", 2)
		b.settle()
		b.Expect(deploy.Released, deploy.Promote, to("v2"))
		b.check(b.tag("green").GetRevision() == staged, "green is %v, and %s was staged", b.tag("green"), staged)
	})
}

func TestAKilledReleaseThatFailedKeepsTheWayBack(t *testing.T) {
	for name, next := range map[string]func(bench){
		"at once":          func(bench) {},
		"after tidying up": func(b bench) { b.Expect(deploy.Unchanged, deploy.Apply, to("v2")) },
		"after an abort":   func(b bench) { b.Expect(deploy.Unchanged, deploy.Abort) },
		"after a rerun":    func(b bench) { b.Expect(deploy.Failed, deploy.Apply, to(sim.Crash)) },
	} {
		t.Run(name, func(t *testing.T) {
			on(t, sim.Options{}, func(b bench) {
				b.site(blueGreen)
				b.release("v2")
				b.Kill(rig.AfterCall(rig.NthWrite(1)), deploy.Apply, to(sim.Crash))
				b.settle()
				next(b)
				b.check(b.Run(deploy.Status).Targets[0].Incoming == "", "something looks staged")
				b.Expect(deploy.Released, deploy.Rollback)
				b.ExpectServing("site", "v1")
			})
		})
	}
}
