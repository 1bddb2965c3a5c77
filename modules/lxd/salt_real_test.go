//go:build real

package lxd

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// The page's examples are applied as they are written, except that their hosts become the test's own.
func TestRealSaltPage(t *testing.T) {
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
	hosts := strings.NewReplacer("[::]:8443", testbed.FreeAddress(t), "edge.example:8443", edge.Listen(), "https://vendor.example", web.URL,
		`"https://images.example"`, fmt.Sprintf("%q, certificate: %s", stream.URL, stream.cert))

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
	page := testbed.Read(t, "../../docs/lxd-from-salt.md")
	blocks := regexp.MustCompile("(?ms)^```yaml\n(.*?)^```").FindAllStringSubmatch(page, -1)
	u.equal(fmt.Sprint(len(blocks)), fmt.Sprint(len(examples)))
	for i, example := range examples {
		state := hosts.Replace(blocks[i][1])
		if plan := u.run("plan", state, "*"); strings.Contains(plan.actions(), "failed") {
			t.Fatalf("the plan fails:\n%s\n%s", state, plan.raw)
		}
		u.run("apply", state, example.actions)
		u.run("plan", state, "")
		u.contains(example.observe(), example.want)
	}
	commands := regexp.MustCompile(`(?m)^trueup (.*)$`).FindAllStringSubmatch(page, -1)
	for i, want := range []string{`"lxd": {`, "name: small", "name: web"} {
		u.contains(testbed.Run(t, u.argv(strings.Fields(commands[i][1])...)...), want)
	}
}

func (u user) statuses() string {
	return strings.Join(strings.Fields(u.LXC("list", "-f", "csv", "-c", "ns")), " ")
}
