package deploy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/memo"
)

// Run carries out a request. When ctx ends, it undoes what is under way and then returns.
func Run(ctx context.Context, request Request) *Result {
	r := newRun(request)
	ctx = withReadLimit(ctx, r.Timeout)
	r.warnings = slices.Clone(r.Config.Warnings)
	r.checkVars()
	r.checkReasons()
	if r.DryRun {
		r.fail(r.Command.CheckDryRun())
	}
	r.selectServices()
	command := r.Command.info()
	if command.plan == nil && !r.hasErrors() {
		r.fail(fmt.Errorf("%q is not a command", r.Command))
	}
	if !r.hasErrors() {
		command.plan(r, ctx)
		r.checkPolicy(ctx)
		if r.DryRun {
			r.reportDryRun()
		} else if r.writes && r.mayBegin(ctx) {
			r.execute(ctx, command.execute)
		}
	}
	return r.result()
}

// run is a Request under way.
type run struct {
	Request
	givenTimeout time.Duration // Request.Timeout before its default
	messages
	writes    bool       // it may change the cloud
	services  []*service // those in the run, in the config's order
	byName    map[string]*service
	byAddress map[string]*target
	groups    []*group // the order of the release
	notices   []string // the warnings that lead the report

	parameters memo.Map[string, string]
	secrets    memo.Map[string, Secret]
	outside    memo.Map[string, Endpoint] // of services that are not in the run
	public     map[string]bool            // the config's own words, which are no secret

	schedule schedule
	alarms   *alarms // nil if no watch has any

	eventMu   sync.Mutex
	lastEvent map[string]Event
	history   []PastRun  // what the command history found, or the run that hold or unhold added
	shipments []Shipment // what diff found
	hold      *PastRun   // the one in force, if it was read
	blocked   []Refusal  // the policy's, which diff only shows or the run overrides
	began     bool       // the plan passed, and hooks or writes may have followed
}

// service is a config's service in a run. Its Version is the one wanted.
type service struct {
	config.Service
	wantedVersion
	messages
	targets []*target

	label string // the side that it goes to
	// stagedDependsOn says that a staged service depends on it, directly or not.
	stagedDependsOn bool
	// rolledBack says that a killed rollback had already taken one of its targets back.
	rolledBack bool

	// The executor writes the rest.
	finished     bool // its after hooks have run, whether or not they passed
	smoke, hooks []HookResult
	watch        []WatchResult
	counts       map[string]*series // of watch.metrics, by name
}

// target is a config's target in a run. Planning fills in its findings and then its plan.
// The executor reads those, and writes its progress. Nothing decides from the report.
type target struct {
	config.Target
	messages
	service  *service
	driver   Target
	source   Source
	snapshot Snapshot // nil if it could not be read
	env      resolvedEnv
	silence  silence

	findings
	plan     plan
	progress progress
	report   TargetResult
}

func newRun(request Request) *run {
	request.Redactor = cmp.Or(request.Redactor, &Redactor{})
	givenTimeout := request.Timeout
	request.Timeout = cmp.Or(request.Timeout, DefaultTimeout)
	request.Grace = cmp.Or(request.Grace, request.Timeout)
	return &run{Request: request, givenTimeout: givenTimeout, writes: request.Command.Has(Writes) && !request.DryRun, lastEvent: map[string]Event{}}
}

// mayBegin reports whether the plan has passed and has something to do. A stage always has: its record binds the promote.
func (r *run) mayBegin(ctx context.Context) bool {
	if ctx.Err() != nil && !r.hasErrors() && !r.Command.Has(undoes) {
		r.fail(errCancelled)
	}
	if r.hasErrors() && !r.Command.Has(bestEffort) {
		return false
	}
	return r.hasSteps() || r.Command == Stage
}

func (r *run) hasSteps() bool {
	return slices.ContainsFunc(r.targets(), func(t *target) bool { return t.plan.steps != 0 })
}

// selectServices settles which services are in the run, and the version of each.
func (r *run) selectServices() {
	var names []string
	for _, s := range r.Config.Services {
		names = append(names, s.Name)
	}
	known, only := setOf(names), setOf(r.Only)
	checkNames := func(flag string, given []string) {
		for _, name := range filter(given, func(name string) bool { return !known[name] }) {
			r.fail(&Refusal{
				Code:    ConfigInvalid,
				Problem: fmt.Sprintf("%s names %q, which is not a service in %s", flag, name, r.Config.File),
				Fix:     "Use one of: " + strings.Join(names, ", ") + ".",
			})
		}
	}
	checkNames("--only", r.Only)
	checkNames("--set", slices.Sorted(maps.Keys(r.Set)))

	var services []*service
	var unused []string
	for _, declared := range r.Config.Services {
		version, set := r.Set[declared.Name]
		if len(only) > 0 && !only[declared.Name] {
			if set {
				unused = append(unused, declared.Name)
			}
			continue
		}
		s := r.newService(declared)
		if set {
			if config.CheckVersion(version) != nil {
				r.fail(&Refusal{Code: ConfigInvalid, Problem: fmt.Sprintf("--set %s: %.140q is not a version", declared.Name, version), Fix: config.VersionRule})
			}
			s.want(version)
		}
		services = append(services, s)
	}
	r.setServices(services)
	if len(unused) > 0 {
		r.warn("--only leaves out %s, so --set does nothing there.", strings.Join(unused, ", "))
	}
}

func (r *run) setServices(services []*service) {
	r.services, r.byName, r.byAddress = services, map[string]*service{}, map[string]*target{}
	for _, s := range services {
		r.byName[s.Name] = s
		for _, t := range s.targets {
			r.byAddress[t.Address()] = t
		}
	}
}

func (r *run) newService(declared config.Service) *service {
	s := &service{Service: declared}
	s.want(declared.Version)
	s.configured = s.Version
	for _, t := range s.Targets {
		s.targets = append(s.targets, &target{
			Target: t, service: s,
			findings: findings{entry: r.Baseline[t.Address()]},
			progress: progress{taskTurn: make(chan struct{}, 1)},
			report:   TargetResult{Address: t.Address(), Service: s.Name, Strategy: string(s.Strategy.Type), Outcome: Unchanged},
		})
	}
	return s
}

func (r *run) targets() []*target { return targetsOf(r.services) }

func targetsOf(services []*service) []*target {
	var targets []*target
	for _, s := range services {
		targets = append(targets, s.targets...)
	}
	return targets
}

func (r *run) timeout(s *service) time.Duration {
	return cmp.Or(time.Duration(s.Strategy.Timeout), r.Timeout)
}

// rolloutTimeout bounds a wait on a target's rollout. Only the default allows for the platform's own delay.
func (r *run) rolloutTimeout(t *target) time.Duration {
	return cmp.Or(time.Duration(t.service.Strategy.Timeout), r.givenTimeout, DefaultTimeout+t.state.Delay)
}

// has reports whether one of the service's targets passes a test.
func (s *service) has(test func(*target) bool) bool { return slices.ContainsFunc(s.targets, test) }

func (s *service) hasWork() bool { return s.has((*target).hasWork) }

func (t *target) hasWork() bool { return t.plan.hasWork() }

// doing is the test for a target whose plan has a step.
func doing(s step) func(*target) bool {
	return func(t *target) bool { return t.plan.does(s) }
}

// stages reports whether the target's new version waits beside the live one first.
func (t *target) stages() bool { return t.plan.does(stepShift) && t.canStage() }

func versionOf(revision *Revision) string {
	if revision == nil {
		return ""
	}
	return revision.Version
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func setOf(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
}
