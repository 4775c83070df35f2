package containerapp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/panics"
	"github.com/org/evolve-deploy/providers/azure/internal/arm"
	"github.com/org/evolve-deploy/providers/internal/traffic"
)

const (
	// crashLoopRestarts is how many restarts of a container that is not ready count as a failure.
	crashLoopRestarts = 3
	// cacheLifetime is how old the revisions' states may get while the read quota is low.
	cacheLifetime = 30 * time.Second
	// firstDiagnosis is the age at which the replicas of a revision that is still starting are first read.
	firstDiagnosis = 30 * time.Second
	// firstRevisionWithin is how soon after an app its first revision is made.
	firstRevisionWithin = 2 * time.Minute
	// activationLimit is a margin over the quarter of an hour for which Azure tries to start a revision.
	activationLimit = 20 * time.Minute
)

type revision struct {
	Name               string
	revisionProperties `json:"properties"`
	diagnosis
}

// diagnosis is what a revision's replicas showed.
type diagnosis struct {
	diagnosed time.Time
	restarts  int
	problems  []string
}

type revisionProperties struct {
	CreatedTime, FQDN string
	Template          template
	revisionState
}

type revisionState struct {
	Active                                         bool
	ProvisioningState, ProvisioningError           string
	HealthState, RunningState, RunningStateDetails string
}

// healthy includes running states that Azure sends and its API's specification lacks.
func (r *revision) healthy() bool {
	return r.Active && slices.Contains([]string{"Running", "RunningAtMaxScale", "ScaledToZero"}, r.RunningState) &&
		r.HealthState != "Unhealthy" && cmp.Or(r.ProvisioningState, "Provisioned") == "Provisioned"
}

// unprobed reports running replicas whose health Azure has not decided yet.
func (r *revision) unprobed() bool {
	return r.HealthState == "None" && r.RunningState != "ScaledToZero"
}

func (r *revision) failed() bool {
	return r.ProvisioningState == "Failed" || r.RunningState == "Failed" || r.RunningState == "ActivationFailed" || r.restarts >= crashLoopRestarts
}

// troubled reports a state that only the replicas explain.
func (r *revision) troubled() bool {
	return r.Active && (r.failed() || r.RunningState == "Degraded" || r.HealthState == "Unhealthy")
}

// starting reports the states that a good start passes through. A crash loop can show them too.
func (r *revision) starting() bool {
	return r.Active && (r.RunningState == "Activating" || r.RunningState == "Processing")
}

func (r *revision) age() time.Duration { return time.Since(parseTime(r.CreatedTime)) }

// diagnosisDue reports whether to read the replicas of a revision that is starting: each time that its age has doubled.
func (r *revision) diagnosisDue() bool {
	return r.age() >= firstDiagnosis && time.Since(r.diagnosed) >= r.age()/2
}

func (r *revision) detail() string {
	if !r.Active {
		return "revision " + r.Name + " is inactive"
	}
	detail := fmt.Sprintf("revision %s is %s", r.Name, cmp.Or(r.RunningState, r.ProvisioningState, "starting"))
	reasons := slices.Concat([]string{r.ProvisioningError, r.RunningStateDetails}, r.problems)
	if reasons = slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" }); len(reasons) > 0 {
		detail += ": " + strings.Join(reasons, "; ")
	}
	return detail
}

// view is an app with the revisions that matter: the active ones, and those that the app names. A job has none.
type view struct {
	*resource
	revisions map[string]*revision
}

// latest is nil for a short while after a new revision was made.
func (v *view) latest() *revision { return v.revisions[v.LatestRevisionName] }
func (v *view) ready() *revision  { return v.revisions[v.LatestReadyRevisionName] }

// neverStarted reports whether the revision that Azure calls ready has never run. It says that of an app's first revision at once.
func (v *view) neverStarted() bool {
	r := v.ready()
	if r == nil || parseTime(r.CreatedTime).Sub(parseTime(v.SystemData.CreatedAt)) > firstRevisionWithin {
		return false
	}
	if r.age() > activationLimit {
		return r.RunningState == "ActivationFailed" // one that is Activating by now is waking from zero replicas
	}
	return r.RunningState == "Activating" || r.failed()
}

// compareAge sorts the oldest first. The latest revision is last, whatever its timestamp says.
func (v *view) compareAge(a, b *revision) int {
	switch latest := v.LatestRevisionName; {
	case a.Name == b.Name:
		return 0
	case a.Name == latest:
		return 1
	case b.Name == latest:
		return -1
	}
	return cmp.Or(parseTime(a.CreatedTime).Compare(parseTime(b.CreatedTime)), cmp.Compare(a.Name, b.Name))
}

