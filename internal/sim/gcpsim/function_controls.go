package gcpsim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"cloud.google.com/go/functions/apiv2/functionspb"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/sim"
)

func sourceOf(name, version string) *functionspb.Source {
	return &functionspb.Source{Source: &functionspb.Source_StorageSource{StorageSource: &functionspb.StorageSource{Bucket: Bucket, Object: name + "/" + version + ".zip"}}}
}

// CreateFunction makes a function whose first version may fail.
func (c *Cloud) CreateFunction(resource sim.Resource, version string) sim.Created {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := resource.Name
	_, err := c.createFunction(name, withNewField(&functionspb.Function{
		Labels:      map[string]string{"team": "shop"},
		BuildConfig: withNewField(&functionspb.BuildConfig{Runtime: "nodejs22", EntryPoint: "handle", Source: sourceOf(name, version)}),
		ServiceConfig: withNewField(&functionspb.ServiceConfig{
			AvailableCpu: cpus[1], AvailableMemory: "2Gi", AllTrafficOnLatestRevision: true, EnvironmentVariables: resource.Env,
		}),
	}))
	must(err)
	c.functions[name].deployment.due = time.Now()

	var variables []string
	for _, key := range slices.Sorted(maps.Keys(resource.Env)) {
		variables = append(variables, key+" = "+contract.Quote(resource.Env[key]))
	}
	source := contract.Block("storage_source", "bucket = "+contract.Quote(Bucket), "object = "+contract.Quote(name+"/"+version+".zip"))
	return sim.Created{
		Target: fmt.Sprintf(`{ type: cloud-function, name: %s, code: { bucket: %s, key: "%[1]s/{{.version}}.zip" } }`, name, Bucket),
		URL:    c.function(name).GetUrl(),
		HCL: contract.Resource{Type: "google_cloudfunctions2_function", Label: contract.Label(name)}.HCL(
			"name = "+contract.Quote(name), "project = "+contract.Quote(Project), "location = "+contract.Quote(Region), `labels = { team = "shop" }`,
			"", contract.Block("build_config", `runtime = "nodejs22"`, `entry_point = "handle"`, "", contract.Block("source", source)),
			"", contract.Block("service_config", `available_cpu = "1"`, `available_memory = "2Gi"`, contract.Block("environment_variables =", variables...)),
			"", contract.Lifecycle("build_config[0].source", "service_config[0].environment_variables", "service_config[0].secret_environment_variables")) + "\n",
	}
}

// EditFunction is another writer, who waits for an update that is under way. It reports whether there is such a function.
func (c *Cloud) EditFunction(name string, edit func(*functionspb.Function)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.function(name)
	if f != nil {
		c.editFunction(f, edit)
	}
	return f != nil
}

// BuildFromRepository makes a function one whose source is a repository.
func (c *Cloud) BuildFromRepository(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.function(name).BuildConfig.Source = &functionspb.Source{Source: &functionspb.Source_RepoSource{RepoSource: &functionspb.RepoSource{RepoName: name}}}
}

// Lag is how late a function shows an update. Google promises only that the update's operation tells when it is done.
type Lag struct {
	For       time.Duration
	StateOnly bool // it shows what the update declares at once, and stays ACTIVE
}

// ShowUpdatesLate gives a function's later updates a lag.
func (c *Cloud) ShowUpdatesLate(name string, lag Lag) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.function(name).lag = lag
}

// Downgrade makes a function one of the 1st generation.
func (c *Cloud) Downgrade(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.function(name).Environment = functionspb.Environment_GEN_1
}

func (c *Cloud) resizeFunction(name string, size int) bool {
	return c.EditFunction(name, func(f *functionspb.Function) { f.ServiceConfig.AvailableCpu = cpus[size] })
}

func (c *Cloud) hotfixFunction(name, version string, env map[string]string) bool {
	return c.EditFunction(name, func(f *functionspb.Function) {
		if version != "" {
			f.BuildConfig.Source = sourceOf(name, version)
		}
		maps.Copy(f.ServiceConfig.EnvironmentVariables, env)
	})
}

// inspectFunction takes what the function's service runs.
func (c *Cloud) inspectFunction(f *function, actual sim.Actual) sim.Actual {
	delete(actual.Env, logExecutionID)
	switch {
	case f.deployment != nil:
		actual.Unsettled = "an update is under way"
	case !proto.Equal(f.BuildConfig.GetSource().GetStorageSource(), f.BuildConfig.GetSourceProvenance().GetResolvedStorageSource()):
		actual.Unsettled = "the function declares an update that failed"
	}
	owned := proto.CloneOf(f.Function)
	for _, edit := range f.waiting {
		edit(owned)
	}
	build, service := owned.BuildConfig, owned.ServiceConfig
	owned.State, owned.StateMessages, owned.UpdateTime = 0, nil, nil
	build.Build, build.Source, build.SourceProvenance = "", nil, nil
	service.Revision, service.EnvironmentVariables, service.SecretEnvironmentVariables = "", nil, nil
	actual.DeclaredSize = slices.Index(cpus, service.GetAvailableCpu())
	actual.Terraform = prototext.MarshalOptions{Multiline: true, EmitUnknown: true}.Format(owned)
	return actual
}
