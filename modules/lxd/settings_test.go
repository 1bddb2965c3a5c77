package lxd

import (
	"encoding/json/v2"
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestWhatSettingsRemove(t *testing.T) {
	live := &object{
		Config: keys{"limits.cpu": "2", "user.note": "x", "volatile.uuid": "u", "image.os": "o", "security.protection.delete": "true", sourceKey: "{}"},
		Devices: map[string]map[string]string{
			"root": {"type": "disk", "path": "/", "pool": "p"},
			"data": {"type": "disk", "path": "/d", "source": "/d"},
			"eth0": {"type": "nic", "mtu": "9000"},
		},
	}
	for spec, want := range map[string]string{
		`{}`:                                     "",
		`{"exclusive": true}`:                    "",
		`{"config": {"limits.cpu": "2"}}`:        "-config.user.note",
		`{"config": [], "exclusive": false}`:     "",
		`{"devices": {}}`:                        "-devices.eth0.mtu -devices.eth0.type",
		`{"devices": {}, "exclusive": true}`:     "-devices.data.path -devices.data.source -devices.data.type -devices.eth0.mtu -devices.eth0.type",
		`{"devices": {"eth0": {"type": "nic"}}}`: "-devices.eth0.mtu",
		`{"devices": {"eth0": {"name": "e"}}, "exclusive": false}`:                      "+devices.eth0.name",
		`{"devices": {"eth0": {"mtu": null}}, "exclusive": false}`:                      "-devices.eth0.mtu",
		`{"devices": {"eth0": {"type": "none"}}, "exclusive": false}`:                   "-devices.eth0.mtu ~devices.eth0.type",
		`{"devices": {"data": null}, "exclusive": false}`:                               "-devices.data.path -devices.data.source -devices.data.type",
		`{"config": {"security.protection.delete": null, "a": ""}, "exclusive": false}`: "-config.security.protection.delete",
	} {
		var s settings
		testbed.Must(t, json.Unmarshal([]byte(spec), &s))
		after := s.onto(instances, live)
		var got []string
		for _, change := range differences(live, after) {
			sign := map[[2]bool]string{{true, false}: "+", {false, true}: "-", {false, false}: "~"}[[2]bool{change.From == nil, change.To == nil}]
			if got = append(got, sign+change.Path); change.PrivateFrom != (change.Path == "config.user.note") {
				t.Errorf("%s: only a free-form key hides its old value: %+v", spec, change)
			}
		}
		if strings.Join(got, " ") != want || after.Config[sourceKey] == "" {
			t.Errorf("%s changes %q, and leaves %v; want %q", spec, got, after.Config, want)
		}
	}
}

func TestWhatLXDChoseSatisfiesTheSpec(t *testing.T) {
	for _, c := range []struct {
		class          *class
		live, declared keys
		changes        int
	}{
		{networks, keys{"ipv4.address": "10.1.1.1/24", "ipv4.nat": "true", "ipv6.address": "fd42::1/64"}, keys{"ipv4.address": "auto"}, 0},
		{networks, keys{"ipv4.address": "none"}, keys{"ipv4.address": "auto"}, 1},
		{networks, keys{"bridge.mode": "fan", "fan.underlay_subnet": "10.0.0.0/16"}, keys{"bridge.mode": "fan", "fan.underlay_subnet": "auto"}, 0},
		{pools, keys{"source": "tank", "volatile.initial_source": "/dev/sdb", "zfs.pool_name": "tank"}, keys{"source": "/dev/sdb"}, 0},
		{pools, keys{"source": "tank", "size": "5GiB"}, keys{"source": "", "size": ""}, 0},
		{pools, keys{"source": "fs", "cephfs.path": "fs", "cephfs.user.name": "admin"}, keys{"source": "fs"}, 0},
		{pools, keys{"source": "/d", "source.wipe": "true"}, keys{"source.wipe": ""}, 1},
		{volumes, keys{"block.filesystem": "ext4", "zfs.block_mode": "true"}, keys{"block.filesystem": ""}, 0},
		{projects, keys{"features.images": "true"}, keys{}, 0},
	} {
		live := &object{Config: c.live}
		if changes := differences(live, (&settings{Config: c.declared, Exclusive: new(true)}).onto(c.class, live)); len(changes) != c.changes {
			t.Errorf("%v declared as %v has %d changes; want %d", c.live, c.declared, len(changes), c.changes)
		}
	}
}

func TestAnEditKeepsRecordsWrittenSinceThePlan(t *testing.T) {
	now := &object{Config: keys{"a": "1", "volatile.power": "STOPPED", "volatile.mac": "old", resumeKey: running}}
	(&edit{
		From: &object{Config: keys{"a": "1", "volatile.power": "RUNNING", "volatile.mac": "old", "volatile.veth": "v"}},
		To:   &object{Config: keys{"b": "2", "volatile.power": "RUNNING", "volatile.mac": "new", "volatile.veth": "v"}},
	}).replay(now)
	if got, want := fmt.Sprint(now.Config), "map[b:2 user.trueup.resume:running volatile.mac:new volatile.power:STOPPED]"; got != want {
		t.Errorf("got %s; want %s", got, want)
	}
}

func TestRefusedSpecs(t *testing.T) {
	long := strings.Repeat("a", 250)
	for line, want := range map[string]string{
		`storage_pool {name: pool-a` + long + `}`:                        "LXD can store 255",
		`volume {pool: p, name: ` + long + `}`:                           "LXD can store 247",
		`instance {name: webserver, project: ` + long + `}`:              "LXD can store 4",
		`snapshot {instance: a, every: 1d, prefix: ` + long + `}`:        "LXD can store 236",
		`file {instance: a, path: /new/longer` + long + `}`:              "the kernel allows 255",
		`file {instance: a, path: ` + strings.Repeat("/"+long, 17) + `}`: "the kernel allows 4095",
		`file {instance: a, path: "/a\0b"}`:                              "holds a NUL",
		`instance {name: web_1, image: a}`:                               "cannot name an instance",
		`instance {name: a, ephemeral: true, status: stopped}`:           "cannot be stopped",
		`instance {name: a, rebuild: true}`:                              "needs an `image`",
		`instance {name: a, source: {server: "https://a.test"}}`:         "an `alias` or a `fingerprint`",
		`instance {name: a, config: {user.trueup.source: x}}`:            "cannot be declared",
		`instance {name: a, config: [{key: a}, {key: a}]}`:               "listed twice",
		`instance {name: a, architecture: z80}`:                          "no architecture",
		`network {name: far-too-long-for-a-bridge}`:                      "cannot name a bridge",
		`profile {name: a/b}`:                                            "cannot name a profile",
		`profile {name: default, state: absent}`:                         "never removes",
		`project {name: a_b}`:                                            "cannot name a project",
		`image {public: true}`:                                           "say which image",
		`image {aliases: [a], auto_update: true, source: {file: f}}`:     "follows an alias",
		`trust {name: a}`:                                                "`certificate`",
		`file {instance: a, path: /a, source: "https://a.test/"}`:        "needs `sha256`",
		`snapshot {instance: a, name: "1.0+a"}`:                          "cannot name a snapshot",
		`network {name: "a:b", type: macvlan}`:                           "cannot name a network",
		`snapshot {instance: a, name: "a b"}`:                            "cannot name a snapshot",
	} {
		kind, spec, _ := strings.Cut(line, " ")
		problems := (&moduletest.Driver{T: t, Family: Family(), Kind: "lxd." + kind}).Check(spec).Problems
		if len(problems) != 1 || !strings.Contains(problems[0].Message, want) {
			t.Errorf("%s has the problems %v; want %q", line, problems, want)
		}
	}
}

func TestAMissingServerIsNeverAbsence(t *testing.T) {
	for kind, spec := range map[string]string{
		"instance": `{name: a, state: absent}`, "image": `{aliases: [a], state: absent}`, "volume": `{name: a, pool: p, state: absent}`,
		"file": `{instance: a, path: /a, state: absent}`, "fetch": `{instance: a, source: /a, path: a}`, "trust": `{name: a, state: absent}`,
	} {
		d := moduletest.Driver{T: t, Family: Family(), Kind: "lxd." + kind, Preamble: "connections: {c: {default: true, lxd: {socket: missing.socket}}}"}
		if plan := d.Plan(spec); plan.Error == nil || plan.Error.Missing == "" || !strings.Contains(plan.Error.Message, "cannot reach LXD at "+d.Dir) {
			t.Errorf("%s: the plan is %s, error %+v; want a missing prerequisite", kind, plan.Action, plan.Error)
		}
	}
}
