//go:build real

package main

import (
	"debug/buildinfo"
	"os"
	"regexp"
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
	release, packaged := "trueup_"+version+"_linux_"+runtime.GOARCH, "trueup_"+version+"_"+runtime.GOARCH

	// One build's checksums vouch for the other's files.
	checked := testbed.Run(t, "LC_ALL=C", "env", "-C", second+"/dist", "sha256sum", "--check", first+"/dist/SHA256SUMS")
	if want := "trueup.schema.json: OK\n" + packaged + ".deb: OK\n" + packaged + ".rpm: OK\n" + release + ".tar.gz: OK\n"; checked != want {
		t.Errorf("the checksums cover\n%s\nand not\n%s", checked, want)
	}

	rpmRoot := installRPM(t, first+"/dist/"+packaged+".rpm", version, page)
	requireNotices(t, rpmRoot)
	requireLinksResolve(t, rpmRoot+"/usr/share/doc/trueup")

	host := testbed.StartDebian(t)
	host.Run("rm", "/usr/local/bin/trueup")
	host.Push(first+"/dist", "/srv/dist")
	host.Push(first+"/prefix/bin/trueup", "/opt/clone/trueup")
	host.Push(rpmRoot+noticesPath, "/srv/notices")
	testbed.Must(t, os.RemoveAll(first))
	for _, holding := range []string{"apt-get", "tar -xf"} {
		host.Run("sh", "-ec", "cd /srv/dist;"+page.Take(holding, "0.2.0", version, "amd64", runtime.GOARCH, "arm64", runtime.GOARCH))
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
		`cmp /srv/notices ` + noticesPath + ` && echo equal`:                       "equal",
		`cmp /srv/notices /srv/dist/*/share/licenses/trueup/* && echo equal`:       "equal",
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

const noticesPath = "/usr/share/licenses/trueup/THIRD-PARTY-NOTICES"

// installRPM has rpm install a package into a new root, which it gives, and then query and verify it.
func installRPM(t *testing.T, file, version string, page *testbed.Page) string {
	root := t.TempDir()
	rpm := func(args ...string) string {
		return testbed.Run(t, append([]string{"rpm", "--root", root, "--dbpath", "/var/lib/rpm"}, args...)...)
	}
	command := page.Take("rpm --upgrade", "sudo rpm", `rpm --root "$0" --dbpath /var/lib/rpm`, "trueup_0.2.0_amd64.rpm", `"$1"`)
	testbed.Run(t, "sh", "-ec", command, root, file)
	testbed.Equal(t, "what differs from the package", rpm("--verify", "trueup"), "")

	arch := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	testbed.Equal(t, "the package", rpm("--query", "trueup"), "trueup-"+strings.ReplaceAll(version, "-", "~")+"-1."+arch+"\n")
	testbed.Equal(t, "its scripts", rpm("--query", "--scripts", "trueup"), "")
	testbed.Equal(t, "its licence files", rpm("--query", "--licensefiles", "trueup"), noticesPath+"\n")
	testbed.Equal(t, "the program's version", strings.Fields(testbed.Run(t, root+"/usr/bin/trueup", "version"))[1], version)
	files := rpm("--query", "--queryformat", `[%{FILEMODES:perms} %{FILEUSERNAME}:%{FILEGROUPNAME} %{FILENAMES}\n]`, "trueup")
	for _, shared := range []string{
		"bash-completion/completions/trueup", "zsh/site-functions/_trueup", "fish/vendor_completions.d/trueup.fish",
		"man/man1/trueup-apply.1.gz", "trueup/trueup.schema.json", "doc/trueup/CHANGELOG.md",
	} {
		if !strings.Contains(files, "-rw-r--r-- root:root /usr/share/"+shared+"\n") {
			t.Errorf("the package lacks /usr/share/%s, as root's and readable by all:\n%s", shared, files)
		}
	}
	return root
}

// requireNotices holds the notices below a root against the modules that the linker has recorded in the program there.
func requireNotices(t *testing.T, root string) {
	info, err := buildinfo.ReadFile(root + "/usr/bin/trueup")
	testbed.Must(t, err)
	want := []string{"Go " + info.GoVersion}
	for _, module := range info.Deps {
		want = append(want, module.Path+" "+module.Version)
	}
	var got []string
	for _, heading := range regexp.MustCompile(`(?m)^=+\n(.+)\nSource: .+\n=+\n\n--- `).FindAllStringSubmatch(testbed.Read(t, root+noticesPath), -1) {
		got = append(got, heading[1])
	}
	testbed.Same(t, "what has notices", got, want...)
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
	expect("0.2.0")
	git("init")
	git("add", ".")
	expect("0.2.0+g" + commit())
	git("tag", "v1.2.0-rc1")
	expect("1.2.0-rc1")
	later := commit()
	expect("1.2.0-rc1+1.g" + later)
	git("tag", "v1.2.0")
	expect("1.2.0")
	testbed.Write(t, dir+"/.ci/version", testbed.Read(t, dir+"/.ci/version")+"\n", 0o755)
	expect("1.2.0+0.g" + later + ".dirty")
}
