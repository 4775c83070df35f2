package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// pendingTask is a task hook whose target is not yet resolved to an address.
type pendingTask struct {
	hook    *TaskHook
	service string
	node    *yaml.Node
}

// index finds the parts of a config by name.
type index struct {
	names    []string
	services map[string]*Service
	// The addresses that can run a task, by address or name, and by service.
	runnable, runnableIn map[string][]string
}

// crossCheck checks the names by which one part of a config refers to another.
func (d *decoder) crossCheck(config *Config) {
	if len(config.Services) == 0 {
		return
	}
	known := d.index(config)
	for _, m := range d.mentions {
		if known.services[m.service] == nil {
			d.unknownService(m.node, "a template", m.service, known)
		}
	}
	for _, task := range d.tasks {
		d.resolveTask(task, known)
	}
	d.resolveJobs(config, known)
	for _, service := range config.Services {
		for _, name := range service.DependsOn {
			switch other := known.services[name]; {
			case other == nil:
				d.unknownService(d.dependsOn[service.Name], "`depends_on`", name, known)
			case name != service.Name && service.Strategy.Staged() && other.Strategy.Staged():
				d.invalid(d.dependsOn[service.Name], fmt.Sprintf("%s depends on %s, but both are staged, and so switch together", quote(service.Name), quote(name)),
					"Remove it from `depends_on`, or release one of them with `strategy: { type: direct }`.")
			}
		}
	}
	d.findCycles(known)
	d.checkFamilies(config)
}

// checkFamilies refuses a `family` that another target uses: their releases would be taken for each other's.
func (d *decoder) checkFamilies(config *Config) {
	var targets []Target
	users := map[string][]string{}
	for _, service := range config.Services {
		for _, t := range service.Targets {
			if t.Type.kind().takes("family") {
				targets = append(targets, t)
				users[t.Base] = append(users[t.Base], t.Address())
				users[t.ReleaseFamily()] = append(users[t.ReleaseFamily()], t.Address())
			}
		}
	}
	for _, t := range targets {
		family := t.Family
		if t.Type.kind().job { // its family's newest revision is what runs, so a default is no exception
			family = t.ReleaseFamily()
		}
		if i := slices.IndexFunc(users[family], func(user string) bool { return user != t.Address() }); i >= 0 && family != "" {
			d.report(t.Position, codeInvalid, fmt.Sprintf("the family %s is also used by %s", quote(family), quote(users[family][i])), "Give each target a `family` of its own.")
		}
	}
}

func (d *decoder) index(config *Config) index {
	known := index{services: map[string]*Service{}, runnable: map[string][]string{}, runnableIn: map[string][]string{}}
	owners := map[string]string{}
	for i, service := range config.Services {
		known.names, known.services[service.Name] = append(known.names, service.Name), &config.Services[i]
		for _, target := range service.Targets {
			if target.Type == "" || target.Name == "" {
				continue
			}
			address, key := target.Address(), d.provider.identity(target)
			if owner, taken := owners[key]; taken {
				d.report(target.Position, codeInvalid, fmt.Sprintf("%s is already a target of %s", quote(address), quote(owner)), "Give this one another `name`, or remove it.")
				continue
			}
			owners[key] = service.Name
			if target.Type.kind().runsTasks {
				known.runnable[address] = []string{address}
				known.runnable[target.Name] = append(known.runnable[target.Name], address)
				known.runnableIn[service.Name] = append(known.runnableIn[service.Name], address)
			}
		}
	}
	return known
}

func (d *decoder) unknownService(node *yaml.Node, where, name string, known index) {
	if d.tooManyErrors() {
		return
	}
	fix := "Name a service of this config."
	if guess := nearest(name, known.names); guess != "" {
		fix = "Did you mean " + quote(guess) + "?"
	}
	d.invalid(node, fmt.Sprintf("%s names the service %s, which this config does not have", where, quote(name)), fix)
}

// resolveTask turns an address, a target's name, a service's name or nothing into an address.
func (d *decoder) resolveTask(task pendingTask, known index) {
	name := task.hook.Target
	if kind, rest, ok := strings.Cut(name, "/"); ok {
		name = strings.ToLower(kind) + "/" + rest
	}
	addresses := known.runnable[name]
	if len(addresses) == 0 {
		name = cmp.Or(name, task.service)
		addresses = known.runnableIn[name]
	}
	switch len(addresses) {
	case 0:
		d.invalid(task.node, quote(name)+" names nothing in this config that can run a task", "Set `target` to the name of an "+list(TaskTypes(), "or")+" target.")
	case 1:
		task.hook.Target = addresses[0]
	default:
		d.invalid(task.node, quote(name)+" has several targets that can run a task", "Set `target` to one, such as "+list(addresses[:2], "or")+".")
	}
}

func (d *decoder) findCycles(known index) {
	const open, done = 1, 2
	state := map[string]int{}
	var path []string
	var visit func(name string)
	visit = func(name string) {
		switch {
		case known.services[name] == nil || state[name] == done || d.tooManyErrors():
		case state[name] == open:
			cycle := strings.Join(path[slices.Index(path, name):], " → ") + " → " + name
			d.invalid(d.dependsOn[path[len(path)-1]], "`depends_on` forms a cycle: "+cycle, "Remove one of these dependencies.")
		default:
			state[name], path = open, append(path, name)
			for _, next := range known.services[name].DependsOn {
				visit(next)
			}
			state[name], path = done, path[:len(path)-1]
		}
	}
	for _, name := range known.names {
		visit(name)
	}
}
