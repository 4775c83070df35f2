package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/demo"
	"github.com/org/evolve-deploy/internal/lockfile"
	"github.com/org/evolve-deploy/internal/run"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/expect"
	"github.com/org/evolve-deploy/internal/testing/simtest"
	"github.com/org/evolve-deploy/internal/testing/testfile"
)

// desk is a folder with tst.yaml, whose services site and cart are on v1, and a process that starts there.
type desk struct {
	run.Process
	world *sim.World
	cloud sim.Cloud
}

func atDesk(t *testing.T, options sim.Options, test func(*testing.T, desk)) {
	t.Helper()
	simtest.Run(t, options, func(t *testing.T, world *sim.World) {
		platform, _ := demo.PlatformOf(config.GCP)
		cloud, err := platform.Start(world)
		if err != nil {
			t.Fatal(err)
		}
		d := desk{run.Process{Dir: t.TempDir(), Stdout: io.Discard, Stderr: io.Discard, Dial: world.Network.Dial, Providers: clouds}, world, cloud}
		for name, value := range cloud.Env() {
			d.Environ = append(d.Environ, name+"="+value)
		}
		text := "cloud: " + cloud.Config() + "\nservices:\n"
		for _, name := range []string{"site", "cart"} {
			text += fmt.Sprintf("  %s: { version: v1, targets: [%s] }\n", name, cloud.Create(sim.Resource{Type: config.CloudRun, Name: name}).Target)
		}
		testfile.Write(t, d.Path("tst.yaml"), text)
		test(t, d)
	})
}

func (d desk) run(ctx context.Context, line string) int {
	d.Args = strings.Fields(program + " " + line)
	return Main(ctx, d.Process)
}

func (d desk) runAtOnce(t *testing.T, lines ...string) {
	t.Helper()
	var runs sync.WaitGroup
	for _, line := range lines {
		runs.Go(func() {
			if code := d.run(t.Context(), line); code != 0 {
				t.Errorf("%s exited with %d", line, code)
			}
		})
	}
	runs.Wait()
	if left, _ := filepath.Glob(d.Path(".*")); len(left) > 0 {
		t.Errorf("they left %v", left)
	}
}

// unread is a full pipe, until it is closed.
type unread chan struct{}

func (u unread) Write([]byte) (int, error) {
	<-u
	return 0, io.ErrClosedPipe
}

func TestAStalledReaderHoldsNothingUp(t *testing.T) {
	for name, c := range map[string]struct {
		line   string
		signal time.Duration
	}{
		"a timeout":           {"apply tst.yaml --set site=v2 --timeout 10s", time.Hour},
		"a signal":            {"apply tst.yaml --set site=v2", 10 * time.Second},
		"a signal, in action": {"action", 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			atDesk(t, sim.Options{Rollout: 15 * time.Second}, func(t *testing.T, d desk) {
				pipe := make(unread)
				defer close(pipe)
				d.Stdout, d.Stderr = pipe, pipe
				d.Environ = append(d.Environ, "GITHUB_WORKSPACE="+d.Dir, "INPUT_CONFIG=tst.yaml", "INPUT_COMMAND=apply", "INPUT_SET=site=v2")
				ctx, cancel := context.WithTimeout(t.Context(), c.signal)
				defer cancel()
				start := time.Now()
				code := d.run(ctx, c.line)
				if took := time.Since(start); code != 1 || took < 10*time.Second || took > time.Minute {
					t.Errorf("it exited with %d after %s", code, took)
				}
				time.Sleep(time.Minute)
				if actual := d.cloud.Inspect("site"); actual.Serving["v1"] != 100 {
					t.Errorf("the release was not undone: %+v", actual)
				}
			})
		})
	}
}

func TestAResultIsAddedToAnOpenFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("/dev/fd is Unix's")
	}
	for _, c := range []struct {
		shell            string
		flag             int
		isStdout, byLink bool
	}{
		{"/dev/stdout >> log", os.O_APPEND, true, true},
		{"/dev/fd/1 >> log", os.O_APPEND, true, false},
		{"/dev/fd/1 > log", 0, true, false},
		{"/dev/fd/3 3>> log", os.O_APPEND, false, false},
		{"link 3>> log", os.O_APPEND, false, true},
	} {
		atDesk(t, sim.Options{Rollout: time.Second}, func(t *testing.T, d desk) {
			log, err := os.OpenFile(d.Path("log"), os.O_WRONLY|os.O_CREATE|c.flag, 0o600)
			expect.NoError(t, err)
			defer log.Close() //nolint:errcheck // read below
			_, _ = log.WriteString("earlier\n")
			if c.isStdout {
				d.Stdout = log
			}
			path := fmt.Sprintf("/dev/fd/%d", log.Fd())
			if c.byLink { // as /dev/stdout is one, in a folder that a container's root may write to
				expect.NoError(t, os.Symlink("/dev/fd", d.Path("fd")))
				expect.NoError(t, os.Symlink(filepath.Join("fd", filepath.Base(path)), d.Path("stdout")))
				path = "stdout"
			}
			code := d.run(t.Context(), "apply tst.yaml --set site=v2 --result "+path)
			text := testfile.Read(t, d.Path("log"))
			if code != 0 || !strings.HasPrefix(text, "earlier\n{") || strings.Count(text, `"schema"`) != 1 || strings.Contains(text, "}\n✓") != c.isStdout {
				t.Errorf("%s: it exited with %d, and the log is:\n%s", c.shell, code, text)
			}
		})
	}
}

func TestLockRunsAtOnceLoseNoEnvironment(t *testing.T) {
	atDesk(t, sim.Options{Latency: 50 * time.Millisecond}, func(t *testing.T, d desk) {
		d.runAtOnce(t, "lock tst.yaml --env tst", "lock tst.yaml --env acc", "lock tst.yaml --env prd")
		if lock, err := lockfile.Read(d.Path("evolve-deploy.lock")); err != nil || len(lock.Environments) != 3 {
			t.Errorf("the lock is %+v, %v", lock, err)
		}
	})
}

func TestRunsThatShareABaselineLoseNoEntry(t *testing.T) {
	atDesk(t, sim.Options{Rollout: 3 * time.Second}, func(t *testing.T, d desk) {
		const shared = " --baseline last.json --result last.json"
		for _, version := range []string{"v2", "v3"} { // the first runs start the file
			d.runAtOnce(t, "apply tst.yaml --only site --set site="+version+shared, "apply tst.yaml --only cart --set cart="+version+shared)
			var last deploy.Result
			if err := json.Unmarshal([]byte(testfile.Read(t, d.Path("last.json"))), &last); err != nil {
				t.Fatal(err)
			}
			for _, address := range []string{"cloud-run/site", "cloud-run/cart"} {
				if entry := last.Record[address]; entry.Version != version || !entry.Settled() {
					t.Errorf("after %s, the entry of %s is %+v", version, address, entry)
				}
			}
		}
	})
}

func TestAHookLeaksNoSecretOfTheProcess(t *testing.T) {
	atDesk(t, sim.Options{Rollout: time.Second}, func(t *testing.T, d desk) {
		hook := `after: ["echo got $MY_TOKEN and {{.api_key}}; exit 1"], version`
		testfile.Write(t, d.Path("tst.yaml"), strings.Replace(testfile.Read(t, d.Path("tst.yaml")), "version", hook, 1))
		var stdout, stderr strings.Builder
		d.Stdout, d.Stderr, d.Environ = &stdout, &stderr, append(d.Environ, "PATH="+os.Getenv("PATH"), "MY_TOKEN=hunter2-one")
		d.run(t.Context(), "apply tst.yaml --set site=v2 --var api_key=hunter2-two --result result.json")
		for _, text := range []string{stdout.String(), stderr.String(), testfile.Read(t, d.Path("result.json"))} {
			if strings.Contains(text, "hunter2") || !strings.Contains(text, "got *** and ***") {
				t.Errorf("it wrote:\n%s", text)
			}
		}
	})
}
