package azuresim

import (
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/org/evolve-deploy/internal/sim"
)

const packageSetting = "WEBSITE_RUN_FROM_PACKAGE"

// Functionless is a version that a test may push. Its host starts, and finds no function in it.
const Functionless = "functionless"

// anySite is the calls that Function Apps and web apps both answer.
type anySite interface {
	resource
	declare(request) reply
	listConfig(request) reply
	putConfig(request) reply
	getPart(request) reply
	putPart(request) reply
	restartHost(request) reply
	refreshReferences(request) reply
	metrics(request) reply
	stop()
}

// site is a Function App. It has one host, which restarts on whatever it is given.
type site struct {
	cloud *Cloud
	name  string
	flex  bool
	size  int
	// config holds appsettings and metadata.
	config map[string]map[string]string
	// declared is what Terraform last wrote, if it made the site, and parts are the other documents below it.
	declared object
	parts    map[string]object

	version     string
	next        string        // the version that the host is restarting on
	stops       time.Time     // when the host from before stops answering
	restarted   time.Time     // when the new one has started
	busy        time.Time     // until when another writer holds the site
	cannotStart bool          // the new one, whatever its version
	synced      bool          // the platform knows the triggers of the package
	deployments []*deployment // of a Flex app, oldest first
	// These are set by tests.
	state     string
	container bool
	rejects   int // how many of the next deployments fail before the package is replaced
}

func (c *Cloud) newSite(name string, flex bool) *site {
	return &site{
		cloud: c, name: name, flex: flex, size: 1, synced: true, state: "Running", parts: defaultParts(name),
		config: map[string]map[string]string{"appsettings": {}, "metadata": {"CURRENT_STACK": "node"}},
	}
}

func (s *site) kind() string { return siteKind }

func (s *site) restart(version string) {
	stops := time.Now()
	if !s.flex && s.hostIsUp() && s.cloud.world.Switched(SlowRestart) {
		stops = stops.Add(20 * time.Second)
	}
	s.next, s.stops, s.restarted = version, stops, stops.Add(s.cloud.world.Rollout)
	s.cannotStart = s.cloud.world.FailsToStart(s.name)
	s.advance()
}

func (s *site) restarting() bool { return time.Now().Before(s.restarted) }

func (s *site) advance() {
	// On the classic plans every instance stops at once, and requests wait for the new one.
	if !s.restarting() || !s.flex && !s.oldHostAnswers() {
		s.version = s.next
	}
}

func (s *site) oldHostAnswers() bool { return time.Now().Before(s.stops) }

func (s *site) hostIsUp() bool {
	return (s.oldHostAnswers() || !s.restarting() && !s.cannotStart) && s.version != sim.Crash && s.version != "" && !s.cloud.world.Crashes(s.name, s.version).Down()
}

func (s *site) hold() { s.busy = time.Now().Add(s.cloud.world.Rollout / 4) }

func (s *site) resize(size int) {
	s.size = size
	s.hold()
}

func (s *site) hotfix(version string, env map[string]string) {
	if version == "" {
		version = s.version
	}
	maps.Copy(s.config["appsettings"], env)
	if s.flex {
		s.deploy("az_cli", version)
	} else {
		s.config["appsettings"][packageSetting] = s.cloud.packageURL(s.name, version)
		s.restart(version)
	}
	s.synced = true
	s.hold()
}

func (s *site) route(string) (sim.Request, bool) {
	return sim.Request{Resource: s.name, Revision: s.version, Version: s.version, Production: true}, s.version != ""
}

func (s *site) inspect() sim.Actual {
	env := maps.Clone(s.config["appsettings"])
	delete(env, packageSetting)
	actual := sim.Actual{
		Serving: map[string]int{s.version: 100}, Env: env, Started: s.stops, Size: s.size, DeclaredSize: s.size,
		Terraform: canonical(object{"size": s.size, "settings": env}),
	}
	switch {
	case s.restarting():
		actual.Unsettled = "the host is restarting"
	case !s.synced:
		actual.Unsettled = "the triggers are not synced"
	case len(s.config["metadata"]) > 1:
		actual.Unsettled = "the metadata holds " + canonical(s.config["metadata"])
	}
	return actual
}

