package conformance

import (
	"strings"
	"time"

	"github.com/org/evolve-deploy/deploy/config"
)

// Kind is a form of target, and what it supports. The suite holds each driver to
// its row, and the grid in the docs is checked against this table.
type Kind struct {
	Cloud   config.Provider
	Type    config.TargetType
	Variant string

	Env        bool // its environment is managed
	Containers bool // it can have a sidecar
	Package    bool // it runs a zip, not an image
	Job        bool
	Stages     bool // blue-green and canary
	Labels     bool // its sides have names
	TestURL    bool // a staged version has an address
	SeesCrash  bool // a version that cannot start fails the rollout
	History    bool // a direct release can be rolled back with no baseline
	Tasks      bool
	ErrorRate  bool // a watch has the platform's error rate
	Latency    bool // and the latency of one version
	Restarts   bool // restart starts new instances; a job has none
	// SeesLaterCrash says that a version which starts, and then keeps crashing during the watch, fails the release.
	SeesLaterCrash bool
	// Conditional says that the platform rejects a write if the resource changed since it was read.
	Conditional bool

	stagesOne         bool          // it holds one staged version, and must be told to give it up
	bakes             bool          // it keeps the old version running for a set time after a switch
	slowHandover      bool          // its rollout lasts until the old instances have gone, longer than a crash loop takes to show
	keepsPackage      bool          // the platform has its own copy of an earlier package
	followsItsAddress bool          // the platform runs whatever package is at an address, so no build can be pinned
	forgetsCrashes    bool          // the platform shows no crash once the instance has been replaced
	extraSilence      time.Duration // what its driver waits for beyond longestSilence's usual time
	sweptRollout      time.Duration // the least that a rollout must take for its driver to see it, if the sweep's is too short
}

// Kinds lists every form of every target type. The first of each cloud is its web service.
var Kinds = []Kind{
	{Cloud: config.AWS, Type: config.ECS, Env: true, Containers: true, Stages: true, TestURL: true, SeesCrash: true, History: true, Tasks: true, ErrorRate: true, Latency: true, SeesLaterCrash: true, Restarts: true, stagesOne: true, bakes: true},
	{Cloud: config.AWS, Type: config.ECS, Variant: "worker", Env: true, Containers: true, SeesCrash: true, History: true, Tasks: true, SeesLaterCrash: true, Restarts: true},
	{Cloud: config.AWS, Type: config.ECSTask, Env: true, Containers: true, Job: true, History: true, Tasks: true},
	{Cloud: config.AWS, Type: config.Lambda, Env: true, Package: true, History: true, ErrorRate: true, Latency: true, Conditional: true, Restarts: true, keepsPackage: true},
	{Cloud: config.AWS, Type: config.Lambda, Variant: "image", Env: true, History: true, ErrorRate: true, Latency: true, Conditional: true, Restarts: true},
	{Cloud: config.AWS, Type: config.Lambda, Variant: "alias", Env: true, Package: true, Stages: true, History: true, ErrorRate: true, Latency: true, Conditional: true, Restarts: true, keepsPackage: true},
	{Cloud: config.AWS, Type: config.Lambda, Variant: "image-alias", Env: true, Stages: true, History: true, ErrorRate: true, Latency: true, Conditional: true, Restarts: true},
	{Cloud: config.GCP, Type: config.CloudRun, Env: true, Containers: true, Stages: true, Labels: true, TestURL: true, SeesCrash: true, ErrorRate: true, Latency: true, Conditional: true, Restarts: true},
	{Cloud: config.GCP, Type: config.CloudRunJob, Env: true, Containers: true, Job: true, Tasks: true, Conditional: true},
	{Cloud: config.GCP, Type: config.CloudFunction, Env: true, Package: true, SeesCrash: true, ErrorRate: true, Latency: true},
	{Cloud: config.Azure, Type: config.ContainerApp, Env: true, Containers: true, Stages: true, Labels: true, TestURL: true, SeesCrash: true, ErrorRate: true, SeesLaterCrash: true, Restarts: true},
	{Cloud: config.Azure, Type: config.ContainerApp, Variant: "worker", Env: true, Containers: true, SeesCrash: true, SeesLaterCrash: true, Restarts: true},
	{Cloud: config.Azure, Type: config.ContainerAppJob, Env: true, Containers: true, Job: true, Tasks: true},
	// A function app's restart between two polls is not seen, and is then waited for.
	{Cloud: config.Azure, Type: config.FunctionApp, Package: true, ErrorRate: true, Latency: true, SeesLaterCrash: true, Restarts: true, followsItsAddress: true, forgetsCrashes: true, extraSilence: time.Minute, sweptRollout: 900 * time.Millisecond},
	{Cloud: config.Azure, Type: config.FunctionApp, Variant: "flex", Package: true, SeesCrash: true, History: true, SeesLaterCrash: true, Restarts: true, forgetsCrashes: true, extraSilence: time.Minute, sweptRollout: 900 * time.Millisecond},
	// A web app's release and its undo each wait for the old container to go.
	{Cloud: config.Azure, Type: config.WebApp, Env: true, SeesCrash: true, ErrorRate: true, Latency: true, SeesLaterCrash: true, Restarts: true, slowHandover: true, extraSilence: 80 * time.Second},
}

func (k Kind) String() string { return strings.TrimSuffix(string(k.Type)+"+"+k.Variant, "+") }

func kindsOf(cloud config.Provider) []Kind {
	var kinds []Kind
	for _, kind := range Kinds {
		if kind.Cloud == cloud {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// web is the web service of the kind's cloud.
func (k Kind) web() Kind { return kindsOf(k.Cloud)[0] }

func (k Kind) strategies() []config.StrategyType {
	if k.Stages {
		return []config.StrategyType{config.Direct, config.BlueGreen, config.Canary}
	}
	return []config.StrategyType{config.Direct}
}

// showsItsBuild reports whether the platform shows which build of a tag runs.
func (k Kind) showsItsBuild() bool {
	return !k.Job && (k.Cloud == config.AWS || k.Cloud == config.GCP)
}
