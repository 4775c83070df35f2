package function

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"cloud.google.com/go/functions/apiv2/functionspb"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/contract"
)

// buildTime is added to the default timeout, which is meant for a rollout alone.
const buildTime = 10 * time.Minute

type snapshot struct {
	*function
	declared declaration
	live     serving

	mu       sync.Mutex
	warnings []string // from Bind, for Plan to report
}

func (f *function) Observe(ctx context.Context, wanted deploy.Source) (_ deploy.Snapshot, err error) {
	s := &snapshot{function: f}
	if s.declared, err = f.read(ctx); err != nil {
		return nil, err
	}
	if s.live, err = f.readServing(ctx, s.declared); err != nil {
		return nil, err
	}
	for _, copied := range []*archive{&s.live.archive, &s.declared.archive} {
		if *copied, err = f.archives.original(ctx, *copied, wanted); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s spec) revision(id string) *deploy.Revision {
	return &deploy.Revision{ID: id, Version: s.archive.version, Digest: s.archive.digest, Containers: []deploy.Container{{Env: s.env}}}
}

func (s spec) equal(other spec) bool {
	return s.archive.digest == other.archive.digest && maps.Equal(s.env, other.env)
}

// whyFailed is "" unless a function that is at rest shows that its last update failed.
func whyFailed(declared declaration, live serving) string {
	if declared.GetState() == functionspb.Function_ACTIVE && live.Failure == "" {
		return ""
	}
	return cmp.Or(declared.messages(), live.Failure, "the function's state is "+declared.GetState().String())
}

func (s *snapshot) State() deploy.State {
	state := deploy.State{Phase: deploy.PhaseSteady, URL: s.declared.GetServiceConfig().GetUri(), Delay: buildTime}
	if s.live.Revision != "" {
		state.Live = s.live.revision(s.live.Revision)
	}
	if !s.declared.busy() {
		state.WriteLag = showsWithin
	}
	switch failure, serves := whyFailed(s.declared, s.live), s.declared.equal(s.live.spec); {
	case s.declared.GetState() == functionspb.Function_DEPLOYING && !serves:
		state.Phase, state.Detail, state.Incoming = deploy.PhaseRolling, deploying, s.declared.revision("")
	case s.declared.busy(), !s.live.Settled:
		state.Phase, state.Detail = deploy.PhaseBusy, "Cloud Functions is applying a change"
	case failure != "":
		state.Phase, state.Detail = deploy.PhaseFailed, failure
	case !serves:
		state.Phase, state.Detail = deploy.PhaseFailed, cmp.Or(s.declared.messages(), "the function declares another archive or other variables than "+s.live.Revision+" runs")
	}
	return state
}

// Previous is nil: Cloud Run does not record which revisions have served.
func (*snapshot) Previous(context.Context) (*deploy.Revision, error) { return nil, nil }

func (s *snapshot) RunningDigest(context.Context) (string, error) { return s.live.archive.digest, nil }

// Bind implements deploy.Snapshot. A function cannot refer to a parameter.
func (s *snapshot) Bind(ctx context.Context, ref config.Reference) (string, error) {
	if ref.Store != config.Secret {
		return "", nil
	}
	reference, warning, err := s.BindSecret(ctx, ref.Name)
	s.mu.Lock()
	defer s.mu.Unlock()
	if warning != "" && !slices.Contains(s.warnings, warning) {
		s.warnings = append(s.warnings, warning)
	}
	return shortReference(s.declared.Function, reference), err
}

// archiveOf returns what is to be built for a source. A pinned one may serve, although its key holds another by now.
func (s *snapshot) archiveOf(ctx context.Context, source deploy.Source) (found archive, err error) {
	if found = s.live.archive; source.Digest == "" || source.Digest != found.digest {
		found, err = s.archives.at(ctx, locationOfSource(source))
	}
	found.version = source.Version
	return found, err
}

func (s *snapshot) Locate(ctx context.Context, source deploy.Source) (deploy.Artifact, error) {
	address := locationOfSource(source).String()
	found, err := s.archiveOf(ctx, source)
	switch {
	case err != nil:
		return deploy.Artifact{}, err
	case !found.exists():
		return deploy.Artifact{}, &deploy.Refusal{Code: deploy.PackageMissing, Problem: "there is no archive at " + address, Fix: "Upload it, or correct the version or `code`."}
	case source.Digest != "" && source.Digest != found.digest:
		return deploy.Artifact{}, &deploy.Refusal{
			Code:    deploy.PackageMissing,
			Problem: fmt.Sprintf("the archive at %s is %s, not %s", address, found.digest, source.Digest),
			Fix:     "Copy that archive there.",
		}
	}
	return deploy.Artifact{Name: address, Digest: found.digest}, nil
}

func (s *snapshot) Plan(ctx context.Context, wish deploy.Wish) (_ *deploy.Plan, err error) {
	state := s.State()
	var want spec
	switch {
	case wish.Revision == nil:
		want.env = wish.Env.Apply(s.declared.env)
		if want.archive, err = s.archiveOf(ctx, wish.Source); err != nil {
			return nil, err
		}
	case wish.Revision.ID == "": // Incoming
		want = s.declared.spec
	default:
		want = s.live.spec
	}
	plan := &deploy.Plan{Want: *want.revision("")}
	plan.Resumes = state.Incoming != nil && state.Incoming.Same(plan.Want)
	rollout := &update{function: s.function, managesEnv: wish.ManagesEnv, found: s.declared.spec, old: s.live.spec, want: want, begun: plan.Resumes}
	plan.Rollout = rollout
	if state.Live != nil {
		plan.Meter = s.live.Meter(&rollout.revision)
	}
	if state.Phase == deploy.PhaseFailed && wish.Revision == nil {
		plan.Unfinished = "its last update did not take effect: " + state.Detail
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	plan.Warnings = slices.Sorted(slices.Values(s.warnings))
	if state.Live != nil && !s.live.archive.exists() {
		plan.Warnings = append(plan.Warnings, "the archive that "+s.live.Revision+" was built from cannot be found, so a release cannot be undone once it serves")
	}
	return plan, errors.Join(s.checkReleasable(), checkEnv(want.env, wish.Env))
}

func (s *snapshot) checkReleasable() error {
	switch source := s.declared.GetBuildConfig().GetSource(); {
	case source.GetSource() != nil && source.GetStorageSource() == nil:
		return &deploy.Refusal{
			Code:    deploy.Unsupported,
			Problem: "it is built from a repository, and a release writes an archive in Cloud Storage",
			Fix:     "Give it a storage_source in Terraform.",
		}
	case s.live.Pinned && !s.declared.GetServiceConfig().GetAllTrafficOnLatestRevision():
		return &deploy.Refusal{
			Code:    deploy.TrafficPinned,
			Problem: "its traffic is pinned to a revision, so a new version would be built and never serve",
			Fix:     "Let all traffic follow the latest revision.",
			HCL:     s.terraform(contract.Block("service_config", "all_traffic_on_latest_revision = true")),
		}
	}
	return nil
}

// PlanRestart implements deploy.Restarter, only to give the reason.
func (*snapshot) PlanRestart(context.Context, deploy.RestartWish) (*deploy.RestartPlan, error) {
	return nil, &deploy.Refusal{
		Code:    deploy.Unsupported,
		Problem: "Cloud Functions replaces instances only by building the source again, which can bring in other dependencies, and so is a release",
		Fix:     "Name the secret's new version, as ${secret:NAME:VERSION}, and run apply.",
	}
}
