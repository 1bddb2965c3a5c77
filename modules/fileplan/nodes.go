package fileplan

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// Parents plans the missing folders above a place, or fails if that is not allowed.
func (d *Draft) Parents(place *hostfs.Place, allowed bool) error {
	if len(place.Missing) > 0 && !allowed {
		dir := place.Missing[len(place.Missing)-1]
		return modules.Lacks("path", Key(dir), "the directory "+dir)
	}
	for _, dir := range place.Missing {
		above := *place
		above.Path = dir
		node := hostfs.NewNode(hostfs.Dir, 0o755, place.Parent)
		if err := d.do(&above, node, false); err != nil {
			return err
		}
		d.showNew(dir, node, Access{})
		place.Parent = node
	}
	place.Missing = nil
	return nil
}

// File is what is wanted of a regular file.
type File struct {
	// Content is nil if it is not managed.
	Content *content.Content
	Access
	// Secret is set if the content holds one.
	Secret bool
	// Source is the file that this is a copy of, if it is one.
	Source *hostfs.Place
	// FolderDecides is set if the declared mode of a folder above says who may read the copy.
	FolderDecides bool
}

// DefaultMode is that of a file whose mode is not declared.
func (f File) DefaultMode(old *hostfs.Node) uint32 {
	mode := uint32(0o644)
	if old != nil {
		mode = old.Mode
	} else if f.Secret {
		mode = 0o600
	}
	if f.Source == nil {
		return mode
	}
	source := f.Source.Node
	wouldExpose := source.Private() && !old.Private()
	if old == nil || wouldExpose {
		// The group and others get no more than the source gives them.
		mode &= source.Mode | 0o7700
	}
	if source.Mode&0o100 == 0 {
		mode &^= 0o111
	} else if mode&0o100 == 0 {
		// Whoever may read the copy of a program may run it.
		mode |= (mode & 0o444) >> 2
	}
	return mode
}

// File plans a regular file at a place whose folder exists or is planned.
func (d *Draft) File(ctx context.Context, place *hostfs.Place, want File) error {
	old := place.Node
	if old == nil && !want.Secret {
		want.Secret = d.exposesSource(place, want)
	}
	mode := want.DefaultMode(old)
	node, err := d.start(place, hostfs.File, mode)
	if err != nil {
		return err
	}
	node.Mode = mode
	node.Torn = false
	if err := d.grant(ctx, node, want.Access); err != nil {
		return err
	}
	write, err := d.mustWrite(ctx, place, node, want.Content)
	if err != nil {
		return err
	}
	publicByDefault := want.Mode == "" && !node.Private()
	if write && publicByDefault && (want.Secret || d.exposesSource(place, want)) {
		return modules.Exposure("everyone can read " + place.Path)
	}
	if write && want.Content != nil {
		node.Content = want.Content
	} else if old == nil {
		node.Content = content.Of(nil)
	}

	before := len(d.plan.Changes)
	if err := d.showFile(ctx, place, node, want, write); err != nil {
		return err
	}
	if len(d.plan.Changes) == before {
		return nil
	}
	if write && d.env.Digests {
		if err := d.addDigest(ctx, place, node, want.Source); err != nil {
			return err
		}
	}
	return d.do(place, node, write)
}

// exposesSource reports whether a copy would lack the folder that alone keeps others from its source.
func (d *Draft) exposesSource(place *hostfs.Place, want File) bool {
	return !want.FolderDecides && d.IsShieldedSource(want.Source) && !d.shielded(place.Path)
}

// mustWrite reports whether a file needs new bytes to become node, and not just another mode or owner.
func (d *Draft) mustWrite(ctx context.Context, place *hostfs.Place, node *hostfs.Node, wanted *content.Content) (bool, error) {
	old := place.Node
	if old == nil || old.Torn {
		return true, nil
	}
	if wanted == nil {
		return false, nil
	}
	same, err := d.Opener.Equal(ctx, old.Content, wanted)
	if err != nil {
		return false, err
	}
	// An entry of a tree gets a file of its own, since a new mode would also be that of its other names.
	sharesAccess := old.InodeKey() != "" && place.Path != d.Root && !sameAccess(old, node)
	return !same || sharesAccess, nil
}

