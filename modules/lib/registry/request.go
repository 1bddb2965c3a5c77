package registry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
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

// send makes one attempt at a call.
func (r *Repository) send(ctx context.Context, c call) (*http.Response, error) {
	h := r.host
	if err := h.greet(ctx); err != nil {
		return nil, err
	}
	scopes := []string{r.name.Scope(c.actions)}
	if c.mountFrom != "" {
		scopes = append(scopes, "repository:"+c.mountFrom+":pull")
	}
	address := h.scheme + "://" + h.Host + "/v2/" + r.name.RepositoryStr() + "/" + c.path
	if c.url != nil {
		address = c.url.String()
	}
	request, err := http.NewRequestWithContext(ctx, c.method, address, c.body)
	if err != nil {
		return nil, err
	}
	if request.ContentLength = c.size; c.header != nil {
		request.Header = c.header
	}
	// The token is taken after the wait at the gate, which it might not outlive.
	grant, used := h.grant(scopes), ""
	response, err := h.exchange(request, roundTripper(func(request *http.Request) (_ *http.Response, err error) {
		if h.owns(request.URL) {
			if used, err = r.authorization(ctx, grant); err != nil {
				return nil, err
			}
			if used != "" {
				request = request.Clone(ctx)
				request.Header.Set("Authorization", used)
			}
		}
		return h.wire.RoundTrip(request)
	}), c.accept...)
	if err != nil {
		return nil, err
	}
	if err = transport.CheckError(response, c.accept...); err == nil {
		return response, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized && h.owns(response.Request.URL) {
		return nil, errors.Join(grant.revoke(ctx, used, h.challenged(ctx, response)), expired{err})
	}
	return nil, err
}

// owns reports whether an address is the registry's own, so may be sent its credentials.
func (h *host) owns(address *url.URL) bool {
	port := map[string]string{"https": ":443", "http": ":80"}[h.scheme]
	return address.Scheme == h.scheme && strings.EqualFold(strings.TrimSuffix(address.Host, port), strings.TrimSuffix(h.Host, port))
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
