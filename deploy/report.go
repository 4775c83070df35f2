package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/org/evolve-deploy/deploy/config"
)

// messages are the errors and warnings of a run, a service or a target.
type messages struct {
	mu       sync.Mutex
	errs     []error
	warnings []string
}

func (n *messages) fail(err error) {
	if err == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.errs = append(n.errs, err)
}

func (n *messages) warn(format string, args ...any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if warning := fmt.Sprintf(format, args...); !slices.Contains(n.warnings, warning) { // each poll of a wait may repeat it
		n.warnings = append(n.warnings, warning)
	}
}

func (n *messages) failed() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.errs) > 0
}

// hasErrors reports whether anything has been refused or has failed.
func (r *run) hasErrors() bool {
	return r.failed() || slices.ContainsFunc(r.services, func(s *service) bool {
		return s.failed() || s.has((*target).failed)
	})
}

// Fail adds an error to a result: its refusals as such, the rest as errors.
func (result *Result) Fail(err error) { result.add(err, "", config.Position{}) }

func (result *Result) add(err error, address string, at config.Position) {
	refusals, others := splitRefusals(withPosition(err, at))
	for _, refusal := range refusals {
		refusal.Target = cmp.Or(refusal.Target, address)
		if refusal.HCL != "" && !strings.HasSuffix(refusal.Fix, refusal.HCL) {
			refusal.Fix += "\n\n" + refusal.HCL
		}
		result.Refusals = append(result.Refusals, *refusal)
	}
	for _, other := range others {
		if errors.Is(other, errCancelled) {
			result.Errors = append(result.Errors, errCancelled.Error())
		} else {
			result.Errors = append(result.Errors, about(address, other.Error()))
		}
	}
	switch {
	case len(result.Refusals) > 0:
		result.Outcome, result.ExitCode = Refused, ExitFailed
	case len(result.Errors) > 0:
		result.Outcome, result.ExitCode = Failed, ExitFailed
	}
}

func about(subject, text string) string {
	if subject == "" || strings.HasPrefix(text, subject) {
		return text
	}
	return subject + ": " + text
}

// result gathers what the run has found. Nothing else may be running.
func (r *run) result() *Result {
	result := NewResult(r.Command, r.Config.Environment)
	result.History, result.Hold, result.Blocked, result.Override = r.history, r.hold, r.blocked, r.OverridePolicy
	result.Ships = r.shipments
	if r.From != nil {
		result.Source = r.From.Config.Environment
	}
	collect := func(n *messages, address string, at config.Position) {
		for _, err := range n.errs {
			result.add(err, address, at)
		}
		for _, warning := range n.warnings {
			result.Warnings = append(result.Warnings, about(address, warning))
		}
	}
	result.Notices, result.Warnings = r.notices, append(result.Warnings, r.notices...)
	collect(&r.messages, "", config.Position{})
	for _, s := range r.services {
		collect(&s.messages, "", s.Position)
		result.Smoke = append(result.Smoke, s.smoke...)
		result.Hooks = append(result.Hooks, s.hooks...)
		result.Watch = append(result.Watch, s.watch...)
		for _, t := range s.targets {
			collect(&t.messages, t.Address(), t.Position)
			result.Targets = append(result.Targets, t.summary(r.Command))
		}
	}
	slices.SortStableFunc(result.Watch, func(a, b WatchResult) int { return a.Percent - b.Percent })
	result.Errors, result.Warnings = distinct(result.Errors, identity), distinct(result.Warnings, identity)
	result.Refusals = distinct(result.Refusals, func(f Refusal) string { return f.Target + string(f.Code) + f.Problem })
	r.setOutcome(result)
	r.redact(result)
	result.DryRun = r.DryRun && r.Command.Has(DryRuns)
	if r.Command.Has(KeepsRecord) && !r.DryRun {
		result.Record = r.finalRecord((*target).ending)
	}
	if r.Command == Validate && result.ExitCode == ExitOK {
		result.Config = r.Config
	}
	return result
}

