//go:build real

package host_test

import (
	"os"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func testMountConforms(t *testing.T) {
	const point = `'/srv/my files'`
	moduletest.Run(moduletest.Scenario{
		Driver:  driver(t, "mount"),
		Spec:    "{path: /srv/my files, source: files, type: tmpfs, options: 'size=1001k,noexec,noatime,mode=0750,nofail', pass: 0, mounted: true}",
		Absent:  "{path: /srv/my files, state: absent}",
		Observe: observe(t, "findmnt -n "+point+"; cat /etc/fstab"),
		Verify:  verify(t, "findmnt "+point+" | grep noexec; findmnt --fstab "+point+`; systemctl cat 'srv-my\x20files.mount'`),
		Drifts: map[string]moduletest.Drift{
			"source":  {Do: shell(t, "sed -i 's/^files /other /' /etc/fstab"), Paths: []string{"at boot"}},
			"type":    {Do: shell(t, "sed -i '/^files /s/tmpfs/ramfs/' /etc/fstab"), Paths: []string{"at boot"}},
			"pass":    {Do: shell(t, "sed -i '/^files /s/0$/2/' /etc/fstab"), Paths: []string{"at boot"}},
			"options": {Do: shell(t, "mount --options-source=disable -o remount,exec,strictatime,size=2m files "+point)},
			"mounted": {Do: shell(t, "umount "+point)},
		},
		Break:  unreadable(t, "/etc/fstab"),
		Export: []string{"/srv/my files"},
	})
}

func testMountOrder(t *testing.T) {
	testbed.Write(t, "/srv/outer/file", "same", 0o644)
	s := newState(t, `
file: {file: {path: /srv/outer/file, content: same}}
inner: {mount: {path: /srv/outer/inner, source: tmpfs, type: tmpfs}}
outer: {mount: {path: /srv/outer, source: tmpfs, type: tmpfs, options: [nosuid, noexec]}}`)
	plan := s.run("plan", "outer=create inner=create")
	contains(t, plan.byID["outer"].Notice, "hides what /srv/outer holds")
	testbed.Equal(t, "the file that will be hidden is provisional", plan.byID["file"].Provisional, true)
	s.run("apply", "outer=create file=create inner=create")
	s.run("plan", "")

	// A flag that leaves the entry is turned off, and the files stay.
	s.set("outer: {mount: {path: /srv/outer, options: [nosuid, ro]}}").converge("outer=update")
	equal(t, sh(t, "cat /srv/outer/file; echo; findmnt -no VFS-OPTIONS /srv/outer"), "same\nro,nosuid,relatime")
	s.set("outer: {mount: {path: /srv/outer, options: nosuid}}").converge("outer=update")
	sh(t, "touch /srv/outer/new")

	s.set("outer: {mount: {path: /srv/outer, state: absent}}")
	contains(t, s.run("plan", "outer=failed").byID["outer"].Error, "/srv/outer/inner is mounted below")
	s.set(`
outer: {mount: {path: /srv/outer, state: absent}}
inner: {mount: {path: /srv/outer/inner, state: absent}}`).converge("inner=delete outer=delete")
	equal(t, sh(t, "ls /srv/outer; grep outer /etc/fstab || true"), "file")
}

func testMountFailures(t *testing.T) {
	s := newState(t, "m: {mount: {path: /srv/frail, source: tmpfs, type: tmpfs}}")
	s.converge("m=create")
	table := testbed.Read(t, "/etc/fstab")
	for _, c := range []struct{ spec, words string }{
		{"path: /srv/never, source: tmpfs, type: tmpfs, options: [nofail, nonsense]", "mount:"},
		{"path: /srv/never, source: LABEL=nowhere, live: false", "the next boot would stop"},
		{"path: /srv/frail, options: nonsense=1", "need a fresh mount"},
		{"path: /srv/frail, source: none, type: nonesuch", "tmpfs is mounted again"},
		{"path: /dev/shm, source: none, type: ramfs", "is mounted at /dev/shm"},
	} {
		contains(t, s.set("m: {mount: {"+c.spec+"}}").run("apply", "m=failed").byID["m"].Error, c.words)
		equal(t, testbed.Read(t, "/etc/fstab"), table)
	}
	open := testbed.Sure(os.Create("/srv/frail/open"))
	s.set("m: {mount: {path: /srv/frail, state: absent}}")
	contains(t, s.run("apply", "m=failed").byID["m"].Error, "busy")
	equal(t, testbed.Read(t, "/etc/fstab"), table)
	testbed.Must(t, open.Close())
	s.set("m: {mount: {path: /srv/frail, source: none, type: ramfs}}").converge("m=replace")
	equal(t, sh(t, "findmnt -no FSTYPE /srv/frail"), "ramfs")
}

func testMountBinds(t *testing.T) {
	s := newState(t, `
folder: {mount: {path: /srv/view, source: /srv/origin, options: [bind, ro]}}
one: {mount: {path: /srv/jail/note, source: /srv/origin/note, options: bind, persistent: false}}
origin: {directory: {path: /srv/origin}}
note: {file: {path: /srv/origin/note, content: hello}}`)
	s.converge("origin=create folder=create note=create one=create")
	equal(t, sh(t, "cat /srv/view/note /srv/jail/note; touch /srv/view/new 2>/dev/null || echo ' ro'"), "hellohello ro")
	sh(t, "mount -o remount,bind,rw /srv/view")
	s.converge("folder=update")
	sh(t, "touch /srv/origin/new; ! touch /srv/view/new")
}

func testMountUndo(t *testing.T) {
	before := testbed.Read(t, "/etc/fstab")
	s := newState(t, "new: {mount: {path: /srv/undone, source: tmpfs, type: tmpfs}}")
	s.converge("new=create")
	sh(t, "TRUEUP_STATE_DIR="+s.dir+"/state trueup undo")
	equal(t, testbed.Read(t, "/etc/fstab"), before)
}
