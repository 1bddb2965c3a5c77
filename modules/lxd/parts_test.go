package lxd

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/fakelxd"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// laterExtensions are those of the objects that LXD 5.0.2 lacks.
var laterExtensions = []string{"network_load_balancer", "storage_buckets", "storage_buckets_local", "image_registries"}

func startLaterFake(t *testing.T) daemon {
	return fakelxd.Start(t, fakelxd.Options{Extensions: laterExtensions})
}

// partsOfAServer tells several stories of one server that has OVN, since that takes a while to start.
func partsOfAServer(t *testing.T, b backend) {
	d := b.startWithOVN(t)
	l := newLab(t, d)
	l.converge(`storage_pool {name: default}`)
	l.converge(`network {name: br0, config: {ipv4.address: 203.0.113.1/24, ipv6.address: "2001:db8::1/64"}}`)
	var beside sync.WaitGroup // a bucket is slow to start, and has nothing to do with the rest
	defer beside.Wait()
	beside.Go(func() {
		t.Run("buckets", func(t *testing.T) { bucketsHaveKeys(newLab(t, d)) })
	})
	for _, story := range []struct {
		name string
		tell func(*lab)
	}{
		{"ACLs", aclsConform},
		{"zones", zonesConform},
		{"forwards", forwardsConform},
		{"volume snapshots", volumeSnapshotsRotate},
		{"slips", slipsInPartsAreRefused},
		{"OVN", ovnNetworksHavePeersAndBalancers},
	} {
		t.Run(story.name, func(t *testing.T) { story.tell(newLab(t, d)) })
	}
}

func (l *lab) hasExtension(name string) bool {
	return slices.Contains(query[api.Server](l, l.daemon, "").APIExtensions, name)
}

// listDrift empties a list of an object behind the kinds' back.
func (l *lab) listDrift(path, field string, changes ...string) moduletest.Drift {
	return moduletest.Drift{Do: func() { l.set(path, []string{field}, []any{}) }, Paths: changes}
}

func aclsConform(l *lab) {
	const web = "network-acls/web"
	l.conform("network_acl", moduletest.Scenario{
		Spec: `{name: web, description: Web, egress: [{action: drop, destination: "192.0.2.1-192.0.2.9"}], ` +
			`ingress: [{action: allow, protocol: tcp, destination_port: "80, 443"}, {action: allow, source: web}]}`,
		Absent:  `{name: web, state: absent}`,
		Observe: l.observe(web),
		Export:  []string{"web"},
		Drifts: drifts{
			"description": l.drift(web, "description", "x"),
			"ingress":     l.listDrift(web, "ingress", "ingress.0", "ingress.1"),
			"egress":      l.listDrift(web, "egress", "egress.0"),
		},
	}, `"destination_port":"80,443"`, `"source":"web"`, `"state":"enabled"`)

	l.converge(`network_acl {name: old, ingress: [{action: allow}, {action: drop, protocol: udp}]}`)
	l.changes(`network_acl {name: old, ingress: [{action: drop, protocol: udp, state: enabled}, {action: allow}]}`, modules.None)
	l.changes(`network_acl {name: lan, renamed_from: old, description: LAN}`, modules.Update, "name", "description")
	l.converge(`network_acl {name: named, ingress: [{action: allow, source: "lan, @internal"}]}`)
	l.refuses(`network_acl {name: named, renamed_from: lan}`, "both exist")
	l.refuses(`network_acl {name: new, renamed_from: lan}`, "while it is used by network ACL named")
	l.refuses(`network {name: br0, config: {security.acls: named}}`, "works only on an OVN network")
	l.converge(`network {name: br0, config: {security.acls: lan}}`)
	l.refuses(`network_acl {name: lan, ingress: [{action: allow, source: "@external"}]}`, "the bridge br0 has this ACL")
	if l.hasExtension("network_acl_stateless") {
		const stateless = `ingress: [{action: allow-stateless}]}`
		l.refuses(`network_acl {name: lan, `+stateless, "allow-stateless", "the bridge br0 has this ACL")
		l.converge(`network_acl {name: named, ` + stateless)
		l.refuses(`network {name: br0, config: {security.acls: named}}`, "allow-stateless", "a bridge needs `allow`")
		l.converge(`network_acl {name: named, ingress: [{action: allow, source: lan}]}`)
	}
	l.refuses(`network_acl {name: lan, state: absent}`, "used by network ACL named", "network br0")
	l.contains(l.with(pruned).plan(`network_acl {name: lan, state: absent}`).Notice, "stays")

	dry := l.dryRun()
	dry.plan(`network {name: br0, config: {security.acls: null}}`)
	dry.plan(`network_acl {name: named, ingress: []}`)
	testbed.Equal(l, "the removal", dry.plan(`network_acl {name: lan, state: absent}`).Action, modules.Delete)

	// An ACL that is to go too is not emptied while something that stays has it.
	l.converge(`network_acl {name: inner}`)
	l.converge(`network_acl {name: lan, egress: [{action: allow, destination: inner, state: disabled}]}`)
	bothGo := l.with(func(r *modules.Resource) {
		r.Declared = []modules.Declaration{{Key: "lxd-acl:lan on " + l.tap.socket, Absent: true}}
	})
	bothGo.refuses(`network_acl {name: inner, state: absent}`, "network br0", "(through the network ACL lan)")
}

