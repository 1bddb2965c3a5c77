//go:build real

package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// realWorkbench has a daemon whose image `one` is a busybox that asks for an address on a bridge.
func realWorkbench(t *testing.T) (*workbench, *testbed.LXD) {
	lxd := testbed.StartLXD(t).Init()
	lxd.LXC("image", "import", testbed.BusyboxImage(t, "1").Whole, "--alias", "one")
	lxd.LXC("network", "create", "lan", "ipv4.address=192.0.2.1/24", "ipv6.address=none", "dns.mode=none")
	lxd.LXC("profile", "create", "lan")
	lxd.LXC("profile", "device", "add", "lan", "eth0", "nic", "network=lan")
	return newWorkbench(t, testbed.Trueup(t), lxd.Socket()), lxd
}

func TestRealRoleTestPage(t *testing.T) {
	page := testbed.Manual(t, "docs/testing-roles.md")
	lxd := testbed.StartLXD(t).Init()
	w := newWorkbench(t, testbed.Trueup(t), lxd.Socket())
	for alias, release := range map[string]string{"debian-12": "bookworm", "debian-13": "trixie"} {
		image := testbed.DebianFolder(t, release)
		lxd.LXC("image", "import", image+"/metadata.tar", image+"/rootfs.tar", "--alias", alias)
	}
	page.WriteFiles(w.dir)
	args := strings.Fields(page.Take("trueup test"))[1:]
	w.run(0, args...)
	requireParts(t, testbed.Read(t, w.dir+"/test.xml"), `tests="14" failures="0" errors="0" skipped="0"`, "debian-13/idempotent")

	// The assertion holds only once systemd has come up.
	w.write("trueup.yaml", strings.ReplaceAll(flawedRole, "$DIR", "/srv")+`
  state: {probe: {run: [systemctl, is-system-running], exit_codes: [0, 1]}}
  booted: {assert: {that: "${{ resources.state.value in ['running', 'degraded'] }}"}}`)
	w.run(1, "test", "--image", "debian-12", "--image", "debian-13", "--config", "security.nesting=true", "--format", "json").
		notPassed("debian-12/as-planned=failed debian-12/idempotent=failed debian-13/as-planned=failed debian-13/idempotent=failed").
		says("conf: the plan said that it would create", "always: it is not idempotent")
	testbed.Equal(t, "the instances left", len(w.instances()), 0)
	if _, err := os.Stat("/srv/stamp"); err == nil {
		t.Fatal("the state has run on this machine")
	}
}

func TestRealRoleTestLeavesNothing(t *testing.T) {
	w, lxd := realWorkbench(t)
	w.write("failing.yaml", failingRole)
	w.write("slow.yaml", strings.ReplaceAll(slowRole, "$DIR", "/tmp"))
	w.write("trueup.yaml", `resources: {online: {probe: {run: [sh, -c, "ip address | grep 192.0.2."]}}}`)
	startSlow := func() *running {
		r := w.start("test", "slow.yaml", "--image", "one", "--format", "json")
		testbed.Eventually(t, time.Minute, "the apply", func() bool {
			all := w.instances()
			return len(all) == 1 && testbed.Command(t.Context(), lxd.ClientArgv("exec", all[0].Name, "--", "test", "-e", "/tmp/started")...).Run() == nil
		})
		return r
	}

	w.run(1, "test", "failing.yaml", "--image", "one").says("one/apply", "no such table")
	testbed.Equal(t, "the instances after a failure", len(w.instances()), 0)

	slow := startSlow()
	testbed.Must(t, slow.Process.Signal(os.Interrupt))
	slow.ends(1).notPassed("one/apply=skipped " + skippedAfterApply)
	testbed.Equal(t, "the instances after Ctrl-C", len(w.instances()), 0)

	slow = startSlow()
	abandoned := w.instances()[0].Name
	w.run(0, "test", "--image", "one", "--profile", "default", "--profile", "lan").omits("removed", "no IPv4")
	lxd.LXC("copy", abandoned, "mine")
	testbed.Must(t, slow.Process.Kill())
	slow.ends(-1)
	w.run(1, "test", "--image", "missing").says("removed " + abandoned)
	testbed.Equal(t, "the instances after the sweep", strings.TrimSpace(lxd.LXC("list", "-f", "csv", "-c", "n")), "mine")
}

func TestRealInventoryFromAServer(t *testing.T) {
	w, lxd := realWorkbench(t)
	w.declare(inventoried)
	requireInventoried(w)
	w.declare("\n  lb: {lxd.instance: {name: lb, image: one, profiles: [default, lan], wait_for: ipv4}}")
	w.write("trueup.yaml", `resources: {seen: {file: {path: /tmp/seen, content: "${{ vars.lxd_project }} ${{ inventory.hosts.lb.lxd_ipv4 }}"}}}`)
	w.run(0, "apply", "-i", lxd.Product+"://", "-l", "user_roles_web,db").says("2 changed", "left out: db (stopped)")
	requireParts(t, lxd.LXC("exec", "web", "cat", "/tmp/seen"), "default 192.0.2.")
	requireParts(t, lxd.LXC("exec", "--project", "my-shop", "web", "cat", "/tmp/seen"), "my-shop 192.0.2.")
	if !lxd.IsIncus() {
		w.env = append(w.env, "INCUS_SOCKET="+lxd.Socket())
		w.write("trueup.yaml", `resources: {seen: {file: {path: /tmp/seen, content: seen}}}`)
		w.run(1, "plan", "--host", "incus://web").says("is LXD; write lxd://")
	}
}
