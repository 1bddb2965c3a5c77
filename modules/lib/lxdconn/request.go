package lxdconn

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/canonical/lxd/shared/api"
)

// Request is a write that may begin an operation.
type Request struct {
	Method string
	// Path is below /1.0, escaped, and may have a query.
	Path string
	// Body is sent as JSON.
	Body any
	ETag string
}

// Steady gives a context that outlasts an interrupt but not the time limit, for a step that is better finished than cut short.
func Steady(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, limited := ctx.Deadline()
	if !limited {
		return context.WithCancel(context.WithoutCancel(ctx))
	}
	return context.WithDeadlineCause(context.WithoutCancel(ctx), deadline, errors.New("timed out (set `timeout` to allow longer)"))
}

func (s *Server) url(path string) string {
	path = strings.TrimSuffix("/1.0/"+path, "/")
	switch {
	case s.Project == "":
		return path
	case strings.Contains(path, "?"):
		return path + "&project=" + url.QueryEscape(s.Project)
	}
	return path + "?project=" + url.QueryEscape(s.Project)
}

// Get decodes what is at a path below /1.0, and gives its ETag.
func (s *Server) Get(ctx context.Context, path string, into any) (etag string, err error) {
	response, etag, err := s.client.WithContext(ctx).RawQuery(http.MethodGet, s.url(path), nil, "")
	if err != nil && ctx.Err() != nil {
		return "", s.unanswered(ctx, "GET "+s.url(path))
	}
	if err != nil {
		return "", s.explain(ctx, err)
	}
	if err := json.Unmarshal(response.Metadata, into); err != nil {
		return "", fmt.Errorf("%s gave an answer that is not %s's: %w", s.Place(), s.Product().Name, err)
	}
	return etag, nil
}

// Start sends a write, and gives the operation that it began, if any.
func (s *Server) Start(ctx context.Context, r Request) (*api.Operation, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// An operation whose id never arrived could not be cancelled.
	ctx, cancel := Steady(ctx)
	defer cancel()
	response, _, err := s.client.WithContext(ctx).RawQuery(r.Method, s.url(r.Path), r.Body, r.ETag)
	if err != nil || response.Type != api.AsyncResponse {
		return nil, s.explain(ctx, err)
	}
	return response.MetadataAsOperation()
}

// Do sends a write, and waits for its operation.
func (s *Server) Do(ctx context.Context, r Request) error {
	op, err := s.Start(ctx, r)
	if err != nil || op == nil {
		return err
	}
	_, err = s.Wait(ctx, op)
	return err
}

// Stream sends a request whose body or answer is not JSON. The caller closes the answer, which is a success.
func (s *Server) Stream(ctx context.Context, method, path, contentType string, body io.Reader) (*http.Response, error) {
	base := cmp.Or(s.spec.Address, "http://unix.socket")
	request, err := http.NewRequestWithContext(ctx, method, base+s.url(path), body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := s.client.DoHTTP(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, s.explain(ctx, err)
	}
	defer response.Body.Close()
	answer := api.Response{Error: response.Status}
	_ = json.UnmarshalRead(io.LimitReader(response.Body, 1<<20), &answer) // the status stands in for an answer that is not LXD's
	return nil, api.NewStatusError(response.StatusCode, answer.Error)
}
