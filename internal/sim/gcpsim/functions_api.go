package gcpsim

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"

	"cloud.google.com/go/functions/apiv2/functionspb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
)

type functionOperation struct {
	function  string
	operation *longrunningpb.Operation
}

type functionsAPI struct {
	functionspb.UnimplementedFunctionServiceServer
	longrunningpb.UnimplementedOperationsServer
	c *Cloud
}

func (a functionsAPI) GetFunction(_ context.Context, request *functionspb.GetFunctionRequest) (*functionspb.Function, error) {
	f := a.c.function(within(request.GetName(), "functions")[0])
	if f == nil {
		return nil, notFound(request.GetName())
	}
	return f.shown(), nil
}

// UpdateFunction has no etag. Without a mask it replaces every field.
func (a functionsAPI) UpdateFunction(_ context.Context, request *functionspb.UpdateFunctionRequest) (*longrunningpb.Operation, error) {
	requested, mask := request.GetFunction(), request.GetUpdateMask()
	f := a.c.function(within(requested.GetName(), "functions")[0])
	switch {
	case f == nil:
		return nil, notFound(requested.GetName())
	case len(mask.GetPaths()) == 0:
		return a.c.deployFunction(f, requested)
	case !mask.IsValid(requested):
		return nil, invalid("update_mask: %v is not valid", mask.GetPaths())
	}
	merged := proto.CloneOf(f.Function)
	for _, path := range mask.GetPaths() {
		replaceField(merged.ProtoReflect(), requested.ProtoReflect(), path)
	}
	return a.c.deployFunction(f, merged)
}

func replaceField(to, from protoreflect.Message, path string) {
	name, rest, nested := strings.Cut(path, ".")
	switch field := to.Descriptor().Fields().ByName(protoreflect.Name(name)); {
	case nested:
		replaceField(to.Mutable(field).Message(), from.Get(field).Message(), rest)
	case from.Has(field):
		to.Set(field, from.Get(field))
	default:
		to.Clear(field)
	}
}

// GetOperation knows none of Cloud Run's operations, which a grant on one service does not reach.
func (a functionsAPI) GetOperation(_ context.Context, request *longrunningpb.GetOperationRequest) (*longrunningpb.Operation, error) {
	found, ok := a.c.deployments[request.GetName()]
	if !ok {
		return nil, notFound(request.GetName())
	}
	a.c.function(found.function)
	return proto.CloneOf(found.operation), nil
}

// routeFunctions serves Cloud Storage to the tool, and Cloud Functions to Terraform.
func (c *Cloud) routeFunctions(mux *http.ServeMux) {
	mux.HandleFunc("GET /storage/v1/b/{bucket}/o", c.serveStorage)
	mux.HandleFunc("GET /storage/v1/b/{bucket}/o/{object}", c.serveStorage)
	api := functionsAPI{c: c}
	nameIn := func(r *http.Request) string { return strings.TrimPrefix(r.URL.Path, "/cloudfunctions/v2/") }
	for route, handler := range map[string]func(*http.Request, *functionspb.Function) (proto.Message, error){
		"POST functions": func(r *http.Request, body *functionspb.Function) (proto.Message, error) {
			return c.createFunction(r.URL.Query().Get("functionId"), body)
		},
		"GET functions/{id}": func(r *http.Request, _ *functionspb.Function) (proto.Message, error) {
			return api.GetFunction(r.Context(), &functionspb.GetFunctionRequest{Name: nameIn(r)})
		},
		"PATCH functions/{id}": func(r *http.Request, body *functionspb.Function) (proto.Message, error) {
			mask := &fieldmaskpb.FieldMask{}
			if err := protojson.Unmarshal([]byte(strconv.Quote(r.URL.Query().Get("updateMask"))), mask); err != nil {
				return nil, invalid("updateMask: %v", err)
			}
			body.Name = nameIn(r)
			return api.UpdateFunction(r.Context(), &functionspb.UpdateFunctionRequest{Function: body, UpdateMask: mask})
		},
		"GET operations/{id}": func(r *http.Request, _ *functionspb.Function) (proto.Message, error) {
			return api.GetOperation(r.Context(), &longrunningpb.GetOperationRequest{Name: nameIn(r)})
		},
	} {
		mux.Handle(strings.Replace(route, " ", " /cloudfunctions/v2/"+parent+"/", 1), c.transcode(func(r *http.Request) (proto.Message, error) {
			body := &functionspb.Function{}
			text, err := io.ReadAll(r.Body)
			if err == nil && len(text) > 0 {
				err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(text, body) // the provider knows newer fields
			}
			if err != nil {
				return nil, invalid("Invalid JSON payload received: %v", err)
			}
			return handler(r, body)
		}))
	}
}
