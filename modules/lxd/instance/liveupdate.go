package instance

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/units"

	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// This file knows which changes LXD refuses for a running instance, or makes only at its next start.

const (
	memoryKey = "limits.memory"
	// defaultMemory is what a virtual machine with no limit boots with.
	defaultMemory = "1GiB"
	// bootMemoryKey holds what a virtual machine booted with, and when, once its memory has been changed live.
	// LXD does not tell.
	bootMemoryKey = project.RecordPrefix + "boot_memory"
)

// containerBootKeys are prefixes of the only keys that a container takes just at its start.
var containerBootKeys = []string{
	"limits.kernel.", "linux.sysctl.", "nvidia.", "raw.idmap", "raw.lxc", "raw.seccomp",
	"security.delegate_bpf", "security.idmap.", "security.privileged", "security.syscalls.",
}

// machineLiveKeys are prefixes of the only keys, besides its memory, that a virtual machine takes while it runs.
var machineLiveKeys = []string{
	"boot.", "cloud-init.", "cluster.evacuate", "environment.", "placement.",
	"security.agent.metrics", "security.devlxd", "snapshots.", "user.",
}

// ChangesNeedingRestart lists the paths of those changes that an instance cannot take while it runs on a server.
// From and to are its settings together with those of its profiles.
func ChangesNeedingRestart(server *api.Server, live, from, to *project.Object) []string {
	r := runningInstance{live, server}
	var paths []string
	for _, change := range project.DiffKeys("", from.Config, to.Config) {
		if !r.takesKeyLive(change.Path, from.Config, to.Config) {
			paths = append(paths, "config."+change.Path)
		}
	}
	for _, name := range project.DeviceNames(from, to) {
		before := from.Devices[name]
		after := to.Devices[name]
		if r.canHotplug(before) && r.canHotplug(after) {
			continue
		}
		for _, change := range project.DiffKeys("", before, after) {
			if !updatesInPlace(before, after, change.Path) {
				paths = append(paths, "devices."+name+"."+change.Path)
			}
		}
	}
	return paths
}

// runningInstance is an instance as it runs on a server.
type runningInstance struct {
	*project.Object
	server *api.Server
}

func (r runningInstance) takesKeyLive(key string, from, to map[string]string) bool {
	info, isContainerKey := project.BuiltInCatalog(project.Container)[key]
	if r.Type != project.VirtualMachine {
		// A switch has several spellings, and one that is off is the same as none.
		onlyRespelled := info.IsBool() && shared.IsTrue(from[key]) == shared.IsTrue(to[key])
		return onlyRespelled || !project.HasPrefix(key, containerBootKeys...)
	}
	switch {
	case key == memoryKey:
		return r.takesMemoryLive(from, to)
	case isContainerKey: // a profile may bring them, and later versions ignore them
		return project.AtLeast(r.server, "5.0.3")
	case key == "boot.mode":
		return false
	}
	return project.IsRecord(key) || project.HasPrefix(key, machineLiveKeys...)
}

// takesMemoryLive reports whether a virtual machine can take a new limit of memory. It can have no more than it
// booted with.
func (r runningInstance) takesMemoryLive(from, to map[string]string) bool {
	if to[memoryKey] == "" { // LXD takes that without giving the default
		return fitsIn(defaultMemory, from[memoryKey]) && fitsIn(from[memoryKey], defaultMemory)
	}
	if shared.IsTrue(to["limits.memory.hugepages"]) {
		return false
	}
	return fitsIn(to[memoryKey], bootMemory(r.Object, from))
}

// bootMemory is the most that a running virtual machine is known to be able to have.
func bootMemory(live *project.Object, config map[string]string) string {
	size, bootTime, _ := strings.Cut(live.Config[bootMemoryKey], " at ")
	if bootTime != "" && bootTime == live.LastUsed {
		return size
	}
	return cmp.Or(config[memoryKey], defaultMemory)
}

// recordBootMemory lets a virtual machine that gives up memory have it back later with no restart.
func recordBootMemory(live, want, expanded *project.Object) {
	if live.Type == project.VirtualMachine && live.ExpandedConfig[memoryKey] != expanded.Config[memoryKey] {
		want.Config[bootMemoryKey] = bootMemory(live, live.ExpandedConfig) + " at " + live.LastUsed
	}
}

// fitsIn reports whether an amount of memory is sure to be no more than a limit. A share of the host's memory compares
// only with another share.
func fitsIn(amount, limit string) bool {
	if strings.HasSuffix(amount, "%") != strings.HasSuffix(limit, "%") {
		return false
	}
	amountValue, amountErr := parseMemory(amount)
	limitValue, limitErr := parseMemory(limit)
	return amountErr == nil && limitErr == nil && amountValue <= limitValue
}

// parseMemory gives a percentage, or else whole mebibytes, which is what LXD compares.
func parseMemory(text string) (int64, error) {
	percent, isShare := strings.CutSuffix(text, "%")
	if isShare {
		return strconv.ParseInt(percent, 10, 64)
	}
	size, err := units.ParseByteSizeString(text)
	return size >> 20, err
}

// canHotplug reports whether a device can be plugged in and out while the instance runs.
func (r runningInstance) canHotplug(device map[string]string) bool {
	if r.Type != project.VirtualMachine {
		return device["nictype"] != "ipvlan" && device["gputype"] != "mig"
	}
	switch device["type"] {
	case "gpu", "pci", "tpm", "infiniband":
		return false
	case "none":
		return project.AtLeast(r.server, "5.0.3")
	case "disk":
		isBlockDevice := device["path"] == ""
		return !project.IsRootDisk(device) && (isBlockDevice || project.AtLeast(r.server, "5.21.0"))
	}
	return true
}

// updatesInPlace reports whether LXD changes a field of a device without plugging that in anew.
func updatesInPlace(from, to map[string]string, field string) bool {
	staysADataDisk := from["type"] == "disk" && to["type"] == "disk" && !project.IsRootDisk(to)
	return staysADataDisk && strings.HasPrefix(field, "limits.")
}
