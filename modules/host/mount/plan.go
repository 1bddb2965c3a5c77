package mount

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// reader is what the plans of one call share.
type reader struct {
	view    *tool.View
	file    *fstab.File
	devices *fstab.Devices
	mounts  func() (*mountTable, error)
}

func (k kind) newReader(ctx context.Context, env modules.Env) *reader {
	view := k.system.View(env)
	return &reader{
		view:    view,
		file:    fstab.Open(ctx, view, env),
		devices: fstab.OpenDevices(ctx, k.system),
		mounts:  sync.OnceValues(func() (*mountTable, error) { return readMounts(k.system) }),
	}
}

// draft is the plan of one mount as it takes shape.
type draft struct {
	*tool.Outline
	*reader
	*item
	table *fstab.Table
	// entries are those of the table for its mount point. old is the first, or else zero.
	entries   []fstab.Entry
	old, want fstab.Entry
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	return b.PlanEach(ctx, k.newReader(ctx, b.Env).plan)
}

func (r *reader) plan(ctx context.Context, it *item) (modules.Plan, error) {
	return r.view.Outline(it.Resource, func(o *tool.Outline) error {
		d := &draft{Outline: o, reader: r, item: it}
		if err := d.readEntries(); err != nil {
			return err
		}
		if it.Spec.isLive() {
			if err := d.planLive(ctx); err != nil {
				return err
			}
		}
		if it.Step.showsPassword() {
			return modules.Fail("options", "the entry in %s has a password, which every user could read in mount's arguments; "+
				"put it in a file, and name that with credentials= or secretfile=", fstab.Path)
		}
		if it.Spec.persists() {
			if err := d.planEntry(ctx); err != nil {
				return err
			}
		}
		if it.Spec.State.Absent() {
			o.Plan.Action = modules.Delete
		}
		r.file.FinishReload(o, &it.Step.Table, keyOf(it.Spec.Path))
		return nil
	})
}

// readEntries finds the real mount point, its entries, and the entry that is wanted.
func (d *draft) readEntries() error {
	s := &d.Spec
	var err error
	d.Step.Point, err = d.realPoint()
	if err != nil {
		return err
	}
	d.table, err = d.file.Table()
	if err != nil {
		return err
	}
	d.entries = d.table.At(s.Path)
	if d.entries == nil {
		d.entries = d.table.At(d.Step.Point)
	}
	if d.entries != nil {
		d.old = d.entries[0]
	}
	d.want = s.entryOver(d.old)
	return nil
}

// realPoint follows the links to the mount point. It does not look at one that the kernel lists, whose server may hang.
func (d *draft) realPoint() (string, error) {
	mounts, err := d.mounts()
	if err != nil || mounts.at(d.Spec.Path) != nil {
		return d.Spec.Path, err
	}
	place, err := d.Find("path", d.Spec.Path)
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(place.Path, d.System.Root), nil
}

// entryOver gives the entry that a spec makes of the one that is there, which may be zero.
func (s *spec) entryOver(old fstab.Entry) fstab.Entry {
	e := old
	if s.Source != "" && !isSameSource(s.Source, old.Source) {
		if !s.persists() {
			e = fstab.Entry{}
		}
		e.Source = s.Source
	}
	options := fstab.SplitOptions(s.Options...)
	if s.Options != nil && !slices.Equal(options, fstab.SplitOptions(e.Options)) {
		e.Options = strings.Join(options, ",")
	}
	if s.Dump != nil {
		e.Dump = *s.Dump
	}
	if s.Pass != nil {
		e.Pass = *s.Pass
	}
	usualType := "auto"
	if isBind(options) {
		usualType = "none"
	} else if e.Source == "tmpfs" {
		usualType = "tmpfs"
	}
	e.Path = cmp.Or(e.Path, s.Path)
	e.Type = cmp.Or(s.Type, e.Type, usualType)
	e.Options = cmp.Or(e.Options, "defaults")
	return e
}

func (d *draft) lacksSource() error {
	missing := modules.Lacks("source", keyOf(d.Spec.Path), "an entry for "+d.Spec.Path+" in "+fstab.Path)
	missing.Advise("give `source`")
	return missing
}

// live gives what will be mounted at the point, or nil. A pending mount above it covers what is there now.
func (d *draft) live() (*mounted, error) {
	mounts, err := d.mounts()
	if err != nil {
		return nil, err
	}
	for dir := path.Dir(d.Step.Point); dir != "/"; dir = path.Dir(dir) {
		effect, isPending := d.Pending.Get(keyOf(dir))
		if isPending && !effect.Gone {
			return nil, nil
		}
	}
	return mounts.at(d.Step.Point), nil
}

