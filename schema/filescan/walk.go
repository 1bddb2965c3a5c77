package filescan

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

type scanner struct {
	doc     *schema.Document
	catalog schema.Catalog
	// onHost is set if absolute paths count too.
	onHost   bool
	files    source.Set
	visited  map[*source.File]bool
	problems source.Problems
	// vars holds every definition of each variable, in any scope.
	vars map[string][]*yaml.Node

	// found holds the files that are read: true for one that is named outright, and false if only a wildcard matches it.
	found map[string]bool
	// made holds the paths that resources manage.
	made     map[string]bool
	secrets  map[string]bool
	doubts   map[string]bool
	without  map[string][]string
	withheld []string
}

// place is where a path is written.
type place struct {
	file    *source.File
	forEach *yaml.Node
}

// entries lists a mapping. Its faults are reported where it is loaded.
func (at place) entries(n *yaml.Node) source.Pairs {
	pairs, _ := at.file.Pairs(n, "")
	return pairs
}

func newScanner(doc *schema.Document, catalog schema.Catalog) *scanner {
	return &scanner{
		doc:     doc,
		catalog: catalog,
		vars:    map[string][]*yaml.Node{},
		found:   map[string]bool{},
		made:    map[string]bool{},
		secrets: map[string]bool{},
		without: map[string][]string{},
	}
}

// scanAll repeats until it meets no new file, since a later file may define a variable that names an earlier one's path.
func (s *scanner) scanAll() {
	var top []*source.File
	for _, loaded := range s.doc.Top {
		f, err := loaded.Reparse()
		if !s.problems.Add(err) {
			top = append(top, f)
		}
	}
	for known := -1; known < len(s.visited) && s.problems.Len() == 0; {
		known = len(s.visited)
		s.visited = map[*source.File]bool{}
		s.doubts = map[string]bool{}
		for _, f := range top {
			s.scanFile(f)
		}
	}
}

func (s *scanner) scanFile(f *source.File) {
	if s.visited[f] {
		return
	}
	s.visited[f] = true
	at := place{file: f}
	for _, doc := range f.Docs {
		top := at.entries(doc)
		s.define(at, top.Get("vars"))
		s.takeReadFiles(at, top.Get("vars"))
		for _, input := range at.entries(top.Get("inputs")) {
			s.scanInput(at, input)
		}
		for _, entry := range source.Items(top.Get("include")) {
			s.scanInclude(at, entry)
		}
		for _, p := range at.entries(top.Get("secrets")) {
			s.scanSecret(at, at.entries(p.Value))
		}
		for _, p := range at.entries(top.Get("plugins")) {
			s.found[filepath.Join(s.doc.Dir, schema.LockName)] = true
			s.take(at, at.entries(p.Value).Get("path"))
		}
		for _, p := range at.entries(top.Get("connections")) {
			s.scanConnection(at, p.Value)
		}
		for _, p := range at.entries(top.Get("resources")) {
			s.scanResource(at, p.Value)
		}
	}
}

func (s *scanner) define(at place, vars *yaml.Node) {
	for _, p := range at.entries(vars) {
		s.vars[p.Key.Value] = lists.AppendNew(s.vars[p.Key.Value], p.Value)
	}
}

func (s *scanner) scanInput(at place, input source.Pair) {
	keywords := at.entries(input.Value)
	name := input.Key.Value
	for _, n := range append(source.Items(keywords.Get("enum")), keywords.Get("default")) {
		if n != nil {
			s.vars[name] = lists.AppendNew(s.vars[name], n)
			s.takeReadFiles(at, n)
		}
	}
}

func (s *scanner) scanInclude(at place, entry *yaml.Node) {
	pathNode := entry
	if entry.Kind == yaml.MappingNode {
		settings := at.entries(entry)
		pathNode = settings.Get("path")
		at.forEach = settings.Get("for_each")
		s.define(at, settings.Get("vars"))
	}
	s.takeReadFiles(at, entry)
	if source.IsNull(pathNode) {
		return
	}
	for _, pattern := range s.patterns(at, pathNode, s.spellings(at, pathNode.Value, 0)) {
		for _, path := range s.includedFiles(at, pattern) {
			s.note(path, pattern)
			f, err := s.files.Open(path)
			if !s.problems.Add(err) {
				s.scanFile(f)
			}
		}
	}
}

