//go:build real

package lxd

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealTLS(t *testing.T) {
	u, far := newUser(t, testbed.StartLXD(t).Init().WithBusybox()), testbed.StartLXD(t).Init()
	address := far.Listen()
	clients := func() int { return strings.Count(far.LXC("query", "/1.0/certificates"), "/1.0/") }
	through := func(client, more string) string {
		return fmt.Sprintf("connections: {far: {default: true, lxd: {address: %q, cert: %s.crt, key: %[2]s.key, %s}}, near: {lxd: {}}}\n", address, client, more)
	}
	for _, name := range []string{"a", "b"} {
		clientCert(t, u.dir, name)
	}
	pinned := "server_fingerprint: " + query[api.Server](t, far, "").Environment.CertificateFingerprint
	gone := one("image", `{aliases: [x], state: absent}`)
	u.refused(through("a", "")+gone, "set the connection's `server_cert` or `server_fingerprint`")
	u.refused(through("a", "server_cert: "+u.Dir+"/server.crt")+gone, "cannot verify")
	u.refused(through("a", "server_fingerprint: "+strings.Repeat("ab", 32))+gone, "has the fingerprint")
	u.refused(through("a", pinned)+gone, "does not trust the certificate")

	state := through("a", "token: "+far.Token("a")) + one("profile", `{name: p}`) + "  y: {lxd.project: {name: y}}\n"
	u.contains(u.run("plan", state, "x:deferred y:deferred").of("x").Reason, "an apply enrols it")
	u.equal(fmt.Sprint(clients()), "0")
	u.contains(u.run("apply", state, "x:create y:create").raw, "enrolled the connection's certificate")
	u.run("apply", state, "")

	verified := "server_cert: " + far.Dir + "/server.crt, password: "
	if u.IsIncus() || project.AtLeast(u.server(), "6.1") {
		u.contains(u.run("apply", through("b", verified+"first")+gone, "x:failed").of("x").Error, "takes no passwords")
		far.LXC("config", "trust", "add", u.dir+"/b.crt")
	} else {
		password := through("a", pinned) + one("server", `{config: {core.trust_password: first}}`)
		u.converge(password, "x:update")
		if plan := u.converge(strings.Replace(password, "first", "sesame", 1), "x:update"); strings.Contains(plan.raw, "sesame") {
			t.Fatalf("the plan shows the password: %s", plan.raw)
		}
		u.contains(u.run("apply", through("b", verified+"first")+gone, "x:failed").of("x").Error, "refused to enrol")
		u.run("apply", through("b", verified+"sesame")+gone, "")
	}
	u.equal(fmt.Sprint(clients()), "2")

	// Images, files, commands and moves all cross TLS.
	u.LXC("launch", "busybox", "web")
	u.run("apply", through("a", pinned)+`
resources:
  image: {lxd.image: {aliases: [copied], source: {connection: near, image: busybox}}}
  web: {lxd.instance: {name: web, moved_from: near, allow_restart: true, wait_for: exec}}
  file: {lxd.file: {instance: web, path: /hello, content: hello}}
  copy: {lxd.command: {instance: web, run: cp /hello /again, creates: /again}}
`, "copy:run file:create image:create web:update")
	u.equal(far.LXC("exec", "web", "cat", "/again"), "hello")

	// A client that is restricted to one project still sees the networks and images that it shares.
	u.converge(through("a", pinned)+`
resources:
  y: {lxd.project: {name: y, config: {features.images: false}}}
  net: {lxd.network: {name: shared, config: {ipv4.address: none, ipv6.address: none}}}
  b: {lxd.trust: {name: b, certificate: b.crt, projects: [y]}}
`, "b:update net:create y:update")
	u.converge(through("b", pinned)+one("instance",
		`{name: own, project: y, image: copied, devices: {root: {type: disk, path: /, pool: default}, e: {type: nic, network: shared}}}`), "x:create")
	u.run("apply", through("b", pinned)+one("instance", `{name: web, state: absent}`), "x:failed")

	u.converge(through("a", pinned)+one("trust", `{name: b, certificate: b.crt, restricted: false}`), "x:update")

	u.LXC("remote", "add", "far", far.Token("lxc"))
	u.run("plan", "connections: {far: {default: true, lxd: {remote: far}}}\n"+one("instance", `{name: web, status: running}`), "")
	far.LXC("query", "-X", "PATCH", "-d", `{"public": true}`, "/1.0/images/"+query[api.ImageAliasesEntry](t, far, "/images/aliases/copied").Target)
	u.LXC("image", "delete", "busybox")
	u.converge(through("a", pinned)+one("image", `{aliases: [back], connection: near, auto_update: true, source: {connection: far, image: copied}}`), "x:create")
	u.contains(u.LXC("image", "info", "back"), "Alias: copied")
	u.converge(one("instance", `{name: pulled, image: 'far:copied'}`), "x:create")
}

