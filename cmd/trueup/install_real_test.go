//go:build real

package main

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// TestRealInstall builds from clones, so it sees only what is committed.
func TestRealInstall(t *testing.T) {
	clone := func(script string) string {
		dir := t.TempDir() + "/trueup"
		// The make that runs this test must not hand its own settings down.
		testbed.Run(t, "env", "-u", "MAKEFLAGS", "-u", "VERSION", "sh", "-ec", script, "sh", "file://"+testbed.Root(t), dir, "PLATFORMS=linux/"+runtime.GOARCH)
		return dir
	}
	first := clone(`git clone -q "$1" "$2"; make -C "$2" dist "$3"`)
	second := clone(`umask 077; export TZ=Asia/Tokyo GOAMD64=v2; git clone -q "$1" "$2"; make -C "$2" dist "$3"`)
	page := testbed.Manual(t, "docs/install.md")
	testbed.Run(t, "env", "-u", "MAKEFLAGS", "-u", "VERSION", "-C", first, "sh", "-ec", page.Take("make install", "$HOME/.local", first+"/prefix"))
	version := strings.TrimSpace(testbed.Run(t, first+"/.ci/version"))
	release, deb := "trueup_"+version+"_linux_"+runtime.GOARCH, "trueup_"+version+"_"+runtime.GOARCH+".deb"

	// One build's checksums vouch for the other's files.
	checked := testbed.Run(t, "LC_ALL=C", "env", "-C", second+"/dist", "sha256sum", "--check", first+"/dist/SHA256SUMS")
	if want := "trueup.schema.json: OK\n" + deb + ": OK\n" + release + ".tar.gz: OK\n"; checked != want {
		t.Errorf("the checksums cover\n%s\nand not\n%s", checked, want)
	}

	host := testbed.StartDebian(t)
	host.Run("rm", "/usr/local/bin/trueup")
	host.Push(first+"/dist", "/srv/dist")
	host.Push(first+"/prefix/bin/trueup", "/opt/clone/trueup")
	testbed.Must(t, os.RemoveAll(first))
	for _, holding := range []string{"apt-get", "tar -xf"} {
		host.Run("sh", "-ec", "cd /srv/dist;"+page.Take(holding, "0.1.0", version, "amd64", runtime.GOARCH, "arm64", runtime.GOARCH))
	}

	host.Write("/srv/state/trueup.yaml", "resources:\n  greeting:\n    file: {path: /etc/greeting, content: hello}\n", 0o644)
	for _, program := range []string{"/usr/bin/trueup", "/opt/clone/trueup", "/usr/local/bin/trueup"} {
		const job = `cd /srv/state; rm -f /etc/greeting
			"$0" version | cut -d ' ' -f 2
			for step in plan apply plan; do "$0" $step --detailed-exitcode >&2; echo $step $? $(cat /etc/greeting); done`
		if got, want := host.Run("sh", "-c", job, program), version+"\nplan 2\napply 2 hello\nplan 0 hello\n"; got != want {
			t.Errorf("%s gave\n%s\nand not\n%s", program, got, want)
		}
	}

	for script, want := range map[string]string{
		`cmp /usr/local/bin/trueup /usr/bin/trueup && echo equal`:                  "equal",
		`dpkg-query -W -f '${Version}' trueup`:                                     strings.ReplaceAll(version, "-", "~"),
		`zcat /usr/share/man/man1/trueup-apply.1.gz`:                               `\-\-prune`,
		`. /usr/share/bash-completion/completions/trueup; complete -p trueup`:      "__start_trueup",
		`cat /usr/share/zsh/vendor-completions/_trueup`:                            "#compdef trueup",
		`cat /usr/share/fish/vendor_completions.d/trueup.fish`:                     "complete -c trueup",
		`trueup schema | cmp - /usr/share/trueup/trueup.schema.json && echo equal`: "equal",
	} {
		if got := host.Run("bash", "-c", script); !strings.Contains(got, want) {
			t.Errorf("`%s` does not show %q:\n%s", script, want, got)
		}
	}
}

func TestRealVersionFollowsTheTags(t *testing.T) {
	dir := t.TempDir()
	testbed.Write(t, dir+"/.ci/version", testbed.Read(t, "../../.ci/version"), 0o755)
	git := func(args ...string) string {
		return strings.TrimSpace(testbed.Run(t, append([]string{"GIT_CONFIG_GLOBAL=/dev/null", "git", "-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...))
	}
	commit := func() string {
		git("commit", "--allow-empty", "-m", "next")
		return git("rev-parse", "--short=12", "HEAD")
	}
	expect := func(want string) {
		t.Helper()
		if got := strings.TrimSpace(testbed.Run(t, dir+"/.ci/version")); got != want {
			t.Errorf("the version is %s, not %s", got, want)
		}
	}
	expect("0.1.0")
	git("init")
	git("add", ".")
	expect("0.1.0+g" + commit())
	git("tag", "v1.2.0-rc1")
	expect("1.2.0-rc1")
	later := commit()
	expect("1.2.0-rc1+1.g" + later)
	git("tag", "v1.2.0")
	expect("1.2.0")
	testbed.Write(t, dir+"/.ci/version", testbed.Read(t, dir+"/.ci/version")+"\n", 0o755)
	expect("1.2.0+0.g" + later + ".dirty")
}
