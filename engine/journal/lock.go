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

	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"golang.org/x/sys/unix"
)

// LockedError says that another run holds the lock.
type LockedError struct{ Path, Holder string }

func (e *LockedError) Error() string {
	return fmt.Sprintf("another run holds the lock %s: %s; --lock-wait waits for it", e.Path, e.Holder)
}

// Lock makes the state directory and takes its lock, waiting up to wait. The kernel releases
// the lock when its holder ends, however that happens, and the programs that it was running have too.
func Lock(ctx context.Context, dir, state string, wait time.Duration) (io.Closer, error) {
	if err := makePrivate(dir); err != nil {
		return nil, fmt.Errorf("cannot use the state directory (TRUEUP_STATE_DIR moves it): %w", err)
	}
	path := filepath.Join(dir, "lock")
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	if err := acquire(ctx, f, wait); err != nil {
		f.Close()
		return nil, err
	}
	proc.HoldLock(f)
	if holderOf(f) != "" {
		removeLeftovers(dir)
	}
	// The text only names the holder to others, so a full disk must not stop the run that may clear it.
	// It is overwritten and never cut to nothing, which would make ext4 flush the file on every run.
	n, _ := fmt.Fprintf(io.NewOffsetWriter(f, 0), "pid %d, applying %s since %s\n", os.Getpid(), state, time.Now().Format(time.RFC3339))
	_ = f.Truncate(int64(n))
	return &holding{f, n}, nil
}

// acquire locks an open file. That is done by hand, since the file must be shared with what outlives a killed run.
func acquire(ctx context.Context, f *os.File, wait time.Duration) error {
	// The commands of a killed run usually end within this time, so it is always worth waiting for.
	const orphansEnd = 2 * time.Second
	started := time.Now()
	for {
		err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) || ctx.Err() != nil {
			return fmt.Errorf("cannot lock %s: %w", f.Name(), cmp.Or(context.Cause(ctx), err))
		}
		holder := holderOf(f)
		limit := wait
		if wasKilled(holder) {
			holder += ", was killed, and a program that it started is still running"
			limit = max(wait, orphansEnd)
		}
		if time.Since(started) >= limit {
			return &LockedError{f.Name(), cmp.Or(holder, "it is just starting")}
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// holderOf is the text that names the run which has the lock, or was killed with it.
func holderOf(f *os.File) string {
	text, _ := io.ReadAll(io.NewSectionReader(f, 0, 1<<20)) // without it the holder is just not named
	return strings.TrimSpace(string(text))
}

func wasKilled(holder string) bool {
	var pid int
	_, err := fmt.Sscanf(holder, "pid %d,", &pid)
	return err == nil && errors.Is(unix.Kill(pid, 0), unix.ESRCH)
}

type holding struct {
	file *os.File
	size int
}

// Close blanks the holder's name, so that only a killed run leaves one, and releases the lock for all who share it.
func (h *holding) Close() error {
	proc.HoldLock(nil)
	_, err := h.file.WriteAt(bytes.Repeat([]byte(" "), h.size), 0)
	return errors.Join(err, unix.Flock(int(h.file.Fd()), unix.LOCK_UN), h.file.Close())
}

// removeLeftovers clears away what a killed run was writing. What stays is harmless.
func removeLeftovers(dir string) {
	history := History{StateDir: dir}
	numbers, _ := history.Numbers()
	if len(numbers) > 0 {
		hostfs.RemoveLeftovers(history.BackupDir(slices.Max(numbers)))
	}
	for _, folder := range []string{"", "history", "states", "rescue"} {
		entries, _ := os.ReadDir(filepath.Join(dir, folder))
		for _, entry := range entries {
			name := entry.Name()
			if strings.HasSuffix(name, durable.TempSuffix) || strings.HasSuffix(name, ".new") {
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
	ours := []string{"journal", "lock", "rescue", "states", "history", "backups", "schedules", "bundles", keyFile}
	if err != nil || slices.ContainsFunc(entries, func(e os.DirEntry) bool { return !slices.Contains(ours, e.Name()) }) {
		return err
	}
	return os.Chmod(dir, 0o700)
}
