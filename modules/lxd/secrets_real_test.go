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
