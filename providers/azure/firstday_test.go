package azure_test

import (
	"strings"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/azuresim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

// azurerm sends maxInactiveRevisions: 0 when max_inactive_revisions is not set.
func TestAnAppThatKeepsNoInactiveRevisionIsWarnedOf(t *testing.T) {
	on(t, sidedApp, func(t *testing.T, r *bench, configure func(...string)) {
		r.Cloud.Patch("site", `{"properties": {"configuration": {"maxInactiveRevisions": 0}}}`)
		expect.Contains(t, strings.Join(release(r, "v2").Warnings, "\n"), "max_inactive_revisions = 100", "rollback")
		expectRevisions(r, "v2 green 100")
		r.ExpectRefusal(deploy.NoPrevious, deploy.Rollback)
		expectTarget(r, r.Expect(deploy.Failed, deploy.Apply, version(sim.Crash)), deploy.Restored, "v2")

		configure("strategy: { type: blue-green, keep_warm: true }")
		if warnings := strings.Join(release(r, "v3").Warnings, "\n"); strings.Contains(warnings, "max_inactive_revisions") {
			t.Errorf("a warm side is never purged, and the plan warns: %q", warnings)
		}
		r.Expect(deploy.Released, deploy.Rollback)
	})
	on(t, singleApp, func(t *testing.T, r *bench, configure func(...string)) {
		r.Cloud.Patch("site", `{"properties": {"configuration": {"maxInactiveRevisions": 0}}}`)
		if warnings := strings.Join(release(r, "v2").Warnings, "\n"); strings.Contains(warnings, "max_inactive_revisions") {
			t.Errorf("a direct release needs no old revision, and the plan warns: %q", warnings)
		}
		configure(blueGreen)
		expect.Contains(t, r.ExpectRefusal(deploy.RevisionMode, deploy.Apply, version("v3")).HCL, "max_inactive_revisions = 100")
	})
}

// latestReadyRevisionName names an app's first revision even if that never starts.
func TestAPlaceholderThatNeverStartedHasNeverServed(t *testing.T) {
	for _, resource := range []sim.Resource{singleApp, sidedApp} {
		for age, phase := range map[time.Duration]deploy.Phase{time.Minute: deploy.PhaseRolling, time.Hour: deploy.PhaseFailed} {
			on(t, resource, func(t *testing.T, r *bench, configure func(...string)) {
				r.World.Push(azuresim.WrongPort)
				r.Cloud.Recreate("site", azuresim.WrongPort)
				time.Sleep(age)
				status := r.Run(deploy.Status).Targets[0]
				if expect.Contains(t, status.Detail, "TargetPort 8080"); status.Live != "" || status.Phase != phase {
					t.Errorf("after %s it is %s, with %q live", age, status.Phase, status.Live)
				}
				r.Expect(deploy.Planned, deploy.Diff, version(azuresim.WrongPort))

				result := r.Expect(deploy.Failed, deploy.Apply, version(sim.Crash))
				expectTarget(r, result, deploy.Stranded, "")
				expect.Contains(t, result.Targets[0].Detail, "never served")
				release(r, "v2")
			})
		}
	}
}

func TestARevisionThatHasServedStaysLiveWhileItStartsAgain(t *testing.T) {
	on(t, singleApp, func(t *testing.T, r *bench, _ func(...string)) {
		r.Cloud.Report("site", "v1", "Activating") // as when a request wakes it from zero replicas
		expectTarget(r, r.Run(deploy.Status), deploy.Unchanged, "v1")
		release(r, "v2")
		r.Cloud.Report("site", "v2", "ActivationFailed")
		expectTarget(r, r.Run(deploy.Status), deploy.Unchanged, "v2")
	})
}

func TestARevisionThatStaysActivatingSaysWhy(t *testing.T) {
	for _, resource := range []sim.Resource{singleApp, sidedApp} {
		on(t, resource, func(t *testing.T, r *bench, _ func(...string)) {
			r.World.Push(azuresim.WrongPort)
			var progress strings.Builder
			result := r.Expect(deploy.Failed, deploy.Apply, version(azuresim.WrongPort), rig.OnEvent(func(event deploy.Event) {
				if event.Action == "rolling out" || event.Action == "staging" {
					progress.WriteString(event.Detail)
				}
			}))
			expectTarget(r, result, deploy.Restored, "v1")
			expect.Contains(t, progress.String(), "is Activating: The TargetPort 8080 does not match")
			expect.Contains(t, result.Targets[0].Detail, "TargetPort 8080 does not match")
		})
		on(t, resource, func(t *testing.T, r *bench, _ func(...string)) {
			start := time.Now()
			result := r.Expect(deploy.Failed, deploy.Apply, version(sim.Crash))
			if expect.Contains(t, result.Targets[0].Detail, "Activating", "CrashLoopBackOff"); time.Since(start) > time.Minute {
				t.Errorf("the replicas showed a crash loop, and failing took %s", time.Since(start))
			}
		}, azuresim.LongActivation)
	}
}

func TestAManagementLockFailsAtOnce(t *testing.T) {
	for _, resource := range []sim.Resource{singleApp, sidedApp, job, flex} {
		on(t, resource, func(t *testing.T, r *bench, _ func(...string)) {
			r.Cloud.LockGroup()
			result := r.Expect(deploy.Failed, deploy.Apply, version("v2"))
			expectTarget(r, result, deploy.Restored, "v1")
			expect.Contains(t, r.Describe(result), "management lock", "are locked: '/subscriptions/")
			calls := r.World.TakeCalls()
			if refused := len(sim.Writes(calls)) - rig.Count(calls, "scm.Publish"); refused > 2 {
				t.Errorf("%d writes met the lock", refused)
			}
		})
	}
	on(t, classic, func(t *testing.T, r *bench, _ func(...string)) {
		r.Cloud.LockGroup() // which also stops the list of its settings
		expect.Contains(t, r.ExpectRefusal(deploy.PermissionDenied, deploy.Apply, version("v2")).Problem, "management lock")
	})
}

func TestAFlexDeploymentIsFollowedByItsID(t *testing.T) {
	for _, name := range []string{azuresim.DeployerIgnored, azuresim.DeploymentsLost} {
		t.Run(name, func(t *testing.T) {
			on(t, flex, func(t *testing.T, r *bench, _ func(...string)) {
				first := release(r, "v2")
				r.Expect(deploy.Unchanged, deploy.Apply, version("v2"), rig.Baseline(first))
				second := release(r, "v3", rig.Baseline(first))
				r.Expect(deploy.Released, deploy.Rollback, rig.Baseline(second))
				r.ExpectServing("site", "v2")

				expectTarget(r, r.Expect(deploy.Failed, deploy.Apply, version(sim.Crash)), deploy.Restored, "")
				r.ExpectServing("site", "v2")

				// Azure/azure-dev#4439: a deployment that failed reads 404 too.
				r.Cloud.RejectDeployments("site", 1)
				r.Expect(deploy.Failed, deploy.Apply, version("v3"))
				r.ExpectServing("site", "v2")
			}, name)
		})
	}
}

func TestALostFlexDeploymentThatCannotBeConfirmedIsNotReleased(t *testing.T) {
	on(t, flex, func(t *testing.T, r *bench, _ func(...string)) {
		r.World.Intercept(func(call sim.Call) sim.Fault {
			if strings.Contains(call.Resource, "released-package") {
				return sim.Deny
			}
			return sim.NoFault
		})
		expect.Contains(t, r.Expect(deploy.Failed, deploy.Apply, version("v2")).Targets[0].Detail, "no record", "Storage Blob Data Reader")
	}, azuresim.DeploymentsLost)
}
