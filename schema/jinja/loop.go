package jinja

import (
	"github.com/trueup-dev/trueup/schema/jinja/syntax"
	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/value"
)

// loop runs a `for` over a value. Only a recursive one has a depth. It gives a jump of its `else`, which is for the loop around it.
func (r *rendering) loop(n *syntax.For, over any, s *scope, depth int) *syntax.Jump {
	if value.IsUnknown(over) {
		r.guess()
		r.run(n.Else, s.child())
		over = python.Tuple{over}
	}
	items := python.Iterate(over)
	r.host.CountTurns(len(items))
	if n.Filter != nil {
		items = r.chosen(n, items, s)
	}
	if len(items) == 0 {
		return r.run(n.Else, s.child())
	}
	state := &loopState{items: items, depth: depth}
	if n.Recursive {
		state.recurse = func(args *python.Args) any {
			inner := args.Need("iterable")
			return r.capture(func() { r.nested(func() { r.loop(n, inner, s, depth+1) }) })
		}
	}
	for i, item := range items {
		state.index = i
		turn := s.child()
		turn.bindings = append(make([]binding, 0, 3), binding{name: "loop", value: state})
		r.assign(n.Target, item, turn)
		jump := r.run(n.Body, turn)
		if jump != nil && jump.Breaks {
			break
		}
	}
	return nil
}

// chosen gives the items that the `if` of a loop keeps.
func (r *rendering) chosen(n *syntax.For, items []any, s *scope) []any {
	var kept []any
	trial := s.child()
	for _, item := range items {
		r.assign(n.Target, item, trial)
		holds := r.evaluate(n.Filter, trial)
		if value.IsUnknown(holds) {
			r.guess()
		}
		if value.IsUnknown(holds) || python.Truth(holds) {
			kept = append(kept, item)
		}
	}
	return kept
}

// loopState is `loop`.
type loopState struct {
	items        []any
	index, depth int
	// recurse is nil unless the loop is recursive.
	recurse python.Func
	// lastSeen holds the arguments of the last call of `changed`, or is nil.
	lastSeen any
}

func (l *loopState) Attribute(name string) (any, bool) {
	switch name {
	case "index":
		return l.index + 1, true
	case "index0":
		return l.index, true
	case "revindex":
		return len(l.items) - l.index, true
	case "revindex0":
		return len(l.items) - l.index - 1, true
	case "first":
		return l.index == 0, true
	case "last":
		return l.index == len(l.items)-1, true
	case "length":
		return len(l.items), true
	case "depth":
		return l.depth + 1, true
	case "depth0":
		return l.depth, true
	case "previtem":
		return l.itemAt(l.index - 1)
	case "nextitem":
		return l.itemAt(l.index + 1)
	case "cycle":
		return python.Func(l.cycle), true
	case "changed":
		return python.Func(l.changed), true
	}
	return nil, false
}

func (l *loopState) itemAt(i int) (any, bool) {
	if i < 0 || i >= len(l.items) {
		return nil, false
	}
	return l.items[i], true
}

func (l *loopState) cycle(args *python.Args) any {
	values := args.Rest()
	if len(values) == 0 {
		python.Raise("there are no values to cycle through")
	}
	return values[l.index%len(values)]
}

func (l *loopState) changed(args *python.Args) any {
	last := l.lastSeen
	l.lastSeen = python.Tuple(args.Rest())
	return !python.Equal(last, l.lastSeen)
}
