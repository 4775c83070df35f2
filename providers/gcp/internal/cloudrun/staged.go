package cloudrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/transport"
	"github.com/org/evolve-deploy/providers/internal/container"
	"github.com/org/evolve-deploy/providers/internal/traffic"
)

// revisionSource is where a staged rollout gets the revision that it moves traffic to.
type revisionSource int

const (
	toBeCreated revisionSource = iota // Stage creates it
	untagged                          // Terraform or a killed run has created it, and Stage only tags it
	stagedSide                        // an earlier run has staged it
	earlierSide                       // it served before, so the template declares something newer
)

// staged moves a service's traffic from one tagged revision to another.
type staged struct {
	updater
	want   container.Spec
	source revisionSource
	// current is the side that was live when planning. next has no revision until Stage has made one.
	current, next traffic.Route
	previousIdle  string // the revision that an undo gives next's tag back to
	waits         bool   // for promote, so its tag must not be left following the latest revision
	shifted       bool   // Shift has been called, so Finish tidies around next and not around current
}

func (s *serviceSnapshot) newStaged(wish deploy.Wish, label string) *staged {
	rollout := &staged{updater: s.newUpdater(wish), current: traffic.Route{Revision: s.live.info.ID, Label: s.live.info.Label}, next: traffic.Route{Label: label}}
	rollout.previousIdle, rollout.waits = s.idleRevision(label), wish.Waits
	return rollout
}

// unstagedTraffic is the traffic with nothing staged.
func (s *staged) unstagedTraffic(v reading) traffic.Table {
	return s.assign(v, s.current.At(100), traffic.Route{Revision: s.previousIdle, Label: s.next.Label})
}

// startingTraffic goes with the template. It pins the live revision, so that the new one never takes
// its traffic. The new one has no name yet, and gets its tag as the latest revision, which saves a write.
func (s *staged) startingTraffic(v reading) traffic.Table {
	if s.waits {
		return s.unstagedTraffic(v)
	}
	return s.assign(v, s.current.At(100), traffic.Route{Revision: traffic.Latest, Label: s.next.Label})
}

// taggedAsLatest reports whether the write that made next has tagged it too.
func (s *staged) taggedAsLatest(v reading) bool {
	return s.source == toBeCreated && settled(v) && v.routes.Equal(s.startingTraffic(v)) && v.served.Labelled(s.next.Label).Revision == s.next.Revision
}

// Stage makes the revision, and tags it by name if that has not tagged it.
func (s *staged) Stage(ctx context.Context) (deploy.Progress, error) {
	v, err := s.readUnchanged(ctx)
	if err != nil {
		return deploy.Progress{}, err
	}
	if s.next.Revision == "" {
		if progress, err := s.makeRevision(ctx, v); !progress.Done {
			return progress, err
		}
	}
	goal := v.routes
	if v.served.Share(s.next.Revision) == 0 && !s.taggedAsLatest(v) {
		goal = s.assign(v, s.current.At(100), s.next)
	}
	progress, err := s.ensureTraffic(ctx, v, goal, "tagging "+s.next.Revision+" as "+s.next.Label)
	if !progress.Done {
		return progress, s.withLogs(ctx, s.next.Revision, err)
	}
	served := v.served.Labelled(s.next.Label)
	switch {
	case served.Revision != s.next.Revision && hasFailed(v):
		return deploy.Progress{}, s.failure(ctx, s.next.Revision, whyFailed(v))
	case served.Revision != s.next.Revision:
		return deploy.Progress{Detail: "tagging " + s.next.Revision + " as " + s.next.Label}, nil
	}
	return s.checkHealth(ctx, served)
}

func (s *staged) makeRevision(ctx context.Context, v reading) (progress deploy.Progress, err error) {
	const detail = "the new revision is starting"
	switch {
	case !settled(v):
		return deploy.Progress{Detail: activity(v, detail)}, nil
	case s.source == toBeCreated && s.written != templateWritten:
		// While traffic follows the latest revision, Terraform can have replaced the one that serves.
		for id := range v.served.Shares() {
			s.current.Revision = id
		}
		return s.write(ctx, v, declaration{s.want, s.startingTraffic(v)}, detail)
	}
	if s.next.Revision, err = s.newRevision(ctx, v, s.want); s.next.Revision == s.current.Revision {
		s.next.Revision, err = "", &deploy.Failure{Reason: "Cloud Run made no new revision"}
	}
	return deploy.Progress{Done: err == nil}, err
}

// checkHealth waits for a side to be ready. If Cloud Run has not started its container, a request makes it try.
func (s *staged) checkHealth(ctx context.Context, side traffic.Route) (deploy.Progress, error) {
	found, err := s.getRevision(ctx, side.Revision)
	if err != nil {
		return deploy.Progress{}, err
	}
	switch ready := conditionOf(found.GetConditions(), "Ready"); {
	case ready.GetState() == failed:
		return deploy.Progress{}, s.failure(ctx, side.Revision, ready.GetMessage())
	case ready.GetState() != succeeded:
		return deploy.Progress{Detail: side.Revision + " is starting"}, nil
	case hasStarted(found.Revision):
		return done, nil
	}
	answer := s.probe(ctx, side.URL)
	if answer != http.StatusInternalServerError && answer != http.StatusServiceUnavailable {
		return done, nil
	}
	// Cloud Run answers so when the container does not start, but a running application may too.
	if found, err = s.getRevision(ctx, side.Revision); err != nil || hasStarted(found.Revision) {
		return deploy.Progress{Done: err == nil}, err
	}
	return deploy.Progress{}, s.failure(ctx, side.Revision, fmt.Sprintf("%s does not seem to start: %s answers %d", side.Revision, side.URL, answer))
}

