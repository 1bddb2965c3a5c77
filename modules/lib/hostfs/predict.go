package hostfs

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/durable"
	"golang.org/x/sys/unix"
)

// This file tells a plan what the kernel will allow its apply.

// CheckWritable refuses a place that root was led to by another user's link,
// unless that user could write there anyway.
func (p *Place) CheckWritable() error {
	if euid != 0 {
		return nil
	}
	for _, hop := range p.Via {
		ownsPlace := p.Node != nil && p.Node.UID == hop.Planter
		couldWrite := ownsPlace || slices.Contains(p.owners, hop.Planter)
		if hop.Planter != 0 && !couldWrite {
			return fmt.Errorf("the link %s, which another user controls, leads to %s, which that user could not write; "+
				"if that is meant, declare the real path", hop.Path, p.Path)
		}
	}
	return nil
}

var (
	euid = os.Geteuid()
	egid = os.Getegid()
)

// NewNode is a node as the kernel would make it in a folder.
func NewNode(kind Type, mode uint32, parent *Node) *Node {
	node := &Node{Type: kind, Mode: mode, UID: euid, GID: egid}
	if parent.Mode&unix.S_ISGID != 0 {
		node.GID = parent.GID
		node.Group = parent.Group
		if kind == Dir {
			node.Mode |= unix.S_ISGID
		}
	}
	return node
}

// CanWriteIn predicts whether this process may change the entries of a folder.
func CanWriteIn(path string, dir *Node) error {
	if err := CheckMutable(path, dir); err != nil {
		return err
	}
	var err error
	if euid != 0 && dir.UID == euid {
		if dir.Mode&0o300 != 0o300 {
			err = unix.EACCES
		}
	} else if dir.Inode != 0 {
		err = unix.Access(path, unix.W_OK|unix.X_OK)
	}
	if errors.Is(err, unix.EACCES) && euid != 0 {
		return fmt.Errorf("cannot write in %s: %w; a plan needs the same rights as its apply, so run both as a user who can", path, err)
	}
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w", path, err)
	}
	return nil
}

// CanOwn predicts whether this process may give a node its owner, group and mode.
func CanOwn(old, node *Node) error {
	if euid == 0 {
		return nil
	}
	groups, err := os.Getgroups()
	ownsOld := old == nil || old.UID == euid
	keepsGroup := old != nil && old.GID == node.GID
	inGroup := node.GID == egid || slices.Contains(groups, node.GID)
	groupAllowed := keepsGroup || inGroup
	if node.UID != euid || !ownsOld || !groupAllowed {
		return foreignOwnerError{}
	}
	return err
}

// The kernel's limits, in bytes.
const (
	maxName = 255
	maxPath = unix.PathMax - 1
)

// CheckNames predicts whether the kernel takes the path of a node, and the target if it is a link.
func CheckNames(path string, node *Node) error {
	if node == nil {
		return nil
	}
	name := filepath.Base(path)
	switch {
	case len(name) > maxName:
		return fmt.Errorf("the name %.20s… has %d bytes, and a file system takes %d", name, len(name), maxName)
	case max(len(path), len(durable.TempName(path))) > maxPath:
		return fmt.Errorf("the path %.40s… has %d bytes, which is too long for the kernel", path, len(path))
	case len(node.Target) > maxPath:
		return fmt.Errorf("the target of %s has %d bytes, and the kernel takes %d", path, len(node.Target), maxPath)
	}
	return nil
}

// CheckMutable predicts whether what is at a path can be changed at all, even by root.
func CheckMutable(path string, node *Node) error {
	if node == nil || node.Inode == 0 || node.Type == Link {
		return nil
	}
	flag := lockFlag(path)
	if flag != "" {
		return fmt.Errorf("%s is %s, so not even root can change it; `chattr -ia` lifts that", path, flag)
	}
	if errors.Is(unix.Access(path, unix.W_OK), unix.EROFS) {
		return fmt.Errorf("cannot change %s: %w", path, unix.EROFS)
	}
	return nil
}

// RoomIn gives the device of the file system that holds a path, or will, and how many bytes are free there.
func RoomIn(path string) (device uint64, free int64) {
	var st unix.Stat_t
	for unix.Stat(path, &st) != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	var fs unix.Statfs_t
	if err := unix.Statfs(path, &fs); err != nil || fs.Blocks == 0 {
		// The file system does not tell, so the write will.
		return nodeOf(&st).Device, math.MaxInt64
	}
	return nodeOf(&st).Device, int64(fs.Bavail) * int64(fs.Bsize) //nolint:unconvert // 32 bits on macOS
}

// foreignOwnerError is a lack of permission, in words that say which.
type foreignOwnerError struct{}

func (foreignOwnerError) Error() string { return "only root can set or keep that owner and group" }

func (foreignOwnerError) Unwrap() error { return fs.ErrPermission }
