// Package apt is the package manager of Debian and Ubuntu, as a packages.Manager.
//
// All that reads the output of apt's programs is in output.go, and of dpkg-query in inventory.go.
package apt

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Manager drives apt and dpkg. It is safe for concurrent use.
type Manager struct {
	system *tool.System

	// mu is held for the whole of a refresh, and guards the two fields below it.
	mu sync.Mutex
	// refreshedAt is when this process last refreshed the index.
	refreshedAt time.Time
	// warnings is what apt said then, if it could not fetch some source.
	warnings string

	// copies holds the folder of each index that RefreshCopy has made, by the digest of its pending sources.
	copies   map[string]string
	copiesMu sync.Mutex

	// fetchFailed is set once a package's file could not be fetched, as when a mirror has moved on to a newer version.
	fetchFailed atomic.Bool
}

var _ packages.Manager = (*Manager)(nil)

// New makes the manager of a system. It reads nothing yet.
func New(system *tool.System) *Manager {
	return &Manager{system: system, copies: map[string]string{}}
}

// Distributions names the family of Debian.
func (*Manager) Distributions() []string { return []string{"debian", "ubuntu"} }

// Unsupported is empty, since apt has the notion of every field.
func (*Manager) Unsupported(string) string { return "" }

// maxName is the length of the longest name of a file. dpkg names files after each package.
const maxName = 255

// namePattern allows no "-" at the end, which would ask apt for a removal.
var namePattern = tool.Pattern(`^[a-z0-9][a-z0-9+.-]*[a-z0-9+](:[a-z0-9-]*[a-z0-9])?$`)

// NameProblems refuses what apt would read as an option, a pattern, a version or a file.
func (*Manager) NameProblems(name string) []string {
	var problems []string
	if !namePattern().MatchString(name) {
		problems = append(problems, fmt.Sprintf(
			"%q is not the name of a package; a version goes in `version`, and several names in a list", name))
	}
	if len(name) > maxName {
		problems = append(problems, fmt.Sprintf(
			"the name %.20s… has %d bytes, and a package's has up to %d", name, len(name), maxName))
	}
	return problems
}

// Advise points to the setting of apt or dpkg that is the likely cause.
func (*Manager) Advise(obstacle packages.Obstacle, name string) string {
	switch {
	case obstacle == packages.NotInIndex && strings.Contains(name, ":"):
		return "a foreign architecture needs `dpkg --add-architecture` first"
	case obstacle == packages.NoCandidate:
		return "is it pinned in /etc/apt/preferences.d?"
	}
	return ""
}

// command starts the command line of one of apt's programs.
func command(program string, options packages.Options) []string {
	// Without Pattern-Only, a name that is unknown and holds a dot or a plus is tried as a regular expression.
	argv := []string{program, "-o", "APT::Cmd::Pattern-Only=true"}
	if options.Release != "" {
		argv = append(argv, "-o", "APT::Default-Release="+options.Release)
	}
	return argv
}

// query runs one of apt's programs so that it writes nothing outside trueup's cache, and gives its standard output.
func (m *Manager) query(ctx context.Context, env modules.Env, argv []string, args ...string) (string, error) {
	result, err := m.runAsPending(ctx, env, "/", slices.Concat(argv, cacheSettings(env), m.indexSettings(env), args))
	return string(result.Stdout), err
}

// cacheSettings has apt keep its caches in trueup's. They only save time, so apt does without if there is no such folder.
func cacheSettings(env modules.Env) []string {
	var packageCache, sourceCache string
	dir := filepath.Join(env.CacheDir, "apt")
	if filepath.IsAbs(dir) && os.MkdirAll(dir, 0o700) == nil {
		packageCache = dir + "/pkgcache.bin"
		sourceCache = dir + "/srcpkgcache.bin"
	}
	return []string{
		"-o", "Dir::Cache::pkgcache=" + packageCache,
		"-o", "Dir::Cache::srcpkgcache=" + sourceCache,
		"-o", "Dir::Log::Planner=",
	}
}

// run runs a program that must succeed, with further environment variables. A failure is worded with apt's own error.
func (m *Manager) run(ctx context.Context, argv []string, variables ...string) (proc.Result, error) {
	return m.runIn(ctx, "/", argv, variables...)
}

// runIn is run in a folder.
func (m *Manager) runIn(ctx context.Context, dir string, argv []string, variables ...string) (proc.Result, error) {
	result, err := m.system.Try(ctx, proc.Command{Argv: argv, Dir: dir, Env: variables})
	if err != nil || result.ExitCode == 0 {
		return result, err
	}
	failure := tool.Failed(argv[0], result)
	message, found := firstError(result)
	if found {
		failure.Message = argv[0] + ": " + message
	}
	return result, failure
}
