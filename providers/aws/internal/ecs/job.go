package ecs

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/org/evolve-deploy/deploy"
)

// job is a task definition with no service. A schedule or a workflow starts its
// family's newest active revision, so registering one is the release.
type job struct{ *target }

// jobSnapshot implements deploy.Snapshot.
type jobSnapshot struct {
	job
	// live is the family's newest revision. Until there is one it is the base, so that a first release can be undone.
	live   release
	newest *definition // nil if the family is empty
}

// readNewest returns nil if the family has no active revision.
func (j job) readNewest(ctx context.Context) (*definition, error) {
	newest, err := j.describeDefinition(ctx, j.ReleaseFamily())
	if errors.Is(err, errNoDefinition) || err == nil && !newest.active {
		return nil, nil
	}
	return newest, err
}

func (j job) Observe(ctx context.Context, _ deploy.Source) (_ deploy.Snapshot, err error) {
	s := &jobSnapshot{job: j}
	if s.newest, err = j.readNewest(ctx); err != nil {
		return nil, err
	}
	if s.newest != nil {
		s.live, err = chooseRunning(j.Target, s.newest)
		return s, err
	}
	s.live, err = j.base(ctx)
	if refusal, ok := errors.AsType[*deploy.Refusal](err); ok && refusal.Code == deploy.BaseMissing {
		refusal.Code = deploy.TargetMissing // nothing of it exists
	}
	return s, err
}

func (s *jobSnapshot) State() deploy.State {
	state := deploy.State{Phase: deploy.PhaseSteady, Job: true, WriteLag: readLag, Live: new(s.live.revision())}
	if s.newest == nil {
		state.Detail = fmt.Sprintf("the family %s has no revision yet, so nothing can start it", s.ReleaseFamily())
	}
	return state
}

// Previous goes by the release's own tag: the revision before the newest may be one that failed.
func (s *jobSnapshot) Previous(ctx context.Context) (*deploy.Revision, error) {
	return s.revisionNamed(ctx, s.live.metadata.previous)
}

func (s *jobSnapshot) RunningDigest(context.Context) (string, error) {
	return s.live.revision().Digest, nil
}

func (s *jobSnapshot) Locate(ctx context.Context, source deploy.Source) (deploy.Artifact, error) {
	return s.locate(ctx, source, s.live)
}

func (s *jobSnapshot) Plan(ctx context.Context, wish deploy.Wish) (*deploy.Plan, error) {
	want, err := s.want(ctx, wish, s.live)
	if err != nil {
		return nil, err
	}
	r := &jobRollout{job: s.job, previous: s.live.definition, known: s.newest, want: want.definition, predecessor: predecessorOf(want, s.live, wish)}
	plan := &deploy.Plan{Want: want.revision(), Fields: changes(s.live, want), Rollout: r}
	var refusals error
	switch {
	case s.newest == nil && wish.Revision == nil:
		plan.Unfinished, refusals = s.State().Detail, s.checkContent(want)
	case want.same(s.live) && len(plan.Fields) == 0 && !wish.Force:
		plan.Want, r.want = s.live.revision(), s.live.definition
	case wish.Revision != nil:
		r.predecessor, refusals = s.planRollback(ctx, wish.Revision, r.predecessor)
	default:
		refusals = s.checkContent(want)
	}

	host, noHost := s.readHost(ctx, want)
	if noHost != nil && len(deploy.Refusals(noHost)) == 0 {
		return nil, noHost
	}
	plan.Task = func(command []string) (deploy.Task, error) {
		if noHost != nil {
			return nil, noHost
		}
		return s.newTask(want, host, r.definitionToRun, command)
	}
	return plan, errors.Join(refusals, s.checkOwnFamily(host))
}

// readHost returns the service whose network, volumes and capacity a hook's task gets.
func (j job) readHost(ctx context.Context, want release) (*service, error) {
	switch {
	case j.NetworkFrom != "":
		host := *j.target
		host.Name = j.NetworkFrom
		found, err := host.readService(ctx)
		if refusal, ok := errors.AsType[*deploy.Refusal](err); ok && refusal.Code == deploy.TargetMissing {
			refusal.Problem = fmt.Sprintf("its task is to run in the network of the service %s, which the cluster %s does not have", j.NetworkFrom, j.Cluster)
			refusal.Fix, refusal.HCL = "Correct `network_from` and `cluster`.", ""
		}
		return found, err
	case j.Cluster != "" && want.fields.text("networkMode") != "awsvpc":
		return &service{primary: &serviceRevision{}}, nil // the cluster's defaults apply
	}
	return nil, &deploy.Refusal{
		Code:    deploy.ConfigInvalid,
		Problem: "a hook runs it, and a task definition names no cluster, subnet or security group to run in",
		Fix:     "Give the target `cluster`, and `network_from` with an ECS service whose network it can use.",
	}
}

// checkOwnFamily refuses a service's family, whose newest revision may be staged or may have failed.
func (j job) checkOwnFamily(host *service) error {
	if host == nil || !strings.HasPrefix(host.primary.definition, j.ReleaseFamily()+":") {
		return nil
	}
	return &deploy.Refusal{
		Code:    deploy.ConfigInvalid,
		Problem: fmt.Sprintf("the service %s runs the family %s too; after an undo, a service's newest revision is the one that failed", j.NetworkFrom, j.ReleaseFamily()),
		Fix:     "Give the target a `family` of its own.",
	}
}
