package hostname_test

import (
	"io"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/hostname"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const live = "/proc/sys/kernel/hostname"

func setUp(t *testing.T, hosts string) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	m.Write(live, "old\n")
	m.Write("/etc/hostname", "# the name\nold")
	m.Write("/etc/hosts", hosts)
	m.Install("hostname", func(command proc.Command, _ io.Writer) error {
		m.Write(live, command.Argv[1]+"\n")
		return nil
	})
	return m, m.Driver(hostname.Kind(m.System))
}

func TestHostnameConforms(t *testing.T) {
	m, d := setUp(t, "127.0.1.1 old\n")
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    "{name: new}",
		Observe: m.Tree,
		Verify: func() error {
			return hosttest.Compare(m.Read(live)+m.Read("/etc/hosts")+m.Read("/etc/hostname"), "new\n127.0.1.1 new\n# the name\nnew")
		},
		Drifts: map[string]moduletest.Drift{"name": m.Drift("hostname other")},
		Break:  m.Unreadable("/etc/hosts"),
		Export: []string{},
	})
}

func TestHostsListsTheName(t *testing.T) {
	for _, c := range []struct{ name, before, after string }{
		{"new", "127.0.0.1 localhost", "127.0.0.1 localhost\n127.0.1.1\tnew\n"},
		{"new", "\uFEFF 127.0.1.1\t old.lan old mail  # me\r\n::1 six\r\n", "\uFEFF 127.0.1.1\t new.lan new mail  # me\r\n::1 six\r\n"},
		{"new.org", "127.0.1.1 old.lan OLD\n", "127.0.1.1 new.org new\n"},
		{"new", "192.0.2.1 NEW\n127.0.1.1 old\n", "192.0.2.1 NEW\n127.0.1.1 old\n"},
		{"new", "# 127.0.1.1 new\n127.0.1.1 other\n", "# 127.0.1.1 new\n127.0.1.1 new other\n"},
	} {
		m, d := setUp(t, c.before)
		d.Converge("{name: " + c.name + "}")
		testbed.Equal(t, "/etc/hosts", m.Read("/etc/hosts"), c.after)
	}
}

func TestHostsIsLeftToAnotherResolver(t *testing.T) {
	m, d := setUp(t, "")
	d.Applies("{name: one, hosts: false}", "update: name old -> one; at boot old -> one")
	testbed.Same(t, "the export", d.Exports(), `{"name":"one","hosts":false}`)
	m.Write("/etc/nsswitch.conf", "hosts: files dns myhostname\n")
	m.Install("hostname", nil)
	d.Applies("{name: two}", "update: name one -> two; at boot one -> two")
}

func TestWhatIsNoNameIsRefused(t *testing.T) {
	_, d := setUp(t, "")
	d.Checks([]hosttest.CheckCase{
		{Spec: "{name: Web-1.example.com}"},
		{Spec: "{name: -F}", Field: "name"},
		{Spec: "{name: a_b}", Field: "name"},
		{Spec: `{name: "a\n"}`, Field: "name"},
	})
}
