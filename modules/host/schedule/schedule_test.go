package schedule_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/schedule"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func setUp(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	m.Write("/usr/sbin/cron", "")
	m.Mkdir("/etc/cron.d")
	return m, m.Driver(schedule.Kind(m.System))
}

func TestScheduleConformsUnderCron(t *testing.T) {
	m, d := setUp(t)
	testbed.Must(t, os.RemoveAll(m.System.Path("/run/systemd")))
	const entry = "/etc/cron.d/trueup-site"
	edit := func(from, to string) moduletest.Drift {
		return moduletest.Drift{
			Do:    func() { m.Write(entry, strings.Replace(m.Read(entry), from, to, 1)) },
			Paths: []string{m.System.Path(entry) + " content"},
		}
	}
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    `{name: site, paths: "oci://r.example/site:1", every: 24h, program: /bin/sh, env: {}, vars: {a: "1 %"}, prune: true}`,
		Absent:  "{name: site, state: absent}",
		Observe: m.Tree,
		Verify: func() error {
			_, command, _ := strings.Cut(m.Read(entry), " * * * ")
			return hosttest.Compare(command, "root /bin/sh apply oci://r.example/site:1 --quiet --scheduled=site --lock-wait=12h0m0s '--var=a=1 \\%' --prune\n")
		},
		Drifts: map[string]moduletest.Drift{
			"paths": edit("site:1", "site:2"), "every": edit("* * *", "* * 1"), "program": edit("/bin/sh", "/bin/ls"),
			"env": edit("\n", "\nA=b\n"), "vars": edit("a=1", "a=2"), "prune": edit(" --prune", ""),
		},
		Break:  m.Unreadable("/etc/cron.d"),
		Export: []string{"site"},
	})
}

func TestChecks(t *testing.T) {
	_, d := setUp(t)
	d.Checks([]hosttest.CheckCase{
		{Spec: "{name: a, paths: /srv}"},
		{Spec: "{name: a}", Field: "name"},
		{Spec: "{name: a.b, paths: /srv}", Field: "name"},
		{Spec: "{name: a, paths: /srv, every: 7m}", Field: "every"},
		{Spec: "{name: a, paths: /srv, every: 30s, backend: cron}", Field: "every"},
		{Spec: `{name: a, paths: /srv, vars: {a: "1\n2"}}`, Field: "vars"},
		{Spec: `{name: a, paths: /srv, env: {"A B": c}}`, Field: "env"},
	})
}

func TestAScheduleLeavesAnOlderProgram(t *testing.T) {
	m, d := setUp(t)
	testbed.Must(t, os.RemoveAll(m.System.Path("/run/systemd")))
	own := testbed.Sure(schedule.InvokedPath())
	release := func(program, version string) {
		m.Install(program, func(_ proc.Command, out io.Writer) error {
			_, err := fmt.Fprintln(out, "trueup", version, "(go, linux/amd64)")
			return err
		})
	}
	const spec = `{name: site, paths: "oci://r.example/site:1", env: {}`
	d.Converge(spec + ", program: /bin/sh}")
	release(own, "0.10.0+g1")
	for _, version := range []string{"0.10.0+g2", "0.11.0", "(devel)"} {
		release("/bin/sh", version)
		d.Plans(spec+"}", "none")
	}
	release("/bin/sh", "0.9.0")
	d.Converge(spec + "}")
	testbed.Equal(t, "the entry starts this program", strings.Contains(m.Read("/etc/cron.d/trueup-site"), own), true)
}
