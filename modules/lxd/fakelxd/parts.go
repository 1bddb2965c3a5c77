package fakelxd

import (
	"cmp"
	"crypto/rand"
	"encoding/json/v2"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
)

// This file serves the objects that came with API extensions.

const (
	zones      = "network-zones"
	groups     = "cluster/groups"
	registries = "image-registries"

	bucketsPattern = pools + "/{parent}/buckets"
	keysPattern    = bucketsPattern + "/{part}/keys"
	peersPattern   = networks + "/{parent}/peers"
)

// partExtensions are those of LXD 5.0.2 for these objects.
var partExtensions = []string{
	"network_dns", "network_dns_records", "network_forward", "network_peer", "network_type_ovn", "network_type_physical", "clustering_groups",
}

// content is the settings that only some of these objects have.
type content struct {
	Ingress   []api.NetworkACLRule             `json:"ingress,omitzero"`
	Egress    []api.NetworkACLRule             `json:"egress,omitzero"`
	Ports     []port                           `json:"ports,omitzero"`
	Backends  []api.NetworkLoadBalancerBackend `json:"backends,omitzero"`
	Entries   []api.NetworkZoneRecordEntry     `json:"entries,omitzero"`
	Members   []string                         `json:"members,omitzero"`
	Role      string                           `json:"role,omitempty"`
	AccessKey string                           `json:"access-key,omitempty"`
	SecretKey string                           `json:"secret-key,omitempty"`
}

// port is one of a forward or of a load balancer.
type port struct {
	api.NetworkForwardPort
	TargetBackend []string `json:"target_backend,omitempty"`
}

// origin is what these objects are given only at their creation.
type origin struct {
	ListenAddress string `json:"listen_address,omitempty"`
	TargetProject string `json:"target_project,omitempty"`
	TargetNetwork string `json:"target_network,omitempty"`
	Protocol      string `json:"protocol,omitempty"`
	Builtin       bool   `json:"builtin,omitzero"`
}

// parts serves a collection of such objects.
type parts struct{ collection }

func (s *Server) addPartRoutes() {
	for pattern, noun := range map[string]string{
		acls:                                  "Network ACL",
		zones:                                 "Network zone",
		zones + "/{parent}/records":           "Network zone record",
		networks + "/{parent}/forwards":       "Network forward",
		networks + "/{parent}/load-balancers": "Network load balancer",
		peersPattern:                          "Network peer",
		bucketsPattern:                        "Storage bucket",
		keysPattern:                           "Storage bucket key",
		groups:                                "Cluster group",
		registries:                            "Image registry",
	} {
		p := parts{collection{s, pattern, noun}}
		p.addReadRoutes()
		s.route("POST /1.0/"+pattern, p.create)
		s.route("POST /1.0/"+pattern+"/{name}", p.existing(p.rename))
		s.route("PUT /1.0/"+pattern+"/{name}", p.existing(p.update))
		s.route("DELETE /1.0/"+pattern+"/{name}", p.existing(p.remove))
	}
	volumes := collection{s, volumesOf("{parent}"), "Storage volume"}
	s.route("GET /1.0/"+volumes.pattern+"/{name}/snapshots", volumes.existing(s.listVolumeSnapshots))
	s.route("POST /1.0/"+volumes.pattern+"/{name}/snapshots", volumes.existing(s.snapshotVolume))
	s.route("POST /1.0/"+volumes.pattern+"/{name}/snapshots/{snapshot}", volumes.existing(s.moveVolumeSnapshot))
	s.route("DELETE /1.0/"+volumes.pattern+"/{name}/snapshots/{snapshot}", volumes.existing(s.moveVolumeSnapshot))

	s.add(objectID{"", groups, defaultName}, &object{settings: settings{content: content{Members: s.options.Members}}})
	builtIn := &object{origin: origin{Protocol: api.ImageRegistryProtocolSimpleStreams, Builtin: true}}
	builtIn.Config = map[string]string{"url": "https://images.lxd.canonical.com"}
	s.add(objectID{"", registries, "images"}, builtIn)
}

