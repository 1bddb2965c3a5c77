package lxd

// This file knows the cold changes: those that LXD refuses for a running instance, or makes only at its next start.

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/units"
)

const (
	memoryKey = "limits.memory"
	// defaultMemory is what a virtual machine with no limit boots with.
	defaultMemory = "1GiB"
	// bootMemoryKey holds what a virtual machine booted with, and when, once its memory has been changed live. LXD does not tell.
	bootMemoryKey = ownPrefix + "boot_memory"
)

// coldChanges lists the cold changes between two states of an instance's settings. Those include its profiles' settings.
func (at site) coldChanges(ctx context.Context, instance, from, to *object) ([]string, error) {
	info, err := at.info(ctx)
	if err != nil {
		return nil, err
	}
	return runningInstance{instance, info}.coldChanges(from, to), nil
}

// runningInstance is an instance as it runs on a server.
type runningInstance struct {
	*object
	server *api.Server
}

func (r runningInstance) coldChanges(from, to *object) []string {
	var cold []string
	for _, change := range keyDifferences("", from.Config, to.Config) {
		if r.coldKey(change.Path, from.Config, to.Config) {
			cold = append(cold, "config."+change.Path)
		}
	}
	for _, name := range deviceNames(from, to) {
		if !r.coldDevice(from.Devices[name]) && !r.coldDevice(to.Devices[name]) {
			continue
		}
		for _, change := range keyDifferences("devices."+name+".", from.Devices[name], to.Devices[name]) {
			if !updatesInPlace(from.Devices[name], to.Devices[name], strings.TrimPrefix(change.Path, "devices."+name+".")) {
				cold = append(cold, change.Path)
			}
		}
	}
	return cold
}

func (r runningInstance) coldKey(key string, from, to map[string]string) bool {
	info, ofContainers := builtinCatalogs()[container][key]
	if r.Type != virtualMachine {
		// A switch has several spellings, and one that is off is the same as none.
		respelled := info.form == "bool" && shared.IsTrue(from[key]) == shared.IsTrue(to[key])
		return !respelled && hasPrefix(key, "limits.kernel.", "linux.sysctl.", "nvidia.", "raw.idmap", "raw.lxc", "raw.seccomp",
			"security.delegate_bpf", "security.idmap.", "security.privileged", "security.syscalls.")
	}
	switch {
	case key == memoryKey:
		return !r.balloonsTo(from, to)
	case ofContainers: // a profile may bring them, and later versions ignore them
		return !since(r.server, "5.0.3")
	case key == "boot.mode":
		return true
	}
	return !bookkeeping(key) && !hasPrefix(key, "boot.", "cloud-init.", "cluster.evacuate", "environment.", "placement.",
		"security.agent.metrics", "security.devlxd", "snapshots.", "user.")
}

// balloonsTo reports whether a virtual machine can take a new limit of memory live. It can have no more than it booted with.
func (r runningInstance) balloonsTo(from, to map[string]string) bool {
	if to[memoryKey] == "" { // LXD takes that without giving the default
		return fitsIn(defaultMemory, from[memoryKey]) && fitsIn(from[memoryKey], defaultMemory)
	}
	if shared.IsTrue(to["limits.memory.hugepages"]) {
		return false
	}
	return fitsIn(to[memoryKey], r.bootMemory(from))
}

// bootMemory is the most that a running virtual machine is known to be able to have.
func (o *object) bootMemory(config map[string]string) string {
	size, booted, _ := strings.Cut(o.Config[bootMemoryKey], " at ")
	if booted != "" && booted == o.LastUsed {
		return size
	}
	return cmp.Or(config[memoryKey], defaultMemory)
}

// recordBootMemory lets a virtual machine that gives up memory have it back later with no restart.
func recordBootMemory(live, want, whole *object) {
	if live.Type == virtualMachine && live.ExpandedConfig[memoryKey] != whole.Config[memoryKey] {
		want.Config[bootMemoryKey] = live.bootMemory(live.ExpandedConfig) + " at " + live.LastUsed
	}
}

// fitsIn reports whether an amount of memory is sure to be no more than another. A share of the host's compares only with a share.
func fitsIn(amount, limit string) bool {
	share, amountIsShare := strings.CutSuffix(amount, "%")
	limitShare, limitIsShare := strings.CutSuffix(limit, "%")
	if amountIsShare || limitIsShare {
		a, amountErr := strconv.Atoi(share)
		b, limitErr := strconv.Atoi(limitShare)
		return amountIsShare && limitIsShare && amountErr == nil && limitErr == nil && a <= b
	}
	a, amountErr := units.ParseByteSizeString(amount)
	b, limitErr := units.ParseByteSizeString(limit)
	return amountErr == nil && limitErr == nil && a>>20 <= b>>20 // LXD compares whole mebibytes
}

// coldDevice reports whether a device cannot be plugged in or out while the instance runs.
func (r runningInstance) coldDevice(device map[string]string) bool {
	if r.Type != virtualMachine {
		return device["nictype"] == "ipvlan" || device["gputype"] == "mig"
	}
	switch device["type"] {
	case "gpu", "pci", "tpm", "infiniband":
		return true
	case "none":
		return !since(r.server, "5.0.3")
	case "disk":
		isFolder := device["path"] != ""
		return isRoot(device) || isFolder && !since(r.server, "5.21.0")
	}
	return false
}

// updatesInPlace reports whether LXD changes a field of a device without plugging that in anew.
func updatesInPlace(from, to map[string]string, field string) bool {
	staysAFolder := from["type"] == "disk" && to["type"] == "disk" && !isRoot(to)
	return staysAFolder && strings.HasPrefix(field, "limits.")
}

func deviceNames(from, to *object) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(from.Devices)), maps.Keys(to.Devices))
	slices.Sort(names)
	return slices.Compact(names)
}

// lagging words which running instances take a change to a profile only at their next start.
func (at site) lagging(ctx context.Context, from, to *object) (string, error) {
	if len(from.UsedBy) == 0 {
		return "", nil
	}
	users, err := at.runningInstances(ctx)
	if err != nil {
		return "", err
	}
	// The profile may also serve other projects, whose instances are taken to be containers.
	users = append(users, &object{Type: container, Profiles: []string{from.Name}})
	var cold []string
	for _, user := range users {
		if !slices.Contains(user.Profiles, from.Name) {
			continue
		}
		changes, err := at.coldChanges(ctx, user, overlay(from, user), overlay(to, user))
		if err != nil {
			return "", err
		}
		cold = append(cold, changes...)
	}
	if cold == nil {
		return "", nil
	}
	slices.Sort(cold)
	return "running instances take " + strings.Join(slices.Compact(cold), ", ") + " at their next start", nil
}

// overlay gives a profile's settings as they are under those of an instance.
func overlay(profile, instance *object) *object {
	devices := map[string]map[string]string{}
	maps.Copy(devices, profile.Devices)
	maps.Copy(devices, instance.Devices)
	return &object{Config: keys(instance.Config).onto(profile.Config, keepAll), Devices: devices}
}
