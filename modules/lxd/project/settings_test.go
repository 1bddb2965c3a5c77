package project

import (
	"encoding/json/v2"
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func sign(change modules.Change) string {
	switch {
	case change.From == nil:
		return "+"
	case change.To == nil:
		return "-"
	}
	return "~"
}

func TestDiffKeepsTheOrderOfAPlan(t *testing.T) {
	from := &Object{Description: "old", Profiles: []string{"a"}, Devices: Devices{"d-2": {"type": "nic"}}}
	to := &Object{
		Architecture: "x86_64",
		Ephemeral:    true,
		Profiles:     []string{"a", "b"},
		Config:       Keys{"b": "1", "a": "1", RecordPrefix + "source": "{}"},
		Devices:      Devices{"d": {"type": "none"}},
	}
	var got []string
	for _, change := range Diff(from, to) {
		got = append(got, sign(change)+change.Path)
	}
	testbed.Same(t, "the changes", got,
		"~description", "+architecture", "~ephemeral", "~profiles", "+config.a", "+config.b", "+devices.d.type", "-devices.d-2.type")
}

func TestWhatSettingsRemove(t *testing.T) {
	live := &Object{
		Config: Keys{"limits.cpu": "2", "user.note": "x", "volatile.uuid": "u", "image.os": "o", "security.protection.delete": "true", RecordPrefix + "source": "{}"},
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
		var s Settings
		testbed.Must(t, json.Unmarshal([]byte(spec), &s))
		after := s.ApplyTo(Instances, live)
		var got []string
		for _, change := range Diff(live, after) {
			got = append(got, sign(change)+change.Path)
			if change.PrivateFrom != (change.Path == "config.user.note") {
				t.Errorf("%s: only a free-form key hides its old value: %+v", spec, change)
			}
		}
		if strings.Join(got, " ") != want || after.Config[RecordPrefix+"source"] == "" {
			t.Errorf("%s changes %q, and leaves %v; want %q", spec, got, after.Config, want)
		}
	}
}

func TestWhatLXDChoseSatisfiesTheSpec(t *testing.T) {
	for _, c := range []struct {
		class          *Class
		live, declared Keys
		changes        int
	}{
		{Networks, Keys{"ipv4.address": "10.1.1.1/24", "ipv4.nat": "true", "ipv6.address": "fd42::1/64"}, Keys{"ipv4.address": "auto"}, 0},
		{Networks, Keys{"ipv4.address": "none"}, Keys{"ipv4.address": "auto"}, 1},
		{Networks, Keys{"bridge.mode": "fan", "fan.underlay_subnet": "10.0.0.0/16"}, Keys{"bridge.mode": "fan", "fan.underlay_subnet": "auto"}, 0},
		{Pools, Keys{"source": "tank", "volatile.initial_source": "/dev/sdb", "zfs.pool_name": "tank"}, Keys{"source": "/dev/sdb"}, 0},
		{Pools, Keys{"source": "tank", "size": "5GiB"}, Keys{"source": "", "size": ""}, 0},
		{Pools, Keys{"source": "fs", "cephfs.path": "fs", "cephfs.user.name": "admin"}, Keys{"source": "fs"}, 0},
		{Pools, Keys{"source": "/d", "source.wipe": "true"}, Keys{"source.wipe": ""}, 1},
		{Volumes, Keys{"block.filesystem": "ext4", "zfs.block_mode": "true"}, Keys{"block.filesystem": ""}, 0},
		{Projects, Keys{"features.images": "true"}, Keys{}, 0},
	} {
		live := &Object{Config: c.live}
		settings := Settings{Config: c.declared, Exclusive: new(true)}
		changes := Diff(live, settings.ApplyTo(c.class, live))
		if len(changes) != c.changes {
			t.Errorf("%v declared as %v has %d changes; want %d", c.live, c.declared, len(changes), c.changes)
		}
	}
}

func TestAnEditKeepsRecordsWrittenSinceThePlan(t *testing.T) {
	now := &Object{Config: Keys{"a": "1", "volatile.power": "STOPPED", "volatile.mac": "old", RecordPrefix + "resume": Running}}
	(&Edit{
		From: &Object{Config: Keys{"a": "1", "volatile.power": "RUNNING", "volatile.mac": "old", "volatile.veth": "v"}},
		To:   &Object{Config: Keys{"b": "2", "volatile.power": "RUNNING", "volatile.mac": "new", "volatile.veth": "v"}},
	}).Replay(now)
	testbed.Equal(t, "the keys", fmt.Sprint(now.Config), "map[b:2 user.trueup.resume:running volatile.mac:new volatile.power:STOPPED]")
}
