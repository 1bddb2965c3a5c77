package storage

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// Volume is the logical_volume kind.
func Volume(system *tool.System) modules.Kind {
	k := volumeKind{system}
	return modules.Define(modules.Definition[volumeSpec, step]{
		Info:   info("logical_volume", "lvol"),
		Check:  checkVolume,
		Plan:   k.plan,
		Apply:  applier[volumeSpec](system),
		Export: k.export,
	})
}

type volumeKind struct{ system *tool.System }

type volumeSpec struct {
	Name     string        `json:"name"`
	Group    string        `json:"group"`
	Size     string        `json:"size,omitempty"`
	ThinPool bool          `json:"thin_pool,omitzero"`
	Pool     string        `json:"pool,omitempty"`
	Options  []string      `json:"options,omitempty"`
	State    modules.State `json:"state,omitempty"`
}

type volumeItem = modules.Item[volumeSpec, step]

func (s *volumeSpec) fullName() string { return s.Group + "/" + s.Name }
func (s *volumeSpec) path() string     { return "/dev/" + s.fullName() }

func volumeKey(fullName string) string { return "logical_volume:" + fullName }

// volumeDeviceKey is provided only by the volume at a path, and fstab.DeviceKey also by the file system on it.
func volumeDeviceKey(path string) string { return "volume-" + fstab.DeviceKey(path) }

var sharePattern = tool.Pattern(`^([1-9]\d?|100)%(VG|FREE)$`)

// share takes apart a size such as 50%VG. The percentage is 0 for any other size.
func (s *volumeSpec) share() (percent int64, of string) {
	parts := sharePattern().FindStringSubmatch(s.Size)
	if parts == nil {
		return 0, ""
	}
	percent, _ = strconv.ParseInt(parts[1], 10, 64) // The pattern admits only numbers.
	return percent, parts[2]
}

// bytesIn gives the declared size in whole extents.
func (s *volumeSpec) bytesIn(g *group) int64 {
	percent, of := s.share()
	switch of {
	case "VG":
		return g.Size / g.Extent * percent / 100 * g.Extent
	case "FREE":
		return g.Free / g.Extent * percent / 100 * g.Extent
	}
	return (tool.ParseSize(s.Size) + g.Extent - 1) / g.Extent * g.Extent
}

func checkVolume(it *volumeItem) modules.Checked {
	s := &it.Spec
	c := newChecked(volumeKey(s.fullName()), s.State, "lvm2")
	c.Needs = []string{groupKey(s.Group)}
	if s.Pool != "" {
		c.Needs = append(c.Needs, volumeKey(s.Group+"/"+s.Pool))
	}
	if c.Absent {
		return c
	}
	c.Provides = []string{volumeDeviceKey(s.path()), fstab.DeviceKey(s.path())}
	percent, of := s.share()
	// What takes the rest of a group must leave the others their space first.
	if of == "FREE" {
		c.Prefers = append(c.Prefers, "lvm:the fixed sizes in "+s.Group)
	} else if s.Pool == "" {
		c.Provides = append(c.Provides, "lvm:the fixed sizes in "+s.Group)
	}
	isSize := tool.ParseSize(s.Size) >= 1<<20
	switch {
	case s.Size != "" && percent == 0 && !isSize:
		c.Refuse("size", "%q is not a size of at least 1M, such as 512M, 10G, 50%%VG or 100%%FREE", s.Size)
	case percent != 0 && s.Pool != "":
		c.Refuse("size", "a thin volume takes no share of the group; give it a size such as 10G")
	}
	return c
}

// volumeDraft is the plan of one volume as it takes shape.
type volumeDraft struct {
	*tool.Outline
	*volumeItem
	group  *group
	prober *prober
}

func (k volumeKind) plan(ctx context.Context, b modules.Batch[volumeSpec, step]) []modules.Plan {
	view := k.system.View(b.Env)
	all := openInventory(ctx, view)
	devices := &prober{system: k.system, pending: b.Pending}
	return b.PlanEach(ctx, func(ctx context.Context, it *volumeItem) (modules.Plan, error) {
		return view.Outline(it.Resource, func(o *tool.Outline) error {
			g, err := all.group(it.Spec.Group)
			if err != nil {
				return err
			}
			d := &volumeDraft{Outline: o, volumeItem: it, group: g, prober: devices}
			err = d.decide(ctx)
			if o.Plan.Changes != nil {
				o.Leave(g.effect())
			}
			return err
		})
	})
}

func (d *volumeDraft) decide(ctx context.Context) error {
	s := &d.Spec
	if d.group == nil && s.State.Absent() {
		return nil
	}
	if d.group == nil {
		return modules.Lacks("group", groupKey(s.Group), "the volume group "+s.Group)
	}
	live, exists := d.group.Volumes[s.Name]
	switch {
	case s.State.Absent() && exists:
		return d.planRemoval(live)
	case s.State.Absent():
		return nil
	case !exists:
		return d.planCreation()
	case s.ThinPool && !live.isPool():
		return modules.Fail("thin_pool", "%s is there and is no thin pool, so it is left alone; choose another name", s.fullName())
	case s.Pool != "" && s.Pool != live.Pool:
		return modules.Fail("pool", "%s is there and is not in the pool %s, so it is left alone; choose another name", s.fullName(), s.Pool)
	}
	if live.needsActivation() {
		d.Show("active", "false", "true")
		d.Step.run("lvm", "lvchange", "--activate", "y", s.fullName())
	}
	return d.planGrowth(ctx, live)
}

