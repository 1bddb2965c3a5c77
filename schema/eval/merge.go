package eval

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

// This file works a variable out from its definitions, once.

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
		e.Used.Add(d.Used)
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
			m.byName[key].typedKey = typedKeyOf(from, key)
		}
		return nil
	}
	defer e.Enter(d.At)()
	pairs, errs := d.At.File.PairsAsLoaded(d.Node, name)
	for _, p := range pairs {
		key, err := e.Key(p.Key)
		if err != nil {
			return err
		}
		m.define(name, key, Definition{Node: p.Value, At: d.At})
		typed := value.OfScalar(p.Key)
		if !value.Is[string](typed) {
			m.byName[key].typedKey = typed
		}
	}
	return cmp.Or(errs...)
}

// typedKeyOf is nil for a key that is text.
func typedKeyOf(m Mapping, key string) any {
	if own, ok := m.(*VarMap); ok {
		return own.byName[key].typedKey
	}
	return nil
}
