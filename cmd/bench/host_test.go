//go:build real

package bench

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// hostSetup publishes 100 packages, of which the first 20 bring a unit, and installs Puppet.
const hostSetup = `cd /srv/debs
for i in $(seq 0 99); do
	root=/tmp/p$i deb=bench-$i.deb
	mkdir -p $root/DEBIAN $root/lib/systemd/system $root/opt
	echo $i >$root/opt/bench-$i
	printf 'Package: bench-%s\nVersion: 1.0\nArchitecture: all\nMaintainer: trueup\nDescription: for a benchmark\n' $i >$root/DEBIAN/control
	[ $i -ge 20 ] || printf '[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n' >$root/lib/systemd/system/bench-$i.service
	dpkg-deb -Znone --build $root $deb
	cat $root/DEBIAN/control >>Packages
	printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' $deb $(stat -c %s $deb) $(sha256sum <$deb | cut -c -64) >>Packages
done
apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install -y puppet-agent
systemctl disable --now puppet
mkdir /srv/conf`

// hostDrift changes one resource of each kind, and hostRepaired succeeds once they are all as declared.
const (
	hostDrift    = "dpkg -r bench-99; systemctl disable --now bench-19; usermod -s /bin/sh bench19; echo >/srv/conf/199"
	hostRepaired = "dpkg -s bench-99; systemctl is-active bench-19; systemctl is-enabled bench-19; grep '^bench19:.*bash$' /etc/passwd; grep 199 /srv/conf/199"
)

// hostWorkload declares the same resources for trueup and for Puppet.
func hostWorkload() (state, manifest string) {
	var ours, theirs strings.Builder
	ours.WriteString("resources:\n")
	add := func(count int, resource, declaration string) {
		for i := range count {
			fmt.Fprintf(&ours, "  "+resource+"\n", i)
			fmt.Fprintf(&theirs, declaration+"\n", i)
		}
	}
	add(100, "p%d: {package: {name: bench-%[1]d}}", "package { 'bench-%d': ensure => installed }")
	add(20, "u%d: {user: {name: bench%[1]d, shell: /bin/bash}}", "user { 'bench%d': ensure => present, shell => '/bin/bash' }")
	add(200, `f%d: {file: {path: /srv/conf/%[1]d, mode: 0644, content: "setting = %[1]d\n"}}`,
		`file { '/srv/conf/%d': ensure => file, mode => '0644', content => "setting = %[1]d\n" }`)
	add(20, "s%d: {service: {name: bench-%[1]d, status: running, enabled: true}}", "service { 'bench-%d': ensure => running, enable => true }")
	return ours.String(), theirs.String()
}

func BenchmarkHostUnchanged(b *testing.B) {
	host := testbed.StartDebian(b)
	host.Run("sh", "-ec", hostSetup)
	state, manifest := hostWorkload()
	host.Write("/root/host.yaml", state, 0o600)
	host.Write("/root/host.pp", manifest, 0o600)
	host.Run("trueup", "apply", "/root/host.yaml")

	// With these options both exit with 2 if they change anything.
	commands := []string{"trueup apply --detailed-exitcode /root/host.yaml", "puppet apply --detailed-exitcodes /root/host.pp"}
	for _, command := range commands {
		host.Run("sh", "-ec", hostDrift+"; "+command+" || [ $? = 2 ]; "+hostRepaired)
	}
	// The clock is read inside the container, so that the way in is no part of either time.
	const measure = `start=$EPOCHREALTIME; %s >&2; echo $((${EPOCHREALTIME/./} - ${start/./}))`
	const rounds = 5
	times := make([][]time.Duration, len(commands))
	for range rounds {
		for i, command := range commands {
			micros, err := strconv.Atoi(strings.TrimSpace(host.Run("bash", "-ec", fmt.Sprintf(measure, command))))
			testbed.Must(b, err)
			times[i] = append(times[i], time.Duration(micros)*time.Microsecond)
		}
	}
	faster("100 packages, 20 services, 20 users and 200 files, nothing to change", "Puppet", median(times[0]), median(times[1]), 30)
}
