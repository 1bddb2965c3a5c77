package instance

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// draftCreation is a new instance while it is being planned.
type draftCreation struct {
	// source is nil while it is not known.
	source   *source
	resolved resolvedSource
	// base is what the spec is applied to, and want the result.
	base *project.Object
	want *project.Object
}

// planNew plans an instance where there is none.
func (d *instanceDraft) planNew(ctx context.Context) error {
	c, err := d.draftCreation(ctx, nil)
	if err != nil {
		return err
	}
	d.plan.Action = modules.Create
	d.step.WantStatus = cmp.Or(d.spec.Status, project.Running)
	d.step.Member = d.spec.Target
	// A declared status is reached by the next run in any case, so only a default one and a wait need a record.
	nextRunWouldNotFinish := d.spec.Status == "" || d.spec.WaitFor != nil
	d.step.Resumable = d.step.WantStatus != project.Stopped && nextRunWouldNotFinish

	if c.source != nil {
		d.show(modules.Added("name", d.spec.Name), modules.Added("image", c.source.String()), modules.Added("type", c.want.Type))
	}
	d.show(project.Diff(&project.Object{}, c.want)...)
	d.show(modules.Added("status", d.step.WantStatus))
	if d.spec.Target != "" {
		d.show(modules.Added("target", d.spec.Target))
	}
	if err := d.finishCreation(ctx, c); err != nil {
		return err
	}
	if d.spec.hasFormerPlace() {
		d.explain("there is no " + d.spec.formerName() + " to rename or move, so it is a new instance")
	}
	return nil
}

// planRebuild plans a new instance in place of an old one. What is not declared carries over.
func (d *instanceDraft) planRebuild(ctx context.Context, old *project.Object) error {
	if old.Name != d.spec.Name {
		return modules.Fail("rebuild", "%s cannot be renamed and rebuilt at once; apply the rename first, without `rebuild`", old.Name)
	}
	fromImage := imageKeys(old) // the new image brings its own
	c, err := d.draftCreation(ctx, &project.Object{
		Description: old.Description,
		Profiles:    old.Profiles,
		Ephemeral:   old.Ephemeral,
		Devices:     old.Devices,
		Config:      project.Without(old.Config, func(key string) bool { return project.IsRecord(key) || fromImage[key] != "" }),
	})
	if err != nil {
		return err
	}
	d.plan.Action = modules.Replace
	d.step.WantStatus = d.wantedStatus(old)
	d.step.Member = cmp.Or(d.spec.Target, old.Member())
	d.step.Resumable = true

	d.show(modules.Changed("image", recordedSource(old).String(), c.source.String()))
	d.show(project.Diff(c.base, c.want)...)
	d.showStatus(old.PowerState())
	d.explain("the instance is deleted, with all its data and snapshots, once its replacement has been built")
	if err := d.finishCreation(ctx, c); err != nil {
		return err
	}
	d.step.Create.OldStatus = old.PowerState()
	return nil
}

// draftCreation finds the source, and applies the spec to a base. A nil base stands for what the source starts out as.
func (d *instanceDraft) draftCreation(ctx context.Context, base *project.Object) (*draftCreation, error) {
	declared, err := d.declaredSource(ctx)
	if err != nil {
		return nil, err
	}
	if declared == nil && !d.waits("image") && !d.waits("source") {
		return nil, d.lacksSource()
	}
	if err := d.client.RequireProject(ctx); err != nil {
		return nil, err
	}
	resolved, err := d.resolveSource(ctx, declared)
	if err != nil {
		return nil, err
	}
	base = cmp.Or(base, resolved.base)
	inheritApplication(base, resolved.base)
	want := d.spec.applyTo(base)
	want.Name = d.spec.Name
	want.Type = cmp.Or(d.spec.Type, resolved.base.Type, project.Container)
	want.Devices = d.spec.WithInitial(want.Devices)
	if resolved.base.Type != "" && resolved.base.Type != want.Type {
		return nil, modules.Fail("type", "the source makes a %s, not a %s", resolved.base.Type, want.Type)
	}
	return &draftCreation{source: declared, resolved: resolved, base: base, want: want}, nil
}