// showFile lists how a file changes. The content of a new file is shown only if that is the resource's own.
func (d *Draft) showFile(ctx context.Context, place *hostfs.Place, node *hostfs.Node, want File, write bool) error {
	old := place.Node
	showsContent := write
	if old == nil {
		d.showNew(place.Path, node, want.Access)
		showsContent = place.Path == d.Root && want.Content != nil
	} else {
		d.show(place.Path, d.accessChanges(ctx, old, node)...)
	}
	if !showsContent {
		return nil
	}
	return d.showContent(ctx, place.Path, old, node, want)
}

// addDigest gives the last change the checksums of the old and the new content, for a saved plan. Private content gets none.
func (d *Draft) addDigest(ctx context.Context, place *hostfs.Place, node *hostfs.Node, source *hostfs.Place) error {
	if node.Content.Unknown || d.isPrivateChange(place.Path, place.Node, node, source) {
		return nil
	}
	last := &d.plan.Changes[len(d.plan.Changes)-1]
	for _, side := range []*hostfs.Node{place.Node, node} {
		if side == nil || side.Content.Unknown {
			continue
		}
		sum, err := d.Opener.Sum(ctx, side.Content)
		if err != nil {
			return err
		}
		last.Digest += sum
	}
	return nil
}

// isPrivateChange reports whether others cannot read either side of a change to a file, or its source.
func (d *Draft) isPrivateChange(path string, old, node *hostfs.Node, source *hostfs.Place) bool {
	if old.Private() || d.IsPrivate(path, node) {
		return true
	}
	return source != nil && d.IsPrivate(source.Path, source.Node)
}

// Restore plans a node from a backup, in place of what is there. The content of a backup is never shown.
func (d *Draft) Restore(ctx context.Context, place *hostfs.Place, saved *hostfs.Node) error {
	node := *saved
	old := place.Node
	node.Inode = 0
	node.Links = 0
	node.Torn = false
	if old == nil || old.Type != node.Type {
		d.show(place.Path, modules.Added("type", describe(&node)))
	} else {
		d.show(place.Path, d.accessChanges(ctx, old, &node)...)
		node.Inode = old.Inode
		if old.Target != node.Target {
			d.show(place.Path, modules.Changed("target", old.Target, node.Target))
		}
	}
	if saved.Content != nil {
		d.show(place.Path, modules.Added("content", "as it was before that run"))
	}
	return d.do(place, &node, saved.Content != nil)
}

// removeItFirst starts the advice about something that is in the way.
const removeItFirst = "if it is not needed, remove it by hand, or in an earlier run"

// start copies the node at a place, or makes a new one. It never changes a type.
func (d *Draft) start(place *hostfs.Place, kind hostfs.Type, mode uint32) (*hostfs.Node, error) {
	if place.Node == nil {
		return hostfs.NewNode(kind, mode, place.Parent), nil
	}
	if place.Node.Type != kind {
		return nil, modules.Fail("path", "%s is a %s, not a %s; %s with `state: absent`", place.Path, place.Node.Type, kind, removeItFirst)
	}
	node := *place.Node
	return &node, nil
}

func (d *Draft) showContent(ctx context.Context, path string, old, node *hostfs.Node, want File) error {
	from, err := d.Body(ctx, old)
	if err != nil {
		return err
	}
	to, err := d.Body(ctx, node)
	if err != nil {
		return err
	}
	change := modules.ContentChange("content", from, to)
	change.Private = d.isPrivateChange(path, old, node, want.Source)
	if want.Source != nil && path != d.Root {
		change.CopyOf = Key(want.Source.Path)
	}
	if old != nil && old.Torn {
		d.Note("an earlier write in place was cut short, so the copy that it kept is used")
	}
	d.show(path, change)
	return nil
}

