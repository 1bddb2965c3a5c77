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
	s.define(l.overrides, flags) // its faults are those of the first time
	return append(errs, flagErrs...)
}

// readLayers parses the variables that were given in memory.
func (l *loader) readLayers() []eval.Definition {
	var layers []eval.Definition
	for _, layer := range l.options.Layers {
		l.doc.LayerNames = lists.AppendNew(l.doc.LayerNames, filepath.Base(layer.Name))
		f, err := source.Parse("the variables from "+layer.Name, l.doc.Dir, []byte(layer.YAML))
		if l.report(source.MarkPrivate(err, layer.Private)) {
			continue
		}
		f.Private = layer.Private
		for _, doc := range f.Docs {
			layers = append(layers, eval.Definition{Node: doc, At: l.root.frame(f)})
		}
	}
	return layers
}

// readVarFiles reads the --var-file layers. A file may wrap its variables in `vars:`, as a state file does.
func (l *loader) readVarFiles() []eval.Definition {
	var layers []eval.Definition
	for _, name := range l.options.VarFiles {
		private := l.doc.IsPrivate(name)
		f, err := l.files.Open(name)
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
	for _, flag := range l.options.Vars {
		name, given, ok := strings.Cut(flag, "=")
		if !ok || name == "" {
			errs = append(errs, fmt.Errorf("--var %s: write it as NAME=VALUE", name))
			continue
		}
		var v any
		path, current, err := findDeclared(e, &l.root.vars, name)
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
