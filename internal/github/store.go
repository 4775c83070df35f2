package github

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
)

// Store keeps one run's record in the deployments, as a run.Store. It
// survives JSON, so that another process can end what this one began.
type Store struct {
	Client *Client `json:"-"`
	// Deployment needs its Command and Key. Load and Begin fill in its place and its entries.
	Deployment Deployment
	// Addresses are the run's targets. It keeps no other's entry, which a job beside this one may have replaced.
	Addresses []string
	OfConfig  []string // the addresses of all the config's targets
	// BeforeCreate is called when Begin has filled in Deployment. It may be nil.
	BeforeCreate func() `json:"-"`

	State StoreState
	// Baseline is what Load read, and nil if it failed. Then Unseen is what the first later read found.
	Baseline, Unseen deploy.Record
	Planned          deploy.Record // the entries that Begin was given

	listing *listing
	gaps    []error
}

// StoreState is how far a Store has come.
type StoreState int

// The states of a Store.
const (
	Unread StoreState = iota
	Loaded            // the deployments were read, if only to find none
	Begun             // the run writes, so it must end with a deployment
	Ended             // the deployment has its final status
)

// PlaceOf returns where a config's deployments are.
func PlaceOf(cfg *config.Config) Place {
	c := cfg.Cloud
	return Place{Environment: cfg.Environment, Cloud: Fingerprint(string(c.Provider), c.Account, c.Project, c.Region, c.Subscription, c.ResourceGroup)}
}

