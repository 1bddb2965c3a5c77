//go:build real

package lxd

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func (u user) instance(name string) *api.Instance {
	u.Helper()
	return query[api.Instance](u.T, u.LXD, "/instances/"+name)
}

func (u user) awaitBoots(name string, want int) {
	u.Helper()
	testbed.Eventually(u.T, 5e9, fmt.Sprint(want, " boots of ", name), func() bool { return strings.Count(u.sh(name, "cat /boots; true"), "boot") == want })
}

// The resources are written in the reverse of the order that they need.
const wholeState = `
resources:
  fetched: {lxd.fetch: {instance: web, project: shop, source: /etc/motd, path: motd}}
  guarded: {lxd.command: {instance: web, project: shop, run: touch /done, unless: test -e /done}}
  motd: {lxd.file: {instance: web, project: shop, path: /etc/motd, content: "at ${{ resources.web.ipv4 }}"}}
  nightly: {lxd.snapshot: {instance: web, project: shop, every: 1d, keep: 2}}
  web:
    lxd.instance:
      {name: web, project: shop, image: tiny, wait_for: address, config: {user.token: hunter2}, devices: {data: {type: disk, pool: main, source: data, path: /data}}}
  base: {lxd.profile: {name: default, project: shop, devices: {root: {type: disk, path: /, pool: main}, eth0: {type: nic, network: br0, name: eth0}}}}
  image: {lxd.image: {aliases: [tiny], project: shop, source: {file: %s}}}
  data: {lxd.volume: {name: data, pool: main, project: shop}}
  shop: {lxd.project: {name: shop}}
  bridge: {lxd.network: {name: br0, config: {ipv4.address: 192.0.2.1/24, ipv6.address: none}}}
  pool: {lxd.storage_pool: {name: main, driver: dir}}
  server: {lxd.server: {config: {images.auto_update_interval: 0}}}
`

func TestRealBareDaemonToRunningInstanceAndBack(t *testing.T) {
	u := newUser(t, testbed.StartLXD(t))
	state := fmt.Sprintf(wholeState, testbed.BusyboxImage(t, "1").Whole)
	actions := "base:update bridge:create data:create fetched:create guarded:%s image:create motd:create nightly:create pool:create server:update shop:create web:create"
	if plan := u.run("plan", state, fmt.Sprintf(actions, "deferred")); !plan.of("motd").Provisional || plan.of("web").Provisional {
		t.Fatalf("only what is inside the instance is provisional:\n%s", plan.raw)
	}
	u.equal(u.LXC("storage", "list", "-f", "csv"), "")
	u.run("apply", state, fmt.Sprintf(actions, "run"))
	u.run("apply", state, "")
	u.contains(testbed.Read(t, u.dir+"/motd"), "at 192.0.2.")

	exported := testbed.Run(t, u.argv("export", "lxd")...)
	for _, kind := range []string{"server", "project", "storage_pool", "network", "volume", "profile", "image", "instance"} {
		u.contains(exported, "lxd."+kind+":")
	}
	u.contains(exported, "Left out, since they rotate or expire: the snapshots trueup-nightly-")
	if strings.Contains(exported, "hunter2") {
		t.Fatalf("the export shows a free-form key:\n%s", exported)
	}
	u.run("plan", exported, "")
	u.contains(testbed.Run(t, u.argv("export", "lxd.instance", "shop:web", "--sensitive")...), "hunter2")
	u.contains(testbed.Run(t, u.argv("facts")...), fmt.Sprintf(`"version": %q`, u.server().Environment.ServerVersion))

	u.refused(one("storage_pool", `{name: main, state: absent}`), "is used by instance web in shop, profile default in shop, volume main/data in shop")
	u.refused(one("profile", `{name: default, project: shop, devices: {root: null}}`), "web has its root disk from this profile")
	u.converge(`
resources:
  pool: {lxd.storage_pool: {name: main, state: absent}}
  bridge: {lxd.network: {name: br0, state: absent}}
  base: {lxd.profile: {name: default, project: shop, devices: {root: null}}}
  data: {lxd.volume: {name: data, pool: main, project: shop, state: absent}}
  image: {lxd.image: {aliases: [tiny], project: shop, state: absent}}
  web: {lxd.instance: {name: web, project: shop, state: absent}}
`, "base:update bridge:delete data:delete image:delete pool:delete web:delete")
	u.converge(one("profile", `{name: p, project: shop}`), "x:create")
	u.converge(one("project", `{name: shop, state: absent}`)+"  y: {lxd.profile: {name: p, project: shop, state: absent}}\n", "x:delete y:delete")
}

