//go:build real

package lxd

import (
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/lxd/fakelxd"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func startWithOVN(t *testing.T) daemon {
	testbed.StartOVN(t)
	return testbed.StartLXD(t)
}

// usersFirst is in the worst order: each resource names one below it, and the ACLs name each other.
const usersFirst = `
  snap1: {lxd.volume_snapshot: {pool: default, volume: data, name: one}}
  snap2: {lxd.volume_snapshot: {pool: default, volume: data, name: two}}
  data: {lxd.volume: {name: data, pool: default}}
  nic: {lxd.profile: {name: nic, devices: {eth0: {type: nic, network: front, security.acls: a}}}}
  second: {lxd.network_forward: {network: lxdbr0, listen_address: 198.51.100.9}}
  a: {lxd.network_acl: {name: a, ingress: [{action: allow, source: "a,b"}]}}
  b: {lxd.network_acl: {name: b, egress: [{action: allow, destination: a}]}}
`

// allGone is in the order in which the objects were made.
const allGone = `resources:
  a: {lxd.network_acl: {name: a, state: absent}}
  b: {lxd.network_acl: {name: b, state: absent}}
  nic: {lxd.profile: {name: nic, state: absent}}
`

// The examples of the page are applied through the engine, among resources that test its order, its requests, export and prune.
func TestRealNetworksPage(t *testing.T) {
	testbed.StartOVN(t)
	u := newUser(t, testbed.StartLXD(t).Init())
	page := testbed.Manual(t, "docs/lxd-networks.md")
	tap := newTap(t, u.LXD)
	resources := func(example string) string { return strings.TrimPrefix(example, "resources:\n") }
	head := "name: networks\n" + tap.connection()
	state := head + "resources:" + usersFirst + resources(page.Take("lxd.network_forward")) + resources(page.Take("lxd.network_peer"))
	made := "back-to-front:create back:create bridge:create data:create front-to-back:create front:create nic:create second:create " +
		"snap1:create snap2:create uplink:create web-acl:create web-forward:create zone:create"
	balancer := resources(page.Take("lxd.network_load_balancer"))
	if slices.Contains(u.server().APIExtensions, "network_load_balancer") {
		state += balancer
		made = strings.Replace(made, "web-forward", "web-balancer:create web-forward", 1)
	}
	planned := u.run("plan", state, "*").actions()
	u.contains(planned, made)
	u.run("apply", state, planned)

	tap.set(nil, nil)
	u.run("apply", state, "")
	for _, listing := range []string{
		"network-acls", "network-zones", "network-zones/lab.example/records", "networks/lxdbr0/forwards", "networks/front/peers",
	} {
		testbed.Equal(t, "the listings of "+listing, strings.Count(tap.requests()+",", "GET /1.0/"+listing+","), 1)
	}
	// One is for the volumes, and one for all their snapshots.
	testbed.Equal(t, "the listings of volumes", strings.Count(tap.requests(), "/volumes/custom"), 2)

	exported := testbed.Run(t, u.argv("export", "lxd")...)
	for _, kind := range []string{"network_acl", "network_zone", "network_forward", "network_peer", "volume_snapshot"} {
		u.contains(exported, "lxd."+kind+":")
	}
	testbed.Equal(t, "something is left out", strings.Contains(exported, "Left out"), false)
	newUser(t, u.LXD).run("plan", exported, "")

	renumbered := head + one("network", "{name: lxdbr0, config: {ipv4.address: 10.99.0.1/24}}")
	u.contains(newUser(t, u.LXD).run("plan", renumbered, "x:failed").of("x").Error, "leads to an address outside 10.99.0.0/24")

	u.converge(head+allGone, "a:delete b:delete nic:delete")
	testbed.Write(t, u.dir+"/trueup.yaml", head+one("profile", "{name: default}"), 0o644)
	u.LXC("network", "forward", "create", "lxdbr0", "198.51.100.77")
	u.LXC("network", "zone", "record", "create", "lab.example", "by-hand")
	u.contains(testbed.Run(t, u.argv("plan", u.dir+"/trueup.yaml", "--prune")...), "the network lxdbr0 has the network forward 198.51.100.77")
	u.LXC("network", "forward", "delete", "lxdbr0", "198.51.100.77")
	u.contains(testbed.Run(t, u.argv("apply", u.dir+"/trueup.yaml", "--prune")...), "by-hand")
	left := testbed.Run(t, u.argv("export", "lxd")...)
	testbed.Equal(t, "networks or their parts are left", strings.Contains(left, "lxd.network"), false)
	testbed.Equal(t, "the snapshots that are left", strings.Count(left, "lxd.volume_snapshot:"), 2)
}

// runPartsOfReference runs the examples of the kinds in objects.yaml. Those that need another server get the fake.
func runPartsOfReference(u user, page *testbed.Page) {
	for kind, actions := range map[string]string{
		"network_acl": "web-acl:create", "network_zone": "zone:create", "network_forward": "web-forward:create", "volume_snapshot": "data-nightly:create",
	} {
		u.converge(page.Take("lxd."+kind+":"), actions)
	}
	fake := fakelxd.Start(u.T, fakelxd.Options{Members: []string{"m1", "m2"}, Extensions: laterExtensions})
	fakeLab := newLab(u.T, fake)
	fakeLab.converge(`storage_pool {name: default}`)
	fakeLab.converge(`network {name: front, type: ovn}`)
	fakeLab.converge(`network {name: back, type: ovn}`)
	for _, example := range [][2]string{
		{"cluster_group", "gpu-group:create"},
		{"image_registry", "our-images:create"},
		{"network_load_balancer", "web-balancer:create"},
		{"network_peer", "back-to-front:create front-to-back:create"},
		{"storage_bucket", "assets:create"},
		{"storage_bucket_key", "assets-reader:create"},
	} {
		newUser(u.T, u.LXD).converge(fakeLab.tap.connection()+page.Take("lxd."+example[0]+":"), example[1])
	}
}
