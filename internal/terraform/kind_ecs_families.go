package terraform

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/contract"
)

func (a *audit) baseFamily() {
	used := a.inventory.taskDefinitionOf(a.resource)
	bases := a.inventory.named(a.Base, ecsTaskDefinition)
	if len(bases) > 0 {
		base := prefer(prefer(bases, func(r *resource) bool { return r.root == a.resource.root }), func(r *resource) bool { return r == used })[0]
		// Nothing in Terraform depends on which container is the application's, so if that is unknown, `diff` checks it later.
		if containers := definedContainers(base); len(containers) > 0 {
			a.chooseAmong(containers, true, containers[0].name.Place)
		}
		a.warnOfBaseRunners(base)
		a.warnOfSharedFamily()
		return
	}
	if isPlaceholder(a.Base) {
		a.notChecked("its `base` is still the placeholder %s. Write the family of its task definition there.", a.Base)
		return
	}
	possible := a.inventory.possiblyNamed(a.Base, ecsTaskDefinition)
	if used != nil {
		possible = filter(possible, func(r *resource) bool { return r == used })
	}
	switch origin := a.resource.Attr("task_definition").Origin(); {
	case len(possible) > 0:
		a.notChecked("whether the family of %s is %q cannot be worked out. %s, or check it by eye.", possible[0], a.Base, adviseVarFile)
	case used != nil:
		a.wrongFamily(used)
	case len(a.inventory.unread) > 0:
		a.notChecked("its base family %q was not found, but it may be in %s. %s.", a.Base, unreadModules(a.inventory.unread), adviseGet)
	case origin != nil && origin.Type == "terraform_remote_state":
		a.notChecked("its task definition comes from %s. Add the component that declares the family %q with --terraform.", origin.Address, a.Base)
	default:
		a.refuseIn(a.resource.Resource, a.resource.Place, a.baseRule(), a.noBase())
	}
}

func (a *audit) noBase() string {
	return fmt.Sprintf("Terraform declares no task definition in the family %q, which a release copies into the family %q with its image and environment", a.Base, a.ReleaseFamily())
}

// wrongFamily refuses the task definition that the service uses. Its family is the one line to change.
func (a *audit) wrongFamily(used *resource) {
	rule, family := a.baseRule(), contract.Quote(a.Base)
	rule.Fix = fmt.Sprintf("Give %s that family.", used.Address)
	// Other instances may share the line, so keep its expression and add the suffix, where possible.
	if suffix, ok := strings.CutPrefix(a.Base, a.Name); ok && used.name.Is(a.Name) && used.name.Source() != "" {
		family = withSuffix(used.name.Source(), suffix)
	} else if name, public := used.name.Public(); public && name != a.Name {
		rule.Fix = fmt.Sprintf("Add `base: %s` to the target, or give %s that family.", yamlText(name), used.Address)
	}
	rule.HCL = "family = " + family
	f := a.refuseIn(used.Resource, used.name.Place, rule, a.noBase())
	f.setting = argumentSetting("family", a.Base)
	if a.Base == a.Name+"-base" { // any other is the user's choice
		f.keys = a.keepFamily(public(used.name))
	}
}

// keepFamily returns the keys that make Terraform's family the base, since a task definition whose family changes is replaced.
func (s *subject) keepFamily(base string) *targetKeys {
	if base == "" {
		return nil
	}
	keys, family := &targetKeys{text: "`base: " + yamlText(base) + "`"}, ""
	if base == s.ReleaseFamily() {
		family = base + "-release"
		keys.text += " and `family: " + yamlText(family) + "`"
		keys.note = "Terraform keeps its task definition families, and releases are registered in those that the config now has as `family`. What names a family, such as an IAM policy or a log filter, needs the new one too."
	}
	keys.why = fmt.Sprintf("A new family replaces the task definition. To keep that, leave the family as it is and add %s to the target, as `check --fix` does.", keys.text)
	keys.add = func(source config.Source) ([]byte, error) { return source.SetFamilies(s.Address(), base, family) }
	return keys
}

// withSuffix returns an expression for the given expression's value followed by suffix.
func withSuffix(expression, suffix string) string {
	if strings.HasPrefix(expression, `"`) && strings.HasSuffix(expression, `"`) && strings.Count(expression, `"`) == 2 {
		return strings.TrimSuffix(expression, `"`) + suffix + `"`
	}
	return `"${` + expression + "}" + suffix + `"`
}

func (a *audit) baseRule() contract.Rule {
	_, domain := contract.Partition(a.cloud.Region)
	repository := cmp.Or(a.Image, fmt.Sprintf("%s.dkr.ecr.%s.%s/%s", a.cloud.Account, a.cloud.Region, domain, a.Name))
	version := a.service.Version
	if version == config.LiveVersion {
		version = "latest" // a release takes only the repository from the base
	}
	return contract.BaseFamily(a.resource.header(), a.Target, repository+":"+version)
}

// definedContainers returns a task definition's containers, if their number is known.
func definedContainers(definition *resource) (containers []declaredContainer) {
	entries, _ := definition.Attr("container_definitions").Decoded().Entries()
	for i, entry := range entries {
		if !entry.Key.Is(strconv.Itoa(i)) {
			return nil // not a list: one container's JSON, which a template wraps in one
		}
		name := entry.Value.Field("name")
		if name.Absent() {
			name = entry.Value.Field("Name") // the provider reads keys in any case
		}
		containers = append(containers, declaredContainer{name, entry.Value.Field("image")})
	}
	return containers
}

// warnOfSharedFamily says if Terraform registers revisions in the family of the releases.
func (a *audit) warnOfSharedFamily() {
	for _, other := range a.inventory.named(a.ReleaseFamily(), ecsTaskDefinition) {
		a.warn("releases are registered in the family %q, and so is %s: a rollback could take one of its revisions for a release. Give the target `family: %s`.",
			a.ReleaseFamily(), other, yamlText(a.ReleaseFamily()+"-release"))
	}
}

// families keeps Terraform's family as the base, and gives releases another where Terraform has the service's name.
func (d *draft) families(definition *resource, name string) {
	taken := func(family string) bool { return len(d.inventory.named(family, ecsTaskDefinition)) > 0 }
	switch {
	case definition == nil:
		d.warn("%s: no task definition of it was found. Terraform must register one in the family %s-base, or in the one that `base` names.", d.subject, name)
	case publicName(definition.name) == "":
		d.guess(2, "base", placeholder+"-"+d.subject+"-base", "Terraform's family for its task definition; if that is the service's name, also set `family` to another")
	case !definition.name.Is(name + "-base"):
		d.set(2, "base", publicName(definition.name))
	}
	if !taken(name) {
		return
	}
	family := name + "-release"
	for i := 2; taken(family) || len(d.inventory.named(family, ecsService)) > 0; i++ {
		family = name + "-release-" + strconv.Itoa(i)
	}
	d.set(2, "family", family)
	d.warn("%s: Terraform keeps the family %s, and releases are registered in %s. What names the family, such as an IAM policy or a log filter, needs the new one too.", d.subject, name, family)
}
