package durable

import (
	"errors"
	"io"
	"os"
	"strings"
)

// WriteOutput writes to a path that a user has named. It replaces a regular file atomically, and appends to a device, such as /dev/stderr.
func WriteOutput(path string, fill func(io.Writer) error) error {
	info, err := os.Lstat(path)
	if err != nil {
		return Write(path, 0o644, fill)
	}
	if info.Mode().IsRegular() {
		return Write(path, info.Mode().Perm(), fill)
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	if strings.HasPrefix(path, "/dev/") {
		flags = os.O_WRONLY | os.O_APPEND
	}
	file, err := os.OpenFile(path, flags, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Close())
}

// PreviousOutput is what WriteOutput would replace. It is nil unless the path leads to a regular file.
func PreviousOutput(path string) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := os.ReadFile(path) // writing it reports any fault
	return data
}
