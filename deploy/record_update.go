package deploy

import (
	"context"
	"maps"
	"slices"
)

// This file has the record's transitions. A run that writes makes two: as it begins, each
// target with work becomes releasing or rollingBack (pendingEntry), and as it ends, its outcome
// settles it (finalEntry). A run that is killed in between leaves the first for the next to find.

// begin announces the plan and has its record kept. It reports whether the run may go on to write.
func (r *run) begin(ctx context.Context) bool {
	r.began = true
	plan := r.result()
	plan.Outcome, plan.Record, plan.Expected = Planned, r.pendingRecord(), r.finalRecord(r.expectedEnding)
	if r.OnBegin != nil {
		r.OnBegin(ctx, plan)
	}
	if r.KeepPlan != nil {
		err := r.KeepPlan(ctx, plan)
		r.fail(err)
		r.began = err == nil
	}
	return r.began
}

// pendingRecord is the record that the next run starts from, should this one be killed.
func (r *run) pendingRecord() Record {
	record := r.inheritedRecord()
	for _, t := range filter(r.targets(), (*target).hasWork) {
		record[t.Address()] = r.pendingEntry(t, r.afterKilledRollback(t, t.entry))
	}
	return record
}

// finalRecord is the record after this run. Targets outside the run keep their entries.
func (r *run) finalRecord(endingOf func(*target) ending) Record {
	record := r.inheritedRecord()
	if r.hasErrors() && !r.began {
		return record
	}
	if slices.ContainsFunc(r.targets(), func(t *target) bool { return endingOf(t).outcome == Released }) {
		for address, entry := range record {
			record[address] = entry.Superseded()
		}
	}
	for _, t := range r.observed() {
		if endingOf(t).outcome == Overtaken {
			continue // its entry is the other writer's to change
		}
		entry := r.finalEntry(t, r.afterKilledRollback(t, record[t.Address()]), endingOf(t))
		if entry.Version+entry.Staged+entry.Pending != "" {
			record[t.Address()] = entry
		}
	}
	return record
}

func (r *run) inheritedRecord() Record {
	record := Record{}
	maps.Copy(record, r.Baseline)
	return record
}

// ending is as much of a target's progress as its entry depends on.
type ending struct {
	outcome  Outcome
	live     string
	finished bool // its after hooks have run, whether or not they passed
}

func (t *target) ending() ending {
	return ending{t.outcome(), versionOf(t.progress.lastRead.Live), t.service.finished}
}

// expectedEnding is the target's ending if all goes to plan.
func (r *run) expectedEnding(t *target) ending {
	switch {
	case !t.hasWork():
		return t.ending()
	case r.Command.Has(undoes):
		return ending{outcome: Restored, live: t.previousVersion()}
	case r.Command == Stage && !t.service.stagedDependsOn:
		return ending{outcome: Staged, live: t.liveVersion()}
	}
	return ending{outcome: Released, live: t.change.Want.Version, finished: true}
}

// afterKilledRollback settles a rollingBack entry by what serves, unless this run takes that rollback up.
func (r *run) afterKilledRollback(t *target, e RecordEntry) RecordEntry {
	rerun := r.Command == Rollback
	switch {
	case e.state() != rollingBack, r.Command == Undo, rerun && !t.service.rolledBack:
		return e
	case e.pendingIsLive(t.state), rerun && e.Pending == t.liveVersion(): // it took effect
		return RecordEntry{Literals: e.PendingLiterals, Left: e.Left, Latest: e.Latest || rerun}.serving(e.Pending)
	case rerun:
		return e
	}
	return e.withoutPending() // it wrote nothing
}

func (r *run) pendingEntry(t *target, e RecordEntry) RecordEntry {
	switch {
	case r.Command.Has(undoes):
		return e
	case t.switchedEarlier():
		e.Version = t.previousVersion()
	case r.Command != Rollback && t.liveVersion() == t.change.Want.Version && e.wroteLive(t.state):
		// An earlier run of this version made it live, so an undo still goes to the version before.
	default:
		unconfirmed := e.unfinishedOn(t.state) && e.Pending != e.Version && r.Command != Rollback
		e = e.rebasedOn(t.state)
		e.Unconfirmed = unconfirmed
	}
	e = e.serving(e.Version) // or a ban on what serves would read as a rollback from it
	e.Pending, e.PendingLiterals = t.change.Want.Version, r.literalsWritten(t)
	if r.Command == Rollback {
		e.Left = t.liveVersion()
	}
	return e
}

func (r *run) finalEntry(t *target, e RecordEntry, end ending) RecordEntry {
	staging := r.Command == Stage
	switch {
	case r.Command.Has(undoes):
		return t.abortedEntry(e, end)
	case end.outcome == Staged, end.outcome == Planned && staging:
		return r.stagedEntry(t, e)
	case end.outcome == Stranded, end.outcome == Released && !end.finished:
		e = r.pendingEntry(t, e)
	case end.outcome == Released:
		e = r.releasedEntry(t, e, end.live)
	default:
		e = r.unreleasedEntry(t, e, end)
	}
	// Promote is to keep what stage released or found live, whatever version the config names.
	serves := end.outcome == Released || end.outcome == Unchanged
	if staging && r.began && serves && e.Staged == "" && e.Version == t.source.Version {
		e.Staged = e.Version
	}
	return e
}