func (p parts) create(r *request) (response, error) {
	o := &object{}
	if err := r.decode(o); err != nil {
		return response{}, err
	}
	if o.ListenAddress != "" {
		o.ListenAddress = net.ParseIP(o.ListenAddress).String()
	}
	id := p.idOf(r, cmp.Or(o.ListenAddress, o.Name))
	if p.objects[id] != nil {
		return response{}, refusal(p.noun + " already exists")
	}
	if err := p.accept(id, &o.settings); err != nil {
		return response{}, err
	}
	p.add(id, o)
	switch p.pattern {
	case registries:
		o.Protocol = api.ImageRegistryProtocolSimpleStreams
		if o.Config["cluster"] != "" {
			o.Protocol = api.ImageRegistryProtocolLXD
		}
	case bucketsPattern:
		admin := content{Role: "admin", AccessKey: rand.Text(), SecretKey: rand.Text()}
		keys := objectID{id.project, id.collection + "/" + id.name + "/keys", "admin"}
		p.add(keys, &object{settings: settings{Description: "Admin user", content: admin}})
	case keysPattern:
		o.AccessKey = cmp.Or(o.AccessKey, rand.Text())
		o.SecretKey = cmp.Or(o.SecretKey, rand.Text())
	case peersPattern:
		o.Status = api.NetworkStatusPending
		other := p.otherSide(id)
		if other != nil {
			o.Status = api.NetworkStatusCreated
			other.Status = api.NetworkStatusCreated
		}
	}
	return response{}, nil
}

// accept respells new settings as LXD does, and refuses those that name a missing ACL or leave a member in no group.
func (p parts) accept(id objectID, want *settings) error {
	for _, rules := range [][]api.NetworkACLRule{want.Ingress, want.Egress} {
		for i := range rules {
			rules[i].Normalise()
		}
	}
	for i := range want.Ports {
		want.Ports[i].Normalise()
	}
	for i := range want.Backends {
		want.Backends[i].Normalise()
	}
	for _, name := range want.namedACLs() {
		if p.objects[objectID{id.project, acls, name}] == nil {
			return badRequest("Invalid subject %q", name)
		}
	}
	if p.pattern != groups || p.objects[id] == nil {
		return nil
	}
	for _, member := range p.objects[id].Members {
		if !slices.Contains(want.Members, member) && len(p.groupsOf(member)) == 1 {
			return badRequest("Cannot remove %q from group as member needs to belong to at least one group", member)
		}
	}
	return nil
}

func (p parts) update(r *request, id objectID) (response, error) {
	var want settings
	if err := r.decode(&want); err != nil {
		return response{}, err
	}
	if err := p.accept(id, &want); err != nil {
		return response{}, err
	}
	r.body = modules.JSON(want)
	return p.collection.update(r, id)
}

func (p parts) rename(r *request, id objectID) (response, error) {
	var post object
	if err := r.decode(&post); err != nil {
		return response{}, err
	}
	if p.usersOf(id) != nil {
		return response{}, badRequest("Cannot rename what is in use")
	}
	p.add(p.idOf(r, post.Name), p.objects[id])
	delete(p.objects, id)
	return response{}, nil
}

func (p parts) remove(r *request, id objectID) (response, error) {
	if len(p.objects[id].Members) > 0 {
		return response{}, badRequest("Only empty cluster groups can be removed")
	}
	other := p.otherSide(id)
	if other != nil {
		other.Status = api.NetworkStatusErrored
		other.origin = origin{}
	}
	return p.collection.remove(r, id)
}

// removeParts removes what goes with an object.
func (s *Server) removeParts(of objectID) {
	maps.DeleteFunc(s.objects, func(id objectID, _ *object) bool {
		isBelow := strings.HasPrefix(id.collection, of.collection+"/"+of.name+"/")
		isSnapshot := id.collection == of.collection && strings.HasPrefix(id.name, of.name+"/")
		return id.project == of.project && (isBelow || isSnapshot)
	})
}

