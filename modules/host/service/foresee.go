package service

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// The properties that name the units which start or stop when a unit starts, and those which stop when it stops.
var (
	onStart = []string{"Wants", "Requires", "BindsTo", "Upholds", "Conflicts", "ConflictedBy", "Triggers"}
	onStop  = []string{"RequiredBy", "BoundBy", "ConsistsOf"}
)

// usualExtent is the folders that a unit has by its name, whatever its file says.
func (l *layout) usualExtent(name string) *modules.Extent {
	stem, _, _ := strings.Cut(strings.TrimSuffix(name, path.Ext(name)), "@")
	extent := &modules.Extent{}
	for _, home := range l.folders {
		extent.Keys = append(extent.Keys, fileplan.Key(home+"/"+stem))
	}
	return extent
}

// foresee adds the folders that a unit's settings name, and the units that follow its change. Where it cannot read those, the usual extent holds.
func (k kind) foresee(ctx context.Context, b batch) []modules.Foresight {
	ctx, cancel := b.Limit(ctx, modules.ReadLimit)
	defer cancel()
	view := k.system.View(b.Env)
	managers, err := openManagers(ctx, view, b)
	if err != nil {
		return modules.Blind(len(b.Items), err)
	}
	all := make([]modules.Foresight, len(b.Items))
	for i, it := range b.Items {
		manager := managers[it.Spec.User]
		s, err := relations(ctx, manager, unitFiles{view, manager.layout}, it.Step.Unit)
		if err == nil {
			all[i].Affects = it.Step.extent(manager.layout, s)
		}
	}
	return all
}

// relations gives a unit's settings from its pending files, with the relations to others that systemd knows.
func relations(ctx context.Context, manager systemd, files unitFiles, name string) (settings, error) {
	s := settings{}
	file, err := files.find(name)
	if err == nil && file != nil && tool.IsKnown(file.Node) {
		s, err = files.readSettings(ctx, name, file)
	}
	if err != nil || manager.isDown {
		return s, err
	}
	properties := strings.Join(slices.Concat(onStart, onStop), ",")
	out, err := manager.systemctl(ctx, "show", "--property="+properties, "--", queryName(name))
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		s[key] = append(s[key], value)
	}
	return s, err
}

// extent is what the step may change of a unit with some settings.
func (st *step) extent(l *layout, s settings) *modules.Extent {
	makes := func(verbs ...string) bool {
		return slices.ContainsFunc(st.Calls, func(call []string) bool { return slices.Contains(verbs, call[0]) })
	}
	extent := &modules.Extent{Complete: true}
	var units []string
	if st.Starts || makes("stop") {
		extent = l.usualExtent(st.Unit)
		for setting, home := range l.folders {
			for _, folder := range s.words(setting) {
				extent.Keys = append(extent.Keys, fileplan.Key(path.Join(home, folder)))
			}
		}
	}
	if makes("start", "restart") {
		units = s.words(onStart...)
	}
	if makes("stop") {
		units = append(units, s.words(onStop...)...)
	}
	if makes("enable", "disable") {
		units = append(units, s.also(st.Unit)...)
		for _, target := range s.wantedBy() {
			extent.Keys = append(extent.Keys, fileplan.Key(l.adminDir+"/"+target+".wants/"+st.Unit))
		}
	}
	for _, unit := range units {
		extent.Keys = append(extent.Keys, l.key(unit))
	}
	return extent
}
