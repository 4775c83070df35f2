package deploy

import "slices"

// This file is the state machine of a release. It makes no call.
//
// Runs share only the cloud and the record, which is what earlier runs noted as they began and
// ended. Each run reads both (findings), names each target's situation, and looks up what to do
// and how to undo it (plans). So a rerun is the same code as a first attempt.

// situation is where a run finds a target.
type situation string

const (
	// upToDate: the wanted version serves, and nothing is left to do.
	upToDate situation = "up to date"
	// outOfDate: something else serves, and the wanted version's rollout has not begun.
	outOfDate situation = "out of date"
	// partlyWritten: the record has a release pending, whose variables are live and whose code is not.
	partlyWritten situation = "partly written"
	// resuming: an earlier run began the wanted version's rollout. It is starting, or is staged.
	resuming situation = "resuming"
	// midCanary: an earlier run gave the wanted version a share of the traffic.
	midCanary situation = "mid-canary"
	// unconfirmed: an earlier run switched to the wanted version, and the record shows that it
	// did not get to the end of the watch and the after hooks. With no record, this looks up to date.
	unconfirmed situation = "unconfirmed"
	// needsRepair: the wanted version serves, but the resource declares another, as after a killed undo.
	needsRepair situation = "needs repair"
	// needsTidying: the wanted version serves, and a killed run did not clean up around it.
	needsTidying situation = "needs tidying"
	// someoneElses: another version is rolling out, or has a share of the traffic. The run is refused.
	someoneElses situation = "someone else's"
)

// step is a part of a release. They run in this order. The command stage stops a staged service
// after stepSmoke, and promote starts at stepStage.
type step uint

const (
	stepBefore      step = 1 << iota // run the service's before hooks
	stepStage                        // bring the version up, with no traffic
	stepCheckStaged                  // read that what is staged is ours, and learn its address
	stepSmoke                        // run the smoke checks, and check that its instances have stayed up
	stepCanary                       // take and watch each canary step from its present share up
	stepShift                        // give it all traffic
	stepWatch                        // watch it, and check that its instances have stayed up
	stepTidy                         // clean up; from here on, a cancel undoes nothing
	stepConfirm                      // read what serves; only this read makes it "released"
	stepAfter                        // run the service's after hooks; their failure undoes nothing
	stepRestart                      // the one step of the command restart, which is no release

	fromShift = stepShift | stepWatch | stepTidy | stepConfirm | stepAfter
	fromStage = stepStage | stepCheckStaged | stepSmoke | stepCanary | fromShift
)

// stop is why a release does not go on.
type stop int

const (
	onFailure stop = iota // a step failed, on this target or on one that goes out with it
	onCancel              // the run got a signal while this target's service was going out
	onSkip                // its service did not start: a before hook or a dependency failed, or was cancelled
	onAbort               // the command is abort or undo, which runs no step and only undoes
	numStops
)

// undoMethod is how a target goes back.
type undoMethod string

const (
	// leaveAlone writes nothing. A target that had work is reported as skipped.
	leaveAlone undoMethod = ""
	// undoRollout has the driver take the rollout back, to what served before it.
	undoRollout undoMethod = "undo the rollout"
	// redeployPrevious releases the record's version again, with no checks: the rollout is over, so there is none to take back.
	redeployPrevious undoMethod = "redeploy the previous version"
	// tidyUp keeps what serves, and cleans up around it.
	tidyUp undoMethod = "tidy up"
)

// undoPlan says how a target goes back at each stop. It is for what earlier runs wrote: see plan.undoOn.
type undoPlan [numStops]undoMethod

// plans is what a run does in each situation. findings.planFor fits a row to the target and the command.
var plans = map[situation]plan{
	upToDate: {},
	outOfDate: {
		steps: stepBefore | fromStage,
	},
	partlyWritten: {
		steps: stepBefore | fromStage,
		undo:  undoPlan{onAbort: undoRollout},
	},
	resuming: {
		steps: fromStage,
		undo:  undoPlan{onFailure: undoRollout, onAbort: undoRollout},
	},
	midCanary: { // it passed its smoke checks, and must never keep traffic with no run to watch it
		steps: stepCheckStaged | stepCanary | fromShift,
		undo:  undoPlan{onFailure: undoRollout, onCancel: undoRollout, onSkip: undoRollout, onAbort: undoRollout},
	},
	unconfirmed: {
		steps: stepWatch | stepConfirm | stepAfter,
		undo:  undoPlan{onFailure: redeployPrevious, onCancel: redeployPrevious, onAbort: redeployPrevious},
	},
	needsRepair: {
		steps: stepStage | stepSmoke | fromShift,
	},
	needsTidying: {
		steps: stepTidy,
		undo:  undoPlan{onAbort: tidyUp},
	},
	someoneElses: {},
}

