package schema

import (
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"
)

// source is one definition of a variable: a node, a finished value, or an entry of a collection.
type source struct {
	node *yaml.Node
	at   *frame

	value any

	parent collection
	key    string
}

// variable is a name with its definitions, lowest first.
type variable struct {
	name       string
	sources    []source
	busy, used bool
	// settled is its value, once that is known to need nothing from a run, and probed its value in a probe.
	settled, probed *evaluated
}

type evaluated struct {
	value any
	usage usage
	err   error
}

// varMap is a mapping of variables, in written order.
type varMap struct {
	order []string
	vars  map[string]*variable
}

func (m *varMap) keys() []string { return m.order }

func (m *varMap) get(e *evaluation, key string) (any, bool, error) {
	v := m.vars[key]
	if v == nil {
		return nil, false, nil
	}
	value, err := e.variable(v)
	return value, true, err
}

// define puts a definition above the earlier ones of that key.
func (m *varMap) define(parent, key string, s source) {
	v := m.vars[key]
	if v == nil {
		v = &variable{name: parent + "." + key}
		m.vars[key], m.order = v, append(m.order, key)
	}
	v.sources = append(v.sources, s)
}

func (e *evaluation) variable(v *variable) (any, error) {
	v.used = true
	result, ok := e.memo[v]
	settled := &v.settled
	if e.probing {
		settled = &v.probed
	}
	if *settled != nil {
		result = **settled
	} else if !ok {
		if v.busy {
			top := v.sources[len(v.sources)-1]
			if top.node == nil {
				return nil, errTooDeep
			}
			return nil, top.at.file.problem(top.node, "%s is defined in terms of itself", v.name)
		}
		outer := e.usage
		e.usage, v.busy = usage{}, true
		result.value, result.err = e.merge(v.name, v.sources)
		result.usage, e.usage, v.busy = e.usage, outer, false
		if !result.usage.late {
			*settled = &result
		} else if e.memo == nil {
			e.memo = map[*variable]evaluated{v: result}
		} else {
			e.memo[v] = result
		}
	}
	if top := v.sources[len(v.sources)-1]; len(v.sources) > 1 && top.node != nil && isNull(top.node) {
		e.emptied = fmt.Sprintf("%s has a default, which the empty value at %s replaces", v.name, top.at.file.position(top.node))
	}
	e.add(result.usage)
	return result.value, result.err
}

// merge combines definitions: mappings merge, and anything else replaces what is below it.
func (e *evaluation) merge(name string, sources []source) (any, error) {
	var mappings []source
	for _, s := range slices.Backward(sources) {
		if s.node == nil || s.node.Kind != yaml.MappingNode {
			value, err := e.source(s)
			c, isMap := asCollection(value)
			if err != nil || value == (unknown{}) || !isMap && mappings == nil {
				return value, err
			}
			if !isMap {
				break
			}
			s = source{value: c}
		}
		mappings = append(mappings, s)
	}
	m := &varMap{vars: map[string]*variable{}}
	for _, s := range slices.Backward(mappings) {
		if err := e.defineAll(m, name, s); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (e *evaluation) source(s source) (any, error) {
	switch {
	case s.parent != nil:
		value, _, err := s.parent.get(e, s.key)
		return value, err
	case s.node == nil:
		return s.value, nil
	}
	defer e.enter(s.at)()
	if s.at.file.isVarFile {
		e.drawOn(origin{way: byVarFile, name: s.at.file.absolute()})
	} else if s.at.file.private {
		e.drawOn(origin{way: byPrivateLayer, name: s.at.file.name})
	}
	return e.value(s.node, true)
}

// enter moves the evaluation to another place, until the result is called.
func (e *evaluation) enter(at *frame) (leave func()) {
	outer := e.at
	e.at = at
	return func() { e.at = outer }
}

// defineAll adds each entry of a mapping to m.
func (e *evaluation) defineAll(m *varMap, name string, s source) error {
	if s.node == nil {
		c, _ := asCollection(s.value)
		for _, key := range c.keys() {
			m.define(name, key, source{parent: c, key: key})
		}
		return nil
	}
	defer e.enter(s.at)()
	pairs, errs := s.at.file.pairs(s.node, name)
	for _, p := range pairs {
		key, err := e.key(p.key)
		if err != nil {
			return err
		}
		m.define(name, key, source{node: p.value, at: s.at})
	}
	if len(errs) > 0 {
		return errs[0]
	}
	return nil
}

// scope holds the variables and the id prefix of the top files, or of one use of a reusable include.
type scope struct {
	parent *scope
	prefix string
	// layers are the mappings of variables, lowest first.
	layers []source
	own    *varMap
	groups []*target // the includes that its resources belong to
	loaded map[string]bool
}

// rebuild makes the variables from the layers, forgetting what was worked out before.
func (s *scope) rebuild(d *Document, extra []source) []error {
	var errs []error
	s.own = &varMap{vars: map[string]*variable{}}
	for _, layer := range slices.Concat(s.layers, extra) {
		e := &evaluation{doc: d, at: layer.at}
		if err := e.defineAll(s.own, "vars", layer); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

func (s *scope) keys() []string {
	keys := slices.Clone(s.own.order)
	if s.parent != nil {
		for _, key := range s.parent.keys() {
			if s.own.vars[key] == nil {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func (s *scope) get(e *evaluation, key string) (any, bool, error) {
	if s.own.vars[key] == nil && s.parent != nil {
		return s.parent.get(e, key)
	}
	return s.own.get(e, key)
}
