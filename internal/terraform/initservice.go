package terraform

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/registry"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// version writes the version that Terraform shows, or else ${live}.
func (d *draft) version(declared string) {
	if declared == "" {
		d.line(2, "version", config.LiveVersion+" # keeps what runs; --set releases another")
	} else {
		d.set(2, "version", declared)
	}
}

// service writes one resource as a service in the short form.
func (d *draft) service(r *resource) {
	targetType := typeOf(r.declares)
	name := targetOf(r)
	if address := string(targetType) + "/" + name; name != "" && d.addresses[address] {
		d.leaveOut([]*resource{r}, "a config has one target at the address "+address)
		return
	}
	d.addresses[string(targetType)+"/"+name] = true
	d.subject = d.serviceName(r, targetType)
	d.line(1, yamlText(d.subject), "")
	d.set(2, "type", string(targetType))
	switch {
	case name == "":
		name = placeholder + "-" + d.subject
		d.guess(2, "name", name, "its name in the cloud, which cannot be worked out from the Terraform")
	case name != d.subject:
		d.set(2, "name", name)
	}
	if !d.foundByName(r, name) {
		d.set(2, "terraform", strings.ReplaceAll(r.Address, "[*]", ""))
	}
	if r.Uncertain {
		d.warn("%s: how many of %s there are cannot be worked out. %s, or give each a service.", d.subject, r.Address, adviseVarFile)
	}
	k := kinds[targetType].as(r.declares)
	k.draft(d, r, &subject{Target: config.Target{Type: targetType, Name: name}, kind: k})
}

// foundByName reports whether `check` needs no address to find a resource in the source.
func (d *draft) foundByName(r *resource, name string) bool {
	k := r.kind()
	if isPlaceholder(name) || k.scope != nil && k.scope.misdrafted(r) {
		return false
	}
	return d.source == nil || len(d.source.named(publicName(r.name), k.types()...)) == 1
}

func (d *draft) containerBlocks(r *resource, target *subject) {
	d.containers(target.Target, declaredIn(r.Blocks(target.kind.containers...)))
}

func (d *draft) containers(target config.Target, containers []declaredContainer) {
	names := mapped(containers, func(c declaredContainer) string { return publicName(c.name) })
	var image eval.Value
	if chosen, err := deploy.ChooseContainers(target, names); err == nil {
		image = containers[chosen[0]].image
	} else if len(containers) > 1 {
		d.guess(2, "container", cmp.Or(names[0], placeholder), "the application's container; the others are left alone")
		image = containers[0].image
	}
	d.image(image)
}

// sampleImages are what people start a resource with before they have an image of their own.
var sampleImages = regexp.MustCompile(`cloudrun/(container/)?(hello|job|placeholder)|k8se/quickstart|containerapps-helloworld|amazon-ecs-sample|(^|/)(nginx|busybox|hello-world|pause)$`)

func (d *draft) image(declared eval.Value) {
	image := registry.Parse(public(declared))
	version := cmp.Or(image.Tag, image.Digest)
	if declared.Unknown() { // such as "${aws_ecr_repository.site.repository_url}:v1"
		version = registry.Parse("repository" + declared.End()).Tag
	}
	sample := sampleImages.MatchString(image.Repository)
	if sample || config.CheckVersion(version) != nil {
		version = ""
	}
	d.version(version)
	if sample {
		d.guess(2, "image", "registry.example.com/"+strings.ToLower(placeholder), "the application's repository, since Terraform's image looks like a placeholder")
	}
}

// sides makes a service blue-green if Terraform has labelled its traffic.
func (d *draft) sides(r *resource, shape *contract.Traffic) {
	var labels []string
	for _, entry := range r.Blocks(shape.Blocks...) {
		if label := labelForm.FindString(public(entry.Attr(shape.Label))); label != "" && entry.Attr(shape.Percent).Is("100") {
			labels = slices.Insert(labels, 0, label)
		} else if label != "" {
			labels = append(labels, label)
		}
	}
	switch {
	case len(labels) == 0:
	case labels[0] == "blue" || labels[0] == "green":
		d.line(2, "strategy", "{ type: blue-green }")
	case r.Ignored().Covers(pathTo(shape.Blocks...)):
		labels = slices.Compact(append(labels, "green"))
		d.line(2, "strategy", "{ type: blue-green, labels: ["+yamlText(labels[0])+", "+yamlText(labels[1])+"] }")
	}
}

// code writes the version and the `code` of a package in a bucket.
func (d *draft) code(bucket, object eval.Value, bucketAdvice, keyAdvice string) {
	version, key := splitVersion(public(object))
	d.version(version)
	d.line(2, "code", "")
	d.setOr(3, "bucket", publicName(bucket), placeholder, bucketAdvice)
	d.setOr(3, "key", key, d.subject+"-{{.version}}.zip", keyAdvice)
}

// follow returns an argument of the resource that a value comes from, if that is of this type, or else the value.
func follow(value eval.Value, resourceType, argument string) eval.Value {
	if origin := value.Origin(); origin != nil && origin.Type == resourceType {
		return origin.Attr(argument)
	}
	return value
}

var packageVersion = regexp.MustCompile(`^(.*?(?:^|[/_-]))(v?\d+(?:\.\d+)+(?:-[\w.]+?)?|v\d+|[0-9a-f]{7,40})((?:/[^/]+)?\.zip)$`)

// splitVersion finds the version in a package's key or address. For "app-1.2.zip" it
// returns "1.2" and "app-{{.version}}.zip".
func splitVersion(location string) (version, template string) {
	match := packageVersion.FindStringSubmatch(location)
	if match == nil || strings.Contains(location, "{{") {
		return "", ""
	}
	return match[2], match[1] + "{{.version}}" + match[3]
}
