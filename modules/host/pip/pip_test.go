package pip

import (
	"cmp"
	"io"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const site = "/opt/app/lib/python3.11/site-packages/"

// setUp gives a machine with Debian's Python, which can make the environment /opt/app.
func setUp(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	m.Write("/usr/bin/python3.11", "")
	m.Link("/usr/bin/python3", "/usr/bin/python3.11")
	m.Write("/usr/lib/python3.11/ensurepip/__init__.py", "")
	m.Write("/usr/lib/python3/dist-packages/Py_Yaml.egg-info/PKG-INFO", "Name: Py.Yaml\nVersion: 6.0\n")
	m.Install(systemPython, func(proc.Command, io.Writer) error {
		m.Write("/opt/app/pyvenv.cfg", "home = /usr/bin\nversion = 3.11.2\n")
		m.Mkdir(site + "pip-23.0.dist-info")
		return nil
	})
	m.Install("/opt/app/bin/python", func(command proc.Command, _ io.Writer) error {
		name, version, _ := strings.Cut(command.Argv[len(command.Argv)-1], "==")
		for _, old := range m.System.Glob(site + name + "-*") {
			m.Remove(old)
		}
		if command.Argv[4] == "install" {
			m.Write(site+name+"-"+cmp.Or(version, "9")+".dist-info/METADATA", name)
		}
		return nil
	})
	return m, m.Driver(Kind(m.System))
}

func TestPipConforms(t *testing.T) {
	m, d := setUp(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    "{name: Leaf, version: '1.0', virtualenv: /opt/app}",
		Absent:  "{name: leaf, virtualenv: /opt/app, state: absent}",
		Observe: m.Tree,
		Verify:  func() error { return hosttest.Compare(m.Read(site+"leaf-1.0.dist-info/METADATA"), "leaf") },
		Drifts:  map[string]moduletest.Drift{"version": m.Drift("/opt/app/bin/python -I -m pip install leaf", "leaf")},
		Break:   m.Unreadable("/opt/app/lib"),
		Export:  []string{"/opt/app"},
	})
}

func TestAPendingEnvironmentIsMadeOnce(t *testing.T) {
	m, d := setUp(t)
	d.After(d.Plans("{name: [a==1.*, b], virtualenv: /opt/app}", "create: a + 1.*; b + installed; virtualenv + /opt/app").Effects...)
	d.Plans("{name: [b, c], virtualenv: /opt/app}", "create: c + installed")
	testbed.Same(t, "the programs", m.Calls())
}

func TestTheSystemsPythonIsChangedOnlyWhereItAllows(t *testing.T) {
	m, d := setUp(t)
	d.Plans("{name: py.yaml==6}", "none")
	d.PlanFails("{name: py-yaml, state: absent}", "not pip's to remove")
	d.PlanFails("{name: a}", "python3-pip")
	m.Mkdir("/usr/lib/python3/dist-packages/pip-23.0.dist-info")
	m.Write("/usr/lib/python3.11/EXTERNALLY-MANAGED", "")
	d.PlanFails("{name: a}", "break_system_packages")
	d.Plans("{name: py-yaml==7, break_system_packages: true}", "update: py-yaml 6.0 -> 7")

	m.Write("/opt/app/pyvenv.cfg", "home = /usr/bin\ninclude-system-site-packages = true\nversion = 3.11.2\n")
	d.Plans("{name: py-yaml, virtualenv: /opt/app}", "none")
	m.Remove("/usr/lib/python3.11/ensurepip")
	d.PlanFails("{name: a, virtualenv: /opt/other}", "python3-venv")
}

