//go:build real

package host_test

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// TestRealSettings runs in one container of each release all of the system's settings that need no kernel of their own.
func TestRealSettings(t *testing.T) {
	if !testbed.InsideEachDebian(t, func(d *testbed.Debian) {
		d.Offer("machine")
		d.Offer("python")
		d.Write("/root/manual/system", testbed.Manual(t, "docs/system.md").Take("hostname:"), 0o644)
		for _, kind := range strings.Fields("hostname timezone locale mount alternative debconf diversion pip") {
			d.Write("/root/manual/"+kind, testbed.Manual(t, "docs/kinds/host/"+kind+".md").Take("    "+kind+":"), 0o644)
		}
	}) {
		return
	}
	t.Run("BareHost", testSettingsOnABareHost)
	t.Run("Reference", testSettingsReference)
	t.Run("HostnameConforms", testHostnameConforms)
	t.Run("TimezoneConforms", testTimezoneConforms)
	t.Run("LocaleConforms", testLocaleConforms)
	t.Run("MountConforms", testMountConforms)
	t.Run("MountOrder", testMountOrder)
	t.Run("MountFailures", testMountFailures)
	t.Run("MountBinds", testMountBinds)
	t.Run("MountUndo", testMountUndo)
	t.Run("AlternativeConforms", testAlternativeConforms)
	t.Run("AlternativeSiblings", testAlternativeSiblings)
	t.Run("DebconfConforms", testDebconfConforms)
	t.Run("DebconfPassword", testDebconfPassword)
	t.Run("DiversionConforms", testDiversionConforms)
	t.Run("DiversionMakesWay", testDiversionMakesWay)
	t.Run("PipOnABareHost", testPipOnABareHost)
	t.Run("PipConforms", testPipConforms)
	t.Run("PipFollowsTheIndex", testPipFollowsTheIndex)
	t.Run("Prune", testSettingsPrune)
	t.Run("Adoption", testSettingsAdoption)
}

func testSettingsOnABareHost(t *testing.T) {
	s := example(t, "system")
	plan := s.run("plan", "name=update zone=update locales=create german=create cache=create cache-note=create")
	testbed.Equal(t, "the file below the mount is provisional", plan.byID["cache-note"].Provisional, true)
	applied := s.run("apply", "name=update zone=update locales=create german=create cache=create cache-note=create")
	for _, id := range []string{"name", "zone", "german", "cache"} {
		equal(t, applied.byID[id].changes(), plan.byID[id].changes())
	}
	s.run("plan", "")
	equal(t, sh(t, "hostname -f; sudo true 2>&1; date -d @0 +%H"), "db1.example.com\n19")
	equal(t, sh(t, ". /etc/default/locale; export LANG; locale mon | cut -d ';' -f 3"), "März")

	// An upgrade of the package makes the archive anew, and must keep the locale. Nor may tzdata's scripts undo the zone.
	sh(t, "dpkg-reconfigure -f noninteractive locales tzdata 2>&1")
	s.run("plan", "")
}

func testSettingsReference(t *testing.T) {
	for _, c := range []struct{ kind, want, check string }{
		{"hostname", "name=update", "hostname | grep -x web1.example.com; getent hosts web1; ! getent hosts db1"},
		{"timezone", "zone=update", "date -d @0 +%Z | grep CET"},
		{"locale", "english=create", "locale -a | grep -x en_US.utf8; grep -x LANG=en_US.UTF-8 /etc/default/locale"},
		{"mount", "scratch=create", "findmnt /srv/scratch | grep nosuid,nodev; findmnt --verify"},
		{"alternative", "pager=create", "readlink -f /usr/bin/pager | grep /cat"},
		{"diversion", "stock-issue=create", "test -f /etc/issue.net.distrib -a ! -e /etc/issue.net"},
		{"debconf", "mail-name=create", "debconf-show postfix | grep mail.example.com"},
	} {
		example(t, c.kind).converge(c.want)
		sh(t, c.check)
	}
}

func testHostnameConforms(t *testing.T) {
	moduletest.Run(moduletest.Scenario{
		Driver:  driver(t, "hostname"),
		Spec:    "{name: app2}",
		Observe: observe(t, "hostname; cat /etc/hostname /etc/hosts"),
		Verify:  verify(t, `test "$(hostname) $(hostname -f) $(cat /etc/hostname)" = "app2 app2.example.com app2"`),
		Drifts:  map[string]moduletest.Drift{"name": {Do: shell(t, "hostname other")}},
		Break:   unreadable(t, "/etc/hostname"),
		Export:  []string{},
	})
	fight := newState(t, "name: {hostname: {name: app2}}\nhosts: {file: {path: /etc/hosts, content: 127.0.0.1 localhost}}")
	contains(t, fight.report("plan").byID["name"].Error, "would undo each other")
}

