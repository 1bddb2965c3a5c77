package lxd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
)

// create plans a new instance, in place of old if that is not nil.
func (d *instanceDraft) create(ctx context.Context, old *object) error {
	spec, step := d.spec, d.step
	src, err := spec.declaredSource()
	if err != nil {
		return err
	}
	if src == nil && !d.Waits("image") && !d.Waits("source") {
		if spec.RenamedFrom != "" || spec.MovedFrom != "" {
			former := d.through(cmp.Or(spec.MovedFrom, d.connection)).qualify(spec.formerName(), true)
			return modules.Fail("", "neither %s nor %s exists; correct the names, or give it an `image` or a `source` to be made from", d.qualify(spec.Name, true), former)
		}
		return modules.Fail("", "the instance %s does not exist; give it an `image` or a `source`", spec.Name)
	}
	if _, _, err := d.holder(ctx, instances); err != nil {
		return err
	}
	from, err := src.resolve(ctx, d.site, spec)
	if err != nil {
		return err
	}
	before, base := &object{}, from.base
	if old != nil { // what is not declared carries over
		before = &object{Description: old.Description, Profiles: old.Profiles, Ephemeral: old.Ephemeral, Devices: old.Devices, Config: maps.Clone(old.Config)}
		maps.DeleteFunc(before.Config, func(key, _ string) bool { return bookkeeping(key) })
		base = before
	}
	want := spec.onto(base)
	want.Devices = spec.withInitial(want.Devices)
	want.Name, want.Type = spec.Name, cmp.Or(spec.Type, from.base.Type, container)
	if from.base.Type != "" && from.base.Type != want.Type {
		return modules.Fail("type", "the source makes a %s, not a %s", from.base.Type, want.Type)
	}
	if step.To = cmp.Or(spec.Status, running); old != nil {
		step.To = d.wantedStatus(old)
		d.plan.Action = modules.Replace
		d.show(modules.Changed("image", recordedSource(old).String(), src.String()))
		d.explain("the instance is deleted, with all its data and snapshots, once its replacement has been built")
	} else if d.plan.Action = modules.Create; src != nil {
		d.show(modules.Added("name", spec.Name), modules.Added("image", src.String()), modules.Added("type", want.Type))
	}
	if d.show(differences(before, want)...); old == nil {
		d.show(modules.Added("status", step.To))
	} else if step.To != statusOf(old) {
		d.show(modules.Changed("status", statusOf(old), step.To))
	}
	if _, err := d.welcomes(ctx, base, want); err != nil {
		return err
	}
	switch {
	case want.Architecture != "" && from.architecture != "" && want.Architecture != from.architecture:
		return modules.Fail("architecture", "the source is for %s, not %s; leave `architecture` out, or name another image", from.architecture, want.Architecture)
	case from.request.Type == api.SourceTypeNone && want.Type == container && step.To != stopped:
		return modules.Fail("status", "an empty container has nothing to run; give it `status: stopped`")
	}
	if step.Member = spec.Target; old != nil && spec.Target == "" {
		step.Member = old.member()
	} else if old == nil && spec.Target != "" {
		d.show(modules.Added("target", spec.Target))
	}
	if src != nil {
		want.Config[sourceKey] = src.record()
	}
	// A declared status is reached by the next run in any case.
	if step.Marked = old != nil || step.To != stopped && (spec.Status == "" || spec.WaitFor != nil); step.Marked {
		want.Config[resumeKey] = step.To
	}
	step.Name, step.From, step.Create = spec.Name, stopped, &creation{Instance: want, Source: from.request, Import: from.carried}
	if from.request.Type == api.SourceTypeCopy { // LXD adds the original's keys and devices
		step.Edit = &edit{from.base, want}
	}
	if old != nil {
		step.Create.Replaces = statusOf(old)
	}
	d.explain(from.reason)
	d.explain(from.doubt)
	d.plan.Provisional = from.doubt != ""
	planned := *want
	planned.New = true
	d.leaves(&planned, stopped)
	return nil
}

// rebuilds reports whether the declared source has changed, and the instance is to be replaced for it.
func (d *instanceDraft) rebuilds(ctx context.Context, live *object) (bool, error) {
	src, err := d.spec.declaredSource()
	if err != nil || src == nil || d.Waits("source") {
		return false, err
	}
	was, base := recordedSource(live), live.Config["volatile.base_image"]
	switch {
	case was != nil && was.record() == src.record(), src.Fingerprint != "" && strings.HasPrefix(base, src.Fingerprint):
		return false, nil
	case was == nil && d.spec.Rebuild:
		d.plan.Notice = "it has no record of what it was made from, so it is never rebuilt"
	case was == nil:
	case !d.spec.Rebuild:
		d.plan.Notice = fmt.Sprintf("it was made from %s, not %s; it is left as it is, since only `rebuild: true` replaces an instance", was, src)
	default:
		from, err := src.resolve(ctx, d.site, d.spec)
		if err != nil || from.fingerprint == "" || from.fingerprint != base {
			return true, cmp.Or(err, deletable("rebuild", live))
		}
		// Another name for the same image is recorded, so that the name's moving later is no change.
		d.step.Source = src.record()
		d.show(modules.Changed("image", was.String(), src.String()))
		d.explain("the image is the same, so only its name is recorded")
	}
	return false, nil
}
