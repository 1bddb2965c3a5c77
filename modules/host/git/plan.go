package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// draft is the plan of one checkout as it takes shape.
type draft struct {
	*item
	files *fileplan.Draft
	plan  modules.Plan
}

func plan(ctx context.Context, b batch) []modules.Plan {
	p := fileplan.New(b.Env)
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		if len(it.Unknown) > 0 {
			return modules.Plan{Action: modules.Deferred}, nil
		}
		d := &draft{item: it}
		files, err := p.Draft(&it.Step.Files, func(files *fileplan.Draft) error {
			d.files = files
			return d.decide(ctx)
		})
		d.plan.Effects = files.Effects
		return d.plan, err
	})
}

func (d *draft) decide(ctx context.Context) error {
	s := &d.Spec
	place, err := d.files.Target(s.Path, true, s.State.Absent())
	if err != nil {
		return err
	}
	exists, err := d.locate(ctx, place)
	if err != nil || !exists && s.State.Absent() {
		return err
	}
	if d.Pruned { // it is only named, whatever it holds
		d.plan.Action = modules.Delete
		return nil
	}
	if !exists {
		if err := d.makeFolder(ctx, place); err != nil {
			return err
		}
	}
	if d.Step.UID == hostfs.PendingID {
		d.plan = modules.Plan{Action: modules.Deferred, Reason: "the repository is read as a user who is still to be created"}
		return nil
	}
	c, err := open(ctx, d.files.Accounts, place.Path, address(d.item), d.Step.UID)
	var have state
	if err == nil && exists {
		have, err = c.read(ctx)
	}
	switch {
	case err != nil:
		return err
	case s.State.Absent():
		return d.remove(ctx, c, have, place)
	}
	return d.update(ctx, c, have)
}

// locate reports whether there is a repository at a place, and finds the user that git runs as.
func (d *draft) locate(ctx context.Context, place *hostfs.Place) (exists bool, err error) {
	d.Step.Path, d.Step.UID = place.Path, os.Geteuid()
	if place.Node != nil {
		d.Step.UID = place.Node.UID
	}
	if d.Spec.User != "" && !d.Spec.State.Absent() {
		if d.Step.UID, err = d.files.AccountID(ctx, "user", "user", d.Spec.User); err != nil {
			return false, err
		}
	}
	if place.Node == nil {
		return false, nil
	}
	if err := place.CheckWritable(); err != nil || place.Node.Type != hostfs.Dir {
		return false, cmp.Or[error](err, modules.Fail("path", "%s is a %s, not a directory", place.Path, place.Node.Type))
	}
	names, err := d.files.View.List(place.Path, place.Node)
	if err != nil || len(names) == 0 {
		return false, err
	} else if !slices.Contains(names, ".git") {
		return false, modules.Fail("path", "%s is not a checkout, and is not empty; move it away first", place.Path)
	}
	repository, err := d.files.View.Child(place, ".git")
	if err == nil && repository.Node.Type == hostfs.File {
		err = modules.Fail("path", "%s is a linked work tree or a submodule; manage the checkout that it belongs to", place.Path)
	} else if err == nil && (repository.Node.UID != d.Step.UID || place.Node.UID != d.Step.UID) {
		err = modules.Fail("path", "%s and its .git must both belong to %s; change their owner first", place.Path, cmp.Or(d.Spec.User, "one user"))
	}
	if err != nil {
		return true, err
	}
	return true, checkPlainFiles(place.Path)
}

// checkPlainFiles fails if a file that git always reads is a FIFO or a device, on which it would wait.
func checkPlainFiles(checkout string) error {
	for _, name := range strings.Fields(".git .git/HEAD .git/config .git/index .git/packed-refs .git/info/attributes .git/info/exclude .gitattributes .gitignore") {
		info, err := os.Stat(checkout + "/" + name)
		if err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeDevice) != 0 {
			return modules.Fail("path", "%s/%s is not a regular file", checkout, name)
		}
	}
	return nil
}

func (d *draft) makeFolder(ctx context.Context, place *hostfs.Place) error {
	d.Step.Init = true
	access := fileplan.Access{Owner: d.Spec.User}
	if access.Owner != "" && d.Step.UID != hostfs.PendingID && (place.Node == nil || place.Node.UID != d.Step.UID) {
		user, err := d.files.Accounts.User(ctx, access.Owner)
		if err != nil {
			return err
		} else if user != nil {
			access.Group = strconv.Itoa(user.GID)
		}
	}
	if err := d.files.Parents(place, true); err != nil {
		return err
	}
	return d.files.Dir(ctx, place, access, 0o755)
}

// discard lists local work that the plan would lose, or fails without `force`.
func (d *draft) discard(lost []string) error {
	if lost != nil && !d.Spec.Force {
		return modules.Fail("path", "%s has local %s; save them, or discard them with `force: true`", d.Spec.Path, strings.Join(lost, ", and "))
	}
	for _, what := range lost {
		d.plan.Changes = append(d.plan.Changes, modules.Removed("local", what))
	}
	return nil
}

func some(paths []string) string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = printable(path)
	}
	if len(names) > 3 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:3], ", "), len(names)-3)
	}
	return strings.Join(names, ", ")
}

func (d *draft) remove(ctx context.Context, c *checkout, have state, place *hostfs.Place) error {
	others, err := c.list(ctx, "status", "--porcelain", "-z", "--no-renames", "--ignored", "--untracked-files=normal", "--ignore-submodules=none")
	if err != nil {
		return err
	}
	var lost, names []string
	for _, entry := range others {
		name := entry[len("XY "):]
		if _, looksModified := have.lookalikes[name]; !looksModified {
			names = append(names, name)
		}
	}
	if names != nil {
		lost = []string{"changes to " + some(names)}
	}
	if unpushed, err := c.unpushed(ctx, []string{"HEAD", "--branches", "refs/stash"}); err != nil {
		return err
	} else if unpushed {
		lost = append(lost, "commits that the remote does not have")
	}
	d.plan.Action, d.plan.Changes = modules.Delete, []modules.Change{modules.Removed("commit", have.commit)}
	if err := d.discard(lost); err != nil {
		return err
	}
	return d.removeTree(ctx, place)
}

func (d *draft) removeTree(ctx context.Context, place *hostfs.Place) error {
	if err := d.files.Children(place, func(_ string, child *hostfs.Place) error { return d.removeTree(ctx, child) }); err != nil {
		return err
	}
	return d.files.Remove(ctx, place)
}
