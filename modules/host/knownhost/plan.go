package knownhost

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/authorizedkey"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// draft is the plan of a joint as it takes shape. Its resources have one file and one state.
type draft struct {
	items []*item
	// plans holds what each has to tell of its keys.
	plans []modules.Plan
	view  *tool.View
	files *fileplan.Draft
	// owner is nil unless the file is a user's.
	owner *authorizedkey.Owner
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
	return fileplan.PlanJoints(b, func(joint batch) []modules.Plan {
		d := &draft{items: joint.Items, plans: make([]modules.Plan, len(joint.Items)), view: view}
		failure := joint.Items[0].Do(ctx, modules.ReadLimit, d.plan)
		if failure != nil {
			return modules.FailPlans(len(joint.Items), failure)
		}
		return d.plans
	})
}

func (d *draft) plan(ctx context.Context) error {
	var step fileplan.Step
	whole, err := d.view.Planner.Draft(&step, func(files *fileplan.Draft) error {
		d.files = files
		return d.decide(ctx)
	})
	if err != nil {
		return err
	}
	if whole.Action == modules.Deferred {
		d.plans = slices.Repeat([]modules.Plan{whole}, len(d.items))
		return nil
	}
	first := slices.IndexFunc(d.plans, func(plan modules.Plan) bool { return plan.Action.Works() })
	if first >= 0 && whole.Action.Works() {
		// The report speaks of keys: a diff would show hashes, or be hidden with a private file.
		accessChanges := slices.DeleteFunc(whole.Changes, func(c modules.Change) bool { return c.Path == "content" })
		d.plans[first].Action = whole.Action
		d.plans[first].Changes = append(d.plans[first].Changes, accessChanges...)
	}
	fileplan.ShareStep(whole, step, d.items, d.plans)
	return nil
}

func (d *draft) decide(ctx context.Context) (err error) {
	if len(d.items[0].Unknown) > 0 {
		d.files.Defer("")
		return nil
	}
	s := &d.items[0].Spec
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
	edited, err := d.editAll(text)
	if err != nil || edited == text {
		return err
	}
	return d.planFile(ctx, place, edited)
}

// editAll gives a text as each resource in turn leaves it.
func (d *draft) editAll(text string) (string, error) {
	lines := slices.Collect(strings.Lines(text))
	hashed := hashedNames{}
	for i, it := range d.items {
		edited, err := editLines(lines, hashed, &it.Spec)
		if err != nil {
			return "", err
		}
		lines = edited.lines
		if edited.changes == nil {
			continue
		}
		d.plans[i] = modules.Plan{Action: modules.Update, Changes: edited.changes}
		if edited.revoked && !it.Spec.State.Absent() {
			d.plans[i].Notice = "the file also has this key as @revoked, and ssh refuses it wherever that entry applies"
		}
	}
	return strings.Join(lines, ""), nil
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
