// Package awsbluegreen_test has the real AWS provider judge what blue-green
// releases leave on a simulated ECS.
package awsbluegreen_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/e2e/internal/tools"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/awssim"
	"github.com/org/evolve-deploy/internal/testing/testfile"
)

const (
	prd    = "deploy/prd.yaml"
	ecsARN = "arn:aws:ecs:" + awssim.Region + ":" + awssim.Account + ":"
)

// estate is the example, imported from a simulator.
type estate struct {
	*testing.T
	world      *sim.World
	cloud      *awssim.Cloud
	tofu, tool tools.Command
	declared   string // the deployment configuration
}

func newEstate(t *testing.T) *estate {
	t.Helper()
	tools.Program(t, "tofu")
	e := &estate{T: t, world: tools.World(t)}
	var err error
	if e.cloud, err = awssim.New(e.world); err != nil {
		t.Fatal(err)
	}
	created := e.cloud.Create(sim.Resource{Type: config.ECS, Name: "site", Staged: true})
	e.cloud.Create(sim.Resource{Type: config.ECS, Name: "site-queue", Variant: "worker"})
	e.cloud.ECS("site").Declare(`{"strategy": "BLUE_GREEN", "bakeTimeInMinutes": 10}`)
	e.declared = e.cloud.ECS("site").Configuration()

	dir := tools.Example(t, "aws-blue-green")
	terraform := filepath.Join(dir, "terraform")
	tools.Edit(t, filepath.Join(dir, prd), "http://site-test.example.com", strings.TrimSuffix(created.URL, "production")+"test")
	testfile.Write(t, filepath.Join(terraform, "terraform.tfvars"), fmt.Sprintf("image = %q\n", awssim.Registry+"/site:v1"))
	e.tool = tools.Command{T: t, Path: tools.Binary(t), Dir: dir, Environ: tools.Environ(t, e.cloud.Env())}
	e.tofu = tools.Tofu(t, terraform, e.cloud.Env())
	e.tofu.Expect(0, "validate")
	testfile.Write(t, filepath.Join(terraform, "platform.tf"), platform())
	// A simulated service has a repository, a port and a log group of its own.
	worker := filepath.Join(terraform, "worker.tf")
	tools.Edit(t, worker, "var.image", fmt.Sprintf("%q\nportMappings = [{ containerPort = 8080 }]", awssim.Registry+"/site-queue:v1"))
	tools.Edit(t, worker, "local.log_group", `"/ecs/site-queue"`)
	testfile.Write(t, filepath.Join(terraform, "imports.tf"), imports())
	e.tofu.Expect(0, "apply", "-auto-approve")
	if writes := sim.Writes(e.world.TakeCalls()); len(writes) > 0 {
		t.Fatalf("the example is not what the simulator has, since its import wrote: %+v", writes)
	}
	return e
}

// platform stands in for the example's platform.tf, whose network and roles the simulator does not have.
func platform() string {
	role := "arn:aws:iam::" + awssim.Account + ":role/"
	return fmt.Sprintf(`
locals {
  cluster_arn            = %q
  listener_arn           = %q
  execution_role_arn     = %q
  load_balancer_role_arn = %q
  vpc_id                 = "vpc-0a1"
  subnet_ids             = ["subnet-0a1"]
  security_group_ids     = ["sg-0a1"]
  assign_public_ip       = false
  log_group              = "/ecs/site"
}
`, ecsARN+"cluster/"+awssim.ECSCluster, awssim.ELBListener, role+"ecs-execution", role+"ecs-load-balancer")
}

func imports() string {
	var blocks strings.Builder
	for address, id := range map[string]string{
		"aws_ecs_service.site":                 awssim.ECSCluster + "/site",
		"aws_ecs_task_definition.site":         ecsARN + "task-definition/site-base:1",
		"aws_ecs_service.queue":                awssim.ECSCluster + "/site-queue",
		"aws_ecs_task_definition.queue":        ecsARN + "task-definition/site-queue-base:1",
		`aws_lb_target_group.site["a"]`:        awssim.ELBTargetGroup("site-a"),
		`aws_lb_target_group.site["b"]`:        awssim.ELBTargetGroup("site-b"),
		"aws_lb_listener_rule.site_production": awssim.ELBRule("site", "production"),
		"aws_lb_listener_rule.site_test":       awssim.ELBRule("site", "test"),
	} {
		fmt.Fprintf(&blocks, "import {\n  to = %s\n  id = %q\n}\n", address, id)
	}
	return blocks.String()
}

