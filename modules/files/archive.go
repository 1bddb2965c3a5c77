package files

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/filemode"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

type archiveSpec struct {
	location
	fileplan.Access
	fileplan.Origin
	Strip int `json:"strip"`
}

// checkArchive shares the folder: a `directory` may own it, and several archives may be unpacked into it.
func checkArchive(it *item[archiveSpec]) modules.Checked {
	c := it.Spec.check(it.Spec.Access)
	c.Shared = true
	c.Tree = true
	c.Parents = !c.Absent
	c.Surveys = fileplan.Key("/")
	it.Spec.Check(it.Resource, &c)
	return c
}

func planArchive(ctx context.Context, d *fileplan.Draft, it *item[archiveSpec]) error {
	spec := &it.Spec
	root, err := d.Target(spec.Path, true, spec.State.Absent())
	if err != nil {
		return err
	}
	if spec.State.Absent() && root.Node == nil {
		return nil
	}
	archive, _, err := d.Content(ctx, it.Resource, spec.Origin)
	if err != nil {
		return err
	}
	members, err := readArchive(ctx, &d.Opener, archive, spec.Strip)
	if errors.Is(err, content.ErrUnknown) {
		return err
	}
	if err != nil {
		return modules.Fail("source", "cannot unpack the archive: %v", err)
	}
	u := &unpacking{
		tree:    tree{Draft: d, declared: it.Declared},
		members: members,
		dirs:    map[string]*hostfs.Place{".": root},
		claimed: map[string]string{root.Path: "."},
	}
	if spec.State.Absent() {
		_, err := u.remove(ctx, root, ".")
		return err
	}
	if err := d.Parents(root, true); err != nil {
		return err
	}
	// What a folder's `recurse` wants is given at once, or the next run would have work.
	u.below, err = u.inherited(root.Path)
	if err != nil {
		return err
	}
	u.below.Owner = cmp.Or(spec.Owner, u.below.Owner)
	u.below.Group = cmp.Or(spec.Group, u.below.Group)
	access := u.below.Access
	if root.Node != nil {
		// A folder that is there already, such as /opt, is not the archive's.
		access = fileplan.Access{}
	}
	if err := d.Dir(ctx, root, access, 0o755); err != nil {
		return err
	}
	// In the archive's order, so that the apply reads it once.
	byEntry := func(a, b string) int { return cmp.Or(members[a].entry-members[b].entry, cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(members), byEntry) {
		if _, err := u.place(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// keepArchives spares what the archives that are declared at or above a folder
// put in it. It reports false if one of them cannot be read yet.
func (t *tree) keepArchives(ctx context.Context, r *modules.Resource, dir string) (known bool, err error) {
	for top := dir; top != "/"; top = path.Dir(top) {
		for _, declared := range t.at(top) {
			if declared.Kind != "archive" || declared.Absent {
				continue
			}
			members, known, err := t.declaredMembers(ctx, r, declared)
			if err != nil || !known {
				return false, err
			}
			for name := range members {
				t.keep(path.Join(top, name))
			}
		}
	}
	return true, nil
}

// declaredMembers lists the archive of another resource. It reports false if its source is not known, or not there yet.
func (t *tree) declaredMembers(ctx context.Context, r *modules.Resource, declared modules.Declaration) (map[string]member, bool, error) {
	var spec archiveSpec
	if err := json.Unmarshal(declared.Spec, &spec); err != nil {
		return nil, false, err
	}
	if spec.Source == "" {
		return nil, false, nil
	}
	archive, _, err := t.Content(ctx, r, spec.Origin)
	if err != nil && modules.AsFailure(err).Missing != "" {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	members, err := readArchive(ctx, &t.Opener, archive, spec.Strip)
	if err != nil {
		return nil, false, err
	}
	return members, true, nil
}

// keep spares a path from the purge, with the links that lead to it.
func (t *tree) keep(name string) {
	t.kept[name] = true
	place, err := t.View.Resolve(name, false)
	if err != nil {
		return // The archive's own plan reports the fault.
	}
	t.kept[place.Path] = true
	for _, hop := range place.Via {
		t.kept[hop.Path] = true
	}
}

// unpacking plans the members of one archive.
type unpacking struct {
	tree
	members map[string]member
	// dirs holds where each folder of the archive is.
	dirs map[string]*hostfs.Place
	// claimed holds, by real path, the member that goes there. Links can lead two members to one path.
	claimed map[string]string
}

// throughLink gives the folder that a link stands for, as bin does for usr/bin, if that lies inside the archive's own folder.
func (u *unpacking) throughLink(place *hostfs.Place) (dir *hostfs.Place, ok bool) {
	if !place.Node.Is(hostfs.Link) {
		return nil, false
	}
	dir, err := u.View.Resolve(place.Path, true)
	if err != nil || !dir.Node.Is(hostfs.Dir) {
		return nil, false
	}
	return dir, strings.HasPrefix(dir.Path+"/", u.Root+"/")
}

// place plans a member, after the folders above it.
func (u *unpacking) place(ctx context.Context, name string) (*hostfs.Place, error) {
	if planned, ok := u.dirs[name]; ok && planned != nil {
		return planned, nil
	}
	dir, err := u.place(ctx, path.Dir(name))
	if err != nil {
		return nil, err
	}
	place, err := u.View.Child(dir, path.Base(name))
	if err != nil {
		return nil, err
	}
	m := u.members[name]
	if m.mode.IsDir() {
		target, isLink := u.throughLink(place)
		if isLink {
			u.dirs[name] = target
			return target, nil
		}
	}
	first, taken := u.claimed[place.Path]
	if taken {
		return u.placeAgain(name, first)
	}
	u.claimed[place.Path] = name
	mode := uint32(m.mode.Perm()) &^ 0o022
	if m.mode.IsDir() {
		access, _ := u.access(place, hostfs.Dir)
		u.dirs[name] = place
		return place, u.Dir(ctx, place, access, mode|0o700)
	}
	access, managed := u.access(place, hostfs.File)
	if managed {
		access.Mode = fileplan.ModeText(filemode.Of(access.Mode).ForFile(mode | 0o400))
	}
	if m.content == nil {
		return place, u.Link(ctx, place, m.target, false, access)
	}
	return place, u.File(ctx, place, fileplan.File{Content: m.content, Access: access})
}

// placeAgain deals with a member that a link leads to where an earlier one goes.
func (u *unpacking) placeAgain(name, first string) (*hostfs.Place, error) {
	if !u.members[name].sameAs(u.members[first]) {
		return nil, modules.Fail("source", "the entries %q and %q differ, and a link in %s leads both to one place", first, name, u.Root)
	}
	u.dirs[name] = u.dirs[first]
	return u.dirs[name], nil
}

// remove takes the archive's members out of a folder, and reports whether that empties it.
func (u *unpacking) remove(ctx context.Context, dir *hostfs.Place, dirName string) (emptied bool, err error) {
	emptied = true
	err = u.Children(dir, func(name string, child *hostfs.Place) error {
		gone, err := u.removeMember(ctx, child, path.Join(dirName, name))
		emptied = emptied && gone
		return err
	})
	return emptied, err
}

func (u *unpacking) removeMember(ctx context.Context, place *hostfs.Place, name string) (gone bool, err error) {
	m, isMember := u.members[name]
	if u.claimed[place.Path] != "" {
		return true, nil
	}
	if !isMember || u.declares(place.Path) || isMount(place) {
		return false, nil
	}
	target, isLink := u.throughLink(place)
	if isLink && m.mode.IsDir() {
		_, err := u.remove(ctx, target, name)
		return false, err
	}
	if m.mode.IsDir() != (place.Node.Type == hostfs.Dir) {
		return false, nil
	}
	emptied, err := u.remove(ctx, place, name)
	if err != nil || !emptied {
		return false, err
	}
	u.claimed[place.Path] = name
	return true, u.Remove(ctx, place)
}
