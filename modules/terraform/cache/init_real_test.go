//go:build real

package cache_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
	"github.com/trueup-dev/trueup/modules/terraform/registrytest"
)

func TestRealTwentyInitsAtOnce(t *testing.T) {
	withBoth(t, func(b *bed) {
		b.Publish("null", "3.0.0", registrytest.Real(b.T, "null", "3.0.0"))
		const body = `resource "null_resource" "a" {}`
		want := b.plain(b.Stack(body, "null ~> 3.0"))
		for _, round := range []string{"cold", "warm", "cold and locked"} {
			if round == "cold and locked" {
				testbed.Must(b.T, os.RemoveAll(b.cacheDir))
			}
			var dirs []string
			for i := range 20 {
				if dirs = append(dirs, b.Stack(body, "null ~> 3.0")); round == "cold and locked" {
					dirs[i] = b.locked(want, "null ~> 3.0")
				}
			}
			before := b.Downloads()
			b.together(dirs)
			testbed.Equal(b.T, round+": downloads", b.Downloads()-before, map[bool]int{true: 0, false: 1}[round == "warm"])
			for _, dir := range dirs {
				testbed.Equal(b.T, round+": the lock file", b.lock(dir), want)
				testbed.Equal(b.T, round+": the folder", names(b.T, dir), ".terraform .terraform.lock.hcl main.tf")
				if b.linked(dir, "3.0.0"); b.Failed() {
					return
				}
			}
			testbed.Equal(b.T, round+": unpacked copies", b.copies(append(dirs, b.cacheDir)...), 1)
			testbed.Run(b.T, b.binary, "-chdir="+dirs[19], "plan")
		}
		testbed.Equal(b.T, "private files left", names(b.T, b.cacheDir+"/terraform/scratch"), "")
	})
}

func TestRealRememberedHashesGivePlainInitsResult(t *testing.T) {
	withBoth(t, func(b *bed) {
		b.publish("null", "1.1.0")
		b.publish("other", "2.0.0")
		b.cached(b.Stack("", "null", "other"))
		sums := b.Count("SHA256SUMS")
		b.cached(b.Stack("", "null >= 1.0"))
		testbed.Equal(b.T, "requests for checksums that were verified already", b.Count("SHA256SUMS"), sums)

		module := fmt.Sprintf("module \"m\" { source = \"%s/acme/greeting/null\" }", b.Host)
		for _, c := range []struct {
			body      string
			providers []string
		}{
			{"", []string{"null", "other"}},
			{"", []string{"null >= 1.0, < 9.0"}},
			{"# other", []string{"null < 1.1"}},
			{module, []string{"null 1.0.0"}},
			{"# null other", nil},
		} {
			plain, cached := b.Stack(c.body, c.providers...), b.Stack(c.body, c.providers...)
			testbed.Equal(b.T, fmt.Sprint("the lock file of ", c), b.cached(cached), b.plain(plain))
			testbed.Equal(b.T, "the folder", names(b.T, cached), names(b.T, plain))
			installed := func(dir string) string {
				found, _ := filepath.Glob(dir + "/.terraform/providers/*/*/*/*")
				return strings.ReplaceAll(fmt.Sprint(found), dir, "")
			}
			testbed.Equal(b.T, "what is installed", installed(cached), installed(plain))
		}
		b.publish("null", "1.2.0")
		testbed.Equal(b.T, "after a new release", b.cached(b.Stack("", "null")), b.plain(b.Stack("", "null")))

		impossible := b.Stack("", "null > 7.0")
		b.fails("no available releases match", b.through(b.plainArgv(impossible)...)...)
		testbed.Equal(b.T, "the folder after a failure", names(b.T, impossible), "main.tf")
	})
}

func TestRealCommittedLockFilesAreInitsAlone(t *testing.T) {
	withBoth(t, func(b *bed) {
		whole := b.cached(b.Stack("", "null"))
		without := func(pattern string) string {
			return regexp.MustCompile(`(?m)^ +"`+pattern+`.*\n`).ReplaceAllString(whole, "")
		}
		for name, lock := range map[string]string{
			"whole": whole + "# a comment\n", "only h1": without("h1:"), "only zh": without("zh:"),
			"wrong":     regexp.MustCompile(`"h1:.*"`).ReplaceAllString(without("zh:"), `"h1:`+strings.Repeat("A", 43)+`="`),
			"malformed": whole + "provider {", "empty": "\n",
		} {
			for _, flags := range [][]string{nil, {"-lockfile=readonly"}} {
				plain, cached := b.locked(lock, "null"), b.locked(lock, "null")
				wantCode, wantOut := b.try(b.plainArgv(plain, flags...)...)
				code, out := b.try(b.through(b.plainArgv(cached, flags...)...)...)
				what := fmt.Sprint(name, flags, ": ")
				testbed.Equal(b.T, what+"the exit code", code, wantCode)
				testbed.Equal(b.T, what+"the lock file", b.lock(cached), b.lock(plain))
				complaints := regexp.MustCompile(`(?m)^(Warning|Error): .*`)
				testbed.Equal(b.T, what+"the complaints", fmt.Sprint(complaints.FindAllString(out, -1)), fmt.Sprint(complaints.FindAllString(wantOut, -1)))
			}
		}
		unlocked := b.Stack("", "null")
		b.fails("read-only", b.through(b.plainArgv(unlocked, "-lockfile=readonly")...)...)
		testbed.Equal(b.T, "the lock file", b.lock(unlocked), "no lock file")
	})
}

