package deploy

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

// PastRuns is the history of an environment: the runs that began to write there.
// It may be called from many goroutines.
type PastRuns interface {
	// Find returns the newest runs that match, newest first, and no more than limit. Since
	// an outcome may cost a call to learn, match may see a run as it would be had it succeeded.
	Find(ctx context.Context, limit int, match func(PastRun) bool) ([]PastRun, error)
}

// Actor is who starts a run, and from where. Any of it may be unknown.
type Actor struct {
	Name    string `json:"actor,omitempty"`
	RunURL  string `json:"run_url,omitempty"` // the workflow run
	PullURL string `json:"pull_request_url,omitempty"`
}

// Unfinished is the outcome, in the history, of a run that still goes on or was killed.
const Unfinished Outcome = "unfinished"

// PastRun is one run in the history.
type PastRun struct {
	At time.Time `json:"at"` // when it began to write
	Actor
	Command Command      `json:"command"`
	Outcome Outcome      `json:"outcome"`
	Detail  string       `json:"detail,omitempty"`
	Changes []PastChange `json:"changes,omitempty"`
	// Targets are those that it restarted, or whose traffic it moved. Neither leaves an entry to tell that from.
	Targets []string `json:"targets,omitempty"`
	// Serving has, by address, the version that a stage was to leave serving. It is for a store that does not keep Expected.
	Serving map[string]string `json:"serving,omitempty"`
	// Reason says why it held or unheld the environment, or overrode the policy.
	Reason string `json:"reason,omitempty"`
	// Ended is zero unless the store knows it.
	Ended time.Time `json:"-"`

	// Begun has the entries that the run began with, and Expected those that it was to end with.
	Begun    Record `json:"-"`
	Expected Record `json:"-"`
}

// PastChange is what a past run did, or tried to do, to one target.
type PastChange struct {
	Address string  `json:"address"`
	From    string  `json:"from"`
	To      string  `json:"to"`
	Outcome Outcome `json:"outcome"`
	// FromLiterals are those that From had, which a rollback to it restores.
	FromLiterals map[string]string `json:"from_literals,omitempty"`
}

// TargetsWithoutEntry returns, for a plan, what its run has as PastRun.Targets.
func (result *Result) TargetsWithoutEntry() (addresses []string) {
	for _, t := range result.Targets {
		if t.Outcome == Planned && !result.Command.Has(KeepsRecord) {
			addresses = append(addresses, t.Address)
		}
	}
	return addresses
}

// Succeeded returns the run with the changes and the outcome that it has if it ended as expected.
func (p PastRun) Succeeded() PastRun {
	p.Outcome, p.Changes = Unchanged, nil
	for _, address := range slices.Sorted(maps.Keys(p.Begun)) {
		begun, expected := p.Begun[address], p.Expected[address]
		change := PastChange{Address: address, From: begun.Version, To: begun.Pending, FromLiterals: begun.Literals, Outcome: Released}
		switch {
		case p.Command.Has(undoes) && expected.Pending+expected.Staged == "":
			change.To, change.Outcome = cmp.Or(begun.Pending, begun.Staged), Restored
		case p.Command == Stage && expected.Staged == begun.Pending && expected.awaitsPromote(begun):
			change.Outcome = Staged
		case !expected.Settled(): // an earlier run left it so
			continue
		}
		if change.To == "" {
			continue
		}
		p.Changes = append(p.Changes, change)
		if p.Outcome != Staged {
			p.Outcome = change.Outcome
		}
	}
	switch p.Command {
	case Traffic:
		p.Outcome = Released
	case Restart:
		p.Outcome = Restarted
	}
	return p
}

// Instead returns a run that was taken to have succeeded with another outcome, for all but the addresses that it released.
func (p PastRun) Instead(outcome Outcome, released []string) PastRun {
	p.Outcome, p.Changes = outcome, slices.Clone(p.Changes)
	for i, change := range p.Changes {
		if !slices.Contains(released, change.Address) {
			p.Changes[i].Outcome = outcome
		}
	}
	return p
}

// awaitsPromote tells a target that stage was to leave waiting from a dependency that it was to release.
func (e RecordEntry) awaitsPromote(begun RecordEntry) bool {
	return e.Version == begun.Version && maps.Equal(e.Literals, begun.Literals)
}

// change returns what the run did to an address, or the zero value.
func (p PastRun) change(address string) PastChange {
	if i := slices.IndexFunc(p.Changes, func(c PastChange) bool { return c.Address == address }); i >= 0 {
		return p.Changes[i]
	}
	return PastChange{}
}

