package containerapp

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/providers/azure/internal/arm"
)

// rollout is what a direct and a staged release of an app have in common.
type rollout struct {
	*updater
	// previous served when planning, and next is to serve. Either may be "".
	previous, next string
	forcedRevision bool     // Azure has accepted a patch that only forces a revision
	activated      []string // the revisions that it has started again
}

// forcedSuffix matches the revision suffixes that namedChange makes.
var forcedSuffix = regexp.MustCompile(`^r\d{13}$`)

// justRead is how long a step that waits for no revision uses the revisions that the step before it read.
const justRead = 2 * time.Second

const awaitingRevision = "waiting for Azure to show the new revision"

// ensureRevision returns the latest revision once that has the goal and is not the excluded one.
// An unchanged template makes no revision, so then force sends a namedChange.
func (r *rollout) ensureRevision(v *view, excluded string, force func() (deploy.Progress, error)) (*revision, deploy.Progress, error) {
	latest := v.latest()
	switch {
	case latest != nil && r.has(latest.Template, r.goal()) && latest.Name != excluded:
		return latest, deploy.Progress{}, nil
	case latest == nil && v.LatestRevisionName != "", r.forcedRevision:
		return nil, deploy.Progress{Detail: awaitingRevision}, nil
	}
	progress, err := force()
	r.forcedRevision = r.pending != nil && !r.pending.accepted.IsZero()
	return nil, progress, err
}

// startRevision is the step that makes a revision active and sees it healthy.
func (r *rollout) startRevision(ctx context.Context, v *view, target *revision) (deploy.Progress, error) {
	switch {
	case !target.Active:
		return r.setActive(ctx, target, true)
	case target.failed():
		return deploy.Progress{}, r.failure(target.Name, target.detail())
	case target.healthy() && (!target.unprobed() || target == v.ready()):
		return deploy.Progress{Done: true, Detail: target.detail()}, nil
	}
	r.awaited = target
	return deploy.Progress{Detail: target.detail()}, nil
}

func (r *rollout) failure(revision, reason string) error {
	return &deploy.Failure{Reason: reason, Logs: []string{
		fmt.Sprintf("For its logs: az containerapp logs show --resource-group '%s' --name %s --revision %s", r.api.Group, r.target.Name, revision),
	}}
}

func (r *rollout) setActive(ctx context.Context, target *revision, active bool) (deploy.Progress, error) {
	verb, doing := "deactivate", "deactivating"
	if active {
		verb, doing = "activate", "activating"
		r.activated = append(r.activated, target.Name)
	}
	_, err := r.writer.Write(ctx, r.api.Call(http.MethodPost, "revisions/"+verb+"/action", "revisions", target.Name, verb), nil)
	if err == nil || arm.ErrorIn(err).Code == "RevisionAlreadyInRequestedState" {
		r.cacheActive(*target, active)
		return deploy.Progress{Again: true, Detail: doing + " revision " + target.Name}, nil
	}
	return arm.Step(doing+" revision "+target.Name, err)
}

// deactivate is the step that deactivates revisions, one a call. An active one runs replicas and reads queues even without traffic.
func (r *rollout) deactivate(ctx context.Context, v *view, revisions []*revision) (deploy.Progress, error) {
	if len(revisions) == 0 {
		return deploy.Progress{Done: v.latest() != nil, Detail: awaitingRevision}, nil
	}
	progress, err := r.setActive(ctx, revisions[0], false)
	progress.Done = len(revisions) == 1 && v.latest() != nil && !r.cached.revisions[revisions[0].Name].Active
	return progress, err
}

func untidy(leftovers []*revision) string {
	if len(leftovers) == 0 {
		return ""
	}
	return fmt.Sprintf("revision %s is active and has no traffic", leftovers[0].Name)
}

// unused lists the active revisions that have no traffic and that match, oldest first.
func (v *view) unused(match func(r *revision, label string) bool) []*revision {
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(v.revisions), v.compareAge), func(r *revision) bool {
		return !r.Active || v.routes().Share(r.Name) > 0 || !match(r, v.labelOf(r.Name))
	})
}

// readView adds the revisions to the app that a step returns. It is nil for as long as the step returns none.
func (r *rollout) readView(ctx context.Context, step func(context.Context) (*resource, deploy.Progress, error)) (*view, deploy.Progress, error) {
	if waiting, err := r.pollAwaited(ctx); waiting {
		return nil, deploy.Progress{Detail: r.awaited.detail()}, err
	}
	maxAge := justRead
	if r.awaited != nil || r.undoing() {
		maxAge, r.awaited = 0, nil
	}
	now, progress, err := step(ctx)
	if now == nil {
		return nil, progress, err
	}
	v, err := r.withRevisions(ctx, now, maxAge)
	return v, progress, err
}

// pollAwaited reads only the revision that is starting, since nothing is due until that changes, and reports whether
// it is as it was. While the read quota is low it leaves the poll to the app's read, which all apps share.
func (r *rollout) pollAwaited(ctx context.Context) (waiting bool, err error) {
	before := r.awaited
	if before == nil || !before.starting() || before.troubled() || before.diagnosisDue() || !r.api.Reads.CanSpare() {
		return false, nil
	}
	now, err := r.getRevision(ctx, before.Name)
	switch {
	case deploy.IsTransient(err):
		return true, err
	case err != nil: // which the full read meets too, and explains
		return false, nil
	case now.healthy() && len(now.Template.Containers) > 0:
		r.cache(now)
		r.cachedAt, r.awaited = time.Now(), nil
	}
	return now.revisionState == before.revisionState, nil
}

func (r *rollout) Metering() deploy.Metering {
	return arm.Metering("Azure Monitor has no latency by revision, so latency is the whole app's average")
}

func (r *rollout) Measure(ctx context.Context, from, to time.Time) (next, previous deploy.Sample, err error) {
	next, err = r.requests(ctx, from, to, r.next)
	if err == nil && r.previous != r.next {
		previous, err = r.requests(ctx, from, to, r.previous)
	}
	if watch := r.strategy.Watch; err != nil || watch == nil || watch.MaxLatency == 0 {
		return next, previous, err
	}
	latency, err := r.api.Metric(ctx, from, to, "ResponseTime", "Average", "")
	next.Latency = latency.Average(time.Millisecond)
	return next, previous, err
}

func (r *rollout) requests(ctx context.Context, from, to time.Time, revision string) (deploy.Sample, error) {
	if revision == "" {
		return deploy.Sample{}, nil
	}
	requests, err := r.api.Metric(ctx, from, to, "Requests", "Total", fmt.Sprintf("revisionName eq '%s' and statusCodeCategory eq '*'", revision))
	return deploy.Sample{Requests: requests.Total(), Errors: requests.Where("statusCodeCategory", "5xx").Total()}, err
}
