//go:build real

package host_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func testDnfConforms(t *testing.T, server *rpmServer) {
	server.offer(t, "conforms", "", rpmSpec{name: "App", version: "1.0~rc1"}, rpmSpec{name: "App", version: "2.0^git1"})
	const list = "/etc/dnf/plugins/versionlock.list"
	d := driver(t, "package")
	d.Env = modules.Env{CacheDir: t.TempDir(), StateDir: t.TempDir(), Jobs: 1}
	const spec = "{name: App, version: 1.0~rc1, hold: true}"
	testbed.Equal(t, "the first apply only refreshes", d.Apply(spec, d.Plan(spec)).Error.Stale, true)
	upgrade := "rpm -U /srv/rpms/conforms/noarch/App-2*; sed -i 's/^App-0:1.0~rc1/App-0:2.0^git1/' " + list
	moduletest.Run(moduletest.Scenario{
		Driver:  d,
		Spec:    spec,
		Absent:  "{name: App, state: absent, hold: false}",
		Observe: observe(t, "rpm -q App; grep App "+list),
		Verify:  verify(t, "rpm -q App-1.0~rc1; grep -F App-0:1.0~rc1 "+list),
		Drifts: map[string]moduletest.Drift{
			"version": {Do: shell(t, upgrade), Paths: []string{"App"}},
			"hold":    {Do: shell(t, "sed -i /^App/d "+list), Paths: []string{"App hold"}},
		},
		Break:  unreadable(t, list),
		Export: []string{"App"},
	})
}

// applies requires the changes of an apply that leaves nothing to do, for each resource that has some.
func (s *state) applies(want ...string) {
	s.t.Helper()
	r := s.report("apply")
	var got []string
	for _, o := range r.inOrder {
		if o.Status != "unchanged" {
			got = append(got, strings.ReplaceAll(o.String(), "-1.el9", "")+o.Error+o.Log)
		}
	}
	equal(s.t, strings.Join(got, "\n"), strings.Join(want, "\n"))
}

func testDnfTransactions(t *testing.T, server *rpmServer) {
	const long = "a-name-that-is-so-long-that-the-table-of-the-transaction-has-to-wrap-its-row"
	const installOnly = "Provides: installonlypkg(kernel)"
	server.offer(t, "main1", "",
		rpmSpec{name: "web", tags: "Requires: (libweb >= 1 or libold)\nRequires: mta\nRecommends: docs"},
		rpmSpec{name: "web", version: "3", tags: "Requires: libweb"},
		rpmSpec{name: "libweb"}, rpmSpec{name: "docs"},
		rpmSpec{name: "sendmail", tags: "Provides: mta\nProvides: perl(Mail::Send)"},
		rpmSpec{name: "postfix", tags: "Provides: mta"},
		rpmSpec{name: "foe", tags: "Conflicts: libweb"},
		rpmSpec{name: "heir", tags: "Obsoletes: " + long},
		rpmSpec{name: long}, rpmSpec{name: "libc", arch: "i686"},
		rpmSpec{name: "kern", tags: installOnly}, rpmSpec{name: "kern", version: "2", tags: installOnly},
	)
	server.offer(t, "preferred", "priority=10", rpmSpec{name: "web", version: "2", tags: "Requires: libweb\nRequires: mta"})
	s := newState(t, `
mail: {package: {name: 'perl(Mail::Send)'}}
web: {package: {name: web.noarch, version: 1}}
docs: {package: {name: docs, state: absent}}
rest: {package: {name: [libc.i686, `+long+`]}}
kern: {package: {name: kern, version: 0:1-1.el9}}`)
	s.applies("mail=create (also sendmail: - -> 1)", "web=create (web: - -> 1; also libweb: - -> 1)",
		"rest=create ("+long+": - -> 1; libc:i686: - -> 1)", "kern=create (kern: - -> 1)")
	s.applies()
	s.set("lib: {package: {name: libweb}}").applies("lib=update (libweb mark: automatic -> manual)")
	equal(t, sh(t, `dnf -q -C --disablerepo='*' repoquery --installed --qf '%{reason}' libweb`), "user")
	calls := s.spy("dnf")
	s.applies()
	equal(t, calls(), "")

	// Only one transaction can swap the provider without taking web along, so the removal must wait for the refresh too.
	s.set(`
postfix: {package: {name: postfix, index_max_age: 0s}}
sendmail: {package: {name: sendmail, state: absent}}
heir: {package: {name: heir}}
latest: {package: {name: [web, kern], state: latest}}`)
	s.applies("postfix=create (postfix: - -> 1)", "sendmail=delete (sendmail: 1 -> -)", "heir=create (heir: - -> 1; also "+long+": 1 -> -)",
		"latest=update (kern: 1 -> 1, 2; web: 1 -> 2)")
	s.applies()

	guarded := s.set(`
web: {package: {name: web}}
old: {package: {name: kern, version: 1}}
foe: {package: {name: foe}}`).run("plan", "foe=failed")
	contains(t, guarded.byID["foe"].Error, "that would remove web, which the files declare")
	s.set("gone: {package: {name: [libweb, kern], state: absent}}").applies("gone=delete (kern: 1, 2 -> -; libweb: 1 -> -; also web: 2 -> -)")
	s.set("web: {package: {name: web, version: '1*', recommends: false}}").applies("web=create (web: - -> 1; also libweb: - -> 1)")
}

