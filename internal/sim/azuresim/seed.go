package azuresim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
)

const sidecarImage = "registry.example.com/proxy:1"

// seed provisions a workload's first document, long enough ago for it to be at rest.
func (c *Cloud) seed(w *workload, r sim.Resource, configuration, template object) {
	containers := []object{{
		"name": "app", "image": c.image(r.Name, "v1"), "env": variablesOf(r.Env), "resources": resources(1),
		"imageType": "ContainerImage", // a field that the SDK's models lack
		"probes":    array(object{"type": "Liveness", "httpGet": object{"path": "/health", "port": 8080.0}}),
	}}
	if r.Sidecar {
		proxy := object{"name": "proxy", "image": sidecarImage, "env": variablesOf(map[string]string{"PROXY_PORT": "8080"}), "resources": resources(1)}
		containers = slices.Insert(containers, 0, proxy)
	}
	template["containers"] = array(containers...)
	configuration["registries"] = array(object{"server": c.Registry(), "identity": IdentityID})
	op := w.begin(object{
		"location": location, "tags": object{"team": "shop"},
		"identity":   object{"type": "UserAssigned", "userAssignedIdentities": object{IdentityID: object{}}},
		"properties": object{"environmentId": EnvironmentID, "configuration": configuration, "template": template},
	})
	op.began = time.Now().Add(-time.Hour - c.world.Rollout)
	op.ends, w.created = op.began, op.began
	w.finish()
	for _, name := range slices.Sorted(maps.Keys(c.secrets)) {
		w.declareSecret(name, c.secrets[name])
	}
}

func (c *Cloud) seedApp(r sim.Resource) resource {
	mode, weight := "Single", object{"latestRevision": true, "weight": 100.0}
	if r.Staged {
		mode, weight["label"] = "Multiple", "blue"
	}
	a := c.newApp(r.Name)
	configuration := object{"activeRevisionsMode": mode, "maxInactiveRevisions": 100.0}
	if r.Variant != "worker" {
		configuration["ingress"] = object{"external": true, "targetPort": 8080.0, "transport": "Auto", "traffic": array(weight)}
	}
	c.seed(a.workload, r, configuration, object{"scale": object{"minReplicas": 1.0, "maxReplicas": 1.0}})
	a.advance()
	return a
}

func (c *Cloud) seedJob(r sim.Resource) resource {
	j := c.newJob(r.Name).(*job)
	c.seed(j.workload, r, object{
		"triggerType": "Manual", "replicaTimeout": 600.0, "replicaRetryLimit": 0.0,
		"manualTriggerConfig": object{"parallelism": 1.0, "replicaCompletionCount": 1.0},
	}, object{})
	return j
}

// seedSite makes a Function App. A Flex one is as a release of v1 by the tool left it.
func (c *Cloud) seedSite(r sim.Resource) resource {
	s := c.newSite(r.Name, r.Variant == "flex")
	s.version, s.next = "v1", "v1"
	settings := s.config["appsettings"]
	maps.Copy(settings, r.Env)
	if s.flex {
		s.deployments = []*deployment{{id: c.nextID(), deployer: c.releaseRecord("v1"), version: "v1"}}
	} else {
		settings[packageSetting] = c.packageURL(r.Name, "v1")
	}
	return s
}

// hcl is a Container App, a job or a Function App as Terraform would declare it.
func (c *Cloud) hcl(r sim.Resource) string {
	var body strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&body, format+"\n", args...) }
	open := func(kind string) {
		line("resource %q %q {\n  name                = %q\n  resource_group_name = %q\n", kind, strings.ReplaceAll(r.Name, "-", "_"), r.Name, ResourceGroup)
	}
	ignore := func(paths ...string) string {
		line("\n  lifecycle {\n    ignore_changes = [\n      %s,\n    ]\n  }\n}", strings.Join(paths, ",\n      "))
		return body.String()
	}
	switch {
	case r.Type == config.FunctionApp && r.Variant == "flex":
		open("azurerm_function_app_flex_consumption")
		line("  instance_memory_in_mb = 2048\n}")
		return body.String()
	case r.Type == config.FunctionApp:
		open("azurerm_linux_function_app")
		line("  app_settings = {\n    %s = %q\n  }", packageSetting, c.packageURL(r.Name, "v1"))
		return ignore(`app_settings["` + packageSetting + `"]`)
	case r.Type == config.ContainerAppJob:
		open("azurerm_container_app_job")
		line("  container_app_environment_id = %q\n  location                     = %q\n  replica_timeout_in_seconds   = 600\n", EnvironmentID, location)
		line("  manual_trigger_config {}\n")
	default:
		mode, label := "Single", ""
		if r.Staged {
			mode, label = "Multiple", "\n      label           = \"blue\""
		}
		open("azurerm_container_app")
		line("  container_app_environment_id = %q\n  revision_mode                = %q\n  max_inactive_revisions       = 100\n", EnvironmentID, mode)
		if r.Variant == "worker" {
			break
		}
		line("  ingress {\n    external_enabled = true\n    target_port      = 8080\n")
		line("    traffic_weight {\n      latest_revision = true\n      percentage      = 100%s\n    }\n  }\n", label)
	}
	for _, name := range slices.Sorted(maps.Keys(c.secrets)) {
		line("  secret {\n    name                = %q\n    key_vault_secret_id = \"https://shop.vault.azure.net/secrets/%s\"\n    identity            = %q\n  }\n", name, name, IdentityID)
	}
	container := func(name, image string, env map[string]string) {
		line("    container {\n      name   = %q\n      image  = %q\n      cpu    = 0.25\n      memory = \"0.5Gi\"", name, image)
		for _, name := range slices.Sorted(maps.Keys(env)) {
			line("\n      env {\n        name  = %q\n        value = %q\n      }", name, env[name])
		}
		line("    }")
	}
	line("  template {")
	path := "template[0].container[0]"
	if r.Sidecar {
		container("proxy", sidecarImage, map[string]string{"PROXY_PORT": "8080"})
		path = "template[0].container[1]"
	}
	container("app", c.image(r.Name, "v1"), r.Env)
	line("  }")
	if r.Staged && r.Type == config.ContainerApp {
		return ignore(path+".image", path+".env", "ingress[0].traffic_weight")
	}
	return ignore(path+".image", path+".env")
}
