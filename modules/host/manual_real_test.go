//go:build real

package host_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// example is a state that holds one of the docs' examples, which the test has put in the host.
func example(t *testing.T, name string) *state {
	s := newState(t, "")
	sh(t, fmt.Sprintf("cp /root/manual/%s %s/trueup.yaml", name, s.dir))
	return s
}

func TestRealHostsPage(t *testing.T) {
	if !testbed.InsideDebian(t, func(d *testbed.Debian) {
		d.Write("/root/manual/nginx", testbed.Manual(t, "docs/hosts.md").Take("no_start"), 0o644)
		d.Write("/root/manual/users", testbed.Manual(t, "docs/users.md").Take("authorized_key:"), 0o644)
		services, packages := testbed.Manual(t, "docs/services.md"), testbed.Manual(t, "docs/packages.md")
		d.Write("/root/manual/timer", services.Take("report.timer"), 0o644)
		d.Write("/root/manual/packages", packages.Take("no-telnet", "rsync", "libnss-extrausers"), 0o644)
		services.TakeQuote("docs/kinds/host/service.md")
		packages.TakeQuote("docs/kinds/host/apt_repository.md")
		d.Offer("recipes")
		recipes := testbed.Manual(t, "docs/recipes.md")
		for _, name := range []string{"a2enmod", "limits", "htpasswd", "crypttab"} {
			d.Write("/root/manual/"+name, recipes.Take(name), 0o644)
		}
	}) {
		return
	}
	s := example(t, "nginx")
	s.run("plan", "nginx=create nginx-workers=update nginx-service=update")
	s.run("apply", "nginx=create nginx-workers=update nginx-service=update")
	equal(t, sh(t, "curl -fsS http://127.0.0.1/ >/dev/null; pgrep -cf '^nginx: worker'"), "3")
	s.run("plan", "")

	testbed.Write(t, "/usr/local/bin/report", "#!/bin/sh\ntouch /run/reported\n", 0o755)
	example(t, "timer").converge("report-job=create report-schedule=create report=update")
	sh(t, "systemctl list-timers | grep report.service; systemctl start report.service; test -e /run/reported")

	example(t, "users").converge("developers=create grace=create grace-key=create")
	sh(t, "id -nG grace | grep -w developers; ssh-keygen -lf /home/grace/.ssh/authorized_keys")
	example(t, "packages").converge("tools=create")
	contains(t, sh(t, "dpkg --status libnss-extrausers"), "install ok installed")
	t.Run("Recipes", testRecipes)
}

func testRecipes(t *testing.T) {
	s := example(t, "a2enmod")
	s.run("apply", "apache=create ssl=run")
	s.run("plan", "")
	contains(t, sh(t, "apache2ctl -M"), "ssl_module", "socache_shmcb_module")

	sh(t, `printf '*\thard\tcore\t100\n' >/etc/security/limits.d/core.conf; echo 'vault /dev/old none' >/etc/crypttab`)
	example(t, "limits").converge("no-core-dumps=update")
	equal(t, sh(t, "su -s /bin/sh -c 'ulimit -Hc' nobody"), "0")
	example(t, "crypttab").converge("vault=update")
	equal(t, sh(t, "cat /etc/crypttab"), "vault /dev/data/vault /etc/keys/vault.key luks,nofail")

	s = example(t, "htpasswd")
	s.prefix = []string{"ADA_PASSWORD=first"}
	s.run("apply", "tools=update passwords=create ada=run")
	s.run("plan", "")
	s.prefix = []string{`ADA_PASSWORD=it's "$second"`}
	s.converge("ada=run")
	testbed.Run(t, "htpasswd", "-vb", "/etc/site.htpasswd", "ada", `it's "$second"`)
}

func TestRealReference(t *testing.T) {
	if !testbed.InsideDebian(t, func(d *testbed.Debian) {
		for _, kind := range strings.Fields("package apt_repository service user group authorized_key cron sysctl git") {
			page := testbed.Manual(t, "docs/kinds/host/"+kind+".md")
			d.Write("/root/manual/"+kind, page.Take("    "+kind+":",
				"jq, rsync", "nginx, openssl", "https://mirror.example.com/debian", "file:/srv/mirror",
				"/usr/share/keyrings/debian-archive-keyring.gpg", "/srv/signer.gpg", "https://example.com/site.git", "file:///srv/site.git"), 0o644)
		}
	}) {
		return
	}
	build(t, "/srv/mirror", deb{name: "backported"})
	sign(t, "/srv/mirror", sh(t, ". /etc/os-release; echo $VERSION_CODENAME-backports"))
	upstream(t, "/srv/site.git")
	sh(t, "git -C /srv/site.git tag v1.4 v1^{}; echo 0 >/proc/sys/net/ipv4/ip_forward")
	for _, c := range []struct{ kind, before, want, check string }{
		{"apt_repository", "", "backports=create", "apt-cache show backported"},
		{"package", "", "tools=create", "nginx -v; openssl version"},
		{"service", "systemctl disable --now nginx", "nginx=update", "systemctl is-enabled nginx; curl -fsS http://127.0.0.1/"},
		{"user", "", "deploy=create", "id -nG deploy | grep -w adm; getent passwd deploy | grep /bin/bash"},
		{"group", "", "operators=create", "getent group 2000 | grep operators"},
		{"authorized_key", "", "backup-key=create", `ssh-keygen -lf /root/.ssh/authorized_keys; grep '^restrict,from="192.0.2.7",command="' /root/.ssh/authorized_keys`},
		{"cron", "", "backup=create", `crontab -n /etc/cron.d/backup; grep -F 'root tar -czf /var/backups/etc-$(date +\%F).tgz /etc' /etc/cron.d/backup`},
		{"sysctl", "", "forwarding=create", "grep 1 /proc/sys/net/ipv4/ip_forward"},
		{"git", "", "site=create", "grep one /srv/site/file"},
	} {
		sh(t, c.before)
		example(t, c.kind).converge(c.want)
		sh(t, c.check)
	}
}
