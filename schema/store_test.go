package schema

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/schema/source"
)

var storeCatalog = Catalog{Kinds: map[string]func() jsontext.Value{"thing": func() jsontext.Value {
	return []byte(`{"type": "object", "additionalProperties": false, "properties": {
		"text": {"type": "string"}, "count": {"type": "integer", "minimum": 0}, "path": {"type": "string", "format": "path"},
		"run": {"type": "string", "format": "shell"}}}`)
}}}

// storedState is a state that is large enough to be stored.
type storedState struct {
	t     *testing.T
	dir   string
	store *source.Store
}

func newStoredState(t *testing.T) storedState {
	return storedState{t: t, dir: t.TempDir(), store: &source.Store{Dir: t.TempDir()}}
}

func (s storedState) write(name, text string) {
	path := filepath.Join(s.dir, name)
	if err := errors.Join(os.WriteFile(path, []byte(text), 0o644), os.Chmod(path, 0o644)); err != nil {
		s.t.Fatal(err)
	}
}

func (s storedState) declare(lines ...string) {
	s.write("main.yaml", "# "+strings.Repeat("-", 32<<10)+"\n"+strings.Join(lines, "\n")+"\n")
}

// load describes all that a load gives, and counts the specs that it has not had to work out.
func (s storedState) load(options Options) (description string, spared int) {
	options.Paths = []string{filepath.Join(s.dir, "main.yaml")}
	options.Catalog = storeCatalog
	l := newLoader(options)
	l.declareAll()
	for _, r := range l.doc.Resources {
		if r.isEvaluated() {
			spared++
		}
	}
	doc, problems := Load(options)
	var out strings.Builder
	for _, problem := range problems.Sorted() {
		fmt.Fprintln(&out, problem.Error())
	}
	for _, r := range doc.Resources {
		fmt.Fprintln(&out, r.ID, r.Position(), r.Problem("text", ""), string(r.Spec), r.Inputs, r.Tags, r.Broken, r.Late)
		for _, edge := range r.Edges {
			fmt.Fprintln(&out, edge.After.ID, edge.Problem(""))
		}
	}
	return out.String(), spared
}

func (s storedState) kept() string {
	paths, _ := filepath.Glob(s.store.Dir + "/*")
	var all []byte
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		all = append(all, data...)
	}
	return string(all)
}

// entryForms are ways to write a resource, in which ID stands for its id.
var entryForms = []string{
	"  ID: {thing: {text: one}}",
	"  ID:\n    thing:\n      text: |+\n        kept\n\n        # no comment\n\n",
	"  ID:\n    thing:\n      text: plain\n        and folded\n# a comment\n      count: 3",
	"  ID:\n    thing: {path: beside}\n    tags: [a, b]\n    requires: r0",
	"  ID: {thing: {path: ~/mine}}",
	"  ID: {thing: {run: ./script}}",
	"  ID:\n    thing:\n      text: ${{ vars.v }}",
	"  ID:\n    when: ${{ vars.v == 1 }}\n    thing: {text: maybe}",
	"  ID:\n    for_each: [x, y]\n    thing: {text: same}",
	"  ID: {thing: &shared {text: ID}}",
	"  ID: {thing: *shared}",
	"  ID: {thing: {text: !!str 010}}",
	"  ID: {thing: {text: \"goes\n  on: {thing: {text: one}}\n  here\"}}",
	"  ID: {thing: {text: \"a\u2028b\"}}",
	"  ID:\r\n    thing: {text: dos}\r",
}

// slips are lines that change what the lines around them mean.
var slips = []string{
	"  open: {thing: {text: '", "  '}}", "    tags: late", "      count: -1", "---", "resources:", "x-other:", "x-text: |",
	"  <<: {r1: {thing: {text: merged}}}", "  r1: {thing: {text: one}}", " odd: 1", "  trueup-stored-entries: []", "--- !unsafe",
}

func TestAStoredLoadEqualsAFreshOne(t *testing.T) {
	spared := 0
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := newStoredState(t)
		shared := NewCache()
		ids := 0
		newEntry := func() string {
			ids++
			return strings.ReplaceAll(entryForms[random.IntN(len(entryForms))], "ID", fmt.Sprint("r", ids))
		}
		lines := []string{"vars: {v: 1}", "resources:", "  r0: {thing: &shared {text: first}}"}
		for range 12 {
			lines = append(lines, newEntry())
		}
		for round := range 10 {
			written := lines
			at := 3 + random.IntN(len(lines)-3)
			switch random.IntN(7) {
			case 0:
				lines = slices.Insert(lines, at, newEntry())
				written = lines
			case 1:
				lines[at] = newEntry()
			case 2:
				t.Setenv("HOME", fmt.Sprint("/home/", round))
				s.write("script", "")
			case 3, 4:
				written = slices.Insert(slices.Clone(lines), at, slips[random.IntN(len(slips))])
				written = slices.Insert(written, 2+random.IntN(len(written)-1), slips[random.IntN(len(slips))])
			}
			s.declare(written...)
			vars := []string{fmt.Sprint("v=", random.IntN(2))}
			fresh, _ := s.load(Options{Vars: vars})
			for _, options := range []Options{{Vars: vars, Store: s.store}, {Vars: vars, Cache: shared}} {
				got, count := s.load(options)
				spared += count
				expect(t, fmt.Sprintf("seed %d, round %d:\n%s", seed, round, strings.Join(written, "\n")), got, fresh)
			}
		}
	}
	if spared < 500 {
		t.Errorf("only %d specs were spared, so the store is hardly tested", spared)
	}
}

func TestAnEditLeavesTheOtherEntriesStored(t *testing.T) {
	s := newStoredState(t)
	spared := func(text string) string {
		s.declare("resources:", "  a: {thing: {text: "+text+"}}", "  b: {thing: {text: b}}", "  c: {thing: {text: c}}", "  last: {thing: {}}")
		_, count := s.load(Options{Store: s.store})
		return fmt.Sprint(count)
	}
	expect(t, "at first", spared("old"), "0")
	expect(t, "again", spared("old"), "3")
	expect(t, "after an edit", spared("new"), "2")
	if strings.Contains(s.kept(), "old") {
		t.Error("the store still has what the file no longer has")
	}

	paths, _ := filepath.Glob(s.store.Dir + "/*")
	whole := s.kept()
	for _, damaged := range []string{"", whole[:len(whole)/2], strings.Replace(whole, "new", "wen", 1)} {
		if err := os.WriteFile(paths[0], []byte(damaged), 0o600); err != nil {
			t.Fatal(err)
		}
		expect(t, "with a damaged store", spared("new"), "0")
	}
}

func TestNoSecretIsStored(t *testing.T) {
	s := newStoredState(t)
	t.Setenv("HIDDEN", "MARKER")
	s.declare("vars: {v: MARKER}", "resources:",
		"  a: {thing: {text: MARKER}, sensitive: true}",
		"  b: {thing: {text: Password=MARKER}}",
		`  c: {thing: {text: "${{ env.HIDDEN }} ${{ vars.v }}"}}`,
		"  d: {thing: {text: public}}",
		"  last: {thing: {}}")
	s.load(Options{Store: s.store})
	if strings.Contains(s.kept(), "MARKER") || !strings.Contains(s.kept(), "public") {
		t.Errorf("the store holds %q", s.kept())
	}

	s.store.Dir = t.TempDir()
	if err := os.Chmod(s.dir+"/main.yaml", 0o640); err != nil {
		t.Fatal(err)
	}
	s.load(Options{Store: s.store})
	expect(t, "what is stored of a file that others cannot read", s.kept(), "")
}
