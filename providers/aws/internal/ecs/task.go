package ecs

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/org/evolve-deploy/deploy"
)

const (
	maxOverridesSize = 8192
	// taskListingDelay is how long AWS advises to wait for a new task to show.
	taskListingDelay = 5 * time.Minute
)

// task is one run of a release's task definition, in a service's network.
type task struct {
	*target
	want release
	host *service
	// definitionToRun returns want, as ECS has it.
	definitionToRun func(context.Context) (*definition, error)

	command   []string
	volumes   []types.TaskVolumeConfiguration
	startedBy string // the same in every run, so that a rerun finds a running task
	token     string // differs in every run, so that a rerun can repeat a failed task

	input     *ecs.RunTaskInput // fixed once it has been sent
	arn       string
	lastShown time.Time
}

func (r *rollout) task(command []string) (deploy.Task, error) {
	return r.newTask(r.want, r.planned.service, r.definitionToRun, command)
}

func (t *target) newTask(want release, host *service, definitionToRun func(context.Context) (*definition, error), command []string) (deploy.Task, error) {
	if size := len(encode(command)) + len(want.app().Name); size > maxOverridesSize-100 {
		return nil, &deploy.Refusal{
			Code:    deploy.TooLarge,
			Problem: fmt.Sprintf("the task's command has %d characters, and ECS takes about %d", size, maxOverridesSize),
			Fix:     "Put the command in a script in the image.",
		}
	}
	volumes, err := launchVolumes(want, host)
	if err != nil {
		return nil, err
	}
	identity := sha256.Sum256(encode(append([]string{t.Name, want.fingerprint()}, command...)))
	return &task{
		target: t, want: want, host: host, definitionToRun: definitionToRun,
		command: command, volumes: volumes, startedBy: fmt.Sprintf("evolve-deploy-%x", identity[:10]), token: rand.Text(),
	}, nil
}

func (t *task) Run(ctx context.Context) (deploy.Progress, error) {
	switch {
	case t.arn != "":
		return t.check(ctx)
	case t.input == nil:
		return again, t.prepare(ctx)
	}
	return waiting("starting"), t.start(ctx)
}

// prepare builds the request, or finds the same task still running after a killed run.
func (t *task) prepare(ctx context.Context) error {
	running, err := call(ctx, t.taskReads, t.client.ListTasks, &ecs.ListTasksInput{Cluster: &t.Cluster, StartedBy: &t.startedBy})
	if err != nil {
		return fmt.Errorf("list the tasks: %w", err)
	}
	if len(running.TaskArns) > 0 {
		t.arn, t.lastShown = running.TaskArns[0], time.Now()
		return nil
	}
	d, err := t.definitionToRun(ctx)
	if err != nil {
		return err
	}
	s := t.host
	t.input = &ecs.RunTaskInput{
		Cluster: &t.Cluster, TaskDefinition: &d.arn, ClientToken: &t.token, StartedBy: &t.startedBy,
		NetworkConfiguration: s.NetworkConfiguration, PlatformVersion: s.PlatformVersion, VolumeConfigurations: t.volumes,
	}
	if len(s.CapacityProviderStrategy) > 0 { // ECS takes only one of the two
		t.input.CapacityProviderStrategy = s.CapacityProviderStrategy
	} else {
		t.input.LaunchType = s.LaunchType
	}
	if len(s.PlacementConstraints) > 0 {
		t.input.PlacementConstraints = s.PlacementConstraints
	}
	if len(t.command) > 0 {
		t.input.Overrides = &types.TaskOverride{ContainerOverrides: []types.ContainerOverride{{Name: &t.want.app().Name, Command: t.command}}}
	}
	return nil
}

// definitionToRun registers the release's definition early, since RunTask cannot override the image.
func (r *rollout) definitionToRun(ctx context.Context) (_ *definition, err error) {
	switch {
	case r.registered != nil:
	case r.want.name != "":
		return r.tracker.runnable(ctx, r.want.definition)
	default:
		err = r.registerWant(ctx, r.planned.service)
	}
	return r.registered, err
}

func (t *task) start(ctx context.Context) error {
	reply, err := within(ctx, t.runs, func() (*ecs.RunTaskOutput, error) {
		t.lastShown = time.Now()
		return t.client.RunTask(ctx, t.input)
	})
	switch {
	case rejected(err):
		return &deploy.Failure{Reason: "ECS did not start the task: " + err.Error()}
	case err != nil:
		return fmt.Errorf("start the task: %w", err)
	case len(reply.Tasks) == 0:
		reasons := []string{"ECS did not start the task"}
		for _, failure := range reply.Failures {
			reasons = append(reasons, strings.TrimSpace(aws.ToString(failure.Reason)+" "+aws.ToString(failure.Detail)))
		}
		return &deploy.Failure{Reason: strings.Join(reasons, ": ")}
	}
	t.arn = aws.ToString(reply.Tasks[0].TaskArn)
	return nil
}