func (t *target) summary(command Command) TargetResult {
	report, state := t.report, t.progress.lastRead
	report.Outcome, report.From = cmp.Or(t.progress.outcome, report.Outcome), t.previousVersion()
	report.Live, report.Incoming = versionOf(state.Live), versionOf(state.Incoming)
	if (report.Outcome == Overtaken || report.Outcome == Stranded) && state.routesNowhere() {
		report.Live = ""
	}
	report.Phase, report.Until, report.URL = state.Phase, state.Until, state.URL
	report.Unanswered = t.unansweredWrites()
	if report.Outcome == Staged {
		report.URL = t.endpoint().URL
	}
	for _, side := range state.Sides {
		report.Sides = append(report.Sides, SideResult{
			Label: side.Revision.Label, Revision: side.Revision.ID, Version: side.Revision.Version,
			Percent: side.Percent, URL: side.Revision.URL, Inactive: side.Inactive,
		})
	}
	for _, names := range []*[]string{&report.Env.Added, &report.Env.Changed, &report.Env.Removed} {
		*names = append([]string{}, *names...) // a list, never null
	}
	if t.snapshot == nil && !command.Has(Offline) {
		report.Outcome = Skipped
	}
	return report
}

// setOutcome derives the run's outcome from its targets'.
func (r *run) setOutcome(result *Result) {
	has := func(outcome Outcome) bool {
		return slices.ContainsFunc(result.Targets, func(t TargetResult) bool { return t.Outcome == outcome })
	}
	switch {
	case has(Stranded), has(Overtaken), result.ExitCode == ExitFailed && r.began:
		result.Outcome, result.ExitCode = Failed, ExitFailed
	case result.ExitCode == ExitFailed:
	case r.Command.Has(ChangesHold) && len(r.history) > 0:
		result.Outcome = Recorded
	case has(Staged):
		result.Outcome = Staged
	case has(Released):
		result.Outcome = Released
	case has(Restarted):
		result.Outcome = Restarted
	case has(Planned):
		result.Outcome = Planned
		if r.Command == Drift || r.Command == Diff && r.DetailedExit {
			result.ExitCode = ExitDifferences
		}
	}
	if r.Command == Drift && result.ExitCode == ExitDifferences {
		*result.Drift = true
		for _, t := range result.Targets {
			if len(t.Drifted) > 0 {
				result.Addresses = append(result.Addresses, t.Address)
			}
		}
	}
}

// redact takes secrets out of every text that may quote a cloud, a hook or an application.
func (r *run) redact(result *Result) {
	clean := func(texts ...*string) {
		for _, text := range texts {
			*text = r.Redactor.Redact(*text)
		}
	}
	cleanAll := func(lists ...[]string) {
		for _, list := range lists {
			for i := range list {
				clean(&list[i])
			}
		}
	}
	cleanAll(result.Errors, result.Warnings)
	for i := range result.Refusals {
		clean(&result.Refusals[i].Problem)
	}
	for i := range result.Watch {
		clean(&result.Watch[i].Reason)
	}
	for _, hooks := range [][]HookResult{result.Smoke, result.Hooks} {
		for i := range hooks {
			clean(&hooks[i].Name, &hooks[i].URL, &hooks[i].Error, &hooks[i].Output)
		}
	}
	for i := range result.Targets {
		t := &result.Targets[i]
		t.Logs, t.Fields, t.Remedies = slices.Clone(t.Logs), slices.Clone(t.Fields), slices.Clone(t.Remedies)
		clean(&t.Detail)
		cleanAll(t.Logs, t.Remedies)
		for j := range t.Fields {
			clean(&t.Fields[j].From, &t.Fields[j].To)
		}
	}
}

func identity(text string) string { return text }

func distinct[T any](items []T, key func(T) string) []T {
	seen := map[string]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[key(item)]
		seen[key(item)] = true
		return repeated
	})
}

// versionName is a version for a message.
func versionName(version string) string { return cmp.Or(version, "an unknown version") }
