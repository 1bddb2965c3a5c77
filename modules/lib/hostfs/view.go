package hostfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/content"
)

// Overlay is changes that are not on the disk yet, by real path.
type Overlay interface {
	// Node is nil for a path that is to be removed.
	Node(path string) (node *Node, overlaid bool)
	Names(dir string) []string
}

// View is the file system with an overlay on top. It remembers the folders that
// it has resolved, so use a new one after a change. It is safe for concurrent use.
type View struct {
	// Overlay may be nil.
	Overlay Overlay
	// RescueDir holds the copies that writes in place keep.
	RescueDir string

	dirs    sync.Map // path as given → *Place
	rescue  sync.Once
	rescued []string
}

// Place is where a path leads.
type Place struct {
	// Path holds no link, except perhaps as its last element.
	Path string
	// Node is nil if nothing is there.
	Node *Node
	// Missing lists the folders above Path that do not exist, outermost first.
	Missing []string
	// Parent is the nearest folder above Path that exists.
	Parent *Node
	// Via lists the links that were followed.
	Via []Hop
	// owners are the users who own a folder above Path.
	owners []int
}

// Hop is a link that was followed, and who could have put it there, if not root.
type Hop struct {
	Path    string
	Planter int
}

// NotDirError says that a path leads through something that is no folder.
type NotDirError struct {
	Path string
	Type Type
}

func (e *NotDirError) Error() string {
	return fmt.Sprintf("%s is a %s, not a directory", e.Path, e.Type)
}

func (v *View) overlaid(path string) (*Node, bool) {
	if v.Overlay == nil {
		return nil, false
	}
	return v.Overlay.Node(path)
}

// Lstat reads a real path.
func (v *View) Lstat(path string) (*Node, error) {
	if node, overlaid := v.overlaid(path); overlaid {
		return node, nil
	}
	node, err := Lstat(path)
	if node != nil && node.Type == File && v.RescueDir != "" {
		v.rescue.Do(func() { v.rescued, _ = filepath.Glob(filepath.Join(v.RescueDir, "*.old")) }) // the pattern is valid
		if len(v.rescued) > 0 && slices.Contains(v.rescued, rescuePath(v.RescueDir, path, node)) {
			kept, err := Lstat(rescuePath(v.RescueDir, path, node))
			if kept != nil {
				node.Torn, node.Content = true, &content.Content{File: kept.Content.File, Size: kept.Size}
			}
			return node, err
		}
	}
	return node, err
}

// List gives the sorted names in a real folder.
func (v *View) List(dir string, node *Node) ([]string, error) {
	var names []string
	if v.Overlay != nil {
		names = v.Overlay.Names(dir)
	}
	if node.Inode != 0 {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		node, overlaid := v.overlaid(filepath.Join(dir, name))
		return overlaid && node == nil
	}), nil
}

// Resolve follows the links in a clean absolute path, the last element too if follow is set.
func (v *View) Resolve(path string, follow bool) (*Place, error) {
	if !filepath.IsAbs(path) {
		return nil, fmt.Errorf("%q is not an absolute path", path)
	}
	if path == "/" {
		node, err := v.Lstat(path)
		return &Place{Path: path, Node: node, Parent: node}, err
	}
	i := strings.LastIndexByte(path, '/')
	dir := path[:max(i, 1)]
	cached, ok := v.dirs.Load(dir)
	if !ok {
		place, err := v.Resolve(dir, true)
		if err != nil {
			return nil, err
		}
		cached, _ = v.dirs.LoadOrStore(dir, place)
	}
	return v.step(cached.(*Place), path[i+1:], follow)
}

// Child is the place of a name in a folder. A link there is not followed.
func (v *View) Child(dir *Place, name string) (*Place, error) { return v.step(dir, name, false) }

func (v *View) step(dir *Place, name string, follow bool) (*Place, error) {
	place := &Place{Path: strings.TrimSuffix(dir.Path, "/") + "/" + name, Parent: dir.Node, Via: dir.Via, owners: dir.owners}
	switch {
	case dir.Node == nil:
		place.Missing, place.Parent = append(slices.Clip(dir.Missing), dir.Path), dir.Parent
		return place, nil
	case dir.Node.Type != Dir:
		return nil, &NotDirError{dir.Path, dir.Node.Type}
	case dir.Node.UID != 0 && euid == 0:
		place.owners = append(slices.Clip(dir.owners), dir.Node.UID)
	}
	var err error
	if place.Node, err = v.Lstat(place.Path); err != nil || !follow || place.Node == nil || place.Node.Type != Link {
		return place, err
	}
	return v.followLink(dir, place)
}

func (v *View) followLink(dir, link *Place) (*Place, error) {
	const maxLinks = 40
	if len(link.Via) >= maxLinks {
		return nil, &fs.PathError{Op: "cannot follow", Path: link.Path, Err: unix.ELOOP}
	}
	hop := Hop{Path: link.Path, Planter: link.Node.UID}
	if hop.Planter == 0 && link.Parent.UID != 0 {
		hop.Planter = link.Parent.UID
	}
	via, at := append(slices.Clip(link.Via), hop), dir
	var err error
	jump := func(path string) {
		if at, err = v.Resolve(path, false); err == nil {
			at.Via = via
		}
	}
	if filepath.IsAbs(link.Node.Target) {
		jump("/")
	} else {
		jump(dir.Path)
	}
	for name := range strings.SplitSeq(link.Node.Target, "/") {
		switch {
		case err != nil || name == "" || name == ".":
		case name == "..":
			jump(filepath.Dir(at.Path))
		default:
			if at, err = v.step(at, name, true); err == nil {
				via = at.Via
			}
		}
	}
	return at, err
}

// CheckWritable refuses a place that root was led to by another user's link,
// unless that user could write there anyway.
func (p *Place) CheckWritable() error {
	if euid != 0 {
		return nil
	}
	for _, hop := range p.Via {
		if hop.Planter != 0 && !slices.Contains(p.owners, hop.Planter) && (p.Node == nil || p.Node.UID != hop.Planter) {
			return fmt.Errorf("the link %s, which another user controls, leads to %s, which that user could not write; "+
				"if that is meant, declare the real path", hop.Path, p.Path)
		}
	}
	return nil
}

var euid, egid = os.Geteuid(), os.Getegid()

// NewNode is a node as the kernel would make it in a folder.
func NewNode(kind Type, mode uint32, parent *Node) *Node {
	node := &Node{Type: kind, Mode: mode, UID: euid, GID: egid}
	if parent.Mode&unix.S_ISGID != 0 {
		node.GID, node.Group = parent.GID, parent.Group
		if kind == Dir {
			node.Mode |= unix.S_ISGID
		}
	}
	return node
}

// CanWriteIn predicts whether this process may change the entries of a folder.
func CanWriteIn(path string, dir *Node) error {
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
	} else if err != nil {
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
	inherited := old != nil && old.GID == node.GID
	if node.UID != euid || old != nil && old.UID != euid || !inherited && node.GID != egid && !slices.Contains(groups, node.GID) {
		err = errors.New("only root can set or keep that owner and group")
	}
	return err
}
