package containerapp

import (
	"context"
	"time"

	"github.com/org/evolve-deploy/deploy"
)

// Azure has no conditional write. So a write that is slow on its way can land after another
// run has switched, and send the traffic to a revision which that run has deactivated.

// giveBackTime is how long such a run may take to activate the revision that it displaced, and return the traffic to it.
const giveBackTime = 30 * time.Second

// stopped reports whether a revision has traffic and cannot answer it.
func (v *view) stopped(name string) bool {
	r := v.revisions[name]
	return r != nil && !r.Active && v.routes().Share(name) > 0
}

// displaced returns the revision of another run that had finished before a write of ours took its traffic away, or nil.
// The sign is that someone else has deactivated the previous revision, as a finished release does. Since an abort can do that
// too, the latest revision must also have no label: a late write of ours would have removed it, and a stage still has its own.
func (r *staged) displaced(v *view) *revision {
	latest, old := v.latest(), v.revisions[r.previous]
	switch {
	case latest == nil, old == nil, r.has(latest.Template, r.want), r.has(latest.Template, r.old):
		return nil
	case v.stopped(latest.Name):
		return latest
	case !old.Active && latest.Active && latest.healthy() && v.routes().Share(latest.Name) == 0 && v.labelOf(latest.Name) == "" && !r.tidying:
		return latest
	}
	return nil
}

// giveBack is the step that lets the other run's revision serve again.
func (r *staged) giveBack(ctx context.Context, v *view, winner *revision) (deploy.Progress, error) {
	if !winner.Active {
		return r.setActive(ctx, winner, true)
	}
	wanted := v.traffic().Reassign().With(r.previous, r.liveLabel, 0).With(winner.Name, r.idleLabel, 100)
	return r.move(ctx, v, "returning traffic to another run's revision "+winner.Name, change{}, wanted)
}

// switchedBeforeOtherStage reports whether the new revision got all traffic, and another writer has only staged beside it since.
// A switch that came after that writer's stage would have removed its label.
func (r *staged) switchedBeforeOtherStage(v *view) bool {
	_, overtaken := r.templateDue(v.resource)
	next := v.revisions[r.next]
	switched := r.next != r.previous && next != nil && next.healthy() && v.routes().AllOn(r.next)
	return switched && overtaken != nil && v.LatestRevisionName != r.next && v.labelOf(v.LatestRevisionName) != ""
}

// stagedOver reports whether the writer that took the template is a run that has staged, and not a hotfix alone.
// A run that stages a revision which exists already writes no suffix, and only gives it the idle label.
func (r *staged) stagedOver(v *view) bool {
	holder := v.revisions[v.routes().Labelled(r.idleLabel).Revision]
	labelledByOther := holder != nil && holder.Name != r.idleRevision && !r.has(holder.Template, r.want)
	return labelledByOther || forcedSuffix.MatchString(v.Template.RevisionSuffix)
}

// withdraw is the undo of a rollout that has no traffic, and has lost the template to another run's stage. It leaves
// the labels, since a write of them holds the weights too, and could land after that run's switch.
func (r *staged) withdraw(ctx context.Context, v *view, overtaken error) (deploy.Progress, error) {
	return r.endUndo(ctx, v, overtaken, v.unused(func(other *revision, _ string) bool {
		return other.Name != r.previous && r.has(other.Template, r.want) && !r.has(other.Template, r.old)
	}))
}

// reactivate is the step that starts a revision again, if it got traffic just before this rollout deactivated it.
func (r *staged) reactivate(ctx context.Context, v *view) (deploy.Progress, error) {
	for _, name := range v.routes().Serving() {
		if r.tidying && v.stopped(name) {
			return r.setActive(ctx, v.revisions[name], true)
		}
	}
	return done, nil
}
