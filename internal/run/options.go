package run

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/deploy/policy"
	"github.com/org/evolve-deploy/internal/files"
	"github.com/org/evolve-deploy/providers"
)

// LockfileReadonly is the one setting of Options.Lockfile.
const LockfileReadonly = "readonly"

// Options is one run. A relative path starts at Dir, which starts at the process's folder.
type Options struct {
	Process Process
	Command deploy.Command

	// Config is the config's path. If it is "", Environment picks deploy/<name>.yaml or .yml.
	Config string
	// MoreConfigs are the paths of those that status shows beside it.
	MoreConfigs []string
	// Environment is the environment's name. If it is "", the config's file name gives it.
	Environment string
	Dir         string // hooks run here too

	Only []string
	Set  map[string]string
	Vars map[string]string
	// From is another config's path, or the name of an environment beside Config.
	From     string
	Workers  int
	Timeout  time.Duration
	Grace    time.Duration // how long an undo may go on after a cancel; 0 is Timeout
	Lockfile string        // "" or LockfileReadonly

	// BaselineFile is an earlier run's result. If it is "", Store's record counts, or else Baseline.
	BaselineFile string
	Baseline     deploy.Record
	// Store keeps the record somewhere besides ResultFile. It may be nil.
	Store SharedStore
	// NewStore makes a Store for each config. With Store and MoreConfigs, it must be set.
	NewStore func() SharedStore
	// Commits lets a plan list what it would ship. It may be nil.
	Commits deploy.Commits
	// RecordRepository names the repository of Store, if the user chose one.
	RecordRepository string
	Actor            deploy.Actor
	// ResultFile gets the result as JSON, whatever the outcome.
	ResultFile string

	DryRun          bool
	AllowEnvRemoval bool
	OverwriteDrift  bool
	DetailedExit    bool
	To              string
	Relabel         string

	Reason         string
	OverridePolicy string
	// Pull is set if a comment started the run. Policy, if it is not nil, replaces the config's.
	Pull   policy.Pull
	Policy *config.Policy

	AllowFiringAlarms bool

	// With Terraform, Plans or TerraformLock, a command that has deploy.ChecksTerraform runs check first.
	Terraform     []string
	VarFiles      []string
	Plans         []string
	TerraformLock string
	Strict        bool
	Fix           bool // for check alone

	// MachineIdentity lets a provider ask the machine's metadata service for credentials.
	MachineIdentity bool
	CLILogin        bool // lets it use `az login` even without that
	Federation      providers.Federation
	FromFederation  providers.Federation // for From alone, which never uses Federation

	// MissingProgramAdvice is a sentence on what to do about a program that a hook calls and this machine lacks.
	MissingProgramAdvice string

	// Each of these may be nil. OnHookOutput may be called from many goroutines.
	Redactor     *deploy.Redactor
	OnEvent      func(deploy.Event)
	OnHookOutput func(line string)
	// OnBegin and OnEnd are called before the stores' Begin and End, which may wait on the network.
	OnBegin func(ctx context.Context, plan *deploy.Result)
	OnEnd   func(result *deploy.Result)
	// KeepUnfinished is for a caller that writes the result file itself. Before the first write it is given a
	// result that stays true if no other follows, and its error counts as one of ResultFile's would.
	KeepUnfinished func(result *deploy.Result) error
	// OnWrite is told each file and folder that the run made or replaced, by a path that opens it.
	OnWrite func(path string)
}

