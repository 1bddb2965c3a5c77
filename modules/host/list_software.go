package host

import (
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/aptrepository"
	"github.com/trueup-dev/trueup/modules/host/dnfrepository"
	"github.com/trueup-dev/trueup/modules/host/git"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/host/packages/dnf"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

func softwareKinds(system *tool.System) []modules.Kind {
	aptManager := apt.New(system)
	dnfManager := dnf.New(system)
	return []modules.Kind{
		packages.Kind(system, aptManager, dnfManager),
		aptrepository.Kind(system, aptManager),
		dnfrepository.Kind(system, dnfManager),
		git.Kind(system),
	}
}
