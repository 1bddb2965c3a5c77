package packages_test

import (
	"context"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// otherManager is a backend that takes any name, and has one package if it is on the system at all.
type otherManager struct {
	packages.Manager
	isOnSystem bool
}

func (otherManager) NameProblems(string) []string { return nil }

func (otherManager) Distributions() []string { return []string{"other"} }

func (otherManager) Abridge(version, _ string) string { return version }

func (otherManager) SourcePaths() []string { return nil }

func (otherManager) Automatic(context.Context, modules.Env) ([]string, error) { return nil, nil }

func (m otherManager) Installed(context.Context) (*packages.Inventory, error) {
	if !m.isOnSystem {
		return nil, &packages.NoManagerError{Programs: "other"}
	}
	return &packages.Inventory{Packages: map[string]packages.Package{"NetworkManager": {Version: "1"}}}, nil
}

func TestTheFirstManagerThatTheSystemHasIsChosen(t *testing.T) {
	m := hosttest.New(t)
	const spec = "{name: NetworkManager}"
	withOther := func() *hosttest.Driver {
		return m.Driver(packages.Kind(m.System, apt.New(m.System), otherManager{isOnSystem: true}))
	}
	withOther().Plans(spec, "none")

	m.InstallApt()
	withOther().PlanFails(spec, `"NetworkManager" is not the name of a package`)
	testbed.Equal(t, "the number of calls, none of which has that name", len(m.Calls()), 1)
}

func TestTheDistributionChoosesBetweenManagers(t *testing.T) {
	m := hosttest.New(t)
	m.InstallApt()
	m.Write("/etc/os-release", "ID=derived\r\nID_LIKE=\"unknown other\"\r\n")
	m.Driver(packages.Kind(m.System, apt.New(m.System), otherManager{isOnSystem: true})).Plans("{name: NetworkManager}", "none")
	testbed.Same(t, "the calls of apt", m.Calls())
}

func TestASystemWithoutAManagerIsAskedAgain(t *testing.T) {
	m := hosttest.New(t)
	const unsupported = ", and `package` supports no other package manager"
	m.Driver(packages.Kind(m.System, apt.New(m.System), otherManager{})).
		Plans("{name: dpkg}", "error: this system has no apt and dpkg, no other"+unsupported)

	d := m.Driver(packages.Kind(m.System, apt.New(m.System)))
	d.Plans("{name: dpkg}", "error: this system has no apt and dpkg"+unsupported)
	m.InstallApt()
	d.Plans("{name: dpkg}", "none")
}
