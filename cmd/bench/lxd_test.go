//go:build real

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// lxdWorkload is running containers of a tiny local image, each with two keys declared.
type lxdWorkload struct {
	*testbed.LXD
	instances     int
	ours, ansible contender
}

func newLXDWorkload(b *testing.B, instances int) lxdWorkload {
	w := lxdWorkload{LXD: testbed.StartLXD(b).Init().WithBusybox(), instances: instances}
	dir := b.TempDir()
	state := "resources:\n"
	play := "- hosts: localhost\n  connection: local\n  gather_facts: false\n  tasks:\n"
	for i := range instances {
		config := fmt.Sprintf(`{limits.memory: 128MiB, user.number: "%d"}`, i)
		state += fmt.Sprintf("  c%02d:\n    lxd.instance: {name: c%02[1]d, image: busybox, profiles: [default], status: running, config: %s}\n", i, config)
		play += fmt.Sprintf("    - community.general.lxd_container: {name: c%02d, url: 'unix:%s', snap_url: 'unix:%[2]s', source: {type: image, alias: busybox}, "+
			"profiles: [default], state: started, ignore_volatile_options: true, config: %s}\n", i, w.Socket(), config)
	}
	testbed.Write(b, dir+"/state.yaml", state, 0o600)
	testbed.Write(b, dir+"/play.yaml", play, 0o600)
	w.ours.argv = append(w.Env(), trueup(b, "apply", dir+"/state.yaml")...)
	w.ansible.argv = []string{
		"LC_ALL=C.UTF-8", "ANSIBLE_PIPELINING=1", "ANSIBLE_HOME=" + dir, "ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3",
		"ansible-playbook", "-i", "localhost,", dir + "/play.yaml",
	}
	return w
}

func (w lxdWorkload) list() string {
	return w.LXC("list", "-f", "csv", "-c", "ns,limits.memory,user.number")
}

func (w lxdWorkload) requireRunning(b *testing.B) {
	want := ""
	for i := range w.instances {
		want += fmt.Sprintf("c%02d,RUNNING,128MiB,%[1]d\n", i)
	}
	got := w.list()
	if got != want {
		b.Fatalf("the instances are\n%s\nwant\n%s", got, want)
	}
}

func BenchmarkLXDUnchanged(b *testing.B) {
	w := newLXDWorkload(b, 50)
	testbed.Run(b, w.ours.argv...)
	out := testbed.Run(b, w.ansible.argv...)
	if !strings.Contains(out, "ok=50") || !strings.Contains(out, "changed=0") {
		b.Fatalf("Ansible does not find the same state:\n%s", out)
	}
	ours := contender{argv: append(w.ours.argv, "--detailed-exitcode")} // With this flag it fails if it changes anything.
	floor := race(b, 41, ours, contender{argv: w.ClientArgv("query", "/1.0/instances?recursion=1")})
	peer := race(b, 1, w.ansible)
	w.requireRunning(b)
	within("50 LXD instances, nothing to change", "`lxc query`", floor[0], floor[1], 2)
	faster("50 LXD instances, nothing to change", "Ansible", floor[0], peer[0], 200)
}

// BenchmarkLXDObjects is a state with each class of object that needs no more than a bare server, as an export gives it.
func BenchmarkLXDObjects(b *testing.B) {
	for _, product := range []string{"lxd", "incus"} {
		b.Run(product, func(b *testing.B) {
			server := testbed.StartProduct(b, product).Init().WithBusybox()
			script := "$0 network create lan ipv4.address=192.0.2.1/24 ipv6.address=none\n" + numbered(20, `$0 init -q busybox cN; $0 profile create pN
$0 storage volume create default vN; $0 network acl create aN; $0 network zone create zN.test; $0 network forward create lan 198.51.100.1N`)
			testbed.Run(b, append(server.Env(), "sh", "-ec", script, server.Client())...)
			state := b.TempDir() + "/state.yaml"
			testbed.Write(b, state, testbed.Run(b, append(server.Env(), trueup(b, "export", "lxd")...)...), 0o644)

			ours := contender{argv: append(server.Env(), trueup(b, "apply", state, "--detailed-exitcode")...)}
			const listings = `for path in instances profiles images storage-pools storage-pools/default/volumes/custom networks network-acls network-zones \
networks/lan/forwards; do $0 query "/1.0/$path?recursion=1"; done`
			times := race(b, 15, ours, contender{argv: append(server.Env(), "sh", "-ec", listings, server.Client())})
			work := fmt.Sprintf("20 each of 6 classes of object on `%s`, nothing to change", product)
			within(work, "their listings by `"+server.Client()+" query`", times[0], times[1], 1.2)
		})
	}
}

func BenchmarkLXDCreate(b *testing.B) {
	w := newLXDWorkload(b, 20)
	first := true
	empty := func() {
		if !first {
			w.requireRunning(b)
			w.LXC(append([]string{"delete", "--force"}, strings.Fields(w.LXC("list", "-f", "csv", "-c", "n"))...)...)
		}
		first = false
	}
	w.ours.before = empty
	w.ansible.before = empty
	times := race(b, 3, w.ours, w.ansible)
	w.requireRunning(b)
	faster("20 LXD instances, created and started", "Ansible", times[0], times[1], 3)
}
