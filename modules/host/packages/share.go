package packages

import (
	"slices"
	"strings"
)

// sharing divides the moves of one simulation among the resources that caused them.
type sharing struct {
	*planner
	moves []Move
	taken []bool
	// answering holds the moves by each name that they answer to, and mentioning the removals by each name that they refer to.
	answering, mentioning map[string][]int
	// targeted holds the names that resources of the group ask for.
	targeted map[string]bool
}

// share gives each move to the first resource that brings it about. One that declares the package gets it
// too, in case the first is never applied; the engine reads it again after the first.
func (p *planner) share(group []*draft, moves []Move) {
	s := &sharing{p, moves, make([]bool, len(moves)), map[string][]int{}, map[string][]int{}, map[string]bool{}}
	for i, m := range moves {
		for _, name := range m.names() {
			s.answering[name] = append(s.answering[name], i)
		}
		for _, name := range slices.Concat(slices.Concat(m.Needs...), m.Excludes) {
			if m.removes() {
				s.mentioning[name] = append(s.mentioning[name], i)
			}
		}
	}
	for _, d := range group {
		for _, t := range d.Step.Targets {
			s.targeted[t.Name] = true
		}
	}
	for _, d := range group {
		s.takeTargets(d)
		for next := 0; next < len(d.Step.Moves); next++ {
			s.takeConsequences(d, d.Step.Moves[next])
		}
	}
	for i := range moves {
		s.take(group[0], []int{i}, nil)
	}
	for _, d := range group {
		slices.SortFunc(d.Step.Moves, func(a, b Move) int { return strings.Compare(a.Name, b.Name) })
	}
}

// take gives a resource those of the candidates that are free, and fit if there is a test.
func (s *sharing) take(d *draft, candidates []int, fits func(Move) bool) {
	for _, i := range candidates {
		if !s.taken[i] && (fits == nil || fits(s.moves[i])) {
			s.taken[i], d.Step.Moves = true, append(d.Step.Moves, s.moves[i])
		}
	}
}

func (s *sharing) takeTargets(d *draft) {
	for _, t := range d.Step.Targets {
		name, _, _ := strings.Cut(t.Name, ":")
		for _, i := range s.answering[name] {
			if s.moves[i].Name == t.Name && t.Remove == d.Spec.State.Absent() {
				s.taken[i], d.Step.Moves = true, append(d.Step.Moves, s.moves[i])
			}
		}
	}
	for _, t := range d.Step.Targets {
		if t.Version == "" && !t.Remove { // a virtual package
			s.take(d, s.answering[t.Name], Move.installs)
		}
	}
}

func (s *sharing) takeConsequences(d *draft, m Move) {
	for _, name := range m.names() {
		s.take(d, s.mentioning[name], nil)
	}
	if m.removes() {
		return
	}
	for _, name := range m.Excludes {
		s.take(d, s.answering[name], func(other Move) bool { return other.From != "" })
	}
	for _, choices := range m.Needs {
		met := slices.ContainsFunc(choices, func(name string) bool { return s.inv.Packages[name].present() || s.providers[name] != nil })
		for _, name := range choices {
			s.take(d, s.answering[name], func(other Move) bool {
				if other.removes() || met && other.From == "" {
					return false
				}
				// Without the later resource that asks for this one, the manager might choose another.
				d.plan.Provisional = d.plan.Provisional || s.targeted[other.Name] && other.Name != choices[0]
				return true
			})
		}
	}
}

func (m Move) installs() bool { return m.To != "" }
func (m Move) removes() bool  { return m.To == "" }

// names are those by which other packages refer to the one that moves.
func (m Move) names() []string {
	name, _, _ := strings.Cut(m.Name, ":")
	return append([]string{name}, m.Provides...)
}
