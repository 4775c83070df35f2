package awssim

import (
	"fmt"
	"slices"
	"time"

	"github.com/org/evolve-deploy/internal/sim"
)

type ecsService struct {
	ecs        *ecsState
	name       string
	controller string
	desired    int
	definition *ecsDefinition
	network    ecsNetwork
	config     ecsConfiguration
	declared   ecsConfiguration // as Terraform left it
	balancer   *elbBalancer
	front      ECSFront
	volumes    []ecsLaunchVolume
	alarmFires bool

	primary     *ecsRevision
	active      []*ecsRevision // oldest first
	revisions   map[string]*ecsRevision
	deployments []*ecsDeployment // oldest first
	started     []*ecsTask

	quirks     ECSQuirks
	stale      ecsServiceView // from before the last update
	staleUntil time.Time
}

type ecsNetwork struct {
	VPC struct {
		Subnets        []string `json:"subnets"`
		SecurityGroups []string `json:"securityGroups"`
		AssignPublicIP string   `json:"assignPublicIp"`
	} `json:"awsvpcConfiguration"`
}

// ecsLaunchVolume is how a service or a task configures a volume at launch.
type ecsLaunchVolume struct {
	Name string `json:"name"`
	EBS  struct {
		RoleARN string `json:"roleArn"`
		Size    int    `json:"sizeInGiB"`
	} `json:"managedEBSVolume"`
}

func (s *ecsService) arn() string { return arnOf("ecs", "service/"+ECSCluster+"/"+s.name) }

func (s *ecsService) arnOf(kind, id string) string {
	return arnOf("ecs", kind+"/"+ECSCluster+"/"+s.name+"/"+id)
}

func (s *ecsService) latest() *ecsDeployment {
	if len(s.deployments) == 0 {
		return nil
	}
	return s.deployments[len(s.deployments)-1]
}

func (s *ecsService) newRevision(now time.Time) *ecsRevision {
	r := &ecsRevision{
		number: fmt.Sprintf("%019d", s.ecs.next()), definition: s.definition, network: s.network,
		group: s.balancer.busiest(), digests: map[string]string{}, created: now, state: ecsInProgress,
	}
	for _, c := range s.definition.Containers {
		r.version, r.digests[c.Name], _ = s.ecs.world.Resolve(c.Image)
	}
	s.revisions[r.number] = r
	return r
}

// in returns the revision whose tasks answer in a target group.
func (s *ecsService) in(group string) *ecsRevision {
	for _, r := range slices.Backward(s.active) {
		if r.group == group && r.running > 0 {
			return r
		}
	}
	return nil
}

// serving returns the revision with the most production traffic that a deployment could go back to.
func (s *ecsService) serving() *ecsRevision {
	if r := s.in(s.balancer.busiest()); r != nil {
		return r
	}
	return s.in(s.balancer.other(s.balancer.busiest()))
}

type ecsDescribeServices struct {
	Cluster  string   `json:"cluster"`
	Services []string `json:"services"`
	Include  []string `json:"include"`
}

func (in ecsDescribeServices) subject() string { return ecsOnly(in.Services) }

type ecsServicesReply struct {
	Services []ecsServiceView `json:"services"`
	Failures []ecsFailure     `json:"failures"`
}

func (e *ecsState) describeServices(in ecsDescribeServices) (ecsServicesReply, error) {
	reply := ecsServicesReply{[]ecsServiceView{}, []ecsFailure{}}
	if len(in.Services) == 0 || len(in.Services) > 10 {
		return reply, ecsInvalid("services must name from 1 to 10 services.")
	}
	if err := ecsCheckCluster(in.Cluster); err != nil {
		return reply, err
	}
	for _, name := range slices.Backward(in.Services) { // no order is promised
		if s, err := e.service(in.Cluster, name); err == nil {
			reply.Services = append(reply.Services, s.laggingView())
		} else {
			reply.Failures = append(reply.Failures, ecsFailure{arnOf("ecs", "service/"+name), "MISSING"})
		}
	}
	return reply, nil
}

// ecsUpdateService has only what a release may send: any other member is Terraform's.
type ecsUpdateService struct {
	Cluster                 string            `json:"cluster"`
	Service                 string            `json:"service"`
	TaskDefinition          string            `json:"taskDefinition"`
	ForceNewDeployment      bool              `json:"forceNewDeployment"`
	DeploymentConfiguration *ecsConfiguration `json:"deploymentConfiguration"`
}

func (in ecsUpdateService) subject() string { return ecsLastPart(in.Service) }