// check judges the task by the application container's exit code alone, never a sidecar's.
func (t *task) check(ctx context.Context) (deploy.Progress, error) {
	found, err := t.describeTasks(ctx, []string{t.arn})
	switch {
	case err != nil:
		return deploy.Progress{}, err
	case len(found) == 0 && time.Since(t.lastShown) > taskListingDelay:
		return deploy.Progress{}, fmt.Errorf("ECS does not show the task %s, so its outcome is unknown; it was not started again", lastPart(t.arn))
	case len(found) == 0:
		return waiting("waiting for ECS to show the task " + lastPart(t.arn) + "; its outcome is unknown"), nil
	}
	t.lastShown = time.Now()
	run := found[0]
	if state := aws.ToString(run.LastStatus); state != "STOPPED" {
		return waiting("the task " + lastPart(t.arn) + " is " + strings.ToLower(state)), nil
	}
	app := containerOf(run, t.want.app().Name)
	// An application that is stopped from outside may exit with 0 before its work is done.
	exitedItself := cmp.Or(run.StopCode, types.TaskStopCodeEssentialContainerExited) == types.TaskStopCodeEssentialContainerExited
	if exitedItself && app.ExitCode != nil && *app.ExitCode == 0 {
		return done, nil
	}
	end := t.explainStop(ctx, run)
	return deploy.Progress{}, &deploy.Failure{Reason: "the task failed: " + end.Reason, Logs: end.Logs}
}

func containerOf(task types.Task, name string) types.Container {
	return first(task.Containers, func(c types.Container) bool { return aws.ToString(c.Name) == name })
}

func (t *task) Stop(ctx context.Context) error {
	arns := []string{t.arn}
	if t.arn == "" {
		if t.lastShown.IsZero() {
			return nil
		}
		// The reply to RunTask was lost, so look the task up.
		running, err := t.client.ListTasks(ctx, &ecs.ListTasksInput{Cluster: &t.Cluster, StartedBy: &t.startedBy})
		if err != nil {
			return err
		}
		arns = running.TaskArns
	}
	for _, arn := range arns {
		_, err := t.client.StopTask(ctx, &ecs.StopTaskInput{Cluster: &t.Cluster, Task: &arn, Reason: new("Stopped by evolve-deploy")})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *target) describeTasks(ctx context.Context, arns []string) ([]types.Task, error) {
	reply, err := call(ctx, t.taskReads, t.client.DescribeTasks, &ecs.DescribeTasksInput{Cluster: &t.Cluster, Tasks: arns})
	if err != nil {
		return nil, fmt.Errorf("read a task: %w", err)
	}
	return reply.Tasks, nil
}

// explainLastStop explains a revision's newest stopped task, or returns nil. It only adds detail, so it ignores
// errors.
func (t *target) explainLastStop(ctx context.Context, revisionID string) *deploy.Failure {
	listed, err := call(ctx, t.taskReads, t.client.ListTasks, t.stoppedTasksInput())
	if err != nil || len(listed.TaskArns) == 0 {
		return nil
	}
	tasks, _ := t.describeTasks(ctx, listed.TaskArns)
	tasks = slices.DeleteFunc(tasks, func(task types.Task) bool { return lastPart(aws.ToString(task.StartedBy)) != revisionID })
	if len(tasks) == 0 {
		return nil
	}
	slices.SortStableFunc(tasks, func(a, b types.Task) int { return aws.ToTime(b.CreatedAt).Compare(aws.ToTime(a.CreatedAt)) })
	// Prefer a task that failed to one that the rollback stopped.
	failed := slices.IndexFunc(tasks, func(task types.Task) bool { return task.StopCode != types.TaskStopCodeServiceSchedulerInitiated })
	return t.explainStop(ctx, tasks[max(0, failed)])
}

// explainStop gives a stopped task's reason, with the exit code and last log lines of its application container.
func (t *target) explainStop(ctx context.Context, task types.Task) *deploy.Failure {
	end := &deploy.Failure{Reason: cmp.Or(aws.ToString(task.StoppedReason), string(task.StopCode), "it stopped")}
	ran, err := t.running(ctx, lastPart(aws.ToString(task.TaskDefinitionArn)))
	if err != nil {
		return end
	}
	app := ran.app()
	c := containerOf(task, app.Name)
	if c.Name == nil {
		return end
	}
	if c.ExitCode != nil {
		end.Reason += fmt.Sprintf("; %s exited with %d", app.Name, *c.ExitCode)
	}
	if reason := aws.ToString(c.Reason); reason != "" {
		end.Reason += "; " + reason
	}
	var logs struct {
		Driver  string            `json:"logDriver"`
		Options map[string]string `json:"options"`
	}
	if json.Unmarshal(ran.containerFields[app.Name]["logConfiguration"], &logs) == nil && logs.Driver == string(types.LogDriverAwslogs) {
		stream := aws.ToString(c.RuntimeId)
		if prefix := logs.Options["awslogs-stream-prefix"]; prefix != "" {
			stream = prefix + "/" + app.Name + "/" + lastPart(aws.ToString(task.TaskArn))
		}
		end.Logs = t.account.LogTail(ctx, logs.Options["awslogs-region"], logs.Options["awslogs-group"], stream)
	}
	return end
}
