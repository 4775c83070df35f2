package awssim

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/org/evolve-deploy/internal/sim"
)

// The statuses of a service deployment.
const (
	ecsInProgress     = "IN_PROGRESS"
	ecsSuccessful     = "SUCCESSFUL"
	ecsStopped        = "STOPPED"
	ecsRollingBack    = "ROLLBACK_IN_PROGRESS"
	ecsRolledBack     = "ROLLBACK_SUCCESSFUL"
	ecsRollbackFailed = "ROLLBACK_FAILED"
	ecsRollbackSent   = "ROLLBACK_REQUESTED"
)

// The stages of a deployment that shifts traffic.
const (
	ecsPreScaleUp     = "PRE_SCALE_UP"
	ecsScaleUp        = "SCALE_UP"
	ecsPostScaleUp    = "POST_SCALE_UP"
	ecsTestShift      = "TEST_TRAFFIC_SHIFT"
	ecsPostTestShift  = "POST_TEST_TRAFFIC_SHIFT"
	ecsPreProduction  = "PRE_PRODUCTION_TRAFFIC_SHIFT"
	ecsProduction     = "PRODUCTION_TRAFFIC_SHIFT"
	ecsPostProduction = "POST_PRODUCTION_TRAFFIC_SHIFT"
	ecsBake           = "BAKE_TIME"
	ecsCleanUp        = "CLEAN_UP"
)

// ecsRevision is a service revision, which DescribeServices shows as an entry of deployments.
type ecsRevision struct {
	number     string
	definition *ecsDefinition
	network    ecsNetwork
	group      string // the target group that its tasks join
	version    string
	digests    map[string]string // by container
	created    time.Time

	state   string // IN_PROGRESS, COMPLETED or FAILED
	running int
	failed  int
	crashes int // how many recordCrashes has seen
}

// ecsDeployment is a service deployment.
type ecsDeployment struct {
	arn     string
	target  *ecsRevision
	sources []*ecsRevision
	origin  *ecsRevision // what served when it began, if anything
	config  ecsConfiguration
	byHand  bool // whoever started it continues its pauses at once
	rolled  bool // its tasks have started, under the rolling strategy

	ignoresAlarms bool // one was firing when it began

	status, reason, stage string
	created, updated      time.Time
	due                   time.Time // when it next moves by itself; zero is never
	pauses                []*ecsPause
	share                 int
	earlierShare          int
	shifted               time.Time
}

type ecsPause struct {
	id, status, onTimeout string
	expires               time.Time
}

func (d *ecsDeployment) finished() bool {
	return d.status == ecsSuccessful || d.status == ecsStopped || d.status == ecsRolledBack || d.status == ecsRollbackFailed
}

func (d *ecsDeployment) watchesAlarms() bool { return d.config.Alarms.enabled() && !d.ignoresAlarms }

// stageDelay is what ECS adds to each stage that changes a Network Load Balancer.
func (s *ecsService) stageDelay(d *ecsDeployment) time.Duration {
	if s.front == ECSNetworkBalancer && d.config.Strategy != ecsRolling {
		return 10 * time.Minute
	}
	return 0
}

func (d *ecsDeployment) waiting() []*ecsPause {
	return slices.DeleteFunc(slices.Clone(d.pauses), func(p *ecsPause) bool { return p.status != "AWAITING_ACTION" })
}

// deploy starts a deployment of the service as it is now declared.
func (s *ecsService) deploy(now time.Time) *ecsDeployment {
	if old := s.latest(); old != nil && !old.finished() {
		s.replace(old, now)
	}
	d := &ecsDeployment{
		arn:     s.arnOf("service-deployment", fmt.Sprintf("d%d", s.ecs.next())),
		sources: slices.Clone(s.active), origin: s.serving(), config: s.config,
		status: ecsInProgress, created: now, updated: now, ignoresAlarms: s.alarmFires,
	}
	d.target = s.newRevision(now)
	s.active, s.primary = append(s.active, d.target), d.target
	s.deployments = append(s.deployments, d)
	if d.config.Strategy == ecsRolling {
		d.due = now.Add(s.ecs.world.Rollout)
		return d
	}
	if d.origin != nil {
		d.target.group = s.balancer.other(d.origin.group)
	}
	for _, r := range d.sources {
		if r != d.origin {
			r.running = 0
		}
	}
	s.enter(d, ecsPreScaleUp, now)
	return d
}

