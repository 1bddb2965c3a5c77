package fleet

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"io"
	"time"

	"github.com/trueup-dev/trueup/engine/secrets"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/schema"
)

func (c *controller) dialLXD(ctx context.Context, h *Host) (*session, error) {
	server, err := c.server(ctx, h.Connection)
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

// server gives the LXD server with some name, to which it connects once.
func (c *controller) server(ctx context.Context, name string) (*lxdconn.Server, error) {
	return c.servers.Get(ctx, name, func() (*lxdconn.Server, error) { return c.connectLXD(ctx, name) })
}

// connectLXD finds a connection in the state, or else among the lxc client's remotes. "" is the default.
func (c *controller) connectLXD(ctx context.Context, name string) (*lxdconn.Server, error) {
	declared, err := c.connections.Get(ctx, "", func() (map[string]jsontext.Value, error) { return c.declaredConnections(ctx) })
	if err != nil {
		return nil, err
	}
	raw := declared[name]
	if raw == nil && name != "" {
		raw = modules.JSON(map[string]string{"remote": name})
	}
	spec, err := lxdconn.Parse(raw)
	if err != nil {
		return nil, err
	}
	return lxdconn.Connect(ctx, spec)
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
