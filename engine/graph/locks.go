package graph

import (
	"slices"

	"github.com/trueup-dev/trueup/modules"
)

// Group is resources that write the same things, and so might undo each other.
type Group struct{ Members []*Node }

// locks orders the resources that touch one key, as a read-write lock would.
type locks struct {
	*Graph
	expand expander
	byKey  map[string]*lock
}

type lock struct {
	writer  *Node
	readers []*Node
	// members are those that write the key, or below it if one of them writes a tree there.
	members []*Node
	tree    bool
}

func newLocks(g *Graph) *locks {
	return &locks{Graph: g, expand: g.expander(), byKey: make(map[string]*lock, len(g.providers))}
}

// enter takes the next node of the sequence.
func (all *locks) enter(n *Node) {
	c := n.Checked
	if c.Object != "" {
		all.writeObject(n, c.Object)
	}
	for _, alias := range n.Aliases {
		all.writeObject(n, alias)
	}
	if n.Inode != "" {
		all.writeObject(n, n.Inode)
	}
	for _, key := range c.Claims {
		all.write(n, key)
	}
	for _, needed := range slices.Concat(c.Needs, c.Prefers, n.Via) {
		keys := all.expand(needed)
		for _, key := range slices.AppendSeq(keys, modules.Above(keys[0])) {
			all.read(n, key)
		}
	}
}

func (all *locks) writeObject(n *Node, key string) {
	for dir := range modules.Above(key) {
		above := all.byKey[dir]
		if above != nil && above.tree {
			above.members = append(above.members, n)
		}
		// The first to make a missing folder decides whether the others find it.
		unwritten := above == nil || above.writer == nil
		if n.Checked.Parents && all.missingDirs[dir] && unwritten {
			all.write(n, dir)
		} else {
			all.read(n, dir)
		}
	}
	l := all.write(n, key)
	l.members = append(l.members, n)
	l.tree = l.tree || n.Checked.Tree
}

func (all *locks) read(n *Node, key string) {
	l := all.byKey[key]
	if l == nil {
		mayBeWritten := all.Provides(key) || all.missingDirs[key]
		if !mayBeWritten {
			return
		}
		l = all.add(key)
	}
	order(l.writer, n)
	l.readers = append(l.readers, n)
}

func (all *locks) write(n *Node, key string) *lock {
	l := all.byKey[key]
	if l == nil {
		l = all.add(key)
	}
	order(l.writer, n)
	for _, reader := range l.readers {
		order(reader, n)
	}
	l.writer = n
	l.readers = nil
	return l
}

func (all *locks) add(key string) *lock {
	l := &lock{}
	all.byKey[key] = l
	return l
}

func (all *locks) formGroups() {
	var shared []string
	for key, l := range all.byKey {
		l.members = slices.Compact(l.members)
		if len(l.members) > 1 {
			shared = append(shared, key)
		}
	}
	slices.Sort(shared)
	for _, key := range shared {
		group := &Group{Members: all.byKey[key].members}
		for _, n := range group.Members {
			n.Groups = append(n.Groups, group)
		}
	}
}
