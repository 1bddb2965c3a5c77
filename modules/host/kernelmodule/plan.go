package kernelmodule

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// draft is the plan of one module as it takes shape.
type draft struct {
	*tool.Outline
	*item
	reader *reader
	// name is canonical.
	name   string
	atBoot directives
	module loadedModule
	// isLoaded sees pending work, and isLoadPending is set if it rests on that.
	isLoaded, isLoadPending bool
	isBuiltIn               bool
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	return b.PlanEach(ctx, k.newReader(ctx, k.system.View(b.Env)).plan)
}

func (r *reader) plan(ctx context.Context, it *item) (modules.Plan, error) {
	return r.view.Outline(it.Resource, func(o *tool.Outline) error {
		if it.Secret {
			return modules.Fail("parameters", "every user can read a module's parameters, so they cannot hold a secret")
		}
		d := &draft{Outline: o, item: it, reader: r, name: canonical(it.Spec.Name)}
		if err := d.read(); err != nil {
			return err
		}
		if err := d.planLive(ctx); err != nil {
			return err
		}
		if it.Spec.State.Absent() {
			o.Plan.Action = modules.Delete
		}
		if it.Spec.persists() {
			return d.planFiles(ctx)
		}
		return nil
	})
}

func (d *draft) read() error {
	boot, err := d.reader.boot()
	if err != nil {
		return err
	}
	d.atBoot = boot[d.name]
	loaded, err := d.reader.loaded()
	if err != nil {
		return err
	}
	d.module, d.isLoaded = loaded[d.name]
	effect, isPending := d.Pending.Get(keySpace + d.name)
	if isPending {
		d.isLoadPending = !d.isLoaded && !effect.Gone
		d.isLoaded = !effect.Gone
	} else if !d.isLoaded {
		d.isBuiltIn, err = d.reader.isBuiltIn(d.name)
	}
	return err
}

func (d *draft) planLive(ctx context.Context) error {
	switch {
	case !d.Spec.isPresent() && d.isBuiltIn:
		d.Plan.Notice = d.name + " is built into this kernel, so it can be neither unloaded nor kept from loading"
	case !d.Spec.isPresent() && d.isLoaded && d.Spec.isLive():
		return d.planUnload()
	case !d.Spec.isPresent():
	case !d.isLoaded && !d.isBuiltIn:
		return d.planLoad(ctx)
	case d.Spec.isLive():
		return d.planParameters()
	}
	return nil
}

// planUnload leaves a pruned module loaded, since the state may only have listed one that the system had loaded itself.
func (d *draft) planUnload() error {
	if d.Pruned {
		return nil
	}
	d.Step.Unload = true
	d.Show("loaded", "true", "false")
	d.Leave(modules.Effect{Key: keySpace + d.name, Gone: true})
	return d.checkUnused()
}

func (d *draft) checkUnused() error {
	const remedy = "or set `live: false` to wait for the next boot"
	holders := slices.DeleteFunc(slices.Clone(d.module.holders), func(holder string) bool {
		effect, _ := d.Pending.Get(keySpace + holder)
		return effect.Gone
	})
	switch {
	case slices.Contains(holders, "[permanent]"):
		return modules.Fail("name", "%s can never be unloaded; reboot, %s", d.name, remedy)
	case len(holders) > 0:
		return modules.Fail("name", "%s is in use by %s; unload that first, %s", d.name, strings.Join(holders, ", "), remedy)
	case d.module.uses <= len(d.module.holders):
	case d.Pending.Empty():
		return modules.Fail("name", "%s is in use; stop what uses it first, %s", d.name, remedy)
	default:
		d.Plan.Provisional = true
		d.Plan.Reason = "it is in use now, so this fails unless earlier work ends that"
	}
	return nil
}

// planLoad also makes sure of a module that is only to be loaded at boot, where a missing one would fail a unit.
func (d *draft) planLoad(ctx context.Context) error {
	if !d.Spec.isLive() && d.atBoot.status() == "loaded" {
		return nil
	}
	available, err := d.reader.available()
	if err != nil {
		return err
	}
	needed, exists := available[d.name]
	if !exists {
		return d.missingModule(ctx)
	}
	if !d.Spec.isLive() {
		return nil
	}
	d.Show("loaded", "false", "true")
	for _, name := range append([]string{d.name}, needed...) {
		d.Leave(modules.Effect{Key: keySpace + name, Value: modules.JSON(true)})
	}
	return d.loadWithParameters()
}

func (d *draft) loadWithParameters() error {
	d.Step.Load = append([]string{d.name}, parameterWords(d.Spec.Parameters)...)
	if !d.Spec.persists() {
		d.Show("parameters", "", strings.Join(d.Step.Load[1:], " "))
	}
	file := d.atBoot.disabledBy()
	if file == optionsFile(d.name) && d.Spec.persists() {
		// That file is rewritten only once the module has loaded.
		d.Step.Load = slices.Insert(d.Step.Load, 0, "--ignore-install")
	} else if file != "" {
		return modules.Fail("name", "%s disables %s; remove that line", file, d.name)
	}
	return nil
}

func (d *draft) missingModule(ctx context.Context) error {
	target, err := aliasTarget(ctx, d.View, d.name)
	if err != nil {
		return err
	}
	if target != "" {
		return modules.Fail("name", "%s is an alias; declare the module %s", d.Spec.Name, target)
	}
	dir, err := modulesDir(d.System)
	if err != nil {
		return err
	}
	missing := modules.Lacks("name", keySpace+d.name, "the module "+d.name+" in "+dir)
	missing.Advise("check its name, and that the running kernel's modules are installed")
	return missing
}

// planParameters compares those that the kernel shows. The rest are given when the module is loaded.
func (d *draft) planParameters() error {
	if d.isLoadPending && len(d.Spec.Parameters) > 0 {
		d.Plan.Provisional = true
		return nil
	}
	var fixed []string
	d.Step.Set = map[string]string{}
	for _, name := range lists.SortedKeys(d.Spec.Parameters) {
		want := d.Spec.Parameters[name]
		path := d.parameterPath(name)
		live, isWritable, err := d.readParameter(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case isSameValue(live, want):
		case isWritable:
			d.Step.Set[path] = want
			d.Show("parameters."+name, live, want)
		case d.Spec.Reload && !d.isBuiltIn:
			d.Step.Unload = true
			d.Show("parameters."+name, live, want)
		default:
			fixed = append(fixed, name+" is "+live)
		}
	}
	if fixed != nil {
		d.Plan.Notice = strings.Join(fixed, " and ") + " until " + d.name + " is next loaded"
	}
	if !d.Step.Unload {
		return nil
	}
	d.Plan.Reason = "it is unloaded and loaded again"
	if err := d.checkUnused(); err != nil {
		return err
	}
	return d.loadWithParameters()
}

// parameterPath finds a parameter under either spelling.
func (d *draft) parameterPath(name string) string {
	dir := "/sys/module/" + d.name + "/parameters/"
	if d.System.IsFile(dir + name) {
		return dir + name
	}
	return dir + canonical(name)
}

// readParameter fails with fs.ErrNotExist for one that the kernel does not show.
func (d *draft) readParameter(path string) (value string, isWritable bool, err error) {
	info, err := d.System.Stat(path)
	if err != nil {
		return "", false, err
	}
	if info.Mode().Perm()&0o444 == 0 {
		return "", false, fs.ErrNotExist
	}
	data, err := d.System.ReadFile(path)
	return strings.TrimSpace(string(data)), info.Mode().Perm()&0o200 != 0, err
}
