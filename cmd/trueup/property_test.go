package main

import (
	"encoding/json/v2"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

var seeds = flag.Uint64("seeds", 200, "how many states the property test generates")

// program runs trueup on the state in a folder.
func program(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("trueup", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "TRUEUP_STATE_DIR="+dir+"/state", "TRUEUP_CACHE_DIR="+dir+"/cache")
	return cmd
}

func runJSON(t *testing.T, dir string, args ...string) *report.Document {
	t.Helper()
	out, err := program(dir, append(args, "--format", "json")...).Output()
	var doc report.Document
	if decodeErr := json.Unmarshal(out, &doc); decodeErr != nil {
		t.Fatalf("trueup %v: %v, %v", args, err, decodeErr)
	}
	doc.DurationMS, doc.Run = 0, 0
	for i := range doc.Resources {
		doc.Resources[i].DurationMS = 0
	}
	return &doc
}

// generator makes trees and states over so few names that they collide in every way.
type generator struct{ *rand.Rand }

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g generator) dir() string { return g.pick("", "", "d/", "d/", "e/", "d/e/", "l/", "d/l/") }

func (g generator) path(kind string) string {
	if g.IntN(25) == 0 && kind != "line" && kind != "block" {
		kind = g.pick("directory", "symlink", "file")
	}
	switch kind {
	case "directory":
		return "w/" + g.pick("d", "e", "d/e", "e/e", "l/e")
	case "symlink":
		return "w/" + g.pick("l", "d/l", "k", "e/k", "l/l")
	}
	if g.IntN(60) == 0 {
		return "w/" + g.dir() + strings.Repeat("n", 254+g.IntN(3)) // around the kernel's limit
	}
	return "w/" + g.dir() + g.pick("f", "g", "h", "f", "g", "h", "k")
}

func (g generator) target(link string) string {
	up := strings.Repeat("../", strings.Count(link, "/")-1)
	if strings.HasSuffix(link, "k") {
		return up + g.pick("f", "d/g")
	}
	return up + g.pick("d", "e", "d", "e", "l/e")
}

func (g generator) text() string { return g.pick("", `a=1\n`, `a=2\nb=1\n`, `c=1`, `a=2\r\nb=1\r\n`) }

// plant makes a starting tree. What collides with an earlier entry is left out.
func (g generator) plant(t *testing.T, dir string) {
	testbed.Write(t, dir+"/source/f", "a=1\n", 0o644)
	testbed.Write(t, dir+"/source/e/g", "", 0o755)
	testbed.Write(t, dir+"/source/e/caf\xe9", "a=1\n", 0o644)
	testbed.Write(t, dir+"/keys/key", privateText, 0o644)
	testbed.Must(t, os.Chmod(dir+"/keys", 0o700))
	testbed.Must(t, os.Mkdir(dir+"/w", 0o755))
	for range g.IntN(16) {
		switch kind := g.pick("directory", "directory", "symlink", "file", "file", "file", "file", "odd"); kind {
		case "odd":
			g.plantOddity(dir)
		case "directory":
			_ = os.MkdirAll(filepath.Join(dir, g.path(kind)), 0o750)
		case "symlink":
			link := g.path(kind)
			_ = os.Symlink(g.target(link), filepath.Join(dir, link))
		default:
			plantFile(filepath.Join(dir, g.path(kind)), strings.NewReplacer(`\n`, "\n", `\r`, "\r").Replace(g.text()))
		}
	}
}

// plantFile writes a file if it can. It does not wait for the reader of a FIFO.
func plantFile(path, content string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NONBLOCK, 0o644)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.WriteString(content)
}

// plantOddity adds a hard link, a FIFO or a name that is not UTF-8.
func (g generator) plantOddity(dir string) {
	path := filepath.Join(dir, g.path("file"))
	switch g.IntN(4) {
	case 0:
		_ = syscall.Mkfifo(path, 0o644)
	case 1:
		plantFile(path+"\xff", "")
	default:
		plantFile(path, "a=1\n")
		_ = os.Link(path, filepath.Join(dir, g.path("file")))
	}
}

// privateText is the content of a file in a closed folder. No report may show it.
const privateText = "private-text"

