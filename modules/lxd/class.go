package lxd

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"
	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules"
)

// class is a type of object that a server holds.
type class struct {
	kind, noun, space, collection string
	// barred are the characters, besides the slash, that a name may not hold.
	barred string
	// global is set if its objects belong to no project.
	global bool
	// feature is the key without which a project shares the default project's objects.
	feature string
	// tier orders removals: an object may use those of higher tiers.
	tier int
	// exact is whether declared `config` and `devices` are exact by default.
	exact bool
	// chosen are prefixes of the keys that LXD fills in by itself.
	chosen []string
	// perMember are the keys that each member of a cluster holds for itself.
	perMember []string
}

var (
	instances = &class{kind: "lxd.instance", noun: "instance", space: "lxd-instance:", collection: "instances", exact: true}
	profiles  = &class{kind: "lxd.profile", noun: "profile", space: "lxd-profile:", collection: "profiles", feature: "features.profiles", tier: 1, exact: true}
	images    = &class{kind: "lxd.image", noun: "image", space: "lxd-image:", collection: "images", feature: "features.images", tier: 2}
	networks  = &class{
		kind: "lxd.network", noun: "network", space: "lxd-network:", collection: "networks", feature: "features.networks", tier: 2, barred: " :?&+",
		chosen:    []string{"ipv4.address", "ipv6.address", "fan.underlay_subnet"},
		perMember: []string{"acceleration.parent", "bgp.ipv4.nexthop", "bgp.ipv6.nexthop", "bridge.external_interfaces", "parent"},
	}
	// A volume's name is POOL/NAME.
	volumes = &class{
		kind: "lxd.volume", noun: "volume", space: "lxd-volume:", feature: "features.storage.volumes", tier: 2, barred: " ",
		chosen: []string{"block.filesystem", "block.mount_options", "lvm.stripes", "zfs.block_mode"},
	}
	projects = &class{
		kind: "lxd.project", noun: "project", space: "lxd-project:", collection: "projects", global: true, tier: 3, barred: ` _'"*`,
		chosen: []string{"features."},
	}
	pools = &class{
		kind: "lxd.storage_pool", noun: "storage pool", space: "lxd-pool:", collection: "storage-pools", global: true, tier: 4, barred: " ",
		chosen: []string{
			"source", "size", "zfs.pool_name", "lvm.thinpool_name", "lvm.vg_name",
			"ceph.cluster_name", "ceph.osd.p", "ceph.user.name", "cephfs.cluster_name", "cephfs.osd_p", "cephfs.path", "cephfs.user.name",
			"cephobject.cluster_name", "cephobject.user.name",
			"alletra.mode", "powerflex.mode", "powerflex.user.name", "powerstore.mode", "powerstore.user.name", "pure.mode",
		},
		perMember: []string{"source", "source.recover", "source.wipe", "size", "volatile.initial_source", "zfs.pool_name", "lvm.thinpool_name", "lvm.vg_name"},
	}
	servers = &class{kind: "lxd.server", noun: "server", space: "lxd-server:", global: true, chosen: []string{"cluster.https_address"}}
	members = &class{noun: "cluster member", space: "lxd-member:", collection: "cluster/members", global: true}
)

// entities names the catalog of an object's keys.
func (c *class) entities(o *object) []string {
	switch c {
	case instances:
		return []string{"instance", o.Type}
	case profiles:
		return []string{"instance", container, virtualMachine}
	case networks:
		return []string{"network-" + o.Type}
	case pools:
		return []string{"storage-" + o.Driver}
	}
	return []string{c.noun}
}

// collectionOf gives the path that lists an object, and the object's name there.
func (c *class) collectionOf(name string) (path, last string) {
	if c != volumes {
		return c.collection, name
	}
	pool, volume, _ := strings.Cut(name, "/")
	return pools.path(pool) + "/volumes/custom", volume
}

func (c *class) path(name string) string {
	collection, last := c.collectionOf(name)
	return collection + "/" + url.PathEscape(last)
}

// order places a resource among removals: what is removed goes after all that might use it has been changed or removed.
func (c *class) order(at site, checked *modules.Checked) {
	for _, other := range []*class{instances, profiles, images, networks, volumes, projects, pools} {
		switch {
		case other == c && checked.Absent:
			checked.Provides = append(checked.Provides, c.removed(at), c.gone(at)+"one")
		case other == c:
			checked.Provides = append(checked.Provides, c.kept(at))
		case checked.Absent && other.tier < c.tier:
			checked.Prefers = append(checked.Prefers, other.kept(at))
		case checked.Absent && other.tier > c.tier:
			checked.Prefers = append(checked.Prefers, other.removed(at))
		}
	}
}

