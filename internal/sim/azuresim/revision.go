package azuresim

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/org/evolve-deploy/internal/sim"
)

type revision struct {
	app      *app
	name     string
	number   int
	template object
	version  string
	created  time.Time
	starts   time.Time // when it has started, or has failed to
	active   bool

	replicas   replicaSet
	restarting *replicaSet // nil unless a restart is under way, or has failed
	restarts   int
}

const crashLoop = "Container is waiting with reason: CrashLoopBackOff. It was terminated with exit code '1'."

func (r *revision) crashes() sim.Crashes { return r.app.cloud.world.Crashes(r.app.name, r.version) }

func (r *revision) running() bool {
	return slices.Contains([]string{"Running", "RunningAtMaxScale", "ScaledToZero"}, r.state())
}

// hasDuplicateVariable reports a variable that is listed twice, which is accepted and never starts.
func (r *revision) hasDuplicateVariable() bool {
	return len(items(r.app.application(r.template), "env")) != len(r.app.env(r.template))
}

// WrongPort is a version that a test may push. It runs, and listens on another port than the ingress calls.
const WrongPort = "wrong-port"

// activationLimit is how long Azure lets a revision try to start.
const activationLimit = 15 * time.Minute

func (r *revision) state() string {
	since := time.Since(r.starts)
	stuck := r.version == WrongPort || r.version == sim.Crash && r.app.cloud.world.Switched(LongActivation)
	switch {
	case !r.active:
		return "Stopped"
	case stuck && since >= activationLimit:
		return "ActivationFailed"
	case stuck, since < 0, r.hasDuplicateVariable():
		return "Activating"
	case r.crashes().Down():
		return "Degraded"
	case r.version != sim.Crash:
		return cmp.Or(r.app.reported[r.version], "RunningAtMaxScale")
	case r.app.cloud.world.Switched(ActivationFails):
		return "ActivationFailed"
	case since/time.Second%2 == 0:
		return "Degraded"
	}
	return "Processing"
}

// notYetVisible reports whether something made at this time is not shown yet.
func (c *Cloud) notYetVisible(made time.Time) bool {
	return c.world.Switched(LateRecords) && time.Since(made) < min(c.world.Rollout/2, 2*time.Second)
}

func (a *app) listRevisions(r request) reply {
	shown := slices.DeleteFunc(slices.Clone(a.revisions), func(r *revision) bool { return a.cloud.notYetVisible(r.created) })
	return page(a.cloud, r, shown, (*revision).view)
}

func (a *app) onRevision(r request, handle func(*revision) reply) reply {
	found := a.revision(r.child)
	if found == nil || a.cloud.notYetVisible(found.created) {
		return failure(http.StatusNotFound, "RevisionNotFound", "Revision '%s' was not found.", r.child)
	}
	return handle(found)
}

func (a *app) getRevision(r request) reply {
	return a.onRevision(r, func(found *revision) reply { return ok(found.view()) })
}

func (a *app) listReplicas(r request) reply {
	return a.onRevision(r, func(found *revision) reply {
		if !found.active || found.version == WrongPort && found.state() == "ActivationFailed" {
			return ok(object{"value": []any{}})
		}
		var containers []object
		for _, container := range items(found.template, "containers") {
			state := object{"name": container["name"], "ready": found.running(), "restartCount": 0, "runningState": "Running"}
			if since := time.Since(found.starts); since >= 0 && found.version == sim.Crash && container["name"] == a.application(found.template)["name"] {
				state["restartCount"], state["runningState"] = 3+int(since/(10*time.Second)), "Waiting"
				state["runningStateDetails"] = crashLoop
			}
			if crashes := found.crashes(); crashes.Count() > 0 && container["name"] == a.application(found.template)["name"] {
				if state["restartCount"] = crashes.Count(); crashes.Down() {
					state["runningState"], state["runningStateDetails"] = "Waiting", crashLoop
				}
			}
			containers = append(containers, state)
		}
		return ok(object{"value": append(found.newReplicas(), object{"name": found.replicaName(found.replicas), "properties": object{"containers": containers}})})
	})
}

func (a *app) setActive(r request) reply {
	active := strings.HasSuffix(r.URL.Path, "/activate")
	return a.onRevision(r, func(found *revision) reply {
		switch {
		case a.op != nil:
			return a.locked()
		case found.active == active:
			return failure(http.StatusConflict, "RevisionAlreadyInRequestedState", "Revision '%s' is already in the requested state.", found.name)
		}
		found.active, found.starts = active, time.Now().Add(a.cloud.world.Rollout)
		return ok("Succeeded")
	})
}
