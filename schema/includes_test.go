package schema

import "testing"

func TestAnIncludeSeesTheVariablesOfThoseBeforeIt(t *testing.T) {
	thing := func(id string) string { return "resources: {" + id + ": {thing: {}}}" }
	for name, c := range map[string]struct{ vars, first, when string }{
		"a new name":               {"{}", "vars: {on: true}", "vars.on"},
		"a name that was missing":  {"{seen: '${{ vars.on ?? false }}'}", "vars: {on: true}", "vars.seen"},
		"a part of a mapping":      {"{seen: {a: 1}}", "vars: {seen: {b: 2}}", "vars.seen.b == 2"},
		"the keys":                 {"{seen: '${{ len(keys(vars.all)) }}', all: {}}", "vars: {all: {b: 2}}", "vars.seen == 1"},
		"the default of an input":  {"{}", "inputs: {on: {default: true}}", "vars.on"},
		"a name from a variable":   {"{}", `vars: {"${{ 'o' + 'n' }}": true}`, "vars.on"},
		"the includer's own value": {"{on: true}", "vars: {on: false}\ninclude: {path: empty.yaml, when: '${{ !vars.on }}'}", "vars.on"},
	} {
		main := "vars: " + c.vars + `
include:
  - {path: first.yaml, when: "${{ (vars.seen ?? 0) != 99 }}"}
  - {path: second.yaml, when: "${{ ` + c.when + ` }}"}`
		doc, problems := load(t, Options{}, "main.yaml", main, "first.yaml", c.first, "second.yaml", thing("second"), "empty.yaml", "")
		expect(t, name, summary(t, doc, problems), "second {}")
	}
}
