package lxd

import (
	"errors"
	"net/http"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/pkg/sftp"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func treeIsCopiedAndFetched(t *testing.T, b backend) {
	l := readyLab(t, b)
	l.converge(`instance {name: box, image: busybox}`)
	large := strings.Repeat("0123456789abcdef", 70_000) // more than a plan holds
	testbed.Write(t, l.dir+"/tree/bin/run", "run", 0o755)
	testbed.Write(t, l.dir+"/tree/large", large, 0o600)
	testbed.Must(t, os.Symlink("bin/run", l.dir+"/tree/link"))
	const tree = `file {instance: box, path: /opt/app, source: tree, uid: 1000, parents: true}`
	l.changes(tree, modules.Create, "/opt", "gid", "mode", "uid", "./bin", "./bin/run", "./large", "./link target")
	testbed.Equal(t, "the file behind the link", l.describe("box", "/opt/app/link"), "755 1000:0 run")

	l.write("box", "/opt/app/large", strings.ToUpper(large))
	l.changes(tree, modules.Update, "./large content")
	testbed.Must(t, os.Remove(l.dir+"/tree/link"))
	testbed.Must(t, os.Symlink("large", l.dir+"/tree/link"))
	l.changes(tree, modules.Update, "./link target")

	l.converge(`fetch {instance: box, source: /opt/app/link, path: back/large, parents: true, overwrite: false}`)
	testbed.Equal(t, "the copy", sum(t, l.dir+"/back/large"), sum(t, l.dir+"/tree/large"))
	l.refuses(`fetch {instance: box, source: /opt/app, path: copy}`, "lxd.fetch copies one file")
	l.refuses(`fetch {instance: box, source: /typo, path: copy}`, "the file /typo in box does not exist")

	l.changes(`file {instance: box, path: /opt/app/bin/run, content: other, overwrite: false}`, modules.None)
	l.refuses(`file {instance: box, path: /opt/app, state: absent}`, "not empty")
	l.contains(l.with(pruned).plan(`file {instance: box, path: /opt/app, state: absent}`).Notice, "stays: /opt/app in box is a directory")
	l.refuses(`file {instance: box, path: /opt/app, content: x}`, "is a directory, not a file")
	l.refuses(`file {instance: box, path: /owned, uid: 2000000000}`, "id map")
	l.changes(`file {instance: box, path: /opt/app/bin/run, state: absent}`, modules.Delete, "type")
	l.changes(`file {instance: box, path: /opt/app/bin, state: absent}`, modules.Delete, "type")

	// A saved plan tells contents apart by their digests.
	l.env.Digests = true
	l.contains(l.plan(`file {instance: box, path: /etc/release, source: tree/bin/run}`).Changes[0].Digest, sum(t, l.dir+"/tree/bin/run"))

	l.converge(`volume {name: data, pool: default}`)
	l.converge(`instance {name: box, devices: {data: {type: disk, pool: default, source: data, path: /data, readonly: true}}}`)
	l.refuses(`file {instance: box, path: /data/new, parents: true}`, "the device data")
}

func linksInsideAreFollowedWithCare(t *testing.T, b backend) {
	l := readyLab(t, b)
	l.converge(`instance {name: box, image: busybox}`)
	l.converge(`file {instance: box, path: /closed/app/conf, content: hunter2, parents: true}`)
	l.inside("box", func(files *sftp.Client) error {
		return errors.Join(
			files.Chmod("/closed", 0o700),
			files.Symlink("../closed/app", "/etc/app"),
			files.Symlink("/etc/app/conf", "/conf"),
			files.Symlink("loop", "/loop"),
		)
	})
	plan := l.changes(`file {instance: box, path: /conf, content: other}`, modules.Update, "content")
	testbed.Equal(t, "the file behind two links", l.read("box", "/closed/app/conf"), "other")
	testbed.Equal(t, "a file in a closed folder is private", plan.Changes[0].Private, true)
	l.changes(`file {instance: box, path: /conf, state: absent}`, modules.Delete, "type")
	testbed.Equal(t, "the target of a link that was removed", l.read("box", "/closed/app/conf"), "other")

	l.inside("box", func(files *sftp.Client) error { return files.Symlink("/closed/app/conf", "/conf") })
	l.changes(`file {instance: box, path: /conf/, state: absent}`, modules.Delete, "type")
	testbed.Equal(t, "the target of a link that was named with a slash", l.read("box", "/closed/app/conf"), "other")

	// Only the folders above the file are made, and each once.
	l.changes(`file {instance: box, path: /new/detour/../file, parents: true}`, modules.Create, "/new", "gid", "mode", "uid", "content")

	l.refuses(`file {instance: box, path: /loop}`, "/loop in box leads through too many links")
	l.refuses(`file {instance: box, path: /etc/passwd/x}`, "/etc/passwd in box is no directory")
	l.refuses(`file {instance: box, path: /etc/passwd/../x}`, "/etc/passwd in box is no directory")
	l.refuses(`file {instance: box, path: /no/such/file}`, "the directory /no/such in box does not exist")
	secret := l.with(func(r *modules.Resource) { r.Secret = true })
	secret.refuses(`file {instance: box, path: /etc/release, content: hunter2}`, "declare its `mode`")
	secret.converge(`file {instance: box, path: /key, content: hunter2}`)
	testbed.Equal(t, "a new file with a secret", l.describe("box", "/key"), "600 0:0 hunter2")

	// An ordinary user's link may lead only to what is that user's.
	l.openTmp("box")
	l.converge(`file {instance: box, path: /tmp/own, uid: 1000}`)
	l.run(`command {instance: box, user: app, run: [ln, -s, /etc, /tmp/theirs], always: true}`)
	l.run(`command {instance: box, user: app, run: [ln, -s, own, /tmp/fair], always: true}`)
	l.refuses(`file {instance: box, path: /tmp/theirs/passwd, content: x}`, "/tmp/theirs is an ordinary user's link to /etc/passwd")
	l.refuses(`file {instance: box, path: /tmp/theirs/new}`, "an ordinary user's link")
	l.refuses(`fetch {instance: box, source: /tmp/theirs/passwd, path: copy}`, "an ordinary user's link")
	l.changes(`file {instance: box, path: /tmp/fair, content: x}`, modules.Update, "content")
}

