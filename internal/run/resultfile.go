package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/files"
	"github.com/org/evolve-deploy/internal/render"
)

const maxBaselineSize = 64 << 20

// resultFiles is the Store of --baseline and --result. Either may be missing, and they may be one file.
type resultFiles struct {
	options  Options
	baseline deploy.Record
	path     string // of the result; "" if it is not to be written
	// stream and send are set instead of path if the result goes to a stream, which gets the final one alone.
	stream io.Writer
	send   func(data []byte) error
	begun  deploy.Record // what Begin has stored

	history fileHistory      // the baseline's
	planned *deploy.PastRun  // this run, once it has begun
	holds   []deploy.PastRun // the baseline's
	newHold *deploy.PastRun  // set while hold or unhold writes
}

// openResultFiles reads the baseline and checks that the result can be written. Even with
// an error, the store does what it still can, so that a run that fails leaves a result.
func (e *execution) openResultFiles(ctx context.Context) (*resultFiles, error) {
	files := &resultFiles{options: e.Options}
	var err error
	if e.BaselineFile != "" {
		err = e.readBaseline(files)
	}
	holdsBadBaseline := err != nil && e.renewsBaseline()
	if e.ResultFile == "" || holdsBadBaseline || e.isConfig(e.ResultFile) {
		return files, err // a failure must not replace what the file holds
	}
	if out := e.Process.streamAt(e.path(e.ResultFile)); out != nil {
		files.stream, files.send = out, func(data []byte) error { return e.send(ctx, out, data) }
		return files, err
	}
	if failure := e.prepareResultFile(); failure != nil {
		return files, errors.Join(err, fmt.Errorf("cannot write the result to %s: %w", e.ResultFile, failure))
	}
	files.path = e.path(e.ResultFile)
	return files, err
}

func (f *resultFiles) Load(context.Context, *config.Config, []string) (deploy.Record, error) {
	return f.baseline, nil
}

// Begin leaves a result that stays true if the process is killed.
func (f *resultFiles) Begin(_ context.Context, plan *deploy.Result) (err error) {
	unfinished := *plan
	unfinished.Outcome, unfinished.ExitCode = deploy.Failed, deploy.ExitFailed
	unfinished.Errors = append(slices.Clone(plan.Errors), "the run began and has not reported its end; if it was killed, run it again")
	planned := f.options.plannedRun(plan)
	run := new(planned.Instead(deploy.Unfinished, nil))
	switch {
	case f.options.KeepUnfinished != nil:
		unfinished.History, unfinished.Holds = f.history.with(run), f.holds
		err = f.options.KeepUnfinished(&unfinished)
	case f.send != nil:
		return f.explain(checkDevice(f.stream))
	default:
		err = f.write(unfinished, run)
	}
	if err == nil {
		f.begun, f.planned = plan.Record, &planned
	}
	return err
}

func (f *resultFiles) End(_ context.Context, result *deploy.Result) error {
	return f.write(*result, f.ownRun(result))
}

// ownRun is this run as a result shows it to have ended, or nil if it never began.
func (f *resultFiles) ownRun(result *deploy.Result) *deploy.PastRun {
	if f.planned == nil {
		return nil
	}
	return new(endedRun(*f.planned, result))
}

// passOn adds the history and the holds to a result that the caller keeps as the next run's baseline.
func (f *resultFiles) passOn(result *deploy.Result) {
	if f.options.KeepUnfinished == nil {
		return
	}
	result.Holds = f.holds
	// The report of a hold lists the history, which must then be that hold alone.
	if result.Command != deploy.History && !result.Command.Has(deploy.ChangesHold) {
		result.History = f.history.with(f.ownRun(result))
	}
}

// write stores a result. One that passes on a baseline passes on its history too, with run if that is not nil.
func (f *resultFiles) write(result deploy.Result, run *deploy.PastRun) (err error) {
	if f.options.renewsBaseline() || f.options.BaselineFile != "" && result.Command != deploy.History {
		result.History = f.history.with(run)
	}
	result.Holds = f.holds
	switch {
	case f.send != nil:
		err = f.send(render.JSON(&result))
	case f.path == "":
	case f.options.renewsBaseline():
		err = files.Exclusively(f.path, func() error { return f.replace(f.withOtherRuns(result, run)) })
	default:
		err = f.replace(&result)
	}
	return f.explain(err)
}