func TestRealInstances(t *testing.T) {
	l := testbed.StartLXD(t).Init().WithBusybox()
	l.LXC("image", "import", testbed.BusyboxImage(t, "2").Whole, "--alias", "two")
	for name, story := range map[string]func(user){
		"sources": everySource, "rebuild": rebuilding, "rename": renaming, "restart": restarting, "refusals": refusals, "etag": concurrentWriter,
		"requests": requestCounts, "wait": waiting, "snapshots": rotating, "files": filesInside, "commands": commandsInside,
		"prune": pruning, "busy": busyInstance,
	} {
		t.Run(name, func(t *testing.T) { story(newUser(t, l)) })
	}
}

func everySource(u user) {
	u.LXC("init", "busybox", "model", "-c", "user.a=1", "-c", "user.b=1")
	u.LXC("snapshot", "model", "s")
	s := newStream(u.T, testbed.BusyboxImage(u.T, "3"))
	u.converge(fmt.Sprintf(`
resources:
  a: {lxd.instance: {name: by-print, source: {fingerprint: %s}}}
  b: {lxd.instance: {name: by-properties, source: {properties: {release: 2}}, ephemeral: true}}
  c: {lxd.instance: {name: by-stream, source: {server: %q, alias: busybox/stable, certificate: %s}}}
  d: {lxd.instance: {name: by-copy, source: {copy: model/s}, config: {user.a: 2}, status: frozen}}
  e: {lxd.instance: {name: by-none, source: {none: true}, status: stopped}}
`, u.instance("model").Config["volatile.base_image"][:12], s.URL, s.cert), "a:create b:create c:create d:create e:create")
	u.equal(u.sh("by-print", "cat /etc/release")+u.sh("by-properties", "cat /etc/release")+u.sh("by-stream", "cat /etc/release"), "123")
	copied := u.instance("by-copy")
	u.equal(copied.Status+copied.Config["user.a"]+copied.Config["user.b"]+u.instance("by-none").Status, "Frozen2Stopped")
	u.refused(one("instance", `{name: by-properties, status: stopped}`), "the server deletes an ephemeral instance")
	u.refused(one("instance", `{name: typo, source: {server: %q, alias: busybox/typo, certificate: %s}}`, s.URL, s.cert), `has no container image "busybox/typo"`)
	u.converge(one("instance", `{name: by-properties, state: absent}`), "x:delete")
	u.converge(one("instance", `{name: by-copy, state: absent, force_stop: true}`), "x:delete")
}

func rebuilding(u user) {
	u.LXC("image", "alias", "create", "moving", query[api.ImageAliasesEntry](u.T, u.LXD, "/images/aliases/busybox").Target)
	u.converge(one("instance", `{name: db, image: moving, config: {user.kept: 1}}`), "x:create")
	u.sh("db", "echo precious > /data")
	u.contains(u.run("apply", one("instance", `{name: db, image: two}`), "").of("x").Notice, "made from moving, not two")

	// Neither an alias that moves nor another spelling of the same source is a change.
	u.LXC("image", "alias", "delete", "moving")
	u.LXC("image", "alias", "create", "moving", query[api.ImageAliasesEntry](u.T, u.LXD, "/images/aliases/two").Target)
	for _, spelled := range []string{"image: moving", "image: 'local:moving'", "source: {alias: moving}, project: default, connection: here"} {
		u.run("apply", "connections: {here: {lxd: {remote: local}}}\n"+one("instance", `{name: db, rebuild: true, %s}`, spelled), "")
	}
	u.converge(one("instance", `{name: db, image: busybox, rebuild: true}`), "x:update")
	u.refused(one("instance", `{name: db, image: typo, rebuild: true}`), `the image "typo" does not exist`)
	u.run("apply", one("instance", `{name: db, image: two, rebuild: true, config: {raw.lxc: nonsense}}`), "x:failed")
	u.equal(u.sh("db", "cat /data"), "precious")

	// A rebuild that fails before the old instance is deleted, and then after, is taken up again.
	p, state := newTap(u.T, u.LXD), one("instance", `{name: db, image: two, rebuild: true}`)
	u.contains(u.run("plan", state, "x:replace").of("x").Reason, "with all its data")
	p.set(func(r *http.Request) bool { return r.Method != http.MethodDelete }, nil)
	u.run("apply", p.connection()+state, "x:failed")
	p.set(func(r *http.Request) bool { return r.Method != http.MethodPost || r.URL.Path == "/1.0/instances" }, nil)
	u.run("apply", p.connection()+state, "x:failed")
	u.converge(state, "x:update")
	u.equal(u.sh("db", "cat /etc/release /data; true")+u.instance("db").Config["user.kept"], "21")

	u.LXC("init", "busybox", "unrecorded")
	u.contains(u.run("apply", one("instance", `{name: unrecorded, image: two, rebuild: true}`), "").of("x").Notice, "never rebuilt")
}

