package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// greet finds out, once, whether the host is a registry, which scheme it speaks and how it authenticates.
func (h *host) greet(ctx context.Context) error {
	if err := h.greeting.acquire(ctx); err != nil {
		return err
	}
	defer h.greeting.release()
	if h.scheme != "" {
		return nil
	}
	var err error
	if h.wire, err = newWire(h); err != nil {
		return err
	}
	if err = h.ping(ctx, "https"); err == nil || untrusted(err) {
		return err
	}
	// A host that answered in TLS is never asked again without it.
	if _, answered := errors.AsType[*transport.Error](err); answered {
		return err
	}
	if !h.Insecure && !loopback(h.Host) {
		if speaksPlain(err) {
			return errPlain
		}
		return err
	}
	plain := h.ping(ctx, "http")
	if _, answered := errors.AsType[*transport.Error](plain); answered && !speaksPlain(err) {
		return err
	}
	return plain
}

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

// Greeting is what the first request to a registry finds out. It holds no credential.
type Greeting struct {
	Scheme    string              `json:"scheme"`
	Challenge transport.Challenge `json:"challenge"`
}

// Equal reports whether two greetings lead to the same requests. The scope that a challenge names is that of one request.
func (g Greeting) Equal(other Greeting) bool {
	ours, theirs := g.Challenge.Parameters, other.Challenge.Parameters
	sameService := ours["realm"] == theirs["realm"] && ours["service"] == theirs["service"]
	return g.Scheme == other.Scheme && g.Challenge.Scheme == other.Challenge.Scheme && sameService
}

// Greeting gives what is known of the registry, for a later process to Resume with.
func (r *Repository) Greeting(ctx context.Context) (Greeting, error) {
	h := r.host
	if err := h.greet(ctx); err != nil {
		return Greeting{}, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return Greeting{h.scheme, h.challenge}, nil
}

// Resume spares the first request. Plain HTTP is still refused where the connection does not allow it.
func (r *Repository) Resume(ctx context.Context, g Greeting) (err error) {
	h := r.host
	if err := h.greeting.acquire(ctx); err != nil {
		return err
	}
	defer h.greeting.release()
	if h.scheme != "" {
		return nil
	}
	if h.wire, err = newWire(h); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.scheme, h.challenge = g.Scheme, g.Challenge
	h.challenge.Insecure = h.scheme == "http" || h.Insecure
	return nil
}
