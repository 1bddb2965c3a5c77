package fleet

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/engine/secrets"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/schema"
)

// Server is the LXD or Incus server that an address names.
type Server struct {
	// Connection is one of the state's, or else a remote of a client. It is empty for the default one.
	Connection string
	// OnlyIncus is set by incus://, which never means an LXD. lxd:// means either.
	OnlyIncus bool
}

func hasServerScheme(given string) bool {
	return strings.HasPrefix(given, "lxd://") || strings.HasPrefix(given, "incus://")
}

// prefix is the connection as it stands before an instance's name.
func (s Server) prefix() string {
	if s.Connection == "" {
		return ""
	}
	return s.Connection + ":"
}

// url is the start of the address of each of its instances.
func (s Server) url() string {
	if s.OnlyIncus {
		return "incus://" + s.prefix()
	}
	return "lxd://" + s.prefix()
}

func (c *controller) dialLXD(ctx context.Context, h *Host) (*session, error) {
	server, err := c.server(ctx, h.Server)
	if err != nil {
		return nil, err
	}
	if h.Project != "" {
		server = server.In(h.Project)
	}
	hostIn, stdin := io.Pipe()
	stdout, hostOut := io.Pipe()
	stderr := &proc.Tail{Limit: maxComplaint}
	command := lxdconn.Command{Argv: []string{"/bin/sh", "-c", bootstrap}, Stdin: hostIn, Stdout: hostOut, Stderr: stderr}
	ended := make(chan error, 1)
	// An interrupt reaches the host as a message, so the connection must outlast it.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		_, err := server.Exec(ctx, h.Instance, command)
		ended <- errors.Join(err, hostOut.Close(), hostIn.Close())
	}()
	hangUp := func() string {
		defer cancel()
		timer := time.AfterFunc(farewell, cancel)
		defer timer.Stop()
		_ = errors.Join(stdin.Close(), stdout.Close()) // a pipe always closes
		err := <-ended
		if err != nil && !errors.Is(err, context.Canceled) {
			return err.Error()
		}
		return string(stderr.Bytes())
	}
	return newSession(stdout, stdin, hangUp), nil
}

// server gives a client of a server, to which it connects once.
func (c *controller) server(ctx context.Context, s Server) (*lxdconn.Server, error) {
	return c.servers.Get(ctx, s.url(), func() (*lxdconn.Server, error) { return c.connectLXD(ctx, s) })
}

func (c *controller) connectLXD(ctx context.Context, s Server) (*lxdconn.Server, error) {
	declared, err := c.connections.Get(ctx, "", func() (map[string]jsontext.Value, error) { return c.declaredConnections(ctx) })
	if err != nil {
		return nil, err
	}
	spec, err := lxdconn.Parse(declared[s.Connection])
	if err != nil {
		return nil, err
	}
	if declared[s.Connection] == nil {
		spec.Remote = s.Connection
	}
	if s.OnlyIncus {
		return connectIncus(ctx, spec)
	}
	return lxdconn.Connect(ctx, spec)
}

// connectIncus refuses an LXD, which may well have an instance of the same name.
func connectIncus(ctx context.Context, spec lxdconn.Spec) (*lxdconn.Server, error) {
	spec.Product = cmp.Or(spec.Product, lxdconn.Incus.ID)
	server, err := lxdconn.Connect(ctx, spec)
	if err != nil {
		return nil, err
	}
	info, err := server.Info(ctx)
	if err == nil && lxdconn.ProductOf(info) != lxdconn.Incus {
		err = fmt.Errorf("the server at %s is LXD; write lxd:// for that, or name a connection to Incus", server.Place())
	}
	if err != nil {
		server.Close()
		return nil, err
	}
	return server, nil
}

func (c *controller) declaredConnections(ctx context.Context) (map[string]jsontext.Value, error) {
	doc, err := c.declarations(ctx)
	if err != nil {
		return nil, err
	}
	return doc.Connections("lxd", secrets.New(ctx, doc, secrets.Options{}))
}

// declarations gives the state that was loaded last, since a host's variables may go into a connection. Before any, it loads one.
func (c *controller) declarations(ctx context.Context) (*schema.Document, error) {
	if c.state != nil {
		return c.state.Doc, nil
	}
	return c.Declared(ctx, c.Job)
}
