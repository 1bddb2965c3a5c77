package swap

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// reader is what the plans of one call share.
type reader struct {
	view    *tool.View
	file    *fstab.File
	devices *fstab.Devices
	active  func() (map[string]int, error)
	// listed gives the table's entries for swap by their real path, or by their source if that leads nowhere.
	listed func() (map[string][]fstab.Entry, error)
}

func (k kind) newReader(ctx context.Context, env modules.Env) *reader {
	view := k.system.View(env)
	r := &reader{
		view:    view,
		file:    fstab.Open(ctx, view, env),
		devices: fstab.OpenDevices(ctx, k.system),
		active:  sync.OnceValues(func() (map[string]int, error) { return readActive(k.system) }),
	}
	r.listed = sync.OnceValues(r.readListed)
	return r
}

func swapEntries(table *fstab.Table) []fstab.Entry {
	return slices.DeleteFunc(slices.Clone(table.Entries), func(e fstab.Entry) bool { return !e.IsSwap() })
}

func (r *reader) readListed() (map[string][]fstab.Entry, error) {
	table, err := r.file.Table()
	if err != nil {
		return nil, err
	}
	listed := map[string][]fstab.Entry{}
	for _, e := range swapEntries(table) {
		real, err := r.realPath(e.Source)
		if err != nil {
			return nil, err
		}
		listed[real] = append(listed[real], e)
	}
	return listed, nil
}

// realPath follows a source as far as it leads. A tag that no device has stays a tag.
func (r *reader) realPath(source string) (string, error) {
	name, value, isTag := fstab.Tag(source)
	if isTag {
		device, err := r.devices.Resolve(source)
		if device == "" {
			return name + "=" + value, err
		}
		return device, err
	}
	if !path.IsAbs(source) {
		return source, nil
	}
	place, err := r.view.Find("path", path.Clean(source))
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(place.Path, r.view.System.Root), nil
}

// draft is the plan of one area as it takes shape.
type draft struct {
	*tool.Outline
	*item
	table   *fstab.Table
	entries []fstab.Entry
	// info is nil if there is no such file or device.
	info     fs.FileInfo
	isActive bool
	priority int
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	return b.PlanEach(ctx, k.newReader(ctx, b.Env).plan)
}

func (r *reader) plan(ctx context.Context, it *item) (modules.Plan, error) {
	_, isPending := r.view.Pending.Get(fstab.DeviceKey(it.Spec.Path))
	if isPending && !it.Spec.State.Absent() {
		return modules.Plan{Action: modules.Deferred, Reason: "its device is still to be prepared"}, nil
	}
	return r.view.Outline(it.Resource, func(o *tool.Outline) error {
		table, err := r.file.Table()
		if err != nil {
			return err
		}
		active, err := r.active()
		if err != nil {
			return err
		}
		d := &draft{Outline: o, item: it, table: table}
		if it.Spec.All {
			err = d.planAllOff(ctx, active)
		} else {
			err = d.planOne(ctx, r, active)
		}
		r.file.FinishReload(o, &it.Step.Table, it.Spec.key())
		return err
	})
}

func (d *draft) planAllOff(ctx context.Context, active map[string]int) error {
	d.Plan.Action = modules.Delete
	for _, area := range lists.SortedKeys(active) {
		if !d.isTurnedOff(area) {
			d.turnOff(area)
		}
	}
	entries := swapEntries(d.table)
	if !d.Spec.persists() || len(entries) == 0 {
		return nil
	}
	for _, e := range entries {
		d.Show("at boot", e.String(), "")
	}
	return d.Step.Table.Write(ctx, d.Outline, allKey, d.table.CommentingOut(entries))
}

// isTurnedOff reports whether pending work turns an area off.
func (d *draft) isTurnedOff(area string) bool {
	effect, _ := d.Pending.Get(keyOf(area))
	return effect.Gone
}

func (d *draft) turnOff(area string) {
	d.Step.Off = append(d.Step.Off, area)
	d.Show("active", area, "")
	d.Leave(modules.Effect{Key: keyOf(area), Gone: true})
}

