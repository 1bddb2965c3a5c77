package filters

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/source"
)

func listFilters() table {
	return table{
		"length":  simple(python.Len),
		"count":   simple(python.Len),
		"list":    simple(func(v any) any { return python.NewList(slices.Clone(python.Iterate(v))...) }),
		"first":   simple(func(v any) any { return itemAt(v, 0) }),
		"last":    simple(func(v any) any { return itemAt(v, -1) }),
		"reverse": simple(reverse),
		"join":    join,
		"sort":    sort,
		"min":     extreme(-1),
		"max":     extreme(1),
		"sum":     sum,
		"batch":   batch,
		"slice":   columns,
		"groupby": groupBy,
		"flatten": flatten,

		"zip":          zip,
		"zip_longest":  zipLongest,
		"product":      product,
		"permutations": selections(true),
		"combinations": selections(false),
	}
}

func itemAt(v any, index int) any { return python.Item(python.Tuple(python.Iterate(v)), index) }

func reverse(v any) any {
	if text, ok := v.(string); ok {
		return python.Reversed(text)
	}
	return python.Slice(python.NewList(python.Iterate(v)...), nil, nil, -1)
}

func join(v any, args *python.Args) any {
	separator := python.Str(args.Next("d", ""))
	return python.Join(mapped(python.Iterate(v), getter(args.Next("attribute", nil), nil)).Items, separator)
}

// sort takes several attributes, with commas between them.
func sort(v any, args *python.Args) any {
	descends := args.Flag("reverse")
	caseSensitive := args.Flag("case_sensitive")
	attributes := []any{args.Next("attribute", nil)}
	if names, ok := attributes[0].(string); ok {
		attributes = python.ListOf(strings.Split(names, ",")).Items
	}
	key := func(item any) any {
		return mapped(attributes, func(attribute any) any { return sortKey(attribute, caseSensitive)(item) })
	}
	return python.NewList(python.SortedBy(python.Iterate(v), key, descends)...)
}

// extreme is min for the direction -1, and max for 1.
func extreme(direction int) filter {
	return func(v any, args *python.Args) any {
		caseSensitive := args.Flag("case_sensitive")
		key := sortKey(args.Next("attribute", nil), caseSensitive)
		items := python.Iterate(v)
		if len(items) == 0 {
			return &python.Undefined{Hint: "the list is empty"}
		}
		return slices.MaxFunc(items, func(a, b any) int { return direction * python.Compare(key(a), key(b)) })
	}
}

func sum(v any, args *python.Args) any {
	part := getter(args.Next("attribute", nil), nil)
	total := args.Next("start", 0)
	if start, ok := total.(*python.List); ok {
		return python.NewList(slices.Concat(start.Items, Flatten(mapped(python.Iterate(v), part).Items, 1, false))...)
	}
	for _, item := range python.Iterate(v) {
		python.Float(part(item))
		total = python.Arithmetic(total, "+", part(item))
	}
	return total
}

func positive(v any) int {
	n := python.Int(v)
	if n < 1 {
		python.Raise("the number must be at least 1")
	}
	python.CheckItems(float64(n))
	return n
}

func batch(v any, args *python.Args) any {
	size := positive(args.Need("linecount"))
	filler := args.Next("fill_with", nil)
	rows := python.NewList()
	for row := range slices.Chunk(python.Iterate(v), size) {
		for filler != nil && len(row) < size {
			row = append(row, filler)
		}
		rows.Items = append(rows.Items, python.NewList(row...))
	}
	return rows
}

// columns cuts a list into a number of parts, of which the first may be one longer.
func columns(v any, args *python.Args) any {
	count := positive(args.Need("slices"))
	filler := args.Next("fill_with", nil)
	items := python.Iterate(v)
	size, longer := len(items)/count, len(items)%count
	parts := python.NewList()
	for i := range count {
		start := i*size + min(i, longer)
		part := slices.Clone(items[start : (i+1)*size+min(i+1, longer)])
		if filler != nil && i >= longer {
			part = append(part, filler)
		}
		parts.Items = append(parts.Items, python.NewList(part...))
	}
	return parts
}

