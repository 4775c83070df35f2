package deploy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

// watched keeps a release open for a while after its last write.
const watched = "strategy: { watch: { for: 10s, probes: ['true'] } }"

// succeeds runs a command that must release, and returns its record.
func succeeds[C sim.Cloud](r *rig.Rig[C], command deploy.Command, options ...rig.Option) rig.Option {
	r.T.Helper()
	return rig.Baseline(r.Expect(deploy.Released, command, options...))
}

// single creates the service "a" at v2, and returns what gives it its other keys.
func single[C sim.Cloud](r *rig.Rig[C], resource sim.Resource) (configure func(keys ...string)) {
	resource.Name = "a"
	target := r.Cloud.Create(resource).Target
	return func(keys ...string) {
		r.Config("services:\n  a: { version: v2, targets: [%s], %s }\n", target, strings.Join(keys, ", "))
	}
}

func level(value string) string { return fmt.Sprintf("env: { LEVEL: %s }", value) }

func hotfix(r *bench, name, version string) {
	r.Cloud.Hotfix(name, version, nil)
	time.Sleep(time.Minute)
}

func TestAKilledReleaseIsNoDriftAfterALaterRun(t *testing.T) {
	for name, later := range map[string]func(*bench, rig.Option) *deploy.Result{
		"failed": func(r *bench, record rig.Option) *deploy.Result {
			return r.Expect(deploy.Failed, deploy.Apply, rig.Set("a", sim.Crash), record)
		},
		"staged": func(r *bench, record rig.Option) *deploy.Result {
			return r.Expect(deploy.Staged, deploy.Stage, rig.Set("a", "v1"), record)
		},
		"aborted": func(r *bench, record rig.Option) *deploy.Result {
			return r.Expect(deploy.Unchanged, deploy.Abort, record)
		},
		"killed": func(r *bench, record rig.Option) *deploy.Result {
			var request deploy.Request
			r.Kill(rig.AtBegin, deploy.Apply, rig.Set("a", "v1"), record)(&request)
			return &deploy.Result{Record: request.Baseline}
		},
	} {
		t.Run(name, func(t *testing.T) {
			platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
				const strategy = "strategy: { type: blue-green, watch: { for: 10s, probes: ['true'] } }"
				configure := single(r, sim.Resource{Type: config.ECS, Staged: true})
				configure(strategy, level("info"))
				record := succeeds(r, deploy.Apply)
				configure(strategy, level("debug"))
				record = r.Kill(rig.AtEvent("watching at 100%"), deploy.Apply, rig.Set("a", "v3"), record)
				configure(strategy, level("warn"))
				r.Expect(deploy.Unchanged, deploy.Drift, rig.Baseline(later(r, record)))
			})
		})
	}
}

func TestUndoKeepsAnAdoptedHotfix(t *testing.T) {
	platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
		configure := single(r, sim.Resource{Type: config.ECS})
		configure(level("info"))
		record := succeeds(r, deploy.Apply)
		hotfix(r, "a", "v3")
		configure(level("debug"))
		r.Expect(deploy.Unchanged, deploy.Undo, r.Kill(rig.AtBegin, deploy.Apply, rig.Set("a", "v3"), record))
		r.ExpectServing("a", "v3")
	})
}

func TestRollbackIgnoresAReleaseThatWroteNothing(t *testing.T) {
	platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
		services(r, "a:", "b:")
		record := succeeds(r, deploy.Apply, rig.Set("a", "v3"), succeeds(r, deploy.Apply))
		record = r.Kill(rig.AtBegin, deploy.Apply, only("b"), rig.Set("b", "v3"), record)
		expectOutcomes(r, r.Expect(deploy.Released, deploy.Rollback, record), "a released v2, b unchanged v2")
	})
}

