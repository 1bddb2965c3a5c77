//go:build real

package host_test

import (
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// testFirewallRoutes has the host route between the client and a second namespace. Each runs an sshd, as something that answers.
func testFirewallRoutes(t *testing.T) {
	sh(t, `ip netns add inner; ip link add lan type veth peer name eth0 netns inner
		ip addr add 203.0.113.1/24 dev lan; ip link set lan up; ip -n inner addr add 203.0.113.2/24 dev eth0; ip -n inner link set eth0 up
		ip -n inner route add default via 203.0.113.1; echo 0 >/proc/sys/net/ipv4/ip_forward
		for space in inner client; do ip netns exec $space /usr/sbin/sshd -o AddressFamily=inet -o PidFile=/run/$space.pid; done`)
	defer sh(t, "kill $(cat /run/inner.pid /run/client.pid); ip link del lan")
	testbed.Eventually(t, time.Minute, "sshd to listen", func() bool { return verify(t, "test -s /run/inner.pid -a -s /run/client.pid")() == nil })
	reaches := func(space, address string) bool {
		return verify(t, "ip netns exec "+space+" ssh-keyscan -T 20 -t ed25519 "+address+" | grep ssh-ed25519")() == nil
	}

	s := example(t, "router")
	s.converge("routing=create outwards=create shared-address=create published=create published-passes=create proxy=create nothing-else=create")
	// The client has no route to the inner network, so it can answer only what is masqueraded.
	testbed.Equal(t, "the inner machine gets out", reaches("inner", "192.0.2.2"), true)
	testbed.Equal(t, "the published port leads in", reaches("client", "-p 2222 192.0.2.1"), true)
	knocks(t, "192.0.2.2>81=open 2001:db8::2>81=open out>81=refused")
	s.set("published-passes: {firewall: {direction: forward, to: 203.0.113.2, port: 22, state: absent}}").converge("published-passes=delete")
	knocks(t, "192.0.2.2>2222=refused")

	// Each form must be listed by nft just as it is written.
	s.set(`
own: {firewall: {direction: out, port: 82, protocol: any, to: [192.0.2.2, "::1"], redirect_to: 8000, comment: Own}}
same-port: {firewall: {port: 83-85, to: 192.0.2.1, redirect_to: 203.0.113.2}}
six: {firewall: {port: 86, from: "2001:db8::/64", redirect_to: "[2001:db8::7]:80"}}
six-same-port: {firewall: {port: 87, redirect_to: "2001:db8::7"}}
any: {firewall: {masquerade: true, interface: lan, out_interface: wan, protocol: gre}}
quiet: {firewall: {direction: forward, from: "2001:db8::/64", action: deny}}`).
		converge("own=create same-port=create six=create six-same-port=create any=create quiet=create")
	knocks(t, "out>82=open")
	clearFirewall(t)
}
