package testbed

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// Debian is a container that has booted a whole host: systemd, apt, cron, sshd, sudo, git and curl, with
// trueup on its PATH. apt's one source is /srv/debs, whose index has not been fetched. .ci/prepare/debian builds the image.
type Debian struct {
	t    testing.TB
	LXD  *LXD
	Name string
}

// StartDebian boots one host, on a daemon of its own. It has only loopback.
func StartDebian(t testing.TB) *Debian {
	t.Helper()
	return StartLXD(t).Init().StartDebians("debian")[0]
}

// StartDebians boots a host for each name, with the default profile: give that a nic first if they are to have a network.
func (l *LXD) StartDebians(names ...string) []*Debian {
	l.t.Helper()
	const alias = "debian-host"
	image := filepath.Join(Root(l.t), ".tools", "debian")
	if !strings.Contains(l.LXC("image", "alias", "list", "--format=csv"), alias) {
		l.LXC("image", "import", image+"/metadata.tar", image+"/rootfs.tar", "--alias", alias)
	}
	hosts := make([]*Debian, len(names))
	for i, name := range names {
		hosts[i] = &Debian{t: l.t, LXD: l, Name: name}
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
	return slices.Concat(d.LXD.Env(), []string{"lxc", "exec", d.Name, "--", "env"}, argv)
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

// InsideDebian has a top-level test run in a new host. On this machine it boots one, runs the same test
// there from a copy of the test binary, and reports false; in that copy it reports true. prepare may be nil.
func InsideDebian(t *testing.T, prepare func(*Debian)) bool {
	t.Helper()
	// The name of the host is a second lock on what must never run on this machine.
	name, _ := os.Hostname()
	if os.Getenv("TRUEUP_INSIDE_DEBIAN") == t.Name() && name == "debian" {
		return true
	}
	host := StartDebian(t)
	binary, err := os.Executable()
	Must(t, err)
	host.Push(binary, "/usr/local/bin/tests")
	if prepare != nil {
		prepare(host)
	}
	// TRUEUP_SUBTESTS narrows the run to the subtests that match it.
	pattern := "^" + regexp.QuoteMeta(t.Name()) + "$/(" + os.Getenv("TRUEUP_SUBTESTS") + ")"
	out, code := host.Try("TRUEUP_INSIDE_DEBIAN="+t.Name(), "tests", "-test.v", "-test.timeout=15m", "-test.run="+pattern)
	t.Log(regexp.MustCompile(`(?m)^=== .*\n`).ReplaceAllString(out, ""))
	if code != 0 || !strings.Contains(out, "--- PASS: "+t.Name()) {
		t.Fail()
	}
	return false
}
