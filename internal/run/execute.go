package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
)

// Execute runs one command. Whatever goes wrong, it returns a result. Cancelling ctx undoes a release.
func Execute(ctx context.Context, options Options) *deploy.Result {
	e, err := start(ctx, options)
	if err = errors.Join(options.validate(), err); err != nil {
		return e.finish(ctx, e.failure(err))
	}
	return e.finish(ctx, e.run(ctx))
}

// Reject ends a run that could not start, such as one with a mistyped flag, as Execute would.
func Reject(options Options, reason error) *deploy.Result {
	ctx := context.Background()
	e, _ := start(ctx, options) // the reason comes first, and may be the cause of any other
	return e.finish(ctx, e.failure(reason))
}

// execution is one run under way.
type execution struct {
	Options
	files    *resultFiles
	warnings []string
	pastRuns deploy.PastRuns // nil if no store has a history
	need     recordNeed
	storeErr error // why Store could not be read, if the run goes on without it
}

// start opens the baseline and the result file, which every ending needs.
func start(ctx context.Context, options Options) (e *execution, err error) {
	if options.Redactor == nil {
		options.Redactor = NewRedactor(options.Process.Environ, options.Vars)
	}
	e = &execution{Options: options}
	e.files, err = e.openResultFiles(ctx)
	return e, err
}

func (e *execution) run(ctx context.Context) *deploy.Result {
	if len(e.MoreConfigs) > 0 {
		return e.statusOfEach(ctx)
	}
	defer e.warnOfUnused() // once the baseline is known
	if e.Command == deploy.Init {
		return e.writeFirstConfig(ctx)
	}
	cfg, err := e.loadConfig(e.ConfigPath(), e.Environment)
	if err == nil {
		err = e.loadBaseline(ctx, cfg)
	}
	if err != nil {
		return e.failure(err)
	}
	switch e.Command {
	case deploy.Check:
		return e.check(ctx, cfg)
	case deploy.Adopt:
		return e.adopt(ctx, cfg)
	case deploy.Lock:
		return e.lock(ctx, cfg)
	}
	if e.Command.Has(deploy.ChecksTerraform) && e.checksTerraform() {
		return e.checkThenRun(ctx, cfg)
	}
	return e.runCore(ctx, e.Command, cfg)
}

func (e *execution) loadConfig(path, environment string) (*config.Config, error) {
	cfg, err := e.LoadConfig(path, environment)
	if err != nil {
		return nil, err
	}
	cfg.File = e.Process.displayPath(path)
	return cfg, nil
}

// failure is the result of a run that ended before the core could report.
func (e *execution) failure(err error) *deploy.Result {
	result := e.NewResult()
	e.fail(result, err)
	return result
}

// fail adds err, which may be nil, to a result.
func (e *execution) fail(result *deploy.Result, err error) {
	result.Fail(err)
	for i, text := range result.Errors {
		result.Errors[i] = e.Redactor.Redact(text)
	}
	for i := range result.Refusals {
		refusal := &result.Refusals[i]
		refusal.Problem, refusal.Fix = e.Redactor.Redact(refusal.Problem), e.Redactor.Redact(refusal.Fix)
	}
}

func (e *execution) warn(format string, args ...any) {
	e.warnings = append(e.warnings, fmt.Sprintf(format, args...))
}

// announce runs before the first hook or write.
func (e *execution) announce(ctx context.Context, plan *deploy.Result) {
	plan.ConfigFile = e.unusualConfig()
	if e.OnBegin != nil {
		e.OnBegin(ctx, plan)
	}
}

// describe adds to a result what the core cannot know.
func (e *execution) describe(result *deploy.Result) *deploy.Result {
	if result.Environments == nil {
		result.ConfigFile = e.unusualConfig()
	}
	result.Warnings = append(result.Warnings, e.warnings...)
	e.noticeUncheckedRollback(result)
	e.adviseWithoutRecord(result)
	for i := range result.Refusals {
		result.Refusals[i].File = e.Process.displayPath(result.Refusals[i].File)
	}
	return result
}

func (e *execution) finish(ctx context.Context, result *deploy.Result) *deploy.Result {
	e.describe(result)
	if result.Record == nil { // passing the record on lets one file serve as baseline and result of every run
		result.Record = e.files.baseline
	}
	e.files.passOn(result)
	if e.OnEnd != nil {
		e.OnEnd(result)
	}
	e.endRecord(context.WithoutCancel(ctx), result)
	return result
}
