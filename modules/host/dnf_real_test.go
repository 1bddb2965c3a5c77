//go:build real

package host_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/trueup-dev/trueup/modules/lib/rpmversion"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// TestRealDnf runs dnf and rpm in one container, which it makes look like one of Red Hat's family.
func TestRealDnf(t *testing.T) {
	if !testbed.InsideDebian(t, func(d *testbed.Debian) {
		d.Offer("dnf")
		d.Install("dnf", "dnf-plugins-core", "rpm", "createrepo-c")
		standIns := []string{"https://packages.example.com/el", "SERVER/rpms/el", "https://packages.example.com/signing.asc", "SERVER/rpms.asc"}
		d.Write("/root/manual/page", testbed.Manual(t, "docs/red-hat.md").Take("dnf_repository", standIns...), 0o644)
		d.Write("/root/manual/kind", testbed.Manual(t, "docs/kinds/host/dnf_repository.md").Take("dnf_repository", standIns...), 0o644)
	}) {
		return
	}
	t.Run("DebianKeepsApt", testDebianKeepsApt)
	becomeRedHat(t)
	server := serveRPMs(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *rpmServer)
	}{
		{"Order", testRPMOrder}, {"Manual", testRedHatPage}, {"RepositoryConforms", testDnfRepositoryConforms},
		{"Credentials", testDnfCredentials}, {"ShippedRepository", testShippedRepository},
		{"PackageConforms", testDnfConforms}, {"Transactions", testDnfTransactions},
		{"Failures", testDnfFailures}, {"Foresight", testDnfForesight}, {"Adoption", testDnfAdoption},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, server) })
	}
}

func testDebianKeepsApt(t *testing.T) {
	newState(t, "p: {package: {name: [bash, dnf], no_start: true}}").run("plan", "")
}

// becomeRedHat takes apt and dpkg away. Debian's rpm keeps its database in the user's home, and its dnf has plugins that Red Hat packs apart.
func becomeRedHat(t *testing.T) {
	sh(t, `
rm /etc/os-release /etc/debian_version /usr/bin/apt* /usr/bin/dpkg*
printf 'NAME="Rocky Linux"\nID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.4"\n' >/etc/os-release
mkdir -p /etc/rpm /etc/dnf/vars /etc/yum.repos.d /etc/systemd/system-preset
echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros.db
echo 9 >/etc/dnf/vars/releasever
printf 'enable chosen.service\ndisable *\n' >/etc/systemd/system-preset/50-site.preset
find /usr/lib/python3/dist-packages/dnf-plugins -name '*.py' ! -name versionlock.py -delete
gpg --quiet --batch --passphrase '' --quick-generate-key rpms@example.com rsa2048 sign never 2>/dev/null
gpg --armor --export rpms@example.com >/srv/rpms.asc`)
}

// rpmSpec is a package to build.
type rpmSpec struct {
	name, version string
	// tags are further lines of the preamble. install runs in the build's root, and sections has the %files and the scripts.
	tags, install, sections string
	arch                    string
	unsigned                bool
}

// buildRPMs adds packages to the repository in a folder of /srv/rpms.
func buildRPMs(t *testing.T, repository string, specs ...rpmSpec) {
	t.Helper()
	dir := t.TempDir()
	script := "cd " + dir + "; mkdir -p signed /srv/rpms/" + repository
	for i, s := range specs {
		testbed.Write(t, fmt.Sprintf("%s/%d.spec", dir, i), fmt.Sprintf(
			"Name: %s\nVersion: %s\nRelease: 1.el9\nSummary: -\nLicense: MIT\nAutoReqProv: no\n%s\n%%description\n%%install\nmkdir -p %%{buildroot}; cd %%{buildroot}\n%s\n%s\n",
			s.name, cmp.Or(s.version, "1"), s.tags, s.install, cmp.Or(s.sections, "%files")), 0o644)
		out := dir + "/signed"
		if s.unsigned {
			out = "/srv/rpms/" + repository
		}
		script += fmt.Sprintf("\nrpmbuild --quiet -bb --target %s -D '_rpmdir %s' -D '__spec_install_post %%nil' -D '_build_id_links none' %d.spec",
			cmp.Or(s.arch, "noarch"), out, i)
	}
	sh(t, script+`
rpmsign --addsign -D '_gpg_name rpms@example.com' -D '__gpg /usr/bin/gpg' signed/*/*.rpm 2>/dev/null
cp -r signed/. /srv/rpms/`+repository+"; createrepo_c --quiet --no-database /srv/rpms/"+repository)
}

// rpmServer serves /srv on loopback. What is below /rpms/private needs a password.
type rpmServer struct {
	url string
	// downloads counts the requests for packages.
	downloads atomic.Int32
}

