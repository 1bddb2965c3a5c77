package schema

import (
	"encoding/json/jsontext"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/schema/facts"
)

// jinjaCase is a template, and what Ansible makes of it.
type jinjaCase struct{ template, want string }

const fails = "(fails)"

// jinjaCases also gives a copy of the folder that holds their variables and files.
func jinjaCases(t *testing.T) (cases []jinjaCase, dir string) {
	dir = t.TempDir()
	testbed.Must(t, os.CopyFS(dir, os.DirFS("testdata/jinja")))
	for line := range strings.Lines(testbed.Read(t, dir+"/cases.txt")) {
		line = strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "⏎", "\n")
		template, want, isCase := strings.Cut(line, " ⟶ ")
		if isCase {
			cases = append(cases, jinjaCase{template: template, want: want})
		}
	}
	return cases, dir
}

// renderedIn gives "=" and the text of a template, or its problem.
func renderedIn(t *testing.T, dir, template string) string {
	testbed.Write(t, dir+"/main.yaml", `resources: {a: {thing: {template: case.j2}}}`, 0o644)
	testbed.Write(t, dir+"/case.j2", template, 0o644)
	doc, problems := Load(Options{Paths: []string{dir + "/main.yaml"}, VarFiles: []string{filepath.Join(dir, "vars.yaml")}, Catalog: testCatalog})
	return firstText(doc, problems.Sorted())
}

func TestJinjaGivesWhatAnsibleGives(t *testing.T) {
	cases, dir := jinjaCases(t)
	for _, c := range cases {
		got := renderedIn(t, dir, c.template)
		failsWithItsLine := c.want == fails && strings.Contains(got, "case.j2:1: ")
		if got != "="+c.want && !failsWithItsLine {
			t.Errorf("%s\n got: %q\nwant: %q", c.template, got, "="+c.want)
		}
	}
}

func TestJinjaRefusesByName(t *testing.T) {
	_, dir := jinjaCases(t)
	for template, want := range map[string]string{
		"a\n{{ 1 | json_query }}":               "case.j2:2: json_query: this filter is not supported",
		"{{ lookup('pipe', 'id') }}":            "pipe",
		"{{ 9 | random }}":                      "from run to run",
		"{{ now() }}":                           "from run to run",
		"{{ ansible_date_time.date | d('x') }}": "ansible_date_time",
		"{{ ansible_lvm | d('x') }}":            "the fact ansible_lvm is not supported",
		"{{ ansible_env.PATH | d('x') }}":       "ansible_env.PATH is not supported",
		"{{ .facts.arch }}":                     "this is Go's syntax",
		"{{ wrods }}":                           `wrods is not defined (did you mean "words"?)`,

		"{{ 'a' * 10 ** 12 }}":                            "limit",
		"{% for a in range(10 ** 9) %}{% endfor %}":       "limit",
		"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}": "deep",
		"{% include 'case.j2' %}":                         "deep",
		"{% set l = [] %}{{ l.append(l) }}{{ l }}":        "deep",
	} {
		if got := renderedIn(t, dir, template); !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", template, got, want)
		}
	}
}

func TestJinjaHasOurNamesAndFunctions(t *testing.T) {
	const template = `{{ ansible_os_family }} {{ ansible_facts.distribution_major_version }} {{ facts.arch }} {{ inventory_hostname }} ` +
		`{{ version('1.10', '>', '1.9') }} {{ exists('t.j2') }} {{ glob('*.j2') }}`
	expect(t, "the text", rendered(t, "t.j2", template), "=Debian 8 amd64 localhost True True ['t.j2']")
}

func TestOnlyTheFactsThatAreUsedAreGathered(t *testing.T) {
	var asked []string
	noting := func(name string) (jsontext.Value, error) {
		asked = append(asked, name)
		return facts.Given(debian)(name)
	}
	const state = `resources: {a: {thing: {template: t.j2}}, b: {thing: {text: "${{ facts.arch }}"}}}`
	_, problems := load(t, Options{Facts: noting}, "main.yaml", state, "t.j2", "{{ ansible_facts['distribution'] }}{{ ansible_fqdn if false }}")
	testbed.Equal(t, "the problems", len(problems), 0)
	testbed.Same(t, "the facts", asked, "os", "arch")
}

// FuzzJinja requires that no template makes the parser or the rendering crash, or run without end.
func FuzzJinja(f *testing.F) {
	for line := range strings.Lines(testbed.Read(f, "testdata/jinja/cases.txt")) {
		template, _, _ := strings.Cut(strings.ReplaceAll(line, "⏎", "\n"), " ⟶ ")
		f.Add(template)
	}
	dir := f.TempDir()
	testbed.Must(f, os.CopyFS(dir, os.DirFS("testdata/jinja")))
	f.Fuzz(func(t *testing.T, template string) {
		readsThisMachine := strings.Contains(template, "ansible_") || strings.Contains(template, "facts")
		if !readsThisMachine {
			renderedIn(t, dir, template)
		}
	})
}
