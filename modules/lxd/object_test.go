package lxd

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/fakelxd"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func planReadsThroughPendingWork(t *testing.T, b backend) {
	l := newLab(t, b.start(t))
	const in = "instance: web, project: shop"
	resources := []struct {
		resource string
		planned  modules.Action
	}{
		{`storage_pool {name: main, driver: dir}`, modules.Create},
		{`network {name: br0, config: {ipv4.address: 192.0.2.1/24, ipv6.address: none}}`, modules.Create},
		{`project {name: shop}`, modules.Create},
		{`volume {name: data, pool: main, project: shop}`, modules.Create},
		{`image {aliases: [tiny], project: shop, source: {file: ` + b.image(t, "1").Whole + `}}`, modules.Create},
		{`profile {name: default, project: shop, devices: {root: {type: disk, path: /, pool: main}, eth0: {type: nic, network: br0, name: eth0}}}`, modules.Update},
		{`instance {name: web, project: shop, image: tiny, wait_for: address, devices: {d: {type: disk, pool: main, source: data, path: /data}}}`, modules.Create},
		{`snapshot {` + in + `, every: 1d, keep: 2}`, modules.Create},
		{`file {` + in + `, path: /etc/motd, content: hello}`, modules.Create},
		{`fetch {` + in + `, source: /etc/motd, path: motd}`, modules.Create},
		{`command {` + in + `, run: [tee, /done], unless: [test, -e, /done]}`, modules.Deferred},
	}
	dry := l.dryRun()
	for _, r := range resources {
		testbed.Equal(t, "the plan of "+r.resource, dry.plan(r.resource).Action, r.planned)
	}
	l.requireOnlyReads()
	for _, r := range resources {
		l.converge(r.resource)
	}
	testbed.Equal(t, "the fetched file", testbed.Read(t, l.dir+"/motd"), "hello")

	wantsAll := l.with(func(r *modules.Resource) { r.Wanted = []string{""} })
	outputs := wantsAll.plan(`instance {name: web, project: shop}`).Outputs
	l.contains(string(outputs["ipv4"]), "192.0.2.")
	l.contains(string(outputs["usage"]), "memory")

	// The same objects can all be removed in one plan, users first.
	dry = l.dryRun()
	for _, resource := range []string{
		`instance {name: web, project: shop, state: absent}`,
		`volume {name: data, pool: main, project: shop, state: absent}`,
		`image {aliases: [tiny], project: shop, state: absent}`,
		`project {name: shop, state: absent}`,
		`network {name: br0, state: absent}`,
		`storage_pool {name: main, state: absent}`,
	} {
		testbed.Equal(t, "the plan of "+resource, dry.plan(resource).Action, modules.Delete)
	}
	testbed.Equal(t, "a file of a project that goes", dry.plan(`file {`+in+`, path: /a, state: absent}`).Action, modules.None)
}

// requireOnlyReads fails if the tap has seen a write.
func (l *lab) requireOnlyReads() {
	l.Helper()
	for request := range strings.SplitSeq(l.tap.requests(), ", ") {
		if !strings.HasPrefix(request, "GET ") {
			l.Fatalf("something was written: %s", request)
		}
	}
}

