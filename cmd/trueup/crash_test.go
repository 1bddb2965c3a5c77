package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// Each version of the state has other content in every file, and a folder of
// its own. The watcher of a file copies it, so a lost trigger leaves an old copy.
const crashState = `
vars: {v: 0}
resources:
  dir: {directory: {path: w, purge: true}}
  f:
    for_each: ${{ 0..19 }}
    file: {path: "w/f${{ each.key }}", content: "${{ repeat(string(vars.v) + ' ', 3000) }}"}
  first: {command: {run: [cp, w/f0, first.seen]}, watch: ["f[0]"]}
  deep: {file: {path: "w/v${{ vars.v }}/sub/f", parents: true}}
  link: {symlink: {path: w/current, target: "v${{ vars.v }}"}}
  a: {line: {path: w/lines, line: "a=${{ vars.v }}", match: ^a=, create: true}}
  b: {line: {path: w/lines, line: "b=${{ vars.v }}", match: ^b=}}
  second: {command: {run: [cp, w/lines, second.seen]}, watch: [a, b]}
  third: {command: {run: [cp, second.seen, third.seen]}, watch: [second]}
`

func TestAKilledApplyLosesNothing(t *testing.T) {
	t.Parallel()
	const kills = 200
	dir := t.TempDir()
	testbed.Write(t, dir+"/trueup.yaml", crashState, 0o644)
	content := func(v int) string { return strings.Repeat(fmt.Sprint(v, " "), 3000) }
	lines := func(a, b int) string { return fmt.Sprintf("a=%d\nb=%d\n", a, b) }
	apply := func(v int) []string { return []string{"apply", "--lock-wait", "1m", "--var", fmt.Sprint("v=", v)} }
	runJSON(t, dir, apply(0)...)

	k, midway := newKiller(t, dir), 0
	for v := 1; k.kills < kills; v++ {
		k.run(apply(v)...)
		for i := range 20 {
			if got := testbed.Read(t, fmt.Sprint(dir, "/w/f", i)); got != content(v-1) && got != content(v) {
				t.Fatalf("version %d: file %d is neither old nor new: %.40q, %d bytes", v, i, got, len(got))
			}
		}
		if got := testbed.Read(t, dir+"/w/lines"); got != lines(v-1, v-1) && got != lines(v, v-1) && got != lines(v, v) {
			t.Fatalf("version %d: the edited file holds %q", v, got)
		}
		if third, _ := os.ReadFile(dir + "/third.seen"); testbed.Read(t, dir+"/w/f0") == content(v) && string(third) != lines(v, v) {
			midway++
		}

		if doc := runJSON(t, dir, apply(v)...); !doc.Succeeded() {
			t.Fatalf("version %d: the next apply fails: %+v", v, doc)
		}
		testbed.Eventually(t, time.Minute, "the watchers' copies", func() bool { // a killed run's cp may still be writing the same bytes
			return testbed.Read(t, dir+"/first.seen") == content(v) && testbed.Read(t, dir+"/third.seen") == lines(v, v)
		})
		if tree := testbed.Tree(t, dir+"/w") + testbed.Run(t, "find", dir+"/state", "-name", "*~"); strings.Contains(tree, ".trueup~") || strings.Contains(tree, fmt.Sprint("\nv", v-1, " ")) {
			t.Fatalf("version %d: something is left behind:\n%s", v, shorten(tree))
		}
		if doc := runJSON(t, dir, "plan", "--var", fmt.Sprint("v=", v)); doc.Summary.Unchanged != len(doc.Resources) {
			t.Fatalf("version %d: it has not converged: %s", v, outcomes(doc))
		}
	}
	if t.Logf("%d of %d kills fell between a change and its last trigger", midway, kills); midway < kills/20 {
		t.Fatal("too few for the test to mean much")
	}
}

// Each version declares a file of its own, so that the one before is pruned.
const crashPruneState = `
name: crash
vars: {v: 0}
resources:
  dir: {directory: {path: w}}
  f: {for_each: "${{ 0..9 }}", file: {path: "w/f${{ each.key }}", content: "${{ repeat(string(vars.v), 3000) }}"}}
  own: {directory: {path: "w/v${{ vars.v }}"}}
  inside: {file: {path: "w/v${{ vars.v }}/f", content: "${{ vars.v }}"}}
  seen: {command: {run: [cp, w/f0, w/seen]}, watch: ["f[0]"]}
`

func TestAKilledPruneOrUndoLosesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testbed.Write(t, dir+"/trueup.yaml", crashPruneState, 0o644)
	k := newKiller(t, dir)
	succeed := func(args ...string) {
		t.Helper()
		if doc := runJSON(t, dir, args...); !doc.Succeeded() {
			t.Fatalf("%v fails: %+v", args, doc)
		}
	}
	apply := func(v int) []string {
		return []string{"apply", "--prune", "--prune-any-vars", "--lock-wait", "1m", "--var", fmt.Sprint("v=", v)}
	}
	latest := func() int {
		numbers, err := journal.History{StateDir: dir + "/state"}.Numbers()
		testbed.Must(t, err)
		return numbers[len(numbers)-1]
	}
	succeed(apply(0)...)
	for v := 2; k.kills < 60; v += 2 {
		// Whatever a killed apply has done, an undo takes back, even if it is killed too.
		before, last := testbed.Tree(t, dir+"/w"), latest()
		if k.run("apply", "--lock-wait", "1m", "--var", fmt.Sprint("v=", v-1)); latest() > last {
			undo := []string{"undo", fmt.Sprint(latest()), "--lock-wait", "1m"}
			k.run(undo...)
			succeed(undo...)
		}
		if now := testbed.Tree(t, dir+"/w"); now != before {
			t.Fatalf("version %d: the undo leaves\n%s\nwant\n%s", v, shorten(now), shorten(before))
		}
		// Whatever a killed apply has created is pruned.
		k.run(apply(v - 1)...)
		succeed(apply(v)...)
		if entries, _ := filepath.Glob(dir + "/w/*"); len(entries) != 12 {
			t.Fatalf("version %d: the prune leaves\n%s", v, shorten(testbed.Tree(t, dir+"/w")))
		}
	}
}

func shorten(tree string) string {
	return regexp.MustCompile(`(?m)^(.{60}).+$`).ReplaceAllString(tree, "$1…")
}

// killer runs trueup, and kills it at a random moment.
type killer struct {
	t      *testing.T
	dir    string
	random *rand.Rand
	window time.Duration
	kills  int
}

func newKiller(t *testing.T, dir string) *killer {
	return &killer{t: t, dir: dir, random: rand.New(rand.NewPCG(1, 2)), window: 30 * time.Millisecond}
}

func (k *killer) run(args ...string) {
	cmd := program(k.dir, args...)
	testbed.Must(k.t, cmd.Start())
	time.Sleep(time.Duration(k.random.Int64N(int64(k.window))))
	_, _ = cmd.Process.Kill(), cmd.Wait() // it may have ended by itself
	// The window follows the length of a run, so that kills land all over it on any machine.
	if cmd.ProcessState.Exited() {
		k.window = k.window * 3 / 4
	} else {
		k.window, k.kills = k.window*33/32, k.kills+1
	}
}
