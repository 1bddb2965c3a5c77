package graph

import (
	"slices"

	"github.com/trueup-dev/trueup/modules"
)

// The edges here only order: they all point along the sequence, so they make no
// cycle, and a failure does not travel along them.

func order(first, second *Node) {
	if first == nil || first == second {
		return
	}
	justAdded := len(second.Preds) > 0 && second.Preds[len(second.Preds)-1] == first
	if !justAdded {
		second.Preds = append(second.Preds, first)
		first.Next = append(first.Next, second)
	}
}

// These scopes only order. What is pending in one casts no doubt on what follows.
const (
	// serialScope holds every resource behind the one before.
	serialScope = ""
	// pruneScope holds what --prune removes behind all that is declared.
	pruneScope = "--prune"
	// haltScope holds every resource behind those that may halt the run, and those that verify it behind all above them.
	haltScope = "--halt"
)

// OnlyOrders reports whether a gate is none of a kind's scope.
func (n *Node) OnlyOrders() bool {
	return n.Scope == serialScope || n.Scope == pruneScope || n.Scope == haltScope || n.Scope == jointScope
}

// Schedule adds every edge that a run waits on, and returns the gates that it has made.
func (g *Graph) Schedule(oneAtATime bool) []*Node {
	firstGate := len(g.all)
	scopes := scopes{graph: g, byName: map[string]*scope{}}
	locks := newLocks(g)
	hostOnly := []string{modules.Host}
	mayHalt := slices.ContainsFunc(g.Sequence, func(n *Node) bool { return n.Checked.Halts || n.Checked.Verifies })
	for _, n := range g.Sequence {
		for _, need := range n.Needs {
			order(need.On, n)
		}
		if !n.Selected || n.Crossing != nil {
			continue
		}
		if n.Rerun == nil {
			locks.enter(n)
		}
		names := n.Checked.Scopes
		if names == nil {
			names = hostOnly
		}
		for _, name := range names {
			// What a resource touches is as unknown as a command's effects while its name is.
			scopes.enter(name, n, name == n.Checked.Barrier || n.Checked.Asks || n.NameUnknown)
		}
		if g.prunes {
			scopes.enter(pruneScope, n, n.Pruned)
		}
		if mayHalt {
			scopes.enter(haltScope, n, n.Checked.Halts || n.Checked.Verifies)
		}
		if oneAtATime {
			scopes.enter(serialScope, n, true)
		}
	}
	locks.formGroups()
	g.formJoints()
	return g.all[firstGate:]
}

type scopes struct {
	graph  *Graph
	byName map[string]*scope
}

// scope keeps resources from crossing its barriers.
type scope struct {
	gate *Node
	// since holds the resources after the gate. They are all barriers, or none is.
	since    []*Node
	barriers bool
}

func (all scopes) enter(name string, n *Node, barrier bool) {
	s := all.byName[name]
	if s == nil {
		s = &scope{}
		all.byName[name] = s
	}
	if len(s.since) > 0 && !s.admits(name, n, barrier) {
		gate := all.graph.register(&Node{Scope: name, Order: n.Order})
		order(s.gate, gate)
		for _, member := range s.since {
			order(member, gate)
		}
		s.gate = gate
		s.since = nil
	}
	order(s.gate, n)
	s.since = append(s.since, n)
	s.barriers = barrier
}

// admits reports whether a node may run beside those since the last gate.
func (s *scope) admits(name string, n *Node, barrier bool) bool {
	if barrier != s.barriers {
		return false
	}
	if !barrier || name == pruneScope {
		return true
	}
	last := s.since[len(s.since)-1]
	bothByKind := last.Checked.RunsPrograms() && n.Checked.RunsPrograms()
	return last.Kind == n.Kind && bothByKind && n.Module.Info().Batches
}
