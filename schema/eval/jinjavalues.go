package eval

import (
	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// This file carries values into Jinja and out of it.

// toPython gives Jinja its own copy of a value. An unquoted scalar becomes what it is to Ansible: `no` is false, and 0644 is 420.
func (h *jinjaHost) toPython(v any) any { return h.convert(v, false, 0) }

// convert works a mapping out at once if it is told to, or if that takes nothing from a run. Otherwise a secret in it is read only if it is used.
func (h *jinjaHost) convert(v any, atOnce bool, depth int) any {
	if depth > source.MaxNesting {
		python.Check(source.ErrTooDeep)
	}
	h.CountBytes(source.ValueWeight)
	switch v := value.Native(v).(type) {
	case value.Typed:
		return python.Plain(string(v))
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = h.convert(item, atOnce, depth+1)
		}
		return python.NewList(items...)
	case map[string]any:
		return h.toDict(Plain(v), atOnce, depth)
	case *VarMap:
		if atOnce {
			return h.toDict(v, true, depth)
		}
		return h.toDictIfEarly(v, depth)
	case HostVars:
		return hostNames{h.namesAt(v.At)}
	case Mapping:
		return &lazyMapping{host: h, of: v}
	default:
		return v
	}
}

func (h *jinjaHost) toDict(m Mapping, atOnce bool, depth int) *python.Dict {
	d := &python.Dict{}
	for _, key := range m.Keys() {
		entry, _, err := m.Get(h.Evaluation, key)
		python.Check(err)
		d.Set(keyInPython(m, key), h.convert(entry, atOnce, depth+1))
	}
	return d
}

func keyInPython(m Mapping, key string) any {
	switch typed := typedKeyOf(m, key).(type) {
	case nil:
		return key
	case value.Typed:
		return python.Plain(string(typed))
	default:
		return typed
	}
}

// toDictIfEarly tries a mapping without the run. As in Ansible, one that needs what is undefined is undefined as a whole.
func (h *jinjaHost) toDictIfEarly(m *VarMap, depth int) any {
	trial := &jinjaHost{Evaluation: h.Start(h.At, nil)}
	trial.probing = h.probing
	trial.Trial = true
	var d *python.Dict
	err := python.Try(func() { d = trial.toDict(m, true, depth) })
	h.CountBytes(trial.effort.bytes)
	if IsUndefined(err) {
		python.Check(err)
	}
	if err != nil || trial.Used.Late {
		return h.lazily(m)
	}
	h.Used.Add(trial.Used)
	return d
}

// lazyMapping is one of ours as Jinja reads it.
type lazyMapping struct {
	host *jinjaHost
	of   Mapping
	// picked is set once an entry has been looked up, and listed once its keys have.
	picked, listed bool
}

// lazily gives a variable's mapping, which may hold secrets.
func (h *jinjaHost) lazily(m Mapping) *lazyMapping {
	lazy := &lazyMapping{host: h, of: m}
	h.lazy = append(h.lazy, lazy)
	return lazy
}

func (m *lazyMapping) Keys() []any {
	m.listed = true
	var keys []any
	for _, key := range m.of.Keys() {
		keys = append(keys, keyInPython(m.of, key))
	}
	return keys
}

func (m *lazyMapping) Get(key any) (any, bool) {
	m.picked = true
	if !python.IsHashable(python.Usable(key)) {
		return nil, false
	}
	name, _ := value.Text(key) // Only null has none, and is no key.
	return m.host.entry(m.of, name)
}

// entry gives that of a mapping to Jinja.
func (h *jinjaHost) entry(m Mapping, key string) (v any, found bool) {
	err := python.Try(func() {
		var err error
		v, found, err = m.Get(h.Evaluation, key)
		python.Check(err)
		v = h.toPython(v)
	})
	if IsUndefined(err) {
		return &python.Undefined{Hint: key + " cannot be worked out: " + err.Error()}, true
	}
	python.Check(err)
	return v, found
}

// fromPython takes a value out of Jinja.
func (h *jinjaHost) fromPython(v any) any { return h.extract(v, 0) }

func (h *jinjaHost) extract(v any, depth int) any {
	if depth > source.MaxNesting {
		python.Check(source.ErrTooDeep)
	}
	h.CountBytes(source.ValueWeight)
	if items, ok := python.Sequence(v); ok {
		list := make([]any, len(items))
		for i, item := range items {
			list[i] = h.extract(item, depth+1)
		}
		return list
	}
	m, isMapping := v.(python.Mapping)
	if !isMapping {
		python.Hash(v) // It raises for all but a scalar.
		return v
	}
	ordered := newVarMap()
	for key, entry := range python.Entries(m) {
		name := python.Must(value.Text(key))
		ordered.settle(name, h.extract(entry, depth+1))
		if !value.Is[string](key) {
			ordered.byName[name].typedKey = key
		}
	}
	return ordered
}

// settle gives a key a finished value.
func (m *VarMap) settle(key string, v any) {
	m.define("", key, Definition{Value: v})
	m.byName[key].settled = &result{value: v}
}
