package storage

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

// Filesystem is the filesystem kind.
func Filesystem(system *tool.System) modules.Kind {
	k := filesystemKind{system}
	return modules.Define(modules.Definition[filesystemSpec, step]{
		Info:   info("filesystem", "mkfs"),
		Check:  checkFilesystem,
		Plan:   k.plan,
		Apply:  applier[filesystemSpec](system),
		Export: k.export,
	})
}

type filesystemKind struct{ system *tool.System }

type filesystemSpec struct {
	Device    string        `json:"device"`
	Type      string        `json:"type"`
	Label     string        `json:"label,omitempty"`
	Grow      bool          `json:"grow,omitzero"`
	Overwrite textlist.List `json:"overwrite,omitempty"`
	Options   []string      `json:"options,omitempty"`
	State     modules.State `json:"state,omitempty"`
}

type filesystemItem = modules.Item[filesystemSpec, step]

// leastGrowth is more than a file system may leave unused at its end, where a last group of blocks would not fit.
const leastGrowth = 16 << 20

func filesystemKey(path string) string { return "filesystem:on " + path }

func checkFilesystem(it *filesystemItem) modules.Checked {
	s := &it.Spec
	f := formats[s.Type]
	c := newChecked(filesystemKey(s.Device), s.State, f.pkg)
	if c.Absent {
		return c
	}
	c.Claims = []string{useKey(s.Device)}
	c.Prefers = append(c.Prefers, volumeDeviceKey(s.Device), fileplan.Key(s.Device))
	c.Provides = []string{fstab.DeviceKey(s.Device)}
	if s.Label != "" {
		c.Provides = append(c.Provides, fstab.DeviceKey("LABEL="+s.Label))
	}
	switch {
	case len(s.Label) > f.maxLabel || !tool.OneLine(s.Label) || strings.HasPrefix(s.Label, "-"):
		c.Refuse("label", "a label of %s is one line of up to %d bytes, and does not start with a hyphen", s.Type, f.maxLabel)
	case s.Grow && f.sizeFrom == nil:
		c.Refuse("grow", "only ext2, ext3, ext4 and xfs are grown; grow %s with a `command`", s.Type)
	case slices.Contains(s.Overwrite, physicalVolume):
		c.Refuse("overwrite", "a physical volume may be part of a group; take it out with vgreduce and pvremove")
	}
	return c
}

// filesystemDraft is the plan of one file system as it takes shape.
type filesystemDraft struct {
	*tool.Outline
	*filesystemItem
	// device becomes what the plan leaves.
	device device
}

func (k filesystemKind) plan(ctx context.Context, b modules.Batch[filesystemSpec, step]) []modules.Plan {
	view := k.system.View(b.Env)
	devices := &prober{system: k.system, pending: b.Pending}
	for _, it := range b.Items {
		if !it.Spec.State.Absent() {
			devices.expected = append(devices.expected, it.Spec.Device)
		}
	}
	return b.PlanEach(ctx, func(ctx context.Context, it *filesystemItem) (modules.Plan, error) {
		if view.IsPending(it.Spec.Device) {
			return modules.Plan{Action: modules.Deferred, Reason: "its image is still to be written"}, nil
		}
		return view.Outline(it.Resource, func(o *tool.Outline) error {
			found, err := devices.read(ctx, "device", it.Spec.Device)
			lacksDevice := err != nil && modules.AsFailure(err).Missing == fstab.DeviceKey(it.Spec.Device)
			if lacksDevice && it.Spec.State.Absent() {
				return nil
			}
			if err != nil {
				return err
			}
			d := &filesystemDraft{Outline: o, filesystemItem: it, device: found}
			err = d.decide(ctx)
			if o.Plan.Changes != nil {
				o.Leave(deviceEffect(it.Spec.Device, d.device))
			}
			return err
		})
	})
}

