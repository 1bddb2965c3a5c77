package files

import (
	"context"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

type directorySpec struct {
	location
	fileplan.Access
	Source    string `json:"source,omitempty"`
	Purge     bool   `json:"purge,omitzero"`
	Recursive bool   `json:"recursive,omitzero"`
}

func checkDirectory(it *item[directorySpec]) modules.Checked {
	spec := &it.Spec
	c := spec.check(spec.Access)
	if c.Absent {
		c.Tree = spec.Recursive
		return c
	}
	c.Parents = true
	c.Purges = spec.Purge
	c.Tree = spec.Source != ""
	if c.Purges || c.Tree {
		c.Surveys = fileplan.Key("/")
	}
	if spec.Source != "" {
		c.Needs = append(c.Needs, fileplan.Key(spec.Source+"/"))
		if nested(spec.Source, spec.Path) {
			c.Refuse("source", "the source and the path must not lie inside each other")
		}
	}
	return c
}

// nested reports whether one of two paths is, or lies inside, the other.
func nested(a, b string) bool {
	return a == "/" || b == "/" || strings.HasPrefix(a+"/", b+"/") || strings.HasPrefix(b+"/", a+"/")
}

func planDirectory(ctx context.Context, d *fileplan.Draft, it *item[directorySpec]) error {
	spec := &it.Spec
	absent := spec.State.Absent()
	place, err := d.Target(spec.Path, !absent && !spec.Purge, absent)
	switch {
	case err != nil:
		return err
	case it.Pruned:
		return prune(ctx, d, place, hostfs.Dir)
	case absent:
		return removeDirectory(ctx, d, place, spec.Recursive)
	case spec.Purge && place.Node.Is(hostfs.Link):
		return modules.Fail("path", "%s is a symlink, which a purge never follows; declare the real path", spec.Path)
	}
	if err := d.Parents(place, true); err != nil {
		return err
	}
	t := &tree{
		Draft:    d,
		declared: it.Declared,
		owners:   fileplan.Access{Owner: spec.Owner, Group: spec.Group},
		kept:     map[string]bool{},
		hasMode:  spec.Mode != "",
	}
	var source *hostfs.Place
	fallback := uint32(0o755)
	if spec.Source != "" {
		source, err = d.Existing("source", spec.Source, hostfs.Dir)
		if err != nil {
			return err
		}
		if nested(source.Path, place.Path) {
			return modules.Fail("source", "the source and the path lie inside each other, by way of a link")
		}
		fallback &= source.Node.Mode | 0o700
	}
	if err := d.Dir(ctx, place, spec.Access, fallback); err != nil {
		return err
	}
	if spec.Recursive && source == nil && spec.Owner+spec.Group != "" {
		d.Notify("`recursive` only permits a removal: the owner and group are those of the folder itself, not of what it holds")
	}
	if source != nil {
		if err := t.copy(ctx, source, place); err != nil {
			return err
		}
	}
	if !spec.Purge || it.Waits("source") {
		return nil
	}
	known, err := t.keepArchives(ctx, it.Resource, place.Path)
	if err != nil || !known {
		return err
	}
	if _, err := t.purge(ctx, place); err != nil {
		return err
	}
	if t.purged && it.Incomplete {
		d.Defer("it cannot purge while a declared path is unknown")
	}
	return nil
}

func removeDirectory(ctx context.Context, d *fileplan.Draft, place *hostfs.Place, recursive bool) error {
	if place.Node != nil && place.Node.Type != hostfs.Dir {
		return modules.Fail("path", "%s is a %s, which `directory` does not remove", place.Path, place.Node.Type)
	}
	return removeTree(ctx, d, place, recursive)
}

// removeTree removes a node after what it holds. Unless recursive, it may hold only what a killed run has left.
func removeTree(ctx context.Context, d *fileplan.Draft, place *hostfs.Place, recursive bool) error {
	if place.Node != nil && isMount(place) {
		return modules.Fail("path", "%s is a mount point, so nothing is removed; unmount it first", place.Path)
	}
	err := d.Children(place, func(name string, child *hostfs.Place) error {
		if !recursive && !hostfs.IsLeftover(name) {
			return modules.Fail("path", "%s is not empty: it holds %s; `recursive: true` removes it with all that is in it", place.Path, name)
		}
		return removeTree(ctx, d, child, recursive)
	})
	if err != nil {
		return err
	}
	return d.Remove(ctx, place)
}

// isMount also takes another device for a mount, as a kernel before 5.8 and a btrfs subvolume show one.
func isMount(place *hostfs.Place) bool {
	node := place.Node
	if node.Inode == 0 {
		// It is only planned.
		return false
	}
	onOtherDevice := node.Type == hostfs.Dir && node.Device != place.Parent.Device
	return onOtherDevice || hostfs.IsMountPoint(place.Path)
}

func exportDirectory(ctx context.Context, d *fileplan.Draft, path string) ([]modules.Exported, error) {
	place, err := d.Existing("path", path, hostfs.Dir)
	if err != nil {
		return nil, err
	}
	spec := directorySpec{location: location{Path: path}, Access: d.AccessOf(ctx, place.Node)}
	return []modules.Exported{exported(path, path, spec)}, nil
}
