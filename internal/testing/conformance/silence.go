package conformance

import (
	"sync/atomic"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
)

// silences is the cases in which every open connection stops carrying bytes, and new ones work.
var silences = []scenario{
	{"a bad canary is undone over silent connections", stages, aBadCanaryIsUndoneOverSilence},
	{"a write that is lost in silence is sent again", always, aWriteLostInSilenceIsSentAgain},
}

func (f *fixture) silence() { f.World.Network.(*sim.Memory).Silence() }

func aBadCanaryIsUndoneOverSilence(f *fixture) {
	f.service(config.Canary, "strategy: { watch: { for: 1s, probes: ["+deadSmoke+"] } }")
	var since time.Time
	result := f.Expect(deploy.Failed, deploy.Apply, version(sim.Flaky), func(request *deploy.Request) {
		onEvent := request.OnEvent
		request.OnEvent = func(event deploy.Event) {
			onEvent(event)
			if event.Action == "watching at 20%" && since.IsZero() {
				since = time.Now()
				f.silence()
			}
		}
	})
	f.check(time.Since(since) < time.Minute, result, "the undo ended %s after the silence began", time.Since(since))
	f.expectTargets(result, deploy.Restored, "v1")
	f.ExpectServing(app, "v1")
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
	f.check(time.Since(start) < f.kind.longestSilence(), result, "it took %s", time.Since(start))
}

// longestSilence is how long a release over a silent connection may take: the minute that a write
// may wait, and the time in which a driver looks for its effect before it sends it again.
func (k Kind) longestSilence() time.Duration { return 90*time.Second + k.extraSilence }
