package deploy

import (
	"cmp"
	"maps"
	"reflect"
)

// Record is what releases have put in place in an environment, by address. It holds no secret.
// The record that a run starts from is its baseline.
type Record map[string]RecordEntry

// RecordEntry is the record of one target. Stores keep it whole; only this package changes it.
type RecordEntry struct {
	Version  string            `json:"version,omitempty"`
	Literals map[string]string `json:"literals,omitempty"` // those that the config sets
	Previous string            `json:"previous,omitempty"` // served before Version
	Left     string            `json:"left,omitempty"`     // the version that was last rolled back from
	Staged   string            `json:"staged,omitempty"`   // the version that promote is to release
	// StagedDigest is the build that stage had pinned, where no staged revision holds it.
	StagedDigest string `json:"staged_digest,omitempty"`
	// InPlaceOf is the config's fixed version, if --set or a promotion released Version instead.
	InPlaceOf string `json:"in_place_of,omitempty"`
	// Latest marks the targets that the last release changed, which are those that rollback takes.
	Latest bool `json:"latest,omitempty"`
	// Pending is a version whose release or rollback began and is not known to have ended.
	Pending string `json:"pending,omitempty"`
	// PendingLiterals are the literals of the pending version, or of the staged one.
	PendingLiterals map[string]string `json:"pending_literals,omitempty"`
	// Unconfirmed says that the pending release began before Version's own was seen to end.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

// entryState is how far the last run on a target is known to have come.
type entryState int

const (
	// settled: the last run ended. Version serves, and Staged, if set, waits for promote.
	settled entryState = iota
	// releasing: a release from Version to Pending began. Only the cloud can say how far it came.
	releasing
	// rollingBack: a rollback from Version to Pending began. It is stored as Left == Version.
	rollingBack
)

func (e RecordEntry) state() entryState {
	switch {
	case e.Pending == "":
		return settled
	case e.Left != "" && e.Left == e.Version:
		return rollingBack
	}
	return releasing
}

// The next functions hold an entry against what serves. With v2 live:
//
//	the entry                     unfinishedOn  pendingIsLive      halfDoneOn           movedByStage
//	v1, releasing v2              yes           yes                yes                  -
//	v2, releasing new variables   yes           if only those fit  if those fit         -
//	v3, rolling back to v2        -             yes                yes                  -
//	v1, v2 staged                 -             -                  -                    on a job

// unfinishedOn reports whether a release made the live version serve, and was not seen to end.
func (e RecordEntry) unfinishedOn(now State) bool {
	return e.state() == releasing && e.Pending == versionOf(now.Live)
}

// promotedOn reports whether that release was a promote of what is recorded as staged.
func (e RecordEntry) promotedOn(now State) bool { return e.unfinishedOn(now) && e.Staged == e.Pending }

// pendingIsLive reports whether what serves proves that the pending run made its write.
// If that run kept the version, only its literals can.
func (e RecordEntry) pendingIsLive(now State) bool {
	switch {
	case e.Settled(), e.Pending != versionOf(now.Live):
		return false
	case e.Pending != e.Version:
		return true
	}
	return now.Live.hasLiterals(e.PendingLiterals) && !now.Live.hasLiterals(e.Literals)
}

// halfDoneOn reports whether a killed rollback was to take the target back, or a killed release may have written to it.
func (e RecordEntry) halfDoneOn(now State) bool {
	switch {
	case e.Settled():
		return false
	case e.state() == rollingBack, e.Pending == versionOf(now.Incoming):
		return true
	case e.Pending != versionOf(now.Live):
		return false
	}
	return e.Pending != e.Version || now.Live.hasLiterals(e.PendingLiterals)
}

// movedByStage reports whether stage had to make its version live: on a job, for a
// hook's task, or on a target that had never served.
func (e RecordEntry) movedByStage(now State) bool {
	stagedIsLive := e.Staged != "" && e.Staged == versionOf(now.Live) && e.Staged != e.Version
	return stagedIsLive && (now.Job || e.Version == "")
}

// rolledBackFrom reports whether the last rollback gave a version up, and it does not serve.
func (e RecordEntry) rolledBackFrom(version string, now State) bool {
	return e.Left != "" && e.Left == version && e.Left != versionOf(now.Live)
}

// servesDespiteBan reports whether a rollback that could not read the record has returned to the version in Left.
func (e RecordEntry) servesDespiteBan(now State) bool {
	return e.Settled() && e.Left != "" && e.Left == e.Version && e.Left == versionOf(now.Live)
}

// Settled reports whether the entry has no release or rollback pending.
func (e RecordEntry) Settled() bool { return e.state() == settled }

// Equal compares two entries. An empty map equals none, as it does in JSON.
func (e RecordEntry) Equal(other RecordEntry) bool {
	if !maps.Equal(e.Literals, other.Literals) || !maps.Equal(e.PendingLiterals, other.PendingLiterals) {
		return false
	}
	other.Literals, other.PendingLiterals = e.Literals, e.PendingLiterals
	return reflect.DeepEqual(e, other)
}

// Completes reports whether the entry is what pending becomes once its release has ended.
func (e RecordEntry) Completes(pending RecordEntry) bool {
	return e.Latest && e.Settled() && e.Staged == "" && e.Version == pending.Pending
}

// Undone is the entry once its pending run has failed and been undone.
func (e RecordEntry) Undone() RecordEntry {
	if e.Settled() {
		return e
	}
	return e.withoutPending().withoutStaged()
}

// Superseded is the entry once a later release has changed other targets.
func (e RecordEntry) Superseded() RecordEntry {
	e.Latest = false
	return e
}

func (e RecordEntry) withoutPending() RecordEntry {
	if e.state() == rollingBack {
		e.Left = ""
	}
	e.Pending, e.PendingLiterals, e.Unconfirmed = "", nil, false
	return e
}

func (e RecordEntry) withoutStaged() RecordEntry {
	e.Staged, e.StagedDigest = "", ""
	return e
}

// serving is the entry with another Version. One that serves again no longer counts as rolled back from.
func (e RecordEntry) serving(version string) RecordEntry {
	e.Version = version
	if e.Left == version {
		e.Left = ""
	}
	return e
}

// Contains reports whether the record already has each of these entries.
func (r Record) Contains(entries Record) bool {
	for address, entry := range entries {
		if !r[address].Equal(entry) {
			return false
		}
	}
	return true
}

// Baseline returns the record that a result gives the next run: its own, or else
// what its targets show. It is nil if the result records no release.
func (result *Result) Baseline() Record {
	if len(result.Record) > 0 {
		return result.Record
	}
	// What any other run saw may be the very hotfix that a baseline is there to protect.
	if result.Outcome == Refused || result.DryRun || !result.Command.Has(KeepsRecord) || result.Command.Has(undoes) {
		return nil
	}
	record := Record{}
	for _, target := range result.Targets {
		if entry := target.entry(result.Command); entry.Version != "" || entry.Staged != "" {
			record[target.Address] = entry
		}
	}
	if len(record) == 0 {
		return nil
	}
	return record
}

func (t TargetResult) entry(command Command) RecordEntry {
	entry := RecordEntry{Version: t.Live}
	switch t.Outcome {
	case Staged:
		entry.Staged = t.To
	case Released:
		entry.Version = cmp.Or(t.Live, t.To)
		entry = entry.releasedOver(t.From, command)
	}
	return entry
}

// releasedOver is the entry once a command has made its Version serve in place of another.
func (e RecordEntry) releasedOver(replaced string, command Command) RecordEntry {
	e.Latest = true
	if command == Rollback {
		e.Previous, e.Left = "", replaced
	} else if replaced != e.Version {
		e.Previous = replaced
	}
	return e.serving(e.Version)
}
