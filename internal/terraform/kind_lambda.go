package terraform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

const (
	lambdaFunction = "aws_lambda_function"
	lambdaAlias    = "aws_lambda_alias"
)

var lambdaKind = kind{
	resources: []string{lambdaFunction}, uncovered: []string{"awscc_lambda_function"}, related: []string{lambdaAlias},
	namedBy: map[string]string{lambdaFunction: "function_name", "awscc_lambda_function": "function_name"},
	check:   (*audit).lambda, hazards: (*audit).lambdaHazards, reverts: (*subject).lambdaReverts, draft: (*draft).lambda,
	role:   func(_ *inventory, r *resource) eval.Value { return r.Attr("role") },
	routes: &routes{types: []string{lambdaAlias}, key: func(c *change) string { return aliasKey(c, c.current().at("name").text()) }, of: (*planIndex).alias},
}

// packageArguments make the provider upload Terraform's code again when they change,
// as s3_key and image_uri do.
var packageArguments = []string{"source_code_hash", "s3_object_version", "filename", "code_sha256"}

func (a *audit) lambda() {
	needs := a.codeNeeds()
	variables := pathTo("environment", "variables")
	if a.managesEnv() {
		needs = append(needs, a.environmentNeed(variables))
	}
	a.requireIgnored(a.resource.Resource, needs)
	a.warnIgnoredVariables(variables, declaredMap(a.resource.First("environment").Attr("variables")))
	if a.Alias != "" {
		a.alias()
	}
}

func (a *audit) codeNeeds() (needs []need) {
	set := func(argument string) bool { return !a.resource.Attr(argument).Absent() }
	code := "the old code"
	// Terraform says whether it runs an image. If it declares both kinds of code or neither, the config does.
	runsImage := set("image_uri")
	if declaresZip := set("s3_key") || set("filename"); declaresZip == runsImage {
		runsImage = a.Code.Key == ""
	}
	switch {
	case runsImage:
		code = "the old image"
		needs = []need{{path: eval.Path{"image_uri"}, what: code}}
	case set("s3_key") || !set("filename"):
		needs = []need{{path: eval.Path{"s3_key"}, what: code}}
	}
	for _, argument := range filter(packageArguments, set) {
		needs = append(needs, need{path: eval.Path{argument}, what: code})
	}
	return needs
}

// environmentNeed is the need to ignore `environment`. Ignoring its variables, or each one that the
// config sets, also counts, but only if the block is declared: otherwise those paths ignore nothing.
func (a *audit) environmentNeed(variables eval.Path) need {
	n := need{path: eval.Path{"environment"}, what: "the old environment"}
	if !a.resource.First("environment").Certain() {
		return n
	}
	n.alternatives = [][]eval.Path{{variables}}
	if len(a.service.EnvFrom) == 0 && len(a.service.Strategy.Env) == 0 && !a.staged() {
		keys := mapped(a.ownedVariables(), func(name string) eval.Path { return variables.With(eval.Key(name)) })
		n.alternatives = append(n.alternatives, keys)
	}
	return n
}

// aliasOf leads to an alias's function: by its resource, or else by its name.
var aliasOf = &link{from: []string{lambdaAlias}, to: func(_ *inventory, alias *resource) []referent {
	function := alias.Attr("function_name")
	if origin := function.Origin(); origin != nil && origin.Type == lambdaFunction {
		if origin.Managed() {
			return []referent{{origin: origin}}
		}
		function = origin.Attr("function_name")
	}
	name, _ := function.Text()
	return []referent{{name: functionName(name)}}
}}

func (inv *inventory) aliasesOf(function *resource) []*resource {
	aliases := inv.linked(aliasOf, referent{origin: function.Resource})
	if name, _ := function.name.Text(); name != "" {
		return slices.Concat(aliases, inv.linked(aliasOf, referent{name: name}))
	}
	return aliases
}

// functionName takes the name from a function's name or ARN.
func functionName(nameOrARN string) string {
	if _, name, ok := strings.Cut(nameOrARN, ":function:"); ok {
		nameOrARN, _, _ = strings.Cut(name, ":")
	}
	return nameOrARN
}

