//go:build real

package bench

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// fileWorkload is files of ten lines in folders of 100, with the content inline and a mode declared.
type fileWorkload struct {
	ours, theirs       contender
	ourRoot, theirRoot string
	// state is the path of ours.
	state string
}

// policyStart is all of CFEngine's policy that comes before the files.
const policyStart = `body common control { bundlesequence => { "main" }; }
body perms m(mode) { mode => "$(mode)"; rxdirs => "false"; }
bundle agent main {
files:
`

func newFileWorkload(b *testing.B, files int) fileWorkload {
	dir := b.TempDir()
	w := fileWorkload{ourRoot: dir + "/trueup", theirRoot: dir + "/cfengine", state: dir + "/state.yaml"}
	var state, policy strings.Builder
	state.WriteString("resources:\n")
	policy.WriteString(policyStart)
	for i := range files {
		folder := fmt.Sprintf("d%04d", i/100)
		if i%100 == 0 {
			fmt.Fprintf(&state, "  %s:\n    directory:\n      path: %s/%[1]s\n      mode: 0755\n", folder, w.ourRoot)
			fmt.Fprintf(&policy, "  \"%s/%s/.\" create => \"true\", perms => m(\"0755\");\n", w.theirRoot, folder)
		}
		var lines []string
		for line := range 10 {
			lines = append(lines, fmt.Sprintf("setting_%d = value %d\n", line, i))
		}
		fmt.Fprintf(&state, "  f%06d:\n    file:\n      path: %s/%s/f%06[1]d.conf\n      mode: 0644\n      content: |\n        %[4]s",
			i, w.ourRoot, folder, strings.Join(lines, "        "))
		fmt.Fprintf(&policy, "  \"%s/%s/f%06d.conf\" create => \"true\", perms => m(\"0644\"), content => \"%s\";\n",
			w.theirRoot, folder, i, strings.Join(lines, ""))
	}
	testbed.Write(b, w.state, state.String(), 0o644)
	w.ours.argv = trueup(b, "apply", w.state)
	w.theirs.argv = cfengine(b, policy.String()+"}\n")
	return w
}

// cfengine is a command line that runs a policy, with a work folder of its own.
func cfengine(b *testing.B, policy string) []string {
	dir := b.TempDir()
	testbed.Write(b, dir+"/policy.cf", policy, 0o600)
	testbed.Must(b, os.MkdirAll(dir+"/work/bin", 0o700))
	testbed.Must(b, os.Symlink(strings.TrimSpace(testbed.Run(b, "which", "cf-promises")), dir+"/work/bin/cf-promises"))
	return []string{"CFENGINE_TEST_OVERRIDE_WORKDIR=" + dir + "/work", "cf-agent", "-K", "-f", dir + "/policy.cf"}
}

func (w fileWorkload) requireSameTrees(b *testing.B, files int) {
	ours := testbed.Tree(b, w.ourRoot)
	theirs := testbed.Tree(b, w.theirRoot)
	if ours != theirs || strings.Count(ours, "\n") != files+files/100 {
		b.Fatalf("the trees differ, or are incomplete:\n%.500s\n%.500s", ours, theirs)
	}
}