func TestRealImageSources(t *testing.T) {
	u := newUser(t, testbed.StartLXD(t).Init())
	first, second := testbed.BusyboxImage(t, "1"), testbed.BusyboxImage(t, "2")
	s, p := newStream(t, first), newTap(t, u.LXD)
	state := p.connection() + one("image", `{aliases: [tiny], auto_update: true, source: {simplestreams: %q, alias: busybox/stable, certificate: %s}}`, s.URL, s.cert)

	// Ctrl-C in the middle of a download ends it on the server.
	begun, ended := make(chan struct{}, 9), make(chan struct{}, 9)
	s.set(first, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "99999999")
		_, _ = w.Write(make([]byte, 1<<20))
		begun <- struct{}{}
		select {
		case <-r.Context().Done():
			ended <- struct{}{}
		case <-t.Context().Done():
		}
	})
	var out bytes.Buffer
	cmd := u.command("apply", state)
	cmd.Stdout = &out
	testbed.Must(t, cmd.Start())
	testbed.Eventually(t, 20*time.Second, "the download", func() bool { return len(begun) > 0 })
	testbed.Must(t, cmd.Process.Signal(os.Interrupt))
	if err := cmd.Wait(); err == nil {
		t.Fatalf("the interrupted run succeeded: %s", &out)
	}
	testbed.Eventually(t, 5*time.Second, "the server to hang up", func() bool { return len(ended) > 0 })
	u.equal(fmt.Sprint(len((*query[map[string][]string](t, u.LXD, "/operations"))["running"])), "0")

	s.set(first, nil)
	u.equal(u.converge(state, "x:create").of("x").Outputs["fingerprint"].(string), sum(t, first.Metadata, first.Rootfs))

	// The new image is imported, and the alias then repointed in one write. The server still has the old index, so its own pull fails.
	s.set(second, nil)
	var writes []string
	p.set(func(r *http.Request) bool {
		if r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, sum(t, second.Metadata, second.Rootfs)) {
			writes = append(writes, r.Method+" "+r.URL.Path)
		}
		return true
	}, nil)
	u.converge(state, "x:update")
	u.equal(fmt.Sprint(writes), "[POST /1.0/images POST /1.0/images PUT /1.0/images/aliases/tiny]")
	u.equal(query[api.ImageAliasesEntry](t, u.LXD, "/images/aliases/tiny").Target, sum(t, second.Metadata, second.Rootfs))

	// A stream for the other product is one that the server cannot pull from.
	foreign := newStream(t, first)
	foreign.publishFor(lxdconn.ProductNamed(u.Product).Other().ID)
	u.LXC("image", "delete", sum(t, first.Metadata, first.Rootfs))
	u.refused(one("image", `{aliases: [other], auto_update: true, source: {alias: debian/12, simplestreams: %s}}`, foreign.source()), "does not read")
	carried := u.converge(one("instance", `{name: other, source: {alias: debian/12, server: %s}}`, foreign.source()), "x:create")
	u.contains(carried.of("x").Reason, "trueup downloads the image")

	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Type"] = nil
		if r.URL.Path == "/pointer" {
			w.Header().Set(u.Product+"-Image-URL", "http://"+r.Host+"/second")
			w.Header().Set(u.Product+"-Image-Hash", sum(t, second.Whole))
			return
		}
		http.ServeFile(w, r, map[string]string{"/first": first.Whole, "/second": second.Whole}[r.URL.Path])
	}))
	defer web.Close()
	u.refused(one("image", `{aliases: [a], source: {url: %s/first}}`, web.URL), "declare the whole `fingerprint`")
	u.converge(one("image", `{aliases: [a], fingerprint: %s, source: {url: %s/first}}`, sum(t, first.Whole), web.URL), "x:create")
	u.converge(one("image", `{aliases: [b, c], source: {url: %s/pointer}}`, web.URL), "x:create")
	u.converge(one("image", `{aliases: [b], state: absent}`), "x:delete")
	u.equal(query[api.ImageAliasesEntry](t, u.LXD, "/images/aliases/c").Target, sum(t, second.Whole))
}

