package schema

import (
	"encoding/json/jsontext"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
	"golang.org/x/text/encoding/unicode"
)

var testCatalog = Catalog{
	Kinds: map[string]func() jsontext.Value{"thing": func() jsontext.Value {
		return []byte(`{"type": "object", "additionalProperties": false, "x-connection": "server", "x-outputs": {"id": "An id."},
			"x-exclusive": [["content", "template"]],
			"properties": {
				"name": {"type": "string", "x-identity": true}, "text": {"type": "string"}, "flag": {"type": "boolean"},
				"count": {"type": "integer", "minimum": 0}, "mode": {"type": "string", "format": "mode"},
				"path": {"type": "string", "format": "path"}, "list": {"type": "array", "items": {"type": "string"}},
				"map": {"type": "object", "additionalProperties": {"type": ["string", "null"]}}, "any": {},
				"run": {"type": ["array", "string"], "format": "shell", "items": {"type": "string"}},
				"content": {"type": "string"}, "template": {"type": "string", "format": "template"}, "vars": {"type": "object"},
				"via": {"type": "string", "format": "connection"}}}`)
	}},
	Connections: map[string]func() jsontext.Value{"server": func() jsontext.Value {
		return []byte(`{"type": "object", "properties": {"token": {"type": "string"}}}`)
	}},
}

// load loads main.yaml from files that are given as name, text, name, text.
func load(t *testing.T, options Options, files ...string) (*Document, []source.Problem) {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	t.Setenv("HOME", "/home/me")
	options.Paths, options.Catalog = []string{"main.yaml"}, testCatalog
	doc, problems := Load(options)
	return doc, problems.Sorted()
}

