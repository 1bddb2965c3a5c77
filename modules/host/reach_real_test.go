//go:build real

package host_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func testPlanReadsPackages(t *testing.T) {
	build(t, "/srv/served", deb{name: "readable", files: map[string]string{"/etc/readable/conf": "port = 80\nuser = none\n"}})
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".deb") {
			downloads.Add(1)
		}
		http.FileServer(http.Dir("/srv/served")).ServeHTTP(w, r)
	}))
	defer server.Close()
	testbed.Write(t, "/etc/apt/sources.list.d/served.list", "deb [trusted=yes] "+server.URL+" ./\n", 0o644)
	defer shell(t, "rm /etc/apt/sources.list.d/served.list; apt-get -q update")()
	sh(t, "apt-get -q update")

	s := newState(t, `
pkg: {package: {name: readable}}
port: {line: {path: /etc/readable/conf, match: ^port, line: port = 8080}}`)
	s.run("plan", "pkg=create port=deferred", "--no-download")
	testbed.Equal(t, "the downloads with --no-download", downloads.Load(), 0)
	for _, args := range [][]string{nil, {"--simulate"}} {
		plan := s.run("plan", "pkg=create port=update", args...)
		contains(t, plan.raw, `-port = 80\n+port = 8080\n user = none`)
		testbed.Equal(t, "the edit is provisional", plan.byID["port"].Provisional, false)
		equal(t, plan.byID["pkg"].Notice, "")
	}
	s.run("apply", "pkg=create port=update")
	s.run("plan", "")
	testbed.Equal(t, "the downloads of all these runs", downloads.Load(), 1)
}

func testSimulateShowsWhatScriptsMake(t *testing.T) {
	publish(t, deb{name: "maker", postinst: `useradd --system maker; mkdir -p /etc/maker/$((1+1)); echo a=1 >/etc/maker/2/conf; chown maker /etc/maker/2/conf`})
	s := newState(t, `
pkg: {package: {name: maker}}
edit: {line: {path: /etc/maker/2/conf, match: ^a=, line: a=2}}
data: {directory: {path: /srv/maker, owner: maker}}`)
	s.run("plan", "pkg=create edit=deferred data=create")
	plan := s.run("plan", "pkg=create edit=update data=create", "--simulate", "--out=saved")
	equal(t, sh(t, "ls -d /etc/maker 2>/dev/null || grep maker /etc/passwd || echo untouched"), "untouched")
	apply := s.run("apply", "pkg=create edit=update data=create", "--plan=saved")
	for id, planned := range plan.byID {
		equal(t, apply.byID[id].changes(), planned.changes())
	}
}

func testSimulateKnowsPendingAccounts(t *testing.T) {
	publish(t, deb{name: "tenant", postinst: "id tenant || useradd --system tenant; install -d -o tenant /var/lib/tenant"})
	s := newState(t, `
user: {user: {name: tenant, uid: 950, system: true}}
pkg: {package: {name: tenant}}
data: {directory: {path: /var/lib/tenant, owner: tenant}}`)
	s.run("plan", "user=create pkg=create", "--simulate")
	s.run("apply", "user=create pkg=create")
}

func testSimulateLetsNothingOut(t *testing.T) {
	listener, err := net.Listen("unix", "/srv/reached.sock")
	testbed.Must(t, err)
	defer listener.Close()
	var requests atomic.Int32
	count := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) })
	go func() { _ = http.Serve(listener, count) }() // It ends with the listener.
	server := httptest.NewServer(count)
	defer server.Close()
	bystander := testbed.Command(t.Context(), "sleep", "600")
	testbed.Must(t, bystander.Start())

	publish(t, deb{name: "unruly", postinst: fmt.Sprintf(`set +e
echo written >>/etc/hosts; touch /run/unruly /dev/shm/unruly /tmp/unruly
kill -9 %d
curl -s --max-time 2 %s; curl -s --max-time 2 --unix-socket /srv/reached.sock http://localhost/
echo 77 >/proc/sys/net/ipv4/tcp_fin_timeout; hostname unruly
systemctl stop cron
touch /etc/unruly-has-run`, bystander.Process.Pid, server.URL)})
	host := observe(t, fmt.Sprintf(`cat /etc/hosts /proc/sys/net/ipv4/tcp_fin_timeout; hostname; systemctl is-active cron
		ls /run/unruly /dev/shm/unruly /tmp/unruly /etc/unruly-has-run; grep -c sleeping /proc/%d/status`, bystander.Process.Pid))
	before := host()
	s := newState(t, `
pkg: {package: {name: unruly}}
proof: {file: {path: /etc/unruly-has-run, state: absent}}`)
	s.run("plan", "pkg=create proof=delete", "--simulate")
	equal(t, host(), before)
	testbed.Equal(t, "the requests", requests.Load(), 0)

	s.prefix = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "HOME=" + s.dir}
	out, _ := testbed.Command(t.Context(), append(s.prefix, "trueup", "plan", "--simulate", s.dir)...).CombinedOutput()
	contains(t, string(out), "cannot set up a sandbox", "root")
}

