package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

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
		err := d.decide()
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
}

func (d *draft) call(args ...string) { d.Step.Calls = append(d.Step.Calls, args) }

func (d *draft) change(path, from, to string) {
	d.plan.Action, d.plan.Changes = modules.Update, append(d.plan.Changes, modules.Changed(path, from, to))
}

func (d *draft) decide() error {
	s := &d.Spec
	d.Step.Unit = d.id
	wanted := s.Status == "running" || is(s.Enabled, true)
	switch {
	case d.missing() && (wanted || s.Status == "" && s.Enabled == nil && s.Masked == nil):
		return modules.Lacks("name", space+d.name, "the unit "+d.name)
	case d.missing():
		// A package that is still to come may bring it, and start it.
		d.plan.Guarded = !is(s.Masked, true) || s.Status != ""
	case d.masked() && wanted && s.Masked == nil:
		return modules.Fail("name", "%s is masked; `masked: false` lifts that", d.name)
	}
	if d.masked() && is(s.Masked, false) {
		d.change("masked", "true", "false")
		d.call("unmask")
		d.call("unmask", "--runtime")
	}
	if s.Status == "stopped" && !d.stopped() {
		d.change("status", d.status(), "stopped")
		d.call("stop")
	}
	if err := cmp.Or(d.enablement(), d.mask(), d.start()); err != nil {
		return err
	}
	// systemd reads the files of a unit that is not running when it is next needed, unless something keeps it loaded.
	if d.Step.Reload = d.stale; d.stale && d.running() && s.Status != "stopped" {
		d.plan.Action = cmp.Or(d.plan.Action, modules.Run)
		d.plan.Changes = slices.Insert(d.plan.Changes, 0, modules.Changed("unit", "changed on disk", "read again"))
	}
	return nil
}

func (d *draft) enablement() error {
	want, state := d.Spec.Enabled, d.fileState
	switch {
	case want == nil || d.missing() || d.masked() && !is(d.Spec.Masked, false):
	case d.masked() && *want: // what it is behind the mask cannot be seen
		d.call("enable")
	case d.masked():
		d.call("disable")
	case *want && slices.Contains([]string{"disabled", "enabled-runtime", "linked", "linked-runtime", "bad"}, state),
		*want && state == "indirect" && isTemplate(d.name):
		d.change("enabled", "false", "true")
		d.call("enable")
	case *want && state != "enabled" && state != "":
		d.plan.Reason = fmt.Sprintf("it is %s, so there is nothing to enable", state)
	case !*want && strings.HasPrefix(state, "enabled"):
		if alias, _ := hostfs.Lstat(adminDir + "/" + d.name); d.id != d.name && alias != nil && d.Spec.Status == "running" { // no link, no alias to lose
			return modules.Fail("name", "%s is an alias that goes when the unit is disabled; name it %s", d.name, d.id)
		}
		d.change("enabled", "true", "false")
		if d.call("disable"); state == "enabled-runtime" {
			d.call("disable", "--runtime")
		}
	}
	return nil
}

func (d *draft) mask() error {
	if !is(d.Spec.Masked, true) || d.masked() && d.fileState != "masked-runtime" {
		return nil
	}
	place, err := d.disk.Locate("name", adminDir+"/"+d.id, false, true)
	if err != nil {
		return err
	}
	if place.Node != nil {
		return modules.Fail("masked", "a mask would take the place of %s; remove that file first if it is not needed", place.Path)
	}
	d.change("masked", "false", "true")
	d.call("mask")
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
	case verb == "" || s.Status == "stopped" || d.missing() || is(s.Masked, true) || d.masked() && s.Masked == nil:
		return nil
	case isTemplate(d.name):
		verb = map[string]string{"restart": "try-restart", "reload": "try-reload-or-restart"}[verb]
		d.react(verb)
		d.call(verb)
		d.Step.Starts = true
		return nil
	case d.stopped() && !d.momentary():
		d.plan.Reason = "it is not running, so it has nothing to " + verb
		return nil
	default:
		if verb == "reload" && (!d.canReload || !d.running()) {
			verb, d.plan.Reason = "restart", "it cannot reload"
		}
		d.react(verb)
	}
	if d.load != "loaded" && !d.masked() && !d.stale {
		return modules.Fail("name", "systemd cannot load %s (%s); `systemd-analyze verify %[1]s` says why", d.name, d.load)
	}
	if d.active == "failed" {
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
