package cloudrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"cloud.google.com/go/run/apiv2/runpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/providers/gcp/internal/api"
	"github.com/org/evolve-deploy/providers/internal/container"
)

// listedWithin is how long to look for an execution before its RunJob counts as lost.
const listedWithin = 30 * time.Second

// task is one execution of a job. RunJob has no request id, so after a call with
// no answer the task looks for its execution, and does not send again blindly.
type task struct {
	resource
	sender
	want container.Spec
	args []string // nil keeps the job's

	sent      *sentRun // nil until a RunJob may have taken effect
	execution string   // "" until it is known
}

// sentRun is a RunJob call, kept in case its answer does not name the execution.
type sentRun struct {
	outcome outcome
	at      time.Time
	job     *jobSnapshot // as it was just before
}

// mayHaveStarted reports whether the call may have started an execution that is not listed yet.
func (r *sentRun) mayHaveStarted(now *jobSnapshot) bool {
	return r.outcome == accepted || now.lastExecution() != r.job.lastExecution()
}

// retriesWarning warns if Cloud Run would retry a failed task. RunJob cannot override that.
func (s *jobSnapshot) retriesWarning() string {
	retries := s.observed.GetTemplate().GetTemplate().GetMaxRetries()
	if retries == 0 {
		return ""
	}
	return fmt.Sprintf("if its task fails, Cloud Run tries it up to %d more times; to run it once, set `max_retries = 0` in template.template of google_cloud_run_v2_job.%s",
		retries, s.terraform().Label)
}

func (t *task) Run(ctx context.Context) (deploy.Progress, error) {
	if t.execution == "" {
		return t.start(ctx)
	}
	execution, err := t.executionAPI.GetExecution(ctx, &runpb.GetExecutionRequest{Name: t.execution})
	if err != nil {
		return deploy.Progress{}, err
	}
	id := path.Base(t.execution)
	switch completed := conditionOf(execution.GetConditions(), "Completed"); {
	// A cancelled execution can show as succeeded.
	case completed.GetState() == succeeded && execution.GetCancelledCount() > 0, completed.GetExecutionReason() == runpb.Condition_CANCELLED:
		return deploy.Progress{}, &deploy.Failure{Reason: id + " was cancelled"}
	case completed.GetState() == succeeded:
		return done, nil
	case completed.GetState() == failed:
		return deploy.Progress{}, &deploy.Failure{
			Reason: cmp.Or(completed.GetMessage(), id+" failed") + t.describeExit(ctx),
			Logs: t.LastLines(ctx, fmt.Sprintf(`resource.type="cloud_run_job" AND resource.labels.job_name=%q AND labels."run.googleapis.com/execution_name"=%q`,
				t.target.Name, id)),
		}
	default:
		return deploy.Progress{Detail: fmt.Sprintf("%s: %d of %d tasks done", id, execution.GetSucceededCount(), execution.GetTaskCount())}, nil
	}
}

func (t *task) start(ctx context.Context) (deploy.Progress, error) {
	s, err := t.readJob(ctx)
	if err != nil {
		return deploy.Progress{}, err
	}
	if t.sent == nil {
		err = t.findRunning(ctx, s)
	} else {
		err = t.findSent(ctx)
	}
	if err != nil || t.execution != "" {
		return deploy.Progress{Again: true, Detail: "its execution has started"}, err
	}
	switch {
	case t.sent != nil && (t.sent.mayHaveStarted(s) || time.Since(t.sent.at) < listedWithin):
		return deploy.Progress{Detail: "looking for the execution, which the call to start it did not name"}, nil
	case !t.want.SameCode(s.Spec()) || !t.want.SameEnv(s.Spec()):
		return deploy.Progress{}, s.overtaken()
	case !settled(s.observed):
		return deploy.Progress{Detail: activity(s.observed, "the job is being updated")}, nil
	}
	if now, err := t.takeTurn(ctx, t.API.Runs); !now {
		return readAgain, err
	}
	request := &runpb.RunJobRequest{Name: t.name(), Etag: s.observed.GetEtag()}
	if len(t.args) > 0 {
		request.Overrides = &runpb.RunJobRequest_Overrides{ContainerOverrides: []*runpb.RunJobRequest_Overrides_ContainerOverride{
			{Name: s.Spec()[0].Name, Args: t.args},
		}}
	}
	operation, err := t.jobAPI.RunJob(ctx, request)
	if outcome := outcomeOf(err); outcome != rejected {
		t.sent = &sentRun{outcome, time.Now(), s}
	}
	var started runpb.Execution
	_ = operation.GetMetadata().UnmarshalTo(&started) // an operation may have no metadata
	t.execution = started.GetName()
	return deploy.Progress{Detail: "its execution is starting"}, err
}

