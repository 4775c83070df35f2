package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/rig"
	"github.com/org/evolve-deploy/internal/testing/short"
)

// disruption is what the sweep does at one call of a release.
type disruption string

const (
	kill      disruption = "kill"
	cancel    disruption = "cancel"
	loseReply disruption = "lose reply"
	silence   disruption = "silence" // the call takes effect, and every open connection goes silent
	failOnce  disruption = "fail once"
	failOn    disruption = "fail from then on"
	throttle  disruption = "throttle"
	terraform disruption = "terraform"
	hotfix    disruption = "hotfix"
	lateWrite disruption = "late write" // the run is cancelled while the write is on its way
	lostWrite disruption = "lost write" // and the write takes effect after its caller has given up
	secondRun disruption = "second run" // another run releases from start to end
	sameRun   disruption = "same run"   // and releases the same version
	silentOn  disruption = "silent from then on"
)

var disruptions = []disruption{kill, cancel, loseReply, silence, failOnce, failOn, throttle, terraform, hotfix, lateWrite, lostWrite, secondRun, sameRun, silentOn}

// writeDelays lists the disruptions that only a write meets.
var writeDelays = map[disruption]time.Duration{lateWrite: lateBy, lostWrite: lostFor}

// transientFaults lists the disruptions that must not change how a release ends.
var transientFaults = map[disruption]sim.Fault{loseReply: sim.LoseReply, silence: sim.NoFault, failOnce: sim.Fail, throttle: sim.Throttle}

// sweptRelease is a release to sweep: of a good version, or of one that fails and is undone.
type sweptRelease struct {
	strategy config.StrategyType
	version  string
}

func (c sweptRelease) good() bool { return c.version == "v2" }

// end is the version that serves after the release.
func (c sweptRelease) end() string {
	if c.good() {
		return "v2"
	}
	return "v3"
}

// Sweep applies each disruption to each call of each release in turn, and then reruns the release.
// With -short, each release meets one disruption, at one call.
func (s Suite) Sweep(t *testing.T) {
	points := 0
	for _, kind := range s.kinds() {
		options := sim.Options{Rollout: max(400*time.Millisecond, kind.sweptRollout)}
		for _, c := range kind.sweptReleases() {
			name := fmt.Sprintf("%s/%s/%s", kind, c.strategy, c.version)
			var calls []sim.Call
			t.Run(name, func(t *testing.T) {
				s.on(t, kind, options, func(f *fixture) {
					f.prepare(c)
					result := f.Run(deploy.Apply, version(c.version))
					calls = f.World.TakeCalls()
					f.expectEnd(c, result)
				})
				for _, d := range short.Sample(name, disruptions) {
					for _, n := range short.Sample(name+string(d), d.points(c, calls)) {
						points++
						t.Run(fmt.Sprintf("%s/%d", d, n+1), func(t *testing.T) {
							t.Parallel()
							s.on(t, kind, options, func(f *fixture) { f.disruptAndRerun(c, d, n+1) })
						})
					}
				}
				for _, x := range short.Sample(name, crossings(c, calls)) {
					points++
					t.Run(fmt.Sprintf("write %d at a second run's call/%d", x.write, x.call), func(t *testing.T) {
						t.Parallel()
						s.on(t, kind, options, func(f *fixture) { f.crossSecondRun(f.prepare(c).Record, x) })
					})
				}
			})
		}
	}
	t.Logf("%d fault points", points)
}

// points returns the indexes of the calls that are to meet the disruption.
func (d disruption) points(c sweptRelease, calls []sim.Call) []int {
	return slices.DeleteFunc(indexes(len(calls)), func(i int) bool {
		twoRuns := d == secondRun || d == sameRun
		return writeDelays[d] > 0 && !calls[i].Write || twoRuns && !c.good() // its config would fail the second run too
	})
}

// crossings pairs each write of a good release with each call of another.
func crossings(c sweptRelease, calls []sim.Call) (all []crossing) {
	if !c.good() {
		return nil
	}
	for write := range sim.Writes(calls) {
		for call := range calls {
			all = append(all, crossing{write + 1, call + 1})
		}
	}
	return all
}

func indexes(count int) []int {
	all := make([]int, count)
	for i := range all {
		all[i] = i
	}
	return all
}

func (k Kind) sweptReleases() []sweptRelease {
	var sweptReleases []sweptRelease
	for _, strategy := range k.strategies() {
		bad := sim.Broken
		if strategy == config.Canary {
			bad = sim.Flaky // passes its smoke check, so that it is undone from a split
		}
		sweptReleases = append(sweptReleases, sweptRelease{strategy, "v2"}, sweptRelease{strategy, bad})
	}
	return sweptReleases
}

