package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

// busyLimit is how long a write waits for an instance that LXD has locked for other work.
const busyLimit = time.Minute

// Open connects, once for the session.
func (c Client) Open(ctx context.Context) (*lxdconn.Server, error) {
	declaration := string(c.Resource.Connections[c.Connection])
	server, err := c.session.servers.Get(ctx, declaration, func() (*lxdconn.Server, error) {
		return lxdconn.Connect(ctx, c.spec)
	})
	if errors.Is(err, lxdconn.ErrUnenrolled) {
		return nil, unenrolledError{connection: c.Connection, server: c.Server}
	}
	if err != nil {
		return nil, asPrerequisite(err)
	}
	return server.In(c.Project), nil
}

// asPrerequisite marks a missing socket or certificate as something that a pending package or command may yet bring.
func asPrerequisite(err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return missingServerError{&modules.Failure{Field: "connection", Message: err.Error(), Missing: "lxd-connection:"}}
}

type missingServerError struct{ *modules.Failure }

func (m missingServerError) Unwrap() []error { return []error{m.Failure, fs.ErrNotExist} }

// Get decodes what is now at a path below /1.0, and gives its ETag.
func (c Client) Get(ctx context.Context, path string, into any) (etag string, err error) {
	server, err := c.Open(ctx)
	if err != nil {
		return "", err
	}
	etag, err = server.Get(ctx, path, into)
	return etag, asPrerequisite(err)
}

// Read makes a typed call of LXD's client that changes nothing.
func (c Client) Read(ctx context.Context, call func(lxdconn.API) error) error {
	server, err := c.Open(ctx)
	if err != nil {
		return err
	}
	return asPrerequisite(server.Read(ctx, call))
}

// Write makes a typed call of LXD's client that changes something and begins no operation.
func (c Client) Write(ctx context.Context, call func(lxdconn.API) error) error {
	server, err := c.Open(ctx)
	if err != nil {
		return err
	}
	return server.Write(ctx, call)
}

// Do sends a write that has no ETag, and waits until it is done.
func (c Client) Do(ctx context.Context, method, path string, body any) error {
	return c.Send(ctx, lxdconn.Request{Method: method, Path: path, Body: body})
}

// Send sends a write, and waits until it is done. For a while it tries again on an instance that LXD has locked,
// since the lock of a transfer that was broken off outlasts its operation.
func (c Client) Send(ctx context.Context, request lxdconn.Request) error {
	server, err := c.Open(ctx)
	if err != nil {
		return err
	}
	toInstance := strings.HasPrefix(request.Path, Instances.Collection+"/")
	deadline := time.Now().Add(busyLimit)
	for {
		err := server.Do(ctx, request)
		if !toInstance || !errors.Is(err, lxdconn.ErrBusy) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w; apply again once `%s operation list` no longer shows that", err, c.Product(ctx).Client)
		}
		time.Sleep(250 * time.Millisecond)
	}
}
