package jinja

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/jinja/filters"
	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/value"
)

// global gives a function that every template has, or nil.
func (r *rendering) global(name string) python.Func {
	switch name {
	case "range":
		return numbers
	case "dict":
		return func(args *python.Args) any { return dictOf(args) }
	case "namespace":
		return newNamespace
	case "cycler":
		return func(args *python.Args) any { return &cycler{items: args.Rest()} }
	case "joiner":
		return joiner
	case "undef":
		return func(args *python.Args) any {
			return &python.Undefined{Hint: python.Str(args.Next("hint", "a mandatory variable has not been given a value"))}
		}
	case "lookup":
		return r.lookup
	case "query", "q":
		return func(args *python.Args) any {
			args.Named("wantlist", true)
			return python.NewList(r.query(args)...)
		}
	case "now", "lipsum":
		return func(*python.Args) any {
			python.Check(filters.ErrUnsteady)
			return nil
		}
	}
	return nil
}

// numbers is range().
func numbers(args *python.Args) any {
	start := 0
	stop := python.Int(args.Need("stop"))
	if second, given := args.Take("stop"); given {
		start, stop = stop, python.Int(second)
	}
	step := python.Int(args.Next("step", 1))
	if step == 0 {
		python.Raise("the step cannot be zero")
	}
	count := math.Ceil((float64(stop) - float64(start)) / float64(step))
	python.CheckItems(count)
	items := make([]any, int(max(count, 0)))
	for i := range items {
		items[i] = start + i*step
	}
	return python.NewList(items...)
}

func dictOf(args *python.Args) *python.Dict {
	d := &python.Dict{}
	d.Update(args.Next("", &python.Dict{}))
	d.Update(args.RestNamed())
	return d
}

// namespace has attributes that a template can set from within a loop.
type namespace struct{ *scope }

func newNamespace(args *python.Args) any {
	n := namespace{&scope{}}
	for name, v := range python.Entries(dictOf(args)) {
		n.set(python.Text(name), v)
	}
	return n
}

type cycler struct {
	items []any
	next  int
}

func (c *cycler) Attribute(name string) (any, bool) {
	if len(c.items) == 0 {
		python.Raise("the cycler has no items")
	}
	switch name {
	case "current":
		return c.items[c.next], true
	case "next":
		return python.Func(func(*python.Args) any {
			item := c.items[c.next]
			c.next = (c.next + 1) % len(c.items)
			return item
		}), true
	case "reset":
		return python.Func(func(*python.Args) any {
			c.next = 0
			return nil
		}), true
	}
	return nil, false
}

// joiner makes a function that gives nothing at first, and then always a separator.
func joiner(args *python.Args) any {
	separator := args.Next("sep", ", ")
	var next any = ""
	return python.Func(func(*python.Args) any {
		text := next
		next = separator
		return text
	})
}

// lookup joins its results with commas if they are all text.
func (r *rendering) lookup(args *python.Args) any {
	wantsList := python.Truth(args.Named("wantlist", false))
	results := r.query(args)
	isNoText := func(v any) bool { return !value.Is[string](v) }
	switch {
	case wantsList, len(results) == 0 && results != nil:
		return python.NewList(results...)
	case results == nil:
		return nil
	case !slices.ContainsFunc(results, isNoText):
		return python.Join(results, ",")
	case len(results) == 1:
		return results[0]
	}
	return python.NewList(results...)
}

// query runs a lookup. It gives nil only for a failure that is to be ignored.
func (r *rendering) query(args *python.Args) []any {
	name := strings.TrimPrefix(python.Text(args.Need("name")), filters.Builtin)
	ignoresErrors := args.Named("errors", "strict") != "strict"
	terms := args.Rest()
	for _, term := range terms {
		python.Usable(term)
	}
	var results []any
	found := true
	err := python.Try(func() { results, found = r.runLookup(name, terms, args) })
	_, isUndefined := errors.AsType[*python.UndefinedError](err)
	switch {
	case !found:
		python.Raise("the lookup %s is not supported", name)
	case err != nil && ignoresErrors && !isUndefined && !errors.Is(err, value.ErrUnknown):
		args.Remainder()
		return nil
	}
	python.Check(err)
	return append([]any{}, results...)
}

func (r *rendering) runLookup(name string, terms []any, args *python.Args) (results []any, found bool) {
	switch name {
	case "list":
		return terms, true
	case "items":
		return filters.Flatten(terms, 1, false), true
	case "flattened", "community.general.flattened":
		return filters.Flatten(terms, -1, true), true
	case "dict":
		for _, term := range terms {
			results = append(results, python.Iterate(r.library.Filter("dict2items", term, &python.Args{}))...)
		}
		return results, true
	}
	return r.host.Lookup(name, terms, args)
}
