//go:build real

package terraform_test

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/modules/terraform/registrytest"
)

// httpBackend keeps one state for the backend of that name.
type httpBackend struct {
	url string

	mu sync.Mutex
	backendState
}

type backendState struct {
	state []byte
	// writes counts all but reads.
	writes int
	locked bool
	// busy is how many more tries find the lock taken by someone else, and full refuses new states.
	busy int
	full bool
}

func startBackend(t *testing.T) *httpBackend {
	b := &httpBackend{}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

func (b *httpBackend) now() backendState {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.backendState
}

func (b *httpBackend) set(busy int, full bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.busy, b.full = busy, full
}

func (b *httpBackend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.Method == http.MethodGet {
		_, _ = w.Write(b.state)
		return
	}
	switch b.writes++; {
	case r.Method == "LOCK" && b.busy > 0:
		b.busy--
		http.Error(w, `{"ID": "someone else's"}`, http.StatusLocked)
	case r.Method != http.MethodPost:
		b.locked = r.Method == "LOCK"
	case b.full:
		w.WriteHeader(http.StatusForbidden)
	default:
		b.state, _ = io.ReadAll(r.Body)
	}
}

func (b *httpBackend) config() string {
	return fmt.Sprintf(`backend_config: {address: "%s", lock_address: "%[1]s", unlock_address: "%[1]s", username: me, password: hunter2}`, b.url)
}

const remote = "terraform {\n backend \"http\" {}\n}\n"

func TestRealRemoteBackend(t *testing.T) {
	withBoth(t, func(t *testing.T, origin *registrytest.Registry, binary string) {
		const source = remote + "resource \"terraform_data\" \"a\" {}\n"
		backend, d, dir := startBackend(t), driver(t, "terraform.stack"), origin.Stack(source)
		spec := fmt.Sprintf("{path: %s, binary: %s, %s}", dir, binary, backend.config())
		before := testbed.Tree(t, dir)
		backend.set(1, false)
		if plan := d.Plan(spec); plan.Action != modules.Create || backend.now().writes != 0 {
			t.Fatalf("the plan of a locked state is %s, %v, after %d writes", plan.Action, plan.Error, backend.now().writes)
		}
		d.Converge(spec)
		if now := backend.now(); now.busy != 0 || now.locked || !bytes.Contains(now.state, []byte(`"a"`)) || testbed.Tree(t, dir) != before {
			t.Fatalf("an apply that had to wait for the lock leaves %+v, and\n%s", now, testbed.Tree(t, dir))
		}
		if strings.Contains(testbed.Tree(t, d.Env.CacheDir), "hunter2") {
			t.Error("the backend's password is in the cache")
		}

		backend.set(0, true)
		testbed.Write(t, dir+"/main.tf", source+`resource "terraform_data" "b" {}`, 0o644)
		testbed.Run(t, "mount", "--bind", "--read-only", dir, dir)
		plan := d.Plan(spec)
		refused := d.Apply(spec, plan)
		testbed.Run(t, "umount", "--lazy", dir)
		requireFailure(t, refused.Error, "make the folder writable")
		if !refused.Error.Untouched || !strings.Contains(plan.Notice, "make the folder writable") {
			t.Errorf("in a read-only folder the plan's notice is %q, and the apply gives %+v", plan.Notice, refused.Error)
		}

		plan = d.Plan(spec)
		requireFailure(t, d.Apply(spec, plan).Error, "errored.tfstate")
		backend.set(0, false)
		requireFailure(t, d.Plan(spec).Error, "state push errored.tfstate")
		requireFailure(t, d.Apply(spec, plan).Error, "state push errored.tfstate")
		testbed.Run(t, binary, "-chdir="+dir, "init", "-backend-config=address="+backend.url)
		testbed.Run(t, binary, "-chdir="+dir, "state", "push", "errored.tfstate")
		testbed.Must(t, os.Remove(dir+"/errored.tfstate"))
		d.RequireEmpty(spec, "after the remedy")
	})
}

func TestRealTimeoutSavesAndUnlocksTheState(t *testing.T) {
	withBoth(t, func(t *testing.T, origin *registrytest.Registry, binary string) {
		backend, d := startBackend(t), driver(t, "terraform.stack")
		dir := origin.Stack(remote + `resource "terraform_data" "slow" {
  provisioner "local-exec" { command = "exec sleep 600" }
}`)
		spec := fmt.Sprintf("{path: %s, binary: %s, %s}", dir, binary, backend.config())
		plan := d.Plan(spec)
		// The limit grows until the machine is fast enough to get as far as the provisioner.
		for limit := 1; !bytes.Contains(backend.now().state, []byte(`"tainted"`)); limit *= 2 {
			if limit > 32 {
				t.Fatalf("the state is %s", backend.now().state)
			}
			d.Adjust = func(r *modules.Resource) { r.Timeout = modules.Duration(limit) * modules.Duration(time.Second) }
			if requireFailure(t, d.Apply(spec, plan).Error, fmt.Sprintf("timed out after %ds", limit)); backend.now().locked {
				t.Fatal("the state is still locked")
			}
		}
	})
}

func TestRealWorkspacesOfALocalBackend(t *testing.T) {
	withBoth(t, func(t *testing.T, origin *registrytest.Registry, binary string) {
		const body = "resource \"terraform_data\" \"a\" {}\n"
		d, dir := driver(t, "terraform.stack"), origin.Stack("terraform {\n backend \"local\" {}\n}\n"+body)
		spec := func(workspace, more string) string {
			return fmt.Sprintf("{path: %s, binary: %s, workspace: %s, %s}", dir, binary, workspace, more)
		}
		for _, workspace := range []string{"blue", "green"} {
			if plan := d.Converge(spec(workspace, "")); plan.Action != modules.Create {
				t.Errorf("the first plan of %s is %s", workspace, plan.Action)
			}
		}
		before := testbed.Tree(t, dir)
		requireFailure(t, d.Plan(spec("blue", "backend_config: {workspace_dir: "+t.TempDir()+"}")).Error, "state migration")
		if testbed.Tree(t, dir) != before {
			t.Error("a plan that needs a migration has written in the folder")
		}
	})
}

func TestRealBundleKeepsNoStateInTheCache(t *testing.T) {
	testbed.RequireIsolation(t)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	t.Setenv("TRUEUP_CACHE_DIR", t.TempDir())
	t.Setenv("TRUEUP_STATE_DIR", t.TempDir())
	dir, ref := t.TempDir(), "oci://"+server.Listener.Addr().String()+"/site:prod"
	push := func(block, more string) {
		testbed.Write(t, dir+"/stack/main.tf", block+`resource "terraform_data" "a" {}`, 0o644)
		testbed.Write(t, dir+"/trueup.yaml", "resources: {s: {terraform.stack: {path: stack, "+more+"}}}", 0o644)
		trueup(t, 0, "bundle push "+dir+" "+ref)
	}
	const local = "terraform {\n backend \"local\" {}\n}\n"
	push("", "")
	trueup(t, 1, "apply "+ref, "be lost with trueup's cache", "absolute `path`")
	path := "backend_config: {path: " + t.TempDir() + "/state}"
	push(local, path+", workspace: blue")
	trueup(t, 1, "apply "+ref, "absolute `workspace_dir`")
	push(local, path)
	trueup(t, 0, "apply "+ref, "terraform_data.a")
	testbed.Must(t, os.RemoveAll(os.Getenv("TRUEUP_CACHE_DIR")))
	trueup(t, 0, "plan --detailed-exitcode "+ref)
}
