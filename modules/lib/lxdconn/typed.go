package lxdconn

import (
	"context"
	"errors"
	"net/url"
	"strings"

	lxdclient "github.com/canonical/lxd/client"
)

// API is LXD's own client, with its typed calls. It takes every API extension for granted, so ask Info first.
//
// Send what begins an operation through Do instead. The typed calls for those open a stream of events each time, and
// their operations are not cancelled on the server when a context ends.
type API = lxdclient.InstanceServer

// Client gives the typed calls for the project. Read and Write also explain their errors.
func (s *Server) Client(ctx context.Context) API {
	return s.client.WithContext(ctx).UseProject(s.Project)
}

// Read makes a typed call that changes nothing. Its errors are those of Get.
func (s *Server) Read(ctx context.Context, call func(API) error) error {
	err := call(s.Client(ctx))
	if err != nil && ctx.Err() != nil {
		return s.unanswered(ctx, s.failedRequest(err))
	}
	return s.explain(ctx, err)
}

// failedRequest names the request of a typed call as Get names its own.
func (s *Server) failedRequest(err error) string {
	const unknown = "a request"
	failed, ok := errors.AsType[*url.Error](err)
	if !ok {
		return unknown
	}
	address, err := url.Parse(failed.URL)
	if err != nil {
		return unknown
	}
	query := address.Query()
	query.Del("project")
	address.RawQuery = query.Encode()
	return "GET " + s.url(strings.TrimPrefix(address.RequestURI(), "/1.0/"))
}

// Write makes a typed call that changes something and begins no operation. Once begun, it outlasts an interrupt.
func (s *Server) Write(ctx context.Context, call func(API) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := Steady(ctx)
	defer cancel()
	return s.explain(ctx, call(s.Client(ctx)))
}
