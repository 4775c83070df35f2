package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// executor carries out a run's plans. Nothing else runs a hook or writes to the cloud.
type executor struct {
	*run
	// undoCtx ends when the grace after a cancel has run out.
	undoCtx context.Context
}

// progress is how far the executor has come with a target.
type progress struct {
	started bool    // a step of its rollout has been called
	outcome Outcome // "" until it has one
	// foundSwitched says that the platform's history confirmed plan.siblingVersion.
	foundSwitched bool
	healthyAt     time.Time // of the last verdict on its instances: a rollout's end, or a health check
	lastRead      State
	lastReadAt    time.Time                // when that read began; zero for the plan's
	writes        *writeLog                // nil until the run begins
	series        *series                  // nil if no metrics judge it
	endpoint      atomic.Pointer[Endpoint] // another service's probe may ask for it at any time
	taskTurn      chan struct{}            // held while a task uses the target
}

// execute announces the plan, and has a command carry it out.
func (r *run) execute(ctx context.Context, command func(*executor, context.Context)) {
	undoCtx, release := withGrace(ctx, r.Grace)
	defer release()
	if !r.begin(ctx) {
		return
	}
	e := &executor{run: r, undoCtx: undoCtx}
	for _, t := range r.targets() {
		t.progress.writes = e.newWriteLog(t)
	}
	command(e, ctx)
	for _, t := range r.targets() {
		if err := t.checkAnswered(); err != nil && t.outcome() != Stranded {
			t.warn("%v; see what serves with `%s`", err, r.commandLine(Status, t.service))
		}
	}
}

// eachGroup releases the groups in their order. One that fails is undone, and those that
// wait for it are skipped.
func (e *executor) eachGroup(release func(*group) error) {
	inOrder(e.groups, func(g, blocker *group) bool {
		if blocker != nil {
			e.skip(g.services, "it waits for "+blocker.services[0].Name+", which failed")
			return false
		}
		err := release(g)
		if err != nil {
			e.undoServices(g.services, err)
		}
		return err == nil
	})
}

// stageGroup takes the steps from stepStage to stepSmoke. A direct group has none.
func (e *executor) stageGroup(ctx context.Context, g *group) error {
	if !g.staged {
		return nil
	}
	targets := filter(targetsOf(g.services), doing(stepShift))
	if err := untilFirstError(ctx, targets, e.stageTarget); err != nil {
		return err
	}
	if !needsSmoke(targets) {
		return nil
	}
	if err := e.smoke(ctx, filter(g.services, func(s *service) bool { return s.has(doing(stepShift)) })); err != nil {
		return err
	}
	return e.checkStagedHealth(ctx, targets)
}

// needsSmoke reports whether a group's smoke checks run. A canary that has traffic has passed
// them, for itself and for what is written at its switch. Another staged target may have come later.
func needsSmoke(targets []*target) bool {
	staged := filter(targets, (*target).stages)
	if slices.ContainsFunc(staged, func(t *target) bool { return t.plan.situation == midCanary }) {
		targets = staged
	}
	return slices.ContainsFunc(targets, doing(stepSmoke))
}

func (e *executor) stageTarget(ctx context.Context, t *target) error {
	if t.Worker { // even a first version takes work at once, and no smoke check needs its address
		return nil
	}
	if t.state.Live == nil {
		return e.serveFirstVersion(ctx, t)
	}
	if t.plan.does(stepStage) {
		if err := e.runForward(ctx, t, "staging", t.stage); err != nil {
			return err
		}
		if t.state.Live == nil {
			return e.serveFirstVersion(ctx, t)
		}
		if t.plan.situation != resuming { // an earlier run's stage may be of any age
			t.progress.healthyAt = time.Now()
		}
	}
	if !t.plan.does(stepCheckStaged) {
		return nil
	}
	return e.checkStaged(ctx, t)
}

// stage is the driver's step. If that finds that the target has never served, there is nothing to stage beside.
func (t *target) stage(ctx context.Context) (Progress, error) {
	progress, err := t.change.Rollout.Stage(ctx)
	if !errors.Is(err, ErrNeverServed) {
		return progress, err
	}
	t.state.Live = nil
	t.plan.steps &^= stepStage | stepCheckStaged | stepCanary
	return Progress{Done: true, Warning: progress.Warning}, nil
}

