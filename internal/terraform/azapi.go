package terraform

import (
	"regexp"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// An azapi_resource can be anything, so it is indexed by what its `type` says.
const (
	azureAPIResource = "azapi_resource"
	azureAPIUpdate   = "azapi_update_resource"
	azureAPIAction   = "azapi_resource_action"

	// A site is further told apart by its `kind`.
	azureAPISite        = azureAPIResource + " microsoft.web/sites"
	azureAPIFunctionApp = azureAPISite + " functionapp"

	azureAPIBody = "body"
)

// azureAPIType names what an azapi_resource declares, from its `type` and the `kind` in its body.
func azureAPIType(apiType, siteKind string) string {
	apiType, _, _ = strings.Cut(strings.ToLower(apiType), "@")
	declares, siteKind := azureAPIResource+" "+apiType, strings.ToLower(siteKind)
	if declares == azureAPISite && strings.Contains(siteKind, "functionapp") && !strings.Contains(siteKind, "workflowapp") {
		return azureAPIFunctionApp
	}
	return declares
}

// declaredBy returns the type under which a resource is indexed.
func declaredBy(r *eval.Resource) string {
	if r.Type != azureAPIResource {
		return r.Type
	}
	apiType := r.Attr("type").Start()
	if r.Attr("type").Unknown() && !strings.Contains(apiType, "@") {
		return r.Type
	}
	if declares := azureAPIType(apiType, ""); declares != azureAPISite {
		return declares
	}
	siteKind := r.First(azureAPIBody).Attr("kind")
	if siteKind.Unknown() {
		return r.Type
	}
	return azureAPIType(apiType, siteKind.Start())
}

var groupInID = regexp.MustCompile(`(?i)/subscriptions/([^/]*)/resourceGroups/([^/]+)`)

// partOfID returns the subscription (1) or the resource group (2) in an Azure ID.
func partOfID(id string, part int) string { return submatch(groupInID, id, part) }

// parentGroup returns the name of the resource group that is an azapi_resource's parent.
func parentGroup(r *resource) eval.Value {
	parent := r.Attr("parent_id")
	if origin := parent.Origin(); origin != nil && (origin.Type == "azurerm_resource_group" || origin.Type == azureAPIResource) {
		return origin.Attr("name")
	}
	return parent.Rewritten(func(id string) string { return partOfID(id, 2) })
}

// requireBodyIgnored is requireIgnored for paths within a body, which azapi can also ignore by an argument of its own.
func (a *audit) requireBodyIgnored(r *eval.Resource, needs []need) {
	listed, _ := r.Attr("ignore_body_changes").Entries()
	needs = filter(needs, func(n need) bool {
		return !slices.ContainsFunc(listed, func(entry eval.Entry) bool {
			path, _ := entry.Value.Text()
			return eval.Path(strings.Split(azureAPIBody+"."+path, ".")).Covers(n.path)
		})
	})
	if body := r.Attr(azureAPIBody); body.IsText() && len(needs) > 0 && !r.Ignored().Covers(eval.Path{azureAPIBody}) {
		a.refuseIn(r, body.Place, contract.Rule{
			Code: deploy.IgnoreChangesMissing,
			Fix:  "Write `body` as an object, without jsonencode, as azapi 2 requires, and check again.",
		}, r.Address+" has its body as JSON text, into which ignore_changes cannot reach, so after a release `terraform apply` would put back "+needs[0].what)
		return
	}
	for _, n := range needs {
		if n.path[len(n.path)-1] == "env" && !r.Ignored().Covers(n.path[:len(n.path)-1]) && valueAt(r, n.path).Absent() {
			a.warn("%s does not declare %s, and Terraform ignores only what is declared: an update would remove the environment. Add `env = []` to the container.", r.Address, n.path)
		}
	}
	a.requireIgnored(r, needs)
}

func valueAt(r *eval.Resource, path eval.Path) eval.Value {
	value := r.Attr(path[0])
	for _, step := range path[1:] {
		value = value.Field(strings.Trim(step, "[]"))
	}
	return value
}
