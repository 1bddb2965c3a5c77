package lxd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/validate"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
)

// reference is an object that a field of a device names.
type reference struct {
	field string
	class *class
	name  string
}

func referencesOf(device map[string]string) []reference {
	var all []reference
	if device["network"] != "" {
		all = append(all, reference{"network", networks, device["network"]})
	}
	if pool := device["pool"]; pool != "" {
		all = append(all, reference{"pool", pools, pool})
		if volume := strings.TrimPrefix(device["source"], "custom/"); volume != "" {
			volume, _, _ = strings.Cut(volume, "/") // the rest is a folder in it
			all = append(all, reference{"source", volumes, pool + "/" + volume})
		}
	}
	return all
}

// check adds the settings' problems, and orders them after what their devices name.
func (s *settings) check(at site, c *modules.Checked) {
	for _, key := range slices.Sorted(maps.Keys(s.Config)) {
		if strings.HasPrefix(key, ownPrefix) {
			c.Refuse("config", "%s cannot be declared: trueup keeps its own records under %s*", key, ownPrefix)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Devices)) {
		device := s.Devices[name]
		if err := validate.IsDeviceName(name); err != nil {
			c.Refuse("devices", "%q cannot name a device: %v", name, err)
		}
		for _, r := range referencesOf(device) {
			at.need(c, r.class, r.name)
		}
		if device["parent"] != "" {
			c.Prefers = append(c.Prefers, at.in("").key(networks, device["parent"]))
		}
		if device["type"] == "disk" && at.server == "" && strings.HasPrefix(device["source"], "/") {
			c.Prefers = append(c.Prefers, fileplan.Key(device["source"]))
		}
	}
}

var deviceTypes = []string{"disk", "gpu", "infiniband", "nic", "none", "pci", "proxy", "tpm", "unix-block", "unix-char", "unix-hotplug", "usb"}

// vet fails for an object's own new keys and devices if the server would refuse their form.
func (at site) vet(ctx context.Context, c *class, from, to *object) error {
	if err := vetValues(from, to); err != nil {
		return err
	}
	for key := range to.Config {
		if c == profiles && hasPrefix(key, "volatile.", "image.") {
			return modules.Fail("config."+key, "%s can be set only on an instance, not on a profile", key)
		}
	}
	if err := at.vetKeys(ctx, "config.", from.Config, to.Config, c.entities(to)...); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(to.Devices)) {
		device, field := to.Devices[name], "devices."+name
		if at.Waits(field) || len(device) > 0 && maps.Equal(device, from.Devices[name]) {
			continue
		}
		if err := at.vetKeys(ctx, field+".", from.Devices[name], device, "device-"+device["type"]); err != nil {
			return err
		}
		if lack := deviceLacks(device); lack != "" {
			return modules.Fail(field, "the device %s needs %s", name, lack)
		}
	}
	return nil
}

// vetValues fails for new text that LXD would cut short, or could not hand to a container.
func vetValues(from, to *object) error {
	for _, change := range differences(from, to) {
		if change.To == nil {
			continue
		}
		if strings.ContainsRune(change.Path+*change.To, 0) {
			return modules.Fail(change.Path, "%q holds a NUL, at which LXD would cut it short", change.Path)
		}
		if strings.HasPrefix(change.Path, "config.environment.") && strings.Contains(*change.To, "\n") && to.Type != virtualMachine {
			return modules.Fail(change.Path, "%s holds a line break, which LXD cannot pass to a container; put it in a file with lxd.file", change.Path)
		}
	}
	return nil
}

// deviceLacks words what a device must have and has not.
func deviceLacks(device map[string]string) string {
	switch kind := device["type"]; {
	case !slices.Contains(deviceTypes, kind):
		return "a `type` that is one of " + strings.Join(deviceTypes, ", ")
	case isRoot(device) && device["pool"] == "":
		return "a `pool`, since it is the root disk"
	case kind == "disk" && !isRoot(device) && device["source"] == "":
		return "a `source`: a path on the server, or with `pool` a volume"
	case kind == "nic" && device["network"] == "" && device["nictype"] == "",
		kind == "nic" && device["network"] != "" && (device["parent"] != "" || device["nictype"] != "" && device["nictype"] != "ovn"):
		return "either a `network`, or a `nictype` with its `parent`"
	case kind == "proxy" && (device["listen"] == "" || device["connect"] == ""):
		return "`listen` and `connect`"
	}
	return ""
}

// requireParents fails if a nic that is about to start names an interface that the server has not.
func (at site) requireParents(ctx context.Context, started, devices map[string]map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(devices)) {
		parent := devices[name]["parent"]
		// LXD lists no interface whose name starts with veth, nor one that an instance has taken.
		if devices[name]["type"] != "nic" || parent == "" || parent == started[name]["parent"] || strings.HasPrefix(parent, "veth") || devices[name]["nictype"] == "physical" {
			continue
		}
		if cluster, err := at.members(ctx); cluster != nil || err != nil { // each member has its own
			return err
		}
		// A client that is not shown the loopback interface is shown none of the host's.
		if loopback, err := at.find(ctx, networks, "lo"); loopback == nil {
			return err
		}
		if found, err := at.find(ctx, networks, parent); found == nil {
			return cmp.Or[error](err, modules.Lacks("devices", at.in("").key(networks, parent), fmt.Sprintf("the interface %q, which is the parent of the device %s,", parent, name)))
		}
	}
	return nil
}

// admit fails for new devices that name what does not exist, and for a second root disk.
func (at site) admit(ctx context.Context, from, to *object) error {
	root := ""
	for _, name := range slices.Sorted(maps.Keys(to.Devices)) {
		device, field := to.Devices[name], "devices."+name
		if isRoot(device) && root != "" {
			return modules.Fail(field, "%s and %s are both the root disk; remove one with `null`", root, name)
		} else if isRoot(device) {
			root = name
		}
		if at.Waits(field) || maps.Equal(device, from.Devices[name]) {
			continue
		}
		for _, r := range referencesOf(device) {
			if _, err := at.existing(ctx, field+"."+r.field, r.class, r.name); err != nil {
				return err
			}
		}
	}
	return nil
}
