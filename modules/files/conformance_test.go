package files_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/files"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// site is a folder with the managed objects in "work", and their sources beside it.
type site struct {
	t   *testing.T
	dir string
}

func newSite(t *testing.T) site {
	s := site{t, t.TempDir()}
	testbed.Must(t, os.Mkdir(s.path("work"), 0o755))
	return s
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

func (s site) write(name, text string, mode os.FileMode) {
	testbed.Write(s.t, s.path(name), text, mode)
}

func (s site) driver(kind string) *moduletest.Driver {
	return &moduletest.Driver{T: s.t, Family: files.Family(), Kind: kind, Dir: s.dir}
}

// scenario fills in what the kinds share. The object is work/it, and want is a part of the tree that it makes.
func (s site) scenario(kind, fields, want string) moduletest.Scenario {
	return moduletest.Scenario{
		Driver:  *s.driver(kind),
		Spec:    "{path: work/it, " + fields + "}",
		Absent:  "{path: work/it, state: absent, " + fields + "}",
		Observe: func() string { return testbed.Tree(s.t, s.path("work")) },
		Verify: func() error {
			if tree := testbed.Tree(s.t, s.path("work")); !strings.Contains(tree, want) {
				return fmt.Errorf("the tree is\n%swant it to hold\n%s", tree, want)
			}
			return nil
		},
		Drifts: map[string]moduletest.Drift{},
		// A loop of links cannot be read, even by root.
		Break: func() func() {
			testbed.Must(s.t, os.Rename(s.path("work"), s.path("aside")))
			testbed.Must(s.t, os.Symlink("work", s.path("work")))
			return func() {
				testbed.Must(s.t, os.Remove(s.path("work")))
				testbed.Must(s.t, os.Rename(s.path("aside"), s.path("work")))
			}
		},
		Export: []string{s.path("work/it")},
	}
}

// owned is the fields of an owner and a group that the test may set, and how a tree shows them.
func owned() (fields, ids string) {
	if os.Geteuid() == 0 {
		return "owner: daemon, group: 4242", "1:4242"
	}
	return fmt.Sprintf("owner: %d, group: %d", os.Geteuid(), os.Getegid()), fmt.Sprintf("%d:%d", os.Geteuid(), os.Getegid())
}

// driftAccess adds drift in the ownership of a path, which only root can cause.
func (s site) driftAccess(scenario *moduletest.Scenario, name, prefix string) {
	if os.Geteuid() != 0 {
		scenario.Inert = append(scenario.Inert, "owner", "group")
		return
	}
	scenario.Drifts["owner"] = moduletest.Drift{Do: func() { testbed.Must(s.t, os.Chown(s.path(name), 0, -1)) }, Paths: []string{prefix + "owner"}}
	scenario.Drifts["group"] = moduletest.Drift{Do: func() { testbed.Must(s.t, os.Chown(s.path(name), -1, 0)) }, Paths: []string{prefix + "group"}}
}

func (s site) chmod(name string, mode os.FileMode) moduletest.Drift {
	return moduletest.Drift{Do: func() { testbed.Must(s.t, os.Chmod(s.path(name), mode)) }}
}

// rewrite changes a file's bytes, and neither its mode nor its time.
func (s site) rewrite(name, from, to string, paths ...string) moduletest.Drift {
	return moduletest.Drift{Paths: paths, Do: func() {
		info, err := os.Stat(s.path(name))
		testbed.Must(s.t, err)
		s.write(name, strings.Replace(testbed.Read(s.t, s.path(name)), from, to, 1), info.Mode())
		testbed.Must(s.t, os.Chtimes(s.path(name), info.ModTime(), info.ModTime()))
	}}
}

func TestFileConforms(t *testing.T) {
	for field, value := range map[string]string{"content": `"one\n"`, "source": "source", "template": "template"} {
		s := newSite(t)
		s.write("source", "one\n", 0o644)
		s.write("template", "{{ lower \"ONE\" }}\n", 0o644)
		access, ids := owned()
		scenario := s.scenario("file", field+": "+value+", mode: 0664, "+access, "it -rw-rw-r-- "+ids+` "one\n"`)
		scenario.Drifts[strings.Replace(field, "template", "content", 1)] = s.rewrite("work/it", "one", "two", "content")
		scenario.Drifts["mode"] = s.chmod("work/it", 0o600)
		s.driftAccess(&scenario, "work/it", "")
		moduletest.Run(scenario)
	}
}

func TestDirectoryConforms(t *testing.T) {
	s := newSite(t)
	s.write("source/sub/run", "one", 0o755)
	access, ids := owned()
	scenario := s.scenario("directory", "source: source, purge: true, recursive: true, mode: 0750, "+access, "it/sub/run -rwxr-xr-x "+ids+` "one"`)
	scenario.Inert = []string{"recursive"}
	scenario.Drifts["mode"] = s.chmod("work/it", 0o777)
	scenario.Drifts["source"] = s.rewrite("work/it/sub/run", "one", "two", "./sub/run content")
	scenario.Drifts["purge"] = moduletest.Drift{Do: func() { s.write("work/it/stray/x", "", 0o644) }, Paths: []string{"./stray", "./stray/x"}}
	s.driftAccess(&scenario, "work/it/sub/run", "./sub/run ")
	moduletest.Run(scenario)
}

func TestSymlinkConforms(t *testing.T) {
	s := newSite(t)
	scenario := s.scenario("symlink", "target: ./a/../b, force: true", `"./a/../b"`)
	scenario.Drifts["target"] = moduletest.Drift{Do: func() {
		testbed.Must(t, os.Remove(s.path("work/it")))
		testbed.Must(t, os.Symlink("b", s.path("work/it")))
	}}
	scenario.Drifts["force"] = moduletest.Drift{Paths: []string{"type", "target"}, Do: func() {
		testbed.Must(t, os.Remove(s.path("work/it")))
		s.write("work/it", "", 0o644)
	}}
	moduletest.Run(scenario)
}

func TestEditsConform(t *testing.T) {
	for kind, c := range map[string]struct{ fields, field, want string }{
		"line":  {`line: "x = 1", match: "^x ="`, "line", `"a\nx = 1\nb\n"`},
		"block": {`content: "x = 1\n"`, "content", `"a\n# BEGIN trueup subject\nx = 1\n# END trueup subject\nb\n"`},
	} {
		s := newSite(t)
		s.write("work/it", "a\nb\n", 0o600)
		access, ids := owned()
		scenario := s.scenario(kind, c.fields+", after: ^a, mode: 0644, "+access, "it -rw-r--r-- "+ids+" "+c.want)
		scenario.Inert = []string{"match", "after"}
		scenario.Drifts[c.field] = s.rewrite("work/it", "x = 1", "x = 2", "content")
		scenario.Drifts["mode"] = s.chmod("work/it", 0o666)
		s.driftAccess(&scenario, "work/it", "")
		moduletest.Run(scenario)
	}
}

func TestReplaceConforms(t *testing.T) {
	s := newSite(t)
	s.write("work/it", "a\nx = 0\n", 0o600)
	scenario := s.scenario("replace", `match: "^(x) = .*", with: '\1 = 1', after: a, mode: go+r`, `"a\nx = 1\n"`)
	scenario.Absent, scenario.Export = "", nil
	scenario.Inert = []string{"match", "after"}
	scenario.Drifts["with"] = s.rewrite("work/it", "x = 1", "x = 2", "content")
	scenario.Drifts["mode"] = s.chmod("work/it", 0o600)
	moduletest.Run(scenario)
}

func TestSettingsConform(t *testing.T) {
	for name, text := range map[string]string{
		"it.ini": "[s]\na = 0\n", "it.json": `{"s": {"a": 0}}`, "it.yaml": "s:\n  a: no\n", "it.toml": "[s]\na = 0\n",
		"it.env": "a=0\n", "sshd_config": "a 0\n",
	} {
		s := newSite(t)
		s.write("work/"+name, text, 0o600)
		values := "{s: {x: 4711}}"
		if !strings.Contains(text, "s") {
			values = "{x: 4711}"
		}
		scenario := s.scenario("settings", "mode: 0644, values: "+values, "4711")
		scenario.Spec = strings.Replace(scenario.Spec, "work/it", "work/"+name, 1)
		scenario.Absent = strings.Replace(scenario.Absent, "work/it", "work/"+name, 1)
		scenario.Export = []string{s.path("work/" + name)}
		scenario.Drifts["values"] = s.rewrite("work/"+name, "4711", "1", "content")
		scenario.Drifts["mode"] = s.chmod("work/"+name, 0o666)
		moduletest.Run(scenario)
	}
}

// tarOf makes a tar. The Linkname of a regular file is its content.
func tarOf(t *testing.T, headers ...tar.Header) string {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, header := range headers {
		var body string
		if header.Typeflag == 0 {
			body, header.Linkname, header.Size = header.Linkname, "", int64(len(header.Linkname))
		}
		testbed.Must(t, w.WriteHeader(&header))
		_, err := w.Write([]byte(body))
		testbed.Must(t, err)
	}
	testbed.Must(t, w.Close())
	return out.String()
}

func TestArchiveConforms(t *testing.T) {
	s := newSite(t)
	s.write("a.tar", tarOf(t, tar.Header{Name: "top/bin/run", Mode: 0o4777, Linkname: "one"}), 0o644)
	access, ids := owned()
	scenario := s.scenario("archive", "source: a.tar, strip: 1, "+access, "it/bin/run -rwxr-xr-x "+ids+` "one"`)
	scenario.Export, scenario.Inert = nil, []string{"strip"}
	scenario.Drifts["source"] = s.rewrite("work/it/bin/run", "one", "two", "./bin/run content")
	s.driftAccess(&scenario, "work/it/bin/run", "./bin/run ")
	moduletest.Run(scenario)
}
