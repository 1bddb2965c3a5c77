package accounts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/account"
)

// checkIdle fails if a user has a process: userdel then refuses, and so does usermod for a new uid or home.
// The failure is that of a prerequisite, since earlier work, such as stopping a service, may end the process.
// With endsManager, the processes of the user's own service manager do not count.
func checkIdle(system *tool.System, field string, user *account.User, endsManager bool) error {
	root, err := system.Stat("/")
	if err != nil {
		return err
	}
	for _, process := range system.Glob("/proc/[1-9]*") {
		// The tools pass over a process that has ended or has another root, as in a container.
		itsRoot, err := system.Stat(process + "/root")
		sharesRoot := err == nil && os.SameFile(root, itsRoot)
		if !sharesRoot || !runsAs(system, process, user.UID) {
			continue
		}
		cgroup, _ := os.ReadFile(system.Path(process + "/cgroup"))
		isManaged := strings.Contains(string(cgroup), "/"+ManagerUnit(user.UID)+"/")
		if !endsManager || !isManaged {
			return &modules.Failure{
				Field:   field,
				Missing: "idle:" + user.Name,
				Message: fmt.Sprintf("%s is in use by the process %s; stop that first", user.Name, filepath.Base(process)),
			}
		}
	}
	return nil
}

// runsAs reports whether the real, the effective or the saved user of a process has an id.
func runsAs(system *tool.System, process string, uid int) bool {
	status, _ := os.ReadFile(system.Path(process + "/status")) // A process that has just ended has no user.
	for line := range strings.Lines(string(status)) {
		words := strings.Fields(line)
		if len(words) > 3 && words[0] == "Uid:" {
			return slices.Contains(words[1:4], strconv.Itoa(uid))
		}
	}
	return false
}
