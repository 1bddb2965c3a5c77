//go:build real

package host_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// TestRealAccess runs the kinds that say who gets in. The host comes to it from a reboot, with the firewall's manual applied.
func TestRealAccess(t *testing.T) {
	if !testbed.InsideEachDebian(t, prepareAccess(t)) {
		return
	}
	connectClient(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"FirewallBoots", testFirewallBoots}, {"FirewallNftables", testFirewallNftables}, {"FirewallGuard", testFirewallGuard},
		{"FirewallRoutes", testFirewallRoutes},
		{"KnownHostConforms", testKnownHostConforms}, {"KnownHostLogsIn", testKnownHostLogsIn},
		{"Ageing", testAgeing}, {"Locking", testLocking}, {"UserUnits", testUserUnits},
		{"FirewallUFW", testFirewallUFW}, {"FirewallFirewalld", testFirewallFirewalld},
	} {
		t.Run(test.name, test.run)
	}
}

func prepareAccess(t *testing.T) func(*testbed.Debian) {
	return func(d *testbed.Debian) {
		d.Offer("firewall")
		d.Install("iputils-ping")
		page := testbed.Manual(t, "docs/firewall.md")
		d.Write("/root/manual/page", page.Take("intruder"), 0o644)
		d.Write("/root/manual/router", page.Take("masquerade"), 0o644)
		d.Write("/root/manual/firewall", testbed.Manual(t, "docs/kinds/host/firewall.md").Take("    firewall:"), 0o644)
		d.Write("/root/manual/known_host", testbed.Manual(t, "docs/kinds/host/known_host.md").Take("    known_host:"), 0o644)
		d.Run("sh", "-ec", "trueup plan /root/manual/page >/root/plan || true; trueup apply /root/manual/page; systemctl enable nftables")
		d.LXD.LXC("restart", "--force", d.Name)
		testbed.Eventually(t, time.Minute, "the reboot", func() bool {
			out, _ := d.Try("systemctl", "is-system-running", "--wait")
			return strings.HasPrefix(out, "running") || strings.HasPrefix(out, "degraded")
		})
	}
}

// connectClient makes a network namespace with several addresses, and servers on both sides of its link.
func connectClient(t *testing.T) {
	sh(t, `ip netns add client; ip link add wan type veth peer name eth0 netns client
		ip addr add 192.0.2.1/24 dev wan; ip addr add 198.51.100.1/24 dev wan; ip addr add 2001:db8::1/64 dev wan nodad; ip link set wan up
		for address in 192.0.2.2/24 192.0.2.66/24 198.51.100.2/24 '2001:db8::2/64 nodad'; do ip -n client addr add $address dev eth0; done
		ip -n client link set eth0 up; ip -n client link set lo up`)
	for _, port := range []string{"80", "443", "5432", "8000", "8050"} {
		listener := testbed.Sure(net.Listen("tcp", ":"+port))
		go func() { _ = http.Serve(listener, http.NotFoundHandler()) }()
		t.Cleanup(func() { listener.Close() })
	}
}

// knock tries a connection, written "SOURCE>PORT", or "out>PORT" for one to the client, where nothing listens.
func knock(t *testing.T, connection string) string {
	source, port, _ := strings.Cut(connection, ">")
	argv := []string{"ip", "netns", "exec", "client", "curl", "--interface", source, "http://192.0.2.1:" + port}
	switch {
	case source == "out":
		argv = []string{"curl", "http://192.0.2.2:" + port}
	case strings.Contains(source, ":"):
		argv[len(argv)-1] = "http://[2001:db8::1]:" + port
	}
	cmd := testbed.Command(t.Context(), append(argv, "--silent", "--noproxy", "*", "--connect-timeout", "0.7")...)
	_ = cmd.Run() // Its exit code is the answer.
	switch cmd.ProcessState.ExitCode() {
	case 7:
		return "refused"
	case 28:
		return "dropped"
	}
	return "open"
}

