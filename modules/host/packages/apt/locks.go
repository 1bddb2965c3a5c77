package apt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"golang.org/x/sys/unix"
)

const (
	lockTimeout      = 10 * time.Minute
	lockPollInterval = 100 * time.Millisecond
)

// dpkgLocks are held by whatever installs or removes packages.
var dpkgLocks = []string{"/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock", "/var/cache/apt/archives/lock"}

// awaitLocks waits until no other process holds any of some locks.
func (m *Manager) awaitLocks(ctx context.Context, paths ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, lockTimeout, fmt.Errorf("gave up after %s", lockTimeout))
	defer cancel()
	for _, path := range paths {
		if err := m.awaitLock(ctx, path); err != nil {
			return modules.Untouched(err)
		}
	}
	return nil
}

func (m *Manager) awaitLock(ctx context.Context, path string) error {
	for {
		holder, err := m.lockHolder(path)
		if err != nil || holder == "" {
			return err
		}
		progress.Report(ctx, "waiting for "+holder)
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s holds %s: %w", holder, path, context.Cause(ctx))
		case <-time.After(lockPollInterval):
		}
	}
}

// lockHolder names the process that holds a lock. It is empty if none does.
func (m *Manager) lockHolder(path string) (string, error) {
	file, err := os.OpenFile(m.system.Path(path), os.O_RDONLY|unix.O_NONBLOCK, 0)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case errors.Is(err, fs.ErrPermission):
		return "", modules.NeedsRoot("", "only root can change packages")
	case err != nil:
		return "", err
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); err != nil {
		return "", err
	}
	if lock.Type == unix.F_UNLCK {
		return "", nil
	}
	return m.describeProcess(int(lock.Pid)), nil
}

func (m *Manager) describeProcess(pid int) string {
	name, err := os.ReadFile(m.system.Path(fmt.Sprintf("/proc/%d/comm", pid)))
	if err != nil {
		return "another process"
	}
	return fmt.Sprintf("process %d (%s)", pid, strings.TrimSpace(string(name)))
}
