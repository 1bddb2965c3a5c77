package selinux_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/selinux"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const (
	config  = "/etc/selinux/config"
	enforce = "/sys/fs/selinux/enforce"
	boolean = "/sys/fs/selinux/booleans/proxy"
	store   = "/var/lib/selinux/targeted/active/"
)

// newMachine is permissive. Its store keeps only the last port and the last boolean that were set.
func newMachine(t *testing.T) *hosttest.Machine {
	m := hosttest.New(t)
	m.Write(config, "# SELINUX= is the mode.\nSELINUX=permissive\nSELINUXTYPE=targeted\n")
	m.Write(enforce, "0")
	m.Write(boolean, "0 0")
	m.Write("/usr/sbin/semanage", "")
	m.Mkdir("/etc/selinux/targeted/policy")
	m.Mkdir(store + "modules/400")
	m.Install("setsebool", func(c proc.Command, _ io.Writer) error {
		assignment := strings.NewReplacer("=on", "=1", "=off", "=0").Replace(c.Argv[len(c.Argv)-1])
		if c.Argv[1] == "-P" {
			m.Write(store+"booleans.local", "# Generated.\n\n"+assignment+"\n")
		}
		m.Write(boolean, assignment[len(assignment)-1:])
		return nil
	})
	m.Install("semanage", func(c proc.Command, stdout io.Writer) error {
		for line := range strings.Lines(string(c.Stdin)) {
			words := strings.Fields(line)
			switch words[0] + " " + words[1] {
			case "port -a", "port -m":
				m.Write(store+"ports.local", fmt.Sprintf("portcon %s %s system_u:object_r:%s:s0\n", words[5], strings.Replace(words[6], "-", " - ", 1), words[3]))
			case "port -d":
				m.Remove(store + "ports.local")
			case "permissive -a":
				m.Mkdir(store + "modules/400/permissive_" + words[2])
			case "permissive -d":
				m.Remove(store + "modules/400/permissive_" + words[2])
			}
		}
		_, err := io.WriteString(stdout, "http_port_t    tcp      80, 443\n")
		return err
	})
	return m
}

func TestModeConforms(t *testing.T) {
	m := newMachine(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  m.Driver(selinux.Mode(m.System)).Driver,
		Spec:    "{mode: enforcing}",
		Observe: m.Tree,
		Verify: func() error {
			return hosttest.Compare(m.Read(enforce)+m.Read(config), "1# SELINUX= is the mode.\nSELINUX=enforcing\nSELINUXTYPE=targeted\n")
		},
		Drifts: map[string]moduletest.Drift{"mode": {Do: func() { m.Write(enforce, "0") }}},
		Break:  m.Unreadable(config),
		Export: []string{},
	})
}

func TestBooleanConforms(t *testing.T) {
	m := newMachine(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  m.Driver(selinux.Boolean(m.System)).Driver,
		Spec:    "{name: proxy, value: true, persistent: true}",
		Observe: m.Tree,
		Verify:  func() error { return hosttest.Compare(m.Read(boolean), "1") },
		Drifts: map[string]moduletest.Drift{
			"value":      m.Drift("setsebool proxy=off"),
			"persistent": {Do: func() { m.Remove(store + "booleans.local") }, Paths: []string{"at boot"}},
		},
		Break:  m.Unreadable(store + "booleans.local"),
		Export: []string{"proxy"},
	})
}

func TestPortConforms(t *testing.T) {
	m := newMachine(t)
	d := m.Driver(selinux.Port(m.System))
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    "{port: 90-99, protocol: udp, type: a_t}",
		Absent:  "{port: 90-99, protocol: udp, state: absent}",
		Observe: m.Tree,
		Verify: func() error {
			return hosttest.Compare(m.Read(store+"ports.local"), "portcon udp 90 - 99 system_u:object_r:a_t:s0\n")
		},
		Drifts: map[string]moduletest.Drift{"type": {Do: func() { d.Converge("{port: 90-99, protocol: udp, type: b_t}") }}},
		Break:  m.Unreadable(store + "ports.local"),
		Export: []string{"90-99/udp"},
	})
	d.Plans("{port: 443, type: http_port_t}", "none")
	d.Plans("{port: 443, type: ssh_port_t}", "create: type http_port_t -> ssh_port_t")
	d.Checks([]hosttest.CheckCase{{Spec: "{port: '80,81', type: a_t}", Field: "port"}, {Spec: "{port: 80}", Field: "type"}})
}

func TestPermissiveConforms(t *testing.T) {
	m := newMachine(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  m.Driver(selinux.Permissive(m.System)).Driver,
		Spec:    "{domain: a_t}",
		Absent:  "{domain: a_t, state: absent}",
		Observe: m.Tree,
		Verify: func() error {
			return hosttest.Compare(fmt.Sprint(m.Exists(store+"modules/400/permissive_a_t")), "true")
		},
		Break:  m.Unreadable(store + "modules"),
		Export: []string{},
	})
}

func TestTurningItOffAndOnTakesReboots(t *testing.T) {
	m := newMachine(t)
	d := m.Driver(selinux.Mode(m.System))
	m.Write(enforce, "1")
	plan := d.Applies("{mode: disabled}", "update: at boot permissive -> disabled; mode enforcing -> permissive")
	testbed.Equal(t, "a reboot is required", string(plan.Outputs["reboot_required"]), "true")
	m.Remove("/sys")
	testbed.Equal(t, "a reboot is required", string(d.Plans("{mode: disabled}", "none").Outputs["reboot_required"]), "false")
	m.Driver(selinux.Port(m.System)).Plans("{port: 81, type: a_t}", "none")

	d.PlanFails("{mode: enforcing, policy: mls}", "/etc/selinux/mls does not exist")
	d.Applies("{mode: enforcing}", "update: labels + all files, at the next boot; at boot disabled -> enforcing")
	m.Write(enforce, "0")
	d.Plans("{mode: enforcing}", "none")
	m.Remove("/.autorelabel")
	d.Plans("{mode: enforcing}", "update: mode permissive -> enforcing")
}