// replace ends a deployment that a newer one has overtaken.
func (s *ecsService) replace(d *ecsDeployment, now time.Time) {
	switch {
	case d.status == ecsInProgress && d.share == 100:
		if !s.ecs.world.Switched(SwitchECSBakeForgotten) {
			d.target.state = "COMPLETED"
		}
	case d.origin != nil:
		s.balancer.point(d.origin.group)
	}
	d.status, d.reason, d.updated, d.due, d.pauses = ecsStopped, "Replaced by a newer deployment.", now, time.Time{}, nil
}

// advance plays out whatever has fallen due.
func (s *ecsService) advance(now time.Time) {
	defer s.recordCrashes()
	for d := s.latest(); d != nil && !d.due.IsZero() && !d.due.After(now); {
		at := d.due
		d.due, d.updated = time.Time{}, at
		switch {
		case d.status == ecsRollbackSent:
			s.beginRollback(d, at)
		case d.status == ecsRollingBack && s.quirks.RollbackFails:
			d.status, d.reason = ecsRollbackFailed, "The service could not be stabilized during the rollback."
		case d.status == ecsRollingBack:
			s.settle(d, s.primary, ecsRolledBack)
		case len(d.waiting()) > 0:
			s.expire(d, at)
		case d.config.Strategy != ecsRolling:
			s.leave(d, at)
		default:
			s.roll(d, at)
		}
	}
}

// enter begins a stage.
func (s *ecsService) enter(d *ecsDeployment, stage string, now time.Time) {
	d.stage, d.updated, d.due, d.pauses = stage, now, now, nil
	switch stage {
	case ecsPreScaleUp:
		d.due = now.Add(s.stageDelay(d))
	case ecsScaleUp:
		d.due = now.Add(s.ecs.world.Rollout)
	case ecsTestShift:
		s.balancer.test, d.due = map[string]int{d.target.group: 100}, now.Add(s.stageDelay(d))
	case ecsProduction:
		d.due = now.Add(s.ecs.shortDelay() + s.stageDelay(d))
	case ecsBake:
		d.due = now.Add(ecsMinutes(d.config.BakeTimeInMinutes))
	case ecsCleanUp:
		d.due = now.Add(s.ecs.shortDelay())
	}
	hooks := d.config.LifecycleHooks
	if s.ecs.world.Switched(SwitchECSLiveHooks) {
		hooks = s.config.LifecycleHooks
	}
	for _, hook := range hooks {
		if hook.TargetType == "PAUSE" && slices.Contains(hook.LifecycleStages, stage) && !d.byHand {
			timeout := hook.timeout()
			d.pauses = append(d.pauses, &ecsPause{
				id: fmt.Sprintf("ecs-pause-%d", s.ecs.next()), status: "AWAITING_ACTION",
				onTimeout: timeout.Action, expires: now.Add(ecsMinutes(&timeout.TimeoutInMinutes)),
			})
		}
	}
	d.resume(d.due)
}

// resume lets the stage end at a time, unless a pause still holds it.
func (d *ecsDeployment) resume(at time.Time) {
	d.due = at
	for i, pause := range d.waiting() {
		if i == 0 || pause.expires.Before(d.due) {
			d.due = pause.expires
		}
	}
}

func (s *ecsService) expire(d *ecsDeployment, now time.Time) {
	for _, pause := range d.waiting() {
		if pause.expires.After(now) {
			continue
		}
		if pause.status = "TIMED_OUT"; pause.onTimeout == "ROLLBACK" {
			s.rollBack(d, "Service deployment rolled back because a pause lifecycle hook timed out.", now)
			return
		}
	}
	d.resume(now)
}

// leave ends a stage and begins the next.
func (s *ecsService) leave(d *ecsDeployment, now time.Time) {
	switch d.stage {
	case ecsPreScaleUp:
		s.enter(d, ecsScaleUp, now)
	case ecsScaleUp:
		if s.launch(d, now) {
			s.enter(d, ecsPostScaleUp, now)
		}
	case ecsPostScaleUp:
		s.enter(d, ecsTestShift, now)
	case ecsTestShift:
		s.enter(d, ecsPostTestShift, now)
	case ecsPostTestShift:
		s.enter(d, ecsPreProduction, now)
	case ecsPreProduction:
		s.enter(d, ecsProduction, now)
	case ecsProduction:
		s.shift(d, now)
	case ecsStepBake:
		s.enter(d, ecsPreProduction, now)
	case ecsPostProduction:
		s.enter(d, ecsBake, now)
	case ecsBake:
		s.enter(d, ecsCleanUp, now)
	case ecsCleanUp:
		s.settle(d, d.target, ecsSuccessful)
	}
}

