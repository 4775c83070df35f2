package config

import "slices"

// TargetType names a kind of resource.
type TargetType string

// The target types.
const (
	ECS             TargetType = "ecs"
	ECSTask         TargetType = "ecs-task"
	Lambda          TargetType = "lambda"
	CloudRun        TargetType = "cloud-run"
	CloudRunJob     TargetType = "cloud-run-job"
	CloudFunction   TargetType = "cloud-function"
	ContainerApp    TargetType = "container-app"
	ContainerAppJob TargetType = "container-app-job"
	FunctionApp     TargetType = "function-app"
	WebApp          TargetType = "web-app"
)

// kind is all that a config knows about one target type.
type kind struct {
	name     TargetType
	provider Provider
	// keys are the target and strategy keys that it takes. A key that no kind lists is for every kind.
	keys     []string
	required []example // the keys that it cannot do without
	code     []example // the keys of its `code`, which are all required
	// terraformEnv is set if a release never writes its variables. It names the Terraform argument that does.
	terraformEnv string
	runsTasks    bool
	job          bool // it runs only when it is started, and a hook can name it with `uses`
	// host is the type whose cluster and network a job takes, and of which a hook may name one instead.
	host       TargetType
	unlabelled bool // its two sides have no labels, so `strategy.env` cannot apply
}

// example is a key, with a value to show in a message.
type example struct{ key, value string }

const packageURL = `"https://ACCOUNT.blob.core.windows.net/packages/app-{{.version}}.zip"`

// kinds has one row for each target type. Tests hold schema.json, the docs and `check` to it.
var kinds = []kind{
	{
		name: ECS, provider: AWS, keys: []string{"image", "container", "cluster", "base", "family", "test_url", "ingress", "bake_time"},
		required: []example{{"cluster", "platform"}}, runsTasks: true, unlabelled: true,
	},
	{name: ECSTask, provider: AWS, keys: []string{"image", "container", "cluster", "base", "family", "network_from"}, runsTasks: true, job: true, host: ECS},
	{
		name: Lambda, provider: AWS, keys: []string{"image", "code", "alias", "test_url"},
		code: []example{{"bucket", "artifacts"}, {"key", `"app-{{.version}}.zip"`}},
	},
	{name: CloudRun, provider: GCP, keys: []string{"image", "container", "test_url"}},
	{name: CloudRunJob, provider: GCP, keys: []string{"image", "container"}, runsTasks: true, job: true},
	{
		name: CloudFunction, provider: GCP, keys: []string{"code", "test_url"},
		required: []example{{"code", `{ bucket: artifacts, key: "app-{{.version}}.zip" }`}}, code: []example{{"bucket", "artifacts"}, {"key", `"app-{{.version}}.zip"`}},
	},
	{name: ContainerApp, provider: Azure, keys: []string{"image", "container", "test_url", "ingress", "keep_warm"}},
	{name: ContainerAppJob, provider: Azure, keys: []string{"image", "container"}, runsTasks: true, job: true},
	{
		name: FunctionApp, provider: Azure, keys: []string{"code", "test_url"},
		required: []example{{"code", "{ url: " + packageURL + " }"}}, code: []example{{"url", packageURL}}, terraformEnv: "app_settings",
	},
	{name: WebApp, provider: Azure, keys: []string{"image", "test_url"}},
}

// TargetTypes returns the types of target that the cloud has.
func (p Provider) TargetTypes() []TargetType {
	return typesWhere(func(k kind) bool { return k.provider == p })
}

// TaskTypes returns the types of target that can run a task hook.
func TaskTypes() []TargetType {
	return typesWhere(func(k kind) bool { return k.runsTasks })
}

// typesTaking returns the types that list a key. There are none if the key is for every type.
func typesTaking(key string) []TargetType {
	return typesWhere(func(k kind) bool { return k.takes(key) })
}

func typesWhere(keep func(kind) bool) (types []TargetType) {
	for _, k := range kinds {
		if keep(k) {
			types = append(types, k.name)
		}
	}
	return types
}

// kind returns the type's row, or the zero kind if there is no such type.
func (t TargetType) kind() kind {
	if i := slices.IndexFunc(kinds, func(k kind) bool { return k.name == t }); i >= 0 {
		return kinds[i]
	}
	return kind{}
}

func (k kind) takes(key string) bool { return slices.Contains(k.keys, key) }

func (k kind) hasEnv() bool { return k.terraformEnv == "" }

// hasKind reports whether any of the service's targets is of a kind that matches.
func (s Service) hasKind(matches func(kind) bool) bool {
	return slices.ContainsFunc(s.Targets, func(t Target) bool { return matches(t.Type.kind()) })
}
