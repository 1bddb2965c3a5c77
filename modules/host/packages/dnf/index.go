package dnf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lib/rpmversion"
)

// stamp describes the last refresh of an index.
type stamp struct {
	Digest string    `json:"digest"`
	At     time.Time `json:"at"`
	// Partial is set if some repository could not be fetched.
	Partial bool `json:"partial"`
}

func stampPath(env modules.Env, s *settings) string {
	return filepath.Join(indexDir(env, s), "stamp.json")
}

// hidesPending reports whether pending work changes settings that dnf may not be shown.
func (m *Manager) hidesPending(env modules.Env) bool {
	if !env.Untrusted {
		return false
	}
	view := m.system.View(env)
	return view.IsPending(ConfigFile) || view.HasPendingIn(RepositoriesDir) || view.HasPendingIn(varsDir)
}

// Outdated says why the index is due to be refreshed.
func (m *Manager) Outdated(env modules.Env, maxAge time.Duration) (string, error) {
	s, err := m.readSettings(context.Background(), env)
	if err != nil {
		return "", err
	}
	last := cache.Get[stamp](stampPath(env, s))
	switch {
	case last.Digest == "" && !s.isPending:
		return "it is empty", nil
	case last.Digest != s.digest || m.hidesPending(env):
		return "a repository has changed", nil
	case m.fetchFailed.Load():
		return "a file that it lists could not be fetched", nil
	case last.Partial:
		return "its last refresh did not finish", nil
	case time.Since(last.At).Abs() > maxAge:
		return fmt.Sprintf("it is older than %s", maxAge), nil
	}
	return "", nil
}

// Refreshed reports whether another refresh by this process would be of no use, and what the last one could not fetch.
func (m *Manager) Refreshed(env modules.Env) (done bool, warnings string) {
	s, err := m.readSettings(context.Background(), env)
	if err != nil || m.hidesPending(env) {
		return false, ""
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	warnings, done = m.refreshed[indexDir(env, s)+s.digest]
	return done, warnings
}

// Refresh runs `dnf makecache`. A repository that cannot be fetched is no error, but Refreshed names it.
func (m *Manager) Refresh(ctx context.Context, env modules.Env) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	s, err := m.readSettings(ctx, env)
	if err != nil {
		return err
	}
	// It stays if the refresh is cut short.
	began := stamp{Digest: s.digest, At: time.Now(), Partial: true}
	if err := cache.Put(stampPath(env, s), began); err != nil {
		return err
	}
	result, err := m.mustRun(ctx, env, call{args: []string{"--assumeyes", "--refresh", "makecache"}})
	if err != nil {
		return err
	}
	warnings := skippedRepositories(result)
	m.refreshed[indexDir(env, s)+s.digest] = warnings
	return cache.Put(stampPath(env, s), stamp{Digest: s.digest, At: began.At, Partial: warnings != ""})
}

// RefreshCopy is Refresh, since the index is in the cache anyway.
func (m *Manager) RefreshCopy(ctx context.Context, env modules.Env) error {
	if m.hidesPending(env) {
		return errors.New("with --no-exec it does not ask repositories that are still to be added")
	}
	progress.Report(ctx, "fetching the package index")
	if err := m.Refresh(ctx, env); err != nil {
		return err
	}
	_, warnings := m.Refreshed(env)
	if warnings == "" || env.Pending.Empty() {
		return nil
	}
	// Pending work may be what makes the repository answer.
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.refreshed)
	return errors.New("a repository cannot be fetched: " + warnings)
}

// TryRepository fetches the index of one repository, and fails unless dnf can use it.
func (m *Manager) TryRepository(ctx context.Context, env modules.Env, id string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	args := []string{"--assumeyes", "--refresh", "--repo=" + id, "--setopt=*.skip_if_unavailable=0", "makecache"}
	_, err := m.mustRun(ctx, env, call{args: args})
	return err
}

// record is what the index, or rpm's database, says of a build.
type record struct {
	build
	repository string
	// lists holds the lines of each tag that was asked for.
	lists [][]string
}

// repoquery asks the index for some tags of the builds that match, and fetches nothing.
func (m *Manager) repoquery(ctx context.Context, env modules.Env, tags []string, args ...string) ([]record, error) {
	format := recordMark + " %{name} %{evr} %{arch} %{repoid}\\n"
	for _, tag := range tags {
		format += listMark + "\\n%{" + tag + "}\\n"
	}
	args = append([]string{"--quiet", "--cacheonly", "repoquery", "--queryformat=" + format}, args...)
	result, err := m.mustRun(ctx, env, call{args: args})
	if err != nil {
		return nil, err
	}
	return parseRecords(string(result.Stdout)), nil
}

// Offers asks the index for packages, and then for the providers of the names that are left.
func (m *Manager) Offers(ctx context.Context, env modules.Env, _ packages.Options, names []string) (map[string]packages.Offer, error) {
	s, err := m.readSettings(ctx, env)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(stampPath(env, s)); err != nil {
		return nil, errors.New("the package index has not been fetched")
	}
	db, err := m.readDatabase(ctx)
	if err != nil {
		return nil, err
	}
	var bare []string
	for _, name := range names {
		bare = append(bare, packages.WithoutArch(name))
	}
	records, err := m.repoquery(ctx, env, nil, tool.SortedSet(bare)...)
	if err != nil {
		return nil, err
	}
	offers := offersOf(db, records, s.priorities())
	unknown := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return offers[name].Versions != nil })
	if len(unknown) == 0 {
		return offers, nil
	}
	providers, err := m.repoquery(ctx, env, []string{"provides"}, "--whatprovides="+strings.Join(unknown, ","))
	provided := map[string]bool{}
	for _, provider := range providers {
		for _, capability := range firstWords(provider.list(0)) {
			provided[capability] = true
		}
	}
	for _, name := range unknown {
		if provided[name] {
			offers[name] = packages.Offer{}
		}
	}
	return offers, err
}

// offersOf groups builds by name. The candidate is the newest of the repositories that have the best priority.
func offersOf(db *database, records []record, priorityOf func(repository string) int) map[string]packages.Offer {
	slices.SortStableFunc(records, func(a, b record) int {
		return cmp.Or(cmp.Compare(priorityOf(a.repository), priorityOf(b.repository)), rpmversion.Compare(b.version, a.version))
	})
	offers := map[string]packages.Offer{}
	for _, r := range records {
		name := db.nameOf(r.build)
		offer, isKnown := offers[name]
		if !isKnown {
			offer = packages.Offer{Candidate: r.version, Upgrade: r.version, Archs: map[string]string{}}
		}
		if offer.Archs[r.version] == "" {
			offer.Archs[r.version] = r.arch
			offer.Versions = append(offer.Versions, r.version)
		}
		offers[name] = offer
	}
	return offers
}
