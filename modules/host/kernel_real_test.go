//go:build real

package host_test

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// lasting is applied last, and must still hold after a reboot.
const lasting = `resources:
  name: {hostname: {name: survivor}}
  data: {mount: {path: /srv/my data, source: LABEL=my data, type: ext4, options: [noatime, commit=20], pass: 2}}
  file: {swap: {path: /srv/my data/swap, size: 4M, priority: 3}}
  device: {swap: {path: UUID=01234567-89ab-cdef-0123-456789abcdef}}
  dummy: {kernel_module: {name: dummy, parameters: {numdummies: 2}}}
`

// TestRealKernel runs in a virtual machine what a container cannot have.
func TestRealKernel(t *testing.T) {
	if !testbed.InsideVM(t, prepareKernelTests, checkAfterReboot) {
		return
	}
	t.Run("SwapConforms", testSwapConforms)
	t.Run("SwapDevice", testSwapDevice)
	t.Run("ModuleConforms", testModuleConforms)
	t.Run("ModuleVarieties", testModuleVarieties)
	t.Run("Manual", testKernelManual)
	t.Run("BlockDevices", testBlockDevices)
	t.Run("Storage", testStorage)
}

func prepareKernelTests(v *testbed.VM) {
	t := v.T()
	v.AddDisk(32 << 20)
	v.AddDisk(8 << 20)
	prepareStorage(v)
	v.Write("/root/manual/node", testbed.Manual(t, "docs/kernel.md").Take("no-swap"), 0o644)
	v.Write("/root/manual/swap", testbed.Manual(t, "docs/kinds/host/swap.md").Take("swap:", "2G", "2M"), 0o644)
	v.Write("/root/manual/kernel_module", testbed.Manual(t, "docs/kinds/host/kernel_module.md").Take("kernel_module:"), 0o644)
	v.Write("/root/manual/lasting", lasting, 0o644)
}

func checkAfterReboot(v *testbed.VM) {
	v.Reboot()
	v.Run("sh", "-exc", `systemctl is-system-running --wait
trueup plan --detailed-exitcode /root/manual/lasting
trueup plan --detailed-exitcode /root/manual/storage
ip link show dummy1
grep -x 1 /proc/sys/net/bridge/bridge-nf-call-iptables
! modprobe sctp`)
}

func testSwapConforms(t *testing.T) {
	moduletest.Run(moduletest.Scenario{
		Driver:  driver(t, "swap"),
		Spec:    "{path: /var/swap, size: 2MiB, priority: 7, active: true}",
		Absent:  "{path: /var/swap, state: absent}",
		Observe: observe(t, "cat /proc/swaps /etc/fstab; stat -c '%s %a' /var/swap"),
		Verify:  verify(t, "grep '^/var/swap .*7$' /proc/swaps; grep '^/var/swap none swap sw,pri=7' /etc/fstab"),
		Drifts: map[string]moduletest.Drift{
			"path":     {Do: shell(t, "chmod 644 /var/swap"), Paths: []string{"mode"}},
			"size":     {Do: shell(t, "swapoff /var/swap; fallocate -l 3M /var/swap; swapon -p 7 /var/swap")},
			"priority": {Do: shell(t, "swapoff /var/swap; swapon -p 1 /var/swap")},
			"active":   {Do: shell(t, "swapoff /var/swap; fallocate -d /var/swap"), Paths: []string{"holes", "active"}},
		},
		Break:  unreadable(t, "/etc/fstab"),
		Export: []string{"/var/swap"},
	})
}

func testSwapDevice(t *testing.T) {
	d := driver(t, "swap")
	sh(t, "mkfs.ext4 -q -L 'my data' /dev/vdb")
	moduletest.Fails(t, d.Plan("{path: /dev/vdb, format: true}").Error, "holds something other than swap")
	moduletest.Fails(t, d.Plan("{path: /dev/vdc}").Error, "format: true")
	d.Converge("{path: /dev/vdc, format: true, persistent: false}")
	contains(t, testbed.Read(t, "/proc/swaps"), "/dev/vdc")
}