func zonesConform(l *lab) {
	const zone = "network-zones/lab.test"
	l.conform("network_zone", moduletest.Scenario{
		Spec: `{name: lab.test, description: Lab, config: {dns.nameservers: ns.lab.test}, ` +
			`records: [{name: www, entries: [{type: A, value: 192.0.2.1}, {type: TXT, value: a b, ttl: 60}]}]}`,
		Absent:  `{name: lab.test, state: absent}`,
		Observe: func() string { return l.observe(zone)() + l.observe(zone+"/records/www")() },
		Export:  []string{"lab.test"},
		Drifts: drifts{
			"description": l.drift(zone, "description", "x"),
			"config":      l.drift(zone, "config.dns.nameservers", "x"),
			"records":     l.listDrift(zone+"/records/www", "entries", "records.www.entries.0", "records.www.entries.1"),
		},
	}, `"description":"Lab"`, `"value":"192.0.2.1"`, `"ttl":60`)

	l.converge(`network_zone {name: a.test, records: [{name: old, entries: [{type: A, value: 192.0.2.1}]}]}`)
	l.changes(`network_zone {name: a.test}`, modules.None)
	l.changes(`network_zone {name: a.test, records: [{name: new, description: New}]}`, modules.Update,
		"records.new", "records.new.description", "records.old", "records.old.entries.0")

	// A network may have the zone of another project.
	feature := "features.networks"
	if l.hasExtension("projects_networks_zones") {
		feature += ".zones"
	}
	dry := l.dryRun()
	dry.plan(`project {name: dns, config: {` + feature + `: true}}`)
	dry.plan(`network_zone {name: b.test, project: dns}`)
	dry.plan(`network {name: br0, config: {dns.zone.forward: b.test}}`)
	l.converge(`network {name: br0, config: {dns.zone.forward: a.test}}`)
	l.refuses(`network_zone {name: a.test, state: absent}`, "used by network br0")
	dry.refuses(`network_zone {name: a.test, project: dns}`, "the project default has the network zone a.test")
	l.converge(`network {name: br0, config: {dns.zone.forward: null}}`)
}

