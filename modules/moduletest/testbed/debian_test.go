//go:build real

package testbed

import "testing"

func TestRealDebiansAreApart(t *testing.T) {
	hosts := StartLXD(t).Init().StartDebians("left", "right")
	hosts[0].Write("/srv/new/script", "#!/bin/sh\necho $WORD $(hostname) $(systemctl is-active ssh cron)\n", 0o755)
	if got := hosts[0].Run("WORD=hello", "/srv/new/script"); got != "hello left active active\n" {
		t.Errorf("the script printed %q", got)
	}
	if out, code := hosts[1].Try("test", "-e", "/srv/new/script"); code != 1 {
		t.Errorf("looking for the script on the other host exits with %d: %s", code, out)
	}
}

func TestRealEachDebianGetsItsPackages(t *testing.T) {
	if !InsideEachDebian(t, func(d *Debian) {
		d.Offer("testbed")
		d.Install("hello")
		d.Write("/root/release", d.Release, 0o644)
	}) {
		return
	}
	Equal(t, "the greeting", Run(t, "hello"), "Hello, world!\n")
	Equal(t, "the release", Run(t, "sh", "-c", `. /etc/os-release; printf %s "$VERSION_CODENAME"`), Read(t, "/root/release"))
}
