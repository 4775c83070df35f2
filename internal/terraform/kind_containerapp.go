package terraform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/edit"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

var (
	appContainers     = []string{"template", "container"}
	appInitContainers = []string{"template", "init_container"}
)

var containerAppKind = kind{
	resources: []string{"azurerm_container_app"}, uncovered: []string{azureAPIResource},
	containers: appContainers, initContainers: appInitContainers, traffic: contract.ContainerAppTraffic,
	check: (*audit).containerApp, hazards: (*audit).containerAppHazards, reverts: (*subject).containerAppReverts, draft: (*draft).containerApp,
	spellings: map[string]kind{azureAPIResource + " microsoft.app/containerapps": {
		containers: azureAPIContainers, initContainers: azureAPIInitContainers, traffic: azureAPITraffic, check: (*audit).azureAPIContainerApp,
	}},
}

func (a *audit) containerApp() {
	a.containerBlocks()
	switch mode, label := a.resource.Attr("revision_mode"), a.service.Strategy.Labels[0]; {
	case a.Worker:
		a.requireNoIngress()
	case a.staged():
		a.revisionMode(mode)
		rule := a.kind.traffic.FirstSide(label)
		if !a.ingress().Present() {
			rule = contract.Ingress(label, 8080).OrWorker()
		}
		a.requireFirstSide(rule)
	case mode.Is("Multiple"):
		a.refusePinnedTraffic()
	}
	a.secrets()
}

func (a *audit) revisionMode(mode eval.Value) {
	rule := contract.RevisionMode()
	limit := a.resource.Attr("max_inactive_revisions")
	if (limit.Absent() || limit.Is("0")) && !a.service.Strategy.KeepWarm {
		rule = contract.RevisionMode(contract.InactiveRevisions)
		a.warn("%s", contract.NoInactiveRevisions(fmt.Sprintf("%s (%s) keeps no inactive revision", a.resource.Address, a.resource.Place)))
	}
	switch {
	case mode.Unknown():
		a.unknown("the revision_mode", mode.Place)
	case !mode.Is("Multiple"):
		f := a.refuseIn(a.resource.Resource, mode.Place, a.orWorker(rule),
			fmt.Sprintf("%s runs one revision at a time, and %s needs two side by side", a.resource.Address, a.release()))
		f.setting = argumentSetting("revision_mode", "Multiple")
		if !a.ingress().Present() { // it may be a worker, which needs no other mode
			return
		}
		f.setting.write = func(resource *edit.Block) bool {
			if mode.Computed() {
				return false
			}
			resource.Set("revision_mode", `"Multiple"`)
			if limit.Absent() && !limit.Computed() && !a.service.Strategy.KeepWarm {
				resource.Set("max_inactive_revisions", "100")
			}
			return true
		}
	}
}

// ingress returns the block that holds a Container App's traffic.
func (a *audit) ingress() eval.Block {
	blocks := a.kind.traffic.Blocks
	return a.resource.First(blocks[:len(blocks)-1]...)
}

func (a *audit) orWorker(rule contract.Rule) contract.Rule {
	if !a.ingress().Present() {
		return rule.OrWorker()
	}
	return rule
}

func (a *audit) requireNoIngress() {
	if a.ingress().Certain() {
		a.refuse(a.place(), contract.NoWorker(a.resource.String()+" has an ingress"))
	}
}

// secrets checks that each ${secret:NAME} is a secret of the Container App or job.
func (a *audit) secrets() {
	// Jobs called the block "secrets" until version 4 of the provider.
	a.requireSecrets(append(a.resource.Blocks("secret"), a.resource.Blocks("secrets")...), a.undeclaredSecret)
}

func (a *audit) requireSecrets(blocks []eval.Block, refuse func(name string, blocks []eval.Block)) {
	for _, name := range a.secretNames() {
		possible := filter(blocks, func(b eval.Block) bool { return b.Attr("name").CouldBe(name) })
		if len(possible) == 0 {
			refuse(name, blocks)
		} else if !slices.ContainsFunc(possible, func(b eval.Block) bool { return !b.UnknownCount && b.Attr("name").Is(name) }) {
			a.unknown(fmt.Sprintf("whether %q is among the secrets", name), possible[0].Place)
		}
	}
}

func (a *audit) undeclaredSecret(name string, blocks []eval.Block) {
	certain := slices.DeleteFunc(slices.Clone(blocks), hasUnknownCount)
	declared := filter(mapped(certain, func(secret eval.Block) string { return public(secret.Attr("name")) }), func(name string) bool { return name != "" })
	has := "it declares none"
	if len(declared) > 0 {
		has = "it declares " + joinWords(declared)
	} else if len(blocks) > 0 {
		has = "it declares others"
	}
	a.refuseIn(a.resource.Resource, a.resource.Place, contract.Secret(name, a.secretIdentity(blocks)), fmt.Sprintf(
		"the config refers to ${secret:%s}, and %s has no secret of that name (%s); a release refers to secrets, and never writes one", name, a.resource.Address, has))
}

// secretIdentity is the identity that the resource's other secrets use.
func (a *audit) secretIdentity(secrets []eval.Block) string {
	for _, secret := range secrets {
		if identity := secret.Attr("identity"); !secret.Dynamic && identity.Source() != "" {
			return identity.Source()
		}
	}
	if identity := a.resource.First("identity"); !identity.Dynamic && identity.Attr("type").Is("UserAssigned") && identity.Attr("identity_ids").Source() != "" {
		return "tolist(" + identity.Attr("identity_ids").Source() + ")[0]"
	}
	return contract.SystemIdentity
}

// singleRevision reports whether a Container App is known to run one revision at a time.
func singleRevision(r *resource) bool {
	if r.Type != azureAPIResource {
		return r.Attr("revision_mode").Is("Single")
	}
	mode := r.First(azureAPIBody, "properties", "configuration").Attr("activeRevisionsMode")
	return mode.Absent() || mode.Rewritten(strings.ToLower).Is("single")
}

func (a *audit) containerAppHazards() {
	if suffix := a.resource.First("template").Attr("revision_suffix"); isSet(suffix) {
		a.hazard(suffix.Place, "sets revision_suffix", "Azure takes each suffix only once. A release clears it, and the next apply that sends it again fails. Remove it")
	}
	if !singleRevision(a.resource) {
		a.pinnedShare()
	}
}

func (s *subject) containerAppReverts(c *change) []revert {
	reverts := s.containerReverts(c)
	if s.staged() && c.before.at("revision_mode").text() == "Multiple" && differs(c.before.at("revision_mode"), c.after.at("revision_mode")) {
		reverts = append(reverts, revert{what: "revision_mode, which gives all traffic to the newest revision", advice: `Keep revision_mode = "Multiple".`})
	}
	return reverts
}

func (d *draft) containerApp(r *resource, target *subject) {
	d.containerBlocks(r, target)
	if !singleRevision(r) {
		d.sides(r, target.kind.traffic)
	}
}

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
		if mount := container.First("volume_mounts"); hasCommand && mount.Certain() {
			a.hazard(mount.Place, "mounts a volume", "Azure would drop it from a task that has a `command`, so that is refused. Declare the command in Terraform")
		}
	}
}