// otherSide gives the peer that answers one, if the object is a peer and one does.
func (s *Server) otherSide(id objectID) *object {
	peer := s.objects[id]
	if peer.TargetNetwork == "" {
		return nil
	}
	network := strings.Split(id.collection, "/")[1]
	for otherID, other := range s.objects {
		if otherID.collection == networks+"/"+peer.TargetNetwork+"/peers" && other.TargetNetwork == network {
			return other
		}
	}
	return nil
}

// namedACLs lists the ACLs that rules name.
func (c content) namedACLs() []string {
	var names []string
	for _, rule := range slices.Concat(c.Ingress, c.Egress) {
		names = slices.Concat(names, commaList(rule.Source), commaList(rule.Destination))
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.ContainsAny(name, "@.:") })
}

func commaList(text string) []string { return shared.SplitNTrimSpace(text, ",", -1, true) }

// namedBy lists the ACLs, zones and peered networks that an object uses.
func (s *Server) namedBy(id objectID) []objectID {
	o := s.objects[id]
	names := slices.Concat(o.namedACLs(), commaList(o.Config["security.acls"]))
	for _, device := range o.Devices {
		names = append(names, commaList(device["security.acls"])...)
	}
	var used []objectID
	for _, name := range names {
		used = append(used, s.id(id.project, acls, name))
	}
	for _, name := range commaList(o.Config["dns.zone.forward"]) {
		used = append(used, s.id(id.project, zones, name))
	}
	for peerID, peer := range s.objects {
		if peerID.collection == id.collection+"/"+id.name+"/peers" && peer.Status == api.NetworkStatusCreated {
			used = append(used, s.id(peer.TargetProject, networks, peer.TargetNetwork))
		}
	}
	return slices.DeleteFunc(used, func(other objectID) bool { return other == id })
}

// groupsOf lists the groups that a member of the cluster is in.
func (s *Server) groupsOf(member string) []string {
	var names []string
	for _, id := range sortedIDs(s.objects) {
		if slices.Contains(s.objects[id].Members, member) {
			names = append(names, id.name)
		}
	}
	return names
}

func (s *Server) listVolumeSnapshots(_ *request, volume objectID) (response, error) {
	var all []object
	for _, id := range sortedIDs(s.objects) {
		if id.sameCollection(volume) && strings.HasPrefix(id.name, volume.name+"/") {
			all = append(all, s.show(id))
		}
	}
	return response{body: all}, nil
}

// snapshotVolume adds a snapshot, which is listed among the volumes as VOLUME/NAME.
func (s *Server) snapshotVolume(r *request, volume objectID) (response, error) {
	var post api.StorageVolumeSnapshotsPost
	if err := r.decode(&post); err != nil {
		return response{}, err
	}
	id := objectID{volume.project, volume.collection, volume.name + "/" + post.Name}
	if s.objects[id] != nil {
		return response{}, refusal("Snapshot already in use")
	}
	s.add(id, &object{Type: "custom", Location: s.objects[volume].Location})
	return s.task(nil)
}

// moveVolumeSnapshot renames a snapshot, or deletes it if the request has no new name.
func (s *Server) moveVolumeSnapshot(r *request, volume objectID) (response, error) {
	id := objectID{volume.project, volume.collection, volume.name + "/" + r.PathValue("snapshot")}
	snapshot := s.objects[id]
	if snapshot == nil {
		return response{}, notFound("Storage volume not found")
	}
	delete(s.objects, id)
	var post api.StorageVolumeSnapshotPost
	if json.Unmarshal(r.body, &post) == nil && post.Name != "" {
		s.add(objectID{volume.project, volume.collection, volume.name + "/" + post.Name}, snapshot)
	}
	return s.task(nil)
}
