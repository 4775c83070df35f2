// Package config reads an environment's YAML file into typed values that
// remember where they were written. Defaults and inheritance are already
// applied, so a reader never looks at a parent to find a value.
package config

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Config is one environment.
type Config struct {
	File        string    `json:"file"`
	Environment string    `json:"environment"`
	Cloud       Cloud     `json:"cloud"`
	Refs        Refs      `json:"refs"`
	Services    []Service `json:"services"` // in the file's order
	Policy      Policy    `json:"policy,omitzero"`
	// Warnings name settings that are valid but have no effect.
	Warnings []string `json:"-"`
}

// Position is a place in a file. Line and Column count from 1; 0 is unknown.
type Position struct {
	File   string
	Line   int
	Column int
}

// Provider names a cloud.
type Provider string

// The clouds.
const (
	AWS   Provider = "aws"
	GCP   Provider = "gcp"
	Azure Provider = "azure"
)

// Cloud says where the environment lives. Only its provider's fields are set.
type Cloud struct {
	Provider      Provider `json:"provider"`
	Account       string   `json:"account,omitempty"`
	Project       string   `json:"project,omitempty"`
	Region        string   `json:"region,omitempty"`
	Subscription  string   `json:"subscription,omitempty"`
	ResourceGroup string   `json:"resource_group,omitempty"`
	AppConfig     string   `json:"app_config,omitempty"`
	Position      Position `json:"-"`
}

// Refs holds the settings for ${secret:} and ${param:} references.
type Refs struct {
	Resolve Resolve `json:"resolve"`
}

// Resolve says whether the tool may read a referenced value itself.
type Resolve string

// The settings of refs.resolve.
const (
	ResolveAllow Resolve = "allow"
	ResolveDeny  Resolve = "deny"
)

// Service is one version, released to one or more targets together.
type Service struct {
	Name      string      `json:"name"`
	Version   string      `json:"version"`
	Targets   []Target    `json:"targets"`
	Env       []Variable  `json:"env,omitempty"`
	EnvFrom   []Reference `json:"envFrom,omitempty"`
	Unset     []string    `json:"unset,omitempty"`
	DependsOn []string    `json:"depends_on,omitempty"`
	Before    []Hook      `json:"before,omitempty"`
	After     []Hook      `json:"after,omitempty"`
	Strategy  Strategy    `json:"strategy"`
	Position  Position    `json:"-"`
}

// Target is one resource. Env and Unset are its own, without the service's.
type Target struct {
	Type       TargetType `json:"type"`
	Name       string     `json:"name"`
	Env        []Variable `json:"env,omitempty"`
	Unset      []string   `json:"unset,omitempty"`
	Image      string     `json:"image,omitempty"`
	Containers []string   `json:"container,omitempty"`
	Cluster    string     `json:"cluster,omitempty"`
	Base       string     `json:"base,omitempty"`   // on ECS, never empty
	Family     string     `json:"family,omitempty"` // see ReleaseFamily
	TestURL    string     `json:"test_url,omitempty"`
	Alias      string     `json:"alias,omitempty"`
	Code       Code       `json:"code,omitzero"`
	Terraform  string     `json:"terraform,omitempty"`
	Position   Position   `json:"-"`

	// NetworkFrom is the ECS service in whose network a hook runs an ecs-task.
	NetworkFrom string `json:"network_from,omitempty"`
	// Worker is `ingress: false`: no request reaches it, so it cannot be staged.
	Worker bool `json:"worker,omitempty"`
	// Accept has a reason for each code of `check` that is to be a warning for this target.
	Accept map[string]string `json:"accept,omitempty"`
	// HookOnly marks a job that a hook names and no service lists. It gets the version, and no variables.
	HookOnly bool `json:"hook_only,omitempty"`
}

// Address is the target's name in reports: type/name.
func (t Target) Address() string { return string(t.Type) + "/" + t.Name }

// ReleaseFamily is the task definition family in which an ECS target's releases are registered.
func (t Target) ReleaseFamily() string { return cmp.Or(t.Family, t.Name) }

// ManagesEnv reports whether the config sets the environment of t, a target of s.
func (s Service) ManagesEnv(t Target) bool {
	return t.Type.kind().hasEnv() && !t.HookOnly && len(s.Env)+len(s.EnvFrom)+len(s.Unset)+len(t.Env)+len(t.Unset)+len(s.Strategy.Env) > 0
}

// WithTaskNetwork gives an ecs-task what it does not name itself: the cluster and the network of the service's first ECS target.
func (s Service) WithTaskNetwork(t Target) Target {
	i := slices.IndexFunc(s.Targets, func(host Target) bool {
		return host.Type == t.Type.kind().host && cmp.Or(t.Cluster, host.Cluster) == host.Cluster && cmp.Or(t.NetworkFrom, host.Name) == host.Name
	})
	if t.Type.kind().host != "" && i >= 0 {
		t.Cluster, t.NetworkFrom = s.Targets[i].Cluster, s.Targets[i].Name
	}
	return t
}

