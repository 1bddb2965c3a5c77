//go:build real

package lxd

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealOrphans(t *testing.T) {
	daemon := testbed.StartLXD(t).Init().WithBusybox()
	// sleepers prints the argument of each sleep that this test has started.
	const sleepers = `ps -o args | sed -n 's/.*sleep \(100.\)$/\1/p' | sort | xargs`

	t.Run("a killed run's command ends before the next begins", func(t *testing.T) {
		u := newUser(t, daemon)
		u.LXC("launch", "busybox", "killed")
		testbed.Write(t, u.dir+"/job", `
setsid sleep 1001 >/dev/null 2>&1 &
(trap '' TERM; exec sleep 1002) &
sleep 1003
echo finished
`, 0o644)
		testbed.Write(t, u.dir+"/sleepers", sleepers, 0o644)
		u.LXC("file", "push", u.dir+"/job", u.dir+"/sleepers", "killed/")
		u.run("apply", one("command", `{instance: killed, run: "sleep 1000 >/dev/null 2>&1 &", always: true}`), "x:run")

		run := u.command("apply", one("command", `{instance: killed, run: [sh, /job], always: true}`))
		testbed.Must(t, run.Start())
		u.sh("killed", `for _ in $(seq 300); do [ "$(sh /sleepers)" = "1000 1001 1002 1003" ] && exit; sleep 0.1; done; ps >&2; false`)
		testbed.Must(t, run.Process.Kill())
		_ = run.Wait() // it was killed

		u.run("apply", one("command", `{instance: killed, run: "sh /sleepers > /met", always: true}`), "x:run")
		// What a finished command left, and a daemon, are meant to run on.
		u.equal(u.sh("killed", "cat /met"), "1000 1001")
	})

	t.Run("a time limit ends the children of a command and of a guard", func(t *testing.T) {
		u := newUser(t, daemon)
		u.LXC("launch", "busybox", "slow")
		for _, fields := range []string{`run: "sleep 1000; :", always: true`, `run: id, unless: "sleep 1001; :"`} {
			state := one("command", `{instance: slow, %s}`, fields) + "    timeout: 2s\n"
			u.contains(u.run("apply", state, "x:failed").of("x").Error, "timed out")
			u.equal(u.sh("slow", sleepers), "")
		}
	})
}
