//go:build real

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealManualTutorial(t *testing.T) {
	fleet := testbed.StartSSHFleet(t, "web1", "web2")
	lxd := fleet.Hosts[0].LXD
	image, _, _ := strings.Cut(lxd.LXC("image", "list", "--format=csv", "--columns=F"), "\n")
	lxd.LXC("image", "alias", "create", "debian-12", image)
	// The bridge hands out no addresses, so only the hosts keep a nic: `trueup test` would wait for an address.
	lxd.LXC("profile", "copy", "default", "wired")
	for _, host := range fleet.Hosts {
		lxd.LXC("profile", "assign", host.Name, "wired")
	}
	lxd.LXC("profile", "device", "remove", "default", "eth0")

	bin := t.TempDir()
	testbed.Must(t, os.Symlink(testbed.Trueup(t), bin+"/trueup"))
	testbed.Write(t, bin+"/ssh", fmt.Sprintf("#!/bin/sh\nexec %s -F %s \"$@\"\n", testbed.Sure(exec.LookPath("ssh")), fleet.Config), 0o755)
	r := newReader(t, append(lxd.Env(), "PATH="+bin+":"+os.Getenv("PATH"))...)

	for _, example := range testbed.Manual(t, "docs/tutorial.md").TakeAll() {
		if strings.Contains(example.Text, "schedule remove") {
			requireScheduledRepair(t, fleet.Hosts[1])
		}
		r.follow(example)
	}
}

// requireScheduledRepair starts the timer's service, which spares the test five minutes.
func requireScheduledRepair(t *testing.T, host *testbed.Debian) {
	t.Helper()
	const page = "/srv/www/index.html"
	host.Write(page, "drift\n", 0o644)
	// The timer may have started a run of its own, which the first start only joins.
	host.Run("sh", "-ec", "systemctl start trueup-site.service; systemctl start trueup-site.service")
	testbed.Equal(t, "the page after a scheduled run", host.Run("cat", page), "Welcome to example.org\n")
}
