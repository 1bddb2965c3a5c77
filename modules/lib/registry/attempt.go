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
	if err := h.greet(ctx); err != nil {
		return nil, err
	}
	if c.actions == pull && r.readsAsWriter.Load() {
		c.actions = pullAndPush
	}
	t := &attempt{Repository: r, challenge: h.currentChallenge()}
	if t.challenge.Scheme != "" {
		var err error
		if t.login, err = r.loginFor(ctx, r.grantFor(c)); err != nil {
			return nil, err
		}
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
	response, again := t.request(ctx, c)
	switch {
	case again == nil || refusal(again) == http.StatusNotFound:
		t.readsAsWriter.Store(true)
	case denied(again):
		return nil, err
	}
	return response, again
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
	grant, used := t.grantFor(c), ""
	// The token is taken after the wait at the gate, which it might not outlive.
	response, err := h.exchange(request, h.authorizing(func() (_ string, err error) {
		used, err = t.authorization(ctx, grant)
		return used, err
	}), c.accept...)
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
	if err := grant.revoke(ctx, used, h.challenged(ctx, response)); err != nil {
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
