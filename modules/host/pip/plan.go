package pip

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"os"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// anyVersion is shown for a version that pip is still to choose.
const anyVersion = "installed"

// draft is the plan of one resource as it takes shape.
type draft struct {
	*tool.Outline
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
			return (&draft{Outline: o, item: it, live: live}).decide(ctx)
		})
	})
}

func (d *draft) decide(ctx context.Context) error {
	verb := []string{"install"}
	planPackage := d.planInstall
	if d.Spec.State.Absent() {
		verb = []string{"uninstall", "--yes"}
		planPackage = d.planRemoval
	}
	wanted, err := d.wanted(ctx)
	if err != nil {
		return err
	}
	for _, r := range wanted {
		if err := planPackage(r); err != nil {
			return err
		}
	}
	if d.Step.Arguments == nil || d.Pruned {
		return nil
	}
	if !d.Spec.State.Absent() {
		d.Step.Arguments = d.installArguments(wanted)
	}
	d.Step.Arguments = append(verb, d.Step.Arguments...)
	if d.Spec.Virtualenv == "" {
		return d.checkSystem()
	}
	return d.planVirtual(ctx)
}

// wanted gives the packages of `name` or of `requirements`.
func (d *draft) wanted(ctx context.Context) ([]requirement, error) {
	file := d.Spec.Requirements
	if file == "" {
		return d.Spec.named()
	}
	exists, err := d.Exists(file)
	switch {
	case err != nil || d.Pruned:
		return nil, err
	case !exists:
		return nil, modules.Lacks("requirements", fileplan.Key(file), "the file "+file)
	}
	text, err := d.KnownText(ctx, file)
	if err != nil {
		return nil, err
	}
	listed, err := parseRequirements(text)
	if err != nil {
		return nil, modules.Fail("requirements", "%s: %v", file, err)
	}
	return listed, nil
}

// installArguments tell pip of all the packages, so that it moves none off its version for the sake of another.
func (d *draft) installArguments(wanted []requirement) []string {
	if d.Spec.Requirements != "" {
		return []string{"--requirement", d.Spec.Requirements}
	}
	var arguments []string
	for _, r := range wanted {
		arguments = append(arguments, r.String())
	}
	return arguments
}

// find gives a package as pending work would leave it.
func (d *draft) find(name string) (found installed, isThere bool) {
	effect, isPending := d.Pending.Get(d.Spec.keyOf(name))
	if !isPending {
		found, isThere = d.live.packages[name]
		return found, isThere
	}
	_ = json.Unmarshal(effect.Value, &found.version) // That of a removal has no value.
	return found, !effect.Gone
}

func (d *draft) planInstall(r requirement) error {
	found, isThere := d.find(r.name)
	switch {
	case isThere && r.isMetBy(found.version):
		return nil
	case isThere:
		d.Plan.Action = modules.Update
	default:
		d.Plan.Action = cmp.Or(d.Plan.Action, modules.Create)
	}
	version := cmp.Or(r.shownVersion(), anyVersion)
	d.Show(r.name, found.version, version)
	d.Leave(modules.Effect{Key: d.Spec.keyOf(r.name), Value: modules.JSON(version)})
	d.Step.Arguments = append(d.Step.Arguments, r.String())
	return nil
}

func (d *draft) planRemoval(r requirement) error {
	found, isThere := d.find(r.name)
	if !isThere || !r.isMetBy(found.version) {
		return nil
	}
	if found.isForeign && !d.Pruned {
		return modules.Fail("name", "%s is not pip's to remove here, since it lies in %s; use `package` for one of the distribution's", r.name, found.metadata)
	}
	d.Plan.Action = modules.Delete
	d.Show(r.name, cmp.Or(found.version, anyVersion), "")
	d.Leave(modules.Effect{Key: d.Spec.keyOf(r.name), Gone: true})
	d.Step.Arguments = append(d.Step.Arguments, r.name)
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
	case !d.System.Privileged:
		// pip would fall back to the user's home.
		return modules.NeedsRoot("name", "only root can change the system's Python; name a `virtualenv`")
	}
	return nil
}

func (d *draft) planVirtual(ctx context.Context) error {
	if err := d.checkOwner(ctx); err != nil {
		return err
	}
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

// checkOwner has pip run only as the owner of the environment, since it runs the code that is there.
func (d *draft) checkOwner(ctx context.Context) error {
	runner := os.Geteuid()
	if d.Spec.User != "" {
		var err error
		runner, err = d.Accounts.PlannedID(ctx, "user", "user", d.Spec.User)
		if err != nil {
			return err
		}
	}
	if runner != os.Geteuid() && !d.System.Privileged {
		return modules.NeedsRoot("user", "only root can run pip as another user")
	}
	folder, err := d.FindForWrite("virtualenv", d.Spec.Virtualenv)
	if err != nil || folder.Node == nil || folder.Node.UID == runner {
		return err
	}
	owner := cmp.Or(folder.Node.Owner, d.Accounts.Name(ctx, "user", folder.Node.UID))
	return modules.Fail("virtualenv", "%s belongs to %s; declare `user: %[2]s`", d.Spec.Virtualenv, owner)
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
