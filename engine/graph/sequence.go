package graph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// sorter finds the sequence: top to bottom, with each prerequisite pulled ahead of the first resource that needs it.
type sorter struct {
	*Graph
	// depth is, by Serial, unvisited, placed, or a node's place on the path from 1.
	depth []int
	path  []step
}

const (
	unvisited = 0
	placed    = -1
)

// step is a node on the current path, and the need that is being followed from it.
type step struct {
	from *Node
	need *Need
}

func (g *Graph) fixSequence() {
	s := &sorter{Graph: g, depth: make([]int, len(g.all))}
	g.Sequence = make([]*Node, 0, len(g.Nodes))
	for _, n := range slices.Concat(g.preferred, g.Nodes) {
		if s.depth[n.Serial] == unvisited {
			s.visit(n)
		}
	}
}

// visit places a node after its needs. If that runs into a cycle with a weak
// need in it, visit gives up and returns that need, for its holder to drop.
func (s *sorter) visit(n *Node) *Need {
	slices.SortStableFunc(n.Needs, func(a, b Need) int { return a.On.Serial - b.On.Serial })
	s.path = append(s.path, step{from: n})
	s.depth[n.Serial] = len(s.path)
	toDrop := s.followAll(n)
	s.path = s.path[:len(s.path)-1]
	n.Needs = slices.DeleteFunc(n.Needs, func(need Need) bool { return need.On == nil })
	if toDrop != nil {
		s.depth[n.Serial] = unvisited
		return toDrop
	}
	s.depth[n.Serial] = placed
	n.Order = len(s.Sequence)
	s.Sequence = append(s.Sequence, n)
	return nil
}

// followAll clears those of a node's needs that must go. It stops at one that is another node's to drop.
func (s *sorter) followAll(n *Node) *Need {
	here := len(s.path) - 1
	for i := range n.Needs {
		need := &n.Needs[i]
		s.path[here].need = need
		toDrop := s.follow(need)
		if toDrop == need {
			need.On = nil
		} else if toDrop != nil {
			return toDrop
		}
	}
	return nil
}

func (s *sorter) follow(next *Need) *Need {
	depth := s.depth[next.On.Serial]
	switch depth {
	case placed:
		return nil
	case unvisited:
		return s.visit(next.On)
	}
	cycle := s.path[depth-1:]
	for _, step := range slices.Backward(cycle) {
		if step.need.weak {
			return step.need
		}
	}
	s.reportCycle(cycle)
	return next
}

func (s *sorter) reportCycle(cycle []step) {
	const shown = 20
	var reasons []string
	for _, step := range cycle[:min(len(cycle), shown)] {
		reasons = append(reasons, step.reason())
	}
	if len(cycle) > shown {
		reasons = append(reasons, fmt.Sprintf("and %d more", len(cycle)-shown))
	}
	message := "dependency cycle: " + strings.Join(reasons, "; ")
	for _, step := range cycle {
		if step.need.Edge != nil {
			s.problems.Add(step.need.Edge.Problem(message))
			return
		}
	}
	s.problems.Add(cycle[0].from.Problem("", message))
}

var relationWords = map[schema.Relation]string{
	schema.Requires:   "requires",
	schema.Watch:      "watches",
	schema.UsesOutput: "uses an output of",
	schema.Before:     "is named in the `before` of",
	schema.Serial:     "is in a later wave than",
	schema.Notify:     "is notified by",
}

// reason says why a node comes after what it needs.
func (s step) reason() string {
	n, need := s.from, s.need
	switch {
	case need.Edge != nil:
		return fmt.Sprintf("%s %s %s", n.ID, relationWords[need.Edge.Relation], need.On.ID)
	case n.Checked.Absent && need.On.Checked.Absent:
		return fmt.Sprintf("%s removes %s, which %s uses", n.ID, modules.NameOf(need.Key), need.On.ID)
	}
	return fmt.Sprintf("%s needs %s from %s", n.ID, modules.NameOf(need.Key), need.On.ID)
}
