package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

var (
	hookKeys   = []string{"cmd", "uses", "with", "when"}
	actionKeys = withJobs(map[string][]string{
		"http":      {"url", "method", "headers", "body", "status", "contains", "timeout", "retry", "delay", "auth"},
		"task":      {"target", "command", "timeout"},
		"honeycomb": {"dataset", "message", "type", "url", "endpoint", "key_env"},
		"sentry":    {"org", "project", "projects", "version", "environment", "repository", "commit", "endpoint", "key_env"},
	})

	methods    = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
	headerForm = form{regexp.MustCompile(`^[\w!#$%&'*+.^|~-]+$`), "a header's name", "Use letters, digits and hyphens."}
)

// hooks reads a list of hooks. service is "" for a strategy's hooks.
func (d *decoder) hooks(e entry, service string) []Hook {
	items := d.oneOrMore(e)
	if len(items) > maxHooks {
		d.report(d.position(e.key), codeTooLarge, fmt.Sprintf("%s has more than %d hooks", e.label(), maxHooks), "Move them into a script.")
		return nil
	}
	var hooks []Hook
	for _, item := range items {
		hook := d.hook(item, service)
		hook.Position = d.position(item.written)
		hooks = append(hooks, hook)
	}
	return hooks
}

func (d *decoder) hook(e entry, service string) Hook {
	site := templateSite{functions: functionsIn[e.name], hook: d.position(e.written)}
	if e.value.Kind != yaml.MappingNode {
		return Hook{Command: d.command(e, site)}
	}
	if keys := e.value.Content; len(keys) == 2 && strings.Contains(keys[0].Value, " ") {
		d.invalid(e.value, "YAML reads this command line as a key and a value, because it holds `: `", "Put quotes around it.")
		return Hook{}
	}
	b := d.block(e, hookKeys)
	hook := d.commandOrAction(e, b, site, service)
	when := b.get("when")
	if hook.When = oneOf(d, when, Always, Changed); when.given() && e.name == "probes" {
		d.invalid(when.key, "`when` does not apply to a probe, which judges whatever gets traffic", "Remove it.")
	}
	return hook
}

func (d *decoder) commandOrAction(e entry, b block, site templateSite, service string) Hook {
	cmd, uses, with := b.get("cmd"), b.get("uses"), b.get("with")
	if cmd.given() && !uses.given() && !with.given() {
		return Hook{Command: d.command(cmd, site)}
	}
	if cmd.given() || !uses.given() {
		if len(b.misspelt) == 0 {
			d.invalid(e.value, "a hook must have either `cmd`, or `uses` and `with`", "Write `cmd: ./script.sh`, or `uses: http` and its settings under `with`.")
		}
		return Hook{}
	}
	action := oneOf(d, uses, slices.Sorted(maps.Keys(actionKeys))...)
	if action == "" {
		return Hook{}
	}
	with.name = "with"
	settings := d.block(with, actionKeys[action])
	settings.name, settings.node = "the `"+action+"` hook's `with`", cmp.Or(with.key, uses.key)
	settings.valid = settings.valid && len(b.misspelt) == 0
	switch action {
	case "http":
		return Hook{HTTP: d.httpHook(settings, site)}
	case "task":
		return Hook{Task: d.taskHook(settings, site, service)}
	case "honeycomb":
		return Hook{Honeycomb: d.honeycombHook(settings, site)}
	case "sentry":
		return Hook{Sentry: d.sentryHook(settings, site, service)}
	}
	return Hook{Task: d.jobHook(TargetType(action), settings, site, service)}
}

func (d *decoder) command(e entry, site templateSite) string {
	if strings.Contains(e.value.Value, noBreakSpace) {
		d.warn(e.value, "this command holds a no-break space (U+00A0), which a shell does not take for a space")
	}
	site.shell = true
	return d.requiredTemplate(e, site)
}