func objectsInUseStay(t *testing.T, b backend) {
	l := readyLab(t, b)
	l.converge(`volume {name: data, pool: default}`)
	l.converge(`network {name: br0, config: {ipv4.address: none, ipv6.address: none}}`)
	l.converge(`profile {name: lan, devices: {eth0: {type: nic, network: br0}}}`)
	l.converge(`instance {name: web, image: busybox, profiles: [default, lan], devices: {d: {type: disk, pool: default, source: data, path: /d}}}`)
	l.converge(`instance {name: plain, image: busybox, status: stopped}`)

	l.refuses(`storage_pool {name: default, state: absent}`, "is used by instance plain", "profile default", "volume default/data")
	l.refuses(`volume {name: data, pool: default, state: absent}`, "is used by instance web")
	l.refuses(`volume {name: data, pool: default, config: {security.shifted: true}}`, "while web runs")
	l.refuses(`network {name: br0, state: absent}`, "is used by profile lan")
	l.refuses(`profile {name: default, devices: {root: null}}`, "plain has its root disk from this profile")
	l.refuses(`profile {name: lan, devices: {n: {type: nic, nictype: bridged, parent: br9}}}`, `the interface "br9"`)
	l.contains(l.with(pruned).plan(`profile {name: lan, state: absent}`).Notice, "stays: the profile lan is used by instance web")

	plan := l.changes(`profile {name: lan, config: {limits.kernel.nofile: 500}}`, modules.Update, "config.limits.kernel.nofile")
	l.contains(plan.Reason, "running instances take config.limits.kernel.nofile at their next start")

	l.converge(`project {name: full}`)
	l.converge(`profile {name: p, project: full}`)
	l.refuses(`project {name: full, config: {features.images: false}}`, "full holds profile p in full")
	l.refuses(`network {name: br1, project: full}`, "has no networks of its own")

	l.converge(`instance {name: web, profiles: [default], devices: {d: null}, allow_restart: true}`)
	l.changes(`profile {name: lan, state: absent}`, modules.Delete)
	l.changes(`volume {name: data, pool: default, state: absent}`, modules.Delete)
}

func slipsAreRefusedInThePlan(t *testing.T, b backend) {
	l := readyLab(t, b)
	l.converge(`instance {name: web, image: busybox, config: {security.protection.delete: true}}`)
	testbed.Write(t, l.dir+"/text", strings.Repeat("no archive\n", 100), 0o644)
	l.tap.set(nil, nil)
	for _, slip := range [][2]string{
		{`server {config: {core.http_address: x}}`, `did you mean "core.https_address"`},
		{`project {name: default, config: {features.images: false}}`, "features of the default project"},
		{`project {name: new, config: {features.profiles: false, restricted: true}}`, "profiles of its own"},
		{`storage_pool {name: p, driver: typo}`, `no storage driver "typo"`},
		{`storage_pool {name: default, driver: zfs}`, "that cannot change"},
		{`network {name: lo}`, "it does not manage"},
		{`network {name: n, type: typo}`, `the API extension "network_type_typo"`},
		{`network {name: br0, config: {ipv4.address: 192.0.2.1}}`, "with its prefix"},
		{`volume {name: v, pool: typo}`, `the storage pool "typo"`},
		{`profile {name: default, config: {limits.memory: 1G}}`, "such as 512MiB"},
		{`profile {name: default, config: {snapshots.expiry: soon}}`, "a period such as"},
		{`profile {name: default, config: {image.os: x}}`, "only on an instance"},
		{`trust {name: a, certificate: text}`, "not in PEM form"},
		{`image {aliases: [a]}`, "give it a `source`"},
		{`image {aliases: [a], source: {file: text}}`, "is no archive"},
		{`instance {name: web, state: absent}`, "security.protection.delete"},
		{`instance {name: web, description: "a\0b"}`, "NUL"},
		{`instance {name: web, config: {environment.A: "a\nb"}}`, "line break"},
		{`instance {name: web, type: virtual-machine}`, "that cannot change"},
		{`instance {name: web, architecture: s390x}`, "not s390x"},
		{`instance {name: web, devices: {d: {type: disc}}}`, "needs a `type` that is one of"},
		{`instance {name: web, devices: {d: {type: disk, path: /x}}}`, "needs a `source`"},
		{`instance {name: web, devices: {d: {type: disk, path: /}}}`, "needs a `pool`"},
		{`instance {name: web, devices: {d: {type: disk, path: /, pool: default}}}`, "are both the root disk"},
		{`instance {name: web, devices: {d: {type: nic, parent: lo}}}`, "either a `network`"},
		{`instance {name: web, devices: {d: {type: nic, nictype: bridged, parent: br9}}}`, `the interface "br9"`},
		{`instance {name: web, devices: {d: {type: proxy, listen: "tcp:127.0.0.1:80"}}}`, "`listen` and `connect`"},
		{`instance {name: web, devices: {d: {type: proxy, listen: 80, connect: 80}}}`, "tcp:ADDRESS:PORT"},
		{`instance {name: n}`, "give it an `image`"},
		{`instance {name: n, renamed_from: typo}`, "correct the names"},
		{`instance {name: n, image: typo}`, `the image "typo"`},
		{`instance {name: n, image: "typo:busybox"}`, ` a remote "typo", so give`},
		{`instance {name: n, image: busybox, project: typo}`, `the project "typo"`},
		{`instance {name: n, image: busybox, profiles: [typo]}`, `the profile "typo"`},
		{`instance {name: n, image: busybox, profiles: []}`, "no root disk"},
		{`instance {name: n, image: busybox, devices: {e: {type: nic, network: typo}}}`, `the network "typo"`},
		{`instance {name: n, image: busybox, config: {no.such.key: g}}`, "is no key that "},
		{`instance {name: n, image: busybox, type: virtual-machine}`, "the source makes a container"},
		{`instance {name: n, image: busybox, target: m1}`, "this server is in none"},
		{`instance {name: n, source: {none: true}}`, "give it `status: stopped`"},
		{`instance {name: n, source: {copy: web/typo}}`, `the snapshot "web/typo"`},
		{`instance {name: n, source: {properties: {release: 9}}}`, "the image with"},
	} {
		l.refuses(slip[0], slip[1])
	}
	l.requireOnlyReads()
}

