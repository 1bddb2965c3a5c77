// Package library is what the kinds for a language's packages share: how they note packages in a plan, and as whom they run.
// Kind makes the whole of one from a Manager.
package library

import (
	"cmp"
	"encoding/json/v2"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// AnyVersion is shown for a version that the package manager is still to choose.
const AnyVersion = "installed"

// Copy is one installed version of a package.
type Copy struct {
	Version string
	// Path is that of its metadata.
	Path string
	// IsForeign is set if it lies where this resource's package manager removes nothing.
	IsForeign bool
}

// Ledger adds the packages of one resource to its plan.
type Ledger struct {
	*tool.Outline
	// KeyOf gives the key of a package. Its effect holds the versions that are asked for.
	KeyOf func(name string) string
}

// Planned gives a package as pending work would leave it. live is what is installed now.
func (l Ledger) Planned(name string, live []Copy) []Copy {
	effect, isPending := l.Pending.Get(l.KeyOf(name))
	switch {
	case !isPending:
		return live
	case effect.Gone:
		return nil
	}
	var version string
	_ = json.Unmarshal(effect.Value, &version) // Install wrote it.
	return []Copy{{Version: version}}
}

// Install notes a package that comes. from is empty unless that replaces a version.
func (l Ledger) Install(name, from, to string) {
	l.Plan.Action = cmp.Or(l.Plan.Action, modules.Create)
	if from != "" {
		l.Plan.Action = modules.Update
	}
	to = cmp.Or(to, AnyVersion)
	change := modules.Added(name, to)
	if from != "" {
		change.From = &from
	}
	l.Plan.Changes = append(l.Plan.Changes, change)
	l.Leave(modules.Effect{Key: l.KeyOf(name), Value: modules.JSON(to)})
}

// Uninstall notes a package that goes.
func (l Ledger) Uninstall(name, version string) {
	l.Plan.Action = modules.Delete
	l.Show(name, cmp.Or(version, AnyVersion), "")
	l.Leave(modules.Effect{Key: l.KeyOf(name), Gone: true})
}

// NotRemovable is the failure of a removal of a foreign copy.
func NotRemovable(program, name string, found Copy) error {
	return modules.Fail("name", "%s is not %s's to remove here, since it lies in %s; use `package` for one of the distribution's", name, program, found.Path)
}

// Claim makes some packages the objects of a resource.
func Claim(c *modules.Checked, keyOf func(name string) string, names []string) {
	var keys []string
	for _, name := range names {
		if slices.Contains(keys, keyOf(name)) {
			c.Refuse("name", "%s is listed twice", name)
		}
		keys = append(keys, keyOf(name))
	}
	if keys != nil {
		c.Object = keys[0]
		c.Claims = keys[1:]
		c.Also = keys[1:]
	}
}
