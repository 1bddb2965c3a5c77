package testbed

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// Debian is a container that has booted a whole host: systemd, apt, cron, sshd, sudo, git and curl, with
// trueup on its PATH. apt's one source is /srv/debs, whose index has not been fetched. .ci/prepare/debian builds the image.
type Debian struct {
	t       testing.TB
	LXD     *LXD
	Name    string
	Release string
}

// Releases are those of Debian that have an image: 12 and 13.
var Releases = []string{"bookworm", "trixie"}

// DefaultRelease is that of a test which names none: the first, unless SUITE names another.
func DefaultRelease() string { return cmp.Or(os.Getenv("SUITE"), Releases[0]) }

// DebianFolder holds the image of a release, and its repositories.
func DebianFolder(t testing.TB, release string) string {
	t.Helper()
	return filepath.Join(Root(t), ".tools", "debian", release)
}

// StartDebian boots one host, on a daemon of its own. It has only loopback.
func StartDebian(t testing.TB) *Debian {
	t.Helper()
	return StartRelease(t, DefaultRelease())
}

// StartRelease is StartDebian for one of Releases.
func StartRelease(t testing.TB, release string) *Debian {
	t.Helper()
	return StartLXD(t).Init().startRelease(release, "debian")[0]
}

// StartDebians boots a host for each name, with the default profile: give that a nic first if they are to have a network.
func (l *LXD) StartDebians(names ...string) []*Debian {
	l.t.Helper()
	return l.startRelease(DefaultRelease(), names...)
}

func (l *LXD) startRelease(release string, names ...string) []*Debian {
	l.t.Helper()
	alias := "debian-" + release
	image := DebianFolder(l.t, release)
	if !strings.Contains(l.LXC("image", "alias", "list", "--format=csv"), alias) {
		l.LXC("image", "import", image+"/metadata.tar", image+"/rootfs.tar", "--alias", alias)
	}
	hosts := make([]*Debian, len(names))
	for i, name := range names {
		hosts[i] = &Debian{t: l.t, LXD: l, Name: name, Release: release}
		l.LXC("launch", alias, name, "--config", "security.nesting=true") // The units of systemd make namespaces of their own.
		hosts[i].Push(Trueup(l.t), "/usr/local/bin/trueup")
	}
	for _, host := range hosts {
		Eventually(l.t, time.Minute, host.Name+" to boot", func() bool {
			out, _ := host.Try("systemctl", "is-system-running", "--wait")
			return slices.Contains([]string{"running", "degraded"}, strings.TrimSpace(out))
		})
	}
	return hosts
}

// Argv is the command line that runs a program in the host, as root. It suits Run and Command.
func (d *Debian) Argv(argv ...string) []string {
	return append(d.LXD.ClientArgv("exec", d.Name, "--", "env"), argv...)
}

// Run runs a program that must succeed, and gives its standard output. Leading NAME=VALUE words go to its environment.
func (d *Debian) Run(argv ...string) string {
	d.t.Helper()
	return Run(d.t, d.Argv(argv...)...)
}

// Try runs a program, and gives all that it printed and its exit code.
func (d *Debian) Try(argv ...string) (output string, code int) {
	d.t.Helper()
	cmd := Command(d.t.Context(), d.Argv(argv...)...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		Must(d.t, err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// Push copies a file or a folder of this machine to a path in the host, where it belongs to root.
func (d *Debian) Push(source, path string) {
	d.t.Helper()
	info, err := os.Stat(source)
	Must(d.t, err)
	if !info.IsDir() {
		d.LXD.LXC("file", "push", "--quiet", "--create-dirs", "--uid=0", "--gid=0", source, d.Name+path)
		return
	}
	entries, err := os.ReadDir(source)
	Must(d.t, err)
	d.Run("mkdir", "-p", path)
	for _, entry := range entries {
		d.Push(filepath.Join(source, entry.Name()), path+"/"+entry.Name())
	}
}

// Write puts text in a file of the host.
func (d *Debian) Write(path, text string, mode os.FileMode) {
	d.t.Helper()
	source := filepath.Join(d.t.TempDir(), "file")
	Write(d.t, source, text, mode)
	d.Push(source, path)
}

// Offer gives apt, with its index fetched, the packages that a file of .ci/packages lists as "guest apt".
func (d *Debian) Offer(list string) {
	d.t.Helper()
	source, err := filepath.EvalSymlinks(filepath.Join(DebianFolder(d.t, d.Release), "repositories", list))
	Must(d.t, err)
	path := "/srv/debs-" + list
	d.LXD.LXC("config", "device", "add", d.Name, list, "disk", "source="+source, "path="+path, "readonly=true")
	d.Write("/etc/apt/sources.list.d/"+list+".list", "deb [trusted=yes] file:"+path+" ./\n", 0o644)
	d.Run("apt-get", "update")
}

// Install installs packages that are on offer.
func (d *Debian) Install(packages ...string) {
	d.t.Helper()
	d.Run(append([]string{"DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-y", "--no-install-recommends"}, packages...)...)
}
