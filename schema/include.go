package schema

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

var includeKeys = []string{"path", "as", "vars", "when", "for_each", "key", "optional", "tags", "requires", "before", "host", "serial"}

// reusableKeys each give an include a scope of its own.
var reusableKeys = []string{"as", "vars", "host", "serial"}

// include follows one entry. A plain one joins the scope at once, below the including file's
// own layers of variables, which are the top ones. A reusable one waits for the scope to be complete.
func (l *loader) include(entry *yaml.Node, at *eval.Frame, ownLayers int) []step {
	settings := l.includeSettings(entry, at.File)
	if source.IsNull(settings.Get("path")) {
		l.halt(at.File.Problem(entry, `an include needs a "path"`))
		return nil
	}
	if slices.ContainsFunc(reusableKeys, settings.Has) {
		way := route{chain: slices.Clone(l.chain), envelopes: l.envelopes}
		return []step{func() { l.includeReusable(settings, at, way) }}
	}
	s := scopeOf(at)
	mayUseVars := entry.Kind == yaml.MappingNode || source.NeedsScan(entry.Value)
	if mayUseVars {
		s.vars.Provide(func() { l.defineVars(s) }) // its faults are reported once the scope is complete
	}
	outer := l.envelopes
	defer func() { l.envelopes = outer }()
	var files []*source.File
	var envelopes [][]*envelope
	for _, m := range l.members(settings, at) {
		if l.isIncluded(settings, m.at) {
			own := l.openIncluded(settings, m.at)
			files = append(files, own...)
			envelopes = append(envelopes, slices.Repeat([][]*envelope{l.enclosed(outer, settings, m.at)}, len(own))...)
		}
	}
	var steps []step
	for i, f := range files {
		l.envelopes = envelopes[i]
		top := len(s.layers)
		steps = append(steps, l.gather(f, s)...)
		own, added := s.layers[top-ownLayers:top], s.layers[top:]
		if len(own) > 0 {
			// The included file may have used its own variables, which now go below these.
			for _, layer := range added {
				s.noteLayer(layer)
			}
		}
		copy(s.layers[top-ownLayers:], slices.Concat(added, own))
	}
	return steps
}

// includeSettings reads an entry that is a mapping, or just a path.
func (l *loader) includeSettings(entry *yaml.Node, f *source.File) source.Pairs {
	if entry.Kind != yaml.MappingNode {
		return source.Pairs{{Key: &yaml.Node{Value: "path"}, Value: entry}}
	}
	settings, errs := f.KnownPairs(entry, "an include", includeKeys)
	l.report(errs...)
	return settings
}

// route is what has led to an include: the names of the files, and the envelopes of their own includes.
type route struct {
	chain     []string
	envelopes []*envelope
}

// includeReusable loads each use of an include into a scope of its own.
func (l *loader) includeReusable(settings source.Pairs, at *eval.Frame, way route) {
	as := settings.Get("as")
	members := l.members(settings, at)
	if len(members) == 0 {
		l.doc.Partial = true
		if as != nil {
			l.register(scopeOf(at).prefix+as.Value, at.File, source.MarkOf(as), true)
		}
	}
	series := l.readSerial(settings, at)
	for _, m := range members {
		s := l.openScope(settings, m)
		if s == nil {
			continue
		}
		if series != nil {
			series.uses = append(series.uses, s.includes[len(s.includes)-1])
		}
		load := func() { l.halt(l.loadScope(s, settings, m.at, way)) }
		if s.Machine != s.parent.Machine && s.isForeign() && l.doc.Part == nil {
			l.loadForeign(s, load)
		} else {
			load()
		}
		if l.halted {
			return
		}
	}
}

// openScope makes the scope for one use of an include. It gives nil if that is not to be loaded.
func (l *loader) openScope(settings source.Pairs, m member) *scope {
	s := scopeOf(m.at).child()
	s.each = m.at.Each
	s.route = routeTo(m, settings)
	if l.isOffRoute(s, settings) {
		return nil
	}
	as := settings.Get("as")
	if as != nil && !l.nameScope(s, as, m) {
		return nil
	}
	if !settings.Has("host") {
		l.noteMachine(s)
	}
	if !l.isIncluded(settings, m.at) {
		if as != nil && !s.isForeign() {
			l.doc.spread.leftOut = append(l.doc.spread.leftOut, s.includes[len(s.includes)-1].id)
		}
		return nil
	}
	if settings.Has("host") && !l.options.OnlyStdin && !l.place(s, settings, m.at) {
		return nil
	}
	return s
}

