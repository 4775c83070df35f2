package terraform

import (
	"fmt"
	"slices"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

const (
	dockerImageName = "docker_image_name"
	activeSlot      = "azurerm_web_app_active_slot"
)

var webAppKind = kind{
	resources: []string{contract.WebAppResource}, related: []string{activeSlot},
	uncovered: []string{"azurerm_windows_web_app", "azurerm_app_service", azureAPISite, azureAPIResource},
	check:     (*audit).webApp, reverts: (*subject).webAppReverts, draft: (*draft).webApp, leftOut: (*inventory).webAppLeftOut,
}

var webAppImage = []string{"site_config", "application_stack", dockerImageName}

func webAppStack(r *resource) eval.Block { return r.First("site_config", "application_stack") }

func runsCode(webApp *resource) bool {
	stack := webAppStack(webApp)
	return !stack.UnknownCount && stack.Attr(dockerImageName).Absent()
}

func (*inventory) webAppLeftOut(r *resource) (why string, isLeftOut bool) {
	return "they run code, and a web-app target releases an image", runsCode(r)
}

func (a *audit) webApp() {
	r := a.resource
	if runsCode(r) {
		rule := contract.WebAppImage()
		rule.HCL = "" // it replaces the stack that is there, so it cannot just be pasted
		a.refuseIn(r.Resource, r.Place, rule, fmt.Sprintf("%s declares no %s, and a web-app target releases an image; without one, an apply would also blank a released image", r.Address, dockerImageName))
		return
	}
	a.requireIgnored(r.Resource, append([]need{{path: pathTo(webAppImage...), what: "the old image"}}, a.settingNeeds()...))
	a.webAppSecrets()
	a.refuseSwaps()
	if alwaysOn := r.First("site_config").Attr("always_on"); alwaysOn.Is("false") {
		a.hazard(alwaysOn.Place, "turns always_on off", "a release could not see its container start, so it is refused. Set always_on = true")
	}
}

// settingNeeds has a need for each variable, so that the other settings stay Terraform's. The names that envFrom brings are unknown here.
func (a *audit) settingNeeds() (needs []need) {
	declared, _ := a.resource.Attr(appSettings).Entries()
	a.warnIgnoredVariables(eval.Path{appSettings}, declared)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(a.ownedVariables()))) {
		if refusal := contract.CheckSettingName(name); refusal != nil {
			a.refuse(a.resource.Place, refusal)
		} else {
			needs = append(needs, need{path: eval.Path{appSettings, eval.Key(name)}, what: "the old settings"})
		}
	}
	if len(a.service.EnvFrom) > 0 {
		return []need{{path: eval.Path{appSettings}, what: "the old settings"}}
	}
	return needs
}

// webAppSecrets checks that each ${secret:NAME} has its app setting.
func (a *audit) webAppSecrets() {
	settings := a.resource.Attr(appSettings)
	for _, name := range a.secretNames() {
		setting := contract.SecretSetting(name)
		switch value := settings.Field(setting); {
		case contract.IsVaultReference(value.Start()):
		case value.Unknown():
			a.unknown("whether "+setting+" is a Key Vault reference among the app_settings", settings.Place)
		default:
			rule := contract.WebAppSecret(name)
			rule.Fix, rule.HCL = rule.Fix+" The entry: `"+rule.HCL+"`.", "" // an entry of a map is no HCL by itself
			a.refuseIn(a.resource.Resource, settings.Place, rule,
				fmt.Sprintf("the config refers to ${secret:%s}, and %s has no app setting %s with a Key Vault reference", name, a.resource.Address, setting))
		}
	}
}

// refuseSwaps refuses a web app whose production slot Terraform swaps.
func (a *audit) refuseSwaps() {
	for _, swap := range a.inventory.ofType(activeSlot) {
		if slot := swap.Attr("slot_id").Origin(); slot != nil && slot.Attr("app_service_id").Origin() == a.resource.Resource {
			a.refuse(swap.Place, &deploy.Refusal{
				Code:    deploy.Unsupported,
				Problem: fmt.Sprintf("%s swaps a slot into %s, which replaces what a release has set; deployment slots are not supported", swap.Address, a.resource.Address),
				Fix:     "Remove that resource, or release this app by its slot with another tool.",
			})
		}
	}
}

func (s *subject) webAppReverts(c *change) (reverts []revert) {
	if before, after := c.before.at(webAppImage...), c.after.at(webAppImage...); differs(before, after) {
		reverts = append(reverts, revert{what: "the image " + fromTo(before, after), ignore: pathTo(webAppImage...)})
	}
	if len(s.service.EnvFrom) > 0 {
		return append(reverts, variableReverts(eval.Path{appSettings}, c.before.at(appSettings), c.after.at(appSettings))...)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(s.ownedVariables()))) {
		if differs(c.before.at(appSettings, name), c.after.at(appSettings, name)) {
			reverts = append(reverts, revert{what: "the setting " + name, ignore: eval.Path{appSettings, eval.Key(name)}})
		}
	}
	return reverts
}

func (d *draft) webApp(r *resource, _ *subject) { d.image(webAppStack(r).Attr(dockerImageName)) }
