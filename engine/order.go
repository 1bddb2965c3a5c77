package engine

import (
	"slices"

	"github.com/trueup-dev/trueup/modules"
)

// The edges here only order: they all point along the sequence, so they make no
// cycle, and a failure does not travel along them.

func order(first, second *node) {
	if last := len(second.preds) - 1; first != nil && first != second && (last < 0 || second.preds[last] != first) {
		second.preds, first.next = append(second.preds, first), append(first.next, second)
	}
}

// schedule adds every edge that the run waits on, and returns the gates that it made.
func (g *Graph) schedule(oneAtATime bool) []*node {
	var gates []*node
	scopes := map[string]*scope{}
	enter := func(name string, n *node, barrier bool) {
		if scopes[name] == nil {
			scopes[name] = &scope{name: name}
		}
		gates = scopes[name].enter(n, barrier, gates)
	}
	uses := &usage{Graph: g, expand: g.expander(), byKey: map[string]*access{}}
	for _, n := range g.sequence {
		for _, need := range n.needs {
			order(need.on, n)
		}
		if !n.selected {
			continue
		}
		if n.first == nil {
			uses.enter(n)
		}
		names := n.checked.Scopes
		if names == nil {
			names = []string{modules.Host}
		}
		for _, name := range names {
			// What a resource touches is as unknown as a command's effects while its name is.
			enter(name, n, name == n.checked.Barrier || n.Unlocated)
		}
		if g.prunes {
			enter(pruneScope, n, n.stray != nil)
		}
		if oneAtATime {
			enter("", n, true)
		}
	}
	uses.formGroups()
	return gates
}

// pruneScope holds what --prune removes behind all that is declared.
const pruneScope = "--prune"

// scope keeps resources from crossing its barriers.
type scope struct {
	name string
	gate *node
	// since holds the resources after the gate. They are all barriers, or none is.
	since    []*node
	barriers bool
}

func (s *scope) enter(n *node, barrier bool, gates []*node) []*node {
	joins := !barrier && !s.barriers
	if barrier && s.barriers {
		last := s.since[len(s.since)-1]
		joins = s.name == pruneScope || last.Kind == n.Kind && n.checked.Barrier != "" && last.checked.Barrier != "" && n.kind.Info().Batches
	}
	if !joins && len(s.since) > 0 {
		gate := &node{scope: s.name, position: n.position}
		order(s.gate, gate)
		for _, member := range s.since {
			order(member, gate)
		}
		s.gate, s.since, gates = gate, nil, append(gates, gate)
	}
	order(s.gate, n)
	s.since, s.barriers = append(s.since, n), barrier
	return gates
}

// usage orders the resources that touch one key, as a read-write lock would.
type usage struct {
	*Graph
	expand func(string) []string
	byKey  map[string]*access
}

type access struct {
	writer  *node
	readers []*node
	// members are those that write the key, or below it if one of them writes a tree there.
	members []*node
	tree    bool
}

// group is resources that write the same things, and so might undo each other.
type group struct {
	members []*node
	// waiting holds those that are ready while the group is being rehearsed.
	waiting         []*node
	running, passed bool
}

func (u *usage) enter(n *node) {
	c := &n.checked
	written := n.aliases
	if c.Object != "" {
		written = append([]string{c.Object}, written...)
	}
	if n.inode != "" {
		written = append(slices.Clip(written), n.inode)
	}
	for _, key := range written {
		for dir := range modules.Above(key) {
			a := u.byKey[dir]
			if a != nil && a.tree {
				a.members = append(a.members, n)
			}
			// The first to make a missing folder decides whether the others find it.
			u.touch(n, dir, c.Parents && u.missingDirs[dir] && (a == nil || a.writer == nil))
		}
		a := u.touch(n, key, true)
		a.members, a.tree = append(a.members, n), a.tree || c.Tree
	}
	for _, key := range c.Claims {
		u.touch(n, key, true)
	}
	for _, needed := range slices.Concat(c.Needs, c.Prefers, n.via) {
		keys := u.expand(needed)
		for _, key := range slices.AppendSeq(keys, modules.Above(keys[0])) {
			u.touch(n, key, false)
		}
	}
}

func (u *usage) touch(n *node, key string, writes bool) *access {
	a := u.byKey[key]
	if a == nil {
		if !writes && u.providers[key] == nil && !u.missingDirs[key] {
			return nil
		}
		a = &access{}
		u.byKey[key] = a
	}
	order(a.writer, n)
	if !writes {
		a.readers = append(a.readers, n)
		return a
	}
	for _, reader := range a.readers {
		order(reader, n)
	}
	a.writer, a.readers = n, nil
	return a
}

func (u *usage) formGroups() {
	var keys []string
	for key, a := range u.byKey {
		if a.members = slices.Compact(a.members); len(a.members) > 1 {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		g := &group{members: u.byKey[key].members}
		for _, n := range g.members {
			n.groups = append(n.groups, g)
		}
	}
}
