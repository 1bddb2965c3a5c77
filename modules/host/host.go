// Package host is the family of kinds that take a bare Debian or Ubuntu machine to a running service.
// It only lists them: each kind is in a package below this one, with its schema.
package host

import (
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/aptrepository"
	"github.com/trueup-dev/trueup/modules/host/authorizedkey"
	"github.com/trueup-dev/trueup/modules/host/cron"
	"github.com/trueup-dev/trueup/modules/host/git"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/host/service"
	"github.com/trueup-dev/trueup/modules/host/sysctl"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// Family lists the kinds, for the machine that this process runs on.
func Family() modules.Family {
	system := tool.Local()
	aptManager := apt.New(system)
	return modules.Family{
		Name: "host",
		Kinds: []modules.Kind{
			packages.Kind(system, aptManager),
			aptrepository.Kind(system, aptManager),
			service.Kind(system),
			accounts.User(system),
			accounts.Group(system),
			authorizedkey.Kind(system),
			cron.Kind(system),
			sysctl.Kind(system),
			git.Kind(system),
		},
	}
}
