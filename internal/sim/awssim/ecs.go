package awssim

import (
	"strings"
	"time"

	"github.com/org/evolve-deploy/internal/sim"
)

// ECSCluster is the one cluster.
const ECSCluster = "platform"

// What ECS does not document. Each names the setting that is off by default.
const (
	// SwitchECSLiveHooks: a deployment reads the service's hooks as it goes, not those that it began with.
	SwitchECSLiveHooks = "ecs-live-hooks"
	// SwitchECSHooksReset: a deployment configuration without a hook list clears the hooks.
	SwitchECSHooksReset = "ecs-hooks-reset"
	// SwitchECSRedeploys: naming the current task definition again starts a deployment.
	SwitchECSRedeploys = "ecs-redeploys"
	// SwitchECSBakeForgotten: a revision that is replaced while it bakes is no place to roll back to.
	SwitchECSBakeForgotten = "ecs-bake-forgotten"
	// SwitchECSLags: a new deployment's record, and a step's weight, show a little late.
	SwitchECSLags = "ecs-lags"
	// SwitchECSStepStage: the pause before a step is reported as PRODUCTION_TRAFFIC_SHIFT.
	SwitchECSStepStage = "ecs-step-stage"
	// SwitchECSReorders: a task definition is read back with its variables in another order.
	SwitchECSReorders = "ecs-reorders"
	// SwitchECSInvalidParameter: a write that the state does not allow is an InvalidParameterException.
	SwitchECSInvalidParameter = "ecs-invalid-parameter"
	// SwitchECSRollingAtRest: the strategy cannot go back to ROLLING during a deployment. The guide says so of the console.
	SwitchECSRollingAtRest = "ecs-rolling-at-rest"
)

var ecsSwitches = []string{
	SwitchECSLiveHooks, SwitchECSHooksReset, SwitchECSRedeploys, SwitchECSBakeForgotten,
	SwitchECSLags, SwitchECSStepStage, SwitchECSReorders, SwitchECSInvalidParameter, SwitchECSRollingAtRest,
}

// ECS's published request rates.
var (
	ecsRegisterQuota   = sim.Quota{Name: "ecs.register", Burst: 20, PerSecond: 1}
	ecsDefinitionQuota = sim.Quota{Name: "ecs.definitions", Burst: 50, PerSecond: 20}
	ecsUpdateQuota     = sim.Quota{Name: "ecs.update", Burst: 50, PerSecond: 5}
	ecsServiceQuota    = sim.Quota{Name: "ecs.services", Burst: 100, PerSecond: 20}
	ecsDeploymentQuota = sim.Quota{Name: "ecs.deployments", Burst: 50, PerSecond: 20}
	ecsRevisionQuota   = sim.Quota{Name: "ecs.revisions", Burst: 50, PerSecond: 20}
	ecsTaskQuota       = sim.Quota{Name: "ecs.tasks", Burst: 100, PerSecond: 20}
	ecsRunQuota        = sim.Quota{Name: "ecs.run", Burst: 100, PerSecond: 40}
)

type ecsState struct {
	cloud    *Cloud
	world    *sim.World
	serial   int
	families map[string][]*ecsDefinition
	services map[string]*ecsService
	tasks    map[string]*ecsTask // by ARN
	tokens   map[string]*ecsTask

	familyLag map[string]time.Duration
}

