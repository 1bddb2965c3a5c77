package lxd

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// stub gives canned answers for a server that neither runs in a test nor is like fakelxd: a later version, or one with
// virtual machines or other storage drivers.
type stub struct {
	t      *testing.T
	socket string

	mu sync.Mutex
	// held is the answer to a GET, by its path below /1.0. An error is given as the server's.
	held map[string]any
	// write answers any other request. What it gives is the metadata of a finished operation.
	write func(request string, body []byte) (map[string]any, error)
}

func newStub(t *testing.T, version string, extensions ...string) *stub {
	dir, err := os.MkdirTemp("", "lxd") //nolint:usetesting // a socket's path must be short
	testbed.Must(t, err)
	s := &stub{t: t, socket: dir + "/unix.socket"}
	root := map[string]map[string]string{"root": {"type": "disk", "path": "/", "pool": "default"}}
	s.held = map[string]any{
		"": &api.Server{
			APIExtensions: extensions,
			Environment:   api.ServerEnvironment{ServerVersion: version, Driver: "lxc | qemu", Architectures: []string{hostArchitecture(t)}},
		},
		"projects":      []*project.Object{{Name: "default"}},
		"storage-pools": []*project.Object{{Name: "default", Driver: "dir"}},
		"profiles":      []*project.Object{{Name: "default", Devices: root}},
		"instances":     []*project.Object{},
		"images":        []api.Image{},
	}
	listener, err := net.Listen("unix", s.socket)
	testbed.Must(t, err)
	server := &http.Server{Handler: s}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Close()
		_ = os.RemoveAll(dir)
	})
	return s
}

func hostArchitecture(t *testing.T) string { return strings.TrimSpace(testbed.Run(t, "uname", "-m")) }

func (s *stub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	answer, err := s.answer(r.Method, strings.Trim(strings.TrimPrefix(r.URL.Path, "/1.0"), "/"), body)
	if err != nil {
		status, given := api.StatusErrorMatch(err)
		if !given {
			status = http.StatusInternalServerError
		}
		w.WriteHeader(status)
		answer = map[string]any{"type": "error", "error": err.Error(), "error_code": status}
	}
	_ = json.MarshalWrite(w, answer)
}

func (s *stub) answer(method, path string, body []byte) (map[string]any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if method != http.MethodGet {
		metadata, err := s.write(method+" "+path, body)
		return map[string]any{"type": "async", "metadata": api.Operation{StatusCode: api.Success, Metadata: metadata}}, err
	}
	switch held := s.held[path].(type) {
	case nil:
		return nil, api.NewStatusError(http.StatusNotFound, "not found")
	case error:
		return nil, held
	default:
		return map[string]any{"type": "sync", "metadata": held}, nil
	}
}

// hold makes an object the only one of its class.
func (s *stub) hold(c *project.Class, o *project.Object) {
	collection, _ := c.CollectionOf(o.Name)
	s.held[collection] = []*project.Object{o}
	s.held[c.Path(o.Name)] = o
}

func (s *stub) driver(kind string) *moduletest.Driver {
	connection := fmt.Sprintf("connections: {stub: {default: true, lxd: {socket: %s}}}", s.socket)
	return &moduletest.Driver{T: s.t, Family: Family(), Kind: "lxd." + kind, Preamble: connection}
}

// applied plans a spec, and applies that plan.
func (s *stub) applied(kind, spec string) modules.Plan {
	s.t.Helper()
	d := s.driver(kind)
	plan := d.Plan(spec)
	if plan.Error != nil {
		s.t.Fatalf("the plan of %s fails: %v", spec, plan.Error)
	}
	failure := d.Apply(spec, plan).Error
	if failure != nil {
		s.t.Fatalf("the apply of %s fails: %v", spec, failure)
	}
	return plan
}

// refuses requires that the plan of a spec fails with each of some words.
func (s *stub) refuses(kind, spec string, words ...string) {
	s.t.Helper()
	failure := s.driver(kind).Plan(spec).Error
	for _, part := range words {
		if failure == nil || !strings.Contains(failure.Message, part) {
			s.t.Errorf("the plan of %s has the error %v; want %q", spec, failure, part)
		}
	}
}

func decoded[T any](t *testing.T, body []byte) *T {
	value := new(T)
	if err := json.Unmarshal(body, value); err != nil {
		t.Errorf("the request %s cannot be read: %v", body, err)
	}
	return value
}
