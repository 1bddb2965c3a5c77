// Package regular reads files that must be regular ones. A FIFO in their place would never answer, and a device never end.
package regular

import (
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
	// To open a device can have effects of its own. Other faults are left to the open.
	info, err := os.Stat(path)
	if err == nil && !acceptable(info) {
		return nil, fmt.Errorf("%s: %w", path, ErrNotRegular)
	}
	// The file may have been replaced since.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err = f.Stat()
	if err == nil && !acceptable(info) {
		err = fmt.Errorf("%s: %w", path, ErrNotRegular)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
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
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s: %w; the limit is %d MiB", path, ErrTooLarge, limit>>20)
	}
	return data, err
}
