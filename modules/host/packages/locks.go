package packages

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"golang.org/x/sys/unix"
)

const (
	lockTimeout      = 10 * time.Minute
	lockPollInterval = 100 * time.Millisecond
)

// AwaitLocks waits until no other process holds any of a manager's locks. Each is a file that is locked with fcntl,
// or one whose name ends in ".pid" and that holds the id of a process.
func AwaitLocks(ctx context.Context, system *tool.System, paths ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, lockTimeout, fmt.Errorf("gave up after %s", lockTimeout))
	defer cancel()
	for _, path := range paths {
		if err := awaitLock(ctx, system, path); err != nil {
			return modules.Untouched(err)
		}
	}
	return nil
}

func awaitLock(ctx context.Context, system *tool.System, path string) error {
	for {
		holder, err := lockHolder(system, path)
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
func lockHolder(system *tool.System, path string) (string, error) {
	file, err := os.OpenFile(system.Path(path), os.O_RDONLY|unix.O_NONBLOCK, 0)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case errors.Is(err, fs.ErrPermission):
		return "", modules.NeedsRoot("", "only root can change packages")
	case err != nil:
		return "", err
	}
	defer file.Close()
	if strings.HasSuffix(path, ".pid") {
		return namedHolder(system, file), nil
	}
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); err != nil {
		return "", err
	}
	if lock.Type == unix.F_UNLCK {
		return "", nil
	}
	return describeProcess(system, int(lock.Pid)), nil
}

// namedHolder names the process whose id a file holds. It is empty if that has ended.
func namedHolder(system *tool.System, file io.Reader) string {
	var pid int
	if _, err := fmt.Fscan(file, &pid); err != nil {
		return ""
	}
	if _, err := system.Stat(fmt.Sprintf("/proc/%d", pid)); err != nil {
		return ""
	}
	return describeProcess(system, pid)
}

func describeProcess(system *tool.System, pid int) string {
	name, err := os.ReadFile(system.Path(fmt.Sprintf("/proc/%d/comm", pid)))
	if err != nil {
		return "another process"
	}
	return fmt.Sprintf("process %d (%s)", pid, strings.TrimSpace(string(name)))
}
