package apt

import (
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestARefreshFailsOnlyIfAptSaysSoAtItsEnd(t *testing.T) {
	const optional = "Err:4 file:/srv/debs ./ Translation-en\n  File not found - /srv/debs/./en.xz\nIgn:4 file:/srv/debs ./ Translation-en\n"
	for stderr, want := range map[string]bool{
		"": false,
		"W: Target Packages is configured multiple times\n":                      false,
		"W: Failed to fetch http://repo.example/dists/stable/InRelease\n":        true,
		"E: The repository 'file:/srv/signed stable InRelease' is not signed.\n": true,
	} {
		got := missesASource(proc.Result{Stdout: []byte(optional), Stderr: []byte(stderr)})
		if got != want {
			t.Errorf("with %q: %v, want %v", stderr, got, want)
		}
	}
}

func TestDpkgsStatesAreRead(t *testing.T) {
	inventory, err := parseInventory("dpkg\tamd64\t1.21\tinstall ok installed\t\n" +
		"libc6\ti386\t2.36\thold ok triggers-pending\tlibc (= 6), glibc\n" +
		"torn\tall\t1.0\tinstall reinstreq half-installed\t\n" +
		"gone\tamd64\t1.0\tpurge ok not-installed\t\n")
	testbed.Must(t, err)
	testbed.Equal(t, "the packages", string(modules.JSON(inventory.Packages)), `{"dpkg":{"version":"1.21"},"gone":{"version":""},`+
		`"libc6:i386":{"version":"2.36","held":true,"provides":["libc","glibc"]},"torn":{"version":"1.0","broken":"half-installed"}}`)

	for _, out := range []string{"", "dpkg amd64\n"} {
		if _, err := parseInventory(out); err == nil {
			t.Errorf("%q passes for dpkg's state", out)
		}
	}
}

func TestDpkgBlamesPackagesAndArchives(t *testing.T) {
	const out = `dpkg: error processing package one:i386 (--configure):
dpkg: error processing archive /var/cache/apt/archives/two_1.0_all.deb (--unpack):
dpkg: error processing archive /tmp/apt-dpkg-install-X/07-three-b_1.0_all.deb (--unpack):
`
	testbed.Same(t, "the blamed", blamedPackages(proc.Result{Stderr: []byte(out)}), "one", "three-b", "two")
}