func TestAKilledRollbackIsSettledByWhatServes(t *testing.T) {
	t.Run("it took effect", func(t *testing.T) {
		platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
			services(r, "a:")
			record := r.Kill(rig.AtEvent("released"), deploy.Rollback, succeeds(r, deploy.Apply))
			record = rig.Baseline(r.Expect(deploy.Unchanged, deploy.Apply, rig.Set("a", "v1"), record))
			r.ExpectRefusal(deploy.HotfixOverwrite, deploy.Apply, record)
		})
	})
	t.Run("it wrote nothing", func(t *testing.T) {
		platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
			services(r, "a:")
			record := succeeds(r, deploy.Apply, rig.Set("a", "v3"), r.Kill(rig.AtBegin, deploy.Rollback, succeeds(r, deploy.Apply)))
			expectOutcomes(r, r.Expect(deploy.Released, deploy.Rollback, record), "a released v2")
		})
	})
	t.Run("of variables alone", func(t *testing.T) {
		platform.Test(t, sim.Options{}, func(t *testing.T, r *bench) {
			configure := single(r, sim.Resource{Type: config.ECS})
			configure(level("info"))
			record := succeeds(r, deploy.Apply)
			configure(level("debug"))
			record = r.Kill(rig.AtBegin, deploy.Rollback, succeeds(r, deploy.Apply, record))
			r.Expect(deploy.Unchanged, deploy.Rollback, r.Kill(rig.AtEvent("released"), deploy.Rollback, record))
			if env := r.ExpectServing("a", "v2").Env; env["LEVEL"] != "info" {
				t.Errorf("the environment is %v", env)
			}
		})
	})
}

func TestAVersionBroughtBackByHandIsNoLongerLeft(t *testing.T) {
	platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
		services(r, "a:")
		record := succeeds(r, deploy.Rollback, succeeds(r, deploy.Apply))
		hotfix(r, "a", "v2")
		record = succeeds(r, deploy.Apply, rig.Set("a", "v3"), rig.Baseline(r.Expect(deploy.Unchanged, deploy.Apply, record)))
		expectOutcomes(r, r.Expect(deploy.Released, deploy.Rollback, record), "a released v2")
	})
}

func TestARerunOfARollbackKeepsItsWay(t *testing.T) {
	google.Test(t, sim.Options{}, func(_ *testing.T, r *googleBench) {
		single(r, sim.Resource{Type: config.CloudRun})(watched)
		record := r.Kill(rig.AtEvent("watching at 100%"), deploy.Apply, rig.Set("a", "v3"), succeeds(r, deploy.Apply))
		r.Expect(deploy.Released, deploy.Rollback, r.Kill(rig.AtBegin, deploy.Rollback, record))
		r.ExpectServing("a", "v2")
	})
}

func TestANoOpKeepsTheStagedVersionOnRecord(t *testing.T) {
	google.Test(t, sim.Options{}, func(_ *testing.T, r *googleBench) {
		single(r, sim.Resource{Type: config.CloudRun, Staged: true})(blueGreen)
		staged := r.Expect(deploy.Staged, deploy.Stage, rig.Set("a", "v3"), succeeds(r, deploy.Apply))
		r.Expect(deploy.Released, deploy.Promote, rig.Baseline(r.Expect(deploy.Unchanged, deploy.Apply, rig.Baseline(staged))))
		r.ExpectServing("a", "v3")
	})
}

func TestAnEarlierSecretStaysOutOfTheRecord(t *testing.T) {
	platform.Test(t, sim.Options{}, func(t *testing.T, r *bench) {
		r.Cloud.PutSecret("db", "marked-secret")
		configure := single(r, sim.Resource{Type: config.Lambda})
		configure("env: { DB: '${secret:db}' }")
		record := succeeds(r, deploy.Apply)
		configure("env: { DB: none }")
		record = succeeds(r, deploy.Apply, rig.Set("a", "v3"), record)
		for _, result := range []*deploy.Result{r.Expect(deploy.Released, deploy.Rollback, record), r.Expect(deploy.Planned, deploy.Drift, record)} {
			if text := r.Describe(result); strings.Contains(text, "marked-secret") {
				t.Errorf("%s shows the secret\n%s", result.Command, text)
			}
		}
	})
}

func TestPromoteKeepsWhatStageReleasedOrFound(t *testing.T) {
	platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
		services(r, "db:", "site: depends_on: [db], "+blueGreen, "other:")
		staged := r.Expect(deploy.Staged, deploy.Stage, rig.Set("db", "v3"), rig.Set("other", "v1"))
		expectOutcomes(r, r.Expect(deploy.Released, deploy.Promote, rig.Baseline(staged)), "db unchanged v3, site released v2, other unchanged v1")
	})
}

func TestPromoteKeepsWhatAStageWithNothingToDoFound(t *testing.T) {
	platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
		services(r, "site: "+blueGreen, "other:")
		staged := r.Expect(deploy.Unchanged, deploy.Stage, rig.Set("site", "v1"), rig.Set("other", "v1"))
		expectOutcomes(r, r.Expect(deploy.Unchanged, deploy.Promote, rig.Baseline(staged)), "site unchanged v1, other unchanged v1")
	})
}
