package schema

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestATemplateFindsItsFunctionsWhereverTheyStand(t *testing.T) {
	for template, want := range map[string]string{
		`upper {{ .vars.v }} lower`:                                        "upper a lower",
		`{{- upper .vars.v -}}`:                                            "A",
		`{{.vars.v|upper}}{{(add 1 2)}}`:                                   "A3",
		`{{ print "}}" (upper .vars.v) }}`:                                 "}}A",
		`{{/* }} */}}{{ $x := upper "b" }}{{$x}}`:                          "B",
		`{{ define "d" }}{{ upper . }}{{ end }}{{ template "d" .vars.v }}`: "A",
	} {
		doc, problems := load(t, Options{}, "t", template, "main.yaml", "vars: {v: a}\nresources: {r: {for_each: [1, 2, 3], thing: {template: t}}}")
		one := " {'content':'" + want + "'}"
		expect(t, template, summary(t, doc, problems), "r[1]"+one+"\nr[2]"+one+"\nr[3]"+one)
	}
}

// An empty `if` at the end has the library run a template that would otherwise be filled in directly.
func TestATemplateOfFieldsMeansWhatTheLibraryMakesOfIt(t *testing.T) {
	parts := []string{
		"text", " ", "\n", "{", "}}", "{{ .vars.v }}", "{{.vars.m.k_1}}", "{{ .vars.n }}", "{{ .vars.m }}", "{{ .vars.typo }}", "{{ .vars.none }}",
		"{{ .vars.l.0 }}", "{{ . }}", "{{ .vars. }}", "{{- .vars.v -}}", "{{ .vars.v .vars.v }}", "{{ .vars.v.deeper }}", "{{ .secrets.s }}",
	}
	random := rand.New(rand.NewPCG(1, 0))
	outcome := func(template string) string {
		doc, problems := load(t, Options{}, "t", template, "main.yaml", `
vars: {v: a, n: 1.10, m: {k_1: yes}, l: [x], none: null}
secrets: {s: {env: S}}
resources: {r: {thing: {template: t}}}`)
		if len(problems) > 0 {
			return problems[0].Message[strings.LastIndex(problems[0].Message, "/t:")+1:]
		}
		return fmt.Sprint(summary(t, doc, problems), doc.Resources[0].Unknown)
	}
	for range 200 {
		template := ""
		for range 3 {
			template += parts[random.IntN(len(parts))]
		}
		expect(t, template, outcome(template+"."), outcome(template+".{{ if false }}{{ end }}"))
	}
}
