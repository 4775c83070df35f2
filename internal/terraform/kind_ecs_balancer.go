package terraform

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

var (
	listenerRules = []string{"aws_lb_listener_rule", "aws_alb_listener_rule"}
	listeners     = []string{"aws_lb_listener", "aws_alb_listener"}
	targetGroups  = []string{"aws_lb_target_group", "aws_alb_target_group"}
)

// loadBalancers checks what ECS needs to shift a service's traffic.
func (a *audit) loadBalancers() {
	balancers := a.resource.Blocks("load_balancer")
	if len(balancers) == 0 && a.resource.First("service_connect_configuration").Attr("enabled").Is("true") {
		a.refuse(a.resource.Place, contract.ServiceConnectOnly(a.resource.Address))
	} else if len(balancers) == 0 {
		rule := contract.LoadBalancer(a.Name, 8080, func(argument string) string { return a.suggestARN(argument, eval.Block{}) })
		a.refuseIn(a.resource.Resource, a.resource.Place, rule.OrWorker(), fmt.Sprintf(
			"%s has no load_balancer with %s; ECS needs them to shift the traffic in %s", a.resource.Address, joinWords(contract.AdvancedArguments), a.release()))
	}
	seen := map[*eval.Resource]bool{}
	for _, balancer := range balancers {
		advanced := balancer.First(contract.AdvancedBlock)
		missing := filter(contract.AdvancedArguments, func(argument string) bool { return advanced.Attr(argument).Absent() })
		switch {
		case len(missing) > 0 && (!balancer.UnknownCount || len(balancers) == 1):
			a.incompleteAdvanced(balancer, advanced, missing)
		case balancer.UnknownCount || advanced.UnknownCount:
			a.unknown("the load balancer's advanced_configuration", advanced.Place)
		}
		for _, argument := range []string{contract.ProductionRule, contract.TestRule} {
			a.listenerRule(argument, advanced.Attr(argument), seen)
		}
	}
}

func (a *audit) listenerRule(argument string, reference eval.Value, seen map[*eval.Resource]bool) {
	rule := reference.Origin()
	switch {
	case reference.Absent() || seen[rule]:
	case rule != nil && rule.Managed() && slices.Contains(slices.Concat(listenerRules, listeners), rule.Type):
		seen[rule] = true
		a.requireIgnored(rule, []need{routingNeed(rule, actionBlock(rule.Type), "the weights that ECS has swapped, and send traffic to a group with no tasks")})
	default:
		a.notChecked("the %s of %s (%s) does not lead to a rule in this Terraform. Make sure that the rule ignores `action`, or the listener `default_action`.",
			argument, a.resource.Address, reference.Place)
	}
}

const scalingPolicy = "aws_appautoscaling_policy"

// warnRequestScaling warns of a policy that follows one target group, since a release moves the requests to the other.
func (a *audit) warnRequestScaling() {
	for _, policy := range a.inventory.byType[scalingPolicy] {
		metric := policy.First("target_tracking_scaling_policy_configuration").First("predefined_metric_specification").Attr("predefined_metric_type")
		if !metric.Is("ALBRequestCountPerTarget") {
			continue
		}
		id := follow(policy.Attr("resource_id"), "aws_appautoscaling_target", "resource_id")
		// With a cluster that is unknown, the id still ends in the service's name or a reference to it.
		reference := a.resource.Reference(policy.Resource)
		namesService := strings.HasSuffix(id.End(), "/"+a.Name) || reference != "" && strings.Contains(id.Source(), reference+".name")
		if id.CouldBe("service/"+lastPart(a.Cluster)+"/"+a.Name) && (!id.Unknown() || namesService) {
			a.warn("%s scales on ALBRequestCountPerTarget (%s), which AWS does not support in %s: it follows one target group, and each release moves the requests to the other. "+
				"Scale on CPU, memory or a metric that sums both groups.", policy.Address, metric.Place, a.release())
		}
	}
}

func actionBlock(resourceType string) string {
	if slices.Contains(listeners, resourceType) {
		return "default_action"
	}
	return "action"
}

func (a *audit) incompleteAdvanced(balancer, advanced eval.Block, missing []string) {
	rule := contract.AdvancedConfiguration(missing, func(argument string) string { return a.suggestARN(argument, balancer) })
	if !advanced.Present() {
		rule.HCL = contract.Block(contract.AdvancedBlock, rule.HCL)
	}
	a.refuseIn(a.resource.Resource, advanced.Place, rule, fmt.Sprintf(
		"the load_balancer of %s lacks %s in its advanced_configuration; ECS needs all four to shift the traffic in %s", a.resource.Address, joinWords(missing), a.release()))
}

