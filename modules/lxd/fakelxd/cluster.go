package fakelxd

import (
	"cmp"
	"slices"

	"github.com/canonical/lxd/shared/api"
)

func (s *Server) isCluster() bool { return s.options.Members != nil }

// location gives the member that a new object is put on, as LXD shows it.
func (s *Server) location(target string) string {
	if !s.isCluster() {
		return "none"
	}
	return cmp.Or(target, s.options.Members[0])
}

func (s *Server) listMembers(*request) (response, error) {
	var members []api.ClusterMember
	for _, name := range s.options.Members {
		members = append(members, api.ClusterMember{ServerName: name, Groups: s.groupsOf(name)})
	}
	return response{body: members}, nil
}

// createInCluster takes one step in the creation of a pool or a network. Each member must be told first, and the
// object stays pending until a request that names no member.
func (s *Server) createInCluster(id objectID, o *object, member string) error {
	pending := s.objects[id]
	if o.Type == "ovn" { // no member holds anything of it
		s.add(id, o)
		return nil
	}
	if member == "" {
		if pending == nil || len(pending.Locations) < len(s.options.Members) {
			return badRequest("Not defined on all members")
		}
		o.Locations = pending.Locations
		o.memberConfig = pending.memberConfig
		s.add(id, o)
		return nil
	}
	if pending == nil {
		pending = &object{Driver: o.Driver, Type: o.Type, memberConfig: map[string]map[string]string{}}
		s.add(id, pending)
		pending.Status = api.NetworkStatusPending
	}
	if slices.Contains(pending.Locations, member) {
		return badRequest("Already defined on the member %q", member)
	}
	pending.Locations = append(pending.Locations, member)
	pending.memberConfig[member] = o.Config
	return nil
}
