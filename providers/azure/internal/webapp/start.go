package webapp

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/providers/azure/internal/appservice"
	"github.com/org/evolve-deploy/providers/azure/internal/arm"
)

const (
	// handoverTime is how long new containers must stay up. App Service's logs show the old one gone some 35 s
	// after the new one has started. A start that an earlier write caused is also replaced within this time.
	handoverTime = 40 * time.Second
	// restartAfter is how long Azure gets to begin a start by itself.
	restartAfter = 2 * time.Minute
)

// startCheck waits until every instance runs a container that started after some moment. That the app
// answers, or reads Started, shows nothing: the old container serves until a new one has started.
type startCheck struct {
	site  arm.Resource
	since history
	// earlier has the instances that were not up at that moment. The first error of each
	// may be that of the start from before, so it is excused, and its time is kept here.
	earlier map[string]time.Time
	// seenStarting stands in for the time of the start, where the status has none.
	seenStarting map[string]bool

	restart *appservice.Restart // nil until one is called for
	active  time.Time           // when something was last seen to happen
	up      time.Time           // since when every container has been new
	upAs    time.Time           // the latest start among them
	passed  history             // of the instances, once it is done
}

func newStartCheck(site arm.Resource, since history) *startCheck {
	return &startCheck{site: site, since: since, earlier: map[string]time.Time{}, seenStarting: map[string]bool{}, active: time.Now()}
}

// startCheckAfter waits for containers that start after this reading.
func startCheckAfter(site arm.Resource, before instances) *startCheck {
	c := newStartCheck(site, before.history())
	for _, i := range before {
		if !i.up() {
			c.earlier[i.InstanceID] = time.Time{}
		}
	}
	return c
}

// afterWrite is for a write that follows another. The start that the other causes may be yet to show, and to fail.
func (c *startCheck) afterWrite(before instances) {
	for _, i := range before {
		c.earlier[i.InstanceID] = time.Time{}
	}
}

// withRestart has the check cause the start that it waits for.
func (c *startCheck) withRestart() *startCheck {
	c.restart = &appservice.Restart{Site: c.site}
	return c
}

func (c *startCheck) step(ctx context.Context) (deploy.Progress, error) {
	if c.restart != nil {
		if progress, err := c.restart.Step(ctx); !progress.Done {
			return progress, err
		}
	}
	handingOver := deploy.Progress{Detail: "the new container has started; waiting for the old one to go"}
	if time.Since(c.up) < handoverTime {
		return handingOver, nil
	}
	now, err := readInstances(ctx, c.site)
	if err != nil {
		return deploy.Progress{}, err
	}
	if err := c.note(now); err != nil {
		return deploy.Progress{}, err
	}
	if len(now) == 0 || slices.ContainsFunc(now, c.isOld) {
		return c.keepWaiting(now), nil
	}
	if latest := now.history().Started; c.up.IsZero() || !latest.Equal(c.upAs) {
		c.up, c.upAs = time.Now(), latest
		return handingOver, nil
	}
	c.passed = now.history()
	return done, nil
}

func startFailure(site arm.Resource, i instance) error {
	return &deploy.Failure{Reason: fmt.Sprintf("%s; for its log, run `az webapp log startup show -g %s -n %s`", i.failure(), site.Group, site.Name)}
}

// note remembers which instances are starting, and returns the failure of any.
func (c *startCheck) note(now instances) error {
	for _, i := range now {
		switch excused, wasDown := c.earlier[i.InstanceID]; {
		case !c.since.failedSince(i), i.failed().Equal(excused):
		case wasDown && excused.IsZero():
			c.earlier[i.InstanceID], c.seenStarting[i.InstanceID] = i.failed(), false
		default:
			return startFailure(c.site, i)
		}
		if i.starting() {
			c.seenStarting[i.InstanceID], c.active = true, time.Now()
		}
	}
	return nil
}

func (c *startCheck) isOld(i instance) bool {
	if i.started().IsZero() {
		return !i.up() || !c.seenStarting[i.InstanceID]
	}
	return !c.since.startedSince(i)
}

// keepWaiting asks for one restart if no start comes, or if it was missed.
func (c *startCheck) keepWaiting(now instances) deploy.Progress {
	c.up = time.Time{}
	if c.restart == nil && time.Since(c.active) > restartAfter {
		c.withRestart()
	}
	if old, found := now.find(c.isOld); found {
		return deploy.Progress{Detail: old.progress()}
	}
	return deploy.Progress{Detail: "Azure shows no instance"}
}
