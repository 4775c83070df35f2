package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/expand"
	"github.com/org/evolve-deploy/internal/pace"
)

// prepareTask makes no call. It returns no task if the target has been refused already.
func (r *run) prepareTask(hook config.TaskHook, scope Scope) (*target, Task, error) {
	t := r.byAddress[hook.Target]
	switch {
	case t == nil:
		return nil, nil, &Refusal{Code: ConfigInvalid, Problem: "a task runs on " + hook.Target + ", which is not in this run", Fix: "Add its service to --only."}
	case t.change == nil:
		return t, nil, nil
	case t.change.Task == nil:
		return t, nil, &Refusal{Code: Unsupported, Target: hook.Target, Problem: "it cannot run a task", Fix: fmt.Sprintf("Name a target whose type is one of %v.", config.TaskTypes())}
	}
	templates := expand.Scope{Values: scope.Values, Call: scope.Call}
	command := make([]string, len(hook.Command))
	for i, word := range hook.Command {
		var err error
		if command[i], err = templates.Text(word); err != nil {
			return t, nil, templateRefusal("task", err, config.Position{})
		}
	}
	task, err := t.change.Task(command)
	return t, task, err
}

// checkTaskVersion refuses a task that is to run the service's version on a job that gets another. t may be nil.
func (s *service) checkTaskVersion(hook config.TaskHook, t *target) error {
	if !hook.SameVersion || t == nil || t.service.Version == s.Version {
		return nil
	}
	return &Refusal{
		Code:    ConfigInvalid,
		Problem: fmt.Sprintf("a hook of %s is to run %s on %s, but that job goes with %s, which is on %s", s.Name, s.Version, hook.Target, t.service.Name, t.service.Version),
		Fix:     fmt.Sprintf("Release both at one version, or give %s a job of its own. To run a listed job on its own service's version, write `uses: task`.", s.Name),
	}
}

// checkLateTask refuses a task in a smoke check or an after hook, if its target may be rolling out or going back just then.
func (r *run) checkLateTask(s *service, hook config.Hook) error {
	if hook.Task == nil || !s.hasWork() || !s.runs(hook) {
		return nil
	}
	t := r.byAddress[hook.Task.Target]
	if t == nil || !t.plan.does(stepShift) {
		return nil
	}
	bothStaged := s.Strategy.Staged() && t.service.Strategy.Staged()
	if t.service == s || bothStaged || slices.Contains(s.DependsOn, t.service.Name) {
		return nil
	}
	return withPosition(&Refusal{
		Code:    ConfigInvalid,
		Problem: fmt.Sprintf("a task of %s runs on %s, which is released beside it and may not be ready", s.Name, hook.Task.Target),
		Fix:     fmt.Sprintf("Add `depends_on: [%s]` to %s.", t.service.Name, s.Name),
	}, hook.Position)
}

func (e *executor) runTask(ctx context.Context, s *service, hook config.TaskHook, scope Scope) HookResult {
	start := time.Now()
	err := e.awaitTask(ctx, s, hook, scope)
	result := HookResult{Name: "task " + hook.Target, OK: err == nil, Attempts: 1, DurationMS: time.Since(start).Milliseconds()}
	if err != nil {
		result.Error = err.Error()
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		result.Output = strings.Join(failure.Logs, "\n")
	}
	return result
}

func (e *executor) awaitTask(ctx context.Context, s *service, hook config.TaskHook, scope Scope) error {
	t, task, err := e.prepareTask(hook, scope)
	if err != nil {
		return err
	}
	select {
	case t.progress.taskTurn <- struct{}{}:
		defer func() { <-t.progress.taskTurn }()
	case <-ctx.Done():
		return stopCause(ctx)
	}
	// A job runs what it declares, so it gets the new version first.
	if t.state.Job && t.plan.does(stepShift) && t.progress.outcome != Released {
		if err := e.shift(ctx, t, 100); err != nil {
			return err
		}
	}
	err = e.await(ctx, t, "running a task", cmp.Or(time.Duration(hook.Timeout), e.timeout(s)), task.Run)
	if err == nil || errors.As(err, new(*Failure)) {
		return err
	}
	if _, stopErr := retry(t.reading(pace.Urgent(e.undoCtx)), func(ctx context.Context) (struct{}, error) { return struct{}{}, task.Stop(ctx) }); stopErr != nil {
		return fmt.Errorf("%w; the task may still be running: %w", err, stopErr)
	}
	return err
}
