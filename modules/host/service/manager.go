package service

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/account"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// openManager finds the system's manager, or with a name that user's, as pending work would leave it.
func openManager(ctx context.Context, view *tool.View, name string) (systemd, error) {
	s := systemd{system: view.System, layout: systemLayout()}
	if name == "" {
		return s, nil
	}
	planned, gone, err := accounts.PendingUser(view, name)
	if err != nil {
		return s, err
	}
	s.account, err = view.Accounts.User(ctx, name)
	if err != nil {
		return s, err
	}
	live := cmp.Or(s.account, &account.User{Home: accounts.UsualHome(name), UID: -1})
	home := live.Home
	if planned != nil {
		home = cmp.Or(planned.Home, home)
	}
	s.layout = userLayout(name, filepath.Join("/", home), runDir(live))
	s.isDown = gone || s.account == nil || !view.System.IsRunning(accounts.ManagerUnit(live.UID))
	switch {
	case !s.isDown:
		s.groups, err = view.Accounts.GroupIDs(ctx, name)
	case planned != nil && planned.StartsManager:
	case planned == nil && (gone || s.account == nil):
		s.unreachable = modules.Lacks("user", "user:"+name, fmt.Sprintf("user %q", name))
	default:
		s.unreachable = &modules.Failure{
			Field:   "user",
			Missing: "user:" + name,
			Message: fmt.Sprintf("the service manager of %s is not running; declare that user with `linger: true`, which keeps it running without a login", name),
		}
	}
	return s, err
}

func runDir(user *account.User) string { return fmt.Sprint("/run/user/", user.UID) }

// openManagers finds those of a batch, by the name of the user.
func openManagers(ctx context.Context, view *tool.View, b batch) (map[string]systemd, error) {
	var users []string
	for _, it := range b.Items {
		users = append(users, it.Spec.User)
	}
	users = tool.SortedSet(users)
	onlySystem := len(users) == 1 && users[0] == ""
	if !onlySystem {
		if err := accounts.Preload(ctx, view, users, nil); err != nil {
			return nil, err
		}
	}
	managers := map[string]systemd{}
	for _, user := range users {
		manager, err := openManager(ctx, view, user)
		if err != nil {
			return nil, err
		}
		managers[user] = manager
	}
	return managers, nil
}

// asOwner has a command run as the manager's user, who needs no session for it.
func (s systemd) asOwner(command proc.Command) proc.Command {
	if s.account == nil {
		return command
	}
	user := s.account
	// The folders and the bus of whoever runs trueup must not be taken for the user's.
	command.Env = append(command.Env,
		"HOME="+user.Home,
		"USER="+user.Name,
		"XDG_RUNTIME_DIR="+runDir(user),
		"DBUS_SESSION_BUS_ADDRESS=unix:path="+runDir(user)+"/bus",
	)
	if user.UID != os.Geteuid() {
		command.As = &syscall.Credential{Uid: uint32(user.UID), Gid: uint32(user.GID), Groups: s.groups}
	}
	return command
}

// showDown stands in for a manager that is not running: no unit runs, and only the links tell more. Its files come later.
func (s systemd) showDown(names []string) map[string]*unit {
	linked := s.linkedUnits(s.system)
	units := map[string]*unit{}
	for _, name := range names {
		u := &unit{id: name, loadState: "not-found", activeState: "inactive"}
		target, _ := os.Readlink(s.system.Path(s.adminDir + "/" + name)) // Anything but a link is no mask.
		if target == os.DevNull {
			u.loadState = "masked"
			u.fileState = "masked"
		} else if linked[name] {
			u.fileState = "enabled"
			// A manager that is about to start will start it.
			u.mayRunOrNot = s.unreachable == nil
		}
		units[name] = u
	}
	return units
}
