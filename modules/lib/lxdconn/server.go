package lxdconn

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	lxdclient "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared/api"
)

// Server is one project of a server. It is safe for concurrent use.
type Server struct {
	*connection
	Project string
}

// connection is what the projects of a server share.
type connection struct {
	spec      Spec
	client    *lxdclient.ProtocolLXD
	transport *http.Transport

	// asking is held while the server is asked for its info.
	asking sync.Mutex
	info   atomic.Pointer[api.Server]
}

// Connect opens the default project. Over TLS it requires that the server trusts the client, since LXD shows
// strangers empty lists rather than errors. To a socket it sends nothing.
func Connect(ctx context.Context, spec Spec) (*Server, error) {
	s, err := open(ctx, spec)
	if err != nil || s.spec.Address == "" {
		return s, err
	}
	if err := s.requireTrust(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) requireTrust(ctx context.Context) error {
	info, err := s.Info(ctx)
	if err != nil || isTrusted(info) {
		return err
	}
	if s.spec.Password != "" && s.Product() == Incus {
		return s.takesNoPassword()
	}
	if s.spec.Token != "" || s.spec.Password != "" {
		return ErrUnenrolled
	}
	return fmt.Errorf("%s does not trust the certificate %s; give the connection a `token`, or add it there with lxd.trust",
		s.spec.Address, s.spec.Cert)
}

// Place is the server's address, or its socket.
func (c *connection) Place() string { return cmp.Or(c.spec.Address, c.spec.Socket) }

// Close releases the connections of all the server's projects.
func (c *connection) Close() { c.transport.CloseIdleConnections() }

// In gives another project of the server.
func (s *Server) In(project string) *Server {
	return &Server{connection: s.connection, Project: project}
}

// Info describes the server, which is asked once. Its Config is as of then.
func (s *Server) Info(ctx context.Context) (*api.Server, error) {
	s.asking.Lock()
	defer s.asking.Unlock()
	if s.info.Load() == nil {
		info := &api.Server{}
		if _, err := s.In("").Get(ctx, "", info); err != nil {
			return nil, err
		}
		s.info.Store(info)
	}
	return s.info.Load(), nil
}

// Product is what the server is, or seems to be if it has not been asked yet. It sends nothing.
func (c *connection) Product() *Product {
	info := c.info.Load()
	if info == nil {
		return c.spec.LikelyProduct()
	}
	return ProductOf(info)
}

// Has reports whether a server has an API extension.
func Has(info *api.Server, extension string) bool {
	return slices.Contains(info.APIExtensions, extension)
}