// Body reads as much of a file as a report shows. A plan downloads nothing just to show it.
func (d *Draft) Body(ctx context.Context, node *hostfs.Node) (*modules.Body, error) {
	if node == nil {
		return nil, nil
	}
	c := node.Content
	switch {
	case c.Unknown:
		return &modules.Body{Label: modules.KnownAfterApply}, nil
	case c.URL != "":
		return &modules.Body{Label: "sha256 " + c.SHA256}, nil
	case c.Archive != nil || c.Size > modules.MaxDiffBytes:
		return &modules.Body{Size: c.Size}, nil
	}
	data, err := d.Opener.ReadAll(ctx, node.Content)
	return modules.BodyOf(data), err
}

// Dir plans a folder at a place whose own folder exists or is planned, and
// updates the place. A new one gets the mode fallback, unless access has one.
func (d *Draft) Dir(ctx context.Context, place *hostfs.Place, access Access, fallback uint32) error {
	node, err := d.start(place, hostfs.Dir, fallback)
	if err != nil {
		return err
	}
	if err := d.grant(ctx, node, access); err != nil {
		return err
	}
	if place.Node == nil {
		d.showNew(place.Path, node, access)
	} else {
		changes := d.accessChanges(ctx, place.Node, node)
		if changes == nil {
			return nil
		}
		d.show(place.Path, changes...)
	}
	if err := d.do(place, node, false); err != nil {
		return err
	}
	place.Node = node
	return nil
}

// Link plans a symbolic link. It replaces a file only with force, and never a folder that holds anything.
func (d *Draft) Link(ctx context.Context, place *hostfs.Place, target string, force bool, access Access) error {
	old := place.Node
	node := hostfs.NewNode(hostfs.Link, 0o777, place.Parent)
	if old.Is(hostfs.Link) {
		node.UID = old.UID
		node.GID = old.GID
		node.Owner = old.Owner
		node.Group = old.Group
	}
	node.Target = target
	access.Mode = ""
	if err := d.grant(ctx, node, access); err != nil {
		return err
	}
	switch {
	case old == nil && place.Path != d.Root:
		d.showNew(place.Path, node, access)
	case old == nil:
		d.show(place.Path, modules.Added("target", target))
	case old.Type == hostfs.Link:
		changes := d.accessChanges(ctx, old, node)
		if old.Target != target {
			changes = append(changes, modules.Changed("target", old.Target, target))
		}
		if changes == nil {
			return nil
		}
		d.show(place.Path, changes...)
	case !force:
		return modules.Fail("path", "%s is a %s, not a symlink; replacing it with one takes a `symlink` with `force: true`", place.Path, old.Type)
	default:
		names, err := d.entries(place)
		if err != nil {
			return err
		}
		if len(names) > 0 {
			return modules.Fail("path", "%s is a directory that is not empty; %s with `state: absent` and `recursive: true`", place.Path, removeItFirst)
		}
		d.show(place.Path, modules.Changed("type", string(old.Type), string(hostfs.Link)), modules.Added("target", target))
	}
	return d.do(place, node, false)
}

// entries lists a folder. Anything else has none.
func (d *Draft) entries(place *hostfs.Place) ([]string, error) {
	if !place.Node.Is(hostfs.Dir) {
		return nil, nil
	}
	return d.View.List(place.Path, place.Node)
}

// Children visits what a folder holds, in order.
func (d *Draft) Children(dir *hostfs.Place, visit func(name string, child *hostfs.Place) error) error {
	names, err := d.entries(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		child, err := d.View.Child(dir, name)
		if err != nil {
			return err
		}
		if child.Node == nil {
			continue
		}
		if err := visit(name, child); err != nil {
			return err
		}
	}
	return nil
}

// Remove plans the removal of one node. A folder must be empty by then.
func (d *Draft) Remove(ctx context.Context, place *hostfs.Place) error {
	old := place.Node
	if old == nil {
		return nil
	}
	if place.Path != d.Root {
		d.show(place.Path, modules.Removed("", describe(old)))
		return d.do(place, nil, false)
	}
	d.show(place.Path, modules.Removed("type", describe(old)))
	if old.Type == hostfs.File {
		// What cannot be read can still be removed.
		body, err := d.Body(ctx, old)
		if err == nil {
			change := modules.ContentChange("content", body, nil)
			change.Private = d.IsPrivate(place.Path, old)
			d.show(place.Path, change)
		}
	}
	return d.do(place, nil, false)
}