// suggestARN returns an expression for a missing argument: the one resource or variable
// that is likely meant, or else a placeholder.
func (a *audit) suggestARN(argument string, balancer eval.Block) string {
	candidates := filter(a.candidatesFor(argument, balancer), func(r *resource) bool { return r.Reference(a.resource.Resource) != "" })
	if candidates = prefer(candidates, a.resemblesTarget); len(candidates) == 1 {
		return candidates[0].Reference(a.resource.Resource) + ".arn"
	}
	kind := "targetgroup"
	partition, _ := contract.Partition(a.cloud.Region)
	switch argument {
	case contract.TrafficRole:
		roles := filter(a.resource.ModuleVariables(), func(name string) bool { return strings.Contains(name, "role") && trafficRoleWords.MatchString(name) })
		if len(roles) == 1 {
			return "var." + roles[0]
		}
		return contract.Quote(fmt.Sprintf("arn:%s:iam::%s:role/%s", partition, a.cloud.Account, placeholder))
	case contract.ProductionRule, contract.TestRule:
		kind = "listener-rule"
	}
	return contract.Quote(fmt.Sprintf("arn:%s:elasticloadbalancing:%s:%s:%s/%s", partition, a.cloud.Region, a.cloud.Account, kind, placeholder))
}

// Words that people put in the labels of the role that shifts traffic, and of the test rule.
var (
	trafficRoleWords = regexp.MustCompile(`(?i)infra|balanc|traffic|shift|(^|[_-])[aen]?lb($|[_-])`)
	testWords        = regexp.MustCompile(`(?i)(^|[_-])(test|preview|stag)`)
)

// candidatesFor returns the user's resources that an argument of advanced_configuration may be meant to name.
func (a *audit) candidatesFor(argument string, balancer eval.Block) []*resource {
	if argument == contract.TrafficRole {
		return filter(a.inventory.byType["aws_iam_role"], func(role *resource) bool { return trafficRoleWords.MatchString(role.Label) })
	}
	primary, advanced := balancer.Attr("target_group_arn").Origin(), balancer.First(contract.AdvancedBlock)
	own := []*eval.Resource{primary, advanced.Attr(contract.AlternateGroup).Origin()}
	rules := filter(a.inventory.ofType(listenerRules...), func(rule *resource) bool {
		return slices.ContainsFunc(forwardedGroups(rule), func(group *eval.Resource) bool { return slices.Contains(own, group) })
	})
	if argument == contract.AlternateGroup {
		return filter(a.inventory.ofType(targetGroups...), func(group *resource) bool {
			return group.Resource != primary &&
				slices.ContainsFunc(rules, func(rule *resource) bool { return slices.Contains(forwardedGroups(rule), group.Resource) })
		})
	}
	unused := filter(rules, func(rule *resource) bool {
		return rule.Resource != advanced.Attr(contract.ProductionRule).Origin() && rule.Resource != advanced.Attr(contract.TestRule).Origin()
	})
	isTest := func(rule *resource) bool { return testWords.MatchString(rule.Label) }
	if len(unused) == len(rules) || argument == contract.ProductionRule {
		return filter(unused, func(rule *resource) bool { return isTest(rule) == (argument == contract.TestRule) })
	}
	return prefer(unused, isTest)
}

func forwardedGroups(rule *resource) (groups []*eval.Resource) {
	for _, action := range rule.Blocks("action") {
		groups = append(groups, action.Attr("target_group_arn").Origin())
		for _, group := range action.Blocks("forward", "target_group") {
			groups = append(groups, group.Attr("arn").Origin())
		}
	}
	return filter(groups, func(group *eval.Resource) bool { return group != nil })
}

// routingNeed is the need to ignore a block that routes traffic. If there is only one, `name[0]` also counts.
func routingNeed(r *eval.Resource, name, what string) need {
	n := need{path: eval.Path{name}, what: what, routesTraffic: true}
	if blocks := r.Blocks(name); len(blocks) == 1 && !blocks[0].UnknownCount {
		n.alternatives = [][]eval.Path{{n.path.With(eval.Index(0))}}
	}
	return n
}

func (p *planIndex) listenerRules(s *subject, c *change) (all []*change) {
	if !s.staged() {
		return nil
	}
	for _, balancer := range c.before.at("load_balancer").elements() {
		for _, argument := range []string{contract.ProductionRule, contract.TestRule} {
			if arn := balancer.at(contract.AdvancedBlock, argument).text(); arn != "" {
				all = appendNew(all, p.byName[arn]...)
			}
		}
	}
	return all
}

// forwarding compares the target groups that a listener or a rule sends requests to.
func (c *change) forwarding() []revert {
	name := actionBlock(c.Type)
	if !c.after.at(name).unknown() && maps.Equal(forwardShares(c.before.at(name)), forwardShares(c.after.at(name))) {
		return nil
	}
	return []revert{{what: "the target groups that get its traffic", ignore: eval.Path{name}}}
}

// forwardShares returns each target group's fraction of the requests.
func forwardShares(actions planValue) map[string]float64 {
	shares, total := map[string]float64{}, 0.0
	for _, action := range actions.elements() {
		groups := action.at("forward", "target_group").elements()
		for _, group := range groups {
			if weight, _ := group.at("weight").value.(float64); weight > 0 {
				shares[group.at("arn").text()] += weight
				total += weight
			}
		}
		if only := action.at("target_group_arn"); len(groups) == 0 && (only.text() != "" || only.unknown()) {
			shares[only.text()]++
			total++
		}
	}
	for group := range shares {
		shares[group] /= total
	}
	return shares
}
