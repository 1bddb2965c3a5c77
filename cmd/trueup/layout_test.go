package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// sourceFile is a Go file of the program, whatever its build tags.
type sourceFile struct {
	*ast.File
	// dir is its package, from the top of the module.
	dir  string
	fset *token.FileSet
}

// sourceFiles parses all but the tests. It asks the go command nothing, since that may download.
func sourceFiles(t *testing.T) []sourceFile {
	root := testbed.Root(t)
	fset := token.NewFileSet()
	var files []sourceFile
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(fset, filepath.Join(root, path), nil, parser.SkipObjectResolution)
		files = append(files, sourceFile{File: file, dir: filepath.Dir(path), fset: fset})
		return err
	})
	testbed.Must(t, err)
	return files
}

// The loader's and the engine's packages, each of which may import only those before it in its list.
var (
	loaderLayers = []string{
		"schema/value", "schema/source", "schema/shape", "schema/vault",
		"schema/python", "schema/jinja/syntax", "schema/jinja/filters", "schema/jinja",
		"schema/facts", "schema/eval", "schema/template", "schema/inventory", "schema", "schema/filescan",
	}
	engineLayers = []string{
		"engine/redact", "engine/report", "engine/journal", "engine/scheduled", "engine/pack", "engine/bundle", "engine/graph",
		"engine/secrets", "engine/planfile", "engine/export", "engine", "engine/fleet", "engine/roletest",
	}
)

// sharedByKinds are the packages below modules that any family may use.
var sharedByKinds = []string{"modules/fileplan", "modules/plugin/sdk"}

// crossFamily lists what one family of kinds takes from another.
var crossFamily = map[string][]string{
	"modules/openshift": {"modules/oci", "modules/kubernetes/cluster"},
	"modules/lxd":       {"modules/command"},
}

// fakes serve only tests, and so may use the test beds.
var fakes = []string{"modules/host/hosttest", "modules/lxd/fakelxd", "modules/terraform/registrytest"}

func within(pkg, dir string) bool { return pkg == dir || strings.HasPrefix(pkg, dir+"/") }

func familyOf(pkg string) string {
	parts := strings.Split(pkg, "/")
	return parts[0] + "/" + parts[1]
}

func comesBefore(layers []string, a, b string) bool {
	i := slices.Index(layers, a)
	return i >= 0 && i < slices.Index(layers, b)
}

// mayImport is the architecture. A package that it does not know may import nothing.
func mayImport(pkg, imported string) bool {
	isLib := within(imported, "modules/lib")
	belowKinds := isLib || imported == "modules" || slices.Contains(loaderLayers, imported)
	switch {
	case slices.Contains(fakes, imported):
		return false
	case slices.Contains(fakes, pkg) && within(imported, "modules/moduletest"):
		return true
	case within(pkg, "modules/lib"):
		return isLib
	case slices.Contains(loaderLayers, pkg):
		return isLib || comesBefore(loaderLayers, imported, pkg)
	case pkg == "modules":
		return belowKinds
	case slices.Contains(engineLayers, pkg):
		return belowKinds || comesBefore(engineLayers, imported, pkg)
	case within(pkg, "modules"):
		family := familyOf(pkg)
		return belowKinds || within(imported, family) || slices.Contains(sharedByKinds, imported) || slices.Contains(crossFamily[family], imported)
	case within(pkg, "examples"):
		return imported == "modules" || isLib || slices.Contains(sharedByKinds, imported) || within(imported, pkg)
	}
	return within(pkg, "cmd")
}

func TestImportRules(t *testing.T) {
	for _, file := range sourceFiles(t) {
		for _, spec := range file.Imports {
			imported, err := strconv.Unquote(spec.Path.Value)
			testbed.Must(t, err)
			ours, isOurs := strings.CutPrefix(imported, "github.com/trueup-dev/trueup/")
			if isOurs && !mayImport(file.dir, ours) {
				t.Errorf("%s may not import %s", file.dir, ours)
			}
			if isLXDServer(imported) {
				t.Errorf("%s may not import %s", file.dir, imported)
			}
		}
	}
}

// isLXDServer reports whether a package is of the part of LXD that is under the AGPL.
func isLXDServer(pkg string) bool {
	const lxd = "github.com/canonical/lxd"
	return within(pkg, lxd) && !within(pkg, lxd+"/client") && !within(pkg, lxd+"/shared")
}

// TestImportRules sees only our own imports. This follows those of other modules too, on each platform of a release.
func TestImportsLinkOnlyTheClientOfLXD(t *testing.T) {
	platforms := regexp.MustCompile(`(?m)^PLATFORMS \?= (.+)`).FindStringSubmatch(testbed.Read(t, "../../.ci/dist.mk"))[1]
	for platform := range strings.FieldsSeq(platforms) {
		system, arch, _ := strings.Cut(platform, "/")
		listing := testbed.Run(t, "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0", "go", "list", "-buildvcs=false", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".")
		if !strings.Contains(listing, "\ngithub.com/canonical/lxd/client ") {
			t.Errorf("for %s, LXD's client is not linked; if it has moved, tell isLXDServer", platform)
		}
		for line := range strings.Lines(listing) {
			packages := strings.Fields(line)
			for _, imported := range packages[1:] {
				if isLXDServer(imported) {
					t.Errorf("for %s, %s links %s, which is under the AGPL", platform, packages[0], imported)
				}
			}
		}
	}
}

func TestTopLevel(t *testing.T) {
	entries, err := os.ReadDir(testbed.Root(t))
	testbed.Must(t, err)
	allowed := regexp.MustCompile(`^(\..*|bin|dist|cmd|docs|engine|examples|modules|schema|testdata)$`)
	for _, entry := range entries {
		if entry.IsDir() && !allowed.MatchString(entry.Name()) {
			t.Errorf("%s does not belong at the top level", entry.Name())
		}
	}
}
