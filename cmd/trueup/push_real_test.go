//go:build real

package main

import (
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const pushState = `
vars: {v: 1, wait: "true"}
secrets: {pw: {env: PW}}
resources:
  motd: {file: {path: /etc/motd, content: "${{ facts.hostname }} ${{ vars.v }}\n"}}
  page: {file: {path: /srv/page, source: page}}
  key: {file: {path: /etc/app.key, content: "${{ secrets.pw }}"}}
  slow: {command: {run: [sh, -c, 'touch /run/started; until $0; do sleep 0.1; done; touch /run/finished', "${{ vars.wait }}"]}, watch: motd}
  reload: {command: {run: cp /etc/motd /srv/seen}, watch: [motd, slow]}
`

func TestRealPush(t *testing.T) {
	fleet := testbed.StartSSHFleet(t, "one", "two")
	one, two, dir := fleet.Hosts[0], fleet.Hosts[1], t.TempDir()
	testbed.Write(t, dir+"/trueup.yaml", pushState, 0o644)
	testbed.Write(t, dir+"/page", "page", 0o644)
	// The user's own configuration holds, except where it would skip the check of a host's key.
	testbed.Write(t, fleet.Config, "Host hidden\n  HostName 127.0.0.1\n  HostKeyAlias 192.0.2.11\n  ProxyJump two\nHost *\n  StrictHostKeyChecking no\n"+testbed.Read(t, fleet.Config), 0o600)
	argv := func(args ...string) []string {
		return append(append(one.LXD.Env(), "PW=MARKER-pw", testbed.Trueup(t), args[0], dir, "--ssh-config", fleet.Config), args[1:]...)
	}
	requireOutput := func(code int, want string, args ...string) {
		t.Helper()
		cmd := testbed.Command(t.Context(), argv(args...)...)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), want) {
			t.Fatalf("%v exits with %d, want %d and %q:\n%s", args, cmd.ProcessState.ExitCode(), code, want, out)
		}
	}
	requireSeen := func(host *testbed.Debian, want string) {
		t.Helper()
		if got := host.Run("cat", "/srv/seen"); got != want {
			t.Fatalf("%s has seen %q, want %q", host.Name, got, want)
		}
	}

	requireOutput(1, "the run was not root's; --sudo", "plan", "--host", "ssh://admin@two")
	for _, c := range []struct{ spoil, mend, want string }{
		{"echo 'Defaults requiretty' >/etc/sudoers.d/tty", "rm /etc/sudoers.d/tty", "!requiretty"},
		{"usermod -s /usr/sbin/nologin admin", "usermod -s /bin/sh admin", "account is currently not available"},
		{"chmod o+w /home/admin", "chmod o-w /home/admin", "needs a key"},
	} {
		two.Run("sh", "-c", c.spoil)
		requireOutput(1, c.want, "plan", "--host", "ssh://admin@two", "--sudo")
		two.Run("sh", "-c", c.mend)
	}
	requireOutput(0, "page  2 hosts: would create", "plan", "--host", "ssh://one", "--host", "ssh://admin@two", "--sudo")
	requireOutput(0, "2 hosts: 2 changed", "apply", "--host", "ssh://one", "--host", "ssh://admin@two", "--sudo")
	requireSeen(two, "two 1\n")
	requireOutput(0, "2 hosts: 2 unchanged", "apply", "--host", testbed.DefaultProduct()+"://one", "--host", "hidden")
	if out, _ := two.Try("grep", "-rl", "MARKER-pw", "/var/cache/trueup", "/var/lib/trueup", "/var/log", "/home", "/tmp"); out != "" {
		t.Fatalf("the secret is on the host's disk:\n%s", out)
	}

	// Each way of losing a host in mid-run leaves the reload owed.
	interrupted := func(v, host string, cut func(kill func())) {
		t.Helper()
		one.Run("rm", "-f", "/run/started", "/run/finished", "/run/go")
		cmd := testbed.Command(t.Context(), argv("apply", "--host", host, "--var", "v="+v, "--var", "wait=test -e /run/go")...)
		testbed.Must(t, cmd.Start())
		testbed.Eventually(t, time.Minute, "the step to start", func() bool { _, code := one.Try("test", "-e", "/run/started"); return code == 0 })
		cut(func() { testbed.Must(t, cmd.Process.Kill()) })
		if cmd.Wait() == nil {
			t.Fatal("the run succeeds")
		}
	}
	for v, host := range map[string]string{"2": "one", "3": "lxd://one"} {
		interrupted(v, host, func(kill func()) { kill() })
		time.Sleep(time.Second) // for the host to notice
		one.Run("touch", "/run/go")
		testbed.Eventually(t, time.Minute, "the step in flight to finish", func() bool { _, code := one.Try("test", "-e", "/run/finished"); return code == 0 })
		requireOutput(0, "owed since an earlier run", "apply", "--host", host, "--var", "v="+v, "--lock-wait", "1m")
		requireSeen(one, "one "+v+"\n")
	}
	interrupted("4", "one", func(func()) { one.LXD.LXC("stop", "--force", "one") })
	requireOutput(1, "2 hosts: 1 changed, 1 unreachable", "apply", "--host", "lxd://one", "--host", "lxd://two", "--var", "v=4")
	one.LXD.LXC("start", "one")
	requireOutput(0, "owed since an earlier run", "apply", "--host", "lxd://one", "--var", "v=4")
	requireSeen(one, "one 4\n")

	two.Run("sh", "-c", "rm /etc/ssh/ssh_host_*; ssh-keygen -A; systemctl restart ssh")
	requireOutput(1, "Host key verification failed", "apply", "--host", "two", "--var", "v=5")
	requireSeen(two, "two 4\n")
}

