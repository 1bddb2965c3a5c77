package engine

import (
	"fmt"
	"slices"
	"strings"
)

// sorter finds the sequence: top to bottom, with each prerequisite pulled ahead of the first resource that needs it.
type sorter struct {
	*Graph
	// depth is, for each node, 0 before it is reached, its place on the path from 1, or placed.
	depth []int
	path  []step
}

const placed = -1

// step is a node on the current path, and the need that is being followed from it.
type step struct {
	from *node
	need *need
}

func (g *Graph) fixSequence() {
	s := &sorter{Graph: g, depth: make([]int, len(g.nodes))}
	g.sequence = make([]*node, 0, len(g.nodes))
	for _, n := range g.nodes {
		if s.depth[n.Index] == 0 {
			s.visit(n)
		}
	}
}

// visit places a node after its needs. If that runs into a cycle with a weak
// need in it, visit gives up and returns that need, for its holder to drop.
func (s *sorter) visit(n *node) *need {
	slices.SortStableFunc(n.needs, func(a, b need) int { return a.on.Index - b.on.Index })
	s.path = append(s.path, step{from: n})
	here := len(s.path)
	s.depth[n.Index] = here
	defer func() { s.path = s.path[:here-1] }()
	for i := range n.needs {
		need := &n.needs[i]
		if need.on == nil {
			continue
		}
		s.path[here-1].need = need
		yielding := s.follow(need)
		if yielding == need {
			need.on = nil
		} else if yielding != nil {
			s.depth[n.Index] = 0
			n.dropYielded()
			return yielding
		}
	}
	n.dropYielded()
	s.depth[n.Index], n.position = placed, len(s.sequence)
	s.sequence = append(s.sequence, n)
	return nil
}

func (n *node) dropYielded() {
	n.needs = slices.DeleteFunc(n.needs, func(need need) bool { return need.on == nil })
}

func (s *sorter) follow(next *need) *need {
	depth := s.depth[next.on.Index]
	switch depth {
	case placed:
		return nil
	case 0:
		return s.visit(next.on)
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
		reasons = append(reasons, step.need.reason(step.from))
	}
	if len(cycle) > shown {
		reasons = append(reasons, fmt.Sprintf("and %d more", len(cycle)-shown))
	}
	message := "dependency cycle: " + strings.Join(reasons, "; ")
	for _, step := range cycle {
		if step.need.edge != nil {
			s.problems.Add(step.need.edge.Problem(message))
			return
		}
	}
	s.problems.Add(cycle[0].from.Problem("", message))
}

// reason says why n comes after what it needs.
func (need *need) reason(n *node) string {
	switch {
	case need.edge == nil && n.checked.Absent && need.on.checked.Absent:
		return fmt.Sprintf("%s removes %s, which %s uses", n.ID, nameOf(need.key), need.on.ID)
	case need.edge == nil:
		return fmt.Sprintf("%s needs %s from %s", n.ID, nameOf(need.key), need.on.ID)
	}
	return fmt.Sprintf(map[string]string{
		"requires": "%s requires %s",
		"watch":    "%s watches %s",
		"output":   "%s uses an output of %s",
		"before":   "%s is named in the `before` of %s",
		"notify":   "%s is notified by %s",
	}[need.edge.Relation], n.ID, need.on.ID)
}
