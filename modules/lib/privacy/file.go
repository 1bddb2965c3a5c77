package privacy

import (
	"io/fs"
	"os"
	"path/filepath"
)

// IsClosed reports whether others cannot read a file, for its own mode or that of a folder which Shields it. A pipe is closed too.
func IsClosed(path string, stateFolders []string) bool {
	return (&Files{StateFolders: stateFolders}).IsClosed(path)
}

// Files judges many files, and looks at each of their folders once. It is not safe for concurrent use.
type Files struct {
	StateFolders []string

	realFolders map[string]string
	modes       map[string]uint32
}

// IsClosed is as the function.
func (f *Files) IsClosed(path string) bool {
	info, real, err := f.find(path)
	if info == nil {
		return false // reading it has failed too
	}
	if err != nil || info.Mode()&0o004 == 0 {
		return true
	}
	for folder := filepath.Dir(real); folder != "/"; folder = filepath.Dir(folder) {
		if Shields(folder, f.modeOf(folder), real, f.StateFolders) {
			return true
		}
	}
	return false
}

// find gives what a path leads to, and its real path. The error is that of finding the latter.
func (f *Files) find(path string) (info fs.FileInfo, real string, err error) {
	info, err = os.Lstat(path)
	if err != nil {
		return nil, "", err
	}
	if !info.Mode().IsRegular() {
		info, _ = os.Stat(path) // it is nil if the link leads nowhere
		real, err = RealPath(path)
		return info, real, err
	}
	if f.realFolders == nil {
		f.realFolders = map[string]string{}
	}
	folder, name := filepath.Split(path)
	if f.realFolders[folder] == "" {
		f.realFolders[folder], err = RealPath(folder)
	}
	return info, filepath.Join(f.realFolders[folder], name), err
}

// modeOf takes a folder that cannot be read for an open one.
func (f *Files) modeOf(folder string) uint32 {
	mode, isKnown := f.modes[folder]
	if isKnown {
		return mode
	}
	mode = 0o755
	info, err := os.Stat(folder)
	if err == nil {
		mode = uint32(info.Mode().Perm())
	}
	if f.modes == nil {
		f.modes = map[string]uint32{}
	}
	f.modes[folder] = mode
	return mode
}

// RealPath is a path as this package takes it: absolute, and without links.
func RealPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}
