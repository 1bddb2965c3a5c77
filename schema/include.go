package schema

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// inclusion is one use of a file with its own scope.
type inclusion struct {
	at     *frame // of the include entry
	passed []source
}

func (u *inclusion) each() collection {
	if u == nil {
		return nil
	}
	return u.at.each
}

var includeKeys = []string{"path", "as", "vars", "when", "for_each", "key", "optional"}

// include follows one entry. A plain one joins the scope at once, below the
// including file's own layers of variables; a reusable one waits for the scope
// to be complete.
func (l *loader) include(entry *yaml.Node, at *frame, use *inclusion, own int) []func() {
	settings := []pair{{key: &yaml.Node{Value: "path"}, value: entry}}
	if entry.Kind == yaml.MappingNode {
		var errs []error
		settings, errs = at.file.pairs(entry, "an include")
		l.report(append(errs, checkKeys(at.file, settings, includeKeys)...)...)
	}
	if isNull(find(settings, "path").value) {
		l.halt(at.file.problem(entry, `an include needs a "path"`))
		return nil
	}
	if find(settings, "as").key != nil || find(settings, "vars").key != nil {
		chain := slices.Clone(l.chain)
		return []func(){func() { l.includeScoped(settings, at, chain) }}
	}
	s := at.scope
	var passed []source
	if use != nil {
		passed = use.passed
	}
	if entry.Kind == yaml.MappingNode || strings.Contains(entry.Value, opener) {
		l.refresh(s, passed) // its faults are reported once the scope is complete
	}
	var files []*file
	for _, m := range l.members(settings, at) {
		if l.included(settings, m.at) {
			files = append(files, l.match(settings, m.at)...)
		}
	}
	var steps []func()
	for _, f := range files {
		top := len(s.layers)
		steps = append(steps, l.gather(f, s, use)...)
		s.layers = slices.Concat(s.layers[:top-own], s.layers[top:], s.layers[top-own:top])
	}
	return steps
}

// includeScoped loads each use of a reusable include into a scope of its own.
func (l *loader) includeScoped(settings []pair, at *frame, chain []string) {
	pathNode, asNode := find(settings, "path").value, find(settings, "as").value
	members := l.members(settings, at)
	if len(members) == 0 {
		l.doc.Partial = true
		if asNode != nil {
			l.register(at.scope.prefix+asNode.Value, at.file, asNode, true)
		}
	}
	for _, m := range members {
		s := &scope{parent: at.scope, prefix: at.scope.prefix, groups: at.scope.groups, loaded: map[string]bool{}}
		if asNode != nil && !l.enterGroup(s, asNode, m) {
			continue
		}
		if !l.included(settings, m.at) {
			continue
		}
		for _, group := range s.groups {
			group.read = true
		}
		use := &inclusion{at: m.at}
		if vars := find(settings, "vars").value; !isNull(vars) {
			use.passed = []source{l.passedVars(vars, m.at)}
		}
		var steps []func()
		for _, f := range l.match(settings, m.at) {
			if slices.Contains(chain, f.name) || len(chain) >= maxNesting {
				l.halt(at.file.problem(pathNode, "%s includes itself: %s", f.name, strings.Join(append(chain, f.name), " -> ")))
				return
			}
			if l.includes++; l.includes > maxResources {
				l.halt(at.file.problem(pathNode, "more than 200,000 includes, which is the limit"))
				return
			}
			l.chain = append(slices.Clip(chain), f.name)
			steps = append(steps, l.gather(f, s, use)...)
		}
		l.report(l.refresh(s, use.passed)...)
		l.run(steps)
		l.roles = append(l.roles, s)
		if use.passed != nil {
			l.given = append(l.given, s)
		}
	}
}

