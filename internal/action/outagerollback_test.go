package action_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/testing/runner"
)

func TestOverwriteDriftDoesNotWidenARollbackInAnOutage(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		push := s.Merge(s.Service("site", "v2"), s.Service("cart", "v2"))
		s.Run(push, tst).Expect(0, deploy.Released)
		s.Run(push, join(tst, with{"set": "site=v3"})).Expect(0, deploy.Released)
		s.World.TakeCalls()
		spoil(s, sim.Fail)
		step := s.Run(push, join(rollback, with{"overwrite-drift": "true"}))
		expectUnavailable(s, step)
		s.ExpectText(step.Result().Refusals[0].Fix, "name the services")
	})
}

func TestOverwriteDriftLetsTheOnlyServiceGoBackInAnOutage(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		push := s.Merge(s.Service("site", "v2"))
		s.Run(push, tst).Expect(0, deploy.Released)
		spoil(s, sim.Fail)
		step := s.Run(push, join(rollback, with{"overwrite-drift": "true"})).Expect(0, deploy.Released)
		s.ExpectServing("site", "v1")
		if warnings := fmt.Sprint(step.Result().Warnings); strings.Contains(warnings, "was not used") {
			t.Errorf("the warnings are %s", warnings)
		}
	})
}

// A rollback by two releases makes a new revision, so a Container App's idle side looks as after a release.
func TestARollbackInAnOutageKeepsTheBanOnItsVersion(t *testing.T) {
	for name, lasts := range map[string]time.Duration{"until it begins": 4 * time.Second, "until it ends": rollout} {
		t.Run(name, func(t *testing.T) {
			platforms["azure"].test(t, true, func(t *testing.T, s *runner.Shop) {
				push := s.Merge(s.Service("site", "v2", "strategy: { type: blue-green }"), s.Service("cart", "v1"))
				s.Run(push, join(tst, with{"set": "site=v3"})).Expect(0, deploy.Released)
				s.Run(push, tst).Expect(0, deploy.Released)
				s.Run(push, join(rollback, with{"set": "site=v1"})).Expect(0, deploy.Released)
				spoil(s, sim.Fail)
				time.AfterFunc(lasts, func() { s.GitHub.Intercept(nil) })
				step := s.Run(push, join(rollback, with{"only": "site"})).Expect(0, deploy.Released)
				s.ExpectServing("site", "v2")
				s.ExpectText(fmt.Sprint(step.Result().Notices), "site v2", "rolled back before")

				s.ExpectText(s.Run(push, tst).Expect(0, deploy.Unchanged).Summary, "v2 serves again, though it was rolled back")
				s.Run(push, join(tst, with{"set": "site=v1"})).Expect(0, deploy.Released)
				s.ExpectText(s.Run(push, tst).Expect(1, deploy.Refused).Summary, "v2 was rolled back")
			})
		})
	}
}

func TestTheBanOutlivesAnOutageThatBeginsDuringARelease(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		push := s.Merge(s.Service("site", "v2"))
		s.Run(push, tst).Expect(0, deploy.Released)
		s.Run(push, rollback).Expect(0, deploy.Released)
		time.AfterFunc(rollout/2, func() { spoil(s, sim.Fail) })
		s.Run(push, join(tst, with{"set": "site=v3"})).Expect(0, deploy.Released)
		time.AfterFunc(rollout, func() { s.GitHub.Intercept(nil) })
		s.Run(push, join(tst, with{"set": "site=v1", "overwrite-drift": "true"})).Expect(0, deploy.Released)
		s.ExpectText(s.Run(push, tst).Expect(1, deploy.Refused).Summary, "v2 was rolled back")
	})
}

func TestARollbackSaysThatItPassesOverAReleaseThatWasNotRecorded(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		push := s.Merge(s.Service("site", "v1"), s.Service("cart", "v2"))
		s.Run(push, tst).Expect(0, deploy.Released)
		dryRun := join(rollback, with{"dry-run": "true"})
		if notices := s.Run(push, dryRun).Result().Notices; len(notices) > 0 {
			t.Errorf("the notices are %q", notices)
		}
		spoil(s, sim.Fail)
		s.Run(push, join(tst, with{"set": "site=v3", "overwrite-drift": "true"})).Expect(0, deploy.Released)
		s.GitHub.Intercept(nil)
		s.ExpectText(fmt.Sprint(s.Run(push, dryRun).Result().Notices), "site stays on v3", "rollback deploy/tst.yaml --only site")
		s.Run(push, join(rollback, with{"only": "site"})).Expect(0, deploy.Released)
		s.ExpectServing("site", "v1")
	})
}

// A direct release on Cloud Run leaves no earlier revision, so only the record knows the way back.
func TestARollbackThatNeedsTheRecordIsAdvisedAWayThatWorksWithoutIt(t *testing.T) {
	platforms["gcp"].test(t, false, func(t *testing.T, s *runner.Shop) {
		s.Merge(s.Service("site", "v2"), s.Service("cart", "v1"))
		onLaptop(s, 0, "apply deploy/tst.yaml"+shared)
		spoil(s, sim.Fail)
		for flags, version := range map[string]string{"--only site": "VERSION", "--set site=v1": "v1"} {
			refused, _ := onLaptop(s, 1, "rollback deploy/tst.yaml "+flags+shared)
			s.ExpectText(refused.Refusals[0].Fix, "apply deploy/tst.yaml --only site --set site="+version+" --overwrite-drift"+shared)
		}
		onLaptop(s, 0, "apply deploy/tst.yaml --only site --set site=v1 --overwrite-drift"+shared)
		s.ExpectServing("site", "v1")
	})
}
