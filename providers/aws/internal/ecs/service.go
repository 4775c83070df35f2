package ecs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/providers/aws/internal/account"
)

// service is one read of a service.
type service struct {
	types.Service
	settings  settings
	revisions []*serviceRevision // newest first
	primary   *serviceRevision
	readAt    time.Time
	polled    deployment // read just before the service, if a poll led to this read
}

// serviceRevision is a revision that is running or starting: an item of the service's `deployments` list.
type serviceRevision struct {
	types.Deployment
	id         string // the last part of its ARN
	definition string // family:revision
}

// rawService is the part of a service that a release sends back unchanged.
type rawService struct {
	Configuration struct {
		Hooks []object `json:"lifecycleHooks"`
	} `json:"deploymentConfiguration"`
}

func newService(read types.Service, raw rawService) *service {
	s := &service{Service: read, readAt: time.Now(), settings: newSettings(read.DeploymentConfiguration)}
	for i := range min(len(s.settings.hooks), len(raw.Configuration.Hooks)) {
		s.settings.hooks[i].raw = raw.Configuration.Hooks[i]
	}
	// Under another deployment controller a service lists no revisions, and runs the task definition that it names.
	s.primary = &serviceRevision{definition: lastPart(aws.ToString(read.TaskDefinition))}
	for _, d := range read.Deployments {
		e := &serviceRevision{Deployment: d, id: lastPart(aws.ToString(d.Id)), definition: lastPart(aws.ToString(d.TaskDefinition))}
		switch aws.ToString(d.Status) {
		case "PRIMARY":
			s.primary, s.revisions = e, append(s.revisions, e)
		case "ACTIVE":
			s.revisions = append(s.revisions, e)
		}
	}
	slices.SortStableFunc(s.revisions, func(a, b *serviceRevision) int { return b.created().Compare(a.created()) })
	return s
}

func (e *serviceRevision) created() time.Time { return aws.ToTime(e.CreatedAt) }

// completed is also true behind a Classic Load Balancer, where ECS reports no state.
func (e *serviceRevision) completed() bool {
	return e.RolloutState == types.DeploymentRolloutStateCompleted || e.RolloutState == ""
}

func (e *serviceRevision) failed() bool { return e.RolloutState == types.DeploymentRolloutStateFailed }

// atRest reports whether the service shows no deployment.
func (s *service) atRest() bool { return len(s.revisions) <= 1 && s.primary.completed() }

// succeedsEarly reports whether ECS may call a deployment successful before all its tasks have been replaced.
func (s *service) succeedsEarly() bool {
	c := s.DeploymentConfiguration
	return c != nil && c.EarlySuccessCriteria != nil && c.EarlySuccessCriteria.Enable
}

// earlierTasks counts the running tasks of other task definitions than the one that the service names.
func (s *service) earlierTasks() (count int32) {
	for _, e := range s.revisions {
		if e.definition != s.primary.definition {
			count += e.RunningCount
		}
	}
	return count
}

func (s *service) definitions() map[string]bool {
	names := map[string]bool{s.primary.definition: true}
	for _, e := range s.revisions {
		names[e.definition] = true
	}
	return names
}

func (t *target) describeServices(ctx context.Context, names []string) (map[string]*service, error) {
	var raw struct {
		Services []rawService `json:"services"`
	}
	reply, err := t.client.DescribeServices(ctx, &ecs.DescribeServicesInput{Cluster: &t.Cluster, Services: names}, withRawReply(&raw))
	if err != nil {
		return nil, err
	}
	found := map[string]*service{}
	for i, read := range reply.Services {
		// A deleted service stays visible for a while, also beside a new one of its name.
		if aws.ToString(read.Status) == "ACTIVE" {
			found[aws.ToString(read.ServiceName)] = newService(read, raw.Services[i])
		}
	}
	return found, nil
}

func (t *target) readService(ctx context.Context) (*service, error) {
	found, err := t.services.get(ctx, t.Cluster, t.Name, func(names []string) (map[string]*service, error) { return t.describeServices(ctx, names) })
	switch {
	case account.Is(err, "ClusterNotFoundException"):
		return nil, t.targetMissing("there is no cluster " + t.Cluster + " in " + t.account.Region)
	case err != nil:
		return nil, fmt.Errorf("read the service: %w", err)
	case found[t.Name] == nil:
		return nil, t.targetMissing("the cluster " + t.Cluster + " has no active service " + t.Name)
	}
	return found[t.Name], nil
}

// maxReadAge is how old a read may be when a write that is based on it is sent.
const maxReadAge = 250 * time.Millisecond

var errStale = errors.New("the service changed while the update waited for its rate limit")

// update gives a service these settings and, unless it is nil, a task definition. If ECS refuses to go back to
// ROLLING, it sends the interim settings instead.
func (t *target) update(ctx context.Context, s *service, next *definition, wanted settings) (*service, error) {
	updated, err := t.sendUpdate(ctx, s, next, wanted)
	backToRolling := s.settings.shifts() && !wanted.shifts()
	if !backToRolling || !rejected(err) || account.Denied(err) {
		return updated, err
	}
	if interim := s.settings.interim(wanted); next != nil || !interim.equal(s.settings) {
		return t.sendUpdate(ctx, s, next, interim)
	}
	return nil, err
}

// sendUpdate reads the service again if the write had to wait, since UpdateService has no precondition.
func (t *target) sendUpdate(ctx context.Context, s *service, next *definition, wanted settings) (*service, error) {
	body := object{"cluster": encode(t.Cluster), "service": encode(t.Name)}
	if next != nil {
		body["taskDefinition"] = encode(next.arn)
	}
	// A pause that the service has already may be another run's, whose write to remove it is on its way.
	if !wanted.equal(s.settings) || next != nil && wanted.overridden() {
		body["deploymentConfiguration"] = wanted.request()
	}
	return within(ctx, t.updates, func() (*service, error) {
		if time.Since(s.readAt) > maxReadAge {
			fresh, err := t.readService(ctx)
			if err != nil {
				return nil, err
			}
			if fresh.primary.id != s.primary.id || !fresh.settings.equal(s.settings) {
				return nil, deploy.Transient(errStale)
			}
		}
		var raw struct {
			Service rawService `json:"service"`
		}
		reply, err := t.client.UpdateService(ctx, &ecs.UpdateServiceInput{Service: &t.Name}, withRawRequest(body), withRawReply(&raw))
		switch {
		case err != nil:
			return nil, fmt.Errorf("update the service: %w", err)
		case reply.Service == nil:
			return nil, deploy.Transient(errors.New("ECS answered an update without the service"))
		}
		return newService(*reply.Service, raw.Service), nil
	})
}
