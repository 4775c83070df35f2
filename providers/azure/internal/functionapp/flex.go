package functionapp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/providers/azure/internal/arm"
)

// flex is a Flex Consumption app. It holds one package, and its latest deployment says which.
type flex struct {
	snapshot
	scmHost string // of its deployment endpoint
	latest  deployment
}

func observeFlex(ctx context.Context, base snapshot, wanted deploy.Source) (_ deploy.Snapshot, err error) {
	hosts := base.properties.EnabledHostNames
	i := slices.IndexFunc(hosts, func(host string) bool { return strings.Contains(host, ".scm.") })
	if i < 0 {
		return nil, fmt.Errorf("%s shows no deployment (scm) host name", base.target.Name)
	}
	s := &flex{snapshot: base, scmHost: hosts[i]}
	if s.latest, err = s.latestDeployment(ctx); err != nil {
		return nil, err
	}
	r := s.latest.releaseInfo()
	deployed, before := &deploy.Revision{ID: s.latest.ID, Version: r.version, Digest: r.checksum}, &deploy.Revision{Version: r.from}
	if r.version == "" {
		deployed = &deploy.Revision{}
	}
	switch state := &s.state; {
	case s.loadedNothing(ctx, wanted):
		state.Phase, state.Detail, state.Live = deploy.PhaseFailed, errNoFunction.Error(), before
	case s.latest.ID == "" || s.latest.Status == succeeded:
		if state.Live = deployed; r.version == "" {
			state.Live, err = s.identify(ctx, wanted)
		}
	case s.latest.running():
		state.Phase, state.Detail = deploy.PhaseRolling, s.latest.progress().Detail
		state.Live, state.Incoming = before, deployed
		if s.overtakesRun(wanted) { // its sender named what served before it began to upload
			state.Live = &deploy.Revision{}
		}
	default:
		state.Phase, state.Detail, state.Live = deploy.PhaseFailed, s.latest.failure(), before
		// A partial deployment did replace the package. Only a rerun of that release treats the previous one as live, to undo to it.
		if s.latest.Status == partial && r.version != wanted.Version {
			state.Live = deployed
		}
	}
	return s, err
}

// overtakesRun reports whether the latest deployment is another writer's, made since this run planned its own.
func (s *flex) overtakesRun(wanted deploy.Source) bool {
	ours := slices.ContainsFunc(s.published, func(p *publication) bool { return p.deployment == s.latest.ID })
	return s.began && !ours && s.latest.releaseInfo().version != wanted.Version
}

// identify names what runs where no deployment does: it is the wanted version if the app holds that one's files, and its host has started.
func (s *flex) identify(ctx context.Context, wanted deploy.Source) (*deploy.Revision, error) {
	p := &publication{address: wanted.Code.URL}
	same, err := s.holdsFilesOf(ctx, s.releasedPackage(), p)
	switch {
	case same && s.checkFunctions(ctx) == nil:
		return &deploy.Revision{ID: s.latest.ID, Version: wanted.Version, Digest: p.checksum}, nil
	case deploy.IsTransient(err):
		return nil, err
	}
	return &deploy.Revision{}, nil
}

// loadedNothing detects an interrupted release of the wanted version that would have failed:
// Azure calls its deployment successful, but the host has no function.
func (s *flex) loadedNothing(ctx context.Context, wanted deploy.Source) bool {
	r := s.latest.releaseInfo()
	return s.latest.Status == succeeded && r.version != "" && r.version == wanted.Version && !r.noRollback && errors.Is(s.checkFunctions(ctx), errNoFunction)
}

func (s *flex) Previous(context.Context) (*deploy.Revision, error) {
	r := s.latest.releaseInfo()
	if r.noRollback || r.from == r.version || s.state.Live.Version != r.version || s.addresses.of(r.from) == "" {
		return nil, nil
	}
	return &deploy.Revision{Version: r.from}, nil
}

func (s *flex) RunningDigest(context.Context) (string, error) { return s.state.Live.Digest, nil }

func (s *flex) Plan(ctx context.Context, wish deploy.Wish) (*deploy.Plan, error) {
	live := s.state.Live
	plan := &deploy.Plan{Want: deploy.Revision{Version: wish.Source.Version, Digest: wish.Source.Digest}}
	if wish.Revision != nil {
		plan.Want = *wish.Revision
	}
	plan.Resumes = s.state.Incoming != nil && s.state.Incoming.SameCode(plan.Want)
	if s.state.Phase == deploy.PhaseFailed && plan.Want.Version != "" {
		plan.Unfinished = s.state.Detail
	}
	r := &flexRollout{flex: s, writer: arm.Writer{Client: s.api.Client}}
	r.release = &publication{
		address: wish.Source.Code.URL, after: s.latest.ID, host: hostCheck{site: s.site, direction: releasing},
		releaseInfo: releaseInfo{noRollback: wish.Rollback, version: plan.Want.Version, checksum: plan.Want.Digest, from: live.Version},
	}
	r.undo = &publication{
		address: s.addresses.of(live.Version), host: hostCheck{site: s.site, direction: undoing},
		releaseInfo: releaseInfo{noRollback: true, version: live.Version, checksum: live.Digest, from: plan.Want.Version},
	}
	if plan.Resumes {
		r.release.state, r.release.deployment = shown, s.latest.ID
	} else if s.latest.Status == partial && live.ID == s.latest.ID {
		r.release.noRollback = true // what it replaces never started
	}
	plan.Rollout = r
	if plan.Want.SameCode(*live) {
		return plan, nil
	}
	var err error
	if r.undo.address, err = s.findLivePackage(ctx); err != nil {
		return nil, err
	}
	if r.undo.address == "" {
		plan.Warnings = append(plan.Warnings, "a failed release cannot be undone: "+errNoPreviousPackage.Error())
	}
	if wish.Revision != nil && !plan.Resumes {
		_, err = s.Locate(ctx, wish.Source) // for a revision, the core does not look the package up
	}
	return plan, errors.Join(err, s.checkRunning(plan))
}

var errNoPreviousPackage = errors.New("the previous package cannot be read at `code.url` or in the app's deployment storage")

// releasedPackage is the address of the one package that the app holds.
func (s *flex) releasedPackage() string {
	return strings.TrimSuffix(s.properties.FunctionAppConfig.Deployment.Storage.Value, "/") + "/released-package.zip"
}

// findLivePackage returns an address at which an undo can read the live package, or "".
func (s *flex) findLivePackage(ctx context.Context) (string, error) {
	addresses := []string{s.addresses.of(s.state.Live.Version)}
	if s.state.Phase == deploy.PhaseSteady {
		addresses = append(addresses, s.releasedPackage())
	}
	for _, address := range addresses {
		checksum, err := s.checksum(ctx, address)
		if deploy.IsTransient(err) {
			return "", err
		}
		if err == nil && checksum == cmp.Or(s.state.Live.Digest, checksum) {
			return address, nil
		}
	}
	return "", nil
}
