package python

import "slices"

// OwnAttribute gives a method of a value, bound to it, or an attribute of an Object.
func OwnAttribute(v any, name string) (attribute any, found bool) {
	switch v := v.(type) {
	case string:
		return bind(textMethod(name), v)
	case *List:
		field := slices.Index(v.Fields, name)
		if field >= 0 && field < len(v.Items) {
			return v.Items[field], true
		}
		return bind(listMethod(name), v)
	case Tuple:
		return bind(sequenceMethod(name), NewList(v...))
	case Object:
		return v.Attribute(name)
	case Mapping:
		return bind(dictMethod(name), v)
	}
	return nil, false
}

type method[T any] func(self T, args *Args) any

func bind[T any](m method[T], self T) (any, bool) {
	if m == nil {
		return nil, false
	}
	return Func(func(args *Args) any { return m(self, args) }), true
}

func sequenceMethod(name string) method[*List] {
	switch name {
	case "index":
		return func(l *List, args *Args) any { return l.indexOf(args.Need("value")) }
	case "count":
		return func(l *List, args *Args) any {
			v := args.Need("value")
			return len(slices.DeleteFunc(slices.Clone(l.Items), func(item any) bool { return !Equal(item, v) }))
		}
	}
	return nil
}

func listMethod(name string) method[*List] {
	switch name {
	case "append":
		return editing(func(l *List, args *Args) []any { return append(l.Items, args.Need("item")) })
	case "extend":
		return editing(func(l *List, args *Args) []any { return append(l.Items, Iterate(args.Need("items"))...) })
	case "insert":
		return editing(func(l *List, args *Args) []any {
			i, _ := sliceBounds(args.Need("index"), nil, 1, len(l.Items))
			return slices.Concat(l.Items[:i], []any{args.Need("item")}, l.Items[i:])
		})
	case "remove":
		return editing(func(l *List, args *Args) []any { return l.without(l.indexOf(args.Need("value"))) })
	case "clear":
		return editing(func(*List, *Args) []any { return nil })
	case "reverse":
		return editing(func(l *List, _ *Args) []any { return Iterate(Slice(l, nil, nil, -1)) })
	case "sort":
		return editing(func(l *List, args *Args) []any {
			return SortedBy(l.Items, func(item any) any { return item }, Truth(args.Named("reverse", false)))
		})
	case "copy":
		return func(l *List, _ *Args) any { return NewList(slices.Clone(l.Items)...) }
	case "pop":
		return (*List).pop
	}
	return sequenceMethod(name)
}

// editing is a method that gives a list other items, and returns None. It must not write over those that the list has, which a loop may hold.
func editing(edit func(l *List, args *Args) []any) method[*List] {
	return func(l *List, args *Args) any {
		l.Items = edit(l, args)
		CheckItems(float64(len(l.Items)))
		return nil
	}
}

func (l *List) indexOf(v any) int {
	i := Index(l.Items, v)
	if i < 0 {
		Raise("the value is not in the list")
	}
	return i
}

func (l *List) without(i int) []any {
	if i == 0 {
		return l.Items[1:]
	}
	return append(l.Items[:i:i], l.Items[i+1:]...)
}

func (l *List) pop(args *Args) any {
	i := Int(args.Next("index", -1))
	item := Usable(lookUp(l, i))
	l.Items = l.without((i + len(l.Items)) % len(l.Items))
	return item
}

func dictMethod(name string) method[Mapping] {
	switch name {
	case "keys":
		return func(m Mapping, _ *Args) any { return NewList(slices.Clone(m.Keys())...) }
	case "items":
		return func(m Mapping, _ *Args) any { return Pairs(m) }
	case "values":
		return func(m Mapping, _ *Args) any { return Values(m) }
	case "copy":
		return func(m Mapping, _ *Args) any { return Copy(m) }
	case "get":
		return func(m Mapping, args *Args) any {
			v, found := m.Get(args.Need("key"))
			fallback := args.Next("default", nil)
			if !found {
				return fallback
			}
			return v
		}
	case "update":
		return changing(func(d *Dict, args *Args) any {
			for _, from := range args.Rest() {
				d.Update(from)
			}
			d.Update(args.RestNamed())
			return nil
		})
	case "setdefault":
		return changing((*Dict).setDefault)
	case "pop":
		return changing((*Dict).pop)
	case "clear":
		return changing(func(d *Dict, _ *Args) any {
			*d = Dict{}
			return nil
		})
	case "__setitem__":
		return changing(func(d *Dict, args *Args) any {
			d.Set(args.Need("key"), args.Need("value"))
			return nil
		})
	}
	return nil
}

// Values lists those of a mapping.
func Values(m Mapping) *List {
	values := NewList()
	for _, v := range Entries(m) {
		values.Items = append(values.Items, v)
	}
	return values
}

// changing is a method that only a Dict has.
func changing(change method[*Dict]) method[Mapping] {
	return func(m Mapping, args *Args) any {
		d, ok := m.(*Dict)
		if !ok {
			Raise("this mapping cannot be changed; change its copy()")
		}
		return change(d, args)
	}
}

func (d *Dict) setDefault(args *Args) any {
	key := args.Need("key")
	fallback := args.Next("default", nil)
	if v, found := d.Get(key); found {
		return v
	}
	d.Set(key, fallback)
	return fallback
}

func (d *Dict) pop(args *Args) any {
	key := args.Need("key")
	fallback, hasFallback := args.Take("default")
	v, found := d.Get(key)
	if !found && hasFallback {
		return fallback
	}
	if !found {
		Raise("the dict has no %s", Repr(key))
	}
	d.Delete(key)
	return v
}
