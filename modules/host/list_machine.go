package host

import (
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/sysctl"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

func machineKinds(system *tool.System) []modules.Kind {
	return []modules.Kind{
		sysctl.Kind(system),
	}
}
