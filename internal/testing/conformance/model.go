package conformance

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/short"
)

// operation is one thing that a team does to an environment.
type operation struct{ what, version string }

var operations = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) operation {
	return operation{
		what:    rapid.SampledFrom([]string{"apply", "stage", "promote", "rollback", "abort", "terraform", "hotfix", "apply broken"}).Draw(t, "what"),
		version: rapid.SampledFrom([]string{"v2", "v3", "v1"}).Draw(t, "version"),
	}
}), 10, 16)

// model is all that needs to be known to say what an operation does.
type model struct {
	live, staged string
	served       []string
	size         int
}

var seeds = flag.Int("seeds", 12, "how many seeds each property runs with, on each kind")

// Properties plays seeded sequences of operations against a model, and races two runs.
func (s Suite) Properties(t *testing.T) {
	for _, kind := range s.kinds() {
		for _, seed := range short.Sample(kind.String(), indexes(*seeds)) {
			if kind.Stages && !kind.Package {
				t.Run(fmt.Sprintf("%s/operations/%d", kind, seed), func(t *testing.T) {
					t.Parallel()
					sequence := operations.Example(seed)
					t.Log(sequence)
					s.on(t, kind, sim.Options{}, func(f *fixture) { f.play(sequence) })
				})
			}
			t.Run(fmt.Sprintf("%s/late race/%d", kind, seed), func(t *testing.T) {
				t.Parallel()
				s.on(t, kind, sim.Options{Latency: 20 * time.Millisecond}, func(f *fixture) { f.raceWithLateWrites(seed) })
			})
			t.Run(fmt.Sprintf("%s/same version/%d", kind, seed), func(t *testing.T) {
				t.Parallel()
				strategies := kind.strategies()
				apart := time.Duration(seed*200+rapid.IntRange(0, 199).Example(seed)) * time.Millisecond
				s.on(t, kind, sim.Options{Latency: 20 * time.Millisecond}, func(f *fixture) { f.raceWithSameVersion(strategies[seed%len(strategies)], apart) })
			})
			t.Run(fmt.Sprintf("%s/race/%d", kind, seed), func(t *testing.T) {
				t.Parallel()
				headStart := time.Duration(seed*seed*25+rapid.IntRange(0, 49).Example(seed)) * time.Millisecond
				strategies := kind.strategies()
				s.on(t, kind, sim.Options{Latency: 20 * time.Millisecond}, func(f *fixture) { f.race(strategies[seed%min(2, len(strategies))], headStart) })
			})
		}
	}
}

func (f *fixture) play(sequence []operation) {
	reconfigure := f.service(config.BlueGreen)
	m := model{live: "v1", served: []string{"v1"}, size: 1}
	owned := f.Cloud.Inspect(app).Terraform
	for _, next := range sequence {
		blocked := f.kind.stagesOne && m.staged != ""
		var result *deploy.Result
		switch next.what {
		case "apply", "stage":
			result = f.Run(deploy.Command(next.what), version(next.version))
			switch result.Outcome {
			case deploy.Released:
				m.live, m.staged = next.version, ""
			case deploy.Staged:
				m.staged = next.version
			case deploy.Unchanged:
				f.check(m.live == next.version && f.Cloud.Inspect(app).Size == m.size, result, "%v: up to date, at %+v", next, m)
			default:
				f.check(blocked && result.Outcome == deploy.Refused, result, "%v failed, at %+v", next, m)
			}
		case "apply broken":
			reconfigure(f.failingSmoke())
			result = f.Run(deploy.Apply, version(sim.Broken))
			reconfigure()
			f.check(result.ExitCode == deploy.ExitFailed, result, "a broken version passed")
			if !blocked {
				m.staged = ""
			}
		case "promote":
			result = f.Run(deploy.Promote, version(next.version))
			f.check((result.Outcome == deploy.Released) == (m.staged == next.version), result, "%v is %s, at %+v", next, result.Outcome, m)
			if result.Outcome == deploy.Released {
				m.live, m.staged = next.version, ""
			}
		case "abort":
			result, m.staged = f.Expect(deploy.Unchanged, deploy.Abort), ""
		case "rollback":
			if result = f.Run(deploy.Rollback); result.Outcome == deploy.Released {
				to := result.Targets[0].Live
				f.check(m.staged == "" && slices.Contains(m.served, to), result, "a rollback went to %s, at %+v", to, m)
				m.live = to
			} else {
				f.check(result.Outcome == deploy.Refused, result, "a rollback failed, at %+v", m)
			}
		case "terraform":
			m.size = m.size%3 + 1
			f.Cloud.Resize(app, m.size)
			time.Sleep(10 * time.Second)
			owned = f.Cloud.Inspect(app).Terraform
		case "hotfix":
			if m.staged == "" {
				f.Cloud.Hotfix(app, next.version, nil)
				time.Sleep(10 * time.Second)
				m.live = next.version
			}
		}
		m.served = append(m.served, m.live)
		actual := f.Cloud.Inspect(app)
		f.check(actual.Serving[m.live] == 100 && actual.DeclaredSize == m.size, result, "after %v the simulator has %+v, and the model %+v", next, actual, m)
		f.check(m.staged != "" || actual.Terraform == owned, result, "after %v Terraform's fields changed", next)
	}
	f.Expect(deploy.Unchanged, deploy.Abort)
	f.Run(deploy.Apply, version("v2"))
	f.check(f.ExpectServing(app, "v2").Size == m.size, nil, "Terraform's last change does not serve")
}

// race starts a release of v3 while one of v2 is under way. Neither may report a release that never served.
func (f *fixture) race(strategy config.StrategyType, headStart time.Duration) {
	f.service(strategy)
	owned := f.Cloud.Inspect(app).Terraform
	f.Traffic(200, app)
	results := make([]*deploy.Result, 2)
	var runs sync.WaitGroup
	for i, v := range []string{"v2", "v3"} {
		runs.Go(func() { results[i] = f.Run(deploy.Apply, version(v)) })
		time.Sleep(headStart)
	}
	runs.Wait()
	time.Sleep(10 * time.Second)
	var released []string
	for _, result := range results {
		if to := result.Targets[0].To; result.Outcome == deploy.Released {
			released = append(released, to)
			f.check(!f.kind.SeesCrash || f.Served(app, to) > 0, result, "%s is released, and never served", to)
		}
	}
	serving := f.Cloud.Inspect(app).Serving
	f.check(len(released) < 2 || serving["v2"]+serving["v3"] == 100, results[1], "both are released, and %v serves", serving)

	// Whatever the race left, one more run mends it.
	f.Run(deploy.Abort)
	result := f.Run(deploy.Apply, version("v3"))
	f.check(result.ExitCode == deploy.ExitOK && f.ExpectServing(app, "v3").Terraform == owned, result, "a run after the race did not end steady")
}
