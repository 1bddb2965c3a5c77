//go:build real

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealClusterExample(t *testing.T) {
	lxd := testbed.StartLXD(t)
	w := newWorkbench(t, testbed.Trueup(t), lxd.Socket())
	w.env = append(w.env, "SHOP_PASSWORD=MARKER-shop")
	// The instances have no way out, so apt gets its packages from a folder.
	debian := testbed.DebianFolder(t, testbed.DefaultRelease())
	w.write("shop.list", "deb [trusted=yes] file:/srv/debs-shop ./\n")
	// The image has no network set up, so a unit gives each instance an address.
	w.write("address.sh", `case $(hostname) in db) n=10;; lb) n=11;; web1) n=21;; web2) n=22;; esac
ip address add 192.0.2.$n/24 dev eth0 && ip link set eth0 up`)
	w.write("address.service", "[Service]\nType=oneshot\nExecStart=/bin/sh /etc/address.sh\n")
	w.write("wants.conf", "[Unit]\nWants=address.service\n")
	w.write("vars.yaml", fmt.Sprintf(`
image: {simplestreams: null, alias: null, file: %[1]s/metadata.tar, rootfs: %[1]s/rootfs.tar}
devices:
  debs: {type: disk, source: %[2]s, path: /srv/debs-shop, readonly: true}
  list: {type: disk, source: $DIR/shop.list, path: /etc/apt/sources.list.d/shop.list, readonly: true}
  script: {type: disk, source: $DIR/address.sh, path: /etc/address.sh, readonly: true}
  unit: {type: disk, source: $DIR/address.service, path: /etc/systemd/system/address.service, readonly: true}
  wants: {type: disk, source: $DIR/wants.conf, path: /etc/systemd/system/multi-user.target.d/wants.conf, readonly: true}
`, debian, testbed.Sure(filepath.EvalSymlinks(debian+"/repositories/shop"))))
	run := func(code int, args ...string) *running {
		return w.run(code, append(args, testbed.Root(t)+"/examples/cluster", "--var-file=vars.yaml")...)
	}
	inside := func(name, script string) string {
		return strings.TrimSpace(lxd.LXC("exec", name, "--", "sh", "-ec", script))
	}
	// A reload of nginx returns before its new workers serve.
	requirePages := func(release string) {
		t.Helper()
		const pages = `for i in 1 2 3 4 5 6 7 8; do curl -sS http://localhost/; done | sort -u | xargs`
		want := release + " on web1 " + release + " on web2"
		testbed.Eventually(t, 20*time.Second, "the pages "+want, func() bool { return inside("lb", pages) == want })
	}

	run(0, "plan").says("web1 is still to be made")
	run(0, "apply").omits("MARKER")
	run(0, "plan", "--detailed-exitcode")
	requirePages("release 1")
	testbed.Equal(t, "the balancer's files with the secret", inside("lb", "grep -rl MARKER-shop /etc /var/cache/trueup /var/lib/trueup || true"), "")

	// The web servers are slow to restart, and the balancer notes whom it serves from meanwhile.
	for _, web := range []string{"web1", "web2"} {
		inside(web, `mkdir -p /etc/systemd/system/nginx.service.d
printf '[Service]\nExecStartPre=/bin/sleep 1\n' > /etc/systemd/system/nginx.service.d/slow.conf
systemctl daemon-reload`)
	}
	inside("lb", `systemd-run --unit=observer sh -c 'while :; do ls /etc/nginx/serving | xargs; sleep 0.02; done > /root/serving'`)
	run(0, "apply", "--var=release=2")
	requirePages("release 2")
	turns := inside("lb", `systemctl stop observer; grep -vx "web1 web2" /root/serving | uniq | paste -sd,`)
	testbed.Equal(t, "who served alone", turns, "web2,web1")
	run(0, "plan", "--var=release=2", "--detailed-exitcode")

	w.run(0, "undo", "--state", testbed.Root(t)+"/examples/cluster", "--var-file=vars.yaml")
	requirePages("release 1")
	run(0, "plan", "--detailed-exitcode")

	requireSchedulesOnHosts(w, lxd)
}

// requireSchedulesOnHosts has the web servers pull a bundle, with a key that only this machine has.
func requireSchedulesOnHosts(w *workbench, lxd *testbed.LXD) {
	key := testbed.Sure(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	public := string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: testbed.Sure(x509.MarshalPKIXPublicKey(key.Public()))}))
	w.write("key.pub", public)
	onWebs := func(args ...string) *running { return w.run(0, append(args, "-i", "lxd://", "-l", "web*")...) }

	onWebs("schedule", "install", "oci://127.0.0.1:1/site:main", "--every", "24h", "--verify-key", "key.pub").says("2 changed")
	onWebs("schedule", "status").says("web2:", "/usr/local/bin/trueup apply", "--verify-key=/etc/trueup/keys/site.pub")
	testbed.Equal(w.t, "the key", lxd.LXC("exec", "web1", "cat", "/etc/trueup/keys/site.pub"), public)
	lxd.LXC("exec", "web1", "systemctl", "is-active", "trueup-site.timer")
	onWebs("schedule", "remove")
	onWebs("schedule", "status").omits("every")
}
