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

// grant is the login and the Authorization header for one set of scopes.
type grant struct {
	lock
	scopes []string
	// login is nil if it must be looked up. That is done for each renewal, since a helper's logins expire too.
	login *authn.AuthConfig
	// header is a token from the token service, which is good until renewAt.
	header  string
	renewAt time.Time
}

func (r *Repository) grantFor(c call) *grant {
	scopes := []string{r.name.Scope(c.actions)}
	if c.mountFrom != "" {
		scopes = append(scopes, "repository:"+c.mountFrom+":pull")
	}
	h := r.host
	h.mu.Lock()
	defer h.mu.Unlock()
	key := strings.Join(scopes, " ")
	if h.grants[key] == nil {
		h.grants[key] = &grant{lock: newLock(), scopes: scopes}
	}
	return h.grants[key]
}

func (h *host) currentChallenge() transport.Challenge {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.challenge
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
			g.scopes = append(g.scopes, scope)
			g.forget()
		}
	}
	if g.header == header || g.header == "" {
		g.forget()
	}
	return nil
}

func (g *grant) forget() {
	g.login = nil
	g.header = ""
}

// loginFor gives the login of a grant, which is empty if we have none.
func (r *Repository) loginFor(ctx context.Context, g *grant) (authn.AuthConfig, error) {
	h := r.host
	if h.Username != "" || r.access.Anonymous {
		return authn.AuthConfig{Username: h.Username, Password: h.Password}, nil
	}
	if err := g.acquire(ctx); err != nil {
		return authn.AuthConfig{}, err
	}
	defer g.release()
	if g.login != nil && time.Now().Before(g.renewAt) {
		return *g.login, nil
	}
	login, err := findLogin(ctx, r.name, r.access.NoExec)
	if err != nil {
		return login, err
	}
	if time.Now().After(g.renewAt) {
		g.header = ""
		g.renewAt = time.Now().Add(time.Hour)
	}
	g.login = &login
	return login, nil
}

// exchanges reports whether the login goes to a token service, and not to the registry.
func (t *attempt) exchanges() bool {
	return strings.EqualFold(t.challenge.Scheme, "bearer") && t.login.RegistryToken == ""
}

// directHeader presents a login to the registry itself.
func directHeader(login authn.AuthConfig) string {
	switch {
	case login.RegistryToken != "":
		return "Bearer " + login.RegistryToken
	case login.Username != "":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(login.Username+":"+login.Password))
	}
	return ""
}

// authorization gives the header for a grant's scopes, which is empty if the registry wants none or we have none.
func (t *attempt) authorization(ctx context.Context, g *grant) (string, error) {
	if !t.exchanges() {
		t.logins++
		return directHeader(t.login), nil
	}
	if err := g.acquire(ctx); err != nil {
		return "", err
	}
	defer g.release()
	if g.header != "" && time.Now().Before(g.renewAt) {
		return g.header, nil
	}
	t.logins++
	token, err := t.token(ctx, g.scopes)
	if err != nil {
		g.forget()
		return "", err
	}
	// The protocol promises a minute where the server names no lifetime.
	life := time.Duration(cmp.Or(token.ExpiresIn, 60)) * time.Second
	g.header = "Bearer " + cmp.Or(token.Token, token.AccessToken)
	g.renewAt = time.Now().Add(life * 3 / 4)
	return g.header, nil
}

// token asks the token service for a token.
func (t *attempt) token(ctx context.Context, scopes []string) (*transport.Token, error) {
	h := t.host
	status := 0
	noting := roundTripper(func(request *http.Request) (*http.Response, error) {
		response, err := h.wire.RoundTrip(request)
		if err == nil {
			status = response.StatusCode
		}
		return response, err
	})
	token, err := transport.Exchange(ctx, h.registry, authn.FromConfig(t.login), noting, scopes, &t.challenge)
	switch {
	case err == nil:
		return token, nil
	case status == http.StatusOK:
		return nil, fmt.Errorf("%w: %w: the token service's answer holds none", errNoToken, ErrCorrupt)
	}
	return nil, fmt.Errorf("%w: %w", errNoToken, err)
}
