//go:build real

package cache_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
	"github.com/trueup-dev/trueup/modules/terraform/registrytest"
)

// bed is one binary, an empty cache, and a registry with a stub of acme/null 1.0.0.
type bed struct {
	*testing.T
	*registrytest.Registry
	binary, cacheDir, home string
}

func withBoth(t *testing.T, test func(b *bed)) {
	testbed.RequireIsolation(t)
	for _, binary := range []string{"tofu", "terraform"} {
		t.Run(binary, func(t *testing.T) {
			b := &bed{T: t, Registry: registrytest.New(t), binary: binary, cacheDir: t.TempDir(), home: os.Getenv("HOME")}
			t.Setenv("TRUEUP_CACHE_DIR", b.cacheDir)
			b.publish("null", "1.0.0")
			test(b)
		})
	}
}

func (b *bed) publish(name, version string) {
	b.Publish(name, version, registrytest.Stub(b.T, name, version))
}

func (b *bed) plainArgv(dir string, flags ...string) []string {
	return append([]string{b.binary, "-chdir=" + dir, "init", "-no-color"}, flags...)
}

func (b *bed) through(argv ...string) []string {
	return append([]string{testbed.Trueup(b.T), "cache", "run", "--registry", b.Host, "--"}, argv...)
}

// plain and cached run an init that must succeed, and give the lock file.
func (b *bed) plain(dir string, flags ...string) string {
	b.Helper()
	testbed.Run(b.T, b.plainArgv(dir, flags...)...)
	return b.lock(dir)
}

func (b *bed) cached(dir string, flags ...string) string {
	b.Helper()
	testbed.Run(b.T, b.through(b.plainArgv(dir, flags...)...)...)
	return b.lock(dir)
}

func (b *bed) lock(dir string) string {
	path := filepath.Join(dir, cache.LockFile)
	info, err := os.Lstat(path)
	if err != nil {
		return "no lock file"
	}
	return info.Mode().String() + "\n" + testbed.Read(b.T, path)
}

// locked is a fresh stack with a lock file, as from a checkout.
func (b *bed) locked(lock string, providers ...string) string {
	dir := b.Stack("", providers...)
	_, text, _ := strings.Cut(lock, "\n")
	testbed.Write(b.T, filepath.Join(dir, cache.LockFile), text, 0o644)
	return dir
}

// try runs a program, and gives its exit code and all that it printed.
func (b *bed) try(argv ...string) (int, string) {
	cmd := testbed.Command(b.Context(), argv...)
	out, _ := cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), string(out)
}

func (b *bed) fails(want string, argv ...string) {
	b.Helper()
	if code, out := b.try(argv...); code != 1 || !strings.Contains(strings.Join(strings.Fields(out), " "), want) {
		b.Fatalf("%s exits with %d, and says\n%s\nwant 1 and %q", argv, code, out, want)
	}
}

func (b *bed) together(dirs []string) {
	b.Helper()
	var group sync.WaitGroup
	for _, dir := range dirs {
		group.Go(func() {
			if code, out := b.try(b.through(b.plainArgv(dir)...)...); code != 0 || strings.Contains(out, "Warning") || strings.Contains(out, "trueup: ") {
				b.Errorf("init exits with %d:\n%s", code, out)
			}
		})
	}
	group.Wait()
}

func (b *bed) place(dataDir, name, version string) string {
	return filepath.Join(dataDir, "providers", b.Host, "acme", name, version, cache.Native)
}

// linked requires that a stack has acme/null as a working link into the store, and gives the program's path.
func (b *bed) linked(dir, version string) string {
	b.Helper()
	target, err := os.Readlink(b.place(dir+"/.terraform", "null", version))
	if err == nil {
		_, err = exec.LookPath(target + "/terraform-provider-null_v" + version)
	}
	if err != nil || !strings.HasPrefix(target, b.cacheDir) {
		b.Fatalf("the provider is not linked into the store: %q, %v", target, err)
	}
	return target + "/terraform-provider-null_v" + version
}

// copies counts the providers' programs below some folders.
func (b *bed) copies(dirs ...string) (n int) {
	for _, dir := range dirs {
		testbed.Must(b.T, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && strings.HasPrefix(entry.Name(), "terraform-provider-") {
				n++
			}
			return err
		}))
	}
	return n
}

func names(t *testing.T, dir string) string {
	entries, err := os.ReadDir(dir)
	testbed.Must(t, err)
	var all []string
	for _, entry := range entries {
		all = append(all, entry.Name())
	}
	return strings.Join(all, " ")
}
