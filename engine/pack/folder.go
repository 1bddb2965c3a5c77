package pack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

// listName is the file in a Folder that lists what the last pack put there.
const listName = hostfs.PackList

// Folder is where a pack is kept unpacked, from one version to the next. Nothing
// lands outside it, and what no pack put there, such as a command's output, stays.
type Folder struct{ root *os.Root }

// OpenFolder opens a folder, making it private if it is new.
func OpenFolder(dir string) (*Folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	return &Folder{root}, err
}

// Close releases the folder.
func (f *Folder) Close() { _ = f.root.Close() } // it is only a handle

// Prepare removes what the last pack had and this one lacks, makes the folders and links, and lists the files whose bytes are still needed.
func (f *Folder) Prepare(ctx context.Context, entries []Entry) (needed []Entry, err error) {
	for _, e := range entries {
		if !e.StaysInside() || e.Path == listName {
			return nil, fmt.Errorf("the entry %q would land outside the folder", e.Path)
		}
	}
	if err := f.replaceList(entries); err != nil {
		return nil, err
	}
	for _, e := range entries {
		if err := f.makePlace(e); err != nil {
			return nil, err
		}
		isFile := !e.Dir && e.Target == ""
		if isFile && !f.holds(ctx, e) {
			needed = append(needed, e)
		}
	}
	return needed, nil
}

// replaceList removes what only the last pack had, and records the new one.
func (f *Folder) replaceList(entries []Entry) error {
	var before []Entry
	oldList, _ := f.root.ReadFile(listName) // a new folder has none
	_ = lossless.Unmarshal(oldList, &before)
	byPath := map[string]Entry{}
	for _, e := range entries {
		byPath[e.Path] = e
	}
	for _, old := range slices.Backward(before) {
		now, kept := byPath[old.Path]
		if !kept || now.Dir != old.Dir || now.Target != old.Target {
			_ = f.root.Remove(old.Path) // a folder that holds something else stays
		}
	}
	list := lossless.JSON(entries)
	if bytes.Equal(list, oldList) {
		return nil
	}
	if err := f.root.WriteFile(listName+"~", list, 0o600); err != nil {
		return err
	}
	return f.root.Rename(listName+"~", listName)
}

// makePlace makes the folders above an entry, and the entry itself if it is a folder or a link.
func (f *Folder) makePlace(e Entry) error {
	if err := f.root.MkdirAll(path.Dir(e.Path), 0o755); err != nil {
		return err
	}
	if e.Dir {
		return errors.Join(f.root.MkdirAll(e.Path, 0o700), f.root.Chmod(e.Path, fs.FileMode(e.Mode).Perm()|0o700))
	}
	if e.Target == "" {
		return nil
	}
	target, _ := f.root.Readlink(e.Path) // what is no link has none
	if target == e.Target {
		return nil
	}
	return errors.Join(f.root.RemoveAll(e.Path), f.root.Symlink(e.Target, e.Path))
}

func (f *Folder) holds(ctx context.Context, e Entry) bool {
	info, err := f.root.Lstat(e.Path)
	if err != nil || info.Mode() != fs.FileMode(e.Mode).Perm()|0o400 || info.Size() != e.Size {
		return false
	}
	file, err := f.root.Open(e.Path)
	if err != nil {
		return false
	}
	defer file.Close()
	sum, _, err := content.Hash(ctx, file)
	return err == nil && sum == e.SHA256
}

// Put stores a file from the next Size bytes of a stream.
func (f *Folder) Put(ctx context.Context, e Entry, from io.Reader) error {
	if err := f.root.RemoveAll(e.Path); err != nil {
		return err
	}
	file, err := f.root.OpenFile(e.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	sum, _, err := content.Hash(ctx, io.TeeReader(io.LimitReader(from, e.Size), file))
	if err == nil && sum != e.SHA256 {
		err = fmt.Errorf("%s changed on its way", e.Path)
	}
	return errors.Join(err, file.Chmod(fs.FileMode(e.Mode).Perm()|0o400), file.Close())
}
