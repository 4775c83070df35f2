// Package cloudrun releases to Cloud Run services and jobs.
//
// A service is observed in service.go, and plan.go picks one of three rollouts for it:
// direct.go, staged.go or keep_live.go. All three write through update.go.
// A job is updated in job.go and run in task.go.
package cloudrun

import (
	"context"

	"cloud.google.com/go/run/apiv2/runpb"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/providers/gcp/internal/account"
	"github.com/org/evolve-deploy/providers/gcp/internal/api"
)

const (
	developerRole = "roles/run.developer"
	updaterRoles  = developerRole + ", roles/iam.serviceAccountUser on its runtime account, and roles/artifactregistry.reader"
)

var requirements = api.Requirements{
	"GetService":      {Permission: "run.services.get", Role: developerRole},
	"ListServices":    {Permission: "run.services.list", Role: developerRole},
	"UpdateService":   {Permission: "run.services.update", Role: updaterRoles},
	"GetRevision":     {Permission: "run.revisions.get", Role: developerRole},
	"GetJob":          {Permission: "run.jobs.get", Role: developerRole},
	"ListJobs":        {Permission: "run.jobs.list", Role: developerRole},
	"UpdateJob":       {Permission: "run.jobs.update", Role: updaterRoles},
	"RunJob":          {Permission: "run.jobs.run (with a command, run.jobs.runWithOverrides)", Role: developerRole},
	"GetExecution":    {Permission: "run.executions.get", Role: developerRole},
	"ListExecutions":  {Permission: "run.executions.list", Role: developerRole},
	"CancelExecution": {Permission: "run.executions.cancel", Role: developerRole},
	"ListTasks":       {Permission: "run.tasks.list", Role: developerRole},
}

// Driver is what the services and jobs of one region share.
type Driver struct {
	*account.Account
	serviceAPI   runpb.ServicesClient
	revisionAPI  runpb.RevisionsClient
	jobAPI       runpb.JobsClient
	executionAPI runpb.ExecutionsClient

	servicePoll, jobPoll sharedPoll
}

// New makes no call.
func New(a *account.Account) *Driver {
	conn := a.API.Conn("run", requirements)
	d := &Driver{
		Account:    a,
		serviceAPI: runpb.NewServicesClient(conn), revisionAPI: runpb.NewRevisionsClient(conn),
		jobAPI: runpb.NewJobsClient(conn), executionAPI: runpb.NewExecutionsClient(conn),
	}
	d.servicePoll.list = func(ctx context.Context) (map[string]int64, error) {
		request := &runpb.ListServicesRequest{Parent: d.parent(), PageSize: pageSize}
		return reconciling(api.Pages(ctx, d.serviceAPI.ListServices, request), (*runpb.ListServicesResponse).GetServices)
	}
	d.jobPoll.list = func(ctx context.Context) (map[string]int64, error) {
		request := &runpb.ListJobsRequest{Parent: d.parent(), PageSize: pageSize}
		return reconciling(api.Pages(ctx, d.jobAPI.ListJobs, request), (*runpb.ListJobsResponse).GetJobs)
	}
	return d
}

// Service returns a cloud-run target.
func (d *Driver) Service(target config.Target, strategy config.Strategy) (deploy.Target, error) {
	return &service{resource: resource{d, "service", target, strategy}}, nil
}

// Job returns a cloud-run-job target.
func (d *Driver) Job(target config.Target, strategy config.Strategy) (deploy.Target, error) {
	return &job{resource{d, "job", target, strategy}}, nil
}

func (d *Driver) parent() string { return "projects/" + d.Project + "/locations/" + d.Region }

// resource is a service or a job.
type resource struct {
	*Driver
	kind     string // "service" or "job"
	target   config.Target
	strategy config.Strategy
}

// name is projects/PROJECT/locations/REGION/services/NAME, or the same for a job.
func (r resource) name() string { return r.parent() + "/" + r.kind + "s/" + r.target.Name }

func (r resource) terraform() contract.Resource {
	return contract.ResourceOf("google_cloud_run_v2_"+r.kind, r.target)
}