type ecsServiceReply struct {
	Service ecsServiceView `json:"service"`
}

func (e *ecsState) updateService(in ecsUpdateService) (ecsServiceReply, error) {
	s, err := e.service(in.Cluster, in.Service)
	if err != nil {
		return ecsServiceReply{}, err
	}
	definition, config := s.definition, s.config
	if in.TaskDefinition != "" {
		if definition, err = e.runnable(in.TaskDefinition); err != nil {
			return ecsServiceReply{}, err
		}
	}
	if in.DeploymentConfiguration != nil {
		if config, err = s.configure(*in.DeploymentConfiguration); err != nil {
			return ecsServiceReply{}, err
		}
	}
	deploys := definition != s.definition || in.ForceNewDeployment || in.TaskDefinition != "" && e.world.Switched(SwitchECSRedeploys)
	s.stale, s.staleUntil = s.view(), time.Now().Add(s.quirks.ReadsLag)
	s.definition, s.config = definition, config
	if deploys {
		s.deploy(time.Now())
	}
	return ecsServiceReply{s.view()}, nil
}

func (s *ecsService) configure(in ecsConfiguration) (ecsConfiguration, error) {
	switch {
	case in.LifecycleHooks == nil && s.ecs.world.Switched(SwitchECSHooksReset):
		in.LifecycleHooks = []ecsHook{}
	case len(in.LifecycleHooks) == 0 && s.quirks.KeepsLastHook:
		in.LifecycleHooks = nil
	}
	config, err := s.config.merge(in)
	backToRolling := config.Strategy == ecsRolling && s.config.Strategy != ecsRolling
	switch {
	case err != nil:
	case s.front == ECSExpress:
		err = ecsInvalid("The deployment configuration of an Express Mode service cannot be updated.")
	case config.Strategy != ecsRolling && s.balancer.advanced.AlternateTargetGroupARN == "":
		err = ecsInvalid("advancedConfiguration is required for the %s strategy.", config.Strategy)
	case backToRolling && !s.latest().finished() && s.ecs.world.Switched(SwitchECSRollingAtRest):
		err = s.ecs.conflict("The strategy cannot be changed to ROLLING while a deployment is ongoing.")
	}
	return config, err
}

type ecsServiceView struct {
	ARN                     string            `json:"serviceArn"`
	Name                    string            `json:"serviceName"`
	ClusterARN              string            `json:"clusterArn"`
	Status                  string            `json:"status"`
	TaskDefinition          string            `json:"taskDefinition"`
	DesiredCount            int               `json:"desiredCount"`
	RunningCount            int               `json:"runningCount"`
	PendingCount            int               `json:"pendingCount"`
	ManagedBy               string            `json:"resourceManagementType"`
	CreatedAt               ecsTime           `json:"createdAt"`
	Events                  []struct{}        `json:"events"`
	PlacementConstraints    []struct{}        `json:"placementConstraints"`
	PlacementStrategy       []struct{}        `json:"placementStrategy"`
	Registries              []struct{}        `json:"serviceRegistries"`
	LaunchType              string            `json:"launchType"`
	PlatformVersion         string            `json:"platformVersion"`
	SchedulingStrategy      string            `json:"schedulingStrategy"`
	PropagateTags           string            `json:"propagateTags"`
	Rebalancing             string            `json:"availabilityZoneRebalancing"`
	Controller              map[string]string `json:"deploymentController"`
	Network                 ecsNetwork        `json:"networkConfiguration"`
	LoadBalancers           []ecsLoadBalancer `json:"loadBalancers"`
	DeploymentConfiguration ecsConfiguration  `json:"deploymentConfiguration"`
	Deployments             []ecsEntry        `json:"deployments"`
	CurrentDeployment       string            `json:"currentServiceDeployment,omitempty"`
}

type ecsLoadBalancer struct {
	TargetGroupARN string       `json:"targetGroupArn"`
	ContainerName  string       `json:"containerName"`
	ContainerPort  int          `json:"containerPort"`
	Advanced       *ECSAdvanced `json:"advancedConfiguration,omitempty"`
}

// ECSAdvanced is what ECS needs to shift a load balancer's traffic.
type ECSAdvanced struct {
	AlternateTargetGroupARN string `json:"alternateTargetGroupArn,omitempty"`
	ProductionListenerRule  string `json:"productionListenerRule,omitempty"`
	TestListenerRule        string `json:"testListenerRule,omitempty"`
	RoleARN                 string `json:"roleArn,omitempty"`
}

