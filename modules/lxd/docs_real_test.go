//go:build real

package lxd

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// The page's examples are applied as they are written, except that their hosts become the test's own.
func TestRealSaltPage(t *testing.T) {
	if testbed.DefaultProduct() != "lxd" {
		t.Skip("the page is about Salt's module for LXD, and its trust password")
	}
	u, edge := newUser(t, testbed.StartLXD(t)), testbed.StartLXD(t).Init()
	t.Setenv("TRUST_PASSWORD", "sesame")
	edge.LXC("config", "set", "core.trust_password", "sesame")
	edge.LXC("image", "import", testbed.BusyboxImage(t, "edge").Whole, "--alias", "edge-only")
	stream, vendor := newStream(t, testbed.BusyboxImage(t, "stream")), testbed.BusyboxImage(t, "vendor").Whole
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("LXD-Image-Hash", sum(t, vendor))
		http.ServeFile(w, r, vendor)
	}))
	defer web.Close()
	clientCert(t, u.dir, "client")
	clientCert(t, u.dir, "ci")
	testbed.Write(t, u.dir+"/edge.crt", testbed.Read(t, edge.Dir+"/server.crt"), 0o644)
	testbed.Write(t, u.dir+"/image.tar", testbed.Read(t, testbed.BusyboxImage(t, "built").Whole), 0o644)
	testbed.Write(t, u.dir+"/site/index.html", "hello", 0o644)
	hosts := []string{"[::]:8443", testbed.FreeAddress(t), "edge.example:8443", edge.Listen(), "https://vendor.example", web.URL,
		`"https://images.example"`, stream.source()}

	examples := []struct {
		actions string
		observe func() string
		want    string
	}{
		{"bridge:create default-profile:update pool:create server:update", func() string { return u.LXC("config", "show") }, "core.trust_password: true"},
		{"ci:create", func() string { return edge.LXC("config", "trust", "list", "-f", "csv") }, "client,ci,"},
		{"from-file:create from-server:create from-stream:create from-url:create", func() string { return u.LXC("image", "info", "edge-only") }, "release: edge"},
		{"vendor:delete", func() string { return fmt.Sprint(len(*query[[]string](t, u.LXD, "/images")), " images") }, "3 images"},
		{"clone:create empty:create matched:create remote:create web:create", u.statuses, "clone,STOPPED empty,STOPPED matched,STOPPED remote,FROZEN web,RUNNING"},
		{"empty:delete hosts:create remote:update web-restart:run worker:update", u.statuses, "matched,STOPPED remote,RUNNING web,RUNNING worker,STOPPED"},
		{"small:create web:update", func() string { return u.instance("web").ExpandedConfig["limits.memory"] }, "256MiB"},
		{"web:update", func() string {
			web := u.instance("web")
			return fmt.Sprint(web.Config["boot.autostart"], web.Config["user.owner"], web.Config["boot.autostart.priority"], web.Devices)
		}, "true5map[]"},
		{"index-copy:create index:run site:create", func() string {
			return testbed.Read(t, u.dir+"/index.txt") + u.sh("web", "stat -c '%a %u:%g' /srv/site/index.html")
		}, "index.html\n640 33:33"},
		{"changed:create motd:create nightly:create release:create", func() string { return u.LXC("list", "web", "-f", "csv", "-c", "nS") }, "web,3"},
		{"remote:update", func() string { return query[api.Instance](t, edge, "/instances/remote").Status }, "Running"},
		{"address:create", func() string { return testbed.Read(t, u.dir+"/web.txt") }, "web is running at 203.0.113."},
	}
	page := testbed.Manual(t, "docs/lxd-from-salt.md")
	for _, example := range examples {
		state := page.Take("resources:", hosts...)
		if plan := u.run("plan", state, "*"); strings.Contains(plan.actions(), "failed") {
			t.Fatalf("the plan fails:\n%s\n%s", state, plan.raw)
		}
		u.run("apply", state, example.actions)
		u.run("plan", state, "")
		u.contains(example.observe(), example.want)
	}
	commands := strings.Split(strings.TrimSpace(page.Take("trueup facts")), "\n")
	u.equal(fmt.Sprint(len(commands)), "3")
	for i, want := range []string{`"lxd": {`, "name: small", "name: web"} {
		u.contains(testbed.Run(t, u.argv(strings.Fields(commands[i])[1:]...)...), want)
	}
}

