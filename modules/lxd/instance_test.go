package lxd

import (
	"io"
	"net/http"
	"path"
	"slices"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/fakelxd"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func instanceComesFromEachSource(t *testing.T, b backend) {
	l := readyLab(t, b)
	l.converge(`image {aliases: [two], source: {file: ` + b.image(t, "2").Whole + `}}`)
	l.changes(`instance {name: model, source: {fingerprint: "`+l.aliasTarget("busybox")[:12]+`"}, config: {user.a: 1, user.b: 1}}`,
		modules.Create, "name", "image", "type", "profiles", "config.user.a", "config.user.b", "status")
	testbed.Equal(t, "the release", l.read("model", "/etc/release"), "1")

	l.converge(`instance {name: brief, source: {properties: {release: 2}}, ephemeral: true}`)
	testbed.Equal(t, "the release", l.read("brief", "/etc/release"), "2")
	l.refuses(`instance {name: brief, status: stopped}`, "the server deletes an ephemeral instance")
	l.changes(`instance {name: brief, state: absent, force_stop: true}`, modules.Delete, "status")

	l.write("model", "/data", "before")
	l.converge(`snapshot {instance: model, name: s}`)
	l.write("model", "/data", "after")
	l.converge(`instance {name: twin, source: {copy: model/s}, config: {user.a: 2}, status: frozen}`)
	twin := l.instance("twin")
	testbed.Same(t, "the copy", []string{twin.Status, twin.Config["user.a"], twin.Config["user.b"]}, "Frozen", "2", "")
	testbed.Equal(t, "the copy's file", l.read("twin", "/data"), "before")

	l.converge(`instance {name: empty, source: {none: true}, status: stopped}`)
	testbed.Equal(t, "the status", l.instance("empty").Status, "Stopped")
}

func instanceRestartsOnlyIfAllowed(t *testing.T, b backend) {
	l := readyLab(t, b)
	l.converge(`instance {name: app, image: busybox}`)
	lastStart := l.instance("app").LastUsedAt
	requireRestart := func(want bool) {
		t.Helper()
		now := l.instance("app")
		testbed.Equal(t, "the status", now.Status, "Running")
		testbed.Equal(t, "restarted", !now.LastUsedAt.Equal(lastStart), want)
		lastStart = now.LastUsedAt
	}

	l.tap.set(nil, nil)
	l.plan(`instance {name: app, image: busybox}`)
	testbed.Equal(t, "the requests of a plan with nothing to do", l.tap.requests(), "GET /1.0/instances")

	l.changes(`instance {name: app, config: {limits.memory: 200MiB}}`, modules.Update, "config.limits.memory")
	requireRestart(false)
	l.refuses(`instance {name: app, config: {limits.kernel.nofile: 500}}`, "cannot change config.limits.kernel.nofile while app is running")
	l.contains(l.converge(`instance {name: app, config: {limits.kernel.nofile: 500}, allow_restart: true}`).Reason, "it will restart")
	requireRestart(true)
	l.with(triggered).run(`instance {name: app}`)
	requireRestart(true)

	// One that was stopped for a change which then fails is started again.
	unblock := l.block("POST /1.0/instances/app")
	moduletest.Fails(t, l.apply(`instance {name: other, renamed_from: app, allow_restart: true}`).Error, "cannot rename app")
	unblock()
	requireRestart(true)

	// A run that could not start it again leaves that to the next, though no status is declared.
	const cleared = `instance {name: app, config: {}, allow_restart: true}`
	stateChanges := 0
	l.tap.set(func(r *http.Request) bool {
		if r.Method == http.MethodPut && path.Base(r.URL.Path) == "state" {
			stateChanges++
		}
		return stateChanges < 2
	}, nil)
	moduletest.Fails(t, l.apply(cleared).Error, "cannot start app")
	l.tap.set(nil, nil)
	l.contains(l.changes(cleared, modules.Update, "status").Reason, "an earlier run did not finish")
	requireRestart(true)

	// A wait that has failed stays owed.
	const slow = `instance {name: slow, image: busybox, wait_for: ipv4, wait_timeout: 100ms}`
	for range 2 {
		moduletest.Fails(t, l.apply(slow).Error, "the wait for ipv4 ran out after 100ms")
	}
	moduletest.Fails(t, l.apply(`instance {name: slow, wait_for: cloud-init}`).Error, "has no cloud-init")
	l.changes(`instance {name: slow, wait_for: exec}`, modules.Update, "unfinished start")
}