func BenchmarkFilesUnchanged(b *testing.B) {
	const rounds = 11
	small := newFileWorkload(b, 1000)
	race(b, 1, small.ours, small.theirs)
	times := race(b, rounds, small.ours, small.theirs)
	small.requireSameTrees(b, 1000)
	faster("1,000 files, nothing to change", "CFEngine", times[0], times[1], 6)

	w := newFileWorkload(b, 10_000)
	race(b, 1, w.ours, w.theirs)
	text := testbed.Read(b, w.state)
	withState := func(text func() string, mode os.FileMode) contender {
		return contender{argv: w.ours.argv, before: func() { testbed.Write(b, w.state, text(), mode) }}
	}
	same := func() string { return text }
	// Each edit is of another resource in the middle, and is a comment, so that nothing has to be written.
	edit := func() string {
		id := fmt.Sprintf("  f%06d:", 1+rand.IntN(9000))
		text = strings.Replace(text, id+"\n", id+" # edited\n", 1)
		return text
	}
	wall, processor := raceOnBothClocks(b, rounds, w.theirs, withState(same, 0o644), withState(edit, 0o644), withState(same, 0o600))
	w.requireSameTrees(b, 10_000)
	faster("10,000 files, nothing to change", "CFEngine", wall[1], wall[0], 12)
	faster("The same, in processor time", "CFEngine", processor[1], processor[0], 12)
	faster("The first run after an edit of the state, in processor time", "CFEngine", processor[2], processor[0], 8)
	figure("With a state that others cannot read, and so is not cached", fmt.Sprintf("%s, or %s of processor time: %.1f and %.1f times as fast",
		round(wall[3]), round(processor[3]), wall[0].Seconds()/wall[3].Seconds(), processor[0].Seconds()/processor[3].Seconds()))
	testbed.Must(b, os.Chmod(w.state, 0o644))
	counted("10,000 files, memory with nothing to change", "MB", "CFEngine", int(peakMB(b, w.ours.argv)), int(peakMB(b, w.theirs.argv)), 2.5)
}

func BenchmarkFilesFirstRun(b *testing.B) {
	w := newFileWorkload(b, 1000)
	// Each starts on a quiet disk, so that neither pays for the other's writes.
	empty := func(root string) func() {
		return func() {
			testbed.Must(b, os.RemoveAll(root))
			syscall.Sync()
		}
	}
	w.ours.before = empty(w.ourRoot)
	w.theirs.before = empty(w.theirRoot)
	times := race(b, 9, w.ours, w.theirs)
	w.requireSameTrees(b, 1000)
	faster("1,000 files, first run, durable", "CFEngine", times[0], times[1], 1)
}

func BenchmarkFilesScale(b *testing.B) {
	small := newFileWorkload(b, 10_000).ours
	large := newFileWorkload(b, 100_000).ours
	less := peakMB(b, small.argv)
	more := peakMB(b, large.argv)
	measured := fmt.Sprintf("%.0f MB; 10,000 files %.0f MB: %.1f times", more, less, more/less)
	result("100,000 files, memory of the first run", measured, "at most 12 times, under 1 GB", more <= 12*less && more < 1000)
	times := race(b, 5, small, large)
	within("100,000 files, nothing to change", "10,000 files", times[1], times[0], 12)
	more = peakMB(b, large.argv)
	result("The same, time", round(times[1]), "under 1.5 s", times[1] < 1500*time.Millisecond)
	result("The same, memory", fmt.Sprintf("%.0f MB", more), "under 400 MB", more < 400)
}

func BenchmarkLargeFile(b *testing.B) {
	dir := b.TempDir()
	source, err := os.Create(filepath.Join(dir, "source"))
	testbed.Must(b, err)
	_, err = io.CopyN(source, rand.NewChaCha8([32]byte{}), 2<<30)
	testbed.Must(b, err)
	testbed.Must(b, source.Close())
	testbed.Write(b, dir+"/state.yaml", "resources: {big: {file: {path: copy, source: source}}}", 0o600)
	argv := trueup(b, "apply", dir+"/state.yaml")
	copying := peakMB(b, argv)
	comparing := peakMB(b, argv)
	testbed.Run(b, "cmp", dir+"/source", dir+"/copy")
	measured := fmt.Sprintf("%.0f MB to copy, %.0f MB to compare", copying, comparing)
	result("One 2 GB file by `source`", measured, "under 64 MB", max(copying, comparing) < 64)
}

func BenchmarkStart(b *testing.B) {
	dir := b.TempDir()
	testbed.Write(b, dir+"/main.go", "package main\n\nfunc main() {}\n", 0o600)
	testbed.Run(b, "CGO_ENABLED=0", "go", "build", "-o", dir+"/empty", dir+"/main.go")
	times := race(b, 301, contender{argv: []string{testbed.Trueup(b), "version"}}, contender{argv: []string{dir + "/empty"}})
	within("`trueup version`", "an empty Go program", times[0], times[1], 10)
}
