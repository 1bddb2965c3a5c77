package guest

import (
	"context"
	"fmt"
	"path"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// planCopy plans the copy of a host's tree, or of a part of it, in place of old. It follows no link on either side,
// and removes nothing.
func (d *fileDraft) planCopy(ctx context.Context, from *hostfs.Place, name string, old *hostfs.Node) error {
	switch from.Node.Type {
	case hostfs.File:
		if err := from.Node.CheckReadable(); err != nil {
			return err
		}
		return d.planRegular(ctx, wantedFile{path: name, old: old, data: from.Node.Content, source: from})
	case hostfs.Link:
		return d.planLink(from.Node, name, old)
	case hostfs.Dir:
		if err := d.planFolder(from.Node, name, old); err != nil {
			return err
		}
		return d.planEntries(ctx, from, name, old != nil)
	}
	return modules.Fail("source", "%s is a %s, which cannot be copied", from.Path, from.Node.Type)
}

// copyMode is the mode of a new folder or link: its owner may do anything, and others no more than at the source.
func copyMode(from *hostfs.Node) uint32 { return (from.Mode | 0o700) & 0o755 }

func (d *fileDraft) planLink(from *hostfs.Node, name string, old *hostfs.Node) error {
	node, err := d.wantedNode(name, old, hostfs.Link, copyMode(from))
	if node == nil {
		return err
	}
	node.Target = from.Target
	op := fileOp{Path: name, Old: old, New: node}
	switch {
	case old == nil:
		d.add(op, modules.Added("target", from.Target))
	case old.Target != from.Target:
		d.add(op, modules.Changed("target", old.Target, from.Target))
	}
	return nil
}

func (d *fileDraft) planFolder(from *hostfs.Node, name string, old *hostfs.Node) error {
	node, err := d.wantedNode(name, old, hostfs.Dir, copyMode(from))
	if node == nil {
		return err
	}
	changes := accessChanges(old, node)
	if old == nil && name != d.root { // a new folder of a tree takes one line
		changes = []modules.Change{modules.Added("", "directory, "+fileplan.ModeText(node.Mode))}
	}
	if changes != nil {
		d.add(fileOp{Path: name, Old: old, New: node}, changes...)
	}
	return nil
}

// planEntries copies what a host's folder holds into a folder of the instance. Nothing is read in one that does not exist.
func (d *fileDraft) planEntries(ctx context.Context, from *hostfs.Place, dir string, dirExists bool) error {
	return d.host.Children(from, func(entry string, child *hostfs.Place) error {
		if hostfs.IsOurs(entry) {
			return nil
		}
		name := path.Join(dir, entry)
		if !dirExists {
			return d.planCopy(ctx, child, name, nil)
		}
		old, err := d.lstat(ctx, name)
		if err != nil {
			return err
		}
		return d.planCopy(ctx, child, name, old)
	})
}

func (d *fileDraft) planRemoval(ctx context.Context, root place) error {
	if root.node == nil {
		return nil
	}
	if root.is(hostfs.Dir) {
		empty, err := d.willBeEmpty(ctx, root.path)
		if err != nil {
			return err
		}
		if !empty {
			d.plan, err = d.client.RefuseRemoval("path",
				"%s in %s is a directory that is not empty, and lxd.file removes only an empty one; if all of it is to go, %s",
				root.path, d.spec.Instance, removalAdvice(root.path))
			return err
		}
	}
	d.add(fileOp{Path: root.path, Old: root.node}, modules.Removed("type", string(root.node.Type)))
	return nil
}

// willBeEmpty reports whether pending work removes all that a folder holds now.
func (d *fileDraft) willBeEmpty(ctx context.Context, dir string) (bool, error) {
	session, err := d.connect(ctx)
	if err != nil {
		return false, err
	}
	entries, err := session.ReadDirContext(ctx, dir)
	if err != nil {
		return false, d.wrap(ctx, "read", dir, err)
	}
	for _, entry := range entries {
		if !d.client.WillRemove(d.key(path.Join(dir, entry.Name()))) {
			return false, nil
		}
	}
	return true, nil
}

// removalAdvice is the remedy for what lxd.file will not remove.
func removalAdvice(name string) string {
	return fmt.Sprintf("remove it with an lxd.command that has `run: [rm, -r, %q]` and `only_if: [test, -e, %[1]q]`, in an apply of its own", name)
}
