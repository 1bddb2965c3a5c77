package lxd

import (
	"encoding/json/v2"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestChangesThatNeedARestart(t *testing.T) {
	const (
		vm     = virtualMachine
		folder = `{"devices": {"d": {"type": "disk", "path": "/d"}}}`
	)
	memory := func(size string) string { return `{"config": {"limits.memory": "` + size + `"}}` }
	for _, c := range []struct{ instanceType, version, from, to, want string }{
		{container, "5.0.2", `{}`, `{"config": {"limits.cpu": "2", "raw.idmap": "both 1 1", "security.privileged": "0"}}`, "config.raw.idmap"},
		{container, "5.0.2", memory("1GiB"), memory("2GiB"), ""},
		{container, "5.0.2", `{}`, `{"devices": {"n": {"nictype": "ipvlan"}}}`, "devices.n.nictype"},
		{container, "5.0.2", `{}`, folder, ""},
		{vm, "6.1", `{}`, `{"config": {"limits.cpu": "2", "security.devlxd": "false", "user.a": "b"}}`, "config.limits.cpu"},
		{vm, "6.1", `{}`, `{"config": {"security.protection.delete": "true"}}`, "config.security.protection.delete"},
		{vm, "6.1", `{}`, `{"devices": {"t": {"type": "tpm"}, "n": {"type": "nic"}}}`, "devices.t.type"},
		{vm, "6.1", memory("1GiB"), memory("1025MiB"), "config.limits.memory"},
		{vm, "6.1", memory("1GiB"), memory("1GB"), ""},
		{vm, "6.1", `{}`, memory("2GiB"), "config.limits.memory"},
		{vm, "6.1", `{}`, memory("512MiB"), ""},
		{vm, "6.1", memory("4GiB"), `{}`, "config.limits.memory"},
		{vm, "6.1", memory("1024MiB"), `{}`, ""},
		{vm, "6.1", memory("50%"), memory("9%"), ""},
		{vm, "6.1", memory("9%"), memory("50%"), "config.limits.memory"},
		{vm, "6.1", memory("1GiB"), memory("50%"), "config.limits.memory"},
		{vm, "6.1", `{"config": {"limits.memory.hugepages": "true"}}`, `{"config": {"limits.memory.hugepages": "true", "limits.memory": "1MiB"}}`, "config.limits.memory"},
		{vm, "5.0.2", `{}`, `{"config": {"security.nesting": "true"}}`, "config.security.nesting"},
		{vm, "5.0.3", `{}`, `{"config": {"security.nesting": "true"}}`, ""},
		{vm, "5.0.9", folder, `{}`, "devices.d.path devices.d.type"},
		{vm, "5.0.9", folder, `{"devices": {"d": {"type": "disk", "path": "/d", "limits.max": "1MB"}}}`, ""},
		{vm, "5.21.0", `{}`, folder, ""},
	} {
		var from, to object
		testbed.Must(t, json.Unmarshal([]byte(c.from), &from))
		testbed.Must(t, json.Unmarshal([]byte(c.to), &to))
		instance := runningInstance{&object{Type: c.instanceType}, &api.Server{Environment: api.ServerEnvironment{ServerVersion: c.version}}}
		if got := strings.Join(instance.coldChanges(&from, &to), " "); got != c.want {
			t.Errorf("from %s to %s, a %s on LXD %s needs one for %q; want %q", c.from, c.to, c.instanceType, c.version, got, c.want)
		}
	}
}

// runningMachine is a virtual machine with the default profile.
func runningMachine(config keys) *object {
	root := map[string]map[string]string{"root": {"type": "disk", "path": "/", "pool": "default"}}
	return &object{
		Name: "vm", Type: virtualMachine, Status: "Running", LastUsed: "2020-01-01T00:00:00Z", Profiles: []string{"default"},
		Config: config, ExpandedConfig: config, ExpandedDevices: root,
	}
}

func TestAMachineGetsItsBootMemoryBackLive(t *testing.T) {
	f := newFake(t, "6.1")
	vm := runningMachine(keys{memoryKey: "4GiB"})
	f.hold(instances, vm)
	f.write = func(request string, body []byte) (map[string]any, error) {
		if request != "PUT instances/vm" {
			t.Errorf("the machine is sent %s; want only updates", request)
		}
		config := decoded[object](t, body).Config
		vm.Config, vm.ExpandedConfig = config, maps.Clone(config)
		return nil, nil
	}
	for _, size := range []string{"1GiB", "2GiB", "4GiB", "2GiB"} {
		f.driver("instance").Converge(`{name: vm, config: {limits.memory: ` + size + `}}`)
	}
	f.refuses("instance", `{name: vm, config: {limits.memory: 5GiB}}`, "config.limits.memory", "allow_restart")
	vm.LastUsed = "2020-01-02T00:00:00Z" // it has booted again, with 2GiB
	f.refuses("instance", `{name: vm, config: {limits.memory: 4GiB}}`, "config.limits.memory", "allow_restart")
}

func TestAProfileIsSavedThoughARunningMachineTakesItLater(t *testing.T) {
	f := newFake(t, "6.1")
	f.hold(instances, runningMachine(nil))
	f.hold(profiles, &object{Name: "default", UsedBy: []string{"/1.0/instances/vm"}})
	refusal := "Failed updating memory limit: Cannot increase memory size beyond boot time size when VM is running"
	f.write = func(string, []byte) (map[string]any, error) {
		return nil, errors.New("The following instances failed updating (profile change still saved):\n - Project: default, Instance: vm: " + refusal + "\n")
	}
	const spec = `{name: default, config: {limits.memory: 2GiB}}`
	plan := f.applied("profile", spec)
	if plan.Reason != "running instances take config.limits.memory at their next start" {
		t.Errorf("the reason is %q", plan.Reason)
	}
	refusal = "No space left on device"
	if failure := f.driver("profile").Apply(spec, plan).Error; failure == nil {
		t.Error("a refusal for another cause is taken for success")
	}
}

func TestABlockVolumeIsNotResizedUnderARunningMachine(t *testing.T) {
	f := newFake(t, "6.1")
	vm := runningMachine(nil)
	vm.ExpandedDevices["data"] = keys{"type": "disk", "pool": "default", "source": "data"}
	f.hold(instances, vm)
	f.held["storage-pools/default/volumes/custom"] = []*object{{Name: "data", ContentType: "block", Config: keys{"size": "1GiB"}}}
	const spec = `{name: data, pool: default, config: {size: 2GiB}}`
	f.refuses("volume", spec, "while vm runs")
	vm.Status = "Stopped"
	if failure := f.driver("volume").Plan(spec).Error; failure != nil {
		t.Errorf("under a stopped machine the plan fails: %v", failure)
	}
}

func TestAMachineThatBootedLongAgoIsNotWaitedFor(t *testing.T) {
	f := newFake(t, "6.1")
	f.hold(instances, runningMachine(nil))
	f.held["instances/vm/sftp"] = errors.New("LXD VM agent is not currently running")
	f.refuses("file", `{instance: vm, path: /etc/motd}`, "see that it runs lxd-agent")
}
