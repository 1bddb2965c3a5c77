package files

import (
	"context"
	"maps"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/filemode"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

type directorySpec struct {
	location
	fileplan.Access
	Source    string `json:"source,omitempty"`
	Purge     bool   `json:"purge,omitzero"`
	Recursive bool   `json:"recursive,omitzero"`
	Recurse   bool   `json:"recurse,omitzero"`
	FileMode  string `json:"file_mode,omitempty"`
}

func checkDirectory(it *item[directorySpec]) modules.Checked {
	spec := &it.Spec
	c := spec.check(spec.Access)
	if c.Absent {
		c.Tree = spec.Recursive
		return c
	}
	spec.CheckAttributes(hostfs.Dir, &c)
	hasSource := spec.Source != "" || it.Waits("source")
	if spec.FileMode != "" && !spec.Recurse && !hasSource {
		c.Refuse("file_mode", "file_mode is for the files that `source` copies or `recurse` reaches; give one of those")
	}
	c.Filled = true
	c.Parents = !spec.IfExists
	c.Purges = spec.Purge
	c.Tree = spec.Source != "" || spec.Recurse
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
	place, err := d.Target(spec.Path, !absent && !spec.Purge, spec.needsNothing())
	switch {
	case err != nil:
		return err
	case it.Pruned:
		return prune(ctx, d, place, hostfs.Dir)
	case absent:
		return removeDirectory(ctx, d, place, spec.Recursive)
	case place.Node == nil && spec.IfExists:
		return nil
	case spec.Purge && place.Node.Is(hostfs.Link):
		return modules.Fail("path", "%s is a symlink, which a purge never follows; declare the real path", spec.Path)
	}
	if err := d.Parents(place, true); err != nil {
		return err
	}
	source, err := findSource(d, spec, place)
	if err != nil {
		return err
	}
	fallback := uint32(0o755)
	if source != nil {
		fallback &= source.Node.Mode | 0o700
	}
	found := *place
	if err := d.Dir(ctx, place, spec.Access, fallback); err != nil {
		return err
	}
	if spec.Recursive && !spec.Recurse && source == nil && spec.Owner+spec.Group != "" {
		d.Notify("`recursive` only permits a removal; `recurse: true` gives the owner and group to all that the folder holds")
	}
	t := &tree{
		Draft:    d,
		declared: it.Declared,
		below:    spec.below(),
		kept:     map[string]bool{},
		hasMode:  filemode.Of(spec.Mode).SaysWhoEnters(),
	}
	if source != nil {
		if err := t.copy(ctx, source, place); err != nil {
			return err
		}
	}
	copied := maps.Clone(t.kept)
	if spec.Purge && !it.Waits("source") {
		known, err := t.planPurge(ctx, it.Resource, place)
		if err != nil || !known {
			return err
		}
	}
	if !spec.Recurse {
		return nil
	}
	r := &recursion{tree: t, copied: copied, inodes: map[string]bool{}}
	return r.visit(ctx, &found)
}

// findSource gives the folder that is copied to a place, or nil.
func findSource(d *fileplan.Draft, spec *directorySpec, place *hostfs.Place) (*hostfs.Place, error) {
	if spec.Source == "" {
		return nil, nil
	}
	source, err := d.Existing("source", spec.Source, hostfs.Dir)
	if err == nil && nested(source.Path, place.Path) {
		return nil, modules.Fail("source", "the source and the path lie inside each other, by way of a link")
	}
	return source, err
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
	spec := directorySpec{location: location{Path: path}, Access: d.WholeAccessOf(ctx, place)}
	return []modules.Exported{exported(path, path, spec)}, nil
}
