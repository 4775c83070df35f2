package awssim

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/org/evolve-deploy/internal/sim"
)

// ecsTask is a one-off task, or a service's task that has stopped.
type ecsTask struct {
	arn        string
	service    *ecsService
	definition *ecsDefinition
	startedBy  string
	version    string
	request    []byte // of a one-off task
	created    time.Time
	ran        bool // it was RUNNING from created until ends
	ends       time.Time
	unseen     int // how many reads still miss it

	stopCode, reason string
	exit             *int // the application's; nil if it never ran
	sidecarExit      *int // nil for the opposite of the application's
}

func (t *ecsTask) stopped() bool { return !time.Now().Before(t.ends) }

// newTask starts a task that ends at a time, as its version would.
func (e *ecsState) newTask(s *ecsService, definition *ecsDefinition, startedBy string, ends time.Time) *ecsTask {
	id := fmt.Sprintf("%032x", e.next())
	t := &ecsTask{
		arn: arnOf("ecs", "task/"+ECSCluster+"/"+id), service: s, definition: definition, startedBy: startedBy,
		created: time.Now(), ends: ends, stopCode: "EssentialContainerExited", reason: "Essential container in task exited", exit: new(0),
	}
	t.version, _, _ = e.world.Resolve(definition.App().Image)
	lines := []string{"starting " + t.version}
	switch {
	case t.version == "" || s.quirks.CannotStart:
		t.stopCode, t.reason, t.exit, lines = "TaskFailedToStart", "CannotPullContainerError: pull image manifest has been retried 1 time(s)", nil, nil
	case t.version == sim.Crash || t.version == sim.Broken:
		t.exit, lines = new(1), append(lines, sim.CrashLog)
	}
	e.log(t, lines...)
	e.tasks[t.arn], s.started = t, append(s.started, t)
	return t
}

func (e *ecsState) log(t *ecsTask, lines ...string) {
	if app := t.definition.App(); app.Logs != nil && lines != nil {
		options := app.Logs.Options
		e.cloud.logs[logStream{options["awslogs-group"], options["awslogs-stream-prefix"] + "/" + app.Name + "/" + ecsLastPart(t.arn)}] = lines
	}
}

// crash records a task of a revision that could not stay up.
func (e *ecsState) crash(s *ecsService, r *ecsRevision, at time.Time) {
	e.newTask(s, r.definition, "ecs-svc/"+r.number, at)
}

type ecsRunTask struct {
	Cluster         string            `json:"cluster"`
	TaskDefinition  string            `json:"taskDefinition"`
	ClientToken     string            `json:"clientToken"`
	StartedBy       string            `json:"startedBy"`
	LaunchType      string            `json:"launchType"`
	PlatformVersion string            `json:"platformVersion"`
	Network         *ecsNetwork       `json:"networkConfiguration"`
	Volumes         []ecsLaunchVolume `json:"volumeConfigurations"`
	Overrides       struct {
		Containers []struct {
			Name    string   `json:"name"`
			Command []string `json:"command"`
		} `json:"containerOverrides"`
	} `json:"overrides"`
}

func (in ecsRunTask) subject() string {
	return strings.TrimSuffix(ecsDescribeDefinition{TaskDefinition: in.TaskDefinition}.subject(), "-base")
}

type ecsTasksReply struct {
	Tasks    []ecsTaskView `json:"tasks"`
	Failures []ecsFailure  `json:"failures"`
}

func (e *ecsState) runTask(in ecsRunTask) (ecsTasksReply, error) {
	if earlier := e.tokens[in.ClientToken]; earlier != nil {
		if !bytes.Equal(earlier.request, ecsJSON(in)) {
			return ecsTasksReply{}, badRequest("ConflictException", "The client token was used with other parameters.")
		}
		return ecsTasksReply{Tasks: []ecsTaskView{earlier.view()}}, nil
	}
	host := in.subject()
	if e.services[host] == nil { // a task definition with no service
		host = ECSNetworkService
	}
	s, err := e.service(in.Cluster, host)
	if err != nil {
		return ecsTasksReply{}, err
	}
	definition, err := e.runnable(in.TaskDefinition)
	switch {
	case err != nil:
		return ecsTasksReply{}, err
	case len(in.ClientToken) > 64 || len(in.StartedBy) > 128 || len(ecsJSON(in.Overrides)) > 8192:
		return ecsTasksReply{}, ecsInvalid("clientToken, startedBy or overrides is too long.")
	case in.Network == nil || in.LaunchType != "FARGATE":
		return ecsTasksReply{}, ecsInvalid("A Fargate task needs its launch type and a network configuration.")
	case s.quirks.NoCapacity:
		return ecsTasksReply{Failures: []ecsFailure{{Reason: "Capacity is unavailable at this time."}}}, nil
	}
	for _, volume := range definition.Volumes {
		if volume.ConfiguredAtLaunch != slices.ContainsFunc(in.Volumes, func(v ecsLaunchVolume) bool { return v.Name == volume.Name && v.EBS.RoleARN != "" && v.EBS.Size > 0 }) {
			return ecsTasksReply{}, ecsInvalid("The volume %s needs a volume configuration if, and only if, it is configured at launch.", volume.Name)
		}
	}
	for _, override := range in.Overrides.Containers {
		if !slices.ContainsFunc(definition.Containers, func(c ECSContainer) bool { return c.Name == override.Name }) {
			return ecsTasksReply{}, ecsInvalid("Override for container named %s is not a container in the TaskDefinition.", override.Name)
		}
	}
	t := e.newTask(s, definition, in.StartedBy, time.Now().Add(e.world.Rollout))
	t.request, t.unseen = ecsJSON(in), s.quirks.TaskUnseenFor
	if in.ClientToken != "" {
		e.tokens[in.ClientToken] = t
	}
	return ecsTasksReply{Tasks: []ecsTaskView{t.view()}}, nil
}