// expectAtRest checks what serves, that no setting is overridden, and that Terraform has nothing to do.
func (e *estate) expectAtRest(after, version string) {
	e.Helper()
	for _, name := range []string{"site", "site-queue"} {
		if actual := e.cloud.Inspect(name); actual.Serving[version] != 100 || actual.Unsettled != "" {
			e.Fatalf("after %s, %s has %v (%s), want %s", after, name, actual.Serving, actual.Unsettled, version)
		}
	}
	if got := e.cloud.ECS("site").Configuration(); got != e.declared {
		e.Fatalf("after %s, the deployment configuration is %s, want %s", after, got, e.declared)
	}
	if plan := e.tofu.Run("plan", "-detailed-exitcode"); plan.Code != 0 {
		e.Fatalf("after %s, the plan is not empty:\n%s%s", after, plan.Stdout, plan.Stderr)
	}
}

// keepVisiting sends production requests until the test ends.
func (e *estate) keepVisiting() {
	go func() {
		for ticks := time.Tick(20 * time.Millisecond); e.Context().Err() == nil; <-ticks {
			e.cloud.Visit("site")
		}
	}()
}

func TestTerraformsPlanStaysEmpty(t *testing.T) {
	e := newEstate(t)
	e.keepVisiting()
	e.tool.Expect(0, "check", prd, "--terraform", "terraform")

	e.tool.Expect(0, "apply", prd, "--set", "site=v2")
	e.expectAtRest("a release", "v2")

	e.tool.Expect(1, "apply", prd, "--set", "site="+sim.Broken)
	e.expectAtRest("a failed smoke test", "v2")

	e.tool.Expect(0, "stage", prd, "--set", "site=v3")
	if staged := e.cloud.ECS("site").Configuration(); !strings.Contains(staged, "PAUSE") {
		t.Fatalf("a staged release has no pause: %s", staged)
	}
	e.tool.Expect(0, "abort", prd)
	e.expectAtRest("an abort", "v2")

	e.tool.Expect(0, "rollback", prd)
	e.expectAtRest("a rollback", "v1")

	requests := e.world.Requests("site")
	for _, request := range requests {
		if request.Production && request.Version != "v1" && request.Version != "v2" {
			t.Fatalf("%s answered a production request", request.Version)
		}
	}
	if len(requests) == 0 {
		t.Fatal("no request was answered")
	}

	e.releaseTerraformsChange()
	e.expectDriftWithoutIgnoreChanges()
}

func (e *estate) releaseTerraformsChange() {
	tools.Edit(e, filepath.Join(e.tofu.Dir, "service.tf"), "= 512", "= 1024")
	e.tofu.Expect(0, "apply", "-auto-approve")
	if report := e.tool.Expect(0, "apply", prd, "--set", "site=v3").Stdout; !strings.Contains(report, "memory") {
		e.Errorf("the report does not name the memory:\n%s", report)
	}
	if memory := e.cloud.ECS("site").Running().Memory; memory != "1024" {
		e.Errorf("the release runs with %s MiB, want 1024", memory)
	}
}

// expectDriftWithoutIgnoreChanges shows that the provider does see what releases write.
func (e *estate) expectDriftWithoutIgnoreChanges() {
	tools.Edit(e, filepath.Join(e.tofu.Dir, "service.tf"), "ignore_changes = [task_definition, deployment_configuration]", "")
	tools.Edit(e, filepath.Join(e.tofu.Dir, "traffic.tf"), "ignore_changes = [action]", "")
	tools.Edit(e, filepath.Join(e.tofu.Dir, "worker.tf"), "ignore_changes = [task_definition]", "")
	plan := e.tofu.Expect(2, "plan", "-detailed-exitcode").Stdout
	for _, address := range []string{"aws_ecs_service.site", "aws_ecs_service.queue", "aws_lb_listener_rule.site_production", "aws_lb_listener_rule.site_test"} {
		if !strings.Contains(plan, address+" will be updated") {
			e.Errorf("the plan leaves %s alone:\n%s", address, plan)
		}
	}
}
