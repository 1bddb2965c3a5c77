// Package pack lists the files that a state refers to, so that it can travel to a host or into a bundle.
package pack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
)

// Entry is a file, a folder or a link. Its path is relative, with slashes.
type Entry struct {
	Path   string `json:"path"`
	Dir    bool   `json:"dir,omitzero"`
	Target string `json:"target,omitempty"`
	Mode   uint32 `json:"mode"`
	Size   int64  `json:"size,omitzero"`
	SHA256 string `json:"sha256,omitempty"`
}

// StaysInside reports whether the entry's path is clean, and names something below the pack's folder.
func (e Entry) StaysInside() bool {
	return filepath.IsLocal(e.Path) && filepath.Clean(e.Path) == e.Path && e.Path != "."
}

// Pack is entries below the lowest folder that holds them all.
type Pack struct {
	Base    string
	Entries []Entry
}

// Rel names a file from the base. It must lie below that.
func (p *Pack) Rel(path string) string {
	absolute, _ := filepath.Abs(path) // it has been opened by that name
	rel, _ := filepath.Rel(p.Base, absolute)
	return rel
}

// Packer makes packs, and reads each file once however many packs hold it. It is safe for concurrent use.
type Packer struct {
	// Without gives, for some folders, patterns of the names to leave out anywhere below them.
	Without map[string][]string

	sums parallel.Memo[string]
}

// Pack lists files and whole folders, in order. A path that does not exist is left out, and reported
// where it is used. A link is followed if it is one of paths, and kept as a link inside a folder.
// None of secrets is ever packed.
func (p *Packer) Pack(ctx context.Context, dir string, paths, secrets []string) (*Pack, error) {
	l := &listing{Packer: p, found: map[string]Entry{}}
	for _, path := range secrets {
		info, err := os.Stat(path)
		if err == nil {
			l.secrets = append(l.secrets, info)
		}
	}
	pack := &Pack{Base: dir}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		added, err := l.addNamed(ctx, path)
		if err != nil {
			return nil, err
		}
		for added && pack.Base != "/" && !holds(pack.Base, path) {
			pack.Base = filepath.Dir(pack.Base)
		}
	}
	addClosedFolders(l.found, pack.Base, paths)
	delete(l.found, pack.Base)
	for _, path := range slices.Sorted(maps.Keys(l.found)) {
		entry := l.found[path]
		entry.Path = pack.Rel(path)
		pack.Entries = append(pack.Entries, entry)
	}
	return pack, nil
}

func holds(dir, path string) bool { return strings.HasPrefix(path+"/", dir+"/") }

// listing gathers the entries of one pack, by their absolute paths.
type listing struct {
	*Packer
	found   map[string]Entry
	secrets []fs.FileInfo
}

// addNamed adds what a path leads to, unless that is missing or has been found in a folder.
func (l *listing) addNamed(ctx context.Context, path string) (added bool, err error) {
	earlier, found := l.found[path]
	if found && earlier.Target == "" {
		return false, nil
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, l.add(ctx, path, info)
}

func (l *listing) add(ctx context.Context, path string, info fs.FileInfo) (err error) {
	entry := Entry{Dir: info.IsDir(), Mode: uint32(info.Mode().Perm())}
	switch {
	case slices.ContainsFunc(l.secrets, func(secret fs.FileInfo) bool { return os.SameFile(secret, info) }):
		err = fmt.Errorf("%s is a secret's file, and would travel as an ordinary one; "+
			"move it out of the sources, or use it as ${{ secrets.NAME }}", path)
	case entry.Dir:
		err = l.addChildren(ctx, path)
	case info.Mode().Type() == fs.ModeSymlink:
		entry.Target, err = os.Readlink(path)
	case info.Mode().IsRegular():
		entry.Size = info.Size()
		entry.SHA256, err = l.sum(ctx, path)
	default:
		err = fmt.Errorf("%s is a device, pipe or socket, which cannot travel", path)
	}
	l.found[path] = entry
	return err
}

func (l *listing) addChildren(ctx context.Context, dir string) error {
	children, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, child := range children {
		if child.Name() == listName || l.leavesOut(dir, child.Name()) {
			continue
		}
		info, err := child.Info()
		if err != nil {
			return err
		}
		if err := l.add(ctx, filepath.Join(dir, child.Name()), info); err != nil {
			return err
		}
	}
	return nil
}

// addClosedFolders lists the folders between the base and the paths that keep others out, so that what they make private stays so.
func addClosedFolders(found map[string]Entry, base string, paths []string) {
	seen := map[string]bool{base: true, "/": true}
	for _, path := range paths {
		_, packed := found[path]
		for dir := filepath.Dir(path); packed && path != base && !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			info, err := os.Stat(dir)
			if err == nil && info.Mode()&0o001 == 0 {
				found[dir] = Entry{Dir: true, Mode: uint32(info.Mode().Perm())}
			}
		}
	}
}

func (p *Packer) leavesOut(dir, name string) bool {
	for top, patterns := range p.Without {
		for _, pattern := range patterns {
			matches, _ := filepath.Match(pattern, name) // a malformed pattern matches nothing
			if matches && holds(top, dir) {
				return true
			}
		}
	}
	return false
}

func (p *Packer) sum(ctx context.Context, path string) (string, error) {
	return p.sums.Get(ctx, path, func() (string, error) { return new(content.Opener).Sum(ctx, &content.Content{File: path}) })
}