func (u user) statuses() string {
	return strings.Join(strings.Fields(u.LXC("list", "-f", "csv", "-c", "ns")), " ")
}

func TestRealLXDPage(t *testing.T) {
	u, edge := newUser(t, testbed.StartLXD(t)), testbed.StartLXD(t).Init()
	address, stream := edge.Listen(), newStream(t, testbed.BusyboxImage(t, "stream"))
	t.Setenv("EDGE_TOKEN", edge.Token("client"))
	clientCert(t, u.dir, "client")
	testbed.Write(t, u.Dir+"/client/config.yml", fmt.Sprintf("remotes: {images: {addr: %q, protocol: simplestreams}, office: {addr: 'unix:%s'}}", stream.URL, edge.Socket()), 0o600)
	testbed.Write(t, u.Dir+"/client/servercerts/images.crt", testbed.Read(t, stream.cert), 0o600)

	state := testbed.Manual(t, "docs/lxd-connections.md").Take("connections:", "edge.example:8443", address, "/srv/lab/unix.socket", u.Socket())
	u.run("plan", state, "web:deferred")
	u.run("apply", state, "web:create")
	u.run("plan", state, "")
	u.equal(edge.LXC("exec", "web", "cat", "/etc/release"), "stream")
	u.converge(state+"  a: {lxd.profile: {name: a, connection: lab}}\n  b: {lxd.profile: {name: b, connection: office}}\n", "a:create b:create")
	u.contains(u.LXC("profile", "show", "a")+edge.LXC("profile", "show", "b"), "name: b")

	u.converge(testbed.Manual(t, "docs/lxd.md").Take("lxd.storage_pool:"), "default-profile:update motd:create pool:create web:create")
	u.equal(u.sh("web", "cat /etc/motd"), "Managed by trueup.")
}

func TestRealIncusPage(t *testing.T) {
	u, edge := newUser(t, testbed.StartProduct(t, "incus")), testbed.StartProduct(t, "incus")
	u.LXC("remote", "add", "edge", edge.Listen(), "--accept-certificate", "--token", edge.Token("client"))
	t.Setenv("LXD_DIR", t.TempDir()) // as if there were an LXD too
	u.converge(testbed.Manual(t, "docs/incus.md").Take("connections:"), "app:create far:create")
	u.equal(u.LXC("profile", "get", "app", "limits.memory.swap")+edge.LXC("profile", "get", "app", "limits.memory"), "512MiB\n\n")
}

func TestRealAnObjectOfIncusStaysTheStatesHoweverItIsReached(t *testing.T) {
	u := newUser(t, testbed.StartProduct(t, "incus"))
	prune := func(state string) string {
		testbed.Write(t, u.dir+"/trueup.yaml", "name: site\nconnections: {here: {incus: {}}}\n"+state, 0o644)
		return testbed.Run(t, u.argv("apply", u.dir+"/trueup.yaml", "--prune")...)
	}
	u.contains(prune(one("profile", `{name: app}`)), "1 create")
	u.contains(prune(one("profile", `{name: app, connection: here}`)), "Nothing to change")
	u.contains(prune(""), "1 delete")
}

// debianStream serves the test bed's Debian, made to ask for an address as the public image does.
func debianStream(t *testing.T) *stream {
	dir, image := t.TempDir(), testbed.DebianFolder(t, testbed.DefaultRelease())
	testbed.Write(t, dir+"/metadata.yaml", testbed.Read(t, image+"/metadata.yaml")+`templates:
  /etc/systemd/network/eth0.network: {when: [create], template: network}
  /etc/systemd/system/multi-user.target.d/network.conf: {when: [create], template: wants}
  /etc/systemd/system/systemd-networkd.service.d/sys.conf: {when: [create], template: sys}
`, 0o644)
	testbed.Write(t, dir+"/templates/network", "[Match]\nName=eth0\n[Network]\nDHCP=ipv4\n", 0o644)
	testbed.Write(t, dir+"/templates/wants", "[Unit]\nWants=systemd-networkd.service\n", 0o644)
	testbed.Write(t, dir+"/templates/sys", "[Service]\nBindReadOnlyPaths=/sys\n", 0o644) // else it waits for udev
	testbed.Run(t, "tar", "-C", dir, "-cf", dir+"/metadata.tar", "metadata.yaml", "templates")
	return newStream(t, testbed.Busybox{Metadata: dir + "/metadata.tar", Rootfs: image + "/rootfs.tar"})
}