// knocks requires the outcomes of some connections, each written "CONNECTION=OUTCOME".
func knocks(t *testing.T, want string) {
	t.Helper()
	sh(t, "ip neigh flush all; ip -n client neigh flush all")
	got := strings.Fields(want)
	var all sync.WaitGroup
	for i := range got {
		all.Go(func() {
			connection, _, _ := strings.Cut(got[i], "=")
			got[i] = connection + "=" + knock(t, connection)
		})
	}
	all.Wait()
	equal(t, strings.Join(got, "\n"), strings.Join(strings.Fields(want), "\n"))
}

func testFirewallBoots(t *testing.T) {
	contains(t, testbed.Read(t, "/root/plan"), "(6 create)")
	const asDeclared = `192.0.2.2>22=open 192.0.2.2>80=open 192.0.2.2>5432=open 2001:db8::2>5432=open 192.0.2.2>8000=dropped
		198.51.100.2>5432=dropped 192.0.2.66>80=dropped 2001:db8::2>8000=dropped`
	knocks(t, asDeclared)
	sh(t, "curl -s http://127.0.0.1:8000; nft list table inet filter")
	s := example(t, "page")
	for _, verb := range []string{"reload", "restart", "stop"} {
		sh(t, "systemctl "+verb+" nftables")
		s.run("plan", "")
	}
	sh(t, "trueup export host >"+s.dir+"/trueup.yaml")
	contains(t, testbed.Read(t, s.dir+"/trueup.yaml"), "The shop")
	s.run("plan", "")
	sh(t, "echo 'resources: {kept: {file: {path: /etc/hosts}}}' >/root/manual/page; trueup apply --prune --name=/root/manual/page /root/manual/page")
	equal(t, sh(t, "nft list tables; find /etc -name '*trueup-firewall*' ! -type d; ls /etc/trueup-firewall"), "")

	s = example(t, "firewall")
	calls := s.spy("nft")
	s.converge("ssh=create web=create closed=create")
	testbed.Equal(t, "the transactions", strings.Count(calls(), "nft -f"), 1)
	s.run("apply", "")
	testbed.Equal(t, "the processes of a run with nothing to change", len(strings.Split(calls(), "\n")), 1)
	s.set("web: {firewall: {port: [80, 443], action: deny}}").run("apply", "web=update")
	sh(t, "TRUEUP_STATE_DIR="+s.dir+"/state trueup undo")
	knocks(t, "192.0.2.2>80=dropped")
	sh(t, "systemctl restart trueup-firewall")
	knocks(t, "192.0.2.2>80=open")
	clearFirewall(t)
}

// clearFirewall removes all that trueup has made.
func clearFirewall(t *testing.T) {
	s := newState(t, "")
	sh(t, "trueup export firewall | sed 's/^    firewall:$/&\\n      state: absent/' >"+s.dir+"/trueup.yaml")
	s.report("apply")
	equal(t, sh(t, "ls /etc/trueup-firewall"), "")
}

// overlapping has a rule of each rank, written with the losers first.
const overlapping = `
closed: {firewall: {default: reject}}
range: {firewall: {port: "8000:8100", protocol: any, comment: 'a "range" $x; é'}}
hole: {firewall: {port: 8050, action: deny}}
office: {firewall: {from: [198.51.100.0/24, "2001:db8::/64"]}}
database: {firewall: {port: 5432, from: 198.51.100.0/24, to: 192.0.2.1, action: reject}}
intruder: {firewall: {from: 192.0.2.66, action: deny}}
failover: {firewall: {protocol: vrrp, from: 0.0.0.0/0}}
ssh: {firewall: {port: 22}}
quiet: {firewall: {default: deny, direction: out}}
mirror: {firewall: {port: 443, to: 192.0.2.0/24, direction: out}}`

