package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

func plan(ctx context.Context, b batch) []modules.Plan {
	var names []string
	for _, it := range b.Items {
		names = append(names, withActivated(unitName(it.Spec.Name))...)
	}
	limited, cancel := b.Limit(ctx, modules.ReadLimit)
	defer cancel()
	units, err := read(limited, slices.Compact(slices.Sorted(slices.Values(names))))
	if err != nil {
		return modules.FailPlans(len(b.Items), err)
	}
	files := disk{fileplan.New(b.Env), b.Env}
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		d := &draft{item: it, disk: files, name: unitName(it.Spec.Name)}
		for i, name := range withActivated(d.name) {
			u := *units[name]
			if err := files.update(ctx, &u); err != nil {
				return modules.Plan{}, err
			}
			if i == 0 {
				d.unit = u
			}
			d.stale = d.stale || u.stale
		}
		err := d.decide(ctx)
		if err == nil {
			err = d.handOver(ctx)
		}
		return d.plan, err
	})
}

// draft is the plan of one unit as it takes shape.
type draft struct {
	*item
	unit
	disk disk
	name string
	plan modules.Plan
	// unmasked is set if the plan lifts a mask. behindMask is then the unit's file, if it has one.
	unmasked   bool
	behindMask *hostfs.Place
}

func (d *draft) call(args ...string) { d.Step.Calls = append(d.Step.Calls, args) }

func (d *draft) change(path, from, to string) {
	d.plan.Action, d.plan.Changes = modules.Update, append(d.plan.Changes, modules.Changed(path, from, to))
}

func (d *draft) decide(ctx context.Context) error {
	s := &d.Spec
	d.Step.Unit = d.id
	if err := d.unmask(ctx); err != nil {
		return err
	}
	wanted := s.Status == "running" || is(s.Enabled, true)
	onlyReacts := s.Status == "" && s.Enabled == nil && s.Masked == nil
	lacking := d.missing() && (wanted || onlyReacts)
	switch {
	case lacking && !d.unmasked && d.disk.mayGenerate(d.Triggers != nil):
		d.plan = modules.Plan{Action: modules.Update, Prepares: true, Reason: "a generator may make " + d.name + " once systemd has read its files again"}
		d.Step.Reload, d.Step.Generates = true, true
		return nil
	case lacking:
		return lacksUnit(d.name)
	case d.missing():
		// A package that is still to come may bring it, and start it.
		d.plan.Guarded = !is(s.Masked, true) || s.Status != ""
	case d.masked() && wanted:
		return modules.Fail("name", "%s is masked; `masked: false` lifts that", d.name)
	}
	if err := cmp.Or(d.stop(), d.enablement(ctx), d.mask(), d.start()); err != nil {
		return err
	}
	d.Step.Reload = d.stale || d.regenerates()
	// systemd reads the files of a unit that is not running when it is next needed, unless something keeps it loaded.
	if d.stale && d.running() && s.Status != "stopped" && !d.unmasked {
		d.plan.Action = cmp.Or(d.plan.Action, modules.Run)
		d.plan.Changes = slices.Insert(d.plan.Changes, 0, modules.Changed("unit", "changed on disk", "read again"))
	}
	return nil
}

func lacksUnit(name string) error { return modules.Lacks("name", space+name, "the unit "+name) }

// regenerates reports whether the generators must run before the unit starts. systemd does not know what they read,
// and one may have made nothing for the unit so far, so any change that the unit watches could be their input.
func (d *draft) regenerates() bool {
	if !d.Step.Starts || d.Step.Calls[len(d.Step.Calls)-1][0] == "reload" {
		return false
	}
	return d.Triggers != nil || d.hasGeneratedFiles()
}

func (d *draft) stop() error {
	if d.Spec.Status != "stopped" || d.stopped() {
		return nil
	}
	if d.refusesStop {
		return modules.Fail("status", "%s has RefuseManualStop=yes, so only a dependency can stop it", d.name)
	}
	d.change("status", d.status(), "stopped")
	d.call("stop")
	return nil
}

// start plans the start of a unit that should run, or else its reaction to triggers.
func (d *draft) start() error {
	s := &d.Spec
	verb := d.reaction()
	switch {
	case s.Status == "running" && !d.running() && d.momentary():
		return modules.Fail("status", "%s is a oneshot unit, which never stays running; leave `status` out and trigger it, or give it RemainAfterExit=yes", d.name)
	case s.Status == "running" && !d.running():
		d.change("status", d.status(), "running")
		// One that is on its way up may have read the old configuration.
		if d.stopped() || verb == "" && d.sub != "auto-restart" {
			verb = "start"
		} else {
			verb = "restart"
		}
	case verb == "" || s.Status == "stopped" || d.missing() || is(s.Masked, true) || d.masked():
		return nil
	case isTemplate(d.name):
		verb = map[string]string{"restart": "try-restart", "reload": "try-reload-or-restart"}[verb]
		d.react(verb)
		d.call(verb)
		d.Step.Starts = true
		return nil
	case (d.stopped() || d.active == "deactivating") && !d.momentary():
		d.plan.Reason = "it is not running, so it has nothing to " + verb
		return nil
	default:
		if verb == "reload" && (!d.canReload || !d.running()) {
			verb, d.plan.Reason = "restart", "it cannot reload"
		}
		d.react(verb)
	}
	if d.load != "loaded" && !d.stale {
		return modules.Fail("name", "systemd cannot load %s (%s); `systemd-analyze verify %[1]s` says why", d.name, d.load)
	}
	if verb != "reload" && d.refusesStart || verb == "restart" && d.refusesStop {
		return modules.Fail("name", "%s has RefuseManualStart=yes or RefuseManualStop=yes, so systemd would refuse to %s it", d.name, verb)
	}
	// A transient unit lasts only while it runs or has failed.
	if d.active == "failed" && d.fileState != "transient" {
		d.call("reset-failed") // or its limit on starts may refuse this one
	}
	d.call(verb)
	d.Step.Starts, d.Step.Stays = true, !d.momentary()
	return nil
}

// handOver plans the restart of a running service whose socket is to be opened.
func (d *draft) handOver(ctx context.Context) error {
	if !d.Step.Stays || d.serves == "" {
		return nil
	}
	units, err := show(ctx, []string{d.serves})
	if err == nil && !units[d.serves].stopped() {
		d.Step.Serves, d.plan.Changes = d.serves, append(d.plan.Changes, modules.Added("also "+d.serves, "restart"))
	}
	return err
}

func (d *draft) react(verb string) {
	d.plan.Action, d.plan.Changes = cmp.Or(d.plan.Action, modules.Run), append(d.plan.Changes, modules.Added("run", verb))
}

// reaction is what the triggers ask for, if there are any.
func (d *draft) reaction() (verb string) {
	for _, trigger := range d.Triggers {
		if verb = cmp.Or(trigger.Action, d.Spec.OnChange, "restart"); verb == "restart" {
			break
		}
	}
	return verb
}
