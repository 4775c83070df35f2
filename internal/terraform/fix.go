package terraform

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/edit"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// maxRounds is more than one fix can lead to: a copied module may call another download.
const maxRounds = 10

// Workspace is how Fix reaches the user's files.
type Workspace struct {
	ConfigPath string
	Load       func() (*config.Config, error)       // reads the config again
	Write      func(path string, data []byte) error // replaces a file, or creates it
	Display    func(path string) string             // names a file in the result
}

// fixer edits the source in rounds, each after a new reading of it.
type fixer struct {
	Workspace
	changes edit.Changes
	notes   []string

	found   *findings
	reasons map[string]string // by findingKey: why a finding was left
}

// Fix makes the edits that need no decision, and then checks.
func (w Workspace) Fix(cfg *config.Config, options Options) *deploy.Result {
	x := &fixer{Workspace: w, changes: edit.Changes{Write: w.Write}}
	var failure error
	for round, changed := 0, true; changed && failure == nil && round < maxRounds; round++ {
		found, err := eval.Within(options.Stop, func(budget *eval.Budget) *findings {
			r := newReport(cfg, options)
			r.budget = budget
			found, _ := auditSource(r, options)
			return found
		})
		if x.found = found; err != nil || found == nil {
			break // the check says why
		}
		if changed, failure = x.round(cfg.Environment); changed && failure == nil {
			cfg, failure = x.reload(cfg)
		}
	}
	r := inspect(cfg, options)
	for i, refusal := range r.refusals {
		if reason := x.reasons[findingKey(&refusal)]; reason != "" {
			r.refusals[i].Fix = "`--fix` left this, since " + reason + ". " + refusal.Fix
		}
	}
	r.warnings = append(x.notes, r.warnings...)
	result := r.finish()
	result.Written, result.Diff = mapped(x.changes.Written(), x.Display), x.changes.Diff(x.Display)
	result.Fail(failure)
	return result
}

func (x *fixer) reload(old *config.Config) (*config.Config, error) {
	if !slices.Contains(x.changes.Written(), x.ConfigPath) {
		return old, nil
	}
	cfg, err := x.Load()
	if err != nil {
		return old, err
	}
	return cfg, nil
}

func findingKey(r *deploy.Refusal) string { return fmt.Sprint(r.Target, r.Code, r.File, r.Line) }

func (x *fixer) note(format string, args ...any) {
	x.notes = appendNew(x.notes, fmt.Sprintf(format, args...))
}

func (x *fixer) round(environment string) (changed bool, err error) {
	x.reasons = map[string]string{}
	// Many findings can share one edit.
	done, set, before := map[reach]error{}, map[*callInputs]bool{}, x.changes.Count()
	for _, f := range x.found.all {
		var left error
		switch key := reachOf(f.broken); {
		case f.keys != nil:
			left = x.addKeys(f.keys, environment)
		case f.unsearched:
		case f.setting != nil:
			left = x.set(f)
		case len(f.lacks) == 0:
		case set[f.inputs]:
		case f.inputs != nil && x.whyNotInputs(f) == nil:
			left = x.setInputs(f)
			set[f.inputs] = left == nil
		default:
			if _, tried := done[key]; !tried {
				done[key] = x.ignore(f)
			}
			left = done[key]
		}
		if left != nil {
			x.reasons[findingKey(f.refusal())] = left.Error()
		}
	}
	if err = x.changes.Save(); err != nil {
		err = fmt.Errorf("--fix stopped: %w", err)
	}
	return x.changes.Count() > before, err
}

func (x *fixer) addKeys(keys *targetKeys, environment string) error {
	var data []byte
	source, err := config.Open(x.ConfigPath, environment, ".")
	if err == nil {
		data, err = keys.add(source)
	}
	if err == nil {
		err = x.changes.Replace(x.ConfigPath, data)
	}
	if err == nil && keys.note != "" {
		x.note("%s", keys.note)
	}
	return err
}

// open returns the block that declares a resource.
func (x *fixer) open(r *eval.Resource, path string) (*edit.Block, error) {
	file, err := x.changes.Open(path)
	if err != nil {
		return nil, err
	}
	if block := file.Block("resource", r.Type, r.Label); block != nil {
		return block, nil
	}
	return nil, fmt.Errorf("%s is generated", path)
}

