package terraform

import (
	"regexp"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// schedules are the taskRunners whose argument is one ARN, which may lack a revision.
var schedules = []string{"aws_cloudwatch_event_target", "aws_scheduler_schedule", "aws_pipes_pipe"}

const stateMachine = "aws_sfn_state_machine"

// familyReference is the task definition that a runner names.
type familyReference struct {
	eval.Value
	family string // "" if it cannot be worked out
	pinned bool   // it has a revision
	// declared is the expression for the task definition resource that it is made from, if any.
	declared string
}

func (f familyReference) mayBe(family string) bool { return f.family == "" || f.family == family }

// An ARN is unknown until it is applied, so the ways to derive one family's from another's are read from the source.
const declaredDefinition = `(aws_ecs_task_definition\.[\w-]+(?:\[[^\]]+\])?)`

var (
	plainARN   = regexp.MustCompile(`^` + declaredDefinition + `\.(arn|arn_without_revision)$`)
	derivedARN = regexp.MustCompile(`^(?:"\$\{)?(?:trimsuffix\(\s*)?` + declaredDefinition + `\.arn_without_revision(?:,\s*"([\w-]+)",?\s*\))?(?:\}([\w-]*)")?$`)
	arnEnd     = regexp.MustCompile(`task-definition/([\w-]+)(:\d+)?$`)
)

// reference works out which family a schedule runs.
func (inv *inventory) reference(runner *resource) familyReference {
	f := familyReference{Value: taskDefinitionArgument(runner)}
	text, known := f.Text()
	if !known {
		text = f.End()
	}
	if match := arnEnd.FindStringSubmatch(text); match != nil {
		f.family, f.pinned = match[1], match[2] != ""
		return f
	}
	definition := inv.byOrigin[f.Origin()]
	if sources := f.Sources(); len(sources) == 1 {
		definition = inv.byOrigin[sources[0]]
	}
	if definition == nil || definition.Type != ecsTaskDefinition || publicName(definition.name) == "" {
		return f
	}
	family := publicName(definition.name)
	if match := plainARN.FindStringSubmatch(f.Source()); match != nil {
		f.declared, f.family, f.pinned = match[1], family, match[2] == "arn"
	} else if match := derivedARN.FindStringSubmatch(f.Source()); match != nil {
		f.declared, f.family = match[1], strings.TrimSuffix(family, match[2])+match[3]
	}
	return f
}

// deriveARN returns an expression for a family's ARN without a revision, made from the base's so that it fits every environment.
func deriveARN(declared, base, family string) string {
	arn := declared + ".arn_without_revision"
	if suffix, ok := strings.CutPrefix(base, family); ok {
		return "trimsuffix(" + arn + `, "` + suffix + `")`
	}
	if suffix, ok := strings.CutPrefix(family, base); ok {
		return withSuffix(arn, suffix)
	}
	return withSuffix("trimsuffix("+arn+`, "`+base+`")`, family)
}

var runsFamily = &link{from: schedules, to: func(inv *inventory, schedule *resource) []referent {
	return []referent{{name: inv.reference(schedule).family}}
}}

// startersOf returns the schedules and state machines that are known to run a family.
func (inv *inventory) startersOf(family string) []*resource {
	return slices.Concat(inv.linked(runsFamily, referent{name: family}), filter(inv.ofType(stateMachine), func(machine *resource) bool {
		text, _ := taskDefinitionArgument(machine).Text()
		return strings.Contains(text, "task-definition/"+family+`"`) || strings.Contains(text, `"TaskDefinition":"`+family+`"`)
	}))
}
