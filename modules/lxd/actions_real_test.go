//go:build real

package lxd

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// trueup runs a command line, and gives what it prints for a person.
func (u user) trueup(line string) string {
	u.Helper()
	return testbed.Run(u.T, u.argv(strings.Fields(line)...)...)
}

func TestRealCopiesPage(t *testing.T) {
	t.Parallel() // it makes no bridge, and mostly waits
	u := newUser(t, testbed.StartLXD(t).Init().WithBusybox())
	u.LXC("config", "set", "images.compression_algorithm=none", "backups.compression_algorithm=none")
	page, images := testbed.Manual(t, "docs/lxd-copies.md"), testbed.Manual(t, "docs/lxd-images.md")
	images.TakeQuote("docs/kinds/lxd/lxd.image.md")
	u.converge(images.Take("builder"), "builder:create golden:create motd:create web:create")
	u.equal(u.sh("web", "cat /etc/motd"), "Release 1")

	u.LXC("storage", "volume", "create", "default", "data")
	u.converge(one("snapshot", "{instance: web, name: clean}"), "x:create")
	lines := strings.Split(strings.TrimSpace(page.Take("trueup ensure", "/var/backups", u.dir)), "\n")
	boots := u.sh("web", "echo spoiled > /etc/motd; wc -l < /boots")
	for i, want := range []string{"1 run", "1 create", "1 create", "1 replace"} {
		u.contains(u.trueup(strings.TrimPrefix(lines[i], "trueup ")), want)
		if i == 0 {
			u.sh("web", "for _ in $(seq 300); do [ $(wc -l < /boots) -gt "+boots+" ] && exit; sleep 0.1; done; false")
		}
	}
	u.equal(u.sh("web", "cat /etc/motd"), "Release 1")
	u.LXC("import", u.dir+"/web.tar.gz", "imported")
	u.equal(strings.TrimSpace(u.LXC("file", "pull", "imported/etc/motd", "-")), "spoiled")
	u.LXC("storage", "volume", "import", "default", u.dir+"/data.tar.gz", "imported")

	t.Run("a rename", func(t *testing.T) {
		u := newUser(t, u.LXD)
		const state = `name: site
resources:
  x: {lxd.instance: {name: NAME, image: busybox, allow_restart: true, force_stop: true}, protect: true}
  motd: {lxd.file: {instance: NAME, path: /etc/motd, content: hello}}
`
		u.converge(strings.ReplaceAll(state, "NAME", "old"), "motd:create x:create")
		renamed := strings.Replace(strings.ReplaceAll(state, "NAME", "new"), "image:", "renamed_from: old, image:", 1)
		testbed.Write(t, u.dir+"/trueup.yaml", renamed, 0o644)
		for _, line := range []string{"plan", "plan --prune", "apply --prune --allow update", "plan"} {
			shown := u.trueup(line + " " + u.dir + "/trueup.yaml")
			if strings.Contains(shown, "remov") || strings.Contains(shown, "no longer") || strings.Contains(shown, "delete") {
				t.Fatalf("%s reads as a removal:\n%s", line, shown)
			}
			if strings.HasPrefix(line, "apply") {
				u.contains(shown, "1 changed (1 rename)")
			}
		}
		// What the state made is still its own, under the new name.
		testbed.Write(t, u.dir+"/trueup.yaml", "name: site\n"+one("profile", "{name: default}"), 0o644)
		notes := u.trueup("plan " + u.dir + "/trueup.yaml")
		u.contains(notes, "new (lxd.instance, once x)")
		u.contains(notes, "new:/etc/motd (lxd.file, once motd)")
	})
}
