package git_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/git"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/moduletest"
)

// repos is a folder with the repository "up", which has one commit on main, and its checkout "site".
// These tests run the real git, which needs no root and touches only that folder.
type repos struct {
	t *testing.T
	moduletest.Driver
}

func newRepos(t *testing.T) *repos {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	family := modules.Family{Kinds: []modules.Kind{git.Kind(tool.Local())}}
	r := &repos{t, moduletest.Driver{T: t, Family: family, Kind: "git", Dir: t.TempDir()}}
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("GIT_CONFIG_GLOBAL", r.Dir+"/config")
	r.sh("git config --global user.name test; git config --global user.email test@example.org; git init -qb main up; release")
	return r
}

// sh runs a script. In it, `save PATH TEXT` commits a file upstream, `release` makes some commit there,
// and `age` has git read the checkout's files, as it does once anything has touched them.
func (r *repos) sh(script string) string {
	r.t.Helper()
	const functions = `save() { printf "$2" >"up/$1"; git -C up add -- "$1"; git -C up commit -qm saved; }
		release() { echo more >>up/log; git -C up add log; git -C up commit -qm released; }
		age() { find site -name .git -prune -o -type f -exec touch -t 200101010101 {} +; }
	`
	cmd := exec.CommandContext(r.t.Context(), "sh", "-ec", functions+script)
	cmd.Dir = r.Dir
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s%s", script, err, out, &complaints)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

func (r *repos) spec(fields string) string { return "{repo: up, path: site, " + fields + "}" }

func (r *repos) converge(fields string) modules.Plan {
	r.t.Helper()
	return r.Converge(r.spec(fields))
}

func (r *repos) refuses(fields, reason string) {
	r.t.Helper()
	plan := r.Plan(r.spec(fields))
	if plan.Error == nil || !strings.Contains(plan.Error.Message, reason) {
		r.t.Fatalf("the plan is %s with the error %v; want %q", plan.Action, plan.Error, reason)
	}
}

func (r *repos) prints(script, want string) {
	r.t.Helper()
	got := r.sh(script)
	if got != want {
		r.t.Fatalf("%s prints %q, want %q", script, got, want)
	}
}

func (r *repos) equalsAClone() {
	r.t.Helper()
	r.sh("rm -rf fresh; git clone -q up fresh; diff -r -x .git fresh site")
}

func TestGitTellsConversionsFromEdits(t *testing.T) {
	for name, c := range map[string]struct{ text, attributes string }{
		"line endings": {`a\r\nb\n`, "text eol=crlf"},
		"text":         {`a\r\nb\r\n`, "text"},
		"ident":        {`\$Id: 1234 \$\n`, "ident"},
		"filter":       {`abc\n`, "filter=loud"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepos(t)
			r.sh(`git config --global filter.loud.smudge 'tr a-z A-Z'; mkdir up/sub
				save 'sub/a "b".x' "` + c.text + `"; save c.x "` + c.text + `"; save .gitattributes '*.x ` + c.attributes + `'`)
			r.converge("")
			r.prints("age; git -C site --no-optional-locks diff-files --quiet -p || echo modified", "modified")
			r.converge("force: true")
			r.sh("release")
			r.converge("")

			// A checkout that fails leaves them in place.
			r.sh(`age; save 'sub/a "b".x' 'new\n'; save new theirs; echo mine >site/new; cp -R site/sub kept`)
			if r.Apply(r.spec(""), r.Plan(r.spec(""))).Error == nil {
				t.Fatal("an untracked file was overwritten")
			}
			r.prints("diff -r kept site/sub; cat site/new; rm site/new", "mine")
			r.converge("")
			r.equalsAClone()

			r.sh("age; cp site/c.x c.x; echo mine >>site/c.x; release")
			r.refuses("", "local changes to c.x;")
			r.sh("cp c.x site/c.x")
			r.converge("state: absent")
		})
	}
}

func TestGitFollowsNewAttributes(t *testing.T) {
	r := newRepos(t)
	r.sh(`save run.bat 'a\n'; save .gitattributes '*.bat eol=crlf'`)
	r.converge("")
	for _, attributes := range []string{"", "*.bat eol=crlf"} {
		r.sh("age; git -C site status; save .gitattributes '" + attributes + "'")
		r.converge("")
		r.equalsAClone()
	}
}

func TestGitCarriesModesAlong(t *testing.T) {
	r := newRepos(t)
	r.converge("")
	r.sh("chmod 750 site/log; release")
	r.converge("")
	r.prints("cat site/log; find site/log -perm 750", "more more site/log")
	r.converge("force: true")
	r.prints("find site/log -perm 644", "site/log")
}

