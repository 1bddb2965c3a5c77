package storage

import (
	"cmp"
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

// Group is the volume_group kind.
func Group(system *tool.System) modules.Kind {
	k := groupKind{system}
	return modules.Define(modules.Definition[groupSpec, step]{
		Info:   info("volume_group", "lvg"),
		Check:  checkGroup,
		Plan:   k.plan,
		Apply:  applier[groupSpec](system),
		Export: k.export,
	})
}

type groupKind struct{ system *tool.System }

type groupSpec struct {
	Name       string        `json:"name"`
	Devices    textlist.List `json:"devices,omitempty"`
	ExtentSize string        `json:"extent_size,omitempty"`
	Grow       bool          `json:"grow,omitzero"`
	Overwrite  textlist.List `json:"overwrite,omitempty"`
	Options    []string      `json:"options,omitempty"`
	State      modules.State `json:"state,omitempty"`
}

type groupItem = modules.Item[groupSpec, step]

// LVM's own defaults.
const (
	defaultExtent = 4 << 20
	metadataSize  = 1 << 20
)

// useKey is claimed by the one resource that fills a device.
func useKey(path string) string {
	return "contents:of " + strings.TrimPrefix(fstab.DeviceKey(path), "device:at ")
}

func checkGroup(it *groupItem) modules.Checked {
	s := &it.Spec
	c := newChecked(groupKey(s.Name), s.State, "lvm2")
	if s.ExtentSize != "" && tool.ParseSize(s.ExtentSize) == 0 {
		c.Refuse("extent_size", "%q is not a size such as 4M", s.ExtentSize)
	}
	for _, device := range s.Devices {
		if !path.IsAbs(device) || strings.Contains(device, ",") {
			c.Refuse("devices", "%q is not the path of one device, such as /dev/sdb", device)
		}
		if !c.Absent {
			c.Claims = lists.AppendNew(c.Claims, useKey(device))
			c.Prefers = append(c.Prefers, volumeDeviceKey(device))
		}
	}
	return c
}

// groupDraft is the plan of one group as it takes shape.
type groupDraft struct {
	*tool.Outline
	*groupItem
	inventory *inventory
	prober    *prober
}

func (k groupKind) plan(ctx context.Context, b modules.Batch[groupSpec, step]) []modules.Plan {
	view := k.system.View(b.Env)
	all := openInventory(ctx, view)
	devices := &prober{system: k.system, pending: b.Pending}
	return b.PlanEach(ctx, func(ctx context.Context, it *groupItem) (modules.Plan, error) {
		return view.Outline(it.Resource, func(o *tool.Outline) error {
			d := &groupDraft{Outline: o, groupItem: it, inventory: all, prober: devices}
			g, err := all.group(it.Spec.Name)
			switch {
			case err != nil:
				return err
			case it.Spec.State.Absent():
				return d.planRemoval(g)
			}
			return d.planPresent(ctx, g)
		})
	})
}

func (d *groupDraft) planRemoval(g *group) error {
	if g == nil {
		return nil
	}
	if len(g.Volumes) > 0 {
		return modules.Fail("state", "%s still has the volumes %s; declare those absent first", g.Name, strings.Join(lists.SortedKeys(g.Volumes), ", "))
	}
	d.Plan.Action = modules.Delete
	d.Show("name", g.Name, "")
	d.Step.run("lvm", "vgremove", g.Name)
	d.Leave(modules.Effect{Key: layoutKey(g.Name), Gone: true})
	return nil
}

func (d *groupDraft) planPresent(ctx context.Context, g *group) error {
	s := &d.Spec
	extent := tool.ParseSize(s.ExtentSize)
	command := []string{"lvm", "vgextend"}
	switch {
	case g == nil && s.Devices == nil:
		return modules.Fail("devices", "there is no group %s, and making one takes `devices`", s.Name)
	case g == nil:
		d.Plan.Action = modules.Create
		g = &group{Name: s.Name, Extent: cmp.Or(extent, defaultExtent)}
		command = append([]string{"lvm", "vgcreate", "--physicalextentsize", bytesArgument(g.Extent)}, s.Options...)
	case extent != 0 && extent != g.Extent:
		return modules.Fail("extent_size", "%s has extents of %s, which is fixed; declare that, or leave `extent_size` out", s.Name, tool.SizeText(g.Extent))
	case s.Grow:
		d.planGrowth(g)
	}
	var added []string
	for _, path := range s.Devices {
		if d.isMember(g, path) {
			continue
		}
		if err := d.planMember(ctx, g, path); err != nil || d.Plan.Action == modules.Deferred {
			return err
		}
		added = append(added, path)
	}
	if added != nil {
		d.Show("devices", "", strings.Join(added, ", "))
		d.Step.run(slices.Concat(command, []string{s.Name}, added)...)
	}
	if d.Plan.Changes != nil {
		d.Leave(g.effect())
	}
	return nil
}

func (d *groupDraft) planGrowth(g *group) {
	for i, m := range g.Members {
		gain := (m.DeviceSize - m.Start - m.Size) / g.Extent * g.Extent
		if gain > 0 {
			d.Show("size of "+m.Path, tool.SizeText(m.Size), tool.SizeText(m.Size+gain))
			d.Step.run("lvm", "pvresize", m.Path)
			g.Members[i].Size += gain
			g.addSpace(gain)
		}
	}
}

// isMember also knows a device by another of its paths.
func (d *groupDraft) isMember(g *group, path string) bool {
	wanted, wantedErr := d.System.Stat(path)
	return slices.ContainsFunc(g.Members, func(m member) bool {
		info, err := d.System.Stat(m.Path)
		isSame := err == nil && wantedErr == nil && os.SameFile(info, wanted)
		return m.Path == path || isSame
	})
}

// planMember makes a device ready for a group.
func (d *groupDraft) planMember(ctx context.Context, g *group, path string) error {
	found, err := d.prober.read(ctx, "devices", path)
	if err != nil {
		return err
	}
	if found.Holds == physicalVolume {
		err = d.requireFree(path)
	} else {
		err = d.Step.clear(d.Outline, "devices", path, found, d.Spec.Overwrite)
	}
	if err != nil {
		return err
	}
	if isBusy(d.System, path) {
		return inUse(d.Outline, path)
	}
	g.Members = append(g.Members, member{Path: path})
	g.addSpace(found.Size - metadataSize)
	d.Leave(deviceEffect(path, device{Size: found.Size, Holds: physicalVolume}))
	return nil
}

// requireFree fails unless LVM lists a physical volume as in no group. One that its filters hide may well be in one.
func (d *groupDraft) requireFree(path string) error {
	groups, err := d.inventory.live()
	if err != nil {
		return err
	}
	for name, g := range groups {
		if !d.isMember(g, path) {
			continue
		}
		effect, _ := d.Pending.Get(layoutKey(name))
		if name == "" || effect.Gone {
			return nil
		}
		return modules.Fail("devices", "%s belongs to the group %s; take it out with pvmove and vgreduce, or choose another", path, name)
	}
	return modules.Fail("devices", "%s is a physical volume that this host's LVM does not list, so it is left alone; see lvmdevices and vgimport", path)
}

// exportNames gives the names that an export asks for, or else all.
func exportNames(request modules.ExportRequest, all []string) []string {
	if len(request.Names) > 0 {
		return request.Names
	}
	return slices.DeleteFunc(all, func(name string) bool { return name == "" })
}

// groupsForExport takes a host without LVM to have no groups.
func groupsForExport(ctx context.Context, system *tool.System) (map[string]*group, error) {
	if !system.IsFile("/sbin/lvm") && !system.IsFile("/usr/sbin/lvm") {
		return nil, nil
	}
	return readGroups(ctx, system)
}

func (k groupKind) export(ctx context.Context, _ modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	groups, err := groupsForExport(ctx, k.system)
	if err != nil {
		return tool.ExportFailure(request, err)
	}
	return tool.ExportEach(request, exportNames(request, lists.SortedKeys(groups)), func(name string) (modules.Exported, error) {
		g := groups[name]
		if g == nil {
			return modules.Exported{Note: "there is no volume group " + name}, nil
		}
		s := groupSpec{Name: name, ExtentSize: tool.SizeText(g.Extent)}
		for _, m := range g.Members {
			// LVM lists one that is missing as "[unknown]".
			if path.IsAbs(m.Path) {
				s.Devices = append(s.Devices, m.Path)
			}
		}
		return modules.Exported{ID: name, Object: groupKey(name), Spec: modules.JSON(s)}, nil
	})
}
