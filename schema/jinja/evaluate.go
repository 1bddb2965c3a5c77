package jinja

import (
	"slices"

	"github.com/trueup-dev/trueup/schema/jinja/syntax"
	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/value"
)

// evaluate gives the value of an expression. Whatever is made from an unknown value is unknown.
func (r *rendering) evaluate(expr syntax.Expr, s *scope) any {
	v := r.valueOf(expr, s)
	if value.IsUnknown(v) {
		r.metUnknown = true
	}
	return v
}

func (r *rendering) evaluateAll(exprs []syntax.Expr, s *scope) []any {
	values := make([]any, len(exprs))
	for i, expr := range exprs {
		values[i] = r.evaluate(expr, s)
	}
	return values
}

func anyUnknown(values ...any) bool { return slices.ContainsFunc(values, value.IsUnknown) }

func (r *rendering) valueOf(expr syntax.Expr, s *scope) any {
	switch n := expr.(type) {
	case *syntax.Constant:
		return n.Value
	case *syntax.Name:
		if n.Name == "self" {
			return self{r, s.page.layout}
		}
		return r.resolve(n.Name, s)
	case *syntax.Attribute:
		return python.Attribute(r.evaluate(n.Object, s), n.Name)
	case *syntax.Item:
		return python.Item(r.evaluate(n.Object, s), r.evaluate(n.Key, s))
	case *syntax.Slice:
		return r.slice(n, s)
	case *syntax.List:
		return python.NewList(r.evaluateAll(n.Items, s)...)
	case *syntax.Tuple:
		return python.Tuple(r.evaluateAll(n.Items, s))
	case *syntax.Dict:
		return python.NewDict(r.evaluateAll(n.Entries, s)...)
	case *syntax.Filter:
		return r.filter(n, s)
	case *syntax.Call:
		return r.call(n, s)
	case *syntax.Unary:
		return unary(n.Operator, r.evaluate(n.Operand, s))
	case *syntax.Binary:
		return r.binary(n, s)
	case *syntax.Comparison:
		return r.comparison(n, s)
	case *syntax.Conditional:
		return r.conditional(n, s)
	case *syntax.Capture:
		return r.textOf(n.Body, s.child())
	}
	return r.macro(expr.(*syntax.Macro), s)
}

// textOf gives what some statements write. After an unknown value that may lack a part, and so is unknown too.
func (r *rendering) textOf(body []syntax.Statement, s *scope) any {
	text := r.capture(func() { r.run(body, s) })
	if r.metUnknown {
		return value.Unknown{}
	}
	return text
}

func (r *rendering) slice(n *syntax.Slice, s *scope) any {
	parts := r.evaluateAll([]syntax.Expr{n.Object, n.Start, n.Stop, n.Step}, s)
	if anyUnknown(parts...) {
		return value.Unknown{}
	}
	r.library.Count(parts[0])
	return python.Slice(parts[0], parts[1], parts[2], parts[3])
}

func unary(operator string, v any) any {
	switch {
	case value.IsUnknown(v):
		return v
	case operator == "not":
		return !python.Truth(v)
	}
	python.Float(v)
	return python.Arithmetic(map[string]int{"-": -1, "+": 1}[operator], "*", v)
}

func (r *rendering) binary(n *syntax.Binary, s *scope) any {
	left := r.evaluate(n.Left, s)
	isLogic := n.Operator == "and" || n.Operator == "or"
	switch {
	case isLogic && value.IsUnknown(left):
		return r.surveying(s, n.Right)
	case isLogic && python.Truth(left) == (n.Operator == "or"):
		return left
	case isLogic:
		return r.evaluate(n.Right, s)
	}
	right := r.evaluate(n.Right, s)
	var result any
	switch {
	case anyUnknown(left, right):
		return value.Unknown{}
	case n.Operator == "~":
		result = python.Join([]any{r.host.Part(left), r.host.Part(right)}, "")
	case value.Is[string](left):
		result = python.Arithmetic(r.host.Part(left), n.Operator, r.parts(right))
	default:
		result = python.Arithmetic(left, n.Operator, right)
	}
	r.library.Count(result)
	return result
}

// parts tells the host of a text, or of each in a sequence, that goes into a longer one.
func (r *rendering) parts(v any) any {
	items, isSequence := python.Sequence(v)
	switch {
	case v == "":
		return r.host.Part(v)
	case !isSequence || !slices.Contains(items, ""):
		return v
	}
	told := make(python.Tuple, len(items))
	for i, item := range items {
		told[i] = item
		if item == "" {
			told[i] = r.host.Part(item)
		}
	}
	if value.Is[*python.List](v) {
		return python.NewList(told...)
	}
	return told
}

// surveying evaluates the expressions among which an unknown value decides, only for what they use.
func (r *rendering) surveying(s *scope, exprs ...syntax.Expr) any {
	r.guess()
	for _, expr := range exprs {
		if expr != nil {
			_ = python.Try(func() { r.evaluate(expr, s) })
		}
	}
	return value.Unknown{}
}

func (r *rendering) comparison(n *syntax.Comparison, s *scope) any {
	left := r.evaluate(n.Operands[0], s)
	for i, operator := range n.Operators {
		right := r.evaluate(n.Operands[i+1], s)
		if anyUnknown(left, right) {
			return r.surveying(s, n.Operands[i+2:]...)
		}
		r.library.Count(right)
		if !python.Holds(left, operator, right) {
			return false
		}
		left = right
	}
	return true
}

func (r *rendering) conditional(n *syntax.Conditional, s *scope) any {
	holds := r.evaluate(n.Test, s)
	switch {
	case value.IsUnknown(holds):
		return r.surveying(s, n.Then, n.Else)
	case python.Truth(holds):
		return r.evaluate(n.Then, s)
	case n.Else == nil:
		return &python.Undefined{Hint: "the `if` is false, and has no `else`", Lenient: true}
	}
	return r.evaluate(n.Else, s)
}