func serveRPMs(t *testing.T) *rpmServer {
	// The shell, which every script needs, is not a package of rpm's here.
	buildRPMs(t, "base", rpmSpec{name: "shell", tags: "Provides: /bin/sh"})
	sh(t, "rpm --install --nosignature /srv/rpms/base/noarch/shell-*.rpm")
	s := &rpmServer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if strings.HasPrefix(r.URL.Path, "/rpms/private") && user+":"+password != "reader:hunter2 #;" {
			w.Header().Set("WWW-Authenticate", `Basic realm="rpms"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if strings.HasSuffix(r.URL.Path, ".rpm") {
			s.downloads.Add(1)
		}
		http.FileServer(http.Dir("/srv")).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// offer builds a repository, and has dnf use it until the test ends.
func (s *rpmServer) offer(t *testing.T, id, settings string, specs ...rpmSpec) {
	buildRPMs(t, id, specs...)
	file := "/etc/yum.repos.d/" + id + ".repo"
	testbed.Write(t, file, fmt.Sprintf("[%s]\nname=%[1]s\nbaseurl=%s/rpms/%[1]s\ngpgkey=%[2]s/rpms.asc\n%s\n", id, s.url, settings), 0o644)
	t.Cleanup(func() { testbed.Must(t, os.Remove(file)) })
}

func testRPMOrder(t *testing.T, _ *rpmServer) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := strings.Fields("0 1 2 01 10 a b B rc . . _ + ~ ~ ^ ^")
	part := func() string {
		text := pieces[random.IntN(4)]
		for range random.IntN(4) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	version := func() string {
		return []string{"", "", "0:", "1:"}[random.IntN(4)] + part() + []string{"", "-" + part()}[random.IntN(2)]
	}
	var lua strings.Builder
	var pairs [][2]string
	for range 5000 {
		a, b := version(), version()
		pairs = append(pairs, [2]string{a, b})
		fmt.Fprintf(&lua, "print(rpm.vercmp(%q, %q) .. ' ')\n", a, b)
	}
	testbed.Write(t, "/root/order.lua", lua.String(), 0o644)
	answers := strings.Fields(sh(t, `rpm --eval '%{lua: dofile("/root/order.lua")}'`))
	testbed.Equal(t, "the number of rpm's answers", len(answers), len(pairs))
	for i, pair := range pairs {
		testbed.Equal(t, pair[0]+" against "+pair[1], fmt.Sprint(rpmversion.Compare(pair[0], pair[1])), answers[i])
	}
}

// testRedHatPage comes first, while rpm trusts no key.
func testRedHatPage(t *testing.T, server *rpmServer) {
	agent := rpmSpec{
		name: "agent", version: "2.4.1", tags: "Epoch: 1\nRequires: libagent",
		install:  "mkdir -p etc/agent; echo port 80 >etc/agent/agent.conf",
		sections: "%files\n%config(noreplace) /etc/agent/agent.conf",
	}
	buildRPMs(t, "el/9", agent, rpmSpec{name: "agent", version: "2.5", tags: "Epoch: 1"})
	buildRPMs(t, "crb", rpmSpec{name: "libagent"})
	rocky := "# Ours.\n[crb]\nname=CRB\nbaseurl=file:///srv/rpms/crb\nenabled=%d\ngpgkey=file:///srv/rpms.asc\n"
	testbed.Write(t, "/etc/yum.repos.d/rocky.repo", fmt.Sprintf(rocky, 0), 0o644)
	s := newState(t, "")
	sh(t, fmt.Sprintf("cp /srv/rpms.asc %s/vendor.asc; sed 's,SERVER,%s,' /root/manual/page >%[1]s/trueup.yaml", s.dir, server.url))
	s.run("plan", "vendor=create crb=update agent=deferred agent-port=deferred", "--no-download")
	const work = "vendor=create crb=update agent=create agent-port=update"
	plan := s.run("plan", work)
	equal(t, plan.byID["agent"].changes(), "agent: - -> 1:2.4.1-1.el9; also libagent: - -> 1-1.el9; agent hold: false -> true")
	equal(t, sh(t, "rpm -qa gpg-pubkey; ls /etc/yum.repos.d"), "rocky.repo")
	apply := s.run("apply", work, "--name=page")
	for id, planned := range plan.byID {
		equal(t, apply.byID[id].changes(), planned.changes())
	}
	testbed.Equal(t, "the downloads of plan and apply", server.downloads.Load(), 1)
	equal(t, testbed.Read(t, "/etc/yum.repos.d/rocky.repo"), fmt.Sprintf(rocky, 1))
	equal(t, sh(t, "dnf -qy upgrade; rpm -q agent; cat /etc/agent/agent.conf"), "agent-2.4.1-1.el9.noarch\nport 9100")
	calls := s.spy("dnf", "rpm")
	s.run("apply", "", "--name=page")
	testbed.Equal(t, "the processes of a run with nothing to change", len(strings.Split(calls(), "\n")), 1)

	s.set("crb: {dnf_repository: {name: crb, enabled: false}}").run("apply", "crb=update vendor=delete", "--name=page", "--prune")
	equal(t, sh(t, "ls /etc/yum.repos.d /etc/pki/rpm-gpg | xargs"), "/etc/pki/rpm-gpg: /etc/yum.repos.d: rocky.repo")
	sh(t, fmt.Sprintf("sed 's,SERVER,%s,' /root/manual/kind >%s/trueup.yaml", server.url, s.dir))
	s.converge("vendor=create")
	sh(t, "grep -x priority=50 /etc/yum.repos.d/vendor.repo; rm /etc/yum.repos.d/vendor.repo")
}

func testDnfRepositoryConforms(t *testing.T, server *rpmServer) {
	const file = "/etc/yum.repos.d/own.repo"
	const key = "/etc/pki/rpm-gpg/RPM-GPG-KEY-trueup-own"
	sh(t, "gpg --quiet --batch --yes --armor --detach-sign /srv/rpms/base/repodata/repomd.xml")
	edit := func(from, to string) moduletest.Drift {
		return moduletest.Drift{Do: shell(t, fmt.Sprintf("sed -i 's,%s,%s,' %s", from, to, file)), Paths: []string{"content"}}
	}
	moduletest.Run(moduletest.Scenario{
		Driver:  driver(t, "dnf_repository"),
		Spec:    "{name: own, baseurl: '" + server.url + "/rpms/base', repo_gpgcheck: true, key_source: /srv/rpms.asc}",
		Absent:  "{name: own, state: absent}",
		Observe: observe(t, "cat "+file+" "+key),
		Verify:  verify(t, "test -e "+file+"; dnf -qy --repo=own repoquery shell | grep shell"),
		Drifts: map[string]moduletest.Drift{
			"baseurl":       edit("rpms/base", "rpms/other"),
			"repo_gpgcheck": edit("repo_gpgcheck=1", "repo_gpgcheck=0"),
			"key_source":    {Do: shell(t, "echo more >>"+key), Paths: []string{key + " content"}},
		},
		Break:  unreadable(t, file),
		Export: []string{"own"},
	})
	sh(t, "rm "+file)
}

func testDnfCredentials(t *testing.T, server *rpmServer) {
	buildRPMs(t, "private", rpmSpec{name: "licensed"})
	const resources = `
licensed: {package: {name: licensed}}
private: {dnf_repository: {name: private, baseurl: '%s/rpms/private', key_source: /srv/rpms.asc, username: reader, password: '%s'}}`
	s := newState(t, fmt.Sprintf(resources, server.url, "hunter1"))
	refused := s.run("apply", "private=failed licensed=skipped")
	contains(t, refused.byID["private"].Error, "dnf cannot use the repository")
	contains(t, s.run("plan", "private=run licensed=failed").byID["private"].Reason, "has not been able to fetch")
	done := s.set(fmt.Sprintf(resources, server.url, "hunter2 #;")).run("apply", "private=update licensed=create")
	shown := refused.raw + done.raw + sh(t, "trueup export dnf_repository")
	testbed.Equal(t, "a password is shown", strings.Contains(shown, "hunter"), false)
	equal(t, sh(t, "stat -c %a /etc/yum.repos.d/private.repo; rm /etc/yum.repos.d/private.repo"), "600")
}

// testShippedRepository has a package bring a file of repositories, as epel-release does.
func testShippedRepository(t *testing.T, server *rpmServer) {
	const file = "/etc/yum.repos.d/extra.repo"
	buildRPMs(t, "extra", rpmSpec{name: "tool"})
	server.offer(t, "release", "", rpmSpec{
		name: "extra-release",
		install: `mkdir -p etc/yum.repos.d etc/pki; cp /srv/rpms.asc etc/pki/extra.asc
printf '[extra]\nbaseurl=file:///srv/rpms/extra\ngpgkey=file:///etc/pki/extra.asc\nenabled=0\n[extra-debug]\nbaseurl=file:///nowhere\n' >.` + file,
		sections: "%files\n%config(noreplace) " + file + "\n/etc/pki/extra.asc",
	})
	s := newState(t, `
release: {package: {name: extra-release}}
extra: {dnf_repository: {name: extra, enabled: true}}
debug: {dnf_repository: {name: extra-debug, enabled: false}}
tool: {package: {name: tool}}`)
	s.converge("release=create extra=update debug=update tool=create")
	sh(t, "rm "+file)
}

func testDnfAdoption(t *testing.T, _ *rpmServer) {
	s := newState(t, "")
	sh(t, "systemctl daemon-reload; trueup export --sensitive host >"+s.dir+"/trueup.yaml")
	contains(t, testbed.Read(t, s.dir+"/trueup.yaml"), "    dnf_repository:\n", "file: rocky", "hold: true", "1:2.4.1-1.el9")
	s.run("plan", "")
	s.set(`facts: {file: {path: /root/facts, content: "${{ facts.package_manager }} ${{ facts.packages.agent }} ${{ 'gpg-pubkey' in facts.packages }}"}}`).run("apply", "facts=create")
	equal(t, testbed.Read(t, "/root/facts"), "dnf 2.4.1-1.el9 false")
}
