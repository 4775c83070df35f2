package terraform

import (
	"regexp"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// kinds has one row for each row of the config's kind table. All that is particular to a kind is in
// its own kind_*.go, and a test keeps the other files from naming any of it.
var kinds = map[config.TargetType]kind{
	config.ECS:             ecsKind,
	config.ECSTask:         ecsTaskKind,
	config.Lambda:          lambdaKind,
	config.CloudRun:        cloudRunKind,
	config.CloudRunJob:     cloudRunJobKind,
	config.CloudFunction:   cloudFunctionKind,
	config.ContainerApp:    containerAppKind,
	config.ContainerAppJob: containerAppJobKind,
	config.FunctionApp:     functionAppKind,
	config.WebApp:          webAppKind,
}

// kind is how Terraform declares a target type, and what `check` and `init` do with it.
type kind struct {
	resources []string
	check     func(*audit)                      // checks its source
	reverts   func(*subject, *change) []revert  // lists what a plan's update would take back
	draft     func(*draft, *resource, *subject) // writes its keys in a first config

	// The rest is optional.

	uncovered []string          // other resource types that can declare it, which the contract does not cover
	related   []string          // further resource types that its check reads
	namedBy   map[string]string // by resource type, the argument that holds the name, if that is not `name`
	// spellings are the rows of other resource types that declare it, with other names for its parts.
	spellings                  map[string]kind
	containers, initContainers []string // the blocks that lead to them
	traffic                    *contract.Traffic

	hazards func(*audit) // warns of what breaks no rule
	// refuseUncovered reports whether it has refused a resource of an uncovered type, which is otherwise only not checked.
	refuseUncovered func(*audit, *resource) bool
	// leftOut reports whether init makes no target of a resource, and why, unless that needs no warning.
	leftOut func(*inventory, *resource) (why string, isLeftOut bool)
	role    func(*inventory, *resource) eval.Value // the ARN of a role in its account

	routes   *routes
	scope    *scope
	template *template
}

// routes are other resources that decide what a target runs, so a plan's changes to them count too.
type routes struct {
	types []string
	key   func(*change) string // under which the plan's index has one
	of    func(*planIndex, *subject, *change) []*change
}

// scope is a part of a region within which a resource's name is unique.
type scope struct {
	holds      func(*subject, *resource) bool            // it is known to be in the target's
	refuse     func(*subject, *resource) *deploy.Refusal // nil unless it is known to be in another
	mayHold    func(*subject, *change) bool
	misdrafted func(*resource) bool // init writes a placeholder, which is known to be another
}

// template is for a kind whose resource is not what runs, but what each release copies. That has another name, and may be replaced at any time.
type template struct {
	name     func(config.Target) string
	misnamed func(*audit) *resource // finds one that is meant, and lacks that name
	target   func(*resource) string // names the target that init makes of one
}

func (r *resource) kind() kind { return kinds[typeOf(r.declares)] }

// targetOf returns the name of the target that a resource declares, which is "" if it is unknown.
func targetOf(r *resource) string {
	if template := r.kind().template; template != nil {
		return template.target(r)
	}
	return publicName(r.name)
}

var providers = []config.Provider{config.AWS, config.GCP, config.Azure}

// resourceTypes returns every resource type that declares a target.
func resourceTypes() (types []string) {
	for _, k := range kinds {
		for _, t := range k.types() {
			t, _, _ = strings.Cut(t, " ") // what an azapi_resource declares
			types = append(types, t)
		}
	}
	slices.Sort(types)
	return slices.Compact(types)
}

// typeOf returns the target type that a resource type declares, or "".
func typeOf(resourceType string) config.TargetType {
	for target, k := range kinds {
		if slices.Contains(k.types(), resourceType) {
			return target
		}
	}
	return ""
}

func (k kind) typeNames() string { return strings.Join(k.resources, " or ") }

// types returns the types under which its resources are indexed.
func (k kind) types() []string { return slices.Concat(k.resources, sortedKeys(k.spellings)) }

// as returns the row for a resource of one of its types.
func (k kind) as(declares string) kind {
	if spelling, ok := k.spellings[declares]; ok {
		k.containers, k.initContainers, k.traffic, k.check = spelling.containers, spelling.initContainers, spelling.traffic, spelling.check
	}
	return k
}

// nameArgument is the argument that holds a resource's name in the cloud.
func nameArgument(resourceType string) string {
	for _, k := range kinds {
		if argument := k.namedBy[resourceType]; argument != "" {
			return argument
		}
	}
	return "name"
}

// nameKey is a resource's key in an index by name. Azure's names ignore letter case.
func nameKey(resourceType, name string) string {
	if strings.HasPrefix(resourceType, "az") {
		name = strings.ToLower(name)
	}
	return resourceType + " " + name
}

// location is an argument that says where a resource is, with the value that the config expects.
type location struct{ argument, want string }

func (s *subject) locations() []location {
	switch s.cloud.Provider {
	case config.GCP:
		return []location{{"project", s.cloud.Project}, {"location", s.cloud.Region}}
	case config.Azure:
		return []location{{"resource_group_name", s.cloud.ResourceGroup}}
	}
	return []location{{"region", s.cloud.Region}}
}

// lastPart returns the name at the end of an ARN or a path.
func lastPart(identifier string) string { return identifier[strings.LastIndexByte(identifier, '/')+1:] }

var placeInARN = regexp.MustCompile(`^arn:[\w-]+:[\w-]+:([\w-]*):(\d{12}):`)

// partOfARN returns the region (1) or the account (2) in an ARN.
func partOfARN(arn string, part int) string { return submatch(placeInARN, arn, part) }

func submatch(pattern *regexp.Regexp, text string, group int) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[group]
	}
	return ""
}

// pathTo is the path to a nested block: pathTo("template", "containers") is template[0].containers.
func pathTo(blocks ...string) eval.Path {
	if blocks[0] == azureAPIBody { // one value, whose objects are in no lists
		return slices.Clone(blocks)
	}
	path := eval.Path{blocks[0]}
	for _, block := range blocks[1:] {
		path = path.With(eval.Index(0), block)
	}
	return path
}
