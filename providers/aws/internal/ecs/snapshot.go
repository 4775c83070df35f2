package ecs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/registry"
	"github.com/org/evolve-deploy/providers/internal/container"
)

// snapshot implements deploy.Snapshot.
type snapshot struct {
	*target
	status         *serviceStatus
	live, incoming release // zero if there is none
	state          deploy.State
}

// Observe needs no wanted version, since a task definition shows its image tag.
func (t *target) Observe(ctx context.Context, _ deploy.Source) (deploy.Snapshot, error) {
	service, err := t.readService(ctx)
	if err != nil {
		return nil, err
	}
	if service.primary.definition == "" {
		return nil, t.checkController(service)
	}
	st, err := t.assess(ctx, service)
	if err != nil {
		return nil, err
	}
	s := &snapshot{target: t, status: st, state: deploy.State{
		Phase: st.phase, Detail: st.detail, Share: st.share, Until: st.until, RecordsBuild: true, WriteLag: readLag,
		Stages: t.strategy.Staged() && st.phase != deploy.PhaseRolling, // a rolling deployment cannot be paused
	}}
	if service.behindNetworkBalancer() && (t.strategy.Staged() || service.settings.shifts()) {
		s.state.Delay = 3 * networkStageDelay
	}
	if st.live != nil {
		if s.live, err = t.running(ctx, st.live.definition); err != nil {
			return nil, err
		}
		s.state.Live = new(s.live.revision())
	}
	if st.incoming != nil && st.phase != deploy.PhaseBusy {
		if s.incoming, err = t.running(ctx, st.incoming.definition); err != nil {
			return nil, err
		}
		s.state.Incoming = new(s.incoming.revision())
		s.state.Incoming.URL = t.TestURL
	}
	if newest := cmp.Or(s.incoming.definition, s.live.definition); newest != nil && newest.isARuns() {
		s.state.GiveBack = giveBackTime
	}
	if s.state.Stages && s.state.Live != nil && s.state.Incoming != nil {
		s.state.Sides = []deploy.Side{{Revision: *s.state.Live, Percent: 100 - st.share}, {Revision: *s.state.Incoming, Percent: st.share}}
	}
	return s, nil
}

func (s *snapshot) State() deploy.State { return s.state }

func (t *target) Bind(ctx context.Context, ref config.Reference) (string, error) {
	return t.account.ValueFrom(ctx, ref)
}

// images returns a version's image for each chosen container of the base. `image:` and a
// pinned digest apply only to containers that share the application's repository.
func (t *target) images(base release, source deploy.Source) (images []registry.Image) {
	for _, c := range base.spec() {
		if repository := registry.Parse(c.Image).Repository; repository == registry.Parse(base.app().Image).Repository {
			images = append(images, registry.For(cmp.Or(t.Image, repository), source))
		} else {
			images = append(images, registry.For(repository, deploy.Source{Version: source.Version}))
		}
	}
	return images
}

func (s *snapshot) Locate(ctx context.Context, source deploy.Source) (deploy.Artifact, error) {
	return s.locate(ctx, source, s.live)
}

func (t *target) locate(ctx context.Context, source deploy.Source, live release) (deploy.Artifact, error) {
	base, err := t.base(ctx)
	if err != nil {
		return deploy.Artifact{}, err
	}
	// Before the first release, the base's image may be a placeholder.
	neverReleased := !live.exists() || live.name == base.name
	return container.Locate(t.images(base, source), func(image registry.Image) (deploy.Artifact, error) {
		return t.account.LocateForPull(ctx, image, t.Image == "" && neverReleased)
	})
}

func (s *snapshot) RunningDigest(ctx context.Context) (string, error) {
	if s.state.Live == nil {
		return "", nil
	}
	if s.state.Live.Digest != "" || s.status.live.id == "" {
		return s.state.Live.Digest, nil
	}
	revision, err := s.readRevision(ctx, s.status.service, s.status.live.id)
	image := first(revision.ContainerImages, func(image types.ContainerImage) bool { return aws.ToString(image.ContainerName) == s.live.app().Name })
	return aws.ToString(image.ImageDigest), err
}

// Previous reads the live release's metadata. If another tool deployed it, ECS's history decides.
func (s *snapshot) Previous(ctx context.Context) (*deploy.Revision, error) {
	if !s.live.exists() {
		return nil, nil
	}
	name := s.live.metadata.previous
	if name == "" {
		var err error
		if name, err = s.previousInHistory(ctx); err != nil {
			return nil, err
		}
	}
	return s.revisionNamed(ctx, name)
}

// revisionNamed returns nil for a predecessor that is unknown or gone.
func (t *target) revisionNamed(ctx context.Context, name string) (*deploy.Revision, error) {
	if name == "" || name == noPrevious {
		return nil, nil
	}
	previous, err := t.running(ctx, name)
	if errors.Is(err, errNoDefinition) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return new(previous.revision()), nil
}

// previousInHistory returns what served before the live release was first deployed. The first time counts: a later
// one may be a rollback, and what it rolled back from must not return.
func (s *snapshot) previousInHistory(ctx context.Context) (string, error) {
	const depth = 20
	history, err := s.history(ctx, time.Time{})
	if err != nil {
		return "", err
	}
	history = slices.DeleteFunc(history, func(d types.ServiceDeploymentBrief) bool {
		return revisionOf(d) != s.status.live.id && d.Status != successful && !replaced(d.StatusReason)
	})
	previous, afterLive := "", false
	for _, d := range history[:min(depth, len(history))] {
		earlier, err := s.releaseOf(ctx, d)
		if err != nil {
			return "", err
		}
		switch {
		case earlier.exists() && earlier.same(s.live):
			previous, afterLive = "", true
		case afterLive:
			// A deployment that a newer one replaced may never have served.
			if earlier.exists() && d.Status == successful {
				previous = earlier.name
			}
			afterLive = false
		}
	}
	return previous, nil
}

// releaseOf returns the zero value for a deployment whose task definition is gone or has other containers.
func (s *snapshot) releaseOf(ctx context.Context, d types.ServiceDeploymentBrief) (release, error) {
	revision, err := s.readRevision(ctx, s.status.service, revisionOf(d))
	if err != nil || revision.TaskDefinition == nil {
		return release{}, err
	}
	found, err := s.running(ctx, lastPart(*revision.TaskDefinition))
	if errors.Is(err, errNoDefinition) || found.exists() && err != nil {
		return release{}, nil
	}
	return found, err
}