// pair is two servers, each behind a tap, and an instance with data and a snapshot on the first.
type pair struct {
	user
	servers [2]*testbed.LXD
	taps    [2]*tap
}

func newPair(t *testing.T) *pair {
	p := &pair{servers: [2]*testbed.LXD{testbed.StartLXD(t).Init().WithBusybox(), testbed.StartLXD(t).Init()}}
	p.user, p.taps = newUser(t, p.servers[0]), [2]*tap{newTap(t, p.servers[0]), newTap(t, p.servers[1])}
	p.LXC("launch", "busybox", "web", "-c", "boot.autostart=true")
	p.sh("web", "echo precious > /data")
	p.LXC("snapshot", "web", "before")
	return p
}

func (p *pair) state(more string) string {
	return fmt.Sprintf("connections: {from: {lxd: {socket: %s}}, to: {lxd: {socket: %s}}}\n", p.taps[0].socket, p.taps[1].socket) +
		one("instance", `{name: web, connection: to, moved_from: from, %s}`, more)
}

func (p *pair) on(side int) *api.Instance {
	return query[api.Instance](p.T, p.servers[side], "/instances/web")
}

// requireOnly requires that the instance is whole, running and unmarked on one side, and not on the other.
func (p *pair) requireOnly(side int) {
	p.Helper()
	web := p.on(side)
	if web == nil || p.on(1-side) != nil || web.Config["boot.autostart"] != "true" || strings.Contains(fmt.Sprint(web.Config), "user.trueup") {
		p.Fatalf("want it only on side %d, unmarked; have\n%+v\n%+v", side, p.on(0), p.on(1))
	}
	p.equal(p.servers[side].LXC("exec", "web", "cat", "/data"), "precious\n")
	p.equal(fmt.Sprint(*query[[]string](p.T, p.servers[side], "/instances/web/snapshots")), "[/1.0/instances/web/snapshots/before]")
}

func isStep(r *http.Request) bool {
	return r.Method != http.MethodGet || strings.HasSuffix(r.URL.Path, "/websocket")
}

