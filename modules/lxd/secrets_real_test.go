//go:build real

package lxd

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealASecretStaysHiddenThroughAnotherConnection(t *testing.T) {
	u := newUser(t, testbed.StartLXD(t).Init().WithBusybox())
	testbed.Write(t, u.dir+"/secret", "hunter2", 0o600)
	u.converge(newTap(t, u.LXD).connection()+`
secrets: {s: {file: secret}}
resources:
  web: {lxd.instance: {name: web, image: busybox, config: {raw.apparmor: '# ${{ secrets.s }}'}}}
  key: {lxd.file: {instance: web, path: /key on disk, mode: "0644", content: '${{ secrets.s }}'}}
`, "key:create web:create")
	u.converge(one("instance", `{name: www, renamed_from: web, allow_restart: true}`), "x:update")
	shown := u.run("plan", newTap(t, u.LXD).connection()+one("file", `{instance: www, path: /key on disk, content: other}`), "x:update").raw +
		u.run("plan", one("instance", `{name: www, config: {}}`), "x:update").raw +
		testbed.Run(t, u.argv("export", "lxd")...) + testbed.Run(t, u.argv("export", "lxd.file", "www/key on disk")...)
	if strings.Contains(shown, "hunter2") {
		t.Fatalf("the secret is shown:\n%s", shown)
	}
}

func TestRealAFileInAClosedFolderIsPrivate(t *testing.T) {
	u := newUser(t, testbed.StartLXD(t).Init().WithBusybox())
	u.LXC("launch", "busybox", "web")
	u.sh("web", "mkdir -m 700 /closed; mkdir /closed/app; echo hunter2 > /closed/app/conf; ln -s /closed/app /app; echo plain > /open")
	shown := u.run("plan", one("file", `{instance: web, path: /app/conf, content: other}`), "x:update").raw +
		u.converge(one("fetch", `{instance: web, source: /app/conf, path: copy}`), "x:create").raw +
		testbed.Run(t, u.argv("export", "lxd.file", "web/app/conf")...)
	if strings.Contains(shown, "hunter2") {
		t.Errorf("the content is shown:\n%s", shown)
	}
	u.equal(testbed.Run(t, "stat", "--printf=%a", u.dir+"/copy"), "600")
	u.contains(u.run("plan", one("file", `{instance: web, path: /open, content: other}`), "x:update").raw, "plain")
}

func TestRealASecretInTheEnvOfACommandIsInNoProcessList(t *testing.T) {
	u := newUser(t, testbed.StartLXD(t).Init().WithBusybox())
	u.LXC("launch", "busybox", "web")
	const secret = "hunter2 'and'\n$a second line"
	testbed.Write(t, u.dir+"/secret", secret, 0o600)
	state := func(env string) string {
		return `
secrets: {s: {file: secret}}
resources:
  x:
    lxd.command:
      instance: web
      run: 'printf %s "$PW" >/env; cat >/input; until [ -e /seen ]; do sleep 0.1; done'
      only_if: 'test -n "$PW"'
      stdin: fed
      env: ` + env + "\n"
	}
	plain := state(`{PW: '${{ secrets.s }}'}`)
	apply := u.command("apply", plain)
	testbed.Must(t, apply.Start())
	u.sh("web", "for i in $(seq 300); do [ -s /input ] && exit; sleep 0.1; done; exit 1")
	processes := testbed.Run(t, "sh", "-c", "cat /proc/[0-9]*/cmdline; true")
	u.sh("web", "touch /seen")
	testbed.Must(t, apply.Wait())
	u.contains(processes, "until [ -e /seen ]")
	if strings.Contains(processes, "hunter2") {
		t.Errorf("the secret is among the arguments of the host's processes:\n%q", processes)
	}
	u.equal(u.sh("web", "cat /env /input"), secret+"fed")

	u.refused(state(`{PW: '${{ secrets.s }}', a.b: c}`), "a shell cannot set")
	u.sh("web", "rm /bin/sh")
	u.refused(state("{PW: hunter2}")+"    sensitive: true\n", "web has none")
	u.refused(plain, "web has none")
}