// exerciseFirewall tells the same story on any backend. damage takes the rule for ssh out of the live rules.
func exerciseFirewall(t *testing.T, damage string) {
	s := newState(t, overlapping)
	s.converge("range=create office=create database=create intruder=create failover=create ssh=create mirror=create " +
		"closed=create hole=create quiet=create")
	knocks(t, `192.0.2.2>22=open 192.0.2.2>80=refused 192.0.2.2>8000=open 192.0.2.2>8050=dropped 198.51.100.2>8050=open
		198.51.100.2>5432=refused 2001:db8::2>5432=open 192.0.2.66>22=dropped out>443=refused out>80=dropped`)
	requireEssentials(t)
	sh(t, damage)
	equal(t, s.run("apply", "ssh=update").byID["ssh"].changes(), "live: missing -> loaded")
	s.set(strings.Replace(overlapping, "8050, action: deny", "8050, action: reject", 1)).run("apply", "hole=update")
	knocks(t, "192.0.2.2>22=open 192.0.2.2>8050=refused")
}

// requireEssentials requires that pings and the answers of a DHCP server come in.
func requireEssentials(t *testing.T) {
	t.Helper()
	sh(t, "ip netns exec client ping -c 1 -W 10 192.0.2.1; ping -c 1 -W 10 127.0.0.1")
	client := testbed.Sure(net.ListenPacket("udp4", ":68"))
	defer func() { testbed.Must(t, client.Close()) }()
	sh(t, "ip netns exec client bash -c 'echo offer >/dev/udp/192.0.2.1/68'")
	testbed.Must(t, client.SetDeadline(time.Now().Add(10*time.Second)))
	_, _, err := client.ReadFrom(make([]byte, 16))
	testbed.Must(t, err)
}

// firewallConforms takes scripts that list the live rules, and that remove the one for port 8000.
func firewallConforms(t *testing.T, list, damage string) {
	d := driver(t, "firewall")
	moduletest.Run(moduletest.Scenario{
		Driver:  d,
		Spec:    "{port: 8000, from: 192.0.2.2, action: reject}",
		Absent:  "{port: 8000, from: 192.0.2.2, state: absent}",
		Observe: observe(t, list+"; cat /etc/trueup-firewall/*"),
		Verify:  verify(t, list+" | grep 8000 | grep -F 192.0.2.2"),
		Drifts:  map[string]moduletest.Drift{"action": {Do: shell(t, damage), Paths: []string{"live"}}},
		Break:   unreadable(t, "/etc/trueup-firewall"),
		Export:  []string{"8000"},
	})
}

func deleteNftRule(matching string) string {
	return fmt.Sprintf("nft delete rule inet trueup input handle $(nft -a list chain inet trueup input | sed -n '/%s/s/.*handle //p')", matching)
}

func testFirewallNftables(t *testing.T) {
	sh(t, "nft add table ip docker")
	firewallConforms(t, "nft list ruleset", deleteNftRule("8000"))
	clearFirewall(t)
	exerciseFirewall(t, deleteNftRule("dport 22"))
	s := newState(t, "web: {firewall: {port: 80, interface: wan, action: limit}}\nother: {firewall: {port: 443, interface: lan}}")
	s.converge("web=create other=create")
	requireLimit(t)
	sh(t, "nft insert rule inet trueup input accept")
	s.converge("web=update")
	knocks(t, "192.0.2.2>443=refused")
	clearFirewall(t)
	equal(t, sh(t, "nft list tables"), "table ip docker")
}

func requireLimit(t *testing.T) {
	t.Helper()
	var outcomes []string
	for range 10 {
		outcomes = append(outcomes, knock(t, "192.0.2.2>80"))
	}
	equal(t, outcomes[0]+" "+outcomes[3]+" "+outcomes[9]+" "+knock(t, "198.51.100.2>80"), "open open refused open")
}

