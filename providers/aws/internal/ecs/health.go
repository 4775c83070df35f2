package ecs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/org/evolve-deploy/deploy"
)

// HealthCheck implements deploy.HealthChecker. Once a deployment has ended, ECS replaces tasks
// that fail without counting them, so only the stopped tasks show a crash loop.
func (r *rollout) HealthCheck() func(context.Context) (deploy.Progress, error) {
	began := time.Now()
	return func(ctx context.Context) (deploy.Progress, error) { return r.checkHealth(ctx, began) }
}

func (r *rollout) checkHealth(ctx context.Context, began time.Time) (deploy.Progress, error) {
	failed, err := r.failedTasks(ctx)
	if err != nil || len(failed) == 0 {
		return done, err
	}
	s, err := r.readService(ctx)
	if err != nil || s.primary.definition != r.tracker.definition || s.DesiredCount == 0 {
		return done, err
	}
	last := slices.MaxFunc(failed, func(a, b types.Task) int { return stoppedAt(a).Compare(stoppedAt(b)) })
	longest := slices.MaxFunc(failed, func(a, b types.Task) int { return cmp.Compare(ranFor(a), ranFor(b)) })
	running := s.RunningCount - s.earlierTasks()
	short := running < s.DesiredCount
	// As for ECS's circuit breaker, a large service may lose some tasks.
	many := len(failed) >= max(2, int(s.DesiredCount+1)/2)
	// Replacements prove nothing until they have run for longer than the tasks that failed.
	unproven := stoppedAt(last).Add(ranFor(longest)).After(began)
	recent := time.Since(stoppedAt(last)) < deploy.RecoveryTime

	summary := fmt.Sprintf("%d of its tasks failed, and %d of %d run", len(failed), running, s.DesiredCount)
	switch {
	case many && unproven:
	case (recent || short) && time.Since(began) < deploy.RecoveryTime:
		return waiting(summary + "; waiting to see whether the new ones stay up"), nil
	case running == 0, many && short:
	default:
		return deploy.Progress{Done: true, Warning: summary + " (the last: " + r.explainStop(ctx, last).Reason + ")"}, nil
	}
	end := r.explainStop(ctx, last)
	return deploy.Progress{}, &deploy.Failure{Reason: summary + " (the last: " + end.Reason + ")", Logs: end.Logs}
}

// failedTasks lists the service's tasks of the released definition that stopped through a fault of their own.
func (r *rollout) failedTasks(ctx context.Context) (failed []types.Task, err error) {
	tasks, err := r.stoppedTasks(ctx)
	for _, task := range tasks {
		ofService := strings.HasPrefix(aws.ToString(task.StartedBy), "ecs-svc/") // a hook's task has the same definition
		if ofService && lastPart(aws.ToString(task.TaskDefinitionArn)) == r.tracker.definition && hasFailed(task, r.want.app().Name) {
			failed = append(failed, task)
		}
	}
	return failed, err
}

// manyServices is how many services can each have their stopped tasks listed and read within the quota's burst.
const manyServices = 50

// clusterTasks is the stopped tasks of a whole cluster.
type clusterTasks []types.Task

// stoppedTasks returns the service's, and those of its whole cluster if many services ask at once.
// ECS shows a stopped task for at least an hour.
func (t *target) stoppedTasks(ctx context.Context) ([]types.Task, error) {
	shared, err := t.stopped.get(ctx, t.Cluster, t.Name, func(services []string) (*clusterTasks, error) {
		if len(services) <= manyServices {
			return nil, nil
		}
		input := t.stoppedTasksInput()
		input.ServiceName = nil
		tasks, err := t.readTasks(ctx, input)
		return new(clusterTasks(tasks)), err
	})
	switch {
	case err != nil:
		return nil, err
	case shared != nil:
		return *shared, nil
	}
	return t.readTasks(ctx, t.stoppedTasksInput())
}

func (t *target) readTasks(ctx context.Context, input *ecs.ListTasksInput) (all []types.Task, err error) {
	for {
		page, err := call(ctx, t.taskReads, t.client.ListTasks, input)
		if err != nil {
			return nil, fmt.Errorf("list the stopped tasks: %w", err)
		}
		if len(page.TaskArns) > 0 {
			tasks, err := t.describeTasks(ctx, page.TaskArns)
			if err != nil {
				return nil, err
			}
			all = append(all, tasks...)
		}
		if input.NextToken = page.NextToken; aws.ToString(page.NextToken) == "" {
			return all, nil
		}
	}
}

func (t *target) stoppedTasksInput() *ecs.ListTasksInput {
	return &ecs.ListTasksInput{Cluster: &t.Cluster, ServiceName: &t.Name, DesiredStatus: types.DesiredStatusStopped, MaxResults: new(int32(100))}
}

// hasFailed is false for a task that was stopped by scaling, a deployment, a person, Spot or maintenance.
func hasFailed(task types.Task, app string) bool {
	switch task.StopCode {
	case types.TaskStopCodeTaskFailedToStart:
		return true
	case types.TaskStopCodeEssentialContainerExited:
		// A worker may exit with 0 to be replaced. ECS then stops its sidecars, with SIGTERM and SIGKILL.
		const killed, terminated = 128 + 9, 128 + 15
		return slices.ContainsFunc(task.Containers, func(c types.Container) bool {
			code := aws.ToInt32(c.ExitCode)
			return code != 0 && (aws.ToString(c.Name) == app || code != killed && code != terminated)
		})
	default: // a failed health check has the stop code of a scale-in
		return strings.HasPrefix(aws.ToString(task.StoppedReason), "Task failed")
	}
}

// stoppedAt is when a task began to stop. It may take minutes more to drain.
func stoppedAt(task types.Task) time.Time {
	return aws.ToTime(cmp.Or(task.StoppingAt, task.StoppedAt, task.CreatedAt))
}

func ranFor(task types.Task) time.Duration {
	if task.StartedAt == nil {
		return 0
	}
	return stoppedAt(task).Sub(*task.StartedAt)
}
