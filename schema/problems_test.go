package schema

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/schema/source"
)

func requireProblem(t *testing.T, name string, problems []source.Problem, want string) {
	t.Helper()
	if !slices.ContainsFunc(problems, func(p source.Problem) bool { return strings.Contains(p.Error(), want) }) {
		t.Errorf("%.200s\n got: %.500v\nwant: %s", name, problems, want)
	}
}

func TestProblemsNameTheirPlaceAndCause(t *testing.T) {
	const secret = "secrets: {s: {env: S}}\n"
	for _, c := range [][2]string{
		{"resource: {}", `1:1: unknown key "resource" (did you mean "resources"?)`},
		{"- a", "1:1: a state file must be a mapping"},
		{"version: 2", "1:10: this trueup reads version 1"},
		{"vars: {a: 1}\nvars: {}", `2:1: duplicate key "vars"; the first is at main.yaml:1:1`},
		{"resources: {a: {thing: {}}}\n---\nresources: {a: {thing: {}}}", `3:13: duplicate id "a"; the first is at main.yaml:1:13`},
		{"resources:\n  a:\n    thing:\n    text: x", `4:5: a: "text" is a field of thing; indent it under that`},
		{"resources:\n  a: {thing: {}, require: b}", `2:18: a: unknown key "require" (did you mean "requires"?)`},
		{"resources:\n  a: {}", "2:3: a: a resource needs a kind"},
		{"resources:\n  a: {thing: {count: -1}}", "2:22: thing.count: must be >= 0"},
		{"resources:\n  a: {thing: {flag: maybe}}", `2:21: thing.flag: expected true or false`},
		{"resources:\n  a: {thing: {text: [a]}}", `2:21: thing.text: expected text, not a list`},
		{"resources:\n  a: {thing: {content: a, template: b}}", "give only one of content, template"},
		{"resources:\n  a: {thing: {path: ''}}", "the path is empty"},
		{"resources:\n  a: {thing: {via: c}}", `no connection is named "c"`},
		{"resources:\n  a: {thing: {}, timeout: 30}", `2:27: timeout: "30" is not a duration`},
		{"resources:\n  a: {thing: {}, when: vars.x}", "an expression is written ${{ vars.x }}"},
		{"resources:\n  a: {thing: {}, for_each: [x, x]}", `for_each gives the key "x" twice`},
		{"resources:\n  a: {thing: {}, for_each: [{n: 1}]}", "key: ${{ each.value.name }}"},
		{"resources:\n  a:\n    thing: {name: ${{ x }}}\n  b: {}", `3:19: invalid YAML: this value needs quotes: write "${{ x }}"`},
		{"resources:\n  a:\n    thing: {}\n    requires: [w[a]]", `4:16: invalid YAML: this value needs quotes: write "w[a]"`},
		{"resources:\n  a:\n    thing:\n      text: a: b", `4:13: invalid YAML: this value needs quotes: write "a: b"`},
		{"resources:\n  a:\n\tthing: {}", "3:1: invalid YAML: a tab cannot indent"},
		{"resources:\n  a:\n    thing:\n      text: x\n     name: y\n  b: {}\n  c: {}\n", "main.yaml:5:6: invalid YAML"},
		{"resources:\n  a:\n    thing:\n      text: {{ x }}", "4:13: an expression is written ${{"},
		{"resources:\n  a:\n    thing:\n      text: *.conf", "main.yaml:4:"},
		{"resources:\n  a: {thing: {text: *nope}}", "2:21: no anchor &nope"},
		{"resources:\n  a: {thing: {text: !other x}}", "the YAML tag !other is not supported"},
		{"resources:\n  a:\n    thing:\n      run: ! test -e x", `4:12: YAML drops a leading !, so this value needs quotes: write "! test -e x"`},
		{"resources:\n  a:\n    thing:\n      text: \"^a\\s\"", `4:13: invalid YAML: in double quotes a backslash starts an escape: write '^a\s'`},
		{"vars:\n  a:\u00a01\n  b: 2\n", "2:5: invalid YAML: this is a non-breaking space"},
		{"```yaml\nvars: {}\n```", "1:1: invalid YAML: this line is a Markdown fence"},
		{"resources:\n  a:\n    thing:\n      text: |\n        ${{ vars.a }}\n        x ${{ vars.b }}", "6:15: in ${{ vars.b }}"},
		{"resources: {a: {thing: {template: loop}}}", "its loops run more than"},
		{"include: {path: role, as: r, vars: {prot: 1}}", `the variable "prot" (did you mean "port"?)`},
		{"vars: {a: caf\xe9}", "1:14: this byte is not UTF-8"},
		{"vars: {port: 1}\nresources: {a: {thing: {text: '${{ vars.prot }}'}}}", `2:31: in ${{ vars.prot }}: vars.prot is not defined (did you mean "port"?)`},
		{"vars: {port: 1}\nresources: {a: {thing: {text: '${{ port }}'}}}", "did you mean vars.port?"},
		{"vars: {a: '${{ vars.b }}', b: '${{ vars.a }}'}\nresources: {a: {thing: {text: '${{ vars.a }}'}}}", "vars.a is defined in terms of itself"},
		{"resources: {a: {thing: {text: 'x ${{ [1] }}'}}}", "is a list, which has no text"},
		{"resources: {a: {thing: {text: '${{ 1 '}}}", "has no closing }}"},
		{"resources: {a: {thing: {text: '${{ uper(1) }}'}}}", `did you mean "upper"?`},
		{"resources: {a-b: {thing: {}}, c: {thing: {text: '${{ resources.a-b.id }}'}}}", `did you mean resources["a-b"]?`},
		{"resources: {a: {thing: {}}, c: {thing: {text: '${{ resources.a.idd }}'}}}", `did you mean "id"?`},
		{"resources: {a: {thing: {template: t}}}", "t:1:8: .vars.nope is not defined"},
		{"resources: {a: {thing: {run: 'echo ${{ 1 }}'}}}", "an expression in a shell string"},
		{secret + "resources: {a: {thing: {run: 'echo ${{ secrets.s }}'}}}", "an expression in a shell string could run as code; use the environment"},
		{secret + "resources: {'${{ secrets.s }}': {thing: {}}}", "a secret cannot be used in an id"},
		{secret + "resources: {a: {thing: {}, for_each: ['${{ secrets.s }}']}}", "a secret cannot be used in for_each"},
		{secret + "resources: {a: {thing: {map: {'${{ secrets.s }}': x}}}}", "a secret cannot be used in an id or a key"},
		{secret + "resources: {a: {thing: {name: '${{ secrets.s }}'}}}", "a secret cannot name an object"},
		{"secrets: {s: hunter2}", "the secret s needs one source"},
		{"include: nope.yaml", `1:10: no file matches "nope.yaml"`},
		{"include: {path: main.yaml, as: x}", "main.yaml includes itself"},
	} {
		_, problems := load(t, Options{}, "main.yaml", c[0], "t", "{{ .vars.nope }}", "loop", "{{ range 100000000000 }}{{ end }}", "role", "vars: {port: 80}")
		requireProblem(t, c[0], problems, c[1])
	}
}

