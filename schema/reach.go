package schema

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Reach is what a state may take from beside itself on any host, whatever its facts and variables. Paths are absolute.
type Reach struct {
	// Top are the state files that were named, in order, and Files everything that some branch reads.
	Top, Files []string
	// Secrets are the files of secrets, and the keys of connections.
	Secrets []string
	// Without gives, for folders among Files, patterns of the names that their kinds keep from travelling.
	Without map[string][]string
	// Withheld are all such patterns, also of a folder that could not be told.
	Withheld []string
	// Doubts are the places that name a file which could not be found or told.
	Doubts []string
}

// surveyor reads state files as text, so that no `when` hides a part of them.
type surveyor struct {
	loader
	state *Document
	// vars holds every definition of each variable, in any scope.
	vars map[string][]*yaml.Node
	// found holds the files that are read: true for one that is named outright, and false if only a wildcard matches it.
	found                map[string]bool
	made, hidden, doubts map[string]bool
	// onHost is set if absolute paths count too.
	onHost   bool
	visited  map[*file]bool
	without  map[string][]string
	withheld []string
}

// site is where a path is written.
type site struct {
	file    *file
	forEach *yaml.Node
}

func (d *Document) surveyor(options Options) *surveyor {
	return &surveyor{
		loader: loader{options: options, doc: &Document{}, problems: &Problems{}, files: map[string]*file{}, schemas: map[string]*compiled{}},
		state:  d, vars: map[string][]*yaml.Node{}, found: map[string]bool{}, made: map[string]bool{}, hidden: map[string]bool{},
		without: map[string][]string{},
	}
}

// surveyAll repeats until it meets no new file, since a later file may define a variable that names an earlier one's path.
func (s *surveyor) surveyAll(top []*file) {
	for known := -1; known < len(s.visited) && s.problems.Len() == 0; {
		known, s.visited, s.doubts = len(s.visited), map[*file]bool{}, map[string]bool{}
		for _, f := range top {
			s.survey(f)
		}
	}
}

// Reach surveys every branch of the state that was loaded with these options.
func (d *Document) Reach(options Options) (*Reach, *Problems) {
	s := d.surveyor(options)
	top := s.topFiles()
	reach := &Reach{Top: slices.Clone(s.doc.Files)}
	s.surveyAll(top)
	maps.DeleteFunc(s.found, func(path string, _ bool) bool { return s.made[path] })
	reach.Files, reach.Secrets, reach.Doubts = append(sortedKeys(s.found), reach.Top...), sortedKeys(s.hidden), sortedKeys(s.doubts)
	reach.Without, reach.Withheld = s.without, slices.Compact(slices.Sorted(slices.Values(s.withheld)))
	return reach, s.problems
}

// entries lists a mapping. Its faults are reported where it is loaded.
func (at site) entries(n *yaml.Node) []pair {
	pairs, _ := at.file.pairs(n, "")
	return pairs
}

func (s *surveyor) survey(f *file) {
	if s.visited[f] {
		return
	}
	s.visited[f] = true
	at := site{file: f}
	for _, doc := range f.docs {
		top := at.entries(doc)
		s.define(at, find(top, "vars").value)
		s.reads(at, find(top, "vars").value)
		for _, entry := range items(find(top, "include").value) {
			s.follow(at, entry)
		}
		for _, p := range at.entries(find(top, "secrets").value) {
			s.secret(at, at.entries(p.value))
		}
		for _, p := range at.entries(find(top, "plugins").value) {
			s.found[filepath.Join(s.state.Dir, LockName)] = true
			s.take(at, find(at.entries(p.value), "path").value)
		}
		for _, p := range at.entries(find(top, "connections").value) {
			s.connection(at, p.value)
		}
		for _, p := range at.entries(find(top, "resources").value) {
			s.resource(at, p.value)
		}
	}
}

func (s *surveyor) define(at site, vars *yaml.Node) {
	for _, p := range at.entries(vars) {
		if !slices.Contains(s.vars[p.key.Value], p.value) {
			s.vars[p.key.Value] = append(s.vars[p.key.Value], p.value)
		}
	}
}

