package eval

import (
	"cmp"
	"slices"

	"gopkg.in/yaml.v3"
)

// Vars is `vars`: the variables of the top files, or of one use of a reusable include or a template.
type Vars struct {
	// Parent has those that Own does not hide.
	Parent *Vars
	Own    *VarMap
	// Missing, if set, is told of each name that is looked up in vain. An error of its own ends the lookup.
	Missing func(name string) error
	// Listed is set once something has asked for its keys.
	Listed bool

	// provisional is set while layers are still being added.
	provisional *provisional
}

// Define makes the variables from layers, each a mapping, lowest first. It forgets what was worked out before.
func (vars *Vars) Define(ev *Evaluator, layers []Definition) []error {
	var errs []error
	vars.provisional = nil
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
	vars.Listed = true
	if vars.provisional != nil {
		vars.catchUp()
		vars.provisional.sawAll = true
	}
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

// Override puts a definition above those of a variable, or in front of the parent's.
func (vars *Vars) Override(key string, d Definition) {
	vars.Own.define("vars", key, d)
	v := vars.Own.byName[key]
	v.settled = nil
	v.probed = nil
	v.Used = true
}

// Has reports whether a variable is defined.
func (vars *Vars) Has(key string) bool { return vars.Find(key) != nil }

// Get works out a variable.
func (vars *Vars) Get(e *Evaluation, key string) (any, bool, error) {
	switch {
	case vars.own(key) != nil:
		return vars.Own.Get(e, key)
	case vars.Parent != nil:
		return vars.Parent.Get(e, key)
	case vars.Missing != nil:
		return nil, false, vars.Missing(key)
	}
	return nil, false, nil
}

// Find gives the variable that a name means, or nil.
func (vars *Vars) Find(key string) *Variable {
	if vars == nil {
		return nil
	}
	return cmp.Or(vars.own(key), vars.Parent.Find(key))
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

// Only gives a mapping that shares the variables with some names.
func (m *VarMap) Only(names []string) *VarMap {
	some := newVarMap()
	for _, name := range names {
		if some.byName[name] == nil && m.byName[name] != nil {
			some.byName[name] = m.byName[name]
			some.order = append(some.order, name)
		}
	}
	return some
}

// Share puts another mapping's variable in place of its own with that name.
func (m *VarMap) Share(name string, other *VarMap) { m.byName[name] = other.byName[name] }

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
	// Used is what Value was made from.
	Used Usage

	parent Mapping
	key    string
}

// Variable is a name with its definitions, lowest first.
type Variable struct {
	Name        string
	Definitions []Definition
	// Used is set once something has asked for its value.
	Used bool

	// typedKey is its key as YAML reads that, if it is no text. Jinja can tell 80 from "80".
	typedKey any
	busy     bool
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
