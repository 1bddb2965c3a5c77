package packages

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// resolve finds all that the targets of a group bring with them. It simulates
// them together, and only if that fails one on top of the other, to find whose fault it is.
func (p *planner) resolve(ctx context.Context, group []*draft) {
	if len(group) == 0 {
		return
	}
	moves, err := p.simulate(ctx, group)
	if err != nil && len(group) == 1 {
		group[0].refuse(err)
		return
	}
	if err != nil {
		var sound []*draft
		moves = nil
		for _, d := range group {
			if more, err := p.simulate(ctx, append(sound, d)); err != nil {
				d.refuse(err)
			} else {
				sound, moves = append(sound, d), more
			}
		}
		group = sound
	}
	share(group, moves)
}

func (d *draft) refuse(err error) {
	verb := "install"
	if d.Spec.State.Absent() {
		verb = "remove"
	}
	d.plan.Error = modules.AsFailure(fmt.Errorf("cannot %s %s: %w", verb, names(d.Step.Targets), err))
	d.plan.Error.Field = "name"
}

func names(targets []Target) string {
	var all []string
	for _, t := range targets {
		if t.Remove == targets[0].Remove {
			all = append(all, t.Name)
		}
	}
	return strings.Join(all, ", ")
}

// simulate lists what a group would do on top of the pending work, and fails if that goes against the files.
func (p *planner) simulate(ctx context.Context, group []*draft) ([]Move, error) {
	request := Request{Options: group[0].Spec.options()}
	named := map[string]bool{}
	for _, d := range group {
		for _, t := range d.Step.Targets {
			request.Targets, named[t.Name] = append(request.Targets, t), true
		}
	}
	for _, t := range p.pending {
		if !named[t.Name] {
			request.Targets = append(request.Targets, t)
		}
	}
	moves, err := p.Simulate(ctx, p.env, request)
	if err != nil {
		return nil, err
	}
	moves = slices.DeleteFunc(moves, func(m Move) bool { return !named[m.Name] && m.To == p.inv.Packages[m.Name].Version })
	// What is declared absent may be a mere recommendation, or one of several that would do.
	unwanted := p.unwanted(moves, named)
	if unwanted == nil {
		return moves, p.respect(moves, named)
	}
	before := make([][]Target, len(group))
	for i, d := range group {
		if before[i] = d.Step.Targets; !d.Spec.State.Absent() {
			d.Step.Targets = slices.Concat(d.Step.Targets, unwanted)
		}
	}
	if moves, err = p.simulate(ctx, group); err != nil {
		for i, d := range group {
			d.Step.Targets = before[i]
		}
		return nil, fmt.Errorf("it needs %s, which the files declare absent: %w", names(unwanted), err)
	}
	return moves, nil
}

// unwanted lists, as removals, the packages that moves would bring although the files declare them absent.
func (p *planner) unwanted(moves []Move, named map[string]bool) (targets []Target) {
	arriving := map[string]bool{}
	for _, m := range moves {
		arriving[m.Name] = m.From == "" && m.To != "" && !named[m.Name]
	}
	for _, d := range p.declared {
		if name := p.inv.canonical(strings.TrimPrefix(d.Key, space)); d.Absent && arriving[name] {
			targets = append(targets, Target{Name: name, Remove: true})
		}
	}
	return targets
}

// respect fails if moves would take away a package, or a version, that the files declare or apt holds.
func (p *planner) respect(moves []Move, named map[string]bool) error {
	byName, arriving := map[string]Move{}, map[string]bool{}
	for _, m := range moves {
		if byName[m.Name] = m; p.inv.Packages[m.Name].Held && !named[m.Name] {
			return fmt.Errorf("that would change %s, which is held", m.Name)
		}
		for _, virtual := range m.Provides {
			arriving[virtual] = arriving[virtual] || m.To != ""
		}
	}
	stays := func(name string) bool {
		m, moved := byName[name]
		return !moved || m.To != ""
	}
	for _, d := range p.declared {
		name, version, _ := strings.Cut(strings.TrimPrefix(d.Key, space), "=")
		name = p.inv.canonical(name)
		have, providers := p.inv.Packages[name], p.providers[name]
		switch m, moved := byName[name]; {
		case d.Absent:
		case !stays(name):
			return fmt.Errorf("that would remove %s, which the files declare", name)
		case moved && have.present() && p.matches(have.Version, version) && !p.matches(m.To, version):
			return fmt.Errorf("that would change %s to %s, and the files declare its version as %s", name, m.To, version)
		case !moved && !have.present() && providers != nil && !arriving[name] && !slices.ContainsFunc(providers, stays):
			return fmt.Errorf("that would remove %s, which provides %s, which the files declare", slices.Min(providers), name)
		}
	}
	return nil
}

// share gives each move to the first resource that brings it about. One that declares the package gets it
// too: it loses it again when it is read after the first, which it is if a barrier stands between them.
func share(group []*draft, moves []Move) {
	if len(group) == 0 {
		return
	}
	answering, mentioning := map[string][]int{}, map[string][]int{}
	for i, m := range moves {
		for _, name := range m.names() {
			answering[name] = append(answering[name], i)
		}
		if m.To == "" {
			for _, name := range slices.Concat(m.Needs, m.Excludes) {
				mentioning[name] = append(mentioning[name], i)
			}
		}
	}
	taken := make([]bool, len(moves))
	installs, removes := func(m Move) bool { return m.To != "" }, func(m Move) bool { return m.To == "" }
	for _, d := range group {
		take := func(candidates []int, fits func(Move) bool) {
			for _, i := range candidates {
				if !taken[i] && fits(moves[i]) {
					taken[i], d.Step.Moves = true, append(d.Step.Moves, moves[i])
				}
			}
		}
		for _, t := range d.Step.Targets {
			name, _, _ := strings.Cut(t.Name, ":")
			for _, i := range answering[name] {
				if moves[i].Name == t.Name && t.Remove == d.Spec.State.Absent() {
					taken[i], d.Step.Moves = true, append(d.Step.Moves, moves[i])
				}
			}
		}
		for _, t := range d.Step.Targets {
			if t.Version == "" && !t.Remove { // a virtual package
				take(answering[t.Name], installs)
			}
		}
		for next := 0; next < len(d.Step.Moves); next++ {
			m := d.Step.Moves[next]
			for _, name := range m.names() {
				take(mentioning[name], removes)
			}
			for i := 0; installs(m) && i < len(m.Needs); i++ {
				take(answering[m.Needs[i]], installs)
			}
			for i := 0; installs(m) && i < len(m.Excludes); i++ {
				take(answering[m.Excludes[i]], func(Move) bool { return true })
			}
		}
	}
	for i, m := range moves {
		if !taken[i] {
			group[0].Step.Moves = append(group[0].Step.Moves, m)
		}
	}
	for _, d := range group {
		slices.SortFunc(d.Step.Moves, func(a, b Move) int { return strings.Compare(a.Name, b.Name) })
	}
}

// names are those by which other packages refer to the one that moves.
func (m Move) names() []string {
	name, _, _ := strings.Cut(m.Name, ":")
	return append([]string{name}, m.Provides...)
}
