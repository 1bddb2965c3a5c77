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
		if err == nil && !same {
			err = e.checkSpelling(a, b)
		}
		return same == (op == "=="), err
	case "in":
		return e.contains(b, a)
	case "+":
		return e.plus(a, b)
	}
	if err := e.checkOrder(a, op, b); err != nil {
		return nil, err
	}
	order, err := compare(a, b)
	return satisfies(order, op), err
}

// satisfies reports whether an order, as cmp.Compare gives it, is what a comparison operator asks for.
func satisfies(order int, op string) bool {
	switch {
	case order < 0:
		return op == "<" || op == "<=" || op == "!="
	case order > 0:
		return op == ">" || op == ">=" || op == "!="
	}
	return op == "==" || op == "<=" || op == ">="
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
		keys := c.keys()
		if err != nil || slices.Contains(keys, key) {
			return err == nil, err
		}
		return false, cmp.Or(e.exert(effort{bytes: itemWeight * len(keys)}), e.checkKeySpelling(key, c))
	}
	list, err := asList(haystack)
	if err == nil {
		err = e.exert(effort{bytes: valueWeight * len(list)})
	}
	if err != nil {
		return false, err
	}
	for _, item := range list {
		if item == (unknown{}) {
			return false, errUnknown
		}
		if same, err := e.equal(needle, native(item)); same || err != nil {
			return same, err
		}
	}
	return false, e.checkSpelling(needle, list...)
}

// plus sums two numbers, and joins anything else as text. Text that only looks
// like a number (a quoted one, a variable of the environment) is ambiguous.
func (e *evaluation) plus(a, b any) (any, error) {
	m, okA := number(a)
	n, okB := number(b)
	if okA && okB && !is[string](a) && !is[string](b) {
		return runtime.Add(m, n), nil
	}
	if okA && okB && is[string](a) != is[string](b) {
		return nil, fmt.Errorf("%s + %s could add or join; use int() or string()", describe(a), describe(b))
	}
	return e.join([]any{a, b}, "")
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
