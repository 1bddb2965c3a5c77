package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

var errNoToken = errors.New("no token was issued")

// grant is the Authorization header for one set of scopes.
type grant struct {
	lock
	scopes []string
	header string
	// renewAt is zero if the header must be made anew.
	renewAt time.Time
}

func (h *host) grant(scopes []string) *grant {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := strings.Join(scopes, " ")
	if h.grants[key] == nil {
		h.grants[key] = &grant{lock: newLock(), scopes: scopes}
	}
	return h.grants[key]
}

// challenged notes how a 401 asks us to authenticate, and gives the scopes that it names.
func (h *host) challenged(ctx context.Context, response *http.Response) []string {
	if response.StatusCode != http.StatusUnauthorized {
		return nil
	}
	// Ping is the library's only way into its parser of challenges, so it is played this answer. It sends nothing.
	replay := roundTripper(func(request *http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: response.StatusCode, Header: response.Header, Body: http.NoBody, Request: request}, nil
	})
	challenge, err := transport.Ping(ctx, name.Registry{}, replay)
	if err != nil || challenge.Scheme == "" {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.challenge = *challenge
	h.challenge.Insecure = h.scheme == "http" || h.Insecure
	return strings.Fields(challenge.Parameters["scope"])
}

// revoke drops a header that was refused, unless another request has replaced it already.
func (g *grant) revoke(ctx context.Context, header string, wanted []string) error {
	if err := g.acquire(ctx); err != nil {
		return err
	}
	defer g.release()
	for _, scope := range wanted {
		if !slices.Contains(g.scopes, scope) {
			g.scopes, g.renewAt = append(g.scopes, scope), time.Time{}
		}
	}
	if g.header == header {
		g.renewAt = time.Time{}
	}
	return nil
}

// authorization gives a grant's header, which is empty if the registry wants none or we have none.
// Credentials are looked up again for each renewal, since those of a helper expire too.
func (r *Repository) authorization(ctx context.Context, g *grant) (string, error) {
	h := r.host
	h.mu.Lock()
	challenge := h.challenge
	h.mu.Unlock()
	if challenge.Scheme == "" {
		return "", nil
	}
	if err := g.acquire(ctx); err != nil {
		return "", err
	}
	defer g.release()
	if time.Now().Before(g.renewAt) {
		return g.header, nil
	}
	login := authn.AuthConfig{Username: h.Username, Password: h.Password}
	if h.Username == "" {
		var err error
		if login, err = findLogin(ctx, r.name, r.noExec); err != nil {
			return "", err
		}
	}
	life := time.Hour
	switch {
	case login.RegistryToken != "":
		g.header = "Bearer " + login.RegistryToken
	case strings.EqualFold(challenge.Scheme, "bearer"):
		token, err := transport.Exchange(ctx, h.registry, authn.FromConfig(login), h.wire, g.scopes, &challenge)
		if err != nil {
			return "", fmt.Errorf("%w: %w", errNoToken, err)
		}
		// The protocol promises a minute where the server names no lifetime.
		g.header, life = "Bearer "+cmp.Or(token.Token, token.AccessToken), time.Duration(cmp.Or(token.ExpiresIn, 60))*time.Second*3/4
	case login.Username != "":
		g.header = "Basic " + base64.StdEncoding.EncodeToString([]byte(login.Username+":"+login.Password))
	default:
		g.header = ""
	}
	g.renewAt = time.Now().Add(life)
	return g.header, nil
}
