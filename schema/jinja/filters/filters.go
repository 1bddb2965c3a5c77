// Package filters is the filters and the tests of Jinja, and the common ones of Ansible.
package filters

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/source"
)

// Builtin may stand before the name of any of Ansible's own plugins.
const Builtin = "ansible.builtin."

// ErrUnsteady refuses what would give another text on every run.
var ErrUnsteady = errors.New("it is not supported, since its value would differ from run to run and nothing would ever converge")

// Meter bounds the work on values.
type Meter interface {
	// CountBytes may raise.
	CountBytes(bytes int)
}

// Library applies filters and tests, and counts their work.
type Library struct{ Meter Meter }

// A filter takes from args what it knows. A test is one that gives a boolean.
type filter func(v any, args *python.Args) any

type table = map[string]filter

var plainFilters = sync.OnceValue(func() table {
	all := table{}
	parts := []table{
		valueFilters(), textFilters(), webFilters(), listFilters(), setFilters(), mappingFilters(), dataFilters(), pathFilters(), addressFilters(),
	}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
})

// GivesText reports whether the result of a filter stays text in a variable, though it reads as a list or a mapping.
func GivesText(name string) bool {
	return slices.Contains([]string{"string", "to_json", "to_nice_json", "to_yaml", "to_nice_yaml"}, strings.TrimPrefix(name, Builtin))
}

// Count counts one pass over each of some values.
func (l Library) Count(values ...any) {
	const itemWeight = 8
	bytes := 0
	for _, v := range values {
		text, _ := v.(string)
		items, _ := python.Sequence(v)
		if d, ok := v.(*python.Dict); ok {
			items = d.Keys()
		}
		bytes += len(text) + itemWeight*len(items)
	}
	l.Meter.CountBytes(bytes)
}

func (l Library) find(name string) filter {
	switch name {
	case "map":
		return l.mapItems
	case "select", "reject", "selectattr", "rejectattr":
		return l.choosing(strings.HasPrefix(name, "select"), strings.HasSuffix(name, "attr"))
	}
	return plainFilters()[name]
}

// Has reports whether there is a filter of a name.
func (l Library) Has(name string) bool { return l.find(strings.TrimPrefix(name, Builtin)) != nil }

// Filter applies a filter.
func (l Library) Filter(name string, v any, args *python.Args) any {
	f := l.find(strings.TrimPrefix(name, Builtin))
	if f == nil {
		python.Raise("this filter is not supported%s", source.DidYouMean(name, slices.Sorted(maps.Keys(plainFilters()))))
	}
	return l.apply(f, v, args)
}

// Test applies a test.
func (l Library) Test(name string, v any, args *python.Args) bool {
	name = strings.TrimPrefix(name, Builtin)
	switch {
	case name == "filter":
		return l.Has(python.Text(v))
	case name == "test":
		return tests()[python.Text(v)] != nil
	case tests()[name] == nil:
		python.Raise("this test is not supported%s", source.DidYouMean(name, slices.Sorted(maps.Keys(tests()))))
	}
	return python.Truth(l.apply(tests()[name], v, args))
}

func (l Library) apply(f filter, v any, args *python.Args) any {
	l.Count(args.Positional...)
	result := f(v, args)
	args.RequireNoMore()
	l.Count(v, result)
	return result
}

// itemsIfAny is Iterate, except that whatever is false has none.
func itemsIfAny(v any) []any {
	if !python.Truth(v) {
		return nil
	}
	return python.Iterate(v)
}

func (l Library) mapItems(v any, args *python.Args) any {
	var convert func(item any) any
	if len(args.Positional) == 0 {
		convert = getter(args.Need("attribute"), args.Next("default", nil))
	} else {
		name := python.Text(args.Need("filter"))
		rest := args.Remainder()
		convert = func(item any) any { return l.Filter(name, item, new(rest)) }
	}
	return mapped(itemsIfAny(v), convert)
}

func mapped(items []any, convert func(item any) any) *python.List {
	converted := make([]any, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return python.NewList(converted...)
}

// choosing is select, or one of its kin.
func (l Library) choosing(keeps, byAttribute bool) filter {
	return func(v any, args *python.Args) any {
		part := getter(nil, nil)
		if byAttribute {
			part = getter(args.Need("attribute"), nil)
		}
		holds := python.Truth
		if name, given := args.Take("test"); given {
			rest := args.Remainder()
			holds = func(item any) bool { return l.Test(python.Text(name), item, new(rest)) }
		}
		return kept(itemsIfAny(v), func(item any) bool { return holds(part(item)) == keeps })
	}
}

func kept(items []any, keeps func(item any) bool) *python.List {
	return python.NewList(slices.DeleteFunc(slices.Clone(items), func(item any) bool { return !keeps(item) })...)
}

// getter finds an attribute, such as "user.name" or 0, in an item. With nil it gives the item. A fallback, if set, stands in for what is undefined.
func getter(attribute, fallback any) func(item any) any {
	var steps []any
	if path, ok := attribute.(string); ok {
		for step := range strings.SplitSeq(path, ".") {
			steps = append(steps, python.IndexOrName(step))
		}
	} else if attribute != nil {
		steps = []any{attribute}
	}
	return func(item any) any {
		for _, step := range steps {
			item = python.Item(item, step)
			if fallback != nil && python.IsUndefined(item) {
				item = fallback
			}
		}
		return item
	}
}

// sortKey is getter, for an order in which case may not count.
func sortKey(attribute any, caseSensitive bool) func(item any) any {
	get := getter(attribute, nil)
	return func(item any) any {
		key := get(item)
		text, isText := key.(string)
		if isText && !caseSensitive {
			return strings.ToLower(text)
		}
		return key
	}
}

// simple is a filter that takes no arguments.
func simple[T any](f func(v any) T) filter {
	return func(v any, _ *python.Args) any { return f(v) }
}

// refused is a filter that exists in Ansible, and raises here.
func refused(reason error) filter {
	return func(any, *python.Args) any {
		python.Check(reason)
		return nil
	}
}