// EnvironmentName is the name that the result will carry. It reads no file.
func (o Options) EnvironmentName() string {
	if o.Environment != "" || o.Config == "" {
		return o.Environment
	}
	name := filepath.Base(o.Config)
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// ConfigPath is a path that opens the config, or "" if the options name none.
func (o Options) ConfigPath() string {
	if o.Config == "" && o.Environment != "" {
		return configIn(o.path("deploy"), o.Environment)
	}
	return o.path(o.Config)
}

// LoadConfig reads a config, which may extend files in its repository.
func (o Options) LoadConfig(path, environment string) (*config.Config, error) {
	source, err := config.Open(path, environment, o.workDir(path))
	if err != nil {
		return nil, err
	}
	return source.Parse()
}

// workDir stands for a config's repository where there is no git checkout: the process's folder, unless only Dir holds the config.
func (o Options) workDir(configPath string) string {
	if filepath.IsLocal(o.Process.displayPath(configPath)) {
		return o.Process.Dir
	}
	return o.Process.Path(o.Dir)
}

// NewResult returns the result of a run with these options that has found nothing yet.
func (o Options) NewResult() *deploy.Result {
	result := deploy.NewResult(o.Command, o.EnvironmentName())
	result.ConfigFile = o.unusualConfig()
	return result
}

// unusualConfig returns the config's path, unless the environment's name implies it.
// Two regions of one environment have reports that only this tells apart.
func (o Options) unusualConfig() string {
	path := filepath.ToSlash(filepath.Clean(o.Process.displayPath(o.ConfigPath())))
	switch strings.TrimSuffix(path, filepath.Ext(path)) {
	case "", o.EnvironmentName(), "deploy/" + o.EnvironmentName():
		return ""
	}
	return path
}

func (o Options) isConfig(path string) bool {
	return slices.ContainsFunc(append(o.paths(o.MoreConfigs), o.ConfigPath()), func(config string) bool { return sameFile(o.path(path), config) })
}

func (o Options) fromPath() string {
	if filepath.Base(o.From) == o.From && filepath.Ext(o.From) == "" {
		return configIn(filepath.Dir(o.ConfigPath()), o.From)
	}
	return o.path(o.From)
}

func configIn(dir, environment string) string {
	stem := filepath.Join(dir, environment)
	if !files.Exists(stem+".yaml") && files.Exists(stem+".yml") {
		return stem + ".yml"
	}
	return stem + ".yaml"
}

func (o Options) path(path string) string {
	if path == "" {
		return ""
	}
	return o.Process.Path(resolve(o.Dir, path))
}

func (o Options) paths(paths []string) (resolved []string) {
	for _, path := range paths {
		resolved = append(resolved, o.path(path))
	}
	return resolved
}

func (o Options) checksTerraform() bool {
	return len(o.Terraform) > 0 || len(o.Plans) > 0 || o.TerraformLock != ""
}

// validate finds what is wrong with the options themselves.
func (o Options) validate() error {
	var problems []error
	if o.DryRun {
		problems = append(problems, o.Command.CheckDryRun())
	}
	reject := func(wrong bool, format string, args ...any) {
		if wrong {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	reject(o.Config == "" && o.Environment == "", "%s needs a config: name its file, as in `evolve-deploy %[1]s deploy/tst.yaml`", o.Command)
	reject(strings.ContainsAny(o.Environment, `/\`), "the environment %q is a path: give a name, such as tst", o.Environment)
	reject(o.Dir != "" && !isDir(o.Process.Path(o.Dir)), "--dir %s is not a folder", o.Dir)
	reject(len(o.MoreConfigs) > 0 && o.Environment+o.BaselineFile != "", "--env and --baseline are of one environment, and several configs were given: leave them out")
	reject(o.Workers < 0, "--workers is %d: give a number from 1 up", o.Workers)
	reject(o.Timeout < 0, "--timeout is %s: give a duration such as 10m", o.Timeout)
	reject(o.Lockfile != "" && !o.readonlyLock(), "--lockfile is %q: its one setting is readonly", o.Lockfile)
	reject(o.To != "" && o.Relabel != "", "--to moves traffic and --relabel moves none: give one of them")
	reject(o.Command == deploy.Check && !o.checksTerraform(), "check has nothing to read: give --terraform DIR, --plan PLAN.json or --terraform-lock FILE")
	reject(o.Fix && len(o.Terraform) == 0 && o.checksTerraform(), "--fix edits the source: give --terraform DIR")
	reject(o.Command == deploy.Init && len(o.Terraform)+len(o.Plans) == 0, "init has nothing to read: give --terraform DIR or --plan PLAN.json")
	reject(o.ResultFile != "" && o.isConfig(o.ResultFile), "--result %s is the config: name another file", o.ResultFile)
	return errors.Join(problems...)
}

func (o Options) readonlyLock() bool { return strings.EqualFold(o.Lockfile, LockfileReadonly) }

// Pairs reads name=value entries, as --set and --var have them. flag names their source in an error.
func Pairs(flag string, entries []string) (map[string]string, error) {
	pairs := make(map[string]string, len(entries))
	for _, entry := range entries {
		name, value, found := strings.Cut(entry, "=")
		if name = strings.TrimSpace(name); !found || name == "" {
			return nil, fmt.Errorf("%s takes name=value, not %q", flag, entry)
		}
		if earlier, repeated := pairs[name]; repeated && earlier != value {
			return nil, fmt.Errorf("%s gives %s two values: keep one", flag, name)
		}
		pairs[name] = value
	}
	return pairs, nil
}
