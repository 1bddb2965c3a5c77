package packages

import (
	"context"
	"time"

	"github.com/trueup-dev/trueup/modules"
)

// Manager is a system's package manager. It answers questions and carries out requests; the kind makes the decisions.
// Only Refresh, Reuse, Commit, Hold and MarkManual change anything outside the cache. It must be safe for concurrent use.
type Manager interface {
	// Distributions are those whose own manager it is, as os-release names them.
	Distributions() []string
	// Unsupported says why a field of a spec means nothing to it, if that is so.
	Unsupported(field string) (reason string)
	// NameProblems says why a text is not the name of a package, if it is not. It reads nothing.
	NameProblems(name string) []string
	// SourcePaths are the files, and the folders with a final "/", that decide what the index offers.
	SourcePaths() []string
	// Compare orders two versions.
	Compare(a, b string) int
	// Abridge gives a version without the parts that a declared one leaves open, if the manager lets it leave any.
	Abridge(version, declared string) string
	// Advise tells the user what may help against an obstacle to installing a package. It may be empty.
	Advise(obstacle Obstacle, name string) string

	// Installed lists what is on the system. It fails with a *NoManagerError if the system lacks this manager.
	Installed(ctx context.Context) (*Inventory, error)
	// Manual lists the packages that were asked for, and did not just come as dependencies.
	Manual(ctx context.Context, env modules.Env) ([]string, error)
	// Automatic lists the packages that the manager removes once nothing needs them. A name may have any ":ARCH".
	// It starts no process while the marks are as it last saw them.
	Automatic(ctx context.Context, env modules.Env) ([]string, error)

	// Offers looks names up in the index. It leaves out those that the index does not know.
	Offers(ctx context.Context, env modules.Env, options Options, names []string) (map[string]Offer, error)
	// Outdated says why the index is due to be refreshed, or is empty.
	Outdated(env modules.Env, maxAge time.Duration) (reason string, err error)
	// Refresh fetches the index. A source that cannot be fetched is no error, but a warning of Refreshed.
	Refresh(ctx context.Context, env modules.Env) error
	// RefreshCopy is Refresh for a dry run. It fetches the index into the cache, and all that this process's dry runs
	// ask from then on is answered from there. It fails unless it gets all that an apply would.
	RefreshCopy(ctx context.Context, env modules.Env) error
	// Refreshed reports whether this process has refreshed the index, or its copy, since the sources last changed.
	Refreshed(env modules.Env) (done bool, warnings string)

	// Simulate lists all that a request would do.
	Simulate(ctx context.Context, env modules.Env, request Request) ([]Operation, error)
	// Prefetch tells of the operations that are about to be inspected in several calls, so that it may fetch for all at once.
	Prefetch(ctx context.Context, env modules.Env, operations []Operation)
	// Inspect gives what each of some operations brings and takes away. It fetches the files of the packages into the cache,
	// and verifies them as for an install.
	Inspect(ctx context.Context, env modules.Env, options Options, operations []Operation) ([]Contents, error)
	// Rehearse carries a request out in env.Sandbox, with the files that Inspect has fetched for its operations. It starts no service.
	Rehearse(ctx context.Context, env modules.Env, request Request, operations []Operation) error
	// Reuse hands over the files that Inspect has fetched, so that Commit does not fetch them again.
	Reuse(ctx context.Context, env modules.Env, operations []Operation) error
	// Commit carries a request out. If it fails, it names the packages that it blames, if any.
	Commit(ctx context.Context, env modules.Env, request Request) (blamed []string, err error)
	// CheckHold fails if the system, as pending work leaves it, lacks what Hold needs.
	CheckHold(env modules.Env) error
	// Hold keeps upgrades away from packages, or lets them in again.
	Hold(ctx context.Context, env modules.Env, names []string, hold bool) error
	// MarkManual records that installed packages were asked for.
	MarkManual(ctx context.Context, env modules.Env, names []string) error
}

// NoManagerError says that a system does not have a manager, so that the kind may try the next one.
type NoManagerError struct {
	// Programs names what is missing, such as "apt and dpkg".
	Programs string
}

func (e *NoManagerError) Error() string { return "this system has no " + e.Programs }

// Obstacle is a reason why a package cannot be installed.
type Obstacle int

const (
	// NotInIndex is a name that the index does not know.
	NotInIndex Obstacle = iota
	// NoCandidate is a package of which the manager would install no version.
	NoCandidate
)

// Offer is what the index has under a name. A virtual package has no versions.
type Offer struct {
	// Candidate is the version that an install would take.
	Candidate string
	// Upgrade is the version that an upgrade of the whole system would take.
	Upgrade  string
	Versions []string
	// Archs holds the architecture of each version, if the manager needs to be told it.
	Archs map[string]string
}

// Options are the choices that hold for a whole call of the manager.
type Options struct {
	Release      string `json:"release,omitempty"`
	NoRecommends bool   `json:"no_recommends,omitzero"`
	NoStart      bool   `json:"no_start,omitzero"`
}

// Target is a package to install or to remove.
type Target struct {
	Name string `json:"name"`
	// Version is empty if the manager is to choose.
	Version string `json:"version,omitempty"`
	Arch    string `json:"arch,omitempty"`
	Remove  bool   `json:"remove,omitzero"`
	Purge   bool   `json:"purge,omitzero"`
}

// Request is one transaction of the manager.
type Request struct {
	Options
	Targets []Target
	// NoRemove makes the call fail, as Stale, rather than remove anything.
	NoRemove bool
}

// Operation is what a request would do to one package.
type Operation struct {
	Name string `json:"name"`
	// From is empty for a new package, and To for a removal.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Arch is that of To, if the manager needs to be told it.
	Arch string `json:"arch,omitempty"`
	// Others are the versions that stay beside To, as those of a kernel do. If some only go, To is one that stays.
	Others []string `json:"others,omitempty"`

	Provides []string `json:"-"`
	// Needs is what it depends on or recommends, each as names of which one will do.
	Needs [][]string `json:"-"`
	// Excludes are the names that it cannot be installed with.
	Excludes []string `json:"-"`
}

func (op Operation) removes() bool { return op.To == "" }

// result is the package as the operation leaves it.
func (op Operation) result() Package {
	return Package{Version: op.To, Arch: op.Arch, Others: op.Others, Provides: op.Provides}
}

// wasInstalled reports whether the package is on the system before the operation.
func (op Operation) wasInstalled() bool { return op.From != "" }

// names are those by which other packages refer to this one.
func (op Operation) names() []string {
	return append([]string{WithoutArch(op.Name)}, op.Provides...)
}
