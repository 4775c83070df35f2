// Package azuresim simulates Azure on the wire: sign-in, Resource Manager with
// Container Apps, jobs, Function Apps and web apps, Monitor, App Configuration, ACR and blobs.
package azuresim

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/transport"
)

// The simulated account.
const (
	Tenant        = "11111111-1111-1111-1111-111111111111"
	Subscription  = "22222222-2222-2222-2222-222222222222"
	ResourceGroup = "shop"
	// ClientID is the deployer, which has rights on the apps but not on what they link to.
	ClientID = "33333333-3333-3333-3333-333333333333"
	// TerraformClientID may do anything.
	TerraformClientID = "44444444-4444-4444-4444-444444444444"
	ClientSecret      = "simulated-client-secret"

	groupID       = "/subscriptions/" + Subscription + "/resourceGroups/" + ResourceGroup
	EnvironmentID = groupID + "/providers/Microsoft.App/managedEnvironments/shop"
	IdentityID    = groupID + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/shop"
	location      = "westeurope"
)

// The switches. Each names what Azure does at the other setting.
const (
	SlowTraffic       = "azure-slow-traffic"        // moving traffic takes 11 s
	ShortPages        = "azure-short-pages"         // lists come reversed, in short and empty pages
	NarrowRole        = "azure-narrow-role"         // operations and the resource group's lists may not be read
	LateRecords       = "azure-late-records"        // a new revision, execution or deployment is not shown at first
	FailedWriteUndone = "azure-failed-write-undone" // a failed operation leaves the former template; a web app whose new container fails reads Started
	SuffixIgnored     = "azure-suffix-ignored"      // a used suffix succeeds, and makes no revision
	ActivationFails   = "azure-activation-fails"    // a container that cannot start ends in ActivationFailed, not in a loop
	SlowRestart       = "azure-slow-restart"        // a classic app's old host answers for 20 s, and a sync is a 429 while the new one starts; a web app restarts 5 s late, and its old container answers 20 s longer
	EarlyRunning      = "azure-early-running"       // a revision reads Running before its probes have passed
	OtherReplies      = "azure-other-replies"       // 202 to a job's start, 204 to a sync, 200 to a publish, dimensions in lower case, no time in a web app's status
	LongActivation    = "azure-long-activation"     // a revision reads Activating while its container restarts, and only the replicas show that
)

// Switches lists the behaviours that Azure's documentation leaves open.
var Switches = []string{SlowTraffic, ShortPages, NarrowRole, LateRecords, FailedWriteUndone, SuffixIgnored, ActivationFails, SlowRestart, EarlyRunning, OtherReplies, LongActivation}

// These leave a Flex app's version unknown to the next run, so they are not among Switches.
const (
	DeployerIgnored = "azure-deployer-ignored" // a deployment does not show the Deployer that it was published with
	DeploymentsLost = "azure-deployments-lost" // a deployment that has ended reads 404, however it ended, and its package is stored repacked
)

// Cloud is one subscription with one resource group.
type Cloud struct {
	world *sim.World
	// The ports of the control and data planes, of the apps' ingress, and of the same in plain HTTP.
	port, ingressPort, plainPort string
	packages                     string

	mu         sync.Mutex
	resources  map[string]resource
	operations map[string]*operation
	settings   map[string]setting
	secrets    map[string]string
	remaining  map[string]*rate.Limiter // follows the world's quotas, to report what is left
	serial     int
	readOnly   bool // a management lock covers the resource group
}

// resource is an app, a job or a site. Its methods are called with the lock held.
type resource interface {
	advance()
	kind() string
	view() object
	inspect() sim.Actual
	resize(size int)
	hotfix(version string, env map[string]string)
	// route picks what answers a request to the production address, or to the label or revision in host.
	route(host string) (sim.Request, bool)
}

// New starts the simulator.
func New(world *sim.World) (*Cloud, error) {
	c := &Cloud{
		world: world, resources: map[string]resource{}, operations: map[string]*operation{},
		settings: map[string]setting{}, secrets: map[string]string{}, remaining: map[string]*rate.Limiter{},
	}
	for _, server := range []struct {
		port    *string
		serve   func(http.Handler) (string, error)
		handler http.HandlerFunc
	}{
		{&c.port, world.ServeTLS, c.serveAzure},
		{&c.ingressPort, world.ServeTLS, c.serveIngress},
		{&c.plainPort, world.Serve, c.servePlain},
	} {
		address, err := server.serve(server.handler)
		if err != nil {
			return nil, err
		}
		_, *server.port, _ = net.SplitHostPort(address)
	}
	return c, nil
}

const domain = ".sim.localhost:"

// Host is where sign-in and Resource Manager answer.
func (c *Cloud) Host() string { return "127.0.0.1:" + c.port }

// Registry is the container registry's login server.
func (c *Cloud) Registry() string { return "acr" + domain + c.port }

// AppConfig is the App Configuration store's endpoint.
func (c *Cloud) AppConfig() string { return "https://config" + domain + c.port }

// Packages is the blob container that holds NAME/VERSION.zip.
func (c *Cloud) Packages() string {
	return cmp.Or(c.packages, "https://blob"+domain+c.port+"/packages")
}

// UsePackages makes Packages a container that something else serves. It must be called before any request.
func (c *Cloud) UsePackages(address string) { c.packages = address }

