package account

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/pace"
	"github.com/org/evolve-deploy/internal/transport"
)

// Code returns AWS's code for an error, such as ResourceNotFoundException, or "".
func Code(err error) string {
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
		return apiErr.ErrorCode()
	}
	return ""
}

// Is reports whether AWS answered with one of these codes.
func Is(err error, codes ...string) bool { return slices.Contains(codes, Code(err)) }

// Message returns AWS's message for an error, or "".
func Message(err error) string {
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
		return apiErr.ErrorMessage()
	}
	return ""
}

// Denied reports whether a call lacked a permission.
func Denied(err error) bool {
	refusal, ok := errors.AsType[*deploy.Refusal](err)
	return ok && refusal.Code == deploy.PermissionDenied
}

// Paced is a client's API option that takes a token before each call.
func Paced(bucketOf func(operation string) *pace.Bucket) func(*middleware.Stack) error {
	return around("Pace", func(ctx context.Context, call func(context.Context) error) error {
		if err := bucketOf(middleware.GetOperationName(ctx)).Wait(ctx); err != nil {
			return err
		}
		return call(ctx)
	})
}

var readOperation = regexp.MustCompile(`^(Describe|Get|BatchGet|Head|List|Filter)`)

func addDeadlineAndClassify(stack *middleware.Stack) error {
	return around("DeadlineAndClassify", func(ctx context.Context, call func(context.Context) error) error {
		limited, cancel := context.WithTimeout(ctx, transport.CallTimeout)
		defer cancel()
		if stack.ID() == "GetObject" {
			limited = ctx // its body is read after the call, within the HTTP client's own limit
		}
		if readOperation.MatchString(stack.ID()) {
			limited = transport.Redialing(limited)
		} else {
			limited = transport.RedialingWrite(limited)
		}
		err := call(limited)
		if err == nil || ctx.Err() != nil {
			return err
		}
		return classify(action(middleware.GetServiceID(ctx), middleware.GetOperationName(ctx)), err)
	})(stack)
}

func around(id string, wrap func(context.Context, func(context.Context) error) error) func(*middleware.Stack) error {
	step := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (out middleware.InitializeOutput, metadata middleware.Metadata, err error) {
		err = wrap(ctx, func(ctx context.Context) error {
			out, metadata, err = next.HandleInitialize(ctx, in)
			return err
		})
		return out, metadata, err
	}
	return func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc(id, step), middleware.Before)
	}
}

// action names the IAM action that a call needs.
func action(service, operation string) string {
	switch service {
	case "CloudWatch Logs":
		service = "logs"
	case "Elastic Load Balancing v2":
		service = "elasticloadbalancing"
	case "S3":
		operation = cmp.Or(map[string]string{"HeadObject": "GetObject", "ListObjectsV2": "ListBucket"}[operation], operation)
	}
	return strings.ToLower(strings.ReplaceAll(service, " ", "")) + ":" + operation
}

var badCredentials = []string{
	"ExpiredToken", "ExpiredTokenException", "InvalidAccessKeyId", "InvalidClientTokenId",
	"InvalidSignatureException", "SignatureDoesNotMatch", "UnrecognizedClientException",
}

func classify(action string, err error) error {
	if deploy.IsTransient(err) || len(deploy.Refusals(err)) > 0 {
		return err // from the sign-in, and already classified
	}
	var status int
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && response.Response != nil && response.Response.Response != nil {
		status = response.HTTPStatusCode()
	}
	code := Code(err)
	if code != "" {
		err = apiError{err}
	}
	_, throttled := retry.DefaultThrottleErrorCodes[code]
	switch {
	case Is(err, badCredentials...):
		return &deploy.Refusal{
			Code: deploy.PermissionDenied, Cause: err,
			Problem: fmt.Sprintf("AWS does not accept the credentials (%v)", err),
			Fix:     "Sign in again. In a workflow, set `aws-role`: the action then renews its credentials for as long as it runs.",
		}
	case throttled, status == http.StatusTooManyRequests, status >= http.StatusInternalServerError, lostReply(status, err):
		return deploy.Transient(err)
	case status == http.StatusForbidden, strings.HasPrefix(code, "AccessDenied"):
		return &deploy.Refusal{
			Code: deploy.PermissionDenied, Cause: err,
			Problem: fmt.Sprintf("AWS denied %s (%v)", action, err),
			Fix:     fmt.Sprintf("Allow %s, and any other action that AWS names here, in the deployer's policy. docs/aws.md has the least that it needs.", action),
		}
	}
	return err
}

func lostReply(status int, err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	_, unsent := errors.AsType[*smithyhttp.RequestSendError](err)
	_, unreadable := errors.AsType[*smithy.DeserializationError](err)
	cutOff := unreadable && status < http.StatusMultipleChoices
	return unsent || cutOff || errors.Is(err, context.DeadlineExceeded)
}

// apiError prints AWS's code and message alone, without the SDK's operation, status and request id.
type apiError struct{ error }

func (e apiError) Error() string {
	return Code(e.error) + ": " + cmp.Or(Message(e.error), "no reason given")
}
func (e apiError) Unwrap() error { return e.error }

// Optional leaves an empty string out of a request.
func Optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// JSON encodes a value that cannot fail to encode. It does not escape HTML, since AWS counts the bytes.
func JSON[T any](value T) json.RawMessage {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(buffer.Bytes())
}

// Largest names the largest variables and their sizes, for a request that is too large.
func Largest[V any](variables map[string]V, count int, sizeOf func(name string) int) string {
	names := slices.SortedFunc(maps.Keys(variables), func(a, b string) int { return cmp.Or(sizeOf(b)-sizeOf(a), cmp.Compare(a, b)) })
	names = names[:min(count, len(names))]
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%d bytes)", name, sizeOf(name))
	}
	return strings.Join(names, ", ")
}
