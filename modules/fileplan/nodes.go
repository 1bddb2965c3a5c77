package fileplan

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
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

// Restore plans a node from a backup, in place of what is there.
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
		if err := d.showRestoredAttributes(place, saved); err != nil {
			return err
		}
		if old.Target != node.Target {
			d.show(place.Path, modules.Changed("target", old.Target, node.Target))
		}
	}
	if saved.Content != nil {
		if err := d.showRestoredContent(ctx, place, &node); err != nil {
			return err
		}
	}
	return d.do(place, &node, saved.Content != nil)
}

func (d *Draft) showRestoredContent(ctx context.Context, place *hostfs.Place, node *hostfs.Node) error {
	if place.Node.Is(hostfs.File) {
		return d.showContent(ctx, place.Path, place.Node, node, File{})
	}
	return d.showContent(ctx, place.Path, nil, node, File{})
}

func (d *Draft) showRestoredAttributes(place *hostfs.Place, saved *hostfs.Node) error {
	// The backup of this run needs those that are there, so that it can be undone too.
	a := &attributeDraft{Draft: d, place: place}
	for name := range saved.Managed {
		if _, err := a.read("", name); err != nil {
			return err
		}
	}
	fields, err := DifferingAttributes(place.Path, place.Node, saved)
	for _, field := range fields {
		d.show(place.Path, modules.Added(field, "as it was before that run"))
	}
	return err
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

// Dir plans a folder at a place whose own folder exists or is planned, and
// updates the place. A new one gets the mode fallback, unless access has one.
func (d *Draft) Dir(ctx context.Context, place *hostfs.Place, access Access, fallback uint32) error {
	node, err := d.start(place, hostfs.Dir, fallback)
	if err != nil {
		return err
	}
	changes, err := d.grant(ctx, place, node, access)
	if err != nil {
		return err
	}
	if place.Node == nil {
		d.showNew(place.Path, node, access)
	} else if len(changes) == 0 {
		return nil
	}
	d.show(place.Path, changes...)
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
	changes, err := d.grant(ctx, place, node, access)
	if err != nil {
		return err
	}
	switch {
	case old == nil && place.Path != d.Root:
		d.showNew(place.Path, node, access)
	case old == nil:
		d.show(place.Path, modules.Added("target", target))
	case old.Type == hostfs.Link:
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
