package action

import (
	"maps"
	"slices"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
	"github.com/org/evolve-deploy/internal/expand"
	"github.com/org/evolve-deploy/internal/run"
)

// savedInputs are the main step's values of what the post step needs. The runner evaluates the
// inputs again for it: later, and in a nested composite action from the wrong context.
// No secret is saved, so the token and a secret var are always the post step's own.
type savedInputs struct {
	Config string // its path in the checkout
	Dir    string
	Inputs map[string]string
	Vars   map[string]string
	// SecretVars names the vars that the post step needs and has to take from its own input.
	SecretVars []string
	// AllVars names every var, for the commands that the report offers.
	AllVars []string
}

var inputsOfPost = []string{
	"workers", "timeout", "comment", "runner-identity", "record-repository",
	"aws-role", "gcp-workload-identity-provider", "gcp-service-account", "azure-client-id", "azure-tenant-id",
}

func (s *step) saveInputs(cfg *config.Config) savedInputs {
	saved := savedInputs{
		Config: s.options.ConfigPath(), Dir: s.options.Dir, Inputs: map[string]string{},
		Vars: map[string]string{}, AllVars: slices.Sorted(maps.Keys(s.options.Vars)),
	}
	for _, name := range inputsOfPost {
		saved.Inputs[name] = s.runner.GetInput(name)
	}
	// An undo runs no hook, so it needs only the vars of a package's address.
	for _, service := range cfg.Services {
		for _, target := range service.Targets {
			for _, template := range []string{target.Code.Bucket, target.Code.Key, target.Code.URL} {
				saved.addVars(template, s.options.Vars, s.redactor)
			}
		}
	}
	return saved
}

// addVars saves the vars of an address that a report would show: none that is a known secret, a password or in the query.
func (saved *savedInputs) addVars(template string, vars map[string]string, redactor *deploy.Redactor) {
	parsed, _ := expand.Parse(template) // the run refuses a template that fails here
	values := map[string]string{}
	for _, placeholder := range parsed.Placeholders {
		values[placeholder.Name] = vars[placeholder.Name]
	}
	address, _ := expand.Text(template, values)
	shown, _, _ := strings.Cut(redactor.Redact(address), "?")
	for name, value := range values {
		if _, isVar := vars[name]; !isVar {
			continue
		}
		if strings.Contains(shown, value) {
			saved.Vars[name] = value
		} else {
			saved.SecretVars = append(saved.SecretVars, name)
		}
	}
}

// newStep returns the post step, with these inputs in place of its own.
func (saved savedInputs) newStep(process run.Process) *step {
	process.Environ = slices.Clone(process.Environ)
	for name, value := range saved.Inputs {
		process.Environ = append(process.Environ, "INPUT_"+strings.ToUpper(name)+"="+value)
	}
	s, _ := newStep(process) // an input that is wrong now is one that the post step does not use
	s.options.Config, s.options.Dir = saved.Config, saved.Dir
	maps.DeleteFunc(s.options.Vars, func(name, _ string) bool { return !slices.Contains(saved.SecretVars, name) })
	maps.Copy(s.options.Vars, saved.Vars)
	return s
}

// varsOfRemedy has each var of the main step. The user is left to fill in one that the post step has no value for.
func (saved savedInputs) varsOfRemedy(getInput func(name string) string) map[string]string {
	own, _ := readInputs(getInput) // as in newStep
	vars := own.options.Vars
	maps.Copy(vars, saved.Vars)
	shown := map[string]string{}
	for _, name := range saved.AllVars {
		value, known := vars[name]
		if shown[name] = value; !known || slices.Contains(saved.SecretVars, name) {
			shown[name] = "VALUE"
		}
	}
	return shown
}