func (s *jobSnapshot) lastExecution() string { return s.observed.GetLatestCreatedExecution().GetName() }

// findRunning adopts the job's last execution, if it is this task's and a killed run has left it running.
func (t *task) findRunning(ctx context.Context, s *jobSnapshot) error {
	if s.lastExecution() == "" {
		return nil
	}
	execution, err := t.executionAPI.GetExecution(ctx, &runpb.GetExecutionRequest{Name: t.name() + "/executions/" + path.Base(s.lastExecution())})
	if status.Code(err) == codes.NotFound {
		return nil
	}
	state := conditionOf(execution.GetConditions(), "Completed").GetState()
	if err == nil && state != succeeded && state != failed && t.matches(ctx, s, execution) {
		t.execution = execution.GetName()
	}
	return err
}

// findSent looks for this task's execution among those that are new since our RunJob.
func (t *task) findSent(ctx context.Context) error {
	known := t.sent.job.observed.GetLatestCreatedExecution()
	for page, err := range api.Pages(ctx, t.executionAPI.ListExecutions, &runpb.ListExecutionsRequest{Parent: t.name(), PageSize: 20}) {
		if err != nil {
			return err
		}
		for _, execution := range page.GetExecutions() { // newest first
			if path.Base(execution.GetName()) == path.Base(known.GetName()) || execution.GetCreateTime().AsTime().Before(known.GetCreateTime().AsTime()) {
				return nil
			}
			if t.matches(ctx, t.sent.job, execution) {
				t.execution = execution.GetName()
			}
		}
	}
	return nil
}

// matches reports whether an execution runs this task's image, variables and arguments.
func (t *task) matches(ctx context.Context, s *jobSnapshot, execution *runpb.Execution) bool {
	containers := execution.GetTemplate().GetContainers()
	if len(containers) != len(s.All) {
		return false
	}
	args := t.args
	if len(args) == 0 {
		args = s.containers()[s.Chosen[0]].GetArgs()
	}
	runs := container.Template{All: t.containersOf(containers), Chosen: s.Chosen}.Spec()
	sameImage := t.want.SameCode(runs) || t.resolvesTo(ctx, t.want, runs)
	if !sameImage && t.sent != nil {
		// It is new since our RunJob, so it has our image unless the registry shows otherwise.
		sameImage = !t.resolvesElsewhere(ctx, t.want, runs)
	}
	return sameImage && t.want.SameEnv(runs) && slices.Equal(args, containers[s.Chosen[0]].GetArgs())
}

// describeExit says how the first failed task ended, if that can be read.
func (t *task) describeExit(ctx context.Context) string {
	for page := range api.Pages(ctx, runpb.NewTasksClient(t.API.Conn("run", requirements)).ListTasks, &runpb.ListTasksRequest{Parent: t.execution}) {
		for _, task := range page.GetTasks() {
			switch result := task.GetLastAttemptResult(); {
			case result.GetExitCode() != 0:
				return fmt.Sprintf(" (exit code %d)", result.GetExitCode())
			case result.GetTermSignal() != 0:
				return fmt.Sprintf(" (signal %d)", result.GetTermSignal())
			}
		}
	}
	return ""
}

func (t *task) Stop(ctx context.Context) error {
	if t.execution == "" && t.sent != nil {
		s, err := t.readJob(ctx)
		if err == nil {
			err = t.findSent(ctx)
		}
		if err == nil && t.execution == "" && t.sent.mayHaveStarted(s) {
			err = deploy.Transient(errors.New("its execution is not listed yet"))
		}
		if err != nil {
			return err
		}
	}
	if t.execution == "" {
		return nil
	}
	if err := t.API.Writes.Wait(ctx); err != nil {
		return err
	}
	_, err := t.executionAPI.CancelExecution(ctx, &runpb.CancelExecutionRequest{Name: t.execution})
	if status.Code(err) == codes.FailedPrecondition { // it has ended
		return nil
	}
	return err
}
