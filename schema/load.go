package schema

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"gopkg.in/yaml.v3"
)

// Options say what to load.
type Options struct {
	// Paths are files, folders, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// StdinName is what problems call Stdin.
	StdinName string
	// Vars are NAME=VALUE, as given to --var.
	Vars     []string
	VarFiles []string
	// Layers are variables between the files' own and the var-files.
	Layers []Layer
	// Facts and Env, if set, stand in for this machine's and this process's. DefaultName stands in for the path.
	Facts       map[string]jsontext.Value
	Env         map[string]string
	DefaultName string
	// Public is set if problems are to be posted, and so must not show a value from the environment or a private var-file.
	Public bool
	// Declarations loads all but the resources.
	Declarations bool
	// Name overrides the state's name.
	Name    string
	Catalog Catalog
}

// part is one document of one file, in the scope that loaded it.
type part struct {
	at    *frame
	pairs []pair
}

type loader struct {
	options  Options
	doc      *Document
	problems *Problems
	files    map[string]*file // by absolute path
	schemas  map[string]*compiled
	chain    []string // the files whose includes are being followed
	// overrides are the --var-file layers.
	overrides    []source
	name         *part
	work         int           // resources so far
	plugins      []pluginEntry // noted, and not yet evaluated
	undeclared   []*part
	roles        []*scope // of the includes that have their own
	given        []*scope // of the includes that pass variables
	secretPlaces map[string]Position
	includes     int
	edges        int
	halted       bool // a file is unreadable or a limit was passed: further problems would be noise
}

// Load reads and validates state files. With problems, the document holds what could be read.
func Load(options Options) (*Document, *Problems) {
	l := &loader{
		options: options, problems: &Problems{}, files: map[string]*file{}, schemas: map[string]*compiled{},
		secretPlaces: map[string]Position{},
		doc: &Document{
			Vars: options.Vars, public: options.Public, origins: map[origin]*origin{}, marks: map[*origin]privacy.Mark{},
			Env: map[string]string{}, env: options.Env, facts: factSet{given: options.Facts},
			Plugins: map[string]*Plugin{}, secrets: map[string]*Secret{}, connections: map[string]*connection{}, targets: map[string]*target{},
			programs: map[string]*program{}, templates: map[string]*parsedTemplate{}, texts: map[string]string{},
		},
	}
	root := &scope{loaded: map[string]bool{}}
	top := l.topFiles()
	l.doc.top = top
	if len(top) > 0 {
		l.doc.Dir, l.doc.Several = top[0].dir, len(top) > 1
	}
	l.doc.Folders = l.stateFolders() // includes add theirs below
	l.overrides = append(l.layers(root), l.varFiles(root)...)
	var steps []func()
	for _, f := range top {
		steps = append(steps, l.gather(f, root, nil)...)
	}
	if !l.halted {
		l.report(l.refresh(root, nil)...)
		l.run(steps)
		l.nameState()
	}
	if l.halted {
		l.doc.Resources = nil
		return l.doc, l.problems
	}
	l.doc.enumerated = true
	l.doc.Folders = l.stateFolders()
	clear(l.doc.marks) // they were judged by the folders that were known then
	l.checkConnections()
	for _, r := range l.doc.idle {
		l.linkIdle(r)
	}
	for _, f := range l.files {
		f.docs = nil
	}
	l.completeLiterals()
	for _, r := range l.doc.Resources {
		if err := l.doc.spend(0); err != nil {
			l.report(r.at.file.problem(r.id, "%v", err))
			l.doc.Resources = nil
			break
		}
		l.complete(r)
		if l.doc.effort.exhausted() {
			l.doc.Resources = nil // this resource has reported it
			return l.doc, l.problems
		}
	}
	l.checkOverrides(root.own, func(s source) bool { return s.at == nil || s.at.file.isVarFile })
	l.checkPrivateDefaults(root)
	for _, inner := range l.given {
		l.checkOverrides(inner.own, func(s source) bool { return s.at == nil || s.at.scope != inner })
	}
	return l.doc, l.problems
}

// report records problems, and tells whether there were any.
func (l *loader) report(errs ...error) bool {
	found := false
	for _, err := range errs {
		if err != nil {
			l.problems.Add(err)
			found = true
		}
	}
	return found
}

func (l *loader) halt(err error) {
	l.halted = l.report(err) || l.halted
}

func (l *loader) run(steps []func()) {
	for _, step := range steps {
		if !l.halted {
			step()
		}
	}
}

