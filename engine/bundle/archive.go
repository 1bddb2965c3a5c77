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

	maxBytes   = 4 << 30
	maxEntries = 200_000
	maxIndex   = 64 << 20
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
	byPath := map[string]pack.Entry{}
	left := int64(maxBytes)
	for _, e := range x.Entries {
		_, twice := byPath[e.Path]
		byPath[e.Path] = e
		left = left - e.Size
		switch {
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
		// The other bits stay, or a private file in a source folder would be copied as a public one.
		e.Mode &= 0o755
		index.Entries = append(index.Entries, e)
		if !utf8.ValidString(e.Path) || !utf8.ValidString(e.Target) {
			index.Format = format
		}
	}
	if err := index.check(); err != nil {
		return nil, err
	}
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	if err := writeMembers(ctx, archive, index, p.Base); err != nil {
		return nil, err
	}
	return index, errors.Join(archive.Close(), zipped.Close())
}

// writeMembers writes the index, and then each of its entries from the folder base.
func writeMembers(ctx context.Context, archive *tar.Writer, index *Index, base string) error {
	listing := lossless.JSON(index)
	listingEntry := pack.Entry{Path: indexName, Mode: 0o644, Size: int64(len(listing))}
	if err := archive.WriteHeader(header(listingEntry)); err != nil {
		return err
	}
	if _, err := archive.Write(listing); err != nil {
		return err
	}
	for _, e := range index.Entries {
		if err := archive.WriteHeader(header(e)); err != nil {
			return err
		}
		if e.SHA256 == "" {
			continue
		}
		if err := copyFile(ctx, archive, filepath.Join(base, e.Path), e); err != nil {
			return err
		}
	}
	return nil
}

func header(e pack.Entry) *tar.Header {
	h := &tar.Header{
		Typeflag: tar.TypeReg,
		Name:     e.Path,
		Mode:     int64(e.Mode),
		Size:     e.Size,
		Linkname: e.Target,
		ModTime:  time.Unix(0, 0),
	}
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
	if err != nil {
		return err
	}
	if sum != e.SHA256 {
		return fmt.Errorf("%s changed while it was packed; try again", name)
	}
	return nil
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
	archive := tar.NewReader(zipped)
	index, err := readIndex(archive)
	if err != nil {
		return err
	}
	return use(index, archive)
}

func readIndex(archive *tar.Reader) (*Index, error) {
	first, err := archive.Next()
	if err != nil || first.Name != indexName {
		return nil, errors.New("its archive does not start with an index")
	}
	errDamaged := errors.New("its index is damaged")
	listing, err := io.ReadAll(io.LimitReader(archive, maxIndex))
	if err != nil {
		return nil, errDamaged
	}
	index := &Index{}
	err = lossless.Unmarshal(listing, index)
	// A newer format need not fit Index, so its number counts for more than the error.
	if index.Format > format {
		return nil, fmt.Errorf("it has format %d, from a newer trueup; upgrade this one", index.Format)
	}
	if err != nil || index.Format < 1 {
		return nil, errDamaged
	}
	return index, index.check()
}

// Unpack brings a folder to the version in an archive. It writes only the files
// that differ, and leaves alone what no bundle put there.
func Unpack(ctx context.Context, file, dir string) (index *Index, err error) {
	err = read(file, func(x *Index, archive *tar.Reader) error {
		index = x
		return extract(ctx, archive, x.Entries, dir)
	})
	return index, err
}

// extract writes those members of an archive that a folder lacks, and reads no further than the last of them.
func extract(ctx context.Context, archive *tar.Reader, entries []pack.Entry, dir string) error {
	folder, err := pack.OpenFolder(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	needed, err := folder.Prepare(ctx, entries)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if len(needed) == 0 {
			break
		}
		member, err := archive.Next()
		if err != nil || member.Name != e.Path || member.Size != e.Size {
			return fmt.Errorf("its archive does not hold %q as its index lists it", e.Path)
		}
		if needed[0].Path != e.Path {
			continue
		}
		if err := folder.Put(ctx, e, archive); err != nil {
			return err
		}
		needed = needed[1:]
	}
	return nil
}
