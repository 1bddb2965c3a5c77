package pip

import (
	"context"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/library"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// draft is the plan of one resource as it takes shape.
type draft struct {
	library.Ledger
	*item
	live *environment
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	view := k.system.View(b.Env)
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		return view.Outline(it.Resource, func(o *tool.Outline) error {
			live, err := readEnvironment(ctx, view, &it.Spec)
			if err != nil {
				return err
			}
			d := &draft{Ledger: library.Ledger{Outline: o, KeyOf: it.Spec.keyOf}, item: it, live: live}
			return d.decide(ctx)
		})
	})
}

func (d *draft) decide(ctx context.Context) error {
	wanted, err := d.wanted(ctx)
	if err != nil {
		return err
	}
	switch {
	case d.Spec.State.Absent():
		err = d.planRemovals(wanted)
	case d.Spec.State == latest:
		err = d.planUpgrade(ctx, wanted)
	default:
		err = d.planInstalls(ctx, wanted)
	}
	if err != nil || d.Plan.Changes == nil || d.Pruned {
		return err
	}
	d.Step.Arguments = append(d.arguments(wanted), d.Step.Arguments...)
	if err := d.checkOwner(ctx); err != nil {
		return err
	}
	if d.Spec.Virtualenv == "" {
		return d.checkSystem()
	}
	return d.planVirtual(ctx)
}

// wanted gives the packages of `name` or of `requirements` that are meant for this Python, within any `constraints`.
func (d *draft) wanted(ctx context.Context) ([]requirement, error) {
	all, err := d.Spec.named()
	if d.Spec.Requirements != "" && !d.Pruned {
		all, err = d.listed(ctx, "requirements", d.Spec.Requirements)
	}
	if err != nil {
		return nil, err
	}
	all, err = d.applicable(all)
	if err != nil || d.Spec.Constraints == "" || d.Spec.State.Absent() {
		return all, err
	}
	limits, err := d.listed(ctx, "constraints", d.Spec.Constraints)
	if err != nil {
		return nil, err
	}
	// A constraint installs nothing by itself.
	limits = slices.DeleteFunc(limits, func(limit requirement) bool { return !slices.ContainsFunc(all, limit.isSamePackage) })
	return d.applicable(append(all, limits...))
}

func (d *draft) listed(ctx context.Context, field, file string) ([]requirement, error) {
	exists, err := d.Exists(file)
	switch {
	case err != nil:
		return nil, err
	case !exists:
		return nil, modules.Lacks(field, fileplan.Key(file), "the file "+file)
	}
	text, err := d.KnownText(ctx, file)
	if err != nil {
		return nil, err
	}
	listed, err := parseRequirements(text)
	if err != nil {
		return nil, modules.Fail(field, "%s: %v", file, err)
	}
	return listed, nil
}

// applicable leaves out the requirements whose marker does not hold, and makes one of those for the same package.
func (d *draft) applicable(listed []requirement) ([]requirement, error) {
	var all []requirement
	for _, r := range listed {
		applies, err := d.live.markers.holds(r.marker)
		if err != nil {
			return nil, d.undecided(r, err)
		}
		earlier := slices.IndexFunc(all, r.isSamePackage)
		switch {
		case applies && earlier >= 0:
			all[earlier].clauses = append(all[earlier].clauses, r.clauses...)
			all[earlier].extras = append(all[earlier].extras, r.extras...)
		case applies:
			all = append(all, r)
		}
	}
	return all, nil
}

// undecided is the failure of a marker. Its cause may be that there is no Python yet.
func (d *draft) undecided(r requirement, cause error) error {
	if _, err := findInterpreter(d.View, d.Spec.python()); err != nil && !d.live.exists {
		return err
	}
	return modules.Fail("", "%s: %v", r.name, cause)
}

// arguments tell pip of all the packages to install, so that it moves none off its version for the sake of another.
func (d *draft) arguments(wanted []requirement) []string {
	if d.Spec.State.Absent() {
		return []string{"uninstall", "--yes"}
	}
	arguments := append([]string{"install"}, d.Spec.options()...)
	if d.Spec.Requirements != "" {
		return append(arguments, "--requirement", d.Spec.Requirements)
	}
	for _, r := range wanted {
		arguments = append(arguments, r.String())
	}
	return arguments
}

