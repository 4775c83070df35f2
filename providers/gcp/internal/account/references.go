package account

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"cloud.google.com/go/parametermanager/apiv1/parametermanagerpb"
	"cloud.google.com/go/secretmanager/apiv1/secretmanagerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/providers/gcp/internal/api"
)

var secretName = regexp.MustCompile(`^((?:projects/[^/]+/secrets/)?[\w-]+)(?:(?::|/versions/)([\w-]+))?$`)

// SecretVersion is a reference to a secret. As a variable's text it is SECRET:VERSION.
type SecretVersion struct{ Secret, Version string }

func (v SecretVersion) String() string { return v.Secret + ":" + v.Version }

// SecretVersion gives a secret of this project its short name, so that both spellings compare equal.
func (a *Account) SecretVersion(secret, version string) SecretVersion {
	return SecretVersion{strings.TrimPrefix(secret, "projects/"+a.Project+"/secrets/"), cmp.Or(version, "latest")}
}

// ParseSecretVersion is the inverse of String.
func ParseSecretVersion(text string) SecretVersion {
	i := strings.LastIndex(text, ":")
	return SecretVersion{text[:max(i, 0)], text[i+1:]}
}

func missing(problem, fix string) error {
	return &deploy.Refusal{Code: deploy.ReferenceMissing, Problem: problem, Fix: fix}
}

// BindSecret checks a secret and returns a reference to it, with a warning if the check was denied.
func (a *Account) BindSecret(ctx context.Context, name string) (reference, warning string, err error) {
	match := secretName.FindStringSubmatch(name)
	if match == nil {
		return "", "", missing("the secret "+name+" cannot exist: Secret Manager's names have only letters, digits, - and _",
			"Write NAME, NAME:VERSION or projects/PROJECT/secrets/NAME.")
	}
	version := a.SecretVersion(match[1], match[2])
	warning, err = a.secrets.Get(ctx, version, func() (string, error) { return a.checkSecret(ctx, version) })
	return version.String(), warning, err
}

func (a *Account) checkSecret(ctx context.Context, version SecretVersion) (warning string, err error) {
	name := version.Secret + "/versions/" + version.Version
	if !strings.HasPrefix(name, "projects/") {
		name = "projects/" + a.Project + "/secrets/" + name
	}
	client := secretmanagerpb.NewSecretManagerServiceClient(a.API.Conn("secretmanager", requirements))
	found, err := client.GetSecretVersion(ctx, &secretmanagerpb.GetSecretVersionRequest{Name: name})
	problem := "is " + strings.ToLower(found.GetState().String())
	switch {
	case status.Code(err) == codes.NotFound:
		problem = "does not exist"
	case status.Code(err) == codes.PermissionDenied:
		return fmt.Sprintf("the secret %s was not checked: that takes roles/secretmanager.viewer, which reads no value", version.Secret), nil
	case err != nil, found.GetState() == secretmanagerpb.SecretVersion_ENABLED:
		return "", err
	}
	return "", missing(fmt.Sprintf("version %s of the secret %s %s, so no instance could start", version.Version, version.Secret, problem),
		"Add an enabled version to it in Secret Manager, or correct the name.")
}

var parameterName = regexp.MustCompile(`^(?:(projects/[^/]+/locations/([a-z0-9-]+))/parameters/)?([\w-]+)(?:(?::|/versions/)([\w-]+))?$`)

// Parameter reads a version's raw payload. Rendering it would fill in the values of secrets.
func (a *Account) Parameter(ctx context.Context, name string) (string, error) {
	refuse := func(problem, fix string) error { return missing("the parameter "+name+" "+problem, fix) }
	match := parameterName.FindStringSubmatch(name)
	switch {
	case strings.Contains(name, "projects/") && strings.Contains(name, "/secrets/"):
		return "", deploy.ErrSecretStore
	case match == nil:
		return "", refuse("cannot exist: Parameter Manager's names have only letters, digits, - and _",
			"Write NAME, NAME:VERSION or projects/PROJECT/locations/LOCATION/parameters/NAME.")
	}
	client := parametermanagerpb.NewParameterManagerClient(a.API.RegionalConn("parametermanager", cmp.Or(match[2], "global"), requirements))
	parameter := cmp.Or(match[1], "projects/"+a.Project+"/locations/global") + "/parameters/" + match[3]
	version, err := readParameter(ctx, client, parameter, cmp.Or(match[4], "latest"))
	switch {
	case status.Code(err) == codes.NotFound:
		return "", refuse("does not exist, or has no such version, at "+parameter, "Create it with google_parameter_manager_parameter and google_parameter_manager_parameter_version, or correct the name.")
	case err != nil:
		return "", err
	case version == nil || version.GetDisabled():
		return "", refuse("is disabled, so it has no value", "Enable the version, or add a new one.")
	case bytes.Contains(version.GetPayload().GetData(), []byte("__REF__(")):
		return "", deploy.ErrSecretStore
	}
	return string(version.GetPayload().GetData()), nil
}

// readParameter takes "latest" to be the newest enabled version, and returns nil if there is none.
func readParameter(ctx context.Context, client parametermanagerpb.ParameterManagerClient, parameter, id string) (*parametermanagerpb.ParameterVersion, error) {
	version, err := client.GetParameterVersion(ctx, &parametermanagerpb.GetParameterVersionRequest{Name: parameter + "/versions/" + id})
	if unusable := status.Code(err) == codes.NotFound || version.GetDisabled(); id != "latest" || !unusable {
		return version, err
	}
	var newest *parametermanagerpb.ParameterVersion
	for page, err := range api.Pages(ctx, client.ListParameterVersions, &parametermanagerpb.ListParameterVersionsRequest{Parent: parameter}) {
		if err != nil {
			return nil, err
		}
		for _, listed := range page.GetParameterVersions() {
			if !listed.GetDisabled() && (newest == nil || listed.GetCreateTime().AsTime().After(newest.GetCreateTime().AsTime())) {
				newest = listed
			}
		}
	}
	if newest == nil {
		return nil, nil
	}
	return client.GetParameterVersion(ctx, &parametermanagerpb.GetParameterVersionRequest{Name: newest.GetName()})
}

// Secret always refuses: Cloud Run can refer to any secret, so no value has to be read.
func (*Account) Secret(_ context.Context, ref config.Reference) (deploy.Secret, error) {
	return deploy.Secret{}, &deploy.Refusal{
		Code:    deploy.Unsupported,
		Problem: fmt.Sprintf("%s leads to a secret, whose value would become a plain variable", ref),
		Fix:     "Name the secret itself, as ${secret:NAME}.",
	}
}
