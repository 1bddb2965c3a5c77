package registry

import (
	"context"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// Greeting is what the first request to a registry finds out. It holds no credential.
type Greeting struct {
	Scheme    string              `json:"scheme"`
	Challenge transport.Challenge `json:"challenge"`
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
