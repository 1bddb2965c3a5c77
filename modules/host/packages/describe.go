package packages

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// describe fills in the changes, the effects and the action. The resource's own packages are listed first.
func (p *planner) describe(d *draft) {
	own := map[string]bool{}
	for _, name := range d.Spec.Name {
		own[p.inventory.canonical(name)] = true
	}
	after := map[string]Package{}
	var sideEffects []modules.Change
	allNew := true
	for _, op := range d.Step.Operations {
		after[op.Name] = p.resultOf(op)
		change := describeOperation(op, p.inventory.Packages[op.Name])
		if own[op.Name] {
			d.plan.Changes = append(d.plan.Changes, change)
			allNew = allNew && change.From == nil
			continue
		}
		change.Path = "also " + op.Name
		change.Object = keySpace + op.Name
		sideEffects = append(sideEffects, change)
	}
	d.plan.Changes = append(d.plan.Changes, sideEffects...)
	if d.Spec.Hold != nil {
		for _, name := range d.Spec.Name {
			p.planHold(d, p.inventory.canonical(name), after)
		}
	}
	if d.Step.Hold != nil {
		if err := p.manager.CheckHold(p.env); err != nil {
			*d.plan = modules.Plan{Error: modules.AsFailure(err)}
			return
		}
	}
	if !d.Spec.State.Absent() {
		for _, name := range d.Spec.Name {
			p.planManual(d, p.inventory.canonical(name), after)
		}
	}
	d.plan.Effects = effectsOf(after)
	switch {
	case d.plan.Changes == nil:
	case d.Spec.State.Absent():
		d.plan.Action = modules.Delete
	case allNew && d.Step.Operations != nil:
		d.plan.Action = modules.Create
	default:
		d.plan.Action = modules.Update
	}
}

func describeOperation(op Operation, have Package) modules.Change {
	change := modules.Change{Path: op.Name}
	switch {
	case have.Broken != "":
		change.From = new(fmt.Sprintf("%s (%s)", have.Version, have.Broken))
	case have.ConfigOnly && op.removes():
		change.From = new("its configuration files")
	case have.present():
		change.From = new(strings.Join(have.Versions(), ", "))
	}
	if !op.removes() {
		change.To = new(strings.Join(op.result().Versions(), ", "))
	}
	return change
}

// planHold plans the declared hold of a package, and records it in after, which holds the packages that the plan changes.
func (p *planner) planHold(d *draft, name string, after map[string]Package) {
	have := p.inventory.Packages[name]
	state, changes := after[name]
	if !changes {
		state = have
	}
	if !state.present() {
		return
	}
	state.Held = *d.Spec.Hold
	differs := state.Held != have.Held
	// A package that is changed loses its hold, so that must be set again.
	mustRenew := changes && state.Held
	if !differs && !mustRenew {
		return
	}
	if differs {
		change := modules.Changed(name+" hold", strconv.FormatBool(have.Held), strconv.FormatBool(state.Held))
		d.plan.Changes = append(d.plan.Changes, change)
	}
	after[name] = state
	if state.Held {
		d.Step.Hold = append(d.Step.Hold, name)
	} else {
		d.Step.Unhold = append(d.Step.Unhold, name)
	}
}
