//go:build real

package host_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// deb is a package to build. Its files in /etc are configuration files.
type deb struct {
	name, version, arch, fields, postinst string
	files                                 map[string]string
}

// build adds packages to the flat repository in a folder.
func build(t *testing.T, repository string, debs ...deb) {
	t.Helper()
	sh(t, "mkdir -p "+repository+"; touch "+repository+"/Packages")
	index := testbed.Read(t, repository+"/Packages")
	for _, d := range debs {
		root := t.TempDir()
		control := fmt.Sprintf("Package: %s\nVersion: %s\nArchitecture: %s\nMaintainer: trueup\n%sDescription: for a test\n",
			d.name, cmp.Or(d.version, "1.0"), cmp.Or(d.arch, "all"), strings.TrimLeft(d.fields+"\n", "\n"))
		testbed.Write(t, root+"/DEBIAN/control", control, 0o644)
		if d.postinst != "" {
			testbed.Write(t, root+"/DEBIAN/postinst", "#!/bin/sh\nset -e\n"+d.postinst+"\n", 0o755)
		}
		conffiles := ""
		for path, text := range d.files {
			testbed.Write(t, root+path, text, 0o644)
			if strings.HasPrefix(path, "/etc/") {
				conffiles += path + "\n"
				testbed.Write(t, root+"/DEBIAN/conffiles", conffiles, 0o644)
			}
		}
		file := fmt.Sprintf("%s_%d_all.deb", d.name, len(index))
		sh(t, fmt.Sprintf("chmod 755 %s; dpkg-deb -Znone --build %[1]s %s/%s", root, repository, file))
		data := testbed.Read(t, repository+"/"+file)
		index += fmt.Sprintf("%sFilename: ./%s\nSize: %d\nSHA256: %x\n\n", control, file, len(data), sha256.Sum256([]byte(data)))
	}
	testbed.Write(t, repository+"/Packages", index, 0o644)
}

// sign makes a signed suite of a flat repository. The keys are /srv/signer.gpg and .asc, and /srv/stranger.gpg, which has signed nothing.
func sign(t *testing.T, repository, suite string) {
	sh(t, "cd "+repository+"; suite="+suite+`; mkdir -p dists/$suite/main/binary-all; mv Packages dists/$suite/main/binary-all; cd dists/$suite
		index=main/binary-all/Packages
		printf 'Suite: %s\nDate: %s\nComponents: main\nArchitectures: all\nSHA256:\n %s %s %s\n' $suite "$(date -Ru)" $(sha256sum <$index | cut -c-64) $(stat -c %s $index) $index >Release
		for name in signer stranger; do gpg -q --batch --passphrase '' --quick-generate-key $name ed25519; gpg --export $name >/srv/$name.gpg; done
		gpg -q --clearsign -u signer -o InRelease Release; gpg --armor --export signer >/srv/signer.asc`)
}

// publish adds packages to the host's own source, and refreshes the index.
func publish(t *testing.T, debs ...deb) {
	t.Helper()
	build(t, "/srv/debs", debs...)
	sh(t, "apt-get -q update")
}

func installed(t *testing.T, names string) string {
	t.Helper()
	return sh(t, "dpkg-query -W -f '${Package} ${Version} ${db:Status-Abbrev}\\n' "+names+" 2>/dev/null | grep -v ' un $' | xargs")
}

func testPackageConforms(t *testing.T) {
	publish(t, deb{name: "subject"}, deb{name: "subject", version: "2.0"})
	moduletest.Run(moduletest.Scenario{
		Driver: driver(t, "package"), Spec: "{name: subject, version: 1.0, hold: true}", Absent: "{name: subject, state: absent, hold: false}",
		Observe: observe(t, "dpkg -s subject; apt-mark showhold"), Verify: verify(t, "dpkg -l subject | grep -q '^hi  subject  *1.0 '"),
		Drifts: map[string]moduletest.Drift{
			"version": {Do: shell(t, "apt-get -y --allow-change-held-packages install subject=2.0; apt-mark hold subject"), Paths: []string{"subject"}},
			"hold":    {Do: shell(t, "apt-mark unhold subject"), Paths: []string{"subject hold"}},
		},
		Break: unreadable(t, "/var/lib/dpkg/status"), Export: []string{"subject"},
	})
	contains(t, newState(t, "p: {package: {name: subject, version: 2.0}}").run("apply", "p=failed").byID["p"].Error, "subject is held")
}

