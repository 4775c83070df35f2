// Package terraform checks Terraform's side of the contract, from its source, a
// plan or its lock files. It needs no credentials and runs no program.
package terraform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// Options says what to check. At least one of Dirs, Plans and Lock is set.
type Options struct {
	Dirs     []string // root modules, or folders that hold some
	VarFiles []string
	Plans    []string // each the output of `terraform show -json`
	Lock     string   // the central .terraform.lock.hcl
	Environ  []string // for TF_VAR_name and TF_WORKSPACE
	Strict   bool     // what cannot be checked is a finding
	// Stop ends the reading at once when it is closed. It may be nil.
	Stop <-chan struct{}
}

func (o Options) inputs(budget *eval.Budget) eval.Inputs {
	return eval.Inputs{VarFiles: o.VarFiles, Environ: o.Environ, Budget: budget}
}

// Check reports where Terraform breaks the contract for the config's targets.
func Check(cfg *config.Config, options Options) *deploy.Result {
	return inspect(cfg, options).finish()
}

// inspect runs the checks within one budget. Past it, nothing that was found can be trusted.
func inspect(cfg *config.Config, options Options) *report {
	r, err := eval.Within(options.Stop, func(budget *eval.Budget) *report {
		r := newReport(cfg, options)
		r.budget = budget
		r.run(options)
		return r
	})
	if err != nil {
		r = newReport(cfg, options)
		r.unfinished = err
	}
	return r
}

func (r *report) run(options Options) {
	if len(options.Dirs) == 0 && len(options.Plans) == 0 && options.Lock == "" {
		r.fail(&deploy.Refusal{
			Code: deploy.ConfigInvalid, Problem: "check was given nothing to check",
			Fix: "Name the Terraform with --terraform DIR, a plan with --plan PLAN.json, or a lock with --terraform-lock FILE.",
		})
	}
	if len(options.Dirs) > 0 {
		r.fail(checkSource(r, options))
	}
	if len(options.Plans) > 0 {
		r.budget.Untimed(func() { checkPlans(r, options.Plans) })
	}
	if options.Lock != "" {
		r.fail(checkLocks(r, options.Lock, options.Dirs))
	}
	if len(options.Dirs) == 0 && len(options.Plans) == 0 {
		r.subjects = nil // locks say nothing about targets
	}
}

// report gathers what the checks find.
type report struct {
	environment string
	strict      bool
	tasks       []config.TaskHook
	subjects    []*subject
	refusals    []deploy.Refusal
	warnings    []string
	budget      *eval.Budget
	unfinished  error // why the checks did not run to their end
}

// subject is a target that is being checked, with its service and cloud.
type subject struct {
	config.Target
	kind         kind
	declaredName string // of its resource
	service      config.Service
	cloud        config.Cloud
	report       *report
	found        []string      // the resources that it was matched to
	accepted     []deploy.Code // the codes in its `accept` that it has met
}

func newReport(cfg *config.Config, options Options) *report {
	r := &report{environment: cfg.Environment, strict: options.Strict, tasks: tasksOf(cfg)}
	for _, service := range cfg.Services {
		for _, target := range service.Targets {
			s := &subject{Target: target, kind: kinds[target.Type], declaredName: target.Name, service: service, cloud: cfg.Cloud, report: r}
			if s.kind.template != nil {
				s.declaredName = s.kind.template.name(target)
			}
			r.subjects = append(r.subjects, s)
		}
	}
	return r
}

// fail records an input that cannot be read, once however many checks read it.
func (r *report) fail(err error) {
	for _, refusal := range deploy.Refusals(asRefusal(err)) {
		if !slices.ContainsFunc(r.refusals, func(known deploy.Refusal) bool { return known.File == refusal.File && known.Problem == refusal.Problem }) {
			r.refusals = append(r.refusals, *refusal)
		}
	}
}

func asRefusal(err error) error {
	if err == nil || len(deploy.Refusals(err)) > 0 {
		return err
	}
	return &deploy.Refusal{Code: deploy.ConfigInvalid, Problem: err.Error(), Cause: err}
}

