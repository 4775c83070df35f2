package terraform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// taskRunners are the resources other than services that start ECS tasks, each with
// the blocks and the argument that name the task definition.
var taskRunners = map[string][]string{
	"aws_scheduler_schedule":      {"target", "ecs_parameters", "task_definition_arn"},
	"aws_cloudwatch_event_target": {"ecs_target", "task_definition_arn"},
	"aws_pipes_pipe":              {"target_parameters", "ecs_task_parameters", "task_definition_arn"},
	"aws_ecs_task_set":            {"task_definition"},
	"aws_sfn_state_machine":       {"definition"},
}

// taskDefinitionOf returns the task definition that a service or another runner refers to, if it is declared here.
func (inv *inventory) taskDefinitionOf(r *resource) *resource {
	if definitions := inv.definitionsIn(taskDefinitionArgument(r), r); len(definitions) == 1 {
		return definitions[0]
	}
	return nil
}

func taskDefinitionArgument(r *resource) eval.Value {
	path, block := taskRunners[r.Type], r.Block
	if path == nil {
		return r.Attr("task_definition")
	}
	if len(path) > 1 {
		block = r.First(path[:len(path)-1]...)
	}
	return block.Attr(path[len(path)-1])
}

// definitionsIn follows a value to task definitions: by a family's name, by reference, or through a data source.
func (inv *inventory) definitionsIn(reference eval.Value, from *resource) (definitions []*resource) {
	family, _, hasRevision := strings.Cut(lastPart(reference.Start()), ":")
	sources := reference.Sources()
	if named := inv.named(family, ecsTaskDefinition); len(named) > 0 && (hasRevision || !reference.Unknown()) {
		named = prefer(named, func(r *resource) bool { return slices.Contains(sources, r.Resource) })
		return prefer(named, func(r *resource) bool { return r.root == from.root })[:1]
	}
	for _, source := range sources {
		switch {
		case source.Type != ecsTaskDefinition, !reference.Unknown(): // a known text has the sources of a branch that was not taken
		case source.Managed():
			definitions = appendNew(definitions, inv.byOrigin[source])
		default:
			lookedUp := source.Attr("task_definition")
			if !slices.ContainsFunc(lookedUp.Sources(), func(r *eval.Resource) bool { return !r.Managed() && r.Type == ecsTaskDefinition }) {
				definitions = appendNew(definitions, inv.definitionsIn(lookedUp, from)...)
			}
		}
	}
	return filter(definitions, func(r *resource) bool { return r != nil })
}

var runsDefinition = &link{from: append(sortedKeys(taskRunners), ecsService), to: func(inv *inventory, runner *resource) []referent {
	return mapped(inv.definitionsIn(taskDefinitionArgument(runner), runner), func(r *resource) referent { return referent{origin: r.Resource} })
}}

// runnersOf returns what starts tasks of a task definition, services included.
func (inv *inventory) runnersOf(definition *resource) []*resource {
	return inv.linked(runsDefinition, referent{origin: definition.Resource})
}

// warnOfBaseRunners names what keeps Terraform's image, since a release never writes the base family.
func (a *audit) warnOfBaseRunners(base *resource) {
	for _, runner := range a.inventory.runnersOf(base) {
		advice := fmt.Sprintf("Add a target `{ type: ecs-task, name: %s, base: %s }` to the service, and have it run that target's family.", yamlText(taskName(runner)), yamlText(a.Base))
		if runner.Type != ecsService && (len(a.report.tasksOn(a.Base)) > 0 || !a.inventory.reference(runner).mayBe(a.Base)) {
			continue // the task's own check has it, or it runs a family that is named after the base
		}
		if runner.Type == ecsService {
			// One that ignores its task definition is released too, if perhaps by another config.
			if runner == a.resource || runner.Ignored().Covers(eval.Path{"task_definition"}) || a.report.hasTarget(runner) {
				continue
			}
			advice = "Make it a target too."
		}
		a.warn("%s runs the base family, which no release writes, so it would keep Terraform's image for ever. %s", runner, advice)
	}
}

func (r *report) hasTarget(declared *resource) bool {
	address := parseAddress(declared.Address)
	return slices.ContainsFunc(r.subjects, func(s *subject) bool {
		return slices.Contains(s.kind.resources, declared.Type) && (declared.name.Is(s.Name) || parseAddress(s.Terraform).contains(address))
	})
}