func (c *Cloud) serveAzure(w http.ResponseWriter, r *http.Request) {
	name, _, _ := strings.Cut(r.Host, domain)
	site, isSCM := strings.CutSuffix(name, ".scm")
	switch {
	case isSCM:
		c.serveSCM(w, r, site)
	case name == "acr":
		c.serveRegistry(w, r)
	case name == "config":
		c.serveAppConfig(w, r)
	case name == "blob":
		c.serveBlob(w, r)
	case strings.HasPrefix(r.URL.Path, "/subscriptions/"):
		c.serveARM(w, r)
	default:
		c.serveSignIn(w, r)
	}
}

// Config implements sim.Cloud.
func (c *Cloud) Config() string {
	return fmt.Sprintf("{ provider: azure, subscription: %q, resource_group: %s, app_config: %q }", Subscription, ResourceGroup, c.AppConfig())
}

// Env implements sim.Cloud.
func (c *Cloud) Env() map[string]string {
	return map[string]string{
		"AZURE_TENANT_ID": Tenant, "AZURE_CLIENT_ID": ClientID, "AZURE_CLIENT_SECRET": ClientSecret,
		"AZURE_AUTHORITY_HOST": "https://" + c.Host(), "AZURE_RESOURCE_MANAGER_ENDPOINT": "https://" + c.Host(),
		"SSL_CERT_FILE":                c.world.CertFile(),
		transport.TrustedHostsVariable: "acr.sim.localhost,config.sim.localhost,blob.sim.localhost",
	}
}

// Create implements sim.Cloud.
func (c *Cloud) Create(r sim.Resource) sim.Created {
	c.mu.Lock()
	defer c.mu.Unlock()
	created := sim.Created{
		Target: fmt.Sprintf("{ type: %s, name: %s }", r.Type, r.Name),
		URL:    "http://127.0.0.1:" + c.plainPort + "/" + r.Name,
	}
	switch r.Type {
	case config.ContainerApp:
		c.resources[r.Name], created.HCL = c.seedApp(r), c.hcl(r)
		if r.Variant == "worker" {
			created.Target, created.URL = fmt.Sprintf("{ type: %s, name: %s, ingress: false }", r.Type, r.Name), ""
		}
	case config.ContainerAppJob:
		c.resources[r.Name], created.HCL, created.URL = c.seedJob(r), c.hcl(r), ""
	case config.FunctionApp:
		c.resources[r.Name], created.HCL = c.seedSite(r), c.hcl(r)
		created.Target = fmt.Sprintf(`{ type: %s, name: %s, code: { url: "%s" } }`, r.Type, r.Name, c.packageURL(r.Name, "{{.version}}"))
	case config.WebApp:
		c.resources[r.Name], created.HCL = c.seedWebApp(r), c.webAppHCL(r.Name)
	default:
		panic("azuresim: no such type on Azure: " + r.Type)
	}
	return created
}

// with runs f on a resource that is up to date. A wrong name is a mistake in the test.
func with[R resource](c *Cloud, name string, f func(R)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, ok := c.resources[name].(R)
	if !ok {
		panic("azuresim: no resource of that type is named " + name)
	}
	r.advance()
	f(r)
}

// Inspect implements sim.Cloud.
func (c *Cloud) Inspect(name string) (actual sim.Actual) {
	with(c, name, func(r resource) { actual = r.inspect() })
	return actual
}

// Resize implements sim.Cloud.
func (c *Cloud) Resize(name string, size int) { with(c, name, func(r resource) { r.resize(size) }) }

// Hotfix implements sim.Cloud.
func (c *Cloud) Hotfix(name, version string, env map[string]string) {
	with(c, name, func(r resource) { r.hotfix(version, env) })
}

// Visit implements sim.Cloud.
func (c *Cloud) Visit(name string) {
	if request, ok := c.route(name, name); ok {
		c.world.Answer(request)
	}
}

// Tasks implements sim.Cloud.
func (c *Cloud) Tasks(name string) (versions []string) {
	with(c, name, func(r resource) {
		if j, ok := r.(*job); ok {
			for _, e := range j.executions {
				versions = append(versions, e.version)
			}
		}
	})
	return versions
}

// PutSecret implements sim.Cloud.
func (c *Cloud) PutSecret(name, value string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.secrets[name] = value
	for _, r := range c.resources {
		if holder, ok := r.(interface{ declareSecret(name, value string) }); ok {
			holder.declareSecret(name, value)
		}
	}
}

func (c *Cloud) route(name, host string) (sim.Request, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, ok := c.resources[name]
	if !ok {
		return sim.Request{}, false
	}
	r.advance()
	return r.route(host)
}

func (c *Cloud) serveIngress(w http.ResponseWriter, r *http.Request) {
	host, _, _ := strings.Cut(r.Host, domain)
	name, _, _ := strings.Cut(host, "--")
	c.respond(w, r, name, host)
}

func (c *Cloud) servePlain(w http.ResponseWriter, r *http.Request) {
	name, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	c.respond(w, r, name, name)
}

func (c *Cloud) respond(w http.ResponseWriter, r *http.Request, name, host string) {
	request, ok := c.route(name, host)
	if !ok {
		http.Error(w, "This app is stopped or does not exist.", http.StatusNotFound)
		return
	}
	c.world.Respond(w, r, request)
}

func (c *Cloud) nextID() string {
	c.serial++
	return fmt.Sprintf("%08x-0000-4000-8000-000000000000", c.serial)
}
