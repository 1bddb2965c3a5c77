// Package download is the one store of everything that trueup downloads, addressed by SHA-256.
//
// An entry is a folder that holds the verified bytes, and whatever is made from
// them. A process holds a shared lock on each entry that it has opened, until it
// ends, so cleaning never takes what is in use. Whatever is put in an entry is
// staged, verified and renamed, under the entry's own exclusive lock.
package download

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// Entry is the place in the store of the content with one checksum. The content may not be there yet.
type Entry struct {
	Dir, Sum string
}

// held has the open folder of each entry that this process uses.
var held = struct {
	sync.Mutex
	dirs map[string]*os.File
}{dirs: map[string]*os.File{}}

func storeDir(cacheDir string) string { return filepath.Join(cacheDir, "store") }

// Open gives the entry for a checksum, and marks it as used now and until this process ends or calls Release.
func Open(cacheDir, sum string) (*Entry, error) {
	if !regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString(sum) {
		return nil, fmt.Errorf("%q is not a sha256", sum)
	}
	e := &Entry{Dir: filepath.Join(storeDir(cacheDir), sum), Sum: sum}
	held.Lock()
	defer held.Unlock()
	for held.dirs[e.Dir] == nil || !e.isStill(held.dirs[e.Dir]) {
		if err := os.MkdirAll(e.Dir, 0o700); err != nil {
			return nil, fmt.Errorf("cannot use the cache (TRUEUP_CACHE_DIR moves it): %w", err)
		}
		// A cleaning may take the folder away at any moment until the lock is held.
		dir, err := os.Open(e.Dir)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		held.dirs[e.Dir] = dir
		if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_SH); err != nil {
			return nil, err
		}
	}
	_ = os.Chtimes(e.Dir, time.Now(), time.Now()) // A cache that is read-only is never cleaned either.
	return e, nil
}

// isStill reports whether an open folder is still the one at the entry's path.
func (e *Entry) isStill(dir *os.File) bool {
	opened, errA := dir.Stat()
	now, errB := os.Stat(e.Dir)
	return errA == nil && errB == nil && os.SameFile(opened, now)
}

// Release ends this process's use of the entry, for a server that runs on.
func (e *Entry) Release() {
	held.Lock()
	defer held.Unlock()
	dir := held.dirs[e.Dir]
	if dir != nil {
		_ = dir.Close() // It was only locked.
		delete(held.dirs, e.Dir)
	}
}

// Path names a file or a folder of the entry.
func (e *Entry) Path(name string) string { return filepath.Join(e.Dir, name) }

// Once calls fill, unless done reports that its work is there. Of all the
// processes that ask at the same time, one fills and the others wait.
func (e *Entry) Once(ctx context.Context, done func() bool, fill func() error) error {
	if done() {
		return nil
	}
	lock := flock.New(e.Path("lock"), flock.SetPermissions(0o600))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer lock.Close()
	if done() {
		return nil
	}
	return fill()
}

// Tree gives a folder of the entry, which fill makes if it is missing or intact finds it damaged. It appears whole or not at all.
func (e *Entry) Tree(ctx context.Context, name string, intact func(dir string) bool, fill func(dir string) error) (string, error) {
	path := e.Path(name)
	return path, e.Once(ctx, func() bool { return intact(path) }, func() error {
		stage := durable.TempName(path)
		err := errors.Join(os.RemoveAll(stage), os.Mkdir(stage, 0o755))
		if err == nil {
			err = fill(stage)
		}
		if err == nil {
			err = errors.Join(os.RemoveAll(path), os.Rename(stage, path))
		}
		return errors.Join(err, os.RemoveAll(stage))
	})
}

// Pin records that the symbolic link at an absolute path leads into the entry. Cleaning spares the entry while it does.
func (e *Entry) Pin(link string) error {
	if err := os.MkdirAll(e.Path("links"), 0o700); err != nil {
		return err
	}
	pin := e.Path(fmt.Sprintf("links/%x", sha256.Sum256([]byte(link))))
	if err := os.Symlink(link, pin); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (e *Entry) pinned() bool {
	pins, _ := os.ReadDir(e.Path("links")) // Most entries have none.
	for _, pin := range pins {
		link, _ := os.Readlink(e.Path("links/" + pin.Name()))
		target, err := os.Readlink(link)
		if err == nil && strings.HasPrefix(target, e.Dir+"/") {
			return true
		}
	}
	return false
}

// Label says what the entry is, for a listing.
func (e *Entry) Label(text string) {
	_ = os.WriteFile(e.Path("label"), []byte(text), 0o600) // A listing can do without.
}
