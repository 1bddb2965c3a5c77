// Package packages holds the package kind, and the interface behind which each package manager does the work.
package packages

import (
	"context"
	"time"

	"github.com/trueup-dev/trueup/modules"
)

// Manager is a system's package manager. Only Refresh, Commit and Hold change anything outside the cache.
type Manager interface {
	Installed(ctx context.Context) (*Inventory, error)
	// Chosen lists the packages that were asked for, and did not just come as dependencies.
	Chosen(ctx context.Context, env modules.Env) ([]string, error)
	// Compare orders two versions.
	Compare(a, b string) int
	// Offers leaves out the names that the index does not know.
	Offers(ctx context.Context, env modules.Env, options Options, names []string) (map[string]Offer, error)
	// Outdated says why the index is due to be refreshed, or is empty.
	Outdated(env modules.Env, maxAge time.Duration) (reason string, err error)
	Refresh(ctx context.Context, env modules.Env) error
	// Refreshed reports whether this process has refreshed the index since the sources last changed, and what it could not fetch.
	Refreshed(env modules.Env) (done bool, trouble string)
	// Simulate lists all that a request would do.
	Simulate(ctx context.Context, env modules.Env, request Request) ([]Move, error)
	// Commit carries a request out. If it fails, it names the packages that it blames, if any.
	Commit(ctx context.Context, request Request) (blamed []string, err error)
	Hold(ctx context.Context, names []string, hold bool) error
}

// Inventory is what is on the system. The name of a package of a foreign architecture ends in ":ARCH".
type Inventory struct {
	Packages map[string]Package
	Arch     string
}

// Package is one that is wholly or partly on the system.
type Package struct {
	Version string `json:"version"`
	// Broken is the state of one whose installation or removal did not finish.
	Broken string `json:"broken,omitempty"`
	// Residue is set if only its configuration files are left.
	Residue  bool     `json:"residue,omitzero"`
	Held     bool     `json:"held,omitzero"`
	Provides []string `json:"provides,omitempty"`
}

// present reports whether the package is installed and whole. The zero Package is not.
func (p Package) present() bool { return p.Version != "" && p.Broken == "" && !p.Residue }

// Offer is what the index has under a name. A virtual package has no versions.
type Offer struct {
	// Candidate is what an install would take, and Upgrade what an upgrade of the whole system would.
	Candidate, Upgrade string
	Versions           []string
}

// Options are the choices that hold for a whole call of the manager.
type Options struct {
	Release      string `json:"release,omitempty"`
	NoRecommends bool   `json:"no_recommends,omitzero"`
	NoStart      bool   `json:"no_start,omitzero"`
}

// Target is a package to install, at a version or else the manager's choice, or to remove.
type Target struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Remove  bool   `json:"remove,omitzero"`
	Purge   bool   `json:"purge,omitzero"`
}

// Request is one call of the manager.
type Request struct {
	Options
	Targets []Target
	// NoRemove makes the call fail, as Stale, rather than remove anything.
	NoRemove bool
}

// Move is one thing that a request would do. From is empty for a new package, and To for a removal.
type Move struct {
	Name     string   `json:"name"`
	From     string   `json:"from,omitempty"`
	To       string   `json:"to,omitempty"`
	Provides []string `json:"-"`
	// Needs is what it depends on or recommends, each as names of which one will do.
	Needs [][]string `json:"-"`
	// Excludes are the names that it cannot be installed with.
	Excludes []string `json:"-"`
}
