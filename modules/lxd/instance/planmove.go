package instance

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// planMove plans the instance's move from `moved_from`, and reports whether there is one to make or to finish.
// Here is the instance on the declared server, or nil.
func (d *instanceDraft) planMove(ctx context.Context, here *project.Object) (moving bool, err error) {
	if d.spec.MovedFrom == "" {
		return false, nil
	}
	origin := d.spec.formerClient(d.client)
	if origin.Server == d.client.Server {
		d.plan.Notice = "`moved_from` is the server that it is declared on, so nothing moves; `connection` names the new server"
		return false, nil
	}
	there, err := findInstance(ctx, origin, d.spec.formerName())
	if err != nil {
		return false, err
	}
	if there == nil && !isMoving(here) {
		return false, nil
	}
	same, err := d.client.IsSameServer(ctx, origin)
	if same || err != nil {
		return false, err
	}
	if err := d.planMoveStep(ctx, origin, there, here); err != nil {
		return true, err
	}

	d.plan.Action = modules.Update
	d.plan.Relocation = modules.Move
	serverChange := modules.Changed("server", cmp.Or(origin.Server, "local"), cmp.Or(d.client.Server, "local"))
	d.plan.Changes = slices.Insert(d.plan.Changes, 0, serverChange)
	d.addRename(origin, d.spec.formerName())
	planned := *d.step.Move.Want
	planned.ToBeMoved = true
	d.addEffect(planned, project.Stopped)
	return true, nil
}

// planMoveStep decides from where the move goes on. Either instance may be nil, but not both.
func (d *instanceDraft) planMoveStep(ctx context.Context, origin project.Client, original, copied *project.Object) error {
	onBoth := original != nil && copied != nil
	related := onBoth && isMoving(copied) && sameMove(original, copied)
	switch {
	case onBoth && !related:
		return modules.Fail("moved_from", "%s is on both servers, so neither is touched; remove the one that is not wanted", d.spec.Name)
	case isMoving(copied) && hasArrived(copied):
		return d.planMoveEnd(ctx, origin, original, copied)
	case original == nil:
		return modules.Fail("moved_from",
			"%s is a copy that a move left unfinished, and its source is gone; if it is whole, start it and apply again", d.spec.Name)
	}
	return d.planWholeMove(ctx, origin, original)
}

// planWholeMove plans a move from its beginning, also where an earlier one did not get as far as its copy's arrival.
func (d *instanceDraft) planWholeMove(ctx context.Context, origin project.Client, original *project.Object) error {
	plain := withoutMove(original)
	status := statusWithoutMove(original)
	want := d.spec.applyTo(adopted(ctx, origin, d.client, plain))
	want.Name = d.spec.Name
	d.step.WantStatus = cmp.Or(d.spec.Status, plain.Config[resumeKey], status)
	owesWait := d.spec.WaitFor != nil && d.step.WantStatus == project.Running
	d.step.Resumable = owesWait || plain.Config[resumeKey] != ""
	if d.step.Resumable {
		want.Config[resumeKey] = d.step.WantStatus
	}
	d.step.Move = &move{Source: original, Want: want, SourceRemains: true, Resumes: isMoving(original)}

	if original.Name != d.spec.Name {
		d.show(modules.Changed("name", original.Name, d.spec.Name))
	}
	d.show(diffSettings(plain, want)...)
	d.showStatus(status)
	if d.step.Move.Resumes {
		d.explain("an earlier run did not finish this move, which begins again")
	}
	if err := d.validateArrival(ctx, origin, original, want); err != nil {
		return err
	}
	expanded, err := d.validateMove(ctx, original, want)
	if err != nil {
		return err
	}
	if err := d.planVolumes(ctx, origin, original, expanded); err != nil {
		return err
	}
	if original.PowerState() == project.Stopped || d.step.WantStatus == project.Stopped {
		return nil
	}
	return d.planDowntime(ctx, origin, original, expanded)
}

// diffSettings is project.Diff without the records that a server keeps for itself.
func diffSettings(from, to *project.Object) []modules.Change {
	return slices.DeleteFunc(project.Diff(from, to), func(c modules.Change) bool { return strings.HasPrefix(c.Path, "config.volatile.") })
}

