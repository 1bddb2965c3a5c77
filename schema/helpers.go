package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/vm/runtime"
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
		"_keep":    unary(func(_ *evaluation, v any) (any, error) { return v, nil }),
		"_text":    unary(func(_ *evaluation, v any) (any, error) { return text(v) }),
		"_list":    unary(func(_ *evaluation, v any) (any, error) { return asList(v) }),
		"_truth":   condition,
		"_plain":   leaves(typedAsText),
		"_numbers": leaves(asNumber),
		"_json":    leaves(asJSON),
		"bool":     condition,
		"len":      unary(func(_ *evaluation, v any) (any, error) { return length(v) }),
		"keys":     unary(func(_ *evaluation, v any) (any, error) { return keysOf(v) }),
		"values":   entries(func(_ string, value any) any { return value }),
		"toPairs":  entries(func(key string, value any) any { return []any{key, value} }),
		"get":      {2, 2, func(e *evaluation, a []any) (any, error) { return e.member(a[0], a[1], true, "") }},
		"join":     {1, 2, func(_ *evaluation, a []any) (any, error) { return join(a[0], append(a, "")[1]) }},
		"readFile": unary(func(e *evaluation, v any) (any, error) { return e.readFile(v) }),
	}
}

var (
	helperOnce  sync.Once
	helperFuncs conf.FunctionsTable
)

func helperTable() conf.FunctionsTable {
	helperOnce.Do(func() {
		helperFuncs = conf.FunctionsTable{}
		for name, h := range helpers() {
			helperFuncs[name] = &builtin.Function{Name: name, Func: func(args ...any) (any, error) {
				if n := len(args) - 1; n < h.least || n > h.most {
					return nil, fmt.Errorf("wrong number of arguments to %s", name)
				}
				return h.call(args[0].(*evaluation), slices.Clip(args[1:]))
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

func join(v, separator any) (string, error) {
	list, err := asList(v)
	if err != nil {
		return "", err
	}
	glue, err := text(separator)
	parts, size := make([]string, len(list)), 0
	for i := 0; i < len(list) && err == nil; i++ {
		parts[i], err = text(native(list[i]))
		if size += len(parts[i]) + len(glue); size > maxFileBytes {
			err = errValueTooLarge
		}
	}
	if err != nil {
		return "", err
	}
	return strings.Join(parts, glue), nil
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
	return e.doc.readText(path)
}

func (e *evaluation) operator(op string, a, b any) (any, error) {
	if a == (unknown{}) || b == (unknown{}) {
		return unknown{}, nil
	}
	switch op {
	case "==", "!=":
		same, err := e.equal(a, b)
		return same == (op == "=="), err
	case "in":
		return e.contains(b, a)
	case "+":
		return add(a, b)
	}
	order, err := compare(a, b)
	return order < 0 && op[0] == '<' || order > 0 && op[0] == '>' || order == 0 && len(op) == 2, err
}

// equal compares as the user would: no is false, 1.0 is 1, 8 is "8", but 1.10 is not "1.1".
func (e *evaluation) equal(a, b any) (bool, error) {
	x, errA := text(a)
	y, errB := text(b)
	switch {
	case a == nil || b == nil:
		return a == nil && b == nil, nil
	case errA != nil || errB != nil:
		both, err := e.forceKnown([]any{a, b}, typedAsText)
		if err != nil {
			return false, err
		}
		return runtime.Equal(both.([]any)[0], both.([]any)[1]), nil
	case is[bool](a) || is[bool](b):
		p, okA := booleanWord(x)
		q, okB := booleanWord(y)
		return okA && okB && p == q, nil
	case is[typed](a) != is[typed](b) && !is[string](a) && !is[string](b):
		return runtime.Equal(asNumber(a), asNumber(b)), nil
	}
	return x == y, nil
}

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

func (e *evaluation) contains(haystack, needle any) (bool, error) {
	if haystack == nil || needle == nil {
		return false, nil
	}
	if c, ok := asCollection(haystack); ok {
		key, err := text(needle)
		if env, ok := c.(environment); ok {
			_, _, _ = env.get(e, key) // so that it travels
		}
		return slices.Contains(c.keys(), key), err
	}
	list, err := asList(haystack)
	for _, item := range list {
		if item == (unknown{}) {
			return false, errUnknown
		}
		if same, err := e.equal(needle, native(item)); same || err != nil {
			return same, err
		}
	}
	return false, err
}

// add sums two numbers, and joins anything else as text. Text that only looks
// like a number (a quoted one, a variable of the environment) is ambiguous.
func add(a, b any) (any, error) {
	m, okA := number(a)
	n, okB := number(b)
	if okA && okB && !is[string](a) && !is[string](b) {
		return runtime.Add(m, n), nil
	}
	if okA && okB && is[string](a) != is[string](b) {
		return nil, fmt.Errorf("%s + %s could add or join; use int() or string()", describe(a), describe(b))
	}
	return join([]any{a, b}, "")
}

func compare(a, b any) (int, error) {
	m, okA := number(a)
	n, okB := number(b)
	if okA && okB && (!is[string](a) || !is[string](b)) {
		return cmp.Compare(runtime.ToFloat64(m), runtime.ToFloat64(n)), nil
	}
	x, okA := typedAsText(a).(string)
	y, okB := typedAsText(b).(string)
	if !okA || !okB {
		return 0, fmt.Errorf("cannot order %s and %s", describe(a), describe(b))
	}
	return cmp.Compare(x, y), nil
}
