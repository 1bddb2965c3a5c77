//go:build real

package bench

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// applying is a command line that applies some resources, which are declared in a folder.
func applying(b *testing.B, dir, resources string) []string {
	state := testbed.Sure(os.CreateTemp(dir, "*.yaml"))
	testbed.Must(b, state.Close())
	testbed.Write(b, state.Name(), "resources:\n"+resources, 0o644)
	return trueup(b, "apply", state.Name())
}

// inFolder is a command line that runs a script there.
func inFolder(dir, script string) []string { return []string{"sh", "-ec", `cd "$0"; ` + script, dir} }

func BenchmarkEdits(b *testing.B) {
	dir := b.TempDir()
	stock := numbered(200, "# setting N of the stock file")
	editing := func(name string, argv []string) contender {
		return contender{argv: argv, before: func() { testbed.Write(b, dir+"/"+name, stock, 0o644) }}
	}
	lines := func(count int) contender {
		return editing("ours", applying(b, dir, numbered(count, "  lN: {line: {path: ours, line: keyN = N}}")))
	}
	policy := `body common control { bundlesequence => { "main" }; }
bundle agent main { files: "` + dir + `/theirs" edit_line => lines; }
bundle edit_line lines { insert_lines: ` + numbered(1000, `"keyN = N";`) + "}"
	times := raceOnProcessor(b, 5, lines(10_000), lines(1000), editing("theirs", cfengine(b, policy)))
	testbed.Run(b, "cmp", dir+"/ours", dir+"/theirs")
	within("1,000 `line`s in one file, in processor time", "CFEngine", times[1], times[2], 2)
	within("10,000 of them", "1,000", times[0], times[1], 12)

	stock = numbered(40_000, "192.0.2.1 hostN.example.org")
	few := lines(20)
	race(b, 1, few)
	stateDir := strings.TrimPrefix(few.argv[0], "TRUEUP_STATE_DIR=")
	kept := testbed.Sure(strconv.Atoi(strings.Fields(testbed.Run(b, "du", "-sb", stateDir))[0]))
	counted("20 edits of one file, the state directory", "bytes", "the file", kept, len(stock), 1.5)
}

// plantTree makes files of 40 lines, in folders of 100.
func plantTree(b *testing.B, dir string, files int) {
	for i := range files {
		testbed.Write(b, fmt.Sprintf("%s/d%d/f%d", dir, i/100, i), numbered(40, fmt.Sprint("keyN = ", i)), 0o644)
	}
}

func BenchmarkArchives(b *testing.B) {
	dir := b.TempDir()
	plantTree(b, dir+"/src", 200)
	testbed.Run(b, inFolder(dir, "head -c 16M "+testbed.Trueup(b)+" > src/program; tar c src | gzip -1 > a.tar.gz; tar c src | xz -0 > a.tar.xz")...)
	first := afresh(b, contender{argv: applying(b, dir, "  tool: {archive: {source: a.tar.gz, path: ours}}")}, dir+"/ours")
	first = afresh(b, first, strings.TrimPrefix(first.argv[1], "TRUEUP_CACHE_DIR="))
	times := raceOnProcessor(b, 5, first, afresh(b, contender{argv: inFolder(dir, "tar xzf a.tar.gz -C theirs")}, dir+"/theirs"))
	testbed.Run(b, "diff", "-r", dir+"/ours", dir+"/theirs")
	within("A first unpack of gzip, in processor time", "`tar`", times[0], times[1], 2)

	again := contender{argv: append(applying(b, dir, "  tool: {archive: {source: a.tar.xz, path: ours}}"), "--detailed-exitcode")}
	times = raceOnProcessor(b, 9, again, contender{argv: inFolder(dir, "find ours -type f | xargs sha256sum a.tar.xz")})
	within("An unchanged xz archive, in processor time", "`sha256sum`", times[0], times[1], 1.5)
}

func BenchmarkTrees(b *testing.B) {
	const work = "%file,%desc"
	dir := b.TempDir()
	plantTree(b, dir+"/src", 2000)
	ours := applying(b, dir, "  site: {directory: {path: ours, source: src, purge: true}}")
	// An apply reads back what it has written, so the peer does too.
	const compare = "rsync -rcp --delete src/ theirs/"
	counted("A tree of 2,000 files, first copy", "calls", "rsync", calls(b, work, ours), calls(b, work, inFolder(dir, "rsync -rp src/ theirs/; "+compare)), 1.2)
	counted("The same, unchanged", "calls", "rsync", calls(b, work, ours), calls(b, work, inFolder(dir, compare)), 1.1)
	testbed.Run(b, "diff", "-r", dir+"/ours", dir+"/theirs")
}

func BenchmarkSyncs(b *testing.B) {
	const syncs = "fsync,fdatasync,syncfs,sync"
	dir := b.TempDir()
	chain := "  f0: {file: {path: f0}}\n"
	for i := 1; i < 200; i++ {
		chain += fmt.Sprintf("  f%d: {file: {path: f%[1]d, content: x}, requires: f%d}\n", i, i-1)
	}
	pairs := numbered(200, "  gN: {file: {path: gN, content: x}}\n  cN: {command: {run: ['true']}, watch: gN}")
	// A durable write takes two syncs, and a trigger a third.
	counted("400 files, each written at a turn of its own", "syncs", "bare durable writes",
		calls(b, syncs, applying(b, dir, chain))+calls(b, syncs, applying(b, dir, pairs)), 200*2+200*3, 1.5)

	small := applying(b, dir, numbered(20, "  sN: {file: {path: small/N, content: x}}"))
	beside := func(megabytes int) contender {
		c := afresh(b, contender{argv: small}, dir+"/small")
		empty := c.before
		c.before = func() {
			_ = os.Remove(dir + "/other") // at first there is none
			empty()
			syscall.Sync()
			testbed.Must(b, os.WriteFile(dir+"/other", make([]byte, megabytes<<20), 0o600))
		}
		return c
	}
	times := race(b, 5, beside(600), beside(0))
	within("20 new files beside 600 MB that another program has not synced", "alone", times[0], times[1], 2)
}
