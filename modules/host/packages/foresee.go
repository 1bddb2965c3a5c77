package packages

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/diversion"
)

// foresee turns the contents of a batch's packages into pending effects.
func (k *kind) foresee(ctx context.Context, b batch) []modules.Foresight {
	ctx, cancel := b.Limit(ctx, modules.ApplyLimit)
	defer cancel()
	all, err := k.readContents(ctx, b)
	if err != nil {
		return modules.Blind(len(b.Items), err)
	}
	return all
}

func (k *kind) readContents(ctx context.Context, b batch) ([]modules.Foresight, error) {
	if !b.Sight.Downloads() {
		return nil, errors.New("--no-download is set")
	}
	manager, err := k.manager(ctx)
	if err != nil {
		return nil, err
	}
	env := b.Env
	env.Pending = env.Pending.Layer()
	var operations []Operation
	for _, it := range b.Items {
		operations = append(operations, it.Step.Operations...)
	}
	manager.Prefetch(ctx, env, operations)
	all := make([]modules.Foresight, len(b.Items))
	for i, it := range b.Items {
		contents, err := manager.Inspect(ctx, env, it.Spec.options(), it.Step.Operations)
		if err != nil {
			return nil, err
		}
		o := newOutlook(k.system, env)
		if err := o.read(ctx, it, contents); err != nil {
			return nil, err
		}
		o.spare(manager.SourcePaths())
		failure := k.rehearse(ctx, manager, env, it, o)
		all[i] = o.foresight()
		if failure != nil {
			all[i].Notice = "its install could not be simulated, so the plan has only read the packages: " + failure.Error()
		}
		env.Pending.Add(all[i].Effects)
	}
	return all, nil
}

// rehearse corrects an outlook by an install in the run's sandbox, if it has one.
func (k *kind) rehearse(ctx context.Context, manager Manager, env modules.Env, it *item, o *outlook) error {
	if env.Sandbox == nil {
		return nil
	}
	k.rehearsing.Lock()
	defer k.rehearsing.Unlock()
	if k.rehearsal == nil || k.rehearsal.box != env.Sandbox {
		k.rehearsal = newRehearsal(env.Sandbox)
	}
	return k.rehearsal.correct(ctx, manager, env, it, o)
}

// read fills an outlook in. What goes is read first, since another package may bring it back.
func (o *outlook) read(ctx context.Context, it *item, contents []Contents) error {
	diversions, err := diversion.Read(ctx, o.view)
	if err != nil {
		return err
	}
	contents = slices.Clone(contents)
	for i, op := range it.Step.Operations {
		contents[i] = diverted(contents[i], WithoutArch(op.Name), diversions)
	}
	purged := map[string]bool{}
	for _, target := range it.Step.Targets {
		purged[target.Name] = target.Purge
	}
	for i, op := range it.Step.Operations {
		if err := o.removeOld(&contents[i], purged[op.Name]); err != nil {
			return err
		}
	}
	for i, op := range it.Step.Operations {
		if err := o.ship(op, &contents[i]); err != nil {
			return err
		}
	}
	if err := o.readDeclarations(ctx); err != nil {
		return err
	}
	for _, c := range contents {
		o.readAccountCalls(ctx, c.Script.Calls)
	}
	o.resolveOwners(ctx, contents)
	if err := addHelpers(ctx, contents); err != nil {
		return err
	}
	for i, op := range it.Step.Operations {
		o.readScripts(op, &contents[i])
	}
	o.predictUnits(it.Step.Operations, contents)
	return nil
}

// diverted gives the contents of a package at the paths where dpkg keeps them.
func diverted(contents Contents, name string, diversions diversion.List) Contents {
	divert := func(paths []string) []string {
		moved := make([]string, len(paths))
		for i, path := range paths {
			moved[i] = diversions.Destination(path, name)
		}
		return moved
	}
	contents.Old = divert(contents.Old)
	contents.OldConfig = divert(contents.OldConfig)
	contents.Files = slices.Clone(contents.Files)
	for i, file := range contents.Files {
		contents.Files[i].Path = diversions.Destination(file.Path, name)
	}
	return contents
}

func (o *outlook) foresight() modules.Foresight {
	effects := o.effects
	for _, path := range slices.Sorted(maps.Keys(o.nodes)) {
		effects = append(effects, pathEffect(path, o.nodes[path]))
	}
	return modules.Foresight{Effects: effects, Affects: &o.extent}
}
