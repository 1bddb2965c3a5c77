package service

import (
	"cmp"
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// planStop plans `status: stopped`.
func (d *draft) planStop() error {
	if d.Spec.Status != statusStopped || d.unit.stopped() {
		return nil
	}
	if d.unit.refusesStop {
		return modules.Fail("status", "%s has RefuseManualStop=yes, so only a dependency can stop it", d.name)
	}
	d.showChange("status", d.unit.status(), statusStopped)
	d.addCall("stop")
	return nil
}

// planStartOrReaction plans the start of a unit that should run, or else its reaction to triggers.
func (d *draft) planStartOrReaction(ctx context.Context) error {
	reaction := d.reaction()
	if d.Spec.Status == statusRunning && !d.unit.running() {
		return d.planStart(reaction != "")
	}
	staysDown := d.Spec.Status == statusStopped || tool.IsTrue(d.Spec.Masked) || d.unit.missing() || d.unit.masked()
	if staysDown {
		return nil
	}
	deaf, err := d.findDeafAddress(ctx)
	if deaf != "" {
		reaction = "restart"
		d.plan.Reason = "it does not listen on " + deaf
	}
	if reaction == "" || err != nil {
		return err
	}
	if isTemplate(d.name) {
		d.planInstancesReaction(reaction)
		return nil
	}
	return d.planReaction(reaction)
}

// reaction is what the triggers ask for, or empty if there are none. A restart also serves for a reload.
func (d *draft) reaction() string {
	verb := ""
	for _, trigger := range d.Triggers {
		verb = cmp.Or(trigger.Action, d.Spec.OnChange, "restart")
		if verb == "restart" {
			break
		}
	}
	return verb
}

func (d *draft) planStart(triggered bool) error {
	u := &d.unit
	if u.exitsWhenDone() {
		return modules.Fail("status", "%s is a oneshot unit, which never stays running; "+
			"leave `status` out and trigger it, or give it RemainAfterExit=yes", d.name)
	}
	d.showChange("status", u.status(), statusRunning)
	// A unit that is on its way up may have read the old configuration, and one between two tries would only wait on.
	needsRestart := !u.stopped() && (triggered || u.subState == "auto-restart")
	if needsRestart {
		return d.addStartingCall("restart")
	}
	return d.addStartingCall("start")
}

func (d *draft) planReaction(verb string) error {
	u := &d.unit
	isDown := u.stopped() || u.activeState == "deactivating"
	if isDown && !u.exitsWhenDone() {
		d.plan.Reason = "it is not running, so it has nothing to " + verb
		return nil
	}
	canReloadNow := u.canReload && u.running()
	if verb == "reload" && !canReloadNow {
		verb = "restart"
		d.plan.Reason = "it cannot reload"
	}
	d.showReaction(verb)
	return d.addStartingCall(verb)
}

// planInstancesReaction has those instances of a template react that are running.
func (d *draft) planInstancesReaction(reaction string) {
	verb := "try-restart"
	if reaction == "reload" {
		verb = "try-reload-or-restart"
	}
	d.showReaction(verb)
	d.addCall(verb)
	d.Step.Starts = true
}

func (d *draft) showReaction(verb string) {
	d.plan.Action = cmp.Or(d.plan.Action, modules.Run)
	d.plan.Changes = append(d.plan.Changes, modules.Added("run", verb))
}

// addStartingCall plans a start, a restart or a reload, unless systemd would refuse it.
func (d *draft) addStartingCall(verb string) error {
	u := &d.unit
	if !u.loaded() && !u.needsDaemonReload {
		return modules.Fail("name", "systemd cannot load %s (%s); `systemd-analyze verify %[1]s` says why", d.name, u.loadState)
	}
	startRefused := verb != "reload" && u.refusesStart
	stopRefused := verb == "restart" && u.refusesStop
	if startRefused || stopRefused {
		return modules.Fail("name",
			"%s has RefuseManualStart=yes or RefuseManualStop=yes, so systemd would refuse to %s it", d.name, verb)
	}
	// The limit on starts may refuse a unit that has failed. But a transient one lasts only until its failure is reset.
	if u.activeState == "failed" && u.fileState != "transient" {
		d.addCall("reset-failed")
	}
	d.addCall(verb)
	d.Step.Starts = true
	d.Step.MustStayUp = !u.exitsWhenDone()
	return nil
}
