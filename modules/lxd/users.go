package lxd

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// dependent is an object that LXD lists in another's `used_by`.
type dependent struct {
	client project.Client
	class  *project.Class
	name   string
}

// usersOf words, sorted, what would still use an object once pending work is done. It is nil if nothing would.
func usersOf(ctx context.Context, client project.Client, class *project.Class, name string, live *project.Object) ([]string, error) {
	dependents, err := dependentsOf(ctx, client, class, name, live)
	var users []string
	for _, d := range dependents {
		users = append(users, d.String())
	}
	slices.Sort(users)
	return slices.Compact(users), err
}

func (d *dependent) String() string { return d.class.Noun + " " + d.client.Qualify(d.name) }

// dependentsOf lists what would still use an object once pending work is done.
func dependentsOf(ctx context.Context, client project.Client, class *project.Class, name string, live *project.Object) ([]*dependent, error) {
	var users []*dependent
	for _, address := range live.UsedBy {
		d, err := parseDependent(client, address)
		if err != nil {
			return nil, err
		}
		if d == nil || d.goesWith(class) {
			continue
		}
		uses, err := d.stillUses(ctx, class, name)
		if err != nil {
			return nil, err
		}
		if uses {
			users = append(users, d)
		}
	}
	return users, nil
}

// parseDependent reads an entry of `used_by`. It gives nil for what trueup has no kind for, of which the server is
// the judge.
func parseDependent(client project.Client, address string) (*dependent, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	client = client.In(u.Query().Get("project"))
	parts := strings.Split(strings.TrimPrefix(u.Path, "/1.0/"), "/")
	for _, class := range []*project.Class{project.Instances, project.Profiles, project.Images, project.Networks, project.ACLs, project.Zones, project.Projects} {
		if len(parts) > 1 && parts[0] == class.Collection {
			return &dependent{client, class, parts[1]}, nil
		}
	}
	if len(parts) > 4 && parts[3] == "custom" { // storage-pools/POOL/volumes/custom/NAME
		return &dependent{client, project.Volumes, parts[1] + "/" + parts[4]}, nil
	}
	if len(parts) > 3 && parts[2] == project.Buckets.Collection { // storage-pools/POOL/buckets/NAME
		return &dependent{client, project.Buckets, parts[1] + "/" + parts[3]}, nil
	}
	return nil, nil
}

// goesWith reports whether LXD removes the dependent together with an object of a class. A pool takes its copies of
// images with it, and a project its default profile.
func (d *dependent) goesWith(class *project.Class) bool {
	switch class {
	case project.Pools:
		return d.class == project.Images
	case project.Projects:
		return d.class == project.Profiles && d.name == "default"
	}
	return false
}

// stillUses reports whether the dependent would use an object after pending work too.
func (d *dependent) stillUses(ctx context.Context, class *project.Class, name string) (bool, error) {
	removed := d.client.WillRemove(d.client.Key(d.class, d.name))
	projectRemoved := d.client.WillRemove(d.client.Key(project.Projects, d.client.Project))
	if removed || projectRemoved {
		return false, nil
	}
	if !d.usesBySettings(class) {
		return true, nil
	}
	planned, err := d.client.Find(ctx, d.class, d.name)
	if planned == nil {
		return true, err
	}
	switch {
	case class == project.Profiles:
		return slices.Contains(planned.Profiles, name), nil
	case d.class == project.ACLs:
		subjects := planned.Subjects()
		return slices.Contains(subjects, name) || slices.Contains(subjects, "@"+name), nil
	case d.class == project.Networks && class == project.Networks:
		if planned.Config["network"] == name || planned.Config["parent"] == name {
			return true, nil
		}
		return d.stillPeered(ctx, planned, name)
	case project.KeysReferTo(planned.Config, class, name):
		return true, nil
	}
	// What an instance only inherits is judged by its profile, which LXD lists too.
	for _, device := range planned.Devices {
		isParent := class == project.Networks && device["parent"] == name
		if isParent || project.DeviceRefersTo(device, class, name) {
			return true, nil
		}
	}
	return false, nil
}

// usesBySettings reports whether a change of its settings can end the dependent's use of an object of a class.
// It cannot take anything out of its project, nor an instance out of its pool or its cluster group.
func (d *dependent) usesBySettings(class *project.Class) bool {
	switch d.class {
	case project.Profiles, project.Networks, project.ACLs, project.Projects:
		return class != project.Projects
	case project.Instances:
		return class != project.Projects && class != project.Pools && class != project.ClusterGroups
	}
	return false
}

// plannedInstances lists the instances that a project has now, in order, as pending work would leave them.
func plannedInstances(ctx context.Context, client project.Client) ([]*project.Object, error) {
	listed, err := client.List(ctx, project.Instances.Collection)
	if err != nil {
		return nil, err
	}
	var all []*project.Object
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		planned, err := client.Find(ctx, project.Instances, name)
		if err != nil {
			return nil, err
		}
		if planned != nil {
			all = append(all, planned)
		}
	}
	return all, nil
}

// runningInstances is plannedInstances without those that are stopped, or will be.
func runningInstances(ctx context.Context, client project.Client) ([]*project.Object, error) {
	all, err := plannedInstances(ctx, client)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(o *project.Object) bool { return o.PowerState() == project.Stopped }), nil
}
