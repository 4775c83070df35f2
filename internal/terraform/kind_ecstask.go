package terraform

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/edit"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// ecsTaskKind is declared by its base task definition. The row of ECS has what the two share: how that is named, and what runs one.
var ecsTaskKind = kind{
	resources: []string{ecsTaskDefinition},
	check:     (*audit).ecsTask, reverts: (*subject).scheduleReverts, draft: (*draft).ecsTask, leftOut: (*inventory).definitionLeftOut,
	role:     func(_ *inventory, r *resource) eval.Value { return r.Attr("execution_role_arn") },
	routes:   &routes{types: schedules, key: func(c *change) string { return scheduleKey(c.before.at(taskRunners[c.Type]...).text()) }, of: (*planIndex).schedules},
	template: &template{name: func(t config.Target) string { return t.Base }, misnamed: (*audit).misnamedDefinition, target: taskOfBase},
}

// misnamedDefinition finds a task definition that still has the task's own name for its family, or the one that has none.
func (a *audit) misnamedDefinition() *resource {
	found := a.inventory.named(a.Name, ecsTaskDefinition)
	if len(found) == 0 {
		found = filter(a.inventory.ofType(ecsTaskDefinition), func(r *resource) bool { return r.name.Absent() })
	}
	if len(found) != 1 {
		return nil
	}
	return found[0]
}

// ecsTask checks that what starts the task runs its newest release.
func (a *audit) ecsTask() {
	base := a.resource
	if !base.name.CouldBe(a.Base) && !isPlaceholder(a.Base) {
		a.wrongFamily(base)
		return
	}
	if containers := definedContainers(base); len(containers) > 0 {
		a.chooseAmong(containers, true, containers[0].name.Place)
	}
	a.requireOwnFamily()
	starters := a.inventory.startersOf(a.ReleaseFamily())
	for _, starter := range starters {
		if reference := a.inventory.reference(starter); reference.pinned {
			a.repoint(starter, reference, "names one revision of "+a.ReleaseFamily())
		}
	}
	// Where several tasks share a base, a schedule on it belongs to one that has none yet.
	if len(starters) == 0 || len(a.report.tasksOn(a.Base)) == 1 {
		starters = append(starters, a.refuseBaseRunners()...)
	}
	if len(starters) == 0 {
		a.warnOfNoStarter()
	}
}

// requireOwnFamily refuses another writer of the family, since its newest revision is what runs.
func (a *audit) requireOwnFamily() {
	family := a.ReleaseFamily()
	for _, other := range a.inventory.named(family, ecsTaskDefinition, ecsService) {
		problem := fmt.Sprintf("%s registers in the family %q too, so each of its revisions would run in place of the release", other, family)
		if other.Type == ecsService {
			if a.report.hasTarget(other) { // the config has compared their families
				continue
			}
			problem = fmt.Sprintf("releases of %s are registered in the family %q too, and after an undo a service's newest revision is the one that failed", other, family)
		}
		a.refuse(a.place(), &deploy.Refusal{Code: deploy.ConfigInvalid, Problem: problem, Fix: "Give the target a family of its own, such as `family: " + yamlText(family+"-task") + "`."})
	}
}

// refuseBaseRunners returns what runs the base, or may.
func (a *audit) refuseBaseRunners() []*resource {
	runners := appendNew(a.inventory.startersOf(a.Base), filter(a.inventory.runnersOf(a.resource), func(runner *resource) bool {
		return runner.Type != ecsService && a.inventory.reference(runner).mayBe(a.Base)
	})...)
	for _, runner := range runners {
		if reference := a.inventory.reference(runner); reference.family != "" {
			a.repoint(runner, reference, "runs the base family "+a.Base)
		} else {
			a.notChecked("which family %s runs cannot be worked out. Make sure that it names %s, with no revision.", runner, yamlText(a.ReleaseFamily()))
		}
	}
	return runners
}

func (a *audit) warnOfNoStarter() {
	if slices.ContainsFunc(a.report.tasks, func(task config.TaskHook) bool { return task.Target == a.Address() }) {
		return
	}
	a.warn("no schedule, pipe or state machine here is known to run the family %q. Whatever starts it must name that family, with no revision.", a.ReleaseFamily())
}

