package registry

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// The actions that a token is asked to allow.
const (
	pull        = "pull"
	pullAndPush = "pull,push"
)

// call is one request to a repository.
type call struct {
	method string
	// path follows the repository's own address, unless url is set.
	path string
	url  *url.URL
	// actions are those that the token must allow, and mountFrom is another repository that it must let us read.
	actions, mountFrom string
	header             http.Header
	body               io.Reader
	size               int64
	// accept lists the statuses that are no error. A redirect among them is not followed.
	accept []int
}

// authorizing is the host's transport, with an Authorization header on the requests that go to the registry itself.
func (h *host) authorizing(header func() (string, error)) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if !h.owns(request.URL) {
			return h.wire.RoundTrip(request)
		}
		value, err := header()
		if err != nil {
			return nil, err
		}
		if value != "" {
			request = request.Clone(request.Context())
			request.Header.Set("Authorization", value)
		}
		return h.wire.RoundTrip(request)
	})
}

// owns reports whether an address is the registry's own, so may be sent its credentials.
func (h *host) owns(address *url.URL) bool {
	defaultPort := ":443"
	if h.scheme == "http" {
		defaultPort = ":80"
	}
	theirs := strings.TrimSuffix(address.Host, defaultPort)
	ours := strings.TrimSuffix(h.Host, defaultPort)
	return address.Scheme == h.scheme && strings.EqualFold(theirs, ours)
}

// fetch makes a call until it succeeds, and hands the answer to read, whose failure is retried too.
func (r *Repository) fetch(ctx context.Context, what string, c call, read func(*http.Response) error) error {
	return r.retry(ctx, what, func() error { return r.once(ctx, c, read) })
}

func (r *Repository) once(ctx context.Context, c call, read func(*http.Response) error) error {
	response, err := r.send(ctx, c)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if read != nil {
		err = read(response)
	}
	// Reading the rest only keeps the socket for the next request.
	_, _ = io.CopyN(io.Discard, response.Body, 4096)
	return err
}
