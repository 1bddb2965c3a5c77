package fakelxd

import (
	"cmp"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
)

const (
	running = "Running"
	stopped = "Stopped"
	frozen  = "Frozen"

	// idMap gives a container the ids from 0 to 65535.
	idMap = `[{"Isuid":true,"Isgid":true,"Hostid":100000,"Nsid":0,"Maprange":65536}]`
)

func (s *Server) addInstanceRoutes() {
	c := collection{s, instances, "Instance"}
	s.route("GET /1.0/instances", s.listInstances)
	s.route("GET /1.0/instances/{name}", c.existing(c.get))
	s.route("POST /1.0/instances", s.createInstance)
	s.route("PUT /1.0/instances/{name}", c.existing(s.updateInstance))
	s.route("POST /1.0/instances/{name}", c.existing(s.moveInstance))
	s.route("DELETE /1.0/instances/{name}", c.existing(s.deleteInstance))
	s.route("GET /1.0/instances/{name}/state", c.existing(s.getState))
	s.route("PUT /1.0/instances/{name}/state", c.existing(s.putState))
	s.route("POST /1.0/instances/{name}/exec", c.existing(s.exec))
	s.routes.HandleFunc("GET /1.0/instances/{name}/sftp", s.serveSFTP)
}

// listInstances lists those of one project or of all. With recursion=2 each has its state.
func (s *Server) listInstances(r *request) (response, error) {
	type entry struct {
		object
		Project string             `json:"project"`
		State   *api.InstanceState `json:"state,omitzero"`
	}
	query := r.URL.Query()
	if !query.Has("recursion") {
		return collection{s, instances, "Instance"}.list(r)
	}
	inAll := shared.IsTrue(query.Get("all-projects"))
	if inAll && query.Has("project") {
		return response{}, badRequest("Cannot specify a project when requesting all projects")
	}
	var entries []entry
	for _, id := range sortedIDs(s.objects) {
		inProject := inAll || id.project == r.project()
		if id.collection != instances || !inProject {
			continue
		}
		listed := entry{object: s.show(id), Project: id.project}
		if query.Get("recursion") == "2" {
			listed.State = s.stateOf(id)
		}
		entries = append(entries, listed)
	}
	return response{body: entries}, nil
}

func (s *Server) createInstance(r *request) (response, error) {
	var post struct {
		object
		Source api.InstanceSource `json:"source"`
	}
	if err := r.decode(&post); err != nil {
		return response{}, err
	}
	id := s.id(r.project(), instances, post.Name)
	if s.objects[id] != nil {
		return s.task(refusal("Failed creating instance record: This entry already exists"))
	}
	o := &post.object
	o.normalize()
	o.Type = cmp.Or(o.Type, "container")
	o.Architecture = cmp.Or(o.Architecture, architecture())
	o.Status = stopped
	o.Location = s.location(r.target())
	o.files = emptyFileSystem()
	if o.Profiles == nil {
		o.Profiles = []string{defaultName}
	}
	if err := s.requireProfiles(id, o.Profiles); err != nil {
		return response{}, err
	}
	if err := s.fillFromSource(id, o, post.Source); err != nil {
		return response{}, err
	}
	s.add(id, o)
	if post.Source.Type == api.SourceTypeMigration {
		return s.receive(id, func() { s.forgetInstance(id) })
	}
	return s.task(nil)
}

func (s *Server) requireProfiles(id objectID, names []string) error {
	for _, name := range names {
		if s.objects[s.id(id.project, profiles, name)] == nil {
			return notFound("Profile not found")
		}
	}
	return nil
}

// fillFromSource gives a new instance the files and the keys of its image, or of the original that it copies.
func (s *Server) fillFromSource(id objectID, o *object, source api.InstanceSource) error {
	switch source.Type {
	case api.SourceTypeImage:
		alias := s.aliases[s.id(id.project, images, source.Alias)]
		stored := s.images[s.id(id.project, images, cmp.Or(source.Fingerprint, alias.Target))]
		if source.Protocol == "oci" { //nolint:staticcheck // Incus still has the field
			stored, _ = s.pullApplication("oci", source.Alias) // it is nil after an error
		}
		if stored == nil {
			return notFound("Image not found")
		}
		o.Config = overlay(stored.keys, o.Config)
		o.files = stored.files.clone()
		o.Config["volatile.base_image"] = stored.Fingerprint
		for key, value := range stored.Properties {
			o.Config["image."+key] = value
		}
	case api.SourceTypeCopy:
		original := s.findOriginal(cmp.Or(source.Project, id.project), source.Source)
		if original == nil {
			return notFound("Instance not found")
		}
		o.files = original.files.clone()
		o.Config = overlay(original.Config, o.Config)
		o.Devices = overlay(original.Devices, o.Devices)
	}
	return nil
}

