//go:build real

package bench

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
	"github.com/trueup-dev/trueup/modules/terraform/registrytest"
)

const stackCount = 20

// sameGC gives the peers the setting that `cache run` gives init.
const sameGC = "GOGC=400"

// fleet is one contender's stacks and cache.
type fleet struct {
	b           *testing.B
	root, cache string
	// init is what runs in each stack.
	init []string
}

// atOnce initialises fresh copies of a stack. Each run is checked before the next, so the last is left to check.
func (f *fleet) atOnce(files map[string]string, cold bool, check func(*fleet)) contender {
	const script = `cd "$0"; for dir in */; do (cd "$dir" && exec "$@") >/dev/null & pids="$pids $!"; done; for pid in $pids; do wait $pid || exit; done`
	ran := false
	return contender{
		argv: append([]string{"sh", "-c", script, f.root}, f.init...),
		before: func() {
			if ran {
				check(f)
			}
			ran = true
			testbed.Must(f.b, os.RemoveAll(f.root))
			if cold {
				testbed.Must(f.b, os.RemoveAll(f.cache))
			}
			for i := range stackCount {
				for name, text := range files {
					testbed.Write(f.b, fmt.Sprintf("%s/%d/%s", f.root, i, name), text, 0o644)
				}
			}
		},
	}
}

// programs counts the providers' programs: as files, and as the stacks reach them.
func (f *fleet) programs() (copies, installed int) {
	testbed.Must(f.b, filepath.WalkDir(filepath.Dir(f.root), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "terraform-provider-") && strings.Contains(entry.Name(), "_v") {
			copies++
		}
		if err == nil && entry.Name() == cache.Native && strings.HasPrefix(path, f.root) {
			found, _ := filepath.Glob(path + "/terraform-provider-*")
			installed += len(found)
		}
		return err
	}))
	return copies, installed
}

func BenchmarkProviderCacheLocked(b *testing.B) { benchmarkProviderCache(b, true) }

func BenchmarkProviderCacheUnlocked(b *testing.B) { benchmarkProviderCache(b, false) }

func benchmarkProviderCache(b *testing.B, withLocks bool) {
	testbed.RequireIsolation(b)
	origin := registrytest.New(b)
	providers := []string{"null", "random"}
	for _, name := range providers {
		origin.Publish(name, "3.0.0", registrytest.Real(b, name, "3.0.0"))
	}
	model := origin.Stack("", providers...)
	testbed.Run(b, "tofu", "-chdir="+model, "init")
	source := testbed.Read(b, model+"/main.tf")
	lock := testbed.Read(b, model+"/"+cache.LockFile)
	unlocked := map[string]string{"main.tf": source, "terragrunt.hcl": ""}
	locked := map[string]string{"main.tf": source, "terragrunt.hcl": "", cache.LockFile: lock}

	newFleet := func(init func(cacheDir string) []string) *fleet {
		dir := b.TempDir()
		return &fleet{b: b, root: dir + "/stacks", cache: dir + "/cache", init: init(dir + "/cache")}
	}
	ours := newFleet(func(dir string) []string {
		return []string{"env", "TRUEUP_CACHE_DIR=" + dir, testbed.Trueup(b), "cache", "run", "--registry", origin.Host, "--", "tofu", "init"}
	})
	plain := newFleet(func(string) []string { return []string{"env", sameGC, "tofu", "init"} })
	// Terragrunt is at its best as one process with one cache server for all the stacks.
	peer := newFleet(func(dir string) []string {
		return []string{sameGC, "terragrunt", "run", "--all", "--non-interactive", "--tf-path", "tofu", "--parallelism", fmt.Sprint(stackCount),
			"--provider-cache", "--provider-cache-dir", dir, "--provider-cache-registry-names", origin.Host}
	})
	check := func(f *fleet) {
		_, installed := f.programs()
		if installed != stackCount*len(providers) {
			b.Fatalf("%s has installed %d providers", f.init, installed)
		}
		for i := range stackCount {
			got := testbed.Read(b, fmt.Sprintf("%s/%d/%s", f.root, i, cache.LockFile))
			// Terragrunt writes a lock file of its own making.
			peersOwn := f == peer && strings.Count(got, "h1:") == len(providers)
			if got != lock && !peersOwn {
				b.Fatalf("%s has locked\n%s\nwant\n%s", f.init, got, lock)
			}
		}
	}
	terragrunt := func(files map[string]string, cold bool) contender {
		c := peer.atOnce(files, cold, check)
		c.argv = append(slices.Clip(peer.init), "--working-dir", peer.root, "--", "init")
		return c
	}

	if withLocks {
		times := race(b, 3, ours.atOnce(locked, true, check), terragrunt(locked, true))
		faster("20 inits with lock files, cold", "Terragrunt", times[0], times[1], 1)
		times = race(b, 3, ours.atOnce(locked, false, check), terragrunt(locked, false), plain.atOnce(locked, false, check))
		faster("20 inits with lock files, warm", "Terragrunt", times[0], times[1], 2)
		faster("20 inits with lock files, warm", "plain init", times[0], times[2], 5)
		check(plain)
	} else {
		times := race(b, 3, ours.atOnce(unlocked, true, check), terragrunt(unlocked, true))
		faster("20 inits without lock files, cold", "Terragrunt", times[0], times[1], 1)
		times = race(b, 3, ours.atOnce(unlocked, false, check), terragrunt(unlocked, false))
		faster("20 inits without lock files, warm", "Terragrunt", times[0], times[1], 1)
	}
	check(ours)
	check(peer)
	copies, _ := ours.programs()
	result("Unpacked copies of 2 providers in 20 stacks", fmt.Sprint(copies), "one of each", copies == len(providers))
}
