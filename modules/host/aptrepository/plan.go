package aptrepository

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// draft is the plan of one repository's files as it takes shape.
type draft struct {
	*item
	view  *tool.View
	files *fileplan.Draft
	// keyring is the path of the keyring that the repository is to trust, if any.
	keyring string
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	view := k.system.View(b.Env)
	drafts := make([]draft, len(b.Items))
	plans := b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		return view.Planner.Draft(&it.Step, func(files *fileplan.Draft) error {
			d := &drafts[slices.Index(b.Items, it)]
			*d = draft{item: it, view: view, files: files}
			return d.planFiles(ctx)
		})
	})
	if err := refuseConflicts(ctx, view, drafts, plans); err != nil {
		return modules.FailPlans(len(plans), err)
	}
	for i, it := range b.Items {
		planRefresh(b.Env, it.Spec.Name, &plans[i])
	}
	return plans
}

// planRefresh adds the refresh of the index that follows a change, or that an earlier run has left undone.
func planRefresh(env modules.Env, name string, plan *modules.Plan) {
	undone, err := apt.RepositoryMarker(env, name).IsSet()
	if err != nil {
		plan.Error = modules.AsFailure(err)
	}
	if undone && plan.Action == "" && plan.Error == nil {
		plan.Action = modules.Run
		plan.Reason = "the package index has not been refreshed since it changed"
	}
	if plan.Action.Works() {
		plan.Effects = append(plan.Effects, apt.PendingRefresh(name))
	}
}

func (d *draft) planFiles(ctx context.Context) error {
	if err := d.requireApt(); err != nil {
		return err
	}
	absent := d.Spec.State.Absent()
	place, err := d.files.Target(d.view.System.Path(d.Spec.path()), !absent, absent)
	if err != nil {
		return err
	}
	oldText, err := d.read(ctx, place)
	if err != nil {
		return err
	}
	if absent {
		err = d.files.Remove(ctx, place)
	} else {
		err = d.planSource(ctx, place, oldText)
	}
	if err != nil {
		return err
	}
	return d.removeUnusedKeyrings(ctx, oldText)
}

func (d *draft) requireApt() error {
	dir, err := d.view.Find("name", "/etc/apt")
	if err != nil {
		return err
	}
	if dir.Node == nil {
		return errors.New("this system has no apt: there is no /etc/apt")
	}
	return nil
}

// read gives the text of the repository's file. It is empty if there is none, or only a link that is to be removed.
func (d *draft) read(ctx context.Context, place *hostfs.Place) (string, error) {
	switch {
	case place.Node == nil || place.Node.Type == hostfs.Link:
		return "", nil
	case place.Node.Type != hostfs.File:
		return "", modules.Fail("name", "%s is a %s, not a file", place.Path, place.Node.Type)
	}
	return tool.Read(ctx, d.files, place)
}

// planSource plans the keyring, and then the file that names it.
func (d *draft) planSource(ctx context.Context, place *hostfs.Place, oldText string) error {
	if err := d.planKeyring(ctx); err != nil {
		return err
	}
	if err := d.files.Parents(place, true); err != nil {
		return err
	}
	if err := d.requireMethods(); err != nil {
		return err
	}
	want := fileplan.File{Secret: d.Secret || d.Spec.hasPassword()}
	if want.Secret {
		want.Mode = "0600"
	}
	// A file that says the same in other words stays as it is.
	text := d.Spec.render(d.keyring)
	if !sameSources(oldText, text) {
		want.Content = content.Of([]byte(text))
	}
	return d.files.File(ctx, place, want)
}

// requireMethods fails for a scheme that apt has no program for, since that stops every refresh.
func (d *draft) requireMethods() error {
	for _, uri := range d.Spec.URIs {
		scheme, _, _ := strings.Cut(uri, ":")
		method, err := d.view.Find("uris", "/usr/lib/apt/methods/"+scheme)
		if err != nil {
			return err
		}
		if method.Node == nil {
			return &modules.Failure{
				Field:   "uris",
				Missing: fileplan.Key(method.Path),
				Message: fmt.Sprintf("apt has no method for %s: URIs; correct the scheme, or install its transport first", scheme),
			}
		}
	}
	return nil
}
