package tool

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/account"
)

// Accounts looks up the system's users and groups. A space is "user" or "group", and a key is a name or a number.
// Only PlannedID sees pending work. It is safe for concurrent use.
type Accounts interface {
	// User is nil if there is no such user, and for an entry that is cut short, which ID and Local still know.
	User(ctx context.Context, key string) (*account.User, error)
	// Group is nil if there is no such group.
	Group(ctx context.Context, key string) (*account.Group, error)
	// ID gives the number that an account has now.
	ID(ctx context.Context, space, name string) (id int, found bool, err error)
	// PlannedID gives the number that an account will have, or hostfs.PendingID if the system is still to choose it.
	// An account that neither exists nor is pending is a missing prerequisite of field.
	PlannedID(ctx context.Context, field, space, name string) (int, error)
	// Name gives the name for a number, or the number itself if it has none.
	Name(ctx context.Context, space string, id int) string
	// Preload looks up many names at once, which is faster than one at a time.
	Preload(ctx context.Context, space string, names []string) error
	// Local lists, in order, the accounts in the files in /etc. The system's tools can change only those.
	Local(space string) ([]string, error)
	// IsLocal reports whether Local lists a name.
	IsLocal(space, name string) bool
	// GroupIDs lists all of a user's groups, those of a directory service too.
	GroupIDs(ctx context.Context, user string) ([]uint32, error)
	// Passwords gives the hash of each local user. It fails with fs.ErrPermission for anyone but root.
	Passwords() (map[string]string, error)
}

// nameService is the accounts of the real machine. It shares its answers with the planner, so that none is asked twice.
type nameService struct {
	*account.Directory
	planner *fileplan.Planner
}

func openNameService(planner *fileplan.Planner, _ *modules.Pending) Accounts {
	return nameService{Directory: planner.Accounts, planner: planner}
}

func (n nameService) PlannedID(ctx context.Context, field, space, name string) (int, error) {
	return n.planner.AccountID(ctx, field, space, name)
}

func (nameService) GroupIDs(ctx context.Context, user string) ([]uint32, error) {
	return account.Groups(ctx, user)
}

func (nameService) Passwords() (map[string]string, error) {
	return account.Passwords()
}