func renaming(u user) {
	u.LXC("launch", "busybox", "old")
	u.LXC("init", "busybox", "taken")
	u.sh("old", "echo precious > /data")
	u.refused(one("instance", `{name: taken, renamed_from: old, allow_restart: true}`), "both old and taken exist")
	u.refused(one("instance", `{name: new, renamed_from: old}`), "set `allow_restart: true`")
	u.equal(u.instance("old").Status+u.instance("taken").Status, "RunningStopped")
	u.converge(one("instance", `{name: new, renamed_from: old, allow_restart: true, image: busybox}`), "x:update")
	u.equal(u.sh("new", "cat /data"), "precious")

	// A secret that was written under the old name stays hidden under the new one.
	testbed.Write(u.T, u.dir+"/secret", "hunter2", 0o600)
	u.converge("secrets: {s: {file: secret}}\n"+one("file", `{instance: new, path: /key, mode: "0644", content: '${{ secrets.s }}'}`), "x:create")
	u.converge(one("instance", `{name: newer, renamed_from: new, allow_restart: true}`), "x:update")
	if plan := u.run("plan", one("file", `{instance: newer, path: /key, content: other}`), "x:update"); strings.Contains(plan.raw, "hunter2") {
		u.Fatalf("the plan shows the secret: %s", plan.raw)
	}
}

func restarting(u user) {
	u.converge(one("instance", `{name: app, image: busybox}`), "x:create")
	u.converge(one("instance", `{name: app, config: {limits.memory: 200MiB}}`), "x:update")
	u.refused(one("instance", `{name: app, config: {limits.kernel.nofile: 500}}`), "cannot change config.limits.kernel.nofile while app is running")
	u.awaitBoots("app", 1)
	u.contains(u.converge(one("instance", `{name: app, config: {limits.kernel.nofile: 500}, allow_restart: true}`), "x:update").of("x").Reason, "it will restart")
	u.equal(u.sh("app", "ulimit -n"), "500")
	u.awaitBoots("app", 2)

	// A change that LXD refuses leaves it running.
	u.run("apply", one("instance", `{name: app, config: {raw.lxc: nonsense}, allow_restart: true}`), "x:failed")
	u.awaitBoots("app", 3)
	watching := one("instance", `{name: app}`) + "    watch: [conf]\n  conf: {file: {path: conf, content: x}}\n"
	u.converge(watching, "conf:create x:run")
	u.awaitBoots("app", 4)

	// A run that could not start it again leaves that to the next, though no status is declared.
	p, puts := newTap(u.T, u.LXD), 0
	p.set(func(r *http.Request) bool {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/state") {
			puts++
		}
		return puts < 2
	}, nil)
	state := one("instance", `{name: app, config: {}, allow_restart: true}`)
	u.run("apply", p.connection()+state, "x:failed")
	u.equal(u.instance("app").Status, "Stopped")
	u.converge(state, "x:update")
	u.awaitBoots("app", 5)

	u.sh("app", `printf '#!/bin/sh\necho boot >> /boots; exec sleep 999\n' > /sbin/deaf; chmod +x /sbin/deaf; mv /sbin/deaf /sbin/init`)
	u.LXC("restart", "--force", "app")
	u.contains(u.run("apply", one("instance", `{name: app, status: stopped, stop_timeout: 1s}`), "x:failed").of("x").Error, "force_stop")
	u.converge(one("instance", `{name: app, status: stopped, stop_timeout: 1s, force_stop: true}`), "x:update")
}

