package deploy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/org/evolve-deploy/deploy/config"
)

// SideVariable tells an application which side it runs on.
const SideVariable = "EVOLVE_DEPLOY_SIDE"

// resolvedEnv is a config's environment for one target, resolved.
type resolvedEnv struct {
	restored map[string]string // the literals that a rollback takes from the record
	edit     EnvEdit
	written  map[string]config.Variable // those that the config spells out, in the layer that wins
	complete bool                       // every reference was found
}

// literals returns the variables that a config sets to a literal on a target, whatever its side.
func (t *target) literals() map[string]string {
	literals := map[string]string{}
	for name, variable := range t.variables("") {
		if variable.Reference == nil && !t.perSide(name) {
			literals[name] = variable.Literal
		}
	}
	return literals
}

func (t *target) perSide(name string) bool {
	strategy := t.service.Strategy
	return name == SideVariable || slices.ContainsFunc(strategy.Env[strategy.Labels[0]], func(v config.Variable) bool { return v.Name == name })
}

// variables layers the service's, the target's and the side's variables.
func (t *target) variables(label string) map[string]config.Variable {
	s, variables := t.service, map[string]config.Variable{}
	if !s.ManagesEnv(t.Target) {
		return variables
	}
	lay := func(unset []string, layer []config.Variable) {
		for _, name := range unset {
			delete(variables, name)
		}
		for _, variable := range layer {
			variable.Literal = variable.For(t.source.Version)
			variables[variable.Name] = variable
		}
	}
	lay(nil, s.Env)
	lay(t.Unset, t.Env)
	lay(nil, s.Strategy.Env[label])
	if label != "" && t.labelled() {
		lay(nil, []config.Variable{{Name: SideVariable, Literal: label}})
	}
	return variables
}

// resolveEnv resolves a target's environment for a side: envFrom < service < target < side.
func (r *run) resolveEnv(ctx context.Context, t *target, label string) error {
	t.env = resolvedEnv{edit: EnvEdit{Set: Env{}}, written: t.variables(label), complete: true}
	if !t.service.ManagesEnv(t.Target) {
		return nil
	}
	ctx = t.reading(ctx)
	type lookup struct {
		variable config.Variable // unnamed for envFrom
		found    Env
		err      error
	}
	var lookups []*lookup
	for _, ref := range t.service.EnvFrom {
		lookups = append(lookups, &lookup{variable: config.Variable{Reference: &ref}})
	}
	for _, name := range slices.Sorted(maps.Keys(t.env.written)) {
		lookups = append(lookups, &lookup{variable: t.env.written[name]})
	}
	inParallel(filter(lookups, func(l *lookup) bool { return l.variable.Reference != nil }), func(l *lookup) {
		if ref := *l.variable.Reference; l.variable.Name == "" {
			l.found, l.err = r.envFrom(ctx, ref)
		} else {
			var value Value
			value, l.err = r.resolve(ctx, t, ref)
			l.found = Env{l.variable.Name: value}
		}
		l.err = withPosition(l.err, l.variable.Reference.Position)
	})

	unset := slices.Concat(t.service.Unset, t.Unset)
	var errs []error
	for _, lookup := range lookups {
		switch variable := lookup.variable; {
		case lookup.err != nil:
			errs = append(errs, lookup.err)
		case variable.Reference == nil:
			t.env.edit.Set[variable.Name] = Value{Text: variable.Literal}
		default:
			maps.Copy(t.env.edit.Set, lookup.found)
		}
	}
	for _, name := range unset {
		if _, setAbove := t.env.written[name]; !setAbove {
			delete(t.env.edit.Set, name)
			t.env.edit.Unset = append(t.env.edit.Unset, name)
		}
	}
	t.env.complete = len(errs) == 0
	return errors.Join(errs...)
}

// resolve prefers the platform's own reference, so that the value never passes through here.
func (r *run) resolve(ctx context.Context, t *target, ref config.Reference) (Value, error) {
	bound, err := retry(ctx, func(ctx context.Context) (string, error) { return t.snapshot.Bind(ctx, ref) })
	if err != nil || bound != "" {
		return Value{Text: bound, Reference: true}, err
	}
	if err := r.mayRead(ref); err != nil {
		return Value{}, err
	}
	if ref.Store == config.Param {
		if text, err := r.parameter(ctx, ref.Name); !errors.Is(err, ErrSecretStore) {
			r.suspect("", text)
			return Value{Text: text}, err
		}
	}
	if !r.Command.Has(Writes) || r.DryRun {
		return Value{Unread: true}, nil
	}
	secret, err := r.secrets.Get(ctx, ref.String(), func() (Secret, error) {
		return retry(ctx, func(ctx context.Context) (Secret, error) { return r.Provider.Secret(ctx, ref) })
	})
	r.Redactor.Add(secret.Reveal())
	return Value{Text: secret.Reveal()}, err
}

func (r *run) parameter(ctx context.Context, name string) (string, error) {
	return r.parameters.Get(ctx, name, func() (string, error) {
		return retry(ctx, func(ctx context.Context) (string, error) { return r.Provider.Parameter(ctx, name) })
	})
}

func (r *run) mayRead(ref config.Reference) error {
	if r.Config.Refs.Resolve != config.ResolveDeny {
		return nil
	}
	return &Refusal{
		Code:    ResolveDenied,
		Problem: fmt.Sprintf("the tool would have to read %s itself, and refs.resolve is deny", ref),
		Fix:     "Have the application read it, or set `refs: { resolve: allow }`.",
	}
}
