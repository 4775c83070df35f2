// Package functionapp releases packages to Function Apps, on the classic plans and on Flex Consumption.
package functionapp

import (
	"context"
	"fmt"
	"net/http"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/memo"
	"github.com/org/evolve-deploy/providers/azure/internal/account"
	"github.com/org/evolve-deploy/providers/azure/internal/appservice"
	"github.com/org/evolve-deploy/providers/azure/internal/arm"
)

var done = deploy.Progress{Done: true}

// Driver makes the Function App targets of one account.
type Driver struct {
	account   *account.Account
	checksums memo.Map[string, string] // by a package's address
}

// New returns a driver.
func New(a *account.Account) *Driver { return &Driver{account: a} }

// Target makes no call.
func (d *Driver) Target(target config.Target, _ config.Strategy) (deploy.Target, error) {
	return &site{Driver: d, target: target, api: appservice.Site(d.account.ARM, target.Name)}, nil
}

// site is a Function App. Only Observe can tell whether it is on a classic plan or on Flex.
type site struct {
	*Driver
	target config.Target
	api    arm.Resource
	// published is what this run has published to a Flex app, in order. Azure may not say so in its deployments, or may lose them.
	published []*publication
	began     bool // this run's rollout to a Flex app has taken a step
}

type properties struct {
	appservice.Status
	EnabledHostNames  []string
	FunctionAppConfig *struct {
		Deployment struct{ Storage struct{ Value string } }
	}
	SiteConfig struct{ LinuxFxVersion string }
}

func (s *site) Observe(ctx context.Context, wanted deploy.Source) (deploy.Snapshot, error) {
	var found struct {
		Kind       appservice.Kind
		Properties properties
	}
	if err := s.api.Read(ctx, s.api.Call(http.MethodGet, "read"), &found); err != nil {
		return nil, s.api.OrMissing(err, "Function App")
	}
	base := snapshot{
		site: s, properties: found.Properties, addresses: newAddresses(s.target.Code.URL, wanted),
		state: deploy.State{Phase: deploy.PhaseSteady, URL: found.Properties.URL()},
	}
	switch {
	case !found.Kind.Has("functionapp"):
		return nil, &deploy.Refusal{Code: deploy.Unsupported, Problem: fmt.Sprintf("%s is a site of kind %q, not a Function App", s.target.Name, found.Kind), Fix: "Correct the target's `name`."}
	case found.Properties.FunctionAppConfig != nil:
		return observeFlex(ctx, base, wanted)
	case found.Kind.Has("container"), // siteConfig may be null
		appservice.Image(found.Properties.SiteConfig.LinuxFxVersion) != "":
		return nil, &deploy.Refusal{
			Code:    deploy.Unsupported,
			Problem: s.target.Name + " runs a container image, and a function-app target releases a zip package",
			Fix:     "Run the image on Container Apps as a container-app target, or deploy the app from a package.",
		}
	}
	return observeClassic(ctx, base, wanted)
}

// snapshot is what both kinds of Function App have in common.
type snapshot struct {
	*site
	properties properties
	addresses  addresses
	state      deploy.State
}

func (s *snapshot) State() deploy.State { return s.state }

// Bind has nothing to bind: the settings of a Function App are Terraform's.
func (s *snapshot) Bind(context.Context, config.Reference) (string, error) { return "", nil }

// Stage and Finish complete both kinds of rollout. Neither has anything to stage or to tidy.
func (*site) Stage(context.Context) (deploy.Progress, error)  { return done, nil }
func (*site) Finish(context.Context) (deploy.Progress, error) { return done, nil }

func (s *snapshot) checkRunning(plan *deploy.Plan) error {
	if !s.properties.Stopped() || plan.Want.SameCode(*s.state.Live) {
		return nil
	}
	return s.api.Stopped("package")
}
