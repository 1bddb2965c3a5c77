package main

import (
	"encoding/json/v2"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// The examples of the docs are run by tests, each of which takes those of one page. Those that need a server are beside its kinds.
func TestEveryPageWithExamplesHasATest(t *testing.T) {
	tests := testbed.Run(t, "grep", "-rhF", "--include=*_test.go", "Manual(", "../../cmd", "../../engine", "../../modules")
	for _, page := range pages(t) {
		// A test may take all the pages of a folder, or go through a list of kinds.
		folder, name := path.Split(page)
		isListed := strings.Contains(tests, `"`+folder+`"+kind+".md"`) && listsKind(t, strings.TrimSuffix(name, ".md"))
		isTaken := strings.Contains(tests, `"`+page+`")`) || strings.Contains(tests, `"`+folder+`*.md")`) || isListed
		if testbed.Examples(t, page) != nil && !isTaken {
			t.Errorf("no test runs the examples of %s; see testbed.Manual", page)
		}
	}
}

// listsKind reports whether a file that opens the pages of the reference has the name of a kind.
func listsKind(t *testing.T, kind string) bool {
	files := strings.Fields(testbed.Run(t, "grep", "-rlF", "--include=*_test.go", `+kind+".md"`, "../../modules"))
	name := regexp.MustCompile(`[" ]` + regexp.QuoteMeta(kind) + `[" ]`)
	return slices.ContainsFunc(files, func(file string) bool { return name.MatchString(testbed.Read(t, file)) })
}

// pages lists the docs, named from the top of the checkout.
func pages(t *testing.T) []string {
	all := []string{"README.md"}
	for _, pattern := range []string{"../../docs/*.md", "../../docs/*/*.md", "../../docs/*/*/*.md"} {
		paths, err := filepath.Glob(pattern)
		testbed.Must(t, err)
		for _, path := range paths {
			all = append(all, strings.TrimPrefix(path, "../../"))
		}
	}
	return all
}

// converge applies a state in a folder, and requires these outcomes and then an empty plan.
func converge(t *testing.T, dir, state, want string) {
	t.Helper()
	testbed.Write(t, dir+"/trueup.yaml", state, 0o644)
	if doc := runJSON(t, dir, "apply"); outcomes(doc) != want {
		t.Fatalf("got  %s\nwant %s\n%+v", outcomes(doc), want, doc)
	}
	if doc := runJSON(t, dir, "plan"); doc.Summary.Unchanged != len(doc.Resources) {
		t.Fatalf("it has not converged: %s", outcomes(doc))
	}
}

func requireText(t *testing.T, path, want string) {
	t.Helper()
	if got := testbed.Read(t, path); got != want {
		t.Errorf("%s holds %q, want %q", path, got, want)
	}
}

func TestTheReadme(t *testing.T) {
	page, dir := testbed.Manual(t, "README.md"), t.TempDir()
	for _, command := range regexp.MustCompile(`(?m)^[^#\n]*\w`).FindAllString(page.Take("make demo"), -1) {
		if !strings.Contains(testbed.Read(t, "../../.ci/run"), "\n"+command) {
			t.Errorf(".ci/run does not run `%s`", command)
		}
	}
	testbed.Write(t, dir+"/trueup.yaml", page.Take("resources:"), 0o644)
	testbed.Write(t, dir+"/app.conf", "port = 80\n", 0o644)
	// A plan only looks for the program, and not every machine has it.
	testbed.Write(t, dir+"/bin/systemctl", "", 0o755)
	t.Setenv("PATH", os.Getenv("PATH")+":"+dir+"/bin")
	out, err := program(dir, "plan").Output()
	testbed.Must(t, err)
	if got := "$ trueup plan\n" + string(out); got != page.Take("$ trueup plan", "/srv/app", dir) {
		t.Errorf("the plan is\n%s", got)
	}
}

func TestThePageOnStateFiles(t *testing.T) {
	page, dir := testbed.Manual(t, "docs/state-files.md"), t.TempDir()
	t.Setenv("DB_PASSWORD", "example-password")
	converge(t, dir, page.Take("appctl", "/etc", dir, "appctl", "touch"), "folder=create config=create worker[mail]=create worker[search]=create reload=run")
	requireText(t, dir+"/app/app.conf", "port = 8080\npassword = example-password\n")
}

func TestThePageOnRoles(t *testing.T) {
	page, dir := testbed.Manual(t, "docs/roles.md"), t.TempDir()
	testbed.Must(t, os.Mkdir(dir+"/sites", 0o755))
	testbed.Write(t, dir+"/roles/site.yaml", page.Take("name: default", "/etc", dir), 0o644)
	converge(t, dir, page.Take("as: shop", "sitectl", "touch"), "shop/config=create blog/config=create reload=run")
	requireText(t, dir+"/sites/shop.conf", "listen 81;")

	testbed.Write(t, dir+"/roles/cache.yaml", page.Take("inputs:", "/etc", dir), 0o644)
	converge(t, dir, page.Take("as: cache"), "cache/config=create")
	requireText(t, dir+"/cache.conf", "/run/cache 256")
	requireText(t, dir+"/sites/blog.conf", "listen 80;")
}

func TestThePageOnMachines(t *testing.T) {
	page, dir := testbed.Manual(t, "docs/machines.md"), t.TempDir()
	testbed.Must(t, os.Symlink(testbed.Root(t)+"/testdata/ssh-stand-in", dir+"/ssh"))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	t.Setenv("ROOT", dir)
	const role = `resources: {file: {file: {path: "${{ env.ROOT }}/${{ vars.inventory_hostname }}/made"}}}`
	testbed.Write(t, dir+"/roles/database.yaml", role, 0o644)
	testbed.Write(t, dir+"/roles/web.yaml", role, 0o644)
	converge(t, dir, page.Take("serial"), "database/file=create web[web1]/file=create web[web2]/file=create announce=run")
	requireText(t, dir+"/web2/made", "")
}

func TestThePageOnSecrets(t *testing.T) {
	page, dir := testbed.Manual(t, "docs/secrets.md"), t.TempDir()
	t.Setenv("DB_PASSWORD", "example-password")
	converge(t, dir, page.Take("secrets:", "/etc/app", dir), "config=create")
	if tree := testbed.Tree(t, dir); !regexp.MustCompile(`(?m)^db.conf -rw------- .* "password = example-password"$`).MatchString(tree) {
		t.Errorf("the file is not there, or not private:\n%s", shorten(tree))
	}
}

func TestThePageOnCI(t *testing.T) {
	page, dir := testbed.Manual(t, "docs/ci.md"), t.TempDir()
	testbed.Write(t, dir+"/trueup.yaml", "resources: {a: {file: {path: a, content: approved}}}", 0o644)
	testbed.Run(t, "TRUEUP_STATE_DIR="+dir+"/state", "sh", "-ec", `cd "$0";`+page.Take("--out"), dir)
	requireText(t, dir+"/a", "approved")
}

func TestThePageOnReports(t *testing.T) {
	page, dir := testbed.Manual(t, "docs/reports.md"), t.TempDir()
	testbed.Write(t, dir+"/app.conf", "", 0o644)
	testbed.Write(t, dir+"/site.yaml", "resources:"+strings.Repeat("\n", 13)+"  config: {file: {path: app.conf, mode: 0600}}", 0o644)
	var shown report.Document
	testbed.Must(t, json.Unmarshal([]byte(page.Take(`"format"`, "/srv/state", dir, "/etc", dir)), &shown, json.RejectUnknownMembers(true)))
	shown.DurationMS = 0
	if got := runJSON(t, dir, "plan", "site.yaml"); !reflect.DeepEqual(got, &shown) {
		t.Errorf("got  %+v\nwant %+v", got, &shown)
	}
}
