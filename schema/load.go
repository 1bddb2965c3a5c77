package schema

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/inventory"
	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/template"
	"github.com/trueup-dev/trueup/schema/vault"
	"gopkg.in/yaml.v3"
)

// Options say what to load.
type Options struct {
	// Paths are files, folders, or "-" for Stdin. StdinName is what problems call that.
	Paths     []string
	Stdin     io.Reader
	StdinName string
	// Vars are NAME=VALUE, as given to --var.
	Vars     []string
	VarFiles []string
	// Layers are variables between the files' own and the var-files.
	Layers []source.Layer
	// Inventory is nil unless the state is loaded for one of its hosts.
	Inventory *inventory.View
	// Part is set to load a state with several machines for one of them.
	Part *Part
	// Cache, if set, is shared with other loads.
	Cache *Cache
	// Store, if set, keeps what does not change from one run to the next.
	Store *source.Store
	// Keyring opens vaults. Without it, none can be.
	Keyring *vault.Keyring
	// Facts and Env, if set, stand in for this machine's and this process's.
	Facts facts.Source
	Env   map[string]string
	// Name overrides the state's name. DefaultName stands in for its path, if it has none.
	Name, DefaultName string
	// Public is set if problems are to be posted, and so must not show a value from the environment or a private var-file.
	Public bool
	// Declarations loads all but the resources.
	Declarations bool
	// OnlyStdin takes resources from standard input alone. The other files give plugins, connections and the like.
	OnlyStdin bool
	Catalog   Catalog
}

// part is one document of one file, in the scope that loaded it.
type part struct {
	at    *eval.Frame
	pairs source.Pairs
	// envelopes are those of the includes that have led to it.
	envelopes []*envelope
}

// step is work that waits until all the variables of a scope are known.
type step func()

type loader struct {
	options  Options
	doc      *Document
	problems *source.Problems
	// lasting is the same, except that it is not put aside while another machine's scope is loaded.
	lasting *source.Problems
	files   source.Set
	root    *scope
	// overrides are the layers of an inventory and of var-files.
	overrides []eval.Definition
	// includeScopes are those of the reusable includes.
	includeScopes []*scope
	// chain names the files whose includes are being followed.
	chain []string
	// envelopes are those of the includes at hand, and allEnvelopes all so far.
	envelopes, allEnvelopes []*envelope
	inputs                  inputChecks

	// named is the last document at the top that has a name.
	named *part
	// undeclared are the documents whose secrets and connections are still to be declared, and plugins those that are.
	undeclared []*part
	plugins    []pluginEntry

	series []*series
	// elsewhere and toldLinks index the Elsewhere and the Links of a Part.
	elsewhere map[string]bool
	toldLinks map[[2]string]bool

	count counts
	// halted is set if a file is unreadable or a limit was passed: further problems would be noise.
	halted bool
	// lostConnection is set if one could not be declared.
	lostConnection bool
}

// counts are held against the limits.
type counts struct{ resources, includes, edges int }

// Load reads and validates state files. With problems, the document holds what could be read.
func Load(options Options) (*Document, *source.Problems) {
	l := newLoader(options)
	l.declareAll()
	if !l.halted {
		l.completeAll()
	}
	if l.halted {
		l.doc.Resources = nil
	}
	l.doc.ids.sealed = true
	return l.doc, l.problems
}

func newLoader(options Options) *loader {
	doc := &Document{
		Plugins:     map[string]*Plugin{},
		Sources:     Sources{Paths: options.Paths, Vars: options.Vars, Env: map[string]string{}},
		secrets:     map[string]*Secret{},
		connections: map[string]*connection{},
		ids:         index{targets: map[string]*target{}, part: options.Part},
		Part:        options.Part,
		machine:     Controller,
		imported:    map[Ref]*Resource{},
		public:      options.Public,
		marks:       map[*eval.Origin]privacy.Mark{},
		templates:   map[string]*template.Template{},
		texts:       map[string]string{},
	}
	doc.facts.Source = options.Facts
	doc.keyring = cmp.Or(options.Keyring, &vault.Keyring{})
	doc.fleet = newFleet(doc, options.Inventory)
	doc.evaluator.Env = options.Env
	doc.evaluator.EnvRead = doc.Env
	files := source.Set{
		Stdin:     options.Stdin,
		StdinName: options.StdinName,
		Store:     options.Store,
		OnRead:    func(path string) { doc.Files = append(doc.Files, path) },
	}
	inputs := inputChecks{names: map[string]bool{}, schemas: map[*yaml.Node]*shape.Schema{}}
	if options.Cache != nil {
		files.Parsed = options.Cache.files
		doc.schemas = options.Cache.schemas
	}
	problems := &source.Problems{}
	l := &loader{options: options, doc: doc, problems: problems, lasting: problems, files: files, root: newScope(doc), inputs: inputs}
	if options.Part != nil {
		l.adoptPart(options.Part)
	}
	return l
}

// declareAll reads the files, and gives every resource its id.
func (l *loader) declareAll() {
	top, err := l.files.OpenTop(l.options.Paths)
	l.halt(err)
	l.doc.Top = top
	if len(top) > 0 {
		l.doc.Dir = top[0].Dir
	}
	l.noteFolders()
	l.overrides = append(l.readLayers(), l.readVarFiles()...)
	var steps []step
	for _, f := range top {
		steps = append(steps, l.gather(f, l.root)...)
	}
	if l.halted {
		return
	}
	l.report(l.defineVars(l.root)...)
	if l.checkInputs(l.root, place{}) {
		l.run(steps)
	}
	if l.doc.Part == nil {
		l.checkVarFlags()
	}
	l.doc.ConnectionsRead = !l.halted && !l.lostConnection
	l.halted = l.halted || l.inputs.failed
	l.report(l.nameState())
}

