package cron_test

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/cron"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const file = "/etc/cron.d/backup"

func setUp(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	m.Write("/usr/sbin/cron", "")
	m.Mkdir("/etc/cron.d")
	return m, m.Driver(cron.Kind(m.System))
}

func TestCronConforms(t *testing.T) {
	m, d := setUp(t)
	m.Run("useradd app")
	const want = "# Managed by trueup.\nMAILTO=ops\n30 2 * * * app backup\n"
	edit := func(from, to string) moduletest.Drift {
		return moduletest.Drift{
			Do:    func() { m.Write(file, strings.Replace(want, from, to, 1)) },
			Paths: []string{"content"},
		}
	}
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    "{name: backup, schedule: 30 2 * * *, command: backup, user: app, env: {MAILTO: ops}}",
		Absent:  "{name: backup, state: absent}",
		Observe: m.Tree,
		Verify:  func() error { return hosttest.Compare(m.Read(file), want) },
		Drifts: map[string]moduletest.Drift{
			"schedule": edit("30 2", "0 3"),
			"command":  edit("app backup", "app restore"),
			"user":     edit("app", "root"),
			"env":      edit("MAILTO=ops\n", ""),
		},
		Break:  m.Unreadable("/etc/cron.d"),
		Export: []string{"backup"},
	})
}

func TestTheShellGetsWhatWasDeclared(t *testing.T) {
	m, d := setUp(t)
	d.Converge(`{name: backup, schedule: "@daily", command: 'date +%F \\ \n', env: {A: "", B: ' x', C: '"y'}}`)
	testbed.Equal(t, "the file", m.Read(file), `# Managed by trueup.
A=""
B=" x"
C='"y'
@daily root date +\%F \\\ \n
`)
	d.Applies(`{name: backup, schedule: "@daily", command: [echo, "a b"]}`, "update: content")
	testbed.Equal(t, "the file", m.Read(file), "# Managed by trueup.\n@daily root echo 'a b'\n")
}

func TestAConcealedJobIsTheSameJob(t *testing.T) {
	m, d := setUp(t)
	m.Write(file, "TRUEUP_COMMAND=:; backup\n@daily root eval \"$TRUEUP_COMMAND\" # backup\n")
	d.Plans("{name: backup, schedule: '@daily', command: backup}", "none")
	d.Plans("{name: backup, schedule: '@daily', command: restore}", "update: content")
}

func TestAFileIsRewrittenOnlyIfCronWouldReadItOtherwise(t *testing.T) {
	m, d := setUp(t)
	const spec = "{name: backup, schedule: 0 1 * * *, command: backup, env: {A: b}}"
	m.Write(file, "# By hand.\nA = 'b'\n\n0  1 * * *\troot backup\n")
	d.Plans(spec, "none")

	m.Chmod(file, 0o666)
	d.Applies(spec, "update: mode 0666 -> 0644")

	for _, text := range []string{
		"A=b\n0 1 * * * root backup",
		"A=b\n0 1 * * * root backup\r\n",
		"A=b\n0 1 * * * root backup%input\n",
		"0 1 * * * root backup\nA=b\n",
	} {
		m.Write(file, text)
		d.Applies(spec, "update: content")
	}
}

func TestAJobNeedsItsUserAndADaemon(t *testing.T) {
	m, d := setUp(t)
	const spec = "{name: backup, schedule: '@daily', command: backup, user: app}"
	testbed.Equal(t, "what is missing", d.PlanFails(spec, `user "app" does not exist`).Missing, "user:app")

	d.After(modules.Effect{Key: "user:app"})
	testbed.Equal(t, "the action once the user is planned", d.Plan(spec).Action, modules.Create)

	m.Remove("/usr/sbin/cron")
	testbed.Equal(t, "what is missing", d.PlanFails(spec, "the cron daemon").Missing, "package:cron")
}

func TestAFolderIsNotRemoved(t *testing.T) {
	m, d := setUp(t)
	m.Mkdir(file)
	d.Plans("{name: backup, state: absent}", "error: /etc/cron.d/backup is a directory, not a job")
}

func TestExportNotesWhatIsNotOneJob(t *testing.T) {
	m, d := setUp(t)
	m.Write(file, "@daily root backup\n")
	m.Write("/etc/cron.d/ignored.bak", "@daily root backup\n")
	m.Write("/etc/cron.d/two", "@daily root a\n@weekly root b\n")
	const note = "/etc/cron.d/two is not one plain job; export it as a `file`"
	testbed.Same(t, "all", d.Exports(), `{"name":"backup","schedule":"@daily","command":"backup","user":"root"}`, note)
	testbed.Same(t, "the one by name", d.Exports("two"), "error: "+note)
}
