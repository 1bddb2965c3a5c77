package knownhost

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/authorizedkey"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// draft is the plan of one resource as it takes shape.
type draft struct {
	*item
	view  *tool.View
	files *fileplan.Draft
	// owner is nil unless the file is a user's.
	owner *authorizedkey.Owner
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
		if len(it.Unknown) > 0 {
			return modules.Plan{Action: modules.Deferred}, nil
		}
		d := &draft{item: it, view: view}
		plan, err := view.Planner.Draft(&it.Step, func(files *fileplan.Draft) error {
			d.files = files
			return d.decide(ctx)
		})
		// The report speaks of keys: a diff would show hashes, or be hidden with a private file.
		accessChanges := slices.DeleteFunc(plan.Changes, func(c modules.Change) bool { return c.Path == "content" })
		if plan.Action.Works() {
			plan.Changes = append(d.keyChanges, accessChanges...)
		}
		return plan, err
	})
}

func (d *draft) decide(ctx context.Context) (err error) {
	s := &d.Spec
	path := cmp.Or(s.Path, systemFile)
	field := "path"
	if s.User != "" {
		d.owner, err = authorizedkey.FindOwner(ctx, d.view, s.User)
		switch {
		case err != nil:
			return err
		case d.owner == nil && s.State.Absent():
			return nil
		case d.owner == nil:
			return modules.Lacks("user", "user:"+s.User, fmt.Sprintf("user %q", s.User))
		}
		path = d.owner.Path(userFile)
		field = "user"
	}
	place, err := d.files.Target(d.view.System.Path(path), true, s.State.Absent())
	if err != nil {
		return err
	}
	text, err := authorizedkey.ReadKeyFile(ctx, d.files, field, place)
	if err != nil {
		return err
	}
	edited, err := editFile(text, s)
	if err != nil || edited.changes == nil {
		return err
	}
	if edited.revoked && !s.State.Absent() {
		d.files.Notify("the file also has this key as @revoked, and ssh refuses it wherever that entry applies")
	}
	d.keyChanges = edited.changes
	return d.planFile(ctx, place, edited.text())
}

// planFile keeps the mode of a file that is there. A host's key is public even if it came from a secret.
func (d *draft) planFile(ctx context.Context, place *hostfs.Place, text string) error {
	want := fileplan.File{Content: content.Of([]byte(text))}
	if place.Node != nil {
		return d.files.File(ctx, place, want)
	}
	var err error
	if d.owner == nil {
		err = d.files.Parents(place, false)
	} else {
		want.Access = d.owner.Access("0600")
		err = d.owner.PlanFolder(ctx, d.view, d.files, place)
	}
	if err != nil {
		return err
	}
	return d.files.File(ctx, place, want)
}
