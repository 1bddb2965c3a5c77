package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestImportRules(t *testing.T) {
	const module = "github.com/trueup-dev/trueup/"
	// The first pattern that matches a package says which of ours it may import.
	rules := [][2]string{
		{`^schema$`, `^modules/lib/(privacy|regular)$`},
		{`^modules/lib/`, `^modules/lib/`},
		{`^modules$`, `^(schema$|modules/lib/)`},
		{`^modules/moduletest`, `^(schema$|modules$|modules/lib/)`},
		{`^modules/`, `^(schema|modules(/.*)?)$`},
		{`^engine`, `^(schema$|modules$|modules/lib/|engine)`},
		{`^examples/`, `^(modules|examples)`},
		{`^cmd/`, `.`},
	}
	listing := testbed.Run(t, "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...")
	for line := range strings.Lines(listing) {
		words := strings.Fields(line)
		name, allowed := strings.TrimPrefix(words[0], module), ""
		for _, rule := range rules {
			if allowed == "" && regexp.MustCompile(rule[0]).MatchString(name) {
				allowed = rule[1]
			}
		}
		if allowed == "" {
			t.Errorf("%s is outside the layout", name)
		}
		for _, imported := range words[1:] {
			if ours, ok := strings.CutPrefix(imported, module); ok && !regexp.MustCompile(allowed).MatchString(ours) {
				t.Errorf("%s may not import %s", name, ours)
			}
			// The rest of that module is AGPL.
			if part, ok := strings.CutPrefix(imported, "github.com/canonical/lxd/"); ok && part != "client" && !strings.HasPrefix(part, "shared") {
				t.Errorf("%s may not import %s", name, imported)
			}
		}
	}
}

func TestTopLevel(t *testing.T) {
	entries, err := os.ReadDir("../..")
	testbed.Must(t, err)
	allowed := regexp.MustCompile(`^(\..*|bin|dist|cmd|docs|engine|examples|modules|schema|testdata|go\.mod|go\.sum|Makefile|README\.md|CHANGELOG\.md)$`)
	for _, entry := range entries {
		if entry.IsDir() && !allowed.MatchString(entry.Name()) {
			t.Errorf("%s does not belong at the top level", entry.Name())
		}
	}
}
