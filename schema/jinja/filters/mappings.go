package filters

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

func mappingFilters() table {
	return table{
		"items":           simple(pairs),
		"dictsort":        dictSort,
		"dict2items":      dictToItems,
		"items2dict":      itemsToDict,
		"combine":         combine,
		"extract":         extract,
		"subelements":     subelements,
		"rekey_on_member": rekey,
	}
}

func pairs(v any) any {
	if python.IsUndefined(v) {
		return python.NewList()
	}
	return python.Pairs(python.RequireMapping(v))
}

func dictSort(v any, args *python.Args) any {
	caseSensitive := args.Flag("case_sensitive")
	position, known := map[string]int{"key": 0, "value": 1}[python.Text(args.Next("by", "key"))]
	if !known {
		python.Raise("it sorts by key or by value")
	}
	entries := python.Pairs(python.RequireMapping(v)).Items
	return python.NewList(python.SortedBy(entries, sortKey(position, caseSensitive), args.Flag("reverse"))...)
}

func dictToItems(v any, args *python.Args) any {
	keyName := args.Next("key_name", "key")
	valueName := args.Next("value_name", "value")
	items := python.NewList()
	for key, entry := range python.Entries(python.RequireMapping(v)) {
		items.Items = append(items.Items, python.NewDict(keyName, key, valueName, entry))
	}
	return items
}

// entryOf requires that a value is a mapping with a key.
func entryOf(v, key any) any {
	entry, found := python.RequireMapping(v).Get(key)
	if !found {
		python.Raise("an item has no %s", python.Repr(key))
	}
	return entry
}

func itemsToDict(v any, args *python.Args) any {
	keyName := args.Next("key_name", "key")
	valueName := args.Next("value_name", "value")
	d := &python.Dict{}
	for _, item := range python.Iterate(v) {
		d.Set(entryOf(item, keyName), entryOf(item, valueName))
	}
	return d
}

// merger is the options of combine.
type merger struct {
	recursive bool
	lists     string
}

func combine(v any, args *python.Args) any {
	m := merger{recursive: python.Truth(args.Named("recursive", false)), lists: python.Text(args.Named("list_merge", "replace"))}
	layers := Flatten(append([]any{v}, args.Rest()...), 1, true)
	if len(layers) == 0 {
		return &python.Dict{}
	}
	merged := layers[len(layers)-1]
	for _, below := range slices.Backward(layers[:len(layers)-1]) {
		merged = m.mappings(python.RequireMapping(below), python.RequireMapping(merged), 0)
	}
	return merged
}

func (m merger) mappings(below, above python.Mapping, depth int) *python.Dict {
	if depth > source.MaxNesting {
		python.Check(source.ErrTooDeep)
	}
	// Where the two are equal, lists are not doubled.
	if m.lists != "replace" && python.Equal(below, above) {
		return python.Copy(above)
	}
	merged := python.Copy(below)
	for key, upper := range python.Entries(above) {
		lower, _ := merged.Get(key)
		switch {
		case m.recursive && value.Is[python.Mapping](lower) && value.Is[python.Mapping](upper):
			upper = m.mappings(python.RequireMapping(lower), python.RequireMapping(upper), depth+1)
		case value.Is[*python.List](lower) && value.Is[*python.List](upper):
			upper = python.NewList(m.items(python.Iterate(lower), python.Iterate(upper))...)
		}
		merged.Set(key, python.Usable(upper))
	}
	return merged
}

func (m merger) items(below, above []any) []any {
	way, dropsRepeats := strings.CutSuffix(m.lists, "_rp")
	if dropsRepeats {
		below = without(below, above)
	}
	switch way {
	case "replace":
		return slices.Clone(above)
	case "keep":
		return slices.Clone(below)
	case "append":
		return slices.Concat(below, above)
	case "prepend":
		return slices.Concat(above, below)
	}
	python.Raise("list_merge is replace, keep, append, prepend, append_rp or prepend_rp")
	return nil
}

func extract(key any, args *python.Args) any {
	v := python.Item(args.Need("container"), key)
	more := args.Next("morekeys", nil)
	keys, isList := python.Sequence(more)
	if !isList && more != nil {
		keys = []any{more}
	}
	for _, key := range keys {
		v = python.Item(v, key)
	}
	return v
}

// elementsOf gives the items of a list, or the values of a mapping.
func elementsOf(v any) []any {
	if m, ok := v.(python.Mapping); ok {
		return python.Values(m).Items
	}
	return python.Iterate(v)
}

func subelements(v any, args *python.Args) any {
	path := args.Need("subelements")
	if steps, ok := python.Sequence(path); ok {
		path = python.Join(steps, ".")
	}
	skipsMissing := args.Flag("skip_missing")
	pairs := python.NewList()
	for _, element := range elementsOf(v) {
		inner := getter(path, nil)(element)
		if python.IsUndefined(inner) && skipsMissing {
			continue
		}
		if !value.Is[*python.List](inner) {
			python.Raise("an item has no list at %s", python.Str(path))
		}
		for _, item := range python.Iterate(inner) {
			pairs.Items = append(pairs.Items, python.Tuple{element, item})
		}
		python.CheckItems(float64(len(pairs.Items)))
	}
	return pairs
}

func rekey(v any, args *python.Args) any {
	member := args.Need("key")
	overwrites := args.Next("duplicates", "error") == "overwrite"
	d := &python.Dict{}
	for _, element := range elementsOf(v) {
		key := entryOf(element, member)
		_, isTaken := d.Get(key)
		if isTaken && !overwrites {
			python.Raise("two items have the same %s", python.Str(member))
		}
		d.Set(key, element)
	}
	return d
}
