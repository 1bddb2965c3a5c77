package host

import (
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/cron"
	"github.com/trueup-dev/trueup/modules/host/schedule"
	"github.com/trueup-dev/trueup/modules/host/service"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

func serviceKinds(system *tool.System) []modules.Kind {
	return []modules.Kind{
		service.Kind(system),
		cron.Kind(system),
		schedule.Kind(system),
	}
}