func testModuleConforms(t *testing.T) {
	const parameter = "/sys/module/nf_conntrack/parameters/hashsize"
	moduletest.Run(moduletest.Scenario{
		Driver:  driver(t, "kernel_module"),
		Spec:    "{name: nf-conntrack, parameters: {hashsize: '0x1000'}, persistent: true, live: true}",
		Absent:  "{name: nf_conntrack, state: absent}",
		Observe: observe(t, "cat "+parameter+" /etc/mod*.d/trueup-*"),
		Verify:  verify(t, "grep -x 4096 "+parameter+"; grep -x nf_conntrack /etc/modules-load.d/*"),
		Drifts: map[string]moduletest.Drift{
			"parameters": {Do: shell(t, "echo 8192 >"+parameter), Paths: []string{"parameters.hashsize"}},
			"persistent": {Do: shell(t, "rm /etc/modules-load.d/trueup-*"), Paths: []string{"at boot"}},
			"live":       {Do: shell(t, "rmmod nf_conntrack"), Paths: []string{"loaded"}},
		},
		Break:  unreadable(t, "/etc/modprobe.d"),
		Export: []string{"nf_conntrack"},
	})
}

func testModuleVarieties(t *testing.T) {
	d := driver(t, "kernel_module")
	d.RequireEmpty("{name: ext4}", "for a module that is built in")
	contains(t, d.Plan("{name: ext4, state: disabled}").Notice, "built into this kernel")
	moduletest.Fails(t, d.Plan("{name: nf_defrag_ipv4, state: disabled}").Error, "in use by nf_conntrack")
	d.Converge("{name: loop, state: disabled}")
	d.Converge("{name: loop, parameters: {max_loop: 1}}")
	contains(t, d.Converge("{name: loop, parameters: {max_loop: 2}}").Notice, "max_loop is 1 until")
	// udev opens each new loop device, and the module is in use for that moment.
	sh(t, "udevadm settle")
	d.Converge("{name: loop, parameters: {max_loop: 2}, reload: true}")
	sh(t, "udevadm settle")
	const refused = "{name: loop, parameters: {max_loop: many}, reload: true}"
	moduletest.Fails(t, d.Apply(refused, d.Plan(refused)).Error, "modprobe")
	equal(t, testbed.Read(t, "/sys/module/loop/parameters/max_loop"), "2\n")
}

func testKernelManual(t *testing.T) {
	example(t, "swap").run("apply", "swap=create")
	s := example(t, "node")
	s.run("plan", "no-swap=delete bridge-filter=create bridged-traffic=deferred no-sctp=create")
	s.run("apply", "no-swap=delete bridge-filter=create bridged-traffic=create no-sctp=create")
	equal(t, sh(t, "sed 1d /proc/swaps; grep -c '^#/.*swap' /etc/fstab; test -s /swapfile"), "2")
	example(t, "kernel_module").run("apply", "")
}

func testBlockDevices(t *testing.T) {
	d := driver(t, "mount")
	sh(t, "mkswap -q -U 01234567-89ab-cdef-0123-456789abcdef /dev/vdc; mkfs.ext4 -q /root/image 2M")
	d.Converge("{path: /srv/image, source: /root/image, options: [loop, ro], persistent: false}")
	d.RequireEmpty("{path: /, source: /dev/vda, type: ext4}", "for the root, which the kernel calls /dev/root")
	d.Converge("{path: /, options: [noatime, lazytime], persistent: false}")
	d.Converge("{path: /proc, options: hidepid=2, persistent: false}")
	contains(t, sh(t, "grep '^proc /proc' /proc/mounts"), "nosuid,nodev,noexec", "hidepid=invisible")

	example(t, "lasting").run("apply", "name=update data=create file=create device=update dummy=create")
	d.RequireEmpty("{path: /srv/my data, source: /dev/vdb, persistent: false}", "by the device's own name")
	moduletest.Fails(t, d.Plan("{path: /srv/my data, type: xfs, live: false}").Error, "holds ext4, not xfs")
}
