package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/pace"
)

// Store keeps the record between runs. There are two: the result file, and GitHub's deployments. One value serves one run.
//
// An error of Load or Begin refuses a run that needs the record, and is a warning to any other. If it
// is deploy.Transient, the call may be repeated first. An error of End fails the run, unless it is transient.
type Store interface {
	// Load returns the baseline of the services in only, or of all if it is empty.
	// It may return more, and is nil if there is none. A run that fails early does not call it.
	Load(ctx context.Context, cfg *config.Config, only []string) (deploy.Record, error)
	// Begin is called before the first hook or write, if there is one. It keeps
	// the plan's record, which is what a rerun needs if this run is killed.
	Begin(ctx context.Context, plan *deploy.Result) error
	// End is called however the run ended.
	End(ctx context.Context, result *deploy.Result) error
}

// SharedStore is a Store that all who release to an environment use, and that has their history.
type SharedStore interface {
	Store
	deploy.PastRuns
	deploy.Holds
	// Upstream reads the record of another environment.
	Upstream(ctx context.Context, cfg *config.Config) (*deploy.Upstream, error)
	// Warnings says what the baseline that was loaded may lack.
	Warnings() []string
}

// How long a store that does not answer holds up a run.
const (
	neededPatience   = 2 * time.Minute
	optionalPatience = 15 * time.Second
)

// recordNeed is how much a run depends on the record.
type recordNeed int

const (
	// needsNothing: it takes back what it names, only shows the record, or has the user's consent.
	needsNothing recordNeed = iota
	// needsToRead: it is a rollback, which the record has to aim but must not hold up.
	needsToRead
	needsToReadAndWrite
)

func (o Options) recordNeed(cfg *config.Config) recordNeed {
	switch o.Command {
	case deploy.Abort, deploy.Undo, deploy.Traffic, deploy.Restart, deploy.Hold, deploy.Unhold, deploy.Status:
		return needsNothing
	case deploy.Drift, deploy.History:
		return needsToRead
	case deploy.Rollback:
		// Consent does not say which of several services the last release changed.
		if len(o.Only)+len(o.Set) > 0 || o.OverwriteDrift && len(cfg.Services) == 1 {
			return needsNothing
		}
		return needsToRead
	}
	if o.OverwriteDrift {
		return needsNothing
	}
	return needsToReadAndWrite
}

// loadBaseline asks every store. A BaselineFile counts alone, even if it records nothing.
func (e *execution) loadBaseline(ctx context.Context, cfg *config.Config) error {
	e.need = e.recordNeed(cfg)
	if e.Store != nil {
		if err := e.loadShared(ctx, cfg); err != nil {
			return err
		}
	}
	if e.BaselineFile == "" {
		return nil
	}
	if e.pastRuns == nil {
		e.pastRuns = e.files.history
	}
	var err error
	e.Baseline, err = e.files.Load(ctx, cfg, e.Only)
	return err
}

func (e *execution) loadShared(ctx context.Context, cfg *config.Config) error {
	needed := e.need >= needsToRead && e.BaselineFile == ""
	err := persist(ctx, needed, func(ctx context.Context) error {
		baseline, err := e.Store.Load(ctx, cfg, e.Only)
		if baseline != nil {
			e.Baseline = baseline
		}
		return err
	})
	switch {
	case err == nil:
		e.warnings = append(e.warnings, e.Store.Warnings()...)
		e.pastRuns = patientRuns{e.Options, needed, make(chan struct{}, 1)}
	case needed:
		return e.unavailable(ctx, "The record could not be read, so nothing tells a release from a hotfix", err)
	case e.Command.Has(deploy.ChangesHold): // it needs no entry, and tries for itself
	default:
		e.storeErr = err
		e.warn("The run goes on without the record: %v", err)
	}
	return nil
}

// noticeUncheckedRollback names the versions that a rollback chose with no record to say which of them are banned.
func (e *execution) noticeUncheckedRollback(result *deploy.Result) {
	if e.Command != deploy.Rollback || e.storeErr == nil || e.Baseline != nil {
		return
	}
	var chosen []string
	for _, t := range result.Targets {
		if t.To != t.From && e.Set[t.Service] == "" {
			chosen = append(chosen, t.Service+" "+t.To)
		}
	}
	if len(chosen) > 0 {
		notice := "Without the record, nothing shows whether " + strings.Join(slices.Compact(chosen), ", ") +
			" was rolled back before. Check that this is a version that you want."
		result.Notices, result.Warnings = append(result.Notices, notice), append(result.Warnings, notice)
	}
}

