// Package accounts holds the user and group kinds, which read through the name service and write with the system's
// own tools. It also tells other kinds what an account's name is, and what is planned for an account.
package accounts

import (
	"context"
	_ "embed"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// The ids between these are people's. The others are the system's own.
const (
	firstRegularID = 1000
	lastRegularID  = 60000
)

func userKey(name string) string  { return "user:" + name }
func groupKey(name string) string { return "group:" + name }

var namePattern = tool.Pattern(`^\w[\w.@\\-]*\$?$`)

func isNumber(name string) bool { return strings.Trim(name, "0123456789") == "" }

// CheckName refuses what cannot be the name of a user or a group.
func CheckName(c *modules.Checked, field, name string) {
	if !namePattern().MatchString(name) || isNumber(name) {
		c.Refuse(field, "%q is not a name: use letters, digits, _, . and -, with no . or - first, and not only digits", name)
	}
}

// UsualHome is a check's best guess. Only the user database knows the home, and a check does not read that.
func UsualHome(user string) string {
	if user == "root" {
		return "/root"
	}
	return "/home/" + user
}

// checkNewName refuses a name that is too long for a new local account. One from a directory service may be longer.
func checkNewName(name string) error {
	const maxName = 32
	if len(name) > maxName {
		return modules.Fail("name", "the name %s has %d characters, and the system takes up to %d", name, len(name), maxName)
	}
	return nil
}

// Planned is the effect of a user or a group.
type Planned struct {
	fileplan.Account
	// Group is the name of a user's primary group.
	Group string `json:"group,omitempty"`
	// StartsManager is set if a user's service manager is started.
	StartsManager bool `json:"starts_manager,omitzero"`
}

func (p Planned) effect(key string) modules.Effect {
	return modules.Effect{Key: key, Value: modules.JSON(p)}
}

// PendingUser gives what earlier plans make of a user. It is nil if they leave the user alone, and if the user is gone.
func PendingUser(view *tool.View, name string) (user *Planned, gone bool, err error) {
	effect, ok := view.Pending.Get(userKey(name))
	if !ok || effect.Gone {
		return nil, effect.Gone, nil
	}
	user = &Planned{}
	if effect.Value == nil {
		return user, false, nil
	}
	if err := json.Unmarshal(effect.Value, user); err != nil {
		return nil, false, err
	}
	return user, false, nil
}

// willBeGone reports whether an earlier plan removes the account with a key.
func willBeGone(view *tool.View, key string) bool {
	effect, _ := view.Pending.Get(key)
	return effect.Gone
}

// Preload looks up the users and the groups of a whole batch, with at most one process for each of the two.
func Preload(ctx context.Context, view *tool.View, users, groups []string) error {
	ctx, cancel := context.WithTimeout(ctx, modules.ReadLimit)
	defer cancel()
	if err := view.Accounts.Preload(ctx, "user", users); err != nil {
		return err
	}
	return view.Accounts.Preload(ctx, "group", groups)
}

// checkIDFree fails if another "user" or "group" has an id, and will keep it.
func checkIDFree(ctx context.Context, view *tool.View, space, field string, id int) error {
	holder := view.Accounts.Name(ctx, space, id)
	if isNumber(holder) {
		return nil
	}
	plannedID, err := view.Accounts.PlannedID(ctx, field, space, holder)
	keepsID := err == nil && plannedID == id
	if keepsID {
		return modules.Fail(field, "the %s %d belongs to the %s %s", field, id, space, holder)
	}
	return nil
}

// mayBeTaken reports whether a pending "user" or "group", whose id the system is still to choose, may get an id first.
func mayBeTaken(view *tool.View, space string, id *int) bool {
	const firstOrdinaryID = 1000
	if id == nil || *id >= firstOrdinaryID {
		return false
	}
	return slices.ContainsFunc(view.Pending.Children(space+":"), func(key string) bool {
		effect, _ := view.Pending.Get(key)
		var planned Planned
		return json.Unmarshal(effect.Value, &planned) == nil && planned.ID == nil
	})
}

func notLocal(space, name string) error {
	return modules.Fail("name",
		"the %s %s comes from a directory service, not from the files in /etc, so it can only be changed there", space, name)
}

// ExportNames gives the requested names of a "user" or a "group", which must exist.
// Without any it lists the local accounts that are not the system's own.
func ExportNames(ctx context.Context, view *tool.View, space string, requested []string) ([]string, error) {
	if len(requested) == 0 {
		return regularAccounts(ctx, view, space)
	}
	for _, name := range requested {
		_, found, err := view.Accounts.ID(ctx, space, name)
		if err != nil {
			return nil, err
		}
		if !found {
			return nil, fmt.Errorf("there is no %s %s", space, name)
		}
	}
	return requested, nil
}

func regularAccounts(ctx context.Context, view *tool.View, space string) ([]string, error) {
	local, err := view.Accounts.Local(space)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, name := range local {
		id, _, _ := view.Accounts.ID(ctx, space, name) // An id that is no number counts as the system's.
		if firstRegularID <= id && id <= lastRegularID {
			names = append(names, name)
		}
	}
	return names, nil
}