func testFirewallGuard(t *testing.T) {
	const closed = "closed: {firewall: {default: deny}, tags: [policy]}\n"
	const ssh = "ssh: {firewall: {port: 22}, tags: [ssh]}\n"
	const port22 = "shut out port 22"
	s := newState(t, closed+"web: {firewall: {port: 80}}")
	contains(t, s.run("plan", "web=failed closed=skipped").byID["web"].Error, port22)
	s.set(ssh+closed).run("apply", "closed=failed", "--only=closed")
	s.set(closed+ssh).run("apply", "closed=failed", "--skip-tag=ssh")
	const broken = "broken: {file: {path: /nowhere/file}}\nssh: {firewall: {port: 22}, requires: [broken]}\n"
	s.set(broken+closed).run("apply", "broken=failed ssh=skipped closed=failed")
	s.set(closed+broken).run("apply", "broken=failed ssh=skipped closed=skipped")
	equal(t, sh(t, "ls /etc/trueup-firewall"), "")

	s.set("slow: {file: {path: /root/slow}}\nssh: {firewall: {port: 22}, requires: [slow]}\n" + closed).converge("slow=create ssh=create closed=create")
	clearFirewall(t)
	s.set(closed+"between: {command: {run: [touch, /root/between], creates: /root/between}}\n"+ssh).run("apply", "ssh=create closed=create between=run")
	contains(t, s.set(closed).run("apply", "ssh=failed slow=delete", "--prune", "--name="+s.dir+"/trueup.yaml").byID["ssh"].Error, port22)
	s.set("ssh: {firewall: {port: 22, state: absent}}").run("apply", "ssh=failed")

	const moved = "moved: {file: {path: /etc/ssh/sshd_config.d/port.conf, content: Port 2222}}\n"
	contains(t, s.set(ssh+closed+moved).run("plan", "moved=create closed=failed").byID["closed"].Error, "port 2222")
	s.set("sshd: {service: {name: ssh, status: running}, watch: moved}\n"+ssh+closed+moved).run("plan", "moved=create closed=failed sshd=skipped")
	alone := s.set("sshd: {service: {name: ssh, status: running}, watch: moved}\n"+moved).run("plan", "moved=create sshd=failed")
	contains(t, alone.byID["sshd"].Error, "the firewall shuts out port 2222")
	sh(t, "/usr/sbin/sshd -p 2200 -o PidFile=/run/second.pid")
	testbed.Eventually(t, time.Minute, "sshd to listen", func() bool { return verify(t, "test -s /run/second.pid")() == nil })
	contains(t, s.set(ssh+closed).run("plan", "closed=failed").byID["closed"].Error, "port 2200")
	sh(t, "kill $(cat /run/second.pid)")
	const socket = "socket: {file: {path: /etc/systemd/system/ssh.socket.d/port.conf, parents: true, content: \"[Socket]\\nListenStream=2022\"}}\n"
	sh(t, "systemctl enable ssh.socket")
	contains(t, s.set(ssh+closed+socket).run("plan", "socket=create closed=failed").byID["closed"].Error, "port 2022")
	sh(t, "systemctl disable ssh.socket")

	// A real session, in which sudo hides where it comes from.
	s.set("office: {firewall: {port: 22, from: 198.51.100.0/24}}\nssh: {firewall: {port: 22, action: deny}}")
	login := "ip netns exec client ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -i " + loginKey(t, "root")
	plan := " 192.0.2.1 sudo env -i /usr/local/bin/trueup plan " + s.dir + " 2>&1 || true"
	contains(t, sh(t, login+" -b 192.0.2.2"+plan), "192.0.2.2, from which this session comes")
	contains(t, sh(t, login+" -b 198.51.100.2"+plan), "(1 create, 1 update)")

	s.set("closed: {firewall: {default: deny, shuts_out_ssh: true}}\nssh: {firewall: {port: 22, state: absent}}").converge("closed=update ssh=delete")
	knocks(t, "192.0.2.2>22=dropped")
	clearFirewall(t)
}

// loginKey makes a key with which a user can log in, and gives its path.
func loginKey(t *testing.T, user string) string {
	path := t.TempDir() + "/key"
	sh(t, "ssh-keygen -q -t ed25519 -N '' -f "+path)
	newState(t, fmt.Sprintf("key: {authorized_key: {user: %s, key: %q}}", user, sh(t, "cat "+path+".pub"))).report("apply")
	return path
}