// prepare leaves v3 serving, as the tool released it, and configures the release.
func (f *fixture) prepare(c sweptRelease) *deploy.Result {
	reconfigure := f.service(c.strategy, f.env("LOG_LEVEL: info"))
	released := f.release("v3")
	failure := ""
	switch {
	case c.good():
	case f.kind.Job:
		failure = migration
	case c.strategy == config.BlueGreen:
		failure = f.failingSmoke()
	default:
		failure = "strategy: { watch: { for: 1s, probes: [" + deadSmoke + "] } }"
	}
	reconfigure(f.env("LOG_LEVEL: debug"), failure)
	f.World.TakeCalls()
	return released
}

// disruptedRun is one run with a disruption.
type disruptedRun struct {
	result *deploy.Result // nil if the run was killed
	calls  []sim.Call
	at     int    // the index in calls of the one that was disrupted, or len(calls)
	owned  string // what Terraform's fields must be
}

func (f *fixture) disruptAndRerun(c sweptRelease, d disruption, n int) {
	released := f.prepare(c)
	switch d {
	case secondRun:
		f.meetSecondRun(released.Record, n)
		return
	case sameRun:
		f.meetSameRun(released.Record, n)
		return
	case silentOn:
		f.meetSilentCloud(c, n)
		return
	}
	stop := func() {}
	if d != lostWrite { // minutes of traffic would be most of the sweep's work
		stop = f.Traffic(10, app)
	}
	start := time.Now()
	s := f.disrupt(c, d, n)
	f.check(d != silence || time.Since(start) < f.kind.longestSilence(), s.result, "it took %s", time.Since(start))
	f.check(len(f.Cloud.Tasks(app)) <= 1, s.result, "one run started the tasks %v", f.Cloud.Tasks(app))
	if s.result != nil {
		f.expectAccurateReport(c, d, s)
	}
	if _, mustPass := transientFaults[d]; mustPass {
		f.expectEnd(c, s.result)
	}
	if d != kill {
		time.Sleep(10 * time.Second) // for the platform to end what is under way
	}
	if d == hotfix && f.protected(s) && len(sim.Writes(s.calls[:s.at])) > 0 {
		serving := f.Cloud.Inspect(app).Serving
		f.check(serving["v1"] == 100, s.result, "another writer's version was overwritten: %v", serving)
	}
	if d == terraform && !f.protected(s) {
		f.Cloud.Resize(app, 2) // as the next Terraform apply would
		s.owned = f.Cloud.Inspect(app).Terraform
		time.Sleep(10 * time.Second)
	}

	live := f.Cloud.Inspect(app).Serving
	rerun := []rig.Option{version(c.version)}
	if d == lostWrite { // the cloud has come to rest, so only the record shows that the release is unfinished
		rerun = append(rerun, rig.Baseline(s.result))
	}
	result := f.Run(deploy.Apply, rerun...)
	stop()
	switch {
	case c.good():
		f.expectEnd(c, result)
	case c.strategy == config.Direct && result.Outcome == deploy.Unchanged:
		// With no baseline, nothing shows that the watch or the task has yet to run.
		f.check(live[sim.Broken] == 100 || d == kill, result, "up to date, while %v served", live)
		f.ExpectServing(app, sim.Broken)
	default:
		f.check(result.Outcome == deploy.Failed && result.Targets[0].Outcome == deploy.Restored, result, "the rerun did not end restored")
		f.ExpectServing(app, f.simulatedVersion(result.Targets[0].Live))
	}
	actual := f.Cloud.Inspect(app)
	f.check(actual.Terraform == s.owned, result, "Terraform's fields are\n%s\nwant\n%s", actual.Terraform, s.owned)
	f.check(d != terraform || !c.good() || s.at == len(s.calls) || actual.Size == 2, result, "Terraform's change does not serve")
	f.check(c.strategy == config.Direct || f.Served(app, sim.Broken) == 0, result, "an untested version answered production requests")
}

// simulatedVersion is the simulator's name for a version that the tool reports. A package
// that someone else deployed has none but its checksum, and here that is always v1.
func (f *fixture) simulatedVersion(reported string) string {
	if _, _, known := f.World.Resolve(reported); !known && f.kind.Package {
		return "v1"
	}
	return reported
}

