package tool

import (
	"cmp"
	"context"
	"errors"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// Outline gathers the plan of a setting that is kept both in files and in the running system.
// Its changes speak of values, and not of the files that hold them.
type Outline struct {
	*View
	Plan     modules.Plan
	resource *modules.Resource
}

// Outline runs decide, which describes a resource's work, and gives the result. A plan with changes is an update
// unless decide says otherwise. It is deferred if a field, or a file that decide reads, is not known yet.
func (v *View) Outline(resource *modules.Resource, decide func(o *Outline) error) (modules.Plan, error) {
	if len(resource.Unknown) > 0 {
		return modules.Plan{Action: modules.Deferred}, nil
	}
	o := &Outline{View: v, resource: resource}
	err := decide(o)
	switch {
	case errors.Is(err, content.ErrUnknown):
		return modules.Plan{Action: modules.Deferred, Reason: err.Error()}, nil
	case err != nil:
		return modules.Plan{}, err
	case o.Plan.Changes != nil:
		o.Plan.Action = cmp.Or(o.Plan.Action, modules.Update)
	case o.Plan.Action != modules.Deferred:
		o.Plan.Action = modules.None
	}
	return o.Plan, nil
}

// Show lists a change of a value, unless it stays the same. An empty side is one that does not exist.
func (o *Outline) Show(path, from, to string) {
	switch {
	case from == to:
	case from == "":
		o.Plan.Changes = append(o.Plan.Changes, modules.Added(path, to))
	case to == "":
		o.Plan.Changes = append(o.Plan.Changes, modules.Removed(path, from))
	default:
		o.Plan.Changes = append(o.Plan.Changes, modules.Changed(path, from, to))
	}
}

// Leave tells later plans of an effect.
func (o *Outline) Leave(effect modules.Effect) { o.Plan.Effects = append(o.Plan.Effects, effect) }

// Edit adds work on files to a step.
func (o *Outline) Edit(step *fileplan.Step, edit func(files *fileplan.Draft) error) error {
	plan, err := o.Planner.Draft(step, edit)
	if plan.Action == modules.Deferred {
		return content.ErrUnknown
	}
	o.Plan.Effects = append(o.Plan.Effects, plan.Effects...)
	return err
}

// Write adds to a step the whole text of a file, and the folders above it.
func (o *Outline) Write(ctx context.Context, step *fileplan.Step, path, text string) error {
	return o.Edit(step, func(files *fileplan.Draft) error {
		place, err := files.Target(o.System.Path(path), true, false)
		if err != nil {
			return err
		}
		if err := files.Parents(place, true); err != nil {
			return err
		}
		return files.File(ctx, place, fileplan.File{Content: content.Of([]byte(text)), Secret: o.resource.Secret})
	})
}

// Remove adds to a step the removal of a file, if it is there.
func (o *Outline) Remove(ctx context.Context, step *fileplan.Step, path string) error {
	return o.Edit(step, func(files *fileplan.Draft) error {
		place, err := files.Target(o.System.Path(path), false, true)
		if err != nil {
			return err
		}
		return files.Remove(ctx, place)
	})
}

// KnownText is Text for a file that a plan rests on. It fails with content.ErrUnknown if the content is
// still to come, and fails too if something other than a file is there.
func (v *View) KnownText(ctx context.Context, path string) (string, error) {
	place, err := v.Find("", path)
	if err != nil || place.Node == nil {
		return "", err
	}
	var text string
	var readErr error
	_ = v.Inspect(func(files *fileplan.Draft) error { // A draft would swallow content.ErrUnknown.
		text, readErr = Read(ctx, files, place)
		return nil
	})
	return text, readErr
}

// Exists reports whether a path will lead to something.
func (v *View) Exists(path string) (bool, error) {
	place, err := v.Find("", path)
	return err == nil && place.Node != nil, err
}

// Names lists what a folder will hold, in order. Anything but a folder holds nothing.
func (v *View) Names(dir string) ([]string, error) {
	place, err := v.Find("", dir)
	if err != nil || !place.Node.Is(hostfs.Dir) {
		return nil, err
	}
	return v.Planner.View.List(place.Path, place.Node)
}

// IsSettled reports whether a plan was made and has nothing to do, as that of an exported spec must.
func IsSettled(plan modules.Plan, err error) bool { return err == nil && plan.Action == modules.None }

// PreferPath orders a resource after whatever makes a clean path. Nothing makes "/", whose key would stand for every path.
func PreferPath(c *modules.Checked, path string) {
	if path != "/" {
		c.Prefers = append(c.Prefers, fileplan.Key(path))
	}
}
