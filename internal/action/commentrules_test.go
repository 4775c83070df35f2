package action_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/sim"
	"github.com/org/evolve-deploy/internal/sim/githubsim"
	"github.com/org/evolve-deploy/internal/testing/runner"
)

var byComment = with{"comment-environments": "tst, acc"}

// bump opens a pull request that takes site from v1 to v2.
func bump(s *runner.Shop, pull githubsim.Pull) int {
	s.Merge(s.Service("site", "v1"), s.Service("cart", "v1"))
	pull.Branch = "topic"
	return s.Propose(pull, s.Service("site", "v2"), s.Service("cart", "v1"))
}

func TestACommentReleasesThePullRequestsVersions(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		s.Merge(s.Service("site", "v1"), s.Service("cart", "v1"))
		pull := s.Propose(githubsim.Pull{Branch: "topic"},
			s.Service("site", "v2", "before: ['echo > ran']", "env: { ADDED: by the pull request }"), s.Service("cart", "v1"))
		// The default branch moves on, and the pull request's v1 is no wish to go back.
		s.Merge(s.Service("site", "v1"), s.Service("cart", "v3"))
		s.Cloud.Hotfix("cart", "v2", nil)
		time.Sleep(2 * rollout)

		step := s.Run(s.Say(pull, "/deploy TST\r\ncart=v3, please"), byComment).Expect(0, deploy.Released)
		s.ExpectServing("site", "v2")
		s.ExpectServing("cart", "v2")
		if _, err := os.Stat(filepath.Join(s.Workspace, "ran")); err == nil || s.Cloud.Inspect("site").Env["ADDED"] != "" || len(step.Result().Targets) != 1 {
			t.Error("the pull request supplied more than a version")
		}
		comments := s.GitHub.Comments(pull)
		if !slices.Equal(comments[0].Reactions, []string{"eyes", "rocket"}) || len(comments) != 2 {
			t.Errorf("the comments are %+v", comments)
		}
		s.ExpectText(s.LastComment(pull), "Released v2", "/actions/runs/")
		if first := s.GitHub.TakeRequests()[0].Op; first != "CreateReaction" {
			t.Errorf("the first call is %s, not the reaction", first)
		}
		if sha := s.ExpectDeployments("in_progress success")[0].SHA; sha != s.GitHub.Head("topic") {
			t.Errorf("the deployment is of %s, not of the pull request's head", sha)
		}
	})
}

func TestWhereACommentsVersionsComeFrom(t *testing.T) {
	for _, c := range []struct{ comment, set, only, want string }{
		{"", "", "", "site=v2"},
		{"cart=v3", "", "", "cart=v3"},
		{"cart=v3", "site=v3, cart=v2", "", "cart=v3"},
		{"", "cart=v3", "", "cart=v3"},
		{"", "cart={{.short_sha}}", "", "cart=SHORT"},
		{"--only site,cart cart=v3", "", "", "site=v2 cart=v3"},
		{"site=v3 --only=cart", "", "", "cart=v1"},
		{"site=v3 cart=v3", "", "cart", "cart=v3"},
		{"", "", "cart", ""},
	} {
		inShop(t, func(t *testing.T, s *runner.Shop) {
			pull := bump(s, githubsim.Pull{})
			short := s.GitHub.Head("topic")[:7]
			s.World.Push(short)
			step := s.Run(s.Say(pull, "/deploy plan tst "+c.comment), join(byComment, with{"set": c.set, "only": c.only}))
			var got []string
			for _, target := range step.Result().Targets {
				got = append(got, target.Service+"="+strings.Replace(target.To, short, "SHORT", 1))
			}
			if step.Code != 0 || strings.Join(got, " ") != c.want {
				t.Errorf("%+v: exit %d, with %v\n%s", c, step.Code, got, step.Log)
			}
		})
	}
}

func TestAPullRequestThatChangesNoVersionReleasesNothing(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		s.Merge(s.Service("site", "v2"))
		pull := s.Propose(githubsim.Pull{Branch: "topic"}, s.Service("site", "v2"), s.Service("cart", "v2"))
		for _, comment := range []string{"/deploy tst", "/deploy rollback tst"} {
			s.Run(s.Say(pull, comment), byComment).Expect(0, deploy.Unchanged)
			s.ExpectText(s.LastComment(pull), "Nothing was done", "cart is left out")
		}
		s.ExpectNoWrites()
		s.Run(s.Say(pull, "/deploy status tst"), byComment)
		s.ExpectText(s.LastComment(pull), "ecs/site")
	})
}

