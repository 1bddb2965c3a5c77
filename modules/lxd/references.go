package lxd

import (
	"context"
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

// extensionOf gives the API extension that brought a key, for keys that are newer than LXD 5.0.
func extensionOf(key string) string {
	for _, known := range [...]struct{ prefix, extension string }{
		{"acme.", "acme"},
		{"cloud-init.ssh-keys.", "cloud_init_ssh_keys"},
		{"core.storage_buckets_address", "storage_buckets"},
		{"features.networks.zones", "projects_networks_zones"},
		{"features.storage.buckets", "storage_buckets"},
		{"limits.cpu.nodes", "numa_cpu_placement"},
		{"loki.", "loki"},
		{"oidc.", "oidc"},
		{"placement.group", "instance_placement_groups"},
		{"security.csm", "security_csm"},
		{"security.delegate_bpf", "container_bpf_delegation"},
		{"security.devlxd.management.volumes", "devlxd_volume_management"},
		{"security.protection.start", "instance_protection_start"},
		{"security.sev", "amd_sev"},
		{"ubuntu_pro.guest_attach", "ubuntu_pro_guest_attach"},
	} {
		if strings.HasPrefix(key, known.prefix) {
			return known.extension
		}
	}
	return ""
}

// admit fails for new keys and devices that the server would refuse.
func (at site) admit(ctx context.Context, from, to *object) error {
	for _, key := range slices.Sorted(maps.Keys(to.Config)) {
		if extension := extensionOf(key); extension != "" && from.Config[key] == "" {
			if err := at.require(ctx, "config."+key, extension); err != nil {
				return err
			}
		}
	}
	root := ""
	for _, name := range slices.Sorted(maps.Keys(to.Devices)) {
		device, field := to.Devices[name], "devices."+name
		if isRoot(device) && root != "" {
			return modules.Fail(field, "%s and %s are both the root disk; remove one with `null`", root, name)
		} else if isRoot(device) {
			root = name
		}
		switch {
		case at.Waits(field) || len(device) > 0 && maps.Equal(device, from.Devices[name]):
			continue
		case device["type"] == "":
			return modules.Fail(field, "the device %s needs a `type`", name)
		case isRoot(device) && device["pool"] == "":
			return modules.Fail(field, "the root disk %s needs a `pool`", name)
		}
		for _, r := range referencesOf(device) {
			if _, err := at.existing(ctx, field+"."+r.field, r.class, r.name); err != nil {
				return err
			}
		}
	}
	return nil
}
