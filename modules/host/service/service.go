// Package service holds the service kind, which manages a systemd unit of any type.
//
// A plan starts from what systemd says of a unit (systemd.go), corrects that by the unit's files as pending work
// would leave them (files.go), and then lists the calls of systemctl that an apply makes.
package service

import (
	"context"
	_ "embed"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// SSHGuard fails if sshd could not be reached once it has read its configuration. isRunning is set if its unit runs now.
type SSHGuard func(ctx context.Context, view *tool.View, isRunning bool) error

// Kind is the service kind. It asks guardSSH, which may be nil, before it has one of sshd's units start or reload.
func Kind(system *tool.System, guardSSH SSHGuard) modules.Kind {
	k := kind{system: system, guardSSH: guardSSH}
	return modules.Define(modules.Definition[spec, step]{
		Info: modules.Info{
			Name:    "service",
			Schema:  schemas.Of("service"),
			Aliases: []string{"systemd", "service.running"},
			Actions: []string{"restart", "reload"},
			Batches: true,
		},
		Check:   check,
		Plan:    k.plan,
		Apply:   k.apply,
		Foresee: k.foresee,
		Export:  k.export,
	})
}

type kind struct {
	system   *tool.System
	guardSSH SSHGuard
}

// keySpace starts the key of a unit.
const keySpace = tool.UnitSpace

type spec struct {
	Name     string            `json:"name"`
	User     string            `json:"user,omitempty"`
	Status   string            `json:"status,omitempty"`
	Enabled  *bool             `json:"enabled,omitzero"`
	Masked   *bool             `json:"masked,omitzero"`
	OnChange string            `json:"on_change,omitempty"`
	Validate []string          `json:"validate,omitempty"`
	Settle   *modules.Duration `json:"settle,omitzero"`
}

// The values of `status`.
const (
	statusRunning = "running"
	statusStopped = "stopped"
)

// needsUnit reports whether the spec asks for something that a missing or masked unit cannot be.
func (s *spec) needsUnit() bool {
	return s.Status == statusRunning || tool.IsTrue(s.Enabled)
}

// onlyReacts reports whether the resource is there only to be triggered.
func (s *spec) onlyReacts() bool {
	return s.Status == "" && s.Enabled == nil && s.Masked == nil
}

// step is the work on one unit.
type step struct {
	// DaemonReload is set if systemd must read its unit files again first.
	DaemonReload bool `json:"reload,omitzero"`
	// AwaitsGenerator is set if that is all, in the hope that a generator then makes the unit.
	AwaitsGenerator bool `json:"generates,omitzero"`
	// Calls are the arguments of each call of systemctl, less the unit.
	Calls [][]string `json:"calls,omitempty"`
	// Unit is what the calls act on: for an alias, the unit behind it.
	Unit string `json:"unit"`
	// Starts is set if the last call starts, restarts or reloads the unit.
	Starts bool `json:"starts,omitzero"`
	// MustStayUp is set if the unit must be running afterwards.
	MustStayUp bool `json:"stays,omitzero"`
	// SocketService is the running service of a socket that is to be opened. systemd opens it only while that is stopped.
	SocketService string `json:"serves,omitempty"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

func check(it *item) modules.Checked {
	s := &it.Spec
	name := unitName(s.Name)
	l := systemLayout()
	if s.User != "" {
		l = userLayout(s.User, accounts.UsualHome(s.User), "/run/user/"+s.User)
	}
	c := modules.Checked{Object: l.key(name), Barrier: modules.Host}
	if l.isUsers() {
		accounts.CheckName(&c, "user", s.User)
		c.Prefers = append(c.Prefers, "user:"+s.User)
	} else if slices.Contains(sshUnits, name) {
		c.Prefers = append(c.Prefers, tool.FirewallChecked)
	}
	switch {
	case !namePattern().MatchString(s.Name):
		c.Refuse("name", "%q is not the name of a unit", s.Name)
		return c
	case !isUnitName(name):
		c.Refuse("name", "the name is too long: systemd takes up to %d bytes, with the type and any instance", maxName)
		return c
	case isTemplate(name) && s.Status != "":
		c.Refuse("status", "%s is a template, which has no status; name an instance, as in %s", name, instanceOf(name, "main"))
	case tool.IsTrue(s.Masked) && s.needsUnit():
		c.Refuse("masked", "a masked unit can be neither started nor enabled")
	}
	c.Affects = l.usualExtent(name)
	l.preferUnitFiles(&c, name)
	checkValidate(&c, s.Validate)
	return c
}

var sshUnits = []string{"ssh.service", "sshd.service", "ssh.socket", "sshd.socket"}

// preferUnitFiles orders a unit after whatever may define it.
func (l *layout) preferUnitFiles(c *modules.Checked, name string) {
	for _, related := range withActivated(name) {
		for _, file := range slices.Concat(unitPaths(related, l.unitDirs), l.scriptPaths(related)) {
			c.Prefers = append(c.Prefers, fileplan.Key(file))
		}
		for _, folder := range dropInFolders(related) {
			c.Prefers = append(c.Prefers, fileplan.Key(l.adminDir+"/"+folder+"/"))
		}
	}
	// A template's mask is that of its instances too.
	template := templateOf(name)
	if template != "" {
		c.Prefers = append(c.Prefers, l.key(template))
	}
}

func checkValidate(c *modules.Checked, argv []string) {
	if len(argv) == 1 && strings.Contains(argv[0], " -") {
		c.Refuse("validate", "no shell reads this, so give each word as an item, as in [nginx, -t]")
	}
	if err := proc.CheckArguments(argv); err != nil {
		c.Refuse("validate", "%v", err)
	}
	if len(argv) > 0 && path.IsAbs(argv[0]) {
		c.Prefers = append(c.Prefers, fileplan.Key(argv[0]))
	}
}
