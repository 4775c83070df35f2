package terraform

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// containerBlocks checks what a resource ignores of the containers and any traffic, which it declares as blocks.
func (a *audit) containerBlocks() { a.requireIgnored(a.resource.Resource, a.releaseNeeds()) }

func (a *audit) releaseNeeds() []need {
	needs := a.containerNeeds()
	if a.kind.traffic != nil && a.staged() {
		needs = append(needs, need{path: pathTo(a.kind.traffic.Blocks...), what: "the first traffic split", routesTraffic: true})
	}
	return needs
}

// containerNeeds returns what must be ignored in the application's containers. ignore_changes names them by position.
func (a *audit) containerNeeds() (needs []need) {
	list, ignored := pathTo(a.kind.containers...), a.resource.Ignored()
	containers := a.resource.Blocks(a.kind.containers...)
	needsAt := func(list eval.Path, i int) []need {
		needs := []need{{path: list.With(eval.Index(i), "image"), what: "the old image"}}
		if a.managesEnv() {
			needs = append(needs, need{path: list.With(eval.Index(i), "env"), what: "the old environment"})
		}
		return needs
	}
	needsOf := func(list eval.Path, i int, container eval.Block) []need {
		a.warnIgnoredVariables(list.With(eval.Index(i), "env"), declaredEnv(container))
		return needsAt(list, i)
	}
	var inits []eval.Block
	if a.kind.initContainers != nil {
		inits = a.resource.Blocks(a.kind.initContainers...)
	}
	chosen, known := a.chooseContainers(containers, inits)
	for _, i := range chosen {
		needs = append(needs, needsOf(list, i, containers[i])...)
	}
	for i, init := range inits {
		if slices.ContainsFunc(a.Containers, init.Attr("name").Is) {
			needs = append(needs, needsOf(pathTo(a.kind.initContainers...), i, init)...)
		}
	}
	if known {
		return needs
	}

	// The application's container is unknown. There is still a verdict if every container is ignored, or none is.
	met := func(n need) bool { return n.metBy(ignored) }
	unknownCount := slices.ContainsFunc(containers, hasUnknownCount)
	var all []need
	for i := range containers {
		all = append(all, needsAt(list, i)...)
	}
	switch {
	case ignored.Covers(list), !unknownCount && len(filter(all, met)) == len(all):
		return needs
	case !slices.ContainsFunc(ignored.Paths, list.Covers):
		needs = append(needsAt(list, 0), needs...)
	}
	a.unknown("the application's position among the containers", containers[0].Place)
	return needs
}

func hasUnknownCount(b eval.Block) bool { return b.UnknownCount }

// chooseContainers returns the positions of the containers that a release writes.
// After a refusal it returns no positions and true. It returns false if it cannot tell.
func (a *audit) chooseContainers(containers, inits []eval.Block) (chosen []int, known bool) {
	if len(containers) == 0 {
		a.refuse(a.resource.Place, &deploy.Refusal{
			Code:    deploy.ContainerAmbiguous,
			Problem: a.resource.Address + " declares no container",
			Fix:     fmt.Sprintf("Declare the application's container in %s.", pathTo(a.kind.containers...)),
		})
		return nil, true
	}
	if i := slices.IndexFunc(containers, hasUnknownCount); i >= 0 {
		return a.chooseAmong(declaredIn(containers[:i]), false, containers[0].Place, declaredIn(inits)...)
	}
	return a.chooseAmong(declaredIn(containers), true, containers[0].Place, declaredIn(inits)...)
}

type declaredContainer struct{ name, image eval.Value }

func declaredIn(blocks []eval.Block) []declaredContainer {
	return mapped(blocks, func(b eval.Block) declaredContainer { return declaredContainer{b.Attr("name"), b.Attr("image")} })
}

// chooseAmong returns the positions among containers that a release writes, and warns of any that it leaves behind.
// If the list is not complete, a dynamic block may add containers after them.
func (a *audit) chooseAmong(containers []declaredContainer, complete bool, at eval.Place, inits ...declaredContainer) (chosen []int, known bool) {
	target := a.Target
	target.Containers = withoutInit(a.Containers, func(name string) bool {
		return slices.ContainsFunc(inits, func(c declaredContainer) bool { return c.name.Is(name) })
	})
	if chosen, known = a.chooseFor(target, containers, complete, at); len(chosen) == 0 {
		return nil, known
	}
	others := filter(inits, func(c declaredContainer) bool { return !slices.ContainsFunc(a.Containers, c.name.Is) })
	for i, c := range containers {
		if !slices.Contains(chosen, i) && len(a.Containers) == 0 { // a list of them is a decision
			others = append(others, c)
		}
	}
	a.warnLeftBehind(containers[chosen[0]], others)
	return chosen, known
}

