package accounts

import (
	"context"
	"fmt"
	"strconv"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// ManagerUnit is the system's unit in which a user's own service manager runs.
func ManagerUnit(uid int) string { return fmt.Sprintf("user@%d.service", uid) }

// lingers reports whether logind starts a user's manager at boot, and keeps it without a session.
func lingers(system *tool.System, name string) bool {
	return system.IsFile("/var/lib/systemd/linger/" + name)
}

func (d *userDraft) planLinger() error {
	s := &d.Spec
	if s.Linger == nil {
		return nil
	}
	had := d.live != nil && lingers(d.view.System, s.Name)
	if had != *s.Linger {
		d.showField("linger", strconv.FormatBool(had), strconv.FormatBool(*s.Linger))
	}
	switch {
	case !*s.Linger:
		if had {
			d.Step.addCall("loginctl", "disable-linger", "--", s.Name)
		}
		return nil
	case !had:
	case d.view.System.IsRunning(ManagerUnit(d.live.UID)):
		return nil
	default:
		d.show(modules.Changed("service manager", "stopped", "running"))
	}
	d.Step.StartsManager = true
	d.after.StartsManager = true
	return d.checkPAM()
}

// checkPAM fails on a host of Debian's family that lacks logind's module, without which no user's manager starts.
func (d *userDraft) checkPAM() error {
	profile, err := d.view.Find("linger", "/usr/share/pam-configs/systemd")
	if err != nil {
		return err
	}
	isDebian := len(profile.Missing) == 0
	if profile.Node != nil || !isDebian {
		return nil
	}
	return modules.Lacks("linger", "package:libpam-systemd", "logind's PAM module (the package libpam-systemd)")
}

// startManager has a user linger, and waits until the manager is up, which logind does not.
func startManager(ctx context.Context, view *tool.View, name string) error {
	uid, _, err := view.Accounts.ID(ctx, "user", name)
	if err != nil {
		return err
	}
	err = runTool(ctx, view.System, proc.Command{Argv: []string{"loginctl", "enable-linger", "--", name}})
	if err == nil {
		err = runTool(ctx, view.System, proc.Command{Argv: []string{"systemctl", "start", ManagerUnit(uid)}})
	}
	if err == nil {
		return nil
	}
	return modules.Fail("linger", "%v; a user's service manager needs D-Bus and logind's PAM module (on Debian, dbus and libpam-systemd)", err)
}

// planManagerEnd ends the manager of a user who lingers and is to be removed, since userdel refuses while it runs.
func (d *userDraft) planManagerEnd() {
	d.show(modules.Removed("linger", "true"))
	d.Step.addCall("systemctl", "stop", ManagerUnit(d.live.UID))
	d.Step.addCall("loginctl", "disable-linger", "--", d.Spec.Name)
}
