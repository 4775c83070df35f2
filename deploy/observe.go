package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/expand"
	"github.com/org/evolve-deploy/internal/pace"
)

// readOnlyWait is how long a command that only reads waits for a busy platform.
const readOnlyWait = 10 * time.Second

func (r *run) status(ctx context.Context) {
	r.showHold(ctx)
	if r.observeAll(ctx) {
		r.findLastReleases(ctx)
	}
}

// observeAll reads every target, and reports whether the account is the right one.
func (r *run) observeAll(ctx context.Context) bool {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	verified := make(chan error, 1) // beside the reads, which saves a round trip
	go func() {
		err := verify(ctx, r.Provider)
		if err != nil {
			stop()
		}
		verified <- err
	}()
	inParallel(r.targets(), func(t *target) { t.fail(r.observe(reading, t)) })

	if err := <-verified; err != nil {
		// What was read, or not found, was in the wrong place.
		for _, t := range r.targets() {
			t.snapshot, t.errs, t.warnings = nil, nil, nil
			t.state, t.progress.lastRead = State{}, State{}
		}
		r.fail(withPosition(err, r.Config.Cloud.Position))
		return false
	}
	r.resolveLiveVersions()
	r.suspectLiveValues()
	return true
}

func verify(ctx context.Context, provider Provider) error {
	_, err := retry(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, provider.Verify(ctx) })
	return err
}

func (r *run) observe(ctx context.Context, t *target) (err error) {
	t.report.To = t.service.Version
	if t.source, err = r.sourceOf(t, t.likelyVersion()); err != nil {
		return err
	}
	if t.driver, err = r.Provider.Target(t.Target, t.service.Strategy); err != nil {
		return err
	}
	limit := readOnlyWait
	if r.writes {
		limit = r.timeout(t.service)
	}
	snapshot, err := r.observeIdle(ctx, t, t.source, limit)
	if err == nil && r.writes && !t.entry.Settled() {
		snapshot, err = r.observeAfterLag(ctx, t, snapshot, limit)
	}
	if err == nil && r.writes && t.firstRevisionStarting(snapshot.State()) {
		snapshot, err = r.observeWhile(ctx, t, t.source, min(limit, firstStart), t.firstRevisionStarting)
	}
	if err != nil {
		return err
	}
	t.snapshot, t.state = snapshot, snapshot.State()
	// A driver that knows a package only by its content names it when it is asked about the right version.
	if live, recorded := t.state.Live, t.entry.Version; live != nil && live.Version == "" && recorded != "" && r.liveIsAlias(ctx, t, recorded) {
		live.Version = recorded
	}
	if t.entry.servesDespiteBan(t.state) && r.Command != Rollback {
		t.warn("%s serves again, though it was rolled back: a rollback went there without the record. Leave it with `%s`", t.entry.Left, r.commandLine(Rollback, t.service))
	}
	t.report.Detail, t.progress.lastRead = t.state.Detail, t.state
	t.progress.endpoint.Store(t.liveEndpoint(t.state))
	if t.state.Phase == PhaseBusy && r.writes {
		return &Refusal{
			Code:    ReleaseInProgress,
			Problem: fmt.Sprintf("the platform was still busy with it after %s: %s", limit, t.state.Detail),
			Fix:     "Run this again when that has ended, or allow more time with --timeout.",
		}
	}
	return nil
}

// observeAfterLag reads a target again if the last write of the unfinished run in the record may not show yet.
func (r *run) observeAfterLag(ctx context.Context, t *target, snapshot Snapshot, limit time.Duration) (Snapshot, error) {
	lag := snapshot.State().WriteLag
	if lag == 0 {
		return snapshot, nil
	}
	r.emit(Event{Subject: t.Address(), Action: "waiting", Detail: "in case an interrupted run's last write is yet to show"})
	if !pace.Sleep(ctx, lag) {
		return nil, stopCause(ctx)
	}
	return r.observeIdle(ctx, t, t.source, limit)
}

// firstStart is how long a new resource's first revision gets to start, before it counts as a placeholder that cannot.
const firstStart = 2 * time.Minute

// firstRevisionStarting reports whether Terraform's first revision is still starting. If that were
// mistaken for a placeholder, a staged release would go out directly, untested.
func (t *target) firstRevisionStarting(state State) bool {
	return t.service.Strategy.Staged() && state.Live == nil && state.Phase == PhaseRolling && versionOf(state.Incoming) != t.source.Version
}

// observeIdle observes a target, waiting up to limit for a busy platform. The snapshot may still be busy.
func (r *run) observeIdle(ctx context.Context, t *target, wanted Source, limit time.Duration) (Snapshot, error) {
	return r.observeWhile(ctx, t, wanted, limit, func(state State) bool { return state.Phase == PhaseBusy })
}

func (r *run) observeWhile(ctx context.Context, t *target, wanted Source, limit time.Duration, waits func(State) bool) (Snapshot, error) {
	observe := func(ctx context.Context) (Snapshot, error) { return t.driver.Observe(ctx, wanted) }
	snapshot, err := retry(t.reading(ctx), observe)
	if err != nil || !waits(snapshot.State()) {
		return snapshot, err
	}
	err = r.await(ctx, t, "waiting", limit, func(ctx context.Context) (Progress, error) {
		fresh, err := observe(ctx)
		if err != nil {
			return Progress{}, err
		}
		snapshot = fresh
		return Progress{Done: !waits(fresh.State()), Detail: fresh.State().Detail}, nil
	})
	if errors.Is(err, errDeadline) {
		err = nil
	}
	return snapshot, err
}

// sourceOf names a version of a target, with its package's address filled in.
func (r *run) sourceOf(t *target, version string) (Source, error) {
	values := r.values(t.service, version)
	bucket, bucketErr := expand.Text(t.Code.Bucket, values)
	key, keyErr := expand.Text(t.Code.Key, values)
	url, urlErr := expand.URL(t.Code.URL, values)
	if err := errors.Join(bucketErr, keyErr, urlErr); err != nil {
		return Source{}, templateRefusal("code", err, t.Position)
	}
	return Source{Version: version, Code: config.Code{Bucket: bucket, Key: key, URL: url}}, nil
}

// observed lists the targets that could be read.
func (r *run) observed() []*target {
	return filter(r.targets(), func(t *target) bool { return t.snapshot != nil })
}

// locate checks that a source exists.
func (t *target) locate(ctx context.Context, source Source) (Artifact, error) {
	return retry(t.reading(ctx), func(ctx context.Context) (Artifact, error) { return t.snapshot.Locate(ctx, source) })
}

// checkExists looks up the image or package that the target is to run.
func (t *target) checkExists(ctx context.Context) error {
	artifact, err := t.locate(ctx, t.source)
	if err != nil {
		return err
	}
	if artifact.Unchecked != "" {
		t.warn("%s was not checked: %s", t.source.Version, artifact.Unchecked)
	}
	t.report.Digest = cmp.Or(t.report.Digest, artifact.Digest)
	return nil
}

// planChange has the driver plan a wish.
func (t *target) planChange(ctx context.Context, wish Wish) error {
	wish.ManagesEnv = t.service.ManagesEnv(t.Target)
	change, err := retry(t.reading(ctx), func(ctx context.Context) (*Plan, error) { return t.snapshot.Plan(ctx, wish) })
	t.wish, t.change = wish, change
	return err
}
