package deploy

import "context"

// fewImages is how many tags a release with nothing to change looks up unasked. Each costs a call,
// and a large one has none to spare: see its goal in docs/performance.md.
const fewImages = 10

// warnOfMovedTags tells of each live tag that was pushed again, where no pin or plan shows that.
func (r *run) warnOfMovedTags(ctx context.Context) {
	targets := filter(r.observed(), func(t *target) bool {
		pinned := t.source.Digest != "" || isDigest(t.source.Version)
		return t.state.RecordsBuild && !pinned && t.liveVersion() == t.source.Version
	})
	isSet := func(t *target) bool { _, set := r.Set[t.service.Name]; return set }
	unasked := map[string]bool{}
	for _, t := range targets {
		if !isSet(t) {
			unasked[t.state.Live.Artifact] = true
		}
	}
	if r.writes && !r.hasSteps() && len(unasked) > fewImages {
		r.warn("With nothing to change, the tags of %d images were not looked up. If one may have been pushed again, `%s` tells.",
			len(unasked), r.commandLine(Diff, nil))
		targets = filter(targets, isSet)
	}
	inParallel(targets, func(t *target) { t.warnIfTagMoved(ctx) })
}

// warnIfTagMoved lets neither read's failure stop a run: with no lock, nothing says which build is right.
func (t *target) warnIfTagMoved(ctx context.Context) {
	running, _ := retry(t.reading(ctx), t.snapshot.RunningDigest) // first, while all targets ask at once and a provider can batch it
	if running == "" {
		return
	}
	switch now, _ := t.locate(ctx, t.source); {
	case now.Digest == "" || now.Digest == running || now.Name != t.state.Live.Artifact:
	case t.differs:
		t.warn("%s was pushed again: %s runs, and this release starts %s", t.source.Version, running, now.Digest)
	default:
		t.warn("%s was pushed again: %s runs, and the tag is now %s. To release that build, run `lock` first, or name it as %[1]s@%[3]s",
			t.source.Version, running, now.Digest)
	}
}