func anotherWriterIsNotOverwritten(t *testing.T, b backend) {
	l := readyLab(t, b)
	l.converge(`instance {name: web, image: busybox, status: stopped}`)
	// interfere sets a key just before the next PUT arrives, so that its ETag is out of date.
	interfere := func(key string) {
		var once sync.Once
		l.tap.set(func(r *http.Request) bool {
			if r.Method == http.MethodPut {
				once.Do(func() { l.set("instances/web", []string{"config", key}, "copy") })
			}
			return true
		}, nil)
	}

	// One of LXD's own records is kept, and the write is made again.
	interfere("volatile.apply_template")
	l.changes(`instance {name: web, description: First}`, modules.Update, "description")
	testbed.Equal(t, "the record", l.instance("web").Config["volatile.apply_template"], "copy")

	// A setting makes the plan stale.
	interfere("user.theirs")
	failure := l.apply(`instance {name: web, description: Second}`).Error
	moduletest.Fails(t, failure, "keeps being changed")
	testbed.Equal(t, "stale", failure.Stale, true)
	testbed.Equal(t, "the description", l.instance("web").Description, "First")

	// A lock is waited out.
	l.tap.refusal = "Instance is busy running a migrate operation"
	refusals := 1
	l.tap.set(func(r *http.Request) bool {
		if r.Method != http.MethodPut || refusals == 0 {
			return true
		}
		refusals--
		return false
	}, nil)
	l.changes(`instance {name: web, description: Second}`, modules.Update, "description")
}

func connectionEnrols(t *testing.T, b backend) {
	l := newLab(t, b.start(t))
	environment := query[api.Server](t, l.daemon, "").Environment
	if !strings.HasPrefix(environment.ServerVersion, "5.") {
		t.Skip("this LXD takes no passwords")
	}
	l.converge(`server {config: {core.trust_password: first}}`)
	plan := l.changes(`server {config: {core.trust_password: sesame}}`, modules.Update, "config.core.trust_password")
	testbed.Equal(t, "the password is private", plan.Changes[0].Private, true)

	clientCert(t, l.dir, "client")
	connection := fmt.Sprintf(`far: {lxd: {address: %q, cert: client.crt, key: client.key, server_fingerprint: %q%%s}}`,
		l.daemon.Listen(), environment.CertificateFingerprint)
	const profile = `profile {name: p, connection: far}`
	l.connections = fmt.Sprintf(connection, "")
	l.refuses(profile, "does not trust the certificate")
	l.connections = fmt.Sprintf(connection, ", password: first")
	moduletest.Fails(t, l.apply(profile).Error, "refused to enrol")

	// The news of an enrolment is kept by the resource's id, which the stories that run beside this one share.
	l = l.with(func(r *modules.Resource) { r.ID = "enrolling" })
	l.connections = fmt.Sprintf(connection, ", password: sesame")
	l.contains(l.plan(profile).Reason, "an apply enrols it")
	testbed.Equal(t, "planned again", l.apply(profile).Error.Stale, true)
	l.contains(l.changes(profile, modules.Create, "name").Notice, "enrolled the connection's certificate")
}

