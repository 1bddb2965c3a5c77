package diversion

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

// draft is the plan of one diversion as it takes shape.
type draft struct {
	*tool.Outline
	*item
	// old is zero if the path is not diverted, and want if it is not to be.
	old, want Diversion
}

// over gives the diversion that a spec makes of the one that is there, which may be zero.
func (s *spec) over(old Diversion) Diversion {
	return Diversion{Path: s.Path, To: cmp.Or(s.To, old.To, s.Path+".distrib"), Package: cmp.Or(s.Package, old.Package, local)}
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	view := k.system.View(b.Env)
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		return view.Outline(it.Resource, func(o *tool.Outline) error {
			return (&draft{Outline: o, item: it}).decide(ctx)
		})
	})
}

func (d *draft) decide(ctx context.Context) error {
	list, err := Read(ctx, d.View)
	if err != nil {
		return err
	}
	d.old = list.of(d.Spec.Path)
	if !d.Spec.State.Absent() {
		d.want = d.Spec.over(d.old)
	}
	if d.want == d.old {
		return nil
	}
	if err := d.checkOwner(); err != nil {
		return err
	}
	if d.Spec.State.Absent() {
		stays, err := d.staysForAbsentPath()
		if stays || err != nil {
			return err
		}
	}
	d.Show("to", d.old.To, d.want.To)
	d.Show("package", d.old.Package, d.want.Package)
	list = list.without(d.Spec.Path)
	if d.Spec.State.Absent() {
		err = d.planRemoval(ctx)
	} else {
		err = d.planPresence(ctx, list)
		list = append(list, d.want)
	}
	listFile := hostfs.UnknownFile()
	listFile.Content = content.Of([]byte(list.text()))
	d.Leave(modules.Effect{Key: fileplan.Key(d.System.Path(listPath)), Value: lossless.JSON(listFile)})
	return err
}

// checkOwner keeps a resource from a package's own diversion, which that package's scripts count on, unless it names a package.
func (d *draft) checkOwner() error {
	isForeign := d.old.Path != "" && d.old.Package != local
	isNamed := d.Spec.Package == d.old.Package
	takesOver := d.Spec.Package != "" && !d.Spec.State.Absent()
	if isForeign && !isNamed && !takesOver {
		return modules.Fail("path", "the diversion of %s belongs to the package %s; to change it all the same, declare `package: %[2]s`", d.old.Path, d.old.Package)
	}
	return nil
}

// staysForAbsentPath keeps a diversion while the files declare its path absent.
// The package's file would come back there, only for the next run to delete it.
func (d *draft) staysForAbsentPath() (stays bool, err error) {
	place, err := d.FindNoFollow("path", d.old.Path)
	if err != nil {
		return false, err
	}
	removesPath := func(declared modules.Declaration) bool {
		namesPath := declared.Key == fileplan.Key(d.old.Path) || declared.Key == fileplan.Key(place.Path)
		return namesPath && declared.Absent && declared.Whole
	}
	if !d.Spec.renames() || !slices.ContainsFunc(d.Declared, removesPath) {
		return false, nil
	}
	if d.Pruned {
		d.Plan.Notice = "it stays while " + d.old.Path + " is declared absent, since that would delete the package's file"
		return true, nil
	}
	return true, modules.Fail("path",
		"%s is also declared absent, which would delete the package's file once it is back; take that resource out of the state", d.old.Path)
}

func (d *draft) planPresence(ctx context.Context, others List) error {
	if err := d.checkDivertible(others); err != nil {
		return err
	}
	if d.old.Path != "" {
		return d.planChange()
	}
	d.Plan.Action = modules.Create
	isSpared, err := d.isSpared(ctx)
	if err != nil {
		return err
	}
	moves := false
	if !isSpared {
		moves, err = d.planMove(d.want.Path, d.want.To)
	}
	d.Step.Commands = [][]string{d.want.command("--add", moves)}
	return err
}

