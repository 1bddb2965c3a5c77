package packages_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

type files = map[string]string

func (h *host) downloads() int {
	return len(slices.DeleteFunc(h.Calls(), func(call string) bool { return !strings.Contains(call, " download ") }))
}

func TestAPackageWithoutScriptsIsKnownWhole(t *testing.T) {
	h := setUp(t,
		deb{Name: "web", Depends: []string{"libweb"}, Files: files{"/etc/web/conf": "port 80", "/etc/kept": "shipped"}},
		deb{Name: "libweb", Files: files{"/etc/web/types": "html"}},
	)
	h.Write("/etc/kept", "the administrator's")
	seen := h.Foresee("{name: web}")
	testbed.Same(t, "the effects", seen.Effects, "/etc/web/", "/etc/web/conf=port 80", "/etc/web/types=html")
	testbed.Same(t, "the doubts", seen.Doubts)
	testbed.Equal(t, "that is all", seen.Complete, true)
}

func TestScriptsPutWhatTheyNameInDoubt(t *testing.T) {
	h := setUp(t, deb{
		Name:   "web",
		Files:  files{"/etc/web/conf": "a", "/etc/web/key": "b"},
		Script: `DIR=/srv/web; mkdir -p "$DIR"; chmod 600 /etc/web/key; adduser --system webd`,
	})
	seen := h.Foresee("{name: web}")
	testbed.Same(t, "the effects", seen.Effects, "user:webd", "/etc/web/", "/etc/web/conf=a", "/etc/web/key?=b")
	testbed.Same(t, "the doubts", seen.Doubts, "/srv/web", "user:webd")
	testbed.Equal(t, "that is all", seen.Complete, false)
}

func TestShippedDeclarationsBringAccountsFoldersAndUnits(t *testing.T) {
	h := setUp(t, deb{
		Name: "web",
		Files: files{
			"/lib/sysusers.d/web.conf":        "u webd -",
			"/lib/tmpfiles.d/web.conf":        "d /var/webd 0750 webd",
			"/lib/systemd/system/web.service": "",
			"/lib/systemd/system/web.timer":   "",
		},
		Script: "deb-systemd-helper enable web.service web.timer\ndeb-systemd-invoke start web.service web.timer",
	})
	seen := h.Foresee("{name: web}")
	for _, effect := range []string{"user:webd", "group:webd", "/var/webd/", "service:web.service", "service:web.timer"} {
		testbed.Equal(t, effect+" is foreseen", slices.Contains(seen.Effects, effect), true)
	}
	testbed.Same(t, "the doubts", seen.Doubts, "group:webd", "user:webd")
}

func TestAStartedProgramMayWriteItsFoldersAndLogs(t *testing.T) {
	h := setUp(t, deb{
		Name: "web",
		Files: files{
			"/lib/systemd/system/web.service": "Requires=log.socket\nRuntimeDirectory=sockets\n",
			"/etc/logrotate.d/web":            "/var/log/access*.log {\n}\n",
		},
		Script: "deb-systemd-invoke start web.service",
	})
	testbed.Same(t, "the patterns", h.Foresee("{name: web}").Patterns,
		"/var/log/access*.log", "/run/web*", "service:web@*", "service:log.socket", "/run/sockets")
}

func TestShippedScriptsThatAScriptRunsAreReadToo(t *testing.T) {
	h := setUp(t, deb{
		Name: "web",
		Files: files{
			"/usr/sbin/make-key":       "#!/bin/sh\ntouch /etc/key",
			"/usr/share/web/functions": "set_up() { make-key; }",
			"/usr/sbin/never-run":      "#!/bin/sh\ntouch /etc/other",
		},
		Script: ". /usr/share/web/functions; set_up; add-shell web",
	})
	testbed.Same(t, "the doubts", h.Foresee("{name: web}").Doubts, "/etc/key", "/etc/shells")
}

func TestAccountsThatScriptsMake(t *testing.T) {
	for script, want := range map[string]string{
		"adduser --system --home /srv --group a": "user:a group:a",
		"adduser --system a --ingroup b":         "user:a",
		"adduser --group a":                      "group:a",
		"N=a; addgroup --system $N >/dev/null":   "group:a",
		"useradd -r -d /srv a":                   "user:a group:a",
		"useradd --gid=b a":                      "user:a",
		"adduser a b":                            "",
		"adduser $1":                             "",
	} {
		h := setUp(t, deb{Name: "web", Script: script})
		testbed.Equal(t, "the effects of "+script, strings.Join(h.Foresee("{name: web}").Effects, " "), want)
	}
}

