package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// writeAll carries out a Put. It runs inside, so that links lead where they do for the programs.
func writeAll(changes []Change, staging *os.Root) error {
	unix.Umask(0o022)
	for _, change := range changes {
		if err := write(change.Path, change.Node, staging); err != nil {
			return fmt.Errorf("cannot put %s in the sandbox: %w", change.Path, err)
		}
	}
	return nil
}

func write(path string, node *hostfs.Node, staging *os.Root) error {
	if node == nil {
		return os.RemoveAll(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	old, err := hostfs.Lstat(path)
	if err != nil {
		return err
	}
	folderStays := old.Is(hostfs.Dir) && node.Is(hostfs.Dir)
	if !folderStays {
		if err := replace(path, node, staging); err != nil {
			return err
		}
	}
	uid, gid := owners(node)
	if err := os.Lchown(path, uid, gid); err != nil {
		return err
	}
	if node.Is(hostfs.Link) {
		return nil
	}
	return unix.Chmod(path, node.Mode)
}

func replace(path string, node *hostfs.Node, staging *os.Root) error {
	if node.Is(hostfs.Special) {
		return errors.New("it is not a file, a folder or a link")
	}
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	switch node.Type {
	case hostfs.Dir:
		return os.Mkdir(path, 0o700)
	case hostfs.Link:
		return os.Symlink(node.Target, path)
	case hostfs.File:
		return copyStaged(path, staging, filepath.Base(node.Content.File))
	}
	return fmt.Errorf("%q is no type of file", node.Type)
}

func copyStaged(path string, staging *os.Root, name string) error {
	from, err := staging.Open(name)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

// owners gives a node's ids. A pending one is that of its name, or else root's.
func owners(node *hostfs.Node) (uid, gid int) {
	uid = max(node.UID, 0)
	gid = max(node.GID, 0)
	if node.UID == hostfs.PendingID {
		owner, err := user.Lookup(node.Owner)
		if err == nil {
			uid, _ = strconv.Atoi(owner.Uid) // It is a number on Linux.
		}
	}
	if node.GID == hostfs.PendingID {
		group, err := user.LookupGroup(node.Group)
		if err == nil {
			gid, _ = strconv.Atoi(group.Gid) // It is a number on Linux.
		}
	}
	return uid, gid
}
