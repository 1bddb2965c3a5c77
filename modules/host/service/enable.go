package service

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// enablement plans `enabled`.
func (d *draft) enablement(ctx context.Context) error {
	switch {
	case d.Spec.Enabled == nil || d.missing() || d.masked():
		return nil
	case *d.Spec.Enabled:
		return d.enable(ctx)
	}
	return d.disable(ctx)
}

func (d *draft) enable(ctx context.Context) error {
	if d.fileState == "enabled" {
		return nil
	}
	units, err := d.switchedBy(ctx, &d.unit, map[string]bool{})
	switch {
	case err != nil:
		return err
	case units == nil:
		d.plan.Reason = "it has nothing to enable"
		return nil
	case !slices.ContainsFunc(units, func(u *unit) bool { return u.fileState != "enabled" }):
		return nil
	}
	if !d.unmasked { // what it is behind the mask cannot be seen
		d.change("enabled", "false", "true")
	}
	d.call("enable")
	return nil
}

func (d *draft) disable(ctx context.Context) error {
	units := []*unit{&d.unit}
	// Only one that is not enabled itself can stand for others.
	if !d.isEnabled() && (d.stale || d.fileState != "disabled" && d.fileState != "static") {
		var err error
		units, err = d.switchedBy(ctx, &d.unit, map[string]bool{})
		if err != nil {
			return err
		}
	}
	units = slices.DeleteFunc(units, func(u *unit) bool { return !u.isEnabled() })
	mayBeEnabled := d.unmasked && d.fileState != "generated"
	if len(units) == 0 && !mayBeEnabled {
		return nil
	}
	for _, u := range units {
		if !u.isScript() && generatorEnables(u.id) && !is(d.Spec.Masked, true) {
			return modules.Fail("enabled", "a generator enables %s at every boot; change what that reads, or declare `masked: true`", u.id)
		}
	}
	alias, _ := hostfs.Lstat(adminDir + "/" + d.name) // no link, no alias to lose
	if d.id != d.name && alias != nil && d.Spec.Status == "running" {
		return modules.Fail("name", "%s is an alias that goes when the unit is disabled; name it %s", d.name, d.id)
	}
	if len(units) > 0 {
		d.change("enabled", "true", "false")
	}
	// A link that lasts hides one that is only for this boot.
	d.call("disable")
	d.call("disable", "--runtime")
	return nil
}

// switchedBy gives the units whose state says whether a unit is enabled: itself or, if its [Install]
// section only names others in Also=, those. A static, generated or transient unit has none.
func (d *draft) switchedBy(ctx context.Context, u *unit, seen map[string]bool) ([]*unit, error) {
	if seen[u.id] || u.missing() || u.masked() || u.fileState == "generated" || u.fileState == "transient" {
		return nil, nil
	}
	seen[u.id] = true
	wantsEnabled := *d.Spec.Enabled
	if u.isScript() && wantsEnabled {
		return []*unit{u}, d.checkRunlevels(ctx, u.source)
	}
	file, err := d.fileOf(u)
	if err != nil || file == nil || !tool.IsKnown(file.Node) {
		return []*unit{u}, err
	}
	s, err := d.disk.settings(ctx, u.id, file)
	if err != nil {
		return nil, err
	}
	needsInstance := isTemplate(u.id) && s.last("DefaultInstance") == "" && slices.ContainsFunc(s.wanters(), func(name string) bool { return !strings.Contains(name, "@") })
	switch {
	case needsInstance && wantsEnabled:
		return nil, modules.Fail("enabled", "%s is a template with no DefaultInstance=; enable an instance, as in %s", u.id, strings.Replace(u.id, "@", "@main", 1))
	case s.hasLinks():
		return []*unit{u}, nil
	}
	return d.switchedByAll(ctx, s.also(u.id), seen)
}

func (d *draft) switchedByAll(ctx context.Context, names []string, seen map[string]bool) ([]*unit, error) {
	others, err := read(ctx, names)
	if err != nil {
		return nil, err
	}
	var all []*unit
	for _, name := range names {
		if err := d.disk.update(ctx, others[name]); err != nil {
			return nil, err
		}
		units, err := d.switchedBy(ctx, others[name], seen)
		if err != nil {
			return nil, err
		}
		all = append(all, units...)
	}
	return all, nil
}

// fileOf finds the file that defines a unit once the plan has lifted its mask, or nil.
func (d *draft) fileOf(u *unit) (*hostfs.Place, error) {
	if u == &d.unit && d.unmasked {
		return d.behindMask, nil
	}
	return d.disk.fragment(u.id)
}

var defaultStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?mi)^# Default-Start:.*[2-5]`) })

// checkRunlevels fails for an init script that does not say when it is to be started.
func (d *draft) checkRunlevels(ctx context.Context, script string) error {
	_, err := d.disk.Draft(&fileplan.Step{}, func(files *fileplan.Draft) error {
		text, err := tool.Settings(ctx, files, script)
		if err == nil && text != "" && !defaultStart().MatchString(text) {
			return modules.Fail("enabled", "%s cannot be enabled: its header has no `# Default-Start:` with a runlevel from 2 to 5", script)
		}
		return err
	})
	return err
}
