package function

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/functions/apiv2/functionspb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/org/evolve-deploy/deploy"
)

const deploying = "Cloud Functions is building and deploying it"

// showsWithin is how long a function may go on reading ACTIVE after an update. Google states no
// limit, so this counts only where neither the update's operation nor the function's update time tells.
const showsWithin = 20 * time.Second

var done = deploy.Progress{Done: true}

// update is a function's rollout. Cloud Functions takes one update at a time, and cannot cancel one.
type update struct {
	*function
	managesEnv bool
	found      spec // declared when planning
	old, want  spec

	begun    bool    // an update to want may have been accepted, from this run or an earlier one
	forward  attempt // towards want
	back     attempt // towards old
	revision string  // runs want, once that serves
}

// attempt is the last write towards one goal.
type attempt struct {
	sentAt    time.Time // zero if there was none
	operation string    // "" if the write got no answer
	before    time.Time // the function's update time at the read before the write
	succeeded bool      // the operation was seen to end well
	shown     bool      // since the write, the function has read as deploying, or the update was seen to end
}

// mayBeHidden reports whether the update may be under way although the function reads as at rest.
// One that is known to have been accepted is hidden for as long as the function reads as it did before.
func (a attempt) mayBeHidden(declared declaration) bool {
	unchanged := a.operation != "" && declared.GetUpdateTime().AsTime().Equal(a.before)
	return !a.shown && (unchanged || time.Since(a.sentAt) < showsWithin)
}

func (*update) Stage(context.Context) (deploy.Progress, error)  { return done, nil }
func (*update) Finish(context.Context) (deploy.Progress, error) { return done, nil }

func (u *update) Shift(ctx context.Context, _ int) (deploy.Progress, error) {
	progress, live, err := u.reach(ctx, u.want, &u.forward)
	if progress.Done {
		u.revision, u.forward.shown = live.Revision, true
	}
	return progress, err
}

// Undo also builds the old archive again where that never stopped serving, if the function
// still declares the failed one: Terraform's next update would otherwise build that.
func (u *update) Undo(ctx context.Context) (deploy.Progress, error) {
	if !u.begun {
		return done, nil
	}
	if hidden, err := u.isHidden(ctx, &u.forward); hidden || err != nil {
		return deploy.Progress{Detail: deploying}, err
	}
	progress, live, err := u.reach(ctx, u.old, &u.back)
	if failure, failed := errors.AsType[*deploy.Failure](err); failed && u.same(live.spec, u.old) {
		return deploy.Progress{Done: true, Warning: live.Revision + " still serves, but the function could not be put back on its archive: " + failure.Reason}, nil
	}
	return progress, err
}

// isHidden reports whether an update is under way, or may be, that the function has not shown. Until
// it does, the function looks as if it had been undone already.
func (u *update) isHidden(ctx context.Context, a *attempt) (bool, error) {
	if a.shown || a.operation == "" {
		return a.mayBeHidden(declaration{}), nil
	}
	operation, err := u.operationAPI.GetOperation(ctx, &longrunningpb.GetOperationRequest{Name: a.operation})
	switch {
	case deploy.IsTransient(err), ctx.Err() != nil:
		return false, cmp.Or(err, ctx.Err())
	case err != nil:
		declared, err := u.read(ctx)
		return a.mayBeHidden(declared), err
	}
	a.shown = operation.GetDone()
	return !a.shown, nil
}

func (u *update) same(a, b spec) bool {
	if !u.managesEnv {
		b.env = a.env
	}
	return a.equal(b)
}

