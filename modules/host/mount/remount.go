package mount

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// planOptions plans a remount if the live options are not the wanted ones.
func (d *draft) planOptions(live *mounted) {
	options := fstab.SplitOptions(d.want.Options)
	var former []string
	if d.Spec.persists() {
		former = fstab.SplitOptions(d.old.Options)
	}
	binds := isBind(options)
	inForce := live.settings(binds)
	var from, to []string
	wanted := wantedSettings(options, former, binds)
	for _, setting := range lists.SortedKeys(wanted) {
		if inForce[setting] != wanted[setting] {
			from = append(from, inForce[setting])
			to = append(to, wanted[setting])
			d.Step.Reaches = d.Step.Reaches || setting == "write"
			inForce[setting] = wanted[setting]
		}
	}
	var own []string
	if !binds {
		own = ownOptions(options)
		ownFrom, ownTo := d.differingOptions(live, own, ownOptions(former))
		from = append(from, ownFrom...)
		to = append(to, ownTo...)
	}
	if to == nil {
		return
	}
	d.Show("options", strings.Join(from, ","), strings.Join(to, ","))
	d.Step.Remount = &fstab.Entry{
		Source:  live.source,
		Type:    live.fsType,
		Options: strings.Join(slices.Concat(remountFlags(inForce, binds), own), ","),
	}
}

// differingOptions lists those of a file system's own options that call for a remount, as they are and as they are wanted.
// The kernel reports few of them as they were given. So any other is remounted once, when it is new to the entry,
// which also finds out whether the next boot would take it.
func (d *draft) differingOptions(live *mounted, own, former []string) (from, to []string) {
	var later []string
	for _, option := range own {
		spelling, differs, isKnown := live.compare(option)
		isNew := d.Spec.persists() && !slices.Contains(former, option) && !slices.Contains(live.options, option)
		isUntried := isNew && !isKnown
		if !differs && !isUntried {
			continue
		}
		if spelling != "" {
			from = append(from, spelling)
		}
		to = append(to, option)
		if needsFreshMount(live.fsType, option) {
			later = append(later, option)
		}
	}
	for _, option := range former {
		isKept := slices.ContainsFunc(own, func(other string) bool { return nameOf(other) == nameOf(option) })
		if !isKept && !isPassword(option) {
			later = append(later, "the removal of "+option)
		}
	}
	if later != nil {
		d.Plan.Notice = "only the next mount is sure to bring about " + strings.Join(later, " and ")
	}
	return from, to
}

// remountFlags spells all that is to be in force, since a remount clears each flag that it is not given.
func remountFlags(inForce settings, binds bool) []string {
	flags := []string{"remount"}
	if binds {
		flags = append(flags, "bind")
	}
	for _, setting := range lists.SortedKeys(inForce) {
		flags = append(flags, inForce[setting])
	}
	// Older versions of mount do not know the usual one of these.
	return slices.DeleteFunc(flags, func(flag string) bool { return flag == "symfollow" })
}
