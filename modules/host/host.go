// Package host is the family of kinds that take a bare Linux machine to a running service.
// It only lists them: each kind is in a package below this one, with its schema.
package host

import (
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/alternative"
	"github.com/trueup-dev/trueup/modules/host/aptrepository"
	"github.com/trueup-dev/trueup/modules/host/authorizedkey"
	"github.com/trueup-dev/trueup/modules/host/composer"
	"github.com/trueup-dev/trueup/modules/host/cron"
	"github.com/trueup-dev/trueup/modules/host/debconf"
	"github.com/trueup-dev/trueup/modules/host/diversion"
	"github.com/trueup-dev/trueup/modules/host/dnfrepository"
	"github.com/trueup-dev/trueup/modules/host/firewall"
	"github.com/trueup-dev/trueup/modules/host/gem"
	"github.com/trueup-dev/trueup/modules/host/git"
	"github.com/trueup-dev/trueup/modules/host/hostname"
	"github.com/trueup-dev/trueup/modules/host/kernelmodule"
	"github.com/trueup-dev/trueup/modules/host/knownhost"
	"github.com/trueup-dev/trueup/modules/host/locale"
	"github.com/trueup-dev/trueup/modules/host/mount"
	"github.com/trueup-dev/trueup/modules/host/npm"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/host/packages/dnf"
	"github.com/trueup-dev/trueup/modules/host/pip"
	"github.com/trueup-dev/trueup/modules/host/pki"
	"github.com/trueup-dev/trueup/modules/host/schedule"
	"github.com/trueup-dev/trueup/modules/host/selinux"
	"github.com/trueup-dev/trueup/modules/host/service"
	"github.com/trueup-dev/trueup/modules/host/storage"
	"github.com/trueup-dev/trueup/modules/host/swap"
	"github.com/trueup-dev/trueup/modules/host/sysctl"
	"github.com/trueup-dev/trueup/modules/host/timezone"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// Family lists the kinds, for the machine that this process runs on.
func Family() modules.Family {
	system := tool.Local()
	aptManager := apt.New(system)
	dnfManager := dnf.New(system)
	return modules.Family{
		Name: "host",
		Kinds: []modules.Kind{
			packages.Kind(system, aptManager, dnfManager),
			aptrepository.Kind(system, aptManager),
			dnfrepository.Kind(system, dnfManager),
			debconf.Kind(system),
			alternative.Kind(system),
			diversion.Kind(system),
			pip.Kind(system),
			npm.Kind(system),
			gem.Kind(system),
			composer.Kind(system),
			git.Kind(system),
			service.Kind(system, firewall.GuardMove),
			cron.Kind(system),
			schedule.Kind(system),
			accounts.User(system),
			accounts.Group(system),
			authorizedkey.Kind(system),
			knownhost.Kind(system),
			pki.Key(system),
			pki.Request(system),
			pki.Certificate(system),
			firewall.Kind(system),
			selinux.Mode(system),
			selinux.Boolean(system),
			selinux.Port(system),
			selinux.Permissive(system),
			hostname.Kind(system),
			timezone.Kind(system),
			locale.Kind(system),
			storage.Group(system),
			storage.Volume(system),
			storage.Filesystem(system),
			mount.Kind(system),
			swap.Kind(system),
			kernelmodule.Kind(system),
			kernelmodule.BeforeSysctl(sysctl.Kind(system)),
		},
	}
}
