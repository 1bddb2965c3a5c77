package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// Resolve makes a path that the file holds absolute.
func (f *File) Resolve(path string) (string, error) { return resolve(f.Dir, path) }

func resolve(dir, path string) (string, error) {
	switch {
	case path == "":
		return "", errors.New("the path is empty")
	case strings.ContainsRune(path, 0):
		return "", errors.New("the path holds a NUL character")
	case path == "~" || strings.HasPrefix(path, "~/"):
		home, err := homeDir()
		return filepath.Join(home, path[1:]), err
	case path[0] == '~':
		return "", fmt.Errorf("only ~ and ~/ stand for a home folder; write the whole path, or ./%s", path)
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	}
	return filepath.Join(dir, path), nil
}

// IsAnchored reports whether a path means the same wherever its file lies, and so another file on another machine.
func IsAnchored(path string) bool { return filepath.IsAbs(path) || strings.HasPrefix(path, "~") }

// homeDir is $HOME, or the account's home where cron or systemd has set none.
func homeDir() (string, error) {
	home := os.Getenv("HOME")
	if home != "" {
		return home, nil
	}
	account, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("cannot tell what ~ is: %w", err)
	}
	return account.HomeDir, nil
}

// QuoteGlob spells a text so that it matches only itself.
var QuoteGlob = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace

// ResolveGlob is Resolve for a pattern. Only what the user has typed is one, and not the folder of the file.
func (f *File) ResolveGlob(pattern string) (string, error) {
	return resolve(QuoteGlob(f.Dir), pattern)
}

// Expand lists the state files that a path, a folder or a glob in the file means.
func (f *File) Expand(given string) ([]string, error) {
	path, err := f.Resolve(given)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return InFolder(path)
	case err == nil:
		return []string{path}, nil
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	pattern, _ := f.ResolveGlob(given) // Resolve has taken it
	paths, err := filepath.Glob(pattern)
	if !isHidden(given) {
		paths = slices.DeleteFunc(paths, isHidden)
	}
	return paths, err
}

// InFolder lists a folder's state files. Hidden ones are an editor's or another tool's.
func InFolder(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		name := entry.Name()
		if HasYAMLExtension(name) && !isHidden(name) && !entry.IsDir() {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths, err
}

// HasYAMLExtension reports whether a name ends in .yaml or .yml.
func HasYAMLExtension(name string) bool {
	extension := filepath.Ext(name)
	return extension == ".yaml" || extension == ".yml"
}

func isHidden(path string) bool { return filepath.Base(path)[0] == '.' }
