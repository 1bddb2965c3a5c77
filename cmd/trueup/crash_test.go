package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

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

	random := rand.New(rand.NewPCG(1, 2))
	window, midway := 30*time.Millisecond, 0
	for v, killed := 1, 0; killed < kills; v++ {
		cmd := program(dir, apply(v)...)
		testbed.Must(t, cmd.Start())
		time.Sleep(time.Duration(random.Int64N(int64(window))))
		_, _ = cmd.Process.Kill(), cmd.Wait() // it may have ended by itself
		// The window follows the length of a run, so that kills land all over it on any machine.
		if cmd.ProcessState.Exited() {
			window = window * 3 / 4
		} else {
			window, killed = window*33/32, killed+1
		}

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
		if tree := testbed.Tree(t, dir); strings.Contains(tree, ".trueup~") || strings.Contains(tree, fmt.Sprint("w/v", v-1, " ")) {
			t.Fatalf("version %d: something is left behind:\n%.3000s", v, tree)
		}
		if doc := runJSON(t, dir, "plan", "--var", fmt.Sprint("v=", v)); doc.Summary.Unchanged != len(doc.Resources) {
			t.Fatalf("version %d: it has not converged: %s", v, outcomes(doc))
		}
	}
	if t.Logf("%d of %d kills fell between a change and its last trigger", midway, kills); midway < kills/20 {
		t.Fatal("too few for the test to mean much")
	}
}
