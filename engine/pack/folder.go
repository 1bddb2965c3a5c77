package pack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

// listName is the file in a Folder that lists what the last pack put there.
const listName = ".trueup-pack"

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
	var before []Entry
	list, _ := f.root.ReadFile(listName) // a new folder has none
	_ = lossless.Unmarshal(list, &before)
	kept := map[string]Entry{}
	for _, e := range entries {
		if !e.StaysInside() || e.Path == listName {
			return nil, fmt.Errorf("the entry %q would land outside the folder", e.Path)
		}
		kept[e.Path] = e
	}
	for _, old := range slices.Backward(before) {
		if now, ok := kept[old.Path]; !ok || now.Dir != old.Dir || now.Target != old.Target {
			_ = f.root.Remove(old.Path) // a folder that holds something else stays
		}
	}
	if now := lossless.JSON(entries); string(now) != string(list) {
		err = errors.Join(f.root.WriteFile(listName+"~", now, 0o600), f.root.Rename(listName+"~", listName))
	}
	for _, e := range entries {
		if err != nil {
			break
		}
		switch err = f.root.MkdirAll(path.Dir(e.Path), 0o755); {
		case err != nil:
		case e.Dir:
			err = errors.Join(f.root.MkdirAll(e.Path, 0o700), f.root.Chmod(e.Path, fs.FileMode(e.Mode).Perm()|0o700))
		case e.Target != "":
			if target, _ := f.root.Readlink(e.Path); target != e.Target {
				err = errors.Join(f.root.RemoveAll(e.Path), f.root.Symlink(e.Target, e.Path))
			}
		case !f.holds(ctx, e):
			needed = append(needed, e)
		}
	}
	return needed, err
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
