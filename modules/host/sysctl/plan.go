package sysctl

import (
	"context"
	"encoding/json/v2"
	"slices"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// draft is the plan of one parameter as it takes shape.
type draft struct {
	*item
	view   *tool.View
	kernel kernel
	// name is canonical, and value trimmed.
	name  string
	value string

	changes []modules.Change
	// provisional is set if pending work may or may not change the live value.
	provisional bool
	// hadFile is set if it has a file of its own already, under either name.
	hadFile bool
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	view := k.system.View(b.Env)
	readBoot := sync.OnceValues(func() (settings, error) { return readBootSettings(ctx, view) })
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		if len(it.Unknown) > 0 {
			return modules.Plan{Action: modules.Deferred}, nil
		}
		d := &draft{
			item:   it,
			view:   view,
			kernel: k.kernel,
			name:   canonical(it.Spec.Name),
			value:  it.Spec.value(),
		}
		return d.decide(ctx, readBoot)
	})
}

func (d *draft) decide(ctx context.Context, readBoot func() (settings, error)) (modules.Plan, error) {
	absent := d.Spec.State.Absent()
	plan, err := d.view.Planner.Draft(&d.Step.Files, func(files *fileplan.Draft) error {
		if !absent && !d.Spec.persists() {
			return nil
		}
		boot, err := readBoot()
		if err != nil {
			return err
		}
		if absent {
			return d.planRemoval(ctx, files, boot)
		}
		return d.planFile(ctx, files, boot)
	})
	if err != nil {
		return modules.Plan{}, err
	}
	isLacked := d.Spec.Optional && !d.kernel.has(d.name)
	if isLacked && !absent {
		plan.Reason = "the kernel has no such parameter now"
	} else if !absent {
		if err := d.planLive(); err != nil {
			return modules.Plan{}, err
		}
	}
	if d.Step.Live {
		plan.Effects = append(plan.Effects, modules.Effect{Key: keySpace + d.name, Value: modules.JSON(d.value)})
	}
	switch {
	case d.changes == nil:
	case absent:
		plan.Action = modules.Delete
	case d.hadFile || plan.Action == "":
		plan.Action = modules.Update
	}
	// The report speaks of values, and not of the file that holds them.
	plan.Changes = d.changes
	plan.Provisional = d.provisional
	return plan, nil
}

// satisfiedBy reports whether a parameter with some value is as declared.
func (d *draft) satisfiedBy(value string) bool {
	return d.kernel.satisfies(d.name, value, d.value)
}

// planLive plans the write to the kernel. It comes after planFile.
func (d *draft) planLive() error {
	if d.kernel.isWriteOnly(d.name) {
		return d.planWriteOnly()
	}
	live, err := d.kernel.read(d.name)
	if err != nil {
		return err
	}
	if err := checkValue(d.name, live, d.value); err != nil {
		return modules.Fail("value", "%v", err)
	}
	live = d.afterPendingWrites(live)
	if d.satisfiedBy(live) {
		return nil
	}
	return d.planWrite(modules.Changed("value", live, d.value))
}

// planWriteOnly writes a parameter that cannot be compared whenever its file changes.
func (d *draft) planWriteOnly() error {
	if !d.Spec.persists() {
		return modules.Fail("name", "%s keeps no value, but acts each time that it is written; use a `command`", d.name)
	}
	if d.changes == nil {
		return nil
	}
	return d.planWrite(modules.Added("value", d.value))
}

func (d *draft) planWrite(change modules.Change) error {
	d.Step.Live = true
	d.changes = slices.Insert(d.changes, 0, change)
	return d.kernel.checkWritable(d.Spec.Name)
}

// afterPendingWrites gives the live value as pending writes to other parameters would leave it.
func (d *draft) afterPendingWrites(live string) string {
	for _, c := range couplings(d.name) {
		effect, pending := d.view.Pending.Get(keySpace + c.cause)
		if !pending {
			continue
		}
		var written string
		if err := json.Unmarshal(effect.Value, &written); err != nil {
			continue // The effect is not one of this kind's, so it says nothing of a value.
		}
		if c.how == setsDefault {
			d.provisional = true
		} else {
			live = c.result(written)
		}
	}
	return live
}
