package containerapp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/org/evolve-deploy/deploy"
)

// appearsWithin is how long a revision that was just made may be missing from reads.
const appearsWithin = 2 * time.Minute

// app is a Container App.
type app struct{ *workload }

// appSnapshot is an app as it was observed.
type appSnapshot struct {
	snapshot
	live, incoming *revision // incoming is also nil while Azure does not show it yet
}

func (a app) Observe(ctx context.Context, wanted deploy.Source) (deploy.Snapshot, error) {
	now, err := a.read(ctx)
	if err != nil {
		return nil, err
	}
	v, err := a.withRevisions(ctx, now, 0)
	if err != nil {
		return nil, err
	}
	s := &appSnapshot{snapshot: snapshot{workload: a.workload, view: v}}
	s.state = deploy.State{Phase: deploy.PhaseSteady, Stages: a.strategy.Staged(), URL: s.address("")}
	if err := s.findLive(); err != nil {
		return nil, err
	}
	switch {
	case s.state.Phase == deploy.PhaseSplit:
	case s.latestShare() > 0:
		s.findRolling()
	default:
		s.findStaged()
	}
	s.overrulePhase()
	if latest := s.latest(); latest != nil && latest.Active && s.latestShare() == 0 && s.routes().Share(latest.Name) == 0 {
		s.state.GiveBack = giveBackTime
	}
	if s.live != nil && (s.live.failed() || !s.live.Active) && !s.stopped() {
		s.state.LiveFailure = s.live.detail()
	}
	s.listSides()
	s.findLiveTag(ctx, wanted)
	return s, nil
}

// findLive finds the revision that has traffic. If several have, the newest is incoming.
func (s *appSnapshot) findLive() error {
	routes := s.routes()
	if s.LatestReadyRevisionName == "" || s.neverStarted() && routes.AllOn(s.LatestReadyRevisionName) {
		return nil
	}
	var serving []*revision
	for _, name := range routes.Serving() {
		if s.revisions[name] == nil {
			return deploy.Transient(fmt.Errorf("revision %s has traffic, and Azure does not show it", name))
		}
		serving = append(serving, s.revisions[name])
	}
	slices.SortFunc(serving, s.compareAge)
	if last := len(serving) - 1; last > 0 {
		s.setIncoming(deploy.PhaseSplit, serving[last])
		s.state.Share, serving = routes.Share(s.incoming.Name), serving[:last]
	}
	if len(serving) > 0 {
		s.live = slices.MaxFunc(serving, func(a, b *revision) int { return routes.Share(a.Name) - routes.Share(b.Name) })
		s.state.Live = s.show(s.live)
	}
	return nil
}

func (s *appSnapshot) setIncoming(phase deploy.Phase, r *revision) {
	s.incoming, s.state.Incoming = r, s.show(r)
	s.state.Phase, s.state.Detail = phase, r.detail()
}

// findRolling finds the incoming revision of an app whose traffic follows the latest one.
func (s *appSnapshot) findRolling() {
	latest, t := s.latest(), s.Template
	switch {
	case s.locked() || s.appearing():
		s.state.Phase, s.state.Detail = deploy.PhaseRolling, "Azure is making a revision"
		s.state.Incoming = new(s.describe(t))
	case latest == nil || latest == s.live:
		return
	case latest.failed() || !latest.Active:
		s.state.Phase, s.state.Detail = deploy.PhaseFailed, latest.detail()
		return
	default:
		s.setIncoming(deploy.PhaseRolling, latest)
		t = latest.Template
	}
	// With the live image and variables, it is a change by Terraform, and not a release.
	if s.live != nil && s.has(t, s.spec(s.live.Template)) {
		s.state.Phase, s.state.Incoming, s.incoming = deploy.PhaseBusy, nil, nil
	}
}

// appearing reports a revision that was just made, and that reads do not show yet.
func (s *appSnapshot) appearing() bool {
	return s.LatestRevisionName != "" && s.latest() == nil && time.Since(parseTime(s.SystemData.LastModifiedAt)) < appearsWithin
}

