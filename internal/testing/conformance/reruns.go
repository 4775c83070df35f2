package conformance

import (
	"net/http"
	"slices"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

func seesCrash(k Kind) bool { return k.SeesCrash }

const countedHooks = "before: [echo before]\n    after: [echo announced]"

// reruns is the cases about what a run can find under way.
var reruns = []scenario{
	{"it finds its version rolling out", seesCrash, itFindsItsVersionRollingOut},
	{"it finds its version live and unfinished", func(k Kind) bool { return !k.Job }, itFindsItsVersionUnfinished},
	{"it finds its version staged", stages, itFindsItsVersionStaged},
	{"it finds a switch half done", stages, itFindsASwitchHalfDone},
	{"it finds another version staged", stages, itFindsAnotherVersionStaged},
	{"it finds another rollout", seesCrash, itFindsAnotherRollout},
	{"it finds another split", stages, itFindsAnotherSplit},
	{"it is overtaken", seesCrash, itIsOvertaken},
	{"it is replaced after its rollout", func(k Kind) bool { return !k.Job }, itIsReplacedAfterItsRollout},
}

func (f *fixture) expectHooks(result *deploy.Result, stages ...string) {
	f.T.Helper()
	f.check(slices.EqualFunc(result.Hooks, stages, func(hook deploy.HookResult, stage string) bool { return hook.Stage == stage }), result, "the hooks that ran are not %v", stages)
}

func (f *fixture) unsettled(sim.Call) bool { return f.Cloud.Inspect(app).Unsettled != "" }

func itFindsItsVersionRollingOut(f *fixture) {
	f.World.Rollout = time.Minute
	f.service(config.Direct, countedHooks)
	f.Kill(rig.AfterCall(f.unsettled), deploy.Apply, version("v2"))
	time.Sleep(20 * time.Second)
	f.expectHooks(f.release("v2"), "after")
}

func itFindsItsVersionUnfinished(f *fixture) {
	reconfigure := f.service(config.Direct)
	f.release("v2")
	watch := func(probe string) string { return "strategy: { watch: { for: 10s, probes: [" + probe + "] } }" }
	reconfigure(countedHooks, watch("'true'"))
	record := f.Kill(rig.AtEvent("watching at 100%"), deploy.Apply, version("v3"))

	// Resumed, its watch fails and it goes back to where the killed run found it.
	reconfigure(countedHooks, watch("'false'"))
	result := f.Expect(deploy.Failed, deploy.Apply, version("v3"), record)
	f.expectTargets(result, deploy.Restored, "v2")
	f.ExpectServing(app, "v2")

	reconfigure(countedHooks, watch("'true'"))
	record = f.Kill(rig.AtEvent("watching at 100%"), deploy.Apply, version("v3"))
	result = f.release("v3", record)
	f.expectHooks(result, "after")
	f.check(len(result.Watch) == 1 && result.Targets[0].From == "v2", result, "the rerun did not watch the release from v2")
}

func itFindsItsVersionStaged(f *fixture) {
	f.service(config.BlueGreen, countedHooks)
	f.Expect(deploy.Staged, deploy.Stage, version("v2"))
	result := f.release("v2")
	f.expectHooks(result, "after")
	f.check(!f.kind.TestURL || len(result.Smoke) == 1, result, "the smoke check did not run again")
}

func itFindsASwitchHalfDone(f *fixture) {
	names := f.threeServices("{ type: blue-green }")
	f.Expect(deploy.Staged, deploy.Stage)
	f.Expect(deploy.Released, deploy.Promote, func(request *deploy.Request) { request.Only = names[:1] })
	f.Expect(deploy.Released, deploy.Apply)
	for _, name := range names {
		f.ExpectServing(name, "v2")
	}
}

func itFindsAnotherVersionStaged(f *fixture) {
	f.service(config.BlueGreen)
	f.Traffic(20, app)
	f.Expect(deploy.Staged, deploy.Stage, version("v2"))
	if f.kind.stagesOne {
		f.ExpectRefusal(deploy.ReleaseInProgress, deploy.Apply, version("v3"))
		f.Expect(deploy.Unchanged, deploy.Abort)
	}
	f.release("v3")
	f.check(f.Served(app, "v2") == 0, nil, "the version that was staged over served")
}

func itFindsAnotherRollout(f *fixture) {
	f.World.Rollout = time.Minute
	f.service(config.Direct)
	f.Cloud.Hotfix(app, "v3", nil)
	time.Sleep(20 * time.Second)
	f.ExpectRefusal(deploy.ReleaseInProgress, deploy.Apply, version("v2"))
	f.ExpectRefusal(deploy.ReleaseInProgress, deploy.Apply, version("v1"))
}

const watchedCanary = "strategy: { watch: { for: 10s, probes: ['true'] } }"

func itFindsAnotherSplit(f *fixture) {
	f.service(config.Canary, watchedCanary)
	f.Kill(rig.AtEvent("watching at 20%"), deploy.Apply, version("v2"))
	result := f.readOnly(deploy.Refused, deploy.Apply, version("v3"))
	code := result.Refusals[0].Code
	f.check(code == deploy.TrafficSplit || f.kind.stagesOne && code == deploy.ReleaseInProgress, result, "the refusal is %s", code)
	f.Expect(deploy.Unchanged, deploy.Abort)
	f.ExpectServing(app, "v1")
}

func itIsOvertaken(f *fixture) {
	f.World.Rollout = time.Minute
	f.service(config.Direct)
	time.AfterFunc(30*time.Second, func() { f.Cloud.Hotfix(app, "v3", nil) })
	result := f.Expect(deploy.Failed, deploy.Apply, version("v2"))
	f.check(result.Targets[0].Outcome == deploy.Overtaken && len(result.Targets[0].Remedies) == 0, result, "it is not overtaken, with no remedy")
	settle()
	f.ExpectServing(app, "v3")
}

// Every step has reported success by then, so only the last read can tell.
func itIsReplacedAfterItsRollout(f *fixture) {
	f.service(config.Direct, "strategy: { watch: { for: 5m, probes: [{ uses: http, with: { url: '"+f.healthyAddress()+"' } }] } }")
	time.AfterFunc(3*time.Minute, func() { f.Cloud.Hotfix(app, "v3", nil) })
	result := f.Expect(deploy.Failed, deploy.Apply, version("v2"))
	target := result.Targets[0]
	f.check(result.Watch[0].Verdict == deploy.VerdictPass && target.Outcome == deploy.Overtaken && target.Live != "v2", result, "what replaced the release is misreported")
	f.ExpectServing(app, "v3")
}

func (f *fixture) healthyAddress() string {
	address, err := f.World.Serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	f.check(err == nil, nil, "%v", err)
	return "http://" + address
}
