package main

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// enterProgram makes the working directory a program with these files. It requires the modules, which the go command gets from a folder.
func enterProgram(t *testing.T, files map[string]string, modules map[string]map[string]string) {
	dir := t.TempDir()
	required := "module example.com/program\ngo 1.21\n"
	for path, contents := range modules {
		var packed bytes.Buffer
		archive := zip.NewWriter(&packed)
		for name, text := range contents {
			testbed.Sure(io.WriteString(testbed.Sure(archive.Create(path+"@v1.2.3/"+name)), text))
		}
		testbed.Must(t, archive.Close())
		published := dir + "/published/" + path + "/@v/v1.2.3"
		testbed.Write(t, published+".zip", packed.String(), 0o644)
		testbed.Write(t, published+".mod", "module "+path+"\ngo 1.21\n", 0o644)
		testbed.Write(t, published+".info", `{"Version": "v1.2.3"}`, 0o644)
		required += "require " + path + " v1.2.3\n"
	}
	files["go.mod"] = required + files["go.mod"]
	for name, text := range files {
		testbed.Write(t, dir+"/program/"+name, text, 0o644)
	}
	// `go test` has put its own toolchain first on the PATH.
	t.Setenv("GOTOOLCHAIN", "local")
	t.Setenv("GOPROXY", "file://"+dir+"/published")
	t.Setenv("GOSUMDB", "off")
	t.Setenv("GOMODCACHE", dir+"/cache")
	t.Setenv("GOFLAGS", "-mod=mod -modcacherw")
	t.Chdir(dir + "/program")
}

// written gives the notices of the program, and the names of the modules' files in them.
func written(t *testing.T, platform string) (text string, files []string) {
	testbed.Must(t, run(platform, "notices", "."))
	text = testbed.Read(t, "notices")
	for _, heading := range regexp.MustCompile(`(?m)^--- \w+\.com/(.*) ---$`).FindAllStringSubmatch(text, -1) {
		files = append(files, heading[1])
	}
	return text, files
}

func TestNoticesAreThoseOfWhatIsLinked(t *testing.T) {
	enterProgram(t, map[string]string{
		"main.go":        `package main; import (_ "example.com/a/forked/deep"; _ "github.com/canonical/lxd/client")`,
		"main_darwin.go": `package main; import _ "example.com/mac"`,
		"main_test.go":   `package main; import _ "example.com/tests"`,
		"LICENSE":        "the program's own",
	}, map[string]map[string]string{
		"example.com/a": {
			"LICENSE.txt": "terms of a", "NOTICE": "notice of a", "license.go": "package a",
			"forked/COPYING":                "terms of the fork",
			"forked/deep/deep.go":           "package deep\nimport _ \"embed\"\n//go:embed font/data\nvar font string",
			"forked/deep/font/data":         "glyphs",
			"forked/deep/font/FONT-LICENSE": "terms of the font",
			"unused/LICENSE":                "terms of what is not linked",
		},
		"example.com/mac":          {"mac.go": "package mac", "LICENSES/MIT.txt": "terms of mac"},
		"example.com/tests":        {"tests.go": "package tests"},
		"github.com/canonical/lxd": {"COPYING": "the server's", "client/COPYING": "the client's", "client/client.go": "package lxd"},
	})
	const ofA = "a/LICENSE.txt a/NOTICE a/forked/COPYING a/forked/deep/font/FONT-LICENSE"
	_, files := written(t, "darwin/arm64")
	testbed.Equal(t, "for macOS", strings.Join(files, " "), ofA+" mac/LICENSES/MIT.txt canonical/lxd/client/COPYING")
	text, files := written(t, "linux/amd64")
	testbed.Equal(t, "for Linux", strings.Join(files, " "), ofA+" canonical/lxd/client/COPYING")
	for _, want := range []string{"Source: go mod download example.com/a@v1.2.3\n", "NOTICE ---\n\nnotice of a\n", "--- Go/LICENSE ---\n\nCopyright 2009 The Go Authors", "--- Go/PATENTS ---"} {
		if !strings.Contains(text, want) {
			t.Errorf("the notices lack %q:\n%s", want, text)
		}
	}
}

func TestEachModuleWithoutALicenceIsRefused(t *testing.T) {
	enterProgram(t, map[string]string{
		"main.go": `package main; import (_ "example.com/bare"; _ "example.com/empty"; _ "example.com/half"; _ "example.com/half/sub"; _ "github.com/canonical/lxd/lxd")`,
	}, map[string]map[string]string{
		"example.com/bare":         {"license.go": "package bare", "NOTICE": "no terms"},
		"example.com/empty":        {"empty.go": "package empty", "LICENSE": "\n"},
		"example.com/half":         {"half.go": "package half", "sub/sub.go": "package sub", "sub/LICENSE": "terms"},
		"github.com/canonical/lxd": {"COPYING": "the server's", "lxd/lxd.go": "package lxd"},
	})
	err := run("linux/amd64", "notices", ".")
	for _, unlicensed := range []string{"example.com/bare", "example.com/empty", "example.com/half", "github.com/canonical/lxd/lxd"} {
		if err == nil || !strings.Contains(err.Error(), "no licence text applies to the linked package "+unlicensed+",") {
			t.Errorf("%s is not refused: %v", unlicensed, err)
		}
	}
	if _, err := os.Stat("notices"); err == nil {
		t.Error("the notices were written all the same")
	}
}

func TestAModuleFromAFolderIsRefused(t *testing.T) {
	enterProgram(t, map[string]string{
		"go.mod":       "require example.com/a v1.0.0\nreplace example.com/a => ./fork\n",
		"main.go":      `package main; import _ "example.com/a"`,
		"fork/go.mod":  "module example.com/a",
		"fork/a.go":    "package a",
		"fork/LICENSE": "terms",
	}, nil)
	err := run("linux/amd64", "notices", ".")
	if err == nil || !strings.Contains(err.Error(), "example.com/a is replaced by the folder ./fork") {
		t.Error(err)
	}
}
