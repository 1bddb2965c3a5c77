package lxdconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	lxd "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared/api"
)

// Server is one project of a server. It is safe for concurrent use.
type Server struct {
	*link
	Project string
}

// link is what the projects of a server share.
type link struct {
	spec      Spec
	client    *lxd.ProtocolLXD
	transport *http.Transport

	mu   sync.Mutex
	info *api.Server
}

// ErrUnenrolled is the error of a connection that the server will trust once Enrol has been called.
var ErrUnenrolled = errors.New("the server does not trust the connection's certificate yet")

// Connect opens the default project. Over TLS it requires that the server
// trusts the client, since LXD shows strangers empty lists rather than errors.
// To a socket it sends nothing.
func Connect(ctx context.Context, spec Spec) (*Server, error) {
	s, err := open(ctx, spec)
	if err != nil || s.spec.Address == "" {
		return s, err
	}
	info, err := s.Info(ctx)
	switch {
	case err != nil:
	case info.Auth == "trusted":
		return s, nil
	case s.spec.Token != "" || s.spec.Password != "":
		err = ErrUnenrolled
	default:
		err = fmt.Errorf("%s does not trust the certificate %s; give the connection a `token` or a `password`, or add it there with lxd.trust", s.spec.Address, s.spec.Cert)
	}
	s.Close()
	return nil, err
}

// Place is the server's address, or its socket.
func (l *link) Place() string { return cmp.Or(l.spec.Address, l.spec.Socket) }

// Close releases the connections of all the server's projects.
func (l *link) Close() { l.transport.CloseIdleConnections() }

// In gives another project of the server.
func (s *Server) In(project string) *Server { return &Server{link: s.link, Project: project} }

// Client gives LXD's own client, for what Server does not offer. It takes every API extension for granted: ask Info.
func (s *Server) Client(ctx context.Context) lxd.InstanceServer {
	return s.client.WithContext(ctx).UseProject(s.Project)
}

// Info describes the server, which is asked once. Its Config is as of then.
func (s *Server) Info(ctx context.Context) (*api.Server, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.info == nil {
		info := &api.Server{}
		if _, err := s.In("").Get(ctx, "", info); err != nil {
			return nil, err
		}
		s.info = info
	}
	return s.info, nil
}
