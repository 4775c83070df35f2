package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// This file keeps apart the stages of several people in one environment.

// chooseStagedVersions gives each service without --set the version that was staged for it. If the promote's own
// workflow run or pull request has staged, only its stages count, whatever someone else has staged since.
func (r *run) chooseStagedVersions(ctx context.Context) error {
	services := filter(r.services, func(s *service) bool { _, set := r.Set[s.Name]; return !set })
	if len(services) == 0 {
		return nil
	}
	bound, err := r.findOwnStage(ctx, func(PastRun) bool { return true })
	if err != nil {
		return err
	}
	replaced := map[*service]string{}
	for _, s := range services {
		var own ownVersion
		if bound != nil {
			if own, err = r.findOwnVersion(ctx, s); err != nil {
				return err
			}
		}
		if later := own.replacedBy(s); later != "" && r.From == nil {
			replaced[s] = fmt.Sprintf("%s is left out: stage left %s serving, and another run has gone to %s since", s.Name, own.version, later)
		}
		// A version that stage found live or released is no one's own: promote only keeps it.
		counts := func(t *target) bool {
			return t.entry.Staged != "" && (bound == nil || t.entry.Staged == t.entry.Version)
		}
		if own.version != "" {
			s.Version = own.version
		} else if i := slices.IndexFunc(s.targets, counts); i >= 0 {
			s.Version = s.targets[i].entry.Staged
		}
	}
	return r.leaveOut(replaced)
}

// leaveOut takes services out of a promote, each for a reason. It refuses if none remains.
func (r *run) leaveOut(reasons map[*service]string) error {
	var all []string
	for _, s := range filter(r.services, func(s *service) bool { return reasons[s] != "" }) {
		all = append(all, reasons[s])
	}
	if r.setServices(filter(r.services, func(s *service) bool { return reasons[s] == "" })); len(r.services) == 0 {
		return &Refusal{Code: NothingStaged, Problem: strings.Join(all, "; "), Fix: "Stage the version that you want first."}
	}
	for _, reason := range all {
		r.warn("%s.", reason)
	}
	return nil
}

// ownVersion is what the run's own stage made of a service. Its zero value is nothing.
type ownVersion struct {
	version string
	serves  bool // stage found it live or released it, so promote has only to keep it
}

// replacedBy returns the version that a later run has put, or is putting, in the place of one that served; or "".
func (own ownVersion) replacedBy(s *service) string {
	for _, t := range s.targets {
		if last := cmp.Or(t.entry.Pending, t.entry.Version); own.serves && last != "" && last != own.version {
			return last
		}
	}
	return ""
}

// findOwnVersion returns the version that the run's own last stage of a service staged or found live. A stage
// that found the service live leaves what an earlier one staged, so that counts for as long as it waits.
func (r *run) findOwnVersion(ctx context.Context, s *service) (ownVersion, error) {
	last, err := r.findOwnStage(ctx, func(p PastRun) bool { return p.staged(s)+p.foundLive(s) != "" })
	if last == nil {
		return ownVersion{}, err
	} else if version := last.staged(s); version != "" {
		released := s.has(func(t *target) bool { return last.change(t.Address()).Outcome == Released })
		return ownVersion{version, released}, nil
	}
	earlier, err := r.findOwnStage(ctx, func(p PastRun) bool { return p.staged(s) != "" })
	if earlier != nil && s.has(func(t *target) bool { return t.entry.Staged == earlier.staged(s) }) {
		return ownVersion{version: earlier.staged(s)}, nil
	}
	return ownVersion{last.foundLive(s), true}, err
}

// leaveOthersStages takes someone else's services out of an abort whose own workflow run or pull request
// has staged, and reports whether there were any. A service in --set stays.
func (r *run) leaveOthersStages(ctx context.Context, versionToAbort func(*target) string) bool {
	named := func(s *service) bool { _, set := r.Set[s.Name]; return set }
	aborts := func(t *target) bool { return versionToAbort(t) != "" }
	targets := filter(r.observed(), func(t *target) bool { return aborts(t) && !named(t.service) })
	others, err := r.findOthersTargets(ctx, targets, versionToAbort)
	if err != nil {
		r.warn("Nothing shows whose stage this is, so it is taken back: %v", err)
	}
	if len(others) == 0 {
		return false
	}
	left := map[*service]bool{}
	for _, t := range others {
		s, version := t.service, versionToAbort(t)
		if left[s] {
			continue
		}
		left[s] = true
		what := versionName(version)
		if t.hasStaged() {
			what = r.describeStage(ctx, t)
		}
		r.notices = append(r.notices, fmt.Sprintf("%s is left alone: %s is not from this workflow run or pull request. To take it back, run `%s`.",
			s.Name, what, r.commandLine(Abort, s, "--set", s.Name+"="+version)))
	}
	// Those with nothing to abort are left out too: their entries tell the other's promote what to keep.
	r.setServices(filter(r.services, func(s *service) bool { return named(s) || !left[s] && s.has(aborts) }))
	return true
}