// requirePolicyWithoutRestart changes one of ufw's policies, and compares the live rules with those that ufw's own start makes.
func requirePolicyWithoutRestart(t *testing.T) {
	const list = "iptables --list-rules | sort; ip6tables --list-rules | sort"
	sh(t, "chmod -x /lib/ufw/ufw-init")
	newState(t, "out: {firewall: {default: allow, direction: out}}").run("apply", "out=update")
	live := sh(t, list)
	sh(t, "chmod +x /lib/ufw/ufw-init; /lib/ufw/ufw-init force-reload")
	equal(t, live, sh(t, list))
}

func testFirewallUFW(t *testing.T) {
	const rules = "ssh: {firewall: {port: 22}}\nweb: {firewall: {port: 80, interface: wan, action: limit}}\n"
	s := newState(t, rules)
	s.run("apply", "ssh=create web=create")
	s.set(rules+"ufw: {package: {name: ufw}}\nenabled: {line: {path: /etc/ufw/ufw.conf, match: ^ENABLED=, line: ENABLED=yes}}").
		run("apply", "ufw=create enabled=update ssh=update web=update")
	equal(t, sh(t, "nft list tables | grep trueup || true"), "")
	requireLimit(t)
	sh(t, "ufw prepend deny from 203.0.113.9; ufw prepend allow log 9000:9100,9200/udp; ufw prepend allow 443/tcp")
	s.run("plan", "")
	contains(t, sh(t, "ufw status"), "80/tcp on wan", "LIMIT", "# trueup")
	sh(t, "iptables --flush")
	s.run("apply", "ssh=update web=update")
	knocks(t, "192.0.2.2>22=open 192.0.2.2>443=open 192.0.2.2>8000=dropped")
	s.set("ssh: {firewall: {port: 22, state: absent}}").run("apply", "ssh=failed")
	sh(t, "ufw prepend allow OpenSSH")
	s.set("tls: {firewall: {port: 443, state: absent}}\nssh: {firewall: {port: 22, state: absent}}").converge("tls=delete ssh=delete")
	knocks(t, "192.0.2.2>22=open 192.0.2.2>443=dropped")
	sh(t, "ufw delete allow OpenSSH; ufw prepend allow from 192.0.2.2 to any port 22")
	clearFirewall(t)

	firewallConforms(t, "iptables --list-rules", "iptables -D ufw-user-input -p tcp --dport 8000 -s 192.0.2.2 -j REJECT --reject-with tcp-reset")
	clearFirewall(t)
	exerciseFirewall(t, "ip6tables -D ufw6-user-input -p tcp --dport 22 -j ACCEPT")
	requirePolicyWithoutRestart(t)
	// ufw writes its files again from what it has understood of them, and then starts as at boot.
	sh(t, "ufw logging low; /lib/ufw/ufw-init flush-all; systemctl restart ufw")
	s.set("ssh: {firewall: {port: 22}}").run("plan", "")
	contains(t, sh(t, "ufw status"), "203.0.113.9")
	sh(t, "ufw default allow outgoing; ufw default allow incoming")
	clearFirewall(t)
	sh(t, "ufw disable")
}

func testFirewallFirewalld(t *testing.T) {
	s := newState(t, "web: {firewall: {port: 80}}\nfirewalld: {package: {name: firewalld}}")
	s.run("plan", "firewalld=create web=create")
	s.run("apply", "firewalld=create web=create")
	knocks(t, "192.0.2.2>22=open 192.0.2.2>80=open 192.0.2.2>443=refused")
	s.set("closed: {firewall: {default: deny}}").run("plan", "closed=failed")
	remove := func(matching string) string {
		return `firewall-cmd --policy=trueup-in --remove-rich-rule="$(firewall-cmd --policy=trueup-in --list-rich-rules | grep '` + matching + `')"`
	}
	firewallConforms(t, "nft list table inet firewalld", remove("8000"))
	clearFirewall(t)
	sh(t, "firewall-cmd --add-port=9999/tcp")
	exerciseFirewall(t, remove(`port="22"`))
	sh(t, "firewall-cmd --query-port=9999/tcp; systemctl restart firewalld")
	s.set("ssh: {firewall: {port: 22}}").run("plan", "")
	knocks(t, "192.0.2.2>8000=open 192.0.2.66>22=dropped")
}
