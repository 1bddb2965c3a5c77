package registry

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// attempt is one try at a call, with one login and one way to present it.
type attempt struct {
	*Repository
	// challenge is empty while the registry has asked for no login, and login if we have none.
	challenge transport.Challenge
	login     authn.AuthConfig
	// logins counts how often the login was presented, to the registry or to its token service.
	logins int
}

// send makes one attempt at a call.
func (r *Repository) send(ctx context.Context, c call) (*http.Response, error) {
	h := r.host
	if err := h.connect(ctx); err != nil {
		return nil, err
	}
	if c.actions == pull && r.readsAsWriter.Load() {
		c.actions = pullAndPush
	}
	t := &attempt{Repository: r, challenge: h.currentChallenge()}
	if t.challenge.Scheme != "" {
		login, err := r.loginFor(ctx, r.grantFor(c))
		if err != nil {
			return nil, err
		}
		t.login = login
	}
	if t.login == (authn.AuthConfig{}) {
		return t.run(ctx, c)
	}
	return h.account(t.login).guard(ctx, t, c)
}

// run sends the call. A writer whose read is denied asks again with the right to push:
// some registries admit only to that token that a repository does not exist yet.
func (t *attempt) run(ctx context.Context, c call) (*http.Response, error) {
	response, err := t.request(ctx, c)
	if c.actions != pull || !t.mayReadAsWriter(err) {
		return response, err
	}
	c.actions = pullAndPush
	response, writerErr := t.request(ctx, c)
	switch {
	case writerErr == nil || refusal(writerErr) == http.StatusNotFound:
		t.readsAsWriter.Store(true)
	case denied(writerErr):
		return nil, err
	}
	return response, writerErr
}

// mayReadAsWriter reports whether a read that has failed so is to be made again with the right to push.
func (t *attempt) mayReadAsWriter(err error) bool {
	// Quay, known by the path of its token service, creates the repository when it is asked for such a token.
	createsOnAsking := strings.HasSuffix(t.challenge.Parameters["realm"], "/v2/auth")
	if !t.access.Writes || !t.exchanges() || createsOnAsking {
		return false
	}
	if errors.Is(err, errNoToken) {
		return Status(err) == http.StatusForbidden || Status(err) == http.StatusNotFound
	}
	// A token from an earlier attempt may only have expired.
	freshTokenRefused := Status(err) == http.StatusUnauthorized && t.logins > 0
	return Status(err) == http.StatusForbidden || freshTokenRefused
}

// request sends the call once. A 401 that other credentials may cure comes back as expired.
func (t *attempt) request(ctx context.Context, c call) (*http.Response, error) {
	h := t.host
	address := h.scheme + "://" + h.Host + "/v2/" + t.name.RepositoryStr() + "/" + c.path
	if c.url != nil {
		address = c.url.String()
	}
	request, err := http.NewRequestWithContext(ctx, c.method, address, c.body)
	if err != nil {
		return nil, err
	}
	request.ContentLength = c.size
	if c.header != nil {
		request.Header = c.header
	}
	grant := t.grantFor(c)
	var used string
	// The token is taken after the wait at the gate, which it might not outlive.
	authorized := h.authorizing(func() (string, error) {
		header, err := t.authorization(ctx, grant)
		used = header
		return header, err
	})
	response, err := h.exchange(request, authorized, c.accept...)
	if err != nil {
		return nil, err
	}
	err = transport.CheckError(response, c.accept...)
	if err == nil {
		return response, nil
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized || !h.owns(response.Request.URL) {
		return nil, err
	}
	wantedScopes := h.challenged(ctx, response)
	if err := grant.revoke(ctx, used, wantedScopes); err != nil {
		return nil, err
	}
	if t.wouldRepeat(ctx, grant) {
		return nil, err
	}
	return nil, expired{err}
}

// wouldRepeat reports whether another attempt would give the registry the very password that it has just refused.
func (t *attempt) wouldRepeat(ctx context.Context, g *grant) bool {
	sameWay := t.challenge.Scheme == t.host.currentChallenge().Scheme
	if t.challenge.Scheme == "" || t.exchanges() || !sameWay {
		return false
	}
	next, err := t.loginFor(ctx, g)
	return err == nil && next == t.login
}
