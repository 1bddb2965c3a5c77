package cache_test

import (
	"encoding/json/v2"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
	"github.com/trueup-dev/trueup/modules/terraform/registrytest"
)

const serverToken = "0123456789abcdef"

// fetch gives a response's status and body, or 0 if there is none.
func fetch(t *testing.T, address, token string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	testbed.Must(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testbed.Must(t, err)
	return response.StatusCode, string(body)
}

type server struct {
	*testing.T
	url, dir string
}

func serve(t *testing.T, hosts ...string) server {
	dir := t.TempDir()
	s, err := cache.NewServer(cache.ServerOptions{CacheDir: dir, Listen: "127.0.0.1:0", Token: serverToken, Registries: hosts})
	testbed.Must(t, err)
	ready, ended := make(chan struct{}), make(chan error, 1)
	go func() { ended <- s.Serve(t.Context(), func() { close(ready) }); close(ended) }()
	select {
	case <-ready:
	case err := <-ended:
		t.Fatal(err)
	}
	t.Cleanup(func() { testbed.Must(t, <-ended) })
	return server{t, s.URL, dir}
}

// release asks for acme/NAME 1.0.0 as a client, and gives the status and the address of the zip.
func (s server) release(host, name, token string) (int, string) {
	address := s.url + "/" + serverToken + "/" + host + "/providers/acme/" + name + "/1.0.0/download/" + strings.Replace(cache.Native, "_", "/", 1)
	code, body := fetch(s.T, address, token)
	if code != http.StatusOK {
		return code, ""
	}
	var fields struct {
		Zip    string `json:"download_url"`
		Future string `json:"future"`
	}
	testbed.Must(s.T, json.Unmarshal([]byte(body), &fields))
	testbed.Equal(s.T, "a field that the cache does not know", fields.Future, "kept")
	base, _ := url.Parse(address)
	zip, err := base.Parse(fields.Zip)
	testbed.Must(s.T, err)
	return code, zip.String()
}

func (s server) expect(what, address, token string, want int) string {
	s.Helper()
	code, body := fetch(s.T, address, token)
	testbed.Equal(s.T, what, code, want)
	return body
}

func TestPrivateProvidersGoOnlyToThoseTheOriginAdmits(t *testing.T) {
	origin := registrytest.New(t)
	archive := registrytest.Stub(t, "null", "1.0.0")
	origin.Publish("null", "1.0.0", archive)
	origin.Admit("alice", "bob")
	s := serve(t, origin.Host)
	status := func(token string) int { code, _ := s.release(origin.Host, "null", token); return code }
	_, zip := s.release(origin.Host, "null", "alice")
	testbed.Equal(t, "the zip", s.expect("alice", zip, "", http.StatusOK), string(archive))
	testbed.Equal(t, "bob", status("bob"), http.StatusOK)
	testbed.Equal(t, "a stranger", status("mallory"), http.StatusUnauthorized)
	testbed.Equal(t, "nobody", status(""), http.StatusUnauthorized)
	parts := strings.Split(zip, "/")
	parts[len(parts)-3] = "9" + parts[len(parts)-3]
	s.expect("an address with a later expiry", strings.Join(parts, "/"), "", http.StatusForbidden)

	_, bobs := s.release(origin.Host, "null", "bob")
	origin.Admit("alice")
	testbed.Equal(t, "bob, revoked", status("bob"), http.StatusUnauthorized)
	s.expect("bob's earlier address", bobs, "", http.StatusForbidden)
	origin.Down()
	for token, want := range map[string]int{"alice": http.StatusOK, "bob": http.StatusBadGateway, "mallory": http.StatusBadGateway, "": http.StatusBadGateway} {
		testbed.Equal(t, "in an outage, "+token, status(token), want)
	}
	testbed.Equal(t, "downloads", origin.Downloads(), 1)
}

func TestNamingAPrivateChecksumDoesNotGetThePackage(t *testing.T) {
	private, open := registrytest.New(t), registrytest.New(t)
	archive := registrytest.Stub(t, "null", "1.0.0")
	private.Publish("null", "1.0.0", archive)
	private.Admit("alice")
	open.Publish("copy", "1.0.0", archive)
	open.Replace(registrytest.ZipPath("copy", "1.0.0", cache.Native), []byte("it does not have the bytes"))
	s := serve(t, private.Host, open.Host)
	_, zip := s.release(private.Host, "null", "alice")
	s.expect("the owner", zip, "", http.StatusOK)
	_, zip = s.release(open.Host, "copy", "")
	s.expect("a registry that knows only the checksum", zip, "", http.StatusBadGateway)
	open.Replace(registrytest.ZipPath("copy", "1.0.0", cache.Native), archive)
	s.expect("a registry that has the same package", zip, "", http.StatusOK)
}

func TestServerGuardsItsPaths(t *testing.T) {
	origin, other := registrytest.New(t), registrytest.New(t)
	origin.Publish("null", "1.0.0", registrytest.Stub(t, "null", "1.0.0"))
	s := serve(t, origin.Host)
	base := s.url + "/" + serverToken + "/"
	s.expect("a wrong token", s.url+"/wrong/"+origin.Host+"/providers/acme/null/versions", "", http.StatusForbidden)
	s.expect("another registry", base+other.Host+"/providers/acme/null/versions", "", http.StatusNotFound)
	s.expect("a path in a name", base+origin.Host+"/providers/..%2F..%2Ffiles/null/versions", "", http.StatusNotFound)
	testbed.Equal(t, "requests that reached a registry", origin.Count("/")+other.Count("/"), 0)
	s.expect("an unknown provider", base+origin.Host+"/providers/acme/nothing/versions", "", http.StatusNotFound)
	testbed.Equal(t, "a module", s.expect("a module", base+origin.Host+"/modules/acme/greeting/null/versions", "", http.StatusOK), `{"modules": [{"versions": [{"version": "1.0.0"}]}]}`)
	s.expect("health", s.url+"/healthz", "", http.StatusOK)
	s.expect("metrics without the token", s.url+"/metrics", "", http.StatusForbidden)
	_, zip := s.release(origin.Host, "null", "")
	s.expect("the zip", zip, "", http.StatusOK)
	s.expect("the zip again", zip, "", http.StatusOK)
	metrics := s.expect("metrics", s.url+"/metrics", serverToken, http.StatusOK)
	for _, line := range []string{"downloads_total 1", "packages_served_total 2", "refused_total 2"} {
		testbed.Equal(t, metrics+" has "+line, strings.Contains(metrics, "\ntrueup_cache_"+line+"\n"), true)
	}
	removed, _, err := download.Clean(s.dir, 0)
	testbed.Must(t, err)
	testbed.Equal(t, "what can be cleaned beside an idle server", len(removed), 1)
	s.expect("the zip after a cleaning", zip, "", http.StatusOK)
}

func TestCredentialsDoNotFollowARedirectElsewhere(t *testing.T) {
	origin, elsewhere := registrytest.New(t), registrytest.New(t)
	elsewhere.Publish("null", "1.0.0", registrytest.Stub(t, "null", "1.0.0"))
	elsewhere.Admit("alice")
	origin.Hook(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasPrefix(r.URL.Path, "/p/") {
			return false
		}
		http.Redirect(w, r, "https://"+elsewhere.Host+r.URL.Path, http.StatusFound)
		return true
	})
	code, _ := serve(t, origin.Host).release(origin.Host, "null", "alice")
	testbed.Equal(t, "the status", code, http.StatusUnauthorized)
}

