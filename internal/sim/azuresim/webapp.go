package azuresim

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/sim"
)

const (
	registrySetting = "DOCKER_REGISTRY_SERVER_URL"
	// retryEvery is the pause before App Service tries a container again. After three tries the site is Blocked.
	retryEvery = 20 * time.Second
)

// webApp is a Linux web app. It has a site's documents, and runs containers in place of a host. Each change starts
// a new container on every instance, and the old one serves until that has started, also if it never does.
type webApp struct {
	*site
	starts   []*containerStart // oldest first
	applied  string            // the configuration of the latest
	modified time.Time
	vault    map[string]string // App Service's copy of the secrets, which a plain restart does not renew
	// These are set by tests.
	lags     []time.Duration // how much longer each instance takes to start
	noStatus bool
	ignores  int // how many of the next changes cause no start
}

// containerStart is one try to start a container on every instance.
type containerStart struct {
	begins  time.Time
	takes   time.Duration
	version string
	env     map[string]string
	size    int
	failure string // the name of its error
}

func (c *Cloud) newWebApp(name string) *webApp {
	w := &webApp{site: c.newSite(name, false), lags: []time.Duration{0}}
	off := object{"enabled": false}
	w.parts["logs"] = object{
		"applicationLogs":       object{"fileSystem": object{"level": "Off"}, "azureBlobStorage": object{"level": "Off"}},
		"httpLogs":              object{"fileSystem": off, "azureBlobStorage": off},
		"failedRequestsTracing": off, "detailedErrorMessages": off,
	}
	return w
}

func (c *Cloud) seedWebApp(r sim.Resource) resource {
	w := c.newWebApp(r.Name)
	w.parts["web"] = object{"linuxFxVersion": "DOCKER|" + c.image(r.Name, "v1"), "alwaysOn": true, "healthCheckPath": "/health"}
	maps.Copy(w.config["appsettings"], r.Env)
	w.config["appsettings"][registrySetting] = "https://" + c.Registry()
	w.apply()
	for name := range c.secrets {
		w.declareSecret(name, "")
	}
	w.starts[0].begins = time.Now().Add(-time.Hour - c.world.Rollout)
	w.modified = w.starts[0].begins
	return w
}

func (c *Cloud) webAppHCL(name string) string {
	stack := contract.Block("application_stack", "docker_registry_url = "+contract.Quote("https://"+c.Registry()), "docker_image_name = "+contract.Quote(name+":v1"))
	return contract.Resource{Type: contract.WebAppResource, Label: strings.ReplaceAll(name, "-", "_")}.HCL(
		"name = "+contract.Quote(name), "resource_group_name = "+contract.Quote(ResourceGroup),
		"", contract.Block("site_config", stack),
		"", contract.Lifecycle("site_config[0].application_stack[0].docker_image_name", "app_settings")) + "\n"
}

var vaultReference = regexp.MustCompile(`^@Microsoft\.KeyVault\(VaultName=shop;SecretName=(.*)\)$`)

