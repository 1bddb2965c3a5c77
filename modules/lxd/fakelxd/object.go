package fakelxd

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
)

const (
	defaultName = "default"

	projects  = "projects"
	pools     = "storage-pools"
	networks  = "networks"
	acls      = "network-acls"
	profiles  = "profiles"
	instances = "instances"
	images    = "images"
)

// objectID says where an object is. The project is empty for one that belongs to the whole server.
type objectID struct {
	project string
	// collection is the path that lists it, below /1.0.
	collection string
	name       string
}

// url is the object's address, as a listing or `used_by` gives it.
func (id objectID) url() string {
	address := "/1.0/" + id.collection + "/" + url.PathEscape(id.name)
	if id.project == "" || id.project == defaultName {
		return address
	}
	return address + "?project=" + id.project
}

type devices = map[string]map[string]string

// settings are the fields that a PUT replaces, and that an ETag covers.
type settings struct {
	Description string            `json:"description"`
	Config      map[string]string `json:"config"`
	Devices     devices           `json:"devices,omitzero"`
	Profiles    []string          `json:"profiles,omitzero"`
	Ephemeral   bool              `json:"ephemeral"`
	content
}

// object is a project, a pool, a network, an ACL, a volume, a profile, an instance or a snapshot.
type object struct {
	settings
	origin
	Name            string            `json:"name"`
	Type            string            `json:"type,omitempty"`
	Driver          string            `json:"driver,omitempty"`
	ContentType     string            `json:"content_type,omitempty"`
	Architecture    string            `json:"architecture,omitempty"`
	Managed         bool              `json:"managed,omitzero"`
	Status          string            `json:"status,omitempty"`
	Location        string            `json:"location,omitempty"`
	Locations       []string          `json:"locations,omitempty"`
	LastUsed        time.Time         `json:"last_used_at"`
	CreatedAt       time.Time         `json:"created_at"`
	UsedBy          []string          `json:"used_by"`
	ExpandedConfig  map[string]string `json:"expanded_config,omitempty"`
	ExpandedDevices devices           `json:"expanded_devices,omitempty"`

	// memberConfig holds the keys that each member of a cluster has for itself.
	memberConfig map[string]map[string]string
	// files are those of an instance or a snapshot.
	files fileSystem
}

// normalize drops empty values, as LXD stores none.
func (s *settings) normalize() {
	if s.Config == nil {
		s.Config = map[string]string{}
	}
	dropEmpty(s.Config)
}

func dropEmpty(config map[string]string) {
	maps.DeleteFunc(config, func(_, value string) bool { return value == "" })
}

func volumesOf(pool string) string { return pools + "/" + pool + "/volumes/custom" }

// featureOf gives the key without which a project shares a collection with the default project.
func featureOf(collection string) string {
	switch {
	case collection == profiles, collection == images, collection == networks:
		return "features." + collection
	case collection == acls, strings.HasPrefix(collection, zones), strings.HasPrefix(collection, networks+"/"):
		return "features.networks"
	case strings.HasPrefix(collection, pools+"/"):
		return "features.storage.volumes"
	}
	return ""
}

// id finds the place of an object, as a project sees it.
func (s *Server) id(projectName, collection, name string) objectID {
	if collection == projects || collection == pools || collection == groups || collection == registries {
		return objectID{"", collection, name}
	}
	own := s.objects[objectID{"", projects, projectName}]
	feature := featureOf(collection)
	if own != nil && feature != "" && !shared.IsTrue(own.Config[feature]) {
		return objectID{defaultName, collection, name}
	}
	return objectID{projectName, collection, name}
}

// sortedIDs lists the keys of a map in a fixed order.
func sortedIDs[T any](all map[objectID]T) []objectID {
	return slices.SortedFunc(maps.Keys(all), func(a, b objectID) int { return cmp.Compare(a.url(), b.url()) })
}

// sameCollection reports whether two objects are listed together.
func (id objectID) sameCollection(other objectID) bool {
	return id.project == other.project && id.collection == other.collection
}

func (s *Server) addDefaults() {
	s.add(objectID{"", projects, defaultName}, &object{settings: settings{
		Description: "Default LXD project",
		Config:      map[string]string{"features.networks": "true"},
	}})
	s.objects[objectID{defaultName, networks, "lo"}] = &object{Name: "lo", Type: "loopback"}
}

// add stores a new object, with what LXD fills in.
func (s *Server) add(id objectID, o *object) {
	o.Name = id.name
	if o.CreatedAt.IsZero() {
		o.CreatedAt = time.Now()
	}
	o.normalize()
	s.objects[id] = o
	switch id.collection {
	case projects:
		for _, collection := range []string{images, profiles, volumesOf("")} {
			feature := featureOf(collection)
			o.Config[feature] = cmp.Or(o.Config[feature], "true")
		}
		if shared.IsTrue(o.Config[featureOf(profiles)]) {
			profile := &object{settings: settings{Description: "Default LXD profile for project " + id.name}}
			s.add(objectID{id.name, profiles, defaultName}, profile)
		}
	case pools:
		o.Status = api.StoragePoolStatusCreated
		if !s.isCluster() {
			o.Config["source"] = cmp.Or(o.Config["source"], "/var/lib/lxd/storage-pools/"+id.name)
		}
	case networks:
		o.Status = api.NetworkStatusCreated
		o.Type = cmp.Or(o.Type, "bridge")
		o.Managed = true
	}
}

// show gives an object as a GET does, with the fields that are worked out from other objects.
func (s *Server) show(id objectID) object {
	shown := *s.objects[id]
	shown.UsedBy = s.usersOf(id)
	if id.collection == instances {
		shown.ExpandedConfig, shown.ExpandedDevices = s.expand(id)
	}
	return shown
}

// expand gives an object's keys and devices on top of those of its profiles.
func (s *Server) expand(id objectID) (map[string]string, devices) {
	o := s.objects[id]
	config := map[string]string{}
	all := devices{}
	for _, name := range o.Profiles {
		profile := s.objects[s.id(id.project, profiles, name)]
		maps.Copy(config, profile.Config)
		maps.Copy(all, profile.Devices)
	}
	maps.Copy(config, o.Config)
	maps.Copy(all, o.Devices)
	return config, all
}

func (s *Server) usersOf(used objectID) []string {
	var users []string
	for _, id := range sortedIDs(s.objects) {
		if slices.Contains(s.usedBy(id), used) {
			users = append(users, id.url())
		}
	}
	return users
}

// usedBy lists what an object uses.
func (s *Server) usedBy(id objectID) []objectID {
	used := append(s.namedBy(id), objectID{"", projects, id.project})
	switch {
	case strings.HasPrefix(id.collection, instances+"/"):
		return nil // a snapshot is a part of its instance
	case strings.HasPrefix(id.collection, pools+"/"):
		pool := strings.Split(id.collection, "/")[1]
		return append(used, objectID{"", pools, pool})
	case id.collection == networks && !s.objects[id].Managed:
		return nil
	}
	for _, name := range s.objects[id].Profiles {
		used = append(used, s.id(id.project, profiles, name))
	}
	_, all := s.expand(id)
	for _, device := range all {
		used = append(used,
			s.id(id.project, networks, device["network"]),
			s.id(id.project, pools, device["pool"]),
			s.id(id.project, volumesOf(device["pool"]), device["source"]))
	}
	return used
}