// withRevisions adds the revisions to an app that was just read. It uses the cached ones if it can, up to maxAge or while the read quota is low.
func (w *workload) withRevisions(ctx context.Context, now *resource, maxAge time.Duration) (*view, error) {
	if !w.api.Reads.CanSpare() {
		maxAge = cacheLifetime
	}
	v := &view{now, w.cached.revisions}
	if time.Since(w.cachedAt) < maxAge && w.cached.covers(v) {
		return v, nil
	}
	read := w.getRevisions
	if v.multiple() {
		read = w.listRevisions
	}
	found, err := read(ctx, v)
	if err != nil {
		return nil, err
	}
	v.revisions = map[string]*revision{}
	for _, r := range found {
		if r != nil && len(r.Template.Containers) > 0 {
			v.revisions[r.Name] = r
		}
	}
	w.cached, w.cachedAt = *v, time.Now()
	return v, nil
}

// covers reports whether v has the revisions that matter now, and none was made or became ready since.
func (v *view) covers(now *view) bool {
	missing := func(name string) bool { return name != "" && v.revisions[name] == nil }
	ready := v.revisions[now.LatestReadyRevisionName]
	seenReady := v.LatestReadyRevisionName == now.LatestReadyRevisionName || ready != nil && ready.healthy() && !ready.unprobed()
	return v.LatestRevisionName == now.LatestRevisionName && seenReady &&
		!missing(now.LatestRevisionName) && !slices.ContainsFunc(now.routes().Serving(), missing)
}

// getRevisions is for Single mode. It reads the latest revision, and the ready one if that is another and not cached.
func (w *workload) getRevisions(ctx context.Context, now *view) ([]*revision, error) {
	names := slices.Compact([]string{now.LatestRevisionName, now.LatestReadyRevisionName})
	found := make([]*revision, len(names))
	var reads panics.Group
	for i, name := range names {
		if i > 0 {
			found[i] = w.cached.revisions[name]
		}
		if name == "" || found[i] != nil {
			continue
		}
		reads.Go(func() error {
			r, err := w.getRevision(ctx, name)
			if arm.ErrorIn(err).Status == http.StatusNotFound {
				return nil
			}
			found[i] = r
			return cmp.Or(err, w.diagnose(ctx, r))
		})
	}
	return found, reads.Wait()
}

func (w *workload) getRevision(ctx context.Context, name string) (*revision, error) {
	r := &revision{}
	return r, w.api.Read(ctx, w.api.Call(http.MethodGet, "revisions/read", "revisions", name), r)
}

// listRevisions is for Multiple mode. It keeps the cached revisions too, which a rollout may still need.
func (w *workload) listRevisions(ctx context.Context, now *view) ([]*revision, error) {
	all, _, err := arm.List[*revision](ctx, w.api, "revisions/read", "revisions")
	var kept []*revision
	for _, r := range all {
		named := r.Name == now.LatestRevisionName || slices.ContainsFunc(now.routes(), func(route traffic.Route) bool { return route.Revision == r.Name })
		if named {
			err = cmp.Or(err, w.diagnose(ctx, r))
		}
		if named || r.Active || w.cached.revisions[r.Name] != nil {
			kept = append(kept, r)
		}
	}
	return kept, err
}

// parseTime reads Azure's timestamps, some of which have no zone.
func parseTime(text string) time.Time {
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		parsed, _ = time.Parse(time.RFC3339, text+"Z") // the zero time sorts first
	}
	return parsed
}

type replica struct {
	Name       string
	Properties struct{ Containers []replicaContainer }
}

type replicaContainer struct {
	Name, RunningState, RunningStateDetails string
	Ready                                   bool
	RestartCount                            int
}

func (w *workload) listReplicas(ctx context.Context, revision string) ([]replica, error) {
	replicas, _, err := arm.List[replica](ctx, w.api, "revisions/replicas/read", "revisions", revision, "replicas")
	return replicas, err
}

// diagnose reads from a revision's replicas why it is not healthy: at once if it is troubled, and now and then while it starts.
func (w *workload) diagnose(ctx context.Context, r *revision) error {
	if !r.troubled() {
		if !r.starting() {
			return nil
		}
		if earlier := w.cached.revisions[r.Name]; earlier != nil && !earlier.troubled() {
			r.diagnosis = earlier.diagnosis
		}
		if !r.diagnosisDue() {
			return nil
		}
	}
	r.diagnosis = diagnosis{diagnosed: time.Now()}
	replicas, err := w.listReplicas(ctx, r.Name)
	if deploy.IsTransient(err) || ctx.Err() != nil {
		return err
	}
	if err != nil {
		r.problems = []string{"its replicas could not be read: " + err.Error()}
	}
	for _, replica := range replicas {
		for _, c := range replica.Properties.Containers {
			if starting := c.RestartCount == 0 && c.RunningStateDetails == ""; starting || c.Ready {
				continue
			}
			r.restarts = max(r.restarts, c.RestartCount)
			if problem := c.problem(); !slices.Contains(r.problems, problem) {
				r.problems = append(r.problems, problem)
			}
		}
	}
	return nil
}

// cacheActive records an activation or a deactivation in the cache, which would otherwise hide it.
func (w *workload) cacheActive(r revision, active bool) {
	r.Active, r.RunningState, r.RunningStateDetails, r.diagnosis = active, "", "", diagnosis{}
	w.cache(&r)
}

func (w *workload) cache(r *revision) {
	w.cached.revisions = maps.Clone(w.cached.revisions)
	w.cached.revisions[r.Name] = r
}
