package action_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/run"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/runner"
)

// inOwnProcess runs a test in a child process, since a limit on the size of files holds for a whole one.
func inOwnProcess(t *testing.T, test func(*testing.T, *runner.Shop)) {
	const isChild = "EVOLVE_DEPLOY_TEST_CHILD"
	if os.Getenv(isChild) != "" {
		inShop(t, test)
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), isChild+"=1")
	output, _ := child.CombinedOutput() // the output says how it ended
	expect.Contains(t, string(output), "--- PASS: "+t.Name())
}

const fileLimit = 2000

// largeEnv takes a result past fileLimit. A step's outputs still fit.
var largeEnv = "env: { BANNER: " + strings.Repeat("x", fileLimit) + " }"

// limitFiles lets no file grow past fileLimit, until lift is called.
func limitFiles(t *testing.T) (lift func()) {
	var usual syscall.Rlimit
	expect.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	expect.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: fileLimit, Max: usual.Max}))
	return func() { expect.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }
}

func TestWithoutDeploymentsAFullDiskLeavesNoHotfix(t *testing.T) {
	inOwnProcess(t, func(t *testing.T, s *runner.Shop) {
		push, off := s.Merge(s.Service("site", "v2", largeEnv)), join(tst, with{"deployments": "false"})
		after := func(step *runner.Step, set string) with {
			return join(off, with{"baseline": step.Outputs["result-file"], "set": set})
		}
		first := s.Run(push, off).Expect(0, deploy.Released)
		s.World.TakeCalls()

		lift := limitFiles(t)
		refused := s.Run(push, after(first, "site=v3")).Expect(1, deploy.Refused)
		lift()
		s.ExpectText(fmt.Sprint(refused.Issued("error")), "record-unavailable", "file too large")
		s.ExpectNoWrites()

		// The disk fills while the release is under way.
		s.NewJob()
		second := s.Start(push, after(first, "site=v3"))
		time.Sleep(rollout / 2)
		lift = limitFiles(t)
		second.Wait().Expect(0, deploy.Released)
		lift()
		s.ExpectText(fmt.Sprint(second.Issued("warning")), "cannot write the result file")
		s.ExpectText(second.ResultFile(), `"pending": "v3"`)
		s.Run(push, after(second, "site=v1")).Expect(0, deploy.Released)
	})
}

func TestOnTheCommandLineAFullDiskLeavesNoHotfix(t *testing.T) {
	inOwnProcess(t, func(t *testing.T, s *runner.Shop) {
		s.Merge(s.Service("site", "v2", largeEnv))
		apply := func(version, resultFile string) *deploy.Result {
			return run.Execute(t.Context(), run.Options{
				Process: processOf(s), Command: deploy.Apply, Environment: "tst", Set: map[string]string{"site": version},
				BaselineFile: "tst.json", ResultFile: resultFile,
			})
		}
		expectRefused := func(result *deploy.Result, cause string) {
			t.Helper()
			s.ExpectText(fmt.Sprint(result.Refusals), "record-unavailable", cause)
			s.ExpectNoWrites()
		}
		apply("v2", "tst.json")
		s.World.TakeCalls()
		expectRefused(apply("v3", "/dev/full"), "no space left")
		lift := limitFiles(t)
		expectRefused(apply("v3", "tst.json"), "file too large")
		lift()

		time.AfterFunc(rollout/2, func() { limitFiles(t) })
		result := apply("v3", "tst.json")
		lift()
		s.ExpectText(fmt.Sprint(result.Outcome, result.Errors), "released", "file too large")
		if result := apply("v1", "tst.json"); result.Outcome != deploy.Released {
			t.Errorf("the next release is %+v", result)
		}
	})
}
