package lxd

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/validate"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
)

// reference is an object that a field of a device names.
type reference struct {
	field string
	class *class
	name  string
}

func referencesOf(device map[string]string) []reference {
	var all []reference
	if device["network"] != "" {
		all = append(all, reference{"network", networks, device["network"]})
	}
	if pool := device["pool"]; pool != "" {
		all = append(all, reference{"pool", pools, pool})
		if volume := strings.TrimPrefix(device["source"], "custom/"); volume != "" {
			volume, _, _ = strings.Cut(volume, "/") // the rest is a folder in it
			all = append(all, reference{"source", volumes, pool + "/" + volume})
		}
	}
	return all
}

// check adds the settings' problems, and orders them after what their devices name.
func (s *settings) check(at site, c *modules.Checked) {
	for _, key := range slices.Sorted(maps.Keys(s.Config)) {
		if strings.HasPrefix(key, ownPrefix) {
			c.Refuse("config", "%s cannot be declared: trueup keeps its own records under %s*", key, ownPrefix)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Devices)) {
		device := s.Devices[name]
		if err := validate.IsDeviceName(name); err != nil {
			c.Refuse("devices", "%q cannot name a device: %v", name, err)
		}
		for _, r := range referencesOf(device) {
			at.need(c, r.class, r.name)
		}
		if device["parent"] != "" {
			c.Prefers = append(c.Prefers, at.in("").key(networks, device["parent"]))
		}
		if device["type"] == "disk" && at.server == "" && strings.HasPrefix(device["source"], "/") {
			c.Prefers = append(c.Prefers, fileplan.Key(device["source"]))
		}
	}
}

// extensionOf gives the API extension that brought a key, for keys that are newer than LXD 5.0.
func extensionOf(key string) string {
	for _, known := range [...]struct{ prefix, extension string }{
		{"acme.", "acme"},
		{"cloud-init.ssh-keys.", "cloud_init_ssh_keys"},
		{"core.storage_buckets_address", "storage_buckets"},
		{"features.networks.zones", "projects_networks_zones"},
		{"features.storage.buckets", "storage_buckets"},
		{"limits.cpu.nodes", "numa_cpu_placement"},
		{"loki.", "loki"},
		{"oidc.", "oidc"},
		{"placement.group", "instance_placement_groups"},
		{"security.csm", "security_csm"},
		{"security.delegate_bpf", "container_bpf_delegation"},
		{"security.devlxd.management.volumes", "devlxd_volume_management"},
		{"security.protection.start", "instance_protection_start"},
		{"security.sev", "amd_sev"},
		{"ubuntu_pro.guest_attach", "ubuntu_pro_guest_attach"},
	} {
		if strings.HasPrefix(key, known.prefix) {
			return known.extension
		}
	}
	return ""
}

// admit fails for new keys and devices that the server would refuse.
func (at site) admit(ctx context.Context, from, to *object) error {
	for _, key := range slices.Sorted(maps.Keys(to.Config)) {
		if extension := extensionOf(key); extension != "" && from.Config[key] == "" {
			if err := at.require(ctx, "config."+key, extension); err != nil {
				return err
			}
		}
	}
	root := ""
	for _, name := range slices.Sorted(maps.Keys(to.Devices)) {
		device, field := to.Devices[name], "devices."+name
		if isRoot(device) && root != "" {
			return modules.Fail(field, "%s and %s are both the root disk; remove one with `null`", root, name)
		} else if isRoot(device) {
			root = name
		}
		switch {
		case at.Waits(field) || len(device) > 0 && maps.Equal(device, from.Devices[name]):
			continue
		case device["type"] == "":
			return modules.Fail(field, "the device %s needs a `type`", name)
		case isRoot(device) && device["pool"] == "":
			return modules.Fail(field, "the root disk %s needs a `pool`", name)
		}
		for _, r := range referencesOf(device) {
			if _, err := at.existing(ctx, field+"."+r.field, r.class, r.name); err != nil {
				return err
			}
		}
	}
	return nil
}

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

// spareRoots fails if a change to a profile would take the root disk from under an instance.
func (at site) spareRoots(ctx context.Context, from, to *object) error {
	if rootPool(from) == "" || rootPool(from) == rootPool(to) {
		return nil
	}
	all, err := at.list(ctx, instances.collection)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		// Where there are several profiles, the server is the judge.
		if user, err := at.find(ctx, instances, name); err != nil {
			return err
		} else if user != nil && rootPool(user) == "" && slices.Equal(user.Profiles, []string{from.Name}) {
			return modules.Fail("devices", "the instance %s has its root disk from this profile; give it one of its own first", name)
		}
	}
	return nil
}