func testPackageBatch(t *testing.T) {
	publish(t, deb{name: "one", fields: "Depends: one-lib"}, deb{name: "one-lib"}, deb{name: "two", fields: "Depends: two-lib"}, deb{name: "two-lib"}, deb{name: "three"},
		deb{name: "sound"}, deb{name: "unsound", postinst: "echo it went wrong; exit 1"}, deb{name: "needy", fields: "Depends: nonesuch"})
	s := newState(t, "a: {package: {name: one}}\nb: {package: {name: [two, three]}}")
	calls := s.spy("apt-get", "dpkg-query")
	r := s.run("apply", "a=create b=create")
	equal(t, r.byID["a"].changes(), "one: - -> 1.0; also one-lib: - -> 1.0")
	equal(t, r.byID["b"].changes(), "three: - -> 1.0; two: - -> 1.0; also two-lib: - -> 1.0")
	// One read and one simulation plan the batch; one call installs it; one read checks it.
	if log := calls(); strings.Count(log, "dpkg-query ") != 2 || strings.Count(log, "apt-get ") != 2 || strings.Count(log, "--simulate") != 1 {
		t.Fatalf("the calls were\n%s", log)
	}

	contains(t, sh(t, "trueup plan -v "+s.dir), "package two, three")
	s.set("b: {package: {name: [two, three]}, protect: true}").run("apply", "")
	contains(t, s.set("c: {package: {name: three, state: absent}}").run("apply", "c=failed").byID["c"].Error, "protected")

	s.set("good: {package: {name: sound}}\nneedy: {package: {name: needy}}\nbad: {package: {name: unsound}}\ntypo: {package: {name: so.nd}}")
	r = s.run("apply", "good=create needy=failed bad=failed typo=failed")
	contains(t, r.byID["needy"].Error+r.byID["needy"].Log, "cannot install needy", "nonesuch")
	contains(t, r.byID["bad"].Error+r.byID["bad"].Log, "the package unsound failed", "it went wrong")
	contains(t, r.byID["typo"].Error, "has no package so.nd")
	s.set("first: {command: {run: ['true'], always: true}}\nneedy: {package: {name: needy}}").run("plan", "first=run needy=deferred")
	// What is half configured is neither present nor absent.
	contains(t, s.set("bad: {package: {name: unsound}}").run("plan", "bad=update").byID["bad"].changes(), "half-configured")
	s.set("bad: {package: {name: unsound, state: absent}}").converge("bad=delete")
}

func testPackageSideEffects(t *testing.T) {
	publish(t, deb{name: "floor"}, deb{name: "top", fields: "Depends: floor"}, deb{name: "base"}, deb{name: "content", fields: "Depends: base"},
		deb{name: "rival", fields: "Conflicts: top"},
		deb{name: "chatty", fields: "Recommends: extra"}, deb{name: "extra"}, deb{name: "clingy", fields: "Depends: extra"})
	// The second is a dependency of the first, across a barrier.
	s := newState(t, "top: {package: {name: top}}\nc: {file: {path: /etc/hosts}}\nfloor: {package: {name: floor}}")
	equal(t, s.converge("top=create floor=update").byID["floor"].changes(), "floor mark: automatic -> manual")
	equal(t, sh(t, "apt-mark showmanual top floor | xargs; apt-mark auto floor >/dev/null"), "floor top")
	// Here it is not: base-files provides what the first needs.
	s.set("a: {package: {name: content}}\nc: {file: {path: /etc/hosts}}\nb: {package: {name: base}}").converge("a=create b=create")
	const system = "find /var/lib/apt /var/lib/dpkg /var/cache/apt /var/log/apt -printf '%p %T@ %s\\n'; apt-mark showauto | grep -x floor"
	sh(t, system)
	before := sh(t, system)
	r := s.set("top: {package: {name: top}}\nrival: {package: {name: rival}}\nfloor: {package: {name: floor, state: absent}}").run("plan", "rival=failed floor=failed")
	contains(t, r.byID["rival"].Error, "would remove top, which the files declare")
	contains(t, r.byID["floor"].Error, "would remove top, which the files declare")
	s.set("floor: {package: {name: floor}}\nrival: {package: {name: rival}}").run("plan", "floor=update rival=create")
	equal(t, sh(t, system), before)
	equal(t, s.converge("floor=update rival=create").byID["rival"].changes(), "rival: - -> 1.0; also top: 1.0 -> -")

	s.set("no: {package: {name: extra, state: absent}}\nchatty: {package: {name: chatty}}").converge("chatty=create")
	equal(t, installed(t, "chatty extra"), "chatty 1.0 ii")
	r = s.set("no: {package: {name: extra, state: absent}}\nclingy: {package: {name: clingy}}").run("apply", "clingy=failed")
	contains(t, r.byID["clingy"].Error, "needs extra, which the files declare absent")
}

