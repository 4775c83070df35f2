package terraform

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/registry"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// hazards warns of what breaks no rule, but can take a release back or stop one.
func (a *audit) hazards() {
	r := a.resource
	if triggers := r.First("lifecycle").Attr("replace_triggered_by"); triggers.Source() != "" && triggers.Source() != "[]" {
		a.hazard(triggers.Place, "has replace_triggered_by", "a new resource starts with Terraform's version, whatever it ignores. Run `check --plan` before each apply")
	}
	if a.kind.hazards != nil {
		a.kind.hazards(a)
	}
	if enabled := r.Attr("enabled"); enabled.Is("false") {
		a.hazard(enabled.Place, "is not enabled", "a release is refused while the app is stopped")
	}
}

func (a *audit) hazard(at eval.Place, what, effect string) {
	a.warn("%s %s (%s): %s.", a.resource.Address, what, at, effect)
}

// isSet is false for an argument that is absent, empty or unknown.
func isSet(v eval.Value) bool {
	text, _ := v.Text()
	return text != ""
}

// pinnedShare is for pinned traffic that refusePinnedTraffic lets pass: only a part of it, or traffic that Terraform ignores.
func (a *audit) pinnedShare() {
	shape := a.kind.traffic
	if a.staged() || slices.ContainsFunc(a.own, isPinned) {
		return
	}
	for _, entry := range a.resource.Blocks(shape.Blocks...) {
		if isSet(entry.Attr(shape.Revision)) && !entry.Attr(shape.Latest).CouldBe(shape.LatestValue) && above(entry.Attr(shape.Percent), 0) {
			a.hazard(entry.Attr(shape.Revision).Place, "pins traffic to a revision", "a direct release is refused unless all live traffic follows the latest revision")
			return
		}
	}
}

func isPinned(f *finding) bool { return f.refusal().Code == deploy.TrafficPinned }

func above(v eval.Value, limit int) bool {
	text, _ := v.Text()
	n, _ := strconv.Atoi(text)
	return n > limit
}

// tasksOf returns the tasks that a config's hooks run.
func tasksOf(cfg *config.Config) (tasks []config.TaskHook) {
	for _, service := range cfg.Services {
		for _, hook := range slices.Concat(service.Before, service.After, service.Strategy.Smoke) {
			if hook.Task != nil {
				tasks = append(tasks, *hook.Task)
			}
		}
	}
	return tasks
}

// warnLeftBehind names the containers that run the application's image and that a release does not write.
func (a *audit) warnLeftBehind(application declaredContainer, others []declaredContainer) {
	for _, other := range others {
		if !sameRepository(application.image, other.image) {
			continue
		}
		names := slices.Clone(a.Containers)
		if len(names) == 0 {
			names = []string{cmp.Or(public(application.name), "APPLICATION")}
		}
		name := cmp.Or(public(other.name), "NAME")
		a.warn("the container %s (%s) has the application's image, and would stay on Terraform's version after a release. To release it too, write `container: [%s]`.",
			name, other.image.Place, strings.Join(append(names, name), ", "))
	}
}

func sameRepository(a, b eval.Value) bool {
	if a.Unknown() || b.Unknown() {
		return a.Source() != "" && a.Source() == b.Source() && a.Place != b.Place // one place is a dynamic block
	}
	x, _ := a.Text()
	y, _ := b.Text()
	return x != "" && registry.Parse(x).Repository == registry.Parse(y).Repository
}
