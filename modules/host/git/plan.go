package git

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// draft is the plan of one checkout as it takes shape.
type draft struct {
	*item
	view  *tool.View
	files *fileplan.Draft
	plan  modules.Plan
	// checkout and have are set once the folder has been found. have stays empty for a checkout that is still to be made.
	checkout *checkout
	have     state
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	view := k.system.View(b.Env)
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		if len(it.Unknown) > 0 {
			return modules.Plan{Action: modules.Deferred}, nil
		}
		d := &draft{item: it, view: view}
		filePlan, err := view.Planner.Draft(&it.Step.Files, func(files *fileplan.Draft) error {
			d.files = files
			return d.decide(ctx)
		})
		if err != nil {
			return modules.Plan{}, err
		}
		d.plan.Effects = filePlan.Effects
		return d.plan, nil
	})
}

func (d *draft) show(change modules.Change) {
	d.plan.Changes = append(d.plan.Changes, change)
}

func (d *draft) decide(ctx context.Context) error {
	absent := d.Spec.State.Absent()
	folder, err := d.files.Target(d.view.System.Path(d.Spec.Path), true, absent)
	if err != nil {
		return err
	}
	uid, err := d.runningUser(ctx, folder)
	if err != nil {
		return err
	}
	d.Step.Path = folder.Path
	d.Step.UID = uid
	exists, err := d.holdsRepository(folder)
	switch {
	case err != nil:
		return err
	case absent && !exists:
		return nil
	case d.Pruned:
		// A prune only names the checkout, whatever it holds.
		d.plan.Action = modules.Delete
		return nil
	case !exists:
		if err := d.planFolder(ctx, folder); err != nil {
			return err
		}
	}
	if uid == hostfs.PendingID {
		d.plan = modules.Plan{Action: modules.Deferred, Reason: "the repository is read as a user who is still to be created"}
		return nil
	}
	if err := d.read(ctx, exists); err != nil {
		return err
	}
	if absent {
		return d.planRemoval(ctx, folder)
	}
	return d.planUpdate(ctx)
}

// runningUser gives the id that git runs as: that of the declared user, or else of the folder's owner, or else our own.
func (d *draft) runningUser(ctx context.Context, folder *hostfs.Place) (int, error) {
	switch {
	case d.Spec.User != "" && !d.Spec.State.Absent():
		return d.view.Accounts.PlannedID(ctx, "user", "user", d.Spec.User)
	case folder.Node != nil:
		return folder.Node.UID, nil
	}
	return os.Geteuid(), nil
}

// holdsRepository is false for a folder that is missing or empty. It fails for one that holds anything but a
// repository that this kind can manage.
func (d *draft) holdsRepository(folder *hostfs.Place) (bool, error) {
	if folder.Node == nil {
		return false, nil
	}
	if err := folder.CheckWritable(); err != nil {
		return false, err
	}
	if folder.Node.Type != hostfs.Dir {
		return false, modules.Fail("path", "%s is a %s, not a directory", folder.Path, folder.Node.Type)
	}
	names, err := d.files.View.List(folder.Path, folder.Node)
	if err != nil || len(names) == 0 {
		return false, err
	}
	if !slices.Contains(names, ".git") {
		return false, modules.Fail("path", "%s is not a checkout, and is not empty; move it away first", folder.Path)
	}
	return true, d.checkRepository(folder)
}

func (d *draft) checkRepository(folder *hostfs.Place) error {
	gitDir, err := d.files.View.Child(folder, ".git")
	if err != nil {
		return err
	}
	if gitDir.Node.Type == hostfs.File {
		return modules.Fail("path",
			"%s is a linked work tree or a submodule; manage the checkout that it belongs to", folder.Path)
	}
	if gitDir.Node.UID != d.Step.UID || folder.Node.UID != d.Step.UID {
		return modules.Fail("path", "%s and its .git must both belong to %s; change their owner first",
			folder.Path, cmp.Or(d.Spec.User, "one user"))
	}
	return checkPlainFiles(folder.Path)
}

// alwaysRead are the files of a checkout that any call of git may open.
var alwaysRead = []string{
	".git", ".git/HEAD", ".git/config", ".git/index", ".git/packed-refs", ".git/info/attributes", ".git/info/exclude",
	".gitattributes", ".gitignore",
}

// checkPlainFiles fails if one of them is a FIFO or a device, on which git would wait for ever.
func checkPlainFiles(path string) error {
	for _, name := range alwaysRead {
		info, err := os.Stat(path + "/" + name)
		if err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeDevice) != 0 {
			return modules.Fail("path", "%s/%s is not a regular file", path, name)
		}
	}
	return nil
}

// planFolder plans the folder of a new checkout. One that goes to the declared user gets that user's group too.
func (d *draft) planFolder(ctx context.Context, folder *hostfs.Place) error {
	d.Step.Init = true
	access := fileplan.Access{Owner: d.Spec.User}
	userExists := d.Spec.User != "" && d.Step.UID != hostfs.PendingID
	changesOwner := folder.Node == nil || folder.Node.UID != d.Step.UID
	if userExists && changesOwner {
		user, err := d.view.Accounts.User(ctx, d.Spec.User)
		if err != nil {
			return err
		}
		if user != nil {
			access.Group = strconv.Itoa(user.GID)
		}
	}
	if err := d.files.Parents(folder, true); err != nil {
		return err
	}
	return d.files.Dir(ctx, folder, access, 0o755)
}

// read opens the checkout, and reads its state if it exists.
func (d *draft) read(ctx context.Context, exists bool) error {
	c, err := openCheckout(ctx, d.view, d.Step.Path, repoAddress(d.item), d.Step.UID)
	if err != nil {
		return err
	}
	d.checkout = c
	if !exists {
		return nil
	}
	have, err := c.readState(ctx)
	if err != nil {
		return err
	}
	d.have = have
	return nil
}

func (d *draft) planRemoval(ctx context.Context, folder *hostfs.Place) error {
	lost, err := d.workLostByRemoval(ctx)
	if err != nil {
		return err
	}
	d.plan.Action = modules.Delete
	d.show(modules.Removed("commit", d.have.commit))
	if err := d.planDiscard(lost); err != nil {
		return err
	}
	return d.removeTree(ctx, folder)
}

func (d *draft) removeTree(ctx context.Context, place *hostfs.Place) error {
	err := d.files.Children(place, func(_ string, child *hostfs.Place) error {
		return d.removeTree(ctx, child)
	})
	if err != nil {
		return err
	}
	return d.files.Remove(ctx, place)
}