// plan is what a run does to one target, and how it undoes that. It does not change once made.
type plan struct {
	situation situation
	steps     step
	undo      undoPlan
	// switched says that an earlier run of this release made the wanted version live. The previous
	// version is then the record's, which is the same one if only variables changed.
	switched bool
	// siblingVersion is what another target of the service still runs, if this one may have been
	// switched ahead of it with no record of that. On a failure it is redeployed here, provided
	// that the platform's history shows it as this target's previous version.
	siblingVersion string
	restart        *RestartPlan // with stepRestart
}

func (p plan) does(s step) bool { return p.steps&s != 0 }

// hasWork reports whether the target is to be released, staged or, by an abort, restored. Tidying does not count.
func (p plan) hasWork() bool { return p.does(stepConfirm) }

// undoOn is how the target goes back. started says that this run has begun its rollout,
// or begun to wait for it; such a rollout is undone at every stop.
func (p plan) undoOn(why stop, started bool) undoMethod {
	if p.undo[why] == leaveAlone && started {
		return undoRollout
	}
	return p.undo[why]
}

// findings is what planning has learned about a target.
type findings struct {
	state  State       // what the cloud shows
	entry  RecordEntry // what the record says
	wish   Wish        // what the run wants
	change *Plan       // how the driver would get there; nil if it was not asked, or could not say
	// differs says that the wish is not what serves: in its code, its variables or a field of Terraform's.
	differs bool
	// withStack says that the target must roll out because the services that share its side (strategy.stack) do.
	withStack bool
}

// releaseSituation is where diff, apply, stage and promote find a target.
func (f findings) releaseSituation() situation {
	switch {
	case f.needsRollout():
		return f.rolloutSituation()
	case f.switched():
		return unconfirmed
	case f.untidy():
		return needsTidying
	}
	return upToDate
}

// rolloutSituation is the situation of a target that must roll out. Rollback and traffic start here.
func (f findings) rolloutSituation() situation {
	switch {
	case f.share() > 0:
		return midCanary
	case f.resumes():
		return resuming
	case !f.differs && !f.withStack && f.change.Unfinished != "":
		return needsRepair
	case f.wish.Origin != nil: // see beforePartialWrite
		return partlyWritten
	}
	return outOfDate
}

// abortSituation is where abort finds a target. staged says that its strategy is blue-green or
// canary, and midSwitch that the run in the record was killed with some target still staged.
func (f findings) abortSituation(staged, midSwitch bool) situation {
	switch {
	case f.state.Live == nil:
		return upToDate
	case staged && f.hasStaged():
		return resuming
	case f.entry.Version != "" && (f.entry.movedByStage(f.state) || f.entry.promotedOn(f.state)):
		return unconfirmed
	case !staged:
		return upToDate
	case f.entry.Version != "" && midSwitch && f.entry.unfinishedOn(f.state):
		return unconfirmed
	}
	return needsTidying // or up to date: planUndoing asks the driver
}

// killedSituation is where undo finds a target that a killed run was to take to entry.Pending.
// Where the versions alone cannot show that the run wrote, planUndoing makes more calls, and may find that it did not.
func (f findings) killedSituation() situation {
	switch {
	case f.state.Live == nil:
		return upToDate
	case versionOf(f.state.Incoming) == f.entry.Pending:
		return resuming
	case f.liveVersion() == f.entry.Pending:
		return unconfirmed
	case f.state.Released != nil:
		return partlyWritten
	}
	return needsTidying
}

