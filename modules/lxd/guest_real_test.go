//go:build real

package lxd

import (
	"net/http"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealGuest(t *testing.T) {
	daemon := testbed.StartLXD(t).Init().WithBusybox()
	daemon.LXC("launch", "busybox", "web")

	t.Run("work waits for the agent", func(t *testing.T) {
		u, p := newUser(t, daemon), newTap(t, daemon)
		p.refusal = "LXD VM agent isn't currently running"
		asked := map[string]int{}
		p.set(func(r *http.Request) bool { // only every third request gets through
			endpoint := path.Base(r.URL.Path)
			asked[endpoint]++
			return endpoint != "sftp" && endpoint != "exec" || asked[endpoint]%3 == 0
		}, nil)
		u.converge(p.connection()+`resources:
  x: {lxd.file: {instance: web, path: /motd, content: one}}
  y: {lxd.command: {instance: web, run: cat >> /fed, stdin: two, unless: test -e /fed}}
`, "x:create y:run")
		u.equal(u.sh("web", "cat /motd /fed"), "onetwo")
	})

	t.Run("names that are not UTF-8", func(t *testing.T) {
		u := newUser(t, daemon)
		testbed.Write(t, u.dir+"/tree/d\xff/\xfe", "one", 0o644)
		testbed.Write(t, u.dir+"/tree/d\xff/\xfd", "two", 0o644)
		testbed.Must(t, os.Symlink("d\xff/\xfe", u.dir+"/tree/link"))
		state := one("file", `{instance: web, path: /tree, source: tree, mode: "2644"}`)
		u.converge(state, "x:create")
		u.equal(u.sh("web", "cd /tree; cat link; stat -c ' %n %a' d*/*"), "one d\xff/\xfd 2644\n d\xff/\xfe 2644")
		testbed.Write(t, u.dir+"/tree/d\xff/\xfe", strings.Repeat("large", 1<<18), 0o644)
		u.converge(state, "x:update")
		u.converge(one("fetch", `{instance: web, source: /tree/link, path: fetched}`), "x:create")
		u.equal(sum(t, u.dir+"/fetched"), sum(t, u.dir+"/tree/link"))
	})

	t.Run("extended attributes", func(t *testing.T) { attributesAreCarriedOver(newUser(t, daemon)) })

	t.Run("a certificate with CRLF and a comment", func(t *testing.T) {
		u := newUser(t, daemon)
		pem := testbed.Read(t, clientCert(t, u.dir, "laptop"))
		testbed.Write(t, u.dir+"/laptop.crt", strings.ReplaceAll("# Ann's laptop\n"+pem, "\n", "\r\n"), 0o644)
		u.converge(one("trust", `{name: laptop, certificate: laptop.crt}`), "x:create")
	})

	t.Run("FIFOs and devices", func(t *testing.T) {
		u := newUser(t, daemon)
		u.sh("web", "mkfifo /fifo")
		testbed.Write(t, u.dir+"/tree/plain", "", 0o644)
		testbed.Must(t, unix.Mkfifo(u.dir+"/tree/fifo", 0o600))
		for _, resource := range []string{
			`file {instance: web, path: /fifo, content: x}`,
			`file {instance: web, path: /dev/zero, content: x}`,
			`file {instance: web, path: /copy, source: tree}`,
			`file {instance: web, path: /copy, source: tree/fifo}`,
			`fetch {instance: web, source: /fifo, path: copy}`,
			`fetch {instance: web, source: /dev/zero, path: copy}`,
			`image {aliases: [a], source: {file: tree/fifo}}`,
			`trust {name: a, certificate: /dev/zero}`,
		} {
			kind, spec, _ := strings.Cut(resource, " ")
			u.refused(one(kind, "%s", spec), "special")
		}
	})

	t.Run("a large source that becomes a FIFO after the plan", func(t *testing.T) {
		u, p := newUser(t, daemon), newTap(t, daemon)
		u.sh("web", "head -c 2000000 /dev/zero > /large")
		sessions := 0
		p.set(func(r *http.Request) bool {
			if path.Base(r.URL.Path) == "sftp" {
				sessions++
			}
			if sessions == 2 {
				u.sh("web", "rm /large; mkfifo /large")
			}
			return true
		}, nil)
		state := p.connection() + one("fetch", `{instance: web, source: /large, path: copy}`)
		u.contains(u.run("apply", state, "x:failed").of("x").Error, "lxd.fetch copies one file")
	})

	t.Run("a child that holds the output", func(t *testing.T) {
		u := newUser(t, daemon)
		if project.AtLeast(u.server(), "5.0.3") {
			t.Skip("this LXD does not wait for it")
		}
		state := one("command", `{instance: web, run: "sleep 1000 &", always: true}`) + "    timeout: 5s\n"
		u.contains(u.run("apply", state, "x:failed").of("x").Error, "the program has ended")
	})

	t.Run("a session that LXD holds back for a snapshot", func(t *testing.T) {
		u := newUser(t, daemon)
		if project.AtLeast(u.server(), "5.0.3") {
			t.Skip("only LXD 5.0.2 is known to do that")
		}
		server, err := lxdconn.Connect(t.Context(), lxdconn.Spec{Socket: daemon.Socket()})
		testbed.Must(t, err)
		defer server.Close()
		_, release, err := server.Files(t.Context(), "web")
		testbed.Must(t, err)
		defer release()
		snapshot, err := server.Start(t.Context(), lxdconn.Request{Method: http.MethodPost, Path: "instances/web/snapshots", Body: project.Keys{"name": "held"}})
		testbed.Must(t, err)

		state := one("file", `{instance: web, path: /held}`)
		testbed.Eventually(t, time.Minute, "a plan that is held up", func() bool {
			return strings.Contains(u.run("plan", state+"    timeout: 1s\n", "*").of("x").Error, "waits for an older session")
		})

		// The older session ends while a plan waits, and LXD then drops the plan's.
		p := newTap(t, daemon)
		p.set(nil, func(r *http.Request) {
			if path.Base(r.URL.Path) == "sftp" {
				release()
			}
		})
		u.run("plan", p.connection()+state, "x:create")
		_, err = server.Wait(t.Context(), snapshot)
		testbed.Must(t, err)
	})

	t.Run("the plan fails where the apply would", func(t *testing.T) {
		u := newUser(t, daemon)
		u.LXC("storage", "volume", "create", "default", "data")
		u.LXC("config", "device", "add", "web", "data", "disk", "pool=default", "source=data", "path=/data", "readonly=true")
		u.LXC("config", "device", "add", "web", "hosts", "disk", "source=/etc/hosts", "path=/mounted")
		long := strings.Repeat("a", 128<<10)
		for resource, message := range map[string]string{
			`file {instance: web, path: /data/new}`:                                        "read-only",
			`file {instance: web, path: /mounted, content: x}`:                             "mounted by the device hosts",
			`file {instance: web, path: /proc/sys/kernel/hostname, content: x}`:            "is the kernel's",
			`file {instance: web, path: /owned, uid: 2000000000}`:                          "id map",
			`command {instance: web, run: id, always: true, user: "2000000000"}`:           "id map",
			`command {instance: web, run: [echo, "a\0b"], always: true}`:                   "NUL",
			`command {instance: web, run: [echo, ` + long + `], always: true}`:             "the kernel takes",
			`command {instance: web, run: id, always: true, env: {A: ` + long + `}}`:       "the kernel takes",
			`instance {name: web, description: "a\0b"}`:                                    "NUL",
			`instance {name: web, config: {environment.A: "a\nb"}}`:                        "line break",
			`instance {name: web, devices: {n: {type: nic, nictype: ipvlan, parent: lo}}}`: "allow_restart",
			`volume {name: data, pool: default, config: {security.shifted: true}}`:         "while web runs",
		} {
			kind, spec, _ := strings.Cut(resource, " ")
			u.contains(u.run("plan", one(kind, "%s", spec), "x:failed").of("x").Error, message)
		}
		u.converge(one("command", `{instance: web, run: [sh, -c, "touch /longest", %s], creates: /longest}`, long[1:]), "x:run")
	})
}
