package files

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/content"
)

// member is an entry of an archive. A folder that the archive only implies has no entry.
type member struct {
	// entry is its position in the archive, from 1.
	entry   int
	mode    fs.FileMode
	target  string
	content *content.Content
}

// sameAs reports whether two members give the same file, link or folder.
func (m member) sameAs(other member) bool {
	if m.mode.IsDir() || other.mode.IsDir() {
		return m.mode.IsDir() == other.mode.IsDir()
	}
	if m.content == nil || other.content == nil {
		return m.target == other.target
	}
	return m.mode == other.mode && m.content.SHA256 == other.content.SHA256
}

// readArchive lists an archive by name, with the checksum of each file. A later entry replaces an earlier one.
func readArchive(ctx context.Context, opener *content.Opener, archive *content.Content, strip int) (map[string]member, error) {
	listing, err := listArchive(ctx, opener, archive)
	if err != nil {
		return nil, err
	}
	// whole has the members by their names before stripping, which hard links use.
	whole := map[string]member{}
	members := map[string]member{}
	for i, entry := range listing {
		m := member{entry: i + 1, mode: entry.Mode, target: entry.Target}
		switch {
		case entry.SameAs != "":
			earlier, found := whole[entry.SameAs]
			if !found || earlier.mode.IsDir() {
				return nil, fmt.Errorf("the hard link %q names no earlier file", entry.Name)
			}
			m = earlier
		case entry.Mode.IsRegular():
			m.content = &content.Content{Archive: archive, Entry: m.entry, SHA256: entry.SHA256, Size: entry.Size}
		}
		if entry.Name == "." || entry.Name == "" {
			continue
		}
		whole[entry.Name] = m
		parts := strings.Split(entry.Name, "/")
		if len(parts) > strip {
			members[path.Join(parts[strip:]...)] = m
		}
	}
	if len(members) == 0 && len(whole) > 0 {
		return nil, fmt.Errorf("`strip: %d` leaves none of its entries", strip)
	}
	return members, implyFolders(members)
}

// implyFolders adds the folders that have no entry, and refuses an entry below a link or a file.
func implyFolders(members map[string]member) error {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			above, ok := members[dir]
			if ok && !above.mode.IsDir() {
				return fmt.Errorf("the entry %q lies below %q, which is no folder, so it could land outside", name, dir)
			}
			if ok {
				break
			}
			members[dir] = member{mode: fs.ModeDir | 0o755}
		}
	}
	return nil
}
