// Package bundle keeps a state and its files in an OCI registry, and gives a host the version that a reference names.
package bundle

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

const (
	// format 2 has names that are not UTF-8. A bundle with none is written as format 1, which every host can run.
	format = 2
	// indexName is the first member of a bundle's archive.
	indexName = ".trueup-bundle"

	maxBytes, maxEntries, maxIndex = 4 << 30, 200_000, 64 << 20
)

// Index lists a bundle. The members of the archive follow it in the order of Entries.
type Index struct {
	Format int `json:"trueup_bundle"`
	// Paths are the state files, in the order in which they are loaded.
	Paths   []string     `json:"paths"`
	Entries []pack.Entry `json:"entries"`
}

// check refuses an index that could not be unpacked within one folder.
func (x *Index) check() error {
	if len(x.Entries) > maxEntries {
		return fmt.Errorf("it has more than %d entries, which is the limit", maxEntries)
	}
	byPath, left := map[string]pack.Entry{}, int64(maxBytes)
	for _, e := range x.Entries {
		_, twice := byPath[e.Path]
		switch byPath[e.Path], left = e, left-e.Size; {
		case !e.StaysInside():
			return fmt.Errorf("the entry %q would land outside the folder", e.Path)
		case twice || strings.HasPrefix(e.Path, ".trueup-"):
			return fmt.Errorf("the name %q is taken", e.Path)
		case path.IsAbs(e.Target) || !filepath.IsLocal(path.Join(path.Dir(e.Path), e.Target)):
			return fmt.Errorf("the link %q leads outside the bundle; declare it as a resource instead", e.Path)
		case e.Size < 0 || left < 0:
			return fmt.Errorf("it unpacks to more than %d GiB, which is the limit", maxBytes>>30)
		}
	}
	for _, e := range x.Entries {
		for dir := path.Dir(e.Path); dir != "."; dir = path.Dir(dir) {
			if parent, listed := byPath[dir]; listed && !parent.Dir {
				return fmt.Errorf("the entry %q lies below %q, which is no folder", e.Path, dir)
			}
		}
	}
	if len(x.Paths) == 0 || slices.ContainsFunc(x.Paths, func(name string) bool { return byPath[name].SHA256 == "" }) {
		return errors.New("it lacks its state file")
	}
	return nil
}

// Write archives a pack, whose state files are at paths. The bytes depend on names, contents
// and modes: not on times, owners, or the write bits in which the usual umasks differ.
func Write(ctx context.Context, w io.Writer, p *pack.Pack, paths []string) (*Index, error) {
	index := &Index{Format: 1}
	for _, name := range paths {
		index.Paths = append(index.Paths, p.Rel(name))
	}
	for _, e := range p.Entries {
		e.Mode &= 0o755 // the rest stays, or a private file in a source folder would be copied as a public one
		index.Entries = append(index.Entries, e)
		if !utf8.ValidString(e.Path) || !utf8.ValidString(e.Target) {
			index.Format = format
		}
	}
	if err := index.check(); err != nil {
		return nil, err
	}
	zipped := gzip.NewWriter(w)
	archive, listing := tar.NewWriter(zipped), lossless.JSON(index)
	err := archive.WriteHeader(header(pack.Entry{Path: indexName, Mode: 0o644, Size: int64(len(listing))}))
	if err == nil {
		_, err = archive.Write(listing)
	}
	for _, e := range index.Entries {
		if err == nil {
			err = archive.WriteHeader(header(e))
		}
		if err == nil && e.SHA256 != "" {
			err = copyFile(ctx, archive, filepath.Join(p.Base, e.Path), e)
		}
	}
	if err != nil {
		return nil, err
	}
	return index, errors.Join(archive.Close(), zipped.Close())
}

func header(e pack.Entry) *tar.Header {
	h := &tar.Header{Typeflag: tar.TypeReg, Name: e.Path, Mode: int64(e.Mode), Size: e.Size, Linkname: e.Target, ModTime: time.Unix(0, 0)}
	if e.Dir {
		h.Typeflag = tar.TypeDir
	} else if e.Target != "" {
		h.Typeflag = tar.TypeSymlink
	}
	return h
}

func copyFile(ctx context.Context, to io.Writer, name string, e pack.Entry) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	sum, _, err := content.Hash(ctx, io.TeeReader(io.LimitReader(f, e.Size), to))
	if err == nil && sum != e.SHA256 {
		err = fmt.Errorf("%s changed while it was packed; try again", name)
	}
	return err
}

// read opens an archive, and hands use its checked index and the members that follow.
func read(file string, use func(*Index, *tar.Reader) error) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	zipped, err := gzip.NewReader(f)
	if err != nil {
		return err
	}
	archive, index := tar.NewReader(zipped), &Index{}
	if first, err := archive.Next(); err != nil || first.Name != indexName {
		return errors.New("its archive does not start with an index")
	}
	listing, err := io.ReadAll(io.LimitReader(archive, maxIndex))
	if err == nil {
		err = lossless.Unmarshal(listing, index)
	}
	switch {
	case index.Format > format:
		return fmt.Errorf("it has format %d, from a newer trueup; upgrade this one", index.Format)
	case err != nil || index.Format < 1:
		return errors.New("its index is damaged")
	}
	if err := index.check(); err != nil {
		return err
	}
	return use(index, archive)
}

// Unpack brings a folder to the version in an archive. It writes only the files
// that differ, and leaves alone what no bundle put there.
func Unpack(ctx context.Context, file, dir string) (index *Index, err error) {
	err = read(file, func(x *Index, archive *tar.Reader) error {
		index = x
		folder, err := pack.OpenFolder(dir)
		if err != nil {
			return err
		}
		defer folder.Close()
		needed, err := folder.Prepare(ctx, x.Entries)
		for _, e := range x.Entries {
			if err != nil || len(needed) == 0 {
				break
			}
			if h, nextErr := archive.Next(); nextErr != nil || h.Name != e.Path || h.Size != e.Size {
				return fmt.Errorf("its archive does not hold %q as its index lists it", e.Path)
			}
			if needed[0].Path == e.Path {
				err, needed = folder.Put(ctx, e, archive), needed[1:]
			}
		}
		return err
	})
	return index, err
}
