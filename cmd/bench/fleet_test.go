//go:build real

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func fleetState(b *testing.B) string {
	path := b.TempDir() + "/state.yaml"
	testbed.Write(b, path, `resources:
  f:
    for_each: ${{ 1..20 }}
    file: {path: "/tmp/f${{ each.key }}", content: "file ${{ each.key }}\n", mode: 0644}
`, 0o600)
	return path
}

func BenchmarkFleetSSH(b *testing.B) {
	var names []string
	for i := range 10 {
		names = append(names, fmt.Sprint("h", i))
	}
	fleet := testbed.StartSSHFleet(b, names...)
	dir := b.TempDir()
	// The hosts have no Python, which only Ansible needs, so they are lent this machine's.
	for _, host := range fleet.Hosts {
		host.LXD.LXC("config", "device", "add", host.Name, "usr", "disk", "source=/usr", "path=/lent", "readonly=true")
		host.Write("/usr/local/bin/python", "#!/bin/sh\nLD_LIBRARY_PATH=$(echo /lent/lib/*-linux-gnu) exec /lent/bin/python3 \"$@\"\n", 0o755)
	}
	testbed.Write(b, dir+"/hosts.yaml", "all:\n  vars: {ansible_python_interpreter: /usr/local/bin/python}\n  hosts:\n    h[0:9]:\n", 0o600)
	testbed.Write(b, dir+"/play.yaml", `- hosts: all
  gather_facts: false
  tasks:
    - copy: {dest: "/tmp/f{{ item }}", content: "file {{ item }}\n", mode: "0644"}
      loop: "{{ range(1, 21) | list }}"
`, 0o600)
	ours := trueup(b, "apply", fleetState(b), "-i", dir+"/hosts.yaml", "--ssh-config", fleet.Config, "--forks", "10")
	testbed.Run(b, ours...)
	floor := contender{argv: []string{"sh", "-c", `printf '%s\n' "$@" | xargs -P 10 -I HOST ssh -F "$0" HOST true`, fleet.Config}}
	floor.argv = append(floor.argv, names...)
	times := race(b, 9, contender{argv: append(ours, "--detailed-exitcode")}, floor)
	peer := race(b, 1, contender{argv: []string{
		"LC_ALL=C.UTF-8", "ANSIBLE_PIPELINING=true", "ANSIBLE_HOME=" + dir,
		"ANSIBLE_SSH_CONTROL_PATH_DIR=" + dir, "ANSIBLE_SSH_COMMON_ARGS=-F " + fleet.Config,
		"sh", "-c", `ansible-playbook -f 10 -i "$0/hosts.yaml" "$0/play.yaml" > "$0/log" 2>&1 || cat "$0/log" >&2`, dir,
	}})
	log := testbed.Read(b, dir+"/log")
	if strings.Count(log, "ok=1    changed=0") != 10 {
		b.Fatalf("Ansible does not find the same state:\n%.3000s", log)
	}
	faster("10 SSH hosts of 20 files, nothing to change", "Ansible", times[0], peer[0], 30)
	within("10 SSH hosts of 20 files, nothing to change", "a parallel `ssh HOST true`", times[0], times[1], 3)
}

func BenchmarkFleetLXD(b *testing.B) {
	lxd := testbed.StartLXD(b).Init().WithBusybox()
	instances := b.TempDir() + "/instances.yaml"
	testbed.Write(b, instances, `resources: {i: {for_each: "${{ 1..100 }}", lxd.instance: {name: "i${{ each.key }}", image: busybox}}}`, 0o600)
	testbed.Run(b, append(lxd.Env(), trueup(b, "apply", instances)...)...)
	hosts := func(n int) contender {
		argv := append(lxd.Env(), trueup(b, "apply", fleetState(b), "--name", "bench")...)
		for i := range n {
			argv = append(argv, fmt.Sprint("--host=lxd://i", i+1))
		}
		return contender{argv: argv}
	}
	few := hosts(10)
	many := hosts(100)
	race(b, 1, many, few)
	few.argv = append(slices.Clip(few.argv), "--detailed-exitcode")
	many.argv = append(slices.Clip(many.argv), "--detailed-exitcode")
	times := race(b, 9, many, few)
	within("100 LXD instances as hosts, nothing to change", "10 instances", times[0], times[1], 10)
	more := peakMB(b, many.argv)
	less := peakMB(b, few.argv)
	measured := fmt.Sprintf("%.0f MB; 10 instances %.0f MB: %.1f times", more, less, more/less)
	result("100 LXD instances as hosts, the controller's memory", measured, "at most 10 times", more <= 10*less)

	named := hosts(50)
	named.argv = append(named.argv, "--detailed-exitcode")
	included := append(lxd.Env(), trueup(b, "apply", includingState(b, "lxd://i", 50, fleetState(b)))...)
	testbed.Run(b, included...)
	times = race(b, 9, contender{argv: append(included, "--detailed-exitcode")}, named)
	within("50 LXD instances as the hosts of an include, nothing to change", "with `--host`", times[0], times[1], 1.3)
}

// includingState has a file included on some hosts, whose names end in a number.
func includingState(b *testing.B, prefix string, hosts int, role string) string {
	path := filepath.Dir(role) + "/including.yaml"
	state := `{name: including, include: [{path: %s, as: host, for_each: "${{ 1..%d }}", host: "%s${{ each.value }}"}]}`
	testbed.Write(b, path, fmt.Sprintf(state, filepath.Base(role), hosts, prefix), 0o600)
	return path
}

// BenchmarkFleetStandIns has every host be a process on this machine, so the time is also theirs.
func BenchmarkFleetStandIns(b *testing.B) {
	root := b.TempDir()
	testbed.Must(b, os.Symlink(testbed.Root(b)+"/testdata/ssh-stand-in", root+"/ssh"))
	// Each host has the program already, as a name of one file.
	testbed.Run(b, "sh", "-ec", `cd "$0"; cp "$1" trueup; sum=$(sha256sum < trueup | cut -c1-64); umask 077
for i in $(seq 1000); do mkdir -p "h$i/.cache/bin/$sum"; ln trueup "h$i/.cache/bin/$sum/trueup"; done`, root, testbed.Trueup(b))
	hosts := func(n int) contender {
		role := b.TempDir() + "/role.yaml"
		testbed.Write(b, role, `resources:
  f:
    for_each: ${{ 1..20 }}
    file: {path: "`+root+`/${{ vars.inventory_hostname }}/f${{ each.key }}", content: "file ${{ each.key }}\n"}
`, 0o600)
		argv := append([]string{"ROOT=" + root, "PATH=" + root + ":" + os.Getenv("PATH")}, trueup(b, "apply", includingState(b, "ssh://h", n, role))...)
		testbed.Run(b, argv...)
		return contender{argv: append(argv, "--detailed-exitcode")}
	}
	many := hosts(1000)
	few := hosts(100)
	times := race(b, 3, many, few)
	within("1,000 stand-ins as the hosts of an include, nothing to change", "100 of them", times[0], times[1], 12)
	more := peakMB(b, many.argv)
	less := peakMB(b, few.argv)
	measured := fmt.Sprintf("%.0f MB; 100 of them %.0f MB: %.1f times", more, less, more/less)
	result("1,000 stand-ins as the hosts of an include, the controller's memory", measured, "at most 10 times", more <= 10*less)
}
