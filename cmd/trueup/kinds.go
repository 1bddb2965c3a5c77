package main

import (
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/command"
	"github.com/trueup-dev/trueup/modules/database/mysql"
	"github.com/trueup-dev/trueup/modules/database/postgresql"
	"github.com/trueup-dev/trueup/modules/files"
	"github.com/trueup-dev/trueup/modules/host"
	"github.com/trueup-dev/trueup/modules/kubernetes"
	"github.com/trueup-dev/trueup/modules/lib/registry"
	"github.com/trueup-dev/trueup/modules/lxd"
	"github.com/trueup-dev/trueup/modules/oci"
	"github.com/trueup-dev/trueup/modules/openshift"
	"github.com/trueup-dev/trueup/modules/terraform"
)

// builtin is the one list of the kinds that the program has.
func builtin() *modules.Registry {
	return modules.NewRegistry(
		files.Family(),
		command.Family(),
		host.Family(),
		postgresql.Family(),
		mysql.Family(),
		lxd.Family(),
		oci.Family(&registry.Pool{}),
		kubernetes.Family(),
		openshift.Family(),
		terraform.Family(),
	)
}
