package api

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/org/evolve-deploy/deploy"
)

// Requirements says, by a method's name, what to grant when a call to it is denied.
type Requirements map[string]struct{ Permission, Role string }

// callError keeps a call's status, for status.Code.
type callError struct {
	method string
	status *status.Status
}

func (e callError) GRPCStatus() *status.Status { return e.status }

func (e callError) Error() string {
	text := fmt.Sprintf("%s: %s: %s", e.method, e.status.Code(), e.status.Message())
	for _, detail := range e.status.Details() {
		if bad, ok := detail.(*errdetails.BadRequest); ok {
			for _, violation := range bad.GetFieldViolations() {
				text += fmt.Sprintf(" (%s: %s)", violation.GetField(), violation.GetDescription())
			}
		}
	}
	return text
}

// explain marks an error as transient, or turns it into a refusal that names the fix.
func (c conn) explain(err error, fullMethod, resource string) error {
	if err == nil {
		return nil
	}
	failed := callError{path.Base(fullMethod), status.Convert(err)}
	// gRPC keeps only the text of a failed handshake.
	if failed.status.Code() == codes.Unavailable && strings.Contains(failed.status.Message(), "x509: ") {
		return fmt.Errorf("%w; behind a proxy that inspects TLS, set SSL_CERT_FILE to a file with its certificate", failed)
	}
	switch failed.status.Code() {
	case codes.Aborted, codes.ResourceExhausted, codes.Unavailable, codes.DeadlineExceeded, codes.Internal, codes.Unknown:
		return deploy.Transient(failed)
	case codes.Unauthenticated:
		return &deploy.Refusal{
			Code:    deploy.PermissionDenied,
			Problem: "Google does not accept the credentials: " + failed.status.Message(),
			Fix:     "Sign in again. A ready access token is not renewed; a sign-in by OIDC or with a credentials file is.",
			Cause:   failed,
		}
	case codes.PermissionDenied:
		needs := c.requirements[failed.method]
		return &deploy.Refusal{
			Code:    deploy.PermissionDenied,
			Problem: fmt.Sprintf("%s was denied on %s, or that does not exist: %s", needs.Permission, cmp.Or(resource, "the project"), failed.status.Message()),
			Fix:     fmt.Sprintf("Check the project, the region and the name, then grant the deployer %s.", needs.Role),
			Cause:   failed,
		}
	}
	return failed
}
