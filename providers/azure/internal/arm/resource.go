package arm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/transport"
)

// Resource makes the calls about one resource of the group, or with no Name about all of its type.
type Resource struct {
	*Client
	Type       string
	APIVersion string // the one that it is both read and written with
	Name       string
}

// Call returns a request for a path below the resource. action is the permission, without the resource's type.
func (r Resource) Call(method, action string, path ...string) Call {
	address := r.Audience + "/subscriptions/" + url.PathEscape(r.Subscription) + "/resourceGroups/" + url.PathEscape(r.Group) + "/providers/" + r.Type
	for _, segment := range append([]string{r.Name}, path...) {
		address += "/" + url.PathEscape(segment)
	}
	return Call{Method: method, URL: strings.TrimSuffix(address, "/") + "?api-version=" + r.APIVersion, Action: r.Type + "/" + action}
}

// List reads every page of a list below a resource, and says how many there were.
func List[T any](ctx context.Context, r Resource, action string, path ...string) (all []T, pages int, err error) {
	for call := r.Call(http.MethodGet, action, path...); call.URL != ""; pages++ {
		var page struct {
			Value    []T
			NextLink string
		}
		if err := r.Read(ctx, call, &page); err != nil {
			return nil, 0, err
		}
		all, call.URL = append(all, page.Value...), page.NextLink
	}
	return all, pages, nil
}

// OrMissing turns a 404 for the resource into a refusal. what is the user's name for its kind.
func (r Resource) OrMissing(err error, what string) error {
	if ErrorIn(err).Status != http.StatusNotFound || len(deploy.Refusals(err)) > 0 {
		return err
	}
	return &deploy.Refusal{
		Code:    deploy.TargetMissing,
		Problem: fmt.Sprintf("resource group %s has no %s named %s; a release changes a resource and never creates one", r.Group, what, r.Name),
		Fix:     "Apply the Terraform that declares it, or correct the target's `name`.", Cause: err,
	}
}

// Stopped is the refusal for an app that is stopped. what is what a release would start.
func (r Resource) Stopped(what string) error {
	return &deploy.Refusal{
		Code:    deploy.Unsupported,
		Problem: fmt.Sprintf("%s is stopped, so a new %s could not be seen to start", r.Name, what),
		Fix:     "Start the app, or leave it out with --only.",
	}
}

// ErrStale means that a write was not sent, because it queued for so long that the read behind it is
// out of date. Azure has no conditional write to catch that. The Writer's next write does not queue.
var ErrStale = errors.New("the write waited for its turn")

// ReadLifetime is how long a write may wait between the read that it rests on and being sent.
const ReadLifetime = 500 * time.Millisecond

// Writer makes the writes to one resource, one at a time.
type Writer struct {
	*Client
	// MayHaveWritten says that there is something to undo.
	MayHaveWritten bool
	hasTurn        bool // the last write queued, and ended in ErrStale
}

// Write makes a call that changes something, and decodes its answer.
func (w *Writer) Write(ctx context.Context, call Call, into any) (http.Header, error) {
	wait, asked := w.Writes.wait, time.Now()
	if w.hasTurn {
		wait = w.Writes.CheckHalted
	}
	if err := wait(ctx); err != nil {
		return nil, unsent{err}
	}
	w.hasTurn = !w.hasTurn && time.Since(asked) > ReadLifetime
	if w.hasTurn {
		return nil, unsent{ErrStale}
	}
	var header http.Header
	err := deploy.Write{Name: call.Action}.Send(ctx, func(ctx context.Context) (err error) {
		header, err = w.send(transport.RedialingWrite(ctx), w.Writes, call, into)
		return err
	})
	w.MayHaveWritten = w.MayHaveWritten || !Rejected(err)
	return header, err
}

// Notify makes a call that counts as a write, but that may arrive late or twice and changes nothing that runs.
func (w *Writer) Notify(ctx context.Context, call Call) error {
	if err := w.Writes.wait(ctx); err != nil {
		return unsent{err}
	}
	_, err := w.send(transport.Redialing(ctx), w.Writes, call, nil)
	w.MayHaveWritten = w.MayHaveWritten || !Rejected(err)
	return err
}

// Step turns the outcome of a write into the outcome of a rollout's step. Another operation's lock (409) is waited out.
func Step(doing string, err error) (deploy.Progress, error) {
	switch {
	case errors.Is(err, ErrStale):
		return deploy.Progress{Again: true, Detail: doing}, nil
	case ErrorIn(err).Status == http.StatusConflict && !ManagementLock(err):
		return deploy.Progress{Detail: "it is locked by another operation: " + err.Error()}, nil
	}
	return deploy.Progress{Detail: doing}, err
}
