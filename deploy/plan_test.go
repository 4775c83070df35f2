package deploy_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

func TestBadRequestsAreRefused(t *testing.T) {
	for name, test := range map[string]struct {
		keys    string
		command deploy.Command
		option  rig.Option
		code    deploy.Code
		names   string
	}{
		"unknown --only":     {option: only("nope"), code: deploy.ConfigInvalid, names: "nope"},
		"unknown --set":      {option: rig.Set("nope", "v2"), code: deploy.ConfigInvalid, names: "nope"},
		"bad version":        {option: rig.Set("a", "v2; reboot"), code: deploy.ConfigInvalid, names: "--set a"},
		"unknown variable":   {keys: "after: ['echo {{.ticket}}']", code: deploy.ConfigInvalid, names: "ticket"},
		"unknown service":    {keys: `strategy: { type: blue-green, smoke: ['echo {{url "nope"}}'] }`, code: deploy.ConfigInvalid, names: "nope"},
		"nothing to stage":   {command: deploy.Stage, code: deploy.Unsupported, names: "blue-green"},
		"no labelled sides":  {command: deploy.Traffic, option: func(r *deploy.Request) { r.To = "blue" }, code: deploy.Unsupported, names: "labelled"},
		"nothing served yet": {command: deploy.Rollback, code: deploy.NoPrevious, names: "v1"},
	} {
		t.Run(name, func(t *testing.T) {
			platform.Test(t, sim.Options{}, func(t *testing.T, r *bench) {
				services(r, "a: "+test.keys)
				var options []rig.Option
				if test.option != nil {
					options = append(options, test.option)
				}
				if test.command == "" {
					test.command = deploy.Apply
				}
				if refusal := r.ExpectRefusal(test.code, test.command, options...); !strings.Contains(refusal.Problem, test.names) || refusal.Fix == "" {
					t.Errorf("the refusal does not name %q, or has no fix: %+v", test.names, refusal)
				}
			})
		})
	}
}

func TestDroppingALiveVariableNeedsConsent(t *testing.T) {
	platform.Test(t, sim.Options{}, func(t *testing.T, r *bench) {
		services(r, "a: env: { LOG: info }")
		r.Cloud.Hotfix("a", "", map[string]string{"BY_HAND": "keep-this-value"})
		time.Sleep(time.Minute)
		if refusal := r.ExpectRefusal(deploy.EnvRemoval, deploy.Apply); !strings.Contains(refusal.Problem, "BY_HAND") {
			t.Errorf("the variable is not named: %s", refusal.Problem)
		}
		result := r.Expect(deploy.Released, deploy.Apply, func(request *deploy.Request) { request.AllowEnvRemoval = true })
		if !slices.Equal(result.Targets[0].Env.Removed, []string{"BY_HAND"}) || strings.Contains(r.Describe(result), "keep-this-value") {
			t.Error(r.Describe(result))
		}
	})
}

func TestResolveDenyAllowsOnlyThePlatformsReferences(t *testing.T) {
	platform.Test(t, sim.Options{}, func(_ *testing.T, r *bench) {
		r.Cloud.PutSecret("db", "marked-secret")
		const format = "refs: { resolve: deny }\nservices:\n  a: { version: v2, env: { DB: '${secret:db}' }, targets: [%s] }\n"
		r.Config(format, r.Cloud.Create(sim.Resource{Type: config.ECS, Name: "web"}).Target)
		r.Expect(deploy.Released, deploy.Apply)
		r.Config(format, r.Cloud.Create(sim.Resource{Type: config.Lambda, Name: "events"}).Target)
		r.ExpectRefusal(deploy.ResolveDenied, deploy.Diff)
	})
}