func testDnfFailures(t *testing.T, server *rpmServer) {
	server.offer(t, "faulty", "",
		rpmSpec{name: "sound"}, rpmSpec{name: "forged", unsigned: true}, rpmSpec{name: "needy", tags: "Requires: nothing"},
		rpmSpec{name: "stubborn", sections: "%files\n%pre\nexit 1"}, rpmSpec{name: "moving"},
	)
	s := newState(t, "forged: {package: {name: forged}}\nafter: {file: {path: /etc/hosts}}")
	contains(t, s.report("plan").byID["forged"].Notice, "cannot see what this brings", "GPG check FAILED")
	r := s.set(`
stubborn: {package: {name: stubborn}}
sound: {package: {name: sound}}
needy: {package: {name: needy}}
unknown: {package: {name: sound-1.0}}
purge: {package: {name: other, state: absent, purge: true}}`).run("apply", "stubborn=failed sound=create needy=failed unknown=failed purge=failed")
	contains(t, r.byID["stubborn"].Error, "the package stubborn failed")
	contains(t, r.byID["needy"].Error, "nothing provides nothing")
	contains(t, r.byID["unknown"].Error, "a version goes in `version`")
	contains(t, r.byID["purge"].Error, "dnf has no `purge`")
	contains(t, s.set("forged: {package: {name: forged}}").run("apply", "forged=failed").byID["forged"].Error, "GPG check FAILED")

	testbed.Write(t, "/var/lib/dnf/rpmdb_lock.pid", fmt.Sprint(os.Getpid()), 0o644)
	locked := s.set("sound: {package: {name: sound, state: absent}, timeout: 2s}").run("apply", "sound=failed")
	contains(t, locked.byID["sound"].Error, "(tests) holds /var/lib/dnf/rpmdb_lock.pid")
	sh(t, "rm /var/lib/dnf/rpmdb_lock.pid")

	// The index still lists a file that the mirror has dropped.
	sh(t, "rm /srv/rpms/faulty/noarch/moving-*")
	buildRPMs(t, "faulty", rpmSpec{name: "moving", version: "2"})
	s.set("moving: {package: {name: moving}}").applies("moving=create (moving: - -> 2)")
}

// shopVersion has a configuration file for each way in which rpm treats one.
func shopVersion(version string) rpmSpec {
	return rpmSpec{
		name: "shop", version: version,
		install: `
mkdir -p etc/shop var/lib/shop opt/shop/deep usr/lib/systemd/system usr/lib/sysusers.d
for name in kept replaced untouched dropped; do echo %{version} >etc/shop/$name; done
echo same >etc/shop/same
[ %{version} = 1 ] || rm etc/shop/dropped
echo program >opt/shop/deep/run; ln opt/shop/deep/run opt/shop/twin; ln -s deep/run opt/shop/link
for unit in chosen plain; do printf '[Service]\nExecStart=/bin/sleep 1000\n[Install]\nWantedBy=multi-user.target\n' >usr/lib/systemd/system/$unit.service; done
echo 'u shop -' >usr/lib/sysusers.d/shop.conf`,
		sections: `%files
%dir /etc/shop
%config(noreplace) %attr(0644,root,shop) /etc/shop/kept
%config(noreplace) /etc/shop/untouched
%config /etc/shop/same
%config /etc/shop/replaced
%if %{version} == 1
%config /etc/shop/dropped
%endif
%dir %attr(0750,shop,shop) /var/lib/shop
%ghost /var/lib/shop/state
%attr(4755,root,root) /opt/shop/deep/run
%attr(4755,root,root) /opt/shop/twin
/opt/shop/link
/usr/lib/systemd/system/*
/usr/lib/sysusers.d/*
%pre
getent passwd shop >/dev/null || useradd -r -U shop
%post
[ $1 != 1 ] || systemctl --no-reload preset chosen.service plain.service
echo made >"$(echo /srv/by)-script"`,
	}
}

// testDnfForesight declares what rpm leaves, so the plan must find nothing to do but for the package.
func testDnfForesight(t *testing.T, server *rpmServer) {
	server.offer(t, "shop", "", shopVersion("1"), shopVersion("2"))
	s := newState(t, `
shop: {package: {name: shop, version: 1}}
conf: {file: {path: /etc/shop/kept, content: "1\n", mode: "0644", group: shop}}
data: {directory: {path: /var/lib/shop, mode: "0750", owner: shop}}
parent: {directory: {path: /opt/shop/deep, mode: "0755"}}
run: {file: {path: /opt/shop/deep/run, content: "program\n", mode: "4755"}}
twin: {line: {path: /opt/shop/twin, line: program}}
link: {symlink: {path: /opt/shop/link, target: deep/run}}
ghost: {file: {path: /var/lib/shop/state, state: absent}}
chosen: {service: {name: chosen, enabled: true}}
plain: {service: {name: plain, enabled: false}}
script: {file: {path: /srv/by-script, content: "made\n"}}`)
	s.run("plan", "shop=create script=create")
	simulated := s.run("plan", "shop=create", "--simulate")
	equal(t, simulated.byID["shop"].Notice+sh(t, "rpm -qa shop; ls /srv | grep script || true"), "")
	s.run("apply", "shop=create")

	sh(t, "cd /etc/shop; for name in kept replaced same dropped; do echo mine >$name; done; chmod 700 /var/lib/shop")
	resources := "shop: {package: {name: shop, version: 2}}\ndata: {directory: {path: /var/lib/shop, mode: '0750'}}\n"
	for name, text := range map[string]string{
		"kept": "mine", "kept.rpmnew": "2", "replaced": "2", "replaced.rpmsave": "mine", "untouched": "2", "same": "mine", "dropped.rpmsave": "mine",
	} {
		resources += fmt.Sprintf("%s: {file: {path: /etc/shop/%s, content: \"%s\\n\"}}\n", strings.ReplaceAll(name, ".", "-"), name, text)
	}
	s.set(resources + "dropped: {file: {path: /etc/shop/dropped, state: absent}}").converge("shop=update")
}
