package schema

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/inventory"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// scope holds the variables and the id prefix of the top files, or of one use of a reusable include. It is an eval.Scope.
type scope struct {
	doc    *Document
	parent *scope
	prefix string
	// Placement is that of the nearest include with `host`. route names the use of an include that has made the scope.
	inventory.Placement
	isPlaced bool
	route    string
	vars     eval.Vars
	// hostVars, in a scope that has been placed, are the inventory's for its host.
	hostVars *eval.VarMap
	// layers are the mappings of variables in its own files, lowest first.
	layers []eval.Definition
	// passed is the layer that its include passes in, if there is one.
	passed []eval.Definition
	// each is that of its include.
	each eval.Mapping
	// includes are the targets that its resources belong to.
	includes []*target
	// loaded holds the paths of its files.
	loaded map[string]bool
	inputs []input
	// peer is set if it holds only the inventory's variables of some host.
	peer *peer
}

func newScope(doc *Document) *scope {
	s := &scope{doc: doc, loaded: map[string]bool{}}
	s.Placement = inventory.Placement{Host: doc.fleet.view.Host, Machine: Controller}
	if doc.Part != nil {
		s.Host = Controller
	}
	return s
}

// child makes the scope of a reusable include.
func (s *scope) child() *scope {
	inner := newScope(s.doc)
	inner.parent = s
	inner.prefix = s.prefix
	inner.Placement = s.Placement
	inner.isPlaced = s.isPlaced
	inner.vars.Parent = &s.vars
	inner.includes = s.includes
	return inner
}

// frame is what names mean in one of the scope's files.
func (s *scope) frame(f *source.File) *eval.Frame {
	return &eval.Frame{File: f, Vars: &s.vars, Scope: s, Each: s.each}
}

// scopeOf gives the scope that made a frame.
func scopeOf(at *eval.Frame) *scope { return at.Scope.(*scope) }

// define makes the variables from the scope's own layers, and some above them.
func (s *scope) define(above ...[]eval.Definition) []error {
	layers := slices.Concat(s.layers, slices.Concat(above...))
	errs := s.vars.Define(&s.doc.evaluator, layers)
	defaults := s.defaultsNeeded()
	if defaults != nil {
		s.vars.Define(&s.doc.evaluator, append(defaults, layers...)) // Its faults are those of the first time.
	}
	return errs
}

// noteLayer tells the variables of a layer that is new, or has moved.
func (s *scope) noteLayer(layer eval.Definition) {
	keys, _ := layer.At.File.Pairs(layer.Node, "") // Its faults are reported where it is defined.
	s.vars.NoteAdded(keys)
}

func (s *scope) Lookup(name string) eval.Mapping {
	switch name {
	case "secrets":
		return secretSet(s.doc.secrets)
	case "resources":
		return resourceSet{s}
	case "inventory":
		return inventorySet{s}
	}
	return nil
}

func (s *scope) Facts() *facts.Set {
	if s.peer != nil {
		return s.peer.facts
	}
	if !s.isForeign() {
		return &s.doc.facts
	}
	p, err := s.doc.fleet.peer(s.Machine)
	if p == nil {
		unknown := cmp.Or(err, inventory.NotSent("the host "+s.Machine))
		return &facts.Set{Source: func(string) (jsontext.Value, error) { return nil, unknown }}
	}
	return p.facts
}

func (s *scope) Dir() string { return s.doc.Dir }

func (s *scope) NoteFile(path string) { s.doc.Files = append(s.doc.Files, path) }

func (s *scope) ReadFile(from *source.File, given string) (path, text string, err error) {
	s.doc.noteAnchored(given)
	path, err = from.Resolve(given)
	if err != nil {
		return "", "", err
	}
	text, err = s.doc.readText(path)
	return path, text, err
}

func (s *scope) WhyHidden(origins []*eval.Origin) string { return s.doc.whyHidden(origins) }

func (s *scope) Mention(e *eval.Evaluation, text string, ids []string) {
	for _, name := range eval.Mentioned("secrets", text) {
		if secret, ok := s.doc.secrets[name]; ok && !e.Trial {
			secret.Used = true
		}
	}
	for _, id := range ids {
		for _, r := range s.members(id) {
			e.NoteRead(r.Index, "")
		}
	}
}

// members lists the resources that an id names from here.
func (s *scope) members(id string) []*Resource {
	t := s.doc.ids.lookup(s, id)
	switch {
	case t == nil:
		return nil
	case t.machines == nil || t.isInclude() || !s.doc.ids.complete:
		return t.members
	case !t.broad:
		return s.doc.imports(t)
	}
	var all []*Resource
	for _, key := range t.keys {
		all = append(all, s.doc.imports(importedSet{s.doc, t}.member(key))...)
	}
	return all
}

