//go:build real

package host_test

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealSchedule(t *testing.T) {
	page := func(d *testbed.Debian) {
		d.Write("/root/manual/schedule", testbed.Manual(t, "docs/kinds/host/schedule.md").Take("schedule:"), 0o644)
	}
	if !testbed.InsideEachDebian(t, page) {
		return
	}
	t.Run("Conforms", testScheduleConforms)
	t.Run("RunsItself", testScheduleRunsItself)
}

func testScheduleConforms(t *testing.T) {
	const units = "/etc/systemd/system/trueup-yearly"
	moduletest.Run(moduletest.Scenario{
		Driver:  driver(t, "schedule"),
		Spec:    "{name: yearly, paths: /srv, every: 24h, program: /bin/true, backend: systemd}",
		Absent:  "{name: yearly, state: absent}",
		Observe: observe(t, "cat "+units+".*; systemctl is-enabled trueup-yearly.timer; systemctl is-active trueup-yearly.timer"),
		Verify:  verify(t, "systemctl list-timers | grep trueup-yearly.service; systemctl is-enabled trueup-yearly.timer"),
		Drifts: map[string]moduletest.Drift{
			"paths":   {Do: shell(t, "sed -i s,/srv,/opt, "+units+".service"), Paths: []string{units + ".service content"}},
			"every":   {Do: shell(t, "sed -i s/^OnCalendar=.*/OnCalendar=weekly/ "+units+".timer"), Paths: []string{units + ".timer content"}},
			"program": {Do: shell(t, "systemctl stop trueup-yearly.timer"), Paths: []string{"timer"}},
			"backend": {Do: shell(t, "systemctl disable trueup-yearly.timer"), Paths: []string{"/etc/systemd/system/timers.target.wants/trueup-yearly.timer"}},
		},
		Break:  unreadable(t, "/etc/systemd/system"),
		Export: []string{"yearly"},
	})
}

// A state that declares its own schedule is content with it when the timer runs it, and can move it to cron and remove it.
func testScheduleRunsItself(t *testing.T) {
	sh(t, "echo name: site >> /root/manual/schedule; mkdir /srv/state; cp /root/manual/schedule /srv/state/trueup.yaml; trueup apply /srv/state; trueup plan /srv/state --detailed-exitcode")
	contains(t, sh(t, "systemctl start trueup-site.service; trueup schedule status"), "site: every 1m0s by systemd", "nothing to change")

	sh(t, "sed -i 's/every: 1m/every: 2m, backend: cron/' /srv/state/trueup.yaml; systemctl start trueup-site.service")
	equal(t, sh(t, "find /etc/systemd /etc/cron.d -name 'trueup-site*'; systemctl list-timers --all --no-legend 'trueup-site*'"), "/etc/cron.d/trueup-site")

	// An undo puts the files back, and the next run sees to the timer.
	sh(t, "trueup undo; cp /root/manual/schedule /srv/state/trueup.yaml")
	contains(t, sh(t, "trueup apply /srv/state"), "timer: stopped -> running")

	sh(t, "echo name: site > /srv/state/trueup.yaml; trueup apply /srv/state --prune")
	equal(t, sh(t, "find /etc/systemd /etc/cron.d -name 'trueup-site*'; trueup schedule status"), "No schedule is installed.")
}
