package azuresim

import (
	"maps"
	"time"
)

// This file holds what tests do and see behind the API, beyond sim.Cloud.

type container interface {
	resource
	base() *workload
}

// Patch is another writer's merge patch to an app or a job, as JSON. Nothing checks it.
func (c *Cloud) Patch(name, patch string) {
	with(c, name, func(r container) { r.base().begin(merged(r.base().doc, parse(patch))) })
}

// PatchContainer is another writer's merge patch to the container at an index. It clears the revision suffix, as Microsoft's CLI does.
func (c *Cloud) PatchContainer(name string, index int, patch string) {
	with(c, name, func(r container) {
		doc := clone(r.base().doc)
		delete(at(doc, "properties", "template"), "revisionSuffix")
		containers := at(doc, "properties", "template")["containers"].([]any)
		containers[index] = merged(containers[index].(object), parse(patch))
		r.base().begin(doc)
	})
}

// Delay sets how long the next operation on an app or a job takes, and so locks it.
func (c *Cloud) Delay(name string, takes time.Duration) {
	with(c, name, func(r container) { r.base().delay = takes })
}

// Document returns an app or a job as it is stored, as JSON.
func (c *Cloud) Document(name string) (doc string) {
	with(c, name, func(r container) { doc = canonical(r.base().doc) })
	return doc
}

// Report sets the running state that an app's revisions of a version end in.
func (c *Cloud) Report(name, version, runningState string) {
	with(c, name, func(a *app) { a.reported[version] = runningState })
}

// Stop marks an app or a site as stopped by hand.
func (c *Cloud) Stop(name string) {
	with(c, name, func(r resource) {
		switch r := r.(type) {
		case *app:
			r.reported[""] = "Stopped"
		case anySite:
			r.stop()
		}
	})
}

// Deactivate stops a revision by hand.
func (c *Cloud) Deactivate(name, revision string) {
	with(c, name, func(a *app) { a.revision(revision).active = false })
}

// Revision is one revision of an app.
type Revision struct {
	Name, Version, Label string
	Weight               int
	Active               bool
}

// Revisions lists an app's revisions, oldest first.
func (c *Cloud) Revisions(name string) (revisions []Revision) {
	with(c, name, func(a *app) {
		for i, weight := range a.weights() {
			r := a.revisions[i]
			revisions = append(revisions, Revision{r.name, r.version, a.labelOf(r), weight, r.active})
		}
	})
	return revisions
}

// Execution is one run of a job.
type Execution struct {
	Status   string
	Template string // as JSON
}

// Executions lists a job's runs, oldest first.
func (c *Cloud) Executions(name string) (executions []Execution) {
	with(c, name, func(j *job) {
		for _, e := range j.executions {
			executions = append(executions, Execution{j.status(e), canonical(e.template)})
		}
	})
	return executions
}

// AppSettings returns a Function App's settings.
func (c *Cloud) AppSettings(name string) (settings map[string]string) {
	with(c, name, func(s *site) { settings = maps.Clone(s.config["appsettings"]) })
	return settings
}

// Containerize turns a Function App into one that runs an image.
func (c *Cloud) Containerize(name string) {
	with(c, name, func(s *site) { s.container = true })
}

// ForgetDeployments leaves a Flex app with no deployment record.
func (c *Cloud) ForgetDeployments(name string) {
	with(c, name, func(s *site) { s.deployments = nil })
}

// RejectDeployments has a Flex app's next deployments fail before they replace its package.
func (c *Cloud) RejectDeployments(name string, count int) {
	with(c, name, func(s *site) { s.rejects = count })
}

// Trigger starts a job as its schedule would.
func (c *Cloud) Trigger(name string) { with(c, name, func(j *job) { j.execute(j.built) }) }

// Recreate replaces an app with a new one like it, whose first revision has a version and is yet to be made.
func (c *Cloud) Recreate(name, version string) {
	with(c, name, func(old *app) {
		a, doc := c.newApp(name), clone(old.doc)
		a.application(at(doc, "properties", "template"))["image"] = c.image(name, version)
		a.begin(doc)
		c.resources[name] = a
	})
}

// LockGroup puts a ReadOnly management lock on the resource group.
func (c *Cloud) LockGroup() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readOnly = true
}
