package deploy

import (
	"context"
	"fmt"
	"slices"
)

// rollbackTarget is where a rollback goes: to a revision that the platform
// remembers, or else to a version that the record names. Its zero value is nowhere.
type rollbackTarget struct {
	revision *Revision
	version  string
	literals map[string]string // those that the record has for version, which win over the config's
}

func (to rollbackTarget) exists() bool { return to.revision != nil || to.version != "" }

// planRollback plans the way back for the services that the last release changed.
func (r *run) planRollback(ctx context.Context) {
	if !r.observeAll(ctx) {
		return
	}
	for _, t := range r.observed() {
		t.report.To = t.liveVersion()
	}
	if r.hasErrors() {
		return
	}
	r.chooseSides()
	services := r.servicesToRollBack()
	inParallel(services, func(s *service) { r.planServiceRollback(ctx, s) })
	r.planOrder(dependenciesLast)
	if len(r.Only)+len(r.Set) == 0 {
		r.noticeUnrecordedVersions(ctx, filter(r.services, func(s *service) bool { return !slices.Contains(services, s) }))
	}

	// Unless it was named, a service with no earlier version does not hold back those that have one.
	lenient := len(r.Only)+len(r.Set) == 0 && slices.ContainsFunc(services, (*service).hasWork)
	for _, s := range services {
		switch live := versionName(s.targets[0].liveVersion()); {
		case s.hasWork(), s.rolledBack, s.has((*target).failed):
		case lenient:
			s.warn("%s has no earlier version to go back to, and stays on %s.", s.Name, live)
		default:
			s.targets[0].fail(&Refusal{
				Code:    NoPrevious,
				Problem: "neither the platform nor a baseline shows a version that served before " + live,
				Fix:     r.adviseFurtherBack(s),
			})
		}
	}
}

// noticeUnrecordedVersions tells of each service that the rollback passes over, though what it runs may be newer than the last release.
func (r *run) noticeUnrecordedVersions(ctx context.Context, passedOver []*service) {
	for _, s := range passedOver {
		i := slices.IndexFunc(s.targets, func(t *target) bool {
			return slices.ContainsFunc(r.drift(ctx, t, t.entry), func(change DriftChange) bool { return change.Variable == "" })
		})
		if i >= 0 {
			r.notices = append(r.notices, fmt.Sprintf("%s stays on %s, which no recorded release put there: this rollback is of the last recorded one. To take %[1]s back, run `%[3]s`.",
				s.Name, versionName(s.targets[i].liveVersion()), r.commandLine(Rollback, s)))
		}
	}
}

// adviseFurtherBack prefers a rollback to a release, which a freeze or a hold would stop.
func (r *run) adviseFurtherBack(s *service) string {
	if r.PastRuns == nil {
		return fmt.Sprintf("Pass --record-repository or --baseline, or name the version: `%s`.", r.commandLine(Apply, s, "--set", s.Name+"=VERSION"))
	}
	return fmt.Sprintf("Pick a version from `%s`, and name it: `%s`.", r.commandLine(History, s), r.commandLine(Rollback, s, "--set", s.Name+"=VERSION"))
}

// servicesToRollBack are those of --only, else those of --set, else those that a killed run left
// half done, else those of the last release, else all.
func (r *run) servicesToRollBack() []*service {
	if len(r.Only) == 0 && len(r.Set) > 0 {
		return filter(r.services, func(s *service) bool { return r.Set[s.Name] != "" })
	}
	inLastRelease := func(t *target) bool { return t.entry.Latest }
	halfDone := func(t *target) bool { return t.entry.halfDoneOn(t.state) }
	for _, test := range []func(*target) bool{halfDone, inLastRelease} {
		if services := filter(r.services, func(s *service) bool { return s.has(test) }); len(services) > 0 && len(r.Only) == 0 {
			return services
		}
	}
	return r.services
}

func (r *run) planServiceRollback(ctx context.Context, s *service) {
	found := map[*target]rollbackTarget{}
	for _, t := range s.targets {
		to, err := r.findRollbackTarget(ctx, t)
		if t.fail(err); to.exists() {
			found[t] = to
		}
	}
	version := s.rollbackVersion(found)
	if asked := s.tag; r.Set[s.Name] != "" && asked != version && !s.has((*target).failed) {
		if err := r.checkServed(ctx, s, asked, version); err != nil {
			s.targets[0].fail(err)
			return
		}
		version = asked
		s.rolledBack = s.rolledBack || !s.has(func(t *target) bool { return t.liveVersion() != asked })
	}
	inParallel(s.targets, func(t *target) {
		switch to := found[t]; {
		case t.failed():
		case to.exists() && to.version == version:
			t.fail(r.planRollbackTo(ctx, t, to))
		case version != "" && t.liveVersion() != version:
			t.fail(r.planRollbackTo(ctx, t, r.recordedRollbackTarget(ctx, t, version)))
		default:
			if t.fail(r.planToKeep(ctx, t)); t.untidy() {
				t.plan = t.planFor(needsTidying, r.Command)
			}
		}
		if t.hasWork() {
			t.plan = t.unlessSomeoneElses(t.plan)
			t.fail(r.checkConcurrent(t))
		}
	})
}

// checkServed refuses to roll back to a version that never served, since that would release it without its checks.
func (r *run) checkServed(ctx context.Context, s *service, version, previous string) error {
	if s.has(func(t *target) bool { return t.liveVersion() == version && !t.state.Job }) {
		return nil
	}
	for _, t := range s.targets {
		if _, served, err := r.findServed(ctx, t, version); served || err != nil {
			return err
		}
	}
	refusal := &Refusal{
		Code:    NoPrevious,
		Problem: "no history shows that " + version + " ever served",
		Fix:     fmt.Sprintf("Pick a version from `%s`, or release it: `%s`.", r.commandLine(History, s), r.commandLine(Apply, s, "--set", s.Name+"="+version)),
	}
	if previous != "" {
		refusal.Problem = fmt.Sprintf("the version that served before is %s, not %s, and no history shows that %[2]s ever served", previous, version)
	}
	return refusal
}

