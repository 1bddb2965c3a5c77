package lxdconn

import (
	"slices"
	"strings"
)

// This file knows how the keys of an instance differ between the products.

// counterparts are the keys that mean the same under two names.
var counterparts = []map[*Product]string{
	{LXD: "security.devlxd", Incus: "security.guestapi"},
	{LXD: "security.devlxd.images", Incus: "security.guestapi.images"},
}

// ownKeys starts the keys, and the fields of devices, for which the other product has nothing.
// It need not be whole, since a server refuses what it does not know.
var ownKeys = map[*Product][]string{
	LXD: {
		"boot.debug_edk2", "limits.network.priority", "maas.", "placement.group",
		"security.delegate_bpf", "security.devlxd.management.", "ubuntu_pro.",
	},
	Incus: {"boot.autorestart", "boot.host_shutdown_action", "oci.", "raw.qemu.qmp.", "raw.qemu.scriptlet", "volatile.container.oci"},
}

// sharedRecords are the volatile keys that all versions of both products have. They hold what makes an instance or a
// volume the same one: its ids, its addresses, and how its files are owned. A server makes the others anew.
var sharedRecords = []string{
	"volatile.apply_nvram", "volatile.apply_template", "volatile.base_image", "volatile.cloud-init.instance-id",
	"volatile.idmap.base", "volatile.idmap.current", "volatile.idmap.last", "volatile.idmap.next",
	"volatile.last_state.idmap", "volatile.last_state.power", "volatile.uuid", "volatile.vsock_id",
}

// sharedDeviceRecords end the keys volatile.DEVICE.* of which the same holds.
var sharedDeviceRecords = []string{".apply_quota", ".hwaddr", ".name"}

// Lacks reports whether a key, or the field of a device, is one that only the other product has.
func (p *Product) Lacks(key string) bool {
	return slices.ContainsFunc(ownKeys[p.Other()], func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// Spell gives the name that the product has for a key.
func (p *Product) Spell(key string) string {
	for _, names := range counterparts {
		if names[p.Other()] == key {
			return names[p]
		}
	}
	return key
}

// Adopt gives the name under which the product stores a key that comes from the other one. It is empty for a record
// that stays behind. A key that the product Lacks is left as it is, to be refused.
func (p *Product) Adopt(key string) string {
	if !strings.HasPrefix(key, "volatile.") || p.Lacks(key) {
		return p.Spell(key)
	}
	hasSuffix := func(suffix string) bool { return strings.HasSuffix(key, suffix) }
	ofDevice := slices.ContainsFunc(sharedDeviceRecords, hasSuffix) && !strings.Contains(key, ".last_state.")
	if ofDevice || slices.Contains(sharedRecords, key) {
		return key
	}
	return ""
}

// AdoptAll is Adopt for a whole configuration. It gives a new one.
func (p *Product) AdoptAll(config map[string]string) map[string]string {
	adopted := map[string]string{}
	for key, value := range config {
		name := p.Adopt(key)
		if name != "" {
			adopted[name] = value
		}
	}
	return adopted
}