func TestCommandsThatAreNotAllowed(t *testing.T) {
	by := func(role string) func(*runner.Shop, int) githubsim.Event {
		return func(s *runner.Shop, pull int) githubsim.Event {
			if role != "unknown" {
				s.GitHub.SetRole("visitor", role)
			}
			return s.GitHub.CommentEvent("created", s.GitHub.Say(pull, "visitor", "/deploy tst"))
		}
	}
	say := func(body string) func(*runner.Shop, int) githubsim.Event {
		return func(s *runner.Shop, pull int) githubsim.Event { return s.Say(pull, body) }
	}
	failing := func(op string) func(*runner.Shop, int) githubsim.Event {
		return func(s *runner.Shop, pull int) githubsim.Event {
			s.GitHub.Intercept(func(r githubsim.Request) sim.Fault { return map[string]sim.Fault{op: sim.Fail}[r.Op] })
			return s.Say(pull, "/deploy tst")
		}
	}
	for name, c := range map[string]struct {
		pull   githubsim.Pull
		event  func(*runner.Shop, int) githubsim.Event
		inputs with
		reason string
	}{
		"reader":              {event: by("read"), reason: "no write permission"},
		"triager":             {event: by("triage"), reason: "no write permission"},
		"stranger":            {event: by(""), reason: "no write permission"},
		"unknown user":        {event: by("unknown"), reason: "no write permission"},
		"with a command":      {event: by("read"), inputs: with{"command": "apply", "environment": "tst"}, reason: "no write permission"},
		"fork":                {pull: githubsim.Pull{Fork: true}, event: say("/deploy tst"), reason: "fork"},
		"deleted fork":        {pull: githubsim.Pull{ForkDeleted: true}, event: say("/deploy tst"), reason: "fork"},
		"closed":              {pull: githubsim.Pull{Closed: true}, event: say("/deploy tst"), reason: "closed"},
		"other environment":   {event: say("/deploy prd"), reason: "lists tst, acc"},
		"no environments":     {event: say("/deploy tst"), inputs: with{"comment-environments": "", "environment": "tst"}, reason: "lists none"},
		"another step's":      {event: say("/deploy acc"), inputs: tst, reason: "this step is for tst"},
		"other commit":        {event: say("/deploy tst --sha 0000000"), reason: "not 0000000"},
		"author unchecked":    {event: failing("GetPermission"), reason: "could not be checked"},
		"pull unchecked":      {event: failing("GetPull"), reason: "could not be checked"},
		"its pushes unlisted": {event: failing("ListActivity"), reason: "--sha"},
		"pushed afterwards": {reason: "write the command again", event: func(s *runner.Shop, pull int) githubsim.Event {
			event := s.Say(pull, "/deploy tst")
			s.GitHub.Push("topic", nil, time.Now())
			return event
		}},
		"checked out": {reason: "the checkout is the pull request", event: func(s *runner.Shop, pull int) githubsim.Event {
			s.Commit(".git/HEAD", s.GitHub.Head("topic")+"\n")
			return s.Say(pull, "/deploy tst")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inShop(t, func(t *testing.T, s *runner.Shop) {
				pull := bump(s, c.pull)
				s.Run(c.event(s, pull), join(byComment, c.inputs)).Expect(1, deploy.Refused)
				s.ExpectText(s.LastComment(pull), "not-allowed", c.reason)
				if calls := s.World.TakeCalls(); len(calls) > 0 {
					t.Errorf("the cloud was called: %+v", calls)
				}
				s.ExpectDeployments()
			})
		})
	}
}

func TestNamingTheHeadAllowsALaterPush(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		pull := bump(s, githubsim.Pull{})
		head := s.GitHub.Push("topic", nil, time.Now().Add(time.Minute))
		s.Run(s.Say(pull, "/deploy tst --sha "+strings.ToUpper(head[:10])), byComment).Expect(0, deploy.Released)
	})
}

func TestChatterIsIgnored(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		pull := bump(s, githubsim.Pull{})
		s.GitHub.SetRole("helper[bot]", "admin")
		command := s.GitHub.Say(pull, runner.Maintainer, "/deploy tst")
		events := []githubsim.Event{
			s.GitHub.CommentEvent("edited", command), s.GitHub.CommentEvent("deleted", command),
			s.GitHub.CommentEvent("created", s.GitHub.Say(pull, "helper[bot]", "/deploy tst")), s.Say(99, "/deploy tst"),
		}
		for _, body := range []string{"thanks", "", "/deployment tst", "> /deploy tst", "    /deploy tst", "try\n/deploy tst"} {
			events = append(events, s.Say(pull, body))
		}
		for _, event := range events {
			for _, inputs := range []with{byComment, join(byComment, tst, with{"command": "apply"})} {
				if step := s.Run(event, inputs).Expect(0, deploy.Unchanged); step.Summary == "" {
					t.Error("there is no summary")
				}
			}
		}
		s.Run(s.Say(pull, "/deploy plan tst"), join(byComment, with{"command": "apply"})).Expect(0, deploy.Unchanged)
		if calls, requests := s.World.TakeCalls(), s.GitHub.TakeRequests(); len(calls)+len(requests) > 0 {
			t.Errorf("calls were made: %+v %+v", calls, requests)
		}
	})
}

func TestAMistypedCommandGetsTheHelp(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		pull := bump(s, githubsim.Pull{})
		for rest, code := range map[string]int{
			"help": 0, "help tst": 1, "": 1, "promot tst": 1, "promote": 1, "tst --overwrite-drift": 1, "tst --only": 1, "tst --sha abc": 1, "../tst": 1,
			"tst site=$(id)": 1, "tst site=../v2": 1, "tst site=v2 site=v3": 1, "tst --only site, cart": 1, "statsu": 1,
		} {
			if step := s.Run(s.Say(pull, "/deploy "+rest), byComment); step.Code != code {
				t.Errorf("%q exits with %d, want %d", rest, step.Code, code)
			}
			s.ExpectText(s.LastComment(pull), "`/deploy rollback ENV`", "`tst`, `acc`")
		}
		s.ExpectNoWrites()
	})
}

