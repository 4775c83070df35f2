// Package api makes gRPC calls to Google, each with a token, a routing header, a rate
// limit and a deadline. It never retries, and marks the errors that are worth a retry.
package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/transport"
	"github.com/org/evolve-deploy/providers"
	"github.com/org/evolve-deploy/providers/gcp/internal/signin"
	"github.com/org/evolve-deploy/providers/internal/throttle"
)

const (
	callTimeout   = 30 * time.Second
	maxReplyBytes = 64 << 20 // a page of services, each with its variables
)

// Client reaches the APIs of one project and region.
type Client struct {
	// Writes and Runs are Cloud Run's quotas. The caller waits for these, since it may
	// have to read again after a long wait.
	Writes, Runs *throttle.Limit

	reads    *throttle.Limit
	access   providers.Access
	session  *signin.Session
	inFlight chan struct{}

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn
}

// New makes no connection.
func New(access providers.Access, session *signin.Session) *Client {
	return &Client{
		Writes: perMinute(180), Runs: perMinute(180), reads: perMinute(3000),
		access: access, session: session, inFlight: make(chan struct{}, access.Workers), conns: map[string]*grpc.ClientConn{},
	}
}

// perMinute returns one of Cloud Run's quotas, which are counted for a project and region.
func perMinute(calls int) *throttle.Limit { return throttle.New(calls, float64(calls)/60) }

// Conn is the connection to an API, such as "run". It is opened by its first call.
func (c *Client) Conn(api string, requirements Requirements) grpc.ClientConnInterface {
	return c.RegionalConn(api, "global", requirements)
}

// RegionalConn is Conn for an API that has a host in each location.
func (c *Client) RegionalConn(api, location string, requirements Requirements) grpc.ClientConnInterface {
	return conn{c, api, location, requirements}
}

// Close closes every connection.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, open := range c.conns {
		errs = append(errs, open.Close())
	}
	clear(c.conns)
	return errors.Join(errs...)
}

func (c *Client) open(api, location string) (*grpc.ClientConn, error) {
	address, overridden, err := signin.Endpoint(c.access.Getenv, api)
	if err != nil {
		return nil, err
	}
	if !overridden && location != "global" {
		address = "https://" + api + "." + location + ".rep.googleapis.com"
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if open := c.conns[address]; open != nil {
		return open, nil
	}
	endpoint, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	security, port := credentials.NewTLS(transport.TLS(c.access.Getenv)), "443"
	if endpoint.Scheme == "http" { // Endpoint allows this for loopback only
		security, port = insecure.NewCredentials(), "80"
	}
	open, err := grpc.NewClient("passthrough:///"+net.JoinHostPort(endpoint.Hostname(), cmp.Or(endpoint.Port(), port)),
		grpc.WithTransportCredentials(security),
		grpc.WithContextDialer(c.dial),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 3 * time.Second},
			MinConnectTimeout: 15 * time.Second,
		}),
		// gRPC keeps a connection whose calls time out. It pings only while a call waits, and redials if no answer comes.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)),
		grpc.WithDisableRetry(),
		grpc.WithUserAgent("evolve-deploy"))
	if err == nil {
		c.conns[address] = open
	}
	return open, err
}

type conn struct {
	*Client
	api, location string
	requirements  Requirements
}

// Invoke implements grpc.ClientConnInterface.
func (c conn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	open, err := c.open(c.api, c.location)
	if err != nil {
		return err
	}
	quota := c.quotaOf(method)
	if quota == c.reads {
		if err := quota.Wait(ctx); err != nil {
			return err
		}
	}
	token, err := c.session.AccessToken(ctx)
	if err != nil {
		return err
	}
	select {
	case c.inFlight <- struct{}{}:
		defer func() { <-c.inFlight }()
	case <-ctx.Done():
		return ctx.Err()
	}
	message, ok := request.(proto.Message)
	if !ok {
		return fmt.Errorf("%s: the request is a %T", method, request)
	}
	prefix, subject := subjectOf(method, message)
	field, resource := resourceOf(subject)
	send := func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token, "x-goog-request-params", c.routing(method, prefix+field, resource))
		err := open.Invoke(ctx, method, request, reply, options...)
		if status.Code(err) == codes.ResourceExhausted && quota != nil {
			quota.Enforce()
		}
		return c.explain(err, method, resource)
	}
	if name := path.Base(method); strings.HasPrefix(name, "Update") || name == "RunJob" {
		return deploy.Write{Name: name, Condition: conditionOf(subject)}.Send(ctx, send)
	}
	return send(ctx)
}

// NewStream implements grpc.ClientConnInterface.
func (conn) NewStream(_ context.Context, _ *grpc.StreamDesc, method string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, fmt.Errorf("%s: streams are not supported", method)
}

func (c conn) quotaOf(method string) *throttle.Limit {
	switch {
	case c.api != "run":
		return nil
	case strings.HasSuffix(method, "/RunJob"):
		return c.Runs
	case strings.Contains(method, "/Get"), strings.Contains(method, "/List"):
		return c.reads
	}
	return c.Writes
}

// subjectOf returns the resource inside an update request, with its field's name and a dot, or else the request itself.
func subjectOf(method string, request proto.Message) (prefix string, subject protoreflect.Message) {
	message := request.ProtoReflect()
	if noun, isUpdate := strings.CutPrefix(path.Base(method), "Update"); isUpdate {
		field := message.Descriptor().Fields().ByJSONName(strings.ToLower(noun[:1]) + noun[1:])
		return field.TextName() + ".", message.Get(field).Message()
	}
	return "", message
}

// resourceOf returns the name of what a call is about, and the field that holds it.
func resourceOf(subject protoreflect.Message) (field, resource string) {
	for _, name := range []protoreflect.Name{"name", "parent"} {
		if found := subject.Descriptor().Fields().ByName(name); found != nil {
			return string(name), subject.Get(found).String()
		}
	}
	return "name", ""
}

// conditionOf names what the platform holds a write to. A function has no etag.
func conditionOf(subject protoreflect.Message) string {
	if subject.Descriptor().Fields().ByName("etag") == nil {
		return ""
	}
	return "etag"
}

// routing is the header by which Google's front end finds the region. Cloud Run takes the location, but not for executions and tasks.
func (c conn) routing(method, field, resource string) string {
	if c.api == "run" && !strings.Contains(method, ".Executions/") && !strings.Contains(method, ".Tasks/") {
		_, rest, _ := strings.Cut(resource, "/locations/")
		field = "location"
		resource, _, _ = strings.Cut(rest, "/")
	}
	return field + "=" + url.QueryEscape(resource)
}

// Pages yields each page of a list, which may be empty. An error comes last, with a nil page.
func Pages[Request proto.Message, Page interface{ GetNextPageToken() string }](
	ctx context.Context, list func(context.Context, Request, ...grpc.CallOption) (Page, error), request Request,
) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		for message := request.ProtoReflect(); ; {
			page, err := list(ctx, request)
			if !yield(page, err) || page.GetNextPageToken() == "" {
				return
			}
			message.Set(message.Descriptor().Fields().ByName("page_token"), protoreflect.ValueOfString(page.GetNextPageToken()))
		}
	}
}
