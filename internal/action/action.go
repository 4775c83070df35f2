// Package action is the way in from a GitHub workflow. It turns a step's inputs and its
// event into one run, and the run's result into outputs, a summary, a comment and a deployment.
package action

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/github"
	"github.com/org/evolve-deploy/internal/render"
	"github.com/org/evolve-deploy/internal/run"
	"github.com/org/evolve-deploy/internal/transport"
	"github.com/org/evolve-deploy/providers"
)

// githubTimeout bounds each task on GitHub, retries included.
const githubTimeout = 2 * time.Minute

// step is one start of the action: the main step or the post step.
type step struct {
	inputs
	runner    *runner
	workspace workspace
	event     event
	redactor  *deploy.Redactor
	network   *http.Client
	issuer    github.Issuer
	github    *github.Client // nil if there is no way to reach it
	githubErr error          // why not
	records   *github.Client // the repository that keeps the record; nil like github

	resultFile   string // its path from the workspace, once it has been written
	conversation conversation
	notes        []string // for the reader of the summary and the comment
	warnings     []string // about the step itself; they join the result's
	// reportErrors is what went wrong in reporting. It never changes the outcome.
	reportErrors []error
}

// Main runs the action, and returns its exit code. Cancelling ctx undoes a release.
func Main(ctx context.Context, process run.Process) int {
	if journalOf(process) != "" { // only a post step is given state, and it must never release a second time
		return Post(ctx, process)
	}
	s, err := newStep(process)
	defer s.close()
	only := s.options.Only // a comment may narrow it
	if err == nil {
		err = s.chooseCommand(ctx)
	}
	s.conversation.Marker = s.marker(only)
	if err == nil {
		return s.execute(ctx)
	}
	if reason, ok := errors.AsType[ignored](err); ok {
		return s.endIgnored(ctx, reason)
	}
	result := run.Reject(s.options, err)
	s.reportInJob(result)
	s.reportOnPull(ctx, result, false)
	return result.ExitCode
}

// newStep returns a step that can report, even with an error.
func newStep(process run.Process) (*step, error) {
	s := &step{runner: newRunner(process), workspace: workspaceOf(process)}
	var err error
	s.inputs, err = readInputs(s.runner.GetInput)
	s.event = readEvent(process.Getenv)
	s.conversation = conversation{Pull: s.event.pull}

	s.redactor = newRedactor(process.Environ, s.inputs)
	s.redactor.OnSecret = s.runner.mask
	s.network = transport.Complete(providers.Access{Getenv: process.Getenv, Dial: process.Dial}).HTTP
	s.issuer = github.Issuer{Getenv: process.Getenv, Network: s.network.Transport, Mask: s.redactor.Add}
	s.github, s.githubErr = github.New(process.Getenv, s.token, s.network.Transport)
	err = errors.Join(err, s.connectRecord())

	options := &s.options
	process.Dir = string(s.workspace)
	process.Environ = withGitTrust(process.Environ, s.workspace, s.workspace.repositoryOf(process.Path(options.Dir)))
	options.Process, options.Redactor, options.OnWrite = process, s.redactor, s.workspace.chown
	options.MissingProgramAdvice = "The action's container has sh, curl and git. For the job's own tools, use `org/evolve-deploy/host@v1` with the same inputs."
	if s.onHost() {
		options.MissingProgramAdvice = "Install it in an earlier step."
	}
	s.findPaths()
	s.signIn()
	return s, err
}

// jobHomeVariable is set by the host action alone. It names a folder that lasts for one job, as a container's HOME does.
const jobHomeVariable = "EVOLVE_DEPLOY_JOB_HOME"

// onHost reports whether the step runs without a container.
func (s *step) onHost() bool { return s.runner.Getenv(jobHomeVariable) != "" }

// chooseCommand picks the command and its versions. An error of the type ignored means that there is nothing to do.
func (s *step) chooseCommand(ctx context.Context) (err error) {
	if s.event.name == issueComment {
		return s.acceptComment(ctx)
	}
	if s.options.Config == "" && s.options.Environment == "" {
		return errors.New("the step names no config: set the input `config` to its path, or `environment` for deploy/<environment>.yaml")
	}
	if s.options.Command == "" {
		if s.options.Command, err = s.event.command(); err != nil {
			return err
		} else if s.options.Command == deploy.Diff {
			s.validateIfSignedOut()
		}
	}
	s.noteReportError(s.event.unreadable)
	s.options.Set, err = expandCommit(s.options.Set, s.event.sha)
	return err
}

// execute runs the command, keeping the post step and GitHub informed if it writes.
func (s *step) execute(ctx context.Context) int {
	s.setHeadline(render.Unreported(s.options.NewResult())) // stays if the step is killed
	r := s.newRelease()
	progress := render.NewLog(s.runner)
	options := s.options
	options.OnBegin = r.begin
	if r.journal != nil { // else no post step follows up, so the undo gets all the time that it needs
		defer r.journal.close()
		options.Grace = undoTime
	}
	if !s.deployments || options.BaselineFile != "" { // the result file is the next run's record
		options.KeepUnfinished = s.keepUnfinished
	}
	options.Store, options.Actor = r.sharedStore(), s.actor()
	options.Commits = github.NewCommits(s.runner.Getenv("GITHUB_REPOSITORY"), s.runner.Getenv, s.token, s.network.Transport)
	options.OnHookOutput = func(line string) { s.runner.out.Admit(s.hideMasked(line), progress.Line) }
	options.OnEvent = func(event deploy.Event) {
		r.observe(event)
		progress.Event(event)
	}
	options.OnEnd = func(result *deploy.Result) { // first what needs no network: a cancelled step has seconds left
		progress.Close()
		r.end(ctx, result)
		s.reportInJob(result)
	}
	result := run.Execute(ctx, options)
	if !r.leftToPost() || s.conversation.CommentID == 0 { // a command gets one reply
		s.reportOnPull(ctx, result, r.began())
	}
	r.Reported = !r.leftToPost()
	r.save()
	if r.began() && len(result.Hooks)+len(result.Smoke)+len(result.Watch) > 0 {
		r.chownHookFiles()
	}
	return result.ExitCode
}

func (s *step) loadConfig() (*config.Config, error) {
	return s.options.LoadConfig(s.options.ConfigPath(), s.options.Environment)
}

// noteReportError keeps a failure to report, for one warning at the end. err may be nil.
func (s *step) noteReportError(err error) {
	if err != nil && !slices.ContainsFunc(s.reportErrors, func(other error) bool { return other.Error() == err.Error() }) {
		s.reportErrors = append(s.reportErrors, err)
	}
}

// noteFailure is noteReportError with what the failure means. err may be nil.
func (s *step) noteFailure(meaning string, err error) {
	if err != nil {
		s.noteReportError(fmt.Errorf("%s: %w", meaning, err))
	}
}

// tryGitHub does something on GitHub that the outcome does not depend on.
func (s *step) tryGitHub(ctx context.Context, do func(context.Context) error) {
	err := s.githubErr
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, githubTimeout)
		defer cancel()
		err = do(ctx)
	}
	s.noteReportError(err)
}

func (s *step) close() {
	if err := errors.Join(s.reportErrors...); err != nil {
		s.runner.annotate(levelWarning, annotation{title: "evolve-deploy could not report everything", text: s.redactor.Redact(err.Error())})
	}
	s.runner.close()
	s.network.CloseIdleConnections()
}
