// Package unpack reads tar (plain, gzip, bzip2, xz, zstd) and zip archives, and the files of Debian and RPM packages, entry by entry.
package unpack

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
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
	// UID and GID are those that a tar records.
	UID, GID int
}

// Reader reads an archive forwards. Read gives the content of the entry that Next returned last.
type Reader struct {
	io.Reader
	next    func() (Entry, error)
	closers []io.Closer
}

// Open starts to read an archive, whose format is told by its first bytes.
func Open(name string) (*Reader, error) { return open(name, "data.tar") }

// OpenControl starts to read the scripts and lists of a Debian package.
func OpenControl(name string) (*Reader, error) { return open(name, "control.tar") }

// OpenStream starts to read a single file, and undoes its compression if it has any.
func OpenStream(name string) (io.ReadCloser, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	r := &Reader{closers: []io.Closer{f}}
	buffered := bufio.NewReader(f)
	first, _ := buffered.Peek(6) // A shorter file is not compressed.
	stream, err := r.decompress(buffered, string(first))
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{stream, r}, nil
}

// open reads the member of a Debian package whose name starts with debMember, or all of another archive.
func open(name, debMember string) (*Reader, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	r := &Reader{closers: []io.Closer{f}}
	if err := r.start(f, debMember); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// start sets the reader up for the format of a file.
func (r *Reader) start(f *os.File, debMember string) error {
	buffered := bufio.NewReaderSize(f, 64<<10)
	first, _ := buffered.Peek(6) // A shorter file fails as a tar.
	magic := string(first)
	if magic == "" {
		return errors.New("the file is empty")
	}
	if strings.HasPrefix(magic, "PK\x03\x04") || strings.HasPrefix(magic, "PK\x05\x06") {
		return r.readZip(f)
	}
	if strings.HasPrefix(magic, rpmMagic) {
		return r.readRPM(buffered)
	}
	if magic == arMagic[:6] {
		member, err := arMember(f, debMember)
		if err != nil {
			return err
		}
		buffered.Reset(member)
		first, _ = buffered.Peek(6)
		magic = string(first)
	}
	stream, err := r.decompress(buffered, magic)
	if err != nil {
		return err
	}
	r.readTar(stream)
	return nil
}

// decompress undoes the compression that a stream's first bytes name, if any.
func (r *Reader) decompress(stream io.Reader, magic string) (io.Reader, error) {
	switch {
	case strings.HasPrefix(magic, "\x1f\x8b"):
		return gzip.NewReader(stream)
	case strings.HasPrefix(magic, "BZh"):
		return bzip2.NewReader(stream), nil
	case strings.HasPrefix(magic, "\xfd7zXZ"):
		return xz.NewReader(stream)
	case strings.HasPrefix(magic, "\x28\xb5\x2f\xfd"):
		decoder, err := zstd.NewReader(stream)
		if err != nil {
			return nil, err
		}
		r.closers = append(r.closers, decoder.IOReadCloser())
		return decoder, nil
	}
	return stream, nil
}

// Next moves to the next entry. After the last one it returns io.EOF.
func (r *Reader) Next() (Entry, error) {
	entry, err := r.next()
	if err != nil {
		return entry, err
	}
	for _, name := range []*string{&entry.Name, &entry.SameAs} {
		if *name == "" {
			continue
		}
		if !filepath.IsLocal(*name) {
			return entry, fmt.Errorf("the entry %q would land outside the folder", *name)
		}
		*name = path.Clean(*name)
	}
	kind := entry.Mode.Type()
	if kind != 0 && kind != fs.ModeDir && kind != fs.ModeSymlink {
		return entry, fmt.Errorf("the entry %q is a device, pipe or socket, which is never unpacked", entry.Name)
	}
	return entry, nil
}

// Each visits the remaining entries, and closes the archive.
func (r *Reader) Each(visit func(entry Entry) error) error {
	defer r.Close()
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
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
			return Entry{}, io.EOF
		}
		if err != nil {
			return Entry{}, fmt.Errorf("it is damaged, or is not a tar or zip archive: %w", err)
		}
		entry := Entry{Name: header.Name, Mode: header.FileInfo().Mode(), Target: header.Linkname, UID: header.Uid, GID: header.Gid}
		if header.Typeflag == tar.TypeLink {
			entry.Target = ""
			entry.SameAs = header.Linkname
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
		body, err := file.Open()
		if err != nil {
			return entry, err
		}
		r.Reader = body
		if entry.Mode.Type() != fs.ModeSymlink {
			return entry, nil
		}
		// The content of a link is its target.
		target, err := io.ReadAll(io.LimitReader(body, 4096))
		entry.Target = string(target)
		return entry, err
	}
	return nil
}