func (d *draft) planOne(ctx context.Context, r *reader, active map[string]int) error {
	listed, err := r.listed()
	if err != nil {
		return err
	}
	d.Step.Path, err = r.realPath(d.Spec.Path)
	if err != nil {
		return err
	}
	d.entries = listed[d.Step.Path]
	d.priority, d.isActive = active[d.Step.Path]
	d.isActive = d.isActive && !d.isTurnedOff(d.Step.Path)
	if path.IsAbs(d.Step.Path) {
		d.info, err = d.System.Stat(d.Step.Path)
	}
	if tool.IgnoreNotExist(err) != nil {
		return err
	}
	if d.Spec.State.Absent() {
		return d.planRemoval(ctx)
	}
	if err := d.planArea(ctx); err != nil {
		return err
	}
	want := d.wantedEntry()
	d.planActivity(want.Options)
	return d.planEntry(ctx, want)
}

// wantedEntry is the first entry, or a new one, with the declared options and priority.
func (d *draft) wantedEntry() fstab.Entry {
	e := fstab.Entry{Source: d.Spec.Path, Path: "none", Type: "swap", Options: "sw"}
	if d.entries != nil {
		e = d.entries[0]
	}
	old := fstab.SplitOptions(e.Options)
	options := slices.Clone(old)
	if d.Spec.Options != nil {
		options = fstab.SplitOptions(d.Spec.Options...)
	}
	if d.Spec.Priority != nil {
		options = append(slices.DeleteFunc(options, isPriority), "pri="+strconv.Itoa(*d.Spec.Priority))
	}
	if len(options) == 0 {
		options = []string{"sw"}
	}
	if !slices.Equal(tool.SortedSet(options), tool.SortedSet(old)) {
		e.Options = strings.Join(options, ",")
	}
	return e
}

func (d *draft) planActivity(options string) {
	priority := d.Spec.Priority
	wantsActive := !tool.IsFalse(d.Spec.Active)
	changesPriority := priority != nil && *priority != d.priority
	switch {
	case !wantsActive && d.isActive:
		d.turnOff(d.Step.Path)
	case !wantsActive:
	case !d.isActive:
		d.Show("active", "", d.Step.Path)
		d.Step.On = options
	case changesPriority || d.Step.Size > 0:
		if changesPriority {
			d.Show("priority", strconv.Itoa(d.priority), strconv.Itoa(*priority))
		}
		d.Plan.Reason = "it is turned off for a moment, so what it holds must fit in memory"
		d.Step.Off = []string{d.Step.Path}
		d.Step.On = options
	}
}

func (d *draft) planEntry(ctx context.Context, want fstab.Entry) error {
	var old fstab.Entry
	if d.entries != nil {
		old = d.entries[0]
	}
	if !d.Spec.persists() || want == old {
		return nil
	}
	d.Show("at boot", old.String(), want.String())
	return d.Step.Table.Write(ctx, d.Outline, d.Spec.key(), d.table.With(want))
}

func (d *draft) planRemoval(ctx context.Context) error {
	d.Plan.Action = modules.Delete
	if d.isActive {
		d.turnOff(d.Step.Path)
	}
	if err := d.planDeletion(); err != nil {
		return err
	}
	if !d.Spec.persists() || d.entries == nil {
		return nil
	}
	for _, e := range d.entries {
		d.Show("at boot", e.String(), "")
	}
	return d.Step.Table.Write(ctx, d.Outline, d.Spec.key(), d.table.Without(d.entries))
}

// planDeletion deletes a swap file. No copy is kept, since it holds nothing once it is off.
func (d *draft) planDeletion() error {
	if d.info == nil || !d.info.Mode().IsRegular() {
		return nil
	}
	isSwap, err := d.isSwap()
	switch {
	case err != nil:
		return err
	case !isSwap:
		d.Plan.Notice = d.Step.Path + " stays, since it is not a swap file"
		return nil
	case !d.Spec.persists() && d.entries != nil:
		return modules.Fail("persistent", "%s would still list the deleted file; leave out `persistent: false`", fstab.Path)
	}
	d.Step.Delete = true
	d.Show("size", tool.SizeText(d.info.Size()), "")
	d.Leave(modules.Effect{Key: fileplan.Key(d.System.Path(d.Step.Path)), Gone: true})
	return nil
}

// isSwap reads the area only if the kernel does not vouch for it, so that a plan seldom needs root.
func (d *draft) isSwap() (bool, error) {
	if d.isActive {
		return true, nil
	}
	return holdsSwap(d.System, d.Step.Path)
}
