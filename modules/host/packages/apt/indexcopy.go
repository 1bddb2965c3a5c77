package apt

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// A copy of the index serves further plans for a short while, and is kept for as long as one of them may be running.
const (
	copyServesFor = 10 * time.Minute
	copyKeptFor   = 2 * time.Hour
)

// noUpdateHooks is a configuration of apt. The hooks of a refresh write all over the system.
const noUpdateHooks = `#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Update::Post-Invoke-Stats;
`

// RefreshCopy runs `apt-get update` on a folder of the cache, with the sources as pending work would leave them.
func (m *Manager) RefreshCopy(ctx context.Context, env modules.Env) error {
	if env.Untrusted && m.pendingSources(env.Pending) != nil {
		return errors.New("with --no-exec it does not ask sources that are still to be added")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	copies := filepath.Join(env.CacheDir, "apt", "lists")
	packages.DropOlder(copies, copyKeptFor)
	digest := m.sourcesDigest(env)
	dir, err := m.recentCopy(copies, digest)
	if err == nil && dir == "" {
		dir = filepath.Join(copies, fmt.Sprintf("%s-%d", digest, time.Now().UnixNano()))
		err = m.fetchIndex(ctx, env, dir)
	}
	if err != nil {
		return err
	}
	m.copiesMu.Lock()
	defer m.copiesMu.Unlock()
	m.copies[digest] = dir
	return nil
}

// sourcesDigest tells apart the indexes of different pending sources.
func (m *Manager) sourcesDigest(env modules.Env) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(lossless.JSON(m.pendingSources(env.Pending))))
}

// recentCopy finds a copy that still serves, if there is one. Each is named for its digest and the time at which its fetch began.
func (m *Manager) recentCopy(copies, digest string) (string, error) {
	entries, err := os.ReadDir(copies)
	for _, entry := range slices.Backward(entries) {
		nanoseconds, isOther := strconv.ParseInt(strings.TrimPrefix(entry.Name(), digest+"-"), 10, 64)
		began := time.Unix(0, nanoseconds)
		if isOther != nil || time.Since(began).Abs() > copyServesFor {
			continue
		}
		changed, err := m.sourcesChangedSince(modules.Env{}, began)
		if err != nil || changed {
			return "", err
		}
		return filepath.Join(copies, entry.Name()), nil
	}
	return "", tool.IgnoreNotExist(err)
}

// fetchIndex fetches the whole index into a new folder, which appears only once it is complete.
func (m *Manager) fetchIndex(ctx context.Context, env modules.Env, dir string) (err error) {
	progress.Report(ctx, "fetching the package index")
	staging, err := os.MkdirTemp("", "trueup-apt-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staging)) }()
	// apt's own unprivileged user must be able to reach it, or apt would fetch as root.
	if err := os.Chmod(staging, 0o755); err != nil {
		return err
	}
	config := filepath.Join(staging, "no-hooks.conf")
	if err := os.WriteFile(config, []byte(noUpdateHooks), 0o644); err != nil {
		return err
	}
	lists := filepath.Join(staging, "lists")
	if err := errors.Join(os.Mkdir(lists, 0o755), os.MkdirAll(filepath.Dir(dir), 0o700)); err != nil {
		return err
	}
	result, err := m.runAsPending(ctx, env, "/", []string{
		"apt-get", "-q", "--config-file=" + config,
		"-o", "Dir::State::Lists=" + lists,
		"-o", "Dir::Cache::pkgcache=",
		"-o", "Dir::Cache::srcpkgcache=",
		"update",
	})
	if err == nil && missesASource(result) {
		err = errors.New("a source cannot be fetched: " + strings.TrimSpace(string(result.Stderr)))
	}
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir+".new", os.DirFS(lists)); err != nil {
		return err
	}
	return os.Rename(dir+".new", dir)
}

// indexSettings has apt ask the copy of the index, in a dry run that has one.
func (m *Manager) indexSettings(env modules.Env) []string {
	m.copiesMu.Lock()
	defer m.copiesMu.Unlock()
	if len(m.copies) == 0 || !env.Sight.Downloads() {
		return nil
	}
	dir, isCopied := m.copies[m.sourcesDigest(env)]
	if !isCopied {
		return nil
	}
	return []string{"-o", "Dir::State::Lists=" + dir}
}
