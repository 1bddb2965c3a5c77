package lxd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared"

	"github.com/trueup-dev/trueup/modules"
)

const (
	// resumeKey holds the status that an instance is on its way to, so that a run cut short is finished by the next.
	resumeKey = ownPrefix + "resume"
	// stagedKey holds the name of the instance that this one is built to replace.
	stagedKey = ownPrefix + "replaces"
)

// stagedName is the name under which an instance's replacement is built.
func stagedName(name string) string { return fmt.Sprintf("trueup-%.8x", sha256.Sum256([]byte(name))) }

// instanceDraft is the plan of one instance while it is being made.
type instanceDraft struct {
	site
	spec *instanceSpec
	step *instanceStep
	plan modules.Plan
	// resume is the status that a rebuild which was cut short found.
	resume string
}

func planInstance(ctx context.Context, at site, spec *instanceSpec, step *instanceStep) (modules.Plan, error) {
	d := &instanceDraft{site: at, spec: spec, step: step}
	err := d.draft(ctx)
	return d.plan, err
}

func (d *instanceDraft) show(changes ...modules.Change) {
	d.plan.Changes = append(d.plan.Changes, changes...)
}

func (d *instanceDraft) explain(reason string) { d.plan.Reason = joined(d.plan.Reason, reason) }

func (d *instanceDraft) draft(ctx context.Context) error {
	spec := d.spec
	if gone, err := d.projectGone(ctx); err != nil || gone && spec.State.Absent() {
		return err
	}
	live, err := d.find(ctx, instances, spec.Name)
	if err != nil {
		return err
	}
	if spec.State.Absent() {
		return d.remove(live)
	}
	if d.Waits("renamed_from") || d.Waits("moved_from") {
		d.plan.Action = modules.Deferred
		return nil
	}
	if moving, err := d.move(ctx, live); moving || err != nil {
		return err
	}
	staged, err := d.find(ctx, instances, stagedName(spec.Name))
	if staged != nil && staged.Config[stagedKey] == spec.Name {
		// A rebuild was cut short: before the old instance was deleted, or after.
		if d.step.Discard = live != nil; d.step.Discard {
			d.show(modules.Removed("unfinished rebuild", staged.Name))
			d.resume = staged.Config[resumeKey]
		}
		live = cmp.Or(live, staged)
	}
	if spec.formerName() != spec.Name && err == nil {
		var former *object
		if former, err = d.find(ctx, instances, spec.RenamedFrom); former != nil && live != nil {
			return modules.Fail("renamed_from", "both %s and %s exist, so neither is touched; remove the one that is not wanted, or `renamed_from`", spec.RenamedFrom, spec.Name)
		}
		live = cmp.Or(live, former)
	}
	switch {
	case err != nil:
		return err
	case live == nil:
		if err = d.create(ctx, nil); spec.RenamedFrom != "" || spec.MovedFrom != "" {
			d.explain("there is no " + spec.formerName() + " to rename or move, so it is a new instance")
		}
		return err
	case live.Config[moveIDKey] != "":
		return modules.Fail("", "a move of %s is unfinished; declare it as it was, on the new server with `moved_from`, and apply", live.Name)
	}
	return d.update(ctx, live)
}

// vacates notes that the instance, with its files, leaves its former name or server.
func (d *instanceDraft) vacates(at site, name string) {
	d.plan.Effects = append(d.plan.Effects, effect(at.key(instances, name), nil))
	d.plan.Renames = map[string]string{
		at.key(instances, name): d.key(instances, d.spec.Name),
		at.filesKey(name):       d.filesKey(d.spec.Name),
	}
}

func (d *instanceDraft) remove(live *object) error {
	if live == nil {
		return nil
	}
	d.step.Name, d.step.Delete, d.step.From = live.Name, true, statusOf(live)
	d.plan = modules.Plan{Action: modules.Delete, Effects: []modules.Effect{effect(d.key(instances, live.Name), nil)}}
	d.show(modules.Removed("status", statusOf(live)))
	if d.Pruned { // which only names it
		return nil
	}
	return deletable("state", live)
}

func deletable(field string, live *object) error {
	if shared.IsTrue(live.ExpandedConfig["security.protection.delete"]) {
		return modules.Fail(field, "%s has security.protection.delete set; lift that first, in an apply of its own", live.Name)
	}
	return nil
}

func (d *instanceDraft) wantedStatus(live *object) string {
	return cmp.Or(d.spec.Status, d.resume, live.Config[resumeKey], statusOf(live))
}

// leaves records the instance as the plan would leave it.
func (d *instanceDraft) leaves(want *object, from string) {
	planned := *want
	planned.Name, planned.Status, planned.Starts = d.spec.Name, d.step.To, from != running && d.step.To == running
	d.plan.Effects = append(d.plan.Effects, effect(d.key(instances, d.spec.Name), &planned))
	d.plan.Outputs = modules.Outputs{"status": modules.JSON(d.step.To)}
}

