package terraform

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// placeholder marks what the user has to fill in. It is a valid name, so the config still loads.
const placeholder = "CHANGE-ME"

func isPlaceholder(value string) bool { return strings.HasPrefix(value, placeholder) }

// Init returns a first config for the resources that the Terraform declares.
// What the Terraform does not say gets a placeholder, a comment and a warning.
func Init(options Options) (yaml []byte, warnings []string, err error) {
	type written struct {
		yaml     []byte
		warnings []string
		err      error
	}
	w, err := eval.Within(options.Stop, func(budget *eval.Budget) (w written) {
		w.yaml, w.warnings, w.err = writeDraft(options, budget)
		return w
	})
	if err != nil {
		return nil, nil, err
	}
	return w.yaml, w.warnings, w.err
}

func writeDraft(options Options, budget *eval.Budget) (yaml []byte, warnings []string, err error) {
	inputs := slices.Concat(options.Dirs, options.Plans)
	if len(inputs) == 0 {
		return nil, nil, &deploy.Refusal{Code: deploy.ConfigInvalid, Problem: "init was given no Terraform to read", Fix: "Name it with --terraform DIR, or a plan with --plan PLAN.json."}
	}
	d := &draft{services: map[string]bool{}, addresses: map[string]bool{}, wordCounts: map[string]int{}}
	if len(options.Dirs) > 0 {
		d.source, err = loadInventory(options.Dirs, options.inputs(budget))
	}
	if d.inventory = d.source; err == nil && len(options.Plans) > 0 {
		budget.Untimed(func() { d.inventory, err = plannedInventory(options.Plans) })
	}
	if err != nil {
		return nil, nil, asRefusal(err)
	}
	if unread := d.inventory.unread; len(unread) > 0 {
		d.warn("Left out: what is in %s. Run `terraform get` or `terragrunt init` first.", unreadModules(unread))
	}
	d.nameUnreleasable()
	provider, resources := d.chooseCloud()
	if len(resources) == 0 {
		advice := "It looks for " + strings.Join(resourceTypes(), ", ") + "; if a count or for_each leaves them out, pass the variables with --var-file."
		return nil, nil, &deploy.Refusal{
			Code: deploy.TargetMissing, Problem: "the Terraform in " + joinWords(inputs) + " declares nothing that a release can write to",
			Fix: strings.Join(append(d.warnings, advice), " "),
		}
	}
	d.text.WriteString("# The versions are those that Terraform started with. If others run by now,\n# `evolve-deploy adopt` writes those here.\n")
	resources = d.cloud(provider, resources)
	d.text.WriteString("\nservices:\n")
	for _, r := range resources {
		for _, word := range addressWords(r) {
			d.wordCounts[word]++
		}
	}
	for _, r := range resources {
		d.service(r)
	}
	return []byte(d.text.String()), d.warnings, nil
}

// draft is a config as it is being written.
type draft struct {
	inventory  *inventory // of the plans, if there are any
	source     *inventory // nil if only plans were given
	text       strings.Builder
	warnings   []string
	subject    string // the service being written, or "cloud", for warnings
	services   map[string]bool
	addresses  map[string]bool
	wordCounts map[string]int // of the addressWords of all targets
}

func (d *draft) warn(format string, args ...any) {
	d.warnings = append(d.warnings, fmt.Sprintf(format, args...))
}

func (d *draft) line(depth int, key, value string) {
	d.text.WriteString(strings.TrimRight(strings.Repeat("  ", depth)+key+": "+value, " ") + "\n")
}

func (d *draft) set(depth int, key, value string) { d.line(depth, key, yamlText(value)) }

// guess writes a value with a TODO comment, and warns of it.
func (d *draft) guess(depth int, key, value, advice string) {
	d.line(depth, key, yamlText(value)+" # TODO: "+advice)
	d.warn("%s: fill in `%s`: %s.", d.subject, key, advice)
}

// setOr writes value, or a placeholder if there is none.
func (d *draft) setOr(depth int, key, value, fallback, advice string) {
	if value == "" {
		d.guess(depth, key, fallback, advice)
	} else {
		d.set(depth, key, value)
	}
}

// chooseCloud returns the resources of the cloud that has the most. A config has one cloud.
func (d *draft) chooseCloud() (provider config.Provider, resources []*resource) {
	byCloud := map[config.Provider][]*resource{}
	for _, cloud := range providers {
		for _, targetType := range cloud.TargetTypes() {
			byCloud[cloud] = append(byCloud[cloud], d.releasable(kinds[targetType])...)
		}
		if len(byCloud[cloud]) > len(byCloud[provider]) {
			provider = cloud
		}
	}
	for _, other := range providers {
		if other != provider {
			d.leaveOut(byCloud[other], "a config is for one cloud")
		}
	}
	return provider, byCloud[provider]
}

func (d *draft) leaveOut(resources []*resource, why string) {
	if addresses := mapped(resources, func(r *resource) string { return r.Address }); len(addresses) > 0 {
		d.warn("Left out, because %s: %s.", why, strings.Join(addresses, ", ")) // all of them, however many
	}
}

