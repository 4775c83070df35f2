package run

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/org/evolve-deploy/deploy"
)

// applyPolicy gives a request what the policy's rules read.
func (e *execution) applyPolicy(request *deploy.Request) {
	request.Reason, request.OverridePolicy, request.Pull = e.Reason, e.OverridePolicy, e.Pull
	if e.Policy != nil {
		request.Config.Policy = *e.Policy
	}
	if e.Store != nil {
		request.ReadUpstream = e.readUpstream
	}
	keptInFile := e.BaselineFile != "" && (e.files.path != "" || !e.Command.Has(deploy.ChangesHold))
	if e.Store != nil || keptInFile {
		request.Holds = storedHolds{e}
	}
}

// readUpstream reads the record of the environment whose config lies beside the run's. It needs none of its credentials.
func (e *execution) readUpstream(ctx context.Context, environment string) (upstream *deploy.Upstream, err error) {
	cfg, err := e.loadConfig(configIn(filepath.Dir(e.ConfigPath()), environment), "")
	if err = cmp.Or(err, e.storeErr); err != nil {
		return nil, err
	}
	err = persist(ctx, true, func(ctx context.Context) (err error) {
		upstream, err = e.Store.Upstream(ctx, cfg)
		return err
	})
	return upstream, err
}

// storedHolds is the holds of the shared store and of the result file as one. The newest hold or unhold in either counts.
type storedHolds struct{ *execution }

func (h storedHolds) Recent(ctx context.Context, limit int) (runs []deploy.PastRun, err error) {
	switch {
	case h.Store == nil:
	case h.storeErr != nil: // it has been waited for once
		err = h.storeErr
	default:
		needed := h.need >= needsToRead || h.Command.Has(deploy.ChangesHold)
		err = persist(ctx, needed, func(ctx context.Context) (err error) {
			runs, err = h.Store.Recent(ctx, limit)
			return err
		})
	}
	inFile := slices.DeleteFunc(h.files.currentHolds(), func(run deploy.PastRun) bool {
		return slices.ContainsFunc(runs, func(other deploy.PastRun) bool { return other.At.Equal(run.At) && other.Command == run.Command })
	})
	runs = deploy.NewestFirst(runs, inFile)
	return runs[:min(len(runs), limit)], err
}

func (h storedHolds) Add(ctx context.Context, run deploy.PastRun) (err error) {
	if h.Store != nil {
		err = persist(ctx, true, func(ctx context.Context) error { return h.Store.Add(ctx, run) })
	}
	if err != nil || h.BaselineFile == "" {
		return err
	}
	run.Actor = h.localActor()
	return h.files.addHold(run)
}

// currentHolds reads the baseline's holds again, since one may have been added while the run planned.
func (f *resultFiles) currentHolds() []deploy.PastRun {
	if stored, err := readResult(f.options.path(f.options.BaselineFile)); err == nil && stored.Environment == f.options.EnvironmentName() {
		f.holds = stored.Holds
	}
	return slices.Clone(f.holds)
}

func (f *resultFiles) addHold(run deploy.PastRun) error {
	result := f.options.NewResult()
	result.Record = f.baseline
	before := f.holds
	f.holds, f.newHold = withHold(before, &run), &run
	err := f.write(*result, nil)
	if f.newHold = nil; err != nil {
		f.holds = before
	}
	return err
}

// withHold returns a file's holds with a newer one, which may be nil.
func withHold(holds []deploy.PastRun, run *deploy.PastRun) []deploy.PastRun {
	if run == nil {
		return holds
	}
	return append([]deploy.PastRun{*run}, holds[:min(len(holds), deploy.HistoryLength-1)]...)
}
