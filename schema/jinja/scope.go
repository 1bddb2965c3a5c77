package jinja

import (
	"github.com/trueup-dev/trueup/schema/python"
)

// scope holds the names that a template, a turn of a loop or a call has set.
type scope struct {
	parent   *scope
	bindings []binding
	// page is the template that it belongs to.
	page *page
}

type binding struct {
	name  string
	value any
}

func (s *scope) child() *scope { return &scope{parent: s, page: s.page} }

func (s *scope) own(name string) *binding {
	for i := range s.bindings {
		if s.bindings[i].name == name {
			return &s.bindings[i]
		}
	}
	return nil
}

func (s *scope) set(name string, v any) {
	known := s.own(name)
	if known != nil {
		known.value = v
		return
	}
	s.bindings = append(s.bindings, binding{name: name, value: v})
}

// Attribute makes the top scope of a template its module, and any other a namespace.
func (s *scope) Attribute(name string) (any, bool) {
	known := s.own(name)
	if known == nil {
		return nil, false
	}
	return known.value, true
}

// resolve looks a name up in a scope and those around it. Beyond them are the host's variables, unless
// the template was loaded without context, and last the functions that every template has.
func (r *rendering) resolve(name string, s *scope) any {
	outermost := s
	for ; s != nil; s = s.parent {
		known := s.own(name)
		if known != nil {
			return known.value
		}
		outermost = s
	}
	var v any = &python.Undefined{Hint: name + " is not defined, in a template that was loaded without `with context`"}
	if outermost == r.variables {
		v = r.variable(name)
	}
	if !python.IsUndefined(v) {
		return v
	}
	global := r.global(name)
	if global == nil {
		return v
	}
	return global
}

// variable asks the host once, so that a change to a list lasts for the rendering.
func (r *rendering) variable(name string) any {
	v, known := r.known[name]
	if !known {
		v = r.host.Variable(name)
		r.known[name] = v
	}
	return v
}
