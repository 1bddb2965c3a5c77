package jinja

import (
	"strings"

	"github.com/trueup-dev/trueup/schema/jinja/syntax"
	"github.com/trueup-dev/trueup/schema/python"
)

// page is a template as it is being rendered.
type page struct {
	template *syntax.Template
	*layout
	// parent is the template that it extends. Its own text from the offset extendedAt on is dropped.
	parent     *syntax.Template
	extendedAt int
}

// layout is what a template shares with those that it extends.
type layout struct {
	// top holds what they set outside all blocks.
	top *scope
	// blocks holds the definitions of each name, the one that wins first.
	blocks map[string][]definition
}

type definition struct {
	block *syntax.Block
	page  *page
}

// template renders a template within a scope, which may be nil. It gives the scope of what that has set.
func (r *rendering) template(t *syntax.Template, outer *scope) *scope {
	shared := &layout{top: &scope{parent: outer}}
	for t != nil {
		p := &page{template: t, layout: shared}
		shared.top.page = p
		for name, block := range t.Blocks {
			if shared.blocks == nil {
				shared.blocks = map[string][]definition{}
			}
			shared.blocks[name] = append(shared.blocks[name], definition{block: block, page: p})
		}
		r.run(t.Body, shared.top)
		t = p.parent
		if t != nil {
			r.host.CountTurns(turnsOfAParent)
			r.out = r.out[:min(p.extendedAt, len(r.out))]
		}
	}
	return shared.top
}

// turnsOfAParent is so many that templates which extend each other soon reach the limit.
const turnsOfAParent = 1000

// load gives the first template that exists of one name or several, or nil.
func (r *rendering) load(name syntax.Expr, s *scope, mayBeMissing bool) *syntax.Template {
	given := r.evaluate(name, s)
	names, isList := python.Sequence(given)
	if !isList {
		names = []any{given}
	}
	for _, candidate := range names {
		t := r.host.Load(python.Text(candidate), s.page.template.Options)
		if t != nil {
			return t
		}
	}
	if !mayBeMissing {
		python.Raise("there is no template %s", python.Join(names, " or "))
	}
	return nil
}

func contextOf(s *scope, withContext bool) *scope {
	if withContext {
		return s
	}
	return nil
}

func (r *rendering) include(n *syntax.Include, s *scope) {
	t := r.load(n.Template, s, n.IgnoreMissing)
	if t != nil {
		r.nested(func() { r.template(t, contextOf(s, n.WithContext)) })
	}
}

// module is a template that has been imported.
type module struct{ top *scope }

func (m module) Attribute(name string) (any, bool) {
	if strings.HasPrefix(name, "_") {
		return nil, false
	}
	return m.top.Attribute(name)
}

func (r *rendering) importFrom(n *syntax.Import, s *scope) {
	t := r.load(n.Template, s, false)
	var imported module
	r.capture(func() { r.nested(func() { imported.top = r.template(t, contextOf(s, n.WithContext)) }) })
	if n.As != "" {
		s.set(n.As, imported)
	}
	for _, alias := range n.Names {
		v, found := imported.Attribute(alias.Name)
		if !found {
			v = &python.Undefined{Hint: t.Name + " does not define " + alias.Name}
		}
		s.set(alias.As, v)
	}
}

func (r *rendering) extend(n *syntax.Extends, s *scope) {
	if s.page.parent != nil {
		python.Raise("the template extends two others")
	}
	s.page.parent = r.load(n.Template, s, false)
	s.page.extendedAt = len(r.out)
}

// placeBlock renders a block where it is written, unless that is for a parent to do.
func (r *rendering) placeBlock(n *syntax.Block, s *scope) {
	p := s.page
	if p.parent != nil && !s.isInBlock() {
		return
	}
	definitions := p.blocks[n.Name]
	if definitions[0].block.Required {
		python.Raise("no template defines the required block %s", n.Name)
	}
	outer := p.top
	if n.Scoped {
		outer = s
	}
	r.block(definitions, outer)
}

// isInBlock reports whether a scope is within a block of its own page, which is what defines super.
func (s *scope) isInBlock() bool {
	for own := s.page; s != nil && s.page == own; s = s.parent {
		if s.own("super") != nil {
			return true
		}
	}
	return false
}

// block renders the first of the definitions of a block. The next is its super().
func (r *rendering) block(definitions []definition, outer *scope) {
	inner := &scope{parent: outer, page: definitions[0].page}
	inner.set("super", r.blockFunction(definitions[1:], outer))
	r.nested(func() { r.run(definitions[0].block.Body, inner) })
}

func (r *rendering) blockFunction(definitions []definition, outer *scope) any {
	if len(definitions) == 0 {
		return &python.Undefined{Hint: "there is no such block"}
	}
	return python.Func(func(*python.Args) any {
		return r.capture(func() { r.block(definitions, outer) })
	})
}

// self has a function for each block.
type self struct {
	*rendering
	*layout
}

func (s self) Attribute(name string) (any, bool) { return s.blockFunction(s.blocks[name], s.top), true }
