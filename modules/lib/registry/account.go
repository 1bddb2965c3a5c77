package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// errLoginRefused stands in for every request that would carry a login which the registry has refused.
var errLoginRefused = errors.New("the registry refuses the login")

// Directories commonly lock an account after five failed logins. A login that is refused three times in a row is
// taken for wrong. It gets another try, which may send it twice, only while the total stays within five.
const (
	refusalsToGiveUp   = 3
	refusalsToTryAgain = 3
)

// account is what a registry has said about one login. It keeps a wrong password from being sent again and again.
type account struct {
	// lock guards the fields. Until the login is accepted it is also held during each request, so that one at a time carries it.
	lock
	accepted bool
	// refusals counts the failed logins since the last good one.
	refusals int
	// refusal is set while the login may not be sent.
	refusal error

	// lastDenied is set if the last request with the accepted login was denied. It needs no lock.
	lastDenied atomic.Bool
}

func (h *host) account(login authn.AuthConfig) *account {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.accounts[login] == nil {
		h.accounts[login] = &account{lock: newLock()}
	}
	return h.accounts[login]
}

// Reconsider gives each refused login another try, within the limit. The run itself may have made the account since.
func (p *Pool) Reconsider(ctx context.Context) {
	for _, a := range p.accounts() {
		if err := a.acquire(ctx); err != nil {
			return
		}
		if a.refusals <= refusalsToTryAgain {
			a.refusal = nil
		}
		a.release()
	}
}

func (p *Pool) accounts() []*account {
	p.mu.Lock()
	defer p.mu.Unlock()
	var all []*account
	for _, h := range p.hosts {
		h.mu.Lock()
		for _, a := range h.accounts {
			all = append(all, a)
		}
		h.mu.Unlock()
	}
	return all
}

// guard makes an attempt at a call, unless its login has been refused.
func (a *account) guard(ctx context.Context, t *attempt, c call) (*http.Response, error) {
	if err := a.acquire(ctx); err != nil {
		return nil, err
	}
	if a.refusal != nil {
		defer a.release()
		return nil, a.refusal
	}
	if !a.accepted {
		defer a.release()
		response, err := t.run(ctx, c)
		return response, a.judge(ctx, t, err)
	}
	a.release()
	response, err := t.run(ctx, c)
	// One denial of a login that has worked is most likely about the request.
	wasDenied := a.lastDenied.Swap(denied(err))
	if !denied(err) || !wasDenied {
		return response, err
	}
	if err := a.acquire(ctx); err != nil {
		return nil, err
	}
	defer a.release()
	return nil, a.judge(ctx, t, err)
}

// judge notes what the outcome of an attempt says about the login, and gives the error to go on with.
// A token proves nothing: Harbor answers a wrong password with an anonymous one.
func (a *account) judge(ctx context.Context, t *attempt, err error) error {
	switch {
	case err == nil || refusal(err) == http.StatusNotFound:
		a.accept()
		return err
	case !denied(err) || t.logins == 0:
		return err
	case a.refusal != nil:
		return a.refusal
	}
	// The refusal may be of this repository alone. A bare login, as `docker login` makes one, tells.
	wrong := false
	if a.refusals == 0 {
		bareErr := t.logIn(ctx)
		if bareErr == nil {
			a.accept()
			return err
		}
		neverAllowed := Status(bareErr) == http.StatusForbidden && !a.accepted
		wrong = Status(bareErr) == http.StatusUnauthorized || neverAllowed
	}
	refusedDirectly := !t.exchanges() && Status(err) == http.StatusUnauthorized
	passwordRefused := errors.Is(err, errNoToken) || refusedDirectly
	switch {
	case wrong:
		a.refusals += t.logins + 1
	case a.refusals > 0, passwordRefused && !a.accepted:
		a.refusals += t.logins
	}
	if !wrong && a.refusals < refusalsToGiveUp {
		return err
	}
	a.accepted = false
	a.refusal = fmt.Errorf("%w (%d %s), so this run stops sending it; correct the connection's username and password, or log in again with docker or podman",
		errLoginRefused, Status(err), http.StatusText(Status(err)))
	return a.refusal
}

func (a *account) accept() {
	a.accepted = true
	a.refusals = 0
}

var errNoLoginAsked = errors.New("the registry asks for a login only within repositories")

// logIn presents the login for no repository, and succeeds only if that shows it to be right.
func (t *attempt) logIn(ctx context.Context) error {
	if t.exchanges() {
		_, err := t.token(ctx, nil)
		return err
	}
	if t.askForRoot(ctx, "") == nil {
		return errNoLoginAsked
	}
	return t.askForRoot(ctx, directHeader(t.login))
}

// askForRoot requests /v2/ with an Authorization header, which may be empty.
func (t *attempt) askForRoot(ctx context.Context, header string) error {
	h := t.host
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.scheme+"://"+h.Host+"/v2/", nil)
	if err != nil {
		return err
	}
	response, err := h.exchange(request, h.authorizing(func() (string, error) { return header, nil }))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return transport.CheckError(response, http.StatusOK)
}
