package eval

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/expr-lang/expr/vm/runtime"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// Operator applies a comparison, `in` or +.
func (e *Evaluation) Operator(op string, a, b any) (any, error) {
	a = value.Native(a)
	b = value.Native(b)
	if value.IsUnknown(a) || value.IsUnknown(b) {
		return value.Unknown{}, nil
	}
	switch op {
	case "==", "!=":
		same, err := e.equal(a, b)
		if err == nil && !same {
			err = e.checkSpelling(a, b)
		}
		return same == (op == "=="), err
	case "in":
		return e.Contains(b, a)
	case "+":
		return e.plus(a, b)
	}
	if err := e.checkOrder(a, op, b); err != nil {
		return nil, err
	}
	order, err := compare(a, b)
	return value.Satisfies(order, op), err
}

// countStrings tells how many of two values are text that was written, or made, as text.
func countStrings(a, b any) int {
	count := 0
	if value.Is[string](a) {
		count++
	}
	if value.Is[string](b) {
		count++
	}
	return count
}

// asNumbers reads two values as numbers, if both can be.
func asNumbers(a, b any) (m, n any, ok bool) {
	m, okA := value.Number(a)
	n, okB := value.Number(b)
	return m, n, okA && okB
}

// equal compares as the user would: no is false, 1.0 is 1, 8 is "8", but 1.10 is not "1.1".
func (e *Evaluation) equal(a, b any) (bool, error) {
	if a == nil || b == nil {
		return a == nil && b == nil, nil
	}
	x, errA := value.Text(a)
	y, errB := value.Text(b)
	oneTyped := value.Is[value.Typed](a) != value.Is[value.Typed](b)
	switch {
	case errA != nil || errB != nil:
		return e.deeplyEqual(a, b)
	case value.Is[bool](a) || value.Is[bool](b):
		p, okA := value.BooleanWord(x)
		q, okB := value.BooleanWord(y)
		return okA && okB && p == q, nil
	case oneTyped && countStrings(a, b) == 0:
		return runtime.Equal(value.AsNumber(a), value.AsNumber(b)), nil
	}
	return x == y, nil
}

func (e *Evaluation) deeplyEqual(a, b any) (bool, error) {
	finished, err := e.Finished([]any{a, b}, value.AsText)
	if err != nil {
		return false, err
	}
	both := finished.([]any)
	return runtime.Equal(both[0], both[1]), nil
}

// Contains reports whether a list has an item, or a mapping a key.
func (e *Evaluation) Contains(haystack, needle any) (bool, error) {
	if haystack == nil || needle == nil {
		return false, nil
	}
	if m, ok := AsMapping(value.Native(haystack)); ok {
		return e.hasKey(m, needle)
	}
	items, err := value.List(haystack)
	if err != nil {
		return false, err
	}
	if err := e.exert(effort{bytes: source.ValueWeight * len(items)}); err != nil {
		return false, err
	}
	for _, item := range items {
		if value.IsUnknown(item) {
			return false, value.ErrUnknown
		}
		same, err := e.equal(needle, value.Native(item))
		if same || err != nil {
			return same, err
		}
	}
	return false, e.checkSpelling(needle, items...)
}

func (e *Evaluation) hasKey(m Mapping, needle any) (bool, error) {
	key, err := value.Text(needle)
	if err != nil {
		return false, err
	}
	if env, ok := m.(environment); ok {
		_, _, _ = env.Get(e, key) // so that the variable travels with the state
	}
	all := m.Keys()
	if slices.Contains(all, key) {
		return true, nil
	}
	if err := e.exert(effort{bytes: itemWeight * len(all)}); err != nil {
		return false, err
	}
	return false, e.checkKeySpelling(key, m)
}

// plus sums two numbers, and joins anything else as text. Text that only looks
// like a number (a quoted one, a variable of the environment) is ambiguous.
func (e *Evaluation) plus(a, b any) (any, error) {
	m, n, numeric := asNumbers(a, b)
	switch {
	case numeric && countStrings(a, b) == 0:
		return runtime.Add(m, n), nil
	case numeric && countStrings(a, b) == 1:
		return nil, fmt.Errorf("%s + %s could add or join; use int() or string()", value.Describe(a), value.Describe(b))
	}
	return e.join([]any{a, b}, "")
}

// ordersAsNumbers reports whether compare takes two values as numbers.
func ordersAsNumbers(a, b any) bool {
	_, _, numeric := asNumbers(a, b)
	return numeric && countStrings(a, b) < 2
}

func compare(a, b any) (int, error) {
	if ordersAsNumbers(a, b) {
		m, n, _ := asNumbers(a, b)
		return cmp.Compare(runtime.ToFloat64(m), runtime.ToFloat64(n)), nil
	}
	x, okA := value.AsText(a).(string)
	y, okB := value.AsText(b).(string)
	if !okA || !okB {
		return 0, fmt.Errorf("cannot order %s and %s", value.Describe(a), value.Describe(b))
	}
	return cmp.Compare(x, y), nil
}
