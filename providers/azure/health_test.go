package azure_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

func TestAWorkerThatCrashesEveryFewMinutesIsUndone(t *testing.T) {
	on(t, sim.Resource{Type: config.ContainerApp, Name: "site", Variant: "worker"}, func(t *testing.T, r *bench, configure func(...string)) {
		// Its third crash is 30 s before the watch ends, and its fourth after the two minutes that follow.
		configure("strategy: { watch: { for: 7m10s, probes: ['true'] } }")
		crash := sync.OnceFunc(func() { r.World.Crash("site", "v2", sim.Crashes{UpFor: 3 * time.Minute}) })
		result := r.Expect(deploy.Failed, deploy.Apply, version("v2"), rig.OnEvent(func(event deploy.Event) {
			if strings.HasPrefix(event.Action, "watching") {
				crash()
			}
		}))
		expectTarget(r, result, deploy.Restored, "v1")
		expect.Contains(t, result.Targets[0].Detail, "has restarted 3 times")
		r.ExpectServing("site", "v1")
	})
}
