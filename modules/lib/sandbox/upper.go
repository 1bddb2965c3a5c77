package sandbox

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// entry is what a path holds on the host and in the sandbox. Either may be nil.
type entry struct{ host, inside *hostfs.Node }

// snapshot has an entry for each path at which the sandbox may differ from the host.
type snapshot map[string]entry

// scan reads the upper folders. No overlay may be mounted on them.
func (l layout) scan() (snapshot, error) {
	found := snapshot{}
	for i, m := range l.Mounts {
		upper, err := hostfs.Lstat(l.upper(i))
		if err != nil {
			return nil, err
		}
		if upper == nil {
			continue
		}
		reader := upperReader{point: m.Point, attributes: l.Attributes, found: found}
		if err := reader.read(m.Point, sources{host: m.Point, upper: l.upper(i), lower: m.Point}); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// sources are the places to read for one path. Each is empty unless all above it are folders, so no link is followed.
type sources struct {
	host, upper string
	// lower is what shows through where upper has nothing. It differs from host below a renamed or an opaque folder.
	lower string
}

func (s sources) child(name string) sources {
	join := func(dir string) string {
		if dir == "" {
			return ""
		}
		return filepath.Join(dir, name)
	}
	return sources{host: join(s.host), upper: join(s.upper), lower: join(s.lower)}
}

// names lists the entries of a folder that may differ from the host's.
func (s sources) names() ([]string, error) {
	dirs := []string{s.upper}
	if s.lower != s.host {
		dirs = append(dirs, s.lower, s.host)
	}
	var all []string
	for _, dir := range dirs {
		if dir == "" {
			continue
		}
		names, err := namesIn(dir)
		if err != nil {
			return nil, err
		}
		all = append(all, names...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

// upperReader reads the upper folder of the overlay at one mount point.
type upperReader struct {
	point, attributes string
	found             snapshot
}

// read records a path and all that differs below it.
func (r upperReader) read(path string, at sources) error {
	host, hostDir, err := look(at.host)
	if err != nil {
		return err
	}
	inside, upperDir, err := look(at.upper)
	if err != nil {
		return err
	}
	lower, lowerDir, err := look(r.lowerOf(inside, at))
	if err != nil {
		return err
	}
	switch {
	case inside == nil:
		inside = lower
	case inside.Is(hostfs.Special) && isWhiteout(at.upper):
		inside = nil
	}
	r.found[path] = entry{host: host, inside: inside}
	dirs := sources{host: hostDir, upper: upperDir, lower: lowerDir}
	names, err := dirs.names()
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := r.read(filepath.Join(path, name), dirs.child(name)); err != nil {
			return err
		}
	}
	return nil
}

// lowerOf gives the host's path that shows through a node of the upper folder, if any does.
func (r upperReader) lowerOf(upper *hostfs.Node, at sources) string {
	if upper == nil {
		return at.lower
	}
	if !upper.Is(hostfs.Dir) || r.attribute(at.upper, "opaque") == "y" {
		return ""
	}
	renamedFrom := r.attribute(at.upper, "redirect")
	switch {
	case filepath.IsAbs(renamedFrom):
		return filepath.Join(r.point, renamedFrom)
	case renamedFrom != "" && at.lower != "":
		return filepath.Join(filepath.Dir(at.lower), renamedFrom)
	}
	return at.lower
}

func (r upperReader) attribute(path, name string) string {
	var value [unix.PathMax]byte
	size, err := unix.Lgetxattr(path, r.attributes+name, value[:])
	if err != nil {
		return ""
	}
	return string(value[:size])
}

// look reads a path, which may be empty. dir is the same path if it is a folder.
func look(path string) (node *hostfs.Node, dir string, err error) {
	if path == "" {
		return nil, "", nil
	}
	node, err = hostfs.Lstat(path)
	if node.Is(hostfs.Dir) {
		dir = path
	}
	return node, dir, err
}

func isWhiteout(path string) bool {
	var st unix.Stat_t
	err := unix.Lstat(path, &st)
	return err == nil && st.Mode&unix.S_IFMT == unix.S_IFCHR && st.Rdev == 0
}

// changedEntry is an entry that differs between two snapshots, as it is in the later one.
type changedEntry struct {
	Path string
	entry
}

// difference lists what has changed between two snapshots, parents first.
func difference(before, after snapshot) []changedEntry {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(paths)
	var changed []changedEntry
	for _, path := range slices.Compact(paths) {
		old, wasListed := before[path]
		now, isListed := after[path]
		if !isListed {
			now = entry{host: old.host, inside: old.host}
		}
		if !wasListed {
			old.inside = now.host
		}
		unchanged := sameMetadata(old.inside, now.inside) && sameBytes(old.inside, now.inside, !wasListed)
		if !unchanged {
			changed = append(changed, changedEntry{Path: path, entry: now})
		}
	}
	return changed
}

func sameMetadata(a, b *hostfs.Node) bool {
	if a == nil || b == nil {
		return a == b
	}
	sameAccess := a.Mode == b.Mode && a.UID == b.UID && a.GID == b.GID
	return a.Type == b.Type && a.Target == b.Target && sameAccess
}

// sameBytes tells a file that was written from one that was left alone or, if the old one is the host's, merely copied up.
func sameBytes(old, now *hostfs.Node, oldIsHosts bool) bool {
	switch {
	case !old.Is(hostfs.File):
		return true
	case old.Size != now.Size || old.Modified != now.Modified:
		return false
	case !oldIsHosts:
		return old.Inode == now.Inode && old.Changed == now.Changed
	}
	var opener content.Opener
	equal, err := opener.Equal(context.Background(), old.Content, now.Content)
	return err == nil && equal
}
