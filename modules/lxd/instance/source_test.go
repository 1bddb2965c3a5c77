package instance

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

func TestImagesIsEachProductsOwnAndStillOneSource(t *testing.T) {
	for _, name := range []string{"LXD_CONF", "LXD_GLOBAL_CONF", "INCUS_CONF", "INCUS_GLOBAL_CONF"} {
		t.Setenv(name, t.TempDir())
	}
	on := func(product *lxdconn.Product, image string) source {
		declared, err := (&instanceSpec{Image: image}).declaredSource(func() *lxdconn.Product { return product })
		if err != nil {
			t.Fatal(err)
		}
		return *declared
	}
	before, after := on(lxdconn.LXD, "images:debian/12"), on(lxdconn.Incus, "images:debian/12")
	if before.Server != "https://images.lxd.canonical.com" || after.Server != "https://images.linuxcontainers.org" {
		t.Errorf("images: is %s on LXD, and %s on Incus", before.Server, after.Server)
	}
	if !before.isSame(after) {
		t.Error("an instance that comes from LXD would be rebuilt on Incus")
	}
	if before.isSame(on(lxdconn.Incus, "images:debian/13")) || before.isSame(on(lxdconn.Incus, "ubuntu:debian/12")) {
		t.Error("another image counts as the same")
	}
}
