package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// TestRealManualTutorial goes on from where this stops.
func TestTheTutorialUpToItsFirstServer(t *testing.T) {
	r := newReader(t)
	for _, example := range testbed.Examples(t, "docs/tutorial.md") {
		if strings.Contains(example.Text, "$ trueup test") {
			break
		}
		r.follow(example)
	}
	requireText(t, r.dir+"/www/index.html", "Welcome to example.net\n")
}

func TestThePageOnUndo(t *testing.T) {
	r := newReader(t)
	r.followPage(testbed.Manual(t, "docs/undo.md"))
	requireText(t, r.dir+"/motd", "Written by hand\n")
}

func TestThePageOnPruning(t *testing.T) {
	newReader(t).followPage(testbed.Manual(t, "docs/prune.md"))
}

func TestThePageOnConcepts(t *testing.T) {
	newReader(t).followPage(testbed.Manual(t, "docs/concepts.md"))
}

func TestThePageOnOrder(t *testing.T) {
	newReader(t).followPage(testbed.Manual(t, "docs/order.md"))
}

func TestThePageOnRunning(t *testing.T) {
	r := newReader(t)
	r.followPage(testbed.Manual(t, "docs/running.md"))
	requireText(t, r.dir+"/hello/count.txt", "3 hello/message.txt\n")
}

func TestThePageOnVariables(t *testing.T) {
	newReader(t).followPage(testbed.Manual(t, "docs/variables.md"))
}

func TestThePageOnTemplates(t *testing.T) {
	newReader(t).followPage(testbed.Manual(t, "docs/templates.md"))
}

// reader does what a page says, in ~/tutorial of a home of its own, which the pages call /home/ada.
type reader struct {
	t         *testing.T
	home, dir string
	env       []string
}

func newReader(t *testing.T, env ...string) *reader {
	home := testbed.Sure(filepath.EvalSymlinks(t.TempDir()))
	r := &reader{t: t, home: home, dir: home + "/tutorial"}
	r.env = append(env, "HOME="+home, "TRUEUP_STATE_DIR="+home+"/state", "TRUEUP_CACHE_DIR="+home+"/cache")
	testbed.Must(t, os.Mkdir(r.dir, 0o755))
	return r
}

func (r *reader) followPage(page *testbed.Page) {
	r.t.Helper()
	for _, example := range page.TakeAll() {
		r.follow(example)
	}
}

// follow saves a file, runs a script, or types the commands of a console and requires the output that it shows.
func (r *reader) follow(example testbed.Example) {
	r.t.Helper()
	switch {
	case example.File != "":
		// A reader copies the comment too, and it counts in the line numbers.
		testbed.Write(r.t, filepath.Join(r.dir, example.File), "# "+example.File+"\n"+example.Text, 0o644)
	case example.Language == "sh":
		r.run(example.Text, true)
	case example.Language == "console":
		for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(example.Text, -1)[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			printed := r.run(command, !strings.Contains(shown, "Nothing was touched."))
			if !outputPattern(shown).MatchString(printed) {
				r.t.Errorf("$ %s\nprints\n%s\nbut the page shows\n%s", command, printed, shown)
			}
		}
	default:
		r.t.Fatalf("a reader cannot tell what to do with this example:\n%s", example.Text)
	}
}

// run gives all that a script prints, without the spaces that end a line.
func (r *reader) run(script string, succeeds bool) string {
	r.t.Helper()
	cmd := testbed.Command(r.t.Context(), "sh", "-ec", "umask 022\n"+script)
	cmd.Dir = r.dir
	cmd.Env = append(cmd.Env, r.env...)
	out, err := cmd.CombinedOutput()
	if (err == nil) != succeeds {
		r.t.Fatalf("$ %s\nends with %v:\n%s", script, err, out)
	}
	trimmed := regexp.MustCompile(`(?m) +$`).ReplaceAllString(string(out), "")
	return strings.ReplaceAll(trimmed, r.home, "/home/ada")
}

// varying matches what differs from run to run: a duration, a date, a rollout's id, a test's instance and a timer's offset.
var varying = regexp.MustCompile(` in \d[\d.ms]*s\b|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|Rollout: \S+|trueup-test-\w{12}|\(\*:\d\d/\d+:\d\d\)`)

// outputPattern matches the output that a page shows. A line that is only … stands for any lines.
func outputPattern(shown string) *regexp.Regexp {
	parts := varying.Split(shown, -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	pattern := strings.Join(parts, "(?:"+varying.String()+")")
	pattern = regexp.MustCompile(`(?m)^ *…\n`).ReplaceAllLiteralString(pattern, `(?:.*\n)*`)
	return regexp.MustCompile("^" + pattern + "$")
}
