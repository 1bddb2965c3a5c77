package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/content"
)

// layout says what a sandbox is made of, and where its parts are.
type layout struct {
	Folder string
	// Mounts are the host's, parents first. Each has a layer, which is named for its index.
	Mounts []mount
	// Attributes starts the names of the extended attributes that overlayfs keeps.
	Attributes string
}

// Only the host's real root may set trusted attributes.
const (
	trustedAttributes = "trusted.overlay."
	userAttributes    = "user.overlay."
)

func (l layout) layer(i int) string { return filepath.Join(l.Folder, strconv.Itoa(i)) }
func (l layout) upper(i int) string { return filepath.Join(l.layer(i), "upper") }
func (l layout) root() string       { return filepath.Join(l.Folder, "root") }
func (l layout) run() string        { return filepath.Join(l.Folder, "run") }
func (l layout) staging() string    { return filepath.Join(l.Folder, "staging") }
func (l layout) copies() string     { return filepath.Join(l.Folder, "copies") }

func newLayout(folder string) (layout, error) {
	mountinfo, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return layout{}, err
	}
	mounts, err := chooseMounts(string(mountinfo))
	if err != nil {
		return layout{}, err
	}
	for _, attributes := range []string{trustedAttributes, userAttributes} {
		err = unix.Setxattr(folder, attributes+"probe", []byte("y"), 0)
		if err == nil {
			return layout{Folder: folder, Mounts: mounts, Attributes: attributes}, nil
		}
	}
	return layout{}, fmt.Errorf("overlayfs needs extended attributes, which %s cannot hold: %w", filepath.Dir(folder), err)
}

const folderPrefix = "sandbox-"

var folderName = regexp.MustCompile(`^` + folderPrefix + `[0-9]+$`)

// claimFolder makes a private folder below dir, and gives it locked and named by its real path.
func claimFolder(dir string) (*os.File, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	// Another run must not see the new folder before it is locked.
	parent, err := lockFolder(dir, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	clearAbandoned(dir)
	folder, err := os.MkdirTemp(dir, folderPrefix)
	if err != nil {
		return nil, err
	}
	return lockFolder(folder, unix.LOCK_EX)
}

// clearAbandoned removes the folders that no process holds. What it cannot remove is left for the next run.
func clearAbandoned(dir string) {
	names, _ := namesIn(dir)
	for _, name := range names {
		if !folderName.MatchString(name) {
			continue
		}
		lock, err := lockFolder(filepath.Join(dir, name), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			_ = os.RemoveAll(lock.Name())
			lock.Close()
		}
	}
}

func lockFolder(path string, how int) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), how); err != nil {
		f.Close()
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	return f, nil
}

// copyInto copies content to a new file in dir.
func copyInto(ctx context.Context, dir string, opener *content.Opener, c *content.Content) (*content.Content, error) {
	from, err := opener.Open(ctx, c)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	to, err := os.CreateTemp(dir, "")
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(to, from)
	return &content.Content{File: to.Name(), Size: size}, errors.Join(err, to.Close())
}

func namesIn(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(0)
}
