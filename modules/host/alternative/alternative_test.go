package alternative_test

import (
	"cmp"
	"io"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/alternative"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const record = "/var/lib/dpkg/alternatives/editor"

// setUp gives a machine whose update-alternatives keeps one group, with one choice.
func setUp(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	m.Mkdir("/var/lib/dpkg/alternatives")
	m.Write("/usr/bin/vi", "vi")
	m.Write("/usr/bin/ed", "ed")
	m.Install("update-alternatives", func(command proc.Command, _ io.Writer) error {
		args := command.Argv[1:]
		mode, rest, _ := strings.Cut(m.Read(record), "\n")
		switch args[0] {
		case "--set":
			m.Write(record, "manual\n"+rest)
		case "--auto":
			m.Write(record, "auto\n"+rest)
		default:
			for _, path := range []string{record, "/usr/bin/editor", "/etc/alternatives/editor"} {
				m.Remove(path)
			}
		}
		if args[0] == "--install" {
			m.Write(record, cmp.Or(mode, "auto")+"\n"+args[1]+"\n\n"+args[3]+"\n"+args[4]+"\n\n")
			m.Link(args[1], "/etc/alternatives/editor")
			m.Link("/etc/alternatives/editor", args[3])
		}
		return nil
	})
	return m, m.Driver(alternative.Kind(m.System))
}

func TestAlternativeConforms(t *testing.T) {
	m, d := setUp(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    "{name: editor, path: /usr/bin/vi, link: /usr/bin/editor, priority: 9}",
		Absent:  "{name: editor, path: /usr/bin/vi, state: absent}",
		Observe: m.Tree,
		Verify:  func() error { return hosttest.Compare(m.Read("/usr/bin/editor"), "vi") },
		Drifts: map[string]moduletest.Drift{
			"path":     m.Drift("update-alternatives --auto editor", "mode"),
			"link":     {Do: func() { m.Remove("/usr/bin/editor") }, Paths: []string{"/usr/bin/editor"}},
			"priority": m.Drift("update-alternatives --install /usr/bin/editor editor /usr/bin/vi 1"),
		},
		Break:  m.Unreadable(record),
		Export: []string{},
	})
}

func TestRedHatKeepsFamiliesServicesAndFollowers(t *testing.T) {
	m, d := setUp(t)
	m.Remove("/var/lib/dpkg")
	m.Write("/var/lib/alternatives/editor", "auto\n/usr/bin/editor\nview\n/usr/bin/view\n\n/usr/bin/ed\n5\n\n/usr/bin/vi\n@vim@1 vid\n/usr/bin/vi\n")
	m.Link("/usr/bin/editor", "/etc/alternatives/editor")
	m.Link("/etc/alternatives/editor", "/usr/bin/ed")
	m.Install("alternatives", func(proc.Command, io.Writer) error { return nil })
	d.Plans("{name: editor, state: auto}", "none")
	d.PlanFails("{name: editor, path: /usr/bin/ed, link: /bin/other}", "cannot change")
	const spec = "{name: editor, path: /usr/bin/vi, priority: 9, state: auto}"
	d.Apply(spec, d.Plans(spec, "update: priority 1 -> 9; selected /usr/bin/ed -> /usr/bin/vi"))
	testbed.Same(t, "the programs", m.Calls(),
		"alternatives --install /usr/bin/editor editor /usr/bin/vi 9 --slave /usr/bin/view view /usr/bin/vi --family vim --initscript vid",
		"alternatives --auto editor")
}

func TestWhatCannotBeMeantIsRefused(t *testing.T) {
	m, d := setUp(t)
	d.Checks([]hosttest.CheckCase{
		{Spec: "{name: c++, state: auto}"},
		{Spec: "{name: editor}", Field: "name"},
		{Spec: "{name: --all, path: /a}", Field: "name"},
		{Spec: "{name: editor, path: vi}", Field: "path"},
		{Spec: "{name: editor, path: /a, followers: [{name: b, link: /b, path: /b}]}", Field: "followers"},
	})
	d.PlanFails("{name: editor, path: /usr/bin/vi}", "give `path` and `link`")
	d.PlanFails("{name: editor, path: /usr/bin/nano, link: /usr/bin/editor}", "/usr/bin/nano does not exist")
	d.PlanFails("{name: editor, path: /usr/bin/vi, link: /usr/bin/ed}", "/usr/bin/ed is a file")
	m.Write(record, "auto\n/usr/bin/editor\n\n/usr/bin/vi\n")
	d.PlanFails("{name: editor, state: auto}", "is damaged")
}
