package lxd

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/fakelxd"
	"github.com/trueup-dev/trueup/modules/lxd/project"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// dataIsCopied tells its stories on two daemons that they share, since a real one takes a while to start.
func dataIsCopied(t *testing.T, b backend) {
	here := readyLab(t, b)
	there := readyLab(t, b)
	here.connections = "there: {lxd: {socket: " + there.tap.socket + "}}"
	here.converge(`storage_pool {name: second}`)
	here.converge(`project {name: shop, config: {features.profiles: false, features.images: false}}`)
	for _, story := range []struct {
		name string
		tell func(here, there *lab)
	}{
		{"an instance", instanceIsCopied},
		{"a volume", volumeIsCopied},
		{"a volume follows", volumeFollowsItsInstance},
		{"publishing", instanceIsPublished},
		{"another pool", rootDiskMoves},
		{"a restore", snapshotIsRestored},
		{"a backup", backupIsWritten},
	} {
		t.Run(story.name, func(t *testing.T) { story.tell(here.within(t), there.within(t)) })
	}
}

// within gives the lab for a subtest.
func (l *lab) within(t *testing.T) *lab {
	inner := *l
	inner.T = t
	return &inner
}

func (l *lab) volume(name string) *api.StorageVolume {
	l.Helper()
	return query[api.StorageVolume](l, l.daemon, "/storage-pools/"+filepath.Dir(name)+"/volumes/custom/"+filepath.Base(name))
}

func instanceIsCopied(here, there *lab) {
	there.converge(`instance {name: model, image: busybox, config: {user.a: 1}}`)
	there.write("model", "/data", "before")
	there.converge(`snapshot {instance: model, name: s}`)
	there.write("model", "/data", "after")
	here.refuses(`instance {name: twin, source: {copy: model/none, connection: there}}`, `the snapshot "model/none" on`)

	// A copy whose run ends before it is known to be whole is made again.
	const twin = `instance {name: twin, source: {copy: model, connection: there}}`
	unblock := here.block("PUT /1.0/instances/twin")
	moduletest.Fails(here, here.apply(twin).Error, "the test refuses")
	unblock()
	here.refuses(`instance {name: twin}`, "a copy that was cut short")
	here.contains(here.converge(twin).Reason, "begins again")
	got := []string{here.read("twin", "/data"), here.instance("twin").Config["user.a"], there.instance("model").Status}
	testbed.Same(here, "the copy's file and key, and the original", got, "after", "1", "Running")

	here.set("instances/twin", []string{"config", "user.trueup.copying"}, "true")
	here.changes(twin, modules.Update, "unfinished copy")

	here.converge(`instance {name: older, project: shop, source: {copy: model/s, connection: there, project: default}, status: stopped}`)
	here.converge(`instance {name: older, source: {copy: older, project: shop}, status: stopped}`)
	testbed.Equal(here, "the file of the snapshot", here.read("older", "/data"), "before")
}

func volumeIsCopied(here, there *lab) {
	there.converge(`volume {name: stock, pool: default, config: {user.a: 1}}`)
	here.refuses(`volume {name: stock, pool: default, source: {copy: none, connection: there}}`, `the volume "default/none" on`)
	here.refuses(`volume {name: stock, pool: default, type: block, source: {copy: stock, connection: there}}`, "holds a filesystem")

	const stock = `volume {name: stock, pool: second, config: {user.b: 2}, source: {copy: stock, pool: default, connection: there}}`
	unblock := here.block("PUT /1.0/storage-pools/second/volumes/custom/stock")
	moduletest.Fails(here, here.apply(stock).Error, "the test refuses")
	unblock()
	here.refuses(`volume {name: stock, pool: second}`, "a copy that was cut short")
	here.contains(here.changes(stock, modules.Create, "name", "source", "config.user.a", "config.user.b").Reason, "begins again")

	here.converge(`volume {name: spare, pool: default, project: shop, source: {copy: stock, pool: second, project: default}}`)
	testbed.Equal(here, "the original's key", here.volume("default/spare?project=shop").Config["user.a"], "1")

	// A copy outlives its original.
	there.converge(`volume {name: stock, pool: default, state: absent}`)
	here.changes(stock, modules.None)
}