type ecsEntry struct {
	ID              string     `json:"id"`
	Status          string     `json:"status"`
	TaskDefinition  string     `json:"taskDefinition"`
	DesiredCount    int        `json:"desiredCount"`
	RunningCount    int        `json:"runningCount"`
	FailedTasks     int        `json:"failedTasks"`
	RolloutState    string     `json:"rolloutState"`
	Reason          string     `json:"rolloutStateReason,omitempty"`
	PlatformVersion string     `json:"platformVersion"`
	Network         ecsNetwork `json:"networkConfiguration"`
	CreatedAt       ecsTime    `json:"createdAt"`
	PendingCount    int        `json:"pendingCount"`
	LaunchType      string     `json:"launchType"`

	Volumes        []ecsLaunchVolume  `json:"volumeConfigurations,omitempty"`
	ServiceConnect *ecsServiceConnect `json:"serviceConnectConfiguration,omitempty"`
}

type ecsServiceConnect struct {
	Enabled   bool   `json:"enabled"`
	Namespace string `json:"namespace"`
}

const ecsPort = 8080

func (s *ecsService) laggingView() ecsServiceView {
	if time.Now().Before(s.staleUntil) {
		return s.stale
	}
	return s.view()
}

func (s *ecsService) view() ecsServiceView {
	view := ecsServiceView{
		ARN: s.arn(), Name: s.name, ClusterARN: arnOf("ecs", "cluster/"+ECSCluster), Status: "ACTIVE",
		TaskDefinition: s.definition.arn(), DesiredCount: s.desired, LaunchType: "FARGATE", PlatformVersion: "LATEST",
		SchedulingStrategy: "REPLICA", PropagateTags: "NONE", Rebalancing: "ENABLED",
		Controller: map[string]string{"type": s.controller}, Network: s.network, DeploymentConfiguration: s.config,
		LoadBalancers: []ecsLoadBalancer{{TargetGroupARN: s.balancer.groups[0], ContainerName: s.name, ContainerPort: ecsPort}},
		Deployments:   []ecsEntry{},
		ManagedBy:     "CUSTOMER", CreatedAt: ecsTimeOf(s.deployments[0].created),
		Events: []struct{}{}, PlacementConstraints: []struct{}{}, PlacementStrategy: []struct{}{}, Registries: []struct{}{},
	}
	if s.balancer.advanced != (ECSAdvanced{}) {
		view.LoadBalancers[0].Advanced = &s.balancer.advanced
	}
	switch s.front {
	case ECSServiceConnect, ECSNoFront:
		view.LoadBalancers = []ecsLoadBalancer{}
	case ECSExpress:
		view.ManagedBy = "ECS"
	}
	if s.controller != "ECS" {
		return view // it has task sets instead
	}
	for _, r := range slices.Backward(s.active) {
		entry := s.entry(r)
		view.RunningCount, view.PendingCount = view.RunningCount+entry.RunningCount, view.PendingCount+entry.PendingCount
		view.Deployments = append(view.Deployments, entry)
	}
	for _, d := range s.visibleDeployments() {
		view.CurrentDeployment = d.arn
	}
	return view
}

func (s *ecsService) entry(r *ecsRevision) ecsEntry {
	entry := ecsEntry{
		ID: "ecs-svc/" + r.number, Status: "ACTIVE", TaskDefinition: r.definition.arn(), DesiredCount: s.desired,
		RunningCount: r.running - s.pending(r), PendingCount: s.pending(r), FailedTasks: r.failed, RolloutState: r.state, PlatformVersion: "1.4.0",
		Network: r.network, CreatedAt: ecsTimeOf(r.created), LaunchType: "FARGATE", Volumes: s.volumes,
	}
	if r == s.primary {
		entry.Status = "PRIMARY"
	}
	if s.front == ECSServiceConnect {
		entry.ServiceConnect = &ecsServiceConnect{true, ECSCluster}
	}
	switch {
	case r.state == ecsInProgress:
		entry.Reason = "ECS deployment " + entry.ID + " in progress."
	case r.state == "COMPLETED":
		entry.Reason = "ECS deployment " + entry.ID + " completed."
	case r.failed > 0:
		entry.Reason = "ECS deployment circuit breaker: tasks failed to start."
	}
	return entry
}

// request is what a revision's task is asked.
func (s *ecsService) request(r *ecsRevision, production bool) sim.Request {
	return sim.Request{Resource: s.name, Revision: r.number, Version: r.version, Production: production}
}
