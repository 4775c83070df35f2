package ecs_test

import (
	"testing"

	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/awssim"
	"github.com/org/evolve-deploy/internal/testing/conformance"
	"github.com/org/evolve-deploy/providers/aws"
)

var suite = conformance.Suite{
	Cloud:     config.AWS,
	Takes:     func(kind conformance.Kind) bool { return kind.Type != config.Lambda },
	Simulator: func(world *sim.World) (sim.Cloud, error) { return awssim.New(world) },
	Provider:  aws.New,
	Switches:  awssim.Switches,
}

func TestScenarios(t *testing.T)  { suite.Scenarios(t) }
func TestSwitched(t *testing.T)   { suite.Switched(t) }
func TestSweep(t *testing.T)      { suite.Sweep(t) }
func TestProperties(t *testing.T) { suite.Properties(t) }
