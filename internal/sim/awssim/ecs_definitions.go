package awssim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// ECSDefinition is the content of a task definition.
type ECSDefinition struct {
	Family                  string         `json:"family"`
	CPU                     string         `json:"cpu,omitempty"`
	Memory                  string         `json:"memory,omitempty"`
	NetworkMode             string         `json:"networkMode,omitempty"`
	ExecutionRoleARN        string         `json:"executionRoleArn,omitempty"`
	TaskRoleARN             string         `json:"taskRoleArn,omitempty"`
	RequiresCompatibilities []string       `json:"requiresCompatibilities,omitempty"`
	Containers              []ECSContainer `json:"containerDefinitions"`
	Volumes                 []ECSVolume    `json:"volumes,omitzero"`
	PlacementConstraints    []struct{}     `json:"placementConstraints,omitzero"`
	// NewerField stands for a field that is newer than the SDK.
	NewerField json.RawMessage `json:"noveltyConfiguration,omitempty"`
	Tags       []ECSTag        `json:"tags,omitzero"`
}

// ECSContainer is a container of a task definition.
type ECSContainer struct {
	Name         string          `json:"name"`
	Image        string          `json:"image"`
	CPU          *int            `json:"cpu,omitempty"`
	Essential    *bool           `json:"essential,omitempty"`
	PortMappings []ECSPort       `json:"portMappings,omitzero"`
	Environment  []ECSVariable   `json:"environment,omitzero"`
	Secrets      []ECSSecret     `json:"secrets,omitzero"`
	MountPoints  []struct{}      `json:"mountPoints,omitzero"`
	VolumesFrom  []struct{}      `json:"volumesFrom,omitzero"`
	Logs         *ECSLogs        `json:"logConfiguration,omitempty"`
	NewerField   json.RawMessage `json:"noveltyPolicy,omitempty"`
}

// ECSVolume is a volume of a task definition.
type ECSVolume struct {
	Name               string `json:"name"`
	ConfiguredAtLaunch bool   `json:"configuredAtLaunch,omitempty"`
}

// ECSPort is a container's port.
type ECSPort struct {
	ContainerPort int    `json:"containerPort"`
	HostPort      int    `json:"hostPort,omitempty"`
	Protocol      string `json:"protocol,omitempty"`
}

// ECSVariable is a literal.
type ECSVariable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ECSSecret is a variable that ECS reads from a store.
type ECSSecret struct {
	Name      string `json:"name"`
	ValueFrom string `json:"valueFrom"`
}

// ECSLogs is a container's log configuration.
type ECSLogs struct {
	Driver  string            `json:"logDriver"`
	Options map[string]string `json:"options,omitempty"`
}

// ECSTag is a resource's tag.
type ECSTag struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

func (d ECSDefinition) subject() string { return d.Family }

func (d ECSDefinition) clone() ECSDefinition {
	var copied ECSDefinition
	_ = json.Unmarshal(ecsJSON(d), &copied) // it is what was just encoded
	return copied
}

// App returns the application's container, which is the last.
func (d *ECSDefinition) App() *ECSContainer { return &d.Containers[len(d.Containers)-1] }

type ecsDefinition struct {
	ECSDefinition
	revision   int
	inactive   bool
	registered time.Time
}

func (d *ecsDefinition) arn() string {
	return arnOf("ecs", fmt.Sprintf("task-definition/%s:%d", d.Family, d.revision))
}

type ecsDefinitionReply struct {
	Definition ecsDefinitionView `json:"taskDefinition"`
	Tags       []ECSTag          `json:"tags,omitzero"`
}

type ecsDefinitionView struct {
	ECSDefinition
	ARN                string              `json:"taskDefinitionArn"`
	Revision           int                 `json:"revision"`
	Status             string              `json:"status"`
	Compatibilities    []string            `json:"compatibilities"`
	RequiresAttributes []map[string]string `json:"requiresAttributes"`
	RegisteredAt       ecsTime             `json:"registeredAt"`
	RegisteredBy       string              `json:"registeredBy"`
}

func (d *ecsDefinition) reply() ecsDefinitionReply {
	view := ecsDefinitionView{
		ECSDefinition: d.clone(), ARN: d.arn(), Revision: d.revision, Status: "ACTIVE",
		Compatibilities:    []string{"EC2", "FARGATE"},
		RequiresAttributes: []map[string]string{{"name": "ecs.capability.task-eni"}},
		RegisteredAt:       ecsTimeOf(d.registered), RegisteredBy: callerARN,
	}
	view.normalise()
	if view.Tags = nil; d.inactive {
		view.Status = "INACTIVE"
	}
	return ecsDefinitionReply{view, append([]ECSTag{}, d.Tags...)}
}

type ecsDescribeDefinition struct {
	TaskDefinition string   `json:"taskDefinition"`
	Include        []string `json:"include"`
}

func (in ecsDescribeDefinition) subject() string {
	family, _, _ := strings.Cut(ecsLastPart(in.TaskDefinition), ":")
	return family
}