func refusals(u user) {
	u.LXC("init", "busybox", "guarded", "-c", "security.protection.delete=true")
	p := newTap(u.T, u.LXD)
	for spec, message := range map[string]string{
		`{name: n}`:              "give it an `image`",
		`{name: n, image: typo}`: `the image "typo" on `,
		`{name: n, image: busybox, project: typo}`:                                                     `the project "typo" on `,
		`{name: n, image: busybox, profiles: [typo]}`:                                                  `the profile "typo" on `,
		`{name: n, image: busybox, profiles: []}`:                                                      "no root disk",
		`{name: n, image: busybox, devices: {e: {type: nic, network: typo}}}`:                          `the network "typo" on `,
		`{name: n, image: busybox, devices: {root: {type: disk, path: /, pool: typo}}}`:                `the storage pool "typo" on `,
		`{name: n, image: busybox, devices: {d: {type: disk, path: /d, pool: default, source: typo}}}`: `the volume "default/typo" on `,
		`{name: n, image: busybox, config: {no.such.key: g}}`:                                          "is no key that ",
		`{name: n, image: busybox, type: virtual-machine}`:                                             "the source makes a container",
		`{name: n, image: busybox, architecture: s390x}`:                                               "not s390x",
		`{name: n, image: busybox, target: m1}`:                                                        "this server is in none",
		`{name: guarded, state: absent}`:                                                               "security.protection.delete",
	} {
		u.refused(p.connection()+one("instance", "%s", spec), message)
	}
	u.refused(p.connection()+one("storage_pool", `{name: p, driver: typo}`), `no storage driver "typo"`)
	u.refused(p.connection()+one("storage_pool", `{name: default, driver: zfs}`), "that cannot change")
	if seen := p.requests(); strings.Count(seen, "GET ") != strings.Count(seen, ",")+1 {
		u.Fatalf("something was written: %s", seen)
	}
}

func concurrentWriter(u user) {
	u.LXC("init", "busybox", "busy")
	p, puts := newTap(u.T, u.LXD), 0
	p.set(func(r *http.Request) bool {
		if r.Method == http.MethodPut {
			if puts++; puts == 1 {
				u.LXC("config", "set", "busy", "volatile.apply_template=copy", "user.theirs=1")
			}
		}
		return r.Method != http.MethodPut || r.Header.Get("If-Match") != ""
	}, nil)
	u.run("apply", p.connection()+one("instance", `{name: busy, config: {user.ours: 1}, exclusive: false}`), "x:update")
	config := u.instance("busy").Config
	u.equal(fmt.Sprint(puts, " ", config["volatile.apply_template"], config["user.theirs"], config["user.ours"]), "2 copy11")
}

func busyInstance(u user) {
	u.LXC("init", "busybox", "locked")
	p, puts := newTap(u.T, u.LXD), 0
	p.refusal = "Instance is busy running a migrate operation"
	p.set(func(r *http.Request) bool {
		if r.Method == http.MethodPut {
			puts++
		}
		return r.Method != http.MethodPut || puts > 2
	}, nil)
	u.converge(p.connection()+one("instance", `{name: locked, description: Free}`), "x:update")
	u.equal(u.instance("locked").Description, "Free")
}

func requestCounts(u user) {
	p := newTap(u.T, u.LXD)
	state := p.connection() + "resources:\n  x:\n    for_each: [a, b, c]\n    lxd.instance: {name: 'many-${{ each.value }}', image: busybox}\n"
	u.run("apply", state, "x[a]:create x[b]:create x[c]:create")
	p.set(nil, nil)
	u.run("apply", state, "")
	u.equal(p.requests(), "GET /1.0/instances")
	p.set(nil, nil)
	u.run("apply", state+"  used: {file: {path: used, content: '${{ resources[\"x[b]\"].usage.memory >= 0 }}'}}\n", "used:create")
	u.equal(p.requests(), "GET /1.0/instances, GET /1.0/instances/many-b/state")
}