func testTimezoneConforms(t *testing.T) {
	moduletest.Run(moduletest.Scenario{
		Driver:  driver(t, "timezone"),
		Spec:    "{name: Asia/Tokyo}",
		Observe: observe(t, "readlink /etc/localtime; cat /etc/timezone"),
		Verify:  verify(t, `test "$(date +%Z)" = JST; test ! -e /etc/timezone || grep Tokyo /etc/timezone`),
		Drifts:  map[string]moduletest.Drift{"name": {Do: shell(t, "rm /etc/localtime; cp /usr/share/zoneinfo/UTC /etc/localtime")}},
		Break:   unreadable(t, "/usr/share/zoneinfo/Asia"),
		Export:  []string{},
	})
}

func testLocaleConforms(t *testing.T) {
	// The system's list has this one as "en_HK ISO-8859-1", which is quick to generate, and goes by two names.
	moduletest.Run(moduletest.Scenario{
		Driver:  driver(t, "locale"),
		Spec:    "{name: en_HK.iso88591}",
		Absent:  "{name: en_HK.ISO-8859-1, state: absent}",
		Observe: observe(t, "locale -a; cat /etc/locale.gen"),
		Verify:  verify(t, "locale -a | grep -x en_HK; grep -x 'en_HK ISO-8859-1' /etc/locale.gen"),
		Drifts: map[string]moduletest.Drift{
			"name": {Do: shell(t, "sed -i 's/^en_HK/# &/' /etc/locale.gen"), Paths: []string{"listed"}},
		},
		Break:  unreadable(t, "/etc/locale.gen"),
		Export: []string{"en_HK"},
	})
	newState(t, "c: {locale: {name: C.utf8, default: true}}").converge("c=update")
	equal(t, sh(t, "grep LANG= /etc/default/locale"), "LANG=C.UTF-8")
}

func testAlternativeConforms(t *testing.T) {
	sh(t, "update-alternatives --install /usr/local/bin/answer answer /usr/bin/false 90")
	const install = "update-alternatives --install /usr/local/bin/answer answer /usr/bin/true "
	const follower = " --slave /usr/local/bin/answer-aloud answer-aloud /usr/bin/yes"
	moduletest.Run(moduletest.Scenario{
		Driver: driver(t, "alternative"),
		Spec: "{name: answer, path: /usr/bin/true, link: /usr/local/bin/answer, priority: -5, " +
			"followers: [{name: answer-aloud, link: /usr/local/bin/answer-aloud, path: /usr/bin/yes}]}",
		Absent:  "{name: answer, path: /usr/bin/true, state: absent}",
		Observe: observe(t, "update-alternatives --query answer; readlink -f /usr/local/bin/answer*"),
		Verify:  verify(t, "answer; readlink -f /usr/local/bin/answer-aloud | grep yes"),
		Drifts: map[string]moduletest.Drift{
			"path":      {Do: shell(t, "update-alternatives --auto answer"), Paths: []string{"selected", "mode"}},
			"name":      {Do: shell(t, "ln -sf /usr/bin/false /etc/alternatives/answer"), Paths: []string{"selected"}},
			"link":      {Do: shell(t, "rm /usr/local/bin/answer"), Paths: []string{"/usr/local/bin/answer"}},
			"priority":  {Do: shell(t, install+"7"+follower)},
			"followers": {Do: shell(t, install+"-5")},
		},
		Break:  unreadable(t, "/var/lib/dpkg/alternatives/answer"),
		Export: []string{"answer"},
	})
}