func TestASecretThatBecomesALiteralIsNotShown(t *testing.T) {
	platform.Test(t, sim.Options{}, func(t *testing.T, r *bench) {
		r.Cloud.PutSecret("db", "marked-secret")
		target := r.Cloud.Create(sim.Resource{Type: config.Lambda, Name: "events"}).Target
		const format = "services:\n  a: { version: v2, env: { DB: '%s', LOG: %s }, targets: [%s] }\n"
		r.Config(format, "${secret:db}", "info", target)
		r.Expect(deploy.Released, deploy.Apply)
		if plan := r.Expect(deploy.Unchanged, deploy.Diff); !slices.Equal(plan.Targets[0].Env.NotCompared, []string{"DB"}) {
			t.Errorf("DB is not listed as not compared\n%s", r.Describe(plan))
		}
		r.Config(format, "none", "debug", target)
		want := []deploy.ValueChange{{Name: "DB", From: deploy.Hidden, To: "none"}, {Name: "LOG", From: "info", To: "debug"}}
		if got := r.Expect(deploy.Planned, deploy.Diff).Targets[0].Env.Values; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestEnvFromValues(t *testing.T) {
	for name, test := range map[string]struct{ value, problem string }{
		"byte order mark": {value: "\ufeff{\"A\":\"b\"}"},
		"CRLF and spaces": {value: "{\r\n  \"A\": \"b\"  \r\n}\r\n"},
		"list":            {`["marked-value"]`, "not an object"},
		"blank":           {" \n", "is empty"},
		"trailing comma":  {"{\n  \"A\": \"marked-value\",\n}", "line 3, byte 1"},
		"two objects":     {`{"A":"b"} {"C":"marked-value"}`, "line 1, byte 11"},
		"dotenv":          {"A=marked-value", "line 1, byte 1;"},
		"null":            {`{"A":"marked-value","EMPTY":null}`, "EMPTY"},
		"nested":          {`{"DEEP":{"A":"marked-value"}}`, "DEEP"},
		"repeated":        {`{"A":"b","A":"marked-value"}`, "twice"},
	} {
		t.Run(name, func(t *testing.T) {
			platform.Test(t, sim.Options{}, func(t *testing.T, r *bench) {
				services(r, "a: envFrom: ['${param:bundle}']")
				r.Cloud.PutParameter("bundle", test.value)
				if test.problem == "" {
					r.Expect(deploy.Released, deploy.Apply)
					if env := r.Cloud.Inspect("a").Env; env["A"] != "b" {
						t.Errorf("the environment is %v", env)
					}
				} else if got := r.ExpectRefusal(deploy.EnvFromNotObject, deploy.Apply).Problem; !strings.Contains(got, test.problem) || strings.Contains(got, "marked-value") {
					t.Errorf("the problem is %q, want %q and no value", got, test.problem)
				}
			})
		})
	}
}

func TestAParameterIsReadOnce(t *testing.T) {
	platform.Test(t, sim.Options{}, func(t *testing.T, r *bench) {
		services(r, "a: envFrom: ['${param:bundle}']", "b: envFrom: ['${param:bundle}']", "c: envFrom: ['${param:bundle}']")
		r.Cloud.PutParameter("bundle", `{"A":"b"}`)
		r.Expect(deploy.Planned, deploy.Diff)
		reads := slices.DeleteFunc(r.World.TakeCalls(), func(call sim.Call) bool { return !strings.HasPrefix(call.Op, "ssm.") })
		if len(reads) != 1 {
			t.Errorf("the reads are %+v", reads)
		}
	})
}

func TestChooseContainers(t *testing.T) {
	for _, test := range []struct {
		named, declared []string
		want            []int
	}{
		{nil, []string{"only"}, []int{0}},
		{nil, []string{"app", "site"}, []int{1}},
		{nil, []string{"main", "proxy", "app"}, []int{2}},
		{nil, []string{"proxy", "main"}, []int{1}},
		{[]string{"worker", "web"}, []string{"web", "proxy", "worker"}, []int{2, 0}},
		{nil, []string{"web", "proxy"}, nil},
		{[]string{"nope"}, []string{"web"}, nil},
	} {
		got, err := deploy.ChooseContainers(config.Target{Name: "site", Containers: test.named}, test.declared)
		refusals := deploy.Refusals(err)
		if !slices.Equal(got, test.want) || test.want == nil && (len(refusals) != 1 || !strings.Contains(refusals[0].Problem, strings.Join(test.declared, ", "))) {
			t.Errorf("%v among %v: got %v, %v; want %v", test.named, test.declared, got, err, test.want)
		}
	}
}

func TestTrafficSaysWhyItShowsNoSides(t *testing.T) {
	platform.Test(t, sim.Options{}, func(t *testing.T, r *bench) {
		services(r, "site:")
		expect.Contains(t, r.Describe(r.Expect(deploy.Unchanged, deploy.Traffic)), "no target in this run has labelled sides")
	})
}