// reach is a step that makes the function declare and serve goal. It returns what serves, if it read that.
func (u *update) reach(ctx context.Context, goal spec, last *attempt) (progress deploy.Progress, live serving, err error) {
	declared, err := u.read(ctx)
	switch {
	case err != nil:
		return progress, live, err
	case !slices.ContainsFunc([]spec{u.found, u.old, u.want}, func(known spec) bool { return u.same(declared.spec, known) }):
		return progress, live, fmt.Errorf("%w: the function has another archive or other variables", deploy.ErrOvertaken)
	case declared.busy():
		last.shown = true
		return deploy.Progress{Detail: deploying}, live, nil
	}
	if live, err = u.readServing(ctx, declared); err != nil {
		return progress, live, err
	}
	isDeclared := u.same(declared.spec, goal)
	switch {
	case !live.Settled:
		progress.Detail = "its Cloud Run service is changing"
	case isDeclared && u.same(live.spec, goal) && whyFailed(declared, live) == "":
		progress = done
	case last.succeeded && !isDeclared:
		err = fmt.Errorf("%w: the function was put back after the update", deploy.ErrOvertaken)
	case last.succeeded:
		err = &deploy.Failure{Reason: "the update ended, but " + cmp.Or(live.Revision, "no revision") + " serves, which was not made from it"}
	case last.operation != "":
		progress, err = u.explainOperation(ctx, last, declared, live)
	case last.sentAt.IsZero(), !isDeclared, declared.GetUpdateTime().AsTime().Equal(last.before):
		progress, err = deploy.Progress{Detail: deploying}, u.write(ctx, goal, last, declared)
	case last.mayBeHidden(declared): // its reply was lost, and it has been accepted
		progress.Detail = deploying
	default:
		err = failure(ctx, "", declared, live)
	}
	return progress, live, err
}

// explainOperation finds out why an accepted update does not serve. Only its operation has a failed build's reason.
func (u *update) explainOperation(ctx context.Context, last *attempt, declared declaration, live serving) (deploy.Progress, error) {
	operation, err := u.operationAPI.GetOperation(ctx, &longrunningpb.GetOperationRequest{Name: last.operation})
	switch {
	case deploy.IsTransient(err), ctx.Err() != nil:
		return deploy.Progress{}, cmp.Or(err, ctx.Err())
	case err != nil && last.mayBeHidden(declared):
		return deploy.Progress{Detail: deploying}, nil
	case err != nil:
		reason := cmp.Or(whyFailed(declared, live), "the update did not take effect")
		return deploy.Progress{}, failure(ctx, fmt.Sprintf("%s; its operation, which has the reason, could not be read: %v", reason, err), declared, live)
	case operation.GetError() != nil:
		return deploy.Progress{}, failure(ctx, operation.GetError().GetMessage(), declared, live)
	}
	last.succeeded = operation.GetDone() // perhaps since the function was read
	return deploy.Progress{Again: last.succeeded, Detail: deploying}, nil
}

func failure(ctx context.Context, reason string, declared declaration, live serving) error {
	return &deploy.Failure{
		Reason: cmp.Or(reason, whyFailed(declared, live), "the update did not take effect; Cloud Build's history has the log of a build that failed"),
		Logs:   live.LastLines(ctx),
	}
}

// write names the archive's generation, so that one which is replaced meanwhile is not built.
func (u *update) write(ctx context.Context, goal spec, last *attempt, declared declaration) error {
	if !goal.archive.exists() {
		return &deploy.Failure{Reason: "the archive to build cannot be found"}
	}
	source := &functionspb.StorageSource{Bucket: goal.archive.Bucket, Object: goal.archive.Name, Generation: goal.archive.Generation}
	request := &functionspb.UpdateFunctionRequest{
		Function: &functionspb.Function{
			Name:        u.name(),
			BuildConfig: &functionspb.BuildConfig{Source: &functionspb.Source{Source: &functionspb.Source_StorageSource{StorageSource: source}}},
		},
		UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"build_config.source"}},
	}
	if u.managesEnv {
		request.Function.ServiceConfig = u.serviceConfig(goal.env)
		request.UpdateMask.Paths = append(request.UpdateMask.Paths, "service_config.environment_variables", "service_config.secret_environment_variables")
	}
	operation, err := u.functionAPI.UpdateFunction(ctx, request)
	if err == nil || deploy.IsTransient(err) || ctx.Err() != nil {
		u.begun = true
		*last = attempt{sentAt: time.Now(), operation: operation.GetName(), before: declared.GetUpdateTime().AsTime()}
	}
	return err
}
