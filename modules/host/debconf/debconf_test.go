package debconf_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/debconf"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const (
	answers   = "/var/cache/debconf/config.dat"
	passwords = "/var/cache/debconf/passwords.dat"
	password  = "{package: db, question: db/password, type: password, value: hunter2}"
)

// setUp gives a machine whose debconf keeps the first question that it was last given.
func setUp(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	m.Write(answers, "")
	m.Write("/usr/bin/debconf-set-selections", "")
	m.Install("debconf-set-selections", func(command proc.Command, _ io.Writer) error {
		line, _, _ := strings.Cut(string(command.Stdin), "\n")
		words := strings.SplitN(line, " ", 4)
		file := answers
		if words[2] == "password" {
			file = passwords
		}
		m.Write(file, fmt.Sprintf("Name: %s\nTemplate: %[1]s\nValue: %s\nOwners: %s\nFlags: seen\n\n", words[1], words[3], words[0]))
		m.Write("/var/cache/debconf/templates.dat", "Name: "+words[1]+"\nType: "+words[2]+"\n\n")
		return nil
	})
	m.Install("debconf-communicate", func(proc.Command, io.Writer) error {
		m.Write(answers, "")
		return nil
	})
	return m, m.Driver(debconf.Kind(m.System))
}

func TestDebconfConforms(t *testing.T) {
	m, d := setUp(t)
	const stored = "Name: db/parts\nTemplate: db/parts\nValue: a, b c\nOwners: db\nFlags: seen\n\n"
	edit := func(from, to string) moduletest.Drift {
		return moduletest.Drift{Do: func() { m.Write(answers, strings.Replace(stored, from, to, 1)) }}
	}
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    "{package: db, question: db/parts, type: multiselect, value: [a, b c], seen: true}",
		Absent:  "{package: db, question: db/parts, state: absent}",
		Observe: m.Tree,
		Verify:  func() error { return hosttest.Compare(m.Read(answers), stored) },
		Drifts: map[string]moduletest.Drift{
			"value":   edit("a, ", ""),
			"seen":    edit("Flags: seen\n", ""),
			"package": edit("Owners: db", "Owners: other"),
		},
		Inert:  []string{"type"},
		Break:  m.Unreadable(answers),
		Export: []string{"db"},
	})
	d.Plans("{package: db, question: db/parts, type: multiselect, value: 'b c,a'}", "none")
}

func TestAWipedPasswordIsNotPutBack(t *testing.T) {
	m, d := setUp(t)
	testbed.Equal(t, "the change is private", d.Converge(password).Changes[0].Private, true)
	testbed.Same(t, "the programs", m.Calls(), "debconf-set-selections")
	m.Write(passwords, "Name: db/password\nValue: \nOwners: db\n")
	m.Write("/var/lib/dpkg/status", "Package: db\nStatus: install ok half-configured\n")
	d.Plans(password, "update: value  -> hunter2; seen false -> true")
	m.Write("/var/lib/dpkg/status", "Package: db\nStatus: install ok installed\n")
	d.Plans(password, "none")
	d.Plans(strings.Replace(password, "}", ", once: false}", 1), "update: value  -> hunter2; seen false -> true")
}

func TestASecretNeverGoesWhereAllCanReadIt(t *testing.T) {
	m, d := setUp(t)
	d.Converge(password)
	d.PlanFails("{package: db, question: db/password, type: string, value: x}", "declare `type: password`")
	m.Write(answers, "Name: db/password\nOwners: db\n")
	d.PlanFails(password, "everyone could read")
	d.Adjust = func(resource *modules.Resource) { resource.Secret = true }
	d.PlanFails("{package: db, question: db/key, type: string, value: x}", "would write a secret")
}

func TestWhatDebconfWouldMisreadIsRefused(t *testing.T) {
	_, d := setUp(t)
	const start = "{package: db, question: db/a, "
	d.Checks([]hosttest.CheckCase{
		{Spec: start + "type: string, value: ''}"},
		{Spec: start + "type: multiselect, value: []}"},
		{Spec: start + "type: string}", Field: "question"},
		{Spec: start + `type: string, value: "a\nb"}`, Field: "value"},
		{Spec: start + `type: string, value: 'a\nb'}`, Field: "value"},
		{Spec: start + `type: string, value: 'a\'}`, Field: "value"},
		{Spec: start + "type: boolean, value: maybe}", Field: "value"},
		{Spec: "{package: -db, question: a, state: absent}", Field: "package"},
		{Spec: "{package: db, question: a b, state: absent}", Field: "question"},
	})
}