func TestVersionsAreComparedAsPipDoes(t *testing.T) {
	for _, c := range []struct {
		want, have string
		met        bool
	}{
		{"==1.0", "1.0.0", true}, {"==v1.01", "1.1", true}, {"==1.0-RC.1", "1.0rc1", true}, {"==1.0-2", "1.0.post2", true},
		{"==1.0", "1.0+cpu", true}, {"==1.0.*", "1", true}, {"==1.*", "1.9rc1", true}, {">=1.9, <2", "1.10", true},
		{"~=1.4", "1.9", true}, {">1.0a1", "1.0b1", true}, {"<1.0a1", "1.0.dev3", true}, {"!=1.*", "2", true},
		{"==1.0", "1.0rc1", false}, {"==1.1.*", "1.10", false}, {"==1.0+gpu", "1.0+cpu", false}, {"==1.0", "1!1.0", false},
		{"==0", "odd", false}, {"~=1.4.2", "1.5", false}, {"<2", "2.0rc1", false}, {">2", "2.post1", false}, {"<=2", "2.0.1", false},
	} {
		testbed.Equal(t, c.want+" is met by "+c.have, testbed.Sure(parseRequirement("a"+c.want)).isMetBy(c.have), c.met)
	}
}

func TestARequirementsFileIsRead(t *testing.T) {
	m, d := setUp(t)
	const spec = "{requirements: /srv/needs.txt, virtualenv: /opt/app}"
	d.PlanFails(spec, "/srv/needs.txt does not exist")
	m.Write("/srv/needs.txt", "# why \\\r\nA_b==1.0 \\\r\n    --hash=sha256:00 \\\n    --hash=sha256:11\n    # via c\n\nc >= 2 # new\nc<3")
	d.Plans(spec, "create: a-b + 1.0; c + >=2,<3; virtualenv + /opt/app")
	m.Write("/srv/needs.txt", "a\n-e ./b\n")
	d.PlanFails(spec, "line 2")
}

func TestWhatCannotBeMeantIsRefused(t *testing.T) {
	_, d := setUp(t)
	d.Checks([]hosttest.CheckCase{
		{Spec: "{name: 'a[extra'}", Field: "name"},
		{Spec: "{name: 'a>=1.*'}", Field: "name"},
		{Spec: "{virtualenv: /a}", Field: "name"},
		{Spec: "{name: --upgrade}", Field: "name"},
		{Spec: "{name: a==latest}", Field: "name"},
		{Spec: "{name: [a_b, A.b]}", Field: "name"},
		{Spec: "{name: [a, b], version: '1'}", Field: "version"},
		{Spec: "{name: a, system_site_packages: true}", Field: "system_site_packages"},
		{Spec: "{name: a, find_links: wheels}", Field: "find_links"},
	})
}

func TestMarkersAndConstraintsChooseTheVersions(t *testing.T) {
	m, d := setUp(t)
	const spec = "{requirements: /srv/needs.txt, constraints: /srv/limits.txt, virtualenv: /opt/app}"
	m.Write("/srv/limits.txt", "c===2.0\nunused===1; platform_release == 'x'\n")
	m.Write("/srv/needs.txt", `a==1; python_version < "3.9"
a==2; python_full_version >= '3.9' and (os_name == 'nt' or 'linux' in sys_platform)
b; sys_platform == 'win32' or os_name != "posix"
c`)
	d.Plans(spec, "create: a + 2; c + 2.0; virtualenv + /opt/app")
	for marker, want := range map[string]string{"python_full_version < '3.11.4'": "exact version", "platform_release > '5'": "platform_release", "(os_name == 'nt'": "cannot be read"} {
		m.Write("/srv/needs.txt", "a; "+marker)
		d.PlanFails(spec, want)
	}
}

func TestAnExtraIsThereIfItsPackagesAre(t *testing.T) {
	m, d := setUp(t)
	d.Converge("{name: a, virtualenv: /opt/app}")
	m.Write(site+"a-9.dist-info/METADATA", "Requires-Dist: b (>=2) ; extra == 'Fast_IO'\nRequires-Dist: a[fast-io,all]; extra == 'all'\n"+
		"Requires-Dist: c; python_version < '3' and extra == 'all'\n\nRequires-Dist: prose; extra == 'all'\n")
	m.Write(site+"b-1.dist-info/METADATA", "")
	m.Write(site+"e-1.egg-info/requires.txt", "base\n\n[old:python_version<'3']\nc\n\n[new]\nc\n")
	d.Plans("{name: ['a[all]', 'e[old, new]'], virtualenv: /opt/app}", "update: a[all] + installed; e[new] + installed")
	d.Converge("{name: b==2, virtualenv: /opt/app}")
	d.Plans("{name: 'a[all]', virtualenv: /opt/app}", "none")
}