// adviseWithoutRecord gives a rollback that found no version to go to a way back that the outage does not stop.
func (e *execution) adviseWithoutRecord(result *deploy.Result) {
	if e.Command != deploy.Rollback || e.storeErr == nil || e.Baseline != nil {
		return
	}
	for i, refusal := range result.Refusals {
		j := slices.IndexFunc(result.Targets, func(t deploy.TargetResult) bool { return t.Address == refusal.Target })
		if refusal.Code != deploy.NoPrevious || j < 0 {
			continue
		}
		service := result.Targets[j].Service
		release := e.CommandLine(deploy.Apply, "--only", service, "--set", service+"="+cmp.Or(e.Set[service], "VERSION"), "--overwrite-drift")
		result.Refusals[i].Fix = "The record may show it. Run this again when that can be read, or release the version now: `" + release + "`."
	}
}

// stores returns the run's stores. The result file comes last, so that it tells of the other's failure.
func (e *execution) stores() []Store {
	if e.Store == nil || e.DryRun {
		return []Store{e.files}
	}
	return []Store{e.Store, e.files}
}

// beginRecord has every store keep the plan's record.
func (e *execution) beginRecord(ctx context.Context, plan *deploy.Result) error {
	needed := e.need == needsToReadAndWrite
	for _, store := range e.stores() {
		err := persist(ctx, needed, func(ctx context.Context) error { return store.Begin(ctx, plan) })
		if err != nil && needed {
			return e.unavailable(ctx, "The record could not be written, so the next run would take this release for a hotfix", err)
		} else if err != nil {
			e.warn("the start of the run was not recorded: %v", err)
		}
	}
	return nil
}

// endRecord gives every store the result. Whatever becomes of that, the outcome stands: the cloud is as it says.
func (e *execution) endRecord(ctx context.Context, result *deploy.Result) {
	ctx, cancel := context.WithTimeout(ctx, neededPatience)
	defer cancel()
	for _, store := range e.stores() {
		if err := store.End(ctx, result); deploy.IsTransient(err) {
			result.Warnings = append(result.Warnings, err.Error())
		} else if err != nil {
			result.Errors, result.ExitCode = append(result.Errors, err.Error()), deploy.ExitFailed
		}
	}
}

// unavailable refuses a run that needs the record.
func (o Options) unavailable(ctx context.Context, problem string, cause error) error {
	if ctx.Err() != nil {
		return errors.New("the run was cancelled while it waited for the record")
	}
	fix := "Mend that, and run this again."
	if deploy.IsTransient(cause) {
		fix = "Run this again when GitHub answers."
	}
	switch {
	case o.Command == deploy.Rollback:
		problem, fix = "The record could not be read, so nothing tells what the last release changed", fix+" To roll back now, name the services with --only."
	case o.Command == deploy.History:
		problem = "The history could not be read"
	case o.Command.Has(deploy.TakesConsent):
		fix += " To release without the record, pass --overwrite-drift."
	}
	return &deploy.Refusal{Code: deploy.RecordUnavailable, Problem: problem + ": " + cause.Error(), Fix: fix, Cause: cause}
}

// persist makes a call to a store. If the run needs it, it is repeated for as long as its error may pass.
func persist(ctx context.Context, needed bool, call func(context.Context) error) error {
	patience := optionalPatience
	if needed {
		patience = neededPatience
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := call(ctx)
	for wait := 5 * time.Second; needed && deploy.IsTransient(err) && pace.Sleep(ctx, wait); wait = min(2*wait, 20*time.Second) {
		if next := call(ctx); next == nil || ctx.Err() == nil { // a call that was cut short tells less than the one before
			err = next
		}
	}
	return err
}

// patientRuns is the history of Options.Store, asked by one goroutine at a time and with the patience of Load.
type patientRuns struct {
	options Options
	needed  bool
	turn    chan struct{}
}

func (p patientRuns) Find(ctx context.Context, limit int, match func(deploy.PastRun) bool) (runs []deploy.PastRun, err error) {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	err = persist(ctx, p.needed, func(ctx context.Context) (err error) {
		runs, err = p.options.Store.Find(ctx, limit, match)
		return err
	})
	if err != nil && p.needed {
		return nil, p.options.unavailable(ctx, "The history could not be read", err)
	}
	return runs, err
}
