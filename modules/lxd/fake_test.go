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
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// fake stands in for a server that cannot run in a test: a later version, or one with virtual machines or other storage drivers.
type fake struct {
	t      *testing.T
	socket string

	mu sync.Mutex
	// held is the answer to a GET, by its path below /1.0. An error is given as the server's.
	held map[string]any
	// write answers any other request. What it gives is the metadata of a finished operation.
	write func(request string, body []byte) (map[string]any, error)
}

func newFake(t *testing.T, version string, extensions ...string) *fake {
	dir, err := os.MkdirTemp("", "lxd") //nolint:usetesting // a socket's path must be short
	testbed.Must(t, err)
	f := &fake{t: t, socket: dir + "/unix.socket"}
	root := map[string]map[string]string{"root": {"type": "disk", "path": "/", "pool": "default"}}
	f.held = map[string]any{
		"": &api.Server{
			APIExtensions: extensions,
			Environment:   api.ServerEnvironment{ServerVersion: version, Driver: "lxc | qemu", Architectures: []string{architectureName(hostArchitecture(t))}},
		},
		"projects":      []*object{{Name: "default"}},
		"storage-pools": []*object{{Name: "default", Driver: "dir"}},
		"profiles":      []*object{{Name: "default", Devices: root}},
		"instances":     []*object{},
		"images":        []api.Image{},
	}
	listener, err := net.Listen("unix", f.socket)
	testbed.Must(t, err)
	server := &http.Server{Handler: f}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Close()
		_ = os.RemoveAll(dir)
	})
	return f
}

func hostArchitecture(t *testing.T) string { return strings.TrimSpace(testbed.Run(t, "uname", "-m")) }

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	answer, err := f.answer(r.Method, strings.Trim(strings.TrimPrefix(r.URL.Path, "/1.0"), "/"), body)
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

func (f *fake) answer(method, path string, body []byte) (map[string]any, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if method != http.MethodGet {
		metadata, err := f.write(method+" "+path, body)
		return map[string]any{"type": "async", "metadata": api.Operation{StatusCode: api.Success, Metadata: metadata}}, err
	}
	switch held := f.held[path].(type) {
	case nil:
		return nil, api.NewStatusError(http.StatusNotFound, "not found")
	case error:
		return nil, held
	default:
		return map[string]any{"type": "sync", "metadata": held}, nil
	}
}

// hold makes an object the only one of its class.
func (f *fake) hold(c *class, o *object) {
	collection, _ := c.collectionOf(o.Name)
	f.held[collection], f.held[c.path(o.Name)] = []*object{o}, o
}

func (f *fake) driver(kind string) *moduletest.Driver {
	connection := fmt.Sprintf("connections: {fake: {default: true, lxd: {socket: %s}}}", f.socket)
	return &moduletest.Driver{T: f.t, Family: Family(), Kind: "lxd." + kind, Preamble: connection}
}

// applied plans a spec, and applies that plan.
func (f *fake) applied(kind, spec string) modules.Plan {
	f.t.Helper()
	d := f.driver(kind)
	plan := d.Plan(spec)
	if plan.Error != nil {
		f.t.Fatalf("the plan of %s fails: %v", spec, plan.Error)
	}
	if failure := d.Apply(spec, plan).Error; failure != nil {
		f.t.Fatalf("the apply of %s fails: %v", spec, failure)
	}
	return plan
}

// refuses requires that the plan of a spec fails with each of some words.
func (f *fake) refuses(kind, spec string, words ...string) {
	f.t.Helper()
	failure := f.driver(kind).Plan(spec).Error
	for _, part := range words {
		if failure == nil || !strings.Contains(failure.Message, part) {
			f.t.Errorf("the plan of %s has the error %v; want %q", spec, failure, part)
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
