package gcpsim

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	"cloud.google.com/go/functions/apiv2/functionspb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"cloud.google.com/go/run/apiv2/runpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/org/evolve-deploy/internal/sim"
)

const (
	// ProjectNumber is how Cloud Functions names the project in its answers.
	ProjectNumber = "123456789012"
	// Unbuildable is a version whose build fails with BuildLog, once it has been pushed.
	Unbuildable = "unbuildable"
	BuildLog    = "npm error code ETARGET"

	logExecutionID = "LOG_EXECUTION_ID"
	functionsAgent = "service-" + ProjectNumber + "@gcf-admin-robot.iam.gserviceaccount.com"
)

// function is a 2nd-generation function. Each update builds its source, and then writes the service with its name.
type function struct {
	*functionspb.Function
	id         string
	deployment *deployment                   // the update under way
	waiting    []func(*functionspb.Function) // edits by other writers, who try again as soon as it ends
	lag        Lag
}

type deployment struct {
	operation  *longrunningpb.Operation
	before     *functionspb.Function
	began, due time.Time
}

// shown is the function as a read finds it.
func (f *function) shown() *functionspb.Function {
	d, shown := f.deployment, proto.CloneOf(f.Function)
	switch {
	case d == nil || time.Since(d.began) >= f.lag.For:
	case f.lag.StateOnly:
		shown.State = d.before.State
	default:
		shown = proto.CloneOf(d.before)
	}
	return shown
}

// function returns a function as it is by now, or nil.
func (c *Cloud) function(id string) *function {
	f := c.functions[id]
	for f != nil && f.deployment != nil && reached(f.deployment.due) {
		ended := f.deployment
		f.deployment = nil
		c.finishDeployment(f, ended)
		if len(f.waiting) > 0 {
			edit := f.waiting[0]
			f.waiting = f.waiting[1:]
			c.editFunction(f, edit)
			f.deployment.due = ended.due.Add(c.world.Rollout)
		}
	}
	return f
}

func (c *Cloud) editFunction(f *function, edit func(*functionspb.Function)) {
	if f.deployment != nil {
		f.waiting = append(f.waiting, edit)
		return
	}
	requested := proto.CloneOf(f.Function)
	edit(requested)
	_, err := c.deployFunction(f, requested)
	must(err)
}

func (c *Cloud) createFunction(id string, requested *functionspb.Function) (*longrunningpb.Operation, error) {
	if c.functions[id] != nil || c.services[id] != nil {
		return nil, status.Errorf(codes.AlreadyExists, "Resource '%s' already exists", id)
	}
	f := &function{id: id, Function: &functionspb.Function{Name: parent + "/functions/" + id, CreateTime: timestamppb.Now(), Environment: functionspb.Environment_GEN_2}}
	operation, err := c.deployFunction(f, requested)
	if err == nil {
		c.functions[id] = f
	}
	return operation, err
}

// deployFunction checks and stores a request, with its own copy of the source.
func (c *Cloud) deployFunction(f *function, requested *functionspb.Function) (*longrunningpb.Operation, error) {
	if f.deployment != nil {
		return nil, status.Error(codes.Aborted, "unable to queue the operation")
	}
	source := requested.GetBuildConfig().GetSource().GetStorageSource()
	archive, found := c.object(source.GetBucket(), source.GetObject(), source.GetGeneration())
	if !found {
		return nil, invalid("Could not clone object %q in bucket %q.", source.GetObject(), source.GetBucket())
	}
	requested.ServiceConfig = cmp.Or(requested.ServiceConfig, &functionspb.ServiceConfig{AllTrafficOnLatestRevision: true})
	fillFunction(requested)
	if err := checkContainers([]*runpb.Container{c.workerOf(requested, "v1")}, "PORT", "K_SERVICE", "K_REVISION", "K_CONFIGURATION"); err != nil {
		return nil, err
	}
	copied := c.putObject(copiesBucket, f.id+"/function-source.zip", archive.data)
	source.Bucket, source.Object, source.Generation = copied.Bucket, copied.Name, copied.Generation

	old, build, service := f.Function, requested.BuildConfig, requested.ServiceConfig
	requested.Name, requested.CreateTime, requested.Environment, requested.Url = old.Name, old.CreateTime, old.Environment, old.Url
	build.Build, build.SourceProvenance = old.GetBuildConfig().GetBuild(), old.GetBuildConfig().GetSourceProvenance()
	service.Service, service.Uri, service.Revision = old.GetServiceConfig().GetService(), old.GetServiceConfig().GetUri(), old.GetServiceConfig().GetRevision()
	requested.State, requested.StateMessages, requested.UpdateTime = functionspb.Function_DEPLOYING, nil, timestamppb.Now()

	operation := &longrunningpb.Operation{Name: fmt.Sprintf("%s/operations/operation-%d", parent, c.next())}
	f.Function, f.deployment = requested, &deployment{operation: operation, before: old, began: time.Now(), due: time.Now().Add(c.world.Rollout)}
	c.deployments[operation.Name] = functionOperation{f.id, operation}
	return proto.CloneOf(operation), nil
}