func TestLimits(t *testing.T) {
	doubling := func(first, next string) string {
		text := first + "\n"
		for i := range 60 {
			text += fmt.Sprintf(next+"\n", i+1, i)
		}
		return text
	}
	const use = "resources: {a: {thing: {any: '${{ vars.v60 }}'}}}"
	for name, c := range map[string][2]string{
		"size":       {"#" + strings.Repeat(" ", source.MaxBytes), "larger than 64 MiB"},
		"resources":  {"resources:\n" + strings.Repeat("  a: {}\n", source.MaxResources+1), "more than 200,000 resources"},
		"members":    {"resources: {a: {thing: {}, for_each: '${{ 0..200000 }}'}}", "more than 200,000 resources"},
		"nesting":    {"x-a: " + strings.Repeat("[", 101) + strings.Repeat("]", 101), "more than 100 levels"},
		"deeper":     {"x-a: " + strings.Repeat("[", 100_000), "more than 100 levels"},
		"aliases":    {doubling("x-0: &a0 [x]", "x-%d: &a%[1]d [*a%d, *a%[2]d]"), "which is the limit"},
		"merges":     {doubling("x-0: &a0 {x: y}", "x-%d: &a%[1]d {<<: [*a%d, *a%[2]d]}"), "which is the limit"},
		"self alias": {"x-a: &a [*a]", "refers to the value that holds it"},
		"text":       {doubling("vars:\n  v0: x", "  v%d: ${{ vars.v%d }}${{ vars.v%[2]d }}") + use, "which is the limit"},
		"sum":        {doubling("vars:\n  v0: x", "  v%d: ${{ vars.v%d + vars.v%[2]d }}") + use, "which is the limit"},
		"lists":      {doubling("vars:\n  v0: x", "  v%d: ['${{ vars.v%d }}', '${{ vars.v%[2]d }}']") + use, "which is the limit"},
		"self map":   {"vars: {v60: {a: '${{ vars.v60 }}'}}\n" + use, "more than 100 levels"},
	} {
		_, problems := load(t, Options{}, "main.yaml", c[0])
		requireProblem(t, name, problems, c[1])
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("vars: {a: [1, {b: 0644}], m: &m {x: '${{ vars.a[0] + 1 }}'}}\nsecrets: {s: {env: S}}\nconnections: {c: {default: yes, server: {token: x}}}\n" +
		"resources:\n  r:\n    for_each: ${{ vars.m }}\n    when: ${{ each.key in vars.m }}\n    retry: {attempts: 2}\n    thing: {map: {<<: *m}, any: '${{ secrets.s }}'}\n" +
		"  q: {watch: [{id: r, action: x}], tags: a, thing: {text: \"${{ resources['r[x]']?.id ?? 1 }}\", list: \"${{ map(filter(vars.a, # == 1), string(#)) }}\"}}\n")
	f.Add(`{"resources": {"a": {"thing": {"text": "\ud83d\ude00", "count": 1e3, "mode": 644}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include") || strings.Contains(text, "readFile") || strings.Contains(text, "template") {
			t.Skip("it would read this machine's files")
		}
		doc, problems := Load(Options{Paths: []string{"-"}, Stdin: strings.NewReader(text), StdinName: "in", Catalog: testCatalog})
		for _, p := range problems.Sorted() {
			if p.File != "in" || p.Line < 1 || p.Column < 1 {
				t.Fatalf("the problem %+v has no position", p)
			}
		}
		for _, r := range doc.Resources {
			if problems.Len() > 0 {
				break
			}
			if !r.Spec.IsValid() {
				t.Fatalf("the spec of %s is %q", r.ID, r.Spec)
			}
			if r.Late {
				_, _ = doc.Resolve(r, &fakeInputs{doc: doc}) // it may fail, and must not panic
			}
		}
	})
}
