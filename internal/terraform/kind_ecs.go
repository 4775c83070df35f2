package terraform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

const (
	ecsService        = "aws_ecs_service"
	ecsTaskDefinition = "aws_ecs_task_definition"
)

var ecsKind = kind{
	resources: []string{ecsService}, uncovered: []string{"awscc_ecs_service"},
	related: slices.Concat([]string{ecsTaskDefinition, scalingPolicy, "aws_iam_role"}, sortedKeys(taskRunners), listenerRules, targetGroups),
	namedBy: map[string]string{"awscc_ecs_service": "service_name", ecsTaskDefinition: "family"},
	check:   (*audit).ecs, reverts: (*subject).ecsReverts, draft: (*draft).ecs, role: (*inventory).executionRole,
	routes: &routes{types: slices.Concat(listenerRules, listeners), key: func(c *change) string { return c.current().at("arn").text() }, of: (*planIndex).listenerRules},
	scope: &scope{
		holds: func(s *subject, r *resource) bool { return clusterOf(r).Is(lastPart(s.Cluster)) }, refuse: (*subject).otherCluster,
		mayHold: func(s *subject, c *change) bool {
			cluster := c.current().at("cluster").text()
			return cluster == "" || lastPart(cluster) == lastPart(s.Cluster)
		},
		misdrafted: func(r *resource) bool { return clusterName(r) == "" && !clusterOf(r).Unknown() },
	},
}

func (a *audit) ecs() {
	needs := []need{{path: eval.Path{"task_definition"}, what: "the base task definition"}}
	if a.staged() && a.resource.First("deployment_configuration").Present() {
		needs = append(needs, routingNeed(a.resource.Resource, "deployment_configuration", "the deployment configuration that a release overrides"))
	}
	a.requireIgnored(a.resource.Resource, needs)
	a.baseFamily()
	a.controller()
	if a.Worker && a.resource.First("load_balancer").Certain() {
		a.refuse(a.place(), contract.NoWorker(a.resource.String()+" has a load_balancer"))
	}
	if !a.staged() {
		return
	}
	a.loadBalancers()
	a.warnRequestScaling()
	if a.TestURL == "" {
		a.refuse(a.place(), contract.NoTestURL(a.Target))
	}
}

func (a *audit) controller() {
	controller := a.resource.First("deployment_controller")
	switch kind := controller.Attr("type"); {
	case kind.Absent(), kind.Is("ECS"): // ECS is the default
	case kind.Unknown() || controller.UnknownCount:
		a.unknown("the deployment controller", kind.Place)
	default:
		a.refuseIn(a.resource.Resource, kind.Place, contract.ECSController(),
			a.resource.Address+" has another deployment controller than ECS, so it does not accept a new task definition from a release")
	}
}

// clusterOf returns a service's cluster: its name or ARN, followed through a reference.
func clusterOf(service *resource) eval.Value {
	cluster := service.Attr("cluster")
	switch origin := cluster.Origin(); {
	case origin == nil || origin.Type != "aws_ecs_cluster":
		return cluster
	case origin.Managed():
		return origin.Attr("name")
	default:
		return origin.Attr("cluster_name")
	}
}

// clusterName is "" if it cannot be written.
func clusterName(service *resource) string {
	if cluster := clusterOf(service); !cluster.Absent() {
		return nameForm.FindString(lastPart(public(cluster)))
	}
	return "default"
}

// otherCluster refuses a service that is known to be in another cluster than the target.
func (s *subject) otherCluster(r *resource) *deploy.Refusal {
	declared, cluster := clusterOf(r), "another cluster"
	name, known := declared.Text()
	if declared.Absent() {
		name, known = "default", true
	}
	if !known || lastPart(name) == lastPart(s.Cluster) {
		return nil
	}
	if declared.Absent() || public(declared) != "" {
		cluster = fmt.Sprintf("the cluster %q", lastPart(name))
	}
	return &deploy.Refusal{
		Code: deploy.TargetMissing, Problem: fmt.Sprintf("%s is in %s, and the target in %q", r, cluster, s.Cluster),
		Fix: "Correct the target's `cluster`. If Terraform takes the cluster from a variable or the workspace, pass that with --var-file or TF_WORKSPACE. " +
			"If another service is meant, give the target a `terraform:` key with its address.",
	}
}

func (s *subject) ecsReverts(c *change) []revert {
	if c.Type != ecsService {
		return c.forwarding() // one of its listener rules
	}
	return c.scalars("task_definition")
}

func (d *draft) ecs(r *resource, target *subject) {
	definition := d.inventory.taskDefinitionOf(r)
	if bases := d.inventory.named(target.Name+"-base", ecsTaskDefinition); len(bases) > 0 {
		definition = bases[0]
	}
	var containers []declaredContainer
	if definition != nil {
		containers = definedContainers(definition)
	}
	d.containers(target.Target, containers)
	d.setOr(2, "cluster", clusterName(r), placeholder, "the cluster's name")
	d.families(definition, target.Name)
	advanced := r.First("load_balancer", contract.AdvancedBlock)
	switch missing := filter(contract.AdvancedArguments, func(argument string) bool { return advanced.Attr(argument).Absent() }); {
	case !advanced.Certain():
	case len(missing) > 0:
		d.warn("%s: it is released directly, since its %s lacks %s, which `strategy: { type: blue-green }` needs.", d.subject, contract.AdvancedBlock, joinWords(missing))
	default:
		d.line(2, "strategy", "{ type: blue-green }")
		d.guess(2, "test_url", "https://"+strings.ToLower(placeholder)+".example.com", "the address that the test listener rule answers")
	}
}

func (inv *inventory) executionRole(service *resource) eval.Value {
	if definition := inv.taskDefinitionOf(service); definition != nil {
		return definition.Attr("execution_role_arn")
	}
	return eval.Value{}
}