func (d *draft) planLive(ctx context.Context) error {
	live, err := d.live()
	switch {
	case err != nil:
		return err
	case live == nil && d.Spec.unmounts():
		return nil
	case live == nil:
		return d.planMount(ctx)
	case d.Spec.unmounts():
		d.Show("mounted", live.source, "")
		d.Leave(modules.Effect{Key: keyOf(d.Step.Point), Gone: true})
		if d.Pruned {
			return nil // A prune only names it, so what stands in the way of unmounting it is no fault.
		}
		return d.planUnmount(live)
	case live.isAutomatic():
		return nil
	}
	isWanted, err := d.isMountOf(live, d.want)
	if err != nil {
		return err
	}
	if !isWanted {
		return d.planReplacement(live)
	}
	d.planOptions(live)
	return nil
}

func (d *draft) planMount(ctx context.Context) error {
	if d.want.Source == "" {
		return d.lacksSource()
	}
	if err := d.requireSource(); err != nil {
		return err
	}
	if d.entries == nil {
		d.Plan.Action = modules.Create
	}
	d.Show("mounted", "", d.want.Source)
	d.mountWanted()
	return d.Edit(&d.Step.NewPoint, func(files *fileplan.Draft) error { return d.planPoint(ctx, files) })
}

func (d *draft) mountWanted() {
	if !d.Spec.persists() {
		d.Show("options", "", d.want.Options)
	}
	d.Step.Mount = &d.want
	d.Step.Reaches = true
	d.Leave(modules.Effect{Key: keyOf(d.Step.Point), Value: modules.JSON(d.want)})
}

// planPoint makes a missing mount point: a folder, or a file for a file that is bound.
func (d *draft) planPoint(ctx context.Context, files *fileplan.Draft) error {
	place, err := files.Target(d.System.Path(d.Step.Point), true, false)
	if err != nil {
		return err
	}
	takesFile, err := d.bindsFile()
	if err != nil {
		return err
	}
	if place.Node != nil {
		return d.checkPoint(place, takesFile)
	}
	if err := files.Parents(place, true); err != nil {
		return err
	}
	d.Show("mount point", "", d.Step.Point)
	if takesFile {
		return files.File(ctx, place, fileplan.File{})
	}
	return files.Dir(ctx, place, fileplan.Access{}, 0o755)
}

func (d *draft) bindsFile() (bool, error) {
	if !isBind(fstab.SplitOptions(d.want.Options)) {
		return false, nil
	}
	if !path.IsAbs(d.want.Source) {
		return false, modules.Fail("source", "the source of a bind mount is an absolute path")
	}
	source, err := d.Find("source", path.Clean(d.want.Source))
	return err == nil && source.Node != nil && source.Node.Type != hostfs.Dir, err
}

// checkPoint fails if a mount does not fit on what is there, and says how much it would hide.
func (d *draft) checkPoint(place *hostfs.Place, takesFile bool) error {
	if takesFile == place.Node.Is(hostfs.Dir) {
		return modules.Fail("path", "%s is a %s, which %s cannot be mounted on", d.Step.Point, place.Node.Type, d.want.Source)
	}
	hidden, _ := d.Names(d.Step.Point) // What cannot be listed can still be mounted on.
	if len(hidden) > 0 {
		d.Plan.Notice = fmt.Sprintf("the mount hides what %s holds now, such as %s", d.Step.Point, hidden[0])
	}
	return nil
}

func (d *draft) planUnmount(live *mounted) error {
	mounts, err := d.mounts()
	if err != nil {
		return err
	}
	for _, child := range mounts.children[live.id] {
		effect, _ := d.Pending.Get(keyOf(child.point))
		if !effect.Gone {
			return modules.Fail("path", "%s is mounted below %s; unmount that first, with a `mount` above this one", child.point, live.point)
		}
	}
	d.Step.Unmounts = live.depth
	d.Step.Reaches = true
	return nil
}

// planReplacement swaps a mount for another, but only one that the entry has asked for until now.
func (d *draft) planReplacement(live *mounted) error {
	wasDeclared := d.entries != nil && d.Spec.persists() && d.Step.Point != "/"
	if wasDeclared {
		var err error
		wasDeclared, err = d.isMountOf(live, d.old)
		if err != nil {
			return err
		}
	}
	if !wasDeclared || live.depth > 1 {
		return modules.Fail("source", "%s (%s) is mounted at %s, which is not %s (%s); correct the declaration, or unmount it",
			live.source, live.fsType, live.point, d.want.Source, d.want.Type)
	}
	if err := d.requireSource(); err != nil {
		return err
	}
	d.Plan.Action = modules.Replace
	d.Show("mounted", d.old.Source+" ("+d.old.Type+")", d.want.Source+" ("+d.want.Type+")")
	d.Step.Fallback = &d.old
	d.mountWanted()
	return d.planUnmount(live)
}