// passedVars is the layer that an include passes in: a mapping, or an expression that gives one.
func (l *loader) passedVars(vars *yaml.Node, at *frame) source {
	if vars.Kind != yaml.ScalarNode {
		return source{node: vars, at: at}
	}
	e := l.evaluation(at)
	v, err := e.early(vars, "the vars of an include as a whole", true)
	var passed traced
	if err == nil {
		passed.collection, err = asMapping(v)
	}
	if err != nil {
		l.halt(at.file.place(vars, err))
		return source{value: plainMap{}}
	}
	passed.used = e.usage
	if e.empty {
		passed.probed, _ = asCollection(e.probe(vars, true))
	}
	return source{value: passed}
}

// enterGroup gives a scope its id prefix, and makes that id stand for its resources.
func (l *loader) enterGroup(s *scope, asNode *yaml.Node, m member) bool {
	name, err := l.id(asNode, m.at, true)
	if l.report(err) {
		return false
	}
	name = s.prefix + name
	// Members of a for_each share one name unless `as` tells them apart.
	if m.keyed && !strings.Contains(asNode.Value, opener) {
		all := l.doc.targets[name]
		if all == nil || all.node != asNode {
			if all = l.register(name, m.at.file, asNode, true); all == nil {
				return false
			}
		}
		s.groups = append(slices.Clip(s.groups), all)
		name += "[" + m.key + "]"
	}
	group := l.register(name, m.at.file, asNode, true)
	s.prefix, s.groups = name+"/", append(slices.Clip(s.groups), group)
	return group != nil
}

// included judges an include's `when`.
func (l *loader) included(settings []pair, at *frame) bool {
	when := find(settings, "when").value
	if when == nil {
		return true
	}
	e := l.evaluation(at)
	_, err := e.early(when, "the `when` of an include", false)
	result := false
	if err == nil {
		result, err = e.condition(when)
	}
	l.halt(err)
	l.doc.Partial = l.doc.Partial || !result
	return result
}

// match opens the files that an include names.
func (l *loader) match(settings []pair, at *frame) []*file {
	node := find(settings, "path").value
	e := l.evaluation(at)
	given, err := e.earlyText(node, "the path of an include")
	var paths []string
	if err == nil {
		l.doc.noteRead(given)
		paths, err = expand(at.file, given)
	}
	if err != nil {
		l.halt(at.file.place(node, err))
		return nil
	}
	if optional := l.flag(e, find(settings, "optional")); len(paths) == 0 && (optional == nil || !*optional) {
		l.halt(at.file.problem(node, "no file matches %q; add `optional: true` if that is expected", given))
	}
	var files []*file
	for _, path := range paths {
		if rel, err := filepath.Rel(at.file.dir, path); err == nil && !filepath.IsAbs(given) {
			path = filepath.Join(filepath.Dir(at.file.name), rel)
		}
		f, err := l.open(path)
		if err != nil {
			l.halt(at.file.place(node, err))
		} else if f != at.file || !strings.ContainsAny(given, "*?[") {
			files = append(files, f)
		}
	}
	return files
}

// expand lists the files that a path, a folder or a glob means.
func expand(from *file, given string) ([]string, error) {
	path, err := from.path(given)
	if err != nil {
		return nil, err
	}
	switch info, err := os.Stat(path); {
	case err == nil && info.IsDir():
		return yamlFiles(path)
	case err == nil:
		return []string{path}, nil
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	// Only what the user typed is a pattern, not the folder of the file.
	quoted := *from
	quoted.dir = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(from.dir)
	pattern, _ := quoted.path(given) // it passed above
	paths, err := filepath.Glob(pattern)
	hidden := func(p string) bool { return filepath.Base(p)[0] == '.' && filepath.Base(given)[0] != '.' }
	return slices.DeleteFunc(paths, hidden), err
}

func checkKeys(f *file, pairs []pair, known []string) []error {
	var errs []error
	for _, p := range pairs {
		if !slices.Contains(known, p.key.Value) {
			errs = append(errs, f.problem(p.key, "%s", unknownKey(p.key.Value, known)))
		}
	}
	return errs
}
