package fakelxd

import (
	"maps"

	"github.com/canonical/lxd/shared/api"
)

func snapshotsOf(instanceName string) string { return instances + "/" + instanceName + "/snapshots" }

func (s *Server) addSnapshotRoutes() {
	c := collection{s, snapshotsOf("{parent}"), "InstanceSnapshot"}
	c.addReadRoutes()
	s.route("POST /1.0/"+c.pattern, s.createSnapshot)
	s.route("DELETE /1.0/"+c.pattern+"/{name}", c.existing(s.deleteSnapshot))
}

// snapshots gives those of an instance, by name.
func (s *Server) snapshots(of objectID) map[string]*object {
	all := map[string]*object{}
	for id, snapshot := range s.objects {
		if id.project == of.project && id.collection == snapshotsOf(of.name) {
			all[id.name] = snapshot
		}
	}
	return all
}

func (s *Server) addSnapshots(to objectID, all map[string]*object) {
	for name, snapshot := range all {
		s.add(objectID{to.project, snapshotsOf(to.name), name}, snapshot)
	}
}

func (s *Server) createSnapshot(r *request) (response, error) {
	var post api.InstanceSnapshotsPost
	if err := r.decode(&post); err != nil {
		return response{}, err
	}
	id := s.id(r.project(), instances, r.PathValue("parent"))
	original := s.objects[id]
	if original == nil {
		return response{}, notFound("Instance not found")
	}
	if s.snapshots(id)[post.Name] != nil {
		return s.task(refusal("Failed creating instance snapshot record: This entry already exists"))
	}
	snapshot := &object{settings: original.settings, Architecture: original.Architecture, files: original.files.clone()}
	snapshot.Config = maps.Clone(original.Config)
	s.addSnapshots(id, map[string]*object{post.Name: snapshot})
	return s.task(nil)
}

func (s *Server) deleteSnapshot(_ *request, id objectID) (response, error) {
	delete(s.objects, id)
	return s.task(nil)
}
