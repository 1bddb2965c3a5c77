package lxd

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"
	"github.com/pkg/sftp"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

type drifts = map[string]moduletest.Drift

// drift sets a field of an object, which is named as the plan must name it: "description", or "config.KEY".
func (l *lab) drift(path, field string, value any) moduletest.Drift {
	return moduletest.Drift{
		Do:    func() { l.set(path, strings.SplitN(field, ".", 2), value) },
		Paths: []string{field},
	}
}

// request is a drift by one request.
func (l *lab) request(method, path, body string, changes ...string) moduletest.Drift {
	return moduletest.Drift{Do: func() { l.send(method, path, body) }, Paths: changes}
}

// observe shows an object, less what LXD changes by itself.
func (l *lab) observe(path string) func() string {
	return func() string {
		found := query[map[string]any](l, l.daemon, strings.TrimSuffix("/"+path, "/"))
		if found == nil {
			return "absent"
		}
		fields := *found
		for _, name := range []string{"created_at", "last_used_at", "uploaded_at", "expanded_config", "environment", "api_extensions"} {
			delete(fields, name)
		}
		config, _ := fields["config"].(map[string]any)
		maps.DeleteFunc(config, func(key string, _ any) bool { return strings.HasPrefix(key, "volatile.") })
		aliases, _ := fields["aliases"].([]any)
		slices.SortFunc(aliases, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		return string(modules.JSON(fields))
	}
}

// conform runs a scenario whose observation must come to hold each of the parts.
func (l *lab) conform(kind string, s moduletest.Scenario, parts ...string) {
	l.Log(kind)
	d, _ := l.driver(kind)
	s.Driver = *d
	s.Verify = func() error {
		now := s.Observe()
		for _, part := range parts {
			if !strings.Contains(now, part) {
				return fmt.Errorf("%s lacks %s", now, part)
			}
		}
		return nil
	}
	if s.Break == nil {
		s.Break = func() func() { return l.block("") }
	}
	moduletest.Run(s)
}

func settingsConform(t *testing.T, b backend) {
	l := newLab(t, b.start(t))
	l.conform("server", moduletest.Scenario{
		Spec:    `{config: {images.auto_update_interval: 0}}`,
		Observe: l.observe(""),
		Export:  []string{},
		Drifts: drifts{
			"config": l.request(http.MethodPatch, "", `{"config": {"images.auto_update_interval": "3"}}`, "config.images.auto_update_interval"),
		},
	}, `"images.auto_update_interval":"0"`)

	const shop = "projects/shop"
	l.conform("project", moduletest.Scenario{
		Spec:    `{name: shop, description: Shop, config: {limits.instances: 5}}`,
		Absent:  `{name: shop, state: absent}`,
		Observe: l.observe(shop),
		Export:  []string{"shop"},
		Drifts: drifts{
			"description": l.drift(shop, "description", "x"),
			"config":      l.drift(shop, "config.limits.instances", "6"),
		},
	}, `"description":"Shop"`, `"limits.instances":"5"`)

	const pool = "storage-pools/slow"
	l.conform("storage_pool", moduletest.Scenario{
		Spec:    `{name: slow, driver: dir, description: Slow, config: {rsync.bwlimit: 100}}`,
		Absent:  `{name: slow, state: absent}`,
		Observe: l.observe(pool),
		Export:  []string{"slow"},
		Inert:   []string{"driver"},
		Drifts: drifts{
			"description": l.drift(pool, "description", "x"),
			"config":      l.drift(pool, "config.rsync.bwlimit", ""),
		},
	}, `"driver":"dir"`, `"description":"Slow"`, `"rsync.bwlimit":"100"`)

	const bridge = "networks/br7"
	l.conform("network", moduletest.Scenario{
		Spec:    `{name: br7, type: bridge, description: Seven, config: {ipv4.address: 198.51.100.1/24, ipv6.address: none}, exclusive: true}`,
		Absent:  `{name: br7, state: absent}`,
		Observe: l.observe(bridge),
		Export:  []string{"br7"},
		Inert:   []string{"type"},
		Drifts: drifts{
			"description": l.drift(bridge, "description", "x"),
			"config":      l.drift(bridge, "config.ipv4.address", "198.51.100.2/24"),
			"exclusive":   l.drift(bridge, "config.dns.domain", "x"),
		},
	}, `"description":"Seven"`, `"ipv4.address":"198.51.100.1/24"`)

	const volume = pool + "/volumes/custom/data"
	l.conform("volume", moduletest.Scenario{
		Spec:    `{name: data, pool: slow, description: Data, config: [{key: user.tier, value: 1}]}`,
		Absent:  `{name: data, pool: slow, state: absent}`,
		Observe: l.observe(volume),
		Export:  []string{"slow/data"},
		Drifts: drifts{
			"description": l.drift(volume, "description", "x"),
			"config":      l.drift(volume, "config.user.tier", "2"),
		},
	}, `"description":"Data"`, `"user.tier":"1"`)

	const profile = "profiles/web?project=shop"
	l.conform("profile", moduletest.Scenario{
		Spec: `{name: web, project: shop, description: Web, config: {limits.cpu: 2, boot.autostart: true}, ` +
			`devices: {n: {type: nic, network: br7, name: eth1}}}`,
		Absent:  `{name: web, project: shop, state: absent}`,
		Observe: l.observe(profile),
		Export:  []string{"shop:web"},
		Drifts: drifts{
			"description": l.drift(profile, "description", "x"),
			"config": {
				Do: func() {
					l.set(profile, []string{"config"}, map[string]string{"limits.cpu": "3", "limits.memory": "1GiB"})
				},
				Paths: []string{"config.boot.autostart", "config.limits.cpu", "config.limits.memory"},
			},
			"devices": {
				Do:    func() { l.set(profile, []string{"devices", "n", "name"}, "eth2") },
				Paths: []string{"devices.n.name"},
			},
		},
	}, `"limits.cpu":"2"`, `"boot.autostart":"true"`, `"network":"br7"`)
}

func trustConforms(t *testing.T, b backend) {
	l := newLab(t, b.start(t))
	l.converge(`project {name: shop}`)
	ours := testbed.Read(t, clientCert(t, l.dir, "ci"))
	other := testbed.Read(t, clientCert(t, l.dir, "other"))
	trusted := func() []api.Certificate { return *query[[]api.Certificate](t, l.daemon, "/certificates?recursion=1") }
	drift := func(field string, value any) moduletest.Drift {
		return moduletest.Drift{Do: func() { l.set("certificates/"+trusted()[0].Fingerprint, []string{field}, value) }}
	}
	secondLine := strings.Split(ours, "\n")[2]
	l.conform("trust", moduletest.Scenario{
		Spec:    `{name: ci, certificate: ci.crt, projects: [shop]}`,
		Absent:  `{name: ci, state: absent}`,
		Export:  []string{"ci"},
		Observe: func() string { return string(modules.JSON(trusted())) },
		Drifts: drifts{
			"certificate": drift("certificate", other),
			"projects":    drift("projects", []string{"default"}),
		},
	}, secondLine, `"restricted":true`, `"shop"`)
	l.changes(`trust {name: ci, certificate: ci.crt, restricted: false}`, modules.Update, "projects", "restricted")
}

func imageConforms(t *testing.T, b backend) {
	l := newLab(t, b.start(t))
	split := b.image(t, "2")
	path := "images/" + sum(t, split.Metadata, split.Rootfs)
	l.conform("image", moduletest.Scenario{
		Spec: fmt.Sprintf(`{aliases: [two, {name: a/b, description: Slash}], public: true, auto_update: false, source: {file: %s, rootfs: %s}}`,
			split.Metadata, split.Rootfs),
		Absent:  `{aliases: [two, a/b], state: absent}`,
		Observe: l.observe(path),
		Export:  []string{"two"},
		Drifts: drifts{
			"aliases":     l.request(http.MethodDelete, "images/aliases/two", "", "aliases.two"),
			"public":      l.drift(path, "public", false),
			"auto_update": l.drift(path, "auto_update", true),
			"source":      l.request(http.MethodDelete, path, "", "fingerprint", "public", "aliases.two", "aliases.a/b", "aliases.a/b.description"),
		},
	}, `"name":"two"`, `"description":"Slash"`, `"public":true`)
}

func instanceConforms(t *testing.T, b backend) {
	l := readyLab(t, b)
	l.converge(`profile {name: extra}`)
	l.converge(`network {name: br7, config: {ipv4.address: 198.51.100.1/24, ipv6.address: none}}`)
	const web = "instances/web"
	l.conform("instance", moduletest.Scenario{
		Spec: `{name: web, image: busybox, type: container, ephemeral: false, description: Web, profiles: [default, extra], status: running, ` +
			`config: {limits.cpu: 1}, devices: {eth0: {type: nic, network: br7, name: eth0}}, wait_for: [exec, ipv4]}`,
		Absent:  `{name: web, state: absent}`,
		Observe: l.observe(web),
		Export:  []string{"web"},
		Inert:   []string{"image", "type", "wait_for"},
		Drifts: drifts{
			"description": l.drift(web, "description", "x"),
			"ephemeral":   l.drift(web, "ephemeral", true),
			"profiles":    l.drift(web, "profiles", []string{"default"}),
			"status":      l.request(http.MethodPut, web+"/state", `{"action": "freeze"}`),
			"config":      l.drift(web, "config.user.stray", "1"),
			"devices": {
				Do:    func() { l.set(web, []string{"devices", "stray"}, map[string]string{"type": "none"}) },
				Paths: []string{"devices.stray.type"},
			},
		},
	}, `"status":"Running"`, `"limits.cpu":"1"`, `"profiles":["default","extra"]`, `"network":"br7"`)

	// A restart is owed until it has been applied, as the engine's journal has it.
	firstStart := l.instance("web").LastUsedAt
	restarted := func() bool { return !l.instance("web").LastUsedAt.Equal(firstStart) }
	owing := l.with(func(r *modules.Resource) {
		if !restarted() {
			triggered(r)
		}
	})
	owing.conform("restart", moduletest.Scenario{
		Spec:    `{instance: web, wait_for: ipv4}`,
		Inert:   []string{"wait_for"},
		Observe: func() string { return fmt.Sprint("restarted: ", restarted()) },
	}, "true")
}

func insideConforms(t *testing.T, b backend) {
	l := readyLab(t, b)
	l.converge(`instance {name: web, image: busybox}`)
	l.conform("snapshot", moduletest.Scenario{
		Spec:    `{instance: web, name: first}`,
		Absent:  `{instance: web, name: first, state: absent}`,
		Observe: l.observe("instances/web/snapshots/first"),
		Export:  []string{"web/first"},
	}, `"name":"first"`)

	const conf = "/etc/app/conf"
	inside := func(work func(*sftp.Client) error, changes ...string) moduletest.Drift {
		return moduletest.Drift{Do: func() { l.inside("web", work) }, Paths: changes}
	}
	l.conform("file", moduletest.Scenario{
		Spec:    `{instance: web, path: /etc/app/conf, content: "one\n", mode: 4750, uid: 1000, gid: 1001, parents: true}`,
		Absent:  `{instance: web, path: /etc/app/conf, state: absent}`,
		Observe: func() string { return l.describe("web", conf) },
		Export:  []string{"web" + conf},
		Inert:   []string{"parents"},
		Drifts: drifts{
			"content": {Do: func() { l.converge(`file {instance: web, path: /etc/app/conf, content: two}`) }},
			"mode":    inside(func(files *sftp.Client) error { return files.Chmod(conf, 0o600) }),
			// A change of owner also clears the set-id bit.
			"uid": inside(func(files *sftp.Client) error { return files.Chown(conf, 5, 1001) }, "uid", "mode"),
			"gid": inside(func(files *sftp.Client) error { return files.Chown(conf, 1000, 5) }, "gid", "mode"),
		},
	}, "4750 1000:1001 one\n")
	fetchConforms(l)

	l.openTmp("web")
	l.conform("command", moduletest.Scenario{
		Spec:    `{instance: web, run: [tee, made], cwd: /tmp, user: app, env: {A: b}, stdin: fed, creates: /tmp/made}`,
		Observe: func() string { return l.describe("web", "/tmp/made") },
		Inert:   []string{"run", "cwd", "user", "env", "stdin"},
		Drifts:  drifts{"creates": inside(func(files *sftp.Client) error { return files.Remove("/tmp/made") }, "run")},
	}, "1000:1001 fed")
}

func fetchConforms(l *lab) {
	out := l.TempDir()
	copied := out + "/copy"
	host := func(change func() error, changes ...string) moduletest.Drift {
		return moduletest.Drift{Do: func() { testbed.Must(l, change()) }, Paths: changes}
	}
	fields := "instance: web, source: /etc/app/conf, path: " + copied
	scenario := moduletest.Scenario{
		Spec:    "{" + fields + ", mode: 0640}",
		Absent:  "{" + fields + ", state: absent}",
		Observe: func() string { return testbed.Tree(l, out) },
		Drifts: drifts{
			"source": host(func() error { return os.WriteFile(copied, []byte("x"), 0o640) }, "content"),
			"mode":   host(func() error { return os.Chmod(copied, 0o600) }),
		},
		Break: func() func() {
			testbed.Must(l, os.Rename(out, out+".away"))
			testbed.Must(l, os.Symlink(out, out))
			return func() {
				testbed.Must(l, os.Remove(out))
				testbed.Must(l, os.Rename(out+".away", out))
			}
		},
	}
	parts := []string{"copy -rw-r----- ", `"one\n"`}
	if os.Geteuid() == 0 { // nobody else can give a file away
		scenario.Spec = "{" + fields + ", mode: 0640, owner: 7, group: 8}"
		scenario.Drifts["owner"] = host(func() error { return os.Chown(copied, 0, -1) })
		scenario.Drifts["group"] = host(func() error { return os.Chown(copied, -1, 0) })
		parts = append(parts, " 7:8 ")
	}
	l.conform("fetch", scenario, parts...)
}
