package lxd

import (
	"errors"
	"maps"
	"testing"

	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// runningMachine is a virtual machine with the default profile.
func runningMachine(config project.Keys) *project.Object {
	root := map[string]map[string]string{"root": {"type": "disk", "path": "/", "pool": "default"}}
	return &project.Object{
		Name: "vm", Type: project.VirtualMachine, Status: "Running", LastUsed: "2020-01-01T00:00:00Z", Profiles: []string{"default"},
		Config: config, ExpandedConfig: config, ExpandedDevices: root,
	}
}

func TestAMachineGetsItsBootMemoryBackLive(t *testing.T) {
	s := newStub(t, "6.1")
	vm := runningMachine(project.Keys{"limits.memory": "4GiB"})
	s.hold(project.Instances, vm)
	s.write = func(request string, body []byte) (map[string]any, error) {
		if request != "PUT instances/vm" {
			t.Errorf("the machine is sent %s; want only updates", request)
		}
		config := decoded[project.Object](t, body).Config
		vm.Config = config
		vm.ExpandedConfig = maps.Clone(config)
		return nil, nil
	}
	for _, size := range []string{"1GiB", "2GiB", "4GiB", "2GiB"} {
		s.driver("instance").Converge(`{name: vm, config: {limits.memory: ` + size + `}}`)
	}
	s.refuses("instance", `{name: vm, config: {limits.memory: 5GiB}}`, "config.limits.memory", "allow_restart")
	vm.LastUsed = "2020-01-02T00:00:00Z" // it has booted again, with 2GiB
	s.refuses("instance", `{name: vm, config: {limits.memory: 4GiB}}`, "config.limits.memory", "allow_restart")
}

func TestAProfileIsSavedThoughARunningMachineTakesItLater(t *testing.T) {
	s := newStub(t, "6.1")
	s.hold(project.Instances, runningMachine(nil))
	s.hold(project.Profiles, &project.Object{Name: "default", UsedBy: []string{"/1.0/instances/vm"}})
	refusal := "Failed updating memory limit: Cannot increase memory size beyond boot time size when VM is running"
	s.write = func(string, []byte) (map[string]any, error) {
		return nil, errors.New("The following instances failed updating (profile change still saved):\n - Project: default, Instance: vm: " + refusal + "\n")
	}
	const spec = `{name: default, config: {limits.memory: 2GiB}}`
	plan := s.applied("profile", spec)
	if plan.Reason != "running instances take config.limits.memory at their next start" {
		t.Errorf("the reason is %q", plan.Reason)
	}
	refusal = "No space left on device"
	failure := s.driver("profile").Apply(spec, plan).Error
	if failure == nil {
		t.Error("a refusal for another cause is taken for success")
	}
}

func TestABlockVolumeIsNotResizedUnderARunningMachine(t *testing.T) {
	s := newStub(t, "6.1")
	vm := runningMachine(nil)
	vm.ExpandedDevices["data"] = project.Keys{"type": "disk", "pool": "default", "source": "data"}
	s.hold(project.Instances, vm)
	s.held["storage-pools/default/volumes/custom"] = []*project.Object{{Name: "data", ContentType: "block", Config: project.Keys{"size": "1GiB"}}}
	const spec = `{name: data, pool: default, config: {size: 2GiB}}`
	s.refuses("volume", spec, "while vm runs")
	vm.Status = "Stopped"
	failure := s.driver("volume").Plan(spec).Error
	if failure != nil {
		t.Errorf("under a stopped machine the plan fails: %v", failure)
	}
}

func TestAMachineThatBootedLongAgoIsNotWaitedFor(t *testing.T) {
	s := newStub(t, "6.1")
	s.hold(project.Instances, runningMachine(nil))
	s.held["instances/vm/sftp"] = errors.New("LXD VM agent is not currently running")
	s.refuses("file", `{instance: vm, path: /etc/motd}`, "see that it runs lxd-agent")
}
