package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/lockfile"
)

func (o Options) lockPath() string {
	return filepath.Join(filepath.Dir(o.ConfigPath()), "evolve-deploy.lock")
}

// applyLock gives a request the lock's digests.
func (e *execution) applyLock(request *deploy.Request) error {
	if !request.Command.Has(deploy.UsesLock) {
		return nil
	}
	lock, err := lockfile.Read(e.lockPath())
	if err != nil && !request.Command.Has(deploy.TakesVersions) {
		e.warn("the lock was not used: %v", err) // a broken file must not keep a bad version live
		return nil
	} else if err != nil {
		return err
	}
	request.Pins, request.RequirePins = lock.Pins(request.Config.Environment), e.readonlyLock()
	return nil
}

// lock records what each version resolves to. With a readonly lock it only compares.
func (e *execution) lock(ctx context.Context, cfg *config.Config) *deploy.Result {
	lock, err := lockfile.Read(e.lockPath())
	if err != nil {
		return e.failure(err)
	}
	result := e.runCore(ctx, deploy.Lock, cfg)
	if result.ExitCode == deploy.ExitFailed {
		return result
	}
	pins := lock.Pins(cfg.Environment)
	var problems []error
	var changed []deploy.TargetResult
	for _, target := range result.Targets {
		switch pinned := pins[target.Address][target.To]; {
		case pinned == target.Digest:
		case e.readonlyLock():
			problems = append(problems, e.staleLock(target, pinned))
		default:
			if pinned != "" {
				e.warn("%s: %s has moved from %s to %s, and the lock now has the new digest", target.Address, target.To, pinned, target.Digest)
			}
			changed = append(changed, target)
		}
	}
	if err = errors.Join(problems...); err == nil && len(changed) > 0 {
		err = e.rewrite(result, e.lockPath(), func() ([]byte, error) { return e.lockWith(cfg.Environment, changed) })
	}
	e.fail(result, err)
	return result
}

// lockWith reads the lock again, since another run may have written it, and adds the targets' digests.
func (e *execution) lockWith(environment string, targets []deploy.TargetResult) ([]byte, error) {
	lock, err := lockfile.Read(e.lockPath())
	if err != nil {
		return nil, err
	}
	for _, target := range targets {
		lock.Record(environment, target.Address, target.To, target.Digest)
	}
	return lock.Encode()
}

func (o Options) staleLock(target deploy.TargetResult, pinned string) *deploy.Refusal {
	var flags []string
	if o.From != "" {
		flags = append(flags, "--from", o.From)
	}
	for _, service := range slices.Sorted(maps.Keys(o.Set)) {
		flags = append(flags, "--set", service+"="+o.Set[service])
	}
	relock := o.CommandLine(deploy.Lock, flags...)
	refusal := &deploy.Refusal{
		Code: deploy.LockMissing, Target: target.Address,
		Problem: fmt.Sprintf("the lock has no entry for %s, and is readonly", target.To),
		Fix:     fmt.Sprintf("Run `%s` and commit the lock.", relock),
	}
	if pinned != "" {
		refusal.Code = deploy.LockMismatch
		refusal.Problem = fmt.Sprintf("%s was locked at %s and is now %s", target.To, pinned, target.Digest)
		refusal.Fix = fmt.Sprintf("If the new build is meant, run `%s` and commit the lock.", relock)
	}
	return refusal
}