func (e *ecsState) describeDefinition(in ecsDescribeDefinition) (ecsDefinitionReply, error) {
	d := e.definition(in.TaskDefinition)
	if d != nil && in.TaskDefinition == d.Family && time.Since(d.registered) < e.familyLag[d.Family] {
		d = e.definition(fmt.Sprintf("%s:%d", d.Family, d.revision-1))
	}
	if d == nil {
		return ecsDefinitionReply{}, badRequest("ClientException", "Unable to describe task definition.")
	}
	reply := d.reply()
	if !slices.Contains(in.Include, "TAGS") {
		reply.Tags = nil
	}
	if e.world.Switched(SwitchECSReorders) {
		for _, c := range reply.Definition.Containers {
			slices.Reverse(c.Environment)
		}
	}
	return reply, nil
}

// LagFamily has a read of a family miss its newest revision for a while, since ECS is eventually consistent.
func (c *Cloud) LagFamily(family string, lag time.Duration) {
	c.with(family, func(resource) { c.ecs.familyLag[family] = lag })
}

// normalise fills in the defaults that recorded replies have.
func (d *ECSDefinition) normalise() {
	d.Volumes, d.PlacementConstraints = append([]ECSVolume{}, d.Volumes...), []struct{}{}
	for i := range d.Containers {
		c := &d.Containers[i]
		c.Environment, c.MountPoints, c.VolumesFrom = append([]ECSVariable{}, c.Environment...), []struct{}{}, []struct{}{}
		if c.CPU == nil {
			c.CPU = new(0)
		}
		if c.Essential == nil {
			c.Essential = new(true)
		}
		for j, port := range c.PortMappings {
			c.PortMappings[j] = ECSPort{port.ContainerPort, port.ContainerPort, "tcp"}
		}
	}
}

// definition finds a revision, or a family's newest active one.
func (e *ecsState) definition(name string) *ecsDefinition {
	family, revision, exact := strings.Cut(ecsLastPart(name), ":")
	for _, d := range slices.Backward(e.families[family]) {
		if exact && strconv.Itoa(d.revision) == revision || !exact && !d.inactive {
			return d
		}
	}
	return nil
}

// runnable finds a revision that a service or a task may start.
func (e *ecsState) runnable(name string) (*ecsDefinition, error) {
	switch d := e.definition(name); {
	case d == nil:
		return nil, badRequest("ClientException", "TaskDefinition not found.")
	case d.inactive:
		return nil, e.conflict("TaskDefinition is inactive")
	default:
		return d, nil
	}
}

func (e *ecsState) registerDefinition(in ECSDefinition) (ecsDefinitionReply, error) {
	if problem := in.problem(); problem != "" {
		return ecsDefinitionReply{}, badRequest("ClientException", "%s", problem)
	}
	if s := e.services[in.Family]; s != nil && s.quirks.BusyFamilyFor > 0 {
		s.quirks.BusyFamilyFor--
		return ecsDefinitionReply{}, badRequest("ClientException", "Too many concurrent attempts to create a new revision of the specified family.")
	}
	return e.register(in).reply(), nil
}

func (e *ecsState) deregisterDefinition(in ecsDescribeDefinition) (ecsDefinitionReply, error) {
	d, err := e.runnable(in.TaskDefinition)
	if err != nil {
		return ecsDefinitionReply{}, err
	}
	d.inactive = true
	return d.reply(), nil
}

func (e *ecsState) register(content ECSDefinition) *ecsDefinition {
	d := &ecsDefinition{ECSDefinition: content, revision: len(e.families[content.Family]) + 1, registered: time.Now()}
	e.families[d.Family] = append(e.families[d.Family], d)
	return d
}

func ecsFitsTag(text string) bool {
	return utf8.RuneCountInString(text) <= 256 && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.Z, unicode.N) && !strings.ContainsRune("_.:/=+-@", r)
	})
}

func (d ECSDefinition) problem() string {
	switch {
	case d.Family == "" || len(d.Containers) == 0:
		return "A task definition needs a family and a container."
	case d.Tags != nil && len(d.Tags) == 0:
		return "Tags can not be empty."
	case len(d.Tags) > 50:
		return "A resource can have at most 50 tags."
	case len(ecsJSON(d)) > 64<<10:
		return "Actual length exceeds the maximum of 65536 bytes."
	}
	keys := map[string]bool{}
	for _, tag := range d.Tags {
		if keys[tag.Key] || strings.HasPrefix(tag.Key, "aws:") || !ecsFitsTag(tag.Key) || !ecsFitsTag(tag.Value) {
			return "The tag " + tag.Key + " is not valid."
		}
		keys[tag.Key] = true
	}
	for _, c := range d.Containers {
		names := map[string]bool{}
		for _, variable := range c.Environment {
			names[variable.Name] = true
		}
		for _, secret := range c.Secrets {
			if names[secret.Name] {
				return "The secret name must be unique and not shared with any new or existing environment variables set on the container, such as '" + secret.Name + "'."
			}
			names[secret.Name] = true
		}
		if len(c.Secrets) > 0 && d.ExecutionRoleARN == "" {
			return "When you are specifying container secrets, you must also specify a value for 'executionRoleArn'."
		}
	}
	return ""
}

// ecsJSON encodes one of this package's own types, which cannot fail.
func ecsJSON[T any](value T) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(buffer.Bytes())
}
