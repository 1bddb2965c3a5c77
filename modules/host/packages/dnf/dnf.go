// Package dnf is the package manager of Red Hat's family, as a packages.Manager. It drives dnf 4 and dnf5.
//
// dnf keeps its index, its downloads and its logs in trueup's cache, so a plan and an apply see the same packages,
// and neither waits for the system's own refreshes. All that reads dnf's words is in output.go.
package dnf

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/rpmversion"
)

// program is where every distribution has dnf. It is a link to dnf5 where that is in use.
const program = "/usr/bin/dnf"

// Manager drives dnf and rpm. It is safe for concurrent use.
type Manager struct {
	system *tool.System

	// mu is held for the whole of a refresh, and guards refreshed.
	mu sync.Mutex
	// refreshed holds what dnf could not fetch in each refresh by this process, by its folder and the digest of its settings.
	refreshed map[string]string

	// fetchMu is held for the whole of a download, and guards verified.
	fetchMu sync.Mutex
	// verified holds the files that dnf has verified for this process.
	verified map[build]string

	// fetchFailed is set once a package's file could not be fetched, as when a mirror has moved on to a newer version.
	fetchFailed atomic.Bool
}

var _ packages.Manager = (*Manager)(nil)

// New makes the manager of a system. It reads nothing yet.
func New(system *tool.System) *Manager {
	return &Manager{system: system, refreshed: map[string]string{}, verified: map[build]string{}}
}

// Distributions names those that all of the family are, or say that they are like.
func (*Manager) Distributions() []string { return []string{"fedora", "rhel", "centos"} }

func (m *Manager) isDnf5() bool {
	target, _ := filepath.EvalSymlinks(m.system.Path(program)) // A missing dnf is reported by its first call.
	return filepath.Base(target) == "dnf5"
}

// Unsupported gives the remedy too.
func (*Manager) Unsupported(field string) string {
	switch field {
	case "purge":
		return "dnf has no `purge`: rpm removes the configuration files that are unchanged, and keeps the others as NAME.rpmsave"
	case "default_release":
		return "dnf has no `default_release`; give the dnf_repository a `priority`, or declare a `version`"
	case "no_start":
		return "dnf has no `no_start`: an RPM package is not meant to start its service, and nothing can keep it from that"
	}
	return ""
}

// namePattern matches a name with an optional architecture, or a capability such as perl(Foo::Bar).
var namePattern = tool.Pattern(`^\w([\w+.-]*[\w+])?(:\w+|(\([\w+.:/-]*\))+)?$`)

// maxName is the length of the longest name of a file. A package's file is named after it.
const maxName = 255

// NameProblems refuses what dnf would read as an option, a pattern, a version, a group or a file.
func (*Manager) NameProblems(name string) []string {
	var problem string
	switch {
	case strings.HasPrefix(name, "@"):
		problem = fmt.Sprintf("%q is a group or a module of dnf's, and those are not supported; list its packages", name)
	case strings.HasPrefix(name, "/") || strings.Contains(name, "://") || strings.HasSuffix(name, ".rpm"):
		problem = fmt.Sprintf("%q is not the name of a package, but of a file; name the package, and declare its repository", name)
	case !namePattern().MatchString(name):
		problem = fmt.Sprintf("%q is not the name of a package; a version goes in `version`, and several names in a list", name)
	case len(name) > maxName:
		problem = fmt.Sprintf("the name %.20s… has %d bytes, and a package's has up to %d", name, len(name), maxName)
	default:
		return nil
	}
	return []string{problem}
}

var endsInVersion = tool.Pattern(`-[0-9]+\.[0-9]`)

// Advise points to the likely cause.
func (*Manager) Advise(_ packages.Obstacle, name string) string {
	if endsInVersion().MatchString(name) {
		return "a version goes in `version`"
	}
	return "is its repository enabled, and is it neither excluded nor hidden by a module?"
}

// Compare orders two versions as rpm does.
func (*Manager) Compare(a, b string) int { return rpmversion.Compare(a, b) }

// Abridge lets a declared version leave the epoch and the release open, as dnf's own command line does.
func (*Manager) Abridge(version, declared string) string {
	have := rpmversion.Parse(version)
	have.Epoch = cmp.Or(have.Epoch, "0")
	if !strings.Contains(declared, ":") {
		have.Epoch = ""
	}
	if !strings.Contains(declared, "-") {
		have.Release = ""
	}
	return have.String()
}

// build is one version of a package for one architecture. Its version has no epoch of 0.
type build struct {
	name, version, arch string
}

func newBuild(name, version, arch string) build {
	return build{name: name, version: strings.TrimPrefix(version, "0:"), arch: arch}
}

// String names it so that dnf and rpm can take it for no other.
func (b build) String() string {
	version := rpmversion.Parse(b.version)
	version.Epoch = cmp.Or(version.Epoch, "0")
	return fmt.Sprintf("%s-%s.%s", b.name, version, b.arch)
}

// incoming is the build that an operation leaves as its newest arrival.
func incoming(op packages.Operation) build {
	return newBuild(packages.WithoutArch(op.Name), op.To, op.Arch)
}
