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
		if l.report(markPrivate(err, layer.Private)) {
			continue
		}
		f.private = layer.Private
		for _, doc := range f.docs {
			layers = append(layers, source{node: doc, at: &frame{file: f, scope: root}})
		}
	}
	return layers
}

// varFiles reads the --var-file layers. A file may wrap its variables in `vars:`, as a state file does.
func (l *loader) varFiles(root *scope) []source {
	var layers []source
	for _, name := range l.options.VarFiles {
		private := l.doc.IsPrivate(name)
		f, err := l.open(name)
		if l.report(markPrivate(err, private)) {
			continue
		}
		f.private = private
		f.isVarFile, l.doc.VarFiles = true, append(l.doc.VarFiles, f.absolute())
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

// checkOverrides refuses a variable from a var-file or an include that nothing declares or uses, at any depth,
// if it was clearly meant to replace a default.
func (l *loader) checkOverrides(m *varMap, overrides func(source) bool) {
	if l.options.Declarations {
		return
	}
	defaults := slices.DeleteFunc(slices.Clone(m.order), func(key string) bool { return slices.ContainsFunc(m.vars[key].sources, overrides) })
	for _, key := range m.order {
		v := m.vars[key]
		if v.settled != nil && len(v.sources) > 1 {
			if inner, ok := v.settled.value.(*varMap); ok {
				l.checkOverrides(inner, overrides)
			}
		}
		if first := v.sources[0]; !v.used && first.node != nil && overrides(first) && l.doc.hints < 100 {
			if hint := meantAs(key, m, defaults); hint != "" {
				l.doc.hints++
				l.report(first.at.file.problem(first.node, "nothing declares or uses the variable %q%s", strings.TrimPrefix(v.name, "vars."), hint))
			}
		}
	}
}

// checkPrivateDefaults refuses a variable from outside that has no effect, since only a reusable include has one of that name, with its own default.
func (l *loader) checkPrivateDefaults(root *scope) {
	if l.options.Declarations {
		return
	}
	outside := map[*file]bool{}
	for _, layer := range l.overrides {
		outside[layer.at.file] = true
	}
	refused := map[string]bool{}
	for _, role := range l.roles {
		for _, name := range role.own.order {
			given, own := root.own.vars[name], role.own.vars[name]
			if given == nil || given.used || !own.used || refused[name] {
				continue
			}
			first, top := given.sources[0], own.sources[len(own.sources)-1]
			onlyFromOutside := first.at != nil && outside[first.at.file]
			keepsDefault := top.at != nil && top.at.scope == role
			if onlyFromOutside && keepsDefault {
				refused[name] = true
				l.report(top.at.file.problem(top.node, "this default is the include's own, so the %q that %s sets would not reach it; "+
					"pass it in with `vars: {%[1]s: \"${{ vars.%[1]s }}\"}` on the include", name, first.at.file.name))
			}
		}
	}
}

// meantAs words what an unused variable was probably meant to be.
func meantAs(key string, m *varMap, defaults []string) string {
	if outer, inner, dotted := strings.Cut(key, "."); dotted && m.vars[outer] != nil {
		return fmt.Sprintf("; to set a part of %s, nest it, as in `%[1]s: {%s: …}`", outer, inner)
	}
	if key == "vars" {
		return "; a var-file has all of its variables under `vars:`, or none"
	}
	if i := strings.IndexAny(key, ":="); i > 0 && m.vars[key[:i]] != nil {
		return fmt.Sprintf("; write `%s: %s`, with a colon and a space", key[:i], key[i+1:])
	}
	for _, name := range defaults {
		if isSlip(key, name) {
			return fmt.Sprintf(" (did you mean %q?); if not, give it a default under `vars`", name)
		}
	}
	return ""
}

var withoutJoiners = strings.NewReplacer("-", "", "_", "")

// isSlip reports whether a name is another in a different spelling, with two letters swapped, or with one too few or too many.
// One that has another letter in some place, or that extends the other, is as likely a variable of its own: lb_host, db_hosts.
func isSlip(key, name string) bool {
	key, name = withoutJoiners.Replace(strings.ToLower(key)), withoutJoiners.Replace(strings.ToLower(name))
	if endsInDigit(name) || strings.HasPrefix(key, name) {
		return key == name
	}
	same := 0
	for same < min(len(key), len(name)) && key[same] == name[same] {
		same++
	}
	key, name = key[same:], name[same:]
	swapped := len(key) > 1 && key[1:2]+key[:1]+key[2:] == name
	return swapped || same > 0 && (key == name[1:] || key != "" && key[1:] == name)
}

func endsInDigit(name string) bool { return strings.TrimRight(name, "0123456789") != name }