// recordedRollbackTarget is a version with the literals that it last had, as far as the record tells.
func (r *run) recordedRollbackTarget(ctx context.Context, t *target, version string) rollbackTarget {
	literals, _, err := r.findServed(ctx, t, version)
	if err != nil {
		t.warn("%s gets the config's literals, since its own could not be read: %v", version, err)
	}
	return rollbackTarget{version: version, literals: literals}
}

// rollbackVersion is the one version that all of a service's targets go back to. It prefers one
// that a target runs already: then the last release changed no version, or a rollback stopped halfway.
func (s *service) rollbackVersion(found map[*target]rollbackTarget) (version string) {
	// Jobs come last: one may have had, for its task, a version that never served.
	jobs := filter(s.targets, func(t *target) bool { return t.state.Job })
	others := filter(s.targets, func(t *target) bool { return !t.state.Job })
	for _, t := range slices.Concat(others, jobs) {
		to := found[t]
		runsAlready := s.has(func(other *target) bool { return other.liveVersion() == to.version })
		if to.exists() && (version == "" || runsAlready) {
			version = to.version
		}
	}
	return version
}

// findRollbackTarget prefers the platform's history to the record. It never returns to a version that was rolled back from.
func (r *run) findRollbackTarget(ctx context.Context, t *target) (rollbackTarget, error) {
	entry, live := t.entry, t.liveVersion()
	previous, err := retry(t.reading(ctx), t.snapshot.Previous)
	if err != nil {
		return rollbackTarget{}, err
	}
	if entry.state() == rollingBack && entry.Pending == live {
		// A rollback of variables alone is still to be made while history offers the same version.
		if entry.pendingIsLive(t.state) || versionOf(previous) != live {
			t.service.rolledBack = true
			return rollbackTarget{}, nil
		}
	}
	switch {
	case t.hasStaged() && (previous == nil || previous.Version != t.state.Incoming.Version):
		return rollbackTarget{}, &Refusal{
			Code:    ReleaseInProgress,
			Problem: versionName(t.state.Incoming.Version) + " is staged, and " + versionName(live) + " still serves",
			Fix:     fmt.Sprintf("Take the staged version back with `%s`.", r.commandLine(Abort, t.service)),
		}
	case previous != nil && !entry.rolledBackFrom(previous.Version, t.state):
		return rollbackTarget{revision: previous, version: previous.Version}, nil
	case entry.Version != "" && entry.Version != live:
		return rollbackTarget{version: entry.Version, literals: entry.Literals}, nil
	case entry.Previous != "" && entry.Previous != entry.Left && entry.Previous != live:
		return r.recordedRollbackTarget(ctx, t, entry.Previous), nil
	}
	return rollbackTarget{}, nil
}

func (r *run) planRollbackTo(ctx context.Context, t *target, to rollbackTarget) (err error) {
	if to.revision != nil {
		if keeps, err := r.keepsItsBuild(ctx, t, to.revision); err != nil {
			return err
		} else if keeps {
			return r.planMove(ctx, t, Wish{Revision: to.revision, Label: to.revision.Label, Rollback: true})
		}
		to.version = to.revision.Version
	}
	if t.source, err = r.sourceOf(t, to.version); err != nil {
		return err
	}
	if err := r.pinEarlier(ctx, t); err != nil {
		return err
	}
	if err := r.resolveEnv(ctx, t, t.nextLabel()); err != nil {
		return err
	}
	if t.service.ManagesEnv(t.Target) {
		t.env.restored = to.literals
		for name, literal := range to.literals {
			t.env.edit.Set[name] = Value{Text: literal}
			t.env.edit.Unset = filter(t.env.edit.Unset, func(unset string) bool { return unset != name })
		}
	}
	if err := t.checkExists(ctx); err != nil {
		return err
	}
	wish := t.configWish()
	if to.revision != nil && t.service.ManagesEnv(t.Target) {
		wish.Env = t.state.Live.editTo(*to.revision)
	}
	wish.Rollback = true
	return r.planMove(ctx, t, wish)
}

// planMove plans a rollout to something that has served before, whether or not it differs from what serves now.
func (r *run) planMove(ctx context.Context, t *target, wish Wish) (err error) {
	if wish.Revision != nil {
		if t.source, err = r.sourceOf(t, wish.Revision.Version); err != nil {
			return err
		}
		wish.Source = t.source
		r.suspectValuesOf(wish.Revision)
	}
	if err := t.planChange(ctx, wish); err != nil {
		return err
	}
	r.compare(t)
	t.warnings = append(t.warnings, t.change.Warnings...)
	t.plan, t.report.Outcome = t.planFor(t.rolloutSituation(), r.Command), Planned
	return nil
}

// planToKeep asks the driver what a killed run left around the live version.
func (r *run) planToKeep(ctx context.Context, t *target) (err error) {
	live := t.state.Live
	if live == nil || t.state.Incoming != nil {
		return nil
	}
	if t.source, err = r.sourceOf(t, live.Version); err != nil {
		return err
	}
	if err = t.planChange(ctx, Wish{Source: t.source, Revision: live, Label: live.Label}); err != nil {
		t.change = nil
	}
	if len(Refusals(err)) > 0 {
		return nil // it cannot be released to, so no release has left anything
	}
	return err
}
