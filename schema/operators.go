package schema

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/expr-lang/expr/vm/runtime"
)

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
