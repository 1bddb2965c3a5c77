package sysctl_test

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/sysctl"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const (
	swappiness     = "/proc/sys/vm/swappiness"
	swappinessFile = "/etc/sysctl.d/99-trueup-vm.swappiness.conf"
)

// setUp gives a machine whose parameters are plain files. How the kernel parses and couples them is left to the real tests.
func setUp(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	m.Mkdir("/etc/sysctl.d")
	m.Write(swappiness, "60\n")
	return m, m.Driver(sysctl.Kind(m.System))
}

func TestSysctlConforms(t *testing.T) {
	m, d := setUp(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    "{name: vm.swappiness, value: 10, persistent: true}",
		Absent:  "{name: vm.swappiness, state: absent}",
		Observe: m.Tree,
		Verify: func() error {
			return hosttest.Compare(m.Read(swappiness)+m.Read(swappinessFile), "10\n# Managed by trueup.\nvm.swappiness = 10\n")
		},
		Drifts: map[string]moduletest.Drift{
			"value":      {Do: func() { m.Write(swappiness, "30\n") }},
			"persistent": {Do: func() { m.Remove(swappinessFile) }, Paths: []string{"at boot"}},
		},
		Break:  m.Unreadable("/etc/sysctl.d"),
		Export: []string{"vm/swappiness"},
	})
}

func TestAFileIsWrittenOnlyIfBootNeedsIt(t *testing.T) {
	m, d := setUp(t)
	m.Write("/usr/lib/sysctl.d/50-vendor.conf", "-vm/swappiness = 0x0a\n")
	d.Applies("{name: vm.swappiness, value: 10}", "update: value 60 -> 10")
	d.Applies("{name: vm.swappiness, value: 20, persistent: false}", "update: value 10 -> 20")
	testbed.Equal(t, "it has a file", m.Exists(swappinessFile), false)
	testbed.Same(t, "the export", d.Exports("vm.swappiness"), `{"name":"vm.swappiness","value":"20","persistent":false}`)

	d.Applies("{name: vm.swappiness, value: 20}", "create: at boot 0x0a -> 20")
	d.Applies("{name: vm.swappiness, value: 30}", "update: value 20 -> 30; at boot 20 -> 30")
	testbed.Same(t, "the export of all", d.Exports(), `{"name":"vm.swappiness","value":"30"}`)

	m.Write("/etc/sysctl.d/zz.conf", "vm.swappiness = 5\n")
	d.PlanFails("{name: vm.swappiness, value: 30}", "/etc/sysctl.d/zz.conf would set vm.swappiness to 5 at the next boot")
}

func TestAParameterIsSetAfterOneThatOverwritesIt(t *testing.T) {
	m, d := setUp(t)
	m.Write("/proc/sys/net/ipv4/ip_forward", "0\n")
	m.Write("/proc/sys/net/ipv4/conf/lo/forwarding", "0\n")
	const loopback = "{name: net.ipv4.conf.lo.forwarding, value: 0}"
	testbed.Equal(t, "what comes first", d.Check(loopback).Prefers[2], "sysctl:net.ipv4.ip_forward")

	d.After(d.Plan("{name: net.ipv4.ip_forward, value: 1}").Effects...)
	d.Plans(loopback, "create: value 1 -> 0; at boot + 0")

	d.Env.Pending = nil
	d.Converge(loopback)
	testbed.Equal(t, "it has a late file", m.Exists("/etc/sysctl.d/99-trueup.late-net.ipv4.conf.lo.forwarding.conf"), true)
}

func TestANewDefaultMayReachAnInterface(t *testing.T) {
	m, d := setUp(t)
	m.Write("/proc/sys/net/ipv4/conf/lo/rp_filter", "0\n")
	d.After(modules.Effect{Key: "sysctl:net.ipv4.conf.default.rp_filter", Value: modules.JSON("1")})
	plan := d.Plans("{name: net.ipv4.conf.lo.rp_filter, value: 0, persistent: false}", "none")
	testbed.Equal(t, "the plan is provisional", plan.Provisional, true)
}

func TestAValueBelowItsFloorMovesToALateFile(t *testing.T) {
	m, d := setUp(t)
	const early = "/etc/sysctl.d/99-trueup-net.ipv4.ip_local_port_range.conf"
	m.Write("/proc/sys/net/ipv4/ip_local_port_range", "600\t60000\n")
	m.Write(early, "net.ipv4.ip_local_port_range = 600 60000\n")
	d.Applies("{name: net.ipv4.ip_local_port_range, value: 600 60000}", "update: at boot refused -> 600 60000")
	testbed.Equal(t, "the early file is left", m.Exists(early), false)
}

func TestAWriteOnlyParameterIsWrittenWithItsFile(t *testing.T) {
	m, d := setUp(t)
	m.Write("/proc/sys/net/ipv4/route/flush", "")
	m.Chmod("/proc/sys/net/ipv4/route/flush", 0o200)
	d.PlanFails("{name: net.ipv4.route.flush, value: 1, persistent: false}", "keeps no value")
	d.Applies("{name: net.ipv4.route.flush, value: 1}", "create: value + 1; at boot + 1")
	testbed.Same(t, "the export of all", d.Exports())
}

func TestWhatTheKernelWouldNotTakeIsRefused(t *testing.T) {
	m, d := setUp(t)
	m.Write("/proc/sys/kernel/hostname", "a\n")
	m.Write("/proc/sys/net/ipv4/ip_local_reserved_ports", "\n")
	d.PlanFails("{name: vm.nonesuch, value: 1}", "the kernel has no parameter vm.nonesuch")
	d.PlanFails("{name: vm.swappiness, value: 8k}", "only whole numbers")
	d.PlanFails("{name: vm.swappiness, value: 1 2}", "2 numbers are too many")
	d.PlanFails("{name: kernel.hostname, value: "+strings.Repeat("a", 65)+"}", "only the first 64 bytes")
	d.PlanFails("{name: net.ipv4.ip_local_reserved_ports, value: 90-80}", "rising ranges")
}

func TestAValueThatCannotBeWrittenIsNotKeptForBoot(t *testing.T) {
	m, d := setUp(t)
	const spec = "{name: vm.swappiness, value: 10}"
	plan := d.Plan(spec)
	m.Remove("/proc/sys/vm")
	failure := d.Apply(spec, plan).Error
	moduletest.Fails(t, failure, "the kernel refuses that value for vm.swappiness")
	testbed.Equal(t, "nothing was touched", failure.Untouched, true)
	testbed.Equal(t, "it has a file", m.Exists(swappinessFile), false)
}

func TestAnOptionalParameterMayBeLacking(t *testing.T) {
	_, d := setUp(t)
	d.PlanFails("{name: net.ipv6.conf.all.accept_ra, value: 0}", "has no parameter")
	d.Applies("{name: net.ipv6.conf.all.accept_ra, value: 0, optional: true}", "create: at boot + 0")
	d.Applies("{name: vm.swappiness, value: 10, optional: true, persistent: false}", "update: value 60 -> 10")
}
