package registry

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// guarded is a registry that wants ann's password, denies her the repositories named closed, and counts failed logins.
type guarded struct {
	// tokens is set if it has a token service, which answers a wrong password with onWrong. With 200 that is an anonymous token.
	tokens  bool
	onWrong int
	// openRoot is set if /v2/ needs no login.
	openRoot bool

	password atomic.Value
	failed   atomic.Int64
}

func (g *guarded) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, password, given := r.BasicAuth()
	right := password == g.password.Load()
	if given && !right {
		g.failed.Add(1)
	}
	challenge := `Basic realm="test"`
	if g.tokens {
		challenge = `Bearer realm="http://` + r.Host + `/token"`
	}
	admitted := right || r.Header.Get("Authorization") == "Bearer ann"
	switch isToken := r.URL.Path == "/token"; {
	case isToken && right:
		reply(200, `{"token": "ann"}`)(w, r)
	case isToken && g.onWrong == 200 && !r.URL.Query().Has("scope"):
		reply(401, "")(w, r)
	case isToken:
		reply(g.onWrong, `{"token": "anonymous"}`)(w, r)
	case g.openRoot && r.URL.Path == "/v2/", admitted && !strings.Contains(r.URL.Path, "closed"):
		reply(200, "{}")(w, r)
	default:
		reply(401, "", "WWW-Authenticate", challenge)(w, r)
	}
}

func eachGuard(t *testing.T, test func(t *testing.T, g *guarded, pool *Pool, list func(repository string) error)) {
	for title, g := range map[string]*guarded{
		"a password":                        {},
		"a password within repositories":    {openRoot: true},
		"a token service that answers 401":  {tokens: true, onWrong: 401},
		"a token service that answers 403":  {tokens: true, onWrong: 403},
		"a token service that gives anyway": {tokens: true, onWrong: 200},
	} {
		t.Run(title, func(t *testing.T) {
			home(t, nil)
			host := serve(t, g.ServeHTTP).Listener.Addr().String()
			pool := &Pool{Backoff: time.Millisecond}
			access := Access{Writes: true, Connections: []Connection{{Host: host, Username: "ann", Password: "hers"}}}
			test(t, g, pool, func(name string) error {
				r, err := pool.Open(repository(t, host+"/"+name), access)
				if err == nil {
					_, err = r.Tags(t.Context())
				}
				return err
			})
		})
	}
}

func TestARefusedPasswordIsSentAtMostFiveTimes(t *testing.T) {
	eachGuard(t, func(t *testing.T, g *guarded, pool *Pool, list func(string) error) {
		g.password.Store("another")
		for range 10 {
			pool.Reconsider(t.Context())
			var all sync.WaitGroup
			for i := range 20 {
				all.Go(func() {
					if err := list(fmt.Sprint("app", i)); !denied(err) && !errors.Is(err, errLoginRefused) {
						t.Errorf("the error is %v", err)
					}
				})
			}
			all.Wait()
		}
		if n := g.failed.Load(); n == 0 || n > 5 {
			t.Errorf("%d logins failed", n)
		}
	})
}

func TestADeniedRepositoryCostsOnlyItself(t *testing.T) {
	eachGuard(t, func(t *testing.T, g *guarded, _ *Pool, list func(string) error) {
		g.password.Store("hers")
		for _, name := range strings.Fields("closed1 closed2 app closed3 closed4 closed5 closed6 other") {
			if err := list(name); denied(err) != strings.HasPrefix(name, "closed") || errors.Is(err, errLoginRefused) {
				t.Errorf("%s gives %v", name, err)
			}
		}
	})
}

func TestAnAccountThatTheRunMakesIsUsed(t *testing.T) {
	eachGuard(t, func(t *testing.T, g *guarded, pool *Pool, list func(string) error) {
		g.password.Store("another")
		for range 5 {
			if list("app") == nil {
				t.Fatal("a wrong password works")
			}
		}
		g.password.Store("hers")
		pool.Reconsider(t.Context())
		if err := list("app"); err != nil {
			t.Error(err)
		}
	})
}

func TestAPasswordThatIsChangedDuringARunIsGivenUp(t *testing.T) {
	eachGuard(t, func(t *testing.T, g *guarded, _ *Pool, list func(string) error) {
		if g.openRoot || g.onWrong == 403 {
			t.Skip("this registry's answers are also those to a denied repository")
		}
		g.password.Store("hers")
		if err := list("app"); err != nil {
			t.Fatal(err)
		}
		g.password.Store("another")
		for i := range 20 {
			_ = list(fmt.Sprint("app", i))
		}
		if n := g.failed.Load(); n == 0 || n > 5 {
			t.Errorf("%d logins failed", n)
		}
	})
}
