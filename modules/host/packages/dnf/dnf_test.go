package dnf_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/host/packages/dnf"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

type host struct {
	*hosttest.Machine
	*hosttest.Driver
	dnf *hosttest.Dnf
}

// setUp gives a host whose index is fresh, and has some versions of the package App.
func setUp(t *testing.T, versions ...string) *host {
	m := hosttest.New(t)
	manager := dnf.New(m.System)
	h := &host{Machine: m, Driver: m.Driver(packages.Kind(m.System, apt.New(m.System), manager)), dnf: m.InstallDnf()}
	for _, version := range versions {
		h.dnf.Offered = append(h.dnf.Offered, hosttest.RPM{Name: "App", Version: version})
	}
	// Another manager does it, as an earlier run would have.
	testbed.Must(t, dnf.New(m.System).Refresh(t.Context(), h.Env))
	return h
}

func TestPackageConforms(t *testing.T) {
	h := setUp(t, "1.0-1", "2.0-1")
	observe := func() string { return fmt.Sprint(h.dnf.Installed, h.Read(hosttest.VersionLocks)) }
	moduletest.Run(moduletest.Scenario{
		Driver:  h.Driver.Driver,
		Spec:    "{name: App, version: 1.0-1, hold: true}",
		Absent:  "{name: App, state: absent, hold: false}",
		Observe: observe,
		Verify:  func() error { return hosttest.Compare(observe(), "map[App:1.0-1]App-0:1.0-1.*") },
		Drifts: map[string]moduletest.Drift{
			"version": {Do: func() { h.Run("dnf --assumeyes install App-0:2.0-1.noarch") }, Paths: []string{"App", "App hold"}},
			"hold":    h.Drift("dnf versionlock delete App", "App hold"),
		},
		Break:  h.Failing("rpm"),
		Export: []string{"App"},
	})
}

func TestADeclaredVersionMayLeaveEpochAndReleaseOpen(t *testing.T) {
	h := setUp(t, "9.0-1", "1:1.2~rc1-1.el9", "1:1.2-1.el9", "1:1.2-10.el9", "1:1.2^git1-1.el9", "1:2.0-1.el9")
	for declared, chosen := range map[string]string{
		"1.2": "1:1.2-10.el9", "1.2-1.el9": "1:1.2-1.el9", "1:1.2~rc1": "1:1.2~rc1-1.el9", "0:9.0": "9.0-1",
		"1*": "1:1.2^git1-1.el9", "1.2-1.*": "1:1.2-1.el9", "0:*": "9.0-1", ">= 1:1.3": "1:2.0-1.el9",
	} {
		h.Plans(fmt.Sprintf("{name: App, version: %q}", declared), "create: App + "+chosen)
	}
	testbed.Equal(t, "another epoch is looked for in a new index", h.Plan("{name: App, version: '2:1.2'}").Prepares, true)
}

func TestWhatDnfHasNoNotionOfIsRefused(t *testing.T) {
	h := setUp(t, "1-1")
	h.dnf.Installed["App"] = "1-1"
	for field, spec := range map[string]string{
		"purge": "{name: other, state: absent, purge: true}", "no_start": "{name: App, no_start: true}", "default_release": "{name: App, default_release: crb}",
	} {
		testbed.Equal(t, "the field", h.PlanFails(spec, "dnf has no `"+field).Field, field)
	}
	h.Checks([]hosttest.CheckCase{
		{Spec: "{name: [R, gcc-c++, glibc.i686, 'glibc:i686', 'perl(Foo::Bar)', 'libz.so.1()(64bit)', mod_ssl]}"},
		{Spec: "{name: --best}", Field: "name"},
		{Spec: "{name: 'php-*'}", Field: "name"},
		{Spec: "{name: 'a >= 1'}", Field: "name"},
		{Spec: "{name: \"a\\nrun\"}", Field: "name"},
		{Spec: "{name: Local.rpm}", Field: "name"},
		{Spec: "{name: /usr/bin/dig}", Field: "name"},
	})
	moduletest.Fails(t, &h.Check("{name: '@Development Tools'}").Problems[0], "@Development Tools", "group")
}

func TestWhichVersionlocksAreHolds(t *testing.T) {
	h := setUp(t, "1.2-3.el9", "2.0-1.el9")
	h.dnf.Installed["App"] = "1.2-3.el9"
	for entry, holds := range map[string]bool{
		"App-0:1.2-3.el9.*": true, "\tApp-1.2-3.el9.noarch \r\n": true, "App-1.*": true, "0:App-1.2-3.el9.*": true, "A*": true,
		"App-0:1.1-1.el9.*": false, "!App-0:1.2-3.el9.*": false, "# App-0:1.2-3.el9.*": false, "App-libs-0:1.2-3.el9.*": false,
	} {
		h.Write(hosttest.VersionLocks, entry)
		testbed.Equal(t, entry+" is a hold", h.Plan("{name: App, hold: true}").Action == modules.None, holds)
	}
	h.Write(hosttest.VersionLocks, "A*")
	h.PlanFails("{name: App, state: latest}", "App is held")
	h.ApplyFails("{name: App, hold: false}", "a pattern that matches it")

	h.Remove("/etc/dnf/plugins/versionlock.conf")
	failure := h.PlanFails("{name: App, hold: true}", "python3-dnf-plugin-versionlock")
	testbed.Equal(t, "a pending package may bring it", failure.Missing != "", true)
}

func TestDnf5HasItsOwnListOfLocks(t *testing.T) {
	h := setUp(t, "1.2-3.fc41", "2.0-1.fc41")
	h.dnf.Installed["App"] = "1.2-3.fc41"
	h.Write("/usr/bin/dnf5", "")
	h.Remove("/usr/bin/dnf")
	h.Link("/usr/bin/dnf", "/usr/bin/dnf5")
	const list = "version = \"1.0\"\n[[packages]]\nname = \"App\"\n[[packages.conditions]]\nkey = \"evr\"\ncomparator = \"%s\"\nvalue = \"0:1.2-3.fc41\"\n"
	h.Write("/etc/dnf/versionlock.toml", fmt.Sprintf(list, "!="))
	h.Plans("{name: App, hold: true}", "update: App hold false -> true")
	h.Write("/etc/dnf/versionlock.toml", fmt.Sprintf(list, "="))
	h.Plans("{name: App, hold: true}", "none")
	h.PlanFails("{name: App, version: '2.0', hold: true}", "first apply `hold: false`")
}

func TestWhyTheIndexIsRefreshed(t *testing.T) {
	h := setUp(t, "1-1")
	reason := func(spec string) string {
		return strings.TrimPrefix(h.Plan(spec).Reason, "an apply refreshes the package index first, since ")
	}
	testbed.Equal(t, "the reason", reason("{name: App}"), "")
	testbed.Equal(t, "the reason", reason("{name: App, index_max_age: 0s}"), "it is older than 0s")
	h.Write("/etc/yum.repos.d/new.repo", "[new]\n")
	testbed.Equal(t, "the reason", reason("{name: App}"), "a repository has changed")
	h.Env.CacheDir = t.TempDir()
	testbed.Equal(t, "the reason", reason("{name: App}"), "it is empty")
}

func TestWithoutRootOnlyAChangeFails(t *testing.T) {
	h := setUp(t, "1-1")
	h.System.Privileged = false
	h.Plans("{name: App, state: absent}", "none")
	testbed.Equal(t, "the cause", h.PlanFails("{name: App}", "only root").Code, modules.Denied)
}