func TestRealUpgrade(t *testing.T) {
	withBoth(t, func(b *bed) {
		plain, cached := b.Stack("", "null"), b.Stack("", "null")
		old := b.plain(plain)
		b.cached(cached)
		b.publish("null", "1.1.0")
		testbed.Equal(b.T, "without -upgrade", b.cached(cached), old)
		testbed.Equal(b.T, "with -upgrade", b.cached(cached, "-upgrade"), b.plain(plain, "-upgrade"))
		b.linked(cached, "1.1.0")
		testbed.Must(b.T, os.Remove(filepath.Join(cached, cache.LockFile)))
		testbed.Equal(b.T, "with the links left and the lock file gone", b.cached(cached, "-upgrade"), b.lock(plain))
	})
}

func TestRealPrivateRegistry(t *testing.T) {
	withBoth(t, func(b *bed) {
		b.Admit("s3cret")
		body := fmt.Sprintf("module \"m\" { source = \"%s/acme/greeting/null\" }", b.Host)
		helper := "#!/bin/sh\n[ \"$1 $2\" = 'vault get' ] && echo '{\"token\": \"s3cret\"}'\n"
		for name, files := range map[string]map[string]string{
			"a block":  {".terraformrc": fmt.Sprintf("credentials %q { token = \"s3cret\" }", b.Host)},
			"a login":  {".terraform.d/credentials.tfrc.json": fmt.Sprintf(`{"credentials": {%q: {"token": "s3cret"}}}`, b.Host)},
			"a helper": {".terraformrc": `credentials_helper "test" { args = ["vault"] }`, ".terraform.d/plugins/terraform-credentials-test": helper},
		} {
			home := b.TempDir()
			b.Setenv("HOME", home)
			for path, text := range files {
				testbed.Write(b.T, filepath.Join(home, path), text, 0o700)
			}
			want, before := b.plain(b.Stack(body, "null")), testbed.Tree(b.T, home)
			for _, dir := range []string{b.Stack(body, "null"), b.locked(want, "null")} {
				testbed.Must(b.T, os.RemoveAll(b.cacheDir))
				testbed.Equal(b.T, name, b.cached(dir), want)
				b.linked(dir, "1.0.0")
			}
			testbed.Equal(b.T, name+": the user's files", testbed.Tree(b.T, home), before)
			if strings.Contains(testbed.Tree(b.T, b.cacheDir), "s3cret") {
				b.Errorf("%s: the token is in the cache", name)
			}
		}
		b.Setenv("HOME", b.home)
		b.fails("authentication credentials", b.through(b.plainArgv(b.Stack("", "null"))...)...)
	})
}

func TestRealMirrorsAndExclusions(t *testing.T) {
	withBoth(t, func(b *bed) {
		excluded := registrytest.New(b.T)
		mirror, home := b.TempDir(), os.Getenv("HOME")
		testbed.Write(b.T, filepath.Join(mirror, excluded.Host, "acme/kept/1.0.0", cache.Native, "terraform-provider-kept_v1.0.0"), "mirrored", 0o755)
		stack := func() string {
			dir := b.Stack("", "null")
			testbed.Write(b.T, dir+"/kept.tf", `module "kept" { source = "`+"./kept"+`" }`, 0o644)
			testbed.Must(b.T, os.Rename(excluded.Stack("", "kept"), dir+"/kept"))
			return dir
		}
		for name, config := range map[string]string{
			"HCL":  "provider_installation {\n filesystem_mirror {\n path = %q\n }\n direct {\n exclude = [\"%s/*/*\"]\n }\n}\n",
			"JSON": `{"provider_installation": {"filesystem_mirror": [{"path": %q}], "direct": [{"exclude": ["%s/*/*"]}]}}`,
		} {
			testbed.Write(b.T, home+"/.terraformrc", fmt.Sprintf(config, mirror, excluded.Host), 0o600)
			want, dir := b.plain(stack()), stack()
			for range 2 {
				testbed.Run(b.T, append([]string{testbed.Trueup(b.T), "cache", "run", "--registry", b.Host + "," + excluded.Host, "--"}, b.plainArgv(dir)...)...)
				testbed.Equal(b.T, name, b.lock(dir), want)
				b.linked(dir, "1.0.0")
			}
		}
		testbed.Equal(b.T, "requests to the excluded registry", excluded.Count("/"), 0)
	})
}