func (r *run) releasedEntry(t *target, before RecordEntry, live string) RecordEntry {
	replaced := t.previousVersion()
	if replaced == live && before.Version != "" {
		replaced = before.Version
	}
	e := RecordEntry{Version: live, Literals: r.literalsWritten(t), Previous: before.Previous, Left: before.Left}
	if r.Command != Rollback {
		e.InPlaceOf = t.service.overridden(live)
	} else if before.InPlaceOf != live { // it went back to an earlier promotion, which the config would still replace
		e.InPlaceOf = before.InPlaceOf
	}
	return e.releasedOver(replaced, r.Command)
}

func (r *run) stagedEntry(t *target, e RecordEntry) RecordEntry {
	// The staged literals take the place of the pending ones, so an unfinished release now counts as made.
	if t.differs && !t.state.Job && e.pendingIsLive(t.state) {
		e = e.rebasedOn(t.state)
	}
	if e.Version == "" {
		e.Version = t.previousVersion()
	}
	e.Staged, e.StagedDigest, e.PendingLiterals = t.change.Want.Version, "", r.literalsWritten(t)
	if !t.canStage() && !t.service.keepsLive {
		e.StagedDigest = t.source.Digest
	}
	return e
}

// unreleasedEntry is the entry of a target that a release restored, skipped or found up to date.
func (r *run) unreleasedEntry(t *target, e RecordEntry, end ending) RecordEntry {
	switch {
	case end.outcome == Restored:
		e = t.restoredEntry(e, end.live)
	case end.outcome == Skipped && r.Command == Stage && !t.hasStaged() && !e.movedByStage(t.state):
		e = e.withoutStaged()
	case end.outcome == Unchanged && r.Command != Rollback && t.change != nil:
		// It runs what the config says, whoever put that there, so that is no longer drift.
		before := e
		e = e.rebasedOn(t.state).withoutStaged()
		e.Literals = r.literalsWritten(t)
		if before.servesDespiteBan(t.state) {
			e.Left = before.Left
		}
		if t.service.overridden(e.Version) == "" {
			e.InPlaceOf = ""
		}
		if t.hasStagedVersion(before.Staged) || r.keepsForPromote(t) {
			e.Staged, e.StagedDigest, e.PendingLiterals = before.Staged, before.StagedDigest, before.PendingLiterals
		}
	}
	if e.Version == "" && e.Settled() {
		e.Version = t.previousVersion()
	}
	return e
}

// abortedEntry is the entry after abort or undo. It stays pending unless the target is known to be back.
func (t *target) abortedEntry(e RecordEntry, end ending) RecordEntry {
	switch {
	case end.outcome == Restored:
		return t.restoredEntry(e, end.live)
	case end.outcome != Unchanged, t.failed():
		return e
	case t.state.Incoming == nil && t.liveVersion() == e.Version:
		return t.restoredEntry(e, end.live)
	case e.movedByStage(t.state):
		return e
	}
	return e.withoutStaged()
}

// restoredEntry is the entry once a run has undone what it could. It keeps an earlier run's write that still serves.
func (t *target) restoredEntry(e RecordEntry, live string) RecordEntry {
	unmoved := !t.switchedEarlier() && live == t.liveVersion()
	switch {
	case unmoved && e.movedByStage(t.state):
		return e
	case unmoved && e.pendingIsLive(t.state):
		return e.withoutStaged()
	}
	return e.withoutPending().withoutStaged()
}

// wroteLive reports whether the pending or staged run wrote what serves.
func (e RecordEntry) wroteLive(now State) bool { return e.pendingIsLive(now) || e.movedByStage(now) }

// rebasedOn is the settled entry whose Version is what serves, for a release that starts from there.
func (e RecordEntry) rebasedOn(now State) RecordEntry {
	live := versionOf(now.Live)
	if e.wroteLive(now) {
		e.Literals = e.PendingLiterals
	}
	if e.Version != "" && e.Version != live {
		e.Previous = e.Version
	}
	return e.withoutPending().serving(live)
}

// literalsWritten returns the values that a plan gives to the config's literal variables. An
// existing revision may have other values there, which may have come from a secret store.
func (r *run) literalsWritten(t *target) map[string]string {
	literals := map[string]string{}
	for name, literal := range t.literals() {
		value, present := t.change.Want.variable(name)
		known := slices.Contains([]string{literal, t.entry.Literals[name], t.entry.PendingLiterals[name], t.env.restored[name]}, value.Text)
		harmless := plainValue.MatchString(value.Text) && r.mayShow(t, name, value.Text)
		if present && !value.Reference && (known || harmless) {
			literals[name] = value.Text
		}
	}
	if len(literals) == 0 {
		return nil
	}
	return literals
}
