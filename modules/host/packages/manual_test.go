package packages_test

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestADeclaredDependencyIsKeptFromAutoremove(t *testing.T) {
	h := setUp(t, deb{Name: "app", Depends: []string{"lib", "exim", "other"}},
		deb{Name: "lib"}, deb{Name: "other"}, deb{Name: "exim", Provides: []string{"mta"}})
	h.Converge("{name: app}")
	h.Applies("{name: lib}", "update: lib mark automatic -> manual")
	h.Applies("{name: mta}", "update: exim mark automatic -> manual")
	testbed.Equal(t, "the manual packages", h.Run("apt-mark showmanual"), "app\nexim\nlib")

	h.Calls()
	h.Plans("{name: [app, lib]}", "none")
	testbed.Equal(t, "the number of calls", len(h.Calls()), 1)
}
