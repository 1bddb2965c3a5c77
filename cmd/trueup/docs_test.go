package main

import (
	"bytes"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/shape"
	"gopkg.in/yaml.v3"
)

var update = flag.Bool("update", false, "rewrite the generated docs and the scripts' expected output")

// guides lead from each family's part of the reference to the pages that explain its use.
var guides = map[string]string{
	"files":      "[Files](../files.md)",
	"command":    "[Recipes](../recipes.md)",
	"host":       "[Hosts](../hosts.md)",
	"postgresql": "[PostgreSQL](../postgresql.md)",
	"mysql":      "[MariaDB](../mariadb.md)",
	"lxd":        "[LXD](../lxd.md) and [Incus](../incus.md)",
	"oci":        "[Container images and registries](../images.md)",
	"kubernetes": "[Kubernetes objects](../kubernetes.md)",
	"openshift":  "[OpenShift image streams](../openshift.md)",
	"terraform":  "[Terraform and OpenTofu stacks](../terraform.md)",
}

// referenceOpening is the top of the reference's index, with a link to each family.
func referenceOpening() string {
	var links []string
	for _, family := range builtin().Families {
		links = append(links, fmt.Sprintf("[%s](#%s)", family.Name, family.Name))
	}
	return "# Kinds\n\nEach kind has a page with its fields, its outputs and an example. `trueup explain KIND` shows the same.\n" +
		"`make docs` writes these pages from the schemas.\n\nThe families are " + strings.Join(links, ", ") + ".\n"
}

func TestReferenceMatchesTheSchemas(t *testing.T) {
	index := referenceOpening()
	for _, family := range builtin().Families {
		topics, err := family.Topics()
		testbed.Must(t, err)
		if guides[family.Name] == "" {
			t.Errorf("the family %s has no page in `guides`", family.Name)
		}
		index += "\n## " + family.Name + "\n\nFor the usual tasks, see " + guides[family.Name] + ".\n\n| Kind | Manages |\n|---|---|\n"
		for _, topic := range topics {
			page := family.Name + "/" + topic.Name + ".md"
			firstSentence, _, _ := strings.Cut(topic.Description+" ", ". ")
			index += fmt.Sprintf("| [`%s`](%s) | %s. |\n", topic.Name, page, firstSentence)
			requireGenerated(t, page, topic.Markdown(topic.Name))
			if topic.Example == "" {
				t.Errorf("%s has no example", topic.Name)
			}
			for _, field := range topic.Fields {
				if !strings.HasSuffix(field.Description, ".") {
					t.Errorf("%s.%s: the description %q is missing, or cut short by an unquoted comma", topic.Name, field.Name, field.Description)
				}
			}
		}
	}
	requireGenerated(t, "README.md", index)
}

// requireGenerated compares a page of the reference with its text, or with -update writes it.
func requireGenerated(t *testing.T, page, text string) {
	t.Helper()
	path := filepath.Join("../../docs/kinds", page)
	if *update {
		testbed.Write(t, path, text, 0o644)
	} else if testbed.Read(t, path) != text {
		t.Errorf("%s is out of date; run `make docs`", path)
	}
}

// Every YAML block of the docs that declares resources is a whole state file.
// Blocks whose first line is a comment with a file name are there for the others of their page.
func TestDocumentedStatesAreValid(t *testing.T) {
	editor := editorSchema(t)
	for _, page := range pages(t) {
		dir := t.TempDir()
		var states []string
		for _, example := range testbed.Examples(t, page) {
			if example.File != "" {
				testbed.Write(t, filepath.Join(dir, example.File), example.Text, 0o644)
			} else if example.Language == "yaml" && regexp.MustCompile(`(?m)^(resources|connections|include|plugins):`).MatchString(example.Text) {
				states = append(states, example.Text)
			}
		}
		for _, state := range states {
			testbed.Write(t, filepath.Join(dir, "trueup.yaml"), state, 0o644)
			requireValid(t, editor, page, filepath.Join(dir, "trueup.yaml"))
		}
	}
}

func TestExamplesAreValid(t *testing.T) {
	paths, err := filepath.Glob("../../examples/*/trueup.yaml")
	testbed.Must(t, err)
	editor := editorSchema(t)
	for _, path := range append(paths, "starter.yaml") {
		requireValid(t, editor, path, path)
	}
}

func editorSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	raw, err := shape.ForEditors(builtin().Catalog.Kinds, builtin().Catalog.Connections)
	testbed.Must(t, err)
	compiler := jsonschema.NewCompiler()
	testbed.Must(t, compiler.AddResource("editor.json", bytes.NewReader(raw)))
	return compiler.MustCompile("editor.json")
}

// requireValid checks a state file as trueup does, and as an editor would.
func requireValid(t *testing.T, editor *jsonschema.Schema, origin, path string) {
	t.Helper()
	doc, problems := schema.Load(schema.Options{Paths: []string{path}, Catalog: builtin().Catalog})
	graph.Build(doc, builtin(), problems, graph.Static)
	for _, problem := range problems.Sorted() {
		t.Errorf("%s: %s\n%s", origin, problem.Message, problem.Excerpt)
	}
	var typed any
	testbed.Must(t, yaml.Unmarshal([]byte(testbed.Read(t, path)), &typed))
	if err := editor.Validate(typed); err != nil {
		t.Errorf("%s: an editor would object: %#v", origin, err)
	}
}

// These pages only repeat examples that the tests of other pages run.
func TestDocumentedQuotesMatchTheirOriginals(t *testing.T) {
	testbed.Manual(t, "docs/git.md").TakeQuote("docs/kinds/host/git.md")
	testbed.Manual(t, "docs/language-packages.md").TakeQuote("docs/kinds/host/pip.md")
	testbed.Manual(t, "docs/selinux.md").TakeQuote("docs/kinds/host/selinux_port.md")
	testbed.Manual(t, "docs/sql.md").TakeQuote("docs/kinds/postgresql/postgresql.sql.md")
	testbed.Manual(t, "docs/lxd-instances.md").TakeQuote("docs/kinds/lxd/lxd.instance.md")
	testbed.Manual(t, "docs/lxd-inside.md").TakeQuote("docs/kinds/lxd/lxd.command.md")
	testbed.Manual(t, "docs/lxd-buckets.md").TakeQuote("docs/kinds/lxd/lxd.storage_bucket.md")
	testbed.Manual(t, "docs/lxd-moves.md").TakeQuote("docs/lxd-from-salt.md")

	mounts := testbed.Manual(t, "docs/mounts.md")
	mounts.TakeQuote("docs/kinds/host/mount.md")
	mounts.TakeQuote("docs/kinds/host/swap.md")

	settings := testbed.Manual(t, "docs/package-settings.md")
	settings.TakeQuote("docs/kinds/host/debconf.md")
	settings.TakeQuote("docs/kinds/host/alternative.md")
	settings.TakeQuote("docs/kinds/host/diversion.md")
}
