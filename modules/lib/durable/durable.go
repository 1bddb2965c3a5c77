// Package durable writes trueup's own files so that a crash or a power cut leaves them old or new.
package durable

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path with what fill writes. Only one process may
// write a path at a time: the temporary name is fixed, so that what a killed
// writer leaves behind is taken over by the next one.
func Write(path string, mode fs.FileMode, fill func(io.Writer) error) error {
	temp := TempName(path)
	if err := os.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(f), f.Chmod(mode), f.Sync(), f.Close()); err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return SyncDir(filepath.Dir(path))
}

// WriteFile is Write for bytes in memory.
func WriteFile(path string, mode fs.FileMode, data []byte) error {
	return Write(path, mode, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteCached writes a private file in one step, though other processes may be writing it too. It does
// not wait for the disk, so it suits only a file that counts as missing if a power cut has damaged it.
func WriteCached(path string, data []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".new")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}

// SyncDir makes a folder's entries durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// TempSuffix ends every temporary name.
const TempSuffix = ".trueup~"

// TempName is where the next version of path is staged. Programs that read a
// whole folder of configuration pass over names of this form.
func TempName(path string) string {
	dir, base := filepath.Split(path)
	if len(base) > 200 {
		base = fmt.Sprintf("%x", sha256.Sum256([]byte(base)))
	}
	return dir + "." + base + TempSuffix
}
