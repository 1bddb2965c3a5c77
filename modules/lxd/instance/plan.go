package instance

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/canonical/lxd/shared"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

const (
	// resumeKey holds the status that an instance is on its way to, so that a run cut short is finished by the next.
	resumeKey = project.RecordPrefix + "resume"
	// replacesKey holds the name of the instance that this one is built to replace.
	replacesKey = project.RecordPrefix + "replaces"
)

// replacementName is the name under which an instance's replacement is built.
func replacementName(name string) string {
	return fmt.Sprintf("trueup-%.8x", sha256.Sum256([]byte(name)))
}

// instanceDraft is the plan of one instance while it is being made.
type instanceDraft struct {
	client project.Client
	spec   *instanceSpec
	step   *instanceStep
	plan   modules.Plan
	// statusBeforeRebuild is the status that a rebuild which was cut short found.
	statusBeforeRebuild string
}

func planInstance(ctx context.Context, client project.Client, spec *instanceSpec, step *instanceStep) (modules.Plan, error) {
	draft := &instanceDraft{client: client, spec: spec, step: step}
	var err error
	if spec.State.Absent() {
		err = draft.planRemoval(ctx)
	} else {
		err = draft.planPresent(ctx)
	}
	return draft.plan, err
}

func (d *instanceDraft) show(changes ...modules.Change) {
	d.plan.Changes = append(d.plan.Changes, changes...)
}

// showStatus shows the change from a status to the planned one, if there is any.
func (d *instanceDraft) showStatus(from string) {
	if from != d.step.WantStatus {
		d.show(modules.Changed("status", from, d.step.WantStatus))
	}
}

func (d *instanceDraft) explain(reason string) {
	d.plan.Reason = project.JoinNotes(d.plan.Reason, reason)
}

func (d *instanceDraft) waits(field string) bool { return d.client.Resource.Waits(field) }

func (d *instanceDraft) planRemoval(ctx context.Context) error {
	live, err := findInstance(ctx, d.client, d.spec.Name)
	if live == nil {
		return err
	}
	d.step.Delete = true
	d.step.Name = live.Name
	d.step.Status = live.PowerState()
	d.plan.Action = modules.Delete
	d.plan.Effects = []modules.Effect{project.Gone(d.client.Key(project.Instances, live.Name))}
	d.show(modules.Removed("status", live.PowerState()))
	if d.client.Resource.Pruned { // a prune only names an instance
		return nil
	}
	return requireDeletable("state", live)
}

const protectionKey = "security.protection.delete"

func requireDeletable(field string, live *project.Object) error {
	if shared.IsTrue(live.ExpandedConfig[protectionKey]) {
		return modules.Fail(field, "%s has %s set; lift that first, in an apply of its own", live.Name, protectionKey)
	}
	return nil
}

func (d *instanceDraft) planPresent(ctx context.Context) error {
	named, err := d.client.Find(ctx, project.Instances, d.spec.Name)
	if err != nil {
		return err
	}
	if d.waits("renamed_from") || d.waits("moved_from") {
		d.plan.Action = modules.Deferred
		return nil
	}
	moving, err := d.planMove(ctx, named)
	if moving || err != nil {
		return err
	}
	if isUnfinishedCopy(named) {
		return d.planCopyAgain(ctx)
	}
	live, err := d.resumeRebuild(ctx, named)
	if err != nil {
		return err
	}
	live, err = d.resumePoolMove(ctx, live)
	if err != nil {
		return err
	}
	live, err = d.findRenamed(ctx, live)
	if err != nil {
		return err
	}
	if live == nil {
		return d.planNew(ctx)
	}
	if isMoving(live) {
		return modules.Fail("", "a move of %s is unfinished; declare it as it was, on the new server with `moved_from`, and apply", live.Name)
	}
	rebuilds, err := d.needsRebuild(ctx, live)
	if err != nil {
		return err
	}
	if rebuilds {
		return d.planRebuild(ctx, live)
	}
	return d.planUpdate(ctx, live)
}

// resumeRebuild gives the instance to go on with if a rebuild was cut short. While the old instance is there, that is
// the one, and its replacement is discarded. Once it has been deleted, the replacement is the one.
func (d *instanceDraft) resumeRebuild(ctx context.Context, live *project.Object) (*project.Object, error) {
	replacement, err := d.client.Find(ctx, project.Instances, replacementName(d.spec.Name))
	if err != nil {
		return nil, err
	}
	if replacement == nil || replacement.Config[replacesKey] != d.spec.Name {
		return live, nil
	}
	if live == nil {
		return replacement, nil
	}
	d.step.DiscardReplacement = true
	d.statusBeforeRebuild = replacement.Config[resumeKey]
	d.show(modules.Removed("unfinished rebuild", replacement.Name))
	return live, nil
}

// findRenamed gives the instance under `renamed_from` if there is none under its name.
func (d *instanceDraft) findRenamed(ctx context.Context, live *project.Object) (*project.Object, error) {
	if d.spec.formerName() == d.spec.Name {
		return live, nil
	}
	former, err := d.client.Find(ctx, project.Instances, d.spec.RenamedFrom)
	if err != nil {
		return nil, err
	}
	if former != nil && live != nil {
		return nil, modules.Fail("renamed_from", "both %s and %s exist, so neither is touched; remove the one that is not wanted, or `renamed_from`",
			d.spec.RenamedFrom, d.spec.Name)
	}
	return cmp.Or(live, former), nil
}

// wantedStatus is the declared status, or else the one that an unfinished run was making for, or else the present one.
func (d *instanceDraft) wantedStatus(live *project.Object) string {
	return cmp.Or(d.spec.Status, d.statusBeforeRebuild, live.Config[resumeKey], live.PowerState())
}

// addRename notes that the instance, with its files, leaves its former name or server.
func (d *instanceDraft) addRename(former project.Client, formerName string) {
	formerKey := former.Key(project.Instances, formerName)
	d.plan.Effects = append(d.plan.Effects, project.Gone(formerKey))
	d.plan.Renames = map[string]string{
		formerKey:                   d.client.Key(project.Instances, d.spec.Name),
		former.FilesKey(formerName): d.client.FilesKey(d.spec.Name),
	}
}

// addEffect notes the instance as the plan would leave it. It has fromStatus just before it gets the wanted one.
func (d *instanceDraft) addEffect(planned project.Object, fromStatus string) {
	planned.Name = d.spec.Name
	planned.Status = d.step.WantStatus
	planned.ToBeStarted = fromStatus != project.Running && d.step.WantStatus == project.Running
	d.plan.Effects = append(d.plan.Effects, planned.Effect(d.client.Key(project.Instances, d.spec.Name)))
	d.plan.Outputs = modules.Outputs{"status": modules.JSON(d.step.WantStatus)}
}
