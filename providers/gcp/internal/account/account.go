// Package account is what every kind of GCP target shares: the sign-in, the
// API client, images, secrets, parameters and logs.
package account

import (
	"context"
	"sync"

	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/memo"
	"github.com/org/evolve-deploy/internal/transport"
	"github.com/org/evolve-deploy/providers"
	"github.com/org/evolve-deploy/providers/gcp/internal/api"
	"github.com/org/evolve-deploy/providers/gcp/internal/signin"
)

var requirements = api.Requirements{
	"GetParameterVersion":   {Permission: "parametermanager.parameterVersions.get", Role: "roles/parametermanager.parameterViewer (parameterAccessor is not enough)"},
	"ListParameterVersions": {Permission: "parametermanager.parameterVersions.list", Role: "roles/parametermanager.parameterViewer"},
	"GetSecretVersion":      {Permission: "secretmanager.versions.get", Role: "roles/secretmanager.viewer"},
	"ListLogEntries":        {Permission: "logging.logEntries.list", Role: "roles/logging.viewer"},
}

// Account is one project and region.
type Account struct {
	Project, Region string
	Access          providers.Access
	API             *api.Client
	Registry        *Registry

	session   *signin.Session
	audiences sync.Map                        // from each address of an observed service to its ID tokens' audience
	secrets   memo.Map[SecretVersion, string] // the warning of each one that can be used, if any
}

// New picks the credentials, and makes no call.
func New(cloud config.Cloud, access providers.Access) (*Account, error) {
	access = transport.Complete(access)
	session, err := signin.New(access)
	if err != nil {
		return nil, err
	}
	return &Account{
		Project: cloud.Project, Region: cloud.Region, Access: access, session: session,
		API: api.New(access, session), Registry: &Registry{access: access, session: session},
	}, nil
}

// Verify only signs in: every call names the project, so none can reach another.
func (a *Account) Verify(ctx context.Context) error {
	_, err := a.session.AccessToken(ctx)
	return err
}

// AccessToken is for an API that is not called through API.
func (a *Account) AccessToken(ctx context.Context) (string, error) { return a.session.AccessToken(ctx) }

// Close implements deploy.Provider.
func (a *Account) Close() error { return a.API.Close() }
