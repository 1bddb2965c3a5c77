package facts

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/trueup-dev/trueup/schema/source"
)

// PathExists reports whether a path leads to something. One that cannot be looked at is an error.
func PathExists(path string) (bool, error) {
	resolved, err := source.Empty("", "/").Resolve(path)
	if err == nil {
		_, err = os.Stat(resolved)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return false, nil
	}
	return err == nil, err
}

// Matches lists the paths that match a pattern, in order. As in a shell, only a dot matches the dot with which a name starts.
func Matches(pattern string) ([]string, error) {
	resolved, err := source.Empty("", "/").ResolveGlob(pattern)
	if err != nil {
		return nil, err
	}
	paths, err := filepath.Glob(resolved)
	parts := strings.Split(resolved, "/")
	isHidden := func(path string) bool {
		for i, name := range strings.Split(path, "/") {
			if strings.HasPrefix(name, ".") && !strings.HasPrefix(parts[i], ".") {
				return true
			}
		}
		return false
	}
	return slices.DeleteFunc(paths, isHidden), err
}

// textOf reads one of the system's files. It is empty if the system has none, or keeps it from this user.
func textOf(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}

// rowsOf is textOf as the words of each line.
func rowsOf(path string) [][]string {
	var rows [][]string
	for line := range strings.Lines(textOf(path)) {
		rows = append(rows, strings.Fields(line))
	}
	return rows
}

func isThere(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