// overlay gives a new map with the entries of both. Those of the second win.
func overlay[T any](below, above map[string]T) map[string]T {
	both := map[string]T{}
	maps.Copy(both, below)
	maps.Copy(both, above)
	return both
}

func (s *Server) updateInstance(r *request, id objectID) (response, error) {
	o := s.objects[id]
	var want struct {
		settings
		Restore string `json:"restore"`
	}
	if err := r.decodeIfMatch(etagOf(o.settings), &want); err != nil {
		return response{}, err
	}
	if want.Restore != "" {
		return s.restore(id, want.Restore)
	}
	if err := s.requireProfiles(id, want.Profiles); err != nil {
		return response{}, err
	}
	want.normalize()
	o.settings = want.settings
	return s.task(nil)
}

// moveInstance renames an instance, moves it to another member, or begins to send it to another server.
func (s *Server) moveInstance(r *request, id objectID) (response, error) {
	var post api.InstancePost
	if err := r.decode(&post); err != nil {
		return response{}, err
	}
	o := s.objects[id]
	renamed := objectID{id.project, instances, post.Name}
	switch {
	case post.Migration && !post.Live && post.Pool == "" && r.target() == "":
		return s.send(id, !post.InstanceOnly)
	case o.Status != stopped:
		return s.task(refusal("Moving or renaming of running instance not allowed"))
	case r.target() != "":
		o.Location = r.target()
		return s.task(nil)
	case post.Pool != "":
		return s.moveToPool(id, post.Pool)
	case s.objects[renamed] != nil:
		return response{}, api.StatusErrorf(http.StatusConflict, "Name %q already in use", post.Name)
	}
	s.addSnapshots(renamed, s.snapshots(id))
	s.forgetInstance(id)
	s.add(renamed, o)
	return s.task(nil)
}

func (s *Server) deleteInstance(_ *request, id objectID) (response, error) {
	if s.objects[id].Status != stopped {
		return response{}, badRequest("Instance is running")
	}
	config, _ := s.expand(id)
	if shared.IsTrue(config["security.protection.delete"]) {
		return s.task(refusal("Container is protected"))
	}
	s.forgetInstance(id)
	return s.task(nil)
}

func (s *Server) forgetInstance(id objectID) {
	for name := range s.snapshots(id) {
		delete(s.objects, objectID{id.project, snapshotsOf(id.name), name})
	}
	delete(s.objects, id)
}

func (s *Server) getState(_ *request, id objectID) (response, error) {
	return response{body: s.stateOf(id)}, nil
}

// stateOf gives each nic of a running instance an address.
func (s *Server) stateOf(id objectID) *api.InstanceState {
	state := &api.InstanceState{Status: s.objects[id].Status, Network: map[string]api.InstanceStateNetwork{}}
	_, all := s.expand(id)
	for name, device := range all {
		if device["type"] == "nic" && state.Status == running {
			state.Network[name] = api.InstanceStateNetwork{
				HostName:  "veth" + name,
				Addresses: []api.InstanceStateNetworkAddress{{Family: "inet", Scope: "global", Address: "192.0.2.10"}},
			}
		}
	}
	return state
}

func (s *Server) putState(r *request, id objectID) (response, error) {
	var put api.InstanceStatePut
	if err := r.decode(&put); err != nil {
		return response{}, err
	}
	o := s.objects[id]
	starts := put.Action == "start" && o.Status == stopped
	restarts := put.Action == "restart" && o.Status == running
	switch {
	case starts || restarts:
		o.Status = running
		o.LastUsed = time.Now()
		o.Config["volatile.idmap.current"] = idMap
	case put.Action == "freeze" && o.Status == running:
		o.Status = frozen
	case put.Action == "unfreeze" && o.Status == frozen:
		o.Status = running
	case put.Action == "stop" && o.Status != stopped:
		o.Status = stopped
		if o.Ephemeral {
			s.forgetInstance(id)
		}
	default:
		return s.task(refusal("The instance is already " + strings.ToLower(o.Status)))
	}
	return s.task(nil)
}
