//go:build real

package lxd

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

type drifts = map[string]moduletest.Drift

// bed is a daemon on which scenarios run.
type bed struct {
	user
	tap *tap
}

func (b bed) lxc(line string, paths ...string) moduletest.Drift {
	return moduletest.Drift{Do: func() { b.LXC(strings.Fields(line)...) }, Paths: paths}
}

func (b bed) patch(path, body string) moduletest.Drift {
	return moduletest.Drift{Do: func() { b.LXC("query", "--wait", "-X", "PATCH", "-d", body, "/1.0"+path) }}
}

// observe shows an object, less what LXD changes by itself.
func (b bed) observe(path string) func() string {
	return func() string {
		fields := query[map[string]any](b.T, b.LXD, path)
		if fields == nil {
			return "absent"
		}
		for _, name := range []string{"created_at", "last_used_at", "uploaded_at", "expanded_config", "environment", "api_extensions"} {
			delete(*fields, name)
		}
		config, _ := (*fields)["config"].(map[string]any)
		maps.DeleteFunc(config, func(key string, _ any) bool { return strings.HasPrefix(key, "volatile.") })
		if aliases, ok := (*fields)["aliases"].([]any); ok {
			slices.SortFunc(aliases, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
		text, err := json.Marshal(fields, json.Deterministic(true))
		testbed.Must(b.T, err)
		return string(text)
	}
}

func (b bed) driver(kind string) moduletest.Driver {
	return moduletest.Driver{T: b.T, Family: Family(), Kind: "lxd." + kind, Preamble: b.tap.connection(), Dir: b.dir}
}

// conform runs a scenario whose observation must come to hold each of the parts.
func (b bed) conform(kind string, s moduletest.Scenario, parts ...string) {
	b.Log(kind)
	s.Driver = b.driver(kind)
	s.Verify = func() (err error) {
		now := s.Observe()
		for _, part := range parts {
			if !strings.Contains(now, part) {
				err = errors.Join(err, fmt.Errorf("%s lacks %s", now, part))
			}
		}
		return err
	}
	if s.Break == nil {
		s.Break = func() func() {
			b.tap.set(func(*http.Request) bool { return false }, nil)
			return func() { b.tap.set(nil, nil) }
		}
	}
	moduletest.Run(s)
}

func TestRealConformance(t *testing.T) {
	l := testbed.StartLXD(t).Init().WithBusybox()
	b := bed{newUser(t, l), newTap(t, l)}
	b.conformSettings()
	b.conformImage()
	b.conformInstance()
	b.conformInside()
}

func (b bed) conformSettings() {
	b.conform("server", moduletest.Scenario{
		Spec: `{config: {images.auto_update_interval: 0}}`, Observe: b.observe(""), Export: []string{},
		Drifts: drifts{"config": b.lxc("config set images.auto_update_interval 3", "config.images.auto_update_interval")},
	}, `"images.auto_update_interval":"0"`)
	b.conform("project", moduletest.Scenario{
		Spec: `{name: shop, description: Shop, config: {limits.instances: 5}}`, Absent: `{name: shop, state: absent}`,
		Observe: b.observe("/projects/shop"), Export: []string{"shop"},
		Drifts: drifts{"description": b.patch("/projects/shop", `{"description": "x", "config": {"limits.instances": "5", "features.images": "true", "features.profiles": "true", "features.storage.volumes": "true"}}`),
			"config": b.lxc("project set shop limits.instances 6", "config.limits.instances")},
	}, `"description":"Shop"`, `"limits.instances":"5"`)
	b.conformTrust()
	b.conform("storage_pool", moduletest.Scenario{
		Spec: `{name: slow, driver: dir, description: Slow, config: {rsync.bwlimit: 100}}`, Absent: `{name: slow, state: absent}`,
		Observe: b.observe("/storage-pools/slow"), Export: []string{"slow"}, Inert: []string{"driver"},
		Drifts: drifts{"description": b.patch("/storage-pools/slow", `{"description": "x"}`), "config": b.lxc("storage unset slow rsync.bwlimit", "config.rsync.bwlimit")},
	}, `"driver":"dir"`, `"description":"Slow"`, `"rsync.bwlimit":"100"`)
	b.conform("network", moduletest.Scenario{
		Spec:   `{name: br7, type: bridge, description: Seven, config: {ipv4.address: 198.51.100.1/24, ipv6.address: none}, exclusive: true}`,
		Absent: `{name: br7, state: absent}`, Observe: b.observe("/networks/br7"), Export: []string{"br7"}, Inert: []string{"type"},
		Drifts: drifts{
			"description": b.patch("/networks/br7", `{"description": "x"}`),
			"config":      b.lxc("network set br7 ipv4.address 198.51.100.2/24", "config.ipv4.address"),
			"exclusive":   b.lxc("network set br7 dns.domain x", "config.dns.domain"),
		},
	}, `"description":"Seven"`, `"ipv4.address":"198.51.100.1/24"`)
	volume := "/storage-pools/default/volumes/custom/data"
	b.conform("volume", moduletest.Scenario{
		Spec: `{name: data, pool: default, description: Data, config: [{key: user.tier, value: 1}]}`, Absent: `{name: data, pool: default, state: absent}`,
		Observe: b.observe(volume), Export: []string{"default/data"},
		Drifts: drifts{"description": b.patch(volume, `{"description": "x"}`), "config": b.lxc("storage volume set default data user.tier 2", "config.user.tier")},
	}, `"description":"Data"`, `"user.tier":"1"`)
	b.conform("profile", moduletest.Scenario{
		Spec:   `{name: web, project: shop, description: Web, config: {limits.cpu: 2, boot.autostart: true}, devices: {n: {type: nic, network: br7, name: eth1}}}`,
		Absent: `{name: web, project: shop, state: absent}`, Observe: b.observe("/profiles/web?project=shop"), Export: []string{"shop:web"},
		Drifts: drifts{
			"description": b.patch("/profiles/web?project=shop", `{"description": "x"}`),
			"config":      b.lxc("profile set --project shop web limits.cpu=3 limits.memory=1GiB", "config.limits.cpu", "config.limits.memory"),
			"devices":     b.lxc("profile device set --project shop web n name=eth2", "devices.n.name"),
		},
	}, `"limits.cpu":"2"`, `"boot.autostart":"true"`, `"network":"br7"`)
}

func (b bed) conformTrust() {
	ours, other := clientCert(b.T, b.dir, "ci"), clientCert(b.T, b.dir, "other")
	put := func(change func(*api.Certificate)) func() {
		return func() {
			entry := (*query[[]api.Certificate](b.T, b.LXD, "/certificates?recursion=1"))[0]
			change(&entry)
			b.LXC("query", "-X", "PUT", "-d", string(modules.JSON(entry.Writable())), "/1.0/certificates/"+entry.Fingerprint)
		}
	}
	b.conform("trust", moduletest.Scenario{
		Spec: `{name: ci, certificate: ci.crt, projects: [shop]}`, Absent: `{name: ci, state: absent}`, Export: []string{"ci"},
		Observe: func() string { return b.LXC("query", "/1.0/certificates?recursion=1") },
		Drifts: drifts{
			"certificate": {Do: put(func(c *api.Certificate) { c.Certificate = testbed.Read(b.T, other) })},
			"projects":    {Do: put(func(c *api.Certificate) { c.Projects = []string{"default"} })},
		},
	}, strings.Split(testbed.Read(b.T, ours), "\n")[2], `"restricted": true`, `"shop"`)
}

func (b bed) conformImage() {
	split := testbed.BusyboxImage(b.T, "2")
	path := "/images/" + sum(b.T, split.Metadata, split.Rootfs)
	b.conform("image", moduletest.Scenario{
		Spec:   fmt.Sprintf(`{aliases: [two, {name: a/b, description: Slash}], public: true, auto_update: false, source: {file: %s, rootfs: %s}}`, split.Metadata, split.Rootfs),
		Absent: `{aliases: [two, a/b], state: absent}`, Observe: b.observe(path), Export: []string{"two"},
		Drifts: drifts{
			"aliases":     b.lxc("image alias delete two", "aliases.two"),
			"public":      b.patch(path, `{"public": false}`),
			"auto_update": b.patch(path, `{"auto_update": true}`),
			"source":      b.lxc("image delete two", "fingerprint", "public", "aliases.two", "aliases.a/b", "aliases.a/b.description"),
		},
	}, `"name":"two"`, `"description":"Slash"`, `"public":true`)
}

func (b bed) conformInstance() {
	b.LXC("profile", "create", "extra")
	b.conform("instance", moduletest.Scenario{
		Spec: `{name: web, image: busybox, type: container, ephemeral: false, description: Web, profiles: [default, extra], status: running, ` +
			`config: {limits.cpu: 1}, devices: {eth0: {type: nic, network: br7, name: eth0}}, wait_for: [exec, ipv4]}`,
		Absent: `{name: web, state: absent}`, Observe: b.observe("/instances/web"), Export: []string{"web"}, Inert: []string{"image", "type", "wait_for"},
		Drifts: drifts{
			"description": b.patch("/instances/web", `{"description": "x"}`),
			"ephemeral":   b.patch("/instances/web", `{"ephemeral": true, "description": "Web"}`),
			"profiles":    b.lxc("profile remove web extra"),
			"status":      b.lxc("pause web"),
			"config":      b.lxc("config set web user.stray 1", "config.user.stray"),
			"devices":     b.lxc("config device add web stray none", "devices.stray.type"),
		},
	}, `"status":"Running"`, `"limits.cpu":"1"`, `"profiles":["default","extra"]`, `"network":"br7"`)
}

func (b bed) conformInside() {
	sh := func(script string) moduletest.Drift { return moduletest.Drift{Do: func() { b.sh("web", script) }} }
	b.conform("snapshot", moduletest.Scenario{
		Spec: `{instance: web, name: first}`, Absent: `{instance: web, name: first, state: absent}`,
		Observe: b.observe("/instances/web/snapshots/first"), Export: []string{"web/first"},
	}, `"name":"first"`)
	b.conform("file", moduletest.Scenario{
		Spec:   `{instance: web, path: /etc/app/conf, content: "one\n", mode: 4750, uid: 1000, gid: 1001, parents: true}`,
		Absent: `{instance: web, path: /etc/app/conf, state: absent}`, Export: []string{"web/etc/app/conf"}, Inert: []string{"parents"},
		Observe: func() string { return b.sh("web", "cd /etc/app && ls -A && stat -c '%a %u:%g' conf && cat conf; true") },
		Drifts: drifts{
			"content": sh("echo two > /etc/app/conf; chmod 4750 /etc/app/conf"), "mode": sh("chmod 600 /etc/app/conf"),
			"uid": sh("chown 5 /etc/app/conf; chmod 4750 /etc/app/conf"), "gid": sh("chgrp 5 /etc/app/conf; chmod 4750 /etc/app/conf"),
		},
	}, "conf\n4750 1000:1001\none")
	out := b.TempDir()
	host := func(line string, paths ...string) moduletest.Drift {
		return moduletest.Drift{Do: func() { testbed.Run(b.T, "sh", "-c", line+` "$0"`, out+"/copy") }, Paths: paths}
	}
	b.conform("fetch", moduletest.Scenario{
		Spec:    fmt.Sprintf(`{instance: web, source: /etc/app/conf, path: %s/copy, mode: 0640, owner: 7, group: 8}`, out),
		Absent:  fmt.Sprintf(`{instance: web, source: /etc/app/conf, path: %s/copy, state: absent}`, out),
		Observe: func() string { return testbed.Tree(b.T, out) },
		Drifts:  drifts{"source": host("echo x >", "content"), "mode": host("chmod 600"), "owner": host("chown 0"), "group": host("chgrp 0")},
		Break: func() func() {
			testbed.Must(b.T, errors.Join(os.Rename(out, out+".away"), os.Symlink(out, out)))
			return func() { testbed.Must(b.T, errors.Join(os.Remove(out), os.Rename(out+".away", out))) }
		},
	}, `copy -rw-r----- 7:8 "one\n"`)
	b.conform("command", moduletest.Scenario{
		Spec:    `{instance: web, run: 'echo "$(id -u):$(id -g) $PWD $HOME $A $(cat)" > made', cwd: /srv, user: app, env: {A: b}, stdin: fed, creates: /srv/made}`,
		Observe: func() string { return b.sh("web", "mkdir -p -m 777 /srv; cat /srv/made; true") }, Inert: []string{"run", "cwd", "user", "env", "stdin"},
		Drifts: drifts{"creates": {Do: sh("rm /srv/made").Do, Paths: []string{"run"}}},
	}, "1000:1001 /srv /tmp b fed")

	// A restart is owed until it has been applied, as the engine's journal has it.
	b.sh("web", "echo > /boots")
	restart := moduletest.Scenario{Driver: b.driver("restart"), Spec: `{instance: web, wait_for: ipv4}`, Inert: []string{"wait_for"}}
	restart.Observe = func() string { return b.sh("web", "cat /boots") }
	restart.Verify = func() error { return map[bool]error{false: errors.New("not restarted")}[restart.Observe() == "boot"] }
	restart.Adjust = func(r *modules.Resource) {
		if restart.Verify() != nil {
			r.Triggers = []modules.Trigger{{Cause: "test"}}
		}
	}
	restart.Break = func() func() {
		b.tap.set(func(*http.Request) bool { return false }, nil)
		return func() { b.tap.set(nil, nil) }
	}
	moduletest.Run(restart)
}
