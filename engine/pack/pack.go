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
	found := map[string]Entry{}
	var hidden []fs.FileInfo
	for _, path := range secrets {
		if info, err := os.Stat(path); err == nil {
			hidden = append(hidden, info)
		}
	}
	var add func(path string, info fs.FileInfo) error
	add = func(path string, info fs.FileInfo) (err error) {
		entry := Entry{Dir: info.IsDir(), Mode: uint32(info.Mode().Perm())}
		var children []os.DirEntry
		switch {
		case slices.ContainsFunc(hidden, func(secret fs.FileInfo) bool { return os.SameFile(secret, info) }):
			err = fmt.Errorf("%s is a secret's file, and would travel as an ordinary one; move it out of the sources, or use it as ${{ secrets.NAME }}", path)
		case entry.Dir:
			children, err = os.ReadDir(path)
			children = slices.DeleteFunc(children, func(child os.DirEntry) bool { return p.leavesOut(path, child.Name()) })
		case info.Mode().Type() == fs.ModeSymlink:
			entry.Target, err = os.Readlink(path)
		case info.Mode().IsRegular():
			entry.Size = info.Size()
			entry.SHA256, err = p.sum(ctx, path)
		default:
			err = fmt.Errorf("%s is a device, pipe or socket, which cannot travel", path)
		}
		found[path] = entry
		for _, child := range children {
			info, infoErr := child.Info()
			if err = errors.Join(err, infoErr); err == nil {
				err = add(filepath.Join(path, child.Name()), info)
			}
		}
		return err
	}
	pack := &Pack{Base: dir}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		info, err := os.Stat(path)
		if _, done := found[path]; errors.Is(err, fs.ErrNotExist) || done && found[path].Target == "" {
			continue
		}
		if err == nil {
			err = add(path, info)
		}
		if err != nil {
			return nil, err
		}
		for pack.Base != "/" && !strings.HasPrefix(path+"/", pack.Base+"/") {
			pack.Base = filepath.Dir(pack.Base)
		}
	}
	addClosedFolders(found, pack.Base, paths)
	for _, path := range slices.Sorted(maps.Keys(found)) {
		if entry := found[path]; path != pack.Base {
			entry.Path = pack.Rel(path)
			pack.Entries = append(pack.Entries, entry)
		}
	}
	return pack, nil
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
			if matches, _ := filepath.Match(pattern, name); matches && strings.HasPrefix(dir+"/", top+"/") {
				return true
			}
		}
	}
	return false
}

func (p *Packer) sum(ctx context.Context, path string) (string, error) {
	return p.sums.Get(ctx, path, func() (string, error) { return new(content.Opener).Sum(ctx, &content.Content{File: path}) })
}
