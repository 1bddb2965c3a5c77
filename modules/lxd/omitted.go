package lxd

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

// unmanaged is a type of object that no kind describes. An export names each one, so that it is not taken for the whole server.
type unmanaged struct {
	noun, collection string
	// extension is the API extension that brought the collection.
	extension string
	// feature is as a class's. Without one, the objects belong to no project, unless inProjects is set.
	feature    string
	inProjects bool
	// builtIn is the name of an object that every server has.
	builtIn string
}

// unmanagedOfServer are the types that are part of no other object.
var unmanagedOfServer = []unmanaged{
	{noun: "network ACL", collection: "network-acls", extension: "network_acl", feature: "features.networks"},
	{noun: "network zone", collection: "network-zones", extension: "network_dns", feature: "features.networks.zones"},
	{noun: "placement group", collection: "placement-groups", extension: "instance_placement_groups", inProjects: true},
	{noun: "replicator", collection: "replicators", extension: "replicators", inProjects: true},
	{noun: "cluster group", collection: "cluster/groups", extension: "clustering_groups", builtIn: "default"},
	{noun: "cluster link", collection: "cluster/links", extension: "cluster_links"},
	{noun: "identity", collection: "auth/identities", extension: "access_management"},
	{noun: "authorization group", collection: "auth/groups", extension: "access_management"},
	{noun: "identity provider group", collection: "auth/identity-provider-groups", extension: "access_management"},
}

// unmanagedParts gives the types whose collections are below an object's path.
func unmanagedParts(c *class, o *object) []unmanaged {
	forwards := unmanaged{noun: "forward", collection: "forwards", extension: "network_forward"}
	switch {
	case c == networks && o.Type == "bridge":
		return []unmanaged{forwards}
	case c == networks && o.Type == "ovn":
		return []unmanaged{
			forwards,
			{noun: "load balancer", collection: "load-balancers", extension: "network_load_balancer"},
			{noun: "load balancer pool", collection: "load-balancer-pools", extension: "network_load_balancer_pool"},
			{noun: "peer", collection: "peers", extension: "network_peer"},
		}
	case c == volumes:
		return []unmanaged{
			{noun: "snapshot", collection: "snapshots", extension: "storage_api_volume_snapshots"},
			{noun: "backup", collection: "backups", extension: "custom_volume_backup"},
		}
	case c == instances:
		return []unmanaged{{noun: "backup", collection: "backups", extension: "container_backup"}}
	case c == pools:
		return []unmanaged{{noun: "bucket", collection: "buckets", extension: "storage_buckets", feature: "features.storage.buckets"}}
	}
	return nil
}

// omission is the note for an object that an export leaves out.
func omission(format string, args ...any) modules.Exported {
	return modules.Exported{Note: "Left out, since no kind manages it: " + fmt.Sprintf(format, args...) + "."}
}

// omittedParts names what belongs to an exported object and is not exported with it.
func (at site) omittedParts(ctx context.Context, c *class, name string, o *object) ([]modules.Exported, error) {
	var notes []modules.Exported
	for _, part := range unmanagedParts(c, o) {
		part.collection = c.path(name) + "/" + part.collection
		if c == volumes {
			part.collection = onMember(part.collection, o.member())
		}
		found, err := at.omitted(ctx, part, " of the "+c.noun+" "+at.exportName(name))
		if err != nil {
			return nil, err
		}
		notes = append(notes, found...)
	}
	return notes, nil
}

// omittedOfServer names what a server holds beside the objects that the kinds export.
func (at site) omittedOfServer(ctx context.Context) ([]modules.Exported, error) {
	var notes []modules.Exported
	for _, u := range unmanagedOfServer {
		found, err := at.omitted(ctx, u, "")
		if err != nil {
			return nil, err
		}
		notes = append(notes, found...)
	}
	cluster, err := at.members(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(cluster)) {
		notes = append(notes, omission("the cluster member %s, with the settings that it holds for itself", name))
	}
	registries, err := at.registries(ctx)
	for _, registry := range registries {
		if !registry.Builtin {
			notes = append(notes, omission("the image registry %s", registry.Name))
		}
	}
	return notes, err
}

// omitted names the objects of a type, in each project that has its own. Owner words what they are part of.
func (at site) omitted(ctx context.Context, u unmanaged, owner string) ([]modules.Exported, error) {
	info, err := at.info(ctx)
	if err != nil || !lxdconn.Has(info, u.extension) {
		return nil, err
	}
	holders := &class{feature: u.feature, global: u.feature == "" && !u.inProjects}
	if u.feature == "features.networks.zones" && !lxdconn.Has(info, "projects_networks_zones") {
		holders.feature = networks.feature
	}
	var notes []modules.Exported
	err = at.eachHolder(ctx, holders, func(holder site) error {
		names, err := holder.names(ctx, u.collection)
		if _, refused := api.StatusErrorMatch(err); refused {
			notes = append(notes, modules.Exported{Note: fmt.Sprintf("Any %s%s is left out; the server did not list them: %v.", u.noun, owner, err)})
			return nil
		}
		for _, name := range names {
			if name == u.builtIn {
				continue
			}
			if !holders.global {
				name = holder.exportName(name)
			}
			notes = append(notes, omission("the %s %s%s", u.noun, name, owner))
		}
		return err
	})
	return notes, err
}

// names lists a collection without reading its objects. One that a driver or a server does not support is empty.
func (at site) names(ctx context.Context, collection string) ([]string, error) {
	var addresses []string
	_, err := at.get(ctx, collection, &addresses)
	if api.StatusErrorCheck(err, http.StatusBadRequest, http.StatusNotFound, http.StatusNotImplemented) {
		return nil, nil
	}
	var names []string
	for _, address := range addresses {
		u, err := url.Parse(address)
		if err != nil {
			return nil, err
		}
		names = append(names, path.Base(u.Path))
	}
	slices.Sort(names)
	return names, err
}
