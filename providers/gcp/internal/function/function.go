// Package function releases to 2nd-generation Cloud Functions.
//
// A function declares a source archive and variables, and keeps declaring them after a build has
// failed. So what serves is read from its Cloud Run service, in snapshot.go. archives.go finds out
// which version an archive is, and update.go makes the one write.
package function

import (
	"context"
	"fmt"
	"strings"

	"cloud.google.com/go/functions/apiv2/functionspb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/providers/gcp/internal/account"
	"github.com/org/evolve-deploy/providers/gcp/internal/api"
	"github.com/org/evolve-deploy/providers/gcp/internal/cloudrun"
)

var requirements = api.Requirements{
	"GetFunction":    {Permission: "cloudfunctions.functions.get", Role: "roles/cloudfunctions.developer"},
	"UpdateFunction": {Permission: "cloudfunctions.functions.update", Role: "roles/cloudfunctions.developer, and roles/iam.serviceAccountUser on its runtime and build accounts"},
	"GetOperation":   {Permission: "cloudfunctions.operations.get", Role: "roles/cloudfunctions.viewer on the project"},
}

// Driver is what the functions of one region share.
type Driver struct {
	*account.Account
	run          *cloudrun.Driver
	functionAPI  functionspb.FunctionServiceClient
	operationAPI longrunningpb.OperationsClient
	archives     *archives
}

// New makes no call.
func New(a *account.Account, run *cloudrun.Driver) *Driver {
	conn := a.API.Conn("cloudfunctions", requirements)
	return &Driver{
		Account: a, run: run, archives: &archives{storage: storage{a}},
		functionAPI: functionspb.NewFunctionServiceClient(conn), operationAPI: longrunningpb.NewOperationsClient(conn),
	}
}

// Target returns a cloud-function target.
func (d *Driver) Target(target config.Target, _ config.Strategy) (deploy.Target, error) {
	return &function{d, target}, nil
}

type function struct {
	*Driver
	target config.Target
}

func (f *function) name() string {
	return "projects/" + f.Project + "/locations/" + f.Region + "/functions/" + f.target.Name
}

func (f *function) terraform(lines ...string) string {
	return contract.ResourceOf("google_cloudfunctions2_function", f.target).HCL(lines...)
}

// spec is what a release writes.
type spec struct {
	archive archive // zero if there is none to read
	env     deploy.Env
}

// declaration is a function as it was read, and what it declares.
type declaration struct {
	*functionspb.Function
	spec
}

func (f *function) read(ctx context.Context) (declaration, error) {
	found, err := f.functionAPI.GetFunction(ctx, &functionspb.GetFunctionRequest{Name: f.name()})
	switch {
	case status.Code(err) == codes.NotFound:
		return declaration{}, f.missing(err)
	case err != nil:
		return declaration{}, err
	case found.GetEnvironment() == functionspb.Environment_GEN_1:
		return declaration{}, &deploy.Refusal{
			Code:    deploy.Unsupported,
			Problem: f.target.Name + " is a 1st-generation function, which has no Cloud Run revision to show what serves",
			Fix:     "Declare it as a google_cloudfunctions2_function. If you use Google's upgrade tool instead, it becomes a Cloud Run service, for `type: cloud-run`.",
		}
	}
	source, err := f.archives.at(ctx, locationOf(found.GetBuildConfig().GetSource().GetStorageSource()))
	return declaration{found, spec{source, f.declaredEnv(found)}}, err
}

func (d declaration) busy() bool {
	return d.GetState() == functionspb.Function_DEPLOYING || d.GetState() == functionspb.Function_DELETING
}

// messages is what the function says of its state.
func (d declaration) messages() string {
	var texts []string
	for _, message := range d.GetStateMessages() {
		if message.GetSeverity() == functionspb.StateMessage_ERROR {
			texts = append(texts, message.GetMessage())
		}
	}
	return strings.Join(texts, " ")
}

// serving is the function's Cloud Run service, and what its revision runs.
type serving struct {
	*cloudrun.Host
	spec
}

func (f *function) readServing(ctx context.Context, declared declaration) (serving, error) {
	none, service := serving{Host: &cloudrun.Host{Settled: true}}, declared.GetServiceConfig()
	if service.GetService() == "" { // its first build failed
		return none, nil
	}
	host, err := f.run.ReadHost(ctx, service.GetService())
	switch {
	case status.Code(err) == codes.NotFound:
		return none, nil
	case err != nil:
		return none, err
	}
	built := parseLocation(host.Source)
	if host.Source == "" && host.Revision == service.GetRevision() {
		built = locationOf(declared.GetBuildConfig().GetSourceProvenance().GetResolvedStorageSource())
	}
	source, err := f.archives.at(ctx, built)
	return serving{host, spec{source, f.normalized(declared.Function, host.Env)}}, err
}

func (f *function) missing(cause error) error {
	source := contract.Block("source", contract.Block("storage_source", `bucket = "BUCKET"`, `object = "FIRST-VERSION.zip"`))
	return &deploy.Refusal{
		Code:    deploy.TargetMissing,
		Problem: fmt.Sprintf("there is no function %s in %s, %s; a release changes one and never creates it", f.target.Name, f.Project, f.Region),
		Fix:     "Apply the Terraform that declares it, or correct `name`, `project` or `region`. A function that was made through Cloud Run is `type: cloud-run`.",
		HCL: f.terraform(
			"name = "+contract.Quote(f.target.Name), "project = "+contract.Quote(f.Project), "location = "+contract.Quote(f.Region),
			"", contract.Block("build_config", `runtime = "RUNTIME"`, `entry_point = "ENTRY_POINT"`, "", source),
			"", contract.Block("service_config", `available_memory = "256M"`),
			"", contract.Lifecycle("build_config[0].source", "service_config[0].environment_variables", "service_config[0].secret_environment_variables")),
		Cause: cause,
	}
}
