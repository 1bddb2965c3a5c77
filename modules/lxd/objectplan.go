package lxd

import (
	"cmp"
	"context"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// objectDraft is the plan of one object while it is being made.
type objectDraft struct {
	kind   objectKind
	client project.Client
	spec   *objectSpec
	step   *objectStep
	plan   modules.Plan
	// live is nil if the object does not exist. Want is the object as the plan would leave it.
	live *project.Object
	want *project.Object
	// expected is what LXD will make of a new object, if that differs from what it is sent.
	expected *project.Object
	// sideEffects are the plan's effects on other keys than the object's own.
	sideEffects []modules.Effect
}

func (k objectKind) planObject(ctx context.Context, client project.Client, spec *objectSpec, step *objectStep) (modules.Plan, error) {
	if k.class.Global {
		client = client.InDefault()
	}
	turn := k.turn(client)
	turn.RLock()
	defer turn.RUnlock()
	k.respellSpec(spec)
	d := &objectDraft{kind: k, client: client, spec: spec, step: step}
	var err error
	if spec.State.Absent() {
		err = d.planRemoval(ctx)
	} else {
		err = d.planPresent(ctx)
	}
	if err == nil {
		err = d.finish(ctx)
	}
	return d.plan, err
}

func (d *objectDraft) key() string { return d.client.Key(d.kind.class, d.spec.fullName()) }

func (d *objectDraft) show(changes ...modules.Change) {
	d.plan.Changes = append(d.plan.Changes, changes...)
}

// find gives the live object, or nil. It fails in a project that only shares the default project's objects.
func (d *objectDraft) find(ctx context.Context) (*project.Object, error) {
	class := d.kind.class
	owner, err := d.client.Owner(ctx, class)
	if err != nil {
		return nil, err
	}
	if owner.Project != d.client.Project {
		feature, _ := d.client.FeatureOf(ctx, class) // Owner has just found it
		return nil, modules.Fail("project", "the project %s has no %ss of its own; set its %s, or leave `project` out",
			d.client.Project, class.Noun, feature)
	}
	if d.kind.find != nil {
		return d.kind.find(ctx, d)
	}
	return d.client.Find(ctx, class, d.spec.fullName())
}

func (d *objectDraft) planRemoval(ctx context.Context) error {
	exists, err := d.client.Exists(ctx)
	if err != nil || !exists {
		return err
	}
	class := d.kind.class
	live, err := d.find(ctx)
	if live == nil || class.IsHostInterface(live) {
		return err
	}
	d.live = live
	users, err := d.users(ctx)
	if err != nil {
		return err
	}
	if users != nil {
		d.plan, err = d.client.RefuseRemoval("state", "the %s %s is used by %s; remove or change that first",
			class.Noun, d.spec.fullName(), strings.Join(users, ", "))
		return err
	}
	d.step.Delete = true
	d.step.Member = live.Member()
	d.plan.Action = modules.Delete
	d.plan.Effects = []modules.Effect{project.Gone(d.key())}
	if d.kind.planDelete == nil {
		return nil
	}
	return d.kind.planDelete(ctx, d)
}

func (d *objectDraft) planPresent(ctx context.Context) error {
	if err := d.client.RequireSupport(ctx, d.kind.class); err != nil {
		return err
	}
	live, err := d.find(ctx)
	if err != nil {
		return err
	}
	d.live = live
	if err := d.planRename(ctx); err != nil {
		return err
	}
	live = d.live
	switch {
	case live == nil:
		return d.planCreate(ctx)
	case d.kind.class.IsHostInterface(live):
		return modules.Fail("name", "%s is an interface of the server that it does not manage; choose another name", d.spec.Name)
	case live.Status == api.NetworkStatusPending: // only some members of the cluster were told of it
		return d.planCreate(ctx)
	case live.Status == api.NetworkStatusErrored:
		return modules.Fail("", "the cluster failed to create the %s %s; remove it with `state: absent`, and declare it again",
			d.kind.class.Noun, d.spec.Name)
	}
	return d.planUpdate(ctx)
}

func (d *objectDraft) planCreate(ctx context.Context) error {
	nothing := &project.Object{}
	d.want = d.spec.ApplyTo(d.kind.class, &project.Object{Name: d.spec.Name})
	d.want.Config = d.spec.Config.ApplyTo(nil) // this has the keys too that only a creation takes
	d.show(modules.Added(d.spec.nameField(), d.spec.Name))
	d.show(project.Diff(nothing, d.want)...)
	if err := d.client.RequireDevices(ctx, nil, d.want.Devices); err != nil {
		return err
	}
	if d.kind.planCreate != nil {
		if err := d.kind.planCreate(ctx, d); err != nil {
			return err
		}
	}
	if err := d.client.Validate(ctx, d.kind.class, nothing, d.want); err != nil {
		return err
	}
	planned := *cmp.Or(d.expected, d.want)
	planned.ToBeCreated = true
	d.plan.Action = modules.Create
	d.plan.Effects = []modules.Effect{planned.Effect(d.key())}
	d.step.Create = d.want
	return d.planCreateOnMembers(ctx)
}

func (d *objectDraft) planUpdate(ctx context.Context) error {
	d.step.Member = d.live.Member()
	common, err := d.planUpdateOnMembers(ctx)
	if err != nil {
		return err
	}
	d.want = common.ApplyTo(d.kind.class, d.live)
	if err := d.refuseFixedFields(); err != nil {
		return err
	}
	changes := project.Diff(d.live, d.want)
	if changes != nil {
		d.show(changes...)
		d.step.Edit = &project.Edit{From: d.live, To: d.want}
	}
	if d.kind.notice != nil {
		d.plan.Notice = d.kind.notice(d.spec, d.live)
	}
	if d.plan.Changes == nil {
		return nil
	}
	d.plan.Action = modules.Update
	d.plan.Effects = []modules.Effect{d.want.Effect(d.key())}
	if err := d.client.Validate(ctx, d.kind.class, d.live, d.want); err != nil {
		return err
	}
	if err := d.client.RequireDevices(ctx, d.live.Devices, d.want.Devices); err != nil {
		return err
	}
	if d.kind.planUpdate == nil {
		return nil
	}
	return d.kind.planUpdate(ctx, d)
}

// refuseFixedFields fails for a change to what an object has for life.
func (d *objectDraft) refuseFixedFields() error {
	fixed := []struct{ field, live, declared string }{
		{"driver", d.live.Driver, d.spec.Driver},
		{"type", cmp.Or(d.live.ContentType, d.live.Type), d.spec.Type},
		{"config.source", d.live.Config["source"], d.want.Config["source"]},
	}
	for _, f := range fixed {
		if f.declared != "" && f.live != "" && f.live != f.declared {
			return modules.Fail(f.field, "the %s of the %s %s is %s, and that cannot change; declare another %[2]s",
				f.field, d.kind.class.Noun, d.spec.Name, f.live)
		}
	}
	return nil
}