// kept and removed are keys that all resources of the class on a server provide, by their state.
func (c *class) kept(at site) string    { return "lxd-kept:" + at.qualify(c.noun, false) }
func (c *class) removed(at site) string { return "lxd-removed:" + at.qualify(c.noun, false) }

// gone is a folder of keys that removals provide. What needs all that is in a folder comes after those removals, even if it is no removal itself.
func (c *class) gone(at site) string { return "lxd-gone:" + at.qualify(c.noun, false) + ":/" }

// need orders a resource after an object, whichever project turns out to hold that.
func (at site) need(checked *modules.Checked, c *class, name string) {
	checked.Needs = append(checked.Needs, at.key(c, name))
	if c.feature != "" && at.project != api.ProjectDefaultName {
		checked.Prefers = append(checked.Prefers, at.in("").key(c, name))
	}
}

// object is any of LXD's objects: they spell the fields that they share alike, and ignore the others in a write.
type object struct {
	Name         string                       `json:"name,omitempty"`
	Description  string                       `json:"description"`
	Config       map[string]string            `json:"config"`
	Devices      map[string]map[string]string `json:"devices,omitzero"`
	Profiles     []string                     `json:"profiles,omitzero"`
	Type         string                       `json:"type,omitempty"`
	Driver       string                       `json:"driver,omitempty"`
	ContentType  string                       `json:"content_type,omitempty"`
	Architecture string                       `json:"architecture,omitempty"`
	Ephemeral    bool                         `json:"ephemeral,omitzero"`
	Stateful     bool                         `json:"stateful,omitzero"`
	Managed      bool                         `json:"managed,omitzero"`
	Status       string                       `json:"status,omitempty"`
	Location     string                       `json:"location,omitempty"`
	Locations    []string                     `json:"locations,omitempty"`
	UsedBy       []string                     `json:"used_by,omitempty"`
	LastUsed     string                       `json:"last_used_at,omitempty"`
	ServerName   string                       `json:"server_name,omitempty"`
	Groups       []string                     `json:"groups,omitempty"`
	// ExpandedConfig and ExpandedDevices are an instance's, together with those of its profiles.
	ExpandedConfig  map[string]string            `json:"expanded_config,omitempty"`
	ExpandedDevices map[string]map[string]string `json:"expanded_devices,omitempty"`

	// twin is a volume of the same name on another member of the cluster.
	twin *object

	// These are only set in an effect. New is an object that does not exist yet, Elsewhere an
	// instance that is still to be renamed or moved, and Starts one that is still to be started.
	New       bool `json:"trueup_new,omitzero"`
	Elsewhere bool `json:"trueup_elsewhere,omitzero"`
	Starts    bool `json:"trueup_starts,omitzero"`
}

func (o *object) expanded() *object {
	return &object{Config: o.ExpandedConfig, Devices: o.ExpandedDevices}
}

func effect(key string, o *object) modules.Effect {
	if o == nil {
		return modules.Effect{Key: key, Gone: true}
	}
	return modules.Effect{Key: key, Value: modules.JSON(o)}
}

// checkName refuses a name that LXD would. One that is to be removed need only fit into a path.
func (c *class) checkName(checked *modules.Checked, field, name string) {
	barred := "/"
	if !checked.Absent {
		barred += c.barred
	}
	if i := strings.IndexFunc(name, func(r rune) bool { return r < ' ' || strings.ContainsRune(barred, r) }); i >= 0 {
		checked.Refuse(field, "%q cannot name a %s: LXD allows no %q in such a name", name, c.noun, name[i:i+1])
	} else if name == "." || name == ".." {
		checked.Refuse(field, "%q cannot name a %s", name, c.noun)
	}
}

// checkStored refuses a name for which LXD could not make a folder. Extra is what LXD adds to it there.
func (c *class) checkStored(checked *modules.Checked, field, name, extra string) {
	room := unix.NAME_MAX - len(extra)
	if len(name) > room && !checked.Absent {
		checked.Refuse(field, "the name of this %s has %d bytes, and LXD can store %d; shorten it", c.noun, len(name), max(room, 0))
	}
}

func quoted(names []string) string {
	return strings.Trim(fmt.Sprintf("%q", slices.Sorted(slices.Values(names))), "[]")
}