// Fingerprint is a short hash, which tells things apart on GitHub without naming them.
func Fingerprint(parts ...string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// Load reads the baseline.
func (s *Store) Load(ctx context.Context, cfg *config.Config, only []string) (deploy.Record, error) {
	s.Deployment.Place, s.Deployment.Partial = PlaceOf(cfg), len(only) > 0
	s.Addresses, s.OfConfig = nil, nil
	for _, service := range cfg.Services {
		for _, target := range service.Targets {
			s.OfConfig = append(s.OfConfig, target.Address())
			if len(only) == 0 || slices.Contains(only, service.Name) {
				s.Addresses = append(s.Addresses, target.Address())
			}
		}
	}
	stored, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	s.State, s.Baseline, s.gaps = Loaded, stored, s.listing.gaps(stored, s.Addresses)
	return orNil(stored), nil
}

// Warnings says what the baseline may lack.
func (s *Store) Warnings() (warnings []string) {
	for _, gap := range s.gaps {
		warnings = append(warnings, gap.Error())
	}
	return warnings
}

// read returns the record as other runs have left it. It also finds the run's deployment, if the reply to its creation was lost.
func (s *Store) read(ctx context.Context) (stored deploy.Record, err error) {
	if s.listing == nil || s.listing.place != s.Deployment.Place {
		s.listing = s.Client.newListing(s.Deployment.Place)
	}
	err = s.listing.refresh(ctx)
	if i := slices.IndexFunc(s.listing.deployments, func(d *pastDeployment) bool { return d.ID == s.Deployment.Key }); i >= 0 {
		s.Deployment.ID = s.listing.deployments[i].id
	}
	if err == nil {
		stored, err = s.listing.record(ctx, s.Addresses, s.OfConfig, s.Deployment.ID)
	}
	return stored, s.explainRead(err)
}

// explainRead names the repository, and the permission that the whole run needs.
func (s *Store) explainRead(err error) error {
	doing, permission := "read the deployments of "+s.Client.owner+"/"+s.Client.name, "deployments: read"
	if s.Deployment.Command.Has(deploy.Writes) {
		permission = deploymentPermission
	}
	if statusCode(err) == http.StatusNotFound {
		return fmt.Errorf("%s: %w; check its name, and that the token has the permission `%s` there", doing, ErrNotFound, permission)
	}
	return explain(err, doing, permission)
}

// onto returns the run's entries as they are to be stored, given what other runs have stored meanwhile.
func (s *Store) onto(stored, begun, ended deploy.Record, live map[string]string) deploy.Record {
	update := deploy.RecordUpdate{Loaded: s.Baseline, Begun: begun, Ended: s.entries(ended), Live: live}
	if s.Baseline == nil {
		if s.Unseen == nil {
			s.Unseen = stored
		}
		update.Loaded, update.Begun, update.Ended = s.Unseen, begun.After(s.Unseen), update.Ended.After(s.Unseen)
	}
	return s.entries(update.Onto(stored))
}

// Begin creates the deployment. It may be called again after an error.
func (s *Store) Begin(ctx context.Context, plan *deploy.Result) error {
	s.State, s.Planned, s.Deployment.Override = Begun, s.entries(plan.Record), plan.Override
	s.Deployment.Targets = plan.TargetsWithoutEntry()
	stored, err := s.read(ctx)
	if err != nil {
		return err
	}
	if s.Deployment.ID == 0 {
		s.Deployment.Succeeded, s.Deployment.Unfinished = s.onto(stored, nil, plan.Expected, nil), s.onto(stored, nil, plan.Record, nil)
	}
	if s.BeforeCreate != nil {
		s.BeforeCreate()
	}
	if err := s.Client.Open(ctx, &s.Deployment); s.Deployment.ID == 0 {
		return err
	}
	return nil // with no status, it reads as it does in progress
}

// End closes the deployment. A run that wrote nothing gets one only to renew the baseline.
func (s *Store) End(ctx context.Context, result *deploy.Result) error {
	renews := s.State == Loaded && result.ExitCode == deploy.ExitOK && !s.Baseline.Contains(s.entries(result.Record))
	if s.State != Begun && !renews {
		return nil
	}
	err := s.close(ctx, result)
	switch {
	case err == nil:
		s.State = Ended
		return nil
	case s.Deployment.ID == 0:
		return fmt.Errorf("the run was not recorded, so the next one may take what it released for a hotfix: %w", err)
	}
	return fmt.Errorf("the end of the run was not recorded, so the next one may find it unfinished: %w", err)
}

// close gives the deployment its final status. If the record then reads otherwise than it should,
// because of how the run ended or of another run that overlapped it, a second deployment corrects it.
func (s *Store) close(ctx context.Context, result *deploy.Result) error {
	d := &s.Deployment
	if d.ID == 0 {
		stored, err := s.read(ctx)
		switch {
		case d.ID != 0:
		case result.Outcome == deploy.Refused:
			return nil
		case err != nil:
			return err
		default:
			return s.Client.Close(ctx, d, result, s.onto(stored, s.Planned, result.Record, result.LiveVersions()))
		}
	}
	// The status comes before the read, so that of two runs that end together, one sees how the other did.
	final, err := s.Client.conclude(ctx, d, result)
	now := newRecords(d.Succeeded, d.Unfinished).recordAfter(final)
	stored, readErr := s.read(ctx)
	if readErr != nil {
		stored = d.Unfinished
	} else {
		s.listing.statuses[d.ID] = final
		if all, err := s.listing.record(ctx, s.Addresses, s.OfConfig, 0); err == nil {
			now = all
		}
	}
	record := s.onto(stored, s.Planned, result.Record, result.LiveVersions())
	isStored := func(address string, entry deploy.RecordEntry) bool {
		return now[address].Equal(entry) || now[address].Equal(entry.Superseded())
	}
	wrong := maps.Clone(record)
	if maps.DeleteFunc(wrong, isStored); len(wrong) == 0 {
		return err
	}
	// Another run's entry is not repeated, since that run may be about to replace it.
	maps.DeleteFunc(record, func(address string, entry deploy.RecordEntry) bool {
		return isStored(address, entry) && !entry.Equal(result.Record[address])
	})
	return errors.Join(err, s.Client.correct(ctx, d, result, record))
}

// entries returns the part of a record that this run may change.
func (s *Store) entries(record deploy.Record) deploy.Record {
	entries := deploy.Record{}
	for _, address := range s.Addresses {
		if entry, ok := record[address]; ok && s.Deployment.Command.Has(deploy.KeepsRecord) {
			entries[address] = entry
		}
	}
	return entries
}
