package apt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
)

// noPrompts are the variables that keep packages' scripts and apt's hooks from asking anything.
var noPrompts = []string{
	"DEBIAN_FRONTEND=noninteractive",
	"UCF_FORCE_CONFFOLD=1",
	"APT_LISTCHANGES_FRONTEND=none",
	"APT_LISTBUGS_FRONTEND=none",
	"NEEDRESTART_MODE=l",
}

// dpkgSettings have apt run dpkg without a terminal, and keep the configuration files that were changed.
var dpkgSettings = []string{
	"-o", "DPkg::Options::=--force-confdef",
	"-o", "DPkg::Options::=--force-confold",
	"-o", "DPkg::Use-Pty=false",
	"-o", "DPkg::Lock::Timeout=60",
}

// dpkgLocks are held by whatever installs or removes packages.
var dpkgLocks = []string{"/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock", "/var/cache/apt/archives/lock"}

// Commit runs apt-get so that nothing prompts, and configuration files that were changed stay.
func (m *Manager) Commit(ctx context.Context, _ modules.Env, request packages.Request) (blamed []string, err error) {
	if err := packages.AwaitLocks(ctx, m.system, dpkgLocks...); err != nil {
		return nil, err
	}
	// This also clears away a policy that a killed run has left.
	defer func() { err = errors.Join(err, m.restorePolicy()) }()
	variables := noPrompts
	if request.NoStart {
		if err := m.forbidStarts(); err != nil {
			return nil, modules.Untouched(fmt.Errorf("no_start needs %s: %w", policyPath, err))
		}
		variables = slices.Concat(noPrompts, []string{noStartVariable + "=1"})
	}
	m.resumeDpkg(ctx, variables)
	return m.install(ctx, request, variables)
}

// resumeDpkg finishes the work of a dpkg that was killed, since apt refuses to do anything until then.
// Its errors are left for apt to report: a folder that cannot be read, and whatever stays undone.
func (m *Manager) resumeDpkg(ctx context.Context, variables []string) {
	journal, _ := os.ReadDir(m.system.Path("/var/lib/dpkg/updates"))
	if len(journal) > 0 {
		_, _ = m.run(ctx, []string{"dpkg", "--force-confdef", "--force-confold", "--configure", "-a"}, variables...)
	}
}

func (m *Manager) install(ctx context.Context, request packages.Request, variables []string, settings ...string) (blamed []string, err error) {
	argv := slices.Concat(command("apt-get", request.Options), dpkgSettings, settings, installArguments(request))
	result, err := m.run(ctx, argv, variables...)
	toPurge := purges(request)
	switch {
	case err != nil && refusedToRemove(result):
		return nil, &modules.Failure{
			Message:   "apt would now remove packages that the plan did not list",
			Stale:     true,
			Untouched: true,
		}
	case err != nil && failedToDownload(result):
		return nil, m.downloadFailure(err)
	case err == nil && toPurge != nil:
		result, err = m.run(ctx, append([]string{"dpkg", "--purge", "--"}, toPurge...), variables...)
	}
	return blamedPackages(result), err
}

// downloadFailure has the resources planned again, which then refreshes the index, unless that has been tried.
func (m *Manager) downloadFailure(err error) error {
	m.fetchFailed.Store(true)
	refreshed, _ := m.Refreshed(modules.Env{})
	failure := modules.AsFailure(err)
	failure.Stale = !refreshed
	failure.Untouched = !refreshed
	return failure
}

// CheckHold never fails, since holds are dpkg's own.
func (*Manager) CheckHold(modules.Env) error { return nil }

// Hold sets or lifts dpkg's hold.
func (m *Manager) Hold(ctx context.Context, _ modules.Env, names []string, hold bool) error {
	if hold {
		return m.mark(ctx, "hold", names)
	}
	return m.mark(ctx, "unhold", names)
}

// MarkManual takes apt's automatic mark off.
func (m *Manager) MarkManual(ctx context.Context, _ modules.Env, names []string) error {
	return m.mark(ctx, "manual", names)
}

func (m *Manager) mark(ctx context.Context, verb string, names []string) error {
	if err := packages.AwaitLocks(ctx, m.system, dpkgLocks...); err != nil {
		return err
	}
	_, err := m.run(ctx, append([]string{"apt-mark", verb, "--"}, names...))
	return err
}