// The reference's examples build on each other. The test bed has no ZFS, so the pool is a folder.
func TestRealReferencePage(t *testing.T) {
	u, page := newUser(t, testbed.StartLXD(t)), testbed.Manual(t, "docs/kinds/lxd/*.md")
	u.LXC("profile", "set", "default", "security.nesting=true") // systemd's units make namespaces of their own
	address, stream := testbed.FreeAddress(t), debianStream(t)
	clientCert(t, u.dir, "ci")
	testbed.Write(t, u.dir+"/fstab", "# none\n", 0o644)
	restore := page.Take("lxd.restore:") // it has a snapshot too, and so is taken first
	lxc := func(line string) func() string { return func() string { return u.LXC(strings.Fields(line)...) } }
	for _, example := range []struct {
		kind, actions string
		observe       func() string
		want          string
	}{
		{"server", "server:update", lxc("config get core.https_address"), address},
		{"project", "staging:create", lxc("project get staging features.images"), "false"},
		{"trust", "ci-client:create", lxc("query /1.0/certificates?recursion=1"), `"staging"`},
		{"storage_pool", "pool:create", lxc("storage get default rsync.bwlimit"), "50GiB"},
		{"network", "bridge:create", lxc("network get lxdbr0 ipv4.address"), "192.0.2.1/24"},
		{"volume", "data:create", lxc("storage volume show default data"), "type: custom"},
		{"profile", "default-profile:update", lxc("profile device get default eth0 network"), "lxdbr0"},
		{"image", "debian:create", lxc("image alias list -f csv"), "debian,"},
		{"instance", "web:create", lxc("list -f csv -c ns4"), "web,RUNNING,192.0.2."},
		{"backup", "data-backup:create", func() string { return testbed.Run(t, "tar", "-tf", u.dir+"/data.tar.gz") }, "backup/index.yaml"},
		{"snapshot", "nightly:create", lxc("info web"), "trueup-nightly-20"},
		{"restart", "web-fstab:update web-restart:run", lxc("exec web cat /etc/fstab"), "# none"},
		{"file", "web-motd:update", lxc("exec web cat /etc/motd"), "Managed by trueup."},
		{"fetch", "web-host-key:create", func() string { return testbed.Read(t, u.dir+"/keys/web.pub") }, "ssh-ed25519 "},
		{"command", "web-nginx:run", lxc("exec web -- dpkg --status nginx"), "install ok installed"},
	} {
		u.converge(page.Take("lxd."+example.kind+":",
			`":8443"`, address, "driver: zfs", "driver: dir", "{size:", "{rsync.bwlimit:", `"https://images.lxd.canonical.com"`, stream.source()), example.actions)
		u.contains(example.observe(), example.want)
	}
	runPartsOfReference(u, page)
	u.LXC("init", "--empty", "sandbox")
	u.converge(restore, "clean:create reset:replace test-round:create")
	u.LXC("config", "trust", "add", clientCert(t, u.dir, "client"))
	own := page.Take("incus: {}") + one("profile", `{name: own}`)
	if u.IsIncus() {
		u.converge(own, "x:create")
	} else {
		u.refused(own, "cannot reach Incus at /var/lib/incus/unix.socket")
	}
	connection := page.Take("connections:", "edge.example:8443", address, "edge.crt", u.Dir+"/server.crt")
	u.converge(connection+one("profile", `{name: remote, connection: edge}`), "x:create")
	u.contains(u.LXC("profile", "show", "remote"), "name: remote")
}

func TestRealExample(t *testing.T) {
	u := newUser(t, testbed.StartLXD(t))
	u.LXC("profile", "set", "default", "security.nesting=true")
	state := strings.Replace(testbed.Read(t, testbed.Root(t)+"/examples/lxd/trueup.yaml"), `"https://images.lxd.canonical.com"`, debianStream(t).source(), 1)
	if plan := u.run("plan", state, "*"); strings.Contains(plan.actions(), "failed") {
		t.Fatalf("the plan fails:\n%s", plan.raw)
	}
	u.run("apply", state, "bridge:create debian:create default-profile:update nginx[blog]:run nginx[shop]:run nightly[blog]:create nightly[shop]:create "+
		"page[blog]:create page[shop]:create pool:create site[blog]:create site[shop]:create")
	u.run("plan", state, "")
	u.equal(u.sh("shop", "curl --silent http://127.0.0.1/"), "<h1>shop</h1>")
}