func TestRealFleetsPage(t *testing.T) {
	page, fleet, dir := testbed.Manual(t, "docs/fleets.md"), testbed.StartSSHFleet(t, "web1", "cache"), t.TempDir()
	web, cache := fleet.Hosts[0], fleet.Hosts[1]
	// One machine answers to the names of all the web servers.
	testbed.Write(t, fleet.Config, "Host web0?\n  HostName 192.0.2.10\n"+testbed.Read(t, fleet.Config), 0o600)
	inventories := testbed.Manual(t, "docs/inventories.md")
	testbed.Write(t, dir+"/hosts.yaml", inventories.Take("canary", "192.0.2.7", "192.0.2.10", "edge:cache1", "edge:cache"), 0o644)
	testbed.Write(t, dir+"/trueup.yaml", `
connections: {edge: {lxd: {socket: `+web.LXD.Socket()+`}}}
vars: {port: 80}
resources: {port: {file: {path: "/srv/${{ vars.inventory_hostname }}.port", content: "${{ vars.port }}\n"}}}`, 0o644)
	run := func(script string, want ...string) {
		t.Helper()
		preamble := `cd "$1"; config=$2; trueup() { "$0" "$@" --ssh-config "$config"; }` + "\n"
		out := testbed.Run(t, append(web.LXD.Env(), "sh", "-ec", preamble+script, testbed.Trueup(t), dir, fleet.Config)...)
		for _, part := range want {
			if !strings.Contains(out, part) {
				t.Fatalf("%s\ndoes not say %q:\n%s", script, part, out)
			}
		}
	}
	run(page.Take("trueup plan"), "Plan: 2 hosts: 2 would change", "Apply: 4 hosts: 4 changed")
	run("trueup apply -i hosts.yaml -l cache", "1 host: 1 changed")
	if got := web.Run("sh", "-c", "cat /srv/*.port") + cache.Run("cat", "/srv/cache1.port"); got != "8081\n8080\n8080\n8080\n80\n" {
		t.Fatalf("the ports are\n%s", got)
	}
	run("trueup plan -i hosts.yaml --forks 1", "5 hosts: 5 unchanged")
}
