package lxd

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/canonical/lxd/shared"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// daemon is a server of the test's own, real or fake.
type daemon interface {
	Socket() string
	// Listen opens it to TLS on loopback, and gives the address.
	Listen() string
}

func socketClient(socket string) *http.Transport {
	return &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }}
}

// query reads from a daemon without the code under test. What does not exist is nil.
func query[T any](t testing.TB, l daemon, path string) *T {
	t.Helper()
	response, err := (&http.Client{Transport: socketClient(l.Socket())}).Get("http://lxd/1.0" + path)
	testbed.Must(t, err)
	defer response.Body.Close()
	var answer struct {
		Metadata *T `json:"metadata"`
	}
	testbed.Must(t, json.UnmarshalRead(response.Body, &answer))
	return answer.Metadata
}

// tap is a socket in front of a daemon's, through which a test sees and disturbs requests.
type tap struct {
	socket  string
	mu      sync.Mutex
	seen    []string
	refusal string
	// before runs ahead of a request, which it may refuse. After runs once the daemon has answered.
	before func(*http.Request) bool
	after  func(*http.Request)
}

func newTap(t *testing.T, l daemon) *tap {
	dir, err := os.MkdirTemp(filepath.Dir(l.Socket()), "tap") //nolint:usetesting // a socket's path must be short
	testbed.Must(t, err)
	p := &tap{socket: dir + "/unix.socket", refusal: "the test refuses this"}
	listener, err := net.Listen("unix", p.socket)
	testbed.Must(t, err)
	proxy := &httputil.ReverseProxy{
		Transport: socketClient(l.Socket()), FlushInterval: -1,
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "lxd" },
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ModifyResponse: func(r *http.Response) error {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.after != nil {
				p.after(r.Request)
			}
			return nil
		},
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.seen = append(p.seen, r.Method+" "+r.URL.Path)
		allowed := p.before == nil || p.before(r)
		p.mu.Unlock()
		if allowed {
			proxy.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = fmt.Fprintf(w, `{"type": "error", "error": %q, "error_code": 500}`, p.refusal)
	})}}
	server.Start()
	t.Cleanup(func() { _ = server.Config.Close() })
	return p
}

func (p *tap) set(before func(*http.Request) bool, after func(*http.Request)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.before, p.after, p.seen = before, after, nil
}

func (p *tap) requests() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.seen, ", ")
}

// connection declares the tap as the default connection.
func (p *tap) connection() string {
	return "connections: {tap: {default: true, lxd: {socket: " + p.socket + "}}}\n"
}

// clientCert writes NAME.crt and NAME.key.
func clientCert(t testing.TB, dir, name string) string {
	cert, key, err := shared.GenerateMemCert(true, shared.CertOptions{CommonName: name})
	testbed.Must(t, err)
	testbed.Write(t, filepath.Join(dir, name+".key"), string(key), 0o600)
	testbed.Write(t, filepath.Join(dir, name+".crt"), string(cert), 0o644)
	return filepath.Join(dir, name+".crt")
}
