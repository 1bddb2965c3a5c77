package fakelxd

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// collection serves the objects below one path.
type collection struct {
	*Server
	// pattern is that path, in which {parent} stands for the name of a pool or an instance.
	pattern string
	noun    string
}

func (s *Server) addObjectRoutes() {
	for pattern, noun := range map[string]string{
		projects:              "Project",
		pools:                 "Storage pool",
		networks:              "Network",
		profiles:              "Profile",
		volumesOf("{parent}"): "Storage volume",
	} {
		c := collection{s, pattern, noun}
		c.addReadRoutes()
		s.route("POST /1.0/"+pattern, c.create)
		s.route("PUT /1.0/"+pattern+"/{name}", c.existing(c.update))
		s.route("DELETE /1.0/"+pattern+"/{name}", c.existing(c.remove))
	}
}

func (c collection) addReadRoutes() {
	c.route("GET /1.0/"+c.pattern, c.list)
	c.route("GET /1.0/"+c.pattern+"/{name}", c.existing(c.get))
}

func (c collection) idOf(r *request, name string) objectID {
	parents := strings.NewReplacer("{parent}", r.PathValue("parent"), "{part}", r.PathValue("part"))
	return c.id(r.project(), parents.Replace(c.pattern), name)
}

// existing makes a handler for the object that a request's path names, which must exist.
func (c collection) existing(handle func(*request, objectID) (response, error)) handler {
	return func(r *request) (response, error) {
		id := c.idOf(r, r.PathValue("name"))
		if c.objects[id] == nil {
			return response{}, notFound(c.noun + " not found")
		}
		return handle(r, id)
	}
}

func (c collection) list(r *request) (response, error) {
	wanted := c.idOf(r, "")
	var whole []object
	var addresses []string
	for _, id := range sortedIDs(c.objects) {
		if id.sameCollection(wanted) {
			whole = append(whole, c.show(id))
			addresses = append(addresses, id.url())
		}
	}
	if r.URL.Query().Has("recursion") {
		return response{body: whole}, nil
	}
	return response{body: addresses}, nil
}

func (c collection) get(r *request, id objectID) (response, error) {
	shown := c.show(id)
	if own, ok := shown.memberConfig[r.target()]; ok {
		shown.Config = maps.Clone(shown.Config)
		maps.Copy(shown.Config, own)
	}
	return response{body: shown, etag: etagOf(c.objects[id].settings)}, nil
}

func (c collection) create(r *request) (response, error) {
	o := &object{}
	if err := r.decode(o); err != nil {
		return response{}, err
	}
	id := c.idOf(r, o.Name)
	if c.isCluster() && (c.pattern == pools || c.pattern == networks) {
		return response{}, c.createInCluster(id, o, r.target())
	}
	if r.PathValue("parent") != "" {
		o.Type = "custom"
		o.ContentType = cmp.Or(o.ContentType, "filesystem")
		o.Location = c.location(r.target())
		answer, copies, err := c.copyVolume(r, id, o)
		if copies || err != nil {
			return answer, err
		}
	}
	if c.objects[id] != nil {
		return response{}, refusal(c.noun + " already exists")
	}
	c.add(id, o)
	return response{}, nil
}

func (c collection) update(r *request, id objectID) (response, error) {
	o := c.objects[id]
	var want settings
	if err := r.decodeIfMatch(etagOf(o.settings), &want); err != nil {
		return response{}, err
	}
	want.normalize()
	if _, ok := o.memberConfig[r.target()]; ok {
		o.memberConfig[r.target()] = want.Config
	} else {
		o.settings = want
	}
	return response{}, nil
}

func (c collection) remove(_ *request, id objectID) (response, error) {
	users := c.usersOf(id)
	if id.collection == projects { // it takes its default profile with it
		profile := objectID{id.name, profiles, defaultName}
		if slices.Equal(users, []string{profile.url()}) {
			delete(c.objects, profile)
			users = nil
		}
	}
	if users != nil {
		return response{}, badRequest("The %s is currently in use", strings.ToLower(c.noun))
	}
	delete(c.objects, id)
	c.removeParts(id)
	return response{}, nil
}
