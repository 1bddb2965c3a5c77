package jinja

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/jinja/filters"
	"github.com/trueup-dev/trueup/schema/jinja/syntax"
	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/value"
)

// arguments evaluates those of a call, and tells whether all are known.
func (r *rendering) arguments(written *syntax.Arguments, s *scope) (args *python.Args, known bool) {
	args = &python.Args{Positional: r.evaluateAll(written.Positional, s)}
	if written.Star != nil {
		args.Positional = append(args.Positional, python.Iterate(r.evaluate(written.Star, s))...)
	}
	known = !anyUnknown(args.Positional...)
	for _, keyword := range written.Keywords {
		v := r.evaluate(keyword.Value, s)
		known = known && !value.IsUnknown(v)
		args.Keywords = append(args.Keywords, python.Keyword{Name: keyword.Name, Value: v})
	}
	if written.StarStar != nil {
		for name, v := range python.Entries(python.RequireMapping(r.evaluate(written.StarStar, s))) {
			args.Keywords = append(args.Keywords, python.Keyword{Name: python.Text(name), Value: v})
		}
	}
	return args, known
}

func (r *rendering) filter(n *syntax.Filter, s *scope) (result any) {
	input := r.evaluate(n.Input, s)
	args, known := r.arguments(&n.Arguments, s)
	if !known || value.IsUnknown(input) {
		return value.Unknown{}
	}
	switch strings.TrimPrefix(n.Name, filters.Builtin) {
	case "join", "path_join":
		input = r.parts(input)
	case "format":
		args.Positional = python.Iterate(r.parts(python.Tuple(args.Positional)))
	}
	blame(n.Name, func() {
		switch {
		case n.IsTest:
			result = r.library.Test(n.Name, input, args)
		case r.library.Has(n.Name) || r.host.Function(n.Name) == nil:
			result = r.library.Filter(n.Name, input, args)
		default:
			args.Positional = slices.Insert(args.Positional, 0, input)
			result = python.Call(r.host.Function(n.Name), args)
		}
	})
	return result
}

// blame names the filter or the function whose work has failed, unless the fault is that of a variable.
func blame(name string, work func()) {
	err := python.Try(work)
	if err == nil {
		return
	}
	if _, isUndefined := errors.AsType[*python.UndefinedError](err); isUndefined {
		python.Check(err)
	}
	python.Check(fmt.Errorf("%s: %w", name, err))
}

// macro is one that a template has defined.
type macro struct {
	*syntax.Macro
	// home is the scope in which that was, and page the template.
	home *scope
	page *page
}

func (r *rendering) macro(n *syntax.Macro, s *scope) any {
	return &macro{Macro: n, home: s, page: s.page}
}

func (m *macro) Attribute(name string) (any, bool) { return m.Name, name == "name" }

// Callable marks it for the test of that name.
func (*macro) Callable() {}

func (r *rendering) call(n *syntax.Call, s *scope) (result any) {
	callee := r.evaluate(n.Callee, s)
	args, known := r.arguments(&n.Arguments, s)
	name := calledName(n.Callee)
	if python.IsUndefined(callee) && value.Is[*syntax.Name](n.Callee) && r.host.Function(name) != nil {
		callee = r.host.Function(name)
	}
	if loop, ok := callee.(*loopState); ok {
		callee = loop.recurse
	}
	if m, ok := callee.(*macro); ok {
		return r.callMacro(m, args)
	}
	if !known || value.IsUnknown(callee) {
		r.guess() // It might have changed a list.
		return value.Unknown{}
	}
	function, _ := python.Usable(callee).(python.Func)
	if function == nil {
		python.Raise("%s cannot be called", name)
	}
	for i, arg := range args.Positional {
		if name == "join" || name == "format" {
			args.Positional[i] = r.parts(arg)
		}
	}
	r.library.Count(args.Positional...)
	blame(name, func() { result = python.Call(function, args) })
	r.library.Count(result)
	return result
}

func calledName(callee syntax.Expr) string {
	switch n := callee.(type) {
	case *syntax.Name:
		return n.Name
	case *syntax.Attribute:
		return n.Name
	}
	return "the value"
}

func (r *rendering) callMacro(m *macro, args *python.Args) (text any) {
	inner := &scope{parent: m.home, page: m.page}
	var unset []syntax.Keyword
	for _, parameter := range m.Parameters {
		v, given := args.Take(parameter.Name)
		if !given {
			unset = append(unset, parameter)
			v = &python.Undefined{Hint: "the macro " + m.Name + " was not given its argument " + parameter.Name}
		}
		inner.set(parameter.Name, v)
	}
	caller := args.Named("caller", nil)
	if caller != nil {
		inner.set("caller", caller)
	}
	if m.TakesMore {
		inner.set("varargs", python.Tuple(args.Rest()))
	}
	if m.TakesMoreNamed {
		inner.set("kwargs", args.RestNamed())
	}
	blame(m.Name, args.RequireNoMore)
	r.nested(func() {
		for _, parameter := range unset {
			if parameter.Value != nil {
				inner.set(parameter.Name, r.evaluate(parameter.Value, inner))
			}
		}
		text = r.textOf(m.Body, inner)
	})
	return text
}