func (d *filesystemDraft) decide(ctx context.Context) error {
	s := &d.Spec
	exists := d.device.Holds == s.Type
	switch {
	case s.State.Absent() && exists:
		return d.planRemoval()
	case s.State.Absent():
		return nil
	case !exists:
		return d.planCreation()
	}
	if s.Label != "" && s.Label != d.device.Label {
		d.Show("label", d.device.Label, s.Label)
		d.Step.run(formats[s.Type].relabel(s.Device, s.Label)...)
		d.leaveLabel()
	}
	if s.Grow && d.hasRoom() {
		return d.planGrowth(ctx)
	}
	return nil
}

func (d *filesystemDraft) leaveLabel() {
	d.device.Label = d.Spec.Label
	if d.Spec.Label != "" {
		d.Leave(deviceEffect("LABEL="+d.Spec.Label, d.device))
	}
}

func (d *filesystemDraft) hasRoom() bool { return d.device.Size-d.device.Filled >= leastGrowth }

func (d *filesystemDraft) planRemoval() error {
	s := &d.Spec
	if isBusy(d.System, s.Device) {
		return inUse(d.Outline, s.Device)
	}
	d.Plan.Action = modules.Delete
	err := d.Step.clear(d.Outline, "device", s.Device, d.device, []string{s.Type})
	d.device = device{Size: d.device.Size}
	return err
}

func (d *filesystemDraft) planCreation() error {
	s := &d.Spec
	if d.device.Holds == physicalVolume {
		return modules.Fail("device", "%s is a physical volume of LVM, so it is left alone; name a logical volume", s.Device)
	}
	if err := d.Step.clear(d.Outline, "device", s.Device, d.device, s.Overwrite); err != nil {
		return err
	}
	if !d.device.IsNew && isBusy(d.System, s.Device) {
		return inUse(d.Outline, s.Device)
	}
	d.Plan.Action = modules.Create
	if d.device.Holds != "" {
		d.Plan.Action = modules.Replace
	}
	d.Show("type", "", s.Type)
	d.Show("label", "", s.Label)
	f := formats[s.Type]
	var label []string
	if s.Label != "" {
		label = []string{f.labelFlag, s.Label}
	}
	d.Step.run(slices.Concat(f.make, label, s.Options, []string{s.Device})...)
	d.device.Holds = s.Type
	d.device.Filled = d.device.Size
	d.leaveLabel()
	return nil
}

func (d *filesystemDraft) planGrowth(ctx context.Context) error {
	s := &d.Spec
	point, err := mountPoint(ctx, d.System, s.Device)
	if err != nil {
		return err
	}
	switch {
	case s.Type == "xfs" && point == "":
		d.Plan.Notice = "xfs grows only while it is mounted, so a later run does that"
		return nil
	case s.Type == "xfs":
		d.device.Filled, err = mountedXFSSize(ctx, d.System, point)
		if err != nil || !d.hasRoom() {
			return err
		}
		d.Step.run("xfs_growfs", "-d", point)
	case point == "":
		// resize2fs asks for this of one that is not mounted.
		d.Step.run("e2fsck", "-f", "-p", s.Device)
		d.Step.run("resize2fs", s.Device)
	default:
		d.Step.run("resize2fs", s.Device)
	}
	d.Show("size", tool.SizeText(d.device.Filled), tool.SizeText(d.device.Size))
	d.device.Filled = d.device.Size
	return nil
}

func (k filesystemKind) export(ctx context.Context, _ modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	if len(request.Names) == 0 {
		return nil, modules.ErrNoNames
	}
	devices := &prober{system: k.system}
	return tool.ExportEach(request, request.Names, func(name string) (modules.Exported, error) {
		if !path.IsAbs(name) {
			return modules.Exported{Note: name + " is not the absolute path of a device"}, nil
		}
		found, err := devices.read(ctx, "", name)
		if _, isKnown := formats[found.Holds]; !isKnown {
			return modules.Exported{Note: name + " holds no file system of a type that trueup makes"}, err
		}
		s := filesystemSpec{Device: name, Type: found.Holds, Label: found.Label}
		return modules.Exported{ID: path.Base(name), Object: filesystemKey(name), Spec: modules.JSON(s)}, nil
	})
}
