package webapp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/providers/azure/internal/appservice"
	"github.com/org/evolve-deploy/providers/azure/internal/arm"
)

// rollout gives a web app another image and other settings. Its undo is the same change, to the old ones.
type rollout struct {
	*app
	writer        arm.Writer
	found         change // what was declared when planning
	foundMarker   marker
	release, undo goal
}

// goal is one change, and how far it has got.
type goal struct {
	change
	state goalState
	check *startCheck // nil until the change is sent
}

type goalState int

const (
	writing  goalState = iota
	starting           // the app has had the change, so anything else is another writer's
	started            // only the metadata is left to write
)

func (r *rollout) Stage(context.Context) (deploy.Progress, error) { return done, nil }

func (r *rollout) Shift(ctx context.Context, _ int) (deploy.Progress, error) {
	return r.converge(ctx, &r.release)
}

func (r *rollout) Undo(ctx context.Context) (deploy.Progress, error) {
	if !r.writer.MayHaveWritten {
		return done, nil
	}
	return r.converge(ctx, &r.undo)
}

// Finish removes the marker of an interrupted release. One that ends removes its own.
func (r *rollout) Finish(ctx context.Context) (deploy.Progress, error) {
	if r.release.state == started {
		return done, nil
	}
	now, err := r.read(ctx)
	if err != nil {
		return deploy.Progress{}, err
	}
	if now.declared().has(r.foundMarker.To) {
		return r.unmark(ctx, now, now.image())
	}
	return r.unmark(ctx, now, now.Metadata[startedKey])
}

func (r *rollout) converge(ctx context.Context, g *goal) (deploy.Progress, error) {
	var failure *deploy.Failure
	if g.state == starting {
		switch progress, err := g.check.step(ctx); {
		case progress.Done:
			g.state = started
		case !errors.As(err, &failure):
			return progress, err
		}
	}
	// The status names no image, so whose container started or failed shows only in what is declared.
	now, err := r.read(ctx)
	if err == nil && g.Image != r.found.Image && now.image() == g.Image && !now.declared().has(g.change) {
		now, err = r.read(ctx) // the same change may have landed between the reads of the settings and of the image
	}
	switch {
	case err != nil:
		return deploy.Progress{}, err
	case !now.declared().has(g.change):
		return r.write(ctx, now, g)
	case failure != nil:
		return deploy.Progress{}, failure
	case g.state == started:
		return r.unmark(ctx, now, g.Image)
	case g == &r.undo && g.check == nil && r.release.state == writing && now.declared().has(r.found):
		return r.unmark(ctx, now, now.Metadata[startedKey]) // the release never took effect
	}
	if g.state = starting; g.check == nil {
		// It was declared by another run or writer, and nothing shows whether the containers are from before that.
		g.check, r.writer.MayHaveWritten = startCheckAfter(r.api, now.instances), true
		if slices.ContainsFunc(now.instances, func(i instance) bool { return !i.starting() }) {
			g.check.withRestart()
		}
	}
	return deploy.Progress{Again: true}, nil
}

// write sends a goal, unless another writer has changed the app.
func (r *rollout) write(ctx context.Context, now *view, g *goal) (deploy.Progress, error) {
	declared := now.declared()
	if g.state != writing || !declared.has(r.found) && !declared.has(r.release.change) {
		if progress, err := r.unmark(ctx, now, now.Metadata[startedKey]); !progress.Done {
			return progress, err
		}
		return deploy.Progress{}, overtaken(now)
	}
	if g == &r.release {
		if progress, err := r.prepare(ctx, now); !progress.Done {
			return progress, err
		}
	}
	check := startCheckAfter(r.api, now.instances)
	if g == &r.undo {
		check.afterWrite(now.instances)
	}
	_, err := r.writer.Write(ctx, r.patch(declared, g.change), nil)
	if !arm.Rejected(err) {
		g.check = check
	}
	if err == nil {
		g.state = starting
	}
	return arm.Step("writing the image and the settings", err)
}

// prepare is Done when no start is under way that could be taken for the release's, and the marker is written.
func (r *rollout) prepare(ctx context.Context, now *view) (deploy.Progress, error) {
	if !r.mayReplaceMarker(now) {
		return deploy.Progress{}, fmt.Errorf("%w: another run has begun to release %s", deploy.ErrOvertaken, now.marker().To.Image)
	}
	if busy, found := now.instances.find(func(i instance) bool { return i.starting() && !i.failing() }); found {
		return deploy.Progress{Detail: "waiting for an earlier start to end: " + busy.progress()}, nil
	}
	ours := marker{r.undo.change, r.release.change, now.instances.history()}.String()
	if now.Metadata[appservice.MarkerKey] == ours {
		return done, nil
	}
	return appservice.Again(r.putMetadata(ctx, appservice.With(now.Metadata, appservice.MarkerKey, ours)))
}

// patch sets the image and the settings in one call, so that no container starts with only one of them.
func (r *rollout) patch(declared spec, to change) arm.Call {
	type setting struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	var body struct {
		Properties struct {
			LinuxFxVersion string    `json:"linuxFxVersion"`
			AppSettings    []setting `json:"appSettings,omitzero"` // replaces them all
		} `json:"properties"`
	}
	body.Properties.LinuxFxVersion = appservice.ImagePrefix + to.Image
	if settings := declared.with(to).settings; !maps.Equal(settings, declared.settings) {
		body.Properties.AppSettings = []setting{}
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			body.Properties.AppSettings = append(body.Properties.AppSettings, setting{name, settings[name]})
		}
	}
	return r.api.Call(http.MethodPatch, "config/write", "config", "web").WithJSON(body)
}

// mayReplaceMarker is false if another run has written a marker since planning.
func (r *rollout) mayReplaceMarker(now *view) bool {
	return slices.ContainsFunc([]marker{{}, r.foundMarker, {From: r.undo.change, To: r.release.change}}, now.marker().sameRelease)
}

// unmark removes this run's marker, and notes the last image that was seen to start.
func (r *rollout) unmark(ctx context.Context, now *view, startedImage string) (deploy.Progress, error) {
	metadata := appservice.With(appservice.With(now.Metadata, startedKey, startedImage), appservice.MarkerKey, "")
	if !r.mayReplaceMarker(now) || maps.Equal(metadata, now.Metadata) {
		return done, nil
	}
	return r.putMetadata(ctx, metadata)
}

func (r *rollout) putMetadata(ctx context.Context, metadata map[string]string) (deploy.Progress, error) {
	return appservice.Put(ctx, &r.writer, r.api, "metadata", appservice.MarkerKey, metadata)
}

func overtaken(now *view) error {
	return fmt.Errorf("%w: its image or settings were changed, and it now declares %s", deploy.ErrOvertaken, now.image())
}