func TestRealMoveSurvivesAKillAtAnyStep(t *testing.T) {
	p := newPair(t)
	for kill, finished := int32(1), false; !finished; kill++ {
		cmd := p.command("apply", p.state("allow_restart: true"))
		var steps atomic.Int32
		started := make(chan struct{})
		for _, tap := range p.taps {
			tap.set(nil, func(r *http.Request) {
				if <-started; isStep(r) && steps.Add(1) == kill {
					t.Logf("killed after %s %s", r.Method, r.URL.Path)
					_ = cmd.Process.Kill()
				}
				if a, b := p.on(0), p.on(1); a != nil && b != nil && (a.Status != "Stopped" && b.Status != "Stopped" || a.Config["boot.autostart"] != "false") {
					t.Errorf("both could run:\n%+v\n%+v", a, b)
				}
			})
		}
		testbed.Must(t, cmd.Start())
		close(started)
		if finished = cmd.Wait() == nil; steps.Load() < kill != finished || finished && kill < 10 {
			t.Fatalf("the run to be killed at step %d made %d steps; success: %v", kill, steps.Load(), finished)
		}
		// Another machine, with no journal, takes over.
		p.user = newUser(t, p.servers[0])
		if r := p.run("apply", p.state("allow_restart: true"), "*"); r.of("x").Error != "" {
			t.Fatalf("after a kill at step %d: %s", kill, r.raw)
		}
		testbed.Eventually(t, 5*time.Second, "the last write", func() bool { return p.on(1) != nil && p.on(1).Config["user.trueup.move.id"] == "" })
		p.requireOnly(1)
		p.servers[0], p.servers[1], p.taps[0], p.taps[1] = p.servers[1], p.servers[0], p.taps[1], p.taps[0]
	}
}

func TestRealMoveFailures(t *testing.T) {
	p := newPair(t)
	p.refused(p.state(""), "cannot move live; set `allow_restart: true`")
	p.refused(p.state("allow_restart: true, profiles: [default, typo]"), `the profile "typo"`)
	p.refused(p.state("allow_restart: true, devices: {root: {type: disk, path: /, pool: typo}}"), `the storage pool "typo"`)
	p.servers[1].LXC("init", "--empty", "web")
	p.refused(p.state("allow_restart: true"), "is on both servers")
	p.servers[1].LXC("delete", "web")
	p.taps[0].set(func(*http.Request) bool { return false }, nil)
	p.refused(p.state("allow_restart: true, source: {none: true}"), "the test refuses this")
	p.taps[0].set(nil, nil)
	p.requireOnly(0)

	// The target refuses the copy, loses its sockets, or cannot start it.
	for _, refused := range []string{"POST /1.0/instances", "/websocket", "PUT /1.0/instances/web/state"} {
		p.taps[1].set(func(r *http.Request) bool { return !strings.HasSuffix(r.Method+" "+r.URL.Path, refused) }, nil)
		p.contains(p.run("apply", p.state("allow_restart: true"), "x:failed").of("x").Error, "web is as it was")
		p.requireOnly(0)
	}

	// Ctrl-C during the transfer.
	cmd, started := p.command("apply", p.state("allow_restart: true")), make(chan struct{})
	interrupted := false
	p.taps[1].set(nil, func(r *http.Request) {
		if <-started; strings.HasSuffix(r.URL.Path, "/websocket") && !interrupted {
			interrupted = cmd.Process.Signal(os.Interrupt) == nil
			time.Sleep(100 * time.Millisecond)
		}
	})
	testbed.Must(t, cmd.Start())
	if close(started); cmd.Wait() == nil {
		t.Fatal("the interrupted move succeeded")
	}
	p.taps[1].set(nil, nil)
	p.requireOnly(0)

	// No server here has CRIU, so a live move fails, and the instance runs on.
	p.LXC("config", "set", "web", "migration.incremental.memory=true")
	if project.AtLeast(p.server(), "6.6") {
		p.refused(p.state(""), "cannot move live")
	} else {
		p.contains(p.run("plan", p.state(""), "x:update").of("x").Reason, "it will move live")
		p.contains(p.run("apply", p.state(""), "x:failed").of("x").Error, "web is as it was")
	}
	p.requireOnly(0)

	// Once the copy has started there is no way back, and a source that has run since is never deleted.
	p.taps[0].set(func(r *http.Request) bool { return r.Method != http.MethodDelete }, nil)
	p.contains(p.run("apply", p.state("allow_restart: true"), "x:failed").of("x").Error, "the next apply finishes the move")
	p.equal(p.on(0).Status+p.on(1).Status, "StoppedRunning")
	p.taps[0].set(nil, nil)
	p.refused(one("instance", `{name: web, status: running}`), "a move of web is unfinished")
	p.LXC("start", "web")
	p.LXC("stop", "--force", "web")
	p.refused(p.state("allow_restart: true"), "has run on both servers")
	p.LXC("delete", "web")
	p.converge(p.state("allow_restart: true"), "x:update")
	p.requireOnly(1)
}

