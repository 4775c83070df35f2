package azure_test

import (
	"cmp"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/azuresim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

var webApp = sim.Resource{Type: config.WebApp, Name: "site", Env: map[string]string{"KEY": "a-declared-key"}}

// statusForms are the ways in which a web app's status may read, with and without the time of a start.
var statusForms = [][]string{
	nil, {azuresim.SlowRestart}, {azuresim.OtherReplies}, {azuresim.FailedWriteUndone},
	{azuresim.SlowRestart, azuresim.OtherReplies, azuresim.FailedWriteUndone},
}

func onEachStatusForm(t *testing.T, test func(t *testing.T, r *bench, configure func(...string))) {
	for _, switches := range statusForms {
		t.Run(strings.Join(switches, ","), func(t *testing.T) { on(t, webApp, test, switches...) })
	}
}

func afterTheImageIsWritten() rig.Point {
	return rig.AfterCall(func(call sim.Call) bool { return call.Op == "site.PutPart" })
}

func TestAWebAppIsReleasedOnlyOnceNoOldContainerAnswers(t *testing.T) {
	onEachStatusForm(t, func(t *testing.T, r *bench, configure func(...string)) {
		configure("env: { LOG_LEVEL: info }")
		r.Cloud.ScaleOut("site", 3*time.Minute)
		release(r, "v2")
		if patches := rig.Count(r.World.TakeCalls(), "site.PutPart"); patches != 1 {
			t.Errorf("the image and the settings took %d writes", patches)
		}
		if marker := r.Cloud.Metadata("site")["EVOLVE_DEPLOY_RELEASE"]; marker != "" {
			t.Errorf("the marker is left: %s", marker)
		}
	})
}

func TestAWebAppWhoseNewContainerFailsIsNotReleasedThoughItAnswers(t *testing.T) {
	for bad, reason := range map[string]string{sim.Crash: "ContainerTimeout", azuresim.Unpullable: "ImagePullFailure"} {
		onEachStatusForm(t, func(t *testing.T, r *bench, _ func(...string)) {
			r.World.Push(azuresim.Unpullable)
			result := r.Expect(deploy.Failed, deploy.Apply, version(bad))
			expectTarget(r, result, deploy.Restored, "v1")
			expect.Contains(t, result.Targets[0].Detail, reason, "az webapp log startup show -g shop -n site")
			r.ExpectServing("site", "v1")
			release(r, "v2") // the error is still in the status
		})
	}
}

func TestAWebAppThatCrashesDuringTheWatchIsUndone(t *testing.T) {
	on(t, webApp, func(_ *testing.T, r *bench, configure func(...string)) {
		expectUndoneAfterCrash(r, configure, "1m", "ContainerTimeout", func() {
			r.World.FailStarts("site", true)
			r.Cloud.Resize("site", 2) // which starts the container again
			r.World.FailStarts("site", false)
		})
	})
}

func TestAKilledReleaseThatNeverStartedIsNotUpToDate(t *testing.T) {
	onEachStatusForm(t, func(t *testing.T, r *bench, configure func(...string)) {
		before := r.Cloud.Inspect("site").Env
		configure("env: { KEY: other, ADDED: new }")
		r.Kill(afterTheImageIsWritten(), deploy.Apply, version(sim.Crash))
		time.Sleep(time.Hour)
		expectTarget(r, r.Run(deploy.Status), deploy.Unchanged, "v1")
		r.ExpectRefusal(deploy.ReleaseInProgress, deploy.Restart)
		expectTarget(r, r.Expect(deploy.Failed, deploy.Apply, version(sim.Crash)), deploy.Restored, "v1")
		if after := r.ExpectServing("site", "v1").Env; !maps.Equal(after, before) {
			t.Errorf("the settings are %v, want %v", after, before)
		}
	})
}

func TestAnotherWritersImageThatNeverStartedIsNotUpToDate(t *testing.T) {
	for _, switches := range [][]string{nil, {azuresim.FailedWriteUndone}} {
		on(t, webApp, func(t *testing.T, r *bench, _ func(...string)) {
			r.Cloud.Hotfix("site", sim.Crash, nil)
			time.Sleep(time.Hour)
			expectTarget(r, r.Run(deploy.Status), deploy.Unchanged, "")
			r.Expect(deploy.Failed, deploy.Apply, version(sim.Crash))
			release(r, "v2")
		}, switches...)
	}
}

func TestAWebAppThatDoesNotRestartByItselfIsRestarted(t *testing.T) {
	onEachStatusForm(t, func(t *testing.T, r *bench, _ func(...string)) {
		r.Cloud.IgnoreChange("site")
		release(r, "v2")
		if restarts := rig.Count(r.World.TakeCalls(), "site.Restart"); restarts != 1 {
			t.Errorf("it was restarted %d times", restarts)
		}
	})
}

func TestAStartFromBeforeIsNotTakenForTheReleases(t *testing.T) {
	on(t, webApp, func(t *testing.T, r *bench, _ func(...string)) {
		r.World.Rollout = 10 * time.Second
		result := r.Expect(deploy.Failed, deploy.Apply, version(sim.Crash), rig.OnEvent(func(deploy.Event) {
			if r.Cloud.Inspect("site").DeclaredSize == 1 {
				r.Cloud.Resize("site", 2)
			}
		}))
		expectTarget(r, result, deploy.Restored, "v1")
	}, azuresim.SlowRestart)
}

func TestAMarkerWithNoReleaseIsTidiedAway(t *testing.T) {
	on(t, webApp, func(t *testing.T, r *bench, _ func(...string)) {
		before := r.Cloud.Metadata("site")
		r.Kill(rig.AfterCall(rig.NthWrite(1)), deploy.Apply, version("v2"))
		r.Run(deploy.Apply)
		if after := r.Cloud.Metadata("site"); !maps.Equal(after, before) {
			t.Errorf("the metadata is %v, want %v", after, before)
		}
	})
}

func TestAKeyVaultReferenceMayBeALiteral(t *testing.T) {
	on(t, webApp, func(t *testing.T, r *bench, configure func(...string)) {
		configure(`env: { DB: "@Microsoft.KeyVault(SecretUri=https://shop.vault.azure.net/secrets/db)" }`)
		release(r, "v2")
		r.Expect(deploy.Unchanged, deploy.Apply, version("v2"))
	})
}

func TestWhatAWebAppIsRefusedFor(t *testing.T) {
	runs := func(patch string) func(*bench) { return func(r *bench) { r.Cloud.ConfigureWeb("site", patch) } }
	for _, c := range []struct {
		says, keys string
		code       deploy.Code
		prepare    func(*bench)
	}{
		{says: "runs code on NODE|22-lts and no image", prepare: runs(`{"linuxFxVersion": "NODE|22-lts"}`)},
		{says: "runs code and no image", prepare: runs(`{"linuxFxVersion": ""}`)},
		{says: "sidecar containers", prepare: runs(`{"linuxFxVersion": "sitecontainers"}`)},
		{says: "Compose", prepare: runs(`{"linuxFxVersion": "COMPOSE|dmVyc2lvbg=="}`)},
		{says: "a Windows container", prepare: runs(`{"linuxFxVersion": "", "windowsFxVersion": "DOCKER|site:v1"}`)},
		{says: "is not always on", prepare: runs(`{"alwaysOn": false}`)},
		{says: "is stopped", prepare: func(r *bench) { r.Cloud.Stop("site") }},
		{says: "no runtime status", prepare: func(r *bench) { r.Cloud.HideStatus("site") }},
		{says: "not a web app", prepare: func(r *bench) { r.Cloud.Create(classic) }},
		{says: "azurerm sets from an argument", keys: "unset: [DOCKER_REGISTRY_SERVER_URL]"},
		{says: "SECRET_SITE_DB", keys: `env: { A: "${secret:site-db}" }`, code: deploy.SecretUndeclared},
		{
			says: "declares as SECRET_DB", keys: `env: { A: "@Microsoft.KeyVault(VaultName=shop;SecretName=db)" }`, code: deploy.ConfigInvalid,
			prepare: func(r *bench) { r.Cloud.PutSecret("db", "value") },
		},
		{says: "would put that host before", prepare: func(r *bench) {
			r.Cloud.ConfigureWeb("site", `{"linuxFxVersion": "DOCKER|old.sim.localhost/site:v1", "appSettings": [{"name": "DOCKER_REGISTRY_SERVER_URL", "value": "https://old.sim.localhost"}]}`)
			r.Config("services:\n  site: { version: v1, type: web-app, image: %q }", r.Cloud.Registry()+"/site")
		}},
	} {
		t.Run(c.says, func(t *testing.T) {
			on(t, webApp, func(t *testing.T, r *bench, configure func(...string)) {
				if configure(c.keys); c.prepare != nil {
					c.prepare(r)
				}
				time.Sleep(time.Minute)
				result := r.Expect(deploy.Refused, deploy.Apply, version("v2"))
				if refusal := result.Refusals[0]; refusal.Code != cmp.Or(c.code, deploy.Unsupported) || len(sim.Writes(r.World.TakeCalls())) > 0 {
					t.Errorf("it wrote, or has another code:\n%s", r.Describe(result))
				}
				expect.Contains(t, result.Refusals[0].Problem, c.says)
			})
		})
	}
}
