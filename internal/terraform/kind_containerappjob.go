package terraform

import (
	"slices"

	"github.com/org/evolve-deploy/deploy/config"
)

var containerAppJobKind = kind{
	resources: []string{"azurerm_container_app_job"}, uncovered: []string{azureAPIResource},
	containers: appContainers, initContainers: appInitContainers,
	check: (*audit).containerAppJob, hazards: (*audit).taskJob, reverts: (*subject).containerReverts, draft: (*draft).containerBlocks,
	spellings: map[string]kind{azureAPIResource + " microsoft.app/jobs": {
		containers: azureAPIContainers, initContainers: azureAPIInitContainers, check: (*audit).azureAPIContainerApp,
	}},
}

func (a *audit) containerAppJob() {
	a.containerBlocks()
	a.secrets()
}

// taskJob checks a Container Apps job on which a hook runs a task.
func (a *audit) taskJob() {
	tasks := filter(a.report.tasks, func(task config.TaskHook) bool { return task.Target == a.Address() })
	if len(tasks) == 0 {
		return
	}
	if retries := a.resource.Attr("replica_retry_limit"); above(retries, 0) {
		a.hazard(retries.Place, "retries a replica", "Azure itself would repeat a task that failed. Set replica_retry_limit = 0")
	}
	for _, trigger := range []string{"manual_trigger_config", "schedule_trigger_config", "event_trigger_config"} {
		if parallelism := a.resource.First(trigger).Attr("parallelism"); above(parallelism, 1) {
			a.hazard(parallelism.Place, "starts several replicas at a time", "a task must run once, so it is refused. Set parallelism = 1")
		}
	}
	hasCommand := slices.ContainsFunc(tasks, func(task config.TaskHook) bool { return len(task.Command) > 0 })
	for _, container := range slices.Concat(a.resource.Blocks(appContainers...), a.resource.Blocks(appInitContainers...)) {
		if mount := container.First("volume_mounts"); hasCommand && mount.Present() && !mount.UnknownCount {
			a.hazard(mount.Place, "mounts a volume", "Azure would drop it from a task that has a `command`, so that is refused. Declare the command in Terraform")
		}
	}
}
