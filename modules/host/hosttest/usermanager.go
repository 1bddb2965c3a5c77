package hosttest

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Of gives a user's own manager. It is nil unless that is running.
func (s *Systemd) Of(user string) *Systemd { return s.users[user] }

// dispatch hands a call of systemctl to the manager that it is meant for. A user's is found by XDG_RUNTIME_DIR, as the real one is.
func (s *Systemd) dispatch(command proc.Command, stdout io.Writer) error {
	forUser := slices.Contains(command.Argv, "--user")
	for name, user := range s.machine.Accounts.Users {
		unit := fmt.Sprintf("user@%d.service", user.UID)
		isTheirs := slices.Contains(command.Env, fmt.Sprint("XDG_RUNTIME_DIR=/run/user/", user.UID))
		switch {
		case forUser && isTheirs && s.users[name] != nil:
			return s.users[name].systemctl(command, stdout)
		case slices.Equal(command.Argv[1:], []string{"start", unit}):
			s.users[name] = s.machine.newSystemd(user.Home+"/.config/systemd/user", "/etc/systemd/user", "/usr/lib/systemd/user")
			s.machine.MarkRunning(unit)
			return nil
		case slices.Equal(command.Argv[1:], []string{"stop", unit}):
			delete(s.users, name)
			s.machine.Remove(runningMark + unit)
			return nil
		}
	}
	if forUser {
		return exitf(1, "Failed to connect to bus: No such file or directory")
	}
	return s.systemctl(command, stdout)
}

const runningMark = "/run/systemd/units/invocation:"

// MarkRunning leaves the mark that systemd keeps for a service that runs.
func (m *Machine) MarkRunning(unit string) { m.Write(runningMark+unit, "") }

func (s *Systemd) loginctl(command proc.Command, _ io.Writer) error {
	mark := "/var/lib/systemd/linger/" + command.Argv[len(command.Argv)-1]
	switch command.Argv[1] {
	case "enable-linger":
		s.machine.Write(mark, "")
	case "disable-linger":
		s.machine.Remove(mark)
	default:
		return fmt.Errorf("it cannot %s", strings.Join(command.Argv[1:], " "))
	}
	return nil
}
