package run

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/org/evolve-deploy/deploy"
)

// fileHistory is the history in a result file, newest first.
type fileHistory []deploy.PastRun

func (h fileHistory) Find(_ context.Context, limit int, match func(deploy.PastRun) bool) (runs []deploy.PastRun, _ error) {
	for _, run := range h {
		if len(runs) < limit && match(run) {
			run.Changes = slices.Clone(run.Changes)
			runs = append(runs, run)
		}
	}
	return runs, nil
}

// with returns the history with a run, which may be nil, in place of what it said of that run before.
func (h fileHistory) with(run *deploy.PastRun) fileHistory {
	if run == nil {
		return h
	}
	sameChange := func(a, b deploy.PastChange) bool { return a.Address == b.Address && a.To == b.To }
	others := slices.DeleteFunc(slices.Clone(h), func(other deploy.PastRun) bool {
		return other.Outcome == deploy.Unfinished && other.At.Equal(run.At) && slices.EqualFunc(other.Changes, run.Changes, sameChange)
	})
	h = append(fileHistory{*run}, others...)
	return h[:min(len(h), deploy.HistoryLength)]
}

// plannedRun is the run of a plan, as the history has it if it succeeds.
func (o Options) plannedRun(plan *deploy.Result) deploy.PastRun {
	run := deploy.PastRun{
		At: time.Now().UTC().Truncate(time.Second), Actor: o.localActor(), Command: plan.Command,
		Begun: plan.Record, Expected: plan.Expected, Reason: plan.Override, Targets: plan.TargetsWithoutEntry(),
	}
	if plan.Command == deploy.Stage {
		run.Serving = map[string]string{}
		for _, t := range plan.Targets {
			run.Serving[t.Address] = plan.Expected[t.Address].Version
		}
	}
	return run.Succeeded()
}

// localActor is who starts the run, for a store that does not know that itself.
func (o Options) localActor() deploy.Actor {
	actor := o.Actor
	actor.Name = cmp.Or(actor.Name, o.Process.Getenv("USER"), o.Process.Getenv("USERNAME"))
	return actor
}

// endedRun is a planned run as a result shows it to have ended.
func endedRun(planned deploy.PastRun, result *deploy.Result) deploy.PastRun {
	if result.ExitCode == deploy.ExitOK {
		return planned
	}
	var released []string
	for _, t := range result.Targets {
		if t.Outcome == deploy.Released {
			released = append(released, t.Address)
		}
	}
	return planned.Instead(deploy.Failed, released)
}
