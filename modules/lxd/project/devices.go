package project

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
)

// IsRootDisk reports whether a device is the disk that an instance's system is on.
func IsRootDisk(device map[string]string) bool {
	return device["type"] == "disk" && device["path"] == "/" && device["source"] == ""
}

// reference is an object that a field of a device names.
type reference struct {
	field string
	class *Class
	name  string
}

func referencesOf(device map[string]string) []reference {
	var all []reference
	if device["network"] != "" {
		all = append(all, reference{"network", Networks, device["network"]})
	}
	for _, acl := range CommaList(device[ACLsKey]) {
		all = append(all, reference{ACLsKey, ACLs, acl})
	}
	pool := device["pool"]
	if pool == "" {
		return all
	}
	all = append(all, reference{"pool", Pools, pool})
	source := strings.TrimPrefix(device["source"], "custom/")
	if source != "" {
		volume, _, _ := strings.Cut(source, "/") // the rest is a folder in it
		all = append(all, reference{"source", Volumes, pool + "/" + volume})
	}
	return all
}

// DeviceRefersTo reports whether a device names a network, an ACL, a pool or a volume.
func DeviceRefersTo(device map[string]string, class *Class, name string) bool {
	return slices.ContainsFunc(referencesOf(device), func(r reference) bool { return r.class == class && r.name == name })
}

// needForDevice orders a resource after what one of its devices names.
func (c Client) needForDevice(checked *modules.Checked, device map[string]string) {
	for _, r := range referencesOf(device) {
		c.Need(checked, r.class, r.name)
	}
	if device["parent"] != "" {
		checked.Prefers = append(checked.Prefers, c.InDefault().Key(Networks, device["parent"]))
	}
	mountsServerPath := device["type"] == "disk" && strings.HasPrefix(device["source"], "/")
	if mountsServerPath && c.isOnThisHost() {
		checked.Prefers = append(checked.Prefers, fileplan.Key(device["source"]))
	}
}

var deviceTypes = []string{"disk", "gpu", "infiniband", "nic", "none", "pci", "proxy", "tpm", "unix-block", "unix-char", "unix-hotplug", "usb"}

// missingFields words what a device must have and has not. It is empty for a device that is whole.
func missingFields(device map[string]string) string {
	deviceType := device["type"]
	switch {
	case !slices.Contains(deviceTypes, deviceType):
		return "a `type` that is one of " + strings.Join(deviceTypes, ", ")
	case IsRootDisk(device) && device["pool"] == "":
		return "a `pool`, since it is the root disk"
	case deviceType == "disk" && !IsRootDisk(device) && device["source"] == "":
		return "a `source`: a path on the server, or with `pool` a volume"
	case deviceType == "nic" && !hasOneAttachment(device):
		return "either a `network`, or a `nictype` with its `parent`"
	case deviceType == "proxy" && (device["listen"] == "" || device["connect"] == ""):
		return "`listen` and `connect`"
	}
	return ""
}

// hasOneAttachment reports whether a nic is attached either to a managed network or by its own type, and not both.
func hasOneAttachment(nic map[string]string) bool {
	if nic["network"] == "" {
		return nic["nictype"] != ""
	}
	return nic["parent"] == "" && (nic["nictype"] == "" || nic["nictype"] == "ovn")
}

// RequireDevices fails for new or changed devices that name what does not exist, and for a second root disk.
func (c Client) RequireDevices(ctx context.Context, from, to Devices) error {
	root := ""
	for _, name := range slices.Sorted(maps.Keys(to)) {
		device := to[name]
		field := "devices." + name
		if IsRootDisk(device) {
			if root != "" {
				return modules.Fail(field, "%s and %s are both the root disk; remove one with `null`", root, name)
			}
			root = name
		}
		if c.Resource.Waits(field) || maps.Equal(device, from[name]) {
			continue
		}
		for _, r := range referencesOf(device) {
			if _, err := c.Require(ctx, field+"."+r.field, r.class, r.name); err != nil {
				return err
			}
		}
		if err := c.requireNICTakesACLs(ctx, field, device); err != nil {
			return err
		}
	}
	return nil
}

// RequireParents fails if a nic that is about to start names an interface that the server has not.
// The devices that have already started are taken on trust.
func (c Client) RequireParents(ctx context.Context, started, devices Devices) error {
	for _, name := range slices.Sorted(maps.Keys(devices)) {
		parent := devices[name]["parent"]
		if !hasListedParent(devices[name]) || parent == started[name]["parent"] {
			continue
		}
		visible, err := c.seesHostInterfaces(ctx)
		if err != nil || !visible {
			return err
		}
		found, err := c.Find(ctx, Networks, parent)
		if err != nil {
			return err
		}
		if found == nil {
			what := fmt.Sprintf("the interface %q, which is the parent of the device %s,", parent, name)
			return modules.Lacks("devices", c.InDefault().Key(Networks, parent), what)
		}
	}
	return nil
}

// hasListedParent reports whether a device is a nic whose parent LXD would list. It lists no interface whose name
// starts with veth, nor one that an instance has taken.
func hasListedParent(device map[string]string) bool {
	hasParent := device["type"] == "nic" && device["parent"] != ""
	return hasParent && !strings.HasPrefix(device["parent"], "veth") && device["nictype"] != "physical"
}

// seesHostInterfaces reports whether the listing of networks tells which interfaces an instance can use. In a cluster
// each member has its own, and a client that is not shown the loopback interface is shown none.
func (c Client) seesHostInterfaces(ctx context.Context) (bool, error) {
	members, err := c.Members(ctx)
	if err != nil || members != nil {
		return false, err
	}
	loopback, err := c.Find(ctx, Networks, "lo")
	return loopback != nil, err
}