func (d *decoder) httpHook(b block, site templateSite) *HTTPHook {
	hook := &HTTPHook{
		URL:      d.urlTemplate(d.require(b, "url", "url: https://example.com/health"), site),
		Method:   cmp.Or(oneOf(d, b.get("method"), methods...), http.MethodGet),
		Body:     d.template(b.get("body"), site),
		Contains: d.template(b.get("contains"), site),
		Timeout:  cmp.Or(parsed(d, b.get("timeout"), parsePositiveDuration), Duration(10*time.Second)),
		Retry:    parsed(d, b.get("retry"), between(0, 1000)),
		Delay:    *cmp.Or(optional(d, b.get("delay"), parseDuration), new(Duration(3*time.Second))),
		Auth:     oneOf(d, b.get("auth"), "gcp"),
	}
	for _, status := range d.oneOrMore(b.get("status")) {
		hook.Status = append(hook.Status, parsed(d, status, between(100, 599)))
	}
	for _, header := range d.entries(b.get("headers").value, "`headers`") {
		d.checkKey("headers", header, headerForm)
		if hook.Headers == nil {
			hook.Headers = map[string]string{}
		}
		hook.Headers[header.name] = strings.TrimSpace(d.template(header, site))
	}
	if hook.Auth != "" && d.provider != GCP && d.provider != "" {
		d.invalid(b.get("auth").key, "`auth: gcp` needs the provider `gcp`", "Remove it, or call the address from a command.")
	}
	return hook
}

func (d *decoder) taskHook(b block, site templateSite, service string) *TaskHook {
	hook := d.taskSettings(b, site)
	target := b.get("target")
	if service == "" {
		d.require(b, "target", "target: migrate")
	}
	hook.Target, _ = d.text(target)
	usesOwnService := !target.given() && service != "" && b.valid && len(b.misspelt) == 0
	if hook.Target != "" || usesOwnService {
		d.tasks = append(d.tasks, pendingTask{hook: hook, service: service, node: cmp.Or(target.written, b.node)})
	}
	return hook
}

// taskSettings reads all of a task but its target.
func (d *decoder) taskSettings(b block, site templateSite) *TaskHook {
	hook := &TaskHook{Timeout: parsed(d, b.get("timeout"), parsePositiveDuration)}
	site.shell = true // the container may expand a ${NAME} itself
	command := b.get("command")
	if command.given() && command.value.Kind == yaml.ScalarNode {
		var err error
		if hook.Command, err = splitWords(d.requiredTemplate(command, site)); err != nil {
			d.refuse(command, err)
		}
		return hook
	}
	for _, word := range d.items(command) {
		hook.Command = append(hook.Command, d.template(word, site))
	}
	return hook
}

func (d *decoder) honeycombHook(b block, site templateSite) *HoneycombHook {
	return &HoneycombHook{
		Dataset:  d.requiredTemplate(d.require(b, "dataset", "dataset: __all__"), site),
		Message:  d.template(b.get("message"), site),
		Type:     cmp.Or(d.template(b.get("type"), site), "deploy"),
		URL:      d.template(b.get("url"), site),
		Endpoint: d.urlTemplate(b.get("endpoint"), site),
		KeyEnv:   cmp.Or(parsed(d, b.get("key_env"), variableForm.parse), "HONEYCOMB_API_KEY"),
	}
}

func (d *decoder) sentryHook(b block, site templateSite, service string) *SentryHook {
	hook := &SentryHook{
		Org:         d.requiredTemplate(d.require(b, "org", "org: shop"), site),
		Version:     d.template(b.get("version"), site),
		Environment: d.template(b.get("environment"), site),
		Repository:  d.template(b.get("repository"), site),
		Commit:      d.template(b.get("commit"), site),
		Endpoint:    d.urlTemplate(b.get("endpoint"), site),
		KeyEnv:      cmp.Or(parsed(d, b.get("key_env"), variableForm.parse), "SENTRY_AUTH_TOKEN"),
	}
	one, many := b.get("project"), b.get("projects")
	if one.given() && many.given() {
		d.invalid(many.key, "a `sentry` hook has both `project` and `projects`", "Keep one of the two.")
	}
	for _, project := range d.oneOrMore(cmp.Or(many, one)) {
		hook.Projects = append(hook.Projects, d.requiredTemplate(project, site))
	}
	if given := cmp.Or(many, one); !given.given() {
		hook.Projects = []string{cmp.Or(service, "{{.name}}")}
	} else if isEmpty(given.value) {
		d.invalid(given.key, given.label()+" is empty", "Name a project, or remove it for the service's name.")
	}
	if (hook.Repository == "") != (hook.Commit == "") {
		d.invalid(b.node, "a `sentry` hook has only one of `repository` and `commit`", "Give both, or neither.")
	}
	return hook
}
