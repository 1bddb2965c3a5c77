package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func serveHTTP(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// checks applies a state of one check, and requires an exit code and some words.
func (p *puller) checks(code int, want, fields string, args ...any) {
	p.Helper()
	p.write("trueup.yaml", "secrets: {token: {file: token}}\nresources: {it: {check: {"+fmt.Sprintf(fields, args...)+"}}}")
	p.write("token", "hunter2\n")
	out, complaint := p.run(code, "apply", "--detailed-exitcode")
	if !strings.Contains(out+complaint, want) || strings.Contains(out+complaint, "hunter2") {
		p.Errorf("{%s} does not say %q, or shows the secret:\n%s%s", fields, want, out, complaint)
	}
}

func TestCheckTriesUntilItPassesAndAPlanOnce(t *testing.T) {
	p := newPuller(t)
	var asked atomic.Int64
	address := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		switch asked.Add(1) {
		case 1, 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			<-r.Context().Done()
		case 4:
			_, _ = io.WriteString(w, "starting")
		default:
			_, _ = io.WriteString(w, "all ok")
		}
	})
	p.write("trueup.yaml", testbed.Manual(t, "docs/kinds/command/check.md").Take("check:", "http://localhost:8080", address, "within", "attempt_timeout: 1s, within"))
	p.refuses(0, "1 deferred", "plan", "--no-exec")
	p.refuses(exitFailed, "answered 503 Service Unavailable", "plan")
	testbed.Equal(t, "the requests of two plans", asked.Load(), 1)
	p.refuses(0, "Nothing to change", "apply")
	testbed.Equal(t, "the requests with the apply's", asked.Load(), 5)
}

func TestCheckOfAnAddress(t *testing.T) {
	p := newPuller(t)
	elsewhere := serveHTTP(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect has led to another server") })
	address := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/away":
			http.Redirect(w, r, elsewhere+"/?token=hunter2", http.StatusFound)
		case "/moved":
			http.Redirect(w, r, "/echo", http.StatusFound)
		case "/circle":
			http.Redirect(w, r, "/circle", http.StatusFound)
		case "/echo":
			user, password, _ := r.BasicAuth()
			_, _ = fmt.Fprintf(w, "%s %s %s %s:%s %s", r.Method, r.Host, r.Header.Get("X-Token"), user, password, testbed.Sure(io.ReadAll(r.Body)))
		case "/endless":
			for r.Context().Err() == nil {
				_, _ = io.WriteString(w, strings.Repeat("tick", 10_000)+"tock")
			}
		default:
			http.NotFound(w, r)
		}
	})
	const passes = "Nothing to change"
	p.checks(0, passes, `http: %s/moved, headers: {host: shop.example, X-Token: "${{ secrets.token }}"}, contains: GET shop.example hunter2`, address)
	p.checks(0, passes, `http: %s/echo, username: ann, password: pw, body: ping, contains: "ann:pw ping"`, address)
	p.checks(0, passes, `http: %s/none, status: 404`, address)
	p.checks(0, passes, `http: %s/away, status: [200, 302]`, address)
	p.checks(0, passes, `http: %s/endless`, address)
	p.checks(0, passes, `http: %s/endless, contains: tocktick`, address)
	p.checks(exitFailed, "lacks the text", `http: %s/endless, contains: tack, within: 0s`, address)
	p.checks(exitFailed, "did not pass within 1s: "+address+"/none answered 404", `http: "%s/none?token=${{ secrets.token }}", within: 1s`, address)
	p.checks(exitFailed, "redirects to another server", `http: %s/away, within: 0s`, address)
	p.checks(exitFailed, "more than 10 times", `http: %s/circle, within: 0s`, address)
	p.checks(0, passes, `tcp: "%s"`, strings.TrimPrefix(address, "http://"))
	p.checks(exitFailed, "connection refused", `tcp: "%s", within: 0s`, testbed.FreeAddress(t))
}

func TestCheckUsesAProxyOnlyOnRequest(t *testing.T) {
	p := newPuller(t)
	proxy := serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "proxied") })
	direct := serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "direct") })
	p.env = append(p.env, "HTTP_PROXY="+proxy, "NO_PROXY=", "no_proxy=")
	// Go sends nothing for localhost to a proxy, but takes this spelling for another host.
	address := strings.Replace(direct, "127.0.0.1", "LOCALHOST", 1)
	p.checks(0, "", `http: %s, contains: direct, within: 0s`, address)
	p.checks(0, "", `http: %s, contains: proxied, proxy: true, within: 0s`, address)
}

func TestCheckOverTLS(t *testing.T) {
	p := newPuller(t)
	authority := testbed.NewAuthority(t)
	cert, key := authority.Issue(t, "server")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, len(r.TLS.PeerCertificates), " certificates")
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{testbed.Sure(tls.LoadX509KeyPair(cert, key))}, ClientAuth: tls.RequestClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	p.checks(exitFailed, "name its authority as `ca`", `http: %s, within: 0s`, server.URL)
	p.checks(exitFailed, "shop.example", `http: %s, ca: %s, headers: {Host: shop.example}, within: 0s`, server.URL, authority.File)
	p.checks(exitFailed, "missing.pem does not exist", `http: %s, ca: missing.pem`, server.URL)
	p.checks(0, "", `http: %s, insecure: true, contains: 0 certificates`, server.URL)
	p.checks(0, "", `http: %s, ca: %s, cert: %s, key: %s, contains: 1 certificates`, server.URL, authority.File, cert, key)
}

func TestCheckRefusesWhatMeansNothing(t *testing.T) {
	p := newPuller(t)
	for fields, want := range map[string]string{
		`within: 1s`:                                             "needs one of",
		`tcp: "localhost:1", run: [x]`:                           "run",
		`tcp: localhost`:                                         "not a host and a port",
		`tcp: "localhost:1", status: 200`:                        "`status` goes with `http`",
		`tcp: "localhost:1", contains: x`:                        "`contains` goes with",
		`http: "localhost:1/health"`:                             "not an address",
		`http: "http://localhost:1", headers: {X: "a\nb"}`:       "its value one line",
		`http: "http://localhost:1", method: HEAD, contains: ok`: "has no body",
		`http: "http://localhost:1", ca: ca.pem, insecure: true`: "keep one of them",
	} {
		p.checks(exitInvalid, want, "%s", fields)
	}
}

func TestAnInterruptEndsACheck(t *testing.T) {
	p := newPuller(t)
	asked := make(chan struct{}, 1)
	address := serveHTTP(t, func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	})
	p.write("trueup.yaml", "resources: {it: {check: {within: 1h, attempt_timeout: 1h, http: "+address+"}}}")
	var out strings.Builder
	cmd := testbed.Command(t.Context(), slices.Concat(p.env, []string{"trueup", "apply", p.dir + "/trueup.yaml"})...)
	cmd.Stdout = &out
	testbed.Must(t, cmd.Start())
	<-asked
	testbed.Must(t, cmd.Process.Signal(os.Interrupt))
	if err := cmd.Wait(); err == nil || !strings.Contains(out.String(), "Interrupted") {
		t.Errorf("it ended with %v:\n%s", err, &out)
	}
}
