package containerapp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/providers/azure/internal/arm"
	"github.com/org/evolve-deploy/providers/internal/traffic"
)

// staged holds a revision at 0% under the idle label, and then moves traffic to it.
type staged struct {
	*rollout
	label     string // that next is to have
	nextState nextState
	// shifted is the read that ended the last Shift, and shiftedAt its time.
	shifted   *view
	shiftedAt time.Time
	tidying   bool // Finish has begun to deactivate revisions

	// The traffic when planning.
	served               []string // the revisions that had some
	liveLabel, idleLabel string
	idleRevision         string // gets idleLabel back in an undo
	labelHolder          string // the revision that had label
}

// nextState is what a staged rollout knows of the revision to release.
type nextState int

const (
	building    nextState = iota // it is the template's latest revision, until one has been seen healthy
	chosen                       // it is next, whatever revisions the template makes later
	reactivated                  // as chosen, but it was inactive: it must be seen healthy even if it has all traffic
)

func (s *appSnapshot) staged(base *rollout, plan *deploy.Plan, wish deploy.Wish, keepsLive bool) *staged {
	r := &staged{rollout: base, served: s.routes().Serving()}
	if r.next != "" {
		r.nextState = chosen
	}
	if len(r.served) > 0 {
		r.liveLabel = s.labelOf(cmp.Or(r.previous, r.served[0]))
	}
	r.idleLabel = s.otherLabel(r.liveLabel)
	r.label = cmp.Or(wish.Label, r.idleLabel)
	if keepsLive || s.live == nil {
		r.label = r.liveLabel
	}
	r.labelHolder = s.routes().Labelled(r.label).Revision
	if idle := s.idle(); idle != nil && idle != s.incoming {
		r.idleRevision = idle.Name
	}
	if keepsLive && s.state.Phase == deploy.PhaseSteady && s.latestShare() == 0 && len(s.pendingFields(s.live)) == 0 {
		plan.Untidy = untidy(r.leftovers(s.view, s.live))
	}
	return r
}

func (r *staged) Stage(ctx context.Context) (deploy.Progress, error) {
	v, progress, err := r.readView(ctx, r.readUnlocked)
	if v == nil {
		return progress, err
	}
	return r.stage(ctx, v)
}

// stage pins the traffic, makes and labels the new revision, and sees it healthy, in that order.
func (r *staged) stage(ctx context.Context, v *view) (deploy.Progress, error) {
	if err := r.checkTraffic(v); err != nil {
		return deploy.Progress{}, err
	}
	due, err := r.templateDue(v.resource)
	switch {
	case err != nil:
		return deploy.Progress{}, err
	case r.next != r.previous && v.stopped(r.previous):
		return r.setActive(ctx, v.revisions[r.previous], true)
	case v.latestShare() > 0 && r.previous != "":
		// In a write of its own: otherwise the untested revision might get all traffic.
		return r.move(ctx, v, "pinning traffic to the revision that serves", change{}, v.pinned())
	case r.nextState == building && due:
		return r.build(ctx, v)
	case r.nextState == building:
		latest, progress, err := r.ensureRevision(v, r.previous, func() (deploy.Progress, error) { return r.build(ctx, v) })
		if latest == nil {
			return progress, err
		}
		r.next = latest.Name
	}

	next, share := v.revisions[r.next], v.routes().Share(r.next)
	switch {
	case next == nil:
		return deploy.Progress{}, &deploy.Failure{Reason: "revision " + r.next + " is gone"}
	case !next.Active && r.nextState == chosen:
		r.nextState = reactivated
	case !next.Active, next.failed(): // startRevision activates it, or says why it failed
	case r.next == r.previous:
		if share == 100 && r.nextState == chosen {
			return done, nil // no traffic is to move
		}
	case r.previous != "" && v.labelOf(r.next) != r.label:
		return r.move(ctx, v, "labelling revision "+r.next+" "+r.label, change{}, v.traffic().With(r.next, r.label, share))
	}
	progress, err := r.startRevision(ctx, v, next)
	if progress.Done && r.nextState == building {
		r.nextState = chosen
	}
	return progress, err
}

// build writes the template. It names the new revision itself, so that the same write can label it.
func (r *staged) build(ctx context.Context, v *view) (deploy.Progress, error) {
	c, name := r.namedChange(v.resource)
	if r.previous != "" {
		others := v.weights(v.traffic().With("", r.label, 0))
		c.Configuration.Ingress.Traffic = append(others, trafficWeight{RevisionName: name, Label: r.label})
	}
	return r.patch(ctx, v.resource, "writing the template", c)
}

// checkTraffic returns ErrOvertaken if another writer's revision has traffic.
func (r *staged) checkTraffic(v *view) error {
	for _, name := range v.routes().Serving() {
		other := v.revisions[name]
		switch {
		case name == r.next || slices.Contains(r.served, name):
		case other != nil && v.latestShare() == 100 && r.has(other.Template, r.old):
			// Terraform changed the template before the traffic was pinned, and its revision replaced the live one.
			if r.next == r.previous {
				r.next = name
			}
			r.previous, r.served = name, []string{name}
		default:
			return fmt.Errorf("%w: revision %s has traffic", deploy.ErrOvertaken, name)
		}
	}
	return nil
}

