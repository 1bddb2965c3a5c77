package linkwalk

import (
	"errors"
	"path"
	"slices"
	"syscall"
	"testing"
)

var errDenied = errors.New("permission denied")

// readLink is a Step over a file system that has only these links, and a folder that cannot be read.
func readLink(dir, name string) (target string, isLink bool, err error) {
	links := map[string]string{
		"/bin":         "usr/bin",
		"/usr/bin/sh":  "dash",
		"/usr/bin/vi":  "/opt/vim",
		"/usr/bin/etc": "../../etc",
		"/loop":        "loop",
	}
	if dir == "/closed" {
		return "", false, errDenied
	}
	target, isLink = links[path.Join(dir, name)]
	return target, isLink, nil
}

func TestWalk(t *testing.T) {
	for _, c := range []struct {
		name       string
		followLast bool
		want       string
		links      []string
	}{
		{"/etc//./hosts", true, "/etc/hosts", nil},
		{"/bin/sh", true, "/usr/bin/dash", []string{"/bin", "/usr/bin/sh"}},
		{"/bin/sh", false, "/usr/bin/sh", []string{"/bin"}},
		{"/bin/", false, "/usr/bin", []string{"/bin"}},
		{"/usr/bin/vi", true, "/opt/vim", []string{"/usr/bin/vi"}},
		{"/usr/bin/etc/hosts", true, "/etc/hosts", []string{"/usr/bin/etc"}},
		{"/bin/../lib", true, "/usr/lib", []string{"/bin"}},
		{"/../..", true, "/", nil},
	} {
		got, err := Walk("/", c.name, c.followLast, readLink)
		if err != nil || got.Path != c.want || !slices.Equal(got.Links, c.links) {
			t.Errorf("%s leads to %+v, error %v; want %s through %q", c.name, got, err, c.want, c.links)
		}
	}
}

func TestWalkFails(t *testing.T) {
	for name, want := range map[string]error{"/loop": syscall.ELOOP, "/closed/file": errDenied} {
		if _, err := Walk("/", name, true, readLink); !errors.Is(err, want) {
			t.Errorf("the error of %s is %v; want %v", name, err, want)
		}
	}
}
