package gcp_test

import (
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/functions/apiv2/functionspb"
	"cloud.google.com/go/run/apiv2/runpb"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/gcpsim"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

// function creates the function "site" on a first version, and configures it with these further keys.
func (b bench) function(first string, keys ...string) {
	b.World.Push(gcpsim.Unbuildable)
	created := b.Cloud.CreateFunction(sim.Resource{Type: config.CloudFunction, Name: "site"}, first)
	b.Config("services:\n  site:\n    version: v1\n    targets: [%s]\n    %s", created.Target, strings.Join(keys, "\n    "))
}

func (b bench) expectFunctionRestored(version, reason string) deploy.TargetResult {
	b.T.Helper()
	result := b.Expect(deploy.Failed, deploy.Apply, to(version))
	target := result.Targets[0]
	if target.Outcome != deploy.Restored || !strings.Contains(target.Detail, reason) {
		b.T.Fatalf("it is not restored, for the reason %q\n%s", reason, b.Describe(result))
	}
	b.ExpectServing("site", "v1")
	return target
}

func TestAFunctionsFailureHasItsReason(t *testing.T) {
	bothWays(t, func(b bench) {
		b.function("v1", "env: { A: b }")
		b.expectFunctionRestored(gcpsim.Unbuildable, gcpsim.BuildLog+". For more details see the logs at https://")
		if logs := b.expectFunctionRestored(sim.Crash, "Container Healthcheck failed").Logs; !slices.Contains(logs, sim.CrashLog) {
			b.T.Errorf("the last lines are %q", logs)
		}
		b.OnEvery("longrunning.GetOperation", sim.Deny)
		b.expectFunctionRestored(gcpsim.Unbuildable, "cloudfunctions.operations.get")
		b.release("v2")
	})
}

func TestAFailedBuildIsNeverTakenForLive(t *testing.T) {
	bothWays(t, func(b bench) {
		b.function("v1")
		b.Kill(rig.AfterCall(rig.NthWrite(1)), deploy.Apply, to(gcpsim.Unbuildable))
		b.settle()
		if live := b.Run(deploy.Status).Targets[0].Live; live != "v1" {
			b.T.Errorf("%s is said to be live", live)
		}
		b.expectFunctionRestored(gcpsim.Unbuildable, gcpsim.BuildLog)

		b.OnFirst("functions.UpdateFunction", func() sim.Fault { return sim.LoseReply })
		b.expectFunctionRestored(gcpsim.Unbuildable, "uild")
	})
}

func TestAFunctionWhoseFirstBuildFailedIsReleased(t *testing.T) {
	bothWays(t, func(b bench) {
		b.function(gcpsim.Unbuildable)
		b.release("v2")
	})
}

func TestAnArchiveReplacedAfterPlanningIsNotBuilt(t *testing.T) {
	on(t, sim.Options{}, func(b bench) {
		b.function("v1")
		planned := b.Run(deploy.Lock, to("v2")).Targets[0].Digest
		b.Before("functions.UpdateFunction", func() { b.World.Push("v2") })
		if released := b.release("v2").Targets[0].Digest; released != planned {
			b.T.Errorf("%s was released, and %s planned", released, planned)
		}
		b.Expect(deploy.Planned, deploy.Diff, to("v2"))
	})
}

func TestTheRecordNamesAnArchiveThatCannotBeListed(t *testing.T) {
	on(t, sim.Options{}, func(b bench) {
		b.function("v1")
		b.OnEvery("storage.ListObjects", sim.Deny)
		result := b.Expect(deploy.Released, deploy.Apply, to("v3"), rig.Baseline(b.release("v2")))
		if from := result.Targets[0].From; from != "v2" {
			b.T.Errorf("it was released from %q", from)
		}
	})
}

func TestAFunctionIsRefused(t *testing.T) {
	pin := func(b bench) {
		b.Cloud.EditFunction("site", func(f *functionspb.Function) { f.ServiceConfig.AllTrafficOnLatestRevision = false })
		b.settle()
		live := b.newest()
		b.edit(func(s *runpb.Service) {
			s.Traffic = []*runpb.TrafficTarget{{Type: toRevision, Revision: live, Percent: 100}}
		})
	}
	for name, c := range map[string]struct {
		keys    string
		prepare func(bench)
		command deploy.Command
		code    deploy.Code
		text    string
	}{
		"1st generation":      {"", func(b bench) { b.Cloud.Downgrade("site") }, deploy.Apply, deploy.Unsupported, "1st-generation"},
		"a repository":        {"", func(b bench) { b.Cloud.BuildFromRepository("site") }, deploy.Apply, deploy.Unsupported, "Give it a storage_source"},
		"pinned traffic":      {"env: { A: b }", pin, deploy.Apply, deploy.TrafficPinned, "never serve"},
		"unreadable archives": {"", func(b bench) { b.OnEvery("storage.GetObject", sim.Deny) }, deploy.Apply, deploy.PermissionDenied, "objectViewer on the bucket gcf-v2-sources-"},
		"a reserved variable": {"env: { FUNCTION_TARGET: x }", func(bench) {}, deploy.Apply, deploy.ConfigInvalid, "FUNCTION_TARGET"},
		"a default unset":     {"unset: [LOG_EXECUTION_ID]", func(bench) {}, deploy.Apply, deploy.ConfigInvalid, "would set it again"},
		"a restart":           {"", func(bench) {}, deploy.Restart, deploy.Unsupported, "building the source again"},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, sim.Options{}, func(b bench) {
				b.function("v1", c.keys)
				c.prepare(b)
				if refusal := b.ExpectRefusal(c.code, c.command); !strings.Contains(refusal.Problem+refusal.Fix, c.text) {
					b.T.Errorf("the refusal is %+v", refusal)
				}
			})
		})
	}
}
