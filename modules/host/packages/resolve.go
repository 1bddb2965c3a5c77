package packages

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// missingPackage is what a plan lacks if the index cannot serve it. A command that is still to run may yet bring that.
const missingPackage = "dependency:"

// resolve finds all that the targets of a group bring with them, and gives each resource its part.
func (p *planner) resolve(ctx context.Context, group []*draft) {
	if len(group) == 0 {
		return
	}
	operations, err := p.simulate(ctx, group)
	switch {
	case err == nil:
		p.attribute(group, operations)
	case len(group) == 1:
		group[0].failToResolve(err)
	default:
		p.resolveInTurn(ctx, group)
	}
}

// resolveInTurn simulates the resources one on top of the other, to find whose fault it is that they fail together.
func (p *planner) resolveInTurn(ctx context.Context, group []*draft) {
	var accepted []*draft
	var operations []Operation
	for _, d := range group {
		together, err := p.simulate(ctx, append(accepted, d))
		if err != nil {
			d.failToResolve(err)
			continue
		}
		accepted = append(accepted, d)
		operations = together
	}
	if len(accepted) > 0 {
		p.attribute(accepted, operations)
	}
}

func (d *draft) failToResolve(err error) {
	verb := "install"
	if d.Spec.State.Absent() {
		verb = "remove"
	}
	d.plan.Error = modules.AsFailure(fmt.Errorf("cannot %s %s: %w", verb, targetNames(d.Step.Targets), err))
	d.plan.Error.Field = "name"
}

// targetNames lists targets for a message. It leaves out the removals that were added to a list of installs.
func targetNames(targets []Target) string {
	var names []string
	for _, target := range targets {
		if target.Remove == targets[0].Remove {
			names = append(names, target.Name)
		}
	}
	return strings.Join(names, ", ")
}

// simulate lists what a group would do on top of the pending work, and fails if that goes against the files.
func (p *planner) simulate(ctx context.Context, group []*draft) ([]Operation, error) {
	request := Request{Options: group[0].options()}
	targeted := targetedBy(group)
	for _, d := range group {
		request.Targets = append(request.Targets, d.Step.Targets...)
	}
	for _, target := range p.pending {
		if !targeted[target.Name] {
			request.Targets = append(request.Targets, target)
		}
	}
	operations, err := p.manager.Simulate(ctx, p.env, request)
	if err != nil {
		failure := modules.AsFailure(err)
		failure.Missing = missingPackage
		return nil, failure
	}
	isPendingWork := func(op Operation) bool {
		return !targeted[op.Name] && op.result().hasSameVersions(p.inventory.Packages[op.Name])
	}
	operations = slices.DeleteFunc(operations, isPendingWork)
	unwanted := p.unwanted(operations, targeted)
	if unwanted != nil {
		return p.simulateWithout(ctx, group, unwanted)
	}
	if err := p.checkHolds(operations, targeted); err != nil {
		return nil, err
	}
	if err := p.checkDeclared(operations); err != nil {
		return nil, err
	}
	return operations, nil
}

// targetedBy gives the names that the resources of a group ask for.
func targetedBy(group []*draft) map[string]bool {
	targeted := map[string]bool{}
	for _, d := range group {
		for _, target := range d.Step.Targets {
			targeted[target.Name] = true
		}
	}
	return targeted
}

// unwanted lists, as removals, the packages that would come along although the files declare them absent.
func (p *planner) unwanted(operations []Operation, targeted map[string]bool) []Target {
	comesAlong := map[string]bool{}
	for _, op := range operations {
		comesAlong[op.Name] = !op.wasInstalled() && !op.removes() && !targeted[op.Name]
	}
	var removals []Target
	for _, declaration := range p.declared {
		name := p.inventory.canonical(strings.TrimPrefix(declaration.Key, keySpace))
		if declaration.Absent && comesAlong[name] {
			removals = append(removals, Target{Name: name, Remove: true})
		}
	}
	return removals
}

// simulateWithout tries again with some packages kept out. Each may be a mere recommendation, or one of several that
// would do. If that works, the removals stay among the targets, so that the apply keeps them out too.
func (p *planner) simulateWithout(ctx context.Context, group []*draft, unwanted []Target) ([]Operation, error) {
	original := make([][]Target, len(group))
	for i, d := range group {
		original[i] = d.Step.Targets
		if !d.Spec.State.Absent() {
			d.Step.Targets = slices.Concat(d.Step.Targets, unwanted)
		}
	}
	operations, err := p.simulate(ctx, group)
	if err == nil {
		return operations, nil
	}
	for i, d := range group {
		d.Step.Targets = original[i]
	}
	return nil, fmt.Errorf("it needs %s, which the files declare absent: %w", targetNames(unwanted), err)
}

// checkHolds fails if a held package would change as a side effect.
func (p *planner) checkHolds(operations []Operation, targeted map[string]bool) error {
	for _, op := range operations {
		if p.inventory.Packages[op.Name].Held && !targeted[op.Name] {
			return fmt.Errorf("that would change %s, which is held", op.Name)
		}
	}
	return nil
}

// checkDeclared fails if the operations would take away a package, or a version, that the files declare.
func (p *planner) checkDeclared(operations []Operation) error {
	byName := map[string]Operation{}
	newlyProvided := map[string]bool{}
	for _, op := range operations {
		byName[op.Name] = op
		if op.removes() {
			continue
		}
		for _, virtual := range op.Provides {
			newlyProvided[virtual] = true
		}
	}
	stays := func(name string) bool {
		op, changes := byName[name]
		return !changes || !op.removes()
	}
	for _, declaration := range p.declared {
		if declaration.Absent {
			continue
		}
		name, version, _ := strings.Cut(strings.TrimPrefix(declaration.Key, keySpace), "=")
		name = p.inventory.canonical(name)
		have := p.inventory.Packages[name]
		providers := p.providers[name]
		op, changes := byName[name]
		hasVersion := have.present() && hasAllowedVersion(p.manager, have, version)
		onlyProvided := !changes && !have.present() && providers != nil
		switch {
		case !stays(name):
			return fmt.Errorf("that would remove %s, which the files declare", name)
		case changes && hasVersion && !hasAllowedVersion(p.manager, op.result(), version):
			return fmt.Errorf("that would change %s to %s, and the files declare its version as %s", name, op.To, version)
		case onlyProvided && !newlyProvided[name] && !slices.ContainsFunc(providers, stays):
			return fmt.Errorf("that would remove %s, which provides %s, which the files declare", slices.Min(providers), name)
		}
	}
	return nil
}