func (d *volumeDraft) planRemoval(live volume) error {
	s := &d.Spec
	for _, name := range lists.SortedKeys(d.group.Volumes) {
		other := d.group.Volumes[name]
		if other.Pool == s.Name || other.Origin == s.Name {
			return modules.Fail("state", "the volume %s depends on %s; declare it absent first", name, s.fullName())
		}
	}
	if live.isOpen() && !live.isPool() {
		return inUse(d.Outline, s.path())
	}
	d.Plan.Action = modules.Delete
	d.Show("size", tool.SizeText(live.Size), "")
	d.Step.run("lvm", "lvremove", "--yes", s.fullName())
	delete(d.group.Volumes, s.Name)
	if !live.isThin() {
		d.group.Free += live.Size
	}
	d.Leave(modules.Effect{Key: fstab.DeviceKey(s.path()), Gone: true})
	return nil
}

// take counts some bytes as no longer free.
func (d *volumeDraft) take(bytes int64) error {
	switch {
	case bytes == 0:
		return modules.Fail("size", "%s of the group %s is less than one extent; add a device to it", d.Spec.Size, d.group.Name)
	case bytes > d.group.Free:
		return modules.Fail("size", "it needs %s more, and the group %s has %s free; add a device to it, or declare less", tool.SizeText(bytes), d.group.Name, tool.SizeText(d.group.Free))
	}
	d.group.Free -= bytes
	return nil
}

func (d *volumeDraft) planCreation() error {
	s := &d.Spec
	made := volume{Name: s.Name, Size: s.bytesIn(d.group), Pool: s.Pool}
	percent, _ := s.share()
	extent := []string{"--size", bytesArgument(made.Size)}
	switch {
	case s.Size == "":
		return modules.Fail("size", "there is no volume %s, and making one takes a `size`", s.fullName())
	case s.Pool != "" && !d.group.Volumes[s.Pool].isPool():
		return modules.Lacks("pool", volumeKey(s.Group+"/"+s.Pool), "the thin pool "+s.Pool)
	case s.Pool != "":
		made.Attributes = "V"
		extent = []string{"--thinpool", s.Pool, "--virtualsize", bytesArgument(made.Size)}
	case percent != 0:
		extent = []string{"--extents", s.Size}
	}
	if s.Pool == "" {
		if err := d.take(made.Size); err != nil {
			return err
		}
	}
	if s.ThinPool {
		made.Attributes = "t"
		extent = append(extent, "--type", "thin-pool")
	}
	d.Plan.Action = modules.Create
	d.Show("size", "", s.Size)
	d.Show("pool", "", s.Pool)
	// --yes wipes the signatures that a removed volume has left in the free extents.
	d.Step.run(slices.Concat([]string{"lvm", "lvcreate", "--yes", "--name", s.Name}, extent, s.Options, []string{s.Group})...)
	d.group.Volumes[s.Name] = made
	d.Leave(deviceEffect(s.path(), device{Size: made.Size, IsNew: true}))
	return nil
}

func (d *volumeDraft) planGrowth(ctx context.Context, live volume) error {
	s := &d.Spec
	percent, of := s.share()
	// A pool's share also pays for its metadata, so its own size never reaches that.
	isPoolsShare := percent != 0 && live.isPool()
	if s.Size == "" || of == "FREE" || isPoolsShare {
		return nil
	}
	wanted := s.bytesIn(d.group)
	if wanted < live.Size && percent == 0 {
		d.Plan.Notice = "it has " + tool.SizeText(live.Size) + ", which is more than is declared, and is not shrunk"
	}
	if wanted <= live.Size {
		return nil
	}
	if !live.isThin() {
		if err := d.take(wanted - live.Size); err != nil {
			return err
		}
	}
	d.Show("size", tool.SizeText(live.Size), tool.SizeText(wanted))
	d.Step.run("lvm", "lvextend", "--size", bytesArgument(wanted), s.fullName())
	live.Size = wanted
	d.group.Volumes[s.Name] = live
	if live.isPool() || live.isInactive() {
		return nil
	}
	contents, err := d.prober.read(ctx, "name", s.path())
	contents.Size = wanted
	d.Leave(deviceEffect(s.path(), contents))
	return err
}

// export takes names of the form GROUP/NAME.
func (k volumeKind) export(ctx context.Context, _ modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	groups, err := groupsForExport(ctx, k.system)
	if err != nil {
		return tool.ExportFailure(request, err)
	}
	volumes := map[string]volume{}
	for _, g := range groups {
		for name, v := range g.Volumes {
			volumes[g.Name+"/"+name] = v
		}
	}
	return tool.ExportEach(request, exportNames(request, lists.SortedKeys(volumes)), func(fullName string) (modules.Exported, error) {
		v, exists := volumes[fullName]
		switch {
		case !exists:
			return modules.Exported{Note: "there is no volume " + fullName + "; name one as GROUP/NAME"}, nil
		case v.Origin != "" || v.needsActivation():
			return modules.Exported{Note: fullName + " is a snapshot, or is not active"}, nil
		}
		groupName, _, _ := strings.Cut(fullName, "/")
		s := volumeSpec{Name: v.Name, Group: groupName, Size: tool.SizeText(v.Size), ThinPool: v.isPool()}
		if v.isThin() {
			s.Pool = v.Pool
		}
		return modules.Exported{ID: groupName + "-" + v.Name, Object: volumeKey(fullName), Spec: modules.JSON(s)}, nil
	})
}
