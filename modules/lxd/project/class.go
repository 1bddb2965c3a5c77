package project

import (
	"net/url"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules"
)

// Class is a type of object that a server holds.
type Class struct {
	// Kind is the name of the kind that manages it, and Noun what a message calls it.
	Kind string
	Noun string
	// Collection is the path below /1.0 that lists its objects.
	Collection string
	// Global is set if its objects belong to no project.
	Global bool
	// Feature is the key without which a project shares the default project's objects.
	Feature string
	// PerMember are the keys that each member of a cluster holds for itself.
	PerMember []string
	// Extension is the API extension that brought the class, if one did.
	Extension string
	// Parent is set if each object is a part of one of that class, below whose path Collection then is.
	// ParentTypes are the types that such a parent must have, if not any will do.
	Parent      *Class
	ParentTypes []string

	// keySpace starts the key of each of its objects.
	keySpace string
	// forbidden are the characters, besides the slash, that a name may not hold.
	forbidden string
	// tier orders removals: an object may use those of higher tiers.
	tier int
	// exclusive is the default of a spec's `exclusive`. The classes that have devices have it.
	exclusive bool
	// filledIn are prefixes of the keys that LXD fills in by itself.
	filledIn []string
}

// The classes. A snapshot's name is INSTANCE/NAME, and a volume's is POOL/NAME.
var (
	Instances = &Class{
		Kind:       "lxd.instance",
		Noun:       "instance",
		Collection: "instances",
		keySpace:   "lxd-instance:",
		exclusive:  true,
	}
	Snapshots = &Class{
		Kind:      "lxd.snapshot",
		Noun:      "snapshot",
		keySpace:  "lxd-snapshot:",
		forbidden: " ?&+*",
	}
	Profiles = &Class{
		Kind:       "lxd.profile",
		Noun:       "profile",
		Collection: "profiles",
		Feature:    "features.profiles",
		keySpace:   "lxd-profile:",
		tier:       1,
		exclusive:  true,
	}
	Images = &Class{
		Kind:       "lxd.image",
		Noun:       "image",
		Collection: "images",
		Feature:    "features.images",
		keySpace:   "lxd-image:",
		tier:       2,
	}
	Networks = &Class{
		Kind:       "lxd.network",
		Noun:       "network",
		Collection: "networks",
		Feature:    "features.networks",
		PerMember:  []string{"acceleration.parent", "bgp.ipv4.nexthop", "bgp.ipv6.nexthop", "bridge.external_interfaces", "parent"},
		keySpace:   "lxd-network:",
		forbidden:  " :?&+",
		tier:       2,
		filledIn:   []string{"ipv4.address", "ipv6.address", "fan.underlay_subnet"},
	}
	Volumes = &Class{
		Kind:      "lxd.volume",
		Noun:      "volume",
		Feature:   "features.storage.volumes",
		keySpace:  "lxd-volume:",
		forbidden: " ",
		tier:      2,
		filledIn:  []string{"block.filesystem", "block.mount_options", "lvm.stripes", "zfs.block_mode"},
	}
	Projects = &Class{
		Kind:       "lxd.project",
		Noun:       "project",
		Collection: "projects",
		Global:     true,
		keySpace:   "lxd-project:",
		forbidden:  ` _'"*`,
		tier:       4,
		filledIn:   []string{"features."},
	}
	Pools = &Class{
		Kind:       "lxd.storage_pool",
		Noun:       "storage pool",
		Collection: "storage-pools",
		Global:     true,
		PerMember: []string{
			"source", "source.recover", "source.wipe", "size", "volatile.initial_source",
			"zfs.pool_name", "lvm.thinpool_name", "lvm.vg_name",
		},
		keySpace:  "lxd-pool:",
		forbidden: " ",
		tier:      5,
		filledIn: []string{
			"source", "size", "zfs.pool_name", "lvm.thinpool_name", "lvm.vg_name",
			"ceph.cluster_name", "ceph.osd.p", "ceph.user.name",
			"cephfs.cluster_name", "cephfs.osd_p", "cephfs.path", "cephfs.user.name",
			"cephobject.cluster_name", "cephobject.user.name",
			"alletra.mode", "powerflex.mode", "powerflex.user.name", "powerstore.mode", "powerstore.user.name", "pure.mode",
		},
	}
	Servers = &Class{
		Kind:     "lxd.server",
		Noun:     "server",
		Global:   true,
		keySpace: "lxd-server:",
		filledIn: []string{"cluster.https_address"},
	}
	Certificates = &Class{
		Kind:     "lxd.trust",
		Noun:     "trusted client",
		Global:   true,
		keySpace: "lxd-trust:",
	}
)

// CollectionOf gives the path that lists an object, and the object's name in that listing.
func (class *Class) CollectionOf(name string) (collection, listedName string) {
	if class.Parent != nil {
		parent, own := SplitPart(name)
		return class.Parent.Path(parent) + "/" + class.Collection, own
	}
	if class != Volumes {
		return class.Collection, name
	}
	pool, volume, _ := strings.Cut(name, "/")
	return volumesPath(pool), volume
}

func volumesPath(pool string) string { return Pools.Path(pool) + "/volumes/custom" }

// Path is where an object is, below /1.0.
func (class *Class) Path(name string) string {
	collection, listedName := class.CollectionOf(name)
	return collection + "/" + url.PathEscape(listedName)
}

// CheckName refuses a name that LXD would. One that is to be removed need only fit into a path.
func (class *Class) CheckName(checked *modules.Checked, field, name string) {
	forbidden := "/"
	if !checked.Absent {
		forbidden += class.forbidden
	}
	i := strings.IndexFunc(name, func(r rune) bool { return r < ' ' || strings.ContainsRune(forbidden, r) })
	switch {
	case i >= 0:
		checked.Refuse(field, "%q cannot name a %s: the server allows no %q in such a name", name, class.Noun, name[i:i+1])
	case name == "." || name == "..":
		checked.Refuse(field, "%q cannot name a %s", name, class.Noun)
	}
}

// CheckLength refuses a name for which LXD could not make a folder. Extra is what LXD adds to it there.
func (class *Class) CheckLength(checked *modules.Checked, field, name, extra string) {
	room := unix.NAME_MAX - len(extra)
	if len(name) > room && !checked.Absent {
		checked.Refuse(field, "the name of this %s has %d bytes, and the server can store %d; shorten it", class.Noun, len(name), max(room, 0))
	}
}