func (r *staged) Shift(ctx context.Context, percent int) (deploy.Progress, error) {
	v, progress, err := r.readView(ctx, r.readUnlocked)
	if v == nil {
		return progress, err
	}
	if r.switchedBeforeOtherStage(v) {
		return done, nil
	}
	if progress, err = r.stage(ctx, v); !progress.Done {
		return progress, err
	}
	if percent < 100 && v.routes().Share(r.next) == 100 {
		return done, nil // another run of this release is past this canary step
	}
	wanted := v.traffic().Reassign()
	if r.next != r.previous {
		wanted = wanted.With(r.previous, r.liveLabel, 100-percent)
	} else if r.label != r.liveLabel {
		wanted = wanted.With(r.labelHolder, r.liveLabel, 0) // a relabel: the two sides swap their labels
	}
	wanted = wanted.With(r.next, r.label, percent)

	// A rollback restores the template in the same write. Otherwise the side that it rolls back from would look staged.
	var c change
	if !r.has(v.Template, r.want) {
		c = r.goalChange(v.resource)
	} else if wanted.Equal(v.traffic()) && !v.failed() {
		r.shifted, r.shiftedAt = v, time.Now()
		return done, nil
	}
	return r.move(ctx, v, fmt.Sprintf("moving %d%% to revision %s", percent, r.next), c, wanted)
}

// move sends c together with the wanted traffic.
func (r *staged) move(ctx context.Context, v *view, doing string, c change, wanted traffic.Table) (deploy.Progress, error) {
	c.Configuration.Ingress.Traffic = v.weights(wanted)
	return r.patch(ctx, v.resource, doing, c)
}

// readAfterShift is readUnlocked, except that it takes the read that has just ended the Shift, once.
func (r *staged) readAfterShift(ctx context.Context) (*resource, deploy.Progress, error) {
	shifted := r.shifted
	if r.shifted = nil; shifted != nil && time.Since(r.shiftedAt) < arm.ReadLifetime {
		return shifted.resource, deploy.Progress{}, nil
	}
	return r.readUnlocked(ctx)
}

func (r *staged) Finish(ctx context.Context) (deploy.Progress, error) {
	v, progress, err := r.readView(ctx, r.readAfterShift)
	if v == nil {
		return progress, err
	}
	if v.routes().Share(r.next) != 100 || v.revisions[r.next] == nil {
		return r.reactivate(ctx, v) // another writer has moved the traffic, which the core's last read reports
	}
	r.tidying = true
	return r.deactivate(ctx, v, r.leftovers(v, v.revisions[r.next]))
}

// leftovers lists what need not run beside the revision that serves: the idle side unless it
// is kept warm, and unlabelled revisions that are older or that this rollout explains.
func (r *staged) leftovers(v *view, serving *revision) []*revision {
	return v.unused(func(other *revision, label string) bool {
		t, older := other.Template, v.compareAge(other, serving) < 0
		if label == "" {
			return older || r.has(t, r.want) || r.has(t, r.old) || r.has(t, r.found)
		}
		// A newer side with the template's image is never kept warm: it would look staged.
		looksStaged := !older && r.has(t, r.spec(v.Template).Managed(false))
		keptWarm := r.strategy.KeepWarm && !looksStaged
		ours := other.Name == r.next || other.Name == r.idleRevision || slices.Contains(r.served, other.Name)
		return ours && !keptWarm && r.otherLabel(label) != ""
	})
}

// Undo starts the previous revision, returns the traffic to it, restores the template and deactivates the rest, in that order.
func (r *staged) Undo(ctx context.Context) (deploy.Progress, error) {
	if !r.beginUndo() {
		return done, nil
	}
	v, progress, err := r.readView(ctx, r.readUnlocked)
	if v == nil {
		return progress, err
	}
	if winner := r.displaced(v); winner != nil {
		return r.giveBack(ctx, v, winner)
	}
	if err := r.checkTraffic(v); err != nil {
		return progress, err
	}
	old := v.revisions[r.previous]
	if old == nil {
		return progress, errors.New("the previous revision no longer exists")
	}
	if v.routes().Share(old.Name) == 0 || !old.Active || old.starting() && slices.Contains(r.activated, old.Name) {
		if progress, err = r.startRevision(ctx, v, old); !progress.Done {
			return progress, err
		}
	}
	due, overtaken := r.templateDue(v.resource)
	if overtaken != nil && v.routes().AllOn(old.Name) && r.stagedOver(v) {
		return r.withdraw(ctx, v, overtaken)
	}
	wanted := v.traffic().Reassign().With("", r.idleLabel, 0)
	if v.revisions[r.idleRevision] != nil {
		wanted = wanted.With(r.idleRevision, r.idleLabel, 0)
	}
	wanted = wanted.With(old.Name, r.liveLabel, 100)
	if !wanted.Equal(v.traffic()) {
		var c change
		// A template that Azure could not provision would fail this write too.
		if due && v.failed() {
			c = r.goalChange(v.resource)
		}
		return r.move(ctx, v, "returning traffic to revision "+old.Name, c, wanted)
	}
	if due {
		return r.patch(ctx, v.resource, "restoring the template", r.goalChange(v.resource))
	}
	return r.endUndo(ctx, v, overtaken, r.leftovers(v, old))
}

// endUndo deactivates leftovers, and then waits while the previous revision starts, since the report is to name what serves.
// Another run may have activated it. The wait comes last, since a crash loop can read as starting until the timeout.
func (r *staged) endUndo(ctx context.Context, v *view, overtaken error, leftovers []*revision) (deploy.Progress, error) {
	progress, err := r.deactivate(ctx, v, leftovers)
	switch old := v.revisions[r.previous]; {
	case !progress.Done:
		return progress, err
	case old.starting() && !old.failed(): // the last read reports one that has failed
		return r.startRevision(ctx, v, old)
	case overtaken != nil:
		return deploy.Progress{}, overtaken
	}
	return progress, err
}
