package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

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
	// accept lists the statuses that are no error.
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
	}))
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

// expired is a 401 from the registry itself, which fresh credentials may cure.
type expired struct{ error }

func (e expired) Unwrap() error { return e.error }

// final is an error that has had all its attempts.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// retry runs attempt until it succeeds, or fails in a way or as often as says that it never will.
func (r *Repository) retry(ctx context.Context, what string, attempt func() error) error {
	var failures, limited, renewals int
	for {
		err := attempt()
		if _, done := errors.AsType[final](err); err == nil || done {
			return err
		}
		_, stale := errors.AsType[expired](err)
		switch {
		case ctx.Err() != nil:
			return final{fmt.Errorf("%s: cannot %s: %w", r, what, context.Cause(ctx))}
		case stale && renewals < 3:
			renewals++
		case Status(err) == http.StatusTooManyRequests && limited < 8:
			sleep(ctx, jitter(r.host.backoff<<limited))
			limited++
		case transient(err) && failures < 4:
			sleep(ctx, jitter(r.host.backoff<<failures))
			failures++
		default:
			return final{fmt.Errorf("%s: cannot %s: %w%s", r, what, err, remedy(err))}
		}
	}
}

func jitter(d time.Duration) time.Duration { return d/2 + rand.N(d) }

// Status is the HTTP status behind an error, or zero.
func Status(err error) int {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		return answer.StatusCode
	}
	return 0
}

func transient(err error) bool {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		lost := slices.ContainsFunc(answer.Errors, func(d transport.Diagnostic) bool {
			return d.Code == transport.BlobUploadUnknownErrorCode || d.Code == transport.BlobUploadInvalidErrorCode ||
				d.Code == transport.DigestInvalidErrorCode && answer.Request.Method == http.MethodPut
		})
		return lost || answer.StatusCode == http.StatusRequestTimeout || answer.StatusCode >= 500 && answer.StatusCode != http.StatusNotImplemented
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return !lookup.IsNotFound
	}
	// The transport has no error value for a kept socket that the server has closed.
	_, broken := errors.AsType[*net.OpError](err)
	timeout, ok := errors.AsType[net.Error](err)
	return broken || ok && timeout.Timeout() || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, ErrCorrupt) ||
		strings.Contains(err.Error(), "server closed idle connection")
}

func remedy(err error) string {
	switch status := Status(err); {
	case untrusted(err):
		return "; name the host's authority as `ca` in a registry connection"
	case status == http.StatusUnauthorized:
		return "; log in with docker or podman, or give a registry connection a username and password"
	case status == http.StatusForbidden:
		return "; the account lacks the permission"
	case status == http.StatusTooManyRequests:
		return "; the registry limits the rate, so try later or log in"
	}
	return ""
}