// serveFirstVersion releases a target that has never served, and learns the address that it now has.
func (e *executor) serveFirstVersion(ctx context.Context, t *target) error {
	if err := e.shift(ctx, t, 100); err != nil {
		return err
	}
	state, err := e.reread(ctx, t, t.source)
	t.progress.endpoint.Store(t.liveEndpoint(state))
	return t.failStep(err)
}

func (e *executor) checkStaged(ctx context.Context, t *target) error {
	state, err := e.reread(ctx, t, t.source)
	if err != nil {
		return t.failStep(err)
	}
	want := t.change.Want.Version
	if !state.hasStaged() && t.showsOnlyWanted(state, t.wasLive) {
		return t.failStep(t.sameReleaseError())
	}
	if !state.hasStaged() || !t.matchesWish(state.Incoming) {
		return t.failStep(fmt.Errorf("%s should be staged, but the platform shows it %s, with %s live", want, state.Phase, versionName(versionOf(state.Live))))
	}
	t.progress.endpoint.Store(t.endpointAt(cmp.Or(t.TestURL, state.Incoming.URL), state.Incoming, state))
	e.emit(Event{Subject: t.Address(), Action: "staged", Detail: want})
	return nil
}

// switchGroup takes the steps from stepCanary to stepAfter.
func (e *executor) switchGroup(ctx context.Context, g *group) error {
	targets := targetsOf(g.services)
	everything := func(*service) int { return 100 }
	g.prepareJudges()
	if err := e.canary(ctx, g); err != nil {
		return err
	}
	if err := e.shiftAll(ctx, filter(targets, doing(stepShift)), everything); err != nil {
		return err
	}
	if err := e.watchAll(ctx, g.services, everything); err != nil {
		return err
	}
	if err := e.checkLiveHealth(ctx, filter(targets, doing(stepWatch))); err != nil {
		return err
	}

	// A cancel no longer undoes the release. Half of its grace is left for the last read.
	tidyCtx, release := withGrace(ctx, e.Grace/2)
	defer release()
	inParallel(filter(targets, doing(stepTidy)), func(t *target) { e.tidy(tidyCtx, t) })
	released := filter(targets, doing(stepConfirm))
	confirm := func(lastRead context.Context, t *target) error {
		err := e.confirmLive(lastRead, t)
		if err != nil && e.isGivenBack(ctx, t) {
			err = e.confirmLive(lastRead, t)
		}
		return t.failStep(err)
	}
	if err := untilFirstError(e.undoCtx, released, confirm); err != nil {
		return err
	}
	for _, t := range released {
		e.conclude(t, Released, t.progress.lastRead.detailOfLive())
	}
	inParallel(filter(g.services, (*service).hasWork), func(s *service) { e.runAfterHooks(ctx, s) })
	return nil
}

// canary takes the steps below 100%, all services together, and watches each.
func (e *executor) canary(ctx context.Context, g *group) error {
	for i := 0; ; i++ {
		services := filter(g.services, func(s *service) bool { return i < len(s.canarySteps()) && s.has(doing(stepCanary)) })
		if len(services) == 0 {
			return nil
		}
		percent := func(s *service) int { return s.canarySteps()[i] }
		pastIt := func(t *target) bool { return t.plan.does(stepCanary) && t.share() > percent(t.service) }
		services = filter(services, func(s *service) bool { return !s.has(pastIt) })
		if err := e.shiftAll(ctx, filter(targetsOf(services), doing(stepCanary)), percent); err != nil {
			return err
		}
		if err := e.watchAll(ctx, services, percent); err != nil {
			return err
		}
	}
}

func (e *executor) shiftAll(ctx context.Context, targets []*target, percent func(*service) int) error {
	if err := e.checkStagedHealth(ctx, targets); err != nil {
		return err
	}
	return untilFirstError(ctx, targets, func(ctx context.Context, t *target) error { return e.shift(ctx, t, percent(t.service)) })
}

func (e *executor) shift(ctx context.Context, t *target, percent int) error {
	// A shift says nothing of crashes from before it began.
	if t.progress.healthyAt.IsZero() || !t.mayHaveCrashed() {
		defer func() { t.progress.healthyAt = time.Now() }()
	}
	if !t.stages() {
		return e.runForward(ctx, t, "rolling out", t.shiftTo(percent))
	}
	if err := e.runForward(ctx, t, fmt.Sprintf("shifting to %d%%", percent), t.shiftTo(percent)); err != nil {
		return err
	}
	e.emit(Event{Subject: t.Address(), Action: fmt.Sprintf("serving %d%%", percent), Detail: t.change.Want.Version})
	return nil
}

