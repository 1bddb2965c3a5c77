//go:build real

package lxd

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/lxd/project"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealPlanForeseesWhatLXDRefuses(t *testing.T) {
	u := newUser(t, testbed.StartLXD(t).Init().WithBusybox())
	u.LXC("launch", "busybox", "web")
	u.LXC("profile", "create", "extra")
	u.LXC("launch", "busybox", "heir", "-p", "default", "-p", "extra")
	u.LXC("project", "create", "full")
	u.LXC("profile", "create", "p", "--project", "full")
	// Each slip is also made with lxc, so that nothing is refused which LXD would take.
	slips := []struct{ resource, message, lxc string }{
		{`profile {name: default, config: {limits.memroy: 1GB}}`, `did you mean "limits.memory"`, "profile set default limits.memroy=1GB"},
		{`profile {name: default, config: {limits.memory: 1G}}`, "such as 512MiB", "profile set default limits.memory=1G"},
		{`profile {name: default, config: {image.os: x}}`, "only on an instance", "profile set default image.os=x"},
		{`instance {name: web, config: {limits.cpu: two}}`, "config.limits.cpu must be a number", "config set web limits.cpu=two"},
		{`instance {name: web, config: {boot.autostart: maybe}}`, "must be true or false", "config set web boot.autostart=maybe"},
		{`instance {name: web, devices: {d: {type: disc}}}`, "needs a `type` that is one of", "config device add web d disc"},
		{`instance {name: web, devices: {d: {type: disk, path: /x}}}`, "needs a `source`", "config device add web d disk path=/x"},
		{`instance {name: web, devices: {d: {type: disk, path: /x, source: /tmp, readonyl: 1}}}`, `did you mean "readonly"`, "config device add web d disk path=/x source=/tmp readonyl=1"},
		{`instance {name: web, devices: {d: {type: nic, parent: lo}}}`, "either a `network`", "config device add web d nic parent=lo"},
		{`instance {name: web, devices: {d: {type: proxy, listen: 80, connect: 80}}}`, "tcp:ADDRESS:PORT", "config device add web d proxy listen=80 connect=80"},
		{`instance {name: web, devices: {d: {type: nic, nictype: bridged, parent: br9}}}`, `the interface "br9"`, "config device add web d nic nictype=bridged parent=br9"},
		{`instance {name: new, image: busybox, devices: {d: {type: nic, nictype: bridged, parent: br9}}}`, `the interface "br9"`, "launch busybox other --network br9"},
		{`instance {name: new, source: {none: true}}`, "give it `status: stopped`", "start empty"},
		{`server {config: {core.http_address: x}}`, `did you mean "core.https_address"`, "config set core.http_address=x"},
		{`network {name: br0, config: {ipv4.address: 192.0.2.1}}`, "with its prefix", "network create br0 ipv4.address=192.0.2.1 ipv6.address=none"},
		{`project {name: default, config: {features.images: false}}`, "features of the default project", "project set default features.images=false"},
		{`project {name: full, config: {features.images: false}}`, "full holds profile p in full", "project set full features.images=false"},
		{`project {name: new, config: {features.profiles: false, restricted: true}}`, "profiles of its own", "project create new -c features.profiles=false -c restricted=true"},
		{`image {aliases: [a], source: {file: trueup.yaml}}`, "is no archive", "image import " + u.dir + "/trueup.yaml"},
		{`profile {name: extra, devices: {d: {type: nic, nictype: bridged, parent: br9}}}`, `the interface "br9"`, "profile device add extra d nic nictype=bridged parent=br9"},
	}
	u.LXC("init", "--empty", "empty")
	if u.IsIncus() {
		u.converge(one("profile", `{name: swapping, config: {limits.memory.swap: 1GiB, security.guestapi: false}}`), "x:create")
		u.refused(one("profile", `{name: swapping, config: {security.devlxd: false}}`), "for Incus write security.guestapi")
	} else { // Incus does not list the keys of pools
		u.refused(one("storage_pool", `{name: big, config: {size: 5GiB}}`), "config.size is no key")
	}
	for _, slip := range slips {
		kind, spec, _ := strings.Cut(slip.resource, " ")
		u.contains(u.run("plan", one(kind, "%s", spec), "x:failed").of("x").Error, slip.message)
		if testbed.Command(t.Context(), u.ClientArgv(strings.Fields(slip.lxc)...)...).Run() == nil {
			t.Errorf("the server takes %s", slip.lxc)
		}
	}

	u.refused(one("instance", `{name: new, image: busybox, architecture: i686}`), "not i686")
	u.refused(one("instance", `{name: web, architecture: s390x}`), "not s390x")
	u.refused(one("instance", `{name: new, image: "typo:busybox"}`), `nor has `+u.Client()+` a remote "typo"`)
	u.refused(one("instance", `{name: new, renamed_from: typo}`), "neither new nor typo exists")
	if digit := one("instance", `{name: 1st, image: busybox, status: stopped}`); project.AtLeast(u.server(), "5.0.3") {
		u.converge(digit, "x:create")
	} else {
		u.refused(digit, "start with a digit")
	}

	// A parent is needed only by what runs, and may be declared or be the host's own.
	testbed.Run(t, "ip", "link", "add", "lan7", "type", "bridge")
	defer testbed.Run(t, "ip", "link", "delete", "lan7")
	u.converge(`
resources:
  idle: {lxd.instance: {name: idle, image: busybox, status: stopped, devices: {d: {type: nic, nictype: bridged, parent: br9}}}}
  web: {lxd.instance: {name: web, devices: {a: {type: nic, nictype: bridged, parent: lan7}, b: {type: nic, nictype: bridged, parent: br8}}}}
  br8: {lxd.network: {name: br8, config: {ipv4.address: none, ipv6.address: none}}}
  spaced: {lxd.profile: {name: two words, config: {limits.memory: 50%, limits.kernel.nofile: 9, environment.A: b}}}
`, "br8:create idle:create spaced:create web:update")
	u.refused(one("instance", `{name: idle, status: running}`), `the interface "br9"`)
}

func TestRealValuesThatLXDRespells(t *testing.T) {
	u := newUser(t, testbed.StartLXD(t))
	server := func(config string) string { return one("server", "{config: {%s}}", config) }
	u.run("apply", server("images.auto_update_interval: 6, images.auto_update_cached: yes, core.trust_ca_certificates: false"), "")
	u.converge(server("images.auto_update_interval: 1, images.auto_update_cached: no, core.trust_ca_certificates: 1"), "x:update")
	u.equal(u.LXC("config", "get", "images.auto_update_cached"), "false\n")
	u.converge(server("images.auto_update_interval: 6, images.auto_update_cached: null, core.trust_ca_certificates: off"), "x:update")
	u.equal(u.LXC("config", "get", "images.auto_update_cached")+u.LXC("config", "get", "images.auto_update_interval"), "\n\n")
	u.converge(one("project", `{name: shared, config: {features.images: null}}`), "x:create")
}

func TestRealAVolumeIsMadeWithoutTheDefaultsThatItRefuses(t *testing.T) {
	u := newUser(t, testbed.StartLXD(t).Init())
	u.LXC("storage", "set", "default", "volume.size=1GiB")
	u.converge(one("volume", `{name: unset, pool: default, config: {size: null}}`), "x:create")
	u.converge(one("volume", `{name: exact, pool: default, exclusive: true, config: {user.a: b}}`), "x:create")
	u.equal(u.LXC("storage", "volume", "get", "default", "exact", "size"), "")
	u.converge(one("storage_pool", `{name: chosen, config: {source: null}}`), "x:create")
}
