package action

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/github"
	"github.com/org/evolve-deploy/internal/pace"
	"github.com/org/evolve-deploy/internal/render"
	"github.com/org/evolve-deploy/internal/run"
)

// PostProgram is the name under which the binary is the post step. A name tells the two
// apart where saved state could not: a main step that died at once has saved none.
const PostProgram = "evolve-deploy-post"

// GitHub ends a cancelled job after five minutes. These leave time to report.
const (
	mainStepWait = 30 * time.Second
	postUndoTime = 3 * time.Minute
	// lateWriteWait is how long the post step looks out for a write that got no answer.
	lateWriteWait = time.Minute
	lateWritePoll = 5 * time.Second
)

// Post finishes what a cancelled or killed main step left: its undo, its deployment and its
// report. After a run that ended by itself, such as a stage, it changes nothing in the cloud.
func Post(ctx context.Context, process run.Process) int {
	dir := journalOf(process)
	if dir == "" {
		return deploy.ExitOK
	}
	r := &release{journal: &journal{dir: dir, workspace: workspaceOf(process)}}
	err := r.journal.open()
	if err == nil {
		defer r.journal.close()
		r.journal.awaitMain(ctx, mainStepWait)
		r.progress, err = r.journal.load()
	}
	r.step = r.Inputs.newStep(process)
	defer r.close()
	r.noteFailure("cannot tell how the main step ended; if it was cancelled, run it again", err)
	if err != nil || !r.began() {
		return deploy.ExitOK
	}
	return r.finish(ctx)
}

func journalOf(process run.Process) string { return process.Getenv("STATE_" + journalState) }

func (r *release) finish(ctx context.Context) int {
	released, handledLater := r.journal.released(), r.journal.handledLater(r.Store.Deployment.Place)
	unfinished := r.unfinished(released)
	result := cmp.Or(r.Result, resultOfKilled(r.Plan, released))
	undo := without(unfinished, handledLater)
	if len(undo) < len(unfinished) {
		r.notes = append(r.notes, "What a later step of the job has dealt with was left alone.")
	}
	if len(undo) > 0 {
		r.undoUntilKnown(ctx, result, undo)
		r.offerRemedies(result)
	}

	if r.Store.State == github.Begun {
		r.Store.Client, r.Store.Addresses = r.records, without(r.Store.Addresses, handledLater) // the later step's record is the newer
		r.tryGitHub(context.WithoutCancel(ctx), func(ctx context.Context) error { return r.Store.End(ctx, result) })
	}
	if r.Result == nil || r.Cancelled { // the runner does not read a summary that is written after it gave up on the step
		r.summarise(result)
		defer r.chownHookFiles()
	}
	if superseded := len(undo) == 0 && len(handledLater) > 0; !r.Reported && !superseded {
		r.conversation = r.Conversation
		r.reportOnPull(ctx, result, r.began())
	}
	if len(undo) > 0 && len(addressesWith(result.Targets, deploy.Stranded)) > 0 {
		return deploy.ExitFailed
	}
	return deploy.ExitOK
}

// resultOfKilled is the result of a run that gave none, before its undo.
func resultOfKilled(plan *deploy.Result, released []string) *deploy.Result {
	result := *plan
	result.Targets = slices.Clone(plan.Targets)
	for i := range result.Targets {
		if t := &result.Targets[i]; slices.Contains(released, t.Address) {
			t.Outcome, t.Live = deploy.Released, t.To
			if plan.Command == deploy.Restart {
				t.Outcome = deploy.Restarted
			}
		} else if t.Outcome == deploy.Planned {
			t.Outcome, t.Live, t.Detail = deploy.Skipped, "", "its step was killed"
		}
	}
	result.Fail(errors.New("the step was cancelled or killed before it had ended"))
	return &result
}

// undoUntilKnown undoes these addresses, and again while a write that got no answer may yet take effect.
func (r *release) undoUntilKnown(ctx context.Context, result *deploy.Result, addresses []string) {
	ctx, cancel := context.WithTimeout(ctx, postUndoTime)
	defer cancel()
	for deadline := time.Now().Add(lateWriteWait); ; {
		mergeUndo(result, r.undo(ctx, result, addresses), addresses)
		answered := slices.DeleteFunc(slices.Clone(result.Targets), func(t deploy.TargetResult) bool { return len(t.Unanswered) > 0 })
		addresses = without(addresses, addressesWith(answered))
		if len(addresses) == 0 || time.Now().After(deadline) || !pace.Sleep(ctx, lateWritePoll) {
			return
		}
	}
}

// undo undoes these addresses and no others, whatever else the record has pending.
func (r *release) undo(ctx context.Context, result *deploy.Result, addresses []string) *deploy.Result {
	progress := render.NewLog(r.runner)
	defer progress.Close()
	options := run.Options{
		Process: r.options.Process, Command: deploy.Undo, Environment: result.Environment,
		Dir: r.journal.path(copiesName), Config: r.journal.copyOf(r.Inputs.Config),
		Vars: r.options.Vars, Workers: r.options.Workers, Timeout: r.options.Timeout, Grace: time.Second,
		Federation: r.options.Federation, MachineIdentity: r.options.MachineIdentity,
		Baseline: deploy.Record{}, Redactor: r.redactor, OnEvent: progress.Event,
	}
	if result.Command == deploy.Abort { // it is an undo itself, and has nothing pending
		options.Command = deploy.Abort
	}
	for _, target := range result.Targets {
		if slices.Contains(addresses, target.Address) {
			options.Only, options.Baseline[target.Address] = append(options.Only, target.Service), r.Plan.Record[target.Address]
		}
	}
	return run.Execute(ctx, options)
}