func (a *audit) alias() {
	if isPlaceholder(a.Alias) {
		a.notChecked("its `alias` is still the placeholder %s. Write the alias's name there.", a.Alias)
		return
	}
	own := a.inventory.aliasesOf(a.resource)
	if !a.resource.name.Is(a.Name) {
		own = append(own, a.inventory.linked(aliasOf, referent{name: a.Name})...)
	}
	if named := filter(own, func(r *resource) bool { return r.name.Is(a.Alias) }); len(named) > 0 {
		a.requireIgnored(prefer(named, func(r *resource) bool { return r.root == a.resource.root })[0].Resource, []need{
			{path: eval.Path{"function_version"}, what: "the old version"},
			{path: eval.Path{"routing_config"}, what: "the old weights"},
		})
		return
	}
	if possible := filter(append(own, a.inventory.linked(aliasOf, referent{})...), func(r *resource) bool { return r.name.CouldBe(a.Alias) }); len(possible) > 0 {
		a.notChecked("whether %s is its alias %q cannot be worked out. %s, or make sure that the alias ignores function_version and routing_config.", possible[0], a.Alias, adviseVarFile)
		return
	}
	if len(a.inventory.unread) > 0 {
		a.notChecked("its alias %q was not found, but it may be in %s. %s.", a.Alias, unreadModules(a.inventory.unread), adviseGet)
		return
	}
	repeat, function := repeatedLike(a.resource)
	rule := contract.Alias(a.resource.header(), a.Alias, function+".function_name", function+".version", repeat...)
	a.refuseIn(a.resource.Resource, a.resource.Place, rule,
		fmt.Sprintf("Terraform declares no alias %q of %s; a release moves an alias, and never creates one", a.Alias, a.resource.Address))
}

// repeatedLike returns the count or for_each that gives a new resource one instance for
// each instance of r, and the expression by which it then refers to r.
func repeatedLike(r *resource) (lines []string, reference string) {
	switch {
	case !r.Attr("for_each").Absent():
		return []string{"for_each = " + r.Declared(), ""}, "each.value"
	case !r.Attr("count").Absent():
		return []string{"count = length(" + r.Declared() + ")", ""}, r.Declared() + "[count.index]"
	}
	return nil, r.Declared()
}

func (a *audit) lambdaHazards() {
	if publish := a.resource.Attr("publish"); publish.Is("true") && a.Alias != "" {
		a.hazard(publish.Place, "sets publish", "Terraform then publishes versions of its own, which no release has tested. Leave it off")
	}
	if managed := a.resource.First("capacity_provider_config"); managed.Certain() && a.Alias == "" {
		a.hazard(managed.Place, "runs on managed instances", "a release is refused there unless the target has an `alias`")
	}
}

// aliasKey takes the function's name from a change to the function, or to an alias of it.
func aliasKey(c *change, alias string) string {
	return nameKey(lambdaAlias, functionName(c.current().at("function_name").text())+":"+alias)
}

func (p *planIndex) alias(s *subject, function *change) []*change {
	if s.Alias == "" {
		return nil
	}
	return p.byName[aliasKey(function, s.Alias)]
}

func (s *subject) lambdaReverts(c *change) []revert {
	if c.Type == lambdaAlias {
		return slices.Concat(c.scalars("function_version"), c.unshown("its weights", "routing_config"))
	}
	// The provider computes a new code_sha256 whenever it is not set and the code may change.
	arguments := filter(packageArguments, func(argument string) bool { return argument != "code_sha256" || !c.after.at(argument).unknown() })
	reverts := c.scalars(append([]string{"image_uri", "s3_key", "s3_bucket"}, arguments...)...)
	if differs(c.before.at("architectures"), c.after.at("architectures")) {
		reverts = append(reverts, revert{
			what:   "architectures, for which the provider uploads Terraform's code again",
			advice: "To change the architecture, set the live version's package in Terraform first, and release again after the apply.",
		})
	}
	if s.managesEnv() {
		reverts = append(reverts, variableReverts(eval.Path{"environment"}, c.before.at("environment", "variables"), c.after.at("environment", "variables"))...)
	}
	return reverts
}

func (d *draft) lambda(r *resource, _ *subject) {
	if image := r.Attr("image_uri"); !image.Absent() {
		d.image(image)
	} else {
		d.code(follow(r.Attr("s3_bucket"), "aws_s3_bucket", "bucket"), r.Attr("s3_key"), "the bucket that holds its packages", "the key of a version's package")
	}
	switch aliases := d.inventory.aliasesOf(r); {
	case len(aliases) == 1:
		d.setOr(2, "alias", publicName(aliases[0].name), placeholder, "the alias that a release moves")
	case len(aliases) > 1:
		d.guess(2, "alias", cmp.Or(publicName(aliases[0].name), placeholder), "the alias that a release moves, of the several that it has")
	}
}
