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
DEBIAN_FRONTEND=noninteractive apt-get install -y puppet-agent 'puppet-module-*' nftables iptables acl locales tzdata postgresql mariadb-server
systemctl disable --now puppet
mkdir /srv/conf
for i in $(seq 0 19); do
	echo 'level = low' >/srv/replaced-$i
	touch /srv/settings-$i.ini /srv/acl-$i
done`

// hostDrift changes one resource of each kind, and hostRepaired succeeds once they are all as declared.
const (
	hostDrift = "dpkg -r bench-99; systemctl disable --now bench-19; usermod -s /bin/sh bench19; echo >/srv/conf/199; " +
		"echo >/srv/settings-19.ini; umount /srv/mount-9; setfacl -b /srv/acl-19"
	hostRepaired = "dpkg -s bench-99; systemctl is-active bench-19; systemctl is-enabled bench-19; grep '^bench19:.*bash$' /etc/passwd; grep 199 /srv/conf/199; " +
		"grep 19 /srv/settings-19.ini; mountpoint /srv/mount-9; getfacl /srv/acl-19 | grep daemon"
)

// workload declares the same resources for trueup and for Puppet.
type workload struct{ state, manifest strings.Builder }

func (w *workload) add(count int, resource, declaration string) {
	for i := range count {
		fmt.Fprintf(&w.state, "  "+resource+"\n", i)
		fmt.Fprintf(&w.manifest, declaration+"\n", i)
	}
}

func (w *workload) addHostKinds() {
	const key = "AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
	w.add(100, "p%d: {package: {name: bench-%[1]d}}", "package { 'bench-%d': ensure => installed }")
	w.add(20, "u%d: {user: {name: bench%[1]d, shell: /bin/bash, password_max_days: 90}}",
		"user { 'bench%d': ensure => present, shell => '/bin/bash' }")
	w.add(200, `f%d: {file: {path: /srv/conf/%[1]d, mode: 0644, content: "setting = %[1]d\n"}}`,
		`file { '/srv/conf/%d': ensure => file, mode => '0644', content => "setting = %[1]d\n" }`)
	w.add(20, "s%d: {service: {name: bench-%[1]d, status: running, enabled: true}}", "service { 'bench-%d': ensure => running, enable => true }")
	w.add(20, "i%d: {settings: {path: /srv/settings-%[1]d.ini, values: {main: {key: %[1]d}}}}",
		"ini_setting { 'i%d': path => '/srv/settings-%[1]d.ini', section => 'main', setting => 'key', value => '%[1]d' }")
	w.add(20, "r%d: {replace: {path: /srv/replaced-%[1]d, match: '^level = .*', with: level = high}}",
		"file_line { 'r%d': path => '/srv/replaced-%[1]d', match => '^level = ', line => 'level = high' }")
	w.add(20, "a%d: {file: {path: /srv/acl-%[1]d, acl: 'user:daemon:r'}}", "posix_acl { '/srv/acl-%d': action => set, permission => ['user:daemon:r--'] }")
	w.add(10, "m%d: {mount: {path: /srv/mount-%[1]d, source: tmpfs, type: tmpfs, options: nodev}}",
		"mount { '/srv/mount-%d': ensure => mounted, device => 'tmpfs', fstype => 'tmpfs', options => 'nodev' }")
	w.add(10, "k%d: {known_host: {name: host%[1]d, key: ssh-ed25519 "+key+"}}", "sshkey { 'host%d': type => 'ssh-ed25519', key => '"+key+"' }")
	w.add(10, "c%d: {alternative: {name: bench%[1]d, link: /usr/local/bin/bench%[1]d, path: /opt/bench-%[1]d}}", "alternatives { 'bench%d': path => '/opt/bench-%[1]d' }")
	w.add(10, "w%d: {firewall: {port: 800%[1]d}}", "firewall { '10%d open': dport => 800%[1]d, proto => 'tcp', action => 'accept' }")
	// Puppet has no type for these, and is given nothing in their place.
	w.state.WriteString(`  name: {hostname: {name: debian}}
  zone: {timezone: {name: Europe/Berlin}}
  locale: {locale: {name: de_DE.UTF-8}}
  answer: {debconf: {package: bench, question: bench/ready, type: boolean, value: true}}
  timer: {schedule: {name: bench, paths: /root, every: 24h, program: /bin/true}}
`)
}

func (w *workload) addDatabases() {
	w.manifest.WriteString("class { 'postgresql::globals': version => '15' }\n")
	w.manifest.WriteString("class { 'postgresql::server': manage_pg_hba_conf => false, manage_pg_ident_conf => false }\n")
	w.add(5, "pr%d: {postgresql.role: {name: bench%[1]d}}", "postgresql::server::role { 'bench%d': }")
	w.add(5, "pd%d: {postgresql.database: {name: bench%[1]d, owner: bench%[1]d}}", "postgresql::server::database { 'bench%d': owner => 'bench%[1]d' }")
	w.add(5, "mu%d: {mysql.user: {name: bench%[1]d}}", "mysql_user { 'bench%d@localhost': ensure => present }")
	w.add(5, "md%d: {mysql.database: {name: bench%[1]d, encoding: utf8mb4, collation: utf8mb4_bin}}",
		"mysql_database { 'bench%d': charset => 'utf8mb4', collate => 'utf8mb4_bin' }")
}

func BenchmarkHostUnchanged(b *testing.B) {
	host := testbed.StartDebian(b)
	host.Offer("puppet")
	host.Run("sh", "-ec", hostSetup)
	w := &workload{}
	w.state.WriteString("resources:\n")
	w.addHostKinds()
	ours, theirs := timeUnchanged(b, host, w)
	faster("445 resources of 15 host kinds, nothing to change", "Puppet", ours, theirs, 50)
	w.addDatabases()
	ours, theirs = timeUnchanged(b, host, w)
	faster("The same with 20 of PostgreSQL and MariaDB", "Puppet", ours, theirs, 50)
}

// timeUnchanged shows that each tool repairs drift, and then times a run that finds none.
func timeUnchanged(b *testing.B, host *testbed.Debian, w *workload) (ours, theirs time.Duration) {
	host.Write("/root/host.yaml", w.state.String(), 0o600)
	host.Write("/root/host.pp", w.manifest.String(), 0o600)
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
	return median(times[0]), median(times[1])
}