func volumeFollowsItsInstance(here, there *lab) {
	const disk = `devices: {d: {type: disk, pool: default, source: uploads, path: /uploads}}`
	const moved = `instance {name: shop, moved_from: there, allow_restart: true, force_stop: true}`
	there.converge(`volume {name: uploads, pool: default}`)
	there.converge(`instance {name: shop, image: busybox, ` + disk + `}`)
	here.converge(`volume {name: uploads, pool: default, moved_from: there}`)

	there.converge(`instance {name: model, ` + disk + `}`)
	here.refuses(moved, "model also uses the volume default/uploads")
	there.converge(`instance {name: model, devices: {d: null}}`)
	here.converge(`instance {name: older, ` + disk + `}`)
	here.refuses(moved, "older already uses the volume default/uploads")
	here.converge(`instance {name: older, devices: {d: null}}`)
	if !project.AtLeast(query[api.Server](here, here.daemon, ""), "5.21") {
		here.converge(`profile {name: uploads, ` + disk + `}`)
		here.refuses(moved, "cannot while the profile uploads has it")
		here.converge(`profile {name: uploads, state: absent}`)
	}

	unblock := here.block("POST /1.0/storage-pools/default/volumes/custom")
	moduletest.Fails(here, here.apply(moved).Error, "shop is as it was")
	unblock()
	here.converge(`volume {name: uploads, pool: default, moved_from: there}`)
	here.contains(here.converge(moved).Reason, "the volume default/uploads is brought up to date")
	testbed.Equal(here, "the mark", here.volume("default/uploads").Config["user.trueup.follows"], "")
	testbed.Equal(here, "the original stays", there.volume("default/uploads") != nil, true)
}

func instanceIsPublished(l, _ *lab) {
	l.refuses(`image {aliases: [app], source: {instance: none}}`, `the instance "none"`)
	l.refuses(`image {aliases: [app], source: {instance: twin}}`, "name a `snapshot`, or set `allow_restart: true`")
	l.refuses(`image {aliases: [app], source: {instance: twin, snapshot: gold}}`, `the snapshot "twin/gold"`)
	l.send(http.MethodPatch, "", `{"config": {"images.compression_algorithm": "none"}}`)

	const app = `image {aliases: [app], source: {instance: twin, allow_restart: true}}`
	unblock := l.block("POST /1.0/images")
	moduletest.Fails(l, l.apply(app).Error, "cannot publish twin")
	unblock()
	testbed.Equal(l, "the status after a failure", l.instance("twin").Status, "Running")
	l.contains(l.changes(app, modules.Create, "fingerprint", "aliases.app").Reason, "twin will restart")
	l.changes(`instance {name: twin, status: running}`, modules.None)
	first := l.aliasTarget("app")

	l.write("twin", "/data", "golden")
	l.changes(app, modules.None)
	testbed.Equal(l, "the action at a trigger", l.with(triggered).plan(app).Action, modules.Update)

	const gold = `image {aliases: [app], source: {instance: twin, snapshot: gold}}`
	dry := l.dryRun()
	dry.plan(`snapshot {instance: twin, name: gold}`)
	testbed.Equal(l, "the action behind a snapshot", dry.plan(gold).Action, modules.Update)
	l.converge(`snapshot {instance: twin, name: gold}`)
	l.changes(gold, modules.Update, "fingerprint", "aliases.app")
	testbed.Equal(l, "the alias has moved", l.aliasTarget("app") != first, true)
	l.converge(`instance {name: made, image: app, status: stopped}`)
	testbed.Same(l, "what the image holds", []string{l.read("made", "/data"), l.instance("made").Config["image.os"]}, "golden", "busybox")

	// The image outlives its snapshot, and follows a new one of the name.
	l.converge(`snapshot {instance: twin, name: gold, state: absent}`)
	l.changes(gold, modules.None)
	l.converge(`snapshot {instance: twin, name: gold}`)
	l.contains(l.plan(gold).Reason, "has been made anew")
}

func rootDiskMoves(l, _ *lab) {
	const root = `devices: {root: {type: disk, path: /, pool: second}}`
	l.refuses(`instance {name: twin, `+root+`}`, "cannot change its pool while twin is running")
	const moved = `instance {name: twin, allow_restart: true, force_stop: true, config: {user.a: 2}, ` + root + `}`
	unblock := l.block("POST /1.0/instances/twin")
	moduletest.Fails(l, l.apply(moved).Error, "cannot move twin to the pool second")
	unblock()
	testbed.Equal(l, "the status after a failure", l.instance("twin").Status, "Running")

	// The server has been cut off with its copy made, and then with the original deleted.
	l.converge(`instance {name: move-of-1, source: {none: true}, status: stopped}`)
	l.set("instances/move-of-1", []string{"config", "user.trueup.replaces"}, "twin")
	l.refuses(moved, "move-of-1 is the copy that the server makes")
	l.set("instances/move-of-1", []string{"config", "user.trueup.replaces"}, "lost")
	l.changes(`instance {name: lost, image: busybox}`, modules.Update, "name", "unfinished start")

	testbed.Equal(l, "what the report calls it", l.converge(moved).Relocation, modules.Move)
	twin := l.instance("twin")
	got := []string{twin.Status, twin.ExpandedDevices["root"]["pool"], twin.Config["user.a"], l.read("twin", "/data")}
	testbed.Same(l, "the instance", got, "Running", "second", "2", "golden")
	l.changes(`snapshot {instance: twin, name: gold}`, modules.None)

	l.converge(`profile {name: fast, ` + root + `}`)
	l.changes(`instance {name: made, profiles: [fast]}`, modules.Update, "profiles", "pool")
}

