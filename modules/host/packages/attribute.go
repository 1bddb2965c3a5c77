package packages

import (
	"slices"
	"strings"
)

// attribution divides the operations of one simulation among the resources that cause them.
type attribution struct {
	*planner
	// byName holds the operations under each name that their package has or provides.
	byName map[string][]*attributed
	// removalsByRelation holds the removals under each name that their package needs or excludes.
	removalsByRelation map[string][]*attributed
	// targeted holds the names that resources of the group ask for.
	targeted map[string]bool
}

// attributed is an operation, and whether some resource has it yet.
type attributed struct {
	Operation
	taken bool
}

// attribute gives each operation to the first resource that brings it about. A later one that declares the package
// gets it too, in case the first is never applied; the engine reads it again after the first.
func (p *planner) attribute(group []*draft, operations []Operation) {
	a := &attribution{
		planner:            p,
		byName:             map[string][]*attributed{},
		removalsByRelation: map[string][]*attributed{},
		targeted:           targetedBy(group),
	}
	all := make([]attributed, len(operations))
	for i, op := range operations {
		all[i].Operation = op
		a.index(&all[i])
	}
	for _, d := range group {
		a.takeTargets(d)
		// The list grows as it is walked, since a consequence has consequences of its own.
		for next := 0; next < len(d.Step.Operations); next++ {
			a.takeConsequences(d, d.Step.Operations[next])
		}
	}
	// What no relation explains must still be shown.
	for i := range all {
		group[0].takeIfFree(&all[i])
	}
	for _, d := range group {
		slices.SortFunc(d.Step.Operations, func(a, b Operation) int { return strings.Compare(a.Name, b.Name) })
	}
}

func (a *attribution) index(op *attributed) {
	for _, name := range op.names() {
		a.byName[name] = append(a.byName[name], op)
	}
	if !op.removes() {
		return
	}
	for _, name := range append(slices.Concat(op.Needs...), op.Excludes...) {
		a.removalsByRelation[name] = append(a.removalsByRelation[name], op)
	}
}

func (d *draft) take(op *attributed) {
	op.taken = true
	d.Step.Operations = append(d.Step.Operations, op.Operation)
}

func (d *draft) takeIfFree(op *attributed) {
	if !op.taken {
		d.take(op)
	}
}

// takeTargets gives a resource the operations on what it declares, and on the providers of its virtual packages.
func (a *attribution) takeTargets(d *draft) {
	for _, target := range d.Step.Targets {
		isDeclared := target.Remove == d.Spec.State.Absent()
		for _, op := range a.byName[WithoutArch(target.Name)] {
			if isDeclared && op.Name == target.Name {
				d.take(op)
			}
		}
	}
	for _, target := range d.Step.Targets {
		isVirtual := target.Version == "" && !target.Remove
		for _, op := range a.byName[target.Name] {
			if isVirtual && !op.removes() {
				d.takeIfFree(op)
			}
		}
	}
}

// takeConsequences gives a resource the operations that one of its own makes necessary.
func (a *attribution) takeConsequences(d *draft, cause Operation) {
	for _, name := range cause.names() {
		for _, removal := range a.removalsByRelation[name] {
			d.takeIfFree(removal)
		}
	}
	if cause.removes() {
		return
	}
	for _, name := range cause.Excludes {
		for _, op := range a.byName[name] {
			if op.wasInstalled() {
				d.takeIfFree(op)
			}
		}
	}
	for _, alternatives := range cause.Needs {
		a.takeDependency(d, alternatives)
	}
}

// takeDependency gives a resource the operations that meet one need, for which any of the alternatives will do.
func (a *attribution) takeDependency(d *draft, alternatives []string) {
	alreadyMet := slices.ContainsFunc(alternatives, func(name string) bool {
		return a.inventory.Packages[name].present() || a.providers[name] != nil
	})
	for _, name := range alternatives {
		for _, op := range a.byName[name] {
			needless := alreadyMet && !op.wasInstalled()
			if op.taken || op.removes() || needless {
				continue
			}
			// Without the later resource that asks for this alternative, the manager might choose another.
			if a.targeted[op.Name] && op.Name != alternatives[0] {
				d.plan.Provisional = true
			}
			d.take(op)
		}
	}
}
