package awssim

import (
	"fmt"
	"time"

	"github.com/org/evolve-deploy/internal/sim"
)

// ECSStop is why a task that was running has stopped.
type ECSStop struct {
	Code, Reason  string
	Exit, Sidecar int // the exit codes of the application and of any other container
}

// The ways in which a service's task stops.
var (
	ECSCrashed        = ECSStop{"EssentialContainerExited", "Essential container in task exited", 1, 143}
	ECSSidecarCrashed = ECSStop{"EssentialContainerExited", "Essential container in task exited", 0, 2}
	ECSFinished       = ECSStop{"EssentialContainerExited", "Essential container in task exited", 0, 137}
	ECSUnhealthy      = ECSStop{"ServiceSchedulerInitiated", "Task failed container health checks", 143, 143}
	ECSScaledIn       = ECSStop{"ServiceSchedulerInitiated", "Scaling activity initiated by (deployment ecs-svc/1)", 137, 143}
	ECSSpotReclaimed  = ECSStop{"SpotInterruption", "Your Spot Task was interrupted.", 137, 137}
	ECSStoppedByHand  = ECSStop{"UserInitiated", "Task stopped by user", 1, 143}
)

// stop records tasks of a revision that ran from one time to another. ECS does not count them in failedTasks.
func (s *ecsService) stop(r *ecsRevision, count int, why ECSStop, started, stopped time.Time) {
	for range count {
		id := fmt.Sprintf("%s%013x", r.number, len(s.started))
		t := &ecsTask{
			arn: arnOf("ecs", "task/"+ECSCluster+"/"+id), service: s, definition: r.definition, startedBy: "ecs-svc/" + r.number,
			version: r.version, created: started, ran: true, ends: stopped,
			stopCode: why.Code, reason: why.Reason, exit: &why.Exit, sidecarExit: &why.Sidecar,
		}
		if why == ECSCrashed {
			s.ecs.log(t, "starting "+r.version, sim.CrashLog)
		}
		s.ecs.tasks[t.arn], s.started = t, append(s.started, t)
	}
}

// crashing is how many of a revision's tasks each crash takes.
func (r *ecsRevision) crashing(crashes sim.Crashes) int {
	if crashes.Once {
		return min(1, r.running)
	}
	return r.running
}

// recordCrashes stops the tasks that have crashed since it was last called.
func (s *ecsService) recordCrashes() {
	for _, r := range s.active {
		for crashes := s.ecs.world.Crashes(s.name, r.version); r.crashes < crashes.Count(); r.crashes++ {
			started := r.created.Add(s.ecs.world.Rollout)
			if r.crashes > 0 {
				started = crashes.At(r.crashes - 1).Add(sim.RestartTime)
			}
			s.stop(r, r.crashing(crashes), ECSCrashed, started, crashes.At(r.crashes))
		}
	}
}

// pending is how many of the tasks that a revision should have are yet to run.
func (s *ecsService) pending(r *ecsRevision) int {
	if crashes := s.ecs.world.Crashes(s.name, r.version); crashes.Down() {
		return r.crashing(crashes)
	}
	return min(r.running, s.quirks.Pending)
}

// StopTasks stops tasks of the primary revision that have run for a while. Each is replaced at once.
func (h ECSService) StopTasks(count int, why ECSStop, ranFor time.Duration) {
	h.with(func(s *ecsService) { s.stop(s.primary, count, why, time.Now().Add(-ranFor), time.Now()) })
}
