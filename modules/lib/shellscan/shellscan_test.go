package shellscan_test

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/lib/shellscan"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestPaths(t *testing.T) {
	for text, want := range map[string]string{
		`cp /a '/b c' >"/d"`:                        "/a /b /b c /d",
		`tool --file=/a`:                            "/a",
		`D=/a; touch "$D/b" ${D}/c`:                 "/a /a/b /a/c",
		`touch $GIVEN/a ${UNSET:-/b}/c`:             "/b/c /given/a",
		`touch $UNSET/a /b/$(date) /c/${GIVEN%n}/d`: "/b/ /c/",
		`for f in /a/*.conf; do rm "$f"; done`:      "/a/",
		`if false; then rm /a; else rm /b; fi`:      "/a /b",
		`echo $(cat /a) # /b`:                       "/a",
		`ls / /*`:                                   "",
	} {
		script, err := shellscan.Parse(text, map[string]string{"GIVEN": "/given"})
		testbed.Must(t, err)
		testbed.Equal(t, "the paths of "+text, strings.Join(script.Paths(""), " "), want)
	}
}

func TestRelativePathsNeedAFolder(t *testing.T) {
	script := shellscan.OfCall([]string{"cp", "a", "../b"})
	testbed.Same(t, "the paths", script.Paths("/srv/app"), "/srv/app/a", "/srv/b")
	testbed.Same(t, "the paths without a folder", script.Paths(""))
}

func TestNames(t *testing.T) {
	script := shellscan.OfCall([]string{"chown", "app:adm", "/var/log/app"})
	testbed.Same(t, "the names", script.Names(), "adm", "app", "log", "var")
}
