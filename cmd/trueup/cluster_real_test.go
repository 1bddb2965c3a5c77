//go:build real

package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealClusterExample(t *testing.T) {
	lxd := testbed.StartLXD(t)
	w := newWorkbench(t, testbed.Trueup(t), lxd.Socket())
	w.env = append(w.env, "SHOP_PASSWORD=MARKER-shop")
	// The instances have no way out, so apt gets its packages from a folder.
	debian := testbed.DebianFolder(t, testbed.DefaultRelease())
	w.write("shop.list", "deb [trusted=yes] file:/srv/debs-shop ./\n")
	// The image has no network set up.
	w.write("eth0.network", "[Match]\nName=eth0\n[Network]\nDHCP=ipv4\n")
	w.write("network.conf", "[Unit]\nWants=systemd-networkd.service\n")
	w.write("vars.yaml", fmt.Sprintf(`
image: {simplestreams: null, alias: null, file: %[1]s/metadata.tar, rootfs: %[1]s/rootfs.tar}
devices:
  debs: {type: disk, source: %[2]s, path: /srv/debs-shop, readonly: true}
  list: {type: disk, source: $DIR/shop.list, path: /etc/apt/sources.list.d/shop.list, readonly: true}
  eth0-file: {type: disk, source: $DIR/eth0.network, path: /etc/systemd/network/eth0.network, readonly: true}
  networkd: {type: disk, source: $DIR/network.conf, path: /etc/systemd/system/multi-user.target.d/network.conf, readonly: true}
`, debian, testbed.Sure(filepath.EvalSymlinks(debian+"/repositories/shop"))))
	run := func(code int, args ...string) *running {
		return w.run(code, append(args, testbed.Root(t)+"/examples/cluster", "--var-file=vars.yaml")...)
	}
	inside := func(name, script string) string {
		return strings.TrimSpace(lxd.LXC("exec", name, "--", "sh", "-ec", script))
	}
	const pages = `for i in 1 2 3 4 5 6 7 8; do curl -fsS http://localhost/; done | sort -u | xargs`

	run(0, "plan").says("web1 is still to be made")
	run(0, "apply").omits("MARKER")
	run(0, "plan", "--detailed-exitcode")
	testbed.Equal(t, "the pages", inside("lb", pages), "release 1 on web1 release 1 on web2")
	testbed.Equal(t, "the balancer's files with the secret", inside("lb", "grep -rl MARKER-shop /etc /var/cache/trueup /var/lib/trueup || true"), "")

	// The web servers are slow to restart, and the balancer notes whom it serves from meanwhile.
	for _, web := range []string{"web1", "web2"} {
		inside(web, `mkdir -p /etc/systemd/system/nginx.service.d
printf '[Service]\nExecStartPre=/bin/sleep 1\n' > /etc/systemd/system/nginx.service.d/slow.conf
systemctl daemon-reload`)
	}
	inside("lb", `systemd-run --unit=observer sh -c 'while :; do ls /etc/nginx/serving | xargs; sleep 0.02; done > /root/serving'`)
	run(0, "apply", "--var=release=2")
	testbed.Equal(t, "the pages", inside("lb", pages), "release 2 on web1 release 2 on web2")
	turns := inside("lb", `systemctl stop observer; grep -vx "web1 web2" /root/serving | uniq | paste -sd,`)
	testbed.Equal(t, "who served alone", turns, "web2,web1")
	run(0, "plan", "--var=release=2", "--detailed-exitcode")
}
