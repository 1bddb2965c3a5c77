package library

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"os"
	"syscall"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

func lacksUser(name string) error { return modules.Lacks("user", "user:"+name, "the user "+name) }

// RunAs has a command run as a user, if one is named.
func RunAs(ctx context.Context, accounts tool.Accounts, name string, command *proc.Command) error {
	if name == "" {
		return nil
	}
	user, err := accounts.User(ctx, name)
	switch {
	case err != nil:
		return err
	case user == nil:
		return lacksUser(name)
	}
	command.Env = append(command.Env, "HOME="+user.Home, "USER="+user.Name)
	if user.UID == os.Geteuid() {
		return nil
	}
	groups, err := accounts.GroupIDs(ctx, user.Name)
	command.As = &syscall.Credential{Uid: uint32(user.UID), Gid: uint32(user.GID), Groups: groups}
	return err
}

// Home gives the folder that a user will have.
func Home(ctx context.Context, view *tool.View, name string) (string, error) {
	var planned fileplan.Account
	effect, isPending := view.Pending.Get("user:" + name)
	_ = json.Unmarshal(effect.Value, &planned) // It may have no value.
	user, err := view.Accounts.User(ctx, name)
	switch {
	case err != nil || planned.Home != "":
		return planned.Home, err
	case user != nil && !effect.Gone:
		return user.Home, nil
	case isPending && !effect.Gone:
		return UsualHome(name), nil
	}
	return "", lacksUser(name)
}

// UsualHome is the best guess at a user's folder where the host may not be read.
func UsualHome(name string) string {
	if name == "root" {
		return "/root"
	}
	return "/home/" + name
}

// CheckRunner fails unless this process can run a program as a user, or as itself for "". It gives that user's number.
func CheckRunner(ctx context.Context, view *tool.View, program, user string) (int, error) {
	if user == "" {
		return os.Geteuid(), nil
	}
	runner, err := view.Accounts.PlannedID(ctx, "user", "user", user)
	if err == nil && runner != os.Geteuid() && !view.System.Privileged {
		return runner, modules.NeedsRoot("user", "only root can run %s as another user", program)
	}
	return runner, err
}

// CheckOwner has a program run only as the owner of the folder in a field, since it runs the code that is there.
func CheckOwner(ctx context.Context, view *tool.View, program, user, field, path string) error {
	runner, err := CheckRunner(ctx, view, program, user)
	if err != nil {
		return err
	}
	folder, err := view.FindForWrite(field, path)
	if err != nil || folder.Node == nil || folder.Node.UID == runner {
		return err
	}
	owner := cmp.Or(folder.Node.Owner, view.Accounts.Name(ctx, "user", folder.Node.UID))
	return modules.Fail(field, "%s belongs to %s; declare `user: %[2]s`", path, owner)
}