func TestUpgradesAndRemovalsTakeFilesAway(t *testing.T) {
	h := setUp(t,
		deb{Name: "web", Version: "1", Files: files{"/etc/web.conf": "one", "/usr/sbin/old": ""}},
		deb{Name: "web", Version: "2", Files: files{"/etc/web.conf": "two", "/usr/sbin/new": ""}},
	)
	h.Applies("{name: web, version: 1}", "create: web + 1")
	upgrade := h.Foresee("{name: web, version: 2}")
	testbed.Same(t, "an upgrade's effects", upgrade.Effects, "/usr/sbin/new=", "-/usr/sbin/old")
	testbed.Equal(t, "a changed configuration file is in doubt", slices.Contains(upgrade.Doubts, "/etc/web.conf"), true)

	testbed.Same(t, "a removal's effects", h.Foresee("{name: web, state: absent}").Effects, "-/usr/sbin/old")
	testbed.Same(t, "a purge's effects", h.Foresee("{name: web, state: absent, purge: true}").Effects, "-/etc/web.conf", "-/usr/sbin/old")
}

func TestAPackageIsFetchedOnceAndHandedToApt(t *testing.T) {
	h := setUp(t, deb{Name: "web"})
	h.Foresee("{name: web}")
	h.Foresee("{name: web}")
	testbed.Equal(t, "the downloads", h.downloads(), 1)
	h.Applies("{name: web}", "create: web + 1.0")
	testbed.Equal(t, "apt has the file", h.Exists("/var/cache/apt/archives/web_1.0_all.deb"), true)
}

func TestADamagedFileInTheCacheIsNotHandedToApt(t *testing.T) {
	h := setUp(t, deb{Name: "web"})
	h.Foresee("{name: web}")
	cached, err := filepath.Glob(h.Env.CacheDir + "/apt/archives/*.deb")
	testbed.Must(t, err)
	testbed.Must(t, os.WriteFile(cached[0], []byte("damaged"), 0o644))
	h.Applies("{name: web}", "create: web + 1.0")
	testbed.Equal(t, "apt has the file", h.Exists("/var/cache/apt/archives/web_1.0_all.deb"), false)
}

func TestAPackageThatIsNotFetchedSaysWhy(t *testing.T) {
	h := setUp(t, deb{Name: "web"})
	h.Env.Sight = modules.SeesDeclared
	testbed.Equal(t, "the notice", h.Foresee("{name: web}").Notice, "the plan cannot see what this brings: --no-download is set")
	testbed.Equal(t, "the downloads", h.downloads(), 0)

	h.Env.Sight = modules.SeesPackages
	h.apt.Withdraw(hosttest.MainRepository, "web")
	testbed.Equal(t, "the notice has the cause", strings.Contains(h.Foresee("{name: web}").Notice, "404"), true)
}

func TestADryRunAsksACopyOfAnOutdatedIndex(t *testing.T) {
	h := setUp(t, deb{Name: "web"})
	h.apt.Publish(hosttest.MainRepository, deb{Name: "web", Version: "2.0"})
	h.apt.AgeIndex(48 * time.Hour)
	h.Env.Sight = modules.SeesPackages
	h.Plans("{name: web}", "create: web + 2.0")
	h.PlanFails("{name: wbe}", "the package index has no package wbe")

	h.Env.Sight = ""
	h.refreshes("{name: web}", "it is older than 24h0m0s")
}

func TestADryRunWaitsForAnIndexThatItCannotFetch(t *testing.T) {
	h := setUp(t, deb{Name: "web"})
	h.Write("/etc/apt/sources.list", "deb http://gone.example/debian stable main\n")
	h.apt.AgeIndex(48 * time.Hour)
	h.Env.Sight = modules.SeesPackages
	plan := h.Plan("{name: web}")
	testbed.Equal(t, "it only prepares", plan.Prepares, true)
	testbed.Equal(t, "the reason names the source", strings.Contains(plan.Reason, "gone.example"), true)
}