func TestRealLocalPackagesAreReused(t *testing.T) {
	withBoth(t, func(b *bed) {
		plugins := b.TempDir()
		b.Setenv("TF_PLUGIN_CACHE_DIR", plugins)
		lock := b.plain(b.Stack("", "null"))
		theirs := testbed.Tree(b.T, plugins)
		dir := b.locked(lock, "null")
		b.cached(dir)
		b.linked(dir, "1.0.0")
		testbed.Equal(b.T, "downloads", b.Downloads(), 1)
		testbed.Equal(b.T, "the user's plugin cache", testbed.Tree(b.T, plugins), theirs)

		testbed.Must(b.T, os.RemoveAll(b.cacheDir))
		testbed.Write(b.T, filepath.Join(plugins, b.Host, "acme/null/1.0.0", cache.Native, "terraform-provider-null_v1.0.0"), "altered", 0o755)
		b.cached(dir)
		testbed.Equal(b.T, "downloads after their copy was altered", b.Downloads(), 2)
		testbed.Equal(b.T, "the program", testbed.Read(b.T, b.linked(dir, "1.0.0")), "#!/bin/false\nnull1.0.0")
	})
}

func TestRealScriptsAndDataFolders(t *testing.T) {
	withBoth(t, func(b *bed) {
		want, one, two, data := b.plain(b.Stack("", "null")), b.Stack("", "null"), b.Stack("", "null"), b.TempDir()
		script := `cd "$1" && "$0" init && TF_DATA_DIR="$3" "$0" -chdir="$2" init && "$0" version && exit 42`
		relative, _ := filepath.Rel(one, two)
		code, out := b.try(b.through("sh", "-c", script, b.binary, one, relative, data)...)
		testbed.Equal(b.T, out+"the exit code", code, 42)
		testbed.Equal(b.T, "the lock files", b.lock(one)+b.lock(two), want+want)
		testbed.Equal(b.T, "the second folder", names(b.T, two), ".terraform.lock.hcl main.tf")
		target, err := os.Readlink(b.place(data, "null", "1.0.0"))
		testbed.Must(b.T, err)
		testbed.Equal(b.T, "the link in TF_DATA_DIR", target, filepath.Dir(b.linked(one, "1.0.0")))
		testbed.Equal(b.T, "downloads", b.Downloads(), 2)

		// Without --registry, only a lock file has a host fronted.
		direct, fronted := b.Stack("", "null"), b.locked(want, "null")
		for _, dir := range []string{direct, fronted} {
			testbed.Run(b.T, append([]string{testbed.Trueup(b.T), "cache", "run", "--"}, b.plainArgv(dir)...)...)
		}
		testbed.Equal(b.T, "copies in the stack that was not fronted", b.copies(direct), 1)
		b.linked(fronted, "1.0.0")
	})
}

func TestRealNetrcIsUsedAsTheBinaryWould(t *testing.T) {
	withBoth(t, func(b *bed) {
		testbed.Write(b.T, b.home+"/.netrc", "machine "+b.Host+" login me password s:e/cret\n", 0o600)
		b.Hook(func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.HasSuffix(r.URL.Path, ".zip") {
				return false
			}
			if name, password, _ := r.BasicAuth(); name+" "+password != "me s:e/cret" {
				w.WriteHeader(http.StatusUnauthorized)
			} else {
				_, _ = w.Write(registrytest.Stub(b.T, "null", "1.0.0"))
			}
			return true
		})
		plain, _ := b.try(b.plainArgv(b.Stack("", "null"))...)
		cached, out := b.try(b.through(b.plainArgv(b.Stack("", "null"))...)...)
		if want := map[string]int{"tofu": 1, "terraform": 0}[b.binary]; plain != want || cached != want || strings.Contains(out+testbed.Tree(b.T, b.cacheDir), "cret") {
			b.Errorf("plain init exits with %d, and through the cache with %d; want %d, and no password kept or shown\n%s", plain, cached, want, out)
		}
	})
}

func TestRealLinksAreMadeBetweenTheBackendAndTheInstallation(t *testing.T) {
	withBoth(t, func(b *bed) {
		dir := b.locked(b.cached(b.Stack("", "null")), "null")
		spy := filepath.Join(b.TempDir(), b.binary)
		testbed.Write(b.T, spy, "#!/bin/sh -e\ntest ! -e "+dir+"/.terraform\nexec "+b.binary+` "$@"`, 0o755)
		if code, out := b.try(b.through(spy, "-chdir="+dir, "init")...); code != 0 || !strings.Contains(out, "Using previously-installed") {
			b.Errorf("init exits with %d:\n%s", code, out)
		}
		b.linked(dir, "1.0.0")
	})
}
