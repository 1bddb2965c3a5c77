package python

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/value"
)

// Truth is what bool() gives.
func Truth(v any) bool {
	switch v := v.(type) {
	case nil:
		return false
	case bool:
		return v
	case int, float64:
		return Float(v) != 0
	case string:
		return v != ""
	case *List, Tuple, Mapping:
		return Len(v) > 0
	}
	if isLenient(v) {
		return false
	}
	Usable(v)
	return true
}

// Equal is a == b.
func Equal(a, b any) bool { return new(comparison).equal(a, b, 0) }

// comparison bounds the work on values that hold the same list many times over.
type comparison struct{ visited float64 }

func (c *comparison) visit(depth int) {
	c.visited++
	CheckItems(c.visited)
	checkDepth(depth)
}

func (c *comparison) equal(a, b any, depth int) bool {
	if isLenient(a) || isLenient(b) {
		return isLenient(a) && isLenient(b)
	}
	c.visit(depth)
	Usable(b)
	sameItem := func(x, y any) bool { return c.equal(x, y, depth+1) }
	switch a := Usable(a).(type) {
	case nil:
		return b == nil
	case string:
		return value.Is[string](b) && a == b
	case bool, int, float64:
		return IsNumber(b) && compareNumbers(a, b) == 0
	case *List:
		other, ok := b.(*List)
		return ok && slices.EqualFunc(a.Items, other.Items, sameItem)
	case Tuple:
		other, ok := b.(Tuple)
		return ok && slices.EqualFunc(a, other, sameItem)
	case Mapping:
		other, ok := b.(Mapping)
		return ok && sameEntries(a, other, sameItem)
	}
	return false
}

func sameEntries(a, b Mapping, same func(x, y any) bool) bool {
	if len(a.Keys()) != len(b.Keys()) {
		return false
	}
	for key, x := range Entries(a) {
		y, found := b.Get(key)
		if !found || !same(x, y) {
			return false
		}
	}
	return true
}

func compareNumbers(a, b any) int {
	m, aIsInt := asInt(a)
	n, bIsInt := asInt(b)
	if aIsInt && bIsInt {
		return cmp.Compare(m, n)
	}
	return cmp.Compare(Float(a), Float(b))
}

// Compare orders two numbers, two texts, two lists or two tuples.
func Compare(a, b any) int { return new(comparison).compare(a, b, 0) }

func (c *comparison) compare(a, b any, depth int) int {
	c.visit(depth)
	if IsNumber(a) && IsNumber(b) {
		return compareNumbers(a, b)
	}
	if value.Is[string](a) && value.Is[string](b) {
		return strings.Compare(Text(a), Text(b))
	}
	x, isSequence := Sequence(a)
	y, _ := Sequence(b)
	if !isSequence || TypeName(a) != TypeName(b) {
		Raise("cannot order %s and %s", TypeName(Usable(a)), TypeName(Usable(b)))
	}
	return slices.CompareFunc(x, y, func(a, b any) int {
		if c.equal(a, b, depth+1) {
			return 0
		}
		return c.compare(a, b, depth+1)
	})
}

// Holds applies a comparison operator, `in` or `not in`.
func Holds(a any, operator string, b any) bool {
	switch operator {
	case "==":
		return Equal(a, b)
	case "!=":
		return !Equal(a, b)
	case "in":
		return Contains(b, a)
	case "not in":
		return !Contains(b, a)
	}
	return value.Satisfies(Compare(a, b), operator)
}

// Contains is item in container.
func Contains(container, item any) bool {
	switch container := container.(type) {
	case string:
		return strings.Contains(container, Text(item))
	case Mapping:
		_, found := container.Get(item)
		return found
	}
	return Index(Iterate(container), item) >= 0
}

// Index finds the first item that equals a value, or gives -1.
func Index(items []any, v any) int {
	return slices.IndexFunc(items, func(item any) bool { return Equal(item, v) })
}

// SortedBy sorts a copy of some items by a key of each. Equal ones keep their order.
func SortedBy(items []any, key func(item any) any, reverse bool) []any {
	type keyed struct{ key, item any }
	all := make([]keyed, len(items))
	for i, item := range items {
		all[i] = keyed{key: key(item), item: item}
	}
	slices.SortStableFunc(all, func(a, b keyed) int {
		if reverse {
			return Compare(b.key, a.key)
		}
		return Compare(a.key, b.key)
	})
	sorted := make([]any, len(all))
	for i := range all {
		sorted[i] = all[i].item
	}
	return sorted
}

// Sorted sorts a copy of some items.
func Sorted(items []any) []any {
	return SortedBy(items, func(item any) any { return item }, false)
}
