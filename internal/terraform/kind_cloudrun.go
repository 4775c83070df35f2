package terraform

import "github.com/org/evolve-deploy/internal/contract"

var cloudRunKind = kind{
	resources: []string{"google_cloud_run_v2_service"}, containers: []string{"template", "containers"}, traffic: contract.CloudRunTraffic,
	check: (*audit).cloudRun, hazards: (*audit).cloudRunHazards, reverts: (*subject).containerReverts, draft: (*draft).cloudRun,
	spellings: map[string]kind{
		"google_cloud_run_service": {containers: []string{"template", "spec", "containers"}, traffic: contract.CloudRunV1Traffic, check: (*audit).cloudRunV1},
	},
}

var cloudRunJobKind = kind{
	resources: []string{"google_cloud_run_v2_job"}, containers: []string{"template", "template", "containers"},
	check: (*audit).containerBlocks, reverts: (*subject).containerReverts, draft: (*draft).containerBlocks,
}

// cloudRunService checks what both resource types of a service must declare.
func (a *audit) cloudRunService() {
	a.containerBlocks()
	if a.staged() {
		a.requireFirstSide(a.kind.traffic.FirstSide(a.service.Strategy.Labels[0]))
	} else {
		a.refusePinnedTraffic()
	}
}

// cloudRun checks a Cloud Run service.
func (a *audit) cloudRun() {
	a.cloudRunService()
	minimum := a.resource.First("template", "scaling").Attr("min_instance_count")
	if count, known := minimum.Public(); known && count != "0" && a.staged() {
		a.warn("in %s (%s), %s", a.resource.Address, minimum.Place, contract.IdleInstances(count))
	}
}

// cloudRunV1 checks a google_cloud_run_service.
func (a *audit) cloudRunV1() {
	a.cloudRunService()
	metadata := a.resource.First("template", "metadata")
	if name := metadata.Attr("name"); !name.Absent() {
		a.warn("%s names its revision (%s). After a release, Terraform would send that used name with another image, which Cloud Run refuses with a 409. "+
			"Remove the name, and set autogenerate_revision_name = true.", a.resource.Address, name.Place)
	}
	minimum := metadata.Attr("annotations").Field("autoscaling.knative.dev/minScale")
	if count, known := minimum.Public(); known && count != "0" && a.staged() {
		a.warn("%s has minScale = %s in its template (%s), which Cloud Run keeps running and bills for each tagged revision, so the idle side doubles that cost. "+
			"Unless it is to stay warm, set run.googleapis.com/minScale among the service's own annotations instead.", a.resource.Address, count, minimum.Place)
	}
}

func (a *audit) cloudRunHazards() {
	path, ignored := pathTo("template", "revision"), a.resource.Ignored()
	if !ignored.All && ignored.Covers(path) {
		a.hazard(ignored.Place, "ignores "+path.String(),
			"after a deploy by hand has named a revision, Terraform sends that name again, and Cloud Run refuses the apply with a 409. Take it out of ignore_changes")
	}
	if name := a.resource.First("template").Attr("revision"); isSet(name) {
		a.hazard(name.Place, "names its revision", "after a release Terraform sends that used name again, and Cloud Run refuses the apply with a 409. Remove it")
	}
	a.pinnedShare()
}

func (d *draft) cloudRun(r *resource, target *subject) {
	d.containerBlocks(r, target)
	d.sides(r, target.kind.traffic)
}
