// Package hostfs reads and changes this host's file system: through changes
// that are still pending, atomically, and without being misled by links.
package hostfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules/lib/content"
	"golang.org/x/sys/unix"
)

// Type is what a path holds.
type Type string

// The types. Special is a device, a pipe or a socket.
const (
	File    Type = "file"
	Dir     Type = "directory"
	Link    Type = "symlink"
	Special Type = "special file"
)

// PendingID is the id of a user or group that is still to be created.
const PendingID = -2

// Node is what is at a path, or will be once pending changes are applied.
type Node struct {
	Type Type   `json:"type"`
	Mode uint32 `json:"mode"`
	UID  int    `json:"uid"`
	GID  int    `json:"gid"`
	// Owner and Group are the names that go with a PendingID.
	Owner   string           `json:"owner,omitempty"`
	Group   string           `json:"group,omitempty"`
	Target  string           `json:"target,omitempty"`
	Content *content.Content `json:"content,omitempty"`
	// Attributes are the extended ones, which only a backup holds.
	Attributes map[string][]byte `json:"attributes,omitempty"`
	// Managed are the extended attributes that a resource declares, such as an ACL. An empty value stands for none.
	Managed map[string][]byte `json:"managed,omitempty"`
	// PendingRules spells the entries of its ACLs that have a PendingID.
	PendingRules []string `json:"pending_rules,omitempty"`

	// Inode is zero for what does not exist yet.
	Inode    uint64 `json:"inode,omitzero"`
	Device   uint64 `json:"device,omitzero"`
	Links    uint64 `json:"links,omitzero"`
	Size     int64  `json:"size,omitzero"`
	Modified int64  `json:"modified,omitzero"`
	// Changed is the time of the last change of any kind, which no program can set.
	Changed int64 `json:"-"`
	// Unsure is set if it is pending, and an install script may give it another mode or owner.
	Unsure bool `json:"unsure,omitzero"`
	// Torn is set if a write in place was cut short. Content is then the copy that was kept.
	Torn bool `json:"torn,omitzero"`
}

// UnknownFile is a file of which nothing is known but that it will be there.
func UnknownFile() *Node {
	return &Node{Type: File, Mode: 0o644, UID: euid, GID: egid, Content: &content.Content{Unknown: true}}
}

// Private reports whether others cannot read the node.
func (n *Node) Private() bool { return n != nil && n.Mode&0o004 == 0 }

// InodeSpace starts the key of a file that has several names.
const InodeSpace = "inode:"

// InodeKey is the key that all the hard links of a file share. It is empty for anything with one name.
func (n *Node) InodeKey() string {
	if n == nil || n.Type != File || n.Links < 2 {
		return ""
	}
	return fmt.Sprintf("%s%d.%d", InodeSpace, n.Device, n.Inode)
}

// same reports whether two reads saw the same thing. Either may be nil.
func (n *Node) same(other *Node) bool {
	if n == nil || other == nil {
		return n == other
	}
	if n.Type != other.Type || n.Inode != other.Inode {
		return false
	}
	if n.Type == Dir {
		// A folder changes whenever its entries do, which is no conflict.
		return true
	}
	sameBytes := n.Size == other.Size && n.Modified == other.Modified
	sameAccess := n.Mode == other.Mode && n.UID == other.UID && n.GID == other.GID
	return sameBytes && sameAccess
}

// Is reports whether a node, which may be nil, has a type.
func (n *Node) Is(t Type) bool { return n != nil && n.Type == t }

// Lstat reads what is at a path now, without following a link there. It is nil if nothing is.
func Lstat(path string) (*Node, error) {
	node, err := statAt(unix.AT_FDCWD, path)
	if err != nil {
		return nil, &fs.PathError{Op: "cannot read", Path: path, Err: err}
	}
	if node.Is(Link) {
		node.Target, err = os.Readlink(path)
	} else if node.Is(File) {
		node.Content = &content.Content{File: path, Inode: node.Inode, Size: node.Size}
	}
	return node, err
}

func statAt(dir int, name string) (*Node, error) {
	var st unix.Stat_t
	err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	cannotExist := errors.Is(err, unix.ENAMETOOLONG) && len(filepath.Base(name)) > maxName
	if errors.Is(err, unix.ENOENT) || cannotExist {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return nodeOf(&st), nil
}

func nodeOf(st *unix.Stat_t) *Node {
	n := &Node{
		Type:     Special,
		Mode:     uint32(st.Mode & 0o7777), //nolint:unconvert // 16 bits on macOS
		UID:      int(st.Uid),
		GID:      int(st.Gid),
		Inode:    st.Ino,
		Device:   uint64(st.Dev),   //nolint:unconvert // narrower on macOS
		Links:    uint64(st.Nlink), //nolint:unconvert // narrower on arm64 and macOS
		Size:     st.Size,
		Modified: st.Mtim.Nano(),
		Changed:  st.Ctim.Nano(),
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		n.Type = File
	case unix.S_IFDIR:
		n.Type = Dir
	case unix.S_IFLNK:
		n.Type = Link
	}
	return n
}

// IsMountPoint reports whether something is mounted at path, a bind mount of the same file system included.
func IsMountPoint(path string) bool { return mountedAt(unix.AT_FDCWD, path) }

// CheckReadable predicts whether this process can read a file's content.
func (n *Node) CheckReadable() error {
	if euid == 0 || n.Content.File == "" {
		return nil
	}
	if err := unix.Access(n.Content.File, unix.R_OK); err != nil {
		return &fs.PathError{Op: "cannot read", Path: n.Content.File, Err: err}
	}
	return nil
}
