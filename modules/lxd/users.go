package lxd

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
)

// users lists what would still use an object once the pending changes are made.
func (at site) users(ctx context.Context, c *class, name string, live *object) ([]string, error) {
	var users []string
	for _, address := range live.UsedBy {
		u, err := url.Parse(address)
		if err != nil {
			return nil, err
		}
		parts := strings.Split(strings.TrimPrefix(u.Path, "/1.0/"), "/")
		of := map[string]*class{"instances": instances, "profiles": profiles, "images": images, "networks": networks}[parts[0]]
		var user string
		switch {
		case of != nil && len(parts) > 1:
			user = parts[1]
		case len(parts) > 4 && parts[3] == "custom":
			of, user = volumes, parts[1]+"/"+parts[4]
		default:
			continue // the server is the judge of what trueup has no kind for
		}
		// A pool takes its copies of images with it, and a project its default profile.
		if c == pools && of == images || c == projects && of == profiles && user == "default" {
			continue
		}
		there := at.in(u.Query().Get("project"))
		if uses, err := there.stillUses(ctx, of, user, reference{class: c, name: name}); err != nil {
			return nil, err
		} else if uses {
			users = append(users, of.noun+" "+there.qualify(user, true))
		}
	}
	slices.Sort(users)
	return slices.Compact(users), nil
}

// stillUses reports whether an object that uses another now would do so after the pending changes.
func (at site) stillUses(ctx context.Context, of *class, name string, used reference) (bool, error) {
	project, _ := at.env.Pending.Get(at.key(projects, at.project))
	if own, _ := at.env.Pending.Get(at.key(of, name)); own.Gone || project.Gone {
		return false, nil
	}
	if used.class == projects || of != instances && of != profiles || used.class == pools && of == instances {
		return true, nil
	}
	user, err := at.find(ctx, of, name)
	if user == nil {
		return true, err
	}
	if used.class == profiles {
		return slices.Contains(user.Profiles, used.name), nil
	}
	// What an instance only inherits is judged by its profile, which LXD lists too.
	for _, device := range user.Devices {
		if used.class == networks && device["parent"] == used.name ||
			slices.ContainsFunc(referencesOf(device), func(r reference) bool { return r.class == used.class && r.name == used.name }) {
			return true, nil
		}
	}
	return false, nil
}

// spareInstances fails if a change to a profile would take the root disk from under an instance, or give a running one a nic that cannot start.
func (at site) spareInstances(ctx context.Context, from, to *object) error {
	if maps.EqualFunc(from.Devices, to.Devices, maps.Equal) || len(from.UsedBy) == 0 {
		return nil
	}
	all, err := at.list(ctx, instances.collection)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		user, err := at.find(ctx, instances, name)
		switch {
		case user == nil:
		// Where there are several profiles, the server is the judge.
		case rootPool(from) != "" && rootPool(from) != rootPool(to) && rootPool(user) == "" && slices.Equal(user.Profiles, []string{from.Name}):
			err = modules.Fail("devices", "the instance %s has its root disk from this profile; give it one of its own first", name)
		case statusOf(user) != stopped && slices.Contains(user.Profiles, from.Name):
			inherited := maps.Clone(to.Devices)
			maps.DeleteFunc(inherited, func(device string, _ map[string]string) bool {
				return !maps.Equal(user.ExpandedDevices[device], from.Devices[device]) // something overrides it
			})
			err = at.requireParents(ctx, from.Devices, inherited)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// spareFeatures fails for a change to a project's features that LXD would refuse.
func (at site) spareFeatures(ctx context.Context, from, to *object) error {
	for _, change := range keyDifferences("", from.Config, to.Config) {
		feature, was := change.Path, from.Config[change.Path]
		if !strings.HasPrefix(feature, "features.") {
			continue
		}
		if from.Name == api.ProjectDefaultName {
			return modules.Fail("config."+feature, "LXD cannot change the features of the default project; declare another project")
		}
		// LXD lets a project that is in use set a feature that it has never set, and turn its zones on.
		if was == "" || feature == "features.networks.zones" && !shared.IsTrue(was) {
			continue
		}
		if users, err := at.users(ctx, projects, from.Name, from); err != nil {
			return err
		} else if users != nil {
			return modules.Fail("config."+feature, "LXD changes %s only in an empty project, and %s holds %s; remove that first, or declare another project",
				feature, from.Name, strings.Join(users, ", "))
		}
	}
	return nil
}

// runningInstances lists the instances of the site's project that are not stopped, nor will be by pending work.
func (at site) runningInstances(ctx context.Context) ([]*object, error) {
	all, err := at.list(ctx, instances.collection)
	if err != nil {
		return nil, err
	}
	var found []*object
	for _, name := range slices.Sorted(maps.Keys(all)) {
		instance, err := at.find(ctx, instances, name)
		if err != nil {
			return nil, err
		}
		if instance != nil && statusOf(instance) != stopped {
			found = append(found, instance)
		}
	}
	return found, nil
}

// spareRunning fails for a change to a volume that LXD refuses while a running instance has it attached.
func (at site) spareRunning(ctx context.Context, name string, from, to *object) error {
	poolName, _, _ := strings.Cut(name, "/")
	pool, err := at.existing(ctx, "pool", pools, poolName)
	if err != nil {
		return err
	}
	sets := func(key string) bool { return to.Config[key] != "" && to.Config[key] != from.Config[key] }
	growsLive := from.ContentType != "block" || pool.Driver == "pure"
	var key string
	switch {
	case sets("size") && !growsLive:
		key = "size"
	case sets("security.shifted"):
		key = "security.shifted"
	default:
		return nil
	}
	users, err := at.runningInstances(ctx)
	for _, user := range users {
		for _, device := range user.ExpandedDevices {
			if slices.Contains(referencesOf(device), reference{"source", volumes, name}) {
				return modules.Fail("config."+key, "LXD cannot change the %s of the volume %s while %s runs; stop that first, in an apply of its own", key, name, user.Name)
			}
		}
	}
	return err
}