func TestClientConfig(t *testing.T) {
	origin := registrytest.New(t)
	s := serve(t, origin.Host)
	config, err := cache.ClientConfig(t.Context(), s.url+"/", serverToken)
	testbed.Must(t, err)
	testbed.Equal(t, "the configuration", strings.NewReplacer(origin.Host, "ORIGIN", s.url, "SERVER").Replace(config), `host "ORIGIN" {
  services = {
    "providers.v1" = "SERVER/0123456789abcdef/ORIGIN/providers/"
    "modules.v1" = "https://ORIGIN/m/"
    "login.v1" {
      client = "cli"
      authz = "https://ORIGIN/authz"
      token = "https://ORIGIN/token"
      ports = [10000, 10010]
    }
  }
}
`)
}

func TestUnsafeOptionsAreRefused(t *testing.T) {
	for want, options := range map[string]cache.ServerOptions{
		"beyond loopback":       {Listen: ":7443"},
		"give --token":          {Listen: "0.0.0.0:7443", CertFile: "c", KeyFile: "k"},
		"--tls-cert and":        {Listen: "[::]:7443", Token: serverToken},
		"needs both":            {Listen: "127.0.0.1:0", CertFile: "c"},
		"16 or more":            {Listen: "127.0.0.1:0", Token: "short"},
		"not a registry's host": {Listen: "127.0.0.1:0", Registries: []string{"https://example.com/"}},
	} {
		if _, err := cache.NewServer(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v; want %q", options, err, want)
		}
	}
	if cache.CheckClient("http://cache.example.com", serverToken) == nil {
		t.Error("plain HTTP beyond loopback is accepted")
	}
}

func TestAPleaToWaitReachesInit(t *testing.T) {
	origin := registrytest.New(t)
	origin.Hook(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	})
	address := serve(t, origin.Host).url + "/" + serverToken + "/" + origin.Host + "/providers/acme/null/versions"
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	testbed.Must(t, err)
	response, err := http.DefaultClient.Do(request)
	testbed.Must(t, err)
	defer response.Body.Close()
	testbed.Equal(t, "the answer", response.Status+", "+response.Header.Get("Retry-After"), "429 Too Many Requests, 7")
}
