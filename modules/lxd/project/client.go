// Package project is the API of one project of a LXD server, as the kinds use it. It finds objects through the changes
// that are still pending, compares and validates their settings, and writes them with their ETags.
//
// What one server knows and another does not, such as keys and API extensions, belongs here and not in a kind.
package project

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

// Location is the fields with which every spec says where its object is.
type Location struct {
	Connection string `json:"connection,omitempty"`
	Project    string `json:"project,omitempty"`
}

func (l Location) location() Location { return l }

// Session is what the resources of one call share, so that each connection is made once and each listing read once.
type Session struct {
	env  modules.Env
	host *fileplan.Planner

	servers      parallel.Memo[*lxdconn.Server]
	listings     parallel.Memo[map[string]*Object]
	images       parallel.Memo[[]api.Image]
	publicImages parallel.Memo[*api.Image]
	registries   parallel.Memo[[]api.ImageRegistry]
	catalogs     parallel.Memo[Catalog]
	metadata     parallel.Memo[*api.MetadataConfiguration]
	oci          registry.Pool
}

// NewSession begins a session, which the caller closes.
func NewSession(env modules.Env) *Session {
	return &Session{env: env, host: fileplan.New(env)}
}

// Close releases the session's connections.
func (s *Session) Close() { s.servers.Each((*lxdconn.Server).Close) }

// Client gives the client of a resource. It connects when it is first used.
func (s *Session) Client(resource *modules.Resource, location Location) Client {
	client := Client{Resource: resource, session: s}
	return client.Via(location.Connection).In(location.Project)
}

// Client is one project of one server, as one resource sees it. It is a small value, and its copies share a Session.
// The client that a check gets has no session: it can make keys, but no requests.
type Client struct {
	Resource *modules.Resource
	// Connection is the connection's name, which is empty for the default one.
	Connection string
	// Server names the server, the same through any connection to it. It is empty for the local socket.
	Server  string
	Project string

	spec    lxdconn.Spec
	session *Session
}

// Via gives the project of the same name, through another connection.
func (c Client) Via(connection string) Client {
	c.Connection = connection
	c.spec, _ = lxdconn.Parse(c.Resource.Connections[connection]) // the loader has checked it
	c.Server = c.spec.ID()
	return c
}

// In gives another project of the server. An empty name is the default project.
func (c Client) In(name string) Client {
	c.Project = cmp.Or(name, api.ProjectDefaultName)
	return c
}

// Beside gives the project at a location, which is as this one in what it leaves out.
func (c Client) Beside(location Location) Client {
	return c.Via(cmp.Or(location.Connection, c.Connection)).In(cmp.Or(location.Project, c.Project))
}

// InDefault gives the default project, through which the objects of the whole server are reached.
func (c Client) InDefault() Client { return c.In(api.ProjectDefaultName) }

// IsDefault reports whether this is the default project.
func (c Client) IsDefault() bool { return c.Project == api.ProjectDefaultName }

// IsLocal reports whether the server is this host's own.
func (c Client) IsLocal() bool { return c.Server == "" }

// isOnThisHost reports whether the server is reached by a socket, and so sees this host's files.
func (c Client) isOnThisHost() bool { return c.IsLocal() || filepath.IsAbs(c.Server) }

// Location is the project as a spec names it.
func (c Client) Location() Location {
	if c.IsDefault() {
		return Location{Connection: c.Connection}
	}
	return Location{Connection: c.Connection, Project: c.Project}
}

// Env is what the call knows about the run.
func (c Client) Env() modules.Env { return c.session.env }

// Registries reaches OCI registries.
func (c Client) Registries() *registry.Pool { return &c.session.oci }

// Host reads this host's files, through what is pending.
func (c Client) Host() *fileplan.Planner { return c.session.host }

// Pending gives what earlier resources are still to do to the object with a key, and whether they touch it.
func (c Client) Pending(key string) (effect modules.Effect, touched bool) {
	return c.session.env.Pending.Get(key)
}

// WillChange reports whether pending work touches the object with a key.
func (c Client) WillChange(key string) bool {
	_, touched := c.Pending(key)
	return touched
}

// WillRemove reports whether pending work removes the object with a key.
func (c Client) WillRemove(key string) bool {
	effect, _ := c.Pending(key)
	return effect.Gone
}

// RefuseRemoval fails the plan of a removal. If only --prune asked for that, the object stays with a notice instead.
func (c Client) RefuseRemoval(field, format string, args ...any) (modules.Plan, error) {
	if c.Resource.Pruned {
		return modules.Plan{Notice: "it is no longer declared, but stays: " + fmt.Sprintf(format, args...)}, nil
	}
	return modules.Plan{}, modules.Fail(field, format, args...)
}
