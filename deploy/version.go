package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy/config"
)

// wantedVersion is what a service remembers of how its version was asked for.
type wantedVersion struct {
	configured string // the config's version, without a digest
	// tag and digest are the two parts of a version that was written tag@sha256:….
	tag, digest string
	// keepsLive says that the config has ${live}, and that nothing else named a version.
	keepsLive bool
}

// want gives the service its version as it was written.
func (s *service) want(version string) {
	s.tag, s.digest, _ = strings.Cut(version, "@")
	s.Version = s.tag
}

// namedDigest is the digest that was written after the target's version, or "".
// In a service with both images and packages, it is the image's.
func (t *target) namedDigest() string {
	s := t.service
	if t.source.Version != s.tag || t.isPackage() && s.imageTarget() != nil {
		return ""
	}
	return s.digest
}

// imageTarget is the service's first target that runs an image, or nil.
func (s *service) imageTarget() *target {
	if i := slices.IndexFunc(s.targets, func(t *target) bool { return !t.isPackage() }); i >= 0 {
		return s.targets[i]
	}
	return nil
}

// likelyVersion is the version to try first where the platform shows only a digest.
func (t *target) likelyVersion() string {
	for _, version := range []string{t.service.Version, t.entry.Version} {
		if version != "" && version != config.LiveVersion {
			return version
		}
	}
	return "latest"
}

// resolveLiveVersions gives each service that is still on ${live} the version that it runs.
func (r *run) resolveLiveVersions() {
	for _, s := range r.services {
		if s.keepsLive = s.Version == config.LiveVersion; !s.keepsLive {
			continue
		}
		version, problem := s.runningVersion()
		if version != "" {
			s.Version = version
		}
		for _, t := range s.targets {
			if t.report.To = version; version != "" && t.snapshot != nil {
				var err error
				t.source, err = r.sourceOf(t, version)
				t.fail(err)
			}
		}
		if version != "" || !r.Command.Has(TakesVersions) {
			continue
		}
		if !s.has((*target).failed) {
			s.fail(&Refusal{
				Code:    NoPrevious,
				Problem: fmt.Sprintf("the version of %s is %s, but %s", s.Name, config.LiveVersion, problem),
				Fix:     fmt.Sprintf("Name its version this once: `%s`.", r.commandLine(r.Command, s, "--set", s.Name+"=VERSION")),
			})
		}
		for _, t := range s.targets {
			t.snapshot = nil // there is nothing to plan
		}
	}
}

// runningVersion is the one version that a service runs, or else why there is none.
func (s *service) runningVersion() (version, problem string) {
	targets := filter(s.targets, func(t *target) bool {
		placeholder := t.Image != "" && t.state.Live != nil && t.state.Live.Artifact != t.Image && t.entry.Version == ""
		return t.isReleasable(t.liveVersion()) && !placeholder
	})
	// A new target has Terraform's version, and a job may have had a staged one for its task. Both follow the others.
	wasReleased := func(t *target) bool { return t.entry.Version != "" }
	serves := func(t *target) bool { return !t.state.Job }
	for _, counts := range []func(*target) bool{wasReleased, serves} {
		if slices.ContainsFunc(targets, counts) {
			targets = filter(targets, counts)
		}
	}
	if len(targets) == 0 {
		return "", "no known version of it runs"
	}
	version = targets[0].liveVersion()
	if slices.ContainsFunc(targets, func(t *target) bool { return t.liveVersion() != version }) {
		return "", "its targets disagree: " + describeLive(targets)
	}
	return version, ""
}

func describeLive(targets []*target) string {
	var versions []string
	for _, t := range targets {
		versions = append(versions, t.Address()+" runs "+t.liveVersion())
	}
	return strings.Join(versions, ", ")
}

// keepRunningBuild pins a service on ${live} to the image that runs, wherever its tag has moved since.
func (t *target) keepRunningBuild(ctx context.Context) (err error) {
	if t.liveVersion() != t.source.Version {
		return nil
	}
	if t.source.Digest = t.state.Live.Digest; t.source.Digest == "" && t.state.RecordsBuild {
		t.source.Digest, err = retry(t.reading(ctx), t.snapshot.RunningDigest)
	}
	return err
}

// overridden is the config's fixed version, if a release of another one passes it over.
func (s *service) overridden(released string) string {
	if s.configured == released || s.configured == config.LiveVersion {
		return ""
	}
	return s.configured
}

// noticeTakeBacks tells of each service whose fixed version would replace one that was released in its place.
func (r *run) noticeTakeBacks() {
	for _, s := range r.services {
		i := slices.IndexFunc(s.targets, func(t *target) bool {
			return t.entry.InPlaceOf == s.Version && t.entry.Version == t.liveVersion() && t.liveVersion() != s.Version
		})
		if _, set := r.Set[s.Name]; i < 0 || set || r.From != nil || s.Version != s.configured || s.targets[i].entry.Staged == s.Version {
			continue
		}
		r.notices = append(r.notices, fmt.Sprintf(
			"The config takes %s back from %s to %s. %[2]s came later, by --set or a promotion; to keep what runs, write `version: %[4]s`.",
			s.Name, s.targets[i].liveVersion(), s.Version, config.LiveVersion))
	}
}
