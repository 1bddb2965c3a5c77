package host

import (
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/alternative"
	"github.com/trueup-dev/trueup/modules/host/debconf"
	"github.com/trueup-dev/trueup/modules/host/hostname"
	"github.com/trueup-dev/trueup/modules/host/kernelmodule"
	"github.com/trueup-dev/trueup/modules/host/locale"
	"github.com/trueup-dev/trueup/modules/host/mount"
	"github.com/trueup-dev/trueup/modules/host/swap"
	"github.com/trueup-dev/trueup/modules/host/sysctl"
	"github.com/trueup-dev/trueup/modules/host/timezone"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

func machineKinds(system *tool.System) []modules.Kind {
	return []modules.Kind{
		kernelmodule.BeforeSysctl(sysctl.Kind(system)),
		hostname.Kind(system),
		timezone.Kind(system),
		locale.Kind(system),
		mount.Kind(system),
		swap.Kind(system),
		kernelmodule.Kind(system),
		alternative.Kind(system),
		debconf.Kind(system),
	}
}
