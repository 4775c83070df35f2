// Package webapp releases an image and app settings to a Linux web app on App Service. It leaves slots alone.
package webapp

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/panics"
	"github.com/org/evolve-deploy/providers/azure/internal/account"
	"github.com/org/evolve-deploy/providers/azure/internal/appservice"
	"github.com/org/evolve-deploy/providers/azure/internal/arm"
)

const noun = "web app"

var done = deploy.Progress{Done: true}

// Driver makes the web app targets of one account.
type Driver struct{ account *account.Account }

// New returns a driver.
func New(a *account.Account) *Driver { return &Driver{account: a} }

// Target makes no call.
func (d *Driver) Target(target config.Target, _ config.Strategy) (deploy.Target, error) {
	return &app{Driver: d, target: target, api: appservice.Site(d.account.ARM, target.Name)}, nil
}

type app struct {
	*Driver
	target config.Target
	api    arm.Resource
	// steady is the image that this run last found on every instance.
	steady atomic.Pointer[string]
}

// view is one reading of what a web app declares, and of its instances.
type view struct {
	appservice.Dictionaries
	web       struct{ Properties webConfig }
	instances instances
	noStatus  error // why Azure has no status for the instances
}

type webConfig struct {
	LinuxFxVersion, WindowsFxVersion string
	AlwaysOn                         bool
}

func (v *view) image() string { return appservice.Image(v.web.Properties.LinuxFxVersion) }

func (a *app) read(ctx context.Context) (*view, error) {
	v := &view{}
	var reads panics.Group
	reads.Go(func() (err error) {
		v.Dictionaries, err = appservice.ReadDictionaries(ctx, a.api)
		return err
	})
	reads.Go(func() (err error) {
		v.instances, err = readInstances(ctx, a.api)
		if status := arm.ErrorIn(err).Status; status == http.StatusNotFound || status == http.StatusBadRequest {
			v.noStatus, err = err, nil
		}
		return err
	})
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	// The image is read last. Otherwise the start of another writer's image could be taken for that of the one before.
	return v, a.api.Read(ctx, a.api.Call(http.MethodGet, "config/read", "config", "web"), &v.web)
}

func (a *app) Observe(ctx context.Context, wanted deploy.Source) (deploy.Snapshot, error) {
	var site struct {
		Kind       appservice.Kind
		Properties appservice.Status
	}
	if err := a.api.Read(ctx, a.api.Call(http.MethodGet, "read"), &site); err != nil {
		return nil, a.api.OrMissing(err, noun)
	}
	if site.Kind.Has("functionapp") {
		return nil, &deploy.Refusal{
			Code:    deploy.Unsupported,
			Problem: fmt.Sprintf("%s is a site of kind %q, not a web app", a.target.Name, site.Kind),
			Fix:     "Correct the target's `name`, or make it a function-app target.",
		}
	}
	v, err := a.read(ctx)
	if err != nil {
		return nil, err
	}
	if v.image() == "" {
		return nil, a.noImage(v.web.Properties)
	}
	// An image that a running release neither found nor wrote may have landed since the site's time of modification was read.
	if m := v.marker(); m.To.Image != "" && v.image() != m.To.Image && v.image() != m.From.Image {
		if err := a.api.Read(ctx, a.api.Call(http.MethodGet, "read"), &site); err != nil {
			return nil, err
		}
	}
	s := &snapshot{app: a, view: v, status: site.Properties, live: v.declared()}
	s.findState(wanted)
	return s, nil
}

// noImage says what a web app runs instead of one Linux image.
func (a *app) noImage(web webConfig) error {
	var runs string
	switch stack, _, _ := strings.Cut(strings.ToUpper(web.LinuxFxVersion), "|"); {
	case web.WindowsFxVersion != "":
		runs = "a Windows container"
	case stack == "SITECONTAINERS":
		runs = "sidecar containers (sitecontainers)"
	case stack == "COMPOSE", stack == "KUBE":
		runs = "several containers from a Compose file"
	case stack == "":
		runs = "code and no image"
	default:
		runs = "code on " + web.LinuxFxVersion + " and no image"
	}
	return contract.WebAppImage().Refusal(fmt.Sprintf("%s runs %s; a web-app target releases one Linux image", a.target.Name, runs))
}
