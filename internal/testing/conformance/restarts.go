package conformance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/rig"
)

const (
	oldPassword = "before-the-rotation"
	newPassword = "after-the-rotation"
)

func restartable(k Kind) bool    { return k.Restarts }
func restartsStaged(k Kind) bool { return k.Restarts && k.Stages }

var restarts = []scenario{
	{"a restart starts new instances with the rotated secret", restartable, func(f *fixture) { f.restartAfterRotation(config.Direct) }},
	{"a restart of a blue-green service moves no side", restartsStaged, func(f *fixture) { f.restartAfterRotation(config.BlueGreen) }},
	{"a restart starts new instances though no secret has changed", restartable, func(f *fixture) {
		f.releasedTwice(config.Direct)
		for range 2 {
			settle()
			began := time.Now()
			result := f.Expect(deploy.Restarted, deploy.Restart)
			f.check(!f.ExpectServing(app, "v3").Started.Before(began), result, "the old instances still serve")
		}
		f.readOnly(deploy.Unchanged, deploy.Apply, version("v3"))
	}},
	{"a restart does not bring back a version that was rolled back from", restartsStaged, func(f *fixture) {
		f.releasedTwice(config.BlueGreen)
		f.Expect(deploy.Released, deploy.Rollback)
		settle()
		f.Expect(deploy.Restarted, deploy.Restart)
		f.ExpectServing(app, "v2")
		result := f.Run(deploy.Rollback)
		f.check(f.Cloud.Inspect(app).Serving["v3"] == 0, result, "v3 serves again")
	}},
	{"a restart whose instances do not start fails, and can be run again", restartable, func(f *fixture) { f.failedRestart(config.Direct) }},
	{"a restart of a blue-green service that fails keeps the traffic where it is", restartsStaged, func(f *fixture) { f.failedRestart(config.BlueGreen) }},
	{"a killed restart is no release, and can be run again", restartable, func(f *fixture) { f.killedRestarts(config.Direct) }},
	{"a killed restart of a blue-green service stages nothing", restartsStaged, func(f *fixture) { f.killedRestarts(config.BlueGreen) }},
	{"a restart survives the loss of each reply", restartable, func(f *fixture) {
		f.releasedTwice(config.Direct)
		for n, lost := 1, true; lost; n++ {
			lost = false
			nth, began := rig.NthWrite(n), f.rotate(fmt.Sprint(newPassword, n))
			f.World.Intercept(func(call sim.Call) sim.Fault {
				if call.Write && nth(call) {
					lost = true
					return sim.LoseReply
				}
				return sim.NoFault
			})
			result := f.Run(deploy.Restart)
			f.World.Intercept(nil)
			f.expectRestarted(result, began, fmt.Sprint(newPassword, n))
		}
	}},
	{"a cancelled restart is not reported as done", restartable, func(f *fixture) {
		f.releasedTwice(config.Direct)
		rotated := f.rotate(newPassword)
		result := f.Cancel(rig.AtCall(rig.NthWrite(1), sim.NoFault), deploy.Restart)
		outcome := result.Targets[0].Outcome
		f.check(result.Outcome == deploy.Failed && (outcome == deploy.Restored || outcome == deploy.Stranded), result, "the target is %s", outcome)
		settle()
		actual := f.ExpectServing(app, "v3")
		asBefore := actual.Started.Before(rotated) || actual.Env["PASSWORD"] == oldPassword
		f.check(outcome == deploy.Stranded || asBefore, result, "it is restored, and has the new secret")
	}},
	{"a restart leaves another writer's release alone", restartable, func(f *fixture) {
		f.releasedTwice(config.Direct)
		hotfixed := false
		result := f.Expect(deploy.Failed, deploy.Restart, rig.OnEvent(func(event deploy.Event) {
			if event.Action == "restarting" && !hotfixed {
				hotfixed = true
				f.Cloud.Hotfix(app, "v1", nil)
				settle()
			}
		}))
		f.check(result.Targets[0].Outcome == deploy.Overtaken && result.Targets[0].Live != "v3", result, "the target is not overtaken")
		settle()
		f.ExpectServing(app, "v1")
	}},
	{"a restart does not release what Terraform has changed", restartsStaged, func(f *fixture) {
		f.releasedTwice(config.BlueGreen)
		f.Cloud.Resize(app, 2)
		settle()
		result := f.Run(deploy.Restart)
		f.check(result.Outcome == deploy.Refused || result.Outcome == deploy.Restarted, result, "the restart is %s", result.Outcome)
		f.check(f.Cloud.Inspect(app).Size == 1, result, "the new size serves, untested")
	}},
	{"a restart is refused during a stage and a split", restartsStaged, func(f *fixture) {
		f.service(config.Canary, watchedCanary)
		f.Expect(deploy.Staged, deploy.Stage, version("v2"))
		f.ExpectRefusal(deploy.ReleaseInProgress, deploy.Restart)
		f.Kill(rig.AtEvent("watching at 20%"), deploy.Promote, version("v2"))
		settle()
		f.ExpectRefusal(deploy.TrafficSplit, deploy.Restart)
	}},
	{"a restart of a job writes nothing", func(k Kind) bool { return k.Job }, func(f *fixture) {
		f.service(config.Direct)
		result := f.readOnly(deploy.Unchanged, deploy.Restart)
		f.check(strings.Contains(result.Targets[0].Detail, "nothing to restart"), result, "the report gives no reason")
	}},
	{"a restart is refused where there is none", func(k Kind) bool { return !k.Job && !k.Restarts }, func(f *fixture) {
		f.service(config.Direct)
		f.ExpectRefusal(deploy.Unsupported, deploy.Restart)
	}},
}

