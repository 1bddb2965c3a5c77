package authorizedkey

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// draft is the plan of one resource as it takes shape.
type draft struct {
	*item
	view  *tool.View
	files *fileplan.Draft
	owner *Owner
	// keyChanges lists the keys that change.
	keyChanges []modules.Change
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	view := k.system.View(b.Env)
	var users []string
	for _, it := range b.Items {
		users = append(users, it.Spec.User)
	}
	if err := accounts.Preload(ctx, view, users, nil); err != nil {
		return modules.FailPlans(len(b.Items), err)
	}
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		d := &draft{item: it, view: view}
		plan, err := view.Planner.Draft(&it.Step, func(files *fileplan.Draft) error {
			d.files = files
			return d.decide(ctx)
		})
		if err != nil || !plan.Action.Works() {
			return plan, err
		}
		// The file is private, so its diff would be hidden. The keys are not, so they are shown in its place.
		accessChanges := slices.DeleteFunc(plan.Changes, func(c modules.Change) bool { return c.Path == "content" })
		plan.Changes = append(d.keyChanges, accessChanges...)
		return plan, nil
	})
}

func (d *draft) decide(ctx context.Context) error {
	s := &d.Spec
	owner, err := FindOwner(ctx, d.view, s.User)
	switch {
	case err != nil:
		return err
	case owner == nil && s.State.Absent():
		return nil
	case owner == nil:
		return modules.Lacks("user", "user:"+s.User, fmt.Sprintf("user %q", s.User))
	}
	d.owner = owner
	place, err := d.files.Target(d.view.System.Path(owner.Path(keyFile)), true, s.State.Absent())
	if err != nil {
		return err
	}
	oldText, err := ReadKeyFile(ctx, d.files, "user", place)
	if err != nil {
		return err
	}
	edited, err := editKeys(oldText, d.item)
	if err != nil {
		return err
	}
	if edited.purged && d.Incomplete {
		d.files.Defer("a declared key is not known yet")
		return nil
	}
	d.keyChanges = edited.changes
	if d.keyChanges != nil && !s.State.Absent() {
		if err := d.warnOfAccess(ctx); err != nil {
			return err
		}
	}
	return d.planFile(ctx, place, edited.text)
}

func (d *draft) planFile(ctx context.Context, place *hostfs.Place, text []byte) error {
	const writableByOthers = 0o022
	want := fileplan.File{Content: content.Of(text), Secret: d.Secret}
	switch {
	case place.Node == nil && d.keyChanges == nil:
		return nil
	case place.Node == nil:
		want.Access = d.owner.Access("0600")
		if err := d.owner.PlanFolder(ctx, d.view, d.files, place); err != nil {
			return err
		}
	case d.Secret:
		want.Mode = "0600"
	case place.Node.Mode&writableByOthers != 0 && !d.Spec.State.Absent():
		// sshd would pass the file over.
		want.Mode = fileplan.ModeText(place.Node.Mode &^ writableByOthers)
	}
	return d.files.File(ctx, place, want)
}

// warnOfAccess says if sshd would pass the file over for an owner or a mode that this kind does not manage.
func (d *draft) warnOfAccess(ctx context.Context) error {
	user := d.Spec.User
	uid, err := d.view.Accounts.PlannedID(ctx, "user", "user", user)
	if err != nil {
		return err
	}
	file := d.owner.Path(keyFile)
	folder := filepath.Dir(file)
	home := filepath.Dir(folder)
	for _, path := range []string{file, folder, home} {
		place, err := d.view.Find("user", path)
		if err != nil {
			return err
		}
		node := place.Node
		if node == nil {
			continue
		}
		isRootsAndOpen := node.UID == 0 && node.Mode&0o055 != 0
		switch {
		case node.UID != uid && !isRootsAndOpen:
			d.files.Notify(fmt.Sprintf("sshd will not use these keys until %s belongs to %s", path, user))
		case node.Type == hostfs.Dir && node.Mode&0o002 != 0:
			d.files.Notify(fmt.Sprintf("sshd will not use these keys while everyone can write in %s", path))
		}
	}
	return nil
}