type ecsTaskView struct {
	ARN            string             `json:"taskArn"`
	TaskDefinition string             `json:"taskDefinitionArn"`
	LastStatus     string             `json:"lastStatus"`
	StartedBy      string             `json:"startedBy,omitempty"`
	StopCode       string             `json:"stopCode,omitempty"`
	StoppedReason  string             `json:"stoppedReason,omitempty"`
	CreatedAt      ecsTime            `json:"createdAt"`
	StartedAt      ecsTime            `json:"startedAt,omitempty"`
	StoppingAt     ecsTime            `json:"stoppingAt,omitempty"`
	StoppedAt      ecsTime            `json:"stoppedAt,omitempty"`
	Containers     []ecsContainerView `json:"containers"`
}

type ecsContainerView struct {
	Name     string `json:"name"`
	ExitCode *int   `json:"exitCode,omitempty"`
}

// view goes from PENDING straight to STOPPED, as a short task may between two reads.
func (t *ecsTask) view() ecsTaskView {
	view := ecsTaskView{ARN: t.arn, TaskDefinition: t.definition.arn(), LastStatus: "PENDING", StartedBy: t.startedBy, CreatedAt: ecsTimeOf(t.created)}
	if t.stopped() {
		view.LastStatus, view.StopCode, view.StoppedReason = "STOPPED", t.stopCode, t.reason
		view.StoppingAt, view.StoppedAt = ecsTimeOf(t.ends), ecsTimeOf(t.ends)
	}
	if t.ran {
		view.StartedAt = view.CreatedAt
	}
	for _, c := range t.definition.Containers {
		container := ecsContainerView{Name: c.Name}
		switch {
		case !t.stopped() || t.exit == nil:
		case c.Name == t.definition.App().Name:
			container.ExitCode = t.exit
		case t.sidecarExit != nil:
			container.ExitCode = t.sidecarExit
		case *t.exit == 0:
			container.ExitCode = new(137) // a sidecar's code is the opposite of what matters
		default:
			container.ExitCode = new(0)
		}
		view.Containers = append(view.Containers, container)
	}
	return view
}

type ecsDescribeTasks struct {
	Cluster string   `json:"cluster"`
	Tasks   []string `json:"tasks"`
}

func (ecsDescribeTasks) subject() string { return "" }

func (e *ecsState) describeTasks(in ecsDescribeTasks) (ecsTasksReply, error) {
	reply := ecsTasksReply{[]ecsTaskView{}, []ecsFailure{}}
	if len(in.Tasks) == 0 || len(in.Tasks) > 100 {
		return reply, ecsInvalid("tasks must name from 1 to 100 tasks.")
	}
	for _, arn := range in.Tasks {
		t := e.tasks[arn]
		if t != nil && t.unseen == 0 {
			reply.Tasks = append(reply.Tasks, t.view())
			continue
		}
		if t != nil {
			t.unseen--
		}
		reply.Failures = append(reply.Failures, ecsFailure{arn, "MISSING"})
	}
	return reply, ecsCheckCluster(in.Cluster)
}

type ecsListTasks struct {
	Cluster       string `json:"cluster"`
	ServiceName   string `json:"serviceName"`
	StartedBy     string `json:"startedBy"`
	DesiredStatus string `json:"desiredStatus"`
	MaxResults    int    `json:"maxResults"`
	NextToken     string `json:"nextToken"`
}

func (in ecsListTasks) subject() string { return in.ServiceName }

type ecsTaskList struct {
	ARNs      []string `json:"taskArns"`
	NextToken string   `json:"nextToken,omitempty"`
}

func (e *ecsState) listTasks(in ecsListTasks) (ecsTaskList, error) {
	if in.StartedBy != "" && in.ServiceName+in.DesiredStatus != "" {
		return ecsTaskList{}, ecsInvalid("startedBy must be the only filter.")
	}
	wholeCluster := in.ServiceName+in.StartedBy == ""
	for name, s := range e.services {
		if wholeCluster || name == in.ServiceName {
			s.advance(time.Now())
		}
	}
	arns := []string{}
	for _, t := range e.tasks {
		ofService := t.request == nil && t.service.name == in.ServiceName
		if (wholeCluster || ofService || in.ServiceName == "" && t.startedBy == in.StartedBy) && t.stopped() == (in.DesiredStatus == "STOPPED") && t.arn > in.NextToken {
			arns = append(arns, t.arn)
		}
	}
	slices.Sort(arns)
	page := ecsTaskList{ARNs: arns[:min(len(arns), 100)]}
	if len(arns) > 100 {
		page.NextToken = arns[99]
	}
	return page, ecsCheckCluster(in.Cluster)
}

type ecsStopTask struct {
	Cluster string `json:"cluster"`
	Task    string `json:"task"`
	Reason  string `json:"reason"`
}

func (ecsStopTask) subject() string { return "" }

func (e *ecsState) stopTask(in ecsStopTask) (map[string]ecsTaskView, error) {
	t := e.tasks[in.Task]
	if t == nil {
		return nil, ecsInvalid("The referenced task was not found.")
	}
	if !t.stopped() {
		t.ends, t.stopCode, t.reason, t.exit = time.Now(), "UserInitiated", in.Reason, new(143)
	}
	return map[string]ecsTaskView{"task": t.view()}, ecsCheckCluster(in.Cluster)
}