func testPackageVersions(t *testing.T) {
	conf := func(text string) map[string]string { return map[string]string{"/etc/tuned.conf": text} }
	publish(t, deb{name: "tuned", version: "1.9", files: conf("old")}, deb{name: "tuned", version: "1.10~rc1", files: conf("rc")},
		deb{name: "tuned", version: "1.10", files: conf("new")}, deb{name: "tuned-addon", fields: "Depends: tuned (>= 1.10)"})
	s := newState(t, "p: {package: {name: tuned, version: '0:1.09'}}")
	s.converge("p=create")
	sh(t, "echo mine >/etc/tuned.conf")
	s.set("p: {package: {name: tuned, version: '>= 1.9'}}").run("plan", "")
	r := s.set("p: {package: {name: tuned, version: 1.9}}\na: {package: {name: tuned-addon}}").run("plan", "a=failed")
	contains(t, r.byID["a"].Error, "declare its version as 1.9")
	equal(t, s.set("p: {package: {name: tuned, state: latest}}").converge("p=update").byID["p"].changes(), "tuned: 1.9 -> 1.10")
	equal(t, s.set("p: {package: {name: tuned, version: '1.10~*'}}").converge("p=update").byID["p"].changes(), "tuned: 1.10 -> 1.10~rc1")
	contains(t, s.set("p: {package: {name: tuned, version: 3}}").run("apply", "p=failed").byID["p"].Error, "no version 3 of tuned")
	s.set("p: {package: {name: tuned, state: absent}}").converge("p=delete")
	equal(t, sh(t, "cat /etc/tuned.conf"), "mine")
	s.set("p: {package: {name: tuned, state: absent, purge: true}}").converge("p=delete")
	sh(t, "test ! -e /etc/tuned.conf")
}

func testPackageStates(t *testing.T) {
	publish(t, deb{name: "provider", fields: "Provides: virtual, tangible"}, deb{name: "tangible"}, deb{name: "flaky", postinst: "test -e /run/flaky"},
		deb{name: "eager", postinst: "systemctl daemon-reload; deb-systemd-invoke start eager.service",
			files: map[string]string{"/lib/systemd/system/eager.service": sleeper}})
	s := newState(t, "v: {package: {name: virtual}}")
	s.converge("v=create")
	contains(t, s.set("v: {package: {name: virtual}}\np: {package: {name: provider, state: absent}}").run("plan", "p=failed").byID["p"].Error, "provides virtual")
	s.set("v: {package: {name: [virtual, awk]}}\nreal: {package: {name: tangible}}").converge("real=create")

	s.set("f: {package: {name: flaky}}").run("apply", "f=failed")
	sh(t, "touch /run/flaky")
	s.converge("f=update")

	// dpkg dies in the middle of the install, after which apt alone would refuse to go on.
	publish(t, deb{name: "crashing", postinst: "test -e /run/crashed || { touch /run/crashed; kill -9 $PPID; }"})
	s.set("c: {package: {name: crashing}}").run("apply", "c=failed")
	s.converge("c=update")

	// The unit is enabled, so that the package's script would start it.
	const policy = "#!/bin/sh\nexit 0"
	sh(t, "ln -s /lib/systemd/system/eager.service /etc/systemd/system/multi-user.target.wants/; echo '"+policy+"' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d")
	s.set("e: {package: {name: eager, no_start: true}}").converge("e=create")
	equal(t, sh(t, "systemctl is-active eager || true; cat /usr/sbin/policy-rc.d*; rm /usr/sbin/policy-rc.d"), "inactive\n"+policy)
	sh(t, "dpkg -P eager")
	s.set("e: {package: {name: eager}}").converge("e=create")
	sh(t, "systemctl is-active eager")

	sh(t, "mv /usr/bin/dpkg-query /root/")
	defer sh(t, "mv /root/dpkg-query /usr/bin/")
	contains(t, s.run("plan", "e=failed").byID["e"].Error, "this system has no apt")
}