func waiting(u user) {
	state := one("instance", `{name: slow, image: busybox, status: running, wait_for: ipv4, wait_timeout: 300ms}`)
	for range 2 { // the wait stays owed
		u.contains(u.run("apply", state, "x:failed").of("x").Error, "the wait for ipv4 ran out after 300ms")
	}
	state = one("instance", `{name: slow, wait_for: cloud-init}`)
	u.contains(u.run("apply", state, "x:failed").of("x").Error, "has no cloud-init")
	u.sh("slow", `printf '#!/bin/sh\necho "$*" > /asked\n' > /bin/cloud-init; chmod +x /bin/cloud-init`)
	u.converge(state, "x:update")
	u.equal(u.sh("slow", "cat /asked"), "status --wait")
}

func rotating(u user) {
	u.LXC("init", "busybox", "kept")
	for _, name := range []string{"manual", "trueup-x-20200101-000000.000", "trueup-x-20200102-000000.000", "trueup-x-y-20200101-000000.000"} {
		u.LXC("snapshot", "kept", name)
	}
	names := func() string { return fmt.Sprint(*query[[]string](u.T, u.LXD, "/instances/kept/snapshots")) }
	state := one("snapshot", `{instance: kept, every: 1h, keep: 2}`)
	u.converge(state, "x:create")
	u.contains(names(), "/snapshots/"+u.run("plan", state, "").of("x").Outputs["name"].(string))
	if now := names(); strings.Count(now, "/snapshots/") != 4 || strings.Contains(now, "x-20200101") {
		u.Fatalf("only its own oldest should have gone: %s", now)
	}
	u.converge(state+"    watch: [conf]\n  conf: {file: {path: conf}}\n", "conf:create x:create")
	u.converge(one("snapshot", `{instance: kept, state: absent}`), "x:delete")
	u.equal(names(), "[/1.0/instances/kept/snapshots/manual /1.0/instances/kept/snapshots/trueup-x-y-20200101-000000.000]")
}

func filesInside(u user) {
	u.LXC("launch", "busybox", "box")
	large := strings.Repeat("0123456789abcdef", 200_000)
	testbed.Write(u.T, u.dir+"/tree/bin/run", "run", 0o755)
	testbed.Write(u.T, u.dir+"/tree/large", large, 0o600)
	testbed.Must(u.T, os.Symlink("bin/run", u.dir+"/tree/link"))
	state := one("file", `{instance: box, path: /opt/app, source: tree, uid: 1000, parents: true}`)
	u.converge(state, "x:create")
	u.equal(u.sh("box", "cd /opt/app; ls -A; stat -c '%a %u' . bin/run large; cat link"), "bin\nlarge\nlink\n755 1000\n755 1000\n600 1000\nrun")
	u.sh("box", "printf X | dd of=/opt/app/large bs=1 seek=3000000 conv=notrunc 2>&1")
	u.equal(u.converge(state, "x:update").of("x").Changes[0].Path, "./large content")
	u.converge(one("fetch", `{instance: box, source: /opt/app/large, path: back/large, parents: true}`), "x:create")
	u.equal(testbed.Tree(u.T, u.dir+"/back")[:21]+sum(u.T, u.dir+"/back/large"), "large -rw------- 0:0 "+sum(u.T, u.dir+"/tree/large"))

	u.converge(one("file", `{instance: box, path: /opt/app/link, content: through}`), "x:update")
	u.run("apply", one("file", `{instance: box, path: /opt/app/link, content: other, overwrite: false}`), "")
	u.equal(u.sh("box", "readlink /opt/app/link; cat /opt/app/bin/run"), "bin/run\nthrough")
	u.sh("box", "ln -s /etc /tmp/theirs; chown -h 1000 /tmp/theirs")
	u.refused(one("file", `{instance: box, path: /tmp/theirs/passwd, content: x}`), "an ordinary user's link")
	u.refused(one("file", `{instance: box, path: /no/such, content: x}`), "the directory /no in box does not exist")
	u.refused(one("file", `{instance: box, path: /opt/app, state: absent}`), "not empty")
	u.refused(one("file", `{instance: box, path: /opt/app, content: x}`), "is a directory, not a file; if it is not needed, remove it with an lxd.command")
	u.converge(one("command", `{instance: box, run: [rm, -r, "/opt/app"], only_if: [test, -e, "/opt/app"]}`), "x:run")

	testbed.Write(u.T, u.dir+"/secret", "hunter2", 0o600)
	secret := "secrets: {s: {file: secret}}\n"
	u.refused(secret+one("file", `{instance: box, path: /etc/release, content: '${{ secrets.s }}'}`), "declare its `mode`")
	u.LXC("stop", "--force", "box")
	if plan := u.converge(secret+one("file", `{instance: box, path: /key, content: '${{ secrets.s }}'}`), "x:create"); strings.Contains(plan.raw, "hunter2") {
		u.Fatalf("the plan shows the secret: %s", plan.raw)
	}
	u.LXC("start", "box")
	u.equal(u.sh("box", "stat -c '%a %u' /key"), "600 0")
}

