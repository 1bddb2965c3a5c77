package lxd

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// copy plans a tree. It follows no link on either side, and removes nothing.
func (d *fileDraft) copy(ctx context.Context, from *hostfs.Place, name string, old *hostfs.Node) error {
	source := from.Node
	switch source.Type {
	case hostfs.File:
		return cmp.Or(source.CheckReadable(), d.file(ctx, name, old, source.Content, from))
	case hostfs.Special:
		return modules.Fail("source", "%s is a %s, which cannot be copied", from.Path, source.Type)
	}
	node, err := d.start(name, old, source.Type, 0o755&(source.Mode|0o700))
	switch {
	case err != nil:
		return err
	case node == nil:
	case source.Type == hostfs.Link && old == nil:
		node.Target = source.Target
		d.do(name, old, node, modules.Added("target", source.Target))
	case source.Type == hostfs.Link && old.Target != source.Target:
		node.Target = source.Target
		d.do(name, old, node, modules.Changed("target", old.Target, source.Target))
	case old == nil && name != d.root:
		d.do(name, old, node, modules.Added("", "directory, "+fileplan.ModeText(node.Mode)))
	case accessChanges(old, node) != nil:
		d.do(name, old, node, accessChanges(old, node)...)
	}
	return d.host.Children(from, func(entry string, child *hostfs.Place) (err error) {
		var there *hostfs.Node
		if old != nil {
			there, err = d.lstat(ctx, path.Join(name, entry))
		}
		if err != nil || hostfs.IsLeftover(entry) {
			return err
		}
		return d.copy(ctx, child, path.Join(name, entry), there)
	})
}

func (d *fileDraft) remove(ctx context.Context, s spot) error {
	if s.node == nil {
		return nil
	}
	if s.node.Type == hostfs.Dir {
		client, err := d.connect(ctx)
		if err != nil {
			return err
		}
		entries, err := client.ReadDirContext(ctx, s.path)
		if err != nil {
			return d.fail(ctx, "read", s.path, err)
		}
		for _, entry := range entries {
			if planned, _ := d.env.Pending.Get(d.fileKey(d.spec.Instance, path.Join(s.path, entry.Name()))); !planned.Gone {
				d.plan, err = d.spare("path", "%s in %s is a directory that is not empty, and lxd.file removes only an empty one; if all of it is to go, %s",
					s.path, d.spec.Instance, removal(s.path))
				return err
			}
		}
	}
	d.do(s.path, s.node, nil, modules.Removed("type", string(s.node.Type)))
	return nil
}

// removal is the remedy for what lxd.file will not remove.
func removal(name string) string {
	return fmt.Sprintf("remove it with an lxd.command that has `run: [rm, -r, %q]` and `only_if: [test, -e, %[1]q]`, in an apply of its own", name)
}
