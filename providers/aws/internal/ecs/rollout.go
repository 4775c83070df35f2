package ecs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/org/evolve-deploy/deploy"
)

// state is where a rollout stands. Stage, Shift and Undo each switch on it.
type state int

const (
	// A new deployment goes through these three in order.
	unregistered state = iota // nothing has been written
	registered                // the task definition exists, and the service is untouched
	sent                      // UpdateService may have taken effect, even if its reply was lost

	overwrote // UpdateService replaced a deployment that another writer had just started

	// Plan chooses these, and they never change.
	resumed     // an earlier run started the deployment
	alreadyLive // the wanted version serves
	repairing   // it serves, but the service still names a deployment that failed
	endingBake  // it is the version before the live one, and a bake has kept its tasks running
)

// rollout implements deploy.Rollout.
type rollout struct {
	*target
	planned     *serviceStatus
	previous    *definition // what served when planning; nil if nothing did
	want        release
	predecessor string  // for want's metadata
	staged      bool    // the deployment pauses before traffic moves
	pattern     pattern // if staged

	state       state
	registered  *definition // want, once ECS has it
	tracker     *tracker
	restoration restoration
	displacedAt time.Time // when it found that another run had replaced its version, which served by then
	overwritten string    // in overwrote: the other writer's task definition
	rollback    *rollback // in repairing and endingBake: what Shift does
	undo        *rollback // once Undo has begun
}

var (
	done  = deploy.Progress{Done: true}
	again = deploy.Progress{Again: true}
)

func waiting(detail string) deploy.Progress { return deploy.Progress{Detail: detail} }

func (r *rollout) Stage(ctx context.Context) (deploy.Progress, error) {
	switch r.state {
	case alreadyLive, repairing, endingBake:
		return done, nil // the wanted tasks run already
	default:
		return r.deploy(ctx, func(s *service) (deploy.Progress, error) { return r.awaitPause(ctx, s) })
	}
}

func (r *rollout) Shift(ctx context.Context, percent int) (deploy.Progress, error) {
	switch r.state {
	case alreadyLive:
		return done, nil
	case repairing, endingBake:
		return r.rollback.step(ctx)
	default:
		return r.deploy(ctx, func(s *service) (deploy.Progress, error) {
			if r.mayBeGivenBack(ctx, s) {
				return waiting("waiting in case another run's write came late, and that run gives the service back"), nil
			}
			return r.tracker.shift(ctx, s, percent)
		})
	}
}

func (r *rollout) Undo(ctx context.Context) (deploy.Progress, error) {
	switch r.state {
	case sent, resumed:
		return r.undoTo(ctx, r.tracker, r.previous)
	case overwrote:
		theirs, err := r.definition(ctx, r.overwritten)
		if err != nil {
			return deploy.Progress{}, err
		}
		if progress, err := r.undoTo(ctx, r.tracker, theirs); !progress.Done {
			return progress, err
		}
		return deploy.Progress{}, deploy.ErrOvertaken
	case repairing:
		return r.rollback.step(ctx) // the repair itself leads to what was live
	case endingBake:
		if r.rollback.wrote {
			return r.undoTo(ctx, r.rollback.to, r.previous)
		}
	}
	return done, nil // the service is untouched
}

// Finish restores the settings that this run, or an earlier one, overrode.
func (r *rollout) Finish(ctx context.Context) (deploy.Progress, error) {
	overridden := r.restoration.own != override{} || r.planned.settings.overridden() || r.planned.settings.mayBeInterim()
	if !overridden || r.state == endingBake { // a rollback restores them itself
		return done, nil
	}
	s, err := r.readService(ctx)
	if err != nil {
		return deploy.Progress{}, err
	}
	if s.primary.definition != r.tracker.definition {
		return done, r.restoration.unlessInUse(ctx, s)
	}
	if s.primary.id == r.tracker.revisionID {
		return r.restoration.step(ctx, s)
	}
	if err := r.restoration.write(ctx, s); err != nil && !errors.Is(err, errNotAtRest) {
		return done, err
	}
	// Terraform has deployed the same definition again. If that inherited our pause, nobody else will continue it.
	st, err := r.assess(ctx, s)
	switch {
	case err != nil:
		return done, err
	case st.phase == deploy.PhaseSteady && s.settings.mayBeInterim():
		return r.restoration.step(ctx, s)
	case st.phase == deploy.PhaseSteady:
		return done, nil
	case st.deploysPrimary() && !st.deployment.settings().overridden():
		return done, nil
	}
	terraforms := *r.tracker
	terraforms.adopt(s.primary)
	return terraforms.shift(ctx, s, 100)
}