func (t *target) shiftTo(percent int) poll {
	return func(ctx context.Context) (Progress, error) { return t.change.Rollout.Shift(ctx, percent) }
}

// runForward waits for a step that takes the rollout further.
func (e *executor) runForward(ctx context.Context, t *target, action string, next poll) error {
	if ctx.Err() != nil {
		return stopCause(ctx)
	}
	t.progress.started = true
	e.emit(Event{Subject: t.Address(), Action: action, Detail: t.change.Want.Version})
	return t.failStep(e.await(ctx, t, action, e.rolloutTimeout(t), next))
}

// failStep reports an error on the target that caused it, and returns the reason that the rest of its group is given.
func (t *target) failStep(err error) error {
	if err == nil || errors.Is(err, errHalted) || errors.Is(err, errCancelled) {
		return err
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		t.report.Logs = failure.Logs
	}
	t.fail(err)
	return reportedError{errors.New(t.Address() + " failed")}
}

// reportedError is a reason whose cause is in the report already.
type reportedError struct{ error }

const notTidied = "it was not tidied up, which the next run does: %v"

func (e *executor) tidy(ctx context.Context, t *target) {
	if err := e.await(ctx, t, "tidying up", e.rolloutTimeout(t), t.change.Rollout.Finish); err != nil {
		t.warn(notTidied, err)
	} else if t.plan.situation == needsTidying {
		e.conclude(t, Unchanged, "tidied up: "+t.change.Untidy)
	}
}

// confirmLive makes the last read. A target is "released" only if this read shows it.
func (e *executor) confirmLive(ctx context.Context, t *target) error {
	state, err := e.reread(ctx, t, t.source)
	overtaken := state.Incoming != nil && state.Phase != PhaseStaged && !state.Incoming.SameCode(t.change.Want)
	switch {
	case err != nil:
		return fmt.Errorf("the release could not be confirmed: %w", err)
	case !t.matchesWish(state.Live):
		return fmt.Errorf("the rollout ended, but what serves is not what was released: %s is live", versionName(versionOf(state.Live)))
	case overtaken:
		return fmt.Errorf("%w: %s is on its way", ErrOvertaken, versionName(state.Incoming.Version))
	case state.Phase == PhaseBusy:
		return fmt.Errorf("the release could not be confirmed: %s", state.Detail)
	case state.LiveFailure != "":
		return errors.New(failedSince + state.LiveFailure)
	}
	if !t.stages() { // its revision is new, and so is its address if it had never served
		endpoint := t.liveEndpoint(state)
		endpoint.RevisionURL = state.Live.OwnURL
		t.progress.endpoint.Store(endpoint)
	}
	return nil
}

// reread observes a target again. If that fails, what serves is no longer known.
func (e *executor) reread(ctx context.Context, t *target, wanted Source) (State, error) {
	t.progress.lastReadAt = time.Now()
	snapshot, err := e.observeIdle(ctx, t, wanted, e.rolloutTimeout(t))
	if err != nil {
		t.progress.lastRead = State{URL: t.state.URL}
		return State{}, err
	}
	t.progress.lastRead = snapshot.State()
	return t.progress.lastRead, nil
}

// conclude gives a target its outcome.
func (e *executor) conclude(t *target, outcome Outcome, detail string) {
	t.progress.outcome, t.report.Detail = outcome, detail
	if last := t.progress.lastRead; outcome == Restored && last.LiveFailure != "" {
		t.warn("%s is back, and has failed too: %s", versionName(versionOf(last.Live)), last.LiveFailure)
	}
	failed := outcome == Stranded || outcome == Overtaken || outcome == Restored && t.failed()
	e.emit(Event{Subject: t.Address(), Action: string(outcome), Detail: detail, Final: true, Failed: failed})
}

// outcome is where the target stands in the release.
func (t *target) outcome() Outcome {
	if t.hasWork() {
		return cmp.Or(t.progress.outcome, Planned)
	}
	return cmp.Or(t.progress.outcome, Unchanged)
}

// switchedEarlier reports whether an earlier run of this release made the wanted version live.
func (t *target) switchedEarlier() bool { return t.plan.switched || t.progress.foundSwitched }

// previousVersion is the version that the release replaces.
func (t *target) previousVersion() string {
	switch {
	case t.plan.switched:
		return t.entry.Version
	case t.progress.foundSwitched:
		return t.plan.siblingVersion
	}
	return t.liveVersion()
}