func (f *resultFiles) explain(err error) error {
	if err != nil {
		return fmt.Errorf("cannot write the result to %s: %w", f.options.ResultFile, err)
	}
	return nil
}

func (f *resultFiles) replace(result *deploy.Result) error {
	err := replaceFile(f.path, render.JSON(result))
	if err == nil {
		f.options.wrote(f.path)
	}
	return err
}

// withOtherRuns adds to a result's record and history what other runs have stored in the file since it was read.
func (f *resultFiles) withOtherRuns(result deploy.Result, run *deploy.PastRun) *deploy.Result {
	stored, err := readResult(f.path)
	if err != nil || stored.Environment != result.Environment {
		return &result
	}
	result.Holds = withHold(stored.Holds, f.newHold)
	if stored.Baseline() != nil {
		result.Record = deploy.RecordUpdate{Loaded: f.baseline, Begun: f.begun, Ended: result.Record, Live: result.LiveVersions()}.Onto(stored.Baseline())
		result.History = fileHistory(stored.History).with(run)
	}
	return &result
}

func (o Options) prepareResultFile() error {
	if o.Dir != "" && !isDir(o.Process.Path(o.Dir)) {
		return errors.New("--dir is not a folder")
	}
	path := o.path(o.ResultFile)
	if err := o.makeParents(path); err != nil {
		return err
	}
	return checkReplaceable(path)
}

func (e *execution) readBaseline(into *resultFiles) error {
	earlier, err := readResult(e.path(e.BaselineFile))
	switch {
	case errors.Is(err, fs.ErrNotExist) && e.renewsBaseline():
		e.warn("the baseline %s does not exist yet; this run starts it", e.BaselineFile)
		return nil
	case err != nil:
		return fmt.Errorf("cannot use the baseline %s: %w", e.BaselineFile, err)
	case earlier.Environment != e.EnvironmentName():
		return fmt.Errorf("the baseline %s is of the environment %q, not %q: give the --result of the last release to %[3]s",
			e.BaselineFile, earlier.Environment, e.EnvironmentName())
	}
	into.baseline, into.history, into.holds = earlier.Baseline(), earlier.History, earlier.Holds
	if into.baseline == nil && into.holds == nil {
		e.warn("the baseline %s records no release, so it was not used", e.BaselineFile)
	}
	return nil
}

// renewsBaseline reports whether the run's result replaces the file that is its baseline.
func (o Options) renewsBaseline() bool {
	return sameFile(o.path(o.BaselineFile), o.path(o.ResultFile))
}

func readResult(path string) (*deploy.Result, error) {
	data, err := files.ReadAtMost(path, maxBaselineSize+1)
	if err != nil {
		return nil, err
	}
	if len(data) > maxBaselineSize {
		return nil, &deploy.Refusal{
			Code:    deploy.TooLarge,
			Problem: fmt.Sprintf("the baseline is over %d MiB, which no result is", maxBaselineSize>>20),
			Fix:     "Give the file that --result wrote.",
		}
	}
	if data, err = config.DecodeText(data); err != nil {
		return nil, err
	}
	// The schema comes first, since another one may give the same names other types.
	var head struct {
		Schema json.RawMessage `json:"schema"`
	}
	if json.Unmarshal(data, &head) != nil || head.Schema == nil {
		return nil, errors.New("it is not a result; give the JSON that --result wrote")
	}
	if schema := string(head.Schema); schema != fmt.Sprint(deploy.Schema) {
		return nil, fmt.Errorf("it has schema %.20s, and this version reads schema %d; use the version of evolve-deploy that wrote it", schema, deploy.Schema)
	}
	var result struct {
		deploy.Result
		Config json.RawMessage `json:"config"` // it is written for people, and cannot be read back
	}
	if err := json.Unmarshal(data, &result); err != nil {
		return nil, fmt.Errorf("it is not a valid result: %w", err)
	}
	return &result.Result, nil
}
