package accounts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/account"
)

// checkIdle fails if a user has a process: userdel then refuses, and so does usermod for a new uid or home.
// The failure is that of a prerequisite, since earlier work, such as stopping a service, may end the process.
func checkIdle(field string, user *account.User) error {
	root, err := os.Stat("/")
	if err != nil {
		return err
	}
	processes, _ := filepath.Glob("/proc/[1-9]*") // the pattern is valid
	for _, process := range processes {
		// The tools pass over a process that has ended or has another root, as in a container.
		itsRoot, err := os.Stat(process + "/root")
		if err != nil || !os.SameFile(root, itsRoot) || !runsAs(process, user.UID) {
			continue
		}
		message := fmt.Sprintf("%s is in use by the process %s; stop that first", user.Name, filepath.Base(process))
		return &modules.Failure{Field: field, Missing: "idle:" + user.Name, Message: message}
	}
	return nil
}

// runsAs reports whether the real, the effective or the saved user of a process has an id.
func runsAs(process string, uid int) bool {
	status, _ := os.ReadFile(process + "/status") // one that has just ended runs as nobody
	for line := range strings.Lines(string(status)) {
		words := strings.Fields(line)
		if len(words) > 3 && words[0] == "Uid:" {
			return slices.Contains(words[1:4], strconv.Itoa(uid))
		}
	}
	return false
}
