package lambda

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/providers/aws/internal/account"
)

// routing is where an alias sends its traffic.
type routing struct {
	primary    string
	other      string // "" unless the alias is weighted
	weight     float64
	zeroWeight string // a version with a weight of 0
	revision   string
}

// warmsUp reports whether Lambda keeps the traffic on the old version, until this one has its provisioned concurrency.
func (r routing) warmsUp(id string) bool { return r.primary == id && r.weight >= 1 }

func (f *function) readAlias(ctx context.Context) (routing, error) {
	alias, err := f.client.GetAlias(ctx, &lambda.GetAliasInput{FunctionName: &f.target.Name, Name: &f.target.Alias})
	if err != nil {
		return routing{}, err
	}
	found := routing{primary: aws.ToString(alias.FunctionVersion), revision: aws.ToString(alias.RevisionId)}
	if alias.RoutingConfig != nil {
		for id, weight := range alias.RoutingConfig.AdditionalVersionWeights {
			if weight > 0 {
				found.other, found.weight = id, weight
			} else {
				found.zeroWeight = id
			}
		}
	}
	return found, nil
}

// writeAlias writes an alias, unless it has changed since to.revision.
func (f *function) writeAlias(ctx context.Context, to routing) error {
	weights := map[string]float64{} // left out, the old weights would stay
	if to.other != "" {
		weights[to.other] = to.weight
	} else if to.zeroWeight != "" {
		weights[to.zeroWeight] = 0
	}
	_, err := f.client.UpdateAlias(ctx, &lambda.UpdateAliasInput{
		FunctionName: &f.target.Name, Name: &f.target.Alias, FunctionVersion: &to.primary, RevisionId: account.Optional(to.revision),
		RoutingConfig: &types.AliasRoutingConfiguration{AdditionalVersionWeights: weights},
	})
	return err
}

// readOwnAlias is ErrOvertaken if the alias names a version that is not this release's.
func (r *rollout) readOwnAlias(ctx context.Context) (routing, error) {
	current, err := r.readAlias(ctx)
	if err != nil {
		return routing{}, err
	}
	for _, id := range []string{current.primary, current.other} {
		if !slices.Contains([]string{"", r.liveID, r.nextID, r.routing.primary, r.routing.other}, id) {
			return routing{}, fmt.Errorf("%w: the alias %s names version %s", deploy.ErrOvertaken, r.target.Alias, id)
		}
	}
	r.routing = current
	return current, nil
}

// moveAlias is a step that is done when the alias reads back with this routing.
func (r *rollout) moveAlias(ctx context.Context, to routing) (deploy.Progress, error) {
	var concurrency lambda.GetProvisionedConcurrencyConfigOutput
	if r.routing.warmsUp(to.primary) {
		// This permission is optional. Without it, the deadline ends a warm-up that has failed.
		if read, err := r.client.GetProvisionedConcurrencyConfig(ctx, &lambda.GetProvisionedConcurrencyConfigInput{FunctionName: &r.target.Name, Qualifier: &r.target.Alias}); err == nil {
			concurrency = *read
		}
	}
	if concurrency.Status == types.ProvisionedConcurrencyStatusEnumInProgress {
		return waiting(warming(r.routing))
	}
	current, err := r.readOwnAlias(ctx)
	switch {
	case err != nil:
		return deploy.Progress{}, err
	case current.primary == to.primary && current.other == to.other && current.zeroWeight == "" && percentOf(current.weight) == percentOf(to.weight):
		return done, nil
	case current.primary == to.other && current.other == "": // another run of this release is past this canary step
		return done, nil
	case current.warmsUp(to.primary) && concurrency.Status == types.ProvisionedConcurrencyStatusEnumFailed:
		return deploy.Progress{}, &deploy.Failure{Reason: fmt.Sprintf("version %s could not get its provisioned concurrency: %s", current.primary, aws.ToString(concurrency.StatusReason))}
	case current.warmsUp(to.primary):
		return waiting(warming(current))
	}
	r.needUndo()
	to.revision = current.revision
	return afterWrite(r.writeAlias(ctx, to), deploy.Progress{Again: true, Detail: "moving the alias"})
}

// pinAlias moves an alias from $LATEST, where it would serve the release before any test, to the live version.
func (r *rollout) pinAlias(ctx context.Context) (deploy.Progress, error) {
	live, err := r.read(ctx, r.liveID)
	if err != nil {
		return deploy.Progress{}, err
	}
	if live.cannotInit() { // a placeholder, which only SnapStart shows up
		r.live, r.liveID = nil, ""
		return deploy.Progress{Again: true, Warning: "it has never served, so it is released directly, with nothing to go back to: " + live.reason()}, nil
	}
	progress, err := r.checkActive(live)
	if progress.Done {
		progress, err = r.moveAlias(ctx, routing{primary: r.liveID})
	}
	return deploy.Progress{Again: progress.Done || progress.Again, Detail: progress.Detail}, err
}

// markStaged shows later runs that nextID is staged, by giving it a weight of 0.
func (r *rollout) markStaged(ctx context.Context) (deploy.Progress, error) {
	current, err := r.readOwnAlias(ctx)
	if err != nil {
		return deploy.Progress{}, err
	}
	if current.primary != r.liveID || current.other != "" || current.zeroWeight == r.nextID {
		return done, nil
	}
	current.zeroWeight = r.nextID
	return afterWrite(r.writeAlias(ctx, current), done)
}
