package terraform

import (
	"strings"

	"github.com/org/evolve-deploy/internal/terraform/eval"
)

const (
	flexFunctionApp = "azurerm_function_app_flex_consumption"
	packageSetting  = "WEBSITE_RUN_FROM_PACKAGE"
)

var functionAppKind = kind{
	resources: []string{"azurerm_linux_function_app", "azurerm_windows_function_app", flexFunctionApp},
	uncovered: []string{"azurerm_function_app", azureAPIResource},
	spellings: map[string]kind{azureAPIFunctionApp: {check: (*audit).azureAPIFunctionApp}},
	check:     (*audit).functionApp, hazards: (*audit).functionAppHazards, reverts: (*subject).functionAppReverts, draft: (*draft).functionApp,
}

func (a *audit) functionApp() {
	var needs []need
	if a.resource.Type != flexFunctionApp {
		needs = []need{{path: eval.Path{appSettings, eval.Key(packageSetting)}, what: "the old package"}}
	}
	if zip := a.resource.Attr("zip_deploy_file"); !zip.Absent() && !a.resource.Ignored().Covers(eval.Path{"zip_deploy_file"}) {
		a.warn("%s sets zip_deploy_file (%s): when that changes, Terraform publishes its own package over the released one. Remove it.", a.resource.Address, zip.Place)
	}
	a.requireIgnored(a.resource.Resource, needs)
}

// azureAPIFunctionApp checks a site, whose app settings are in its body or in a resource of their own.
func (a *audit) azureAPIFunctionApp() {
	site := a.resource.First(azureAPIBody, "properties")
	if flex := site.Attr("functionAppConfig"); !flex.Absent() && !flex.Unknown() {
		return // a Flex app's package is in no setting
	}
	if settings := site.First("siteConfig").Attr("appSettings"); !settings.Absent() {
		a.notChecked("%s has its app settings in its body (%s). Azure does not return them there, so no ignore_changes holds, and an update of the site "+
			"would drop %s. Set them with an %s of the type Microsoft.Web/sites/config.", a.resource.Address, settings.Place, packageSetting, azureAPIUpdate)
	}
	for _, settings := range a.inventory.ofType(azureAPIUpdate, azureAPISite+"/config") {
		if settings.Attr("parent_id").Origin() != a.resource.Resource || !settings.name.Is("appsettings") {
			continue
		}
		path := eval.Path{azureAPIBody, "properties", packageSetting}
		ignore := need{path: path, what: "the old package", alternatives: [][]eval.Path{{path[:2].With(eval.Key(packageSetting))}}}
		switch declared := valueAt(settings.Resource, path); {
		case valueAt(settings.Resource, path[:2]).Unknown() && !ignore.metBy(settings.Ignored()):
			a.notChecked("whether %s sets %s cannot be worked out. If it does, it must ignore %s.", settings, packageSetting, path)
		case !declared.Absent():
			a.requireBodyIgnored(settings.Resource, []need{ignore})
		case settings.Type == azureAPIResource && !settings.Ignored().Covers(path[:2]):
			a.warn("%s replaces all app settings when it is updated, and would drop %s. Declare that setting there, and check again.", settings, packageSetting)
		}
	}
}

func (a *audit) functionAppHazards() {
	if image := a.resource.First("site_config", "application_stack", "docker"); image.Certain() {
		a.hazard(image.Place, "runs a container image", "a function-app target releases a zip package, so a release is refused")
	}
}

func (s *subject) functionAppReverts(c *change) (reverts []revert) {
	// The address can hold a signature, so it is not shown.
	if c.Type != flexFunctionApp && differs(c.before.at(appSettings, packageSetting), c.after.at(appSettings, packageSetting)) {
		reverts = append(reverts, revert{what: "its package (" + packageSetting + ")", ignore: eval.Path{appSettings, eval.Key(packageSetting)}})
	}
	if zip := c.after.at("zip_deploy_file"); zip.unknown() || zip.text() != "" {
		reverts = append(reverts, c.unshown("its package", "zip_deploy_file")...)
	}
	return reverts
}

func (d *draft) functionApp(r *resource, _ *subject) {
	address, _, _ := strings.Cut(public(r.Attr(appSettings).Field(packageSetting)), "?") // the query may hold a SAS token
	var version, url string
	if strings.HasPrefix(address, "https://") {
		version, url = splitVersion(address)
	}
	d.version(version)
	d.line(2, "code", "")
	d.setOr(3, "url", url, "https://"+strings.ToLower(placeholder)+".blob.core.windows.net/packages/"+d.subject+"-{{.version}}.zip", "the address of a version's package")
}
