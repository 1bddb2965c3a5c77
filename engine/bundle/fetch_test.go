package bundle_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/trueup-dev/trueup/engine/bundle"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// follower is a host that has kept a bundle, whose tag has moved on since, from a registry that issues tokens.
type follower struct {
	proxy  *testbed.RegistryProxy
	remote *bundle.Remote
	host   bundle.Host
	good   string
}

func newFollower(t *testing.T) *follower {
	f := &follower{proxy: testbed.StartRegistryProxy(t, testbed.StartMemoryRegistry(t, testbed.MemoryOptions{}))}
	f.host = bundle.Host{CacheDir: t.TempDir(), StateDir: t.TempDir(), FallBack: true}
	f.spoil("nothing", nil)
	f.remote = testbed.Sure(bundle.Parse("oci://" + f.proxy.Host + "/site:prod"))
	archive := t.TempDir() + "/archive"
	testbed.Write(t, archive, "good", 0o600)
	f.good = testbed.Sure(f.remote.Push(t.Context(), archive))
	testbed.Must(t, testbed.Sure(f.remote.Fetch(t.Context(), f.host)).Keep(t.Context()))
	testbed.Write(t, archive, "next", 0o600)
	testbed.Sure(f.remote.Push(t.Context(), archive))
	return f
}

// spoil has the requests with a part in their path answered by a fault.
func (f *follower) spoil(part string, fault http.HandlerFunc) {
	f.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case strings.Contains(r.URL.Path, part):
			fault(w, r)
		case r.URL.Path == "/token":
			_, _ = io.WriteString(w, `{"token": "t"}`)
		case r.Header.Get("Authorization") == "":
			answer(http.StatusUnauthorized, "", "WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token"`)(w, r)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func answer(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if header != nil {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func notHTTP(w http.ResponseWriter, _ *http.Request) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_, _ = io.WriteString(conn, "SSH-2.0\r\n")
		_ = conn.Close()
	}
}

// logins gives the host a file of logins, in place of those of whoever runs the tests.
func logins(t *testing.T, text string) {
	dir := t.TempDir()
	for _, variable := range []string{"DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"} {
		t.Setenv(variable, dir)
	}
	t.Setenv("REGISTRY_AUTH_FILE", dir+"/config.json")
	testbed.Write(t, dir+"/config.json", text, 0o600)
}

func TestOutagesGiveTheLastGoodBundleAndRefusalsDoNot(t *testing.T) {
	logins(t, "{}")
	for title, c := range map[string]struct {
		fault http.HandlerFunc
		down  bool
	}{
		"429":                    {answer(429, ""), true},
		"429 for hours":          {answer(429, "", "Retry-After", "21600"), true},
		"503 for hours":          {answer(503, "", "Retry-After", "21600"), true},
		"408":                    {answer(408, ""), true},
		"502 with a large page":  {answer(502, strings.Repeat("<p>", 100_000)), true},
		"a page for maintenance": {answer(200, "<html>", "Content-Type", "text/html"), true},
		"no HTTP":                {notHTTP, true},
		"401":                    {answer(401, ""), false},
		"403":                    {answer(403, ""), false},
		"403 with a large page":  {answer(403, strings.Repeat("<p>", 100_000)), false},
		"404":                    {answer(404, ""), false},
	} {
		for _, step := range []string{"/", "/token", "/manifests/sha256", "/blobs/"} {
			t.Run(title+" at "+step, func(t *testing.T) {
				t.Parallel()
				f := newFollower(t)
				f.spoil(step, c.fault)
				v, err := f.remote.Fetch(t.Context(), f.host)
				fellBack := err == nil && v.Outage != nil && v.Digest == f.good
				if fellBack != c.down || !c.down && err == nil {
					t.Errorf("the version is %+v, and the error %.300v", v, err)
				}
			})
		}
	}
}

func TestARefusedPasswordIsNotSentForASecondFetch(t *testing.T) {
	logins(t, "{}")
	f := newFollower(t)
	logins(t, fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, f.proxy.Host, base64.StdEncoding.EncodeToString([]byte("ann:wrong"))))
	var failed atomic.Int64
	f.spoil("/token", func(w http.ResponseWriter, _ *http.Request) {
		failed.Add(1)
		w.WriteHeader(http.StatusUnauthorized)
	})
	if _, err := f.remote.Fetch(t.Context(), f.host); err == nil || !strings.Contains(err.Error(), "refuses the login") {
		t.Errorf("the error is %v", err)
	}
	testbed.Equal(t, "failed logins: the request's, and the bare one", failed.Load(), 2)
}

func TestATokenServiceThatHasMovedIsFound(t *testing.T) {
	logins(t, "{}")
	f := newFollower(t)
	f.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case r.URL.Path == "/moved":
			_, _ = io.WriteString(w, `{"token": "t"}`)
		case r.Header.Get("Authorization") == "":
			answer(http.StatusUnauthorized, "", "WWW-Authenticate", `Bearer realm="http://`+r.Host+`/moved"`)(w, r)
		default:
			next.ServeHTTP(w, r)
		}
	})
	v, err := f.remote.Fetch(t.Context(), f.host)
	if err != nil || v.Digest == f.good {
		t.Errorf("the version is %+v, and the error %v", v, err)
	}
}
