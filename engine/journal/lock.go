package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// LockedError says that another run holds the lock.
type LockedError struct{ Path, Holder string }

func (e *LockedError) Error() string {
	return fmt.Sprintf("another run holds the lock %s: %s; --lock-wait waits for it", e.Path, e.Holder)
}

// Lock makes the state directory and takes its lock, waiting up to wait. The
// kernel releases the lock when its holder ends, however that happens.
func Lock(ctx context.Context, dir, state string, wait time.Duration) (io.Closer, error) {
	if err := makePrivate(dir); err != nil {
		return nil, fmt.Errorf("cannot use the state directory (TRUEUP_STATE_DIR moves it): %w", err)
	}
	path := filepath.Join(dir, "lock")
	lock := flock.New(path, flock.SetPermissions(0o600))
	held, err := lock.TryLock()
	if err == nil && !held && wait > 0 {
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		if held, err = lock.TryLockContext(ctx, 50*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
			err = nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", path, cmp.Or(context.Cause(ctx), err))
	}
	// The text only names the holder to others, so a full disk must not stop the run that may clear it.
	if !held {
		holder, _ := os.ReadFile(path)
		return nil, &LockedError{path, cmp.Or(strings.TrimSpace(string(holder)), "it is just starting")}
	}
	if f, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
		// Truncating to nothing first would make ext4 flush the file on every run.
		n, _ := fmt.Fprintf(f, "pid %d, applying %s since %s\n", os.Getpid(), state, time.Now().Format(time.RFC3339))
		_, _ = f.Truncate(int64(n)), f.Close()
	}
	return lock, nil
}

// makePrivate makes the folder 0700, unless it is one like /tmp that holds other things.
func makePrivate(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil || info.Mode().Perm() == 0o700 || info.Mode()&os.ModeSticky != 0 {
		return err
	}
	entries, err := os.ReadDir(dir)
	ours := []string{"journal", "lock", "rescue"}
	if err != nil || slices.ContainsFunc(entries, func(e os.DirEntry) bool { return !slices.Contains(ours, e.Name()) }) {
		return err
	}
	return os.Chmod(dir, 0o700)
}
