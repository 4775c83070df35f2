package deploy

import (
	"maps"
	"slices"
	"time"
)

// Phase is what a target is doing.
type Phase string

// The phases.
const (
	// PhaseSteady: Live serves everything and nothing is on its way. An ECS bake is steady.
	PhaseSteady Phase = "steady"
	// PhaseBusy: the platform is finishing something that brings no new version,
	// such as a lock, a traffic move or its own rollback. The core waits it out.
	PhaseBusy Phase = "busy"
	// PhaseRolling: Incoming is starting, and serves as soon as it can.
	PhaseRolling Phase = "rolling"
	// PhaseStaged: Incoming is starting or waiting, and gets no traffic until told.
	PhaseStaged Phase = "staged"
	// PhaseSplit: Incoming, the newer one, has Share of the traffic.
	PhaseSplit Phase = "split"
	// PhaseFailed: the last rollout failed and is still declared; Live serves.
	PhaseFailed Phase = "failed"
)

// State is what a target runs.
type State struct {
	Phase  Phase
	Detail string // the platform's words on a phase that is not steady, or on a bake
	// Live is what serves, never what a template says. It is nil if nothing ever did.
	Live *Revision
	// LiveFailure is the platform's reason, if Live itself has failed since it started. Such a version is never "released".
	LiveFailure string
	// Incoming is set while rolling, staged or split. A side that was rolled back from is not incoming.
	Incoming *Revision
	Share    int // Incoming's percentage of production traffic
	// Released is Live as the last release left it, where its variables have been written since
	// and the platform takes those apart from the code. A release may have been killed in between.
	Released *Revision
	// Until is when a staged revision expires, or a bake ends.
	Until time.Time
	// Delay is how long the platform itself may hold up one step of a rollout. The default timeout is that much longer.
	Delay time.Duration
	// WriteLag is how long ago the platform may have accepted a write that this state does not show yet.
	WriteLag time.Duration
	// GiveBack is set if this state may be the work of a run's late write. It is how long
	// that run may take to begin putting back the version that it replaced.
	GiveBack time.Duration
	URL      string // the production address, if the platform knows one
	Sides    []Side

	// Stages says that under its strategy the target can hold a version at 0%.
	Stages bool
	// Job says that the target serves no traffic and runs only when started.
	Job bool
	// RecordsBuild says that the platform shows which build it started, even if Live names only a tag.
	RecordsBuild bool
	// HoldsSecrets says that the platform cannot refer to secrets, so any literal may be one.
	HoldsSecrets bool
}

// hasStaged reports whether some version is staged, or part-way through a canary.
func (s State) hasStaged() bool {
	return s.Incoming != nil && (s.Phase == PhaseStaged || s.Phase == PhaseSplit)
}

// detailOfLive is Detail, unless that is about a version which another run has staged.
func (s State) detailOfLive() string {
	if s.hasStaged() {
		return versionName(s.Incoming.Version) + " is staged beside it"
	}
	return s.Detail
}

// routesNowhere reports whether all traffic goes to a revision that cannot answer it.
func (s State) routesNowhere() bool {
	return slices.ContainsFunc(s.Sides, func(side Side) bool { return side.Percent == 100 && (side.Inactive || side.Starting) })
}

// Side is an entry of a target's traffic.
type Side struct {
	Revision Revision // with Label and URL; its Env may be left out unless the label is the strategy's
	Percent  int
	Inactive bool
	Starting bool // it is active, and has no instance that answers yet
}

// Revision is one version with its environment.
type Revision struct {
	ID       string // the platform's name for it
	Version  string // "" if unknown
	Artifact string // the repository; "" for a package
	Digest   string // sha256:<hex>, or "" where that takes another call
	// Containers has one unnamed entry for a function, and none where no environment is managed.
	Containers []Container
	Label      string
	URL        string // reaches this revision alone
	OwnURL     string // does so whichever side the revision is on, where the platform has such an address
}

// Container is a container's environment.
type Container struct {
	Name    string
	Sidecar bool // the release does not write it
	Env     Env
}

// SameCode reports whether two revisions run the same image or package, as far as both know.
func (r Revision) SameCode(other Revision) bool {
	if r.Artifact != other.Artifact {
		return false
	}
	if r.Digest != "" && other.Digest != "" {
		// One package can be built as several versions; an image is known by its tag too.
		return r.Digest == other.Digest && (r.Artifact == "" || r.Version == other.Version)
	}
	return r.Version != "" && r.Version == other.Version
}

// Same reports whether two revisions have the same code and the same variables
// in the containers that a release writes.
func (r Revision) Same(other Revision) bool {
	return r.SameCode(other) && !slices.ContainsFunc(r.Containers, func(c Container) bool {
		return !c.Sidecar && !maps.EqualFunc(c.Env, other.envOf(c.Name), Value.Equal)
	})
}

func (r Revision) envOf(container string) Env {
	for _, c := range r.Containers {
		if c.Name == container {
			return c.Env
		}
	}
	return nil
}

// Env is a set of variables, by name.
type Env map[string]Value

// Value is a literal, or the platform's own reference to one.
type Value struct {
	Text      string
	Reference bool
	// Unread marks a secret that a diff did not read. It is never written.
	Unread bool
}

// Equal compares two values. One that was not read equals any other.
func (v Value) Equal(other Value) bool { return v.Unread || other.Unread || v == other }

// EnvEdit is what a config does to the declared environment.
type EnvEdit struct {
	Set   Env
	Unset []string
}

// Empty reports whether the edit leaves every variable alone.
func (e EnvEdit) Empty() bool { return len(e.Set)+len(e.Unset) == 0 }

// Apply returns declared with the edit made.
func (e EnvEdit) Apply(declared Env) Env {
	env := make(Env, len(declared)+len(e.Set))
	maps.Copy(env, declared)
	for _, name := range e.Unset {
		delete(env, name)
	}
	maps.Copy(env, e.Set)
	return env
}