// offerRemedies gives each stranded target that has none the commands that mend it.
// Those of the undo itself will not do, since they name the journal's copy of the config.
func (r *release) offerRemedies(result *deploy.Result) {
	options := r.options
	options.Environment, options.Vars = result.Environment, r.Inputs.varsOfRemedy(r.runner.GetInput)
	for i := range result.Targets {
		t := &result.Targets[i]
		if t.Outcome != deploy.Stranded || len(t.Remedies) > 0 {
			continue
		}
		if t.Strategy != string(config.Direct) && t.From != "" {
			t.Remedies = append(t.Remedies, options.CommandLine(deploy.Abort, "--only", t.Service))
		}
		t.Remedies = append(t.Remedies, options.CommandLine(deploy.Apply, "--only", t.Service, "--set", t.Service+"="+cmp.Or(t.From, "VERSION"), "--overwrite-drift"))
	}
}

// mergeUndo brings a run's result up to date with what the undo of some addresses last read.
func mergeUndo(result, undo *deploy.Result, addresses []string) {
	result.CheckedAt = undo.CheckedAt
	// What the main step said of these targets is out of date.
	result.Errors = slices.DeleteFunc(slices.Clone(result.Errors), func(text string) bool {
		return slices.ContainsFunc(addresses, func(address string) bool { return strings.HasPrefix(text, address+": ") })
	})
	result.Errors = append(result.Errors, undo.Errors...)
	for _, refusal := range undo.Refusals {
		result.Errors = append(result.Errors, refusal.Error())
	}
	result.Warnings = slices.Concat(result.Warnings, without(undo.Warnings, result.Warnings))
	result.Record = maps.Clone(result.Record)
	for i := range result.Targets {
		t := &result.Targets[i]
		if !slices.Contains(addresses, t.Address) {
			continue
		}
		now := deploy.TargetResult{Outcome: deploy.Skipped}
		if j := slices.IndexFunc(undo.Targets, func(other deploy.TargetResult) bool { return other.Address == t.Address }); j >= 0 {
			now = undo.Targets[j]
		}
		entry, recorded := undo.Record[t.Address]
		mergeTarget(t, now, recorded && entry.Settled())
		if recorded && result.Record != nil && len(t.Unanswered) == 0 {
			result.Record[t.Address] = entry
		}
	}
}

// mergeTarget gives a target the outcome of its undo. settled says that the record has nothing pending for it.
func mergeTarget(t *deploy.TargetResult, now deploy.TargetResult, settled bool) {
	// The read before showed nothing to undo, and this one did: so the write has taken effect, and cannot do so later.
	if t.Live == t.From && t.Incoming == "" && t.Phase == deploy.PhaseSteady && now.Outcome == deploy.Restored {
		t.Unanswered = nil
	}
	t.Unanswered = append(t.Unanswered, now.Unanswered...)
	t.Live, t.Incoming, t.Phase, t.Sides, t.URL, t.Until = now.Live, now.Incoming, now.Phase, now.Sides, now.URL, now.Until
	detail := cmp.Or(now.Detail, "the post step could not undo it")
	// An abort that could not plan leaves its targets unchanged too, and their entries were settled all along.
	isGone := now.Incoming == "" && (now.Live != t.To || t.To == t.From)
	switch isBack := now.Outcome == deploy.Restored || now.Outcome == deploy.Unchanged && settled && isGone; {
	case now.Outcome == deploy.Overtaken:
		t.Outcome, t.Detail, t.Remedies = now.Outcome, now.Detail, nil
		return
	case now.Outcome == deploy.Unchanged && !settled && otherWritersVersion(*t) != "":
		t.Outcome, t.Remedies = deploy.Overtaken, nil // a remedy would revert that writer's release
		t.Detail = "the run was cancelled; another writer has released " + otherWritersVersion(*t) + " since, which was left alone"
		return
	case isBack && len(t.Unanswered) == 0:
		t.Outcome, t.Detail, t.Remedies = deploy.Restored, "the run was cancelled", nil
		return
	case isBack:
		detail = strings.Join(t.Unanswered, " and ") + " got no answer, so it is unknown whether that will still take effect"
	}
	t.Outcome, t.Detail = deploy.Stranded, detail
}

// otherWritersVersion is a version that serves or is on its way, and that the run neither found nor wanted; or "".
func otherWritersVersion(t deploy.TargetResult) string {
	version := t.Live
	if t.Phase != deploy.PhaseStaged {
		version = cmp.Or(t.Incoming, t.Live)
	}
	if version == t.From || version == t.To {
		return ""
	}
	return version
}