func groupBy(v any, args *python.Args) any {
	get := getter(args.Need("attribute"), args.Next("default", nil))
	fold := sortKey(nil, args.Flag("case_sensitive"))
	key := func(item any) any { return fold(get(item)) }
	groups := python.NewList()
	var members *python.List
	for _, item := range python.SortedBy(python.Iterate(v), key, false) {
		if members == nil || !python.Equal(key(members.Items[0]), key(item)) {
			members = python.NewList()
			groups.Items = append(groups.Items, &python.List{Items: []any{get(item), members}, Fields: []string{"grouper", "list"}})
		}
		members.Items = append(members.Items, item)
	}
	return groups
}

func flatten(v any, args *python.Args) any {
	levels, isLimited := args.Next("levels", nil).(int)
	if !isLimited {
		levels = -1
	}
	return python.NewList(Flatten(python.Iterate(v), levels, python.Truth(args.Next("skip_nulls", true)))...)
}

// Flatten puts the items of inner lists in their place, down to some levels or if that is negative all the way.
func Flatten(items []any, levels int, skipsNulls bool) []any {
	var flat []any
	visited := 0
	var add func(items []any, depth int)
	add = func(items []any, depth int) {
		if depth > source.MaxNesting {
			python.Check(source.ErrTooDeep)
		}
		visited += len(items)
		python.CheckItems(float64(visited))
		for _, item := range items {
			inner, isList := python.Sequence(python.Usable(item))
			text, _ := item.(string)
			switch {
			case skipsNulls && (item == nil || text == "None" || text == "null"):
			case isList && depth != levels:
				add(inner, depth+1)
			default:
				flat = append(flat, item)
			}
		}
	}
	add(items, 0)
	return flat
}

// listsOf gives the items of a value, and of each further argument.
func listsOf(v any, args *python.Args) [][]any {
	lists := [][]any{python.Iterate(v)}
	for _, other := range args.Rest() {
		lists = append(lists, python.Iterate(other))
	}
	return lists
}

func byLength(a, b []any) int { return len(a) - len(b) }

func zip(v any, args *python.Args) any {
	lists := listsOf(v, args)
	return rowsOf(lists, len(slices.MinFunc(lists, byLength)), nil)
}

func zipLongest(v any, args *python.Args) any {
	lists := listsOf(v, args)
	return rowsOf(lists, len(slices.MaxFunc(lists, byLength)), args.Named("fillvalue", nil))
}

func rowsOf(lists [][]any, count int, filler any) *python.List {
	python.CheckItems(float64(count) * float64(len(lists)))
	rows := python.NewList()
	for i := range count {
		row := python.Tuple(slices.Repeat([]any{filler}, len(lists)))
		for column, list := range lists {
			if i < len(list) {
				row[column] = list[i]
			}
		}
		rows.Items = append(rows.Items, row)
	}
	return rows
}

func product(v any, args *python.Args) any {
	lists := listsOf(v, args)
	lists = slices.Repeat(lists, positive(args.Named("repeat", 1)))
	rows := []any{python.Tuple{}}
	for _, list := range lists {
		python.CheckItems(float64(len(rows)) * float64(len(list)) * float64(len(lists)))
		var longer []any
		for _, row := range rows {
			for _, item := range list {
				longer = append(longer, append(slices.Clip(row.(python.Tuple)), item))
			}
		}
		rows = longer
	}
	return python.NewList(rows...)
}

// selections is permutations if their order counts, and otherwise combinations.
func selections(ordered bool) filter {
	return func(v any, args *python.Args) any {
		items := python.Iterate(v)
		size := python.Int(args.Next("r", len(items)))
		rows := [][]int{nil}
		for length := range min(max(size, 0), len(items)+1) {
			python.CheckItems(float64(len(rows)) * float64(len(items)) * float64(length+1))
			rows = extended(rows, len(items), ordered)
		}
		all := python.NewList()
		for _, row := range rows {
			var chosen python.Tuple
			for _, i := range row {
				chosen = append(chosen, items[i])
			}
			all.Items = append(all.Items, chosen)
		}
		return all
	}
}

// extended adds to each row of indexes, in every way, one more that is below a limit.
func extended(rows [][]int, limit int, ordered bool) [][]int {
	var longer [][]int
	for _, row := range rows {
		for i := range limit {
			goesBack := len(row) > 0 && i < row[len(row)-1]
			if !slices.Contains(row, i) && (ordered || !goesBack) {
				longer = append(longer, append(slices.Clip(row), i))
			}
		}
	}
	return longer
}