func TestRealCluster(t *testing.T) {
	u := newUser(t, testbed.StartLXDCluster(t, 3)[0])
	u.LXC("storage", "create", "main", "dir", "--target", "m2") // as a run that was killed leaves it
	for _, parent := range []string{"m2", "m3"} {
		testbed.Run(t, "ip", "link", "add", parent, "type", "bridge")
	}
	state := `
resources:
  web: {lxd.instance: {name: web, image: tiny, target: %s, allow_restart: %v}}
  base: {lxd.profile: {name: default, devices: {root: {type: disk, path: /, pool: main}}}}
  image: {lxd.image: {aliases: [tiny], source: {file: ` + testbed.BusyboxImage(t, "1").Whole + `}}}
  pool: {lxd.storage_pool: {name: main, driver: dir, description: %[1]s}}
  data: {lxd.volume: {name: data, pool: main, target: m3, description: %[1]s}}
  lan: {lxd.network: {name: lan, type: macvlan, description: %[1]s, config: {parent: %[1]s}}}
`
	u.converge(fmt.Sprintf(state, "m2", false), "base:update data:create image:create lan:create pool:create web:create")
	u.equal(u.instance("web").Location, "m2")
	u.sh("web", "echo precious > /data")
	u.LXC("snapshot", "web", "before")
	u.refused(one("instance", `{name: web, target: m3}`), "set `allow_restart: true`")
	u.refused(one("instance", `{name: web, target: m9}`), `whose members are "m1" "m2" "m3"`)
	u.converge(fmt.Sprintf(state, "m3", true), "data:update lan:update pool:update web:update")
	u.equal(u.run("plan", one("instance", `{name: web, target: "@default"}`), "").of("x").Outputs["location"].(string), "m3")
	u.equal(u.sh("web", "cat /data")+u.LXC("network", "get", "lan", "parent", "--target", "m2"), "preciousm3\n")
	u.contains(u.LXC("info", "web"), "before")
	u.converge(one("file", `{instance: web, path: /far, content: far}`)+"  y: {lxd.command: {instance: web, run: cp /far /near, creates: /near}}\n", "x:create y:run")

	// A run that is killed while the cluster moves the instance leaves its start to the next.
	p := newTap(t, u.LXD)
	moved := p.connection() + one("instance", `{name: web, target: m1, allow_restart: true}`)
	cmd, started := u.command("apply", moved), make(chan struct{})
	p.set(nil, func(r *http.Request) {
		if <-started; r.Method == http.MethodPost {
			_ = cmd.Process.Kill()
		}
	})
	testbed.Must(t, cmd.Start())
	if close(started); cmd.Wait() == nil {
		t.Fatal("the run was not killed")
	}
	p.set(nil, nil)
	u.run("apply", moved, "x:update")
	u.equal(u.instance("web").Location+u.sh("web", "cat /data"), "m1precious")

	u.converge(one("volume", `{name: data, pool: main, target: m1}`), "x:create")
	u.run("plan", testbed.Run(t, u.argv("export", "lxd")...), "")
	u.refused(one("volume", `{name: data, pool: main, state: absent}`), "say which is meant")
	u.run("apply", one("volume", `{name: data, pool: main, target: m2, state: absent}`), "")
	u.converge(one("volume", `{name: data, pool: main, target: m1, state: absent}`), "x:delete")
	u.contains(u.LXC("storage", "volume", "show", "main", "data"), "location: m3")
}