// releasedTwice releases v2 and then v3, with a secret. The config stays on v1.
func (f *fixture) releasedTwice(strategy config.StrategyType) (baseline rig.Option) {
	f.service(strategy, f.env(`PASSWORD: "${secret:password}", LEVEL: info`))
	f.Cloud.PutSecret("password", oldPassword)
	settle()
	baseline = rig.Baseline(f.release("v3", rig.Baseline(f.release("v2"))))
	time.Sleep(time.Hour) // past any bake
	return baseline
}

func (f *fixture) rotate(password string) time.Time {
	f.Cloud.PutSecret("password", password)
	settle()
	return time.Now()
}

func (f *fixture) expectRestarted(result *deploy.Result, since time.Time, password string) sim.Actual {
	f.T.Helper()
	f.check(result.Outcome == deploy.Restarted && result.ExitCode == deploy.ExitOK, result, "the restart is %s", result.Outcome)
	f.expectTargets(result, deploy.Restarted, "v3")
	actual := f.ExpectServing(app, "v3")
	f.check(!actual.Started.Before(since), result, "instances from before the rotation still serve")
	f.check(!f.kind.Env || actual.Env["PASSWORD"] == password && actual.Env["LEVEL"] == "info", result, "the variables are %v", actual.Env)
	f.check(!strings.Contains(f.Describe(result), password), result, "the secret is shown")
	return actual
}

// expectRollbackToV2 uses no record where the platform has a history of its own.
func (f *fixture) expectRollbackToV2(strategy config.StrategyType, baseline rig.Option) {
	f.T.Helper()
	if f.kind.History || strategy != config.Direct {
		f.expectRollbackPlan("v2")
	}
	f.expectRollbackPlan("v2", baseline)
}

func (f *fixture) expectRollbackPlan(to string, options ...rig.Option) {
	f.T.Helper()
	plan := f.readOnly(deploy.Planned, deploy.Rollback, append(options, dryRun)...)
	f.check(plan.Targets[0].To == to, plan, "a rollback would go to %s, not %s", plan.Targets[0].To, to)
}

func sidesOf(result *deploy.Result) map[string]string {
	sides := map[string]string{}
	for _, side := range result.Targets[0].Sides {
		sides[side.Label] = fmt.Sprint(side.Version, " at ", side.Percent)
	}
	return sides
}

func (f *fixture) restartAfterRotation(strategy config.StrategyType) {
	baseline := f.releasedTwice(strategy)
	rotated := f.rotate(newPassword)
	before, sides := f.Cloud.Inspect(app), sidesOf(f.Run(deploy.Status))
	result := f.Run(deploy.Restart, baseline)
	after := f.expectRestarted(result, rotated, newPassword)
	f.check(after.Terraform == before.Terraform, result, "Terraform sees a change:\n%s\n%s", before.Terraform, after.Terraform)
	f.check(maps.Equal(sidesOf(result), sides), result, "the sides were %v", sides)
	f.check(result.Record == nil, result, "the restart has a record")
	f.readOnly(deploy.Unchanged, deploy.Drift, baseline)
	f.readOnly(deploy.Unchanged, deploy.Apply, baseline, version("v3"))
	f.expectRollbackToV2(strategy, baseline)
	f.Expect(deploy.Released, deploy.Rollback, baseline)
	f.ExpectServing(app, "v2")
}

func (f *fixture) failedRestart(strategy config.StrategyType) {
	baseline := f.releasedTwice(strategy)
	rotated := f.rotate(newPassword)
	f.World.FailStarts(app, true)
	result := f.Expect(deploy.Failed, deploy.Restart, baseline)
	switch target, actual := result.Targets[0], f.Cloud.Inspect(app); target.Outcome {
	case deploy.Restored:
		f.check(actual.Serving["v3"] == 100 && actual.Started.Before(rotated), result, "it is restored, and is %+v", actual)
	case deploy.Stranded:
		f.check(slices.ContainsFunc(target.Remedies, func(c string) bool { return strings.Contains(c, " restart ") }), result, "there is no remedy")
	default:
		f.check(false, result, "the target is %s", target.Outcome)
	}
	f.World.FailStarts(app, false)
	rotated = f.rotate(newPassword + "-mended")
	f.expectRestarted(f.Run(deploy.Restart, baseline), rotated, newPassword+"-mended")
	f.expectRollbackToV2(strategy, baseline)
}

// killedRestarts kills a restart after each of its writes in turn.
func (f *fixture) killedRestarts(strategy config.StrategyType) {
	baseline := f.releasedTwice(strategy)
	for n, killed := 1, true; killed; n++ {
		password := fmt.Sprint(newPassword, n)
		rotated := f.rotate(password)
		_, killed = f.TryKill(rig.AfterCall(rig.NthWrite(n)), deploy.Restart, baseline)
		settle()
		status := f.Run(deploy.Status)
		f.check(status.Targets[0].Live == "v3" && status.Targets[0].Incoming == "", status, "write %d left something on its way", n)
		f.readOnly(deploy.Unchanged, deploy.Drift, baseline)
		f.expectRollbackToV2(strategy, baseline)
		f.expectRestarted(f.Run(deploy.Restart, baseline), rotated, password)
		f.expectRollbackToV2(strategy, baseline)
	}
}