// withoutInit returns the names that are not of init containers. It keeps a list of those alone, which is then refused.
func withoutInit(names []string, isInit func(string) bool) []string {
	return prefer(names, func(name string) bool { return !isInit(name) })
}

// chooseFor is deploy.ChooseContainers for names that may be unknown.
func (a *audit) chooseFor(target config.Target, containers []declaredContainer, complete bool, at eval.Place) (chosen []int, known bool) {
	names := mapped(containers, func(c declaredContainer) eval.Value { return c.name })
	if complete && len(names) == 1 && acceptsOnlyContainer(target, names[0]) {
		return []int{0}, true
	}
	wanted := target.Containers
	if len(wanted) == 0 {
		wanted = []string{a.Name, "app", "main"} // the first that exists wins
	}
	declared := mapped(names, func(name eval.Value) string {
		text, _ := name.Text()
		return text
	})
	// Cloud Run names a container that Terraform does not, and the config may have that name.
	unnamed := slices.IndexFunc(names, eval.Value.Absent)
	if foreign := filter(target.Containers, func(name string) bool { return !slices.Contains(declared, name) }); len(foreign) == 1 && complete && unnamed >= 0 && a.cloud.Provider == config.GCP {
		if len(filter(declared, func(name string) bool { return name == "" })) > 1 {
			return nil, false
		}
		declared[unnamed] = foreign[0]
	}
	for _, name := range wanted {
		found := slices.Contains(declared, name)
		if found && len(target.Containers) == 0 {
			break
		}
		if !found && (!complete || isPlaceholder(name) || slices.ContainsFunc(names, func(v eval.Value) bool { return v.CouldBe(name) })) {
			return nil, false // an unknown container may have this name
		}
	}
	chosen, err := deploy.ChooseContainers(target, declared)
	if err != nil {
		// The refusal lists the names, so ask again without the sensitive ones.
		_, redacted := deploy.ChooseContainers(target, mapped(names, func(name eval.Value) string { return cmp.Or(public(name), "(unnamed or unknown)") }))
		a.refuse(at, deploy.Refusals(cmp.Or(redacted, err))[0])
	}
	return chosen, true
}

// acceptsOnlyContainer reports whether a release may write a resource's only container.
func acceptsOnlyContainer(target config.Target, name eval.Value) bool {
	if len(target.Containers) != 1 {
		return len(target.Containers) == 0
	}
	return name.Absent() || name.CouldBe(target.Containers[0])
}

func declaredEnv(container eval.Block) []eval.Entry {
	return mapped(container.Blocks("env"), func(env eval.Block) eval.Entry { return eval.Entry{Key: env.Attr("name"), Value: env.Attr("value")} })
}

// declaredMap returns the variables in a map. If they are unknown, the map stands for them.
func declaredMap(variables eval.Value) []eval.Entry {
	if declared, known := variables.Entries(); known {
		return declared
	}
	return []eval.Entry{{Key: variables}}
}

// warnIgnoredVariables warns of variables that Terraform declares and, because it ignores
// the environment, never updates.
func (a *audit) warnIgnoredVariables(env eval.Path, declared []eval.Entry) {
	ignored := a.resource.Ignored()
	if ignored.All || !ignored.Covers(env) {
		return
	}
	owned := a.ownedVariables()
	var names []string
	for _, v := range declared {
		name, public := v.Key.Public()
		switch {
		case slices.ContainsFunc(owned, v.Key.Is):
			continue
		case !public:
			name = "the variables at " + v.Key.Place.String()
		case len(v.Value.Variables()) > 0:
			name += " (from " + joinWords(v.Value.Variables()) + ")"
		}
		names = appendNew(names, name)
	}
	if len(names) == 0 {
		return
	}
	advice := "Set what may change in the config instead, with `env` or `envFrom`."
	if !a.managesEnv() {
		advice = "The config sets no environment for this target, so Terraform need not ignore it."
	}
	a.warn("%s ignores %s (%s), so Terraform will no longer update %s. %s", a.resource.Address, env, ignored.Place, joinWords(names), advice)
}