// BeforeLatest returns the entries that the last release began with, as far as its own tell.
func (r Record) BeforeLatest() Record {
	begun := Record{}
	for address, e := range r {
		if e.Latest {
			begun[address] = RecordEntry{Version: cmp.Or(e.Previous, e.Left), Pending: e.Version}
		}
	}
	return begun
}

// HistoryLength is how many runs the command history shows.
const HistoryLength = 50

// showHistory lists the environment's runs, whatever config they came from, or those of the services in --only.
func (r *run) showHistory(ctx context.Context) {
	targets := r.byAddress
	r.setServices(nil)
	if r.PastRuns == nil {
		r.fail(errors.New("there is no history to show: name the repository that keeps it with --record-repository OWNER/REPO, or the result file with --baseline"))
		return
	}
	isInside := func(address string) bool { return len(r.Only) == 0 || targets[address] != nil }
	changesInside := func(c PastChange) bool { return isInside(c.Address) }
	runs, err := r.PastRuns.Find(ctx, HistoryLength, func(p PastRun) bool {
		return len(r.Only) == 0 || slices.ContainsFunc(p.Changes, changesInside) || slices.ContainsFunc(p.Targets, isInside)
	})
	r.fail(err)
	if err == nil && r.Holds != nil { // a hold is of every service
		holds, err := r.Holds.Recent(ctx, HistoryLength)
		r.fail(err)
		runs = NewestFirst(runs, holds)
		runs = runs[:min(len(runs), HistoryLength)]
	}
	r.history = []PastRun{}
	for _, p := range runs {
		p.Changes, p.Targets = filter(p.Changes, changesInside), filter(p.Targets, isInside)
		r.history = append(r.history, p)
	}
}

// NewestFirst merges two lists of runs. Each keeps its own order, which is its store's and surer than any clock.
func NewestFirst(a, b []PastRun) (runs []PastRun) {
	for len(a) > 0 && len(b) > 0 {
		if b[0].At.After(a[0].At) {
			runs, b = append(runs, b[0]), b[1:]
		} else {
			runs, a = append(runs, a[0]), a[1:]
		}
	}
	return slices.Concat(runs, a, b)
}

// findLast returns the newest run that matches and has an outcome for an address, or nil.
func (r *run) findLast(ctx context.Context, address string, outcome Outcome, match func(PastRun) bool) (*PastRun, error) {
	if r.PastRuns == nil {
		return nil, nil
	}
	hasOutcome := func(p PastRun) bool { return p.change(address).Outcome == outcome }
	// Most often the first will do. The others are for a version that failed when it was released again.
	for _, limit := range []int{1, HistoryLength} {
		runs, err := r.PastRuns.Find(ctx, limit, func(p PastRun) bool { return hasOutcome(p) && match(p) })
		if i := slices.IndexFunc(runs, hasOutcome); i >= 0 {
			return &runs[i], nil
		} else if err != nil || len(runs) == 0 {
			return nil, err
		}
	}
	return nil, nil
}

// findLastReleases gives each target the run that released the version in its entry.
func (r *run) findLastReleases(ctx context.Context) {
	for _, t := range filter(r.observed(), func(t *target) bool { return t.entry.Version != "" }) {
		release, err := r.findLast(ctx, t.Address(), Released, func(p PastRun) bool { return p.change(t.Address()).To == t.entry.Version })
		if err != nil {
			r.warn("The last releases are not shown: %v", err)
			return
		} else if release != nil {
			release.Changes = []PastChange{release.change(t.Address())}
			t.report.LastRelease = release
		}
	}
}

// findServed reports whether the record or the history shows that a version once served on a target, and its literals then.
func (r *run) findServed(ctx context.Context, t *target, version string) (literals map[string]string, served bool, err error) {
	address := t.Address()
	if t.entry.Version == version {
		return t.entry.Literals, true, nil
	}
	if r.PastRuns != nil {
		replaced, err := r.PastRuns.Find(ctx, 1, func(p PastRun) bool { return p.change(address).From == version })
		if err != nil {
			return nil, false, err
		} else if len(replaced) > 0 {
			return replaced[0].change(address).FromLiterals, true, nil
		}
	}
	// No run started from it, so a hotfix replaced it.
	release, err := r.findLast(ctx, address, Released, func(p PastRun) bool { return p.change(address).To == version })
	if release != nil {
		return release.Expected[address].Literals, true, nil
	}
	return nil, version == t.entry.Previous || version == t.entry.Left, err
}
