package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// edit is one of a kind, on the lines that have a key of its own.
func (g generator) edit(kind string, key int) string {
	var fields string
	switch kind {
	case "line":
		fields = g.pick(`line: K=new`, `line: K=new, match: ^K=`, `line: K=new, after: ^k1=`, `line: K=new, before: ^k`, `line: K=old`,
			`match: ^K=, state: absent`, `line: K=old, state: absent`, `line: 'K=\1!', match: '^K=(\w+)$', backrefs: true`, `line: K=x, match: ^#`)
	case "block":
		fields = g.pick(`content: "a\nb"`, `content: c, after: ^K=`, `state: absent`)
	case "replace":
		fields = g.pick(`match: ^K=old, with: K=new`, `match: K=, with: K=K=`)
	case "settings":
		fields = "format: env, values: " + g.pick(`{K: new}`, `{K: null}`, `{K: old}`)
	}
	return fmt.Sprintf("%s: {path: conf, %s", kind, strings.ReplaceAll(fields, "K", fmt.Sprint("k", key)))
}

func (g generator) editedText() string {
	text := g.pick("", "", "\uFEFF")
	ending := g.pick("\n", "\n", "\r\n")
	for key := range 12 {
		text += g.pick("", fmt.Sprintf("k%d=old%s", key, ending), strings.Repeat("#"+ending, 9))
	}
	return strings.TrimSuffix(text, g.pick("", ending))
}

// A timeout of its own keeps an edit from being joined with its neighbours.
func TestEditsTogetherEqualEditsOneByOne(t *testing.T) {
	t.Parallel()
	for seed := range *seeds / 5 {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		text := g.editedText()
		shared := g.pick("", "", ", mode: '0640'", ", create: true")
		isMissing := strings.Contains(shared, "create") && g.IntN(2) == 0
		together, apart := "resources:\n", "resources:\n"
		kind := "line"
		for i := range 12 {
			kind = g.pick(kind, kind, kind, kind, kind, kind, "line", "block", "replace", "settings")
			edit := strings.Replace(g.edit(kind, g.IntN(40)), "path: conf", "path: conf"+shared, 1)
			if kind == "replace" {
				edit = strings.Replace(edit, ", create: true", "", 1)
			}
			together += fmt.Sprintf("  e%d: {%s}}\n", i, edit)
			apart += fmt.Sprintf("  e%d: {%s}, timeout: %dm}\n", i, edit, i+1)
		}
		outcome := func(state string) string {
			dir := t.TempDir()
			testbed.Write(t, dir+"/trueup.yaml", state, 0o644)
			if !isMissing {
				testbed.Write(t, dir+"/conf", text, 0o644)
			}
			content := func() string {
				data, _ := os.ReadFile(dir + "/conf") // it may be missing
				return string(data)
			}
			story := describeEdits(runJSON(t, dir, "plan")) + describeEdits(runJSON(t, dir, "apply")) + content()
			_ = program(dir, "undo").Run() // there may be nothing to undo
			if !isMissing && content() != text {
				t.Errorf("seed %d: the undo has left %q of %q", seed, content(), text)
			}
			return strings.ReplaceAll(story, dir, "")
		}
		testbed.Equal(t, fmt.Sprintf("seed %d, %q and\n%s", seed, text, together), outcome(together), outcome(apart))
	}
}

func describeEdits(doc *report.Document) string {
	var out strings.Builder
	fmt.Fprintln(&out, doc.Problems)
	for _, r := range doc.Resources {
		fmt.Fprintln(&out, r.ID, r.Action, r.Status, r.Error, string(modules.JSON(r.Changes)))
	}
	return out.String()
}