// checkDivertible fails where dpkg-divert would.
func (d *draft) checkDivertible(others List) error {
	hasDpkg, err := d.Exists(path.Dir(listPath))
	if err != nil {
		return err
	}
	if !hasDpkg {
		return modules.Fail("path", "only dpkg has diversions, and this host does not use it")
	}
	for _, other := range others {
		if other.To == d.want.Path || other.To == d.want.To || other.Path == d.want.To {
			return modules.Fail("path", "this clashes with the diversion of %s to %s", other.Path, other.To)
		}
	}
	place, err := d.FindNoFollow("path", d.want.Path)
	if err == nil && place.Node.Is(hostfs.Dir) {
		return modules.Fail("path", "%s is a directory, which dpkg cannot divert", d.want.Path)
	}
	return err
}

// isSpared reports whether the file is that of the package which the diversion spares. It then stays where it is.
func (d *draft) isSpared(ctx context.Context) (bool, error) {
	if d.want.Package == local {
		return false, nil
	}
	stem := "/var/lib/dpkg/info/" + d.want.Package
	for _, listing := range append(d.System.Glob(stem+":*.list"), stem+".list") {
		text, err := d.Text(ctx, listing)
		if err != nil || slices.Contains(strings.Split(text, "\n"), d.want.Path) {
			return err == nil, err
		}
	}
	return false, nil
}

// planChange makes the diversion anew, since dpkg-divert cannot change one. What is at the path itself stays.
func (d *draft) planChange() error {
	d.Step.Commands = [][]string{d.old.command("--remove", false), d.want.command("--add", false)}
	if d.old.To == d.want.To {
		return nil
	}
	moves, err := d.planMove(d.old.To, d.want.To)
	if moves {
		d.Step.Commands = slices.Insert(d.Step.Commands, 0, []string{"mv", "-T", d.old.To, d.want.To})
	}
	return err
}

func (d *draft) planRemoval(ctx context.Context) error {
	d.Plan.Action = modules.Delete
	original, err := d.FindNoFollow("to", d.old.To)
	if err != nil {
		return err
	}
	own, err := d.FindNoFollow("path", d.old.Path)
	if err != nil {
		return err
	}
	moves := d.Spec.renames() && original.Node != nil
	d.Step.Commands = [][]string{d.old.command("--remove", moves)}
	if !moves {
		return nil
	}
	if own.Node != nil {
		if err := d.planClearing(ctx, own); err != nil {
			return err
		}
	}
	d.showMove(original, own)
	return nil
}

func (d *draft) planClearing(ctx context.Context, own *hostfs.Place) error {
	switch {
	case own.Node.Is(hostfs.Dir):
		return modules.Fail("path", "%s is a directory, so %s cannot be moved back", d.old.Path, d.old.To)
	case !d.Spec.Force:
		return modules.Fail("path", "%s is in the way of the package's file, %s; `force: true` deletes it", d.old.Path, d.old.To)
	}
	d.Show("deleted", d.old.Path, "")
	return d.Remove(ctx, &d.Step.Clear, d.old.Path)
}

// planMove reports whether there is a file to move. It never moves one over another.
func (d *draft) planMove(from, to string) (moves bool, err error) {
	source, err := d.FindNoFollow("path", from)
	if err != nil || source.Node == nil || !d.Spec.renames() {
		return false, err
	}
	target, err := d.FindNoFollow("to", to)
	switch {
	case err != nil:
		return false, err
	case target.Node != nil:
		return false, modules.Fail("path", "%s cannot be moved to %s, which exists; remove one of them, or set `rename: false`", from, to)
	case target.Parent == nil || len(target.Missing) > 0:
		return false, modules.Lacks("to", fileplan.Key(path.Dir(to)), "the directory "+path.Dir(to))
	}
	d.showMove(source, target)
	return true, nil
}

// showMove tells the user, and later plans, of a file's new place.
func (d *draft) showMove(from, to *hostfs.Place) {
	d.Show("file", from.Path, to.Path)
	d.Leave(modules.Effect{Key: fileplan.Key(from.Path), Gone: true})
	d.Leave(modules.Effect{Key: fileplan.Key(to.Path), Value: lossless.JSON(from.Node)})
}
