package python

import (
	"fmt"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/schema/value"
)

// IsIterable reports whether Iterate takes a value.
func IsIterable(v any) bool {
	switch v.(type) {
	case string, *List, Tuple, Mapping:
		return true
	}
	return false
}

// Iterate gives the items of a sequence, the keys of a mapping or the characters of a text. They must not be changed.
func Iterate(v any) []any {
	switch v := v.(type) {
	case *List:
		return v.Items
	case Tuple:
		return v
	case Mapping:
		return v.Keys()
	case string:
		CheckItems(float64(len(v)))
		var characters []any
		for _, r := range v {
			characters = append(characters, string(r))
		}
		return characters
	}
	if !isLenient(v) {
		wrongType("a list", v)
	}
	return nil
}

// Len is what len() gives.
func Len(v any) int {
	if text, ok := v.(string); ok {
		return utf8.RuneCountInString(text)
	}
	return len(Iterate(v))
}

// Unpack gives the items of a value that must have a number of them.
func Unpack(v any, count int) []any {
	items := Iterate(v)
	if len(items) != count {
		Raise("expected %d values to unpack, not %d", count, len(items))
	}
	return items
}

// Attribute is object.name in Jinja: a method or an attribute, or else an entry.
func Attribute(object any, name string) any {
	if method, found := OwnAttribute(object, name); found {
		return method
	}
	return lookUp(object, name)
}

// Item is object[key] in Jinja: an entry, or else a method or an attribute.
func Item(object, key any) any {
	v := lookUp(object, key)
	name, isName := key.(string)
	if !isName || !value.Is[*Undefined](v) {
		return v
	}
	if method, found := OwnAttribute(object, name); found {
		return method
	}
	return v
}

// lookUp finds an entry or an item. What is looked up in an undefined or unknown value is that value.
func lookUp(object, key any) any {
	if value.IsUnknown(object) || value.IsUnknown(key) {
		return value.Unknown{}
	}
	undefined, isUndefined := object.(*Undefined)
	switch {
	case isUndefined && undefined.Entries != nil:
		return lookUp(undefined.Entries, key)
	case isUndefined && !undefined.Lenient:
		return object
	}
	Usable(object)
	v, found := entryOf(object, Usable(key))
	if found {
		return v
	}
	return &Undefined{Hint: fmt.Sprintf("the %s has no %s", TypeName(object), Repr(key))}
}

func entryOf(object, key any) (v any, found bool) {
	if m, ok := object.(Mapping); ok {
		if !IsHashable(key) && !value.Is[Tuple](key) {
			return nil, false
		}
		return m.Get(key)
	}
	i, isIndex := asInt(key)
	if !isIndex || !IsIterable(object) {
		return nil, false
	}
	items := Iterate(object)
	if i < 0 {
		i += len(items)
	}
	if i < 0 || i >= len(items) {
		return nil, false
	}
	return items[i], true
}

// Slice is v[start:stop:step]. A bound may be nil.
func Slice(v, start, stop, step any) any {
	if value.Is[*Undefined](v) && !isLenient(v) {
		return v
	}
	if value.Is[Mapping](v) {
		wrongType("a list or a text to slice", v)
	}
	items := Iterate(v)
	stride := 1
	if step != nil {
		stride = Int(step)
	}
	if stride == 0 {
		Raise("the step of a slice cannot be zero")
	}
	stride = min(max(stride, -len(items)-1), len(items)+1)
	var picked []any
	first, end := sliceBounds(start, stop, stride, len(items))
	for i := first; (end-i)*stride > 0; i += stride {
		picked = append(picked, items[i])
	}
	if value.Is[string](v) {
		return Join(picked, "")
	}
	return sequenceLike(v, picked)
}

func sliceBounds(start, stop any, stride, length int) (first, end int) {
	lowest, highest := 0, length
	first, end = lowest, highest
	if stride < 0 {
		lowest, highest = -1, length-1
		first, end = highest, lowest
	}
	place := func(bound any, fallback int) int {
		if bound == nil {
			return fallback
		}
		i := Int(bound)
		if i < 0 {
			i += length
		}
		return min(max(i, lowest), highest)
	}
	return place(start, first), place(stop, end)
}
