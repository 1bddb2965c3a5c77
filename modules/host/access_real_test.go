//go:build real

package host_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func testKnownHostConforms(t *testing.T) {
	const file = "/etc/ssh/ssh_known_hosts"
	const find = "ssh-keygen -f " + file + " -F "
	example(t, "known_host").converge("git-server=create")
	sh(t, find+"git.example.com")
	hostKey := sh(t, "cut -d ' ' -f 1,2 /etc/ssh/ssh_host_ed25519_key.pub")
	material := strings.Fields(sampleKey)[1]
	moduletest.Run(moduletest.Scenario{
		Driver:  driver(t, "known_host"),
		Spec:    "{name: DB.example.com, port: 2222, key: " + sampleKey + ", hash: true}",
		Absent:  "{name: db.example.com, port: 2222, state: absent}",
		Observe: observe(t, "cat "+file),
		Verify:  verify(t, find+"'[db.example.com]:2222' | grep '^|1|.*"+material+"'"),
		Drifts: map[string]moduletest.Drift{"key": {
			Do:    shell(t, "sed -i '$d' "+file+"; echo '[db.example.com]:2222 "+hostKey+"' >>"+file),
			Paths: []string{"[db.example.com]:2222 ssh-ed25519"},
		}},
		Inert:  []string{"hash"},
		Break:  unreadable(t, file),
		Export: []string{file},
	})
	s := newState(t, "")
	sh(t, "trueup export host >"+s.dir+"/trueup.yaml")
	contains(t, testbed.Read(t, s.dir+"/trueup.yaml"), "git.example.com", "are left out (1)")
	s.run("plan", "")
}

func testKnownHostLogsIn(t *testing.T) {
	sh(t, "install -o nobody -m 600 "+loginKey(t, "root")+" /tmp/visitor-key")
	known := func(key string) string {
		return fmt.Sprintf("visitor: {user: {name: visitor}}\nhost: {known_host: {name: localhost, user: visitor, key: %q}}", key)
	}
	s := newState(t, known(sampleKey))
	s.converge("visitor=create host=create")
	sh(t, "chown visitor /tmp/visitor-key; su visitor -c 'ssh-keygen -H'")
	login := verify(t, "su visitor -c 'ssh -o BatchMode=yes -o StrictHostKeyChecking=yes -o UpdateHostKeys=no -i /tmp/visitor-key root@localhost true'")
	testbed.Equal(t, "the wrong key lets ssh in", login() == nil, false)
	s.set(known(sh(t, "ssh-keyscan localhost 2>&1"))).converge("host=update")
	testbed.Must(t, login())
	equal(t, sh(t, "cd /home/visitor/.ssh; grep -c '^|1|' known_hosts; wc -l <known_hosts; stat -c '%U %a' known_hosts"), "3\n3\nvisitor 600")
}

func testAgeing(t *testing.T) {
	const fields = "getent shadow aged | cut -d : -f 2,4-8"
	drift := func(options string) moduletest.Drift { return moduletest.Drift{Do: shell(t, options+" aged")} }
	t.Setenv("TZ", "Pacific/Kiritimati")
	moduletest.Run(moduletest.Scenario{
		Driver: driver(t, "user"),
		Spec: "{name: aged, password_hash: $6$salt$hash, locked: true, expires: 2040-01-01, " +
			"password_min_days: 1, password_max_days: 90, password_warn_days: 14, password_inactive_days: -1}",
		Absent:  "{name: aged, state: absent}",
		Observe: observe(t, fields),
		Verify:  verify(t, fields+" | grep -Fx '!$6$salt$hash:1:90:14::25567'"),
		Drifts: map[string]moduletest.Drift{
			"password_hash":          drift("usermod --password '!$6$other'"),
			"locked":                 drift("passwd --unlock"),
			"expires":                drift("chage --expiredate -1"),
			"password_min_days":      drift("chage --mindays 0"),
			"password_max_days":      drift("chage --maxdays -1"),
			"password_warn_days":     drift("chage --warndays 7"),
			"password_inactive_days": drift("chage --inactive 30"),
		},
		Break:  unreadable(t, "/etc/passwd"),
		Export: []string{"aged"},
	})
}

