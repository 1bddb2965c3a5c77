package mount

import (
	"context"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/fstab"
)

// planEntry plans the work on /etc/fstab. It comes after planLive.
func (d *draft) planEntry(ctx context.Context) error {
	key := keyOf(d.Spec.Path)
	switch {
	case d.Spec.State.Absent() && d.entries == nil:
		return nil
	case d.Spec.State.Absent():
		for _, e := range d.entries {
			d.showEntry(e, fstab.Entry{})
		}
		return d.Step.Table.Write(ctx, d.Outline, key, d.table.Without(d.entries))
	case d.want == d.old && d.Spec.unmounts():
		return nil
	case len(d.entries) > 1:
		return modules.Fail("path", "%s has entries for %s on the lines %d and %d; remove all but one",
			fstab.Path, d.Spec.Path, d.entries[0].Line, d.entries[1].Line)
	case d.want == d.old:
		return nil
	case d.want.Source == "" && d.Spec.unmounts():
		return nil
	case d.want.Source == "":
		return d.lacksSource()
	}
	if err := d.checkUntried(); err != nil {
		return err
	}
	if d.entries == nil {
		d.Plan.Action = modules.Create
	}
	d.showEntry(d.old, d.want)
	return d.Step.Table.Write(ctx, d.Outline, key, d.table.With(d.want))
}

func (d *draft) showEntry(from, to fstab.Entry) {
	d.Show("at boot", from.String(), to.String())
	d.Plan.Changes[len(d.Plan.Changes)-1].Private = hasPassword(from) || hasPassword(to)
}

func hasPassword(e fstab.Entry) bool {
	return slices.ContainsFunc(fstab.SplitOptions(e.Options), isPassword)
}

// checkUntried fails if an entry that no mount will have tried is seen to stop the next boot.
func (d *draft) checkUntried() error {
	if d.Spec.mounts() || mayBeMissing(fstab.SplitOptions(d.want.Options)) {
		return nil
	}
	if err := d.requireSource(); err != nil {
		failure := modules.AsFailure(err)
		failure.Advise("the next boot would stop for it, unless the options have nofail or noauto")
		return failure
	}
	live, err := d.live()
	isComparable := live != nil && !live.isAutomatic() && !isBind(fstab.SplitOptions(d.want.Options))
	if !isComparable || live.hasType(d.want.Type) {
		return err
	}
	isSameDevice, err := d.isOnDevice(live, d.want.Source)
	if isSameDevice {
		return modules.Fail("type", "%s holds %s, not %s, so the next boot would stop for it", d.want.Source, live.fsType, d.want.Type)
	}
	return err
}
