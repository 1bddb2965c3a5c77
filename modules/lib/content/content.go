// Package content refers to the bytes of a file, wherever they are, and streams them.
package content

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lib/unpack"
)

// Content is bytes in memory, a file, a download or an entry of an archive. The zero Content is empty.
type Content struct {
	Bytes []byte `json:"bytes,omitempty"`
	File  string `json:"file,omitempty"`
	// Inode, if set, is what File must still be when it is opened.
	Inode   uint64   `json:"inode,omitzero"`
	URL     string   `json:"url,omitempty"`
	Archive *Content `json:"archive,omitempty"`
	// Entry counts from 1 in Archive.
	Entry int `json:"entry,omitzero"`
	// Shipped is set for an entry that stands for a file which a pending package brings. A report reads it, as it would that file.
	Shipped bool `json:"shipped,omitzero"`

	// Size is -1 for a download.
	Size int64 `json:"size"`
	// SHA256 is always set for a download and an entry, so that they compare without being opened.
	SHA256 string `json:"sha256,omitempty"`
	// Unknown is set if the bytes will be known only after the apply.
	Unknown bool `json:"unknown,omitzero"`
}

// Of is content in memory.
func Of(data []byte) *Content { return &Content{Bytes: data, Size: int64(len(data))} }

// InMemory reports whether Bytes is the content.
func (c *Content) InMemory() bool {
	return c.File == "" && c.URL == "" && c.Archive == nil && !c.Unknown
}

// ErrUnknown is the error of reading Unknown content.
var ErrUnknown = errors.New("the content is not known until earlier changes are applied")

// Opener opens content. It reads the entries of one archive in a single pass if
// they are asked for in order. It is not safe for concurrent use.
type Opener struct {
	CacheDir string

	// archive is the open reader of the content of, and at the number of its current entry.
	archive *unpack.Reader
	of      *Content
	at      int
}

// Close releases the archive that was read last.
func (o *Opener) Close() {
	if o.archive != nil {
		_ = o.archive.Close() // It was only read.
		o.archive = nil
	}
}

// Open streams content.
func (o *Opener) Open(ctx context.Context, c *Content) (io.ReadCloser, error) {
	switch {
	case c.Unknown:
		return nil, ErrUnknown
	case c.InMemory():
		return io.NopCloser(bytes.NewReader(c.Bytes)), nil
	case c.Archive != nil:
		return o.entry(ctx, c)
	}
	path, err := o.Path(ctx, c)
	if err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil || !c.isInode(info) {
		return nil, errors.Join(errors.New(path+" was replaced while it was being read"), err, f.Close())
	}
	return f, nil
}

// isInode reports whether a file is the one that the content must be, if it names one.
func (c *Content) isInode(info fs.FileInfo) bool {
	return c.Inode == 0 || info.Sys().(*syscall.Stat_t).Ino == c.Inode
}

// Path gives the file that holds a file's or a download's content. Other content has none yet.
func (o *Opener) Path(ctx context.Context, c *Content) (string, error) {
	switch {
	case c.File != "":
		return c.File, nil
	case c.URL != "":
		return download.Fetch(ctx, o.CacheDir, c.URL, c.SHA256)
	}
	return "", ErrUnknown
}

func (o *Opener) entry(ctx context.Context, c *Content) (io.ReadCloser, error) {
	sameArchive := o.archive != nil && o.of.File == c.Archive.File && o.of.URL == c.Archive.URL
	if !sameArchive || o.at >= c.Entry {
		o.Close()
		path, err := o.Path(ctx, c.Archive)
		if err != nil {
			return nil, err
		}
		o.archive, err = unpack.Open(path)
		if err != nil {
			return nil, err
		}
		o.of = c.Archive
		o.at = 0
	}
	for ; o.at < c.Entry; o.at++ {
		if _, err := o.archive.Next(); err != nil {
			return nil, err
		}
	}
	return io.NopCloser(o.archive), nil
}

// ReadAll gives the bytes of content.
func (o *Opener) ReadAll(ctx context.Context, c *Content) ([]byte, error) {
	if c.InMemory() {
		return c.Bytes, nil
	}
	r, err := o.Open(ctx, c)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	buffer := bytes.NewBuffer(make([]byte, 0, max(c.Size, 0)+bytes.MinRead))
	_, err = buffer.ReadFrom(r)
	return buffer.Bytes(), err
}

// Sum gives the SHA-256 of content, in hex.
func (o *Opener) Sum(ctx context.Context, c *Content) (string, error) {
	if c.SHA256 != "" {
		return c.SHA256, nil
	}
	r, err := o.Open(ctx, c)
	if err != nil {
		return "", err
	}
	defer r.Close()
	sum, _, err := Hash(ctx, r)
	return sum, err
}

// Hash gives the SHA-256 of a stream, in hex, and its size.
func Hash(ctx context.Context, r io.Reader) (string, int64, error) {
	hash := sha256.New()
	size, err := progress.Copy(ctx, hash, r, "reading", 0)
	return hex.EncodeToString(hash.Sum(nil)), size, err
}