func (s *surveyor) follow(at site, entry *yaml.Node) {
	node := entry
	if settings := at.entries(entry); entry.Kind == yaml.MappingNode {
		node, at.forEach = find(settings, "path").value, find(settings, "for_each").value
		s.define(at, find(settings, "vars").value)
	}
	if s.reads(at, entry); isNull(node) {
		return
	}
	for _, pattern := range s.patterns(at, node, s.spellings(at, node.Value, 0)) {
		paths, err := expand(at.file, strings.ReplaceAll(pattern, anyText, "*"))
		s.report(err)
		for _, path := range paths {
			inner := []string{path}
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				inner, err = yamlFiles(path)
				s.report(err)
			}
			for _, path := range slices.DeleteFunc(inner, func(path string) bool { return strings.Contains(pattern, anyText) && isLitter(path) }) {
				s.find(path, pattern)
				f, err := s.open(path)
				if !s.report(err) {
					s.survey(f)
				}
			}
		}
	}
}

// secret takes only the program of a secret's command, since an argument may be the file that holds the secret.
func (s *surveyor) secret(at site, source []pair) {
	s.hide(at, find(source, "file").value)
	if words := s.words(at, find(source, "command").value); len(words) > 0 {
		if slices.Contains([]string{"sh", "bash", "python3"}, filepath.Base(words[0])) {
			s.programs(at, words[:min(2, len(words))])
		} else {
			s.programs(at, words[:1])
		}
	}
}

func (s *surveyor) hide(at site, n *yaml.Node) {
	if isNull(n) {
		return
	}
	for _, pattern := range slices.DeleteFunc(s.spellings(at, n.Value, 0), isOpen) {
		for _, path := range matches(at.file, pattern) {
			s.hidden[path] = true
		}
	}
}

func (s *surveyor) connection(at site, n *yaml.Node) {
	s.reads(at, n)
	for _, p := range at.entries(n) {
		if raw := s.options.Catalog.Connections[p.key.Value]; raw != nil {
			if c := s.schema("connection."+p.key.Value, raw); c != nil {
				for _, field := range c.Shape.Fields {
					if field.Private && field.Format == "path" {
						s.hide(at, find(at.entries(p.value), field.Name).value)
					}
				}
				s.field(at, p.value, c.Shape, c.Shape)
			}
		}
	}
}

func (s *surveyor) resource(at site, n *yaml.Node) {
	settings := at.entries(n)
	at.forEach = find(settings, "for_each").value
	s.reads(at, n)
	for _, p := range settings {
		switch kind := p.key.Value; {
		case slices.Contains(resourceKeys, kind):
		case !s.state.HasKind(kind, s.options.Catalog):
			s.doubt(at, p.key, "the kind %s is unknown here, and so are the files that it reads", kind)
		default:
			if c := s.schema(kind, s.options.Catalog.Kinds[kind]); c != nil {
				s.field(at, p.value, c.Shape, c.Shape)
			}
		}
	}
}

// field takes the paths in a value, which its shape tells from other text.
func (s *surveyor) field(at site, n *yaml.Node, shape, root *Shape) {
	shape = root.resolve(shape)
	switch {
	case shape == nil || isNull(n) || shape.Stays:
	case shape.Format == "shell":
		s.programs(at, s.words(at, n))
	case n.Kind == yaml.MappingNode:
		for _, p := range at.entries(n) {
			if inner := shape.Fields.get(p.key.Value); inner != nil {
				s.field(at, p.value, inner, root)
			} else {
				s.field(at, p.value, shape.Others, root)
			}
		}
	case shape.Items != nil:
		for _, item := range items(n) {
			s.field(at, item, shape.Items, root)
		}
	case shape.Bundled != nil:
		s.withheld = append(s.withheld, shape.Bundled.Without...)
		for _, path := range s.take(at, n) {
			s.without[path] = append(s.without[path], shape.Bundled.Without...)
		}
	case shape.Identity:
		if shape.Format == "path" && !filepath.IsAbs(n.Value) {
			s.made[filepath.Join(at.file.dir, n.Value)] = true
		}
	case shape.Format == "template":
		for _, path := range s.take(at, n) {
			s.templateReads(at, n, path)
		}
	case shape.Format == "path" || shape.Format == "source":
		s.take(at, n)
	case shape.Fields != nil && strings.Contains(n.Value, opener):
		s.fieldsFrom(at, n, shape, root)
	}
}

// fieldsFrom follows a mapping that is written as an expression to the variables that it comes from.
func (s *surveyor) fieldsFrom(at site, n *yaml.Node, shape, root *Shape) {
	for _, source := range s.nodesOf(at, n, 0) {
		if source.Kind == yaml.MappingNode {
			s.field(at, source, shape, root)
		}
	}
}

func (s *surveyor) words(at site, n *yaml.Node) (words []string) {
	for _, item := range items(n) {
		if n.Kind == yaml.ScalarNode {
			return strings.Fields(n.Value)
		}
		words = append(words, s.spellings(at, item.Value, 0)...)
	}
	return words
}
