package packages

import (
	"context"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// readMarks notes which packages came only as dependencies.
func (inv *Inventory) readMarks(ctx context.Context, manager Manager, env modules.Env) error {
	names, err := manager.Automatic(ctx, env)
	if err != nil {
		return fmt.Errorf("cannot tell which packages came as dependencies: %w", err)
	}
	for _, name := range names {
		name = inv.canonical(name)
		have := inv.Packages[name]
		if have.isUnpacked() {
			have.Automatic = true
			inv.Packages[name] = have
		}
	}
	return nil
}

// isUnpacked reports whether the package's files are on the system, even if its installation did not finish.
func (p Package) isUnpacked() bool { return p.Version != "" && !p.ConfigOnly }

// resultOf is the package as an operation leaves it. A new one counts as a dependency until planManual finds it declared.
func (p *planner) resultOf(op Operation) Package {
	have := p.inventory.Packages[op.Name]
	result := op.result()
	result.Automatic = !op.removes() && (have.Automatic || !have.isUnpacked())
	return result
}

// planManual keeps autoremove from what serves a declared name, and records that in after, which holds the packages that the plan changes.
func (p *planner) planManual(d *draft, declared string, after map[string]Package) {
	stateOf := func(name string) Package {
		if state, changes := after[name]; changes {
			return state
		}
		return p.inventory.Packages[name]
	}
	serving := []string{declared}
	if !stateOf(declared).present() {
		serving = p.providersAfter(declared, after)
	}
	isManual := func(name string) bool { return !stateOf(name).Automatic }
	if len(serving) == 0 || slices.ContainsFunc(serving, isManual) {
		return
	}
	name := serving[0]
	state := stateOf(name)
	state.Automatic = false
	after[name] = state
	d.Step.Manual = append(d.Step.Manual, name)
	if p.inventory.Packages[name].Automatic {
		d.plan.Changes = append(d.plan.Changes, modules.Changed(name+" mark", "automatic", "manual"))
	}
}

// providersAfter lists, sorted, the packages that provide a virtual name once some have changed.
func (p *planner) providersAfter(virtual string, after map[string]Package) []string {
	var names []string
	for _, name := range p.providers[virtual] {
		if _, changes := after[name]; !changes {
			names = append(names, name)
		}
	}
	for name, state := range after {
		if state.present() && slices.Contains(state.Provides, virtual) {
			names = append(names, name)
		}
	}
	return tool.SortedSet(names)
}

// markManual serves the resources that have not failed, with one call. An install has marked its own package
// already, unless an earlier transaction of the batch had brought that.
func (a *applier) markManual(ctx context.Context, items []*item) {
	var names []string
	var served []*item
	for _, it := range items {
		if a.errs[it] == nil && it.Step.Manual != nil {
			names = append(names, it.Step.Manual...)
			served = append(served, it)
		}
	}
	if names == nil {
		return
	}
	err := a.markIfAutomatic(ctx, names)
	for _, it := range served {
		a.errs[it] = err
	}
}

func (a *applier) markIfAutomatic(ctx context.Context, names []string) error {
	automatic, err := a.manager.Automatic(ctx, a.env)
	if err != nil {
		return err
	}
	isMarked := map[string]bool{}
	for _, name := range automatic {
		isMarked[WithoutArch(name)] = true
	}
	names = slices.DeleteFunc(tool.SortedSet(names), func(name string) bool { return !isMarked[WithoutArch(name)] })
	if len(names) == 0 {
		return nil
	}
	return a.manager.MarkManual(ctx, a.env, names)
}