func forwardsConform(l *lab) {
	const forward = "networks/br0/forwards/198.51.100.1"
	l.conform("network_forward", moduletest.Scenario{
		Spec: `{network: br0, listen_address: 198.51.100.1, description: " Web ", config: {target_address: 203.0.113.9}, ` +
			`ports: [{protocol: tcp, listen_port: "80, 81", target_address: 203.0.113.10, target_port: 8080}]}`,
		Absent:  `{network: br0, listen_address: 198.51.100.1, state: absent}`,
		Observe: l.observe(forward),
		Export:  []string{"br0/198.51.100.1"},
		Drifts: drifts{
			"description": l.drift(forward, "description", "x"),
			"config":      l.drift(forward, "config.target_address", "203.0.113.8"),
			"ports":       l.listDrift(forward, "ports", "ports.0"),
		},
	}, `"description":"Web"`, `"listen_port":"80,81"`)
	l.changes(`network_forward {network: br0, listen_address: "2001:DB8:1:0::1", config: {target_address: "2001:DB8:0::5"}, `+
		`ports: [{protocol: udp, listen_port: 53, target_address: "2001:0db8::6"}]}`, modules.Create, "listen_address", "config.target_address", "ports.0")
	l.changes(`network_forward {network: gone, listen_address: 198.51.100.1, state: absent}`, modules.None)
}

func volumeSnapshotsRotate(l *lab) {
	const of = "pool: default, volume: data"
	dry := l.dryRun()
	dry.plan(`volume {name: data, pool: default}`)
	testbed.Equal(l, "the plan behind a new volume", dry.plan(`volume_snapshot {`+of+`, name: a}`).Action, modules.Create)

	l.converge(`volume {name: data, pool: default, config: {snapshots.expiry: 1d}}`)
	names := func() string {
		var all []string
		for _, volume := range *query[[]api.StorageVolume](l, l.daemon, "/storage-pools/default/volumes/custom?recursion=1") {
			all = append(all, volume.Name)
		}
		slices.Sort(all)
		return strings.Join(all, " ")
	}
	l.conform("volume_snapshot", moduletest.Scenario{
		Spec:    `{` + of + `, name: monday}`,
		Absent:  `{` + of + `, name: monday, state: absent}`,
		Observe: names,
		Export:  []string{"default/data/monday"},
	}, "data/monday")
	l.converge(`volume_snapshot {` + of + `, name: monday}`)
	l.changes(`volume_snapshot {`+of+`, name: first, renamed_from: monday}`, modules.Update, "name")
	const series = `volume_snapshot {` + of + `, prefix: n, every: 1d, keep: 2}`
	l.changes(series, modules.Create, "prefix")
	oldest := strings.Trim(string(l.plan(series).Outputs["name"]), `"`)
	l.with(triggered).run(series)
	l.with(triggered).run(series)
	testbed.Equal(l, "the number kept", strings.Count(names(), "data/n-"), 2)
	testbed.Equal(l, "the oldest is there", strings.Contains(names(), oldest), false)
	l.converge(`volume_snapshot {` + of + `, prefix: n, state: absent}`)
	testbed.Equal(l, "what is left", names(), "data data/first")

	l.converge(`volume_snapshot {` + of + `, name: second}`)
	const removal = `volume {name: data, pool: default, state: absent}`
	going := func(plan modules.Plan) (snapshots []string) {
		for _, change := range plan.Changes {
			if change.Path == "volume snapshot" {
				snapshots = append(snapshots, *change.From)
			}
		}
		return snapshots
	}
	testbed.Same(l, "the snapshots that go with the volume", going(l.plan(removal)), "first", "second")
	dry = l.dryRun()
	dry.plan(`volume_snapshot {` + of + `, name: first, state: absent}`)
	testbed.Same(l, "those behind the removal of one", going(dry.plan(removal)), "second")
}

