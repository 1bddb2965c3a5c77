package schema

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/source"
)

var debian = map[string]jsontext.Value{
	"arch": []byte(`"amd64"`),
	"os":   []byte(`{"id": "debian", "family": "debian", "version": "8.10", "major": 8, "codename": "jessie"}`),
}

// evaluate gives the text of an expression, or its problem.
func evaluate(t *testing.T, expression string) string {
	t.Helper()
	state := "vars: {family: '${{ facts.os.family }}', by: {Debian: apache2}}\nresources:\n  a:\n    thing:\n      text: |-\n        ${{ " + expression + " }}\n"
	return firstText(load(t, Options{Facts: facts.Given(debian)}, "main.yaml", state))
}

// rendered gives the output of a template, or its problem.
func rendered(t *testing.T, name, template string) string {
	t.Helper()
	state := `{vars: {odd: {"=": ["<<", "1_0", "10.0.0.1", "2001-01-02 03:04:05 -5"]}}, resources: {a: {thing: {template: ` + name + `}}}}`
	return firstText(load(t, Options{Facts: facts.Given(debian)}, "main.yaml", state, name, template))
}

func firstText(doc *Document, problems []source.Problem) string {
	if len(problems) > 0 {
		return problems[0].Message
	}
	var fields map[string]string
	if err := json.Unmarshal(doc.Resources[0].Spec, &fields); err != nil {
		return err.Error()
	}
	return "=" + fields["text"] + fields["content"]
}

func TestComparisonsThatMisleadAreRefused(t *testing.T) {
	for expression, want := range map[string]string{
		`facts.os.version >= "9"`:                 "would not order them as versions",
		`"1.10.0" > "1.9.2"`:                      "would not order them as versions",
		`facts.os.version >= 8.9`:                 "would not order them as versions",
		`facts.os.version == 8.10`:                "put the version in quotes",
		`facts.os.family == "Debian"`:             `facts.os.family is "debian" here, and never "Debian"`,
		`"Debian" != vars.family`:                 `never "Debian"`,
		`facts.arch in ["x86_64", "aarch64"]`:     `never "x86_64"`,
		`vars.by[facts.os.family] ?? "httpd"`:     `never "Debian"`,
		`version("1.0", "=>", "1")`:               "takes an operator",
		`version(facts.os.version, ">=", 8.10)`:   "put the version in quotes",
		`version("sid", ">=", "9")`:               "is not a version",
		`facts.arch in ["x86_64", "amd64"]`:       "=true",
		`facts.os.family == "fedora"`:             "=false",
		`facts.os.version >= 8`:                   "=true",
		`"2024-01-02" < "2024-02-01"`:             "=true",
		`"0.25" < 0.5`:                            "=true",
		`version(facts.os.version, ">", "8.9")`:   "=true",
		`version("v1.2", "==", "1.2.0")`:          "=true",
		`version("9.2p1", ">", "9.2.0")`:          "=true",
		`version("9.2p1", "<", "9.2.1")`:          "=true",
		`version("1.1.1w", ">", "1.1.1a")`:        "=true",
		`version("1.1.1a", ">", "1.1.1")`:         "=true",
		`version("1.30.2+k3s1", ">=", "1.30.2")`:  "=true",
		`version("3.13.0b2", "<", "3.13.0rc1")`:   "=true",
		`version("2.4~beta", "<", "2.4")`:         "=true",
		`version("1:2.0-3", "<", "9")`:            "=true",
		`version("2:1.0", ">", "1:9.0")`:          "=true",
		`version("2.0-rc1", "<", "2.0")`:          "=true",
		`version("5.15.0-91", ">", "5.15.0-100")`: "=false",
	} {
		if got := evaluate(t, expression); !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", expression, got, want)
		}
	}
	if got := rendered(t, "t", `{{ if eq .facts.os.id "Debian" }}x{{ end }}`); !strings.Contains(got, `never "Debian"`) {
		t.Errorf("a template gives %q", got)
	}
}

func TestTheWorkOfAnExpressionIsBounded(t *testing.T) {
	for _, expression := range []string{
		`let l = 1..2000; all(l, all(l, all(l, true)))`,
		`let l = 1..100000; all(l, !(0 in l))`,
		`len(uniq(1..100000))`,
		`len(reduce(1..100, toBase64(#acc), "seed"))`,
		`len(toJSON(reduce(1..60, [#acc, #acc], 1)))`,
		`let s = repeat("x", 900000); len(map(1..10000, s + "y"))`,
	} {
		if got := evaluate(t, expression); !strings.Contains(got, "which is the limit") {
			t.Errorf("%s gives %.80q", expression, got)
		}
	}
}

func TestTheWorkOfATemplateIsBounded(t *testing.T) {
	grow := func(step string) string { return `{{ $s := "x\n" }}{{ range 200 }}{{ $s = ` + step + ` }}{{ end }}` }
	var calls strings.Builder
	for i := range 40 {
		fmt.Fprintf(&calls, `{{ define "t%d" }}{{ template "t%d" }}{{ template "t%[2]d" }}{{ end }}`, i, i+1)
	}
	for _, template := range []string{
		grow(`printf "%[1]s%[1]s%[1]s%[1]s" $s`),
		grow(`print $s $s`),
		grow(`replace "x" $s (print $s $s)`),
		grow(`join $s (list $s $s)`),
		grow(`b64enc $s`),
		`{{ $l := list 1 }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}{{ print $l }}`,
		calls.String() + `{{ define "t40" }}{{ end }}{{ template "t0" }}`,
	} {
		if got := rendered(t, "t", template); !strings.Contains(got, "which is the limit") {
			t.Errorf("%.80s gives %.80q", template, got)
		}
	}
}

func TestToYAMLReadsBackInYAML11(t *testing.T) {
	const want = `="=":
  - "<<"
  - "1_0"
  - 10.0.0.1
  - "2001-01-02 03:04:05 -5"`
	if got := rendered(t, "t", `{{ toYaml .vars.odd }}`); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestUnsafeKeepsText(t *testing.T) {
	doc, problems := load(t, Options{VarFiles: []string{"v.yaml"}},
		"main.yaml", `resources: {a: {thing: {list: "${{ vars.l }}", text: !unsafe "${{ x }}"}}}`,
		"v.yaml", `l: !unsafe ["{{ a }}", "{% b %}", 3]`)
	const want = "a {'list':['{{ a }}','{% b %}','3'],'text':'${{ x }}'}"
	if got := summary(t, doc, problems); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAQuestionMarkBetweenBracesIsPointedAt(t *testing.T) {
	_, problems := load(t, Options{}, "main.yaml", "resources:\n  a: {thing: {text: http://x/?a=b, name: n}}\n")
	requireProblem(t, "a URL", problems, `2:30: invalid YAML: a ? ends a value between braces or brackets, so this value needs quotes: write "http://x/?a=b"`)
}