func (c *Cloud) installECS() {
	c.ecs = ecsState{
		cloud: c, world: c.world, families: map[string][]*ecsDefinition{}, services: map[string]*ecsService{},
		tasks: map[string]*ecsTask{}, tokens: map[string]*ecsTask{}, familyLag: map[string]time.Duration{},
	}
	e := &c.ecs
	ecsRead(c, "DescribeTaskDefinition", ecsDefinitionQuota, e.describeDefinition)
	ecsRead(c, "DescribeServices", ecsServiceQuota, e.describeServices)
	ecsRead(c, "ListServiceDeployments", ecsDeploymentQuota, e.listDeployments)
	ecsRead(c, "DescribeServiceDeployments", ecsDeploymentQuota, e.describeDeployments)
	ecsRead(c, "DescribeServiceRevisions", ecsRevisionQuota, e.describeRevisions)
	ecsRead(c, "ListTasks", ecsTaskQuota, e.listTasks)
	ecsRead(c, "DescribeTasks", ecsTaskQuota, e.describeTasks)
	ecsWrite(c, "RegisterTaskDefinition", ecsRegisterQuota, e.registerDefinition)
	ecsWrite(c, "DeregisterTaskDefinition", ecsRegisterQuota, e.deregisterDefinition)
	ecsWrite(c, "UpdateService", ecsUpdateQuota, e.updateService)
	ecsWrite(c, "ContinueServiceDeployment", sim.Quota{}, e.continueDeployment)
	ecsWrite(c, "StopServiceDeployment", sim.Quota{}, e.stopDeployment)
	ecsWrite(c, "RunTask", ecsRunQuota, e.runTask)
	ecsWrite(c, "StopTask", ecsRunQuota, e.stopTask)
	c.installELB()
}

const ecsPrefix = "AmazonEC2ContainerServiceV20141113."

// ecsInput is a request. Its subject is the service or family that it is about, if it is about one.
type ecsInput interface{ subject() string }

func ecsRead[In ecsInput, Out any](c *Cloud, name string, quota sim.Quota, operation func(In) (Out, error)) {
	handleJSON(c, ecsPrefix+name, func(in In) sim.Call {
		return sim.Call{Op: "ecs." + name, Resource: in.subject(), Quota: quota}
	}, operation)
}

func ecsWrite[In ecsInput, Out any](c *Cloud, name string, quota sim.Quota, operation func(In) (Out, error)) {
	handleJSON(c, ecsPrefix+name, func(in In) sim.Call {
		return sim.Call{Op: "ecs." + name, Resource: in.subject(), Quota: quota, Write: true}
	}, operation)
}

func (e *ecsState) next() int {
	e.serial++
	return e.serial
}

// shortDelay is how long a traffic move or a clean-up takes.
func (e *ecsState) shortDelay() time.Duration { return min(e.world.Rollout/20, 200*time.Millisecond) }

// lagging reports whether a change that was made at a time does not show yet.
func (e *ecsState) lagging(since time.Time) bool {
	return e.world.Switched(SwitchECSLags) && time.Since(since) < 2*time.Second
}

// conflict refuses a write that the resource's state does not allow.
func (e *ecsState) conflict(message string) error {
	if e.world.Switched(SwitchECSInvalidParameter) {
		return ecsInvalid("%s", message)
	}
	return badRequest("ClientException", "%s", message)
}

func ecsInvalid(format string, args ...any) error {
	return badRequest("InvalidParameterException", format, args...)
}

func ecsCheckCluster(cluster string) error {
	if ecsLastPart(cluster) != ECSCluster {
		return badRequest("ClusterNotFoundException", "Cluster not found.")
	}
	return nil
}

// service finds a service by name or ARN, and brings it up to date.
func (e *ecsState) service(cluster, name string) (*ecsService, error) {
	if err := ecsCheckCluster(cluster); err != nil {
		return nil, err
	}
	s, ok := e.services[ecsLastPart(name)]
	if !ok {
		return nil, badRequest("ServiceNotFoundException", "Service not found.")
	}
	s.advance(time.Now())
	return s, nil
}

func ecsLastPart(arn string) string { return arn[strings.LastIndex(arn, "/")+1:] }

// ecsServiceOf names the service in the ARN of one of its deployments or revisions.
func ecsServiceOf(arn string) string {
	if parts := strings.Split(arn, "/"); len(parts) == 4 {
		return parts[2]
	}
	return ""
}

// ecsOnly is the subject of a call about several resources.
func ecsOnly(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return ""
}

type ecsFailure struct {
	ARN    string `json:"arn"`
	Reason string `json:"reason"`
}

// ecsTime is in seconds since the epoch.
type ecsTime float64

func ecsTimeOf(t time.Time) ecsTime { return ecsTime(t.UnixMilli()) / 1000 }
