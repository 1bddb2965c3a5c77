package apt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

const (
	listsDir    = "/var/lib/apt/lists"
	SourcesFile = "/etc/apt/sources.list"
	SourcesDir  = "/etc/apt/sources.list.d"
	KeyringsDir = "/etc/apt/keyrings"
	// RefreshSpace starts the key of the effect of a refresh that a repository is still to make.
	RefreshSpace = "apt-refresh:"
)

// newest is the latest time at which one of the paths was modified.
func newest(paths ...string) (time.Time, error) {
	var latest time.Time
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return latest, err
		} else if err == nil && info.ModTime().After(latest) {
			latest = info.ModTime()
		}
	}
	return latest, nil
}

// changedSince reports whether the sources or their keys have changed since a time, or are about to.
func changedSince(env modules.Env, since time.Time) (bool, error) {
	refreshes := len(env.Pending.Children(RefreshSpace)) > 0
	_, edited := env.Pending.Get(fileplan.Key(SourcesFile))
	paths := []string{SourcesFile}
	for _, dir := range []string{SourcesDir, KeyringsDir, "/etc/apt/trusted.gpg.d"} {
		entries, _ := filepath.Glob(dir + "/*") // the pattern is valid
		paths, edited = append(append(paths, dir), entries...), edited || len(env.Pending.Children(fileplan.Key(dir+"/"))) > 0
	}
	changed, err := newest(paths...)
	// A time in the future would have the index refreshed without end.
	return refreshes || edited || changed.After(since) && changed.Before(time.Now()), err
}

// Outdated says why the index is due to be refreshed.
func (m *Manager) Outdated(env modules.Env, maxAge time.Duration) (string, error) {
	refreshed, err := newest(listsDir, listsDir+"/partial")
	changed, changeErr := changedSince(env, refreshed)
	owed, owedErr := Debt(env, "").Owed()
	lists, _ := filepath.Glob(listsDir + "/*_Packages*") // the pattern is valid
	switch err := errors.Join(err, changeErr, owedErr); {
	case err != nil:
		return "", err
	case lists == nil:
		return "it is empty", nil
	case changed:
		return "a repository has changed", nil
	case m.behind.Load():
		return "a file that it lists could not be fetched", nil
	case owed:
		return "its last refresh did not finish", nil
	case time.Since(refreshed) > maxAge:
		return fmt.Sprintf("it is older than %s", maxAge), nil
	}
	return "", nil
}

// Refreshed reports whether another refresh by this process would be of no use.
func (m *Manager) Refreshed(env modules.Env) (bool, string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	changed, err := changedSince(env, m.refreshed)
	return !m.refreshed.IsZero() && !changed && err == nil, m.trouble
}

// Refresh runs `apt-get update`. A source that cannot be fetched is no error,
// so that one dead repository does not stop all installs; Refreshed names it.
func (m *Manager) Refresh(ctx context.Context, env modules.Env) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := awaitLocks(ctx, listsDir+"/lock"); err != nil {
		return err
	}
	unfinished := Debt(env, "")
	if err := unfinished.Incur(); err != nil {
		return err
	}
	result, err := run(ctx, []string{"apt-get", "-q", "update"})
	failed := missesASource(result)
	if err != nil && (!failed || ctx.Err() != nil) {
		return err
	}
	m.refreshed, m.trouble = time.Now(), ""
	if failed {
		m.trouble = strings.TrimSpace(string(result.Stderr))
		return nil
	}
	// apt leaves the folder alone if nothing is new.
	return errors.Join(os.Chtimes(listsDir, m.refreshed, m.refreshed), unfinished.Settle())
}

// missesASource reports whether a refresh could not fetch some source. "Err:" alone does not say
// so: apt 3 prints that for each compression that it tries in vain, and for an optional file.
func missesASource(result proc.Result) bool {
	return strings.Contains("\n"+string(result.Stdout), "\nErr:") && slices.ContainsFunc(strings.Split(string(result.Stderr), "\n"), IsFailure)
}

// IsFailure tells the messages of a refresh that has failed from its other warnings.
func IsFailure(line string) bool {
	return strings.HasPrefix(line, "E: ") || strings.HasPrefix(line, "W: Failed to fetch ")
}

// marker is a file that records a refresh that is owed, so that a failure or a kill does not lose it.
type marker string

// Debt is the marker of one repository, or without a name that of the whole index.
func Debt(env modules.Env, repository string) marker {
	return marker(filepath.Join(env.StateDir, "apt", repository+".refresh"))
}

func (m marker) Owed() (bool, error) {
	since, err := newest(string(m))
	return !since.IsZero(), err
}

func (m marker) Incur() error {
	if err := os.MkdirAll(filepath.Dir(string(m)), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(string(m), 0o600, nil)
}

func (m marker) Settle() error { return os.Remove(string(m)) }
