//go:build real

package host_test

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// twins gives the same commands to a fake machine and to the real host.
type twins struct {
	t    *testing.T
	fake *hosttest.Machine
}

func newTwins(t *testing.T) *twins {
	path := os.Getenv("PATH")
	fake := hosttest.New(t)
	t.Setenv("PATH", path)
	return &twins{t: t, fake: fake}
}

func (w *twins) write(path, text string) {
	w.fake.Write(path, text)
	testbed.Write(w.t, path, text, 0o644)
}

// agree requires the same exit code, the same reason for a failure, and in any order the same parts of the
// output that match a pattern.
func (w *twins) agree(pattern string, argv ...string) {
	w.t.Helper()
	answer := func(system *tool.System) string {
		result, err := system.Try(w.t.Context(), proc.Command{Argv: argv})
		testbed.Must(w.t, err)
		parts := regexp.MustCompile("(?m)"+pattern).FindAllString(string(result.Stdout)+string(result.Stderr), -1)
		slices.Sort(parts)
		reason := ""
		if result.ExitCode != 0 {
			reason = reasonIn(string(result.Stderr))
		}
		return fmt.Sprintf("exit %d, output %q, reason %q", result.ExitCode, parts, reason)
	}
	got := answer(w.fake.System)
	want := answer(tool.Local())
	if got != want {
		w.t.Errorf("%q\nfake: %s\nreal: %s", argv, got, want)
	}
}

// reasonIn gives apt's first error, or for any other program the first line.
func reasonIn(stderr string) string {
	firstLine, _, _ := strings.Cut(stderr, "\n")
	return cmp.Or(regexp.MustCompile(`(?m)^E: .*`).FindString(stderr), firstLine)
}

// nothing is a pattern for output that does not count.
const nothing = `\x00`

func testFakeAccountTools(t *testing.T) {
	w := newTwins(t)
	w.fake.Write("/etc/login.defs", "USERGROUPS_ENAB yes\n")
	for line := range strings.Lines(`groupadd --gid=4100 -- twins
		groupadd --gid=4101 -- twins
		groupadd --force --gid=4101 -- twins
		groupadd --gid=4100 -- twin
		useradd --no-create-home --uid 4200 --gid nonesuch -- twin
		useradd --no-create-home --uid 4200 --user-group -- twins
		useradd --create-home --uid 4200 --user-group --comment Twin -- twin
		useradd --no-create-home --user-group -- twin
		useradd --no-create-home --uid 4200 --gid twins -- twin2
		useradd --no-create-home --uid 4201 --gid twins -d /srv/twin2 --shell /bin/bash -- twin2
		usermod --uid 4200 -- twin2
		usermod --gid nonesuch -- twin2
		usermod --shell /bin/sh -- nonesuch
		usermod --uid 4202 --comment Other -d /srv/other --shell /bin/sh -- twin2
		gpasswd --add twin -- twins
		gpasswd --add twin -- twins
		gpasswd --add nonesuch -- twins
		gpasswd --add twin -- nonesuch
		gpasswd --delete twin2 -- twin
		gpasswd --add twin2 -- twin
		gpasswd --delete twin2 -- twin
		groupmod --gid=4200 -- twins
		groupmod --gid=4102 -- twins
		groupdel -- twins
		userdel --remove -- twin
		userdel -- twin
		userdel -- twin2
		groupdel -- twins
		groupdel -- twins`) {
		w.agree(nothing, strings.Fields(line)...)
		a := w.fake.Accounts
		fakeEntries := strings.Fields(a.Passwd("twin") + " " + a.Passwd("twin2") + " " + a.GroupLine("twins") + " " + a.GroupLine("twin"))
		realEntries := sh(t, "getent passwd twin twin2 || true; getent group twins twin || true")
		equal(t, strings.Join(fakeEntries, "\n"), realEntries)
		equal(t, fmt.Sprint(w.fake.Exists("/home/twin")), sh(t, "test -d /home/twin && echo true || echo false"))
	}
}

