package project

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

// unmanaged is a type of object that no kind describes. An export names each one, so that it is not taken for the
// whole server.
type unmanaged struct {
	noun, collection string
	// extension is the API extension that brought the collection.
	extension string
	// feature is as a class's. Without one, the objects belong to no project, unless inProjects is set.
	feature    string
	inProjects bool
}

// unmanagedOfServer are the types that are part of no other object.
var unmanagedOfServer = []unmanaged{
	{noun: "network address set", collection: "network-address-sets", extension: "network_address_set", feature: "features.networks"},
	{noun: "network integration", collection: "network-integrations", extension: "network_integrations"},
	{noun: "placement group", collection: "placement-groups", extension: "instance_placement_groups", inProjects: true},
	{noun: "replicator", collection: "replicators", extension: "replicators", inProjects: true},
	{noun: "cluster link", collection: "cluster/links", extension: "cluster_links"},
	{noun: "identity", collection: "auth/identities", extension: "access_management"},
	{noun: "authorization group", collection: "auth/groups", extension: "access_management"},
	{noun: "identity provider group", collection: "auth/identity-provider-groups", extension: "access_management"},
}

// unmanagedParts gives the types whose collections are below an object's path.
func unmanagedParts(class *Class, o *Object) []unmanaged {
	switch {
	case class == Networks && o.Type == "ovn":
		return []unmanaged{{noun: "load balancer pool", collection: "load-balancer-pools", extension: "network_load_balancer_pool"}}
	case class == Volumes:
		return []unmanaged{{noun: "backup", collection: "backups", extension: "custom_volume_backup"}}
	case class == Instances:
		return []unmanaged{{noun: "backup", collection: "backups", extension: "container_backup"}}
	}
	return nil
}

// Omission is the note for an object that an export leaves out.
func Omission(format string, args ...any) modules.Exported {
	return modules.Exported{Note: "Left out, since no kind manages it: " + fmt.Sprintf(format, args...) + "."}
}

// omittedParts names what belongs to an exported object and is not exported with it.
func (l Listed) omittedParts(ctx context.Context, class *Class) ([]modules.Exported, error) {
	partOf := " of the " + class.Noun + " " + l.Client.ExportName(l.Name)
	var notes []modules.Exported
	for _, part := range unmanagedParts(class, l.Object) {
		part.collection = class.Path(l.Name) + "/" + part.collection
		if class == Volumes {
			part.collection = OnMember(part.collection, l.Object.Member())
		}
		found, err := l.Client.omitted(ctx, part, partOf)
		if err != nil {
			return nil, err
		}
		notes = append(notes, found...)
	}
	return notes, nil
}

// OmittedOfServer names what a server holds beside the objects that the kinds export.
func (c Client) OmittedOfServer(ctx context.Context) ([]modules.Exported, error) {
	var notes []modules.Exported
	for _, u := range unmanagedOfServer {
		found, err := c.omitted(ctx, u, "")
		if err != nil {
			return nil, err
		}
		notes = append(notes, found...)
	}
	members, err := c.Members(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		notes = append(notes, Omission("the cluster member %s, with the settings that it holds for itself", name))
	}
	return notes, nil
}

// omitted names the objects of a type, in each project that has its own. PartOf words the object that they belong to.
func (c Client) omitted(ctx context.Context, u unmanaged, partOf string) ([]modules.Exported, error) {
	info, err := c.Info(ctx)
	if err != nil || !lxdconn.Has(info, u.extension) {
		return nil, err
	}
	class := &Class{Feature: u.feature, Global: u.feature == "" && !u.inProjects}
	var notes []modules.Exported
	err = c.EachOwner(ctx, class, func(owner Client) error {
		names, err := owner.listNames(ctx, u.collection)
		if lxdconn.IsAnswer(err) {
			note := fmt.Sprintf("Any %s%s is left out; the server did not list them: %v.", u.noun, partOf, err)
			notes = append(notes, modules.Exported{Note: note})
			return nil
		}
		if err != nil {
			return err
		}
		for _, name := range names {
			if !class.Global {
				name = owner.ExportName(name)
			}
			notes = append(notes, Omission("the %s %s%s", u.noun, name, partOf))
		}
		return nil
	})
	return notes, err
}

// listNames lists a collection without reading its objects. One that a driver or a server does not support is empty.
func (c Client) listNames(ctx context.Context, collection string) ([]string, error) {
	var addresses []string
	_, err := c.Get(ctx, collection, &addresses)
	if api.StatusErrorCheck(err, http.StatusBadRequest, http.StatusNotFound, http.StatusNotImplemented) {
		return nil, nil
	}
	if err != nil {
		return nil, err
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
	return names, nil
}
