package packages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// describe fills in the action, the changes and the effects.
func (p *planner) describe(d *draft) {
	after, own := map[string]Package{}, map[string]bool{}
	for _, name := range d.Spec.Name {
		own[p.inv.canonical(name)] = true
	}
	var others []modules.Change
	fresh := true
	for _, move := range d.Step.Moves {
		change := moveChange(move, p.inv.Packages[move.Name])
		if after[move.Name] = (Package{Version: move.To, Provides: move.Provides}); own[move.Name] {
			d.plan.Changes, fresh = append(d.plan.Changes, change), fresh && change.From == nil
		} else {
			change.Path, change.Object = "also "+move.Name, space+move.Name
			others = append(others, change)
		}
	}
	d.plan.Changes = append(d.plan.Changes, others...)
	p.describeHolds(d, after)
	for name, state := range after {
		d.plan.Effects = append(d.plan.Effects, modules.Effect{Key: space + name, Gone: state.Version == "", Value: modules.JSON(state)})
		if bare, arch, foreign := strings.Cut(name, ":"); foreign {
			d.plan.Effects = append(d.plan.Effects, modules.Effect{Key: foreignSpace + bare + " " + arch})
		}
	}
	slices.SortFunc(d.plan.Effects, func(a, b modules.Effect) int { return cmp.Compare(a.Key, b.Key) })
	switch {
	case d.plan.Changes == nil:
	case d.Spec.State.Absent():
		d.plan.Action = modules.Delete
	case fresh && d.Step.Moves != nil:
		d.plan.Action = modules.Create
	default:
		d.plan.Action = modules.Update
	}
}

func moveChange(move Move, have Package) modules.Change {
	change := modules.Change{Path: move.Name}
	switch {
	case have.Broken != "":
		change.From = new(fmt.Sprintf("%s (%s)", have.Version, have.Broken))
	case have.Residue && move.To == "":
		change.From = new("its configuration files")
	case have.present():
		change.From = &have.Version
	}
	if move.To != "" {
		change.To = &move.To
	}
	return change
}

func (p *planner) describeHolds(d *draft, after map[string]Package) {
	for _, name := range d.Spec.Name {
		name = p.inv.canonical(name)
		have := p.inv.Packages[name]
		state, moves := after[name]
		if !moves {
			state = have
		}
		if d.Spec.Hold == nil || !state.present() {
			continue
		}
		if state.Held = *d.Spec.Hold; state.Held != have.Held {
			d.plan.Changes = append(d.plan.Changes, modules.Changed(name+" hold", fmt.Sprint(have.Held), fmt.Sprint(state.Held)))
		} else if !moves || !state.Held { // a package that is changed loses its hold
			continue
		}
		if after[name] = state; state.Held {
			d.Step.Hold = append(d.Step.Hold, name)
		} else {
			d.Step.Release = append(d.Step.Release, name)
		}
	}
}
