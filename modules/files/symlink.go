package files

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

type symlinkSpec struct {
	location
	Target  string `json:"target"`
	Force   bool   `json:"force,omitzero"`
	Parents bool   `json:"parents,omitzero"`
}

func checkSymlink(it *item[symlinkSpec]) modules.Checked {
	spec := &it.Spec
	c := spec.check(fileplan.Access{})
	switch {
	case c.Absent || it.Waits("target"):
		// There is no target to check.
	case spec.Target == "":
		c.Refuse("path", `"target" is required`)
	case strings.ContainsRune(spec.Target, 0):
		c.Refuse("target", "the target holds a NUL character")
	default:
		target := filepath.Clean(spec.Target)
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(spec.Path), target)
		}
		if target == spec.Path {
			c.Refuse("target", "the link would point to itself")
		}
		c.Parents = spec.Parents
		c.LinksTo = spec.Target
		c.Prefers = append(c.Prefers, fileplan.Key(target))
	}
	return c
}

func planSymlink(ctx context.Context, d *fileplan.Draft, it *item[symlinkSpec]) error {
	spec := &it.Spec
	place, err := d.Target(spec.Path, false, spec.State.Absent())
	switch {
	case err != nil:
		return err
	case it.Pruned:
		return prune(ctx, d, place, hostfs.Link)
	case spec.State.Absent() && place.Node != nil && place.Node.Type != hostfs.Link:
		return modules.Fail("path", "%s is a %s, which `symlink` does not remove", place.Path, place.Node.Type)
	case spec.State.Absent():
		return d.Remove(ctx, place)
	}
	if err := d.Parents(place, spec.Parents); err != nil {
		return err
	}
	return d.Link(ctx, place, spec.Target, spec.Force, fileplan.Access{})
}

func exportSymlink(_ context.Context, d *fileplan.Draft, path string) ([]modules.Exported, error) {
	place, err := d.Locate("path", path, false, false)
	if err != nil {
		return nil, err
	}
	if place.Node.Type != hostfs.Link {
		return nil, modules.Fail("path", "%s is a %s, not a symlink", path, place.Node.Type)
	}
	return []modules.Exported{exported(path, path, symlinkSpec{location: location{Path: path}, Target: place.Node.Target})}, nil
}
