package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// jobKeys are the settings of a hook whose `uses` is a type of job.
var jobKeys = []string{"name", "command", "timeout"}

// withJobs adds an action for each type of job.
func withJobs(actions map[string][]string) map[string][]string {
	for _, jobType := range typesWhere(func(k kind) bool { return k.job }) {
		actions[string(jobType)] = jobKeys
	}
	return actions
}

// pendingJob is a hook that names a job, which may be no target yet.
type pendingJob struct {
	hook    *TaskHook
	job     Target
	service string // "" for a smoke check
	node    *yaml.Node
}

// jobHook reads a task that names its job by type and name.
func (d *decoder) jobHook(jobType TargetType, b block, site templateSite, service string) *TaskHook {
	hook := d.taskSettings(b, site)
	key := d.require(b, "name", "name: migrate")
	name := parsed(d, key, nameForm.parse)
	if provider := jobType.kind().provider; provider != d.provider && d.provider != "" {
		d.invalid(b.node, fmt.Sprintf("`uses: %s` needs the provider `%s`", jobType, provider), "Use this cloud's type of job, or `uses: task`.")
	} else if name != "" {
		job := Target{Type: jobType, Name: name, HookOnly: true, Position: d.position(key.written)}
		if jobType.kind().takes("base") {
			job.Base = name + "-base"
		}
		d.jobs = append(d.jobs, pendingJob{hook: hook, job: job, service: service, node: key.written})
	}
	return hook
}

// resolveJobs gives each such hook its target. A job that no service lists joins the hook's service:
// a job must be written before it can run a version, and whatever is written is planned, recorded and undone.
func (d *decoder) resolveJobs(config *Config, known index) {
	type owned struct{ address, service string }
	jobs := map[string]owned{}
	for _, service := range config.Services {
		for _, target := range service.Targets {
			jobs[d.provider.identity(target)] = owned{target.Address(), service.Name}
		}
	}
	for _, pending := range d.jobs {
		key := d.provider.identity(pending.job)
		_, listed := jobs[key]
		if host := (Target{Type: pending.job.Type.kind().host, Name: pending.job.Name}); !listed && host.Type != "" {
			if _, listed = jobs[d.provider.identity(host)]; listed {
				key = d.provider.identity(host)
			}
		}
		if !listed {
			service := d.serviceOf(pending, known)
			if service == nil {
				continue
			}
			if d.targets++; d.targets > maxTargets {
				d.tooManyTargets(pending.node)
				return
			}
			service.Targets = append(service.Targets, service.WithTaskNetwork(pending.job))
			jobs[key] = owned{pending.job.Address(), service.Name}
		}
		pending.hook.Target = jobs[key].address
		pending.hook.SameVersion = pending.service != "" && pending.service != jobs[key].service
	}
}

// serviceOf returns the service whose version a hook's job is to get. It is nil for a check that no service, or several, have.
func (d *decoder) serviceOf(pending pendingJob, known index) (found *Service) {
	if pending.service != "" {
		return known.services[pending.service]
	}
	for _, name := range known.names {
		service := known.services[name]
		if !slices.ContainsFunc(service.Strategy.Smoke, func(hook Hook) bool { return hook.Task == pending.hook }) {
			continue
		}
		if found != nil {
			d.invalid(pending.node, "several services share this check, so the version of "+quote(pending.job.Address())+" is not clear",
				"List the job under the `targets` of the service whose version it is to run.")
			return nil
		}
		found = service
	}
	return found
}

// identity is the same for two targets that are one resource.
func (p Provider) identity(t Target) string {
	if p == Azure { // Azure's names ignore letter case
		return strings.ToLower(t.Address())
	}
	return t.Address()
}