// planFor fits a situation's row to the target and the command.
func (f findings) planFor(found situation, command Command) plan {
	p := plans[found]
	p.situation, p.switched = found, found == unconfirmed
	if f.untidy() {
		p.steps |= stepTidy
	}
	if !f.canStage() {
		p.steps &^= stepStage | stepCheckStaged | stepCanary
	}
	if f.state.Job && p.hasWork() {
		// A job is updated before a hook's task runs on it, so its new version does not prove
		// that the hooks passed. It has no traffic to watch.
		p.steps |= stepBefore
		p.steps &^= stepWatch
	}
	if !command.Has(RunsChecks) { // rollback and traffic
		p.steps &^= stepBefore | stepCheckStaged | stepSmoke | stepCanary | stepWatch | stepAfter
	}
	return p
}

// releasePlan is the plan of diff, apply, stage and promote. service has the findings of all its service's targets.
func (f findings) releasePlan(service []findings, command Command) plan {
	p := f.planFor(f.releaseSituation(), command)
	beforeHooksPassed := slices.ContainsFunc(service, findings.pastBeforeHooks)
	if beforeHooksPassed {
		p.steps &^= stepBefore
	}
	if f.switched() {
		// It may need a rollout as well, such as a repair. Taking back only that would leave the
		// earlier run's release in place, so it goes back as an unconfirmed target does.
		p.switched = true
		newVersion := f.entry.Version != f.liveVersion()
		if newVersion || f.entry.pendingIsLive(f.state) {
			p.undo[onFailure], p.undo[onCancel] = redeployPrevious, redeployPrevious
		}
		if newVersion && f.state.Job && !beforeHooksPassed { // it was updated for a task alone
			p.undo[onSkip] = redeployPrevious
		}
	} else if !f.differs && f.entry.Version != f.liveVersion() {
		behind := func(other findings) bool { return other.needsRollout() && other.liveVersion() != f.liveVersion() }
		if i := slices.IndexFunc(service, behind); i >= 0 {
			p.siblingVersion = service[i].liveVersion()
		}
	}
	return f.unlessSomeoneElses(p)
}

// unlessSomeoneElses marks a plan that must be refused. It keeps its steps, so that the checks on them still run.
func (f findings) unlessSomeoneElses(p plan) plan {
	moving := f.state.Phase == PhaseRolling || f.state.Phase == PhaseSplit
	if moving && f.state.Live != nil && !f.resumes() {
		p.situation = someoneElses
	}
	return p
}

func (f findings) needsRollout() bool {
	switch {
	case f.change == nil:
		return false
	case f.differs, f.withStack, f.wishesIncoming(), f.change.Unfinished != "":
		return true
	}
	// A revision that equals the live one is waited for if it is on its way, and left alone if it is only staged.
	return f.change.Resumes && f.state.Phase != PhaseStaged
}

// resumes reports whether the revision that is on its way is the wanted one.
func (f findings) resumes() bool {
	return f.change != nil && (f.change.Resumes || f.wishesIncoming())
}

// wishesIncoming reports whether the wish names the staged revision itself, as promote's does.
func (f findings) wishesIncoming() bool {
	return f.wish.Revision != nil && f.wish.Revision == f.state.Incoming
}

// share is the percentage of traffic that an earlier run gave the wanted version.
func (f findings) share() int {
	if f.state.Phase == PhaseSplit && f.resumes() {
		return f.state.Share
	}
	return 0
}

// switched reports whether the wanted version serves, and the record shows its release as unfinished.
func (f findings) switched() bool {
	if f.change == nil || f.differs {
		return false
	}
	return f.entry.unfinishedOn(f.state) || f.entry.movedByStage(f.state)
}

// pastBeforeHooks reports whether the target shows a write that is only made once the before hooks have passed.
func (f findings) pastBeforeHooks() bool {
	staged := f.needsRollout() && f.change.Resumes && f.state.Stages
	return !f.state.Job && (staged || f.switched())
}

func (f findings) untidy() bool { return f.change != nil && f.change.Untidy != "" }

// canStage reports whether a new version can wait beside the live one. A first version cannot.
func (f findings) canStage() bool { return f.state.Stages && f.state.Live != nil }

func (f findings) hasStaged() bool { return f.state.hasStaged() }

func (f findings) hasStagedVersion(version string) bool {
	return version != "" && f.hasStaged() && f.state.Incoming.Version == version
}

func (f findings) liveVersion() string { return versionOf(f.state.Live) }