func (f *fixture) disrupt(c sweptRelease, d disruption, n int) disruptedRun {
	s := disruptedRun{owned: f.Cloud.Inspect(app).Terraform}
	count := 0
	if d == kill {
		f.TryKill(rig.AfterCall(func(sim.Call) bool { count++; return count == n }), deploy.Apply, version(c.version))
		return s
	}
	ctx, stop := context.WithCancel(f.T.Context())
	defer stop()
	var mu sync.Mutex
	f.World.Intercept(func(sim.Call) sim.Fault {
		mu.Lock()
		defer mu.Unlock()
		switch count++; {
		case d == failOn && count >= n:
			return sim.Fail
		case count != n:
			return sim.NoFault
		case d == cancel:
			stop()
		case writeDelays[d] > 0:
			stop()
			mu.Unlock()
			time.Sleep(writeDelays[d])
			mu.Lock()
		case d == silence:
			f.silence()
		case d == terraform:
			f.Cloud.Resize(app, 2)
			s.owned = f.Cloud.Inspect(app).Terraform
		case d == hotfix:
			f.Cloud.Hotfix(app, "v1", nil)
		}
		return transientFaults[d]
	})
	result := f.RunContext(ctx, deploy.Apply, version(c.version))
	f.World.Intercept(nil)
	time.Sleep(writeDelays[d]) // the report must still be true once the write has landed
	mu.Lock()
	defer mu.Unlock()
	s.result, s.calls = result, f.World.TakeCalls()
	s.at = min(n-1, len(s.calls))
	return s
}

// protected reports whether the tool could have seen the other writer. Where writes
// are not conditional, it cannot between its last read and the write that follows.
func (f *fixture) protected(s disruptedRun) bool {
	if s.at == len(s.calls) {
		return false
	}
	return f.kind.Conditional || !slices.ContainsFunc(s.calls[s.at:], func(call sim.Call) bool { return call.Write && call.At.Equal(s.calls[s.at].At) })
}

// expectAccurateReport compares a report with what the simulator runs.
func (f *fixture) expectAccurateReport(c sweptRelease, d disruption, s disruptedRun) {
	result, actual := s.result, f.Cloud.Inspect(app)
	f.check(len(result.Targets) == 1, result, "the result has no target")
	target := result.Targets[0]
	f.check((result.ExitCode == deploy.ExitOK) == (result.Outcome == deploy.Released), result, "the exit code and the outcome disagree")
	f.check((result.Outcome == deploy.Released) == (target.Outcome == deploy.Released), result, "the run's and the target's outcome disagree")

	// No read can see a change that comes while it is already being answered.
	f.Run(deploy.Status)
	if d == hotfix && len(s.calls)-s.at < len(f.World.TakeCalls()) {
		return
	}
	atRest := actual.Unsettled == "" || d == terraform || d == hotfix
	switch target.Outcome {
	case deploy.Released:
		f.check(c.good() && actual.Serving["v2"] == 100 && f.hasLevel(actual, "debug"), result, "released, but the simulator has %+v", actual)
		f.check(atRest || len(result.Warnings) > 1, result, "released with no warning, but %s", actual.Unsettled)
	case deploy.Restored:
		// An undo's marker that arrives again after its removal is left for the rerun, and the report must have said that it might.
		lateMarker := d == lostWrite && warnsOfLateUndo(result) && strings.HasPrefix(actual.Unsettled, "the metadata holds")
		f.check(actual.Serving[f.simulatedVersion(target.Live)] == 100 && target.Live == target.From && f.hasLevel(actual, "info") && (atRest || lateMarker), result, "restored, but the simulator has %+v", actual)
	case deploy.Overtaken:
		f.check(d == hotfix && len(target.Remedies) == 0, result, "overtaken after %s, or with a remedy", d)
	case deploy.Stranded:
		if len(target.Unanswered) > 0 {
			f.check(d == lostWrite || d == silence, result, "%s left a write unanswered", d)
			return
		}
		f.check(d == failOn || d == hotfix, result, "%s stranded it", d)
		f.check(len(target.Remedies) > 0, result, "stranded with no command that mends it")
		f.check(target.Live == "" || actual.Serving[f.simulatedVersion(target.Live)] > 0, result, "%s is said to be live, but the simulator has %+v", target.Live, actual)
	default:
		// A task definition that was registered just before ECS failed for good runs nowhere.
		onlyPrepared := d == failOn && !slices.ContainsFunc(s.calls, f.changesWhatRuns) && actual.Serving["v3"] == 100 && atRest
		f.check(len(sim.Writes(s.calls)) == 0 || onlyPrepared, result, "%s, after writes", target.Outcome)
	}
}

func (f *fixture) hasLevel(actual sim.Actual, level string) bool {
	return !f.kind.Env || actual.Env["LOG_LEVEL"] == level
}

// expectEnd checks that a release ended as it does with no disruption.
func (f *fixture) expectEnd(c sweptRelease, result *deploy.Result) {
	f.T.Helper()
	actual := f.Cloud.Inspect(app)
	f.check((result.ExitCode == deploy.ExitOK) == c.good() && len(result.Targets) == 1 && result.Targets[0].Live == c.end(), result, "it did not end on %s; the simulator has %+v", c.end(), actual)
	f.ExpectServing(app, c.end())
	f.check(f.hasLevel(actual, map[bool]string{true: "debug", false: "info"}[c.good()]), result, "the environment is %v", actual.Env)
}
