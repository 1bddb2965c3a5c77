package testbed

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
	"time"

	memory "github.com/google/go-containerregistry/pkg/registry"
)

// RegistryOptions says what a registry asks of its clients, and allows them.
type RegistryOptions struct{ TLS, Login, NoDelete bool }

// Registry is Debian's docker-registry, on loopback and with an empty store.
type Registry struct {
	Host string
	// CA is the file of the authority behind its certificate, if it has one.
	CA                 string
	Username, Password string
	// Transport trusts that authority.
	Transport *http.Transport
}

// StartRegistry starts a registry, and stops it when the test ends.
func StartRegistry(t testing.TB, options RegistryOptions) *Registry {
	t.Helper()
	dir := t.TempDir()
	r := &Registry{Host: FreeAddress(t), Transport: &http.Transport{}}
	config := fmt.Sprintf("version: 0.1\nlog: {level: error, accesslog: {disabled: true}}\n"+
		"storage: {filesystem: {rootdirectory: %q}, delete: {enabled: %t}}\nvalidation: {disabled: true}\nhttp:\n  addr: %s\n  secret: test\n",
		dir+"/store", !options.NoDelete, r.Host)
	if options.TLS {
		authority := NewAuthority(t)
		cert, key := authority.Issue(t, "registry")
		config += fmt.Sprintf("  tls: {certificate: %q, key: %q}\n", cert, key)
		r.CA = authority.File
		r.Transport = authority.Transport()
	}
	if options.Login {
		r.Username = "mirror"
		r.Password = "mirror-password"
		Write(t, dir+"/htpasswd", "mirror:$2a$04$WP9BMw1YBEYnDPqUn7zm8.2xMgoUJUe.Nc78a0yGLDpy5TEIDyamS\n", 0o600)
		config += fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}\n", dir+"/htpasswd")
	}
	Write(t, dir+"/config.yml", config, 0o600)
	// It would take Podman's variable for a setting of its own.
	Serve(t, "env", "-u", "REGISTRY_AUTH_FILE", "docker-registry", "serve", dir+"/config.yml")
	Eventually(t, 30*time.Second, "the registry", func() bool {
		conn, err := net.Dial("tcp", r.Host)
		return err == nil && conn.Close() == nil
	})
	return r
}

// MemoryOptions says whether a registry in memory has a certificate, which nobody trusts, and keeps lists of referrers.
type MemoryOptions struct{ TLS, Referrers bool }

// StartMemoryRegistry starts go-containerregistry's registry, which needs no isolation and deletes single tags. It gives its host.
func StartMemoryRegistry(t testing.TB, options MemoryOptions) string {
	quiet := log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(memory.New(memory.Logger(quiet), memory.WithReferrersSupport(options.Referrers)))
	server.Config.ErrorLog = quiet
	if options.TLS {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// Fault answers a request in place of a registry, to which it may pass the request on.
type Fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

// RegistryProxy stands in front of a registry that speaks plain HTTP, to count requests and to spoil them.
type RegistryProxy struct {
	Host string

	mu       sync.Mutex
	fault    Fault
	requests []string
}

// StartRegistryProxy starts a proxy that passes everything on.
func StartRegistryProxy(t testing.TB, upstream string) *RegistryProxy {
	t.Helper()
	p := &RegistryProxy{}
	next := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: upstream})
	next.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
	next.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		fault := p.fault
		p.requests = append(p.requests, r.Method+" "+r.URL.RequestURI())
		p.mu.Unlock()
		if fault == nil {
			next.ServeHTTP(w, r)
		} else {
			fault(w, r, next)
		}
	}))
	t.Cleanup(server.Close)
	p.Host = server.Listener.Addr().String()
	return p
}

// Inject replaces the fault. With nil there is none.
func (p *RegistryProxy) Inject(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
}

// Requests gives the requests since the last call, each as "METHOD /path?query".
func (p *RegistryProxy) Requests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := p.requests
	p.requests = nil
	return all
}
