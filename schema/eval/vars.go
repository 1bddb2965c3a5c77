package eval

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

// Vars is `vars`: the variables of the top files, or of one use of a reusable include or a template.
type Vars struct {
	// Parent has those that Own does not hide.
	Parent *Vars
	Own    *VarMap
}

// Define makes the variables from layers, each a mapping, lowest first. It forgets what was worked out before.
func (vars *Vars) Define(ev *Evaluator, layers []Definition) []error {
	var errs []error
	vars.Own = newVarMap()
	for _, layer := range layers {
		if err := ev.Start(layer.At, nil).defineAll(vars.Own, "vars", layer); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// Keys are in written order, its own first.
func (vars *Vars) Keys() []string {
	keys := slices.Clone(vars.Own.order)
	if vars.Parent == nil {
		return keys
	}
	for _, key := range vars.Parent.Keys() {
		if vars.Own.Variable(key) == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// Has reports whether a variable is defined.
func (vars *Vars) Has(key string) bool {
	return vars != nil && (vars.Own.Variable(key) != nil || vars.Parent.Has(key))
}

// Get works out a variable.
func (vars *Vars) Get(e *Evaluation, key string) (any, bool, error) {
	if vars.Own.Variable(key) == nil && vars.Parent != nil {
		return vars.Parent.Get(e, key)
	}
	return vars.Own.Get(e, key)
}

// VarMap is a mapping of variables, in written order.
type VarMap struct {
	order  []string
	byName map[string]*Variable
}

func newVarMap() *VarMap { return &VarMap{byName: map[string]*Variable{}} }

// Keys must not be changed.
func (m *VarMap) Keys() []string { return m.order }

// Variable is nil for a key that is not defined.
func (m *VarMap) Variable(key string) *Variable { return m.byName[key] }

// Get works out a variable.
func (m *VarMap) Get(e *Evaluation, key string) (any, bool, error) {
	variable := m.byName[key]
	if variable == nil {
		return nil, false, nil
	}
	v, err := e.variable(variable)
	return v, true, err
}

// define puts a definition above the earlier ones of that key.
func (m *VarMap) define(parent, key string, d Definition) {
	v := m.byName[key]
	if v == nil {
		v = &Variable{Name: parent + "." + key}
		m.byName[key] = v
		m.order = append(m.order, key)
	}
	v.Definitions = append(v.Definitions, d)
}

// Definition is a Node and the place where it is written, or else a finished Value or the entry of another mapping.
type Definition struct {
	Node  *yaml.Node
	At    *Frame
	Value any

	parent Mapping
	key    string
}

// Variable is a name with its definitions, lowest first.
type Variable struct {
	Name        string
	Definitions []Definition
	// Used is set once something has asked for its value.
	Used bool

	busy bool
	// settled is its value, once that is known to need nothing from a run, and probed its value in a probe.
	settled, probed *result
}

// Top is the definition that wins.
func (v *Variable) Top() Definition { return v.Definitions[len(v.Definitions)-1] }

// Merged is the mapping that several definitions have been merged into, or nil.
func (v *Variable) Merged() *VarMap {
	if v.settled == nil || len(v.Definitions) < 2 {
		return nil
	}
	m, _ := v.settled.value.(*VarMap)
	return m
}

// result is a variable's value.
type result struct {
	value any
	used  Usage
	err   error
}

func (e *Evaluation) variable(v *Variable) (any, error) {
	v.Used = true
	r, known := e.recall(v)
	if !known && v.busy {
		return nil, circular(v)
	}
	if !known {
		v.busy = true
		r.used = e.Isolate(func() { r.value, r.err = e.merge(v.Name, v.Definitions) })
		v.busy = false
		e.remember(v, r)
	}
	top := v.Top()
	emptiesDefault := len(v.Definitions) > 1 && top.Node != nil && source.IsNull(top.Node)
	if emptiesDefault {
		e.emptied = fmt.Sprintf("%s has a default, which the empty value at %s replaces", v.Name, top.At.File.Position(top.Node))
	}
	e.Used.Add(r.used)
	return r.value, r.err
}

func circular(v *Variable) error {
	top := v.Top()
	if top.Node == nil {
		return source.ErrTooDeep
	}
	return top.At.File.Problem(top.Node, "%s is defined in terms of itself", v.Name)
}

func (e *Evaluation) recall(v *Variable) (result, bool) {
	kept := v.settled
	if e.probing {
		kept = v.probed
	}
	if kept != nil {
		return *kept, true
	}
	r, known := e.memo[v]
	return r, known
}

// remember keeps a value for all evaluations, or if it depends on the run for this one.
func (e *Evaluation) remember(v *Variable, r result) {
	switch {
	case r.used.Late && e.memo == nil:
		e.memo = map[*Variable]result{v: r}
	case r.used.Late:
		e.memo[v] = r
	case e.probing:
		v.probed = &r
	default:
		v.settled = &r
	}
}

// merge combines definitions: mappings merge, and anything else replaces what is below it.
func (e *Evaluation) merge(name string, definitions []Definition) (any, error) {
	var mappings []Definition
	for _, d := range slices.Backward(definitions) {
		if d.Node != nil && d.Node.Kind == yaml.MappingNode {
			mappings = append(mappings, d)
			continue
		}
		v, err := e.definition(d)
		if err != nil || value.IsUnknown(v) {
			return v, err
		}
		m, isMapping := AsMapping(v)
		if !isMapping && mappings == nil {
			return v, nil
		}
		if !isMapping {
			break
		}
		mappings = append(mappings, Definition{Value: m})
	}
	merged := newVarMap()
	for _, d := range slices.Backward(mappings) {
		if err := e.defineAll(merged, name, d); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

func (e *Evaluation) definition(d Definition) (any, error) {
	switch {
	case d.parent != nil:
		v, _, err := d.parent.Get(e, d.key)
		return v, err
	case d.Node == nil:
		return d.Value, nil
	}
	defer e.Enter(d.At)()
	f := d.At.File
	if f.Role == source.VarFile {
		e.NoteOrigin(ByVarFile, f.Path())
	} else if f.Private {
		e.NoteOrigin(ByPrivateLayer, f.Name)
	}
	return e.Value(d.Node, Lazy)
}

// defineAll adds each entry of a mapping to m.
func (e *Evaluation) defineAll(m *VarMap, name string, d Definition) error {
	if d.Node == nil {
		from, _ := AsMapping(d.Value)
		for _, key := range from.Keys() {
			m.define(name, key, Definition{parent: from, key: key})
		}
		return nil
	}
	defer e.Enter(d.At)()
	pairs, errs := d.At.File.Pairs(d.Node, name)
	for _, p := range pairs {
		key, err := e.Key(p.Key)
		if err != nil {
			return err
		}
		m.define(name, key, Definition{Node: p.Value, At: d.At})
	}
	return cmp.Or(errs...)
}
