package apt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

const lockLimit = 10 * time.Minute

func awaitDpkg(ctx context.Context) error {
	return awaitLocks(ctx, "/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock", "/var/cache/apt/archives/lock")
}

// awaitLocks waits until no other process holds one of apt's or dpkg's locks.
func awaitLocks(ctx context.Context, paths ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, lockLimit, fmt.Errorf("gave up after %s", lockLimit))
	defer cancel()
	for _, path := range paths {
		for {
			who, err := holder(path)
			if err != nil {
				return modules.Untouched(err)
			} else if who == "" {
				break
			}
			progress.Report(ctx, "waiting for "+who)
			select {
			case <-ctx.Done():
				return modules.Untouched(fmt.Errorf("%s holds %s: %w", who, path, context.Cause(ctx)))
			case <-time.After(100 * time.Millisecond):
			}
		}
	}
	return nil
}

// holder names the process that holds a lock, or is empty.
func holder(path string) (string, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if errors.Is(err, fs.ErrPermission) {
		return "", errors.New("only root can change packages")
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock); err != nil || lock.Type == unix.F_UNLCK {
		return "", err
	}
	if name, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", lock.Pid)); err == nil {
		return fmt.Sprintf("process %d (%s)", lock.Pid, strings.TrimSpace(string(name))), nil
	}
	return "another process", nil
}

// Commit runs apt-get so that nothing prompts, and configuration files that were changed stay.
func (m *Manager) Commit(ctx context.Context, request packages.Request) (blamed []string, err error) {
	if err := awaitDpkg(ctx); err != nil {
		return nil, err
	}
	env := []string{
		"DEBIAN_FRONTEND=noninteractive", "UCF_FORCE_CONFFOLD=1", "APT_LISTCHANGES_FRONTEND=none", "APT_LISTBUGS_FRONTEND=none", "NEEDRESTART_MODE=l",
	}
	defer func() { err = errors.Join(err, restorePolicy()) }()
	if request.NoStart {
		env = append(env, "TRUEUP_NO_START=1")
		if err := forbidStarts(); err != nil {
			return nil, modules.Untouched(fmt.Errorf("no_start needs %s: %w", policyPath, err))
		}
	}
	// apt refuses to do anything after dpkg was killed, until dpkg has been run again.
	if journal, _ := os.ReadDir("/var/lib/dpkg/updates"); len(journal) > 0 { // apt reports a folder that it cannot read
		_, _ = run(ctx, []string{"dpkg", "--force-confdef", "--force-confold", "--configure", "-a"}, env...) // and what this leaves undone
	}
	result, err := run(ctx, slices.Concat(common("apt-get", request.Options), []string{
		"-o", "DPkg::Options::=--force-confdef", "-o", "DPkg::Options::=--force-confold", "-o", "DPkg::Use-Pty=false", "-o", "DPkg::Lock::Timeout=60",
	}, installing(request)), env...)
	if err != nil && strings.Contains(string(result.Stderr), "remove is disabled") {
		return nil, &modules.Failure{Message: "apt would now remove packages that the plan did not list", Stale: true, Untouched: true}
	}
	if err != nil && strings.Contains(string(result.Stderr), "E: Unable to fetch some archives") {
		failure := modules.AsFailure(err)
		refreshed, _ := m.Refreshed(modules.Env{})
		failure.Stale, failure.Untouched = !refreshed, !refreshed
		m.behind.Store(true)
		return nil, failure
	}
	if names := purged(request); err == nil && names != nil {
		result, err = run(ctx, append([]string{"dpkg", "--purge", "--"}, names...), env...)
	}
	return culprits(result), err
}

// culprits lists the packages of lines such as "dpkg: error processing package a (--configure):".
func culprits(result proc.Result) (names []string) {
	for line := range strings.Lines(result.Output()) {
		if words := strings.Fields(line); len(words) > 4 && strings.HasPrefix(line, "dpkg: error processing ") {
			// An archive is PATH/NAME_VERSION_ARCH.deb, with a number in front if apt has gathered many in one folder.
			name := words[4][strings.LastIndexByte(words[4], '/')+1:]
			if strings.Contains(words[4], "/apt-dpkg-install-") {
				_, name, _ = strings.Cut(name, "-")
			}
			name, _, _ = strings.Cut(name, "_")
			name, _, _ = strings.Cut(name, ":")
			names = append(names, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Hold sets or lifts dpkg's hold.
func (*Manager) Hold(ctx context.Context, names []string, hold bool) error {
	verb := "unhold"
	if hold {
		verb = "hold"
	}
	err := awaitDpkg(ctx)
	if err == nil {
		_, err = run(ctx, append([]string{"apt-mark", verb, "--"}, names...))
	}
	return err
}

// The policy forbids starts only to trueup's own call, and otherwise leaves the
// answer to the one that it replaces. So it does no harm if a kill leaves it behind.
const (
	policyPath  = "/usr/sbin/policy-rc.d"
	savedPolicy = policyPath + ".trueup-saved"
	policy      = "#!/bin/sh\n# Written by trueup for the time of an install with no_start.\n" +
		"[ -z \"$TRUEUP_NO_START\" ] || exit 101\n[ ! -x " + savedPolicy + " ] || exec " + savedPolicy + " \"$@\"\n"
)

func policyIsOurs() bool {
	data, err := tool.ReadFile(policyPath)
	return err == nil && string(data) == policy
}

func forbidStarts() error {
	if policyIsOurs() {
		return nil
	}
	if err := IgnoreMissing(os.Remove(savedPolicy)); err != nil {
		return err
	}
	if err := IgnoreMissing(os.Link(policyPath, savedPolicy)); err != nil {
		return err
	}
	return durable.WriteFile(policyPath, 0o755, []byte(policy))
}

func restorePolicy() error {
	if !policyIsOurs() {
		return nil
	}
	if err := os.Rename(savedPolicy, policyPath); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Remove(policyPath)
}

func IgnoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
