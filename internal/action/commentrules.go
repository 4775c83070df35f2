package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/github"
)

// errHelp ends a run whose comment asked for the help.
const errHelp = ignored("The comment asked for the help.")

// acceptComment turns a comment into a run. That run has the default branch's secrets, so
// the rules hold whatever the input command says, and a check that cannot be made refuses.
func (s *step) acceptComment(ctx context.Context) error {
	rest, err := s.event.commandWords()
	if err != nil {
		return err
	}
	s.warnings = append(s.warnings, unreadWarnings(s.event.payload.Comment.GetBody())...)
	w, parseErr := parseCommentCommand(rest)
	s.options.Command = cmp.Or(s.options.Command, w.command, deploy.Apply)
	if parseErr == nil && w.command != "" && w.command != s.options.Command {
		return ignored(fmt.Sprintf("This step runs %s, and the comment asks for %s.", s.options.Command, w.command))
	}
	comment := s.event.payload.Comment
	s.conversation.Pull, s.conversation.CommentID = s.event.payload.Issue.GetNumber(), comment.GetID()
	if s.githubErr != nil {
		return notAllowed("the comment's author could not be checked: "+s.githubErr.Error(), "Give the step a github-token.")
	}
	s.react(ctx, github.Seen)

	ctx, cancel := context.WithTimeout(ctx, githubTimeout)
	defer cancel()
	if err := s.checkAuthor(ctx, comment.GetUser().GetLogin()); err != nil {
		return err
	}
	if w.help {
		s.conversation.State = needsHelp
		return errHelp
	}
	if parseErr != nil {
		s.options.Command, s.conversation.State = "", needsHelp
		return fmt.Errorf("the comment was not understood: %w", parseErr)
	}
	s.options.DryRun = s.options.DryRun || w.dryRun
	if err := s.chooseEnvironment(w.environment); err != nil {
		return err
	}
	if s.options.Command.Has(deploy.ChangesHold) {
		s.acceptHold(w)
		return nil
	}
	pull, err := s.checkPull(ctx, w.sha)
	if err != nil {
		return err
	}
	if err := s.bindToPolicy(ctx, pull); err != nil {
		return err
	}
	s.event.sha, s.conversation.State = pull.Head, accepted
	s.notes = append(s.notes, fmt.Sprintf("Run for a comment, with the pull request at `%.7s`.", pull.Head))
	return s.chooseVersions(ctx, w, pull)
}

// commandWords returns the words after the trigger, of a comment that is meant for the action.
func (e event) commandWords() ([]string, error) {
	issue, comment := e.payload.Issue, e.payload.Comment
	if e.unreadable != nil {
		return nil, e.unreadable
	} else if issue == nil || comment == nil {
		return nil, errors.New("the event's payload holds no comment")
	}
	rest, addressed := firstLine(comment.GetBody())
	switch {
	case e.payload.Action != "created":
		return nil, ignored("Only a new comment is a command; this one was edited or deleted.")
	case !issue.IsPullRequest():
		return nil, ignored("The comment is on an issue, not on a pull request.")
	case comment.GetUser().GetType() == "Bot":
		return nil, ignored("The comment is a bot's.")
	case !addressed:
		return nil, ignored("The comment does not start with " + trigger + ".")
	}
	return rest, nil
}

func notAllowed(problem, fix string) error {
	return &deploy.Refusal{Code: deploy.NotAllowed, Problem: problem, Fix: fix}
}

func (s *step) checkAuthor(ctx context.Context, login string) error {
	allowed, err := s.github.CanWrite(ctx, login)
	switch {
	case err != nil && !errors.Is(err, github.ErrNotFound):
		return notAllowed("the comment's author could not be checked: "+err.Error(), "Comment again.")
	case !allowed:
		return notAllowed(login+" has no write permission in this repository, which a command needs", "Ask someone who has it to write the comment.")
	}
	return nil
}

// chooseEnvironment takes the name, and so the path, from the workflow's list and not from the comment.
func (s *step) chooseEnvironment(asked string) error {
	i := slices.Index(s.commentEnvironments, asked)
	if i < 0 {
		i = slices.IndexFunc(s.commentEnvironments, func(name string) bool { return strings.EqualFold(name, asked) })
	}
	if i < 0 {
		s.conversation.State = needsHelp // it may be a mistyped verb
		return notAllowed(fmt.Sprintf("a comment may not reach the environment %q", asked),
			"Add it to the input `comment-environments`, which lists "+cmp.Or(strings.Join(s.commentEnvironments, ", "), "none")+".")
	}
	name, options := s.commentEnvironments[i], &s.options
	switch {
	case options.EnvironmentName() == name:
	case options.Environment != "":
		return notAllowed(fmt.Sprintf("this step is for %s, and the comment asks for %s", options.Environment, name),
			"Leave out the input `environment`, so that the comment chooses.")
	case options.Config != "":
		options.Config = filepath.Join(filepath.Dir(options.Config), name+filepath.Ext(options.Config))
	default:
		options.Environment = name
	}
	return nil
}

// checkPull refuses a pull request that a comment may not release. It is read once, so that a later push changes nothing.
func (s *step) checkPull(ctx context.Context, sha string) (github.Pull, error) {
	pull, err := s.github.Pull(ctx, s.conversation.Pull)
	switch {
	case err != nil:
		return pull, notAllowed("the pull request could not be checked: "+err.Error(), "Comment again.")
	case pull.Fork:
		return pull, notAllowed("the pull request comes from a fork, and a comment's run has this repository's secrets", "Push its commits to a branch of this repository, and open a pull request for that.")
	case !pull.Open:
		return pull, notAllowed("the pull request is closed", "Comment on an open one, or start a workflow by hand.")
	case s.isCheckedOut(pull):
		return pull, notAllowed("the checkout is the pull request's, so its hooks would run with the default branch's secrets", "Check out the default branch: give actions/checkout no `ref`.")
	}
	again := fmt.Sprintf("If %.7s is what you mean, write the command again, or add `--sha %s`.", pull.Head, pull.Head)
	if sha != "" {
		if !strings.HasPrefix(pull.Head, sha) {
			return pull, notAllowed(fmt.Sprintf("the pull request's head is %s, not %s", pull.Head, sha), again)
		}
		return pull, nil
	}
	switch unmoved, err := s.github.UnmovedSince(ctx, pull, s.event.payload.Comment.GetCreatedAt().Time); {
	case err != nil:
		return pull, notAllowed("it could not be checked that nothing was pushed after the comment: "+err.Error(), again)
	case !unmoved:
		return pull, notAllowed(fmt.Sprintf("the pull request's head is now %s, and GitHub does not show that it was pushed before the comment", pull.Head), again)
	}
	return pull, nil
}

// isCheckedOut reports whether the checkout is at the pull request, and not at the default branch.
func (s *step) isCheckedOut(pull github.Pull) bool {
	head := s.workspace.head(s.options.ConfigPath())
	if head == "" || head == s.event.sha || head == s.event.ref {
		return false
	}
	return slices.Contains([]string{pull.Head, pull.Merge, "refs/heads/" + pull.Branch}, head)
}
