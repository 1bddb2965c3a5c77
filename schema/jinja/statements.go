package jinja

import (
	"errors"
	"slices"

	"github.com/trueup-dev/trueup/schema/jinja/filters"
	"github.com/trueup-dev/trueup/schema/jinja/syntax"
	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// rendering is the work on one template, with those that it loads.
type rendering struct {
	host    Host
	library filters.Library
	// variables is the empty scope that stands for the host's, and known holds those that it has given.
	variables *scope
	known     map[string]any

	out []byte
	at  place
	// depth is that of macros and templates within each other.
	depth int

	// metUnknown is set once a value is not known yet. guessing is set once that has kept something from
	// being done or decided, so that a fault from there on may be none.
	metUnknown, guessing bool
}

// place is a line of a template.
type place struct {
	name string
	line int
}

func newRendering(host Host) *rendering {
	return &rendering{host: host, library: filters.Library{Meter: host}, variables: &scope{}, known: map[string]any{}}
}

func (r *rendering) write(text string) {
	python.CheckBytes(float64(len(r.out) + len(text)))
	r.out = append(r.out, text...)
}

// capture gives what some work writes, in place of writing it.
func (r *rendering) capture(work func()) string {
	start := len(r.out)
	defer func() { r.out = r.out[:start] }()
	work()
	r.host.CountBytes(len(r.out) - start)
	return string(r.out[start:])
}

// nested does the work of a macro or of another template.
func (r *rendering) nested(work func()) {
	r.host.CountTurns(1)
	r.depth++
	defer func() { r.depth-- }()
	if r.depth > source.MaxNesting {
		python.Check(source.ErrTooDeep)
	}
	caller := r.at
	work()
	r.at = caller
}

// run runs statements, up to a `break` or a `continue`, which it gives.
func (r *rendering) run(body []syntax.Statement, s *scope) (jump *syntax.Jump) {
	for _, statement := range body {
		if text, ok := statement.Node.(*syntax.Text); ok {
			r.write(text.Text)
			continue
		}
		r.at = place{name: s.page.template.Name, line: statement.Line}
		err := python.Try(func() { jump = r.statement(statement.Node, s) })
		if err != nil {
			r.goOnAfter(err, statement.Node, s)
		}
		if jump != nil {
			return jump
		}
	}
	return nil
}

// goOnAfter raises the fault of a statement again, unless that comes of a value which is not known yet.
func (r *rendering) goOnAfter(err error, failed syntax.Node, s *scope) {
	if !r.guessing && !errors.Is(err, value.ErrUnknown) {
		python.Check(err)
	}
	r.guess()
	r.host.PassBy()
	set, isSet := failed.(*syntax.Set)
	if isSet {
		_ = python.Try(func() { r.assign(set.Target, value.Unknown{}, s) })
	}
}

func (r *rendering) guess() {
	r.metUnknown = true
	r.guessing = true
}

func (r *rendering) statement(node syntax.Node, s *scope) *syntax.Jump {
	switch n := node.(type) {
	case *syntax.Output:
		r.output(r.host.Part(r.evaluate(n.Value, s)))
	case *syntax.If:
		return r.choose(n, s)
	case *syntax.For:
		return r.loop(n, r.evaluate(n.Items, s), s, 0)
	case *syntax.Jump:
		return n
	case *syntax.Set:
		r.assign(n.Target, r.evaluate(n.Value, s), s)
	case *syntax.With:
		inner := s.child()
		for _, assignment := range n.Assignments {
			r.assign(assignment.Target, r.evaluate(assignment.Value, s), inner)
		}
		return r.run(n.Body, inner)
	case *syntax.Include:
		r.include(n, s)
	case *syntax.Import:
		r.importFrom(n, s)
	case *syntax.Extends:
		r.extend(n, s)
	case *syntax.Block:
		r.placeBlock(n, s)
	}
	return nil
}

// output writes nothing for null, as Ansible does.
func (r *rendering) output(v any) {
	if v != nil && !value.IsUnknown(v) {
		r.write(python.Str(v))
	}
}

func (r *rendering) choose(n *syntax.If, s *scope) *syntax.Jump {
	for i, branch := range n.Branches {
		var holds any = true
		if branch.Test != nil {
			r.at.line = branch.Line
			holds = r.evaluate(branch.Test, s)
		}
		if value.IsUnknown(holds) {
			r.guess()
			r.run(branch.Body, s)
			r.choose(&syntax.If{Branches: n.Branches[i+1:]}, s)
			return nil
		}
		if python.Truth(holds) {
			return r.run(branch.Body, s)
		}
	}
	return nil
}

// assign gives a value to a target, which is nil for `do`.
func (r *rendering) assign(target syntax.Expr, v any, s *scope) {
	switch target := target.(type) {
	case *syntax.Name:
		s.set(target.Name, v)
	case *syntax.Attribute:
		holder, isNamespace := r.evaluate(target.Object, s).(namespace)
		if !isNamespace {
			python.Raise("only the attribute of a namespace() can be set")
		}
		holder.set(target.Name, v)
	case *syntax.Tuple:
		if value.IsUnknown(v) {
			v = python.Tuple(slices.Repeat([]any{v}, len(target.Items)))
		}
		for i, item := range python.Unpack(v, len(target.Items)) {
			r.assign(target.Items[i], item, s)
		}
	}
}
