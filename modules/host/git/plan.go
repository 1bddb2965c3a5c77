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
	return true, err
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

func (d *draft) update(ctx context.Context, c *checkout, have state) error {
	want, err := c.resolve(ctx, d.Spec.Ref)
	if err != nil {
		return err
	}
	if strings.HasPrefix(have.commit, want.Commit) {
		want.Commit = have.commit
	}
	old := map[string]string{"repo": public(have.origin), "commit": have.commit, "branch": have.branch}
	now := map[string]string{"repo": public(address(d.item)), "commit": want.Commit, "branch": want.Branch}
	// A commit or a tag is satisfied by whichever branch is on it.
	moves := want.Commit != have.commit || want.Branch != "" && want.Branch != have.branch
	for _, field := range []string{"repo", "branch", "commit"} {
		switch {
		case old[field] == now[field] && have.commit != "" || field == "branch" && !moves:
		case now[field] != "" && (old[field] == "" || have.commit == ""):
			d.plan.Changes = append(d.plan.Changes, modules.Added(field, now[field]))
		case now[field] != "":
			d.plan.Changes = append(d.plan.Changes, modules.Changed(field, old[field], now[field]))
		case have.commit != "":
			d.plan.Changes = append(d.plan.Changes, modules.Removed(field, old[field]))
		}
	}
	var lost []string
	if have.modified != nil {
		lost = []string{"changes to " + some(have.modified)}
	}
	if moves && have.commit != "" {
		revisions := []string{"HEAD"}
		if want.Branch != "" {
			revisions = append(revisions, "refs/heads/"+want.Branch)
		}
		if unpushed, err := c.unpushed(ctx, revisions, "--tags", want.Commit); err != nil {
			return err
		} else if unpushed {
			lost = append(lost, "commits that the remote does not have")
		}
	}
	if lost != nil && !moves && !d.Spec.Force {
		d.plan.Notice, lost = "it has local "+lost[0]+", which stay", nil
	}
	if err := d.discard(lost); err != nil {
		return err
	}
	if d.Step.Origin = old["repo"] != now["repo"]; moves || lost != nil {
		d.Step.Target = &want
	}
	if have.commit == "" {
		d.plan.Action = modules.Create
	} else if d.plan.Changes != nil {
		d.plan.Action = modules.Update
	}
	if isFull(want.Commit) {
		d.plan.Outputs = modules.Outputs{"commit": modules.JSON(want.Commit)}
	}
	return nil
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

func some(names []string) string {
	if len(names) > 3 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:3], ", "), len(names)-3)
	}
	return strings.Join(names, ", ")
}

func (d *draft) remove(ctx context.Context, c *checkout, have state, place *hostfs.Place) error {
	others, err := c.run(ctx, "status", "--porcelain", "--ignored", "--untracked-files=normal", "--ignore-submodules=none")
	if err != nil {
		return err
	}
	var lost, names []string
	for line := range strings.Lines(others) {
		names = append(names, strings.TrimSpace(line[3:]))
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
