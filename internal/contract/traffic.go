package contract

import (
	"fmt"
	"strings"

	"github.com/org/evolve-deploy/deploy"
)

// Traffic is how a resource type declares its traffic.
type Traffic struct {
	Blocks                   []string // from the resource down to one traffic entry
	Percent, Label, Revision string   // an entry's arguments
	Latest, LatestValue      string   // the argument and value that make an entry follow the newest revision
	LabelsApart              bool     // an entry with no share can label the revision that another gives the traffic

	latestHCL string
}

// The resource types whose traffic a release moves.
var (
	CloudRunTraffic = &Traffic{
		Blocks: []string{"traffic"}, Percent: "percent", Label: "tag", Revision: "revision", LabelsApart: true,
		Latest: "type", LatestValue: "TRAFFIC_TARGET_ALLOCATION_TYPE_LATEST", latestHCL: `type = "TRAFFIC_TARGET_ALLOCATION_TYPE_LATEST"`,
	}
	CloudRunV1Traffic = &Traffic{
		Blocks: []string{"traffic"}, Percent: "percent", Label: "tag", Revision: "revision_name", LabelsApart: true,
		Latest: "latest_revision", LatestValue: "true", latestHCL: "latest_revision = true",
	}
	ContainerAppTraffic = &Traffic{
		Blocks: []string{"ingress", "traffic_weight"}, Percent: "percentage", Label: "label", Revision: "revision_suffix",
		Latest: "latest_revision", LatestValue: "true", latestHCL: "latest_revision = true",
	}
)

// Name is the name of an entry's block.
func (t *Traffic) Name() string { return t.Blocks[len(t.Blocks)-1] }

// Path is the traffic as ignore_changes names it.
func (t *Traffic) Path() string { return strings.Join(t.Blocks, "[0].") }

// FirstSide is the rule that a staged resource starts with all traffic on one side's label.
func (t *Traffic) FirstSide(label string) Rule {
	return Rule{
		Code: deploy.TrafficUndeclared,
		Fix: fmt.Sprintf("Give all traffic to one labelled side, as shown. Terraform does not apply what it ignores, so on a resource that already runs, "+
			"apply this before you add `%s` to ignore_changes. If what serves has another label, you can instead run `evolve-deploy traffic --relabel %s`.", t.Path(), label),
		HCL:     Block(t.Name(), t.latestHCL, t.Percent+" = 100", t.Label+" = "+Quote(label)),
		parents: t.Blocks[:len(t.Blocks)-1],
	}
}

// FollowLatest is the rule that under direct releases the traffic follows the newest revision.
func (t *Traffic) FollowLatest() Rule {
	return Rule{
		Code:    deploy.TrafficPinned,
		Fix:     fmt.Sprintf("Replace the %s blocks with this one, and keep `%s` out of ignore_changes. Or use `strategy: { type: blue-green }`.", t.Name(), t.Path()),
		HCL:     Block(t.Name(), t.latestHCL, t.Percent+" = 100"),
		parents: t.Blocks[:len(t.Blocks)-1],
	}
}

// IdleInstances is the warning for a staged Cloud Run service whose template has minimum instances.
func IdleInstances(minimum string) string {
	return fmt.Sprintf("template.scaling has min_instance_count = %[1]s, which Cloud Run keeps running and bills for each tagged revision, so the idle side doubles that cost. "+
		"Unless it is to stay warm, move `scaling { min_instance_count = %[1]s }` out of the template, to the service: that minimum follows the traffic.", minimum)
}
