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
	if len(group) > 0 {
		p.share(group, moves)
	}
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
		// A command that is still to run may yet bring what is lacking.
		failure := modules.AsFailure(err)
		failure.Missing = "dependency:"
		return nil, failure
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
