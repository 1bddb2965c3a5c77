package swap

import (
	"cmp"
	"context"
	"path"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// planArea plans what it takes for the file or the device to be swap.
func (d *draft) planArea(ctx context.Context) error {
	switch {
	case d.info == nil && d.Spec.isDevice():
		return modules.Lacks("path", "device:"+d.Spec.Path, "the device "+d.Spec.Path)
	case d.info == nil:
		return d.planFirstFile()
	case isBlockDevice(d.info):
		return d.planDevice()
	case !d.info.Mode().IsRegular():
		return modules.Fail("path", "%s is neither a file nor a block device", d.Spec.Path)
	}
	isSwap, err := d.isSwap()
	if err != nil {
		return err
	}
	if !isSwap {
		return d.notSwap()
	}
	size := cmp.Or(tool.ParseSize(d.Spec.Size), d.info.Size())
	switch {
	case size != d.info.Size():
		d.Show("size", tool.SizeText(d.info.Size()), tool.SizeText(size))
	case !d.isActive && hasHoles(d.info):
		d.Show("holes", "some", "none")
	default:
		return d.planAccess(ctx)
	}
	return d.planNewFile(size)
}

func (d *draft) notSwap() error {
	return modules.Fail("path", "%s is there and is not swap, so it is left alone; choose another path, or if it is not needed remove it", d.Spec.Path)
}

func (d *draft) planDevice() error {
	if d.Spec.Size != "" {
		return modules.Fail("size", "only a swap file has a `size`; a device is used whole")
	}
	isSwap, err := d.isSwap()
	if isSwap || err != nil {
		return err
	}
	blank, err := isBlank(d.System, d.Step.Path)
	switch {
	case err != nil:
		return err
	case !blank:
		return modules.Fail("path", "%s holds something other than swap, so it is left alone; if that is not needed, run mkswap on it", d.Spec.Path)
	case !d.Spec.Format:
		return modules.Fail("path", "%s is not swap; it looks blank, so `format: true` would make it so", d.Spec.Path)
	}
	d.Plan.Action = modules.Create
	d.Step.Format = true
	d.Show("format", "blank", "swap")
	return nil
}

func (d *draft) planFirstFile() error {
	place, err := d.FindForWrite("path", d.Step.Path)
	switch {
	case err != nil:
		return err
	case place.Node != nil:
		return d.notSwap()
	case place.Missing != nil:
		return modules.Lacks("path", fileplan.Key(path.Dir(d.Step.Path)), "the directory "+path.Dir(d.Step.Path))
	case d.Spec.Size == "":
		missing := modules.Lacks("path", fileplan.Key(d.Step.Path), "the swap file "+d.Spec.Path)
		missing.Advise("give `size` to have it made")
		return missing
	}
	d.Plan.Action = modules.Create
	d.Show("size", "", tool.SizeText(tool.ParseSize(d.Spec.Size)))
	return d.planNewFile(tool.ParseSize(d.Spec.Size))
}

// planNewFile needs room beside any old file, which stays in use until the new one is whole.
func (d *draft) planNewFile(size int64) error {
	dir := path.Dir(d.Step.Path)
	_, free := hostfs.RoomIn(d.System.Path(dir))
	left, err := d.System.Stat(stagedPath(d.Step.Path))
	if err == nil {
		free = max(free, free+left.Size())
	}
	if size > free {
		return modules.Fail("size", "%s has room for %d MiB, and the new file takes %d MiB; make room, or remove any old one first with `state: absent`",
			dir, free>>20, size>>20)
	}
	d.Step.Size = size
	node := hostfs.UnknownFile()
	node.Mode = 0o600
	d.Leave(modules.Effect{Key: fileplan.Key(d.System.Path(d.Step.Path)), Value: modules.JSON(node)})
	return nil
}

// planAccess keeps a swap file, which holds the memory of any process, to root.
func (d *draft) planAccess(ctx context.Context) error {
	return d.Edit(&d.Step.Access, func(files *fileplan.Draft) error {
		place, err := files.Target(d.System.Path(d.Step.Path), true, false)
		if err != nil || place.Node == nil {
			return err
		}
		owner, err := d.Planner.AccountID(ctx, "path", "user", d.System.Superuser)
		if err != nil {
			return err
		}
		d.Show("mode", fileplan.ModeText(place.Node.Mode), "0600")
		if place.Node.UID != owner {
			d.Show("owner", d.Accounts.Name(ctx, "user", place.Node.UID), d.System.Superuser)
		}
		return files.File(ctx, place, fileplan.File{Access: fileplan.Access{Mode: "0600", Owner: d.System.Superuser}})
	})
}