func slipsInPartsAreRefused(l *lab) {
	const forward = `network_forward {network: br0, listen_address: 198.51.100.7, `
	for _, slip := range [][2]string{
		{`network {name: br0, config: {security.acls: typo}}`, `the network ACL "typo"`},
		{`network {name: br0, config: {dns.zone.forward: typo.test}}`, `the network zone "typo.test"`},
		{`profile {name: p, devices: {e: {type: nic, network: br0, security.acls: typo}}}`, `the network ACL "typo"`},
		{`network_acl {name: n, ingress: [{action: allow, source: typo}]}`, `the network ACL "typo"`},
		{`network_zone {name: n.test, config: {dns.nameserver: x}}`, `did you mean "dns.nameservers"`},
		{`network_forward {network: typo, listen_address: 198.51.100.7}`, `the network "typo"`},
		{forward + `config: {target_address: 10.9.9.9}}`, "outside 203.0.113.0/24"},
		{forward + `ports: [{protocol: tcp, listen_port: 1, target_address: "2001:db8::5"}]}`, "another family"},
		{forward + `config: {target_address: 203.0.113.5}, ports: [{protocol: tcp, listen_port: 1, target_address: 203.0.113.5}]}`, "already"},
		{forward + `target: m1}`, "this server is in none"},
		{`network_peer {network: br0, name: p, target_network: other}`, "needs one of the type ovn"},
		{`volume_snapshot {pool: default, volume: typo, name: a}`, `the volume "default/typo"`},
		{`volume {pool: default, name: v, config: {snapshots.expiry: soon}}`, "a period such as"},
		{`storage_pool {name: default, config: {volume.snapshots.expiry: soon}}`, "a period such as"},
		{`cluster_group {name: g}`, "this server is in none"},
	} {
		l.refuses(slip[0], slip[1])
	}
	l.changes(`cluster_group {name: g, state: absent}`, modules.None)
	l.requireOnlyReads()
}

const uplinkSpec = `{name: uplink, type: physical, config: {parent: ` + testbed.OVNUplink +
	`, ipv4.gateway: 192.0.2.1/24, ipv4.ovn.ranges: 192.0.2.100-192.0.2.110, ipv4.routes: 198.51.100.128/25}}`

func ovnSpec(name string, number int) string {
	return fmt.Sprintf(`{name: %s, type: ovn, config: {network: uplink, ipv4.address: 10.%d.0.1/24, ipv4.nat: true, ipv6.address: none}}`, name, number)
}

func ovnNetworksHavePeersAndBalancers(l *lab) {
	l.converge(`network ` + uplinkSpec)
	l.converge(`network ` + ovnSpec("front", 1))
	l.converge(`network ` + ovnSpec("back", 2))
	const peer = "networks/front/peers/back"
	const front = `{network: front, name: back, target_network: back, description: Back}`
	const back = `network_peer {network: back, name: front, target_network: front}`
	l.conform("network_peer", moduletest.Scenario{
		Spec:    front,
		Absent:  `{network: front, name: back, state: absent}`,
		Observe: l.observe(peer),
		Export:  []string{"front/back"},
		Inert:   []string{"target_network"},
		Drifts:  drifts{"description": l.drift(peer, "description", "x")},
	}, `"target_network":"back"`)
	l.converge(`network_peer ` + front)
	l.contains(l.plan(`network_peer `+front).Notice, "until the network back has a peer")
	l.refuses(`network_peer {network: front, name: twin, target_network: back}`, "leads to back already")
	l.converge(back)
	l.refuses(`network {name: front, state: absent}`, "used by network back")
	dry := l.dryRun()
	dry.plan(`network_peer {network: front, name: back, state: absent}`)
	testbed.Equal(l, "the removal", dry.plan(`network {name: front, state: absent}`).Action, modules.Delete)

	// A peer loses its target when the other side goes.
	l.send(http.MethodDelete, peer, "")
	l.converge(`network_peer ` + front)
	l.changes(back, modules.Update, "target_network", "target_project")
	l.contains(l.observe(peer)(), `"status":"Created"`)

	const at = `{network: front, listen_address: 198.51.100.130`
	if !l.hasExtension("network_load_balancer") {
		l.refuses(`network_load_balancer `+at+`}`, `a load balancer needs the API extension "network_load_balancer"`)
		return
	}
	const balancer = "networks/front/load-balancers/198.51.100.130"
	l.conform("network_load_balancer", moduletest.Scenario{
		Spec: at + `, backends: [{name: one, target_address: 10.1.0.11, target_port: "80, 81"}, {name: spare, target_address: 10.1.0.12}], ` +
			`ports: [{protocol: tcp, listen_port: 80-81, target_backend: [one]}]}`,
		Absent:  at + `, state: absent}`,
		Observe: l.observe(balancer),
		Export:  []string{"front/198.51.100.130"},
		Drifts: drifts{
			"ports": l.listDrift(balancer, "ports", "ports.0"),
			"backends": {
				Do: func() {
					l.set(balancer, []string{"backends"}, []map[string]string{{"name": "one", "target_address": "10.1.0.11", "target_port": "80,81"}})
				},
				Paths: []string{"backends.1"},
			},
		},
	}, `"target_backend":["one"]`, `"target_port":"80,81"`)
	l.converge(`network_load_balancer ` + at + `}`)
	l.refuses(`network_load_balancer `+at+`, ports: [{protocol: tcp, listen_port: 1, target_backend: [typo]}]}`, "not among `backends`")
	l.refuses(`network_forward `+at+`}`, "a load balancer listens on 198.51.100.130 already")
}

