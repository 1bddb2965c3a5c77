package project

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
)

// The classes that came with an API extension. The name of a part is PARENT/NAME, as in br0/198.51.100.1 or
// POOL/BUCKET/KEY.
var (
	ACLs = &Class{
		Kind:       "lxd.network_acl",
		Noun:       "network ACL",
		Collection: "network-acls",
		Feature:    "features.networks",
		Extension:  "network_acl",
		keySpace:   "lxd-acl:",
		tier:       3,
	}
	Zones = &Class{
		Kind:       "lxd.network_zone",
		Noun:       "network zone",
		Collection: "network-zones",
		Feature:    "features.networks.zones",
		Extension:  "network_dns",
		keySpace:   "lxd-zone:",
		forbidden:  " ,",
		tier:       3,
	}
	// Records are declared as a field of their zone.
	Records = &Class{
		Noun:       "record",
		Parent:     Zones,
		Collection: "records",
		Feature:    "features.networks.zones",
		Extension:  "network_dns_records",
		forbidden:  " ",
	}
	Forwards = &Class{
		Kind:        "lxd.network_forward",
		Noun:        "network forward",
		Parent:      Networks,
		ParentTypes: []string{"bridge", "ovn"},
		Collection:  "forwards",
		Feature:     "features.networks",
		Extension:   "network_forward",
		keySpace:    "lxd-forward:",
		tier:        1,
	}
	LoadBalancers = &Class{
		Kind:        "lxd.network_load_balancer",
		Noun:        "load balancer",
		Parent:      Networks,
		ParentTypes: []string{"ovn"},
		Collection:  "load-balancers",
		Feature:     "features.networks",
		Extension:   "network_load_balancer",
		keySpace:    "lxd-balancer:",
		tier:        1,
	}
	Peers = &Class{
		Kind:        "lxd.network_peer",
		Noun:        "network peer",
		Parent:      Networks,
		ParentTypes: []string{"ovn"},
		Collection:  "peers",
		Feature:     "features.networks",
		Extension:   "network_peer",
		keySpace:    "lxd-peer:",
		tier:        1,
	}
	Buckets = &Class{
		Kind:       "lxd.storage_bucket",
		Noun:       "storage bucket",
		Parent:     Pools,
		Collection: "buckets",
		Feature:    "features.storage.buckets",
		Extension:  "storage_buckets",
		keySpace:   "lxd-bucket:",
		tier:       2,
	}
	BucketKeys = &Class{
		Kind:       "lxd.storage_bucket_key",
		Noun:       "bucket key",
		Parent:     Buckets,
		Collection: "keys",
		Feature:    "features.storage.buckets",
		Extension:  "storage_buckets",
		keySpace:   "lxd-bucket-key:",
		tier:       1,
	}
	VolumeSnapshots = &Class{
		Kind:       "lxd.volume_snapshot",
		Noun:       "volume snapshot",
		Parent:     Volumes,
		Collection: "snapshots",
		Feature:    "features.storage.volumes",
		keySpace:   "lxd-volume-snapshot:",
		forbidden:  " ?&+*",
	}
	ClusterGroups = &Class{
		Kind:       "lxd.cluster_group",
		Noun:       "cluster group",
		Collection: "cluster/groups",
		Global:     true,
		Extension:  "clustering_groups",
		keySpace:   "lxd-group:",
		tier:       5,
	}
	Registries = &Class{
		Kind:       "lxd.image_registry",
		Noun:       "image registry",
		Collection: "image-registries",
		Global:     true,
		Extension:  RegistriesExtension,
		keySpace:   "lxd-registry:",
		tier:       5,
	}
)

// tiered are the classes whose removals are ordered by their tiers.
var tiered = []*Class{
	Instances, Profiles, Forwards, LoadBalancers, Peers, BucketKeys, Images, Networks, Volumes, Buckets,
	ACLs, Zones, Projects, Pools, ClusterGroups, Registries,
}

// follows gives the classes whose objects all come before those of a class. Only the server can tell which registry an
// image needs, and which group an instance is placed by.
var follows = map[*Class][]*Class{
	Images:    {Registries},
	Instances: {Registries, ClusterGroups},
}

// fixedCatalogs are the keys of the classes whose keys no server lists reliably, by their nouns.
var fixedCatalogs = map[string]Catalog{
	ACLs.Noun:          {},
	Peers.Noun:         {},
	Records.Noun:       {},
	LoadBalancers.Noun: {},
	Forwards.Noun:      {"target_address": {}},
	Zones.Noun:         {"dns.nameservers": {}, "network.nat": {form: "bool"}, "peers.*.address": {}, "peers.*.key": {}},
	Buckets.Noun:       {"size": {form: "size"}},
	Registries.Noun:    {"url": {}, "cluster": {}, "source_project": {}},
}

// KeySpace starts the key of each of the class's objects.
func (class *Class) KeySpace() string { return class.keySpace }

// Supports reports whether the server can have objects of a class.
func (c Client) Supports(ctx context.Context, class *Class) (bool, error) {
	if class.Extension == "" {
		return true, nil
	}
	info, err := c.Info(ctx)
	if err != nil {
		return false, err
	}
	if class == ClusterGroups && !info.Environment.ServerClustered {
		return false, nil
	}
	return c.HasExtension(ctx, class.Extension)
}

// RequireSupport fails unless the server can have objects of a class.
func (c Client) RequireSupport(ctx context.Context, class *Class) error {
	supported, err := c.Supports(ctx, class)
	if err != nil || supported {
		return err
	}
	if class == ClusterGroups {
		return modules.Fail("", "a cluster group needs a cluster, and this server is in none")
	}
	failure := modules.AsFailure(c.RequireExtension(ctx, "a "+class.Noun, class.Extension))
	failure.Field = ""
	return failure
}

// FeatureOf is a class's Feature on this server. Zones went with the networks before they had one of their own.
func (c Client) FeatureOf(ctx context.Context, class *Class) (string, error) {
	if class.Feature != Zones.Feature {
		return class.Feature, nil
	}
	hasOwn, err := c.HasExtension(ctx, "projects_networks_zones")
	if hasOwn {
		return class.Feature, nil
	}
	return Networks.Feature, err
}
