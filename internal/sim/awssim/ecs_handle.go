package awssim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// ECSService lets a test act on a service behind the API, as Terraform or a person would.
type ECSService struct {
	cloud *Cloud
	name  string
}

// ECSQuirks are ways in which one service misbehaves.
type ECSQuirks struct {
	CannotStart   bool          // no new task starts, whatever its version
	NoCapacity    bool          // RunTask reports a failure and starts nothing
	TaskUnseenFor int           // so many reads miss a new one-off task
	RollbackFails bool          // the old tasks do not all come back
	ReadsLag      time.Duration // for so long, DescribeServices misses an update
	KeepsLastHook bool          // an empty hook list does not clear the hooks
	BusyFamilyFor int           // so many registrations meet another one in the same family
	Pending       int           // so many of a revision's tasks find no capacity
}

// ECSFront is how requests reach a service.
type ECSFront int

// The fronts.
const (
	ECSApplicationBalancer ECSFront = iota
	ECSNetworkBalancer
	ECSServiceConnect // with no load balancer
	ECSExpress        // an Application Load Balancer that Express Mode manages
	ECSNoFront        // a worker
)

// ECS returns a service that Create has made.
func (c *Cloud) ECS(name string) ECSService { return ECSService{c, name} }

func (h ECSService) with(use func(*ecsService)) {
	h.cloud.with(h.name, func(r resource) {
		s := r.(*ecsService)
		s.advance(time.Now())
		use(s)
	})
}

// Misbehave sets the service's quirks.
func (h ECSService) Misbehave(quirks ECSQuirks) { h.with(func(s *ecsService) { s.quirks = quirks }) }

// Declare merges members, given as the API's JSON, into the deployment configuration.
func (h ECSService) Declare(configuration string) {
	var in ecsConfiguration
	if err := json.Unmarshal([]byte(configuration), &in); err != nil {
		panic(fmt.Sprintf("awssim: %v", err))
	}
	h.with(func(s *ecsService) {
		for _, config := range []*ecsConfiguration{&s.config, &s.declared} {
			var err error
			if *config, err = config.merge(in); err != nil {
				panic(fmt.Sprintf("awssim: %v", err))
			}
		}
	})
}

// Configuration returns the deployment configuration as the API's JSON.
func (h ECSService) Configuration() (configuration string) {
	h.with(func(s *ecsService) { configuration = string(ecsJSON(s.config)) })
	return configuration
}

// Scale changes the desired count.
func (h ECSService) Scale(desired int) {
	h.with(func(s *ecsService) {
		s.stop(s.primary, s.primary.running-desired, ECSScaledIn, s.primary.created, time.Now())
		s.desired, s.primary.running = desired, desired
	})
}

// SetController changes the deployment controller.
func (h ECSService) SetController(kind string) { h.with(func(s *ecsService) { s.controller = kind }) }

// SetFront changes how requests reach the service.
func (h ECSService) SetFront(front ECSFront) {
	h.with(func(s *ecsService) {
		if s.front = front; front == ECSNetworkBalancer {
			listener := strings.Replace(ELBListener, "/app/", "/net/", 1)
			s.balancer.advanced.ProductionListenerRule, s.balancer.advanced.TestListenerRule = listener, listener+"0"
		}
	})
}

// AttachVolume has the service give each of its tasks an EBS volume.
func (h ECSService) AttachVolume(name string) {
	volume := ecsLaunchVolume{Name: name}
	volume.EBS.RoleARN, volume.EBS.Size = ecsRole("ecs-volumes"), 20
	h.with(func(s *ecsService) { s.volumes = append(s.volumes, volume) })
}

// EditAdvanced changes the load balancer's advanced configuration.
func (h ECSService) EditAdvanced(edit func(*ECSAdvanced)) {
	h.with(func(s *ecsService) { edit(&s.balancer.advanced) })
}

// EditBase registers a changed base revision and deregisters the last.
func (h ECSService) EditBase(edit func(*ECSDefinition)) {
	h.with(func(s *ecsService) { s.ecs.editBase(s.name, edit) })
}

// Running returns the task definition that serves.
func (h ECSService) Running() (definition ECSDefinition) {
	h.with(func(s *ecsService) { definition = cmp.Or(s.serving(), s.primary).definition.clone() })
	return definition
}

// Subnet returns the subnet of the tasks that serve.
func (h ECSService) Subnet() (subnet string) {
	h.with(func(s *ecsService) { subnet = s.serving().network.VPC.Subnets[0] })
	return subnet
}

// MoveTo changes the subnet, which starts a deployment of the task definition that the service names.
func (h ECSService) MoveTo(subnet string) {
	h.with(func(s *ecsService) {
		s.network.VPC.Subnets = []string{subnet}
		s.deploy(time.Now())
	})
}

// SetWeights sets the production rule's weights for the service's own and its alternate target group.
func (h ECSService) SetWeights(own, alternate int) {
	h.with(func(s *ecsService) {
		s.balancer.production = map[string]int{s.balancer.groups[0]: own, s.balancer.groups[1]: alternate}
	})
}

// Continue lets every pause that is waiting go on.
func (h ECSService) Continue() {
	h.with(func(s *ecsService) {
		d := s.latest()
		for _, pause := range d.waiting() {
			pause.status = "SUCCEEDED"
			d.resume(time.Now())
		}
	})
}

// StartOver makes the service one that Terraform has just created, with an image that cannot start.
func (h ECSService) StartOver(placeholder string) {
	h.with(func(s *ecsService) {
		s.ecs.editBase(s.name, func(d *ECSDefinition) { d.App().Image = placeholder })
		s.definition, s.active, s.deployments = s.base(), nil, nil
		s.deploy(time.Now().Add(-time.Hour))
	})
}
