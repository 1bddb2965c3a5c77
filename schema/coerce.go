package schema

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// anything is the shape of a value of which the schema says nothing.
var anything = &shape.Shape{}

// coerce gives a value the type that its shape asks for. It returns value.Unknown for one that is unknown or at fault.
func (b *specBuilder) coerce(v any, s *shape.Shape) any {
	s = cmp.Or(b.schema.Resolve(s), anything)
	switch v := v.(type) {
	case value.Unknown:
		return v
	case map[string]any:
		if s.Types.Allows("object") {
			return b.object(v, s)
		}
	case []any:
		if s.Types.Allows("array") {
			return b.array(v, s)
		}
	case nil:
		if s.Types.Allows("null") {
			return nil
		}
	default:
		out, err := b.scalar(v, s)
		if err != nil {
			return b.reject(err)
		}
		return out
	}
	return b.reject(wrongType(v, s))
}

func wrongType(v any, s *shape.Shape) error {
	return fmt.Errorf("expected %s, not %s", s.Types, value.Describe(v))
}

// reject reports the value at hand, and gives what stands in for it.
func (b *specBuilder) reject(err error) any {
	b.valueFault(err.Error())
	return value.Unknown{}
}

func (b *specBuilder) descend(step string) { b.path = append(b.path, step) }

func (b *specBuilder) ascend() { b.path = b.path[:len(b.path)-1] }

// array is unknown as a whole if any part of an item is.
func (b *specBuilder) array(list []any, s *shape.Shape) any {
	unknownBefore := len(b.values.Unknown)
	for i, item := range list {
		b.descend(strconv.Itoa(i))
		list[i] = b.coerce(item, s.Items)
		b.ascend()
	}
	if slices.ContainsFunc(list, value.IsUnknown) || len(b.values.Unknown) > unknownBefore {
		b.values.Unknown = b.values.Unknown[:unknownBefore]
		return value.Unknown{}
	}
	if s.Has(shape.Shell) {
		b.notePrograms(value.Strings(list))
	}
	return list
}

func (b *specBuilder) object(m map[string]any, s *shape.Shape) any {
	for key := range m {
		field := s.Fields.Get(key)
		b.descend(key)
		if field == nil && s.IsClosed() {
			b.rejectKey(key, s)
			delete(m, key)
		} else {
			b.entry(m, key, cmp.Or(field, s.Others))
		}
		b.ascend()
	}
	b.checkPresence(m, s)
	return m
}

// rejectKey reports the key at hand, as a fault of the mapping that holds it.
func (b *specBuilder) rejectKey(key string, holder *shape.Shape) {
	b.Fail(b.At.File.Problem(b.written().Key, "%s: %s", b.subject, source.UnknownKey(key, holder.Fields.Names())))
	b.rejected = append(b.rejected, slices.Clone(b.path[:len(b.path)-1]))
}

// checkPresence checks which fields are given. An unknown one is.
func (b *specBuilder) checkPresence(m map[string]any, s *shape.Shape) {
	given := func(key string) bool {
		_, known := m[key]
		return known || slices.Contains(b.values.Unknown, strings.Join(append(slices.Clip(b.path), key), "."))
	}
	for _, key := range s.Required {
		if !given(key) {
			b.fault("%q is required", key)
		}
	}
	for _, set := range s.Exclusive {
		first := slices.IndexFunc(set, given)
		if first >= 0 && slices.ContainsFunc(set[first+1:], given) {
			b.fault("give only one of %s", strings.Join(set, ", "))
		}
	}
}

// entry coerces one value of a mapping. A written null leaves the field out, unless the schema allows null.
func (b *specBuilder) entry(m map[string]any, key string, s *shape.Shape) {
	v := m[key]
	if v == nil && s != nil && !s.Types.Allows("null") {
		// YAML reads ~ as null, but as a path it is the home folder.
		isHome := s.Has(shape.Path) && b.written().Value.Value == "~"
		if !isHome {
			delete(m, key)
			return
		}
		v = "~"
	}
	v = b.coerce(v, s)
	if value.IsUnknown(v) {
		delete(m, key)
		b.values.Unknown = append(b.values.Unknown, strings.Join(b.path, "."))
		return
	}
	m[key] = v
}

// scalar picks among the types that a shape allows. Where text is one, only what was written as another type becomes that.
func (b *specBuilder) scalar(v any, s *shape.Shape) (any, error) {
	if len(s.Types) == 0 {
		return b.untyped(v), nil
	}
	takesText := s.Types.Allows("string")
	staysText := takesText && value.Is[string](v)
	if s.Types.Allows("boolean") && !staysText {
		truth, err := value.Truth(v)
		if err == nil || len(s.Types) == 1 {
			return truth, err
		}
	}
	if !takesText || value.Is[int](v) {
		if n, ok := numberOf(v, s.Types); ok {
			return n, nil
		}
	}
	if takesText {
		text, _ := value.Text(v) // every scalar has one
		return b.format(text, s)
	}
	if s.Types.Allows("array") {
		return b.array([]any{v}, s), nil
	}
	return nil, wrongType(v, s)
}

// untyped gives a scalar of which the schema says nothing.
func (b *specBuilder) untyped(v any) any {
	typed := value.AsJSON(v)
	isWord := value.Is[value.Typed](v) && value.Is[string](typed)
	if isWord && len(b.path) > 0 && b.schema.Fields.Get(b.path[0]).Has(shape.Data) {
		return map[string]any{shape.PlainKey: typed}
	}
	return typed
}

// numberOf reads a number, if it is of one of some types.
func numberOf(v any, types shape.Types) (any, bool) {
	n, ok := value.Number(v)
	if !ok || types.Allows("number") {
		return n, ok
	}
	fraction, _ := n.(float64)
	whole := fraction == math.Trunc(fraction)
	return n, whole && types.Allows("integer")
}