// openTmp lets any user of an instance write to its /tmp.
func (l *lab) openTmp(name string) {
	l.Helper()
	l.inside(name, func(files *sftp.Client) error { return files.Chmod("/tmp", 0o777) })
}

func commandsObeyTheirGuards(t *testing.T, b backend) {
	l := readyLab(t, b)
	l.converge(`instance {name: box, image: busybox, status: stopped}`)
	const guarded = `command {instance: box, run: [tee, /done], stdin: fed, unless: [test, -e, /done]}`
	l.refuses(guarded, "box is stopped")
	dry := l.dryRun()
	dry.plan(`instance {name: box, status: running}`)
	l.contains(dry.plan(guarded).Reason, "still to be started")
	testbed.Equal(t, "provisional", dry.plan(`command {instance: box, run: [id], always: true}`).Provisional, true)

	l.converge(`instance {name: box, status: running}`)
	isHidden := func(resource string) bool {
		d, spec := l.driver(resource)
		return d.Plan(spec).Preview[0].Private
	}
	testbed.Equal(t, "the preview is hidden", isHidden(`file {instance: box, path: /later/conf, content: a}`), false)
	testbed.Equal(t, "a private file's is", isHidden(`file {instance: box, path: /later/conf, content: a, mode: "0600"}`), true)
	l.changes(guarded, modules.Run, "run")
	testbed.Equal(t, "the output", string(l.run(`command {instance: box, run: [cat, /done], always: true}`)["stdout"]), `"fed"`)
	uidOf := func(name string) string {
		return string(l.run(`command {instance: box, run: [id, -u], always: true, user: ` + name + `}`)["stdout"])
	}
	testbed.Equal(t, "the uid of a name", uidOf("app"), `"1000"`)
	testbed.Equal(t, "the uid of a number that is not listed", uidOf(`"77"`), `"77"`)
	l.contains(l.apply(`command {instance: box, run: [typo], always: true}`).Error.Output, "typo, or a program that it runs, was not found in box")
	l.refuses(`command {instance: box, run: [id], unless: [typo]}`, "gave no answer")
	l.refuses(`command {instance: box, run: [id], always: true, cwd: /typo}`, "the directory /typo in box does not exist")
	l.refuses(`command {instance: box, run: [id], always: true, user: typo}`, `the user "typo" in box does not exist`)
	l.refuses(`command {instance: box, run: [id], always: true, user: "2000000000"}`, "id map")

	hurried := l.with(func(r *modules.Resource) { r.Timeout = modules.Duration(time.Second) })
	moduletest.Fails(t, hurried.apply(`command {instance: box, run: [sleep, 77], always: true}`).Error, "timed out")

	// A virtual machine's agent is waited for, and the input still arrives.
	l.tap.refusal = "LXD VM agent isn't currently running"
	refusals := 1
	l.tap.set(func(r *http.Request) bool {
		if path.Base(r.URL.Path) != "exec" || refusals == 0 {
			return true
		}
		refusals--
		return false
	}, nil)
	l.run(`command {instance: box, run: [tee, /late], stdin: late, always: true}`)
	testbed.Equal(t, "the file", l.read("box", "/late"), "late")
}
