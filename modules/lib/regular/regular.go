// Package regular reads files that must be regular ones. A FIFO in their place would never answer, and a device never end.
package regular

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// ErrNotRegular says that a path leads to a FIFO, a device, a socket or a folder.
var ErrNotRegular = errors.New("it is not a regular file")

// ErrTooLarge says that a file is larger than its reader allows.
var ErrTooLarge = errors.New("it is too large")

// Open opens the regular file that a path leads to. The null device passes for an empty one.
func Open(path string) (*os.File, error) {
	f, _, err := open(path)
	return f, err
}

func open(path string) (f *os.File, size int64, err error) {
	// To open a device can have effects of its own. Other faults are left to the open.
	info, err := os.Stat(path)
	if err == nil && !acceptable(info) {
		return nil, 0, &fs.PathError{Op: "open", Path: path, Err: ErrNotRegular}
	}
	// The file may have been replaced since.
	f, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err = f.Stat()
	if err == nil && !acceptable(info) {
		err = &fs.PathError{Op: "open", Path: path, Err: ErrNotRegular}
	}
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, info.Size(), nil
}

func acceptable(info fs.FileInfo) bool {
	if info.Mode().IsRegular() {
		return true
	}
	null, err := os.Stat(os.DevNull)
	return err == nil && os.SameFile(info, null)
}

// Read gives the content of a regular file of up to limit bytes, which is a whole number of MiB.
func Read(path string, limit int64) ([]byte, error) {
	f, size, err := open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readAll(f, size, limit)
}

// readAll reads a file that is expected to have a size.
func readAll(f *os.File, size, limit int64) ([]byte, error) {
	var buffer bytes.Buffer
	if size <= limit {
		buffer.Grow(int(size) + bytes.MinRead)
		if _, err := buffer.ReadFrom(io.LimitReader(f, limit+1)); err != nil {
			return nil, err
		}
	}
	if size > limit || int64(buffer.Len()) > limit {
		return nil, &fs.PathError{Op: "read", Path: f.Name(), Err: fmt.Errorf("%w: the limit is %d MiB", ErrTooLarge, limit>>20)}
	}
	return buffer.Bytes(), nil
}
