package account

import (
	"context"
	"time"

	"github.com/aws/smithy-go/middleware"

	"github.com/org/evolve-deploy/deploy"
)

// signatureLifetime is how long AWS accepts a signed request.
const signatureLifetime = 15 * time.Minute

// writeConditions lists the calls that change what runs, each with the revision or token that it is held to.
var writeConditions = map[string]string{
	"UpdateService":               "",
	"StopServiceDeployment":       "",
	"ContinueServiceDeployment":   "hook id",
	"RunTask":                     "client token",
	"UpdateFunctionCode":          "function revision",
	"UpdateFunctionConfiguration": "function revision",
	"UpdateAlias":                 "alias revision",
}

type releasingKey struct{}

// Releasing marks a registration that changes what runs, since something starts its family's newest revision.
func Releasing(ctx context.Context) context.Context {
	return context.WithValue(ctx, releasingKey{}, true)
}

func sendAsWrite(stack *middleware.Stack) error {
	condition, isWrite := writeConditions[stack.ID()]
	if !isWrite && stack.ID() != "RegisterTaskDefinition" {
		return nil
	}
	return around("Write", func(ctx context.Context, call func(context.Context) error) error {
		if !isWrite && ctx.Value(releasingKey{}) == nil {
			return call(ctx)
		}
		name := action(middleware.GetServiceID(ctx), stack.ID())
		return deploy.Write{Name: name, Condition: condition, Lifetime: signatureLifetime}.Send(ctx, call)
	})(stack)
}
