package filters

import (
	"slices"

	"github.com/trueup-dev/trueup/schema/python"
)

// setFilters take lists for sets, and keep their order.
func setFilters() table {
	return table{
		"unique":     unique,
		"union":      onSets(func(a, b []any) []any { return slices.Concat(a, b) }),
		"intersect":  onSets(func(a, b []any) []any { return kept(a, setOf(b).has).Items }),
		"difference": onSets(without),
		"symmetric_difference": onSets(func(a, b []any) []any {
			return slices.Concat(without(a, b), without(b, a))
		}),
	}
}

// set holds any values, also lists and mappings.
type set map[any]bool

func setOf(items []any) set {
	s := set{}
	for _, item := range items {
		s[identity(item)] = true
	}
	return s
}

func (s set) has(item any) bool { return s[identity(item)] }

// composite is the identity of a list or a mapping.
type composite string

// identity is the same for equal values.
func identity(v any) any {
	if python.IsHashable(v) {
		return python.Hash(v)
	}
	return composite(python.TypeName(v) + python.ToYAML(v, python.YAMLStyle{SortKeys: true, Width: -1}))
}

func without(a, b []any) []any {
	unwanted := setOf(b)
	return kept(a, func(item any) bool { return !unwanted.has(item) }).Items
}

func onSets(combine func(a, b []any) []any) filter {
	return func(v any, args *python.Args) any {
		return distinct(combine(python.Iterate(v), python.Iterate(args.Need("b"))), getter(nil, nil))
	}
}

func distinct(items []any, key func(item any) any) *python.List {
	seen := set{}
	return kept(items, func(item any) bool {
		count := len(seen)
		seen[identity(key(item))] = true
		return len(seen) > count
	})
}

// unique pays no heed to case, unless there are lists or mappings among the items.
func unique(v any, args *python.Args) any {
	caseSensitive := args.Flag("case_sensitive")
	attribute := args.Next("attribute", nil)
	items := python.Iterate(v)
	isComposite := func(item any) bool { return python.TypeName(item) == "list" || python.TypeName(item) == "dict" }
	if attribute == nil && slices.ContainsFunc(items, isComposite) {
		caseSensitive = true
	}
	return distinct(items, sortKey(attribute, caseSensitive))
}