func fillFunction(f *functionspb.Function) {
	build, service := f.BuildConfig, f.ServiceConfig
	build.DockerRepository = cmp.Or(build.DockerRepository, parent+"/repositories/gcf-artifacts")
	if build.RuntimeUpdatePolicy == nil {
		build.RuntimeUpdatePolicy = &functionspb.BuildConfig_AutomaticUpdatePolicy{AutomaticUpdatePolicy: &functionspb.AutomaticUpdatePolicy{}}
	}
	service.TimeoutSeconds, service.MaxInstanceRequestConcurrency = cmp.Or(service.TimeoutSeconds, 60), cmp.Or(service.MaxInstanceRequestConcurrency, 1)
	service.AvailableMemory, service.AvailableCpu = cmp.Or(service.AvailableMemory, "256M"), cmp.Or(service.AvailableCpu, "0.1666")
	service.ServiceAccountEmail = cmp.Or(service.ServiceAccountEmail, runtimeAccount)
	service.IngressSettings = cmp.Or(service.IngressSettings, functionspb.ServiceConfig_ALLOW_ALL)
	env := map[string]string{logExecutionID: "true"}
	maps.Copy(env, service.EnvironmentVariables)
	service.EnvironmentVariables = env
	for _, secret := range service.SecretEnvironmentVariables {
		secret.ProjectId = strings.Replace(cmp.Or(secret.ProjectId, Project), Project, ProjectNumber, 1)
	}
}

// workerOf is the container that runs a function.
func (c *Cloud) workerOf(f *functionspb.Function, version string) *runpb.Container {
	service, source := f.GetServiceConfig(), f.GetBuildConfig().GetSource().GetStorageSource()
	worker := &runpb.Container{
		Name: "worker", Image: c.Repository() + "/function:" + version,
		Resources: &runpb.ResourceRequirements{Limits: map[string]string{"cpu": service.GetAvailableCpu(), "memory": service.GetAvailableMemory()}},
	}
	if !c.world.Switched(RevisionHidesSource) {
		worker.BuildInfo = &runpb.BuildInfo{SourceLocation: fmt.Sprintf("gs://%s/%s#%d", source.GetBucket(), source.GetObject(), source.GetGeneration())}
	}
	setEnv(worker, service.GetEnvironmentVariables())
	for _, secret := range service.GetSecretEnvironmentVariables() {
		ref := &runpb.SecretKeySelector{Secret: "projects/" + secret.GetProjectId() + "/secrets/" + secret.GetSecret(), Version: secret.GetVersion()}
		worker.Env = append(worker.Env, &runpb.EnvVar{Name: secret.GetKey(), Values: &runpb.EnvVar_ValueSource{ValueSource: &runpb.EnvVarSource{SecretKeyRef: ref}}})
	}
	return worker
}

// finishDeployment leaves the old revision serving after a failure. Only the operation then has the reason.
func (c *Cloud) finishDeployment(f *function, d *deployment) {
	err := c.buildAndServe(f)
	if err != nil && d.before.GetBuildConfig() != nil && c.world.Switched(FailedUpdateIsDropped) {
		f.Function = d.before
	}
	f.State, f.UpdateTime, d.operation.Done = functionspb.Function_ACTIVE, timestamppb.New(d.due), true
	if f.ServiceConfig.Revision == "" {
		f.State = functionspb.Function_FAILED
		f.StateMessages = []*functionspb.StateMessage{{Severity: functionspb.StateMessage_ERROR, Type: "CloudRunServiceNotFound", Message: "The Cloud Run service for the function was not found. The function will not work correctly. Please redeploy."}}
	}
	if err != nil {
		d.operation.Result = &longrunningpb.Operation_Error{Error: status.Convert(err).Proto()}
		return
	}
	response, err := anypb.New(f.Function)
	must(err)
	d.operation.Result = &longrunningpb.Operation_Response{Response: response}
}

func (c *Cloud) buildAndServe(f *function) error {
	source := f.BuildConfig.GetSource().GetStorageSource()
	archive, _ := c.object(source.GetBucket(), source.GetObject(), source.GetGeneration())
	version, build := sim.PackageVersion(archive.data), c.newUUID()
	if version == Unbuildable {
		return invalid("Build failed with status: FAILURE and message: %s. For more details see the logs at https://console.cloud.google.com/cloud-build/builds;region=%s/%s", BuildLog, Region, build)
	}
	template := &runpb.RevisionTemplate{Containers: []*runpb.Container{c.workerOf(f.Function, version)}}
	s := c.services[f.id]
	if s == nil {
		s = c.createNow(f.id, &runpb.Service{InvokerIamDisabled: true, Template: template}, false)
	} else {
		requested := proto.CloneOf(s.Service)
		if requested.Template = template; f.ServiceConfig.AllTrafficOnLatestRevision {
			requested.Traffic = nil
		}
		must(c.writeService(s, requested, true, functionsAgent))
		s.latest().readyAt = time.Now()
		s.latest().start()
		c.finishReconciling(s)
	}
	f.ServiceConfig.Service = s.Name
	if failure := s.latest().failure; failure != nil {
		return invalid("Could not create or update Cloud Run service %s, Container Healthcheck failed. %s", f.id, failure.GetMessage())
	}
	f.BuildConfig.Build = "projects/" + ProjectNumber + "/locations/" + Region + "/builds/" + build
	f.BuildConfig.SourceProvenance = &functionspb.SourceProvenance{ResolvedStorageSource: proto.CloneOf(source)}
	f.Url, f.ServiceConfig.Uri, f.ServiceConfig.Revision = s.Uri, s.Uri, s.latest().id
	return nil
}
