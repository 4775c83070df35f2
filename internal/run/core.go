package run

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/deploy/hooks"
	"github.com/org/evolve-deploy/internal/transport"
	"github.com/org/evolve-deploy/providers"
	"github.com/org/evolve-deploy/providers/metrics"
)

// FromPrefix starts a variable that replaces another for the source of a promotion alone.
const FromPrefix = "EVOLVE_DEPLOY_FROM_"

// runCore hands a command to deploy.Run.
func (e *execution) runCore(ctx context.Context, command deploy.Command, cfg *config.Config) *deploy.Result {
	access := e.access(e.Process.Getenv, e.Federation)
	defer access.HTTP.CloseIdleConnections()
	runner := &hooks.Runner{
		Environ: e.Process.Environ, Dir: filepath.Clean(e.Process.Path(e.Dir)),
		HTTP: access.HTTP, Redactor: e.Redactor, Output: e.OnHookOutput,
	}
	request := deploy.Request{
		Command: command, Config: cfg, Hooks: &programChecker{execution: e, Runner: runner},
		MetricSources: metrics.Sources(access), AllowFiringAlarms: e.AllowFiringAlarms,
		Only: e.Only, Set: e.Set, Vars: e.Vars, Baseline: e.Baseline, DryRun: e.DryRun,
		AllowEnvRemoval: e.AllowEnvRemoval, OverwriteDrift: e.OverwriteDrift, DetailedExit: e.DetailedExit,
		Dir: e.displayDir(), RecordFile: e.recordFile(), To: e.To, Relabel: e.Relabel, Timeout: e.Timeout, Grace: e.Grace,
		Redactor: e.Redactor, OnEvent: e.OnEvent, OnBegin: e.announce,
		KeepPlan: e.beginRecord, PastRuns: e.pastRuns, Actor: e.Actor, Commits: e.Commits, RecordRepository: e.RecordRepository,
	}
	if command == deploy.Adopt {
		request.Set = nil // it would hide that the file's version differs
	}
	e.applyPolicy(&request)
	if err := e.applyLock(&request); err != nil {
		return e.failure(err)
	}
	if command.Has(deploy.Offline) {
		return deploy.Run(ctx, request)
	}

	// A provider outlives a signal, since it has the undo to do.
	uncancelled := context.WithoutCancel(ctx)
	if e.From != "" && command.Has(deploy.TakesVersions) {
		source := e.access(e.getenvFrom, e.FromFederation)
		defer source.HTTP.CloseIdleConnections()
		from, err := e.promotionSource(uncancelled, source)
		if err != nil {
			return e.failure(err)
		}
		defer func() { _ = from.Provider.Close() }()
		request.From = from
	}
	provider, err := e.provider(uncancelled, cfg.Cloud, access)
	if err != nil {
		return e.failure(err)
	}
	defer func() { _ = provider.Close() }()
	request.Provider = provider
	return deploy.Run(ctx, request)
}

// CommandLine is a command for the user to paste, in the words of those that the core offers.
func (o Options) CommandLine(command deploy.Command, flags ...string) string {
	request := deploy.Request{
		Config: &config.Config{File: o.Process.displayPath(o.ConfigPath()), Environment: o.EnvironmentName()},
		Dir:    o.displayDir(), Vars: o.Vars, Redactor: o.Redactor, RecordFile: o.recordFile(), RecordRepository: o.RecordRepository,
	}
	return request.CommandLine(command, flags...)
}

func (o Options) displayDir() string { return o.Process.displayPath(o.Process.Path(o.Dir)) }

// recordFile is "" for a baseline that the run does not renew, since that is out of date afterwards.
func (o Options) recordFile() string {
	if !o.renewsBaseline() {
		return ""
	}
	return o.Process.displayPath(o.BaselineFile)
}

func (e *execution) access(getenv func(string) string, federation providers.Federation) providers.Access {
	return transport.Complete(providers.Access{
		Getenv: getenv, Dial: e.Process.Dial, Workers: e.Workers,
		MachineIdentity: e.MachineIdentity, CLILogin: e.CLILogin, Federation: federation, OnSecret: e.Redactor.Add,
	})
}

func (e *execution) getenvFrom(name string) string {
	if value, ok := e.Process.lookupEnv(FromPrefix + name); ok {
		return value
	}
	return e.Process.Getenv(name)
}

func (e *execution) promotionSource(ctx context.Context, access providers.Access) (*deploy.Origin, error) {
	if sameFile(e.fromPath(), e.ConfigPath()) {
		return nil, fmt.Errorf("--from %s is the config that is being released: name the environment to take versions from", e.From)
	}
	cfg, err := e.loadConfig(e.fromPath(), "")
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	provider, err := e.provider(ctx, cfg.Cloud, access)
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	return &deploy.Origin{Config: cfg, Provider: provider}, nil
}

func (e *execution) provider(ctx context.Context, cloud config.Cloud, access providers.Access) (deploy.Provider, error) {
	factory, ok := e.Process.Providers[cloud.Provider]
	if !ok {
		return nil, fmt.Errorf("this program was built without the %s provider", cloud.Provider)
	}
	if _, err := transport.Roots(access.Getenv); err != nil { // before an SDK retries it, or words it as its own
		return nil, err
	}
	return factory(ctx, cloud, access)
}