func (r *report) finish() *deploy.Result {
	result, refused := deploy.NewResult("check", r.environment), map[string]bool{}
	result.Warnings = append(result.Warnings, r.warnings...)
	result.Fail(r.unfinished)
	for _, refusal := range r.refusals {
		refused[refusal.Target] = true
		result.Fail(&refusal)
	}
	for _, s := range r.subjects {
		target := deploy.TargetResult{
			Address: s.Address(), Service: s.service.Name, Outcome: deploy.Unchanged, Detail: strings.Join(slices.Compact(s.found), ", "),
			Env: deploy.EnvChanges{Added: []string{}, Changed: []string{}, Removed: []string{}},
		}
		if refused[s.Address()] {
			target.Outcome = deploy.Skipped
		} else if len(s.found) == 0 {
			target.Outcome, target.Detail = deploy.Skipped, "not checked"
		}
		result.Targets = append(result.Targets, target)
	}
	return result
}

// refuse records a refusal. Its HCL goes into the block that starts at the place, unless it has
// the name of what stands there, which it then replaces. A whole resource is added to the file.
// One that the target accepts is a warning, and refuse then returns false.
func (s *subject) refuse(at eval.Place, refusal *deploy.Refusal) bool {
	if reason := s.Accept[string(refusal.Code)]; reason != "" {
		s.accepted = append(s.accepted, refusal.Code)
		s.warn("accepted %s (%s): %s.", refusal.Code, reason, strings.TrimSuffix(refusal.Problem, "."))
		return false
	}
	refusal.Target, refusal.File, refusal.Line = s.Address(), at.File, at.Line
	s.report.refusals = append(s.report.refusals, *refusal)
	return true
}

func (s *subject) warn(format string, args ...any) {
	s.report.warnings = append(s.report.warnings, s.Address()+": "+fmt.Sprintf(format, args...))
}

func (s *subject) notChecked(format string, args ...any) {
	if s.report.strict {
		s.refuse(s.place(), uncheckedRefusal(fmt.Sprintf(format, args...)))
	} else {
		s.warn("not checked: "+format, args...)
	}
}

// notChecked is for what concerns no single target.
func (r *report) notChecked(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); r.strict {
		r.refusals = append(r.refusals, *uncheckedRefusal(text))
	} else {
		r.warnings = append(r.warnings, "not checked: "+text)
	}
}

// uncheckedRefusal takes the first sentence for the problem, and the rest for the fix.
func uncheckedRefusal(text string) *deploy.Refusal {
	problem, fix, _ := strings.Cut(strings.TrimSuffix(text, ".")+". ", ". ")
	return &deploy.Refusal{Code: deploy.NotChecked, Problem: problem, Fix: fix + "Without --strict, this is a warning."}
}

// place is where the config declares the target.
func (s *subject) place() eval.Place { return eval.Place{File: s.Position.File, Line: s.Position.Line} }

func (s *subject) managesEnv() bool { return s.service.ManagesEnv(s.Target) }

func (s *subject) staged() bool { return s.service.Strategy.For(s.Target).Staged() }

// release names the strategy in a sentence.
func (s *subject) release() string { return "a " + string(s.service.Strategy.Type) + " release" }

// variables returns the variables that the config sets on the target, those of both sides included.
func (s *subject) variables() []config.Variable {
	if !s.managesEnv() {
		return nil
	}
	layer := func(below, above []config.Variable, unset []string) []config.Variable {
		return append(slices.DeleteFunc(slices.Clone(below), func(v config.Variable) bool {
			return slices.Contains(unset, v.Name) || slices.ContainsFunc(above, func(w config.Variable) bool { return w.Name == v.Name })
		}), above...)
	}
	strategy := s.service.Strategy
	sides := slices.Concat(strategy.Env[strategy.Labels[0]], strategy.Env[strategy.Labels[1]])
	return layer(layer(s.service.Env, s.Env, s.Unset), sides, nil)
}

// secretNames returns the names that the target's variables refer to as ${secret:NAME}.
func (s *subject) secretNames() (names []string) {
	for _, v := range s.variables() {
		if v.Reference != nil && v.Reference.Store == config.Secret {
			names = appendNew(names, v.Reference.Name)
		}
	}
	return names
}

// ownedVariables returns the names of the variables that the config sets or unsets on the target.
func (s *subject) ownedVariables() []string {
	return slices.Concat(s.service.Unset, s.Unset, mapped(s.variables(), func(v config.Variable) string { return v.Name }))
}
