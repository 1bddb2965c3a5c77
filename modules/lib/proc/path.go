package proc

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// find looks a program up on the PATH that it will run with.
func find(c Command) (string, error) {
	if strings.Contains(c.Argv[0], "/") {
		return c.Argv[0], nil
	}
	path := os.Getenv("PATH")
	for _, entry := range c.Env {
		value, ok := strings.CutPrefix(entry, "PATH=")
		if ok {
			path = value
		}
	}
	for _, dir := range filepath.SplitList(path) {
		found, err := exec.LookPath(filepath.Join(dir, c.Argv[0]))
		if err == nil && filepath.IsAbs(dir) {
			return found, nil
		}
	}
	return "", exec.ErrNotFound
}

// CompletePath adds the system's folders to PATH, which cron leaves short and `env -i` leaves empty.
func CompletePath() error {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, dir := range []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"} {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return os.Setenv("PATH", strings.Join(dirs, ":"))
}