// summary gives each resource as ID SPEC <PREREQUISITE..., with its folder as "." and ' for ".
func summary(t *testing.T, doc *Document, problems []source.Problem) string {
	t.Helper()
	if len(problems) > 0 {
		t.Errorf("unexpected problems: %+v", problems)
	}
	dir, _ := os.Getwd()
	var lines []string
	for _, r := range doc.Resources {
		line := r.ID + " " + strings.NewReplacer(dir, ".", `"`, "'").Replace(string(r.Spec))
		for _, edge := range r.Edges {
			line += " <" + edge.After.ID
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s\n got: %s\nwant: %s", what, got, want)
	}
}

func TestTextKeepsItsCharacters(t *testing.T) {
	for _, typed := range []string{"1.10", "0644", "yes", "No", "True", "2026-01-01", "1e3", "0x1F", "1_000", "+1", "12345678901234567890123", "1.0", "08", "-0", ".5", "22:22"} {
		doc, problems := load(t, Options{}, "t", "{{ .vars.v }} {{ index .vars.l 0 }}", "main.yaml", fmt.Sprintf(`
vars:
  v: %s
  l: ["${{ vars.v }}"]
resources:
  r: {thing: {name: %[1]s, text: "${{ vars.v }}", list: ["<${{ vars.l[0] }}>", "${{ join(vars.l) + 'x' }}"], template: t}}`, typed))
		expect(t, typed, summary(t, doc, problems), strings.ReplaceAll("r {'content':'V V','list':['<V>','Vx'],'name':'V','text':'V'}", "V", typed))
	}
}

func TestFieldsFollowTheSchema(t *testing.T) {
	for fields, want := range map[string]string{
		`flag: no`: `{'flag':false}`, `flag: "ON"`: `{'flag':true}`, `flag: "${{ vars.no }}"`: `{'flag':false}`,
		`mode: 644`: `{'mode':'0644'}`, `mode: 0o644`: `{'mode':'0644'}`, `mode: "2755"`: `{'mode':'2755'}`, `mode: "${{ vars.mode }}"`: `{'mode':'0640'}`,
		`count: "7"`: `{'count':7}`, `count: 010`: `{'count':10}`, `count: "${{ 8 / 2 }}"`: `{'count':4}`,
		`path: a/../b`: `{'path':'./b'}`, `path: ~/x`: `{'path':'/home/me/x'}`, `path: ~`: `{'path':'/home/me'}`,
		`text: "${{ nil }}"`: `{}`, `text: null`: `{}`, `map: {a: null, b: "${{ nil }}", c: 2}`: `{'map':{'a':null,'c':'2'}}`,
		`list: one`: `{'list':['one']}`, `list: [a, "${{ nil }}"]`: `{'list':['a']}`, `list: "${{ split('a b', ' ') }}"`: `{'list':['a','b']}`,
		`any: [1.10, True, yes, 0644]`: `{'any':[1.10,true,'yes','0644']}`, `text: "$${{ x }} $$ }}"`: `{'text':'${{ x }} $$ }}'}`,
		`run: "${{ ['a', 1] }}"`: `{'run':['a','1']}`, `text: "${{ vars.literal }}"`: `{'text':'${{ 1 }}'}`,
	} {
		doc, problems := load(t, Options{}, "main.yaml", "vars: {no: no, mode: 0640, literal: '$${{ 1 }}'}\nresources: {r: {thing: {"+fields+"}}}")
		expect(t, fields, summary(t, doc, problems), "r "+want)
	}
}

func TestExpressions(t *testing.T) {
	for source, want := range map[string]string{
		`vars.n + 1`: "9", `vars.half + vars.half`: "1", `vars.half * 4`: "2", `'v' + vars.n`: "v8", `-vars.half`: "-0.5",
		`vars.off ? 1 : 2`: "2", `!vars.off`: "true", `vars.off || vars.n > 7`: "true", `vars.off == false`: "true", `vars.off == 'off'`: "true",
		`vars.n == '8'`: "true", `vars.half == 0.5`: "true", `vars.half == '0.5'`: "false", `vars.nope ?? 'd'`: "d", `vars.m?.x?.y ?? 'd'`: "d",
		`'z' in vars.m`: "true", `'q' in vars`: "false", `1 in vars.nope`: "false", `80 in ['80']`: "true", `len(vars.m)`: "3",
		`join(keys(vars.m), ',')`: "z,a,sum", `vars.m.sum`: "3", `vars.users[-1].name`: "b", `{a: {b: '}}'}}.a.b`: "}}",
		`join(map(filter(vars.users, #.on), upper(#.name)))`: "A", `split(vars.half, '.')[1]`: "50", `sum([vars.half, 1])`: "1.5",
		`let x = vars.n; x * x`: "64", `readFile('data') | trim()`: "${{ 1 }}", `env.HOME`: "/home/me", `facts.cpus > 0`: "true",
		`join(sort(values(vars.m)))`: "123", `fromJSON(toJSON(vars.m)).a`: "2", `vars.half[0:2]`: "0.", `merge(vars.m, {a: 5}).a`: "5",
	} {
		doc, problems := load(t, Options{}, "data", "${{ 1 }}\n", "main.yaml", `
vars:
  n: 8
  half: 0.50
  off: off
  m: {z: 1, a: 2, sum: "${{ vars.m.z + vars.m.a }}"}
  users: [{name: a, on: yes}, {name: b, on: no}]
resources:
  r:
    thing:
      text: "${{ `+source+` }}"`)
		expect(t, source, summary(t, doc, problems), "r {'text':'"+want+"'}")
	}
}

func TestTemplates(t *testing.T) {
	for source, want := range map[string]string{
		`{{ if .vars.off }}a{{ else }}b{{ end }}`: "b", `{{ if and .vars.off true }}a{{ end }}{{ if not .vars.off }}b{{ end }}`: "b",
		`{{ .vars.nope | default "d" }}{{ default 1 .vars.off }}`: "dno", `{{ hasKey .vars "m" }} {{ get .vars.m "q" | default 0 }}`: "true 0",
		`{{ range $k, $v := .vars.m }}{{ $k }}{{ $v }}{{ $.vars.extra }}{{ end }}`: "a11.10b0021.10", `{{ with .vars.m }}{{ .a }}{{ end }}`: "1",
		`{{ toJson .vars.m }}`: `{\'a\':1,\'b\':\'002\'}`, `{{ toYaml .vars.m | indent 1 }}`: ` a: 1\n b: 002`, `{{ eq .vars.m.a "1" }}`: "true",
		`{{ printf "%03d %s" .vars.m.a .vars.extra }}`: "001 1.10", `{{ add .vars.m.b 1 }} {{ bool .vars.off }}`: "3 false", `${{ "x" }}`: "$x",
	} {
		doc, problems := load(t, Options{}, "t", source, "main.yaml", "vars: {off: no, m: {b: 002, a: 1}}\nresources: {r: {thing: {template: t, vars: {extra: 1.10}}}}")
		expect(t, source, summary(t, doc, problems), "r {'content':'"+want+"'}")
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "resources:\n  r:\n    thing:\n      text: |\n        é😀/\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\uFEFF" + clean, "UTF-16": utf16, "documents": "---\n# none\n---\n" + clean + "---\nvars:\n...\n",
		"JSON":    "{\n\t\"resources\": {\"r\": {\"thing\": {\"text\": \"\\u00e9\\ud83d\\ude00\\/\\n\"}}}}",
		"anchors": "x-base: &base {text: \"é😀/\\n\", name: n}\nresources: {r: {thing: {<<: [*base], name: null}}}",
	} {
		doc, problems := load(t, Options{}, "main.yaml", text)
		expect(t, name, summary(t, doc, problems), `r {'text':'é😀/\n'}`)
	}
	doc, problems := load(t, Options{}, "main.yaml", "")
	expect(t, "empty", summary(t, doc, problems), "")
}

func TestVariablesMerge(t *testing.T) {
	options := Options{VarFiles: []string{"vars.yaml"}, Vars: []string{"m.d=no", "n=9", "l=[x, 1.10]", "s=${{ 1 }}", "m.e.f=1.20"}}
	doc, problems := load(t, options,
		"base.yaml", "vars: {m: {a: base, b: base, d: true, e.f: 1.5}, l: [1], n: 1, s: text}",
		"vars.yaml", "vars: {m: {c: '${{ vars.n + 1 }}'}}",
		"main.yaml", "include: base.yaml\nvars: {m: {b: main, c: main}}\nresources: {r: {thing: {any: '${{ vars }}'}}}")
	expect(t, "layers", summary(t, doc, problems), "r {'any':{'l':['x',1.10],'m':{'a':'base','b':'main','c':10,'d':false,'e.f':1.20},'n':9,'s':'${{ 1 }}'}}")
	for flag, want := range map[string]string{"prot=1": `did you mean "port"`, "port=x": "the default is a number", "on=maybe": "expected true or false", "port": "NAME=VALUE"} {
		if _, problems := load(t, Options{Vars: []string{flag}}, "main.yaml", "vars: {port: 1, on: true}"); len(problems) != 1 || !strings.Contains(problems[0].Message, want) {
			t.Errorf("--var %s gives %v, want %q", flag, problems, want)
		}
	}
}

func TestIncludesAndMembers(t *testing.T) {
	doc, problems := load(t, Options{},
		"common.yaml", "include: main.yaml\nvars: {global: g}\nresources: {base: {thing: {}}, conf: {thing: {}}}",
		"roles/site.yaml", `
vars: {port: 80}
resources:
  conf: {thing: {path: f, text: "${{ vars.port }}${{ vars.global }}"}}
  use: {thing: {}, requires: [conf, base]}`,
		"main.yaml", `
vars: {port: 1}
include:
  - common.yaml
  - "*.yaml"
  - {path: none/*.yaml, optional: true}
  - {path: roles/site.yaml, as: a}
  - {path: roles/site.yaml, as: b, for_each: [81], vars: {port: "${{ each.value }}"}}
  - {path: missing.yaml, as: off, when: no}
resources:
  map: {for_each: {z: 1, a: 2, off: 3}, when: "${{ each.key != 'off' }}", thing: {count: "${{ each.value }}"}}
  list: {for_each: [{n: x}], key: "${{ each.value.n }}", thing: {text: "${{ each.key }}"}, before: last}
  last: {thing: {}, requires: [b, map, "map[off]", off, off/inner, a/conf]}`)
	expect(t, "state", summary(t, doc, problems), `base {}
conf {}
a/conf {'path':'./roles/f','text':'80g'}
a/use {} <a/conf <base
b[81]/conf {'path':'./roles/f','text':'81g'}
b[81]/use {} <b[81]/conf <base
map[z] {'count':1}
map[a] {'count':2}
list[x] {'text':'x'}
last {} <list[x] <b[81]/conf <b[81]/use <map[z] <map[a] <a/conf`)
}

// fakeInputs is a run that notes which secrets it is asked for.
type fakeInputs struct {
	doc  *Document
	read []string
}

func (f *fakeInputs) Secret(name string) (string, bool, error) {
	f.read = append(f.read, name)
	return "${{ " + name, true, nil
}

func (f *fakeInputs) Output(resource int, _ string) (eval.Output, error) {
	return eval.Output{Value: []byte(`"<` + f.doc.Resources[resource].ID + `>"`)}, nil
}

func (*fakeInputs) Conceal(string) {}

func TestSecretsAndOutputsWaitForTheRun(t *testing.T) {
	doc, problems := load(t, Options{}, "t", `{{ if .secrets.a }}{{ (index .resources "plain").id }}{{ end }}`, "main.yaml", `
secrets: {a: {env: A}, b: {env: B}, unused: {env: C}}
connections: {c: {server: {token: "${{ secrets.b }}"}}}
vars: {db: {host: h, password: "${{ secrets.a }}"}}
resources:
  plain: {for_each: [], thing: {}}
  w: {for_each: [1, 2], thing: {text: "${{ vars.db.host }}"}}
  each: {for_each: {k: "${{ secrets.a }}"}, thing: {name: "${{ each.key }}", text: "${{ each.value }}"}}
  all: {thing: {text: "${{ join(map([1, 2], resources['w[' + string(#) + ']'].id)) }}", via: c}}
  both: {thing: {text: "${{ upper(resources.all.id) + resources.w['2'].id }}", map: {p: "${{ vars.db.password }}"}}}`)
	expect(t, "loaded", summary(t, doc, problems), "w[1] {'text':'h'}\nw[2] {'text':'h'}\neach[k] {'name':'k'}\nall {'via':'c'} <w[1] <w[2]\nboth {'map':{}} <all <all <w[1] <w[2]")
	inputs := &fakeInputs{doc: doc}
	var got []string
	for _, r := range doc.Resources[2:] {
		values, err := doc.Resolve(r, inputs)
		got = append(got, fmt.Sprint(string(values.Spec), (values.Privacy.Level == privacy.Secret), err, string(values.Connections["c"])))
	}
	expect(t, "resolved", strings.Join(got, "\n"), `{"name":"k","text":"${{ a"}true <nil>
{"text":"<w[1]><w[2]>","via":"c"}false <nil>{"token":"${{ b"}
{"map":{"p":"${{ a"},"text":"<ALL><w[2]>"}true <nil>`)
	expect(t, "secrets read", strings.Join(inputs.read, " "), "a b a")
}

func TestExpressionsAndTemplatesShareTheirFunctions(t *testing.T) {
	for _, c := range []struct{ expression, template, want string }{
		{`trimPrefix('www.a', 'www.')`, `"www.a" | trimPrefix "www."`, "a"},
		{`replace('a-b', '-', '+')`, `"a-b" | replace "-" "+"`, "a+b"},
		{`join(split('a,b', ','), ';')`, `"a,b" | split "," | join ";"`, "a;b"},
		{`default(vars.nope, 'd')`, `.vars.nope | default "d"`, "d"},
		{`shellQuote(facts.arch)`, `shellQuote .facts.arch`, "'amd64'"},
		{`toJson(values({a: 1}))`, `list 1 | toJson`, "[1]"},
		{`len(toPairs(facts.os)) == len(facts.os)`, `eq (len (toPairs .facts.os)) (len .facts.os)`, "true"},
		{`has(['a'], 'a') && hasKey(facts, 'os')`, `and (list "a" | has "a") (hasKey .facts "os")`, "true"},
		{`indent('a', 2)`, `"a" | indent 2`, "  a"},
	} {
		expect(t, c.expression, evaluate(t, c.expression), "="+c.want)
		expect(t, c.template, rendered(t, "t", "{{ "+c.template+" }}"), "="+c.want)
	}
}
