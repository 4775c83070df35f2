// Package azure_test holds the built binary against the real azurerm provider.
package azure_test

import (
	"slices"
	"testing"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/e2e/internal/tools"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/azuresim"
)

func TestExamples(t *testing.T) {
	tools.Program(t, "tofu")
	binary := tools.Binary(t)
	t.Run("direct", func(t *testing.T) { testDirect(apply(t, binary, "azure", "tst.yaml")) })
	t.Run("blue-green", func(t *testing.T) { testBlueGreen(apply(t, binary, "azure-blue-green", "prd.yaml")) })
}

func testDirect(e tools.Applied) {
	e.Expect(deploy.Released, "apply", "--set", "site=v2")
	e.ExpectServing("v2", 1, "site", "site-migrate")
	e.ExpectTasks("site-migrate", "v2")
	e.ExpectEmptyPlan()
	e.ExpectPlanWithout("template[0].container[0].image,", "site:v2", "app.tf", "job.tf")
	e.ExpectPlanWithout("template[0].container[0].env,", "LOG_LEVEL", "app.tf", "job.tf")

	raiseCPU(e, "app.tf", "job.tf")
	e.Expect(deploy.Unchanged, "apply", "--set", "site=v2")
	e.ExpectServing("v2", 2, "site", "site-migrate")

	e.Expect(deploy.Failed, "apply", "--set", "site=crash")
	e.ExpectServing("v2", 2, "site", "site-migrate")
	e.ExpectEmptyPlan()
}

func testBlueGreen(e tools.Applied) {
	e.GoThereAndBack()
	e.ExpectServing("v1", 1, "site-queue")
	e.ExpectPlanWithout("ingress[0].traffic_weight,", "latest_revision", "app.tf")

	// Traffic is pinned by now, so Terraform's change waits for the next release.
	raiseCPU(e, "app.tf")
	e.ExpectServing("v1", 1, "site")
	staged := e.Expect(deploy.Staged, "stage", "--set", "site=v3")
	want := []deploy.FieldChange{
		{Field: "containers[app].resources.cpu", From: "0.25", To: "0.5"},
		{Field: "containers[app].resources.memory", From: "0.5Gi", To: "1Gi"},
	}
	if fields := staged.Targets[0].Fields; !slices.Equal(fields, want) {
		e.Fatalf("the plan names %+v, want %+v", fields, want)
	}
	e.Expect(deploy.Released, "promote", "--set", "site=v3")
	e.ExpectServing("v3", 2, "site")
	e.ExpectServing("v3", 1, "site-queue")
	e.ExpectEmptyPlan()
	e.ExpectPlanWithout("template[0].container[0].image,", "site:v3", "worker.tf")
}

func apply(t *testing.T, binary, name, config string) tools.Applied {
	t.Parallel()
	world := tools.World(t)
	cloud, err := azuresim.New(world)
	if err != nil {
		t.Fatal(err)
	}
	return tools.Apply(t, binary, name, config, cloud, providerEnv(world, cloud))
}

// providerEnv leads the provider to the simulator, from which it learns every endpoint. It has only a client secret to sign in with.
func providerEnv(world *sim.World, cloud *azuresim.Cloud) map[string]string {
	return map[string]string{
		"ARM_METADATA_HOSTNAME": cloud.Host(), "ARM_ENVIRONMENT": "Simulated", "SSL_CERT_FILE": world.CertFile(),
		"ARM_SUBSCRIPTION_ID": azuresim.Subscription, "ARM_TENANT_ID": azuresim.Tenant,
		"ARM_CLIENT_ID": azuresim.TerraformClientID, "ARM_CLIENT_SECRET": azuresim.ClientSecret,
		"ARM_USE_MSI": "false", "ARM_USE_CLI": "false", "ARM_USE_OIDC": "false",
		"ARM_RESOURCE_PROVIDER_REGISTRATIONS": "none", "ARM_PROVIDER_ENHANCED_VALIDATION": "false",

		"TF_VAR_registry": cloud.Registry(), "TF_VAR_environment_id": azuresim.EnvironmentID, "TF_VAR_identity_id": azuresim.IdentityID,
	}
}

func raiseCPU(e tools.Applied, files ...string) {
	e.Helper()
	e.Edit(files, "= 0.25", "= 0.5")
	e.Edit(files, `"0.5Gi"`, `"1Gi"`)
	e.Tofu.Expect(0, "apply", "-auto-approve")
}
