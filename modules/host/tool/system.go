// Package tool is how the host kinds reach the machine: its programs, its files and its accounts.
// A kind is given a System and goes through it, so that a test can put a fake machine in its place.
package tool

import (
	"context"
	"os"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// System is the machine that the host kinds manage.
type System struct {
	// Root is the folder that stands for "/". It is empty for the real machine.
	Root string
	// Runner runs a program, as proc.Run does.
	Runner func(ctx context.Context, command proc.Command) (proc.Result, error)
	// OpenAccounts starts to look up users and groups for one call of a kind.
	OpenAccounts func(planner *fileplan.Planner, pending *modules.Pending) Accounts
	// Superuser is the owner of the system's own files.
	Superuser string
	// Privileged is set if this process has the rights of root.
	Privileged bool
}

// Local is the machine that this process runs on.
func Local() *System {
	return &System{
		Runner:       proc.Run,
		OpenAccounts: openNameService,
		Superuser:    "root",
		Privileged:   os.Geteuid() == 0,
	}
}

// Path gives the path at which this process finds an absolute path of the system.
// One that is below Root already, such as that of a hostfs.Place, stays as it is.
func (s *System) Path(path string) string {
	if s.Root == "" || strings.HasPrefix(path+"/", s.Root+"/") {
		return path
	}
	return s.Root + path
}