func (g generator) state() string {
	var lines, ids []string
	claimed := map[string]bool{}
	for i := range 2 + g.IntN(9) {
		kind := g.pick("file", "file", "file", "directory", "directory", "symlink", "line", "line", "block")
		path, absent := g.path(kind), g.IntN(6) == 0
		if kind != "line" && kind != "block" {
			if claimed[path] {
				continue
			}
			claimed[path] = true
		}
		fields := map[string]string{
			"file":      g.pick("", `content: "`+g.text()+`", `, `content: "`+g.text()+`", `, "source: "+g.path("file")+", ", g.pick("source: keys/key, ", `content: "${{ readFile('keys/key') }}", `)) + g.pick("", "mode: 0600, ", "", "mode: 0640, ") + g.pick("", "parents: true, ", "parents: true, "),
			"directory": g.pick("", "mode: 0700, ") + g.pick("", "", "purge: true, ") + g.pick("", "", "", "source: source, ") + g.pick("", "recursive: true, ", "recursive: true, "),
			"symlink":   "target: " + g.target(path) + ", " + g.pick("", "force: true, ") + g.pick("", "parents: true, "),
			"line":      g.pick("line: a=1, match: ^a=, ", "line: b=2, match: ^b=, ", "line: c=1, ", `line: "", match: ^c=, `, "line: d=1, after: ^a, ") + g.pick("", "create: true, ", "create: true, "),
			"block":     "content: x, " + g.pick("", "create: true, "),
		}[kind]
		edge := ""
		if len(ids) > 0 && g.IntN(8) == 0 {
			edge = ", " + g.pick("requires", "before") + ": " + g.pick(ids...)
		}
		ids = append(ids, fmt.Sprint("r", i))
		lines = append(lines, fmt.Sprintf("  r%d: {%s: {%spath: %s, state: %s}%s}\n", i, kind, fields, path, map[bool]string{false: "present", true: "absent"}[absent], edge))
	}
	for i := range g.IntN(3) {
		lines = append(lines, fmt.Sprintf("  c%d: {command: {run: echo c%[1]d >> log}, watch: [%s, %s]}\n", i, g.pick(ids...), g.pick(ids...)))
		ids = append(ids, fmt.Sprint("c", i))
	}
	g.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	return "resources:\n" + strings.Join(lines, "")
}

func TestRandomStatesKeepThePromises(t *testing.T) {
	t.Parallel()
	var converged, changed uint64
	dir := filepath.Join(t.TempDir(), "x")
	for seed := range *seeds {
		// Most states ask for something impossible. Each is tried with that, and then without.
		applied := checkRandomState(t, seed, dir, nil)
		if applied.Summary.Failed > 0 {
			applied = checkRandomState(t, seed, dir, slices.DeleteFunc(applied.Resources, func(r report.Resource) bool { return r.Status != report.Failed }))
		}
		if applied.Succeeded() {
			converged, changed = converged+1, changed+uint64(applied.Summary.Changed)
		}
	}
	t.Logf("%d of %d states converged, with %d changes", converged, *seeds, changed)
	if converged < *seeds/2 || changed < converged {
		t.Fatal("too few of the generated states do anything for the test to mean much")
	}
}

func checkRandomState(t *testing.T, seed uint64, dir string, without []report.Resource) *report.Document {
	var state, start string
	fresh := func() {
		testbed.Must(t, os.RemoveAll(dir))
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		g.plant(t, dir)
		state, start = g.state(), testbed.Tree(t, dir+"/w")
		for _, r := range without {
			state = strings.Replace(state, "  "+r.ID+": {", "  "+r.ID+": {when: false, ", 1)
		}
		testbed.Write(t, dir+"/trueup.yaml", state, 0o644)
		testbed.Write(t, dir+"/log", "", 0o644)
	}
	fail := func(format string, args ...any) {
		t.Helper()
		t.Errorf("seed %d: %s\n%s\nstarting from\n%s", seed, strings.ReplaceAll(fmt.Sprintf(format, args...), dir, ""), state, start)
	}
	result := func() string { return testbed.Tree(t, dir+"/w") + testbed.Read(t, dir+"/log") }

	fresh()
	plan := runJSON(t, dir, "plan")
	if result() != start {
		fail("the plan wrote")
	}
	if len(plan.Problems) > 0 {
		return plan // a cycle
	}
	serial, serialTree := runJSON(t, dir, "apply", "--jobs", "1"), result()
	fresh()
	applied := runJSON(t, dir, "apply", "--jobs", "16")
	if a, b := modules.JSON(serial), modules.JSON(applied); result() != serialTree || string(a) != string(b) {
		fail("1 and 16 jobs differ:\n%s\n%s\n%s\n%s", a, b, serialTree, result())
	}
	if strings.Contains(string(modules.JSON(plan))+string(modules.JSON(applied)), privateText) {
		fail("a report shows the private file")
	}
	// The commands change nothing that is managed, so only what follows from a deferral may differ.
	for i, planned := range plan.Resources {
		done := applied.Resources[i]
		if planned.Action == "deferred" {
			break
		}
		planned.Status = map[bool]report.Status{true: report.Changed, false: planned.Status}[planned.Status == report.Pending]
		planned.Provisional = false
		planned.ProvisionalOn = ""
		planned.Recheck = false
		planned.Outputs = done.Outputs
		if a, b := modules.JSON(planned), modules.JSON(done); string(a) != string(b) {
			fail("the plan says\n%s\nand the apply\n%s", a, b)
			break
		}
	}
	if !applied.Succeeded() {
		return applied
	}
	before := result()
	again := runJSON(t, dir, "apply")
	if i := slices.IndexFunc(again.Resources, func(r report.Resource) bool { return r.Status != report.Unchanged }); i >= 0 || result() != before {
		fail("the second apply is not empty: %s\n%s", outcomes(again), modules.JSON(again.Resources[max(i, 0)]))
	}
	return applied
}