// ecsStepBake is the wait after a step, which ECS reports as part of the shift.
const ecsStepBake = "STEP_BAKE"

func (s *ecsService) shift(d *ecsDeployment, now time.Time) {
	d.earlierShare, d.shifted, d.share = d.share, now, 100
	var wait time.Duration
	switch c := d.config; {
	case d.byHand:
	case c.Strategy == ecsCanary && d.earlierShare == 0:
		d.share, wait = int(math.Ceil(c.CanaryConfiguration.CanaryPercent)), ecsMinutes(&c.CanaryConfiguration.CanaryBakeTimeInMinutes)
	case c.Strategy == ecsLinear:
		d.share, wait = min(100, d.earlierShare+int(c.LinearConfiguration.StepPercent)), ecsMinutes(&c.LinearConfiguration.StepBakeTimeInMinutes)
	}
	s.balancer.production = map[string]int{d.target.group: d.share, s.balancer.other(d.target.group): 100 - d.share}
	if d.share == 100 {
		s.enter(d, ecsPostProduction, now)
		return
	}
	d.stage, d.due = ecsStepBake, now.Add(wait)
}

// launch starts the target's tasks and reports whether they run.
func (s *ecsService) launch(d *ecsDeployment, now time.Time) bool {
	if d.target.version != sim.Crash && d.target.version != "" && !s.quirks.CannotStart && !s.ecs.world.FailsToStart(s.name) || s.desired == 0 {
		d.target.running = s.desired
		return true
	}
	const threshold = 3
	for range threshold {
		s.ecs.crash(s, d.target, now)
	}
	d.target.failed = threshold
	breaker := d.config.DeploymentCircuitBreaker
	if !breaker.Enable {
		return false
	}
	d.target.state = "FAILED"
	if breaker.Rollback && s.fallback(d) != nil {
		s.rollBack(d, "Service deployment rolled back because the circuit breaker threshold was exceeded.", now)
	} else {
		d.status, d.reason = ecsStopped, "Service deployment failed because the circuit breaker threshold was exceeded."
	}
	return false
}

// fallback is where a rollback goes: the last revision that completed.
func (s *ecsService) fallback(d *ecsDeployment) *ecsRevision {
	for _, r := range slices.Backward(d.sources) {
		if r.state == "COMPLETED" {
			return r
		}
	}
	return nil
}

func (s *ecsService) rollBack(d *ecsDeployment, reason string, now time.Time) {
	d.status, d.reason, d.updated, d.due = ecsRollbackSent, reason, now, now.Add(s.ecs.shortDelay())
	for _, pause := range d.waiting() {
		pause.status = "FAILED"
	}
}

func (s *ecsService) beginRollback(d *ecsDeployment, now time.Time) {
	d.target.state = "FAILED"
	back := s.fallback(d)
	if back == nil {
		d.status = ecsStopped
		return
	}
	if !slices.Contains(s.active, back) {
		s.active = slices.Insert(s.active, 0, back)
	}
	s.primary, s.definition, s.network = back, back.definition, back.network
	back.state, back.running = ecsInProgress, s.desired
	d.target.running, d.share = 0, 0
	s.balancer.point(back.group)
	d.status, d.due = ecsRollingBack, now.Add(s.ecs.shortDelay()+2*s.stageDelay(d)) // production traffic, then test traffic
}

// settle ends a deployment with one revision left.
func (s *ecsService) settle(d *ecsDeployment, left *ecsRevision, status string) {
	for _, r := range s.active {
		if r != left {
			s.stop(r, r.running, ECSScaledIn, r.created, d.updated)
		}
		r.running = 0
	}
	left.state, left.running = "COMPLETED", s.desired
	s.active, d.status = []*ecsRevision{left}, status
}

func ecsMinutes(n *int) time.Duration {
	if n == nil {
		return 0
	}
	return time.Duration(*n) * time.Minute
}
