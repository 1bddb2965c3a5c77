package privacy

import (
	"os"
	"path/filepath"
)

// IsClosed reports whether others cannot read a file, for its own mode or that of a folder which Shields it. A pipe is closed too.
func IsClosed(path string, stateFolders []string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false // reading it has failed too
	}
	real, err := RealPath(path)
	if err != nil || info.Mode()&0o004 == 0 {
		return true
	}
	for folder := filepath.Dir(real); folder != "/"; folder = filepath.Dir(folder) {
		info, err := os.Stat(folder)
		if err == nil && Shields(folder, uint32(info.Mode().Perm()), real, stateFolders) {
			return true
		}
	}
	return false
}

// RealPath is a path as this package takes it: absolute, and without links.
func RealPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}
