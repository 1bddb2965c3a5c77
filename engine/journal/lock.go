package journal

import (
	"bytes"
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

	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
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
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	if before, _ := io.ReadAll(f); len(bytes.TrimSpace(before)) > 0 {
		removeLeftovers(dir)
	}
	// The text is overwritten and never cut to nothing, which would make ext4 flush the file on every run.
	n, _ := fmt.Fprintf(io.NewOffsetWriter(f, 0), "pid %d, applying %s since %s\n", os.Getpid(), state, time.Now().Format(time.RFC3339))
	_ = f.Truncate(int64(n))
	return &holding{lock, f, n}, nil
}

type holding struct {
	lock *flock.Flock
	file *os.File
	size int
}

// Close blanks the holder's name, so that only a killed run leaves one, and releases the lock.
func (h *holding) Close() error {
	_, err := h.file.WriteAt(bytes.Repeat([]byte(" "), h.size), 0)
	return errors.Join(err, h.file.Close(), h.lock.Close())
}

// removeLeftovers clears away what a killed run was writing. What stays is harmless.
func removeLeftovers(dir string) {
	if numbers, _ := (History{dir}).Numbers(); len(numbers) > 0 {
		hostfs.RemoveLeftovers(History{dir}.BackupDir(slices.Max(numbers)))
	}
	for _, folder := range []string{"", "history", "states", "rescue"} {
		entries, _ := os.ReadDir(filepath.Join(dir, folder))
		for _, entry := range entries {
			if name := entry.Name(); strings.HasSuffix(name, durable.TempSuffix) || strings.HasSuffix(name, ".new") {
				_ = os.Remove(filepath.Join(dir, folder, name))
			}
		}
	}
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
	ours := []string{"journal", "lock", "rescue", "states", "history", "backups", "schedules"}
	if err != nil || slices.ContainsFunc(entries, func(e os.DirEntry) bool { return !slices.Contains(ours, e.Name()) }) {
		return err
	}
	return os.Chmod(dir, 0o700)
}