// secretSet is `secrets`.
type secretSet map[string]*Secret

func (s secretSet) Keys() []string {
	return slices.DeleteFunc(lists.SortedKeys(s), func(name string) bool { return s[name].Sealed != "" })
}

func (s secretSet) Get(e *eval.Evaluation, name string) (any, bool, error) {
	secret := s[name]
	if secret == nil {
		return nil, false, nil
	}
	secret.Used = secret.Used || !e.Trial
	e.Used.Add(eval.Usage{Late: true, Secret: true})
	e.NoteOrigin(eval.BySecret, name)
	if e.Run == nil {
		return value.Unknown{}, true, nil
	}
	text, known, err := e.Run.Secret(name)
	switch {
	case err != nil:
		return nil, true, &eval.InputError{Err: err}
	case !known:
		return value.Unknown{}, true, nil
	}
	return text, true, nil
}

// resourceSet is `resources`, as seen from one scope.
type resourceSet struct{ from *scope }

func (s resourceSet) Keys() []string {
	var ids []string
	for id, t := range s.from.doc.ids.targets {
		if len(t.members) > 0 {
			ids = append(ids, strings.TrimPrefix(id, s.from.prefix))
		}
	}
	slices.Sort(ids)
	return ids
}

func (s resourceSet) Get(e *eval.Evaluation, id string) (any, bool, error) {
	ids := &s.from.doc.ids
	if !ids.complete {
		e.Used.Late = true
		return value.Unknown{}, true, nil
	}
	t := ids.lookup(s.from, id)
	switch {
	case t == nil:
		return nil, false, nil
	case t.machines != nil && t.byKey != nil:
		return importedSet{s.from.doc, t}, true, nil
	case t.machines != nil && !t.broad:
		return s.from.doc.importedOutputs(t)
	case t.byKey != nil:
		return memberSet{t}, true, nil
	case len(t.members) == 0:
		return nil, false, nil
	}
	return outputSet{t.members[0]}, true, nil
}

func (s resourceSet) WhyMissing(id string) error {
	if s.from.doc.ids.lookup(s.from, id) == nil {
		return nil
	}
	return fmt.Errorf("%s is left out by its `when`, so it has no outputs; give a default with ??", id)
}

// memberSet is a resource with a for_each: a mapping from key to outputs.
type memberSet struct{ of *target }

func (m memberSet) Keys() []string { return m.of.keys }

func (m memberSet) Get(_ *eval.Evaluation, key string) (any, bool, error) {
	r, found := m.of.byKey[key]
	return outputSet{r}, found, nil
}

// outputSet is the outputs of one resource.
type outputSet struct{ of *Resource }

func (o outputSet) Keys() []string {
	switch {
	case o.of.Crossing != nil:
		return o.of.Crossing.outputs
	case o.of.schema == nil:
		return nil
	}
	return lists.SortedKeys(o.of.schema.Outputs)
}

func (o outputSet) has(name string) bool {
	if o.of.Crossing != nil {
		return slices.Contains(o.Keys(), name) || slices.Contains(o.Keys(), "*")
	}
	return o.of.schema == nil || o.of.schema.HasOutput(name)
}

func (o outputSet) Get(e *eval.Evaluation, name string) (any, bool, error) {
	if !o.has(name) {
		return nil, false, nil
	}
	e.Used.Late = true
	if e.Run == nil {
		e.NoteRead(o.of.Index, name)
		return value.Unknown{}, true, nil
	}
	out, err := e.Run.Output(o.of.Index, name)
	switch {
	case err != nil:
		return nil, true, &eval.InputError{Err: err}
	case out.Pending:
		return value.Unknown{}, true, nil
	case out.Value == nil:
		return nil, false, nil
	}
	if out.Sensitive {
		e.Used.Secret = true
		e.NoteOrigin(eval.ByOutput, o.of.ID)
	}
	v, err := value.FromJSON(out.Value)
	return v, true, err
}

func (o outputSet) WhyMissing(name string) error {
	names := o.Keys()
	switch {
	case len(names) == 0 && o.of.Crossing != nil:
		return fmt.Errorf("%s has no outputs", o.of.ID)
	case len(names) == 0:
		return fmt.Errorf("%s is a %s, which has no outputs", o.of.ID, o.of.Kind)
	case slices.Contains(names, name):
		err := fmt.Errorf("%s has no %s in this run, and none is remembered from an earlier one; give a default with ??", o.of.ID, name)
		return &eval.InputError{Err: err}
	}
	return nil
}
