// Package conformance holds every target type to the same promises. A cloud
// supplies its simulator and its provider, and inherits all the cases.
package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/rig"
	"github.com/org/evolve-deploy/internal/testing/short"
	"github.com/org/evolve-deploy/providers"
)

// Suite is one cloud under test.
type Suite struct {
	Cloud     config.Provider
	Simulator func(*sim.World) (sim.Cloud, error)
	Provider  providers.Factory
	Switches  []string
	// Takes selects some of the cloud's kinds, so that no package comes near go test's ten minutes. Nil takes all.
	Takes func(Kind) bool
}

func (s Suite) kinds() []Kind {
	return slices.DeleteFunc(kindsOf(s.Cloud), func(kind Kind) bool { return s.Takes != nil && !s.Takes(kind) })
}

// scenario is a case that runs for each kind that it applies to.
type scenario struct {
	name    string
	applies func(Kind) bool
	run     func(*fixture)
}

func always(Kind) bool { return true }

// Scenarios runs every case with the simulator's usual settings. With -short, a case
// runs for one variant of each type.
func (s Suite) Scenarios(t *testing.T) {
	s.runAll(t, sim.Options{}, slices.Concat(promises, records, restarts, dryRuns, staging, reruns, watches, crashes, silences, silentUndos, writers, rivals, overlaps))
}

// Switched runs the cases again with each unconfirmed behaviour of the platform the other way.
func (s Suite) Switched(t *testing.T) {
	short.Skip(t)
	for _, name := range s.Switches {
		t.Run(name, func(t *testing.T) {
			s.runAll(t, sim.Options{Switches: []string{name}}, slices.Concat(promises, records, staging, reruns))
		})
	}
	t.Run("all", func(t *testing.T) {
		s.runAll(t, sim.Options{Switches: s.Switches}, slices.Concat(promises, records, restarts, staging, reruns, watches, crashes))
	})
}

func (s Suite) runAll(t *testing.T, options sim.Options, scenarios []scenario) {
	for _, scenario := range scenarios {
		kinds := slices.DeleteFunc(s.kinds(), func(kind Kind) bool { return !scenario.applies(kind) })
		if testing.Short() {
			kinds = slices.CompactFunc(kinds, func(a, b Kind) bool { return a.Type == b.Type })
		}
		for _, kind := range kinds {
			t.Run(kind.String()+"/"+scenario.name, func(t *testing.T) {
				t.Parallel()
				s.on(t, kind, options, scenario.run)
			})
		}
	}
}

func (s Suite) on(t *testing.T, kind Kind, options sim.Options, run func(*fixture)) {
	t.Helper()
	if options.Rollout == 0 {
		options.Rollout = time.Second
	}
	rig.Platform[sim.Cloud]{Simulator: s.Simulator, Provider: s.Provider}.Test(t, options, func(_ *testing.T, r *rig.Rig[sim.Cloud]) {
		run(&fixture{Rig: r, kind: kind})
	})
}

// fixture is a rig with the kind of target under test. That target is "app", in the service "app".
type fixture struct {
	*rig.Rig[sim.Cloud]
	kind Kind
}

const (
	app = "app"
	// declaredValue is Terraform's own variable, which the config does not name.
	declaredValue = "terraform-owns-this-value"
	// liveSmoke reaches the staged version. deadSmoke fails whatever is staged.
	liveSmoke = `{ uses: http, with: { url: '{{url "app"}}/health', retry: 2, delay: 1s } }`
	deadSmoke = `{ uses: http, with: { url: "http://127.0.0.1:9/" } }`
)

func (f *fixture) create(kind Kind, name string, strategy config.StrategyType) string {
	resource := sim.Resource{Type: kind.Type, Variant: kind.Variant, Name: name, Staged: strategy != config.Direct && kind.Stages, Sidecar: kind.Containers}
	if kind.Env {
		resource.Env = map[string]string{"DECLARED": declaredValue}
	}
	return f.Cloud.Create(resource).Target
}

// service creates the target and configures it alone, with further lines for its service.
func (f *fixture) service(strategy config.StrategyType, lines ...string) (reconfigure func(lines ...string)) {
	target := f.create(f.kind, app, strategy)
	reconfigure = func(lines ...string) {
		f.Config("strategy: %s\nservices:\n  app:\n    version: v1\n    targets: [%s]\n    %s\n", f.strategy(strategy), target, strings.Join(lines, "\n    "))
	}
	reconfigure(lines...)
	return reconfigure
}

func (f *fixture) strategy(strategy config.StrategyType) string {
	keys := []string{"type: " + string(strategy)}
	if strategy == config.Canary {
		keys = append(keys, "steps: [20]")
	}
	if strategy != config.Direct && f.kind.TestURL {
		keys = append(keys, "smoke: ["+liveSmoke+"]")
	}
	return "{ " + strings.Join(keys, ", ") + " }"
}

// env is a service's env line, or nothing where no environment is managed.
func (f *fixture) env(variables string) string {
	if !f.kind.Env {
		return ""
	}
	return "env: { " + variables + " }"
}

// failingSmoke is a service's line that makes the version broken fail its smoke test.
func (f *fixture) failingSmoke() string {
	if f.kind.TestURL {
		return ""
	}
	return "strategy: { smoke: [" + deadSmoke + "] }"
}

func version(v string) rig.Option { return rig.Set(app, v) }

func overwriteDrift(request *deploy.Request) { request.OverwriteDrift = true }

func (f *fixture) release(v string, options ...rig.Option) *deploy.Result {
	f.T.Helper()
	result := f.Expect(deploy.Released, deploy.Apply, append(options, version(v))...)
	f.ExpectServing(app, v)
	return result
}

func (f *fixture) check(ok bool, result *deploy.Result, format string, args ...any) {
	f.T.Helper()
	if !ok {
		f.T.Fatalf("%s\n%s", fmt.Sprintf(format, args...), f.Describe(result))
	}
}

// expectTargets checks that every target ended with an outcome, and with a version live.
func (f *fixture) expectTargets(result *deploy.Result, outcome deploy.Outcome, live string) {
	f.T.Helper()
	f.check(len(result.Targets) > 0, result, "the result has no target")
	for _, target := range result.Targets {
		f.check(target.Outcome == outcome && target.Live == live, result, "%s is %s with %q live, want %s with %s", target.Address, target.Outcome, target.Live, outcome, live)
	}
}

// readOnly runs a command that must write nothing.
func (f *fixture) readOnly(outcome deploy.Outcome, command deploy.Command, options ...rig.Option) *deploy.Result {
	f.T.Helper()
	f.World.TakeCalls()
	result := f.Expect(outcome, command, options...)
	writes := sim.Writes(f.World.TakeCalls())
	f.check(len(writes) == 0, result, "%s wrote: %+v", command, writes)
	return result
}

// settle lets what the platform has under way come to its end.
func settle() { time.Sleep(2 * time.Minute) }