// Code locates a package. Each field is a template.
type Code struct {
	Bucket string `json:"bucket,omitempty"`
	Key    string `json:"key,omitempty"`
	URL    string `json:"url,omitempty"`
}

// Variable is a literal, or a reference when Reference is not nil.
type Variable struct {
	Name      string     `json:"name"`
	Literal   string     `json:"value"`
	Reference *Reference `json:"reference,omitempty"`
	Position  Position   `json:"-"`
	// UsesVersion says that Literal still has ${version}, and so also its $${ escapes. For gives the value.
	UsesVersion bool `json:"uses_version,omitempty"`
}

// For returns the variable's literal in a release of a version.
func (v Variable) For(version string) string {
	if !v.UsesVersion {
		return v.Literal
	}
	return strings.NewReplacer("$${", "${", versionPlaceholder, version).Replace(v.Literal)
}

// Store is where a reference points.
type Store string

// The stores.
const (
	Secret Store = "secret"
	Param  Store = "param"
)

// Reference is a ${secret:NAME} or ${param:NAME}, with ${env} filled in.
type Reference struct {
	Store    Store    `json:"store"`
	Name     string   `json:"name"`
	Position Position `json:"-"`
}

func (r Reference) String() string { return "${" + string(r.Store) + ":" + r.Name + "}" }

// StrategyType names a way to release.
type StrategyType string

// The strategies.
const (
	Direct    StrategyType = "direct"
	BlueGreen StrategyType = "blue-green"
	Canary    StrategyType = "canary"
)

// Strategy is how a service is released.
type Strategy struct {
	Type     StrategyType          `json:"type"`
	Smoke    []Hook                `json:"smoke,omitempty"`
	Labels   [2]string             `json:"labels"`
	Env      map[string][]Variable `json:"env,omitempty"` // by label
	Stack    bool                  `json:"stack,omitempty"`
	KeepWarm bool                  `json:"keep_warm,omitempty"`
	BakeTime *Duration             `json:"bake_time,omitempty"` // nil keeps what Terraform declares
	Steps    []int                 `json:"steps,omitempty"`     // rising, from 1 to 99; a last step of 100 is implied
	Watch    *Watch                `json:"watch,omitempty"`
	Timeout  Duration              `json:"timeout,omitempty"` // 0 means the run's timeout
	Position Position              `json:"-"`
}

// Staged reports whether a new version waits at 0% before it serves.
func (s Strategy) Staged() bool { return s.Type == BlueGreen || s.Type == Canary }

// For returns the strategy as one target follows it. A worker is written directly, when its service switches.
func (s Strategy) For(t Target) Strategy {
	if t.Worker {
		s.Type, s.Steps = Direct, nil
	}
	return s
}

// Duration is a time.Duration that is written as text, such as 1m30s.
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// Hook is exactly one of a command line and the named actions. Its strings are templates.
type Hook struct {
	Command   string         `json:"cmd,omitempty"`
	HTTP      *HTTPHook      `json:"http,omitempty"`
	Task      *TaskHook      `json:"task,omitempty"`
	Honeycomb *HoneycombHook `json:"honeycomb,omitempty"`
	Sentry    *SentryHook    `json:"sentry,omitempty"`
	When      When           `json:"when,omitempty"` // "" is Always
	Position  Position       `json:"-"`
}

// When says in which of its service's releases a hook runs.
type When string

// The settings of a hook's when.
const (
	Always  When = "always"
	Changed When = "changed" // not if the service is only staged along with its stack
)

// HTTPHook makes a request and checks the answer.
type HTTPHook struct {
	URL      string            `json:"url"`
	Method   string            `json:"method"`
	Headers  map[string]string `json:"headers,omitempty"`
	Body     string            `json:"body,omitempty"`
	Status   []int             `json:"status,omitempty"` // empty is any 2xx
	Contains string            `json:"contains,omitempty"`
	Timeout  Duration          `json:"timeout"`
	Retry    int               `json:"retry"`
	Delay    Duration          `json:"delay"`
	Auth     string            `json:"auth,omitempty"`
}

// TaskHook runs the new version once.
type TaskHook struct {
	Target  string   `json:"target"` // an address in this config
	Command []string `json:"command,omitempty"`
	Timeout Duration `json:"timeout,omitempty"` // 0 means the run's timeout
	// SameVersion says that Target is another service's, and must get the version of the hook's own.
	SameVersion bool `json:"same_version,omitempty"`
}

// HoneycombHook sets a marker.
type HoneycombHook struct {
	Dataset  string `json:"dataset"`
	Message  string `json:"message,omitempty"`
	Type     string `json:"type"`
	URL      string `json:"url,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`
	KeyEnv   string `json:"key_env"`
}

// SentryHook records a release and its deploy.
type SentryHook struct {
	Org         string   `json:"org"`
	Projects    []string `json:"projects"`
	Version     string   `json:"version,omitempty"`
	Environment string   `json:"environment,omitempty"`
	Repository  string   `json:"repository,omitempty"`
	Commit      string   `json:"commit,omitempty"`
	Endpoint    string   `json:"endpoint,omitempty"`
	KeyEnv      string   `json:"key_env"`
}
