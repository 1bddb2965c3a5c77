package hosttest

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/account"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// Accounts is a machine's users and groups. useradd and its fellows change it, and so may a test.
type Accounts struct {
	// Users and Groups hold them by name.
	Users  map[string]*User
	Groups map[string]*Group
	// Err, if set, fails every look-up.
	Err error

	machine *Machine
}

// User is a user, with what /etc/shadow has.
type User struct {
	account.User
	Hash string
	// Ageing holds the fields that chage has set, by its option.
	Ageing map[string]string
	// Remote is set if it comes from a directory service.
	Remote bool
}

// Group is a group.
type Group struct {
	account.Group
	// Remote is set if it comes from a directory service.
	Remote bool
}

func newAccounts(m *Machine) *Accounts {
	a := &Accounts{
		Users:   map[string]*User{"root": {Name: "root", Home: "/root", Shell: "/bin/sh", Hash: "*"}},
		Groups:  map[string]*Group{"root": {Name: "root"}},
		machine: m,
	}
	a.installTools()
	return a
}

// Passwd gives a user's line of /etc/passwd. It is empty if there is no such user.
func (a *Accounts) Passwd(name string) string {
	u := a.Users[name]
	if u == nil {
		return ""
	}
	return fmt.Sprintf("%s:x:%d:%d:%s:%s:%s", u.Name, u.UID, u.GID, u.Comment, u.Home, u.Shell)
}

// GroupLine gives a group's line of /etc/group. It is empty if there is no such group.
func (a *Accounts) GroupLine(name string) string {
	g := a.Groups[name]
	if g == nil {
		return ""
	}
	return fmt.Sprintf("%s:x:%d:%s", g.Name, g.GID, strings.Join(g.Members, ","))
}

// Describe lists all the accounts. It suits Scenario.Observe.
func (a *Accounts) Describe() string {
	var lines []string
	for name, user := range a.Users {
		lines = append(lines, "user "+a.Passwd(name)+" "+user.Hash+user.ageingFields())
	}
	for name := range a.Groups {
		lines = append(lines, "group "+a.GroupLine(name))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// Break is a Scenario.Break that fails every look-up.
func (a *Accounts) Break() (mend func()) {
	a.Err = fs.ErrInvalid
	return func() { a.Err = nil }
}

// user finds one by name or number.
func (a *Accounts) user(key string) *User {
	for _, u := range a.Users {
		if u.Name == key || strconv.Itoa(u.UID) == key {
			return u
		}
	}
	return nil
}

// group finds one by name or number.
func (a *Accounts) group(key string) *Group {
	for _, g := range a.Groups {
		if g.Name == key || strconv.Itoa(g.GID) == key {
			return g
		}
	}
	return nil
}

// nameService answers a kind's look-ups.
type nameService struct {
	*Accounts
	pending *modules.Pending
}

func (a *Accounts) open(_ *fileplan.Planner, pending *modules.Pending) tool.Accounts {
	return nameService{Accounts: a, pending: pending}
}

func (n nameService) User(_ context.Context, key string) (*account.User, error) {
	u := n.user(key)
	if n.Err != nil || u == nil {
		return nil, n.Err
	}
	return new(u.User), nil
}

func (n nameService) Group(_ context.Context, key string) (*account.Group, error) {
	g := n.group(key)
	if n.Err != nil || g == nil {
		return nil, n.Err
	}
	return new(g.Group), nil
}

func (n nameService) ID(_ context.Context, space, name string) (int, bool, error) {
	user := n.user(name)
	group := n.group(name)
	switch {
	case n.Err != nil:
		return 0, false, n.Err
	case space == "user" && user != nil:
		return user.UID, true, nil
	case space == "group" && group != nil:
		return group.GID, true, nil
	}
	return 0, false, nil
}

// PlannedID follows fileplan.Planner.AccountID, which can look only at the real machine's accounts.
func (n nameService) PlannedID(ctx context.Context, field, space, name string) (int, error) {
	number, err := strconv.Atoi(name)
	if err == nil {
		return number, nil
	}
	key := space + ":" + name
	effect, isPending := n.pending.Get(key)
	var planned fileplan.Account
	_ = json.Unmarshal(effect.Value, &planned) // An effect without a value plans no id.
	id, found, err := n.ID(ctx, space, name)
	switch {
	case err != nil:
		return 0, err
	case effect.Gone || (!found && !isPending):
		return 0, modules.Lacks(field, key, fmt.Sprintf("%s %q", field, name))
	case planned.ID != nil:
		return *planned.ID, nil
	case found:
		return id, nil
	}
	return hostfs.PendingID, nil
}

func (n nameService) Name(_ context.Context, space string, id int) string {
	number := strconv.Itoa(id)
	user := n.user(number)
	group := n.group(number)
	switch {
	case space == "user" && user != nil:
		return user.Name
	case space == "group" && group != nil:
		return group.Name
	}
	return number
}

func (n nameService) Preload(context.Context, string, []string) error { return n.Err }

func (n nameService) Local(space string) ([]string, error) {
	names := slices.Sorted(maps.Keys(n.Groups))
	if space == "user" {
		names = slices.Sorted(maps.Keys(n.Users))
	}
	return slices.DeleteFunc(names, func(name string) bool { return !n.IsLocal(space, name) }), n.Err
}

func (n nameService) IsLocal(space, name string) bool {
	if space == "user" {
		return n.Users[name] != nil && !n.Users[name].Remote
	}
	return n.Groups[name] != nil && !n.Groups[name].Remote
}

func (n nameService) GroupIDs(_ context.Context, user string) ([]uint32, error) {
	ids := []uint32{uint32(n.Users[user].GID)}
	for _, group := range n.Groups {
		if slices.Contains(group.Members, user) {
			ids = append(ids, uint32(group.GID))
		}
	}
	return ids, n.Err
}

func (n nameService) Passwords() (map[string]string, error) {
	if !n.machine.System.Privileged {
		return nil, fs.ErrPermission
	}
	hashes := map[string]string{}
	for name, user := range n.Users {
		hashes[name] = user.Hash
	}
	return hashes, n.Err
}
