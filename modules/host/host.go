// Package host is the family of kinds that take a bare Linux machine to a running service.
// It only lists them: each kind is in a package below this one, with its schema.
package host

import (
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// Family lists the kinds, for the machine that this process runs on.
func Family() modules.Family {
	system := tool.Local()
	return modules.Family{
		Name:  "host",
		Kinds: slices.Concat(softwareKinds(system), serviceKinds(system), accessKinds(system), machineKinds(system)),
	}
}