func testAlternativeSiblings(t *testing.T) {
	s := newState(t, `
low: {alternative: {name: tool, link: /usr/local/bin/tool, path: /opt/low, priority: 1, state: present}}
high: {alternative: {name: tool, path: /usr/bin/true, priority: 2, state: auto}}
program: {file: {path: /opt/low, content: "", mode: "0755"}}`)
	contains(t, s.converge("program=create low=create high=create").byID["high"].changes(), "selected: /opt/low -> /usr/bin/true")
	s.set("low: {alternative: {name: tool, path: /opt/low}}").converge("low=update")
	s.set("best: {alternative: {name: tool, state: auto}}").converge("best=update")
	s.set(`
high: {alternative: {name: tool, path: /usr/bin/true, state: absent}}
low: {alternative: {name: tool, path: /opt/low, state: absent}}`).converge("high=delete low=delete")
	sh(t, "test ! -L /usr/local/bin/tool")

	publish(t, deb{
		name:     "reader",
		files:    map[string]string{"/usr/lib/reader": ""},
		postinst: "update-alternatives --install /usr/bin/pager pager /usr/lib/reader 3",
	})
	s.set("reader: {package: {name: reader}}\npager: {alternative: {name: pager, path: /usr/lib/reader}}")
	testbed.Equal(t, "what a script may register is provisional", s.report("plan").byID["pager"].Provisional, true)
	s.run("apply", "reader=create pager=update")
	sh(t, "update-alternatives --query pager | grep -x 'Priority: 3'")
}

func testDebconfConforms(t *testing.T) {
	moduletest.Run(moduletest.Scenario{
		Driver:  driver(t, "debconf"),
		Spec:    `{package: asker, question: asker/motto, type: string, value: ' a: "b" # \c', seen: true}`,
		Absent:  "{package: asker, question: asker/motto, state: absent}",
		Observe: observe(t, "debconf-show asker"),
		Verify:  verify(t, `debconf-show asker | grep -Fx '* asker/motto:  a: "b" # \c'`),
		Drifts: map[string]moduletest.Drift{
			"value": {Do: shell(t, "echo SET asker/motto other | debconf-communicate")},
			"seen":  {Do: shell(t, "echo FSET asker/motto seen false | debconf-communicate")},
		},
		Inert:  []string{"type"},
		Break:  unreadable(t, "/var/cache/debconf/config.dat"),
		Export: []string{"asker", "tzdata", "locales"},
	})
}

func testDebconfPassword(t *testing.T) {
	publish(t, deb{name: "vault", postinst: `. /usr/share/debconf/confmodule
db_get vault/password; echo "$RET" >/root/given; db_set vault/password ""; db_fset vault/password seen false
db_get vault/open; echo "$RET" >>/root/given; db_fset vault/open seen false`})
	s := newState(t, `
vault: {package: {name: vault}}
password: {debconf: {package: vault, question: vault/password, type: password, value: hunter2}}
open: {debconf: {package: vault, question: vault/open, type: boolean, value: true}}`)
	plan := s.run("plan", "password=create open=create vault=create")
	applied := s.run("apply", "password=create open=create vault=create")
	testbed.Equal(t, "a report shows the password", strings.Contains(plan.raw+applied.raw, "hunter2"), false)
	equal(t, sh(t, "cat /root/given"), "hunter2\ntrue")
	s.run("apply", "")
	equal(t, sh(t, "grep -rl hunter2 /var/cache/debconf "+s.dir+"/state || true"), "")
}

func testSettingsPrune(t *testing.T) {
	const kept = "kept: {file: {path: /etc/hosts}}"
	s := newState(t, kept+`
choice: {alternative: {name: passing, link: /usr/local/bin/passing, path: /usr/bin/true}}
module: {kernel_module: {name: passing, state: blacklisted}}
data: {mount: {path: /srv/passing, source: tmpfs}}`)
	s.run("apply", "choice=create module=create data=create", "--name=passing")
	pruned := s.set(kept).run("apply", "module=delete choice=delete", "--name=passing", "--prune")
	contains(t, pruned.byID["data"].Notice, "holds data")
	sh(t, "mountpoint /srv/passing; test ! -L /usr/local/bin/passing; test ! -e /etc/modprobe.d/trueup-passing.conf")
}

// testSettingsAdoption exports what the other tests have left, and requires that reading it starts no program.
func testSettingsAdoption(t *testing.T) {
	s := newState(t, "")
	sh(t, "trueup export --sensitive host >"+s.dir+"/trueup.yaml")
	for _, kind := range strings.Fields("hostname timezone locale mount alternative diversion pip") {
		contains(t, testbed.Read(t, s.dir+"/trueup.yaml"), "    "+kind+":\n")
	}
	s.run("plan", "")
	for _, kind := range strings.Fields("hostname timezone locale mount alternative diversion pip") {
		sh(t, "trueup export "+kind+" >"+s.dir+"/trueup.yaml")
		s.prefix = []string{"PATH=/usr/local/bin"}
		s.run("apply", "")
	}
}
