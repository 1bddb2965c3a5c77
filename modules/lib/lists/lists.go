// Package lists has what the standard slices package lacks.
package lists

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"
)

// AppendNew appends an item that a short list does not have yet.
func AppendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// SortedKeys lists a map's keys in order.
func SortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// WithPrefix gives the items of a list, sorted by some text of each, whose text starts with prefix.
func WithPrefix[T any](sorted []T, text func(T) string, prefix string) []T {
	first := sort.Search(len(sorted), func(i int) bool { return text(sorted[i]) >= prefix })
	rest := sorted[first:]
	count := sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(text(rest[i]), prefix) })
	return rest[:count]
}