func bucketsHaveKeys(l *lab) {
	const bucket = `storage_bucket {name: assets, pool: default, description: Assets}`
	const key = `storage_bucket_key {pool: default, bucket: assets, `
	if !l.hasExtension("storage_buckets") {
		l.refuses(bucket, `a storage bucket needs the API extension "storage_buckets"`)
		return
	}
	dry := l.dryRun()
	dry.plan(bucket)
	testbed.Equal(l, "the server's own key", dry.plan(key+`name: admin}`).Action, modules.None)
	testbed.Equal(l, "another key", dry.plan(key+`name: reader}`).Action, modules.Create)

	l.changes(bucket, modules.Create, "name", "description")
	l.changes(key+`name: admin, role: admin, description: Admin user}`, modules.None)
	l.changes(key+`name: reader}`, modules.Create, "name", "role")
	outputs := l.plan(key + `name: reader}`)
	l.contains(l.observe("storage-pools/default/buckets/assets/keys/reader")(), string(outputs.Outputs["access_key"]))
	testbed.Same(l, "the secret outputs", outputs.SecretOutputs, "secret_key")
	plan := l.changes(key+`name: reader, secret-key: open-sesame}`, modules.Update, "secret-key")
	testbed.Equal(l, "the key is private", plan.Changes[0].Private, true)
	l.refuses(`storage_pool {name: default, state: absent}`, "storage bucket default/assets")
	l.changes(`storage_bucket {name: assets, pool: default, state: absent}`, modules.Delete)
	l.changes(key+`name: reader, state: absent}`, modules.None)
}

// clusterHasGroups goes on from the story of a cluster, which has the volume main/data on m2 and the instance web on m1.
func clusterHasGroups(l *lab) {
	dry := l.dryRun()
	dry.plan(`cluster_group {name: gpu, members: [m1]}`)
	testbed.Equal(l, "an instance in a pending group", dry.plan(`instance {name: web, target: "@gpu"}`).Action, modules.None)

	l.changes(`cluster_group {name: old, members: [m2, m1], description: GPUs}`, modules.Create, "name", "description", "members")
	l.changes(`cluster_group {name: gpu, renamed_from: old, members: [m2]}`, modules.Update, "name", "members")
	l.refuses(`cluster_group {name: gpu, members: [m9]}`, "whose members are m1, m2")
	l.refuses(`cluster_group {name: default, members: [m2]}`, "m1 would be in no group")
	l.changes(`cluster_group {name: default, members: [m1]}`, modules.Update, "members")
	l.refuses(`cluster_group {name: gpu, state: absent}`, "m2 would be in no group")
	l.contains(l.with(pruned).plan(`cluster_group {name: gpu, state: absent}`).Notice, "stays")
	l.converge(`cluster_group {name: default, members: [m1, m2]}`)
	l.changes(`cluster_group {name: gpu, state: absent}`, modules.Delete)

	l.changes(`volume_snapshot {pool: main, volume: data, name: a}`, modules.Create, "name")
	l.changes(`volume_snapshot {pool: main, volume: data, name: a, target: m2, state: absent}`, modules.Delete, "snapshots.a")
}
