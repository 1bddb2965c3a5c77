package host

import (
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/authorizedkey"
	"github.com/trueup-dev/trueup/modules/host/firewall"
	"github.com/trueup-dev/trueup/modules/host/knownhost"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

func accessKinds(system *tool.System) []modules.Kind {
	return []modules.Kind{
		accounts.User(system),
		accounts.Group(system),
		authorizedkey.Kind(system),
		knownhost.Kind(system),
		firewall.Kind(system),
	}
}
