package kernelmodule_test

import (
	"io"
	"slices"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/kernelmodule"
	"github.com/trueup-dev/trueup/modules/host/sysctl"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const (
	loaded      = "/proc/modules"
	loadFile    = "/etc/modules-load.d/trueup-usb_storage.conf"
	optionsFile = "/etc/modprobe.d/trueup-usb_storage.conf"
	delay       = "/sys/module/usb_storage/parameters/delay"
)

// setUp gives a machine whose modprobe loads usb_storage, whatever it is asked.
func setUp(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	m.Mkdir("/etc")
	m.Write(loaded, "")
	m.Write("/proc/cmdline", "quiet ext4.debug\n")
	m.Write("/proc/sys/kernel/osrelease", "6.1\n")
	m.Write("/lib/modules/6.1/modules.dep", "kernel/usb-storage.ko.xz: kernel/usbcore.ko.xz\nkernel/usbcore.ko.xz:\n")
	m.Write("/lib/modules/6.1/modules.builtin", "kernel/fs/ext4/ext4.ko\n")
	m.Write("/lib/modules/6.1/modules.alias", "alias stick usb_storage\n")
	m.Install("modprobe", func(proc.Command, io.Writer) error {
		m.Write(loaded, "usb_storage 1 0 - Live 0x0\nusbcore 1 1 usb_storage, Live 0x0\n")
		m.Write(delay, "5")
		return nil
	})
	m.Install("rmmod", func(proc.Command, io.Writer) error {
		m.Write(loaded, "")
		m.Remove("/sys/module/usb_storage")
		return nil
	})
	return m, m.Driver(kernelmodule.Kind(m.System))
}

func TestKernelModuleConforms(t *testing.T) {
	m, d := setUp(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    "{name: usb-storage, parameters: {delay: 5, label: a b}, live: true, persistent: true}",
		Absent:  "{name: usb_storage, state: absent}",
		Observe: m.Tree,
		Verify: func() error {
			return hosttest.Compare(m.Read(optionsFile), "# Managed by trueup.\noptions usb_storage delay=5 label=\"a b\"\n")
		},
		Drifts: map[string]moduletest.Drift{
			"parameters": {Do: func() { m.Write(delay, "1") }, Paths: []string{"parameters.delay"}},
			"live":       m.Drift("rmmod usb_storage", "loaded"),
			"persistent": {Do: func() { m.Remove(loadFile) }, Paths: []string{"at boot"}},
		},
		Break:  m.Unreadable(loaded),
		Export: []string{},
	})
}

func TestAModuleIsDisabledAndLetInAgain(t *testing.T) {
	m, d := setUp(t)
	d.Converge("{name: usb_storage}")
	d.Applies("{name: usb_storage, state: disabled}", "update: loaded true -> false; at boot loaded -> disabled")
	testbed.Equal(t, "its files", m.Read(loadFile)+m.Read(optionsFile), "# Managed by trueup.\nblacklist usb_storage\ninstall usb_storage /bin/false\n")
	d.PlanFails("{name: usb_storage, persistent: false}", "disables usb_storage")
	m.Calls()
	d.Applies("{name: usb_storage}", "update: loaded false -> true; at boot disabled -> loaded")
	testbed.Same(t, "the programs", m.Calls(), "modprobe --ignore-install usb_storage")
	d.Applies("{name: nonesuch, state: blacklisted}", "create: at boot + blacklisted")
}

func TestOtherFilesHaveTheirSay(t *testing.T) {
	m, d := setUp(t)
	m.Write("/etc/modules", "# at boot\r\nusb-storage\r\n")
	m.Link("/etc/modules-load.d/modules.conf", "/etc/modules")
	m.Write("/etc/modprobe.d/zz.conf", "options usb-storage \\\n delay=0x5")
	d.Applies("{name: usb_storage, parameters: {delay: 5}}", "update: loaded false -> true")
	d.PlanFails("{name: usb_storage, parameters: {delay: 6}}", "/etc/modprobe.d/zz.conf would set delay to 0x5")
	d.PlanFails("{name: usb_storage, state: absent}", "modules.conf would load usb_storage")
	m.Write("/usr/lib/modprobe.d/vendor.conf", "blacklist usb-storage\n")
	d.PlanFails("{name: usb_storage}", "vendor.conf would keep usb_storage from loading")
	m.Link("/etc/modprobe.d/vendor.conf", "/dev/null")
	d.Plans("{name: usb_storage}", "none")
}

func TestAPlanSeesWhatItsSiblingsLoadAndUnload(t *testing.T) {
	_, d := setUp(t)
	d.After(d.Plan("{name: usb_storage}").Effects...)
	d.Plans("{name: usbcore}", "create: at boot + loaded")
	d.Env.Pending = nil
	d.Converge("{name: usb_storage}")
	d.PlanFails("{name: usbcore, state: absent}", "in use by usb_storage")
	d.After(d.Plan("{name: usb_storage, state: absent}").Effects...)
	d.Plans("{name: usbcore, state: absent}", "delete: loaded true -> false")
}

func TestAPruneLeavesItLoaded(t *testing.T) {
	_, d := setUp(t)
	d.Converge("{name: usb_storage}")
	d.Adjust = func(resource *modules.Resource) { resource.Pruned = true }
	d.Applies("{name: usb_storage, state: absent}", "delete: at boot - loaded")
}

func TestWhatCannotBeLoadedIsNotKeptForBoot(t *testing.T) {
	m, d := setUp(t)
	d.Plans("{name: ext4, parameters: {debug: true}}", "none")
	d.PlanFails("{name: ext4, parameters: {debug: 0}}", "put ext4.debug=0 on the kernel's command line")
	d.PlanFails("{name: stick}", "declare the module usb_storage")
	d.PlanFails("{name: nonesuch, live: false}", "the module nonesuch in /lib/modules/6.1 does not exist")
	m.Failing("modprobe")()
	d.ApplyFails("{name: usb_storage}", "it is broken")
	testbed.Equal(t, "it has a file", m.Exists(loadFile), false)
	d.Checks([]hosttest.CheckCase{
		{Spec: "{name: -r}", Field: "name"},
		{Spec: `{name: a, parameters: {b: "1\ninstall a x"}}`, Field: "parameters"},
		{Spec: "{name: a, parameters: {-C: x}}", Field: "parameters"},
	})
}

func TestASysctlComesAfterItsModule(t *testing.T) {
	m, _ := setUp(t)
	d := m.Driver(kernelmodule.BeforeSysctl(sysctl.Kind(m.System)))
	for parameter, module := range map[string]string{"net/netfilter/nf_conntrack_max": "nf_conntrack", "net.sctp.rto_max": "sctp"} {
		prefers := d.Check("{name: " + parameter + ", value: 1}").Prefers
		testbed.Equal(t, parameter+" comes after "+module, slices.Contains(prefers, "kernel_module:"+module), true)
	}
}
