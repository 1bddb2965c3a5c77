package instance

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// update is a change to an instance that exists, while it is being planned.
type update struct {
	*instanceDraft
	live *project.Object
	want *project.Object
	// needStop words each of the changes that LXD makes only to a stopped instance.
	needStop []string
}

func (d *instanceDraft) planUpdate(ctx context.Context, live *project.Object) error {
	if d.spec.Type != "" && d.spec.Type != live.Type {
		return modules.Fail("type", "%s is a %s, and that cannot change; declare another instance", live.Name, live.Type)
	}
	d.step.Name = live.Name
	d.step.Location = live.Location
	d.step.Status = live.PowerState()
	d.step.WantStatus = d.wantedStatus(live)

	u := &update{instanceDraft: d, live: live, want: d.spec.applyTo(live)}
	if err := u.planSettings(ctx); err != nil {
		return err
	}
	if err := u.planRename(ctx); err != nil {
		return err
	}
	if err := u.planMember(ctx); err != nil {
		return err
	}
	if err := u.planPower(); err != nil {
		return err
	}
	return u.finish(ctx)
}

func (u *update) planSettings(ctx context.Context) error {
	changes := project.Diff(u.live, u.want)
	if u.live.Config[project.CopyingKey] != "" {
		changes = append(changes, modules.Removed("unfinished copy", "started by hand"))
	}
	if changes == nil {
		return nil
	}
	u.show(changes...)
	u.step.Edit = &project.Edit{From: u.live, To: u.want}
	expanded, err := u.validateSettings(ctx)
	if err != nil {
		return err
	}
	info, err := u.client.Info(ctx)
	if err != nil {
		return err
	}
	u.needStop = ChangesNeedingRestart(info, u.live, u.expandedBefore(ctx), expanded)
	if err := u.planPool(ctx, expanded); err != nil {
		return err
	}
	if u.needStop == nil && u.step.Status != project.Stopped {
		recordBootMemory(u.live, u.want, expanded)
	}
	return nil
}

// validateSettings fails for new settings that LXD would refuse, and gives them together with those of the profiles.
func (u *update) validateSettings(ctx context.Context) (*project.Object, error) {
	if err := u.client.Validate(ctx, project.Instances, u.live, u.want); err != nil {
		return nil, err
	}
	expanded, err := u.expand(ctx, u.live.ExpandedDevices, u.want)
	if err != nil {
		return nil, err
	}
	if u.want.Architecture != u.live.Architecture {
		if err := u.requireRunnable(ctx, u.want); err != nil {
			return nil, err
		}
	}
	return expanded, nil
}

// expandedBefore gives the instance's settings as they will be just before this plan is applied. So a pending change
// to one of its profiles is that profile's to report. Where that cannot be told, they are as they are now.
func (u *update) expandedBefore(ctx context.Context) *project.Object {
	if !slices.Equal(u.live.Profiles, u.want.Profiles) {
		return u.live.Expanded()
	}
	before, err := u.expand(ctx, u.live.ExpandedDevices, u.live)
	if err != nil {
		return u.live.Expanded()
	}
	return before
}

func (u *update) planRename(ctx context.Context) error {
	if u.live.Name == u.spec.Name {
		return nil
	}
	u.show(modules.Changed("name", u.live.Name, u.spec.Name))
	u.addRename(u.client, u.live.Name)
	u.needStop = append(u.needStop, "its name")
	u.want.ToBeMoved = true
	u.plan.Relocation = cmp.Or(u.plan.Relocation, modules.Rename)
	return u.validateName(ctx)
}

// planMember moves the instance within its cluster, unless it is on a member that `target` means.
func (u *update) planMember(ctx context.Context) error {
	if u.spec.Target == "" || u.spec.Target == u.live.Location {
		return nil
	}
	members, err := u.client.TargetMembers(ctx, u.spec.Target)
	if err != nil || slices.Contains(members, u.live.Location) {
		return err
	}
	u.step.Member = members[0]
	u.plan.Relocation = modules.Move
	u.show(modules.Changed("target", u.live.Location, u.step.Member))
	u.step.MoveLive, err = u.canMoveLive(ctx, u.client, u.live)
	if err != nil {
		return err
	}
	if !u.step.MoveLive {
		u.needStop = append(u.needStop, "its member")
	}
	return nil
}

// planPower plans the stops, starts and restarts.
func (u *update) planPower() error {
	step := u.step
	isUp := step.Status != project.Stopped
	endsStopped := step.WantStatus == project.Stopped
	step.StopFirst = isUp && u.needStop != nil
	step.Resumable = u.live.Config[resumeKey] != "" || u.live.Config[replacesKey] != ""

	lostAtFirst := step.StopFirst && u.live.Ephemeral
	lostAtEnd := isUp && endsStopped && u.want.Ephemeral
	restartsToChange := step.StopFirst && !endsStopped
	triggered := len(u.client.Resource.Triggers) > 0
	switch {
	case lostAtFirst || lostAtEnd:
		return modules.Fail("ephemeral", "%s would have to stop, and the server deletes an ephemeral instance that stops; apply `ephemeral: false` first",
			u.live.Name)
	case restartsToChange && !u.spec.AllowRestart:
		return modules.Fail("", "the server cannot change %s while %s is %s; set `allow_restart: true`, or `status: stopped`",
			strings.Join(u.needStop, ", "), u.live.Name, step.Status)
	case restartsToChange:
		u.explain("it will restart, to change " + strings.Join(u.needStop, ", "))
	case triggered && isUp && step.WantStatus == project.Running:
		step.Restart = true
		u.explain("it will restart")
	}
	u.showStatus(step.Status)
	if step.Resumable {
		u.explain("an earlier run did not finish with it")
		if step.Status == step.WantStatus {
			u.show(modules.Removed("unfinished start", step.WantStatus))
		}
	}
	return nil
}

// finish gives the plan its action and its effect, or the instance's outputs if there is nothing to do.
func (u *update) finish(ctx context.Context) (err error) {
	switch {
	case u.plan.Changes != nil:
		u.plan.Action = modules.Update
	case u.step.Restart:
		u.plan.Action = modules.Run
	default:
		u.plan.Outputs, err = readOutputs(ctx, u.client, u.live)
		return err
	}
	if err := u.requireParents(ctx); err != nil {
		return err
	}
	fromStatus := u.step.Status
	if u.step.StopFirst {
		fromStatus = project.Stopped
	}
	u.addEffect(*u.want, fromStatus)
	return nil
}

// requireParents fails for a nic that would not start. Those that run now are taken on trust, unless the instance is
// stopped first.
func (u *update) requireParents(ctx context.Context) error {
	mayHaveParents := u.step.Edit != nil || anyHasParent(u.live.ExpandedDevices)
	if u.step.WantStatus == project.Stopped || !mayHaveParents {
		return nil
	}
	expanded, err := u.expand(ctx, u.live.ExpandedDevices, u.want)
	if err != nil {
		return err
	}
	started := u.live.ExpandedDevices
	if u.step.Status == project.Stopped || u.step.StopFirst || u.step.Restart {
		started = nil
	}
	return u.client.RequireParents(ctx, started, expanded.Devices)
}

func anyHasParent(devices project.Devices) bool {
	for _, device := range devices {
		if device["parent"] != "" {
			return true
		}
	}
	return false
}
