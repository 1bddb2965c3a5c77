package registry

import (
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/regular"
)

func open(t *testing.T, server *httptest.Server, connections ...Connection) *Repository {
	t.Helper()
	r, err := (&Pool{Backoff: time.Millisecond}).Open(repository(t, server.Listener.Addr().String()+"/app"), Access{Connections: connections})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func TestPlainHTTPNeedsLoopbackOrInsecure(t *testing.T) {
	home(t, nil)
	server := serve(t, func(http.ResponseWriter, *http.Request) {})
	// Each request goes to the test's server; only the name of the registry that it is sent for differs.
	for c, allowed := range map[Connection]bool{
		{Host: "127.0.0.1:5000"}: true, {Host: "localhost"}: true, {Host: "[::1]:5000"}: true, {Host: "r.example", Insecure: true}: true,
		{Host: "r.example"}: false, {Host: "192.168.0.1:5000"}: false, {Host: "localhost.example"}: false,
	} {
		wire, err := newWire(&host{Connection: c, gate: newGate(1, 0), stall: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		response, err := (&http.Client{Transport: wire}).Get(server.URL)
		if err == nil {
			err = response.Body.Close()
		}
		if allowed && err != nil || !allowed && !errors.Is(err, errPlain) {
			t.Errorf("plain HTTP for %+v gives %v", c, err)
		}
	}
}

func TestAuthoritiesComeFromCertsD(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	home(t, nil)
	if _, err := open(t, server).Tags(t.Context()); !untrusted(err) {
		t.Fatalf("an unknown authority gives %v", err)
	}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	home(t, map[string]string{".config/containers/certs.d/" + server.Listener.Addr().String() + "/ca.crt": string(certificate)})
	if _, err := open(t, server).Tags(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestCredentialsDoNotFollowARedirect(t *testing.T) {
	home(t, nil)
	storage := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "blob"+r.Header.Get("Authorization"))
	})
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		// As some do, it asks for a login only within a repository.
		if user, _, _ := r.BasicAuth(); user == "ann" {
			http.Redirect(w, r, storage.URL+"/?signature=secret", http.StatusTemporaryRedirect)
		} else if r.URL.Path != "/v2/" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	r, blob := open(t, server, Connection{Host: server.Listener.Addr().String(), Username: "ann", Password: "p"}), Describe("", []byte("blob"))
	if data, err := r.Manifest(t.Context(), blob.Digest); err != nil {
		t.Fatalf("the storage answers %q: %v", data, err)
	}
	storage.Close()
	if _, err := r.OpenBlob(t.Context(), blob); err == nil || strings.Contains(err.Error(), "secret") {
		t.Fatalf("storage that is down gives %v", err)
	}
}

func TestAServerThatIsNoRegistryHasNothingAbsent(t *testing.T) {
	home(t, nil)
	if _, err := open(t, serve(t, http.NotFound)).Resolve(t.Context(), "1"); err == nil || !strings.Contains(err.Error(), "as a registry") {
		t.Fatalf("the error is %v", err)
	}
}

func TestTheLimitRecovers(t *testing.T) {
	g := newGate(16, 0)
	for range 3 {
		g.observe(&http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}}}, 0)
	}
	if g.limit != 8 || time.Until(g.until) < 59*time.Minute {
		t.Fatalf("after one burst the limit is %d until %s", g.limit, g.until)
	}
	for range 1000 {
		g.observe(&http.Response{StatusCode: http.StatusOK}, 0)
	}
	if g.limit != 16 {
		t.Fatalf("after many successes the limit is %d", g.limit)
	}
}

func TestAFIFOIsNoFileOfCertificatesOrLogins(t *testing.T) {
	home(t, nil)
	fifo := t.TempDir() + "/fifo"
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("REGISTRY_AUTH_FILE", fifo)
	server := serve(t, reply(401, "", "WWW-Authenticate", `Basic realm="test"`))
	host := server.Listener.Addr().String()
	for _, c := range []Connection{{Host: host}, {Host: host, CA: fifo}, {Host: host, Cert: fifo}, {Host: host, Cert: os.DevNull, Key: fifo}} {
		if _, err := open(t, server, c).Tags(t.Context()); !errors.Is(err, regular.ErrNotRegular) {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}
