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

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// fileWorkload is files of ten lines in folders of 100, with the content inline and a mode declared.
type fileWorkload struct {
	ours, theirs       contender
	ourRoot, theirRoot string
}

// policyStart is all of CFEngine's policy that comes before the files.
const policyStart = `body common control { bundlesequence => { "main" }; }
body perms m(mode) { mode => "$(mode)"; rxdirs => "false"; }
bundle agent main {
files:
`

func newFileWorkload(b *testing.B, files int) fileWorkload {
	dir := b.TempDir()
	w := fileWorkload{ourRoot: dir + "/trueup", theirRoot: dir + "/cfengine"}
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
	testbed.Write(b, dir+"/state.yaml", state.String(), 0o600)
	testbed.Write(b, dir+"/policy.cf", policy.String()+"}\n", 0o600)
	testbed.Must(b, os.MkdirAll(dir+"/work/bin", 0o700))
	testbed.Must(b, os.Symlink(strings.TrimSpace(testbed.Run(b, "which", "cf-promises")), dir+"/work/bin/cf-promises"))
	w.ours.argv = trueup(b, "apply", dir+"/state.yaml")
	w.theirs.argv = []string{"CFENGINE_TEST_OVERRIDE_WORKDIR=" + dir + "/work", "cf-agent", "-K", "-f", dir + "/policy.cf"}
	return w
}

func (w fileWorkload) requireSameTrees(b *testing.B, files int) {
	ours := testbed.Tree(b, w.ourRoot)
	theirs := testbed.Tree(b, w.theirRoot)
	if ours != theirs || strings.Count(ours, "\n") != files+files/100 {
		b.Fatalf("the trees differ, or are incomplete:\n%.500s\n%.500s", ours, theirs)
	}
}

func BenchmarkFilesUnchanged(b *testing.B) {
	const rounds = 15
	sizes := []struct {
		name  string
		files int
	}{{"1,000", 1000}, {"10,000", 10_000}}
	for _, size := range sizes {
		w := newFileWorkload(b, size.files)
		race(b, 1, w.ours, w.theirs)
		times := race(b, rounds, w.ours, w.theirs)
		w.requireSameTrees(b, size.files)
		faster(size.name+" files, nothing to change", "CFEngine", times[0], times[1], 6)
	}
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
	memory := func(work string) {
		less := peakMB(b, small.argv)
		more := peakMB(b, large.argv)
		measured := fmt.Sprintf("%.0f MB; 10,000 files %.0f MB: %.1f times", more, less, more/less)
		result(work, measured, "at most 12 times, under 1 GB", more <= 12*less && more < 1000)
	}
	memory("100,000 files, memory of the first run")
	times := race(b, 5, small, large)
	within("100,000 files, nothing to change", "10,000 files", times[1], times[0], 12)
	memory("100,000 files, memory with nothing to change")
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
