// Package ecs releases to ECS services, and to task definitions that have none.
//
// Terraform registers a task definition in a base family. A release copies its
// newest revision, sets image and environment, registers the copy in the
// service's own family, and follows the deployment that ECS starts for it.
// Blue-green and canary releases use ECS's own traffic shifting, with a pause
// hook that is added for the length of the release (see override.go).
//
// status.go says what a service is doing, plan.go chooses a rollout, rollout.go
// deploys, and rollback.go undoes. job.go has all that differs without a service.
package ecs

import (
	"fmt"
	"math"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ecs"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/memo"
	"github.com/org/evolve-deploy/providers/aws/internal/account"
)

// Driver holds what the ECS targets of one run share.
type Driver struct {
	account *account.Account
	client  *ecs.Client
	elb     *elb.Client

	registrations, definitionReads, updates, controls *quota
	deploymentReads, taskReads, runs, elbRate         *quota

	services    *batcher[map[string]*service]
	deployments *batcher[*ecs.DescribeServiceDeploymentsOutput]
	revisions   *batcher[*ecs.DescribeServiceRevisionsOutput]
	rules       *batcher[map[string]weights]
	stopped     *batcher[*clusterTasks] // nil where each service is to read its own

	definitions memo.Map[string, *definition] // by family:revision, or by a base family
}

// New makes no call.
func New(a *account.Account) *Driver {
	d := &Driver{
		account: a,
		client:  ecs.NewFromConfig(a.Config),
		elb:     elb.NewFromConfig(a.Config),

		registrations: newQuota(20, 1), definitionReads: newQuota(50, 20), updates: newQuota(50, 5),
		deploymentReads: newQuota(50, 20),
		taskReads:       newQuota(100, 20), runs: newQuota(100, 40), elbRate: newQuota(40, 10),
		controls: newQuota(50, 20), // to continue or stop a deployment; AWS publishes no rate
	}
	d.services = newBatcher[map[string]*service](10, newQuota(100, 20))
	d.deployments = newBatcher[*ecs.DescribeServiceDeploymentsOutput](20, d.deploymentReads)
	d.revisions = newBatcher[*ecs.DescribeServiceRevisionsOutput](20, newQuota(50, 20))
	d.rules = newBatcher[map[string]weights](20, d.elbRate)
	d.stopped = newBatcher[*clusterTasks](math.MaxInt, newQuota(100, 20))
	return d
}

// target is one service, under one strategy.
type target struct {
	*Driver
	config.Target
	strategy config.Strategy
}

// Target implements deploy.Provider for an ECS service.
func (d *Driver) Target(t config.Target, strategy config.Strategy) (deploy.Target, error) {
	if err := checkFamilies(t); err != nil {
		return nil, err
	}
	return &target{Driver: d, Target: t, strategy: strategy}, nil
}

// Job implements deploy.Provider for a task definition with no service.
func (d *Driver) Job(t config.Target, _ config.Strategy) (deploy.Target, error) {
	if err := checkFamilies(t); err != nil {
		return nil, err
	}
	return job{&target{Driver: d, Target: t}}, nil
}

func checkFamilies(t config.Target) error {
	if t.Base == t.ReleaseFamily() {
		return &deploy.Refusal{
			Code:    deploy.ConfigInvalid,
			Problem: fmt.Sprintf("`base` names the family %s, which releases are registered in; each would then be a copy of the last, and not of what Terraform declares", t.Base),
			Fix:     fmt.Sprintf("Register releases in another, with `family: %s-release`.", t.Name),
		}
	}
	return nil
}

// first returns the first item that matches, or the zero value.
func first[T any](items []T, matches func(T) bool) (found T) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return found
}
