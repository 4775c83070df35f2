package deploy

import (
	"context"
	"fmt"
	"slices"
)

// observeWanted is observeAll for a command that may take its versions from a promotion's source.
func (r *run) observeWanted(ctx context.Context) (promoted map[string]string, ok bool) {
	if r.From != nil {
		if promoted = r.takeVersions(ctx); r.hasErrors() {
			return nil, false
		}
	}
	return promoted, r.observeAll(ctx)
}

// takeVersions gives each service the version that is live in the promotion's source. It
// returns the digests that run there, by the address of the target here.
func (r *run) takeVersions(ctx context.Context) map[string]string {
	source := newRun(Request{Command: Status, Config: r.From.Config, Provider: r.From.Provider, Vars: r.Vars, Timeout: r.Timeout, Redactor: r.Redactor})
	there := r.From.Config.Environment
	declared := map[string]bool{}
	for _, s := range r.From.Config.Services {
		declared[s.Name] = true
	}
	r.setServices(filter(r.services, func(s *service) bool {
		switch _, set := r.Set[s.Name]; {
		case set:
		case declared[s.Name]:
			source.Only = append(source.Only, s.Name)
		default:
			r.warn("%s is not a service in %s, so it is left out.", s.Name, there)
			return false
		}
		return true
	}))
	if len(r.services) == 0 {
		r.fail(&Refusal{Code: ConfigInvalid, Problem: there + " has none of this run's services", Fix: "Promote from an environment whose services have the same names."})
	}
	if len(source.Only) == 0 {
		return nil
	}

	source.selectServices()
	if source.observeAll(ctx) {
		inParallel(source.observed(), func(t *target) { t.fail(t.readRunningBuild(ctx)) })
	}
	if source.hasErrors() {
		r.failFor(source.result())
		return nil
	}
	digests := map[string]string{}
	for _, from := range source.services {
		r.takeVersion(r.byName[from.Name], from, digests)
	}
	return digests
}

// failFor reports what went wrong in the source.
func (r *run) failFor(source *Result) {
	for _, refusal := range source.Refusals {
		refusal.Problem = "in " + source.Environment + ", " + refusal.Problem
		r.fail(&refusal)
	}
	for _, text := range source.Errors {
		r.fail(fmt.Errorf("in %s: %s", source.Environment, text))
	}
}

func (t *target) readRunningBuild(ctx context.Context) (err error) {
	switch {
	case t.state.Phase != PhaseSteady && t.state.Phase != PhaseFailed:
		return &Refusal{
			Code:    ReleaseInProgress,
			Problem: fmt.Sprintf("a release is under way (%s), so no one version is live", t.state.Phase),
			Fix:     "Finish or abort that release, then promote.",
		}
	case !t.isReleasable(t.liveVersion()):
		return &Refusal{Code: NoPrevious, Problem: "no known version is live", Fix: "Release it there first, or name its version with --set."}
	}
	t.source.Digest, err = retry(t.reading(ctx), t.snapshot.RunningDigest)
	return err
}

func (r *run) takeVersion(s, from *service, digests map[string]string) {
	there := r.From.Config.Environment
	s.want(from.targets[0].liveVersion())
	if from.has(func(t *target) bool { return t.liveVersion() != s.Version }) {
		s.fail(&Refusal{
			Code:    ReleaseInProgress,
			Problem: fmt.Sprintf("in %s, the targets of %s disagree: %s", there, s.Name, describeLive(from.targets)),
			Fix:     "Release one version to all of them there, then promote.",
		})
		return
	}
	for _, t := range s.targets {
		match := t.sourceTarget(from)
		if match == nil || match.source.Digest == "" {
			t.warn("%s does not show which build of %s it runs, so it is not pinned", there, s.Version)
			continue
		}
		t.report.Source, digests[t.Address()] = match.Address(), match.source.Digest
	}
}

// sourceTarget finds the target of the source that runs the same build: the one with
// its name, else the only build of its kind, else the one in the same place.
func (t *target) sourceTarget(from *service) *target {
	alike := func(other *target) bool { return other.isPackage() == t.isPackage() }
	there, here := filter(from.targets, alike), filter(t.service.targets, alike)
	if i := slices.IndexFunc(there, func(other *target) bool { return other.Name == t.Name }); i >= 0 {
		return there[i]
	}
	if len(there) > 0 && !slices.ContainsFunc(there, func(other *target) bool { return other.source.Digest != there[0].source.Digest }) {
		return there[0]
	}
	if len(there) == len(here) {
		return there[slices.Index(here, t)]
	}
	return nil
}
