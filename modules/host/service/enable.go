package service

import (
	"context"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// planEnabled plans `enabled`.
func (d *draft) planEnabled(ctx context.Context) error {
	switch {
	case d.Spec.Enabled == nil || d.unit.missing() || d.unit.masked():
		return nil
	case *d.Spec.Enabled:
		return d.planEnable(ctx)
	}
	return d.planDisable(ctx)
}

func (d *draft) planEnable(ctx context.Context) error {
	if d.unit.fileState == "enabled" {
		return nil
	}
	units, err := d.installedUnits(ctx, &d.unit, map[string]bool{})
	if err != nil {
		return err
	}
	if units == nil {
		d.plan.Reason = "it has nothing to enable"
		return nil
	}
	if !slices.ContainsFunc(units, func(u *unit) bool { return u.fileState != "enabled" }) {
		return nil
	}
	// Whether it is enabled cannot be seen behind a mask.
	if !d.unmasks {
		d.showChange("enabled", "false", "true")
	}
	d.addCall("enable")
	return nil
}

func (d *draft) planDisable(ctx context.Context) error {
	enabled, err := d.enabledUnits(ctx)
	if err != nil {
		return err
	}
	mayBeEnabledBehindMask := d.unmasks && d.unit.fileState != "generated"
	if len(enabled) == 0 && !mayBeEnabledBehindMask {
		return nil
	}
	if err := d.checkDisable(enabled); err != nil {
		return err
	}
	if len(enabled) > 0 {
		d.showChange("enabled", "true", "false")
	}
	// A link that lasts hides one that is only for this boot, so both kinds are removed.
	d.addCall("disable")
	d.addCall("disable", "--runtime")
	return nil
}

// enabledUnits lists the units that make the declared one count as enabled.
func (d *draft) enabledUnits(ctx context.Context) ([]*unit, error) {
	u := &d.unit
	if u.enabled() {
		return []*unit{u}, nil
	}
	isPlainlyOff := u.fileState == "disabled" || u.fileState == "static"
	if isPlainlyOff && !u.needsDaemonReload {
		return nil, nil
	}
	units, err := d.installedUnits(ctx, u, map[string]bool{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(units, func(u *unit) bool { return !u.enabled() }), nil
}

// checkDisable fails if `systemctl disable` would not last, or would take away the name that the resource uses.
func (d *draft) checkDisable(enabled []*unit) error {
	system := d.files.System
	for _, u := range enabled {
		if !u.isScript() && d.files.generatorEnables(u.id) && !tool.IsTrue(d.Spec.Masked) {
			return modules.Fail("enabled",
				"a generator enables %s at every boot; change what that reads, or declare `masked: true`", u.id)
		}
		if d.files.isUsers() && linkedUnits(system, everyUserDir)[u.id] {
			return modules.Fail("enabled", "%s is enabled for all users, in %s; declare `masked: true` in place of `enabled`", u.id, everyUserDir)
		}
	}
	isAlias := d.unit.id != d.name
	if !isAlias || d.Spec.Status != statusRunning {
		return nil
	}
	link, _ := hostfs.Lstat(system.Path(d.files.adminDir + "/" + d.name)) // Without a link here, there is no alias to lose.
	if link != nil {
		return modules.Fail("name", "%s is an alias that goes when the unit is disabled; name it %s", d.name, d.unit.id)
	}
	return nil
}

// installedUnits gives the units that `systemctl enable` makes links for: the unit itself or, if its [Install]
// section only names others in Also=, those. A static, generated or transient unit has none.
func (d *draft) installedUnits(ctx context.Context, u *unit, seen map[string]bool) ([]*unit, error) {
	if seen[u.id] || u.missing() || u.masked() || u.fileState == "generated" || u.fileState == "transient" {
		return nil, nil
	}
	seen[u.id] = true
	enables := *d.Spec.Enabled
	if u.isScript() && enables {
		return []*unit{u}, d.files.checkRunlevels(ctx, u.sourcePath)
	}
	file, err := d.fileOf(u)
	if err != nil {
		return nil, err
	}
	if file == nil || !tool.IsKnown(file.Node) {
		return []*unit{u}, nil
	}
	s, err := d.files.readSettings(ctx, u.id, file)
	if err != nil {
		return nil, err
	}
	if enables && isTemplate(u.id) && s.needsInstance() {
		return nil, modules.Fail("enabled",
			"%s is a template with no DefaultInstance=; enable an instance, as in %s", u.id, instanceOf(u.id, "main"))
	}
	if s.makesLinks() {
		return []*unit{u}, nil
	}
	return d.installedUnitsOfAll(ctx, s.also(u.id), seen)
}

func (d *draft) installedUnitsOfAll(ctx context.Context, names []string, seen map[string]bool) ([]*unit, error) {
	byName, err := d.systemd.read(ctx, names)
	if err != nil {
		return nil, err
	}
	var all []*unit
	for _, name := range names {
		if err := d.files.update(ctx, byName[name]); err != nil {
			return nil, err
		}
		units, err := d.installedUnits(ctx, byName[name], seen)
		if err != nil {
			return nil, err
		}
		all = append(all, units...)
	}
	return all, nil
}

// fileOf finds the file that defines a unit once the plan has lifted its mask, or nil.
func (d *draft) fileOf(u *unit) (*hostfs.Place, error) {
	if u == &d.unit && d.unmasks {
		return d.behindMask, nil
	}
	return d.files.find(u.id)
}
