package schema

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"github.com/trueup-dev/trueup/schema/vault"
	"gopkg.in/yaml.v3"
)

// This file reads the variables that come from outside the state's files.

// defineVars makes the variables of a scope anew, from the files that have been gathered so far.
func (l *loader) defineVars(s *scope) []error {
	if s != l.root {
		return s.define(s.passed)
	}
	errs := s.define(l.overrides)
	flags, flagErrs := l.readVarFlags()
	if flags != nil {
		l.defineWithFlags(flags)
	}
	l.doc.fleet.above = slices.Concat(l.overrides[len(l.options.Layers):], flags)
	return append(errs, flagErrs...)
}

// defineWithFlags keeps the defaults that the top files' inputs have without the flags, since one may set only a part of such a value.
func (l *loader) defineWithFlags(flags []eval.Definition) {
	s := l.root
	ev := &l.doc.evaluator
	s.vars.Define(ev, slices.Concat(s.layers, l.overrides)) // Its faults are those of the first time.
	s.vars.Define(ev, slices.Concat(s.defaultsNeeded(), s.layers, l.overrides, flags))
}

// readLayers gives the variables of an inventory.
func (l *loader) readLayers() []eval.Definition {
	for _, layer := range l.options.Layers {
		l.doc.LayerNames = lists.AppendNew(l.doc.LayerNames, filepath.Base(layer.Name))
	}
	return l.root.definitionsOf(l.options.Layers)
}

// definitionsOf gives the layers of an inventory a place in the scope. Their relative paths start at the state.
func (s *scope) definitionsOf(layers []source.Layer) []eval.Definition {
	definitions := make([]eval.Definition, len(layers))
	for i, layer := range layers {
		f := source.Empty(layer.Name, s.doc.Dir)
		f.Role = source.Inventory
		f.Private = layer.Private
		definitions[i] = eval.Definition{Node: layer.Vars.Node, At: s.frame(f)}
	}
	return definitions
}

// parseVarFile keeps the outline of one that is a vault, since a host cannot open that.
func (l *loader) parseVarFile(name, dir string, data []byte) (*source.File, error) {
	f, err := l.doc.keyring.Parse(name, dir, data)
	if err != nil || !source.IsVault(data) {
		return f, err
	}
	if l.doc.Vaults == nil {
		l.doc.Vaults = vault.Outlines{}
	}
	sum := vault.Checksum(data)
	l.doc.Vaults[sum] = nil
	for _, doc := range f.Docs {
		l.doc.Vaults[sum] = append(l.doc.Vaults[sum], source.Tree{Node: doc})
	}
	return f, nil
}

// readVarFiles reads the --var-file layers. A file may wrap its variables in `vars:`, as a state file does.
func (l *loader) readVarFiles() []eval.Definition {
	var layers []eval.Definition
	for _, name := range l.options.VarFiles {
		private := l.doc.IsPrivate(name)
		f, err := l.files.OpenWith(name, l.parseVarFile)
		if l.report(source.MarkPrivate(err, private)) {
			continue
		}
		f.Private = private
		f.Role = source.VarFile
		l.doc.VarFiles = append(l.doc.VarFiles, f.Path())
		for _, doc := range f.Docs {
			pairs, errs := f.Pairs(doc, "a var-file")
			if l.report(errs...) {
				continue
			}
			wrapped := pairs.Get("vars")
			if len(pairs) == 1 && wrapped != nil && wrapped.Kind == yaml.MappingNode {
				doc = wrapped
			}
			layers = append(layers, eval.Definition{Node: doc, At: l.root.frame(f)})
		}
	}
	return layers
}

// readVarFlags turns each --var into a layer. It takes the type of the value that
// it replaces in the scope as that stands, and is never evaluated.
func (l *loader) readVarFlags() (layers []eval.Definition, errs []error) {
	e := l.evaluation(l.root.frame(nil))
	l.inputs.undeclared = nil
	for _, flag := range l.options.Vars {
		name, given, ok := strings.Cut(flag, "=")
		if !ok || name == "" {
			errs = append(errs, fmt.Errorf("--var %s: write it as NAME=VALUE", name))
			continue
		}
		var v any
		path, current, err := findDeclared(e, &l.root.vars, name)
		if err != nil && !l.root.vars.Has(path[0]) {
			// It may yet turn out to be the input of an include, which gives it its type.
			l.inputs.undeclared = append(l.inputs.undeclared, undeclaredFlag{name: path[0], err: fmt.Errorf("--var %s: %w", name, err)})
			current, err = "", nil
		}
		if err == nil {
			v, err = typedLike(current, given)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("--var %s: %w", name, err))
			v = given // so that what uses it has no fault of its own
		}
		for _, key := range slices.Backward(path) {
			v = map[string]any{key: v}
		}
		layers = append(layers, eval.Definition{Value: v})
	}
	return layers, errs
}

// findDeclared finds the variable that a dotted name means. A key may hold dots itself.
func findDeclared(e *eval.Evaluation, m eval.Mapping, name string) (path []string, v any, err error) {
	keys := m.Keys()
	if slices.Contains(keys, name) {
		v, _, _ = m.Get(e, name) // a default that cannot be worked out has no type to pass on
		return []string{name}, v, nil
	}
	for _, key := range keys {
		rest, ok := strings.CutPrefix(name, key+".")
		if !ok {
			continue
		}
		parent, _, _ := m.Get(e, key)
		if inner, ok := eval.AsMapping(parent); ok {
			path, v, err = findDeclared(e, inner, rest)
			return append([]string{key}, path...), v, err
		}
	}
	path = strings.Split(name, ".")
	return path, nil, fmt.Errorf("no file declares this variable%s", source.DidYouMean(path[0], keys))
}

// typedLike gives text from the command line the type of the value that it replaces.
func typedLike(current any, given string) (any, error) {
	switch current.(type) {
	case string, value.Unknown:
		return given, nil
	case bool:
		return value.Truth(given)
	case int:
		if _, ok := value.Number(given); !ok {
			return nil, fmt.Errorf("the default is a number, and %q is not", given)
		}
	case []any:
		return literalOf[[]any](given, current)
	case map[string]any, eval.Mapping:
		return literalOf[map[string]any](given, current)
	}
	return value.Unquoted(given), nil
}

func literalOf[T any](given string, current any) (any, error) {
	v, err := eval.Literal(given)
	if err != nil || !value.Is[T](v) {
		return nil, fmt.Errorf("the default is %s; write one in YAML or JSON, as in [a, b] or {a: 1}", value.Describe(current))
	}
	return v, nil
}