// probe returns the status of a request to a tag, or 0 if it cannot be reached.
func (s *staged) probe(ctx context.Context, address string) int {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(transport.Redialing(ctx), http.MethodGet, address, nil)
	if err != nil {
		return 0
	}
	if !s.observed.GetInvokerIamDisabled() {
		if token, err := s.IDToken(ctx, address); err == nil {
			request.Header.Set("X-Serverless-Authorization", "Bearer "+token.Reveal())
		}
	}
	client := *s.Access.HTTP
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request)
	if err != nil {
		return 0
	}
	_ = response.Body.Close()
	return response.StatusCode
}

func (s *staged) Shift(ctx context.Context, percent int) (deploy.Progress, error) {
	if s.next.Revision == "" { // nothing was to be staged
		return done, nil
	}
	v, err := s.readUnchanged(ctx)
	if errors.Is(err, deploy.ErrOvertaken) && s.shifted && v.routes.AllOn(s.next.Revision) && v.served.AllOn(s.next.Revision) {
		return done, nil // the switch came first, and another writer has only staged beside it since
	}
	if err != nil {
		return deploy.Progress{}, err
	}
	if progress, err := s.checkTagStayed(v); !progress.Done {
		return progress, err
	}
	current := s.current.At(100 - percent)
	if s.source == earlierSide && percent == 100 {
		// Untag the side that is rolled back from: while the template declares it, it would look
		// staged. Finish restores the template and tags it again.
		current.Revision = ""
	}
	s.shifted = true
	progress, err := s.ensureTraffic(ctx, v, s.assign(v, s.next.At(percent), current), "traffic is moving to "+s.next.Revision)
	return progress, s.withLogs(ctx, s.next.Revision, err)
}

// checkTagStayed fails if a newer revision has taken next's tag, since the smoke checks may have reached that one.
func (s *staged) checkTagStayed(v reading) (deploy.Progress, error) {
	switch tagged := v.served.Labelled(s.next.Label).Revision; {
	case len(s.strategy.Smoke) == 0 || v.routes.Labelled(s.next.Label).Revision != traffic.Latest:
	case !settled(v):
		return deploy.Progress{Detail: activity(v, "Cloud Run is applying a change")}, nil
	case tagged != s.next.Revision:
		return deploy.Progress{}, fmt.Errorf("%s made %s, which took the tag %s, so the smoke checks may not have reached %s; release again",
			cmp.Or(v.GetLastModifier(), "someone"), tagged, s.next.Label, s.next.Revision)
	}
	return done, nil
}

// Undo moves the traffic back first, in a write of its own, so that it waits for no revision to start.
func (s *staged) Undo(ctx context.Context) (deploy.Progress, error) {
	if !s.mayHaveWritten() {
		return done, nil
	}
	v, err := s.read(ctx)
	if err != nil {
		return deploy.Progress{}, err
	}
	old := s.liveSpec()
	ourTemplate := s.expectsTemplate(v) || old.Equal(v.spec)
	switch {
	case s.written == nothingWritten && ourTemplate && s.expectsTraffic(v): // the unanswered write had no effect
		return done, nil
	case !s.expectsTraffic(v):
		return s.yield(ctx, v, ourTemplate)
	case !v.routes.AllOn(s.current.Revision) || !v.served.AllOn(s.current.Revision) || !ourTemplate:
		if progress, err := s.ensureTraffic(ctx, v, s.unstagedTraffic(v), "traffic is moving back to "+s.current.Revision); !progress.Done {
			return progress, err
		}
	}
	if !ourTemplate {
		return deploy.Progress{}, s.overtaken(v)
	}
	return s.ensure(ctx, v, declaration{old, s.unstagedTraffic(v)}, "putting the template back")
}

// yield ends an undo after another writer has moved the traffic, and leaves their shares alone.
// If they also released, it first untags our idle revision, which a rollback would otherwise
// take for one that has served.
func (s *staged) yield(ctx context.Context, v reading, ourTemplate bool) (deploy.Progress, error) {
	tag := v.routes.Labelled(s.next.Label)
	ours := tag.Revision == traffic.Latest || tag == s.next && v.routes.Share(tag.Revision) == 0
	if ours && tag.Percent == 0 && !ourTemplate && s.source != earlierSide {
		expected := s.expected
		defer func() { s.expected, s.unconfirmed = expected, nil }() // this write does not make their shares ours
		return s.write(ctx, v, declaration{routes: v.routes.Relabel(s.next.Label, "")}, "removing the tag "+s.next.Label)
	}
	return deploy.Progress{}, s.overtaken(v)
}

// Finish makes the template declare what serves, since Terraform's next revision is made from it.
func (s *staged) Finish(ctx context.Context) (deploy.Progress, error) {
	switch {
	case !s.shifted:
		return s.redeclareLive(ctx)
	case s.source != earlierSide:
		return done, nil
	}
	return s.tidy(ctx, func(v reading) declaration {
		if s.want.Equal(v.spec) {
			return declaration{}
		}
		return declaration{s.want, s.assign(v, s.next.At(100), s.current)}
	})
}
