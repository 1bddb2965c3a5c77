//go:build real

package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// The command takes longer than the timer's interval, and fails if two of it ever overlap.
const scheduledState = `
resources:
  conf: {file: {path: conf, content: "right\n"}}
  slow: {command: {run: "mkdir busy && sleep 3 && rmdir busy"}, watch: conf}
`

func TestRealSchedules(t *testing.T) {
	host := testbed.StartDebian(t)
	const odd = `/srv/100% "odd" $HOME`
	for _, dir := range []string{odd, "/srv/by-cron", "/srv/watched"} {
		host.Run("sh", "-c", `mkdir "$0" && printf %s "$1" > "$0/trueup.yaml"`, dir, scheduledState)
	}
	await := func(what string, argv ...string) {
		t.Helper()
		testbed.Eventually(t, 150*time.Second, what, func() bool {
			time.Sleep(300 * time.Millisecond)
			_, code := host.Try(argv...)
			return code == 0
		})
	}
	host.Run("trueup", "schedule", "install", "/srv/by-cron", "--every", "1m", "--backend", "cron")
	install := []string{"trueup", "schedule", "install", odd, "--every", "2s", "--id", "timed", "--metrics", "/srv/timed.prom"}
	host.Run(install...)
	host.Run(append(install, "--detailed-exitcode")...)
	host.Run("trueup", "schedule", "install", "/srv/watched", "--every", "2s", "--mode", "plan", "--metrics", "/srv/watched.prom")

	await("the timer's first run", "grep", "-q", "right", odd+"/conf")
	host.Run("sh", "-c", `echo drift > "$0/conf"`, odd)
	host.Run("trueup", "apply", odd, "--lock-wait", "1m", "--only", "conf")
	host.Run("sh", "-c", `echo drift > "$0/conf"`, odd)
	await("the timer to repair drift", "grep", "-q", "right", odd+"/conf")
	await("drift to show in the metrics", "grep", "-q", `status="pending"} 2`, "/srv/watched.prom")
	host.Run("sh", "-c", "test ! -e /srv/watched/conf")
	await("cron to repair drift", "grep", "-q", "right", "/srv/by-cron/conf")

	host.Run("trueup", "schedule", "pause", "--for", "1h", "--reason", "a test")
	await("the pause to show in the metrics", "grep", "-q", "^trueup_paused.* 1", "/srv/timed.prom")
	host.Run("sh", "-c", `echo drift > "$0/conf"; rm /srv/timed.prom`, odd)
	await("a paused run", "test", "-e", "/srv/timed.prom")
	host.Run("grep", "-q", "drift", odd+"/conf")
	if status := host.Run("trueup", "schedule", "status"); !strings.Contains(status, "by-cron: every 1m0s by cron") || !strings.Contains(status, "a test") {
		t.Fatal(status)
	}
	host.Run("trueup", "schedule", "resume")
	await("the repair after the pause", "grep", "-q", "right", odd+"/conf")

	for _, name := range []string{"timed", "/srv/watched", "by-cron"} {
		host.Run("trueup", "schedule", "remove", name)
	}
	if left := host.Run("sh", "-c", "find /etc/cron.d /etc/systemd -name 'trueup*'; systemctl list-timers --all --no-legend 'trueup*'"); left != "" {
		t.Fatalf("left behind:\n%s", left)
	}
	if history := host.Run("trueup", "history", "-n", "0"); strings.Contains(history, "failed") {
		t.Fatalf("overlapping runs did harm:\n%s", history)
	}
}

func TestRealSchedulesPage(t *testing.T) {
	page, host := testbed.Manual(t, "docs/schedules.md"), testbed.StartDebian(t)
	host.Write("/srv/state/trueup.yaml", `resources: {home: {file: {path: /srv/home, content: "${{ env.HOME }}"}}}`, 0o644)
	// The schedule must outlive an upgrade that points the link at another release.
	host.Run("sh", "-ec", "mkdir -p /var/lib/prometheus/node-exporter; mv /usr/local/bin/trueup /opt/old; ln -s /opt/old /usr/local/bin/trueup")
	checks := []string{
		`mv /opt/old /opt/new; ln -sf /opt/new /usr/local/bin/trueup; systemctl is-active trueup-state.timer; systemctl start trueup-state.service
			grep -x /root /srv/home; grep '^trueup_paused.* 0' /var/lib/prometheus/node-exporter/trueup.prom; HOME=/root trueup plan /srv/state --detailed-exitcode`,
		"trueup schedule status | grep -E 'last run: .*1 (un)?changed'",
		"rm /srv/home; systemctl start trueup-state.service; test ! -e /srv/home; trueup schedule status | grep 'disk swap'; trueup schedule resume",
		"test -z \"$(find /etc/systemd -name 'trueup*')\"; trueup schedule status | grep 'No schedule'",
	}
	for i, line := range slices.Collect(strings.Lines(page.Take("schedule install"))) {
		host.Run("sh", "-exc", line+checks[i])
	}
}
