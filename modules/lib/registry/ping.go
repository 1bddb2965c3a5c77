package registry

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// setUp makes the host's transport and calls learn, which must set its scheme. It does nothing once that has succeeded.
func (h *host) setUp(ctx context.Context, learn func() error) error {
	if err := h.pinging.acquire(ctx); err != nil {
		return err
	}
	defer h.pinging.release()
	if h.scheme != "" {
		return nil
	}
	wire, err := newWire(h)
	if err != nil {
		return err
	}
	h.wire = wire
	return learn()
}

// connect finds out, once, whether the host is a registry, which scheme it speaks and how it authenticates.
func (h *host) connect(ctx context.Context) error {
	return h.setUp(ctx, func() error { return h.findScheme(ctx) })
}

// findScheme pings in TLS, and then without it where that is allowed.
func (h *host) findScheme(ctx context.Context) error {
	tlsErr := h.ping(ctx, "https")
	// A host that answered in TLS is never asked again without it.
	if tlsErr == nil || untrusted(tlsErr) || answered(tlsErr) {
		return tlsErr
	}
	if !h.Insecure && !loopback(h.Host) {
		if speaksPlain(tlsErr) {
			return errPlain
		}
		return tlsErr
	}
	plainErr := h.ping(ctx, "http")
	if answered(plainErr) && !speaksPlain(tlsErr) {
		return tlsErr
	}
	return plainErr
}

// answered reports whether an error is an answer in HTTP.
func answered(err error) bool { return Status(err) != 0 }

func (h *host) ping(ctx context.Context, scheme string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+h.Host+"/v2/", nil)
	if err != nil {
		return err
	}
	response, err := h.exchange(request, h.wire)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := transport.CheckError(response, http.StatusOK, http.StatusUnauthorized); err != nil {
		return fmt.Errorf("it does not answer as a registry: %w", err)
	}
	h.scheme = scheme
	h.challenged(ctx, response)
	// Reading the body only keeps the socket for the next request.
	_, _ = io.CopyN(io.Discard, response.Body, 4096)
	return nil
}

// Ping is what the first request to a registry finds out. It holds no credential.
type Ping struct {
	Scheme    string              `json:"scheme"`
	Challenge transport.Challenge `json:"challenge"`
}

// Equal reports whether two pings lead to the same requests. The scope that a challenge names is that of one request.
func (p Ping) Equal(other Ping) bool {
	ours := p.Challenge.Parameters
	theirs := other.Challenge.Parameters
	sameService := ours["realm"] == theirs["realm"] && ours["service"] == theirs["service"]
	return p.Scheme == other.Scheme && p.Challenge.Scheme == other.Challenge.Scheme && sameService
}

// Ping gives what is known of the registry, for a later process to Resume with. It asks only if nothing is known yet.
func (r *Repository) Ping(ctx context.Context) (Ping, error) {
	h := r.host
	if err := h.connect(ctx); err != nil {
		return Ping{}, err
	}
	return Ping{Scheme: h.scheme, Challenge: h.currentChallenge()}, nil
}

// Resume spares the first request. Plain HTTP is still refused where the connection does not allow it.
func (r *Repository) Resume(ctx context.Context, known Ping) error {
	h := r.host
	return h.setUp(ctx, func() error {
		h.scheme = known.Scheme
		h.mu.Lock()
		defer h.mu.Unlock()
		h.challenge = known.Challenge
		h.challenge.Insecure = h.scheme == "http" || h.Insecure
		return nil
	})
}
