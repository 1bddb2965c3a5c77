package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// describe gives a line for each change, with its path from dir.
func describe(t *testing.T, dir string, changes []Change) []string {
	t.Helper()
	var lines []string
	for _, change := range changes {
		name := strings.TrimPrefix(change.Path, dir+"/")
		node := change.Node
		switch {
		case node == nil:
			lines = append(lines, name+" gone")
		case node.Is(hostfs.Link):
			lines = append(lines, name+" -> "+node.Target)
		case node.Is(hostfs.Dir):
			lines = append(lines, fmt.Sprintf("%s/ %o", name, node.Mode))
		default:
			lines = append(lines, fmt.Sprintf("%s %o %s", name, node.Mode, testbed.Read(t, node.Content.File)))
		}
	}
	return lines
}

// unmounted gives a sandbox of one folder, whose upper folder the test fills in place of the kernel.
func unmounted(t *testing.T) (s *Sandbox, host, upper string) {
	mask := unix.Umask(0o022)
	t.Cleanup(func() { unix.Umask(mask) })
	host = filepath.Join(t.TempDir(), "host")
	lock := testbed.Sure(claimFolder(t.TempDir()))
	s = &Sandbox{lock: lock, layout: layout{Folder: lock.Name(), Mounts: []mount{{Point: host}}, Attributes: userAttributes}}
	t.Cleanup(func() { testbed.Must(t, s.Close()) })
	testbed.Must(t, os.MkdirAll(host, 0o755))
	testbed.Must(t, os.MkdirAll(s.layout.upper(0), 0o755))
	return s, host, s.layout.upper(0)
}

func TestChangesOfFilesAndFolders(t *testing.T) {
	s, host, upper := unmounted(t)
	for _, name := range []string{"etc/copied", "etc/edited", "private/file", "replaced/file"} {
		testbed.Write(t, filepath.Join(host, name), "old", 0o644)
	}
	testbed.Must(t, os.Symlink("etc", host+"/link"))
	testbed.Write(t, upper+"/etc/copied", "old", 0o644)
	testbed.Write(t, upper+"/etc/edited", "new", 0o644)
	for _, path := range []string{host + "/etc/copied", host + "/etc/edited", upper + "/etc/copied", upper + "/etc/edited"} {
		testbed.Must(t, os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
	}
	testbed.Write(t, upper+"/link/new", "new", 0o600)
	testbed.Write(t, upper+"/replaced", "new", 0o644)
	testbed.Must(t, os.Mkdir(upper+"/private", 0o700))

	changes := testbed.Sure(s.Changes())
	testbed.Same(t, "changes", describe(t, host, changes),
		"etc/edited 644 new", "link/ 755", "link/new 600 new", "private/ 700", "replaced 644 new", "replaced/file gone")
	testbed.Equal(t, "a file's inode", changes[0].Node.Inode, 0)
	testbed.Equal(t, "a new folder's inode", changes[1].Node.Inode, 0)
	testbed.Equal(t, "an old folder's inode", changes[3].Node.Inode, testbed.Sure(hostfs.Lstat(host+"/private")).Inode)

	testbed.Must(t, os.Remove(upper+"/link/new"))
	testbed.Must(t, os.Chmod(upper+"/private", 0o755))
	testbed.Same(t, "later changes", describe(t, host, testbed.Sure(s.Changes())), "link/new gone", "private/ 755")
	testbed.Equal(t, "the copy of a removed file", testbed.Read(t, changes[2].Node.Content.File), "new")
}

func TestChangesOfMarkedFolders(t *testing.T) {
	s, host, upper := unmounted(t)
	for _, name := range []string{"old/sub/file", "opaque/hidden"} {
		testbed.Write(t, filepath.Join(host, name), "old", 0o644)
	}
	testbed.Write(t, upper+"/opaque/file", "new", 0o644)
	testbed.Must(t, os.Mkdir(upper+"/renamed", 0o755))
	for _, err := range []error{
		unix.Mknod(upper+"/old", unix.S_IFCHR, 0),
		unix.Setxattr(upper+"/opaque", userAttributes+"opaque", []byte("y"), 0),
		unix.Setxattr(upper+"/renamed", userAttributes+"redirect", []byte("old"), 0),
	} {
		if err != nil {
			t.Skipf("this system cannot make the marks of overlayfs: %v", err)
		}
	}
	testbed.Same(t, "changes", describe(t, host, testbed.Sure(s.Changes())),
		"old gone", "old/sub gone", "old/sub/file gone", "opaque/file 644 new", "opaque/hidden gone",
		"renamed/ 755", "renamed/sub/ 755", "renamed/sub/file 644 old")
}