// declareSecret starts no container, as if the secret had always been declared.
func (w *webApp) declareSecret(name, _ string) {
	w.config["appsettings"]["SECRET_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))] = "@Microsoft.KeyVault(VaultName=shop;SecretName=" + name + ")"
	w.applied = w.configuration()
}

func (w *webApp) configuration() string {
	return canonical(object{"web": w.parts["web"], "settings": w.config["appsettings"], "size": w.size})
}

// apply starts new containers if the configuration has changed. That also fetches the secrets again.
func (w *webApp) apply() {
	configuration := w.configuration()
	if configuration == w.applied {
		return
	}
	w.applied, w.modified, w.vault = configuration, time.Now(), maps.Clone(w.cloud.secrets)
	if w.ignores > 0 {
		w.ignores--
		return
	}
	w.start()
}

func (w *webApp) start() {
	world := w.cloud.world
	s := &containerStart{begins: time.Now(), takes: max(world.Rollout, time.Second), size: w.size, env: map[string]string{}}
	if world.Switched(SlowRestart) {
		s.begins = s.begins.Add(5 * time.Second)
	}
	for name, value := range w.config["appsettings"] {
		if match := vaultReference.FindStringSubmatch(value); match != nil {
			value = cmp.Or(w.vault[match[1]], value)
		}
		if !isTerraformSetting(name) {
			s.env[name] = value
		}
	}
	switch s.version, _, _ = world.Resolve(text(w.parts["web"], "linuxFxVersion")); {
	case s.version == "", s.version == Unpullable:
		s.failure = "ImagePullFailure"
	case s.version == sim.Crash, world.FailsToStart(w.name):
		s.failure = "ContainerTimeout"
	}
	w.starts = append(w.starts, s)
}

func isTerraformSetting(name string) bool {
	return strings.HasPrefix(name, "DOCKER_REGISTRY_") || strings.HasPrefix(name, "SECRET_")
}

// webInstance is one instance at this moment.
type webInstance struct {
	state             string
	serving, running  *containerStart // they differ while the old container still answers
	started, failedAt time.Time
	lastError         string
}

func (w *webApp) instance(lag time.Duration) webInstance {
	now, world := time.Now(), w.cloud.world
	i := webInstance{state: "Stopped"}
	for n, s := range w.starts {
		if s.begins.After(now) {
			break
		}
		until := now // a later start ends this one
		if n+1 < len(w.starts) && w.starts[n+1].begins.Before(now) {
			until = w.starts[n+1].begins
		}
		switch ends := s.begins.Add(s.takes + lag); {
		case ends.After(until):
			i.state = "Starting"
		case s.failure != "":
			retries := min(until.Sub(ends)/retryEvery, 2)
			i.state, i.lastError, i.failedAt = []string{"Stopped", "Stopped", "Blocked"}[retries], s.failure, ends.Add(retries*retryEvery)
			if i.running != nil && world.Switched(FailedWriteUndone) {
				i.state = "Started"
			}
		default:
			i.state, i.running, i.started = "Started", s, ends
			if i.serving == nil || !world.Switched(SlowRestart) || now.Sub(ends) >= 20*time.Second {
				i.serving = s
			}
		}
	}
	if i.state == "Started" {
		i.crash(world.Crashes(w.name, i.running.version))
	}
	return i
}

// crash shows a container that exits after it has started. App Service stops the site, and then starts it again.
func (i *webInstance) crash(crashes sim.Crashes) {
	if crashes.Count() == 0 {
		return
	}
	i.lastError, i.failedAt = "ContainerExited", crashes.Last()
	switch {
	case !crashes.Down():
		i.started = i.failedAt.Add(sim.RestartTime)
	case time.Since(i.failedAt) < sim.RestartTime/4:
		i.state = "Stopped"
	default:
		i.state = "Starting"
	}
}

// status answers siteStatus, as Microsoft's CLI reads it. The details are worded as in App Service's logs.
func (w *webApp) status(request) reply {
	if w.noStatus {
		return webFailure(http.StatusNotFound, "NotFound", "No route is registered for siteStatus.")
	}
	var all []object
	for n, lag := range w.lags {
		i := w.instance(lag)
		status := object{"instanceId": fmt.Sprintf("%08x%056x", 0xa3f1b000+n, 0), "state": i.state, "action": "None", "details": "", "lastError": nil, "lastErrorTimestamp": nil}
		switch {
		case i.state == "Starting":
			status["action"] = "WaitingForSiteWarmUpProbeSuccess"
		case i.state == "Started" && !w.cloud.world.Switched(OtherReplies):
			status["details"] = "Site started at " + i.started.UTC().Format("01/02/2006 15:04:05") + " (UTC)"
		}
		if i.lastError != "" {
			status["lastError"], status["lastErrorTimestamp"] = i.lastError, i.failedAt.UTC().Format(time.RFC3339Nano)
			status["lastErrorDetails"] = "The container did not start."
		}
		all = append(all, status)
	}
	return ok(object{"properties": all})
}

func (w *webApp) advance() {}

func (w *webApp) view() object {
	view := w.site.view()
	view["kind"], at(view, "properties")["kind"], at(view, "properties")["siteConfig"] = "app,linux,container", "app,linux,container", nil
	at(view, "properties")["lastModifiedTimeUtc"] = w.modified.UTC().Format("2006-01-02T15:04:05.9999999")
	return view
}

func (w *webApp) declare(r request) reply {
	w.site.declare(r)
	w.apply()
	return finished(w.view())
}

func (w *webApp) putConfig(r request) reply {
	if strings.EqualFold(r.child, "web") {
		return w.putPart(r)
	}
	defer w.apply()
	return w.site.putConfig(r)
}

func (w *webApp) putPart(r request) reply {
	switch {
	case !strings.EqualFold(r.child, "web"):
		return w.site.putPart(r)
	case time.Now().Before(w.busy):
		return siteIsBusy
	}
	w.configure(at(r.body, "properties"))
	w.apply()
	return w.getPart(r)
}

func (w *webApp) restartHost(request) reply {
	w.start()
	return reply{status: http.StatusOK}
}

func (w *webApp) refreshReferences(r request) reply {
	w.vault = maps.Clone(w.cloud.secrets)
	return w.site.refreshReferences(r)
}

func (w *webApp) resize(size int) {
	w.site.resize(size)
	w.apply()
}

func (w *webApp) hotfix(version string, env map[string]string) {
	if version != "" {
		w.parts["web"]["linuxFxVersion"] = "DOCKER|" + w.cloud.image(w.name, version)
	}
	maps.Copy(w.config["appsettings"], env)
	w.apply()
	w.hold()
}

// route sends each request to the slowest instance, which keeps an old container the longest.
func (w *webApp) route(string) (sim.Request, bool) {
	serving := w.instance(slices.Max(w.lags)).serving
	if serving == nil {
		return sim.Request{}, false
	}
	return sim.Request{Resource: w.name, Revision: serving.version, Version: serving.version, Production: true}, true
}

func (w *webApp) inspect() sim.Actual {
	web, settings := clone(w.parts["web"]), maps.Clone(w.config["appsettings"])
	delete(web, "linuxFxVersion")
	maps.DeleteFunc(settings, func(name, _ string) bool { return !isTerraformSetting(name) })
	actual := sim.Actual{Serving: map[string]int{}, DeclaredSize: w.size, Terraform: canonical(object{"size": w.size, "web": web, "settings": settings})}
	for _, lag := range w.lags {
		serving := w.instance(lag).serving
		if serving != w.starts[len(w.starts)-1] {
			actual.Unsettled = "the latest container does not serve"
		}
		if serving != nil {
			actual.Serving[serving.version] += 100 / len(w.lags)
			actual.Env, actual.Started, actual.Size = maps.Clone(serving.env), serving.begins, serving.size
		}
	}
	return actual
}

// ScaleOut gives a web app a second instance, which takes longer to start each container.
func (c *Cloud) ScaleOut(name string, lag time.Duration) {
	with(c, name, func(w *webApp) { w.lags = append(w.lags, lag) })
}

// ConfigureWeb is another writer's merge patch to a web app's configuration, as JSON.
func (c *Cloud) ConfigureWeb(name, patch string) {
	with(c, name, func(w *webApp) {
		w.configure(parse(patch))
		w.apply()
	})
}

// HideStatus has Azure answer 404 for a web app's runtime status.
func (c *Cloud) HideStatus(name string) { with(c, name, func(w *webApp) { w.noStatus = true }) }

// IgnoreChange has a web app keep its containers at its next change.
func (c *Cloud) IgnoreChange(name string) { with(c, name, func(w *webApp) { w.ignores++ }) }

// Metadata returns a web app's metadata.
func (c *Cloud) Metadata(name string) (metadata map[string]string) {
	with(c, name, func(w *webApp) { metadata = maps.Clone(w.config["metadata"]) })
	return metadata
}