// findOthersTargets returns the targets whose version did not come from the run's own workflow run
// or pull request. It returns none if neither has staged.
func (r *run) findOthersTargets(ctx context.Context, targets []*target, version func(*target) string) (others []*target, _ error) {
	if len(targets) == 0 {
		return nil, nil
	}
	if stage, err := r.findOwnStage(ctx, func(PastRun) bool { return true }); stage == nil {
		return nil, err
	}
	for _, t := range targets {
		// An apply counts too: abort is the remedy for one that was killed.
		own, err := r.findOwnRun(ctx, func(p PastRun) bool { return !p.Command.Has(undoes) && p.change(t.Address()).To == version(t) })
		if err != nil {
			return nil, err
		} else if own == nil {
			others = append(others, t)
		}
	}
	return others, nil
}

func (r *run) findOwnStage(ctx context.Context, match func(PastRun) bool) (*PastRun, error) {
	return r.findOwnRun(ctx, func(p PastRun) bool { return p.Command == Stage && match(p) })
}

// findOwnRun returns the last run that matches from the run's own workflow run, else from
// its pull request, where the same person's comes first. It is nil if there is none.
func (r *run) findOwnRun(ctx context.Context, match func(PastRun) bool) (*PastRun, error) {
	me := r.Actor
	if r.PastRuns == nil || me.RunURL+me.PullURL == "" {
		return nil, nil
	}
	samePull := func(p PastRun) bool { return me.PullURL != "" && p.PullURL == me.PullURL }
	for _, isOwn := range []func(PastRun) bool{
		func(p PastRun) bool { return me.RunURL != "" && p.RunURL == me.RunURL },
		func(p PastRun) bool { return samePull(p) && p.Name == me.Name },
		samePull,
	} {
		runs, err := r.PastRuns.Find(ctx, 1, func(p PastRun) bool { return isOwn(p) && match(p) })
		if err != nil {
			return nil, err
		} else if len(runs) > 0 {
			return &runs[0], nil
		}
	}
	return nil, nil
}

// staged returns the version of a service that a stage was to leave for promote, or "".
func (p PastRun) staged(s *service) string {
	for _, t := range s.targets {
		if change := p.change(t.Address()); change.To != "" {
			return change.To
		}
	}
	return ""
}

// foundLive returns the version of a service that a stage was to leave serving, or "".
func (p PastRun) foundLive(s *service) string {
	for _, t := range s.targets {
		if version := cmp.Or(p.Expected[t.Address()].Version, p.Serving[t.Address()]); version != "" {
			return version
		}
	}
	return ""
}

// describeStage names a target's staged version, with who staged it if the history tells.
func (r *run) describeStage(ctx context.Context, t *target) string {
	version := t.state.Incoming.Version
	stage, _ := r.findLast(ctx, t.Address(), Staged, func(p PastRun) bool { return p.change(t.Address()).To == version }) // it only words a message
	if stage == nil {
		return versionName(version)
	}
	origin := []string{"staged"}
	if stage.Name != "" {
		origin = append(origin, "by", stage.Name)
	}
	origin = append(origin, "at", stage.At.Format("2006-01-02 15:04 UTC"))
	if stage.PullURL != "" {
		origin = append(origin, "for", stage.PullURL)
	} else if stage.RunURL != "" {
		origin = append(origin, "in", stage.RunURL)
	}
	return fmt.Sprintf("%s (%s)", version, strings.Join(origin, " "))
}

// warnOfReplacedStage says whose stage a release takes the place of.
func (r *run) warnOfReplacedStage(ctx context.Context, t *target) {
	if !t.hasStaged() || !t.plan.does(stepStage) || r.Command == Promote || t.failed() {
		return
	}
	replacement := t.source.Version
	if t.hasStagedVersion(replacement) {
		if t.resumes() {
			return
		}
		replacement = "another revision of " + replacement // of another build, or with other variables
	}
	t.warn("%s takes the place of the staged %s, which can then no longer be promoted", replacement, r.describeStage(ctx, t))
}