// refresh rebuilds the variables of a scope from the files gathered so far.
func (l *loader) refresh(s *scope, passed []source) []error {
	if s.parent != nil {
		return s.rebuild(l.doc, passed)
	}
	errs := s.rebuild(l.doc, l.overrides)
	flags, flagErrs := l.varFlags(s)
	s.rebuild(l.doc, slices.Concat(l.overrides, flags))
	return append(errs, flagErrs...)
}

var topKeys = []string{"version", "name", "include", "vars", "secrets", "connections", "plugins", "resources"}

// gather adds a file's variables, and those of its plain includes, to a scope.
// It returns the rest of the work, which must wait until all variables are known.
func (l *loader) gather(f *file, s *scope, use *inclusion) []func() {
	id := f.absolute()
	if s.loaded[id] {
		return nil
	}
	s.loaded[id] = true
	var steps []func()
	for _, doc := range f.docs {
		pairs, errs := f.pairs(doc, "a state file")
		l.report(errs...)
		p := &part{at: &frame{file: f, scope: s, each: use.each()}, pairs: pairs}
		l.checkTopKeys(p)
		l.notePlugins(p)
		// The file's variables may steer its includes, and then go above theirs.
		vars := find(pairs, "vars").value
		at := len(s.layers)
		if !isNull(vars) {
			s.layers = append(s.layers, source{node: vars, at: p.at})
		}
		own := len(s.layers) - at
		for _, entry := range items(find(pairs, "include").value) {
			steps = append(steps, l.include(entry, p.at, use, own)...)
		}
		if find(pairs, "name").key != nil && s.parent == nil {
			l.name = p
		}
		l.undeclared = append(l.undeclared, p)
		steps = append(steps, func() { l.declare(p) })
	}
	return steps
}

func (l *loader) checkTopKeys(p *part) {
	for _, entry := range p.pairs {
		key := entry.key.Value
		switch {
		case key == "version" && entry.value.Value != "1":
			l.halt(p.at.file.problem(entry.value, "this trueup reads version 1 of the state file, not %s", describeNode(entry.value)))
		case !slices.Contains(topKeys, key) && !strings.HasPrefix(key, "x-"):
			l.report(p.at.file.problem(entry.key, "%s", unknownKey(key, topKeys)))
		}
	}
}

// declare registers the resources of one document. What they may refer to is registered first, from every document so far.
func (l *loader) declare(p *part) {
	l.declarePlugins()
	for _, other := range l.undeclared {
		l.section(other, "secrets", l.declareSecret)
		l.section(other, "connections", l.declareConnection)
	}
	if l.undeclared = nil; !l.options.Declarations {
		l.section(p, "resources", l.declareResource)
	}
}

func (l *loader) section(p *part, name string, declare func(pair, *frame)) {
	pairs, errs := p.at.file.pairs(find(p.pairs, name).value, name)
	l.report(errs...)
	for _, entry := range pairs {
		if !l.halted {
			declare(entry, p.at)
		}
	}
}

func (l *loader) nameState() {
	var err error
	l.doc.Named = l.options.Name != "" || l.name != nil
	switch {
	case l.options.Name != "":
		l.doc.Name = l.options.Name
	case l.name != nil:
		node := find(l.name.pairs, "name").value
		if l.doc.Name, err = l.evaluation(l.name.at).earlyText(node, "the state's name"); err == nil && l.doc.Name == "" {
			err = l.name.at.file.problem(node, "the state's name is empty")
		}
	default:
		paths := make([]string, len(l.options.Paths))
		for i, path := range l.options.Paths {
			var pathErr error
			paths[i], pathErr = filepath.Abs(path)
			err = errors.Join(err, pathErr)
		}
		l.doc.Name = cmp.Or(l.options.DefaultName, strings.Join(paths, ","))
	}
	l.report(err)
}

func (l *loader) evaluation(at *frame) *evaluation { return &evaluation{doc: l.doc, at: at} }

// count notes more resources, and halts past the limit.
func (l *loader) count(at *frame, n *yaml.Node, more int) bool {
	if l.work += more; l.work > maxResources {
		l.halt(at.file.problem(n, "%v", errTooManyResources))
	}
	return !l.halted
}

// schema compiles a kind's or a connection's schema on first use.
func (l *loader) schema(name string, raw func() jsontext.Value) *compiled {
	c, done := l.schemas[name]
	if !done {
		var err error
		c, err = compileSchema(name, raw())
		l.report(err)
		l.schemas[name] = c
	}
	return c
}