func testPackageLocks(t *testing.T) {
	publish(t, deb{name: "patient"})
	for _, path := range []string{"/var/lib/apt/lists/lock", "/var/lib/dpkg/lock-frontend"} {
		lock, err := os.OpenFile(path, os.O_RDWR, 0)
		testbed.Must(t, err)
		testbed.Must(t, unix.FcntlFlock(lock.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
		s := newState(t, "p: {package: {name: patient, index_max_age: 0s}, timeout: 2s}")
		contains(t, s.run("apply", "p=failed").byID["p"].Error, fmt.Sprintf("process %d (tests) holds %s", os.Getpid(), path))
		sh(t, "test -e "+path)
		if time.AfterFunc(time.Second, func() { _ = lock.Close() }); strings.Contains(path, "dpkg") {
			s.set("p: {package: {name: patient}}").run("apply", "p=create")
		}
	}
}

func testPackageIndex(t *testing.T) {
	publish(t, deb{name: "moving"})
	sh(t, "apt-get -y install moving")
	build(t, "/srv/debs", deb{name: "moving", version: "2.0"}, deb{name: "brand-new"})
	s := newState(t, "m: {package: {name: moving, state: latest}}")
	calls := s.spy("apt-get")
	refreshes := func(want int) {
		t.Helper()
		if log := calls(); strings.Count(log, " update") != want {
			t.Fatalf("want %d refreshes in\n%s", want, log)
		}
	}
	const age = "find /etc/apt -exec touch -d '3 days ago' {} +; touch -d '2 days ago' /var/lib/apt/lists /var/lib/apt/lists/partial"
	sh(t, age)
	contains(t, s.run("plan", "m=deferred", "--no-download").byID["m"].Reason, "older than")
	s.set("m: {package: {name: moving}}").run("apply", "")
	refreshes(0)

	// Plans share one copy of the index. They leave the system's alone, and run none of its hooks.
	testbed.Write(t, "/etc/apt/apt.conf.d/hook", `APT::Update::Post-Invoke-Success {"touch /run/hooked";};`, 0o644)
	system := observe(t, "ls -l --full-time /var/lib/apt/lists /var/cache/apt /run/hooked")
	before := system()
	s.set("m: {package: {name: moving, state: latest}}").run("plan", "m=update")
	s.set("m: {package: {name: unheard-of}}").run("plan", "m=failed")
	equal(t, s.set("n: {package: {name: brand-new}}").run("plan", "n=create", "--simulate").byID["n"].Notice, "")
	equal(t, system(), before)
	refreshes(1)
	sh(t, "rm /etc/apt/apt.conf.d/hook")

	s.set("m: {package: {name: moving, state: latest}}\nn: {package: {name: brand-new}}").run("apply", "m=update n=create")
	refreshes(1)
	sh(t, age)
	s.run("apply", "")
	s.run("plan", "")
	refreshes(1)

	build(t, "/srv/left", deb{name: "left"})
	build(t, "/srv/right", deb{name: "right"})
	s.set(`
l: {apt_repository: {name: left, uris: "file:/srv/left", suites: ./, trusted: true}}
r: {apt_repository: {name: right, uris: "file:/srv/right", suites: ./, trusted: true}}
p: {package: {name: [left, right]}}`)
	s.run("plan", "l=create r=create p=deferred", "--no-exec")
	s.run("apply", "l=create r=create p=create")
	refreshes(1)
}

func testPlanSeesPendingSources(t *testing.T) {
	build(t, "/srv/vendor",
		deb{name: "vended", fields: "Recommends: vended-doc", files: map[string]string{"/etc/vended.conf": "a=1\n"}},
		deb{name: "vended", version: "2.0"},
		deb{name: "vended-doc"},
	)
	sign(t, "/srv/vendor", "stable")
	defer shell(t, "rm /etc/apt/*/vendor*; gpgconf --kill all; rm -r /root/.gnupg; apt-get -q update")()
	const resources = `
lean: {file: {path: /etc/apt/apt.conf.d/vendor, content: 'APT::Install-Recommends "false";'}}
pin: {file: {path: /etc/apt/preferences.d/vendor, content: "Package: vended\nPin: version 1.*\nPin-Priority: 900\n"}}
repo: {apt_repository: {name: vendor, uris: "file:/srv/vendor", suites: stable, components: [main], architectures: all, key_source: %s}}
pkg: {package: {name: vended}}
edit: {line: {path: /etc/vended.conf, line: b=1}}`
	s := newState(t, fmt.Sprintf(resources, "/srv/stranger.gpg"))
	contains(t, s.run("plan", "lean=create pin=create repo=create pkg=deferred edit=deferred").byID["pkg"].Reason, "not signed")

	const want = "lean=create pin=create repo=create pkg=create edit=update"
	s.set(fmt.Sprintf(resources, "/srv/signer.asc"))
	equal(t, s.run("plan", want, "--simulate").byID["pkg"].Notice, "")
	plan := s.converge(want)
	equal(t, plan.byID["pkg"].changes(), "vended: - -> 1.0")
	testbed.Equal(t, "the edit is provisional", plan.byID["edit"].Provisional, false)

	// A command may add the source of a package that the index lacks.
	s.set(`
add: {command: {run: ["true"], always: true}}
pkg: {package: {name: elsewhere}}`).run("plan", "add=run pkg=deferred")
}

func testRepositoryConforms(t *testing.T) {
	build(t, "/srv/signed", deb{name: "sealed"})
	sign(t, "/srv/signed", "stable")
	const source = `name: signed, uris: "file:/srv/signed", suites: stable, components: [main], architectures: all`
	edit := func(script string) moduletest.Drift {
		return moduletest.Drift{Do: shell(t, "sed -i '"+script+"' /etc/apt/sources.list.d/signed.sources"), Paths: []string{"content"}}
	}
	moduletest.Run(moduletest.Scenario{
		Driver: driver(t, "apt_repository"), Absent: "{name: signed, state: absent}",
		Spec:    fmt.Sprintf("{%s, key: %q}", source, testbed.Read(t, "/srv/signer.asc")),
		Observe: observe(t, "cat /etc/apt/sources.list.d/signed.sources /etc/apt/keyrings/*"), Verify: verify(t, "apt-cache show sealed; test -e /etc/apt/keyrings/signed.asc"),
		Drifts: map[string]moduletest.Drift{
			"uris": edit("s/srv/usr/"), "suites": edit("s/stable/old/"), "components": edit("s/main/contrib/"), "architectures": edit("/^Arch/d"),
			"key": {Do: shell(t, "echo >/etc/apt/keyrings/signed.asc"), Paths: []string{"/etc/apt/keyrings/signed.asc content"}},
		},
		Break: unreadable(t, "/etc/apt/sources.list.d"), Export: []string{"signed"},
	})
	s := newState(t, "r: {apt_repository: {"+source+", key_source: /srv/stranger.gpg}}")
	sh(t, "rm /var/lib/apt/lists/*signed*")
	contains(t, s.run("apply", "r=failed").byID["r"].Log, "is not signed")
	s.run("plan", "r=run")
	s.set("r: {apt_repository: {"+source+", key_source: /srv/signer.gpg}}\np: {package: {name: sealed, default_release: stable}}").run("apply", "r=update p=create")
	equal(t, sh(t, "ls /etc/apt/keyrings"), "signed.gpg")
}

func testPhasedUpdates(t *testing.T) {
	const phased = "Phased-Update-Percentage: 10"
	publish(t, deb{name: "rolling"}, deb{name: "rolling", version: "2.0", fields: phased}, deb{name: "rolled", fields: phased})
	// With this it is never the machine's turn, whatever its id.
	sh(t, "echo 'APT::Get::Never-Include-Phased-Updates true;' >/etc/apt/apt.conf.d/phases; apt-get -y install rolling=1.0")
	defer sh(t, "rm /etc/apt/apt.conf.d/phases")
	s := newState(t, "old: {package: {name: rolling, state: latest}}\nnew: {package: {name: rolled, version: 1.0}}")
	s.converge("new=create")
	s.set("old: {package: {name: rolling, version: 2.0}}").converge("old=update")
	s.set("old: {package: {name: rolling, state: latest}}").run("plan", "")
}

func testForeignPackages(t *testing.T) {
	const arch = "s390x"
	sh(t, "dpkg --add-architecture "+arch)
	publish(t, deb{name: "alien-lib", arch: arch}, deb{name: "alien", arch: arch, fields: "Depends: alien-lib"}, deb{name: "stranger", arch: arch, fields: "Depends: alien-lib"})
	// The file keeps them from sharing a call, so the second is planned on top of the first.
	s := newState(t, "a: {package: {name: 'alien:s390x'}}\nc: {file: {path: /etc/between}}\nb: {package: {name: 'stranger:s390x'}}")
	r := s.converge("a=create c=create b=create")
	equal(t, r.byID["a"].changes()+"; "+r.byID["b"].changes(), "alien:s390x: - -> 1.0; also alien-lib:s390x: - -> 1.0; stranger:s390x: - -> 1.0")
	s.set("a: {package: {name: 'alien-lib:s390x', state: absent}}").converge("a=delete")
	sh(t, "dpkg --remove-architecture "+arch)
}

func testMirrorMovesOn(t *testing.T) {
	publish(t, deb{name: "replaced"}, deb{name: "withdrawn"}, deb{name: "bystander"})
	// apt only links to the index of a local source, so it would see the new one without a refresh.
	sh(t, "cd /srv/debs; rm replaced_* withdrawn_* /var/lib/apt/lists/_srv_debs_._Packages*; cp Packages /var/lib/apt/lists/_srv_debs_._Packages")
	build(t, "/srv/debs", deb{name: "replaced", version: "2.0"})
	s := newState(t, "a: {package: {name: replaced}}\nb: {package: {name: withdrawn}}\nc: {package: {name: bystander}}")
	equal(t, s.run("plan", "a=create b=create c=create").byID["a"].changes(), "replaced: - -> 1.0")
	r := s.run("apply", "a=create b=failed c=create")
	contains(t, r.byID["b"].Error, "Failed to fetch")
	equal(t, installed(t, "replaced"), "replaced 2.0 ii")
}

func testRepositoryNeighbours(t *testing.T) {
	build(t, "/srv/shared", deb{name: "shared"})
	const list, source = "/etc/apt/sources.list.d/earlier.list", `uris: "file:/srv/shared", suites: ./, trusted: true`
	testbed.Write(t, list, "deb [ trusted=yes signed-by=/etc/earlier.gpg ] file:///srv/shared/ ./ # by hand\n", 0o644)
	s := newState(t, "r: {apt_repository: {name: shared, "+source+"}}\ntypo: {apt_repository: {name: typo, uris: 'htps://127.0.0.1/d', suites: ./}}")
	r := s.run("apply", "r=failed typo=failed")
	contains(t, r.byID["r"].Error, list, "another key")
	contains(t, r.byID["typo"].Error, "no method for htps")
	sh(t, "apt-cache policy bash")
	s.set("old: {file: {path: " + list + ", state: absent}}\nr: {apt_repository: {name: shared, " + source + "}, requires: old}").converge("old=delete r=create")

	// A suite that is not there is no fault of the one beside it.
	const dead = `dead: {apt_repository: {name: dead, uris: "file:/srv/shared", suites: nonesuch, components: main}}`
	s.set(dead+"\nr: {apt_repository: {name: shared, "+source+", architectures: all}}").run("apply", "dead=failed r=update")
	s.set("dead: {apt_repository: {name: dead, state: absent}}").converge("dead=delete")
}
