package testbed

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// InsideDebian has a top-level test run in a new host. On this machine it boots one, runs the same test
// there from a copy of the test binary, and reports false; in that copy it reports true. prepare may be nil.
func InsideDebian(t *testing.T, prepare func(*Debian)) bool {
	t.Helper()
	if isInside(t) {
		return true
	}
	runInside(t, t.Name(), DefaultRelease(), prepare)
	return false
}

// InsideEachDebian is InsideDebian on all Releases at once, or on the one that SUITE names.
func InsideEachDebian(t *testing.T, prepare func(*Debian)) bool {
	t.Helper()
	if isInside(t) {
		return true
	}
	test := t.Name()
	releases := Releases
	if os.Getenv("SUITE") != "" {
		releases = []string{DefaultRelease()}
	}
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			runInside(t, test, release, prepare)
		})
	}
	return false
}

// isInside reports whether this is the copy of a test that runs in a host.
func isInside(t *testing.T) bool {
	// The name of the host is a second lock on what must never run on this machine.
	name, _ := os.Hostname()
	return os.Getenv("TRUEUP_INSIDE_DEBIAN") == t.Name() && name == "debian"
}

func runInside(t *testing.T, test, release string, prepare func(*Debian)) {
	t.Helper()
	host := StartRelease(t, release)
	binary, err := os.Executable()
	Must(t, err)
	host.Push(binary, "/usr/local/bin/tests")
	if prepare != nil {
		prepare(host)
	}
	// TRUEUP_SUBTESTS narrows the run to the subtests that match it.
	pattern := "^" + regexp.QuoteMeta(test) + "$/(" + os.Getenv("TRUEUP_SUBTESTS") + ")"
	out, code := host.Try("TRUEUP_INSIDE_DEBIAN="+test, "tests", "-test.v", "-test.timeout=15m", "-test.run="+pattern)
	t.Log(regexp.MustCompile(`(?m)^=== .*\n`).ReplaceAllString(out, ""))
	if code != 0 || !strings.Contains(out, "--- PASS: "+test) {
		t.Fail()
	}
}
