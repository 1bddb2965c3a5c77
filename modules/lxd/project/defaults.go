package project

import (
	"maps"
	"slices"
	"strings"
)

// This file knows which keys LXD fills in, rewrites or drops when it creates an object.

// leavesToLXD reports whether LXD fills a key in by itself where the settings leave it out.
func (s *Settings) leavesToLXD(class *Class, live *Object, key string) bool {
	if HasPrefix(key, class.filledIn...) {
		return true
	}
	if class != Networks {
		return false
	}
	fromUplink := live.Type == "ovn" && (key == "network" || key == "bridge.mtu")
	return fromUplink || s.leavesNATToLXD(key)
}

// leavesNATToLXD reports whether a key is one that LXD sets when it chooses a network's address.
func (s *Settings) leavesNATToLXD(key string) bool {
	family, isNAT := strings.CutSuffix(key, ".nat")
	address := s.Config[family+".address"]
	return isNAT && (address == "" || address == "auto")
}

// satisfies reports whether a live value, or the lack of one, is what LXD makes of a declared value.
func satisfies(class *Class, live *Object, key, declared string) bool {
	current := live.Config[key]
	isStorage := class == Pools || class == Volumes
	switch {
	case current == "":
		return class == Pools && poolDrops(live, key)
	case class == Networks && declared == "auto":
		return HasPrefix(key, class.filledIn...) && current != "none"
	case isStorage && declared == "": // storage cannot do without what LXD chose for it
		return HasPrefix(key, class.filledIn...) && !strings.HasPrefix(key, "source.")
	case class == Pools && key == "source":
		return declared == live.Config["volatile.initial_source"]
	}
	return false
}

// poolDrops reports whether LXD takes a key at a pool's creation, and does not store it.
func poolDrops(pool *Object, key string) bool {
	if key == "size" {
		return FillsItsSource(pool)
	}
	return key == "source.wipe" || key == "source.recover"
}

// FillsItsSource reports whether a pool is on a disk or in an existing volume group, dataset or folder.
// LXD drops the size of such a pool.
func FillsItsSource(pool *Object) bool {
	sizesLoopFiles := slices.Contains([]string{"btrfs", "lvm", "zfs"}, pool.Driver)
	return sizesLoopFiles && pool.Config["source"] != "" && pool.Config["size"] == ""
}

// initialPrefix starts the fields of an instance's disk that configure its new volume. LXD does not store them.
const initialPrefix = "initial."

// DropInitial removes the fields that LXD does not store from a device of an instance.
func DropInitial(device map[string]string) {
	maps.DeleteFunc(device, func(field, _ string) bool { return strings.HasPrefix(field, initialPrefix) })
}

// WithInitial gives the devices of a new instance together with the declared fields that only its creation takes.
func (s *Settings) WithInitial(devices Devices) Devices {
	devices = maps.Clone(devices)
	for name, declared := range s.Devices {
		for field, value := range declared {
			if strings.HasPrefix(field, initialPrefix) && value != "" {
				devices[name] = Keys{field: value}.ApplyTo(devices[name])
			}
		}
	}
	return devices
}