func snapshotIsRestored(l, _ *lab) {
	l.write("twin", "/data", "spoiled")
	const restore = `restore {instance: twin, snapshot: gold}`
	d, spec := l.driver(restore)
	l.contains(d.Check(spec).NeedsTrigger, "give it a `watch`")
	l.changes(restore, modules.None)
	l.with(triggered).refuses(`restore {instance: twin, snapshot: none}`, `the snapshot "twin/none"`)
	l.converge(`instance {name: twin, exclusive: false, config: {security.protection.delete: true}}`)
	l.with(triggered).refuses(restore, "security.protection.delete")
	l.converge(`instance {name: twin, exclusive: false, config: {security.protection.delete: null}}`)

	plan := l.with(triggered).plan(restore)
	testbed.Equal(l, "the action", plan.Action, modules.Replace)
	l.contains(string(modules.JSON(plan.Changes)), `"config.user.a"`)
	l.with(triggered).run(restore)
	twin := l.instance("twin")
	testbed.Same(l, "the instance", []string{twin.Status, twin.Config["user.a"], l.read("twin", "/data")}, "Running", "1", "golden")
}

func backupIsWritten(l, _ *lab) {
	file := l.dir + "/twin.tar"
	const backup = `backup {instance: twin, path: twin.tar, every: 1d, compression: none, snapshots: false}`
	requireClean := func(path string, files ...string) {
		l.Helper()
		testbed.Equal(l, "the backups on the server", len(*query[[]string](l, l.daemon, path+"/backups")), 0)
		found, err := filepath.Glob(l.dir + "/*twin*")
		testbed.Must(l, err)
		testbed.Same(l, "the files", found, files...)
	}
	l.refuses(`backup {instance: twin, path: none/twin.tar}`, "the directory")
	l.refuses(`backup {instance: twin, path: .}`, "name the file")
	l.refuses(`backup {instance: none, path: twin.tar}`, `the instance "none"`)

	unblock := l.block("/export")
	moduletest.Fails(l, l.apply(backup).Error, "cannot back up twin")
	unblock()
	requireClean("/instances/twin")
	l.tap.set(func(r *http.Request) bool { return r.Method != http.MethodDelete }, nil)
	moduletest.Fails(l, l.apply(backup).Error, "the server keeps its copy")
	l.tap.set(nil, nil)
	l.changes(backup, modules.Create, "backup")
	requireClean("/instances/twin", file)
	info, err := os.Stat(file)
	testbed.Must(l, err)
	testbed.Equal(l, "the mode", info.Mode(), 0o600)

	testbed.Equal(l, "the action at a trigger", l.with(triggered).plan(backup).Action, modules.Run)
	testbed.Write(l, file, "the last one", 0o600)
	testbed.Must(l, os.Chtimes(file, time.Time{}, time.Now().Add(-25*time.Hour)))
	unblock = l.block("/export")
	moduletest.Fails(l, l.apply(backup).Error, "cannot back up twin")
	unblock()
	testbed.Equal(l, "the file after a failure", testbed.Read(l, file), "the last one")

	l.changes(`backup {volume: stock, pool: second, path: stock.tar.gz}`, modules.Create, "backup")
	requireClean("/storage-pools/second/volumes/custom/stock", file)
}

// The real servers' part of this story is TestRealFromLXDToIncusAndBack.
func TestKeysAreTranslatedBetweenTheProducts(t *testing.T) {
	old := readyLab(t, fakeBackend)
	l := readyLab(t, incusBackend())
	l.connections = "old: {lxd: {socket: " + old.tap.socket + "}}"
	old.converge(`instance {name: web, image: busybox, status: stopped, config: {security.devlxd: false, limits.network.priority: 1}}`)
	old.converge(`snapshot {instance: web, name: s}`)
	old.set("instances/web", []string{"config", "volatile.attached_volumes"}, "{}")
	l.refuses(`instance {name: web, moved_from: old}`, "web has config.limits.network.priority, for which Incus has no counterpart")
	l.refuses(`instance {name: twin, source: {copy: web, connection: old}}`, "for which Incus has no counterpart")

	const moved = `instance {name: web, moved_from: old, exclusive: false, config: {limits.network.priority: null}}`
	l.refuses(moved, "the snapshot web/s has config.limits.network.priority")
	old.converge(`snapshot {instance: web, name: s, state: absent}`)
	l.changes(moved, modules.Update, "server", "config.limits.network.priority", "config.security.devlxd", "config.security.guestapi")
	config := l.instance("web").Config
	testbed.Same(t, "the keys", []string{config["security.guestapi"], config["volatile.attached_volumes"]}, "false", "")
}

// incusBackend makes fakes of Incus that have some more API extensions.
func incusBackend(extensions ...string) backend {
	b := fakeBackend
	b.start = func(t *testing.T) daemon {
		return fakelxd.Start(t, fakelxd.Options{Product: "incus", Version: "6.9", Extensions: extensions})
	}
	return b
}
