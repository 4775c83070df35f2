package terraform

import (
	"slices"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

const (
	cloudFunction = "google_cloudfunctions2_function"

	functionBuild     = "build_config"
	functionService   = "service_config"
	functionVariables = "environment_variables"
	functionSecrets   = "secret_environment_variables"

	// The provider keeps the object that it first sent, and never reads back the one that a release has written.
	rebuildAdvice = "Apply it with the live version's archive as the object and " + functionBuild + "[0].source out of ignore_changes, or release again after the apply."
)

var cloudFunctionKind = kind{
	resources: []string{cloudFunction}, uncovered: []string{"google_cloudfunctions_function"}, refuseUncovered: (*audit).firstGeneration,
	check: (*audit).cloudFunction, reverts: (*subject).cloudFunctionReverts, draft: (*draft).cloudFunction,
}

func (a *audit) cloudFunction() {
	r, service := a.resource, a.resource.First(functionService)
	needs := []need{{path: pathTo(functionBuild, "source"), what: "Terraform's archive"}}
	variables := pathTo(functionService, functionVariables)
	if a.managesEnv() {
		needs = append(needs, need{path: variables, what: "the old environment"})
	}
	if a.writesFunctionSecrets() {
		needs = append(needs, need{path: pathTo(functionService, functionSecrets), what: "the old environment"})
	}
	a.requireIgnored(r.Resource, needs)
	a.warnIgnoredVariables(variables, declaredMap(service.Attr(functionVariables)))
	if repository := r.First(functionBuild, "source", "repo_source"); repository.Certain() {
		a.hazard(repository.Place, "is built from a repository", "a release writes an archive in Cloud Storage, so it is refused. Give it a storage_source")
	}
	if latest := service.Attr("all_traffic_on_latest_revision"); latest.Is("false") {
		a.hazard(latest.Place, "does not send its traffic to the latest revision", "a release is refused while traffic is pinned")
	}
}

// writesFunctionSecrets reports whether a release adds a secret variable, or replaces or removes one of Terraform's.
func (a *audit) writesFunctionSecrets() bool {
	isWritten := func(secret eval.Block) bool {
		return slices.ContainsFunc(a.ownedVariables(), secret.Attr("key").CouldBe)
	}
	return len(a.secretNames()) > 0 || slices.ContainsFunc(a.resource.Blocks(functionService, functionSecrets), isWritten)
}

func (a *audit) firstGeneration(r *resource) bool {
	if !r.name.Is(a.Name) {
		return false
	}
	rule := contract.Rule{Code: deploy.Unsupported, Fix: "Declare it as a " + cloudFunction + "."}
	a.refuse(r.Place, rule.Refusal(r.Address+" is a 1st-generation function, which has no Cloud Run revision to show what serves"))
	return true
}

func (s *subject) cloudFunctionReverts(c *change) (reverts []revert) {
	if differs(c.before.at(functionBuild, "source"), c.after.at(functionBuild, "source")) {
		reverts = append(reverts, revert{what: "its archive", ignore: pathTo(functionBuild, "source")})
	} else if differs(c.before.at(functionBuild), c.after.at(functionBuild)) {
		reverts = append(reverts, revert{what: "its archive, which the provider sends again with any change to " + functionBuild, advice: rebuildAdvice})
	}
	if !s.managesEnv() {
		return reverts
	}
	before, after := c.before.at(functionService), c.after.at(functionService)
	reverts = append(reverts, variableReverts(pathTo(functionService, functionVariables), before.at(functionVariables), after.at(functionVariables))...)
	if differs(before.at(functionSecrets), after.at(functionSecrets)) {
		reverts = append(reverts, revert{what: "its secret variables", ignore: pathTo(functionService, functionSecrets)})
	}
	return reverts
}

func (d *draft) cloudFunction(r *resource, _ *subject) {
	source := r.First(functionBuild, "source", "storage_source")
	d.code(follow(source.Attr("bucket"), "google_storage_bucket", "name"), follow(source.Attr("object"), "google_storage_bucket_object", "name"),
		"the bucket that holds its archives", "the name of a version's archive")
}
