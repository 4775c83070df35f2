package cli

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/testfile"
)

func TestRemediesKeepTheRunsFolderAndVariables(t *testing.T) {
	atDesk(t, sim.Options{Rollout: time.Second}, func(t *testing.T, d desk) {
		testfile.Write(t, d.Path("shop/deploy/tst.yaml"), testfile.Read(t, d.Path("tst.yaml")))
		var wrote atomic.Bool
		d.world.Intercept(func(call sim.Call) sim.Fault {
			if wrote.CompareAndSwap(false, call.Write) {
				return sim.NoFault
			}
			return sim.Deny
		})
		var stdout strings.Builder
		d.Stdout = &stdout
		d.run(t.Context(), "apply deploy/tst.yaml --dir shop --set site=v2 --var zones=a;b --var api_token=hunter2-hunter2")
		expect.Contains(t, stdout.String(),
			"evolve-deploy apply deploy/tst.yaml --dir shop --only site --var api_token=VALUE --var 'zones=a;b' --set site=v1 --overwrite-drift")
	})
}

func TestStatusOfSeveralConfigsTakesOneTimeout(t *testing.T) {
	atDesk(t, sim.Options{Latency: time.Hour}, func(t *testing.T, d desk) {
		for _, name := range []string{"acc.yaml", "prd.yaml"} {
			testfile.Write(t, d.Path(name), testfile.Read(t, d.Path("tst.yaml")))
		}
		var stdout strings.Builder
		d.Stdout = &stdout
		start := time.Now() // on the fake clock
		if code := d.run(t.Context(), "status tst.yaml acc.yaml prd.yaml --timeout 10s"); code != 1 || time.Since(start) >= 20*time.Second {
			t.Errorf("it exited with %d after %s", code, time.Since(start))
		}
		for _, subject := range []string{"tst: ", "acc: ", "prd: "} {
			expect.Contains(t, stdout.String(), subject)
		}
	})
}

func TestASignalStopsACheckThatWouldNotEnd(t *testing.T) {
	atDesk(t, sim.Options{}, func(t *testing.T, d desk) {
		testfile.Write(t, d.Path("tf/main.tf"), `resource "google_cloud_run_v2_service" "site" {
  count = length([for a in range(1000) : [for b in range(1000) : [for c in range(1000) : c]]])
}`)
		var stdout strings.Builder
		d.Stdout = &stdout
		ctx, signal := context.WithCancel(t.Context())
		signal()
		if code := d.run(ctx, "check tst.yaml --terraform tf"); code != 1 {
			t.Errorf("it exited with %d", code)
		}
		expect.Contains(t, stdout.String(), "cancelled")
	})
}
