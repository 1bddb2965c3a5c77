package hostfs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/linkwalk"
)

// Overlay is changes that are not on the disk yet, by real path.
type Overlay interface {
	// Node is nil for a path that is to be removed.
	Node(path string) (node *Node, overlaid bool)
	Names(dir string) []string
	// Inode gives a file with several names as it will be, if its mode or owner is to change by any of them.
	Inode(key string) *Node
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
	node, err := v.lstatName(path)
	if node.InodeKey() == "" || v.Overlay == nil {
		return node, err
	}
	shared := v.Overlay.Inode(node.InodeKey())
	if shared != nil {
		node.Mode = shared.Mode
		node.UID = shared.UID
		node.Owner = shared.Owner
		node.GID = shared.GID
		node.Group = shared.Group
		node.Managed = shared.Managed
		node.PendingRules = shared.PendingRules
	}
	return node, err
}

// lstatName is Lstat without the changes that are made by way of a file's other names.
func (v *View) lstatName(path string) (*Node, error) {
	node, overlaid := v.overlaid(path)
	if overlaid {
		return node, nil
	}
	node, err := Lstat(path)
	if node == nil || node.Type != File || !v.hasRescueCopy(path, node) {
		return node, err
	}
	kept, err := Lstat(rescuePath(v.RescueDir, path, node))
	if kept != nil {
		node.Torn = true
		node.Content = &content.Content{File: kept.Content.File, Size: kept.Size}
	}
	return node, err
}

// hasRescueCopy reports whether a write in place that was cut short has left a copy of a file.
func (v *View) hasRescueCopy(path string, node *Node) bool {
	if v.RescueDir == "" {
		return false
	}
	v.rescue.Do(func() {
		v.rescued, _ = filepath.Glob(filepath.Join(v.RescueDir, "*.old")) // the pattern is valid
	})
	return len(v.rescued) > 0 && slices.Contains(v.rescued, rescuePath(v.RescueDir, path, node))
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
	dir, name, err := v.resolveFolder(path)
	if err != nil {
		return nil, err
	}
	return v.step(dir, name, follow)
}

// resolveFolder gives the place of the folder that holds a path, and the path's name there.
func (v *View) resolveFolder(path string) (folder *Place, name string, err error) {
	i := strings.LastIndexByte(path, '/')
	dir := path[:max(i, 1)]
	cached, ok := v.dirs.Load(dir)
	if !ok {
		place, err := v.Resolve(dir, true)
		if err != nil {
			return nil, "", err
		}
		cached, _ = v.dirs.LoadOrStore(dir, place)
	}
	return cached.(*Place), path[i+1:], nil
}

// PlaceOf gives the place of a file that has just been read from the disk, without reading it again. It is nil if the
// view may show something else there.
func (v *View) PlaceOf(file *Node) *Place {
	path := file.Content.File
	dir, _, err := v.resolveFolder(path)
	_, overlaid := v.overlaid(path)
	if err != nil || overlaid || dir.Via != nil || !dir.Node.Is(Dir) {
		return nil
	}
	if file.InodeKey() != "" || v.hasRescueCopy(path, file) {
		return nil
	}
	place := dir.below(path)
	place.Node = file
	return place
}

// below starts the place of a path in a folder.
func (p *Place) below(path string) *Place {
	place := &Place{Path: path, Parent: p.Node, Via: p.Via, owners: p.owners}
	if p.Node != nil && p.Node.UID != 0 && euid == 0 {
		place.owners = append(slices.Clip(p.owners), p.Node.UID)
	}
	return place
}

// Child is the place of a name in a folder. A link there is not followed.
func (v *View) Child(dir *Place, name string) (*Place, error) { return v.step(dir, name, false) }

func (v *View) step(dir *Place, name string, follow bool) (*Place, error) {
	place := dir.below(strings.TrimSuffix(dir.Path, "/") + "/" + name)
	switch {
	case dir.Node == nil:
		place.Missing = append(slices.Clip(dir.Missing), dir.Path)
		place.Parent = dir.Parent
		return place, nil
	case dir.Node.Type != Dir:
		return nil, &NotDirError{dir.Path, dir.Node.Type}
	}
	node, err := v.Lstat(place.Path)
	if err != nil {
		return place, err
	}
	place.Node = node
	if follow && place.isLink() {
		return v.followLink(dir, name)
	}
	return place, nil
}

func (p *Place) isLink() bool { return p.Node != nil && p.Node.Type == Link }

// hop describes the link at a place.
func (p *Place) hop() Hop {
	return Hop{Path: p.Path, Planter: cmp.Or(p.Node.UID, p.Parent.UID)}
}

// followLink gives the place that a link in a folder leads to.
func (v *View) followLink(dir *Place, name string) (*Place, error) {
	walk := &linkWalk{view: v, current: dir, via: slices.Clip(dir.Via)}
	end, err := linkwalk.Walk(dir.Path, name, true, walk.step)
	if err != nil {
		return nil, err
	}
	if err := walk.moveTo(end.Path); err != nil {
		return nil, err
	}
	walk.current.Via = walk.via
	return walk.current, nil
}

// linkWalk is the state of one followLink.
type linkWalk struct {
	view *View
	// current is the place that was read last.
	current *Place
	// via includes the links that led to the folder where the walk began.
	via []Hop
}

// moveTo makes a real path the current place. That takes a read only after a link or a "..".
func (w *linkWalk) moveTo(path string) (err error) {
	if w.current.Path != path {
		w.current, err = w.view.Resolve(path, false)
	}
	return err
}

// step is a linkwalk.Step.
func (w *linkWalk) step(dir, name string) (target string, isLink bool, err error) {
	if name == ".." {
		return "", false, nil
	}
	if err := w.moveTo(dir); err != nil {
		return "", false, err
	}
	w.current, err = w.view.Child(w.current, name)
	if err != nil || !w.current.isLink() {
		return "", false, err
	}
	if len(w.via) >= linkwalk.MaxLinks {
		return "", false, linkwalk.TooManyLinks(w.current.Path)
	}
	w.via = append(w.via, w.current.hop())
	return w.current.Node.Target, true, nil
}