func instanceIsRenamed(t *testing.T, b backend) {
	l := readyLab(t, b)
	l.converge(`instance {name: old, image: busybox}`)
	l.converge(`instance {name: taken, image: busybox, status: stopped}`)
	l.write("old", "/data", "precious")
	l.refuses(`instance {name: taken, renamed_from: old, allow_restart: true}`, "both old and taken exist")
	l.refuses(`instance {name: new, renamed_from: old}`, "set `allow_restart: true`")

	const renamed = `instance {name: new, renamed_from: old, allow_restart: true, image: busybox}`
	dry := l.dryRun()
	testbed.Equal(t, "the keys that are renamed", len(dry.plan(renamed).Renames), 2)
	l.contains(dry.plan(`file {instance: new, path: /data}`).Reason, "still to be renamed or moved")

	l.changes(renamed, modules.Update, "name")
	testbed.Equal(t, "the file", l.read("new", "/data"), "precious")
	testbed.Equal(t, "the old instance", l.instance("old"), nil)
}

func instanceIsRebuilt(t *testing.T, b backend) {
	l := readyLab(t, b)
	l.converge(`image {aliases: [two], source: {file: ` + b.image(t, "2").Whole + `}}`)
	l.converge(`image {aliases: [busybox, one]}`)
	l.converge(`instance {name: db, image: one, config: {user.kept: 1}}`)
	l.write("db", "/data", "precious")
	l.contains(l.changes(`instance {name: db, image: two}`, modules.None).Notice, "made from one, not two")
	l.contains(l.changes(`instance {name: db, image: busybox, rebuild: true}`, modules.Update, "image").Reason, "only its name is recorded")
	l.refuses(`instance {name: new, renamed_from: db, image: two, rebuild: true}`, "renamed and rebuilt at once")

	// A rebuild that fails before the old instance is deleted, and then after, is taken up again.
	const rebuilt = `instance {name: db, image: two, rebuild: true}`
	l.contains(l.plan(rebuilt).Reason, "with all its data")
	l.block("DELETE /1.0/instances/db")
	moduletest.Fails(t, l.apply(rebuilt).Error, "cannot delete db")
	testbed.Equal(t, "the old instance's file", l.read("db", "/data"), "precious")
	l.tap.set(func(r *http.Request) bool { return r.Method != http.MethodPost || r.URL.Path == "/1.0/instances" }, nil)
	moduletest.Fails(t, l.apply(rebuilt).Error, "cannot rename")
	l.tap.set(nil, nil)
	l.changes(rebuilt, modules.Update, "name", "status")
	got := []string{l.read("db", "/etc/release"), l.read("db", "/data"), l.instance("db").Config["user.kept"]}
	testbed.Same(t, "the release, the old file and the old key", got, "2", "absent", "1")
}

