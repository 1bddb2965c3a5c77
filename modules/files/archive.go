package files

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/unpack"
)

const maxArchiveEntries = 500_000

type archiveSpec struct {
	location
	fileplan.Access
	fileplan.Origin
	Strip int `json:"strip"`
}

// checkArchive shares the folder: a `directory` may own it, and several archives may be unpacked into it.
func checkArchive(it *item[archiveSpec]) modules.Checked {
	c := it.Spec.check(it.Spec.Access)
	c.Shared, c.Tree, c.Parents, c.Surveys = true, true, !c.Absent, fileplan.Key("/")
	it.Spec.Check(it.Resource, &c)
	return c
}

func planArchive(ctx context.Context, d *fileplan.Draft, it *item[archiveSpec]) error {
	spec := &it.Spec
	root, err := d.Target(spec.Path, true, spec.State.Absent())
	if err != nil || spec.State.Absent() && root.Node == nil {
		return err
	}
	archive, _, err := d.Content(ctx, it.Resource, spec.Origin)
	if err != nil {
		return err
	}
	members, err := readArchive(ctx, &d.Opener, archive, spec.Strip)
	if errors.Is(err, content.ErrUnknown) {
		return err
	} else if err != nil {
		return modules.Fail("source", "cannot unpack the archive: %v", err)
	}
	u := &unpacking{tree: tree{Draft: d, declared: it.Declared, owners: spec.Access}, members: members, dirs: map[string]*hostfs.Place{".": root}}
	if spec.State.Absent() {
		_, err := u.remove(ctx, root, ".")
		return err
	}
	if err := d.Parents(root, true); err != nil {
		return err
	}
	access := spec.Access
	if root.Node != nil {
		access = fileplan.Access{} // a folder that is there already, such as /opt, is not the archive's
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
			var spec archiveSpec
			if declared.Kind != "archive" || declared.Absent {
				continue
			}
			if err := json.Unmarshal(declared.Spec, &spec); err != nil || spec.Source == "" {
				return false, err
			}
			archive, _, err := t.Content(ctx, r, spec.Origin)
			if failure := modules.AsFailure(err); failure != nil && failure.Missing != "" {
				return false, nil
			} else if err != nil {
				return false, err
			}
			members, err := readArchive(ctx, &t.Opener, archive, spec.Strip)
			if err != nil {
				return false, err
			}
			for name := range members {
				t.kept[path.Join(top, name)] = true
			}
		}
	}
	return true, nil
}

// member is an entry of an archive. A folder that the archive only implies has no entry.
type member struct {
	entry   int
	mode    fs.FileMode
	target  string
	content *content.Content
}

// readArchive lists an archive by name, with the checksum of each file. A later entry replaces an earlier one.
func readArchive(ctx context.Context, opener *content.Opener, archive *content.Content, strip int) (map[string]member, error) {
	file, err := opener.Path(ctx, archive)
	if err != nil {
		return nil, err
	}
	reader, err := unpack.Open(file)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	whole, members := map[string]member{}, map[string]member{}
	for count := 1; ; count++ {
		entry, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF) && len(members) == 0 && len(whole) > 0:
			return nil, fmt.Errorf("`strip: %d` leaves none of its entries", strip)
		case errors.Is(err, io.EOF):
			return members, implyFolders(members)
		case err != nil:
			return nil, err
		case count > maxArchiveEntries:
			return nil, errors.New("it has more than 500,000 entries, which is the limit")
		}
		m := member{entry: count, mode: entry.Mode, target: entry.Target}
		if entry.SameAs != "" {
			if m = whole[entry.SameAs]; m.entry == 0 || m.mode.IsDir() {
				return nil, fmt.Errorf("the hard link %q names no earlier file", entry.Name)
			}
		} else if entry.Mode.IsRegular() {
			m.content = &content.Content{Archive: archive, Entry: count}
			if m.content.SHA256, m.content.Size, err = content.Hash(ctx, reader); err != nil {
				return nil, err
			}
		}
		if parts := strings.Split(entry.Name, "/"); entry.Name != "." && entry.Name != "" {
			if whole[entry.Name] = m; len(parts) > strip {
				members[path.Join(parts[strip:]...)] = m
			}
		}
	}
}

// implyFolders adds the folders that have no entry, and refuses an entry below a link or a file.
func implyFolders(members map[string]member) error {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			above, ok := members[dir]
			if ok && !above.mode.IsDir() {
				return fmt.Errorf("the entry %q lies below %q, which is no folder, so it could land outside", name, dir)
			} else if ok {
				break
			}
			members[dir] = member{mode: fs.ModeDir | 0o755}
		}
	}
	return nil
}

type unpacking struct {
	tree
	members map[string]member
	dirs    map[string]*hostfs.Place
}

// place plans a member, after the folders above it.
func (u *unpacking) place(ctx context.Context, name string) (*hostfs.Place, error) {
	if dir := u.dirs[name]; dir != nil {
		return dir, nil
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
	mode := uint32(m.mode.Perm()) &^ 0o022
	if m.mode.IsDir() {
		access, _ := u.access(place, "")
		u.dirs[name] = place
		return place, u.Dir(ctx, place, access, mode|0o700)
	}
	access, _ := u.access(place, fileplan.ModeText(mode|0o400))
	if m.content == nil {
		return place, u.Link(ctx, place, m.target, false, access)
	}
	return place, u.File(ctx, place, fileplan.File{Content: m.content, Access: access})
}

// remove takes the archive's members out of a folder, and reports whether that empties it.
func (u *unpacking) remove(ctx context.Context, dir *hostfs.Place, dirName string) (emptied bool, err error) {
	emptied = true
	err = u.Children(dir, func(name string, child *hostfs.Place) (err error) {
		name = path.Join(dirName, name)
		m, goes := u.members[name]
		if goes = goes && !u.declares(child.Path) && m.mode.IsDir() == (child.Node.Type == hostfs.Dir) && !isMount(child); goes && m.mode.IsDir() {
			goes, err = u.remove(ctx, child, name)
		}
		if err != nil || !goes {
			emptied = false
			return err
		}
		return u.Remove(ctx, child)
	})
	return emptied, err
}
