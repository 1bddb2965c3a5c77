package dnf

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// awaitLocks waits for whatever installs or removes packages: dnf 4, dnf5, or rpm by itself.
func (m *Manager) awaitLocks(ctx context.Context) error {
	database, err := m.databasePath(ctx)
	if err != nil {
		return modules.Untouched(err)
	}
	return packages.AwaitLocks(ctx, m.system, "/var/lib/dnf/rpmdb_lock.pid", "/run/dnf/rpmtransaction.lock", database+"/.rpm.lock")
}

// Reuse has nothing to do, since Commit has dnf download into the folder that Inspect has filled.
func (*Manager) Reuse(context.Context, modules.Env, []packages.Operation) error { return nil }

// Commit runs dnf so that nothing prompts. dnf imports the keys that a repository names, as it needs them.
func (m *Manager) Commit(ctx context.Context, env modules.Env, request packages.Request) (blamed []string, err error) {
	if err := m.awaitLocks(ctx); err != nil {
		return nil, err
	}
	db, err := m.readDatabase(ctx)
	if err == nil && request.NoRemove {
		err = m.refuseRemovals(ctx, env, db, request)
	}
	if err != nil {
		return nil, modules.Untouched(err)
	}
	t := newTransaction(db, request)
	if t.isEmpty() {
		return nil, nil
	}
	c := m.callFor(t, "--assumeyes", "--setopt=destdir="+downloadsDir(env))
	c.commits = true
	result, err := m.run(ctx, env, c)
	if err != nil {
		return nil, err
	}
	after, err := m.readDatabase(ctx)
	if err != nil {
		return nil, err
	}
	m.dropInstalled(env, after)
	shellFailed := c.script != "" && complaint(result) != ""
	switch {
	case result.ExitCode == 0 && !shellFailed && after.missed(request.Targets) == "":
		return nil, nil
	case failedToDownload(result):
		return nil, m.downloadFailure(env, result)
	}
	return namesOf(blamedPackages(result)), failureOf(result)
}

// refuseRemovals fails, as stale, if a request would by now remove anything. dnf has no option for that.
func (m *Manager) refuseRemovals(ctx context.Context, env modules.Env, db *database, request packages.Request) error {
	operations, err := m.resolve(ctx, env, db, request)
	if slices.ContainsFunc(operations, func(op packages.Operation) bool { return op.To == "" }) {
		return &modules.Failure{Message: "dnf would now remove packages that the plan did not list", Stale: true}
	}
	return err
}

// downloadFailure has the resources planned again, which then refreshes the index, unless that has been tried.
func (m *Manager) downloadFailure(env modules.Env, result proc.Result) error {
	m.fetchFailed.Store(true)
	refreshed, _ := m.Refreshed(env)
	failure := failureOf(result)
	failure.Stale = !refreshed
	failure.Untouched = !refreshed
	return failure
}

// namesOf takes the version off each text that is NAME-VERSION-RELEASE.ARCH.
func namesOf(texts []string) []string {
	names := slices.Clone(texts)
	for i, text := range texts {
		_, arch, _ := strings.CutLast(text, ".")
		if slices.Contains(knownArchs, arch) {
			text, _, _ = strings.CutLast(text, "-")
			names[i], _, _ = strings.CutLast(text, "-")
		}
	}
	return names
}

// dropInstalled removes the downloads that have served their purpose. What it cannot remove does no harm.
func (m *Manager) dropInstalled(env modules.Env, db *database) {
	m.fetchMu.Lock()
	defer m.fetchMu.Unlock()
	clear(m.verified)
	for b, path := range downloads(downloadsDir(env)) {
		if slices.Contains(db.builds[db.nameOf(b)], b) {
			_ = os.Remove(path)
		}
	}
}
