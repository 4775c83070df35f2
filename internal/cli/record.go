package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/github"
	"github.com/org/evolve-deploy/internal/run"
	"github.com/org/evolve-deploy/internal/transport"
	"github.com/org/evolve-deploy/providers"
)

// connectRecord gives the run the deployments of --record-repository as its store, and returns what closes the connections.
func (s *settings) connectRecord() (disconnect func(), err error) {
	getenv := s.Process.Getenv
	s.Actor = github.ActorOf(getenv)
	if s.RecordRepository == "" || !s.Command.Has(deploy.ReadsRecord) {
		return func() {}, nil
	}
	token := strings.TrimSpace(cmp.Or(getenv("GH_TOKEN"), getenv("GITHUB_TOKEN")))
	if token == "" {
		return nil, errors.New("--record-repository needs a token for GitHub: set GH_TOKEN, as in GH_TOKEN=$(gh auth token)")
	}
	network := transport.Complete(providers.Access{Getenv: getenv, Dial: s.Process.Dial}).HTTP
	client, err := github.NewFor(s.RecordRepository, getenv, token, network.Transport)
	if err != nil {
		return nil, fmt.Errorf("--record-repository: %w", err)
	}
	s.Redactor = run.NewRedactor(s.Process.Environ, s.Vars)
	s.Redactor.Add(token)
	s.NewStore = func() run.SharedStore {
		return &github.Store{Client: client, Deployment: github.Deployment{Command: s.Command, Actor: s.Actor, Key: rand.Text()}}
	}
	s.Store = s.NewStore()
	s.Commits = github.NewCommits(cmp.Or(getenv("GITHUB_REPOSITORY"), s.RecordRepository), getenv, token, network.Transport)
	return network.CloseIdleConnections, nil
}