// set gives an argument its value, which Terraform must apply before a release.
func (x *fixer) set(f *finding) error {
	if f.setting.write == nil || f.call != nil && f.inputs == nil {
		return nil
	}
	if f.broken.Unit() != nil {
		return errors.New("other units may share the source")
	}
	var inputs []eval.Input
	if f.inputs != nil {
		inputs = f.inputs.values
	}
	alike := map[*eval.Resource]bool{}
	for _, other := range x.found.byReach[reachOf(f.broken)] {
		alike[other.broken] = alike[other.broken] || other.setting != nil && other.setting.write != nil && other.setting.text == f.setting.text
	}
	if err := f.sharedWith(f.sharers(inputs), alike, "must stay as it is"); err != nil {
		return err
	}
	block, err := x.writeSetting(f)
	if err != nil {
		return err
	}
	switch {
	case f.refusal().Code == deploy.TrafficUndeclared:
		block.Before(applyFirst(f.broken))
	case f.setting.note != "":
		x.note("%s: %s", f.Address(), f.setting.note)
	default:
		x.note("%s: apply Terraform before the next release, which needs %s = %s.", f.Address(), f.setting.argument, contract.Quote(f.setting.text))
	}
	return nil
}

// writeSetting returns the top-level block that it edited.
func (x *fixer) writeSetting(f *finding) (*edit.Block, error) {
	if f.inputs != nil {
		if err := x.whyNotInputs(f); err != nil {
			return nil, err
		}
		if err := x.setInputs(f); err != nil {
			return nil, err
		}
		return x.openCall(f.call)
	}
	block, err := x.open(f.broken, f.at.File)
	if err == nil && !f.setting.write(block) {
		err = errors.New("the source computes it")
	}
	return block, err
}

// sharedWith refuses an edit that would also change a resource that is not meant.
func (f *finding) sharedWith(sharers []*resource, meant map[*eval.Resource]bool, why string) error {
	if others := filter(sharers, func(r *resource) bool { return !meant[r.Resource] }); len(others) > 0 {
		return fmt.Errorf("the edit would also change %s, which %s", joinWords(mapped(others, f.nameOf)), why)
	}
	return nil
}

// nameOf names another resource, with its root module if that is not the target's: two roots often have the same addresses.
func (f *finding) nameOf(other *resource) string {
	if other.root != f.resource.root {
		return other.Address + " of " + filepath.ToSlash(other.root.Dir)
	}
	return other.Address
}

// whyNotShared refuses to make Terraform ignore a resource that nothing would then update. One in
// another region, project or resource group cannot be in this config, so it is only named.
func (x *fixer) whyNotShared(f *finding, inputs []eval.Input) error {
	elsewhere := func(r *resource) bool {
		return !x.found.released[r.Resource] && slices.ContainsFunc(f.locations(), func(l location) bool { return isElsewhere(r, l) })
	}
	sharers := f.sharers(inputs)
	here := filter(sharers, func(r *resource) bool { return !elsewhere(r) })
	if err := f.sharedWith(here, x.found.released, "is not among the targets: nothing would update its code"); err != nil {
		return err
	}
	if others := filter(sharers, elsewhere); len(others) > 0 {
		x.note("The source of %s is also that of %s, outside this config's region, project or resource group. Terraform no longer updates its code either, so give it a config of its own.",
			f.broken.Address, joinWords(mapped(others, f.nameOf)))
	}
	return nil
}

// ignore adds to a resource's ignore_changes, for all the findings that share it.
func (x *fixer) ignore(f *finding) error {
	sharing := x.found.byReach[reachOf(f.broken)]
	notYet := whyNotTraffic(sharing)
	paths := missingPaths(sharing, func(n need) bool { return notYet == nil || !n.routesTraffic })
	if len(paths) == 0 {
		return notYet
	}
	if err := x.whyNotShared(f, nil); err != nil {
		return err
	}
	ignored := f.broken.Ignored()
	switch {
	case f.call != nil:
		return x.copyModule(f)
	case overridingUnit(f.broken) != nil:
		return x.generate(f.broken.Unit(), f.generatedFiles(paths))
	case ignored.Place.JSON(), isCopy(f.broken.Dir()):
		return x.override(f.broken, paths)
	}
	block, err := x.open(f.broken, ignored.Place.File)
	if err != nil {
		return err
	}
	switch lifecycle := block.Block("lifecycle"); {
	case lifecycle == nil:
		block.Append(contract.Lifecycle(paths...))
	case !ignored.HasList:
		lifecycle.Append(contract.IgnoreChanges(paths...))
	case !lifecycle.Extend("ignore_changes", paths...):
		return errors.New("its ignore_changes is not a list")
	}
	return nil
}
