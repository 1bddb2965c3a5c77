//go:build real

package lxd

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealFromLXDToIncusAndBack(t *testing.T) {
	t.Parallel() // it makes no bridge, and mostly waits
	old := newUser(t, testbed.StartProduct(t, "lxd").Init().WithBusybox())
	u := newUser(t, testbed.StartProduct(t, "incus"))
	// Each run finds its own daemon by the environment, and is told the socket of the other.
	fromIncus := "{incus: {socket: " + u.Socket() + "}}"
	fromLXD := "{lxd: {socket: " + old.Socket() + "}}"
	for _, line := range []string{
		"profile create small",
		"storage volume create default uploads",
		"init busybox shop -p default -p small -c security.devlxd=false",
		"storage volume attach default uploads shop uploads /uploads",
		"start shop",
	} {
		old.LXC(strings.Fields(line)...)
	}
	old.sh("shop", "echo early > /data; echo early > /uploads/early; chown 1000:1001 /data /uploads/early")
	old.LXC("snapshot", "shop", "before")
	old.LXC("storage", "volume", "snapshot", "default", "uploads", "before")
	const look = "cat /data /uploads/* | xargs; stat -c %u:%g /data /uploads/early | xargs"

	state := testbed.Read(t, testbed.Root(t)+"/examples/lxd-to-incus/trueup.yaml")
	state = strings.Replace(state, "{lxd: {product: lxd}}", fromLXD, 1)
	misspelled := strings.Replace(state, "security.guestapi.images:", "security.devlxd.images:", 1)
	u.contains(u.run("plan", misspelled, "*").of("small-profile").Error, "for Incus write security.guestapi.images")
	u.run("plan", state, "default-profile:update pool:create shop:update small-profile:create uploads:create")

	// What is written between the copy of the volume and the move of the instance arrives too.
	withoutShop, _, _ := strings.Cut(state, "  shop:")
	u.run("apply", withoutShop, "default-profile:update pool:create small-profile:create uploads:create")
	old.sh("shop", "echo late > /data; echo late > /uploads/late")
	testbed.Write(t, u.dir+"/trueup.yaml", state, 0o644)
	u.contains(u.trueup("plan "+u.dir+"/trueup.yaml"), "(1 move), 4 unchanged")
	u.converge(state, "shop:update")
	u.equal(u.sh("shop", look), "late early late\n1000:1001 1000:1001")
	u.equal(u.instance("shop").Config["security.guestapi"], "false")
	u.contains(u.LXC("config", "show", "shop/before"), `security.guestapi: "false"`)
	u.contains(u.LXC("storage", "volume", "show", "default", "uploads/before"), "before")
	u.equal(old.statuses(), "")

	u.LXC("snapshot", "shop", "after")
	old.LXC("storage", "volume", "delete", "default", "uploads")
	back := `connections: {old: {default: true, lxd: {product: lxd}}, new: ` + fromIncus + `}
resources:
  uploads: {lxd.volume: {name: uploads, pool: default, moved_from: new}}
`
	// So does a file that is rewritten, at the same size, within the second of its first copy.
	rewrite := func(text string, nanoseconds int64) {
		u.sh("shop", "echo "+text+" > /uploads/more")
		testbed.Must(t, os.Chtimes(u.Dir+"/storage-pools/default/custom/default_uploads/more", time.Time{}, time.Unix(1e9, nanoseconds)))
	}
	rewrite("less", 1e8)
	old.run("apply", back, "uploads:create")
	rewrite("more", 9e8)
	old.converge(back+"  shop: {lxd.instance: {name: shop, moved_from: new, allow_restart: true, force_stop: true}}\n", "shop:update")
	u.equal(old.sh("shop", look), "late early late more\n1000:1001 1000:1001")
	u.contains(old.LXC("config", "show", "shop/after"), `security.devlxd: "false"`)
	old.LXC("restore", "shop", "before")
	u.equal(old.sh("shop", "cat /data"), "early")
}