func (d *instanceDraft) lacksSource() error {
	if !d.spec.hasFormerPlace() {
		return modules.Fail("", "the instance %s does not exist; give it an `image` or a `source`", d.spec.Name)
	}
	return modules.Fail("", "neither %s nor %s exists; correct the names, or give it an `image` or a `source` to be made from",
		d.client.Qualify(d.spec.Name), d.spec.formerClient(d.client).Qualify(d.spec.formerName()))
}

// finishCreation validates a new instance, gives it its records, and fills in the step and the effect.
func (d *instanceDraft) finishCreation(ctx context.Context, c *draftCreation) error {
	accepted := c.base
	if c.resolved.remote != nil { // only another server has accepted it
		accepted = &project.Object{}
		if err := requireKnownKeys("source", d.client.Product(ctx), c.want, "remove that with `null`"); err != nil {
			return err
		}
	}
	if _, err := d.validateNew(ctx, accepted, c.want); err != nil {
		return err
	}
	if err := d.validateAgainstSource(c); err != nil {
		return err
	}
	if c.source != nil {
		c.want.Config[sourceKey] = c.source.record()
	}
	if d.step.Resumable {
		c.want.Config[resumeKey] = d.step.WantStatus
	}
	d.step.Name = d.spec.Name
	d.step.Status = project.Stopped
	d.step.Create = &creation{Instance: c.want, Source: c.resolved.request, Import: c.resolved.toImport}
	if c.source != nil && c.source.Copy != "" {
		d.step.Create.Original = c.resolved.base
		d.step.Create.Remote = c.resolved.remote
	}
	if isApplication(c.want) {
		d.step.Create.Unset = d.spec.removedImageKeys()
	}
	d.explain(c.resolved.reason)
	d.plan.Provisional = c.resolved.provisional

	planned := *c.want
	planned.ToBeCreated = true
	d.addEffect(planned, project.Stopped)
	return nil
}

func (d *instanceDraft) validateAgainstSource(c *draftCreation) error {
	bothKnown := c.want.Architecture != "" && c.resolved.architecture != ""
	if bothKnown && c.want.Architecture != c.resolved.architecture {
		return modules.Fail("architecture", "the source is for %s, not %s; leave `architecture` out, or name another image",
			c.resolved.architecture, c.want.Architecture)
	}
	emptyContainer := c.resolved.request.Type == api.SourceTypeNone && c.want.Type == project.Container
	if emptyContainer && d.step.WantStatus != project.Stopped {
		return modules.Fail("status", "an empty container has nothing to run; give it `status: stopped`")
	}
	return nil
}

// needsRebuild reports whether the declared source has changed, and the instance is to be replaced for it.
// Where it has changed and the instance stays, the plan says why.
func (d *instanceDraft) needsRebuild(ctx context.Context, live *project.Object) (bool, error) {
	declared, err := d.declaredSource(ctx)
	if err != nil || declared == nil || d.waits("source") {
		return false, err
	}
	recorded := recordedSource(live)
	baseImage := live.Config[baseImageKey]
	sameSource := recorded != nil && recorded.isSame(*declared)
	sameFingerprint := declared.Fingerprint != "" && strings.HasPrefix(baseImage, declared.Fingerprint)
	switch {
	case sameSource || sameFingerprint:
		return false, nil
	case recorded == nil:
		if d.spec.Rebuild {
			d.plan.Notice = "it has no record of what it was made from, so it is never rebuilt"
		}
		return false, nil
	case !d.spec.Rebuild:
		d.plan.Notice = fmt.Sprintf("it was made from %s, not %s; it is left as it is, since only `rebuild: true` replaces an instance",
			recorded, declared)
		return false, nil
	}
	resolved, err := d.resolveSource(ctx, declared)
	if err != nil {
		return false, err
	}
	sameImage := resolved.fingerprint != "" && resolved.fingerprint == baseImage
	if !sameImage {
		return true, requireDeletable("rebuild", live)
	}
	// Another name for the same image is recorded, so that the name's moving later is no change.
	d.step.SourceRecord = declared.record()
	d.show(modules.Changed("image", recorded.String(), declared.String()))
	d.explain("the image is the same, so only its name is recorded")
	return false, nil
}