func testLocking(t *testing.T) {
	const shadow = "getent shadow held | cut -d : -f 2,3"
	s := newState(t, "held: {user: {name: held, locked: false}}")
	s.converge("held=create")
	equal(t, sh(t, "chage --lastday 100 held; "+shadow), "*:100")
	sh(t, "usermod --password '!!$6$salt$hash' held; chage --lastday 100 held")
	s.converge("held=update")
	equal(t, sh(t, shadow), "$6$salt$hash:100")
	s.set("held: {user: {name: held, locked: true, password_hash: $6$salt$hash}}").converge("held=update")
	equal(t, sh(t, shadow), "!$6$salt$hash:100")

	login := verify(t, "ssh -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -i "+loginKey(t, "held")+" held@localhost true")
	testbed.Must(t, login())
	s.set("held: {user: {name: held, expires: 2001-01-01}}").converge("held=update")
	testbed.Equal(t, "an account that has expired logs in", login() == nil, false)
	aged := s.set("held: {user: {name: held, expires: never, password_max_days: 90}}").converge("held=update")
	contains(t, aged.byID["held"].Notice, "expires at once")
}

func testUserUnits(t *testing.T) {
	const resources = `
pam: {package: {name: libpam-systemd}}
web: {service: {name: web, user: app, status: running, enabled: true, settle: 0s}, watch: [config]}
app: {user: {name: app, linger: true}}
folders:
  for_each: [.config, .config/systemd, .config/systemd/user]
  directory: {path: "/home/app/${{ each.value }}", owner: app}
unit: {file: {path: /home/app/.config/systemd/user/web.service, content: "[Service]\nExecStart=/bin/sleep 1000\n[Install]\nWantedBy=default.target\n"}}
config: {file: {path: /home/app/config, content: one}}`
	const systemctl = "setpriv --reuid=app --regid=app --clear-groups env HOME=/home/app XDG_RUNTIME_DIR=/run/user/$(id -u app) systemctl --user "
	sh(t, "if systemctl start user@0; then exit 1; fi; systemctl reset-failed")
	s := newState(t, "app: {user: {name: app, linger: true}}")
	contains(t, s.run("plan", "app=failed").byID["app"].Error, "libpam-systemd")
	s.set(resources)
	s.prefix = []string{"env", "-i", "PATH=/usr/bin:/bin:/usr/local/bin", "TRUEUP_STATE_DIR=" + s.dir + "/state", "TRUEUP_CACHE_DIR=" + s.dir + "/cache"}
	s.converge("pam=create app=create folders[.config]=create folders[.config/systemd]=create folders[.config/systemd/user]=create " +
		"unit=create config=create web=update")
	first := sh(t, "pgrep -u app sleep")
	s.set(strings.Replace(resources, "sleep 1000", "sleep 2000", 1)).converge("unit=update web=run")
	equal(t, sh(t, "pgrep -u app sleep"), first)
	changed := strings.NewReplacer("sleep 1000", "sleep 2000", "content: one", "content: two").Replace(resources)
	s.set(changed).converge("config=update web=run")
	sh(t, "pgrep -u app -f 'sleep 2000'; "+systemctl+"disable --now web")

	moduletest.Run(moduletest.Scenario{
		Driver:  driver(t, "service"),
		Spec:    "{name: web, user: app, status: running, enabled: true, settle: 0s}",
		Observe: observe(t, systemctl+"show -p ActiveState,UnitFileState web"),
		Verify:  verify(t, systemctl+"is-active web; test -L /home/app/.config/systemd/user/default.target.wants/web.service"),
		Drifts: map[string]moduletest.Drift{
			"status":  {Do: shell(t, systemctl+"stop web")},
			"enabled": {Do: shell(t, systemctl+"disable web")},
		},
		Inert:  []string{"settle"},
		Break:  unreadable(t, "/home/app/.config/systemd/user"),
		Export: []string{"app/web"},
	})

	testbed.Write(t, "/home/app/.config/systemd/user/dies.service", "[Service]\nExecStart=/bin/false\n", 0o644)
	dies := newState(t, "dies: {service: {name: dies, user: app, status: running, settle: 200ms}}").run("apply", "dies=failed")
	contains(t, dies.byID["dies"].Log, "dies.service")

	sh(t, "systemctl stop user@$(id -u app)")
	alone := newState(t, "web: {service: {name: web, user: app, status: running}}")
	contains(t, alone.run("plan", "web=failed").byID["web"].Error, "`linger: true`")
	alone.set("web: {service: {name: web, user: app, status: stopped}}").run("plan", "")
	testbed.Equal(t, "the unit is provisional", s.run("plan", "app=update web=update").byID["web"].Provisional, true)
	s.run("apply", "app=update")
	alone.set("app: {user: {name: app, state: absent}}").converge("app=delete")
	equal(t, sh(t, "ls /var/lib/systemd/linger"), "")
}