// repoint refuses a schedule that no release would reach.
func (a *audit) repoint(schedule *resource, reference familyReference, found string) {
	family, source := a.ReleaseFamily(), reference.Source()
	partition, _ := contract.Partition(a.cloud.Region)
	arn, derived := contract.Quote(fmt.Sprintf("arn:%s:ecs:%s:%s:task-definition/%s", partition, a.cloud.Region, a.cloud.Account, family)), true
	switch end := arnEnd.FindString(strings.TrimSuffix(source, `"`)); {
	case reference.declared != "" && reference.family == a.Base:
		arn = deriveARN(reference.declared, a.Base, family)
	case end != "":
		arn = strings.TrimSuffix(source, end+`"`) + "task-definition/" + family + `"`
	default:
		derived = false // a literal would tie the source to one environment
	}
	order := fmt.Sprintf("Let its role run `task-definition/%s:*`, and release once before you apply: until then the family is empty.", family)
	path := taskRunners[schedule.Type]
	argument := path[len(path)-1]
	f := a.refuseIn(schedule.Resource, reference.Place,
		contract.Rule{Code: deploy.TrafficPinned, Fix: "Name the releases' family, with no revision. " + order, HCL: argument + " = " + arn},
		fmt.Sprintf("%s %s, so it would never run a release", schedule.Address, found))
	if !derived || len(a.report.tasksOn(a.Base)) > 1 && reference.family == a.Base || f.call != nil {
		return
	}
	f.setting = &setting{argument: argument, text: arn, note: schedule.Address + " now runs the releases' family. " + order}
	f.setting.holds = func(r *eval.Resource) bool { return taskDefinitionArgument(&resource{Resource: r}).Source() == arn }
	f.setting.write = func(block *edit.Block) bool {
		for _, name := range path[:len(path)-1] {
			if block = block.Block(name); block == nil {
				return false
			}
		}
		block.Set(argument, arn)
		return true
	}
}

// tasksOn returns the ecs-task targets that have a base.
func (r *report) tasksOn(base string) []*subject {
	return filter(r.subjects, func(s *subject) bool { return s.Type == config.ECSTask && s.Base == base })
}

// taskName suggests a name for the task that a runner starts.
func taskName(runner *resource) string {
	return cmp.Or(strings.ReplaceAll(publicName(runner.name), ".", "-"), notInName.ReplaceAllString(addressWords(runner)[0], "-"))
}

func scheduleKey(arn string) string {
	family, _, _ := strings.Cut(lastPart(arn), ":")
	return "runs " + family
}

func (p *planIndex) schedules(s *subject, _ *change) []*change {
	return filter(p.byName[scheduleKey(s.ReleaseFamily())], func(c *change) bool { return c.actions.Update() })
}

// scheduleReverts finds a schedule that a plan takes off the releases' family, or pins.
func (s *subject) scheduleReverts(c *change) []revert {
	if c.Type == ecsTaskDefinition {
		return nil // only its tags change in place
	}
	before, after := c.before.at(taskRunners[c.Type]...), c.after.at(taskRunners[c.Type]...)
	if after.unknown() || !differs(before, after) || lastPart(after.text()) == s.ReleaseFamily() { // it is unknown whenever the base is replaced
		return nil
	}
	return []revert{{what: "its task definition " + fromTo(before, after), advice: fmt.Sprintf("Keep it on the family %s, with no revision.", s.ReleaseFamily())}}
}

func taskOfBase(r *resource) string { return strings.TrimSuffix(publicName(r.name), "-base") }

// definitionLeftOut makes no target of a task definition that is a service's, or that nothing is known to start.
func (inv *inventory) definitionLeftOut(r *resource) (why string, isLeftOut bool) {
	runners, name := inv.runnersOf(r), taskOfBase(r)
	ofService := func(runner *resource) bool { return runner.Type == ecsService || runner.Type == "aws_ecs_task_set" }
	switch {
	case slices.ContainsFunc(runners, ofService), len(inv.named(name, ecsService)) > 0:
		return "", true
	case len(runners) > 0, name != "" && len(inv.startersOf(name))+len(inv.startersOf(name+"-release")) > 0:
		return "", false
	}
	return "no service or schedule is known to run these task definitions", true
}

func (d *draft) ecsTask(r *resource, target *subject) {
	d.containers(target.Target, definedContainers(r))
	d.families(r, target.Name)
}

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