// includedFiles lists the state files that a spelling may mean. A part that only a host knows may be a folder.
func (s *scanner) includedFiles(at place, spelling string) []string {
	paths, err := at.file.Expand(asGlob(spelling))
	s.problems.Add(err)
	var files []string
	for _, path := range paths {
		if !source.IsDir(path) {
			files = append(files, path)
			continue
		}
		inner, err := source.InFolder(path)
		s.problems.Add(err)
		files = append(files, inner...)
	}
	if hasWildcard(spelling) {
		return slices.DeleteFunc(files, isLitter)
	}
	return files
}

// scanSecret takes only the program of a secret's command, since an argument may be the file that holds the secret.
func (s *scanner) scanSecret(at place, declared source.Pairs) {
	s.noteSecret(at, declared.Get("file"))
	words := s.words(at, declared.Get("command"))
	if len(words) == 0 {
		return
	}
	programs := words[:1]
	runsScript := slices.Contains([]string{"sh", "bash", "python3"}, filepath.Base(words[0]))
	if runsScript && len(words) > 1 {
		programs = words[:2]
	}
	s.takePrograms(at, programs)
}

func (s *scanner) noteSecret(at place, n *yaml.Node) {
	if source.IsNull(n) {
		return
	}
	for _, pattern := range slices.DeleteFunc(s.spellings(at, n.Value, 0), isOpen) {
		for _, path := range matches(at.file, pattern) {
			s.secrets[path] = true
		}
	}
}

func (s *scanner) scanConnection(at place, n *yaml.Node) {
	s.takeReadFiles(at, n)
	for _, p := range at.entries(n) {
		if s.catalog.Connections[p.Key.Value] == nil {
			continue
		}
		root, err := s.doc.ConnectionSchema(p.Key.Value, s.catalog)
		if s.problems.Add(err) {
			continue
		}
		for _, field := range root.Fields {
			if field.Private && field.Has(shape.Path) {
				s.noteSecret(at, at.entries(p.Value).Get(field.Name))
			}
		}
		s.scanField(at, p.Value, root.Shape, root.Shape)
	}
}

func (s *scanner) scanResource(at place, n *yaml.Node) {
	entries := at.entries(n)
	at.forEach = entries.Get("for_each")
	s.takeReadFiles(at, n)
	for _, p := range entries {
		kind := p.Key.Value
		if schema.IsSetting(kind) {
			continue
		}
		if !s.doc.HasKind(kind, s.catalog) {
			s.doubt(at, p.Key, "the kind "+kind+" is unknown here, and so are the files that it reads")
			continue
		}
		root, err := s.doc.KindSchema(kind, s.catalog)
		if !s.problems.Add(err) {
			s.scanField(at, p.Value, root.Shape, root.Shape)
		}
	}
}

// scanField takes the paths in a value, which its shape tells from other text.
func (s *scanner) scanField(at place, n *yaml.Node, field, root *shape.Shape) {
	field = root.Resolve(field)
	switch {
	case field == nil || source.IsNull(n) || field.Stays:
	case field.Has(shape.Shell):
		s.takePrograms(at, s.words(at, n))
	case n.Kind == yaml.MappingNode:
		for _, p := range at.entries(n) {
			s.scanField(at, p.Value, cmp.Or(field.Fields.Get(p.Key.Value), field.Others), root)
		}
	case field.Items != nil:
		for _, item := range source.Items(n) {
			s.scanField(at, item, field.Items, root)
		}
	case field.Bundled != nil:
		s.withheld = append(s.withheld, field.Bundled.Without...)
		for _, path := range s.take(at, n) {
			s.without[path] = append(s.without[path], field.Bundled.Without...)
		}
	case field.Identity:
		if field.Has(shape.Path) && !filepath.IsAbs(n.Value) {
			s.made[filepath.Join(at.file.Dir, n.Value)] = true
		}
	case field.Has(shape.Template):
		for _, path := range s.take(at, n) {
			s.takeTemplateReads(at, n, path)
		}
	case field.IsPath():
		s.take(at, n)
	case field.Fields != nil && source.NeedsScan(n.Value):
		s.scanReferred(at, n, field, root)
	}
}

// scanReferred follows a mapping that is written as an expression to the variables that it comes from.
func (s *scanner) scanReferred(at place, n *yaml.Node, field, root *shape.Shape) {
	for _, referred := range s.nodesOf(at, n, 0) {
		if referred.Kind == yaml.MappingNode {
			s.scanField(at, referred, field, root)
		}
	}
}

// words lists what the words of a command may be.
func (s *scanner) words(at place, n *yaml.Node) []string {
	if !source.IsNull(n) && n.Kind == yaml.ScalarNode {
		return strings.Fields(n.Value)
	}
	var words []string
	for _, item := range source.Items(n) {
		words = append(words, s.spellings(at, item.Value, 0)...)
	}
	return words
}
