//go:build real

package main

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// The examples of the reference run as they are written, on a whole host.
func TestRealExamplesOfFilesAndCommands(t *testing.T) {
	files, commands := testbed.Manual(t, "docs/kinds/files/*.md"), testbed.Manual(t, "docs/kinds/command/*.md")
	host := testbed.StartDebian(t)
	host.Run("sh", "-ec", `mkdir -p /etc/docker /srv/uploads/a; echo 'GRUB_CMDLINE_LINUX="ro"' > /etc/default/grub`)
	host.Run("sh", "-ec", `mkdir -p /run/sshd /etc/app/conf.d /etc/nginx/sites-enabled /srv/tool-1.4; touch /etc/app/conf.d/stray
		echo /swap none swap sw 0 0 > /etc/fstab; echo built > /srv/tool-1.4/tool; tar -C /srv -czf /srv/tool-1.4.tar.gz tool-1.4`)
	commands.Take("check:")   // It needs a server, and TestCheckTriesUntilItPassesAndAPlanOnce runs it.
	commands.Take("request:") // So does this, for TestARequestIsMadeUntilItsGuardPasses.
	archive := files.Take("archive:", "https://example.com", "/srv")
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(host.Run("cat", "/srv/tool-1.4.tar.gz"))))
	for _, example := range []struct{ state, probe, want string }{
		{files.Take("    file:"), `sed "s/$(uname -n)/HOST/" /etc/motd`, "Welcome to HOST."},
		{files.Take("directory:"), "stat -c %a /etc/app/conf.d; ls /etc/app/conf.d", "750"},
		{files.Take("symlink:"), "readlink /etc/nginx/sites-enabled/shop", "../sites-available/shop"},
		{files.Take("line:"), "sshd -T | grep permitroot", "permitrootlogin no"},
		{files.Take("block:"), "getent hosts cache | cut -d ' ' -f 1", "192.0.2.11"},
		{files.Take("replace:"), "cat /etc/fstab", "# /swap none swap sw 0 0"},
		{files.Take("settings:"), "systemd-analyze cat-config systemd/journald.conf | grep ^SystemMaxUse", "SystemMaxUse=500M"},
		{regexp.MustCompile(`[0-9a-f]{64}`).ReplaceAllString(archive, sum), "cat /opt/tool/tool", "built"},
		{testbed.Manual(t, "docs/files.md").Take("docker"), "grep -c 10m /etc/docker/daemon.json; cut -d = -f 2 /etc/default/grub; ls -ld /srv/uploads/a | cut -c -11", "1\n\"ro quiet\"\ndrwxr-x---+"},
		{commands.Take("command:"), "ssh-keygen -y -f /etc/app/key | cut -d ' ' -f 1", "ssh-ed25519"},
		{commands.Take("probe:"), `trueup plan --format json | grep -c "value.*$(uname -r)"`, "1"},
		{commands.Take("assert:"), "trueup validate >/dev/null; echo holds", "holds"},
	} {
		host.Write("/srv/trueup.yaml", example.state, 0o644)
		got := host.Run("sh", "-ec", "cd /srv; trueup apply >&2; trueup plan --detailed-exitcode >&2; "+example.probe)
		if strings.TrimSpace(got) != example.want {
			t.Errorf("after\n%s`%s` gives %q, want %q", example.state, example.probe, got, example.want)
		}
	}
}
