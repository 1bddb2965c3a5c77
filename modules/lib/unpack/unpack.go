// Package unpack reads tar (plain, gzip, bzip2, xz, zstd) and zip archives, entry by entry.
package unpack

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// Entry is one member of an archive.
type Entry struct {
	// Name is clean and relative, and never leads outside. The top folder itself is ".".
	Name string
	Mode fs.FileMode
	// Target is that of a symbolic link. SameAs is the Name of the entry that a hard link repeats.
	Target, SameAs string
}

// Reader reads an archive forwards. Read gives the content of the entry that Next returned last.
type Reader struct {
	io.Reader
	next    func() (Entry, error)
	closers []io.Closer
}

// Open starts to read an archive, whose format is told by its first bytes.
func Open(name string) (*Reader, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	r := &Reader{closers: []io.Closer{f}}
	buffered := bufio.NewReaderSize(f, 64<<10)
	magic, _ := buffered.Peek(6) // a shorter file fails as a tar
	var stream io.Reader = buffered
	switch {
	case bytes.HasPrefix(magic, []byte("PK\x03\x04")), bytes.HasPrefix(magic, []byte("PK\x05\x06")):
		err = r.readZip(f)
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		stream, err = gzip.NewReader(buffered)
	case bytes.HasPrefix(magic, []byte("BZh")):
		stream = bzip2.NewReader(buffered)
	case bytes.HasPrefix(magic, []byte("\xfd7zXZ")):
		stream, err = xz.NewReader(buffered)
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")):
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(buffered); err == nil {
			stream, r.closers = decoder, append(r.closers, decoder.IOReadCloser())
		}
	case len(magic) == 0:
		err = errors.New("the file is empty")
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	if r.next == nil {
		r.readTar(stream)
	}
	return r, nil
}

// Next moves to the next entry. After the last one it returns io.EOF.
func (r *Reader) Next() (Entry, error) {
	entry, err := r.next()
	if err != nil {
		return entry, err
	}
	for _, name := range []*string{&entry.Name, &entry.SameAs} {
		if *name != "" && !filepath.IsLocal(*name) {
			return entry, fmt.Errorf("the entry %q would land outside the folder", *name)
		}
		if *name != "" {
			*name = path.Clean(*name)
		}
	}
	if kind := entry.Mode.Type(); kind != 0 && kind != fs.ModeDir && kind != fs.ModeSymlink {
		return entry, fmt.Errorf("the entry %q is a device, pipe or socket, which is never unpacked", entry.Name)
	}
	return entry, nil
}

// Close releases the archive.
func (r *Reader) Close() error {
	var err error
	for _, closer := range r.closers {
		err = errors.Join(err, closer.Close())
	}
	return err
}

func (r *Reader) readTar(stream io.Reader) {
	archive := tar.NewReader(stream)
	r.Reader = archive
	r.next = func() (Entry, error) {
		header, err := archive.Next()
		for err == nil && header.Typeflag == tar.TypeXGlobalHeader {
			header, err = archive.Next()
		}
		if errors.Is(err, io.EOF) {
			// A compressed stream's checksum comes after the end of the tar.
			if _, err := io.Copy(io.Discard, stream); err != nil {
				return Entry{}, err
			}
		} else if err != nil {
			err = fmt.Errorf("it is damaged, or is not a tar or zip archive: %w", err)
		}
		if err != nil {
			return Entry{}, err
		}
		entry := Entry{Name: header.Name, Mode: header.FileInfo().Mode(), Target: header.Linkname}
		if header.Typeflag == tar.TypeLink {
			entry.Target, entry.SameAs = "", header.Linkname
		}
		return entry, nil
	}
}

func (r *Reader) readZip(f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(f, info.Size())
	if err != nil {
		return err
	}
	files := archive.File
	r.next = func() (entry Entry, err error) {
		if len(files) == 0 {
			return entry, io.EOF
		}
		file := files[0]
		files = files[1:]
		// Some Windows programs write their own separator.
		entry = Entry{Name: strings.ReplaceAll(file.Name, `\`, "/"), Mode: file.Mode()}
		if strings.HasSuffix(entry.Name, "/") {
			entry.Mode |= fs.ModeDir
		}
		if r.Reader, err = file.Open(); err == nil && entry.Mode.Type() == fs.ModeSymlink {
			var target []byte
			target, err = io.ReadAll(io.LimitReader(r.Reader, 4096))
			entry.Target = string(target)
		}
		return entry, err
	}
	return nil
}
