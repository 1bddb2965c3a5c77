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
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// The places of apt's sources and their keys.
const (
	SourcesFile = "/etc/apt/sources.list"
	SourcesDir  = "/etc/apt/sources.list.d"
	KeyringsDir = "/etc/apt/keyrings"
)

// listsDir holds the index.
const listsDir = "/var/lib/apt/lists"

// sourceDirs are the folders whose files decide what the index holds.
var sourceDirs = []string{SourcesDir, KeyringsDir, "/etc/apt/trusted.gpg.d"}

// SourcePaths lists the sources and the pins.
func (*Manager) SourcePaths() []string {
	return []string{SourcesFile, SourcesDir + "/", configDir + "/preferences", configDir + "/preferences.d/"}
}

// refreshSpace starts the key of a PendingRefresh.
const refreshSpace = "apt-refresh:"

// PendingRefresh is the effect of a plan that will refresh the index for a repository.
func PendingRefresh(repository string) modules.Effect {
	return modules.Effect{Key: refreshSpace + repository}
}

// Outdated says why the index is due to be refreshed.
func (m *Manager) Outdated(env modules.Env, maxAge time.Duration) (string, error) {
	refreshedAt, err := m.lastModified(listsDir, listsDir+"/partial")
	if err != nil {
		return "", err
	}
	changed, err := m.sourcesChangedSince(env, refreshedAt)
	if err != nil {
		return "", err
	}
	unfinished, err := indexMarker(env).IsSet()
	if err != nil {
		return "", err
	}
	switch {
	case m.system.Glob(listsDir+"/*_Packages*") == nil:
		return "it is empty", nil
	case changed:
		return "a repository has changed", nil
	case m.fetchFailed.Load():
		return "a file that it lists could not be fetched", nil
	case unfinished:
		return "its last refresh did not finish", nil
	case time.Since(refreshedAt) > maxAge:
		return fmt.Sprintf("it is older than %s", maxAge), nil
	}
	return "", nil
}

// Refreshed reports whether another refresh by this process would be of no use, and what the last one could not fetch.
func (m *Manager) Refreshed(env modules.Env) (done bool, warnings string) {
	if m.indexSettings(env) != nil {
		return true, ""
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.refreshedAt.IsZero() {
		return false, ""
	}
	changed, err := m.sourcesChangedSince(env, m.refreshedAt)
	return err == nil && !changed, m.warnings
}

// Refresh runs `apt-get update`. A source that cannot be fetched is no error,
// so that one dead repository does not stop all installs; Refreshed names it.
func (m *Manager) Refresh(ctx context.Context, env modules.Env) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := packages.AwaitLocks(ctx, m.system, listsDir+"/lock"); err != nil {
		return err
	}
	marker := indexMarker(env)
	if err := marker.Set(); err != nil {
		return err
	}
	result, err := m.run(ctx, []string{"apt-get", "-q", "update"})
	partial := missesASource(result)
	onlySourcesFailed := partial && ctx.Err() == nil
	if err != nil && !onlySourcesFailed {
		return err
	}
	m.refreshedAt = time.Now()
	if partial {
		m.warnings = strings.TrimSpace(string(result.Stderr))
		return nil
	}
	m.warnings = ""
	// The folder's time is taken for the age of the index, and apt leaves it alone if nothing is new.
	touchErr := os.Chtimes(m.system.Path(listsDir), m.refreshedAt, m.refreshedAt)
	return errors.Join(touchErr, marker.Clear())
}

// sourcesChangedSince reports whether the sources or their keys have changed since a time, or are about to.
func (m *Manager) sourcesChangedSince(env modules.Env, since time.Time) (bool, error) {
	paths := []string{SourcesFile}
	for _, dir := range sourceDirs {
		paths = append(paths, dir)
		paths = append(paths, m.system.Glob(dir+"/*")...)
	}
	modified, err := m.lastModified(paths...)
	if err != nil {
		return false, err
	}
	// A time in the future would have the index refreshed without end.
	changed := modified.After(since) && modified.Before(time.Now())
	return changed || m.pendingSources(env.Pending) != nil, nil
}

// pendingSources lists the pending effects on the sources and their keys.
func (m *Manager) pendingSources(pending *modules.Pending) []modules.Effect {
	keys := append(pending.Children(refreshSpace), fileplan.Key(m.system.Path(SourcesFile)))
	for _, dir := range sourceDirs {
		keys = append(keys, pending.Children(fileplan.Key(m.system.Path(dir)+"/"))...)
	}
	var effects []modules.Effect
	for _, key := range tool.SortedSet(keys) {
		effect, isPending := pending.Get(key)
		if isPending {
			effects = append(effects, effect)
		}
	}
	return effects
}

// lastModified gives the latest time at which any of some paths was modified. It passes over those that do not exist.
func (m *Manager) lastModified(paths ...string) (time.Time, error) {
	var latest time.Time
	for _, path := range paths {
		info, err := m.system.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return time.Time{}, err
		}
		if info.ModTime().After(latest) {
			latest = info.ModTime()
		}
	}
	return latest, nil
}