func instanceMoves(t *testing.T, b backend) {
	from := readyLab(t, b)
	to := readyLab(t, b)
	to.connections = "old: {lxd: {socket: " + from.tap.socket + "}}"
	from.converge(`instance {name: web, image: busybox, config: {boot.autostart: true}}`)
	from.write("web", "/data", "precious")
	from.converge(`snapshot {instance: web, name: before}`)
	requireOnlyOn := func(l, other *lab) {
		t.Helper()
		testbed.Equal(t, "the instance on the other server", other.instance("web"), nil)
		web := l.instance("web")
		testbed.Same(t, "the instance", []string{web.Status, web.Config["boot.autostart"], web.Config["user.trueup.move.id"]}, "Running", "true", "")
		testbed.Equal(t, "its file", l.read("web", "/data"), "precious")
		l.changes(`snapshot {instance: web, name: before}`, modules.None)
	}
	to.refuses(`instance {name: web, moved_from: old}`, "cannot move live; set `allow_restart: true`")
	to.contains(to.plan(`instance {name: web, image: busybox, moved_from: here}`).Notice, "nothing moves")

	// The target refuses the copy, or cannot start it: not even a protected copy stays.
	const moved = `instance {name: web, moved_from: old, allow_restart: true, exclusive: false, config: {security.protection.delete: true}}`
	for _, request := range []string{"POST /1.0/instances", "PUT /1.0/instances/web/state"} {
		unblock := to.block(request)
		moduletest.Fails(t, to.apply(moved).Error, "web is as it was")
		unblock()
		requireOnlyOn(from, to)
	}

	// Once the copy has started there is no way back.
	unblock := from.block("DELETE /1.0/instances/web")
	moduletest.Fails(t, to.apply(moved).Error, "the next apply finishes the move")
	unblock()
	from.refuses(`instance {name: web, status: running}`, "a move of web is unfinished")
	to.contains(to.changes(moved, modules.Update, "server").Reason, "whose copy has arrived")
	requireOnlyOn(to, from)

	from.converge(`instance {name: web, source: {none: true}, status: stopped}`)
	to.refuses(moved, "is on both servers")
}

func snapshotsRotate(t *testing.T, b backend) {
	l := readyLab(t, b)
	l.converge(`instance {name: kept, image: busybox, status: stopped}`)
	for _, name := range []string{"manual", "daily-20200101-000000.000", "daily-20200102-000000.000", "daily-y-20200101-000000.000"} {
		l.converge(`snapshot {instance: kept, name: ` + name + `}`)
	}
	l.contains(l.with(triggered).plan(`snapshot {instance: kept, name: manual}`).Notice, "never overwritten")

	const daily = `snapshot {instance: kept, prefix: daily, every: 1d, keep: 2}`
	l.changes(daily, modules.Create, "prefix", "snapshots.daily-20200101-000000.000")
	testbed.Same(t, "the changes at a trigger", moduletest.Paths(l.with(triggered).plan(daily)), "prefix", "snapshots.daily-20200102-000000.000")
	l.changes(`snapshot {instance: kept, prefix: daily, every: 1d, keep: 1}`, modules.Update, "snapshots.daily-20200102-000000.000")
	l.converge(`snapshot {instance: kept, prefix: daily, state: absent}`)
	left := slices.Sorted(slices.Values(*query[[]string](t, l.daemon, "/instances/kept/snapshots")))
	testbed.Same(t, "the snapshots of others", left,
		"/1.0/instances/kept/snapshots/daily-y-20200101-000000.000", "/1.0/instances/kept/snapshots/manual")
}

func TestCloudInitDecidesWhetherAStartSucceeds(t *testing.T) {
	l := readyLab(t, fakeBackend)
	exitWith := func(code int) {
		l.daemon.(*fakelxd.Server).SetProgram("cloud-init", func(p *fakelxd.Process) int {
			_, _ = io.WriteString(p.Stdout, "...\nstatus: error")
			return code
		})
	}
	const web = `instance {name: web, image: busybox, wait_for: cloud-init}`
	exitWith(1)
	failure := l.apply(web).Error
	moduletest.Fails(t, failure, "cloud-init failed in web, with the exit code 1")
	testbed.Equal(t, "the output", failure.Output, "status: error")
	exitWith(2) // it has only warnings
	l.changes(web, modules.Update, "unfinished start")
}