func (s *site) view() object {
	host := s.name + domain + s.cloud.ingressPort
	kind, siteConfig := "functionapp,linux", object{"linuxFxVersion": "Node|22", "appSettings": nil}
	properties := object{
		"name": s.name, "state": s.state, "enabled": true, "reserved": true, "sku": "ElasticPremium", "resourceGroup": ResourceGroup,
		"defaultHostName": host, "hostNames": []string{host}, "enabledHostNames": []string{host, s.name + ".scm" + domain + s.cloud.port},
		"functionAppConfig": nil, "inProgressOperationId": nil, "containerSize": 512 * s.size, "siteConfig": siteConfig,
	}
	switch {
	case s.container:
		kind, siteConfig["linuxFxVersion"] = kind+",container", "DOCKER|"+s.cloud.image(s.name, "v1")
		if s.cloud.world.Switched(OtherReplies) {
			properties["siteConfig"] = nil
		}
	case s.flex:
		properties["sku"], siteConfig["linuxFxVersion"] = "FlexConsumption", ""
		properties["functionAppConfig"] = object{
			"runtime":             object{"name": "node", "version": "22"},
			"scaleAndConcurrency": object{"instanceMemoryMB": 2048 * s.size, "maximumInstanceCount": 100, "alwaysReady": nil, "triggers": nil},
			"siteUpdateStrategy":  object{"type": "Recreate"},
			"deployment": object{"storage": object{
				"type": "blobcontainer", "value": s.cloud.DeploymentStorage(s.name), "authentication": object{"type": "systemassignedidentity"},
			}},
		}
	}
	properties["kind"] = kind
	view := object{"id": groupID + "/providers/" + siteKind + "/" + s.name, "name": s.name, "type": siteKind, "kind": kind, "location": location, "properties": properties}
	if s.declared == nil {
		return view
	}
	return merged(parse(canonical(view)), s.declared)
}

func (s *site) listConfig(r request) reply {
	values, exists := s.config[strings.ToLower(r.child)]
	if !exists {
		return s.getPart(r)
	}
	return ok(object{"name": r.child, "properties": maps.Clone(values)})
}

var siteIsBusy = webFailure(http.StatusConflict, "Conflict", "Cannot modify this site because another operation is in progress.")

// putConfig replaces the whole map.
func (s *site) putConfig(r request) reply {
	r.child = strings.ToLower(r.child)
	if _, exists := s.config[r.child]; !exists {
		return s.putPart(r)
	}
	if at(r.body, "properties") == nil {
		return webFailure(http.StatusBadRequest, "BadRequest", "The parameter properties has an invalid value.")
	}
	if time.Now().Before(s.busy) {
		return siteIsBusy
	}
	values := map[string]string{}
	for name, value := range at(r.body, "properties") {
		var isText bool
		if values[name], isText = value.(string); !isText {
			return webFailure(http.StatusBadRequest, "BadRequest", "The value of "+name+" is not a string.")
		}
	}
	if r.child == "appsettings" {
		s.setSettings(values)
	} else {
		s.config[r.child] = values
	}
	return s.listConfig(r)
}

// setSettings restarts the host if the settings have changed. Another package needs its triggers synced.
func (s *site) setSettings(values map[string]string) {
	before := s.config["appsettings"]
	s.config["appsettings"] = values
	switch {
	case maps.Equal(values, before):
	case s.flex:
		s.restart(s.next)
	default:
		s.synced = s.synced && values[packageSetting] == before[packageSetting]
		s.restart(s.cloud.packageVersion(values[packageSetting]))
	}
}

func (s *site) hostIsDown() reply {
	status, code := http.StatusBadRequest, "BadRequest"
	if s.cloud.world.Switched(SlowRestart) {
		status, code = http.StatusTooManyRequests, "429"
	}
	return webFailure(status, code, "Encountered an error (ServiceUnavailable) from host runtime.")
}

func (s *site) listFunctions(r request) reply {
	if !s.hostIsUp() {
		return s.hostIsDown()
	}
	var names []string
	if s.version != Functionless {
		names = append(names, s.name+"/handle")
	}
	return page(s.cloud, r, names, func(name string) object { return object{"name": name} })
}

// syncTriggers succeeds on whichever host answers, and however few functions it has.
func (s *site) syncTriggers(request) reply {
	if !s.hostIsUp() {
		return s.hostIsDown()
	}
	if s.synced = !s.oldHostAnswers(); s.cloud.world.Switched(OtherReplies) {
		return reply{status: http.StatusNoContent}
	}
	return ok(object{"status": "success"})
}

func (s *site) stop() { s.state = "Stopped" }
