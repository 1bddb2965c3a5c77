package files

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"path"

	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/filemode"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// entryAccess is what a resource gives to the entries below its folder.
type entryAccess struct {
	// Access has the mode of folders.
	fileplan.Access
	fileMode string
}

func (e entryAccess) of(kind hostfs.Type) fileplan.Access {
	access := e.Access
	if kind != hostfs.Dir {
		access.Mode = e.fileMode
	}
	return access
}

// below is the access of what the folder holds. An octal mode never reaches files, which it would make executable.
func (s *directorySpec) below() entryAccess {
	if !s.Recurse {
		return entryAccess{Access: fileplan.Access{Owner: s.Owner, Group: s.Group}, fileMode: s.FileMode}
	}
	below := entryAccess{Access: s.Access, fileMode: s.FileMode}
	if filemode.Of(s.Mode).IsSymbolic() {
		below.fileMode = cmp.Or(s.FileMode, s.Mode)
	}
	return below
}

// inherited gives the access that the nearest `directory` with `recurse`, at or above a path, wants there.
func (t *tree) inherited(dir string) (entryAccess, error) {
	for top := dir; top != "/"; top = path.Dir(top) {
		for _, declared := range t.at(top) {
			if declared.Kind != "directory" || declared.Absent {
				continue
			}
			var spec directorySpec
			err := json.Unmarshal(declared.Spec, &spec)
			if err != nil || spec.Recurse {
				return spec.below(), err
			}
		}
	}
	return entryAccess{}, nil
}

// recursion gives a folder's access to what it holds already. It follows no link, and enters no mount.
type recursion struct {
	*tree
	// copied holds the paths that have been planned from the source.
	copied map[string]bool
	// inodes holds the files with several names that have been planned by one of them.
	inodes map[string]bool
}

// visit takes a folder as it was found, since its old owner is who could have put a hard link there.
func (r *recursion) visit(ctx context.Context, dir *hostfs.Place) error {
	return r.Children(dir, func(name string, child *hostfs.Place) error {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		hasOwner, ownsBelow := r.ownership(child.Path)
		if ownsBelow || r.purged[child.Path] || hostfs.IsLeftover(name) || isMount(child) {
			return nil
		}
		found := *child
		if !hasOwner && !r.copied[child.Path] {
			if err := r.grant(ctx, child); err != nil {
				return err
			}
		}
		return r.visit(ctx, &found)
	})
}

// ownership reports whether another resource manages a path, and whether also all that is below it.
func (r *recursion) ownership(path string) (hasOwner, ownsBelow bool) {
	for _, declared := range r.at(path) {
		hasOwner = hasOwner || declared.Whole
		ownsBelow = ownsBelow || (declared.Whole && declared.Kind != "")
	}
	return hasOwner, ownsBelow
}

func (r *recursion) grant(ctx context.Context, place *hostfs.Place) error {
	node := place.Node
	access := r.below.of(node.Type)
	switch node.Type {
	case hostfs.Dir:
		return r.Dir(ctx, place, access, 0)
	case hostfs.Link:
		return r.Link(ctx, place, node.Target, false, access)
	case hostfs.File:
		inode := node.InodeKey()
		if inode != "" && r.inodes[inode] {
			return nil
		}
		r.inodes[inode] = true
		return r.File(ctx, place, fileplan.File{Access: access})
	}
	// A socket, a pipe or a device belongs to the program that made it.
	return nil
}
