package terraform

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// overridingUnit returns the Terragrunt unit whose `generate` block can override r, or nil.
// Terragrunt writes its files before Terraform downloads any module, so it cannot reach into one.
// Nor can it outdo an override that Terraform reads later.
func overridingUnit(r *eval.Resource) *eval.Unit {
	if r.Unit() == nil || r.Download() != nil || isCopy(r.Dir()) || isOverriddenLater(r) {
		return nil
	}
	return r.Unit()
}

// generated is a file that a unit's `generate` block writes.
type generated struct{ label, path, contents string }

// generatedIn names a file in dir, which is the folder of the unit's module or of one that it calls.
func generatedIn(unit *eval.Unit, dir, name, ending, contents string) generated {
	dir, _ = filepath.Rel(eval.Resolved(unit.Dir), eval.Resolved(dir))
	name = "evolve_deploy_" + name
	return generated{strings.TrimSuffix(name+"_"+contract.Label(dir), "__"), filepath.ToSlash(filepath.Join(dir, name+ending)), contents}
}

func (g generated) hcl() string {
	contents := strings.NewReplacer("${", "$${", "%{", "%%{", "\n\n", "\n\n    ", "\n", "\n    ").Replace(g.contents)
	return contract.Block(fmt.Sprintf("generate %q", g.label),
		"path = "+contract.Quote(g.path), `if_exists = "overwrite"`, "contents = <<-EOF\n    "+contents+"\n  EOF")
}

// generatedFiles returns the files with which a unit mends the finding, if it can. paths are what ignore_changes lacks.
func (f *finding) generatedFiles(paths []string) []generated {
	r, unit := f.broken, f.broken.Unit()
	switch {
	case len(f.lacks) == 0 || unit == nil:
		return nil
	case overridingUnit(r) != nil:
		return []generated{generatedIn(unit, r.Dir(), r.Type+"_"+r.Label, "_override.tf", overrideOf(r, paths))}
	// An override replaces an argument whole, so it cannot set a field of one.
	case !unit.Downloaded || f.inputs == nil || slices.ContainsFunc(f.inputs.values, func(input eval.Input) bool { return len(input.Path) > 1 }):
		return nil
	}
	dir, name := filepath.Dir(f.call.Place.File), f.call.Label+"_"+f.inputs.values[0].Name()
	files := []generated{generatedIn(unit, dir, name, "_override.tf", contract.Block(fmt.Sprintf("module %q", f.call.Label), nestedInputs(f.inputs.values, 0)[1:]...))}
	if len(f.inputs.moves) > 0 { // which an override file cannot hold
		files = append(files, generatedIn(unit, dir, name+"_moved", ".tf", strings.Join(mapped(f.inputs.moves, movedBlock), "\n\n")))
	}
	return files
}

// wordAtUnit moves a finding to the unit, if a `generate` block mends it or the user cannot edit the unit's source.
func (f *finding) wordAtUnit(unit *eval.Unit, paths []string) {
	refusal, files, line := f.refusal(), f.generatedFiles(paths), 1
	switch {
	case len(files) > 0:
		refusal.Fix, refusal.HCL = "Add this to the unit. Terragrunt then writes an override file into the module.", strings.Join(mapped(files, generated.hcl), "\n\n")
		if at, exists := unit.Generated[filepath.Join(filepath.Dir(unit.File), files[0].path)]; exists && at.File == unit.File {
			refusal.Fix, line = "Replace the unit's `generate` block with this.", at.Line
		}
		if f.inputs != nil {
			refusal.Fix += " " + f.inputs.warning() + f.advice()
		}
	case !unit.Downloaded:
		return
	case f.call != nil && f.keys == nil:
		refusal.Fix, refusal.HCL = fmt.Sprintf("The unit's source is a download, and calls another at %s, which no `generate` block reaches. "+
			"Run `check` on that source and mend it there, or give the target `accept: { %s: REASON }`.", f.call.Place, refusal.Code), ""
	default:
		f.wordInDownload()
	}
	refusal.Fix, refusal.File, refusal.Line = strings.TrimSpace(refusal.Fix), unit.File, line
}

// generate writes the blocks of a unit's files.
func (x *fixer) generate(unit *eval.Unit, files []generated) error {
	file, err := x.changes.Open(unit.File)
	if err != nil {
		return err
	}
	for _, g := range files {
		if block := file.Block("generate", g.label); block != nil {
			block.Replace(g.hcl())
		} else {
			file.Append(g.hcl())
		}
	}
	return nil
}
