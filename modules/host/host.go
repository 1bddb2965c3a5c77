// Package host is the family of kinds that take a bare Debian or Ubuntu machine to a running service.
package host

import (
	_ "embed"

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
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Family lists the kinds.
func Family() modules.Family {
	manager := &apt.Manager{}
	return modules.Family{Name: "host", Kinds: []modules.Kind{
		packages.Kind(schemas.Of("package"), manager),
		aptrepository.Kind(schemas.Of("apt_repository"), manager),
		service.Kind(schemas.Of("service")),
		accounts.User(schemas.Of("user")),
		accounts.Group(schemas.Of("group")),
		authorizedkey.Kind(schemas.Of("authorized_key")),
		cron.Kind(schemas.Of("cron")),
		sysctl.Kind(schemas.Of("sysctl")),
		git.Kind(schemas.Of("git")),
	}}
}
