package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// VM is a virtual machine with the files of a Debian host, that release's own kernel and modules, and trueup on its PATH.
// .ci/prepare/vm builds its disk. It can reach nothing, not even the test.
//
// Until Boot, its programs run in a chroot of the disk. That is many times as fast as emulation, so install packages then.
type VM struct {
	Release string
	// KernelArgs are added to the kernel's command line at each boot.
	KernelArgs []string

	t   testing.TB
	dir string
	// disks are the files of /dev/vda, /dev/vdb and so on. The first is the root.
	disks []string
	// qemu is nil until Boot, and exited is closed when it has ended.
	qemu   *exec.Cmd
	exited chan struct{}
}

// NewVM makes a machine of the DefaultRelease, which is still to be booted. It ends with the test.
func NewVM(t testing.TB) *VM {
	t.Helper()
	RequireIsolation(t)
	release := DefaultRelease()
	// The path must be short enough for a socket.
	dir, err := os.MkdirTemp("/tmp", "vm") //nolint:usetesting // see above
	Must(t, err)
	v := &VM{Release: release, t: t, dir: dir, disks: []string{dir + "/disk"}}
	t.Cleanup(v.remove)
	Run(t, "cp", "--sparse=always", DebianFolder(t, release)+"/vm/disk", dir+"/disk")
	Must(t, os.Mkdir(v.root(), 0o755))
	Run(t, "mount", "-o", "loop,nobarrier", dir+"/disk", v.root())
	Run(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", dir+"/key")
	v.Push(dir+"/key.pub", "/root/.ssh/authorized_keys")
	v.Push(Trueup(t), "/usr/local/bin/trueup")
	return v
}

// root is where the disk is mounted until Boot.
func (v *VM) root() string { return v.dir + "/root" }

// AddDisk gives the machine an empty disk from its next boot on, and returns the path that the device will have.
func (v *VM) AddDisk(bytes int64) string {
	v.t.Helper()
	file, err := os.CreateTemp(v.dir, "disk")
	Must(v.t, err)
	Must(v.t, file.Truncate(bytes))
	Must(v.t, file.Close())
	v.disks = append(v.disks, file.Name())
	return "/dev/vd" + string(rune('a'+len(v.disks)-1))
}

// Argv is the command line that runs a program in the machine, as root. It suits Run and Command.
func (v *VM) Argv(argv ...string) []string {
	argv = append([]string{"env", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"}, argv...)
	if v.qemu == nil {
		apart := []string{"unshare", "--mount", "--pid", "--net", "--uts", "--ipc", "--fork", "--mount-proc=" + v.root() + "/proc"}
		return slices.Concat(apart, []string{"chroot", v.root(), "env", "-i", "HOME=/root"}, argv)
	}
	for i, word := range argv {
		argv[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return append(v.ssh(), strings.Join(argv, " "))
}

// Run runs a program that must succeed, and gives its standard output. Leading NAME=VALUE words go to its environment.
func (v *VM) Run(argv ...string) string {
	v.t.Helper()
	return Run(v.t, v.Argv(argv...)...)
}

// Try runs a program, and gives all that it printed and its exit code.
func (v *VM) Try(argv ...string) (output string, code int) {
	v.t.Helper()
	cmd := Command(v.t.Context(), v.Argv(argv...)...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		Must(v.t, err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// Push copies a file or a folder of this machine to a path in the virtual one, where it belongs to root.
func (v *VM) Push(source, path string) {
	v.t.Helper()
	source, err := filepath.EvalSymlinks(source)
	Must(v.t, err)
	const unpack = `mkdir -p "${1%/*}/"; new=$(mktemp -d -p "${1%/*}/"); tar -C "$new" -xpo; mv -T "$new/$2" "$1"; rmdir "$new"`
	const pipe = `source=$1; shift; tar -C "${source%/*}" -c "${source##*/}" | "$@"`
	receive := v.Argv("sh", "-ec", unpack, "sh", path, filepath.Base(source))
	Run(v.t, append([]string{"sh", "-ec", pipe, "sh", source}, receive...)...)
}

// Write puts text in a file of the machine.
func (v *VM) Write(path, text string, mode os.FileMode) {
	v.t.Helper()
	Write(v.t, v.dir+"/file", text, mode)
	v.Push(v.dir+"/file", path)
}

// Offer gives apt, with its index fetched, the packages that a file of .ci/packages lists as "guest apt".
func (v *VM) Offer(list string) {
	v.t.Helper()
	v.Push(filepath.Join(DebianFolder(v.t, v.Release), "repositories", list), "/srv/debs-"+list)
	v.Write("/etc/apt/sources.list.d/"+list+".list", "deb [trusted=yes] file:/srv/debs-"+list+" ./\n", 0o644)
	v.Run("apt-get", "update")
}

// Install installs packages that are on offer.
func (v *VM) Install(packages ...string) {
	v.t.Helper()
	install := []string{"DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-y", "--no-install-recommends"}
	v.Run(append(install, packages...)...)
}

// InsideVM is InsideDebian for a virtual machine. prepare is called before the boot, and finish once the copy
// of the test has passed, to reboot, say. Either may be nil.
func InsideVM(t *testing.T, prepare, finish func(*VM)) bool {
	t.Helper()
	if isInside(t) {
		return true
	}
	v := NewVM(t)
	v.Push(Sure(os.Executable()), "/usr/local/bin/tests")
	if prepare != nil {
		prepare(v)
	}
	v.Boot()
	v.runTest(t.Name())
	if finish != nil {
		finish(v)
	}
	return false
}

// runTest runs a test from the copy of the test binary. TRUEUP_SUBTESTS narrows it to the subtests that match.
func (v *VM) runTest(test string) {
	v.t.Helper()
	pattern := "^" + regexp.QuoteMeta(test) + "$/(" + os.Getenv("TRUEUP_SUBTESTS") + ")"
	out, code := v.Try("TRUEUP_INSIDE_DEBIAN="+test, "tests", "-test.v", "-test.timeout=15m", "-test.run="+pattern)
	v.t.Log(regexp.MustCompile(`(?m)^=== .*\n`).ReplaceAllString(out, ""))
	if code != 0 || !strings.Contains(out, "--- PASS: "+test) {
		v.t.FailNow()
	}
}

// T is the test that the machine belongs to.
func (v *VM) T() testing.TB { return v.t }
