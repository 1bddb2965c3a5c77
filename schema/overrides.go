package schema

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// layers parses the variables that were given in memory.
func (l *loader) layers(root *scope) (layers []source) {
	for _, layer := range l.options.Layers {
		l.doc.LayerNames = appendNew(l.doc.LayerNames, filepath.Base(layer.Name))
		f, err := parseFile("the variables from "+layer.Name, l.doc.Dir, []byte(layer.YAML))
		for i := 0; !l.report(err) && i < len(f.docs); i++ {
			layers = append(layers, source{node: f.docs[i], at: &frame{file: f, scope: root}})
		}
	}
	return layers
}

// varFiles reads the --var-file layers. A file may wrap its variables in `vars:`, as a state file does.
func (l *loader) varFiles(root *scope) []source {
	var layers []source
	for _, name := range l.options.VarFiles {
		f, err := l.open(name)
		if err != nil {
			l.problems.Add(err)
			continue
		}
		f.isVarFile, l.doc.VarFiles = true, append(l.doc.VarFiles, filepath.Join(f.dir, filepath.Base(f.name)))
		for _, doc := range f.docs {
			pairs, errs := f.pairs(doc, "a var-file")
			if l.report(errs...) {
				continue
			}
			if len(pairs) == 1 && pairs[0].key.Value == "vars" && pairs[0].value.Kind == yaml.MappingNode {
				doc = pairs[0].value
			}
			layers = append(layers, source{node: doc, at: &frame{file: f, scope: root}})
		}
	}
	return layers
}

// varFlags turns each --var into a layer. It takes the type of the value that
// it replaces in the scope as that stands, and is never evaluated.
func (l *loader) varFlags(root *scope) (layers []source, errs []error) {
	e := &evaluation{doc: l.doc, at: &frame{scope: root}}
	for _, flag := range l.options.Vars {
		name, given, ok := strings.Cut(flag, "=")
		if !ok || name == "" {
			errs = append(errs, fmt.Errorf("--var %s: write it as NAME=VALUE", name))
			continue
		}
		var value any = given
		path, current, err := declared(e, root, name)
		if err == nil {
			value, err = like(current, given)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("--var %s: %w", name, err))
			value = given
		}
		for _, key := range slices.Backward(path) {
			value = map[string]any{key: value}
		}
		layers = append(layers, source{value: value})
	}
	return layers, errs
}

// declared finds the variable that a dotted name means. A key may hold dots itself.
func declared(e *evaluation, c collection, name string) (path []string, value any, err error) {
	keys := c.keys()
	if slices.Contains(keys, name) {
		value, _, _ = c.get(e, name) // a default that cannot be worked out has no type to pass on
		return []string{name}, value, nil
	}
	for _, key := range keys {
		rest, ok := strings.CutPrefix(name, key+".")
		if !ok {
			continue
		}
		parent, _, _ := c.get(e, key)
		if inner, ok := asCollection(parent); ok {
			path, value, err = declared(e, inner, rest)
			return append([]string{key}, path...), value, err
		}
	}
	path = strings.Split(name, ".")
	return path, nil, fmt.Errorf("no file declares this variable%s", DidYouMean(path[0], keys))
}

// like gives text from the command line the type of the value that it replaces.
func like(current any, given string) (any, error) {
	switch current.(type) {
	case string, unknown:
		return given, nil
	case bool:
		return truth(given)
	case int:
		if _, ok := number(given); !ok {
			return nil, fmt.Errorf("the default is a number, and %q is not", given)
		}
	case []any, map[string]any, collection:
		value, err := parseLiteral(given)
		if err != nil || describe(value) != describe(current) {
			return nil, fmt.Errorf("the default is %s; write one in YAML or JSON, as in [a, b] or {a: 1}", describe(current))
		}
		return value, nil
	}
	return unquoted(given), nil
}

// parseLiteral reads YAML in which ${{ means nothing.
func parseLiteral(given string) (any, error) {
	f, err := parseFile("", "", []byte(Escape(given)))
	if err != nil || len(f.docs) == 0 {
		return nil, err
	}
	e := &evaluation{doc: &Document{}, at: &frame{file: f}}
	value, err := e.value(f.docs[0], false)
	if len(e.faults) > 0 {
		return nil, e.faults[0]
	}
	return value, err
}

// checkOverrides refuses a variable from a var-file or an include that nothing
// declares or uses, if its name is a slip of the keys away from one that has a default.
func (l *loader) checkOverrides(s *scope, overrides func(source) bool) {
	if l.options.Declarations {
		return
	}
	var defaults []string
	for _, key := range s.own.order {
		if !slices.ContainsFunc(s.own.vars[key].sources, overrides) {
			defaults = append(defaults, key)
		}
	}
	for _, key := range s.own.order {
		if v := s.own.vars[key]; !v.used && v.sources[0].node != nil && overrides(v.sources[0]) && l.doc.hints < 100 {
			// A name that extends another, as ports does port, is a variable of its own.
			near := slices.DeleteFunc(slices.Clone(defaults), func(name string) bool {
				return len(name) != len(key) && strings.HasPrefix(key, name) || endsInDigit(name)
			})
			if hint := DidYouMean(key, near); hint != "" {
				l.doc.hints++
				l.report(v.sources[0].at.file.problem(v.sources[0].node, "nothing declares or uses the variable %q%s", key, hint))
			}
		}
	}
}

func endsInDigit(name string) bool { return strings.TrimRight(name, "0123456789") != name }