// completeAll evaluates every resource, now that each can refer to any other.
func (l *loader) completeAll() {
	l.doc.ids.complete = true
	l.noteFolders()
	l.checkConnections()
	if l.doc.IsSpread() {
		l.collectLinks()
	}
	l.linkSeries()
	for _, r := range l.doc.idle {
		l.linkIdle(r)
	}
	l.completeLiterals()
	l.settleLiterals()
	for _, f := range l.files.Files() {
		f.Docs = nil
	}
	for _, r := range l.doc.Resources {
		if err := l.doc.evaluator.Spend(0); err != nil {
			l.halt(r.at.File.Place(r.id.Node(), err))
			return
		}
		l.complete(r)
		if l.doc.evaluator.Exhausted() {
			l.halted = true // this resource has reported it
			return
		}
	}
	for _, e := range l.allEnvelopes {
		l.applyEnvelope(e)
	}
	l.completePart()
	if !l.options.Declarations && !l.options.OnlyStdin {
		l.checkOverrides()
	}
	l.takeHostVariables()
}

// report records problems, and tells whether there were any.
func (l *loader) report(errs ...error) bool { return l.problems.Add(errs...) }

// halt records a problem, if there is one, that ends the load.
func (l *loader) halt(err error) {
	if l.report(err) {
		l.halted = true
	}
}

func (l *loader) run(steps []step) {
	for _, next := range steps {
		if !l.halted {
			next()
		}
	}
}

func (l *loader) evaluation(at *eval.Frame) *eval.Evaluation { return l.doc.evaluator.Start(at, nil) }

// gather adds a file's variables, and those of its plain includes, to a scope. It returns the rest of the work.
func (l *loader) gather(f *source.File, s *scope) []step {
	if s.loaded[f.Path()] {
		return nil
	}
	s.loaded[f.Path()] = true
	var steps []step
	for _, doc := range f.Docs {
		pairs, errs := f.Pairs(doc, "a state file")
		l.report(errs...)
		p := &part{at: s.frame(f), pairs: pairs, envelopes: l.envelopes}
		l.checkTopKeys(p)
		l.notePlugins(p)
		l.noteInputs(p)
		// The file's variables may steer its includes, and then go above theirs.
		ownLayers := 0
		vars := pairs.Get("vars")
		if !source.IsNull(vars) {
			layer := eval.Definition{Node: vars, At: p.at}
			s.layers = append(s.layers, layer)
			s.noteLayer(layer)
			ownLayers = 1
		}
		for _, entry := range source.Items(pairs.Get("include")) {
			steps = append(steps, l.include(entry, p.at, ownLayers)...)
		}
		if pairs.Has("name") && s == l.root {
			l.named = p
		}
		l.undeclared = append(l.undeclared, p)
		steps = append(steps, func() { l.declare(p) })
	}
	return steps
}

var topKeys = []string{"version", "name", "include", "inputs", "vars", "secrets", "connections", "plugins", "resources"}

func (l *loader) checkTopKeys(p *part) {
	f := p.at.File
	for _, entry := range p.pairs {
		key := entry.Key.Value
		switch {
		case key == "version" && entry.Value.Value != "1":
			l.halt(f.Problem(entry.Value, "this trueup reads version 1 of the state file, not %s", source.Describe(entry.Value)))
		case !slices.Contains(topKeys, key) && !strings.HasPrefix(key, "x-"):
			l.report(f.Problem(entry.Key, "%s", source.UnknownKey(key, topKeys)))
		}
	}
}

// declare registers the resources of one document.
func (l *loader) declare(p *part) {
	l.declareReferents()
	isOthers := l.doc.Part != nil && scopeOf(p.at).isForeign()
	isBorrowed := l.options.OnlyStdin && p.at.File.Name != l.options.StdinName
	if l.options.Declarations || isOthers || isBorrowed {
		return
	}
	first, firstForeign := len(l.doc.Resources), len(l.doc.spread.foreign)
	l.makeRoom(p.pairs.Get("resources"))
	l.section(p, "resources", l.declareResource)
	for _, e := range p.envelopes {
		e.members = append(e.members, l.doc.Resources[first:]...)
		e.foreign = append(e.foreign, l.doc.spread.foreign[firstForeign:]...)
	}
}

// declareReferents registers what resources may refer to, from every document so far.
func (l *loader) declareReferents() {
	l.declarePlugins()
	for _, other := range l.undeclared {
		l.section(other, "secrets", l.declareSecret)
		before := l.problems.Len()
		l.section(other, "connections", l.declareConnection)
		l.lostConnection = l.lostConnection || l.problems.Len() > before
	}
	l.undeclared = nil
}

func (l *loader) section(p *part, name string, declare func(source.Pair, *eval.Frame)) {
	pairs, errs := p.at.File.Pairs(p.pairs.Get(name), name)
	l.report(errs...)
	for _, entry := range pairs {
		if !l.halted {
			declare(entry, p.at)
		}
	}
}