// find gives a package as pending work would leave it.
func (d *draft) find(name string) (found library.Copy, isThere bool) {
	var live []library.Copy
	if installed, ok := d.live.packages[name]; ok {
		live = append(live, installed)
	}
	planned := d.Planned(name, live)
	if planned == nil {
		return found, false
	}
	return planned[0], true
}

func (d *draft) planInstalls(ctx context.Context, wanted []requirement) error {
	for _, r := range wanted {
		found, isThere := d.find(r.name)
		if !isThere || !r.isMetBy(found.Version) {
			d.Install(r.name, found.Version, r.shownVersion())
			continue
		}
		for _, extra := range tool.SortedSet(r.extras) {
			has, err := d.hasExtra(ctx, r.name, extra, map[string]bool{})
			if err != nil {
				return err
			}
			if !has {
				d.Plan.Action = modules.Update
				d.Show(r.name+"["+extra+"]", "", library.AnyVersion)
			}
		}
	}
	return nil
}

func (d *draft) planRemovals(wanted []requirement) error {
	for _, r := range wanted {
		found, isThere := d.find(r.name)
		// What the whole system has is not among a user's own packages.
		isSystems := found.IsForeign && d.Spec.isUsersOwn()
		switch {
		case !isThere || !r.isMetBy(found.Version) || isSystems:
			continue
		case found.IsForeign && !d.Pruned:
			return library.NotRemovable("pip", r.name, found)
		}
		d.Uninstall(r.name, found.Version)
		d.Step.Arguments = append(d.Step.Arguments, r.name)
	}
	return nil
}

// checkSystem fails if pip will not change the system's Python.
func (d *draft) checkSystem() error {
	python, err := findInterpreter(d.View, d.Spec.python())
	if err != nil {
		return err
	}
	isManaged, err := python.has(d.View, "EXTERNALLY-MANAGED")
	_, hasPip := d.find("pip")
	switch {
	case err != nil:
		return err
	case isManaged && !d.Spec.BreakSystemPackages:
		return modules.Fail("name", "the system keeps %s for its own packages; name a `virtualenv`, or set `break_system_packages: true`", d.Spec.python())
	case !hasPip:
		return modules.Lacks("name", "package:python3-pip", "the module pip, of the package python3-pip,")
	case !d.System.Privileged && !d.Spec.isUsersOwn():
		// pip would fall back to the user's home.
		return modules.NeedsRoot("name", "only root can change the system's Python; name a `virtualenv`")
	}
	return nil
}

func (d *draft) planVirtual(ctx context.Context) error {
	if _, isPending := d.Pending.Get(d.Spec.environmentKey()); isPending {
		return nil
	}
	if !d.live.exists {
		return d.planEnvironment(ctx)
	}
	if _, hasPip := d.find("pip"); !hasPip {
		return modules.Fail("virtualenv", "the environment %s has no pip; run its `python -m ensurepip`, or remove it to have it made anew", d.Spec.Virtualenv)
	}
	return nil
}

func (d *draft) checkOwner(ctx context.Context) error {
	if d.Spec.Virtualenv != "" {
		return library.CheckOwner(ctx, d.View, "pip", d.Spec.User, "virtualenv", d.Spec.Virtualenv)
	}
	_, err := library.CheckRunner(ctx, d.View, "pip", d.Spec.User)
	return err
}

func (d *draft) planEnvironment(ctx context.Context) error {
	python, err := findInterpreter(d.View, d.Spec.python())
	if err != nil {
		return err
	}
	canMake, err := python.has(d.View, "ensurepip/__init__.py")
	if err != nil {
		return err
	}
	if !canMake {
		return modules.Lacks("virtualenv", "package:python3-venv", "the module ensurepip, of the package python3-venv,")
	}
	d.Show("virtualenv", "", d.Spec.Virtualenv)
	d.Leave(modules.Effect{Key: d.Spec.environmentKey(), Value: modules.JSON(python.name)})
	d.Step.MakeEnvironment = true
	return d.Edit(&d.Step.Folder, func(files *fileplan.Draft) error {
		place, err := files.Target(d.System.Path(d.Spec.Virtualenv), true, false)
		if err != nil || place.Node.Is(hostfs.Dir) {
			return err
		}
		if err := files.Parents(place, true); err != nil {
			return err
		}
		return files.Dir(ctx, place, fileplan.Access{Owner: d.Spec.User}, 0o755)
	})
}
