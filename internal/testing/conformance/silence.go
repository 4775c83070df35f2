package conformance

import (
	"sync/atomic"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

// silences is the cases in which every open connection stops carrying bytes, and new ones work.
var silences = []scenario{
	{"a bad canary is undone over silent connections", stages, aBadCanaryIsUndoneOverSilence},
	{"a write that is lost in silence is sent again", always, aWriteLostInSilenceIsSentAgain},
	{"a bad canary whose shift goes silent is undone", stages, aBadCanaryWhoseShiftGoesSilentIsUndone},
	{"a timeout holds against a silent cloud", always, aTimeoutHoldsAgainstASilentCloud},
}

func (f *fixture) silence() { f.World.Network.(*sim.Memory).Silence() }

func aBadCanaryIsUndoneOverSilence(f *fixture) {
	f.service(config.Canary, "strategy: { watch: { for: 1s, probes: ["+deadSmoke+"] } }")
	var since time.Time
	result := f.Expect(deploy.Failed, deploy.Apply, version(sim.Flaky), rig.OnEvent(func(event deploy.Event) {
		if event.Action == "watching at 20%" && since.IsZero() {
			since = time.Now()
			f.silence()
		}
	}))
	f.check(time.Since(since) < time.Minute, result, "the undo ended %s after the silence began", time.Since(since))
	f.expectTargets(result, deploy.Restored, "v1")
	f.ExpectServing(app, "v1")
}

// The write takes effect, so the bad version has its traffic while the run waits for the answer.
func aBadCanaryWhoseShiftGoesSilentIsUndone(f *fixture) {
	f.service(config.Canary, "strategy: { watch: { for: 1s, probes: ["+deadSmoke+"] } }")
	var shifting atomic.Bool
	var since atomic.Pointer[time.Time]
	f.World.Intercept(func(call sim.Call) sim.Fault {
		if call.Write && shifting.Load() && since.CompareAndSwap(nil, new(time.Now())) {
			f.silence()
		}
		return sim.NoFault
	})
	result := f.Expect(deploy.Failed, deploy.Apply, version(sim.Flaky), noting("shifting to 20%", &shifting))
	f.check(time.Since(*since.Load()) < time.Minute, result, "the undo ended %s after the silence began", time.Since(*since.Load()))
	f.expectTargets(result, deploy.Restored, "v1")
	f.ExpectServing(app, "v1")
}

// noting sets seen once a run reports an action.
func noting(action string, seen *atomic.Bool) rig.Option {
	return rig.OnEvent(func(event deploy.Event) {
		seen.CompareAndSwap(false, event.Action == action)
	})
}

const (
	shortTimeout = 10 * time.Second
	// briefRead is how long a read is tried once the cloud has been silent for a whole timeout.
	briefRead = 2 * time.Second
)

// againstSilentCloud releases with a short timeout, and answers no call from the first that matches.
// It returns how long the run went on from there.
func (f *fixture) againstSilentCloud(v string, from func(sim.Call) bool, options ...rig.Option) (result *deploy.Result, took time.Duration) {
	var since atomic.Pointer[time.Time]
	f.World.Intercept(func(call sim.Call) sim.Fault {
		if since.Load() == nil && !from(call) {
			return sim.NoFault
		}
		since.CompareAndSwap(nil, new(time.Now()))
		time.Sleep(lostFor)
		return sim.Fail
	})
	result = f.Run(deploy.Apply, append(options, version(v), func(request *deploy.Request) { request.Timeout = shortTimeout })...)
	since.CompareAndSwap(nil, new(time.Now()))
	took = time.Since(*since.Load())
	settle()
	return result, took
}

func aTimeoutHoldsAgainstASilentCloud(f *fixture) {
	f.service(config.Direct)
	result, took := f.againstSilentCloud("v2", func(sim.Call) bool { return true })
	f.check(took <= shortTimeout && result.Targets[0].Outcome == deploy.Skipped, result, "silent from the start, it took %s", took)

	var rolling atomic.Bool
	result, took = f.againstSilentCloud("v2", func(sim.Call) bool { return rolling.Load() }, noting("rolling out", &rolling))
	f.check(took <= shortTimeout+briefRead && result.Targets[0].Outcome == deploy.Skipped, result, "silent before the first write, it took %s", took)

	result, took = f.againstSilentCloud("v2", f.changesWhatRuns)
	f.check(took <= 2*shortTimeout+briefRead, result, "silent from the first write, it took %s", took)
	f.check(result.Targets[0].Outcome == deploy.Stranded && len(result.Targets[0].Unanswered) > 0, result, "the write is not reported as unknown")
}

// meetSilentCloud answers none of a release's calls from the nth on. That costs the wait, one undo, and two brief reads at most.
func (f *fixture) meetSilentCloud(c sweptRelease, n int) {
	var count atomic.Int64
	result, took := f.againstSilentCloud(c.version, func(sim.Call) bool { return count.Add(1) >= int64(n) })
	f.check(took <= 2*(shortTimeout+briefRead)+time.Second/2, result, "it took %s", took)
	target, serving := result.Targets[0], f.Cloud.Inspect(app).Serving
	switch target.Outcome {
	case deploy.Stranded:
		f.check(len(target.Remedies) > 0, result, "stranded with no command that mends it")
	case deploy.Released:
		f.check(serving[c.version] == 100, result, "released, but %v serves", serving)
	default:
		f.check(serving["v3"] == 100, result, "%s, but %v serves", target.Outcome, serving)
	}
}

func aWriteLostInSilenceIsSentAgain(f *fixture) {
	f.service(config.Direct)
	var lost atomic.Bool
	f.World.Intercept(func(call sim.Call) sim.Fault {
		if !call.Write || lost.Swap(true) {
			return sim.NoFault
		}
		f.silence()
		return sim.Fail
	})
	start := time.Now()
	result := f.release("v2")
	f.check(time.Since(start) < time.Minute+f.kind.extraSilence, result, "it took %s", time.Since(start))
}

// longestSilence is how long a release over a silent connection may take: the minute that a call on a new connection
// may wait, and the time in which a driver looks for its effect before it sends it again.
func (k Kind) longestSilence() time.Duration { return 90*time.Second + k.extraSilence }