func TestGitNamesNeedNotBeUTF8(t *testing.T) {
	r := newRepos(t)
	if os.WriteFile(r.Dir+"/caf\xe9", nil, 0o600) != nil {
		t.Skip("this file system takes only UTF-8")
	}
	r.sh("save 'caf\xe9\n.x' 'a\\r\\n'; save .gitattributes '*.x text'; git -C up branch -m 'm\xe4in'")
	r.converge("")
	r.sh("age; save 'caf\xe9\n.x' b")
	r.converge("")
	r.sh("echo mine >'site/caf\xe9\n.x'; release")
	r.refuses("", `changes to "caf\xe9\n.x"`)
	r.converge("force: true")
	r.equalsAClone()
}

func TestGitFollowsTags(t *testing.T) {
	r := newRepos(t)
	r.sh("git -C up tag -am one v1; git -C up tag old")
	r.converge("ref: v1")
	r.sh("git -C site tag mine; git -C up tag v2")
	if r.converge("ref: v2").Action != modules.Update {
		t.Fatal("a new tag on the same commit is not fetched")
	}
	r.sh("release; git -C up tag -fam moved v1; git -C up tag -f v2; git -C up tag -d old; git -C up tag old/1; git -C up tag mine")
	r.converge("ref: v2")
	r.prints("git -C site tag --points-at HEAD; git -C site tag --points-at HEAD~", "old/1 v1 v2 mine")

	r.sh("release; git -C up tag -am three v3")
	r.converge("ref: '" + r.sh("git -C up rev-parse v3") + "'")
	r.sh("git -C site commit -q --allow-empty -m mine; git -C site tag -f v3")
	r.refuses("ref: v3", "commits that the remote does not have")
}

func TestGitFollowsARefThatChangesItsKind(t *testing.T) {
	r := newRepos(t)
	for _, c := range []struct{ script, ref string }{
		{"git branch a", "a"},
		{"git branch -D a; git branch a/b", "a/b"},
		{"git branch -D a/b; git tag a/b", "a/b"},
		{"git tag -d a/b; git tag a", "a"},
		{"git tag -d a; git branch a", "a"},
		{"git branch -f a", "main"},
		{"git branch -f a", "a"},
	} {
		// No commit outlives its step upstream.
		r.sh("cd up; git commit -q --amend -m '" + c.script + c.ref + "'; " + c.script)
		r.converge("ref: " + c.ref)
		r.prints("git -C site rev-parse HEAD", r.sh("git -C up rev-parse HEAD"))
	}
	r.sh("git -C site commit -q --allow-empty -m mine; git -C site checkout -q main; git -C up branch -m a a/c")
	r.refuses("ref: a/c", "commits that the remote does not have")
	r.converge("ref: a/c, force: true")
	r.converge("state: absent")
}

func TestGitEnvironment(t *testing.T) {
	r := newRepos(t)
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "url."+r.Dir+"/.insteadOf")
	t.Setenv("GIT_CONFIG_VALUE_0", "file:///retired/")
	t.Setenv("GIT_OBJECT_DIRECTORY", t.TempDir())
	r.Converge("{repo: 'file:///retired/up', path: site}")
	r.prints("unset GIT_OBJECT_DIRECTORY; git -C site show HEAD:log", "more")
}

func TestGitPlanFailsWhereGitWouldStop(t *testing.T) {
	r := newRepos(t)
	r.converge("")
	r.sh("release; touch site/.git/index.lock")
	r.refuses("", "index.lock")
	r.sh("rm site/.git/index.lock site/log; mkfifo site/log")
	r.refuses("", "changes to log")
	r.sh("mkfifo site/.gitattributes")
	r.refuses("", ".gitattributes is not a regular file")
}

func TestGitConforms(t *testing.T) {
	r := newRepos(t)
	r.sh("git -C up branch other")
	observe := func() string {
		return r.sh("cd site 2>/dev/null || exit 0; git symbolic-ref HEAD; git rev-parse HEAD; git config remote.origin.url; cat log")
	}
	drift := func(script string, paths ...string) moduletest.Drift {
		return moduletest.Drift{Do: func() { r.sh(script) }, Paths: paths}
	}
	want := "refs/heads/main " + r.sh("git -C up rev-parse HEAD") + " " + r.Dir + "/up more"
	moduletest.Run(moduletest.Scenario{
		Driver:  r.Driver,
		Spec:    r.spec("ref: main, force: true"),
		Absent:  r.spec("state: absent"),
		Observe: observe,
		Verify:  func() error { return hosttest.Compare(observe(), want) },
		Drifts: map[string]moduletest.Drift{
			"repo":  drift("git -C site config remote.origin.url /elsewhere"),
			"ref":   drift("git -C site checkout -q other", "branch"),
			"force": drift("echo mine >>site/log", "local"),
		},
		Break: func() func() {
			r.sh("mv site/.git/HEAD HEAD")
			return func() { r.sh("mv HEAD site/.git/HEAD") }
		},
		Export: []string{r.Dir + "/site"},
	})
}
