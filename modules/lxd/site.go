package lxd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
)

// where is the fields that every kind has.
type where struct {
	Connection string `json:"connection,omitempty"`
	Project    string `json:"project,omitempty"`
}

func (w where) location() where { return w }

// session is what the resources of one call share, so that a listing is read once for them all.
type session struct {
	env         modules.Env
	host        *fileplan.Planner
	servers     parallel.Memo[*lxdconn.Server]
	listings    parallel.Memo[map[string]*object]
	images      parallel.Memo[[]api.Image]
	offers      parallel.Memo[*offer]
	catalogs    parallel.Memo[catalog]
	keyListings parallel.Memo[api.MetadataConfiguration]

	registryListings parallel.Memo[[]api.ImageRegistry]
}

func newSession(env modules.Env) *session { return &session{env: env, host: fileplan.New(env)} }

func (s *session) close() { s.servers.Each((*lxdconn.Server).Close) }

// site is a project of a server, as one resource sees it. In a check it has no session.
type site struct {
	*session
	*modules.Resource
	connection string
	spec       lxdconn.Spec
	// server is the connection's ID.
	server, project string
}

func siteOf(s *session, r *modules.Resource, w where) site {
	return site{session: s, Resource: r, project: cmp.Or(w.Project, api.ProjectDefaultName)}.through(w.Connection)
}

// through gives the project of the same name, by way of another connection.
func (at site) through(connection string) site {
	at.connection = connection
	at.spec, _ = lxdconn.Parse(at.Connections[connection]) // the loader has checked it
	at.server = at.spec.ID()
	return at
}

func (at site) in(project string) site {
	at.project = cmp.Or(project, api.ProjectDefaultName)
	return at
}

// where is the site as a spec names it.
func (at site) where() where {
	if at.project == api.ProjectDefaultName {
		return where{Connection: at.connection}
	}
	return where{Connection: at.connection, Project: at.project}
}

// qualify adds the project and the server to a name, unless they are the default ones.
func (at site) qualify(name string, inProject bool) string {
	if inProject && at.project != api.ProjectDefaultName {
		name += " in " + at.project
	}
	if at.server != "" {
		name += " on " + at.server
	}
	return name
}

func (at site) key(c *class, name string) string { return c.space + at.qualify(name, !c.global) }

// lacks is the failure of a field that names a missing object.
func (at site) lacks(field string, c *class, name string) *modules.Failure {
	return modules.Lacks(field, at.key(c, name), "the "+c.noun+" "+at.qualify(fmt.Sprintf("%q", name), !c.global))
}

// check adds what any resource needs of its site.
func (at site) check(c *modules.Checked) {
	if at.server == "" {
		c.Endpoint = lxdconn.LocalSocket()
	}
	if at.project != api.ProjectDefaultName && c.Object != at.key(projects, at.project) {
		c.Needs = append(c.Needs, at.key(projects, at.project))
	}
	for _, path := range []string{at.spec.Cert, at.spec.Key, at.spec.ServerCert} {
		if path != "" {
			c.Prefers = append(c.Prefers, fileplan.Key(path))
		}
	}
}

// open connects, once for the session. It fails with unenrolled if the server must be made to trust the connection.
func (at site) open(ctx context.Context) (*lxdconn.Server, error) {
	server, err := at.servers.Get(ctx, string(at.Connections[at.connection]), func() (*lxdconn.Server, error) { return lxdconn.Connect(ctx, at.spec) })
	if errors.Is(err, lxdconn.ErrUnenrolled) {
		return nil, unenrolled{at.connection, at.server}
	} else if err != nil {
		return nil, unreachable(err)
	}
	return server.In(at.project), nil
}

// unreachable marks a missing socket or certificate as a prerequisite, which a pending package or command may yet bring.
func unreachable(err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return missingServer{&modules.Failure{Field: "connection", Message: err.Error(), Missing: "lxd-connection:"}}
}

type missingServer struct{ *modules.Failure }

func (m missingServer) Unwrap() []error { return []error{m.Failure, fs.ErrNotExist} }

func (at site) info(ctx context.Context) (*api.Server, error) {
	server, err := at.open(ctx)
	if err != nil {
		return nil, err
	}
	info, err := server.Info(ctx)
	return info, unreachable(err)
}

func (at site) get(ctx context.Context, path string, into any) (etag string, err error) {
	server, err := at.open(ctx)
	if err != nil {
		return "", err
	}
	etag, err = server.Get(ctx, path, into)
	return etag, unreachable(err)
}

// do sends a write that has no ETag, and waits until it is done.
func (at site) do(ctx context.Context, method, path string, body any) error {
	return at.send(ctx, lxdconn.Request{Method: method, Path: path, Body: body})
}

// send waits out, for a while, an instance that LXD has locked for other work. The lock of a transfer that was broken off outlasts its operation.
func (at site) send(ctx context.Context, request lxdconn.Request) error {
	server, err := at.open(ctx)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(250 * time.Millisecond) {
		err := server.Do(ctx, request)
		if err == nil || !strings.HasPrefix(request.Path, instances.collection+"/") || !errors.Is(err, lxdconn.ErrBusy) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w; apply again once `lxc operation list` no longer shows that", err)
		}
	}
}

// spare refuses a removal. One that only --prune asks for leaves the object, with a notice.
func (at site) spare(field, format string, args ...any) (modules.Plan, error) {
	if at.Pruned {
		return modules.Plan{Notice: "it is no longer declared, but stays: " + fmt.Sprintf(format, args...)}, nil
	}
	return modules.Plan{}, modules.Fail(field, format, args...)
}

// require fails unless the server has an API extension.
func (at site) require(ctx context.Context, field, extension string) error {
	info, err := at.info(ctx)
	if err == nil && !lxdconn.Has(info, extension) {
		return modules.Fail(field, "%s needs the API extension %q, which LXD %s lacks; upgrade the server", field, extension, info.Environment.ServerVersion)
	}
	return err
}
