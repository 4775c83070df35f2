package deploy

import (
	"cmp"
	"maps"
)

// RecordUpdate is what one run has done to the record. A store that several runs
// share reads the record again before it writes, and keeps Onto of that.
type RecordUpdate struct {
	Loaded Record // the baseline that the run started from
	Begun  Record // the plan's record, once the store has been given it
	Ended  Record // what is to be kept now: the plan's record, or the result's
	// Live is what the run's last reads showed, from Result.LiveVersions. It is nil until the run has ended.
	Live map[string]string
}

// LiveVersions returns the version that serves on each target, by address. A revision that has all
// traffic and is still starting counts, although the report names none, since the next run finds it live.
func (result *Result) LiveVersions() map[string]string {
	live := map[string]string{}
	for _, target := range result.Targets {
		live[target.Address] = target.Live
		for _, side := range target.Sides {
			if target.Live == "" && side.Percent == 100 && !side.Inactive {
				live[target.Address] = side.Version
			}
		}
	}
	return live
}

// Onto returns the stored record with this run's changes. Where another run has changed
// the same entry meanwhile, the entry of the one that wrote to the cloud last stands.
func (u RecordUpdate) Onto(stored Record) Record {
	merged := Record{}
	maps.Copy(merged, stored)
	for _, entries := range []Record{u.Begun, u.Ended} {
		for address := range entries {
			merged[address] = u.entryOnto(address, stored[address])
			if merged[address].Equal(RecordEntry{}) {
				delete(merged, address)
			}
		}
	}
	return merged
}

func (u RecordUpdate) entryOnto(address string, theirs RecordEntry) RecordEntry {
	loaded, ours := u.Loaded[address], u.endedEntry(address)
	if entry, ok := u.overUnfinished(address, theirs); ok {
		return entry
	}
	known := loaded
	if begun, began := u.Begun[address]; began && theirs.sameRelease(begun) {
		known = begun
	}
	weChanged, theyChanged := !ours.sameRelease(loaded), !theirs.sameRelease(known)
	switch {
	case !weChanged && !theyChanged && known.Latest && !theirs.Latest:
		return ours.Superseded() // by another run's release of other targets
	case !theyChanged, weChanged && ours.isNewerThan(theirs, loaded):
		return ours
	}
	return theirs
}

// endedEntry is the entry that the run ended with. Say that it loaded "v1, releasing v2", began "v2, releasing v3",
// and was killed. Its undo sees only the begun entry, and ends with a settled v2. But only the run of v2
// may settle that, so the loaded entry takes its place.
func (u RecordUpdate) endedEntry(address string) RecordEntry {
	loaded, begun, ended := u.Loaded[address], u.Begun[address], u.Ended[address]
	if begun.Unconfirmed && begun.Version == loaded.Pending && ended.sameRelease(begun.Undone()) {
		return loaded
	}
	return ended
}

// overUnfinished is the entry where one run began from the other's version while that one was still watching it.
// The first run says whether its version stays, and the second keeps what is pending or staged.
func (u RecordUpdate) overUnfinished(address string, theirs RecordEntry) (_ RecordEntry, ok bool) {
	loaded, begun, ours, live := u.Loaded[address], u.Begun[address], u.endedEntry(address), u.Live[address]
	first := begun.state() == releasing && begun.Pending != begun.Version && !theirs.sameRelease(loaded) &&
		theirs.Version == begun.Pending && theirs.state() != rollingBack && theirs.Pending+theirs.Staged != ""
	second := loaded.state() == releasing && loaded.Pending != loaded.Version
	switch {
	case first && live == begun.Version && ours.Settled(), first && theirs.Unconfirmed && ours.Completes(begun):
		return theirs.over(ours), true
	case !second:
	case ours.Unconfirmed && ours.Version == loaded.Pending && theirs.Completes(loaded): // the first has ended since this one read the record
		return ours.over(theirs), true
	case !ours.sameRelease(loaded):
	case begun.Unconfirmed && theirs.Pending == begun.Pending && !theirs.Unconfirmed: // the first has ended, and this one changed nothing
		return theirs.withoutPending(), true
	case live == loaded.Pending && theirs.sameRelease(loaded.Undone()): // the first gave way, and its version serves after all
		return ours, true
	}
	return RecordEntry{}, false
}

// over is a settled entry with what e has pending or staged.
func (e RecordEntry) over(settled RecordEntry) RecordEntry {
	settled.Pending, settled.PendingLiterals, settled.Staged, settled.StagedDigest = e.Pending, e.PendingLiterals, e.Staged, e.StagedDigest
	return settled
}

// After returns what is to be stored of the record of a run that could not read the earlier one: the entries
// that it released, staged or began, each with the ban on a version that was rolled back, and the others as they were.
func (r Record) After(earlier Record) Record {
	merged := Record{}
	for address, e := range r {
		before, known := earlier[address]
		ban := before.banOnceReplacedBy(e)
		switch {
		case known && !e.Latest && e.Pending+e.Staged == "":
			e = before
		case e.Left == "" && ban != e.Version:
			e.Left = ban
		case e.Left != "" && ban == cmp.Or(e.Pending, e.Version):
			// A rollback has returned to the banned version. The ban stays there, and does not move to the good one.
			if e.Settled() {
				e.Previous = e.Left
			}
			e.Left = ban
		}
		merged[address] = e
	}
	return merged
}

// banOnceReplacedBy is the version that was rolled back, or "". A rollback that was
// not seen to end counts only if the later run started from the version that it went to.
func (e RecordEntry) banOnceReplacedBy(later RecordEntry) string {
	startedFrom := later.Version
	if later.Latest && later.Settled() {
		startedFrom = cmp.Or(later.Previous, later.Left, later.Version)
	}
	if e.state() == rollingBack && e.Pending != startedFrom {
		return ""
	}
	return e.Left
}

// sameRelease is Equal, whatever has been released on other targets since.
func (e RecordEntry) sameRelease(other RecordEntry) bool {
	return e.Superseded().Equal(other.Superseded())
}

// isNewerThan orders two entries that overlapping runs made of the same loaded one.
// Where the entries do not show the order, the run that ends last, which is e's, wrote last.
func (e RecordEntry) isNewerThan(other, loaded RecordEntry) bool {
	switch {
	case !e.Settled(): // nothing shows that it wrote at all
		return other.Settled() && other.Version == e.Version && other.Staged == e.Staged
	case !e.Latest && e.Staged == "", e.keepsLiveFor(loaded): // it only notes what it found
		return false
	case other.replaced(e.Version):
		// Each may have replaced the other. The one that started from the loaded version came first.
		return e.replaced(other.Version) && e.Version == loaded.Version
	}
	startedFromOurs := other.Version == e.Version && e.Version != loaded.Version && other.Pending+other.Staged != ""
	return !startedFromOurs || e.Staged != ""
}

// keepsLiveFor reports whether a stage found the loaded version live, and only marked it for promote to keep.
func (e RecordEntry) keepsLiveFor(loaded RecordEntry) bool {
	return e.Staged == e.Version && e.Version == loaded.Version && len(e.PendingLiterals) == 0
}

// replaced reports whether the entry's last release or rollback took the place of a version.
func (e RecordEntry) replaced(version string) bool {
	return e.Settled() && e.Version != version && version != "" && (e.Previous == version || e.Previous == "" && e.Left == version)
}
