//go:build real

package lxd

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// user runs the trueup binary in a folder, with a daemon as the local one.
type user struct {
	*testing.T
	*testbed.LXD
	dir string
}

func newUser(t *testing.T, local *testbed.LXD) user { return user{t, local, t.TempDir()} }

type reported struct {
	ID          string `json:"id"`
	Action      string `json:"action"`
	Status      string `json:"status"`
	Provisional bool   `json:"provisional"`
	Reason      string `json:"reason"`
	Notice      string `json:"notice"`
	Error       string `json:"error"`
	Changes     []struct {
		Path string `json:"path"`
	} `json:"changes"`
	Outputs map[string]any `json:"outputs"`
}

type report struct {
	Resources []reported `json:"resources"`
	raw       string
}

func (r report) of(id string) reported {
	return r.Resources[slices.IndexFunc(r.Resources, func(r reported) bool { return r.ID == id })]
}

// actions lists "id:action" for what is not unchanged, sorted; a failure or a skip shows as that.
func (r report) actions() string {
	var all []string
	for _, resource := range r.Resources {
		switch resource.Status {
		case "failed", "skipped":
			all = append(all, resource.ID+":"+resource.Status)
		case "pending", "changed":
			all = append(all, resource.ID+":"+resource.Action)
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (u user) argv(args ...string) []string {
	return slices.Concat(u.Env(), []string{"TRUEUP_STATE_DIR=" + u.dir + "/state", "TRUEUP_CACHE_DIR=" + u.dir + "/cache", testbed.Trueup(u.T)}, args)
}

func (u user) command(verb, state string) *exec.Cmd {
	testbed.Write(u.T, u.dir+"/trueup.yaml", state, 0o644)
	return testbed.Command(u.Context(), u.argv(verb, u.dir+"/trueup.yaml", "--format", "json")...)
}

// run requires that a plan or an apply has exactly these actions.
func (u user) run(verb, state, want string) report {
	u.Helper()
	var stderr bytes.Buffer
	cmd := u.command(verb, state)
	cmd.Stderr = &stderr
	out, exit := cmd.Output()
	r := report{raw: string(out)}
	if err := json.Unmarshal(out, &r); err != nil || len(r.Resources) == 0 || want != "*" && r.actions() != want {
		u.Fatalf("%s (%v) gives %q; want %q\n%s\n%s\n%s", verb, exit, r.actions(), want, state, regexp.MustCompile(`"(error|message)": ".+"`).FindAllString(r.raw, -1), &stderr)
	}
	return r
}

// converge requires that the plan and the apply agree, and that nothing is left to do.
func (u user) converge(state, want string) report {
	u.Helper()
	plan := u.run("plan", state, want)
	u.run("apply", state, want)
	u.run("plan", state, "")
	return plan
}

// refused requires that the plan and the apply of a single resource both fail, with a message.
func (u user) refused(state, message string) {
	u.Helper()
	for _, verb := range []string{"plan", "apply"} {
		r := u.run(verb, state, "*")
		u.contains(r.Resources[len(r.Resources)-1].Error, message)
	}
}

func (u user) contains(text, part string) {
	u.Helper()
	if !strings.Contains(text, part) {
		u.Fatalf("%q lacks %q", text, part)
	}
}

func (u user) equal(got, want string) {
	u.Helper()
	if got != want {
		u.Fatalf("got %q; want %q", got, want)
	}
}

func (u user) server() *api.Server { return query[api.Server](u.T, u.LXD, "") }

func (u user) sh(instance, script string) string {
	u.Helper()
	return strings.TrimSpace(u.LXC("exec", instance, "--", "sh", "-c", script))
}

// one is a state of one resource, x.
func one(kind, spec string, args ...any) string {
	return "resources:\n  x:\n    lxd." + kind + ": " + fmt.Sprintf(spec, args...) + "\n"
}

func socketClient(socket string) *http.Transport {
	return &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }}
}

// query reads from a daemon without the code under test. What does not exist is nil.
func query[T any](t testing.TB, l *testbed.LXD, path string) *T {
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

func newTap(t *testing.T, l *testbed.LXD) *tap {
	dir, err := os.MkdirTemp(l.Dir, "tap") //nolint:usetesting // a socket's path must be short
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
