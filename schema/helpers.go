package schema

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"
)

// helper is a function that expressions call, with between least and most arguments.
type helper struct {
	least, most int
	call        func(e *evaluation, args []any) (any, error)
}

// helpers are the functions of ours. Those that start with _ are reached only
// through rewriting; keys, values and toPairs replace expr's own, whose order
// would differ from run to run.
func helpers() map[string]helper {
	unary := func(f func(e *evaluation, v any) (any, error)) helper {
		return helper{1, 1, func(e *evaluation, a []any) (any, error) { return f(e, native(a[0])) }}
	}
	leaves := func(leaf func(any) any) helper {
		return unary(func(e *evaluation, v any) (any, error) { return e.forceKnown(v, leaf) })
	}
	entries := func(entry func(key string, value any) any) helper {
		return unary(func(e *evaluation, v any) (any, error) { return e.entries(v, entry) })
	}
	condition := unary(func(_ *evaluation, v any) (any, error) { return holds(v) })
	return map[string]helper{
		"_name":   {2, 2, func(e *evaluation, a []any) (any, error) { return e.name(a[0].(string), a[1].(bool)) }},
		"_member": {4, 4, func(e *evaluation, a []any) (any, error) { return e.member(a[0], a[1], a[2].(bool), a[3].(string)) }},
		"_operator": {3, 3, func(e *evaluation, a []any) (any, error) {
			return e.operator(a[0].(string), native(a[1]), native(a[2]))
		}},
		"_turn":     unary(func(e *evaluation, v any) (any, error) { return v, e.exert(effort{turns: 1}) }),
		"_pairwise": unary(pairwise),
		"_made":     unary(func(_ *evaluation, v any) (any, error) { return v, nil }),
		"_part":     unary(func(e *evaluation, v any) (any, error) { return e.part(v), nil }),
		"version":   {3, 3, func(_ *evaluation, a []any) (any, error) { return versionIs(native(a[0]), a[1], native(a[2])) }},
		"_keep":     unary(func(_ *evaluation, v any) (any, error) { return v, nil }),
		"_text":     unary(func(_ *evaluation, v any) (any, error) { return text(v) }),
		"_list":     unary(func(_ *evaluation, v any) (any, error) { return asList(v) }),
		"_truth":    condition,
		"_plain":    leaves(typedAsText),
		"_numbers":  leaves(asNumber),
		"_json":     leaves(asJSON),
		"bool":      condition,
		"len":       unary(func(_ *evaluation, v any) (any, error) { return length(v) }),
		"keys":      unary(func(_ *evaluation, v any) (any, error) { return keysOf(v) }),
		"values":    entries(func(_ string, value any) any { return value }),
		"toPairs":   entries(func(key string, value any) any { return []any{key, value} }),
		"get":       {2, 2, func(e *evaluation, a []any) (any, error) { return e.member(a[0], a[1], true, "") }},
		"join":      {1, 2, func(e *evaluation, a []any) (any, error) { return e.join(a[0], append(a, "")[1]) }},
		"readFile":  unary(func(e *evaluation, v any) (any, error) { return e.readFile(v) }),
	}
}

// constantTime names the helpers whose effort does not grow with their result. Any other is charged for that,
// which also covers the work of the built-in function that the result goes to.
var constantTime = []string{"_name", "_member", "_keep", "_turn", "_part", "get"}

// pairwise charges for comparing each item of a list with every other.
func pairwise(e *evaluation, v any) (any, error) {
	list, _ := v.([]any) // anything else is refused by the function that it goes to
	return v, e.exert(effort{bytes: len(list) * len(list)})
}

var (
	helperOnce  sync.Once
	helperFuncs conf.FunctionsTable
)

func helperTable() conf.FunctionsTable {
	helperOnce.Do(func() {
		helperFuncs = conf.FunctionsTable{}
		for name, h := range helpers() {
			metered := !slices.Contains(constantTime, name)
			helperFuncs[name] = &builtin.Function{Name: name, Func: func(args ...any) (any, error) {
				if n := len(args) - 1; n < h.least || n > h.most {
					return nil, fmt.Errorf("wrong number of arguments to %s", name)
				}
				e := args[0].(*evaluation)
				result, err := h.call(e, slices.Clip(args[1:]))
				if err == nil && metered {
					err = e.handle(result)
				}
				return result, err
			}}
		}
	})
	return helperFuncs
}

// holds judges a condition. Null, which is what ?. gives for an undefined name, is false.
func holds(v any) (bool, error) {
	if v == nil {
		return false, nil
	}
	return truth(v)
}

func typedAsText(v any) any {
	if t, ok := v.(typed); ok {
		return string(t)
	}
	return v
}

func asNumber(v any) any {
	if n, ok := number(v); ok {
		return n
	}
	return typedAsText(v)
}

func asList(v any) ([]any, error) {
	switch v := native(v).(type) {
	case []any:
		return v, nil
	case unknown:
		return nil, errUnknown
	}
	return nil, fmt.Errorf("expected a list, not %s", describe(v))
}

func asMapping(v any) (collection, error) {
	if c, ok := asCollection(native(v)); ok {
		return c, nil
	}
	if v == (unknown{}) {
		return nil, errUnknown
	}
	return nil, fmt.Errorf("expected a mapping, not %s", describe(v))
}

func length(v any) (int, error) {
	if list, ok := native(v).([]any); ok {
		return len(list), nil
	}
	if c, ok := asCollection(native(v)); ok {
		return len(c.keys()), nil
	}
	s, err := text(v)
	return utf8.RuneCountInString(s), err
}

func keysOf(v any) (any, error) {
	c, err := asMapping(v)
	if err != nil {
		return nil, err
	}
	return native(c.keys()), nil
}

// entries makes a list from a mapping, in the mapping's own order.
func (e *evaluation) entries(v any, entry func(key string, value any) any) ([]any, error) {
	c, err := asMapping(v)
	if err != nil {
		return nil, err
	}
	list := []any{}
	for _, key := range c.keys() {
		value, _, err := c.get(e, key)
		if err != nil {
			return nil, err
		}
		list = append(list, entry(key, value))
	}
	return list, nil
}

func (e *evaluation) join(v, separator any) (string, error) {
	list, err := asList(v)
	if err != nil {
		return "", err
	}
	glue, err := text(separator)
	parts, size := make([]string, len(list)), 0
	for i := 0; i < len(list) && err == nil; i++ {
		parts[i], err = text(e.part(native(list[i])))
		if size += len(parts[i]) + len(glue); size > maxFileBytes {
			err = errValueTooLarge
		}
	}
	if err != nil {
		return "", err
	}
	return strings.Join(parts, glue), e.handle(list)
}

func (e *evaluation) readFile(name any) (string, error) {
	path, err := text(name)
	if err == nil {
		e.doc.noteRead(path)
		path, err = e.at.file.path(path)
	}
	if err != nil {
		return "", err
	}
	e.drawOn(origin{way: byReadFile, name: path})
	return e.doc.readText(path)
}