// cloud writes the cloud block, and returns the resources that lie within it.
func (d *draft) cloud(provider config.Provider, resources []*resource) []*resource {
	d.subject = "cloud"
	d.line(0, "cloud", "")
	d.set(1, "provider", string(provider))
	locate := func(key, argument, advice string) {
		value := commonest(resources, func(r *resource) string { return placeForms[key].FindString(public(locationOf(r, argument))) })
		d.setOr(1, key, value, placeholder, advice)
		outside := func(r *resource) bool { return value != "" && isElsewhere(r, location{argument, value}) }
		d.leaveOut(filter(resources, outside), "a config is for one "+key)
		resources = slices.DeleteFunc(resources, outside)
	}
	switch provider {
	case config.AWS:
		d.setOr(1, "account", commonest(resources, d.accountOf), "000000000000", "the ID of the AWS account")
		locate("region", "region", "the region, such as eu-west-1")
	case config.GCP:
		locate("project", "project", "the project's ID")
		locate("region", "location", "the region, such as europe-west4")
	case config.Azure:
		subscription := commonest(resources, func(r *resource) string {
			return nameForm.FindString(cmp.Or(partOfID(public(r.Attr("id")), 1), partOfID(public(r.Attr("parent_id")), 1), public(r.Provider().Attr("subscription_id"))))
		})
		d.setOr(1, "subscription", subscription, "00000000-0000-0000-0000-000000000000", "the subscription's ID")
		locate("resource_group", "resource_group_name", "the resource group's name")
	}
	return resources
}

var accountID = regexp.MustCompile(`^(?:arn:[\w-]+:iam::)?(\d{12})(?:$|:)`)

func (d *draft) accountOf(r *resource) string {
	if account := partOfARN(public(r.Attr("arn")), 2); account != "" {
		return account
	}
	provider := r.Provider()
	sources := []eval.Value{provider.First("assume_role").Attr("role_arn")}
	if allowed, _ := provider.Attr("allowed_account_ids").Entries(); len(allowed) == 1 {
		sources = slices.Insert(sources, 0, allowed[0].Value)
	}
	if role := r.kind().role; role != nil {
		sources = append(sources, role(d.inventory, r))
	}
	for _, source := range sources {
		if match := accountID.FindStringSubmatch(public(source)); match != nil {
			return match[1]
		}
	}
	return ""
}

func commonest(resources []*resource, valueOf func(*resource) string) (best string) {
	counts := map[string]int{}
	for _, r := range resources {
		if value := valueOf(r); value != "" {
			counts[value]++
			if counts[value] > counts[best] {
				best = value
			}
		}
	}
	return best
}

// public is a value's text, or "" if it is unknown or sensitive.
func public(value eval.Value) string {
	text, _ := value.Public()
	return text
}

// The values that the config accepts. Others are not copied: a Terraform default is often a reminder such as "<your project>".
var (
	nameForm   = regexp.MustCompile(`^\w[\w.-]*$`)
	labelForm  = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]+)*$`)
	placeForms = map[string]*regexp.Regexp{
		"region":         regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`),
		"project":        regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.:-]*$`),
		"resource_group": regexp.MustCompile(`^[\pL\pN_.()-]*[\pL\pN_()-]$`),
	}
)

func publicName(value eval.Value) string { return nameForm.FindString(public(value)) }

var notInName = regexp.MustCompile(`[^\w.-]+`)

// addressWords returns the keys and labels in an address, innermost first, without those that tell nothing.
func addressWords(r *resource) (words []string) {
	for _, step := range slices.Backward(parseAddress(r.Address)) {
		if step.key != "*" && strings.Trim(step.key, "0123456789") != "" {
			words = append(words, step.key)
		}
		if !slices.Contains([]string{"this", "main", "default", "module", r.Type}, step.name) {
			words = appendNew(words, step.name)
		}
	}
	if len(words) == 0 {
		return []string{r.Label}
	}
	return words
}

// serviceName returns a name that no service has yet. If the resource's name is unknown, it takes
// the word of its address that the fewest others have.
func (d *draft) serviceName(r *resource, target config.TargetType) string {
	name := targetOf(r)
	if name == "" {
		name = slices.MinFunc(addressWords(r), func(a, b string) int { return cmp.Compare(d.wordCounts[a], d.wordCounts[b]) })
	}
	name = cmp.Or(strings.Trim(notInName.ReplaceAllString(name, "-"), ".-"), string(target))
	unique := name
	for i := 1; d.services[unique]; i++ {
		unique = name + "-" + string(target)
		if i > 1 {
			unique = fmt.Sprintf("%s-%d", name, i)
		}
	}
	d.services[unique] = true
	return unique
}

var (
	plainYAML = regexp.MustCompile(`^[A-Za-z][\w./:@-]*\w$`)
	yamlWords = []string{"null", "true", "false", "yes", "no", "on", "off"}
)

// yamlText writes text as a YAML scalar that the config reads back as it is. The YAML encoder
// will not do: it knows nothing of ${, nor that the scalar may stand inside [ ] or before a comment.
func yamlText(text string) string {
	if plainYAML.MatchString(text) && !slices.Contains(yamlWords, strings.ToLower(text)) {
		return text
	}
	text = strings.ReplaceAll(text, "${", "$${")
	if quoted := fmt.Sprintf("%q", text); strings.ReplaceAll(quoted, `\"`, `"`) != `"`+text+`"` || !strings.Contains(text, `"`) {
		return quoted
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