func TestTheHalvesOfAReleaseByComment(t *testing.T) {
	onEachCloud(t, true, func(t *testing.T, s *runner.Shop, _ platform) {
		s.Merge(s.Service("site", "v1", blueGreen))
		pull := s.Propose(githubsim.Pull{Branch: "topic"}, s.Service("site", "v2", blueGreen))
		s.Run(s.GitHub.PullEvent(pull), join(tst, with{"set": "site=v2"}))
		for _, c := range []struct {
			verb    string
			outcome deploy.Outcome
			serves  string
		}{
			{"stage", deploy.Staged, "v1"}, {"abort", deploy.Unchanged, "v1"}, {"stage", deploy.Staged, "v1"},
			{"promote", deploy.Released, "v2"}, {"rollback", deploy.Released, "v1"},
		} {
			s.Run(s.Say(pull, fmt.Sprintf("/deploy %s tst", c.verb)), join(byComment, with{"config": "deploy/acc.yaml"})).Expect(0, c.outcome)
			if serving := s.Cloud.Inspect("site").Serving; serving[c.serves] != 100 {
				t.Fatalf("after %s, %v serves", c.verb, serving)
			}
		}
		s.ExpectDeployments(slices.Repeat([]string{"in_progress success"}, 5)...)
		s.ExpectText(s.GitHub.Comments(pull)[0].Body, "Rolled back")
	})
}

func TestNoWordOfACommentIsIgnored(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		pull := bump(s, githubsim.Pull{})
		s.Run(s.Say(pull, "/deploy tst site=v2"), byComment).Expect(0, deploy.Released)
		s.Run(s.Say(pull, "/deploy tst site=v3"), byComment).Expect(0, deploy.Released)
		s.Run(s.Say(pull, "/deploy rollback tst site=v1"), byComment).Expect(0, deploy.Released)
		s.ExpectServing("site", "v1")
		s.Run(s.Say(pull, "/deploy rollback tst site=v9"), byComment).Expect(1, deploy.Refused)
		s.Run(s.Say(pull, "/deploy plan tst site=v2 --only cart"), byComment)
		s.ExpectText(s.LastComment(pull), "--only leaves out site")
		s.Run(s.Say(pull, "/deploy plan tst --only site,cart"), join(byComment, with{"only": "cart", "to": "blue", "from-aws-role": "reader"}))
		s.ExpectText(s.LastComment(pull), "site is left out", "--to was not used", "they need the input `from`")
	})
}

func TestACommandBelowTheFirstLineIsSaidToBeUnread(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		pull := bump(s, githubsim.Pull{})
		for body, want := range map[string]string{
			"/deploy plan tst\n/deploy tst":                  "line 2",
			"/deploy plan tst\r\n\r\n  /Deploy acc":          "line 3",
			"/deploy plan tst\n--only cart\nthanks\ncart=v3": "lines 2, 4",
			"/deploy help\n/deploy tst":                      "line 2",
			"/deploy plan tst --only\n/deploy tst":           "line 2",
		} {
			step := s.Run(s.Say(pull, body), byComment)
			s.ExpectText(s.LastComment(pull), "nothing was done for "+want)
			s.ExpectText(step.Summary, "nothing was done for "+want)
		}
		otherVerb := s.Run(s.Say(pull, "/deploy plan tst\n/deploy tst"), join(byComment, with{"command": "apply"}))
		s.ExpectText(otherVerb.Summary, "nothing was done for line 2")

		prose := "/deploy plan tst\nThen I will /deploy tst.\n---\n> /deploy acc\n/deployment"
		if summary := s.Run(s.Say(pull, prose), byComment).Expect(0, deploy.Planned).Summary; strings.Contains(summary, "first line") {
			t.Errorf("prose is taken for a command:\n%s", summary)
		}
		s.ExpectNoWrites()
	})
}

func TestACommentTakesVersionsFromASharedFile(t *testing.T) {
	inShop(t, func(t *testing.T, s *runner.Shop) {
		s.Commit("common.yaml", s.Config(s.Service("site", "v1"), s.Service("cart", "v1")))
		s.Commit("deploy/tst.yaml", "extends: ../common.yaml")
		proposed := s.Config(s.Service("site", "v2"), s.Service("cart", "${live}"))
		s.GitHub.Push("topic", map[string]string{"common.yaml": proposed}, time.Now().Add(-time.Minute))
		step := s.Run(s.Say(s.GitHub.OpenPull(githubsim.Pull{Branch: "topic"}), "/deploy tst"), byComment).Expect(0, deploy.Released)
		s.ExpectServing("site", "v2")
		if targets := step.Result().Targets; len(targets) != 1 {
			t.Errorf("${live} was taken for a version: %+v", targets)
		}
	})
}
