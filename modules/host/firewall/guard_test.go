package firewall_test

import (
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/firewall"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const closed = "{default: deny}"

// shutOut gives what a batch would shut out, or nothing.
func (h *host) shutOut(specs ...string) string {
	for _, plan := range h.PlanBatch(specs...).Plans {
		if plan.Error == nil {
			continue
		}
		rest, found := strings.CutPrefix(plan.Error.Message, "this would shut out ")
		if found {
			what, _, _ := strings.Cut(rest, ",")
			return what
		}
	}
	return ""
}

func TestSomeWayToSSHMustStay(t *testing.T) {
	h := withNftables(t)
	for _, c := range []struct{ rules, want string }{
		{"{port: 22}", ""},
		{"{port: 1-1024, action: limit}", ""},
		{"{port: 22, from: '2001:db8::/32'}", ""},
		{"{interface: eth0}", ""},
		{"{port: 22, action: deny}; {from: 192.0.2.7}", ""},
		{"{port: 22}; {from: 192.0.2.0/24, action: deny}", ""},
		{"{port: 80}", "port 22"},
		{"{port: 22, protocol: udp}", "port 22"},
		{"{port: 22, direction: out}", "port 22"},
		{"{port: 22, from: 127.0.0.1}", "port 22"},
		{"{port: 22, interface: eht0}", "port 22"},
		{"{port: 22, interface: eth1}", "port 22"},
		{"{port: 22}; {port: 22, interface: eth0, action: deny}", "port 22"},
		{"{port: 1-1024}; {port: 22, action: reject}", "port 22"},
		{"{from: 192.0.2.7}; {port: 22, from: 192.0.2.7, action: deny}", "port 22"},
		{"{port: 22, action: deny, shuts_out_ssh: true}", ""},
		{"{port: 23, action: deny, shuts_out_ssh: true}", "port 22"},
	} {
		testbed.Equal(t, c.rules, h.shutOut(append(strings.Split(c.rules, "; "), closed)...), c.want)
	}
}

func TestTheConfigurationSaysWhereSSHListens(t *testing.T) {
	h := withNftables(t)
	h.Write("/etc/ssh/sshd_config.d/port.conf", "port=\"2222\" # moved\r\n")
	h.Write("/etc/ssh/sshd_config.d/port.conf.old", "Port 3333\n")
	for _, c := range []struct{ config, rule, want string }{
		{"Include sshd_config.d/*.conf", "{port: 22}", "port 2222"},
		{"Include /etc/ssh/sshd_config.d/*.conf", "{port: 2222}", ""},
		{"Port 22\nPort 23", "{port: 22}", "port 23"},
		{"ListenAddress 192.0.2.1:23\nListenAddress [::1]:24", "{port: 23}", ""},
		{"ListenAddress 192.0.2.1", "{port: 22, to: 192.0.2.2}", "port 22"},
		{"AddressFamily inet", "{port: 22, from: '::/0'}", "port 22"},
	} {
		h.Write("/etc/ssh/sshd_config", c.config)
		testbed.Equal(t, c.config, h.shutOut(c.rule, closed), c.want)
	}
	h.Write("/lib/systemd/system/ssh.socket", "[Socket]\nListenStream=22\n")
	h.Write("/etc/systemd/system/ssh.socket.d/port.conf", "[Socket]\nListenStream=\nListenStream=2022\n")
	testbed.Equal(t, "a socket that is not in use", h.shutOut("{port: 22}", closed), "")
	h.After(tool.RunningEffect("ssh.socket", true))
	testbed.Equal(t, "a socket that is to be started", h.shutOut("{port: 22}", closed), "port 2022")
	testbed.Equal(t, "that socket alone", h.shutOut("{port: 2022}", closed), "")
}

func TestALiveSocketCountsUntilSSHIsRestarted(t *testing.T) {
	h := withNftables(t)
	h.Write("/proc/net/tcp", "heading\n0: 00000000:0898 00000000:0000 0A 0:0 0:0 0 0 0 77 1\n")
	h.Write("/proc/9/comm", "sshd\n")
	h.Write("/proc/9/cmdline", "sshd: /usr/sbin/sshd -D [listener] 0 of 10-100 startups")
	h.Mkdir("/proc/9/fd")
	testbed.Must(t, os.Symlink("socket:[77]", h.Path("/proc/9/fd/3")))
	testbed.Equal(t, "as it runs", h.shutOut("{port: 22}", closed), "port 2200")
	h.After(tool.RunningEffect("ssh.service", true))
	testbed.Equal(t, "after a restart", h.shutOut("{port: 22}", closed), "")
}

func TestTheSessionMustBeAbleToComeBack(t *testing.T) {
	h := withNftables(t)
	h.Write("/proc/self/status", "PPid:\t7\n")
	h.Write("/proc/7/environ", "A=b\x00SSH_CONNECTION=203.0.113.7 50000 203.0.113.1 22\x00")
	testbed.Equal(t, "its own network", h.shutOut("{port: 22, from: 203.0.113.0/24}", closed), "")
	testbed.Equal(t, "another network", h.shutOut("{port: 22, from: 192.0.2.0/24}", closed), "203.0.113.7")
	testbed.Equal(t, "a rule against it", h.shutOut("{from: 203.0.113.7, action: reject}"), "203.0.113.7")
}

func TestWhatIsThereAlreadyIsGuardedToo(t *testing.T) {
	eachBackend(t, func(t *testing.T, h *host) {
		h.Write("/etc/ssh/sshd_config", "Port 2222\n")
		testbed.Same(t, "the results", h.PlanBatch(closed, "{port: 2222}").Apply(), "ok", "ok")
		h.PlanFails("{port: 2222, state: absent}", "port 2222", "`shuts_out_ssh: true` on the one that closes it (default in)")
		h.PlanFails("{port: 2222, action: deny}", "port 2222")

		h.Write("/etc/ssh/sshd_config", "Port 2223\n")
		h.PlanFails(closed, "port 2223")
		h.Plans("{port: 80}", "create: action + allow")
		h.lose("2222")
		h.PlanFails("{port: 80}", "port 2223")
	})
}

func TestAPolicyIsNotAppliedWithoutTheRuleThatItWasPlannedWith(t *testing.T) {
	h := withNftables(t)
	plans := h.PlanBatch(closed, "{port: 22}").Plans
	failure := h.Apply(closed, plans[0]).Error
	moduletest.Fails(t, failure, "shut out port 22")
	testbed.Equal(t, "the live rules", h.listing(), "")

	h.Declared = []modules.Declaration{{Key: "firewall:in tcp 22"}}
	testbed.Equal(t, "what it waits for", h.PlanFails(closed, "port 22").Missing, "firewall:in tcp 22")
}

func TestSSHDIsNotMovedToAClosedPort(t *testing.T) {
	eachBackend(t, func(t *testing.T, h *host) {
		guard := func(config string, isRunning bool) error {
			h.Write("/etc/ssh/sshd_config", config)
			return firewall.GuardMove(t.Context(), h.System.View(h.Env), isRunning)
		}
		h.Write("/proc/net/tcp", "heading\n0: 00000000:0016 00000000:0000 0A 0:0 0:0 0 0 0 77 1\n")
		h.Write("/lib/systemd/system/ssh.socket", "[Socket]\nListenStream=22\n")
		rules := h.PlanBatch(closed, "{port: 22}", "{port: 23, from: 192.0.2.0/24}", "{port: 24, action: deny, shuts_out_ssh: true}")
		testbed.Same(t, "the results", rules.Apply(), "ok", "ok", "ok", "ok")

		h.Calls()
		testbed.Must(t, guard("Port 22", true))
		testbed.Same(t, "the calls while the port stays", h.Calls())
		moduletest.Fails(t, modules.AsFailure(guard("Port 2222", true)), "shuts out port 2222")
		testbed.Must(t, guard("Port 2222", false))
		testbed.Must(t, guard("Port 22\nPort 2222", true))
		testbed.Must(t, guard("Port 23", true))
		testbed.Must(t, guard("Port 24", true))

		h.Write("/proc/self/environ", "SSH_CONNECTION=203.0.113.7 50000 203.0.113.1 22\x00")
		moduletest.Fails(t, modules.AsFailure(guard("Port 23", true)), "shuts out 203.0.113.7")
		h.After(h.Plan("{port: 2222}").Effects...)
		testbed.Must(t, guard("Port 2222", true))
	})
}
