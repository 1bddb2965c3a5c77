//go:build real

package host_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// parameters is a state that declares each NAME=VALUE, below net. and with the ids p0, p1 and so on.
func parameters(t *testing.T, settings ...string) *state {
	var resources strings.Builder
	for i, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		fmt.Fprintf(&resources, "p%d: {sysctl: {name: net.%s, value: %q}}\n", i, name, value)
	}
	return newState(t, resources.String())
}

// ownNetwork gives a test parameters as they are at boot, in a network namespace, and takes its files away afterwards.
// It returns what puts a state there, and what boots a new namespace and prints some parameters below net.
func ownNetwork(t *testing.T) (inside func(*state) *state, atBoot func(names ...string) string) {
	sh(t, "cp -a /etc/sysctl.d /root/sysctl.d; touch /run/network-of-test; unshare --net=/run/network-of-test true")
	t.Cleanup(func() {
		_ = exec.Command("sh", "-c", "umount /run/network-of-test; rm -r /etc/sysctl.d; mv /root/sysctl.d /etc/sysctl.d").Run() // the next test would notice
	})
	inside = func(s *state) *state {
		s.prefix = []string{"nsenter", "--net=/run/network-of-test"}
		return s
	}
	atBoot = func(names ...string) string {
		return sh(t, "unshare --net sh -c '/lib/systemd/systemd-sysctl --prefix=/net; sysctl -n net."+strings.Join(names, " net.")+"' | xargs")
	}
	return inside, atBoot
}

func testSysctlForms(t *testing.T) {
	inside, _ := ownNetwork(t)
	for _, setting := range []string{
		"ipv4.ip_local_reserved_ports=9001,8080,9000,8000-8100,0x50", "ipv4.ip_local_reserved_ports=", "ipv6.icmp.ratemask=3,2,1-1",
		"ipv4.tcp_rmem=0x2000", "ipv4.tcp_wmem=  8192\t020000   999999 ", "ipv4.ping_group_range=0 9", "ipv4.ping_group_range=9 5",
		"ipv4.icmp_ratelimit=1237", "ipv6.neigh.lo.retrans_time_ms=1237", "ipv4.neigh.lo.locktime=1237",
		"ipv4.tcp_fastopen_key=A-0b-00c-DEADBEEF", "ipv6.conf.lo.stable_secret=2001:DB8::1", "ipv4.route.flush=1",
	} {
		sh(t, "rm -f /etc/sysctl.d/*trueup*")
		inside(parameters(t, setting)).converge("p0=create")
	}
	inside(parameters(t, "ipv4.tcp_rmem=1 2 3 4", "ipv4.tcp_retries2=9 # fewer", "ipv4.tcp_wmem=8k", "ipv4.ip_local_reserved_ports=80 443")).
		run("plan", "p0=failed p1=failed p2=failed p3=failed")
}

func testSysctlCouplings(t *testing.T) {
	inside, atBoot := ownNetwork(t)
	// The files as 0.1.0 names them, of which the first gives the wrong value at boot; and a setting that another file has too.
	testbed.Write(t, "/etc/sysctl.d/99-trueup-net.ipv4.conf.lo.forwarding.conf", "net.ipv4.conf.lo.forwarding = 0\n", 0o644)
	testbed.Write(t, "/etc/sysctl.d/99-trueup-net.ipv6.conf.lo.forwarding.conf", "net.ipv6.conf.lo.forwarding = 0\n", 0o644)
	testbed.Write(t, "/etc/sysctl.d/10-other.conf", "net.ipv4.conf.all.accept_redirects = 1\n", 0o644)
	s := inside(parameters(t, "ipv4.conf.lo.forwarding=0", "ipv4.ip_forward=1", "ipv4.conf.all.accept_redirects=1", "ipv6.conf.all.forwarding=1", "ipv6.conf.lo.forwarding=0"))
	s.converge("p1=create p0=update p2=create p3=create p4=update")
	equal(t, atBoot("ipv4.ip_forward", "ipv4.conf.lo.forwarding", "ipv4.conf.all.accept_redirects", "ipv6.conf.all.forwarding", "ipv6.conf.lo.forwarding"), "1 0 1 1 0")
	equal(t, sh(t, "cd /etc/sysctl.d; ls *lo.forwarding*"), "99-trueup-net.ipv6.conf.lo.forwarding.conf\n99-trueup.late-net.ipv4.conf.lo.forwarding.conf")
	sh(t, "nsenter --net=/run/network-of-test sysctl -w net.ipv4.ip_forward=0")
	s.converge("p1=update p0=update p2=update")
	inside(newState(t, "p: {sysctl: {name: net.ipv4.conf.lo.forwarding, state: absent}}")).converge("p=delete")

	// Two names of one switch.
	inside(parameters(t, "ipv4.conf.all.forwarding=1", "ipv4.ip_forward=1")).converge("p0=create")
	inside(parameters(t, "ipv4.conf.all.forwarding=0", "ipv4.ip_forward=0")).converge("p1=update p0=update")

	// The kernel takes the first of each pair only after the second.
	s = inside(parameters(t, "ipv4.ip_local_port_range=600 60000", "ipv4.ip_unprivileged_port_start=500", "ipv4.ipfrag_high_thresh=262144", "ipv4.ipfrag_low_thresh=196608"))
	s.converge("p0=create p1=create p2=create p3=create")
	equal(t, atBoot("ipv4.ip_local_port_range", "ipv4.ipfrag_high_thresh"), "600 60000 262144")

	sh(t, "echo net.ipv6.conf.all.disable_ipv6=1 >/etc/sysctl.d/zz.conf")
	contains(t, inside(parameters(t, "ipv6.conf.lo.disable_ipv6=0")).run("plan", "p0=failed").byID["p0"].Error, "zz.conf")
}