// findStaged finds a newer revision that waits at 0% under pinned traffic. It must have the template's
// image, which rules out a side that was rolled back from: a rollback restores the template.
func (s *appSnapshot) findStaged() {
	if s.live == nil {
		return
	}
	declared := s.spec(s.Template).Managed(false)
	waits := func(r *revision) bool {
		return r != nil && r.Active && s.compareAge(r, s.live) > 0 && s.has(r.Template, declared)
	}
	if idle := s.idle(); waits(idle) {
		s.setIncoming(deploy.PhaseStaged, idle)
	} else if latest := s.latest(); waits(latest) && !s.has(s.live.Template, declared) {
		s.setIncoming(deploy.PhaseStaged, latest)
	}
}

// overrulePhase corrects the phase for a lock or a failure.
func (s *appSnapshot) overrulePhase() {
	state := &s.state
	switch {
	case state.Phase == deploy.PhaseRolling:
	case s.locked():
		state.Phase, state.Detail = deploy.PhaseBusy, s.lockDetail()
	case s.appearing():
		state.Phase, state.Detail = deploy.PhaseBusy, "Azure is making a revision"
	case state.Phase != deploy.PhaseSteady:
	case s.failed():
		state.Phase, state.Detail = deploy.PhaseFailed, "its last operation failed"
	case s.stopped():
		state.Detail = "it is stopped"
	case s.live != nil && (s.live.failed() || !s.live.Active):
		state.Phase, state.Detail = deploy.PhaseFailed, s.live.detail()
	case s.live == nil && s.neverStarted():
		state.Phase, state.Detail = deploy.PhaseFailed, s.ready().detail()
	}
}

func (s *appSnapshot) stopped() bool { return s.RunningStatus == "Stopped" }

func (s *appSnapshot) listSides() {
	if !s.multiple() || s.Ingress == nil {
		return
	}
	for _, route := range s.routes() {
		side := deploy.Side{Revision: deploy.Revision{ID: route.Revision}, Percent: route.Percent, Inactive: true}
		if r := s.revisions[route.Revision]; r != nil {
			side.Revision, side.Inactive, side.Starting = *s.show(r), !r.Active, r.starting()
		}
		side.Revision.Label = route.Label
		if route.Label != "" {
			side.Revision.URL = s.address(route.Label)
		}
		s.state.Sides = append(s.state.Sides, side)
	}
}

func (s *appSnapshot) show(r *revision) *deploy.Revision {
	shown := s.describe(r.Template)
	shown.ID, shown.Label = r.Name, s.labelOf(r.Name)
	if shown.Label != "" {
		shown.URL = s.address(shown.Label)
	}
	if r.FQDN != "" {
		shown.OwnURL = "https://" + r.FQDN
		shown.URL = cmp.Or(shown.URL, shown.OwnURL)
	}
	return &shown
}

// address is the URL of the app, or of a label. The API does not give a label's.
func (s *appSnapshot) address(label string) string {
	in := s.Ingress
	if in == nil || in.FQDN == "" {
		return ""
	}
	if label == "" {
		return "https://" + in.FQDN
	}
	return "https://" + strings.Replace(in.FQDN, ".", "---"+label+".", 1)
}

// otherLabel is the strategy's other side, or "" if label is not one of its two.
func (w *workload) otherLabel(label string) string {
	if i := slices.Index(w.strategy.Labels[:], label); i >= 0 && w.strategy.Staged() {
		return w.strategy.Labels[1-i]
	}
	return ""
}

// idle is the revision on the side that does not serve, or nil.
func (s *appSnapshot) idle() *revision {
	if s.live == nil {
		return nil
	}
	return s.revisions[s.routes().Labelled(s.otherLabel(s.labelOf(s.live.Name))).Revision]
}

// Previous is the idle side, if that is the older. Nothing else shows that a revision
// served: one that failed, or that was undone, looks the same once it is inactive.
func (s *appSnapshot) Previous(context.Context) (*deploy.Revision, error) {
	if idle := s.idle(); idle != nil && s.compareAge(idle, s.live) < 0 {
		return s.show(idle), nil
	}
	return nil, nil
}