// deploy makes the next write that starts the deployment. Once ECS shows the deployment, it calls follow instead.
func (r *rollout) deploy(ctx context.Context, follow func(*service) (deploy.Progress, error)) (deploy.Progress, error) {
	if r.state == unregistered {
		return again, r.registerWant(ctx, r.planned.service)
	}
	return r.tracker.poll(ctx, func(s *service) (deploy.Progress, error) {
		if r.tracker.started(s) {
			return follow(s)
		}
		if busy, err := r.checkConcurrent(ctx, s); err != nil || busy != "" {
			return waiting(busy), err
		}
		return r.start(ctx, s)
	})
}

// checkConcurrent waits for a deployment that Terraform has started since the plan, and fails on another version's.
func (r *rollout) checkConcurrent(ctx context.Context, s *service) (busy string, err error) {
	switch planned := r.planned.primary; {
	case s.primary.id == planned.id:
		return "", nil
	case s.primary.definition != planned.definition:
		return "", overtaken(s)
	}
	st, err := r.assess(ctx, s)
	if err == nil && (st.phase == deploy.PhaseBusy || st.incoming != nil) {
		busy = "waiting for another deployment: " + st.detail
	}
	return busy, err
}

func (r *rollout) start(ctx context.Context, s *service) (deploy.Progress, error) {
	wanted, needed, err := r.settingsFor(ctx, s)
	switch {
	case err != nil:
		return deploy.Progress{}, err
	case needed != r.registered.metadata.override: // Terraform has changed the settings that the tags say to restore
		return again, r.registerWant(ctx, s)
	}
	r.restoration.own = needed
	updated, err := r.tracker.start(ctx, s, r.registered, wanted)
	if r.tracker.sent() {
		r.state = sent
	}
	if err != nil {
		return deploy.Progress{}, err
	}
	for _, theirs := range updated.revisions {
		if r.tracker.known[theirs.definition] {
			continue
		}
		if !r.isAnotherRunsAttempt(ctx, updated, theirs) {
			r.state, r.overwritten = overwrote, theirs.definition
			return deploy.Progress{}, fmt.Errorf("%w: %s was deployed a moment before this release", deploy.ErrOvertaken, r.overwritten)
		}
		r.tracker.known[theirs.definition] = true
	}
	return waiting("deploying " + r.registered.name), nil
}

func (r *rollout) settingsFor(ctx context.Context, s *service) (settings, override, error) {
	declared, err := r.declared(ctx, s, override{})
	if err != nil || !r.staged {
		return declared, override{}, err
	}
	wanted, needed := declared.withOverride(r.pattern, r.strategy)
	return wanted, needed, nil
}

func (r *rollout) registerWant(ctx context.Context, s *service) error {
	_, needed, err := r.settingsFor(ctx, s)
	if err != nil {
		return err
	}
	d, err := r.tracker.register(ctx, r.want.definition, metadata{r.predecessor, needed})
	if err == nil {
		r.registered, r.state = d, max(r.state, registered) // sent stays sent
	}
	return err
}

// awaitPause is done when the deployment waits with its tasks up and no production traffic.
func (r *rollout) awaitPause(ctx context.Context, s *service) (deploy.Progress, error) {
	st, err := r.tracker.follow(ctx, s)
	switch {
	case st == nil:
		return waiting(notShown), err
	case st.awaits == awaitsContinue && st.share == 0:
		return done, nil
	case st.phase != deploy.PhaseSteady && st.phase != deploy.PhaseSplit:
		return r.tracker.report(ctx, st), nil
	case r.state == resumed: // the earlier run moved the traffic
		return done, nil
	case s.settings.pausesBeforeTraffic() && st.deployment.settings().pausesBeforeTraffic():
		return done, nil // the pause was in place, so another run has continued it
	}
	return deploy.Progress{}, &deploy.Failure{Reason: "the deployment went past its pause, and has production traffic before it was tested"}
}

func (r *rollout) undoTo(ctx context.Context, from *tracker, previous *definition) (deploy.Progress, error) {
	if previous == nil {
		return deploy.Progress{}, errors.New("the service has never served, so there is nothing to go back to")
	}
	if r.undo == nil {
		r.undo = from.rollbackTo(previous, r.restoration.own)
	}
	return r.undo.step(ctx)
}