// validateMove fails unless the copy can be made and the original deleted. It gives the copy with its profiles' settings.
func (d *instanceDraft) validateMove(ctx context.Context, original, want *project.Object) (*project.Object, error) {
	if err := d.client.RequireProject(ctx); err != nil {
		return nil, err
	}
	expanded, err := d.validateNew(ctx, &project.Object{}, want)
	if err != nil {
		return nil, err
	}
	if err := requireDeletable("moved_from", original); err != nil {
		return nil, err
	}
	if original.Ephemeral || want.Ephemeral {
		return nil, modules.Fail("moved_from", "%s is ephemeral, so a move that failed would lose it; set `ephemeral: false` where it is now", original.Name)
	}
	return expanded, nil
}

// planDowntime decides whether an instance that is up moves live or restarts.
func (d *instanceDraft) planDowntime(ctx context.Context, origin project.Client, original, expanded *project.Object) error {
	canMoveLive, err := d.canMoveLive(ctx, origin, original)
	if err != nil {
		return err
	}
	info, err := d.client.Info(ctx)
	if err != nil {
		return err
	}
	needRestart := ChangesNeedingRestart(info, original, original.Expanded(), expanded)
	switch {
	case canMoveLive && needRestart == nil && d.step.Move.Volumes == nil:
		d.step.Move.Live = true
		d.explain("it will move live")
	case d.spec.AllowRestart:
		d.explain("it will restart, to move")
	default:
		return modules.Fail("moved_from",
			"%s is %s and cannot move live; set `allow_restart: true`, or `status: stopped`. "+
				"A live move needs %s, one product on both sides, no volume that follows it, and no change that needs a restart",
			original.Name, original.PowerState(), liveMoveOf(original).needs)
	}
	return nil
}

// liveMove is what one type of instance needs to keep running through a move.
type liveMove struct {
	// key is the switch that the instance must have on, and extension the API extension that both servers must have.
	key       string
	extension string
	// needs words all of it for a message.
	needs string
}

// liveMoveOf takes a container to have CRIU if it is set up for CRIU's incremental dumps, since no server says whether
// it has that.
func liveMoveOf(o *project.Object) liveMove {
	if o.Type == project.VirtualMachine {
		return liveMove{key: "migration.stateful", extension: "migration_stateful", needs: "migration.stateful=true"}
	}
	return liveMove{
		key:       "migration.incremental.memory",
		extension: "migration_pre_copy",
		needs:     "CRIU on both servers (LXD has dropped it in 6.6), migration.incremental.memory=true",
	}
}

// canMoveLive reports whether an instance is to keep running through a move. One that may restart always does that instead.
func (d *instanceDraft) canMoveLive(ctx context.Context, origin project.Client, o *project.Object) (bool, error) {
	required := liveMoveOf(o)
	staysUp := o.PowerState() == project.Running && d.step.WantStatus != project.Stopped
	if d.spec.AllowRestart || !staysUp || !shared.IsTrue(o.ExpandedConfig[required.key]) {
		return false, nil
	}
	if origin.Product(ctx) != d.client.Product(ctx) {
		return false, nil
	}
	for _, client := range []project.Client{origin, d.client} {
		info, err := client.Info(ctx)
		if err != nil {
			return false, err
		}
		droppedCRIU := o.Type == project.Container && project.AtLeast(info, "6.6")
		if droppedCRIU || !lxdconn.Has(info, required.extension) {
			return false, nil
		}
	}
	return true, nil
}

// planMoveEnd finishes a move whose copy has arrived. The original is nil if it has been deleted already.
func (d *instanceDraft) planMoveEnd(ctx context.Context, origin project.Client, original, copied *project.Object) error {
	if original != nil && hasRunSince(original, copied) {
		return modules.Fail("moved_from", "%s has run on both servers since it was copied, so neither is touched; remove the one that is not wanted",
			d.spec.Name)
	}
	plain := withoutMove(copied)
	want := d.spec.applyTo(plain)
	d.step.Resumable = copied.Config[resumeKey] != ""
	d.step.WantStatus = cmp.Or(d.spec.Status, statusWithoutMove(copied))
	volumes, err := d.followingVolumes(ctx, origin, copied.ExpandedDevices)
	if err != nil {
		return err
	}
	d.step.Move = &move{Want: want, Arrived: copied, SourceRemains: original != nil, Resumes: true, Volumes: volumes}
	d.show(project.Diff(plain, want)...)
	d.showStatus(copied.PowerState())
	d.explain("an earlier run did not finish this move, whose copy has arrived")
	return nil
}

// hasRunSince reports whether an instance has run since its copy was made.
func hasRunSince(original, copied *project.Object) bool {
	startedAgain := original.LastUsed != copied.Config[moveUsedKey]
	wasStopped := copied.Config[moveLiveKey] == ""
	isUp := original.PowerState() != project.Stopped
	return startedAgain || (wasStopped && isUp)
}