func (d *instanceDraft) update(ctx context.Context, live *object) error {
	spec, step := d.spec, d.step
	if rebuilds, err := d.rebuilds(ctx, live); err != nil {
		return err
	} else if rebuilds && live.Name == spec.Name {
		return d.create(ctx, live)
	} else if rebuilds {
		return modules.Fail("rebuild", "%s cannot be renamed and rebuilt at once; apply the rename first, without `rebuild`", live.Name)
	}
	if spec.Type != "" && spec.Type != live.Type {
		return modules.Fail("type", "%s is a %s, and LXD cannot change that; declare another instance", live.Name, live.Type)
	}
	want := spec.onto(live)
	step.Name, step.Location, step.From, step.To = live.Name, live.Location, statusOf(live), d.wantedStatus(live)
	cold, err := d.edit(ctx, live, want)
	if err != nil {
		return err
	}
	if live.Name != spec.Name {
		d.show(modules.Changed("name", live.Name, spec.Name))
		d.vacates(d.site, live.Name)
		if err := d.acceptsName(ctx); err != nil {
			return err
		}
		cold, want.Elsewhere = append(cold, "its name"), true
	}
	if spec.Target != "" && spec.Target != live.Location {
		candidates, err := d.candidates(ctx, spec.Target)
		if err != nil {
			return err
		}
		if !slices.Contains(candidates, live.Location) {
			step.Member = candidates[0]
			d.show(modules.Changed("target", live.Location, step.Member))
			if step.Live, err = d.movesLive(ctx, d.site, live); err != nil {
				return err
			} else if !step.Live {
				cold = append(cold, "its member")
			}
		}
	}
	if err := d.power(live, want, cold); err != nil {
		return err
	}
	switch {
	case d.plan.Changes != nil:
		d.plan.Action = modules.Update
	case step.Restart:
		d.plan.Action = modules.Run
	default:
		d.plan.Outputs, err = d.outputs(ctx, live)
		return err
	}
	if err := d.starts(ctx, live, want); err != nil {
		return err
	}
	if step.Halt && step.To == running {
		d.leaves(want, stopped)
	} else {
		d.leaves(want, step.From)
	}
	return nil
}

// edit plans the changes to an instance's settings, and lists those that need it stopped.
func (d *instanceDraft) edit(ctx context.Context, live, want *object) (cold []string, err error) {
	changes := differences(live, want)
	if changes == nil {
		return nil, nil
	}
	d.show(changes...)
	d.step.Edit = &edit{live, want}
	if err := d.vet(ctx, instances, live, want); err != nil {
		return nil, err
	}
	whole, err := d.expand(ctx, live.expanded(), want)
	if err == nil && want.Architecture != live.Architecture {
		err = d.hosts(ctx, want)
	}
	if err != nil {
		return nil, err
	}
	if from, to := rootPool(live.expanded()), rootPool(whole); from != to {
		return nil, modules.Fail("devices", "the root disk is in the pool %s, and would be in %s; move it with `lxc move --storage` first", from, to)
	}
	// What a pending profile changes is that profile's to report.
	before := live.expanded()
	if slices.Equal(live.Profiles, want.Profiles) {
		if before, err = d.expand(ctx, before, live); err != nil {
			before = live.expanded()
		}
	}
	cold, err = d.coldChanges(ctx, live, before, whole)
	if cold == nil && statusOf(live) != stopped {
		recordBootMemory(live, want, whole)
	}
	return cold, err
}

// power plans the stops, starts and restarts. Cold lists the changes that need the instance stopped.
func (d *instanceDraft) power(live, want *object, cold []string) error {
	step := d.step
	step.Halt = cold != nil && step.From != stopped
	step.Marked = live.Config[resumeKey] != "" || live.Config[stagedKey] != ""
	switch {
	case step.Halt && live.Ephemeral, step.To == stopped && step.From != stopped && want.Ephemeral:
		return modules.Fail("ephemeral", "%s would have to stop, and LXD deletes an ephemeral instance that stops; apply `ephemeral: false` first", live.Name)
	case step.Halt && step.To != stopped && !d.spec.AllowRestart:
		return modules.Fail("", "LXD cannot change %s while %s is %s; set `allow_restart: true`, or `status: stopped`", strings.Join(cold, ", "), live.Name, step.From)
	case step.Halt && step.To != stopped:
		d.explain("it will restart, to change " + strings.Join(cold, ", "))
	case len(d.Triggers) > 0 && step.From != stopped && step.To == running:
		step.Restart = true
		d.explain("it will restart")
	}
	if step.From != step.To {
		d.show(modules.Changed("status", step.From, step.To))
	} else if step.Marked {
		d.show(modules.Removed("unfinished start", step.To))
	}
	if step.Marked {
		d.explain("an earlier run did not finish with it")
	}
	return nil
}