func (l *loader) loadScope(s *scope, settings source.Pairs, at *eval.Frame, way route) error {
	chain := way.chain
	l.envelopes = l.enclosed(way.envelopes, settings, at)
	for _, include := range s.includes {
		include.read = true
	}
	vars := settings.Get("vars")
	if !source.IsNull(vars) {
		s.passed = []eval.Definition{l.passedVars(vars, at)}
	}
	var steps []step
	for _, f := range l.openIncluded(settings, at) {
		l.chain = append(slices.Clip(chain), f.Name)
		if slices.Contains(chain, f.Name) || len(chain) >= source.MaxNesting {
			return at.File.Problem(settings.Get("path"), "%s includes itself: %s", f.Name, strings.Join(l.chain, " -> "))
		}
		l.count.includes++
		if l.count.includes > source.MaxResources {
			return at.File.Problem(settings.Get("path"), "more than 200,000 includes, which is the limit")
		}
		steps = append(steps, l.gather(f, s)...)
	}
	l.report(l.defineVars(s)...)
	s.preferHostVariables()
	if l.checkInputs(s, place{at: at, node: cmp.Or(vars, settings.Get("path"))}) {
		l.run(steps)
	}
	if !s.isForeign() {
		l.includeScopes = append(l.includeScopes, s)
	}
	return nil
}

// passedVars is the layer that an include passes in: a mapping, or an expression that gives one.
func (l *loader) passedVars(vars *yaml.Node, at *eval.Frame) eval.Definition {
	if vars.Kind != yaml.ScalarNode {
		return eval.Definition{Node: vars, At: at}
	}
	e := l.evaluation(at)
	v, err := e.Early(vars, "the vars of an include as a whole", eval.Lazy)
	var passed eval.Traced
	if err == nil {
		passed.Mapping, err = eval.RequireMapping(v)
	}
	if err != nil {
		l.halt(at.File.Place(vars, err))
		return eval.Definition{Value: eval.Plain{}}
	}
	passed.Used = e.Used
	if e.Used.Empty {
		passed.Probed, _ = eval.AsMapping(e.Probe(vars, eval.Lazy))
	}
	return eval.Definition{Value: passed}
}

// nameScope gives a scope its id prefix, and makes that id stand for its resources. It reports false if it cannot.
func (l *loader) nameScope(s *scope, as *yaml.Node, m member) bool {
	f := m.at.File
	name, err := l.id(as, m.at)
	if source.IsNull(as) {
		err = f.Place(as, errBadID)
	}
	if l.report(err) {
		return false
	}
	name = s.prefix + name
	// Members of a for_each share one name unless `as` tells them apart.
	if m.keyed && !source.NeedsScan(as.Value) {
		all := l.doc.ids.targets[name]
		if all == nil || all.file != f || all.mark != source.MarkOf(as) {
			all = l.register(name, f, source.MarkOf(as), true)
		}
		if all == nil {
			return false
		}
		s.includes = append(slices.Clip(s.includes), all)
		name += "[" + m.key + "]"
	}
	own := l.register(name, f, source.MarkOf(as), true)
	if own == nil {
		return false
	}
	s.prefix = name + "/"
	s.includes = append(slices.Clip(s.includes), own)
	return true
}

// isIncluded judges an include's `when`.
func (l *loader) isIncluded(settings source.Pairs, at *eval.Frame) bool {
	when := settings.Get("when")
	if when == nil {
		return true
	}
	e := l.evaluation(at)
	holds := false
	_, err := e.Early(when, "the `when` of an include", eval.Eager)
	if err == nil {
		holds, err = e.Condition(when)
	}
	l.halt(err)
	if !holds {
		l.doc.Partial = true
		l.noteSkippedInputs(settings, at)
	}
	return holds
}

// openIncluded opens the files that an include names.
func (l *loader) openIncluded(settings source.Pairs, at *eval.Frame) []*source.File {
	node := settings.Get("path")
	given, err := l.evaluation(at).EarlyText(node, "the path of an include")
	var paths []string
	if err == nil {
		l.doc.noteAnchored(given)
		paths, err = at.File.Expand(given)
	}
	if err != nil {
		l.halt(at.File.Place(node, err))
		return nil
	}
	optional := l.flag(at, settings.Find("optional"))
	if len(paths) == 0 && !optional {
		l.halt(at.File.Problem(node, "no file matches %q; add `optional: true` if that is expected", given))
	}
	isGlob := strings.ContainsAny(given, "*?[")
	var files []*source.File
	for _, path := range paths {
		f, err := l.files.Open(shownName(at.File, given, path))
		switch {
		case err != nil:
			l.halt(at.File.Place(node, err))
		case f == at.File && isGlob: // a pattern does not mean the file that it is in
		default:
			files = append(files, f)
		}
	}
	return files
}

// shownName names an included file by way of the one that includes it, unless it was given by an absolute path.
func shownName(from *source.File, given, path string) string {
	relative, err := filepath.Rel(from.Dir, path)
	if err != nil || filepath.IsAbs(given) {
		return path
	}
	return filepath.Join(filepath.Dir(from.Name), relative)
}
