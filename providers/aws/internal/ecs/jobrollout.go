package ecs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/providers/aws/internal/account"
)

// jobRollout implements deploy.Rollout.
type jobRollout struct {
	job
	previous    *definition
	want        *definition
	predecessor string // for want's metadata

	known        *definition // the newest revision that the plan saw or this run registered; nil if there is none
	sent         bool        // a registration may have taken effect
	unansweredAt time.Time   // of the last registration whose revision is not known
	replaced     *definition // what someone registered by hand between our read and our write
}

func (*jobRollout) Stage(context.Context) (deploy.Progress, error)  { return done, nil }
func (*jobRollout) Finish(context.Context) (deploy.Progress, error) { return done, nil }

func (r *jobRollout) Shift(ctx context.Context, _ int) (deploy.Progress, error) {
	if r.want.name != "" && (r.known == nil || r.known.name == r.want.name) {
		return done, nil // it is kept as it is
	}
	return r.makeNewest(ctx, r.want, r.previous, cmp.Or(r.predecessor, noPrevious))
}

func (r *jobRollout) Undo(ctx context.Context) (deploy.Progress, error) {
	switch {
	case !r.sent:
		return done, nil
	case r.replaced != nil:
		if progress, err := r.makeNewest(ctx, r.replaced, r.want, r.previous.name); !progress.Done {
			return progress, err
		}
		return deploy.Progress{}, deploy.ErrOvertaken
	}
	return r.makeNewest(ctx, r.previous, r.want, cmp.Or(r.previous.metadata.previous, noPrevious))
}

// makeNewest is done when the family's newest revision has the goal's content. It registers over none but the other's.
func (r *jobRollout) makeNewest(ctx context.Context, goal, other *definition, predecessor string) (deploy.Progress, error) {
	mayLag := time.Since(r.unansweredAt) < readLag
	newest, err := r.readNewest(ctx)
	if err != nil || mayLag {
		return waiting("waiting for ECS to show whether it has registered the revision"), err
	}
	if lags, err := r.lags(ctx, newest); err != nil || lags {
		return waiting("waiting for ECS to show " + r.known.name), err
	}
	switch {
	case newest == nil && goal == r.previous:
		return done, nil // the first registration never arrived
	case newest == nil:
	case newest.equal(goal):
		r.known = newest
		return done, nil
	case !newest.equal(other):
		return deploy.Progress{}, fmt.Errorf("%w: %s has been registered", deploy.ErrOvertaken, newest.name)
	}
	return again, r.register(ctx, goal, newest, predecessor)
}

// lags reports whether a read has missed a revision that exists.
func (r *jobRollout) lags(ctx context.Context, newest *definition) (bool, error) {
	if r.known == nil || newest != nil && newest.number() >= r.known.number() {
		return false, nil
	}
	known, err := r.describeDefinition(ctx, r.known.name)
	if errors.Is(err, errNoDefinition) {
		return true, nil
	}
	return err == nil && known.active, err
}

// register adds the goal after the revision that was just read, which may be nil.
func (r *jobRollout) register(ctx context.Context, goal, read *definition, predecessor string) error {
	registered, err := r.addRevision(account.Releasing(ctx), goal, metadata{previous: predecessor})
	r.sent = r.sent || !rejected(err)
	if err != nil {
		r.unansweredAt = time.Now()
		return err
	}
	r.known = registered
	if goal != r.want || read == nil || registered.number() == read.number()+1 {
		return nil
	}
	// The call has no precondition, so only the gap in the numbers shows another writer. A run of this tool
	// reads the family again and reports what it finds, so only a revision made by hand is put back.
	between, err := r.describeDefinition(ctx, fmt.Sprintf("%s:%d", r.ReleaseFamily(), registered.number()-1))
	if err == nil && between.active && between.metadata == (metadata{}) && !between.equal(goal) {
		r.replaced = between
		return fmt.Errorf("%w: %s was registered a moment before this release", deploy.ErrOvertaken, between.name)
	}
	return nil
}

func (r *jobRollout) definitionToRun(context.Context) (*definition, error) {
	return cmp.Or(r.known, r.previous), nil
}
