package diversion_test

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/diversion"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const list = "/var/lib/dpkg/diversions"

// setUp gives a machine whose dpkg-divert makes only local diversions.
func setUp(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	m.Write(list, "/bin/sh\n/bin/sh.distrib\ndash\n")
	m.Write("/etc/a", "stock")
	m.Install("dpkg-divert", func(command proc.Command, _ io.Writer) error {
		rename, to, action, from := command.Argv[2], command.Argv[4], command.Argv[5], command.Argv[6]
		entry := from + "\n" + to + "\n:\n"
		if action == "--add" {
			m.Write(list, m.Read(list)+entry)
		} else {
			m.Write(list, strings.Replace(m.Read(list), entry, "", 1))
			from, to = to, from
		}
		if rename == "--rename" {
			return os.Rename(m.Path(from), m.Path(to))
		}
		return nil
	})
	return m, m.Driver(diversion.Kind(m.System))
}

func TestDiversionConforms(t *testing.T) {
	m, d := setUp(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    "{path: /etc/a}",
		Absent:  "{path: /etc/a, state: absent}",
		Observe: m.Tree,
		Verify:  func() error { return hosttest.Compare(m.Read("/etc/a.distrib"), "stock") },
		Drifts: map[string]moduletest.Drift{
			"path": m.Drift("dpkg-divert --local --rename --divert /etc/a.distrib --remove /etc/a", "to", "package", "file"),
		},
		Break:  m.Unreadable(list),
		Export: []string{},
	})
}

func TestOnlyForceDeletesWhatIsInTheWay(t *testing.T) {
	m, d := setUp(t)
	d.Converge("{path: /etc/a}")
	m.Write("/etc/a", "mine")
	d.PlanFails("{path: /etc/a, state: absent}", "in the way", "force: true")
	d.Applies("{path: /etc/a, state: absent, force: true}", "delete: to - /etc/a.distrib; package - LOCAL; deleted - /etc/a; file /etc/a.distrib -> /etc/a")
	testbed.Equal(t, "the file", m.Read("/etc/a"), "stock")
}

func TestTheFileIsNotMovedBackToAPathThatIsDeclaredAbsent(t *testing.T) {
	m, d := setUp(t)
	d.Converge("{path: /etc/a}")
	const absent = "{path: /etc/a, state: absent, force: true}"
	d.Declared = []modules.Declaration{{Key: modules.PathKey(m.Path("/etc/a")), Absent: true, Whole: true}}
	d.PlanFails(absent, "/etc/a is also declared absent")
	d.Declared[0].Whole = false
	d.Applies(absent, "delete: to - /etc/a.distrib; package - LOCAL; file /etc/a.distrib -> /etc/a")
}

func TestPendingDiversionsAreSeen(t *testing.T) {
	_, d := setUp(t)
	d.After(d.Plan("{path: /etc/a}").Effects...)
	d.Plans("{path: /etc/a}", "none")
	d.PlanFails("{path: /etc/b, to: /etc/a.distrib}", "clashes with the diversion of /etc/a")
	d.Plans("{path: /etc/a, to: /etc/c}", "update: to /etc/a.distrib -> /etc/c; file /etc/a.distrib -> /etc/c")
}

func TestWhatCannotBeDoneIsRefused(t *testing.T) {
	m, d := setUp(t)
	d.Checks([]hosttest.CheckCase{{Spec: "{path: /a, to: /a}", Field: "to"}, {Spec: "{path: /a, package: --local}", Field: "package"}})
	d.PlanFails("{path: /etc}", "is a directory")
	d.PlanFails("{path: /etc/a, to: /nowhere/a}", "/nowhere does not exist")
	d.PlanFails("{path: /bin/sh, state: absent}", "belongs to the package dash")
	m.Write("/etc/a.distrib", "other")
	d.PlanFails("{path: /etc/a}", "which exists")
	d.Plans("{path: /etc/a, rename: false}", "create: to + /etc/a.distrib; package + LOCAL")
	m.Write("/var/lib/dpkg/info/own:amd64.list", "/etc\n/etc/a\n")
	d.Plans("{path: /etc/a, package: own}", "create: to + /etc/a.distrib; package + own")
	m.Write(list, "/a\n")
	d.PlanFails("{path: /etc/a}", "is damaged")
}