func commandsInside(u user) {
	u.LXC("init", "busybox", "shell")
	guarded := one("command", `{instance: shell, run: [touch, /done], unless: [test, -e, /done]}`)
	u.refused(guarded, "shell is stopped")
	starting := guarded + "  shell: {lxd.instance: {name: shell, status: running}}\n"
	u.run("plan", starting, "shell:update x:deferred")
	u.run("apply", starting, "shell:update x:run")
	u.run("apply", starting, "")

	// A pending command clouds only the files within its reach, and a deferred one shows its content.
	reaching := one("command", `{instance: shell, run: [mkdir, /made], creates: /made, affects: []}`) +
		"  inside: {lxd.file: {instance: shell, path: /made/conf, content: previewed}}\n" +
		"  beside: {lxd.file: {instance: shell, path: /beside, content: firm}}\n"
	plan := u.run("plan", reaching, "beside:create inside:deferred x:run")
	u.contains(plan.raw, "+previewed")
	testbed.Equal(u.T, "what is out of reach is provisional", plan.of("beside").Provisional, false)
	u.run("apply", reaching, "beside:create inside:create x:run")

	u.contains(u.run("apply", one("command", `{instance: shell, run: [typo], always: true}`), "x:failed").raw, "typo, or a program that it runs, was not found in shell")
	u.refused(one("command", `{instance: shell, run: 'true', unless: [typo]}`), "gave no answer")
	u.refused(one("command", `{instance: shell, run: 'true', always: true, cwd: /typo}`), "the directory /typo in shell does not exist")
	u.refused(one("command", `{instance: shell, run: 'true', always: true, user: typo}`), `the user "typo" in shell does not exist`)
	u.contains(u.run("apply", one("command", `{instance: shell, run: 'echo why >&2; exit 3', always: true}`), "x:failed").raw, "why")
	u.run("apply", one("command", `{instance: shell, run: seq 100000, always: true}`)+"  out: {file: {path: out, content: '${{ resources.x.stdout }}'}}\n", "out:create x:run")
	u.equal(sum(u.T, u.dir+"/out")+"  -", u.sh("shell", "seq 100000 | sha256sum"))
	u.contains(u.run("apply", one("command", `{instance: shell, run: [sleep, 77], always: true}`)+"    timeout: 500ms\n", "x:failed").of("x").Error, "timed out")
	u.equal(u.sh("shell", "ps | grep -c 'sleep 7[7]'; true"), "0")
}

func pruning(u user) {
	testbed.Write(u.T, u.dir+"/tree/leaf", "leaf", 0o644)
	u.run("apply", `
name: pruned
resources:
  used: {lxd.profile: {name: used}}
  unused: {lxd.profile: {name: unused}}
  image: {lxd.image: {aliases: [spare], source: {image: busybox}}}
  stray: {lxd.instance: {name: stray, image: spare, profiles: [default, used]}}
  volume: {lxd.volume: {name: stray, pool: default}}
  file: {lxd.file: {instance: stray, path: /stray}}
  tree: {lxd.file: {instance: stray, path: /tree, source: tree}}
`, "file:create image:update stray:create tree:create unused:create used:create volume:create")
	testbed.Write(u.T, u.dir+"/trueup.yaml", "name: pruned\n"+one("profile", `{name: default}`), 0o644)
	out := testbed.Run(u.T, u.argv("apply", u.dir+"/trueup.yaml", "--prune")...)
	u.contains(out, "is used by instance stray")
	u.contains(out, "holds data, so it stays")
	u.contains(out, "stays as long as lxd-instance stray does")
	exists := func(path string) bool { return query[struct{}](u.T, u.LXD, path) != nil }
	u.equal(fmt.Sprint(exists("/profiles/used"), exists("/profiles/unused"), exists("/storage-pools/default/volumes/custom/stray")), "true false true")
	u.equal(u.sh("stray", "ls /stray /tree/leaf"), "/stray\n/tree/leaf")
}
