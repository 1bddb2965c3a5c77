package main

import (
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/command"
	"github.com/trueup-dev/trueup/modules/files"
	"github.com/trueup-dev/trueup/modules/host"
	"github.com/trueup-dev/trueup/modules/lxd"
)

// builtin is the one list of the kinds that the program has.
func builtin() *modules.Registry {
	return modules.NewRegistry(
		files.Family(),
		command.Family(),
		host.Family(),
		lxd.Family(),
	)
}
