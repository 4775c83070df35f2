// Package rig runs the core against a simulated cloud, on a fake clock, for tests.
package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/deploy/hooks"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/simtest"
	"github.com/org/evolve-deploy/internal/transport"
	"github.com/org/evolve-deploy/providers"
	"github.com/org/evolve-deploy/providers/metrics"
)

// Platform is a simulator and the provider that speaks to it.
type Platform[C sim.Cloud] struct {
	Simulator func(*sim.World) (C, error)
	Provider  providers.Factory
}

// Rig is one test's cloud. Its runs share nothing but that cloud.
type Rig[C sim.Cloud] struct {
	T     *testing.T
	World *sim.World
	Cloud C
	// Env is each run's environment, at first the cloud's own.
	Env map[string]string
	// Access is what each run's provider gets, with Env and the world's network.
	Access providers.Access
	// Events and Output are the last run's progress and its hooks' output.
	Events []deploy.Event
	Output []string

	provider providers.Factory
	yaml     string
}

// Test runs a test in a synctest bubble. Unless options say otherwise, a rollout takes 3 s.
func (p Platform[C]) Test(t *testing.T, options sim.Options, test func(t *testing.T, r *Rig[C])) {
	t.Helper()
	if options.Rollout == 0 {
		options.Rollout = 3 * time.Second
	}
	simtest.Run(t, options, func(t *testing.T, world *sim.World) {
		cloud, err := p.Simulator(world)
		if err != nil {
			t.Fatal(err)
		}
		test(t, &Rig[C]{T: t, World: world, Cloud: cloud, Env: maps.Clone(cloud.Env()), provider: p.Provider})
	})
}

// Config sets the config of later runs: everything but its cloud block, formatted as by fmt.Sprintf.
func (r *Rig[C]) Config(format string, args ...any) {
	r.yaml = "cloud: " + r.Cloud.Config() + "\n" + fmt.Sprintf(format, args...)
}

// Option changes a run's request.
type Option func(*deploy.Request)

// Set is --set service=version.
func Set(service, version string) Option {
	return func(request *deploy.Request) { request.Set[service] = version }
}

// OnEvent has see called with each event, after whatever was given the events before.
func OnEvent(see func(deploy.Event)) Option {
	return func(request *deploy.Request) {
		before := request.OnEvent
		request.OnEvent = func(event deploy.Event) {
			before(event)
			see(event)
		}
	}
}

// Baseline is --baseline with an earlier result.
func Baseline(result *deploy.Result) Option {
	return func(request *deploy.Request) { request.Baseline = result.Record }
}

// Run runs a command with a provider of its own.
func (r *Rig[C]) Run(command deploy.Command, options ...Option) *deploy.Result {
	r.T.Helper()
	return r.RunContext(r.T.Context(), command, options...)
}

// RunContext is Run with a context; cancelling it is a signal.
func (r *Rig[C]) RunContext(ctx context.Context, command deploy.Command, options ...Option) *deploy.Result {
	r.T.Helper()
	result := deploy.NewResult(command, "tst")
	cfg, err := config.Parse("tst.yaml", []byte(r.yaml), "")
	if err != nil {
		result.Fail(err)
		return result
	}
	redactor := &deploy.Redactor{}
	access := r.Access
	access.Getenv = func(name string) string { return r.Env[name] }
	access.OnSecret = redactor.Add
	if access.Dial == nil {
		access.Dial = r.World.Network.Dial
	}
	access = transport.Complete(access)
	defer access.HTTP.CloseIdleConnections()
	provider, err := r.provider(ctx, cfg.Cloud, access)
	if err != nil {
		result.Fail(err)
		return result
	}
	defer func() { _ = provider.Close() }()

	var progress log
	request := deploy.Request{
		Command: command, Config: cfg, Provider: provider, Set: map[string]string{}, Redactor: redactor,
		Hooks:   &hooks.Runner{Environ: r.environ(), Dir: r.World.Dir, HTTP: access.HTTP, Redactor: redactor, Output: progress.line},
		OnEvent: progress.event, MetricSources: metrics.Sources(access),
	}
	for _, option := range options {
		option(&request)
	}
	result = deploy.Run(ctx, request)
	r.keep(&progress)
	return result
}

// Expect runs a command and ends the test unless it has this outcome.
func (r *Rig[C]) Expect(outcome deploy.Outcome, command deploy.Command, options ...Option) *deploy.Result {
	r.T.Helper()
	result := r.Run(command, options...)
	if result.Outcome != outcome {
		r.T.Fatalf("%s is %s, want %s\n%s", command, result.Outcome, outcome, r.Describe(result))
	}
	return result
}

// ExpectRefusal runs a command and ends the test unless it is refused with this code and writes nothing.
func (r *Rig[C]) ExpectRefusal(code deploy.Code, command deploy.Command, options ...Option) deploy.Refusal {
	r.T.Helper()
	r.World.TakeCalls()
	result := r.Expect(deploy.Refused, command, options...)
	if writes := sim.Writes(r.World.TakeCalls()); len(writes) > 0 {
		r.T.Fatalf("a refused %s wrote: %+v", command, writes)
	}
	i := slices.IndexFunc(result.Refusals, func(refusal deploy.Refusal) bool { return refusal.Code == code })
	if i < 0 {
		r.T.Fatalf("no %s refusal\n%s", code, r.Describe(result))
	}
	return result.Refusals[i]
}

// ExpectServing ends the test unless a resource is at rest with all traffic on a version.
func (r *Rig[C]) ExpectServing(name, version string) sim.Actual {
	r.T.Helper()
	actual := r.Cloud.Inspect(name)
	if actual.Serving[version] != 100 || actual.Unsettled != "" {
		r.T.Fatalf("%s serves %v (unsettled: %q), want %s at rest\n%s", name, actual.Serving, actual.Unsettled, version, r.Describe(nil))
	}
	return actual
}

// Describe returns everything that the last run showed its user.
func (r *Rig[C]) Describe(result *deploy.Result) string {
	var text strings.Builder
	running.Lock()
	defer running.Unlock()
	for _, event := range r.Events {
		fmt.Fprintf(&text, "%s: %s %s\n", event.Subject, event.Action, event.Detail)
	}
	for _, line := range r.Output {
		fmt.Fprintln(&text, line)
	}
	if result != nil {
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(result); err != nil {
			r.T.Error(err)
		}
	}
	return text.String()
}

// Traffic sends production requests to resources, so many a second, until stop is called or the test ends.
func (r *Rig[C]) Traffic(perSecond int, names ...string) (stop func()) {
	ctx, stop := context.WithCancel(r.T.Context())
	r.World.OnClose(stop)
	go func() {
		for ticks := time.Tick(time.Second / time.Duration(perSecond)); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				for _, name := range names {
					r.Cloud.Visit(name)
				}
			}
		}
	}()
	return stop
}
