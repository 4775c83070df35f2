package terraform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// callInputs are inputs that mend a finding in a downloaded module, and the addresses that they change.
type callInputs struct {
	values []eval.Input
	moves  []eval.Move
}

// inputSearch finds inputs by evaluating the module with them. It remembers what each choice of
// inputs moves, since that takes every instance of the call and is the same for all of its targets.
type inputSearch map[trialKey]*callInputs

type trialKey struct {
	root             *eval.Root
	call             eval.Place
	argument, inputs string
}

func (s inputSearch) find(f *finding) *callInputs {
	var argument, text string
	if f.setting != nil {
		argument, text = f.setting.argument, f.setting.text
	}
	chosen, unmet := &callInputs{}, f.unmet(f.broken)
	for _, input := range f.call.Candidates(f.broken, argument, f.at, text) {
		if f.unsearched = !f.report.budget.Ample(); f.unsearched {
			return nil
		}
		// One family cannot serve several instances.
		if argument == "family" && len(f.sharers([]eval.Input{input})) > 1 {
			continue
		}
		values := append(slices.Clone(chosen.values), input)
		after := f.call.Try(f.broken, values)
		if after == nil || f.unmet(after) >= unmet {
			continue
		}
		if harmless := s.withMoves(f, values, argument); harmless != nil {
			if chosen, unmet = harmless, f.unmet(after); unmet == 0 {
				return chosen
			}
		}
	}
	return nil
}

// withMoves is nil if the inputs change more than addresses and one argument.
func (s inputSearch) withMoves(f *finding, values []eval.Input, argument string) *callInputs {
	key := trialKey{f.resource.root, f.call.Place, argument, callInputs{values: values}.hcl(f.call)}
	if _, known := s[key]; !known {
		s[key] = nil
		if moves, harmless := f.call.Moves(values, argument); harmless {
			s[key] = &callInputs{values, moves}
		}
	}
	return s[key]
}

// sharers returns the broken resource and the others that its edit would change too. With inputs, the edit is to set those.
func (f *finding) sharers(inputs []eval.Input) []*resource {
	own := reachOf(f.broken)
	return filter(f.inventory.byPlace[f.broken.Place], func(r *resource) bool {
		reaches := func(input eval.Input) bool {
			return input.Entry() == "" || strings.Contains(r.Address, eval.Key(input.Entry()))
		}
		return (len(inputs) == 0 || slices.ContainsFunc(inputs, reaches)) && reachOf(r.Resource) == own
	})
}

// wordAtCall moves a finding out of the download, which the user cannot edit.
func (f *finding) wordAtCall() {
	refusal := f.refusal()
	refusal.File, refusal.Line = f.call.Place.File, f.call.Place.Line
	accept := fmt.Sprintf("`accept: { %s: REASON }`", refusal.Code)
	switch {
	case f.inputs != nil:
		refusal.Fix, refusal.HCL = f.inputs.advice()+f.advice(), f.inputs.hcl(f.call)
	case f.unsearched && f.keys == nil:
		refusal.Fix, refusal.HCL = "The module is a download, and there was no time left to try its inputs. Mend the other findings first, or check fewer services with --only.", ""
	case refusal.Code == deploy.IgnoreChangesMissing:
		refusal.Fix, refusal.HCL = "The module is a download, and none of its inputs mends this. `check --fix` copies it into the repository, adds one override file "+
			"and points the call there. Or run `check --plan` before every apply, and give the target "+accept+".", ""
	default:
		f.wordInDownload()
	}
}

// wordInDownload words a finding whose HCL cannot be pasted where it belongs.
func (f *finding) wordInDownload() {
	switch refusal := f.refusal(); {
	case f.keys != nil:
		refusal.Fix, refusal.HCL = fmt.Sprintf("Add %s to the target, as `check --fix` does.", f.keys.text), ""
	case strings.HasPrefix(refusal.HCL, "resource "):
		refusal.Fix += " The module is a download: declare this outside it, and take the values from the module's outputs."
		refusal.Fix, refusal.HCL = refusal.Fix+"\n"+refusal.HCL, ""
	default:
		refusal.Fix += fmt.Sprintf(" The module is a download: give it the inputs with which it declares this at %s, or call a copy of it that does.", f.at)
		refusal.Fix, refusal.HCL = strings.TrimSpace(refusal.Fix+"\n"+refusal.HCL), ""
	}
}

// advice says what to mind when setting the finding's inputs.
func (f *finding) advice() string {
	if len(f.inputs.moves) > 0 && !f.call.HasFixedAddresses(f.broken, f.inputs.values) {
		return " The addresses depend on variables: add a `moved` block for those of every environment."
	}
	if f.keys == nil {
		return ""
	}
	return " " + f.keys.why
}

func (in callInputs) advice() string {
	settings := mapped(in.values, func(input eval.Input) string { return "`" + input.Name() + " = " + input.Expression() + "`" })
	return strings.TrimSpace("Set " + joinWords(settings) + " in the call. " + in.warning())
}

func (in callInputs) warning() string {
	if len(in.moves) == 0 {
		return ""
	}
	return "That changes the resource's address, so add the `moved` block too: without it, Terraform destroys the resource."
}

func (in callInputs) hcl(call *eval.Call) string {
	return strings.Join(append([]string{contract.Block(fmt.Sprintf("module %q", call.Label), nestedInputs(in.values, 0)...)}, mapped(in.moves, movedBlock)...), "\n\n")
}

// nestedInputs writes inputs from one depth of their paths on.
func nestedInputs(inputs []eval.Input, depth int) []string {
	lines := []string{"# ..."}
	var objects []string
	for _, input := range inputs {
		if len(input.Path) == depth+1 {
			lines = append(lines, input.Name()+" = "+input.Expression())
		} else {
			objects = appendNew(objects, input.Path[depth])
		}
	}
	for _, name := range objects {
		within := filter(inputs, func(input eval.Input) bool { return input.Path[depth] == name })
		if depth > 0 {
			name = contract.Quote(name)
		}
		lines = append(lines, contract.Block(name+" =", nestedInputs(within, depth+1)...))
	}
	return lines
}

func movedBlock(move eval.Move) string {
	return contract.Block("moved", "from = "+move.From, "to = "+move.To)
}