// generatedSite is a package, and resources around it that meet what it ships and what its script makes.
type generatedSite struct {
	*rand.Rand
	name string
}

func (g generatedSite) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g generatedSite) path() string {
	return g.pick("/etc/", "/etc/", "/var/lib/", "/opt/") + g.name + g.pick("/a", "/b", "/d/c", ".conf")
}

func (g generatedSite) deb() deb {
	d := deb{name: g.name, files: map[string]string{}}
	for range g.IntN(4) {
		d.files[g.path()] = g.pick("a=1\n", "b=1\n")
	}
	for range g.IntN(3) {
		path := g.path()
		d.postinst += g.pick(
			fmt.Sprintf("mkdir -p $(dirname %s); echo a=3 >%[1]s\n", path),
			fmt.Sprintf("F=%s; [ ! -e $F ] || chmod 600 $F\n", path),
			fmt.Sprintf("rm -f %s\n", path),
			fmt.Sprintf("id %s || useradd --system %[1]s\n", g.name),
		)
	}
	return d
}

func (g generatedSite) resources() string {
	lines := []string{"pkg: {package: {name: " + g.name + "}}"}
	used := map[string]bool{}
	for i := range 6 {
		path := g.path()
		if used[path] {
			continue
		}
		used[path] = true
		line := fmt.Sprintf("r%d: ", i) + g.pick(
			"{line: {path: "+path+", match: ^a=, line: a=1}}",
			"{file: {path: "+path+`, content: "a=1\n", parents: true}}`,
			"{file: {path: "+path+", mode: 0644, parents: true}}",
			"{file: {path: "+path+", owner: "+g.name+", parents: true}}",
			"{file: {path: "+path+", state: absent}}",
			"{command: {run: [touch, "+path+"], creates: "+path+", affects: []}}",
		)
		if g.IntN(5) == 0 {
			lines = append([]string{line}, lines...)
		} else {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

func testFirmEntriesBehindGeneratedPackages(t *testing.T) {
	const seeds = 24
	var debs []deb
	var states []string
	for seed := range uint64(seeds) {
		g := generatedSite{rand.New(rand.NewPCG(seed, 3)), fmt.Sprint("site", seed)}
		debs = append(debs, g.deb())
		states = append(states, g.resources())
	}
	publish(t, debs...)
	firm, all := 0, 0
	for seed, resources := range states {
		s := newState(t, resources)
		plans := []report{s.report("plan"), s.report("plan", "--simulate")}
		apply := s.report("apply")
		for _, plan := range plans {
			for id, planned := range plan.byID {
				all++
				done := apply.byID[id]
				// A command that fails has done what the plan said.
				hasRun := planned.Action == "run" && done.Action == "run"
				if planned.Action == "deferred" || planned.Provisional || hasRun {
					continue
				}
				firm++
				if planned.String() != done.String() {
					t.Errorf("seed %d: the plan says %v, and the apply %v\n%s\n%+v", seed, planned, done, resources, debs[seed])
				}
			}
		}
	}
	t.Logf("%d of %d entries are firm", firm, all)
	testbed.Equal(t, "most entries are firm", firm > all/2, true)
}
