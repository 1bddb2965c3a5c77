package python

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
)

// Mapping is a dictionary that can be read. It may work its values out on demand.
type Mapping interface {
	// Keys are in order, and must not be changed.
	Keys() []any
	Get(key any) (v any, found bool)
}

// RequireMapping requires a mapping.
func RequireMapping(v any) Mapping {
	m, ok := v.(Mapping)
	if !ok {
		wrongType("a mapping", v)
	}
	return m
}

// Entries yields the keys and the values of a mapping.
func Entries(m Mapping) iter.Seq2[any, any] {
	return func(yield func(key, v any) bool) {
		for _, key := range m.Keys() {
			v, _ := m.Get(key)
			if !yield(key, v) {
				return
			}
		}
	}
}

// Pairs lists the entries of a mapping as tuples.
func Pairs(m Mapping) *List {
	pairs := NewList()
	for key, v := range Entries(m) {
		pairs.Items = append(pairs.Items, Tuple{key, v})
	}
	return pairs
}

// Dict is a dictionary. The zero Dict is an empty one.
type Dict struct {
	keys   []any
	values map[any]any
}

// NewDict makes one from keys and values in turn.
func NewDict(entries ...any) *Dict {
	d := &Dict{}
	for entry := range slices.Chunk(entries, 2) {
		d.Set(entry[0], entry[1])
	}
	return d
}

// Copy makes a dictionary with the entries of a mapping.
func Copy(m Mapping) *Dict {
	d := &Dict{}
	d.Update(m)
	return d
}

// Keys are in the order in which they were first set.
func (d *Dict) Keys() []any { return d.keys }

// Get looks a key up.
func (d *Dict) Get(key any) (any, bool) {
	v, found := d.values[Hash(key)]
	return v, found
}

// Set gives a key a value.
func (d *Dict) Set(key, v any) {
	if d.values == nil {
		d.values = map[any]any{}
	}
	count := len(d.values)
	d.values[Hash(key)] = v
	if len(d.values) > count {
		d.keys = append(d.keys, key)
	}
}

// Delete removes a key, if it is there.
func (d *Dict) Delete(key any) {
	hash := Hash(key)
	delete(d.values, hash)
	d.keys = slices.DeleteFunc(slices.Clone(d.keys), func(other any) bool { return Hash(other) == hash })
}

// Update sets the entries of a mapping, or of a list of pairs.
func (d *Dict) Update(from any) {
	if m, ok := from.(Mapping); ok {
		for key, v := range Entries(m) {
			d.Set(key, v)
		}
		return
	}
	for _, item := range Iterate(from) {
		pair := Unpack(item, 2)
		d.Set(pair[0], pair[1])
	}
}

// tupleHash is that of a tuple.
type tupleHash string

// Hash gives a Go value that is the same for equal keys, as 1, 1.0 and True are. It raises for what cannot be a key.
func Hash(key any) any {
	switch key := key.(type) {
	case nil, string, int:
		return key
	case bool:
		return Int(key)
	case float64:
		if key == math.Trunc(key) && math.Abs(key) < math.MaxInt64 {
			return int(key)
		}
		return key
	case Tuple:
		var parts strings.Builder
		for _, item := range key {
			fmt.Fprintf(&parts, "%#v,", Hash(item))
			CheckBytes(float64(parts.Len()))
		}
		return tupleHash(parts.String())
	}
	wrongType("text or a number as a key", key)
	return nil
}

// IsHashable reports whether a value is a scalar, and so can be a key.
func IsHashable(v any) bool {
	_, isText := v.(string)
	return v == nil || isText || IsNumber(v)
}
