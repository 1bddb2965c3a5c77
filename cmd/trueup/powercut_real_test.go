//go:build real

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// disk is an ext4 image on a loop device. The image holds only what was synced, as a disk does after a power cut.
type disk struct {
	t          *testing.T
	image, dir string
}

func newDisk(t *testing.T) *disk {
	top := t.TempDir()
	d := &disk{t: t, image: top + "/image", dir: top + "/mounted"}
	testbed.Must(t, os.Mkdir(d.dir, 0o755))
	testbed.Run(t, "mkfs.ext4", "-q", "-E", "lazy_itable_init=0,lazy_journal_init=0", d.image, "160M")
	d.mount()
	t.Cleanup(func() { testbed.Must(t, syscall.Unmount(d.dir, 0)) })
	return d
}

// mount leaves nothing to luck: the file system does not commit by itself, nor write a file's data early because it is renamed.
func (d *disk) mount() {
	testbed.Run(d.t, "mount", "-o", "loop,commit=600,noauto_da_alloc", d.image, d.dir)
}

// cutPower loses all that has not reached the image, and starts again from the rest.
func (d *disk) cutPower(commitNames bool) {
	if commitNames {
		// Another program's sync makes every rename so far durable, but no data of other files.
		testbed.Write(d.t, d.dir+"/other", "", 0o644)
		testbed.Run(d.t, "sync", d.dir+"/other")
	}
	testbed.Run(d.t, "cp", "--sparse=always", d.image, d.image+".cut")
	testbed.Run(d.t, "umount", d.dir)
	testbed.Must(d.t, os.Rename(d.image+".cut", d.image))
	d.mount()
}

// The watcher syncs its copy itself: trueup can only see to it that the command runs.
const powerCutState = `
name: cut
vars: {v: 0}
resources:
  dir: {directory: {path: w, purge: true}}
  f:
    for_each: ${{ 0..19 }}
    file: {path: "w/f${{ each.key }}", content: "${{ repeat(string(vars.v) + ' ', 3000) }}"}
  deep: {file: {path: "w/v${{ vars.v }}/sub/f", parents: true}}
  link: {symlink: {path: w/current, target: "v${{ vars.v }}"}}
  first: {command: {run: cp w/f0 first.seen; sync first.seen .}, watch: ["f[0]"]}
  line: {line: {path: w/lines, line: "v=${{ vars.v }}", match: ^v=, create: true}}
  second: {command: {run: cp w/lines second.seen; sync second.seen .}, watch: line}
`

func TestRealAPowerCutLosesNothing(t *testing.T) {
	testbed.RequireIsolation(t)
	const cuts = 80
	d := newDisk(t)
	testbed.Write(t, d.dir+"/trueup.yaml", powerCutState, 0o644)
	content := func(v int) string { return strings.Repeat(fmt.Sprint(v, " "), 3000) }
	line := func(v int) string { return fmt.Sprintf("v=%d\n", v) }
	apply := func(v int) []string { return []string{"apply", "--lock-wait", "1m", "--var", fmt.Sprint("v=", v)} }
	runJSON(t, d.dir, apply(0)...)
	testbed.Run(t, "sync", "-f", d.dir)

	k, owed := newKiller(t, d.dir), 0
	for v := 1; k.kills < cuts; v++ {
		killsBefore := k.kills
		k.run(apply(v)...)
		testbed.Run(t, "flock", d.dir+"/state/lock", "true") // its commands have ended
		d.cutPower(v%2 == 0)

		versions := []int{v - 1, v}
		if k.kills == killsBefore {
			versions = versions[1:] // the run has reported success
		}
		requireOneOf := func(name string, text func(int) string) {
			got := testbed.Read(t, d.dir+"/w/"+name)
			if !slices.ContainsFunc(versions, func(v int) bool { return got == text(v) }) {
				t.Fatalf("%s is not of the versions %v: %.40q, %d bytes", name, versions, got, len(got))
			}
		}
		for i := range 20 {
			requireOneOf(fmt.Sprint("f", i), content)
		}
		requireOneOf("lines", line)
		if testbed.Read(t, d.dir+"/w/f0") == content(v) && testbed.Read(t, d.dir+"/first.seen") != content(v) {
			owed++
		}

		next := runJSON(t, d.dir, apply(v)...)
		if !next.Succeeded() {
			t.Fatalf("version %d: the next apply fails: %s", v, outcomes(next))
		}
		if testbed.Read(t, d.dir+"/first.seen") != content(v) || testbed.Read(t, d.dir+"/second.seen") != line(v) {
			t.Fatalf("version %d: a trigger was lost", v)
		}
	}
	t.Logf("%d of %d cuts left a trigger owed", owed, cuts)
	if owed == 0 {
		t.Fatal("too few for the test to mean much")
	}
}
