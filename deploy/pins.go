package deploy

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/org/evolve-deploy/deploy/config"
)

func isDigest(version string) bool { return strings.HasPrefix(version, "sha256:") }

// isPackage reports whether the target runs a zip rather than an image.
func (t *target) isPackage() bool { return t.Code != config.Code{} }

// isReleasable reports whether --set could name a live version. A package that
// another tool deployed is known only by its checksum.
func (t *target) isReleasable(version string) bool {
	checksumOnly := t.isPackage() && isDigest(version)
	return version != "" && !checksumOnly
}

// pin fixes a target's source to the digest that the lock, a promotion or the version itself names.
func (r *run) pin(ctx context.Context, t *target, promoted string) error {
	version := t.source.Version
	if isDigest(version) {
		return nil
	}
	named, origin := t.namedDigest(), "the version names"
	if promoted != "" {
		named, origin = promoted, r.From.Config.Environment+" runs"
	} else if named == "" && r.Command == Promote && t.entry.Staged == version {
		named, origin = t.entry.StagedDigest, "stage chose"
	}
	locked := r.Pins[t.Address()][version]
	switch {
	case locked == "" && r.RequirePins && t.namedDigest() == "":
		return r.lockMissing(t)
	case locked != "" && named != "" && locked != named:
		return &Refusal{
			Code:    LockMismatch,
			Problem: fmt.Sprintf("%s is locked to %s, but %s %s", version, locked, origin, named),
			Fix:     "Find out which build is right. If it is not the locked one, run " + r.relock(t) + ".",
		}
	case locked != "" && t.namedDigest() == "":
		t.source.Digest = locked
		if err := r.checkUnmoved(ctx, t); err != nil {
			return err
		}
	case named != "":
		t.source.Digest = named
		if !t.isPackage() {
			break // looked up by that digest, as any image is
		}
		if now := t.currentDigest(ctx); now != "" && now != named {
			return &Refusal{
				Code:    PackageMissing,
				Problem: fmt.Sprintf("the package of %s here is %s, but %s %s", version, now, origin, named),
				Fix:     "Copy that package to this environment's location.",
			}
		}
	case t.service.keepsLive && t.liveVersion() == version:
		return t.keepRunningBuild(ctx)
	case r.hooksNameDigest(t):
		// What a hook has verified is what is released, even if the tag moves meanwhile.
		if t.source.Digest = t.currentDigest(ctx); t.source.Digest == "" {
			return nil
		}
	default:
		return nil
	}
	return t.learnRunningDigest(ctx)
}

func (r *run) relock(t *target) string {
	return "`" + r.commandLine(Lock, t.service, "--set", t.service.Name+"="+t.source.Version) + "`"
}

func (r *run) lockMissing(t *target) error {
	return &Refusal{Code: LockMissing, Problem: t.source.Version + " has no entry in the lock file", Fix: "Run " + r.relock(t) + " and commit the file."}
}

// checkUnmoved refuses a locked source whose name leads to another build by now.
func (r *run) checkUnmoved(ctx context.Context, t *target) error {
	now := t.currentDigest(ctx)
	if now == "" || now == t.source.Digest {
		return nil
	}
	return &Refusal{
		Code:    LockMismatch,
		Problem: fmt.Sprintf("%s is locked to %s, but is now %s", t.source.Version, t.source.Digest, now),
		Fix:     "Find out who replaced it. If the new build is meant, run " + r.relock(t) + " and commit the file.",
	}
}

// pinEarlier fixes the source of a rollback or an undo to its locked digest. An image is
// found by that even if its tag has moved; a package that was replaced is gone.
func (r *run) pinEarlier(ctx context.Context, t *target) error {
	if isDigest(t.source.Version) {
		return nil
	}
	t.source.Digest = cmp.Or(r.Pins[t.Address()][t.source.Version], r.setDigest(t))
	switch {
	case t.source.Digest == "" && r.RequirePins && r.Command == Rollback: // an undo is never held up
		return r.lockMissing(t)
	case r.setDigest(t) != "" && r.setDigest(t) != t.source.Digest:
		return &Refusal{
			Code:    LockMismatch,
			Problem: fmt.Sprintf("%s is locked to %s, but --set names %s", t.source.Version, t.source.Digest, r.setDigest(t)),
			Fix:     "Leave the digest out, to go back to the locked build.",
		}
	case t.source.Digest != "" && t.isPackage():
		return r.checkUnmoved(ctx, t)
	}
	return nil
}

// setDigest is namedDigest, if --set named it. The config's is of the release that is being left.
func (r *run) setDigest(t *target) string {
	if _, set := r.Set[t.service.Name]; !set {
		return ""
	}
	return t.namedDigest()
}

// keepsItsBuild reports whether going back to a revision starts the right build. One that names only
// a tag gets whatever the tag is now, so it will not do if that differs from the lock.
func (r *run) keepsItsBuild(ctx context.Context, t *target, revision *Revision) (keeps bool, err error) {
	if revision.Version == "" {
		return true, nil
	}
	if t.source, err = r.sourceOf(t, revision.Version); err != nil {
		return false, err
	}
	if revision.Digest != "" {
		return cmp.Or(r.setDigest(t), revision.Digest) == revision.Digest, nil
	}
	if err := r.pinEarlier(ctx, t); err != nil {
		return false, err
	}
	return t.source.Digest == "" || t.isPackage() || t.currentDigest(ctx) == t.source.Digest, nil
}

// needsPinning reports whether the live image names the wanted tag alone, and is not known to be the
// pinned build. A driver takes the two for the same, so the core has to ask for a new revision.
func (r *run) needsPinning(t *target) bool {
	pinned := t.source.Digest
	if pinned == "" || t.isPackage() || t.liveVersion() != t.source.Version || t.snapshot.State().Live.Digest != "" {
		return false
	}
	if running := t.state.Live.Digest; running != "" && running != pinned {
		return true
	}
	// Elsewhere, the running digest is only what the tag is now.
	return !t.state.RecordsBuild && (t.namedDigest() != "" || r.Pins[t.Address()][t.source.Version] != "")
}

// currentDigest is what the wanted version's name leads to today, or "". Whether
// it exists is checked later, and only if it is to be released.
func (t *target) currentDigest(ctx context.Context) string {
	artifact, err := t.locate(ctx, Source{Version: t.source.Version, Code: t.source.Code})
	if err == nil && artifact.Unchecked != "" {
		t.warn("%s was not checked against its pin: %s", t.source.Version, artifact.Unchecked)
	}
	return artifact.Digest
}

// learnRunningDigest lets the plan see that the live tag is another build than the pinned one.
func (t *target) learnRunningDigest(ctx context.Context) error {
	if t.liveVersion() != t.source.Version || t.state.Live.Digest != "" {
		return nil
	}
	live := *t.state.Live
	var err error
	live.Digest, err = retry(t.reading(ctx), t.snapshot.RunningDigest)
	t.state.Live = &live
	return err
}
