package lxd

// This file knows which keys LXD fills in, rewrites or drops when it creates an object.

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// initialPrefix starts the fields of an instance's disk that configure its new volume. LXD does not store them.
const initialPrefix = "initial."

// chooses reports whether LXD fills a key in by itself where the settings leave it out.
func (s *settings) chooses(c *class, live *object, key string) bool {
	if hasPrefix(key, c.chosen...) {
		return true
	}
	if c != networks {
		return false
	}
	ofUplink := live.Type == "ovn" && (key == "network" || key == "bridge.mtu")
	return ofUplink || s.choosesNAT(key)
}

// choosesNAT reports whether a key is one that LXD sets when it chooses a network's address.
func (s *settings) choosesNAT(key string) bool {
	family, nat := strings.CutSuffix(key, ".nat")
	address := s.Config[family+".address"]
	return nat && (address == "" || address == "auto")
}

// standsFor reports whether a live value, or the lack of one, is what LXD makes of a declared value.
func standsFor(c *class, live *object, key, declared string) bool {
	now := live.Config[key]
	switch {
	case c == pools && now == "":
		return key == "source.wipe" || key == "source.recover" || key == "size" && fillsItsSource(live)
	case now == "":
		return false
	case c == networks && declared == "auto":
		return hasPrefix(key, c.chosen...) && now != "none"
	case (c == pools || c == volumes) && declared == "": // storage cannot do without what LXD chose for it
		return hasPrefix(key, c.chosen...) && !strings.HasPrefix(key, "source.")
	case c == pools && key == "source":
		return declared == live.Config["volatile.initial_source"]
	}
	return false
}

// fillsItsSource reports whether a pool is on a disk or in an existing volume group, dataset or folder. LXD drops the size of such a pool.
func fillsItsSource(pool *object) bool {
	sizesLoopFiles := slices.Contains([]string{"btrfs", "lvm", "zfs"}, pool.Driver)
	return sizesLoopFiles && pool.Config["source"] != "" && pool.Config["size"] == ""
}

// checkPoolName fails if a new pool is given an existing volume group or dataset under two names. LXD would refuse one, or overwrite it.
func checkPoolName(pool *object) error {
	source := pool.Config["source"]
	if source == "" || path.IsAbs(source) {
		return nil
	}
	for _, key := range []string{"lvm.vg_name", "zfs.pool_name"} {
		if name := pool.Config[key]; name != "" && name != source {
			return modules.Fail("config."+key, "the source is %s, so %s cannot be %s; leave one of them out", source, key, name)
		}
	}
	return nil
}

// dropInitial removes the fields that LXD does not store from a device of an instance.
func dropInitial(device map[string]string) {
	maps.DeleteFunc(device, func(field, _ string) bool { return strings.HasPrefix(field, initialPrefix) })
}

// withInitial gives the devices of a new instance together with the declared fields that only its creation takes.
func (s *settings) withInitial(devices map[string]map[string]string) map[string]map[string]string {
	devices = maps.Clone(devices)
	for name, declared := range s.Devices {
		for field, value := range declared {
			if strings.HasPrefix(field, initialPrefix) && value != "" {
				devices[name] = keys{field: value}.onto(devices[name], keepAll)
			}
		}
	}
	return devices
}

// correct undoes what LXD did to a new object against its spec. It fills in keys that are declared null, passes a pool's
// defaults on to a volume that is to be exact, takes values from existing storage, and in a cluster drops a network's description.
func (c *class) correct(ctx context.Context, at site, spec *objectSpec, objectPath string) error {
	made := &object{}
	if _, err := at.get(ctx, objectPath, made); err != nil {
		return err
	}
	want := spec.onto(c, made)
	for _, key := range c.perMember { // a cluster does not show these, and most cannot change
		want.Config = keys{key: made.Config[key]}.onto(want.Config, keepAll)
	}
	if differences(made, want) == nil {
		return nil
	}
	return (&edit{made, want}).write(ctx, at, objectPath)
}