func testFakeSystemd(t *testing.T) {
	w := newTwins(t)
	w.fake.InstallSystemd()
	const dir = "/lib/systemd/system/"
	const sleeps = "[Service]\nExecStart=/bin/sleep 1000\n"
	const installs = "[Install]\nWantedBy=multi-user.target\n"
	w.write(dir+"twin.service", sleeps+"ExecReload=/bin/true\n"+installs+"Alias=twin-alias.service\n")
	w.write(dir+"twin-static.service", sleeps)
	w.write(dir+"twin-also.service", sleeps+"[Install]\nAlso=twin.service\n")
	w.write(dir+"twin-dies.service", "[Service]\nExecStart=/bin/false\n")
	w.write(dir+"twin-job.service", "[Service]\nType=oneshot\nExecStart=/bin/true\n")
	w.write(dir+"twin-badjob.service", "[Service]\nType=oneshot\nExecStart=/bin/false\n")
	w.write(dir+"twin-shy.service", "[Unit]\nRefuseManualStart=yes\n"+sleeps)
	w.write(dir+"twin-if.service", "[Unit]\nConditionPathExists=/nonesuch\n"+sleeps)
	w.write(dir+"twin-static.socket", "[Socket]\nListenStream=/run/twin.sock\n")
	w.write(dir+"twin-many@.service", sleeps+installs)
	w.write("/etc/systemd/system/twin-local.service", sleeps)
	play := func(lines string) {
		for line := range strings.Lines(lines) {
			args := strings.Fields(line)
			w.agree(`^[a-z][a-z-]*$`, append([]string{"systemctl"}, args...)...)
			name := strings.ReplaceAll(args[len(args)-1], "*", "a")
			if name == "twin-dies.service" {
				time.Sleep(500 * time.Millisecond)
			}
			if strings.HasPrefix(name, "twin") {
				const properties = "Id,LoadState,ActiveState,UnitFileState,CanReload,RefuseManualStart,NeedDaemonReload"
				w.agree(`^.+$`, "systemctl", "show", "--property="+properties, "--", name)
			}
		}
	}
	play(`daemon-reload
		is-enabled twin.service
		reload twin.service
		start twin.service
		reload twin.service
		enable twin.service
		restart twin-alias.service
		is-enabled twin-also.service
		disable twin-also.service
		enable --runtime twin.service
		disable --runtime twin.service
		start twin-static.service
		reload twin-static.service
		start twin-static.socket
		stop twin-static.service
		start twin-static.socket
		stop twin-static.socket
		mask twin-static.service
		start twin-static.service
		enable twin-static.service
		unmask twin-static.service
		mask --runtime twin-static.service
		unmask --runtime twin-static.service
		mask twin-local.service
		start twin-none.service
		enable twin-none.service
		start twin-dies.service
		reset-failed twin-dies.service
		start twin-job.service
		start twin-badjob.service
		reset-failed twin-badjob.service
		start twin-shy.service
		start twin-if.service
		start twin-many@a.service
		enable twin-many@a.service
		try-restart twin-many@*.service
		disable twin-many@a.service
		stop twin-many@a.service`)
	w.write(dir+"twin.service", sleeps)
	play(`is-enabled twin.service
		daemon-reload
		stop twin.service`)
}

func testFakeApt(t *testing.T) {
	w := newTwins(t)
	apt := w.fake.InstallApt()
	fails := func(proc.Command) bool { return false }
	for _, d := range []hosttest.Deb{
		{Name: "twin-app", Version: "1.0", Depends: []string{"twin-lib | twin-alt"}, Recommends: []string{"twin-doc"}, HasConfig: true},
		{Name: "twin-app", Version: "2.0", Depends: []string{"twin-lib | twin-alt"}, HasConfig: true},
		{Name: "twin-lib"},
		{Name: "twin-alt", Provides: []string{"twin-one", "twin-two"}},
		{Name: "twin-doc", Provides: []string{"twin-two"}},
		{Name: "twin-rival", Conflicts: []string{"twin-doc"}},
		{Name: "twin-needy", Depends: []string{"twin-none"}},
		{Name: "twin-bad", Postinst: fails},
	} {
		apt.Publish(hosttest.MainRepository, d)
		build(t, "/srv/debs", realDeb(d))
	}
	const operations = `^(Inst|Conf|Remv) \S+( \[\S+\])?( \(\S+)?`
	const versions = `^(\S+:|  Installed.*|  Candidate.*| [ *]{3} [0-9.]+)`
	w.agree(nothing, "apt-get", "-q", "update")
	for line := range strings.Lines(`install twin-unknown
		install twin-none
		install twin-app=3.0
		install twin-needy
		install twin-two
		install twin-app=1.0 twin-lib- twin-alt-
		install twin-app=1.0
		install twin-app
		--no-remove install twin-rival
		install twin-rival
		install twin-lib-
		--no-install-recommends install twin-app=1.0 twin-lib-
		install twin-one
		install twin-bad
		install twin-bad
		install twin-bad- twin-app-`) {
		args := strings.Fields(line)
		w.agree(operations, slices.Concat([]string{"apt-get", "-q", "-y", "--simulate"}, args)...)
		w.agree(`^dpkg: error processing .*`, slices.Concat([]string{"apt-get", "-q", "-y", "-o", "DPkg::Use-Pty=false"}, args)...)
		w.agree(`^twin-.*`, "dpkg-query", "--show", "--showformat", "${Package} ${Version} ${Status} ${Provides}\n")
		w.agree(versions, "apt-cache", "policy", "--", "twin-app", "twin-one", "twin-none", "twin-unknown")
	}
	w.agree(`^(Package|Version|Depends|Recommends): .*`, "apt-cache", "show", "--", "twin-app=1.0")
	w.agree(nothing, "dpkg", "--purge", "--", "twin-app")
	w.agree(nothing, "apt-mark", "hold", "--", "twin-rival")
	w.agree(`^twin-.*`, "dpkg-query", "--show", "--showformat", "${Package} ${Status}\n")
}

// realDeb is the package to build for a fake one.
func realDeb(d hosttest.Deb) deb {
	built := deb{name: d.Name, version: d.Version}
	var fields []string
	add := func(name string, values []string) {
		if values != nil {
			fields = append(fields, name+": "+strings.Join(values, ", "))
		}
	}
	add("Depends", d.Depends)
	add("Recommends", d.Recommends)
	add("Provides", d.Provides)
	add("Conflicts", d.Conflicts)
	built.fields = strings.Join(fields, "\n")
	if d.HasConfig {
		built.files = map[string]string{"/etc/" + d.Name: "setting\n"}
	}
	if d.Postinst != nil {
		built.postinst = "exit 1"
	}
	return built
}
