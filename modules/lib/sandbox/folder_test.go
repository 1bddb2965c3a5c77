package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestOnlyAbandonedFoldersAreCleared(t *testing.T) {
	dir := t.TempDir()
	live := testbed.Sure(claimFolder(dir))
	defer live.Close()
	testbed.Write(t, dir+"/sandbox-1/0/upper/file", "", 0o644)
	testbed.Write(t, dir+"/sandbox-debs/file", "", 0o644)
	next := testbed.Sure(claimFolder(dir))
	defer next.Close()
	want := []string{filepath.Base(live.Name()), filepath.Base(next.Name()), "sandbox-debs"}
	slices.Sort(want)
	testbed.Same(t, "folders", slices.Sorted(slices.Values(testbed.Sure(namesIn(dir)))), want...)
	testbed.Equal(t, "mode", testbed.Sure(os.Stat(next.Name())).Mode().Perm(), 0o700)
}