func exportNamesWhatItLeavesOut(t *testing.T, b backend) {
	l := readyLab(t, b)
	l.converge(`project {name: shop}`)
	l.converge(`volume {name: data, pool: default, project: shop}`)
	l.converge(`instance {name: web, image: busybox, config: {user.token: hunter2}}`)
	l.converge(`snapshot {instance: web, name: monday}`)
	l.send(http.MethodPost, "network-acls", `{"name": "web"}`)

	request := modules.ExportRequest{Connections: map[string]jsontext.Value{"": modules.JSON(lxdconn.Spec{Socket: l.tap.socket})}}
	var ids, notes, private []string
	for _, kind := range Family().Kinds {
		all, err := kind.Export(t.Context(), l.env, request)
		if errors.Is(err, modules.ErrNoExport) || errors.Is(err, modules.ErrNoNames) {
			continue
		}
		testbed.Must(t, err)
		for _, exported := range all {
			if exported.Spec == nil {
				notes = append(notes, exported.Note)
				continue
			}
			ids = append(ids, exported.ID)
			private = append(private, exported.Private...)
			l.changes(strings.TrimPrefix(kind.Info().Name, "lxd.")+" "+string(exported.Spec), modules.None)
		}
	}
	testbed.Same(t, "the resources", ids, "server", "project-default", "project-shop", "storage_pool-default", "network_acl-web", "volume-shop-default-data",
		"profile-default", "profile-shop-default", "image-busybox", "instance-web", "snapshot-web-monday")
	testbed.Same(t, "the notes", notes)
	testbed.Same(t, "the private fields", private, "config.user.token")

	request.Names = []string{"shop:typo"}
	_, err := modules.NewRegistry(Family()).Kinds["lxd.profile"].Export(t.Context(), l.env, request)
	l.contains(fmt.Sprint(err), `the server has no profile "shop:typo"`)
}

func clusterGetsObjectsOnEachMember(t *testing.T, b backend) {
	l := newLab(t, b.startCluster(t))
	l.send(http.MethodPost, "storage-pools?target=m2", `{"name": "main", "driver": "dir"}`) // as a run that was killed leaves it
	l.changes(`storage_pool {name: main}`, modules.Create, "name", "driver")
	l.converge(`network {name: lan, type: macvlan, config: {parent: lo}}`)
	l.changes(`network {name: lan, config: {parent: eth9}}`, modules.Update, "config.parent on m1", "config.parent on m2")
	l.converge(`volume {name: data, pool: main, target: m2}`)
	l.changes(`volume {name: data, pool: main, target: m1, state: absent}`, modules.None)

	l.converge(`profile {name: default, devices: {root: {type: disk, path: /, pool: main}}}`)
	l.converge(`image {aliases: [busybox], source: {file: ` + b.image(t, "1").Whole + `}}`)
	l.converge(`instance {name: web, image: busybox, target: m2}`)
	testbed.Equal(t, "the member", l.instance("web").Location, "m2")
	l.changes(`instance {name: web, target: "@default"}`, modules.None)
	l.refuses(`instance {name: web, target: m9}`, `whose members are "m1" "m2"`)
	l.refuses(`instance {name: web, target: m1}`, "cannot change its member", "allow_restart")
	l.changes(`instance {name: web, target: m1, allow_restart: true}`, modules.Update, "target")
	testbed.Equal(t, "the status", l.instance("web").Status, "Running")
	clusterHasGroups(l)
}

func TestFactsDescribeTheLocalServer(t *testing.T) {
	t.Setenv("LXD_SOCKET", t.TempDir()+"/missing")
	testbed.Equal(t, "the facts with no server", len(Family().Facts(t.Context())), 0)
	t.Setenv("LXD_SOCKET", fakelxd.Start(t, fakelxd.Options{Version: "6.1"}).Socket())
	testbed.Equal(t, "the facts", string(Family().Facts(t.Context())["lxd"]), `{"product":"lxd","version":"6.1","name":"fake","clustered":false}`)
}
