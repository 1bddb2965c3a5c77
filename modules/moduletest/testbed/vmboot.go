package testbed

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bootLimit allows for emulation on a busy machine.
const bootLimit = 5 * time.Minute

// kernelArgs leave out what is slow under emulation, and have a panic end QEMU.
const kernelArgs = "console=ttyS0 quiet panic=-1 net.ifnames=0 mitigations=off " +
	"no_timer_check tsc=reliable cryptomgr.notests init_on_alloc=0 systemd.ssh_auto=no"

// Boot starts the machine, and waits until programs can be run in it.
func (v *VM) Boot() {
	v.t.Helper()
	if v.qemu == nil {
		// Another test may have taken a copy of the mount into a namespace. Unmounting would then write nothing out.
		Run(v.t, "mount", "-o", "remount,ro", v.root())
		Run(v.t, "umount", v.root())
	}
	address := FreeAddress(v.t)
	Write(v.t, v.dir+"/console", "", 0o644)
	v.start(address)
	Eventually(v.t, bootLimit, "the virtual machine to boot", func() bool {
		console := v.Console()
		if v.hasExited() || strings.Contains(console, "KVM internal error") {
			v.t.Fatal("the virtual machine has stopped")
		}
		return strings.Contains(console, "testbed is ready")
	})
	v.connect(address)
}

// Reboot shuts the machine down in good order, and boots it again.
func (v *VM) Reboot() {
	v.t.Helper()
	v.Try("systemctl", "reboot") // The connection may end before the answer comes.
	Eventually(v.t, bootLimit, "the virtual machine to shut down", v.hasExited)
	v.Boot()
}

// Console is what the machine and QEMU have printed since the last boot began.
func (v *VM) Console() string {
	v.t.Helper()
	return Read(v.t, v.dir+"/console")
}

// start runs QEMU, with the machine's sshd at a loopback address.
func (v *VM) start(address string) {
	v.t.Helper()
	args := append(v.accelerators(),
		"-machine", "q35,sata=off,smbus=off", "-m", "1024",
		"-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-kernel", DebianFolder(v.t, v.Release)+"/vm/kernel",
		"-initrd", DebianFolder(v.t, v.Release)+"/vm/initrd",
		"-append", kernelArgs+" "+strings.Join(v.KernelArgs, " "),
		"-netdev", "user,id=net,restrict=on,ipv6=off,hostfwd=tcp:"+address+"-:22",
		"-device", "virtio-net-pci,netdev=net,romfile=",
	)
	for i, disk := range v.disks {
		args = append(args,
			"-drive", fmt.Sprintf("id=disk%d,file=%s,format=raw,if=none,cache=unsafe", i, disk),
			"-device", fmt.Sprintf("virtio-blk-pci,drive=disk%d", i))
	}
	console, err := os.OpenFile(v.dir+"/console", os.O_WRONLY, 0)
	Must(v.t, err)
	defer console.Close()
	qemu := exec.Command("qemu-system-x86_64", args...)
	qemu.Stdout = console
	qemu.Stderr = console
	Must(v.t, qemu.Start())
	exited := make(chan struct{})
	go func() {
		_ = qemu.Wait() // The console says how it ended.
		close(exited)
	}()
	v.qemu = qemu
	v.exited = exited
}

// accelerators has QEMU take KVM where it works. On a processor with no virtualisation of its own,
// /dev/kvm may open and then fail to run an ordinary kernel.
func (v *VM) accelerators() []string {
	flags := strings.Fields(Read(v.t, "/proc/cpuinfo"))
	if slices.Contains(flags, "vmx") || slices.Contains(flags, "svm") {
		return []string{"-accel", "kvm", "-accel", "tcg"}
	}
	return []string{"-accel", "tcg"}
}

func (v *VM) hasExited() bool {
	select {
	case <-v.exited:
		return true
	default:
		return false
	}
}

// connect opens the one connection that all programs share, since a handshake is slow. It ends with the machine.
func (v *VM) connect(address string) {
	v.t.Helper()
	host, port, err := net.SplitHostPort(address)
	Must(v.t, err)
	Write(v.t, v.dir+"/ssh_config", fmt.Sprintf(`HostName %s
Port %s
User root
IdentityFile %[3]s/key
IdentitiesOnly yes
UserKnownHostsFile %[3]s/known_hosts
StrictHostKeyChecking accept-new
ControlPath %[3]s/control-%%p
ControlMaster auto
ControlPersist yes
KexAlgorithms curve25519-sha256
BatchMode yes
LogLevel error
`, host, port, v.dir), 0o600)
	v.Run("true")
}

func (v *VM) ssh() []string { return []string{"ssh", "-F", v.dir + "/ssh_config", "vm"} }

// remove ends the machine and deletes its files. Its console is shown if the test has failed.
func (v *VM) remove() {
	if v.qemu == nil {
		_ = syscall.Unmount(v.root(), syscall.MNT_DETACH) // The test may have ended before the mount.
	} else {
		_ = v.qemu.Process.Kill() // It may have ended by itself.
		<-v.exited
	}
	if v.qemu != nil && v.t.Failed() {
		console := v.Console()
		v.t.Logf("the console shows:\n%s", console[max(0, len(console)-4000):])
	}
	Must(v.t, os.RemoveAll(v.dir))
}
