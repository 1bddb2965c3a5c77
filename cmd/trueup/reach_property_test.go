package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// reachingCommand is a command that changes one path, once. It declares that in `affects`, or only names it.
func (g generator) reachingCommand(id string) string {
	var path, script string
	switch g.IntN(3) {
	case 0:
		path = g.path("directory")
		script = "mkdir " + path + " && touch " + path + "/f"
	case 1:
		path = g.path(g.pick("file", "directory"))
		script = "rm -r " + path
	default:
		path = g.path("file")
		script = "rm -f " + path + " && echo b=3 > " + path
	}
	affects := g.pick("", "affects: ["+path+"], ")
	return fmt.Sprintf("  %s: {command: {%screates: %[1]s.done, run: '%[3]s; touch %[1]s.done'}}\n", id, affects, script)
}

// stateWithReach is a state of files, with such commands among them.
func (g generator) stateWithReach() string {
	lines := slices.Collect(strings.Lines(g.state()))
	for i := range 1 + g.IntN(3) {
		lines = slices.Insert(lines, 1+g.IntN(len(lines)), g.reachingCommand(fmt.Sprint("x", i)))
	}
	return strings.Join(lines, "")
}

func TestFirmEntriesEqualTheApply(t *testing.T) {
	t.Parallel()
	var firm, all int
	dir := filepath.Join(t.TempDir(), "x")
	for seed := range *seeds {
		testbed.Must(t, os.RemoveAll(dir))
		g := generator{rand.New(rand.NewPCG(seed, 2))}
		g.plant(t, dir)
		state := g.stateWithReach()
		start := testbed.Tree(t, dir+"/w")
		testbed.Write(t, dir+"/trueup.yaml", state, 0o644)
		plan := runJSON(t, dir, "plan")
		applied := runJSON(t, dir, "apply")
		all += len(plan.Resources)
		for i, planned := range plan.Resources {
			done := applied.Resources[i]
			isFirm := planned.Action != "deferred" && !planned.Provisional
			if !isFirm && done.Status == report.Failed {
				break // A plan assumes that what it has left open succeeds.
			}
			if !isFirm {
				continue
			}
			firm++
			if outcomeOf(planned) != outcomeOf(done) {
				message := fmt.Sprintf("the plan says\n%s\nand the apply\n%s", outcomeOf(planned), outcomeOf(done))
				t.Errorf("seed %d: %s\n%s\nstarting from\n%s", seed, strings.ReplaceAll(message, dir, ""), state, start)
				break
			}
		}
	}
	t.Logf("%d of %d entries are firm", firm, all)
	if firm < all/2 {
		t.Fatal("too few of the entries are firm for the test to mean much")
	}
}

// outcomeOf is what a plan's entry and an apply's must have in common.
func outcomeOf(r report.Resource) string {
	if r.Status == report.Failed {
		return r.ID + " fails"
	}
	return fmt.Sprintf("%s %s %s", r.ID, r.Action, modules.JSON(r.Changes))
}
