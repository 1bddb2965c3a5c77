package tool

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// MaxFileSize is the size up to which one of the system's files is read.
const MaxFileSize = 64 << 20

func notSmallFile(path string) error {
	return fmt.Errorf("%s is not a regular file of up to 64 MiB", path)
}

// Stat describes what a path of the system leads to now.
func (s *System) Stat(path string) (fs.FileInfo, error) {
	return os.Stat(s.Path(path))
}

// IsFile reports whether a path leads to a regular file. cron and apt pass over all else in their folders.
func (s *System) IsFile(path string) bool {
	info, err := s.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Glob lists the paths of the system that match a pattern. A pattern that is not valid matches nothing.
func (s *System) Glob(pattern string) []string {
	paths, _ := filepath.Glob(s.Path(pattern))
	for i, path := range paths {
		paths[i] = strings.TrimPrefix(path, s.Root)
	}
	return paths
}

// ReadFile reads a file as it is now. It refuses a FIFO, a device or a huge file, which would hang the run or
// fill the memory.
func (s *System) ReadFile(path string) ([]byte, error) {
	info, err := s.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > MaxFileSize {
		return nil, notSmallFile(path)
	}
	file, err := os.OpenFile(s.Path(path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxFileSize))
}

// IgnoreNotExist drops the error of a file that does not exist.
func IgnoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// IsConfFile reports whether systemd reads a file of some name in one of its folders of settings, such as sysctl.d.
func IsConfFile(name string) bool {
	return strings.HasSuffix(name, ".conf") && name[0] != '.'
}
