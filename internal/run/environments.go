package run

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/org/evolve-deploy/deploy"
)

// statusOfEach runs status on each config, all at once. One that cannot be read fails the result, but does not hide the others.
func (e *execution) statusOfEach(ctx context.Context) *deploy.Result {
	paths := append([]string{e.Config}, e.MoreConfigs...)
	results := make([]*deploy.Result, len(paths))
	var runs sync.WaitGroup
	for i, path := range paths {
		one := &execution{Options: e.Options, files: e.files}
		if one.Config, one.MoreConfigs = path, nil; e.Store != nil {
			one.Store = e.NewStore()
		}
		runs.Go(func() { results[i] = one.describe(one.run(ctx)) })
	}
	runs.Wait()

	all := deploy.NewResult(e.Command, "")
	var names []string
	for _, result := range results {
		all.Environments = append(all.Environments, deploy.EnvironmentResult{Environment: result.Environment, ConfigFile: result.ConfigFile, Targets: result.Targets})
		names = append(names, result.Environment)

		// Two environments may well have the same addresses, so each message names its own.
		subject := result.Environment + ": "
		for _, refusal := range result.Refusals {
			refusal.Problem = subject + refusal.Problem
			all.Refusals = append(all.Refusals, refusal)
		}
		for _, text := range result.Errors {
			all.Fail(errors.New(subject + text))
		}
		for _, text := range result.Notices {
			all.Notices = append(all.Notices, subject+text)
		}
		for _, text := range result.Warnings {
			all.Warnings = append(all.Warnings, subject+text)
		}
	}
	all.Fail(nil) // takes the outcome from the refusals
	all.Environment = strings.Join(names, ", ")
	return all
}
