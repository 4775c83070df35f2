package terraform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

var (
	azureAPIContainers     = []string{azureAPIBody, "properties", "template", "containers"}
	azureAPIInitContainers = []string{azureAPIBody, "properties", "template", "initContainers"}
	azureAPITraffic        = &contract.Traffic{
		Blocks:  []string{azureAPIBody, "properties", "configuration", "ingress", "traffic"},
		Percent: "weight", Label: "label", Revision: "revisionName", Latest: "latestRevision", LatestValue: "true",
	}
)

// azureAPIContainerApp checks a Container App or a job that an azapi_resource declares.
func (a *audit) azureAPIContainerApp() {
	a.requireBodyIgnored(a.resource.Resource, a.releaseNeeds())
	a.warnOfRewrites()
	configuration := a.resource.First(azureAPIBody, "properties", "configuration")
	if a.kind.traffic != nil {
		a.azureAPITraffic(configuration.Attr("activeRevisionsMode"))
	}
	secrets := slices.Concat(configuration.Blocks("secrets"), a.resource.Blocks("sensitive_body", "properties", "configuration", "secrets"))
	a.requireSecrets(secrets, func(name string, _ []eval.Block) {
		a.refuseIn(a.resource.Resource, a.resource.Place, contract.Rule{
			Code: deploy.SecretUndeclared,
			Fix:  fmt.Sprintf("Correct the name, or add `{ name = %s, keyVaultUrl = …, identity = … }` to the configuration's `secrets`, and apply that first.", contract.Quote(name)),
		}, fmt.Sprintf("the config refers to ${secret:%s}, and %s has no secret of that name; a release refers to secrets, and never writes one", name, a.resource.Address))
	})
}

// warnOfRewrites warns of other azapi resources that write the template, whatever this one ignores.
func (a *audit) warnOfRewrites() {
	for _, other := range a.inventory.ofType(azureAPIUpdate, azureAPIAction) {
		if other.Attr("resource_id").Origin() == a.resource.Resource && other.First(azureAPIContainers...).Present() {
			a.warn("%s writes the containers of %s too, each time Terraform creates or updates it, and that takes a release back. "+
				"Release again after an apply that changes it.", other, a.resource.Address)
		}
	}
}

func (a *audit) azureAPITraffic(mode eval.Value) {
	shape, labels, r := a.kind.traffic, a.service.Strategy.Labels, a.resource
	multiple := func(mode eval.Value) bool { return mode.Rewritten(strings.ToLower).Is("multiple") }
	entries := r.Blocks(shape.Blocks...)
	has := func(matches func(eval.Value, string) bool) bool {
		return slices.ContainsFunc(entries, func(entry eval.Block) bool {
			return matches(entry.Attr(shape.Percent), "100") && a.hasSide(entry, matches)
		})
	}
	if a.Worker {
		a.requireNoIngress()
		return
	}
	if !a.staged() {
		if multiple(mode) && a.pinsTraffic(entries) {
			a.refuseIn(r.Resource, mode.Place, contract.Rule{
				Code: deploy.TrafficPinned,
				Fix:  "Set the ingress's `traffic = [{ latestRevision = true, weight = 100 }]`, or use `strategy: { type: blue-green }`.",
			}, r.Address+pinnedProblem)
		}
		return
	}
	switch {
	case mode.Unknown():
		a.unknown("the activeRevisionsMode", mode.Place)
	case !multiple(mode):
		a.refuseIn(r.Resource, mode.Place, a.orWorker(contract.Rule{Code: deploy.RevisionMode, Fix: "Set the configuration's `activeRevisionsMode = \"Multiple\"`, and apply that first."}),
			fmt.Sprintf("%s runs one revision at a time, and %s needs two side by side", r.Address, a.release()),
		).setting = &setting{argument: azureAPIBody, text: "Multiple", holds: func(r *eval.Resource) bool {
			return multiple(r.First(azureAPIBody, "properties", "configuration").Attr("activeRevisionsMode"))
		}}
	}
	switch {
	case has(eval.Value.Is):
	case has(eval.Value.CouldBe):
		a.unknown("the traffic", entries[0].Place)
	default:
		a.refuseIn(r.Resource, mode.Place, a.orWorker(contract.Rule{
			Code: deploy.TrafficUndeclared,
			Fix:  fmt.Sprintf("Set the ingress's `traffic = [{ latestRevision = true, weight = 100, label = %s }]`, and apply that before you ignore it.", contract.Quote(labels[0])),
		}), fmt.Sprintf("%s has no traffic entry with weight = 100 and the label %q or %q; %s moves traffic between sides that Terraform has declared", r.Address, labels[0], labels[1], a.release()))
	}
}
