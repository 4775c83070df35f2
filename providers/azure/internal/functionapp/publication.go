package functionapp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/providers/azure/internal/arm"
)

// appearsWithin is how long a publish may take to show as a deployment.
const appearsWithin = 20 * time.Second

var awaitingDeployment = deploy.Progress{Detail: "waiting for Azure to show the deployment"}

// flexRollout replaces a Flex app's package. Its undo publishes the old package again.
type flexRollout struct {
	*flex
	writer        arm.Writer
	release, undo *publication
}

// publication is the publishing of one package.
type publication struct {
	address string
	releaseInfo
	content *io.SectionReader // once it has been fetched

	state      publishState
	sent       time.Time
	compared   time.Time // with the app's storage
	after      string    // the deployment that was the latest before it
	deployment string    // its own, once Azure has named it
	host       hostCheck
}

type publishState int

const (
	unsent      publishState = iota
	unconfirmed              // it got no clear answer, and is sent again if no deployment appears
	accepted                 // by Azure, from this run or an earlier one
	shown                    // its deployment has been read
	deployed                 // that has succeeded, or it is lost and the app's storage holds the package
)

func (r *flexRollout) Shift(ctx context.Context, _ int) (deploy.Progress, error) {
	r.began = true
	// Publishing overwrites the app's own copy. If that is the only one, save it for the undo.
	if r.undo.address == r.releasedPackage() {
		if err := r.fetch(ctx, r.undo); err != nil {
			return deploy.Progress{}, err
		}
	}
	return r.converge(ctx, r.release)
}

func (r *flexRollout) Undo(ctx context.Context) (deploy.Progress, error) {
	switch {
	case r.release.state == unsent:
		return done, nil
	case r.undo.address == "":
		return deploy.Progress{}, errNoPreviousPackage
	}
	r.undo.after = cmp.Or(r.undo.after, r.release.deployment, r.release.after)
	return r.converge(ctx, r.undo)
}

func (r *flexRollout) converge(ctx context.Context, goal *publication) (deploy.Progress, error) {
	if goal.deployment == "" {
		return r.begin(ctx, goal)
	}
	if goal.state != deployed {
		if progress, err := r.follow(ctx, goal); !progress.Done {
			return progress, err
		}
		goal.state = deployed
	}
	if goal.host.tooSoon() {
		return waitingForHost, nil
	}
	if _, err := r.checkLatest(ctx, goal); err != nil {
		return deploy.Progress{}, err
	}
	progress, err := goal.host.sync(ctx, &r.writer)
	if goal == r.undo && arm.ManagementLock(err) {
		return done, nil // the lock has kept the release's sync out too, so the triggers are still the old package's
	}
	return progress, err
}

// begin publishes the goal, or finds the deployment of a publish whose answer did not name it.
func (r *flexRollout) begin(ctx context.Context, goal *publication) (deploy.Progress, error) {
	latest, err := r.checkLatest(ctx, goal)
	switch {
	case err != nil:
		return deploy.Progress{}, err
	case goal.deployment != "":
		goal.state = shown
		return r.converge(ctx, goal)
	case latest.running():
		return latest.progress(), nil
	case goal.state == accepted, time.Since(goal.sent) < appearsWithin:
		return awaitingDeployment, nil
	}
	begun, err := r.publish(ctx, goal)
	if err == nil {
		goal.state, goal.sent = accepted, time.Now()
		r.published = append(r.published, goal)
	} else if begun {
		goal.state, goal.sent = unconfirmed, time.Now()
	}
	return arm.Step("publishing the package", err)
}

// follow is done when the goal's deployment has succeeded.
func (r *flexRollout) follow(ctx context.Context, goal *publication) (deploy.Progress, error) {
	own, err := r.deployment(ctx, goal.deployment)
	switch {
	case err != nil:
		return deploy.Progress{}, err
	case own.ID == "":
		return r.confirmLost(ctx, goal)
	case own.running():
		goal.state = shown
		return own.progress(), nil
	case own.Status == succeeded:
		return done, nil
	}
	if _, err := r.checkLatest(ctx, goal); err != nil {
		return deploy.Progress{}, err
	}
	return deploy.Progress{}, &deploy.Failure{Reason: own.failure()}
}

// checkLatest reads the latest deployment, and notes it if it is the goal's. Another writer's is ErrOvertaken.
func (r *flexRollout) checkLatest(ctx context.Context, goal *publication) (deployment, error) {
	latest, err := r.latestDeployment(ctx)
	info := latest.releaseInfo()
	switch {
	case err != nil:
		return latest, err
	case latest.ID == "", latest.ID == goal.after, latest.ID == goal.deployment:
	case latest.ID == r.release.after: // Azure does not show the release's yet, or has lost it
	case info.version == goal.version && info.noRollback == goal.noRollback:
		goal.deployment = latest.ID
	case goal == r.undo && info.version == r.release.version: // the release's own, which appeared late
		goal.after = latest.ID
	default:
		return latest, fmt.Errorf("%w: deployment %s is not this release's", deploy.ErrOvertaken, latest.ID)
	}
	if latest.Status == rejected && info.version == r.release.version {
		r.undo.from = r.undo.version // if the undo is rejected too, its deployment still names what runs
	}
	return latest, nil
}

// confirmLost decides from the app's storage how a deployment ended that Azure has no record of.
// That alone is no success: a failed one can read 404 too.
func (r *flexRollout) confirmLost(ctx context.Context, goal *publication) (deploy.Progress, error) {
	late := goal.state == accepted && time.Since(goal.sent) < hostStartTimeout // it may be yet to appear
	if late && min(time.Since(goal.sent), time.Since(goal.compared)) < appearsWithin {
		return awaitingDeployment, nil
	}
	goal.compared = time.Now()
	lost := "Azure has no record of deployment " + goal.deployment
	switch same, err := r.holdsFilesOf(ctx, r.releasedPackage(), goal); {
	case deploy.IsTransient(err):
		return deploy.Progress{}, err
	case err != nil:
		return deploy.Progress{}, &deploy.Failure{
			Reason: fmt.Sprintf("%s, and to see how it ended the deployer needs Storage Blob Data Reader on the app's deployment storage: %v", lost, err),
		}
	case same:
		goal.host.handover = handoverTime // nothing shows that the host has restarted yet
		return done, nil
	case late:
		return awaitingDeployment, nil
	}
	return deploy.Progress{}, &deploy.Failure{Reason: lost + ", and the app's deployment storage holds another package"}
}
