package files

import (
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// tree plans the entries below a folder.
type tree struct {
	*fileplan.Draft
	declared []modules.Declaration
	below    entryAccess
	// kept holds the paths that the source provides.
	kept map[string]bool
	// purged holds the paths that the purge removes.
	purged map[string]bool
	// hasMode is set if the declared mode of the top folder says who may enter it.
	hasMode bool
}

// from gives the declarations from the first whose key is not before that of a path.
func (t *tree) from(path string) []modules.Declaration {
	i, _ := slices.BinarySearchFunc(t.declared, fileplan.Key(path), func(d modules.Declaration, key string) int {
		return strings.Compare(d.Key, key)
	})
	return t.declared[i:]
}

// at gives the declarations of a path.
func (t *tree) at(path string) []modules.Declaration {
	all := t.from(path)
	n := 0
	for n < len(all) && all[n].Key == fileplan.Key(path) {
		n++
	}
	return all[:n]
}

func (t *tree) declares(path string) bool { return len(t.at(path)) > 0 }

func (t *tree) declaresBelow(path string) bool {
	all := t.from(path + "/")
	return len(all) > 0 && strings.HasPrefix(all[0].Key, fileplan.Key(path+"/"))
}

// access is that of an entry of some type. That of one which another resource declares is left to it.
func (t *tree) access(place *hostfs.Place, kind hostfs.Type) (access fileplan.Access, managed bool) {
	isManaged := slices.ContainsFunc(t.at(place.Path), func(d modules.Declaration) bool { return !d.OnlyUsed })
	if isManaged && place.Node != nil {
		return access, false
	}
	return t.below.of(kind), true
}

// copy makes what is in from also be in to.
func (t *tree) copy(ctx context.Context, from, to *hostfs.Place) error {
	return t.Children(from, func(name string, source *hostfs.Place) error {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if hostfs.IsOurs(name) {
			return nil
		}
		place, err := t.View.Child(to, name)
		if err != nil {
			return err
		}
		t.kept[place.Path] = true
		access, managed := t.access(place, source.Node.Type)
		node := source.Node
		switch node.Type {
		case hostfs.Dir:
			if err := t.Dir(ctx, place, access, 0o755&(node.Mode|0o700)); err != nil {
				return err
			}
			return t.copy(ctx, source, place)
		case hostfs.Link:
			return t.Link(ctx, place, node.Target, false, access)
		case hostfs.File:
			want := fileplan.File{Content: node.Content, Access: access, FolderDecides: t.hasMode}
			if managed {
				want.Source = source
			}
			if err := node.CheckReadable(); err != nil {
				return err
			}
			return t.File(ctx, place, want)
		default:
			return modules.Fail("source", "%s is a %s, which cannot be copied", source.Path, node.Type)
		}
	})
}

// planPurge purges a folder. It reports false if the plan cannot be known yet.
func (t *tree) planPurge(ctx context.Context, r *modules.Resource, dir *hostfs.Place) (known bool, err error) {
	known, err = t.keepArchives(ctx, r, dir.Path)
	if err != nil || !known {
		return false, err
	}
	t.purged = map[string]bool{}
	if _, err := t.purge(ctx, dir); err != nil {
		return false, err
	}
	if len(t.purged) > 0 && r.Incomplete {
		t.Defer("it cannot purge while a declared path is unknown")
		return false, nil
	}
	return true, nil
}

// purge removes what nothing declares from a folder, and reports whether that empties it.
func (t *tree) purge(ctx context.Context, dir *hostfs.Place) (emptied bool, err error) {
	emptied = true
	err = t.Children(dir, func(_ string, child *hostfs.Place) error {
		if t.declares(child.Path) || isMount(child) {
			emptied = false
			return nil
		}
		empty, err := t.purge(ctx, child)
		if err != nil || !empty || t.declaresBelow(child.Path) || t.kept[child.Path] {
			emptied = false
			return err
		}
		t.purged[child.Path] = true
		return t.Remove(ctx, child)
	})
	return emptied, err
}
