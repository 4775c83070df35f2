package terraform

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

const (
	maxPlanSize = 256 << 20
	makePlan    = "Make it with `terraform plan -out=tfplan` and `terraform show -json tfplan > plan.json`."
)

// planFile is the part of `terraform show -json` that the check reads. The values
// of the input variables, which a plan holds in clear, are not even decoded.
type planFile struct {
	FormatVersion string          `json:"format_version"`
	PlannedValues *struct{}       `json:"planned_values"`
	Values        *struct{}       `json:"values"` // set in a state, not in a plan
	Changes       []plannedChange `json:"resource_changes"`
	Drift         []plannedChange `json:"resource_drift"`
	Errored       bool            `json:"errored"`
	Complete      *bool           `json:"complete"`
}

type plannedChange struct {
	Address string              `json:"address"`
	Mode    tfjson.ResourceMode `json:"mode"`
	Type    string              `json:"type"`
	Deposed string              `json:"deposed"`
	Reason  string              `json:"action_reason"`
	Change  json.RawMessage     `json:"change"` // decoded for the types that matter
}

var versionNumber = regexp.MustCompile(`^\d{1,4}\.\d{1,4}$`)

func readPlan(path string) (*planFile, error) {
	data, err := eval.ReadFile(path, maxPlanSize)
	if refusal, ok := errors.AsType[*deploy.Refusal](err); ok && refusal.Code == deploy.TooLarge {
		refusal.Fix = "Plan a smaller part, with -target or one component at a time."
	}
	if err != nil {
		return nil, err
	}
	refuse := func(code deploy.Code, problem, fix string) error {
		return &deploy.Refusal{Code: code, File: path, Problem: path + " " + problem, Fix: fix}
	}
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) {
		return nil, refuse(deploy.ConfigInvalid, "is a saved plan, in Terraform's own binary format", "Convert it: `terraform show -json "+path+" > plan.json`.")
	}
	// A plan that PowerShell saved as Windows-1252 is read as it is: the names that matter are ASCII.
	if text, err := config.DecodeText(data); err == nil {
		data = text
	}
	var plan planFile
	// The decoder's messages can quote the plan, so they are not passed on.
	err = json.Unmarshal(data, &plan)
	major, _, _ := strings.Cut(plan.FormatVersion, ".")
	switch syntax, broken := errors.AsType[*json.SyntaxError](err); {
	case broken && bytes.HasPrefix(data, []byte(`{"@level"`)):
		return nil, refuse(deploy.ConfigInvalid, "is the log that `terraform plan -json` prints, not a plan", makePlan)
	case broken:
		return nil, refuse(deploy.ConfigInvalid, fmt.Sprintf("is not JSON, from byte %d of %d on", syntax.Offset, len(data)), makePlan)
	case versionNumber.MatchString(plan.FormatVersion) && major != "0" && major != "1":
		return nil, refuse(deploy.Unsupported, fmt.Sprintf("has the plan format %s, and this version of evolve-deploy knows 0.x and 1.x", plan.FormatVersion),
			"Update evolve-deploy.")
	case plan.Values != nil && plan.PlannedValues == nil:
		return nil, refuse(deploy.ConfigInvalid, "is a state, not a plan", makePlan)
	case err != nil, !versionNumber.MatchString(plan.FormatVersion), plan.PlannedValues == nil && plan.Changes == nil:
		return nil, refuse(deploy.Unsupported, "is in an unknown format: a plan has a format_version and resource_changes", makePlan)
	case plan.Errored:
		return nil, refuse(deploy.ConfigInvalid, "comes from a `terraform plan` that failed, so it does not show all that an apply would do", "Correct the error, and plan again.")
	}
	return &plan, nil
}

// change is what a plan does to one resource instance.
type change struct {
	plannedChange
	actions       tfjson.Actions
	before, after planValue
	replacePaths  []any // each a list of steps
}

// decodeAll returns the changes to managed resources of some types.
func decodeAll(planned []plannedChange, types []string) (changes []*change, err error) {
	for _, p := range planned {
		if p.Mode == tfjson.DataResourceMode || p.Deposed != "" || !slices.Contains(types, p.Type) {
			continue
		}
		var c tfjson.Change
		if json.Unmarshal(p.Change, &c) != nil || len(c.Actions) == 0 {
			return nil, &deploy.Refusal{Code: deploy.Unsupported, Problem: "the plan's entry for " + p.Address + " is in an unknown format", Fix: makePlan}
		}
		changes = append(changes, &change{
			plannedChange: p, actions: c.Actions, replacePaths: c.ReplacePaths,
			before: planValue{value: c.Before, sensitivity: c.BeforeSensitive},
			after:  planValue{value: c.After, sensitivity: c.AfterSensitive, unknowns: c.AfterUnknown},
		})
	}
	return changes, nil
}

// declares is the type under which it is indexed.
func (c *change) declares() string {
	if c.Type != azureAPIResource {
		return c.Type
	}
	return azureAPIType(c.current().at("type").text(), c.current().at(azureAPIBody, "kind").text())
}

// current is the resource as it is, or as it will be if it does not exist yet.
func (c *change) current() planValue {
	if c.before.value == nil {
		return c.after
	}
	return c.before
}
