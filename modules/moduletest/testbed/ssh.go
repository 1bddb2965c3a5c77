package testbed

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// SSHFleet is Debian hosts on a bridge, whose real sshd lets a key of the test's own in as root, and as admin, who may sudo.
type SSHFleet struct {
	Hosts []*Debian
	// Config is a file for `ssh -F` that knows each host by name, and KnownHosts their keys.
	Config, KnownHosts string
}

// StartSSHFleet boots a host for each name, at 192.0.2.10 and onwards.
func StartSSHFleet(t testing.TB, names ...string) *SSHFleet {
	t.Helper()
	lxd := StartLXD(t).Init()
	dir := t.TempDir()
	lxd.LXC("network", "create", "fleet", "ipv4.address=192.0.2.1/24", "ipv6.address=none", "ipv4.dhcp=false", "dns.mode=none")
	lxd.LXC("profile", "device", "add", "default", "eth0", "nic", "network=fleet")
	f := &SSHFleet{
		Hosts:      lxd.StartDebians(names...),
		Config:     filepath.Join(dir, "config"),
		KnownHosts: filepath.Join(dir, "known_hosts"),
	}
	Run(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", dir+"/key")
	var config, known strings.Builder
	for i, host := range f.Hosts {
		address := fmt.Sprint("192.0.2.", 10+i)
		key := host.Run("ADDRESS="+address, "KEY="+Read(t, dir+"/key.pub"), "sh", "-ec", `
			ip address add "$ADDRESS/24" dev eth0; ip link set eth0 up
			useradd -m admin; echo 'admin ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/admin
			echo "127.0.1.1 $(hostname)" >> /etc/hosts
			for home in /root /home/admin; do mkdir -p $home/.ssh; echo "$KEY" > $home/.ssh/authorized_keys; done
			rm /usr/local/bin/trueup
			cat /etc/ssh/ssh_host_ed25519_key.pub`)
		fmt.Fprintf(&config, "Host %s\n  HostName %s\n", host.Name, address)
		fmt.Fprintf(&known, "%s %s", address, key)
	}
	fmt.Fprintf(&config, "Host *\n  User root\n  IdentityFile %s/key\n  IdentitiesOnly yes\n  UserKnownHostsFile %s\n", dir, f.KnownHosts)
	Write(t, f.Config, config.String(), 0o600)
	Write(t, f.KnownHosts, known.String(), 0o600)
	for _, host := range f.Hosts {
		Eventually(t, time.Minute, "sshd on "+host.Name, func() bool {
			return Command(t.Context(), "ssh", "-F", f.Config, "-oBatchMode=yes", host.Name, "true").Run() == nil
		})
	}
	return f
}
