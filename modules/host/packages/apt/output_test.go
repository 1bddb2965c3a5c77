package apt

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

func TestARefreshFailsOnlyIfAptSaysSoAtItsEnd(t *testing.T) {
	const optional = "Err:4 file:/srv/debs ./ Translation-en\n  File not found - /srv/debs/./en.xz\nIgn:4 file:/srv/debs ./ Translation-en\n"
	for stderr, want := range map[string]bool{
		"": false,
		"W: Target Packages is configured multiple times\n":                      false,
		"W: Failed to fetch http://repo.example/dists/stable/InRelease\n":        true,
		"E: The repository 'file:/srv/signed stable InRelease' is not signed.\n": true,
	} {
		if got := missesASource(proc.Result{Stdout: []byte(optional), Stderr: []byte(stderr)}); got != want {
			t.Errorf("with %q: %v, want %v", stderr, got, want)
		}
	}
}
