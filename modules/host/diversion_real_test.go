//go:build real

package host_test

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
)

func testDiversionConforms(t *testing.T) {
	sh(t, "echo stock >/opt/subject")
	const remove = "dpkg-divert --rename --remove /opt/subject; dpkg-divert --rename "
	moduletest.Run(moduletest.Scenario{
		Driver:  driver(t, "diversion"),
		Spec:    "{path: /opt/subject, to: /opt/subject.stock, package: LOCAL}",
		Absent:  "{path: /opt/subject, state: absent}",
		Observe: observe(t, "dpkg-divert --list '/opt/*'; grep . /opt/subject* /dev/null"),
		Verify:  verify(t, "test ! -e /opt/subject; grep stock $(dpkg-divert --truename /opt/subject)"),
		Drifts: map[string]moduletest.Drift{
			"to":      {Do: shell(t, remove+"--local --add /opt/subject"), Paths: []string{"to", "file"}},
			"package": {Do: shell(t, remove+"--package other --divert /opt/subject.stock --add /opt/subject")},
		},
		Break:  unreadable(t, "/var/lib/dpkg/diversions"),
		Export: []string{},
	})
}

func testDiversionMakesWay(t *testing.T) {
	publish(t,
		deb{name: "stocked", files: map[string]string{"/usr/share/stocked/motd": "stock"}},
		deb{name: "latecomer", files: map[string]string{"/usr/share/stocked/late": "stock"}})
	const kept = "pkg: {package: {name: stocked}}"
	s := newState(t, kept+`
mine: {file: {path: /usr/share/stocked/motd, content: mine}}
aside: {diversion: {path: /usr/share/stocked/motd}}
copy: {file: {path: /opt/stock-motd, source: /usr/share/stocked/motd.distrib}}`)
	const made = "pkg=create aside=create mine=create copy=create"
	s.run("plan", made)
	s.run("apply", made, "--name=diverted")
	s.run("plan", "")
	equal(t, sh(t, "apt-get install -qq --reinstall stocked >/dev/null 2>&1; cat /usr/share/stocked/motd /opt/stock-motd"), "minestock")
	const gone = kept + "\nmine: {file: {path: /usr/share/stocked/motd, state: absent}}"
	s.set(gone).run("plan", "mine=delete copy=delete", "--name=diverted", "--prune")
	s.set(gone+"\naside: {diversion: {path: /usr/share/stocked/motd, state: absent, force: true}}").run("plan", "mine=delete aside=failed")
	s.set(kept).run("apply", "copy=delete mine=delete aside=delete", "--name=diverted", "--prune")
	equal(t, sh(t, "cat /usr/share/stocked/*"), "stock")

	s.set(`
aside: {diversion: {path: /usr/share/stocked/late}}
pkg: {package: {name: latecomer}}
mine: {file: {path: /usr/share/stocked/late, content: mine}}`).converge("aside=create pkg=create mine=create")
	s.set("aside: {diversion: {path: /usr/share/stocked/late, state: absent, force: true}}").converge("aside=delete")
	equal(t, sh(t, "cat /usr/share/stocked/late*; dpkg --verify stocked latecomer"), "stock")
}
