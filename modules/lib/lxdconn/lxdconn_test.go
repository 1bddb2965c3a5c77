package lxdconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/trueup-dev/trueup/modules/lib/progress"
)

func TestOneServerHasOneID(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("LXD_SOCKET", "")
	t.Setenv("LXD_DIR", dir)
	t.Setenv("LXD_CONF", dir)
	if err := os.WriteFile(dir+"/config.yml", []byte("remotes: {edge: {addr: 'https://edge.test:8443'}, lab: {addr: 'unix:/lab/unix.socket'}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, specs := range map[string][]Spec{
		"":                 {{}, {Remote: "local"}, {Socket: dir + "/unix.socket"}},
		"edge.test:8443":   {{Remote: "edge"}, {Address: "Edge.test"}, {Address: "https://edge.test:8443/", Token: "t"}},
		"/lab/unix.socket": {{Remote: "lab"}, {Socket: "/lab/unix.socket"}},
	} {
		for _, spec := range specs {
			if got := spec.ID(); got != want {
				t.Errorf("%+v has the id %q; want %q", spec, got, want)
			}
		}
	}
	for _, spec := range []Spec{{Remote: "typo"}, {Remote: "images"}, {Address: "http://edge.test"}, {Token: "t"}} {
		if _, err := spec.resolve(); err == nil {
			t.Errorf("%+v is accepted", spec)
		}
	}
}

func TestAnOperationShowsProgressAndIsCancelledWithItsContext(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	var cancelled atomic.Bool
	fake := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cancelled.CompareAndSwap(false, r.Method == http.MethodDelete && r.URL.Path == "/1.0/operations/7")
		_, _ = fmt.Fprintf(w, `{"type": "async", "metadata": {"id": "7", "status_code": %d, "metadata": {"download_progress": "rootfs: 40%%"}}}`,
			map[bool]int{false: 103, true: 401}[cancelled.Load()])
	})}}
	fake.Start()
	defer fake.Close()

	ctx, interrupt := context.WithCancelCause(t.Context())
	defer interrupt(nil)
	ctx = progress.With(ctx, func(_, status string) { interrupt(errors.New("interrupted at " + status)) })
	server, err := Connect(ctx, Spec{Socket: socket})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if err := server.Do(ctx, Request{Method: http.MethodPost, Path: "images"}); fmt.Sprint(err) != "interrupted at rootfs: 40%" || !cancelled.Load() {
		t.Errorf("the error is %v; cancelled on the server: %v", err, cancelled.Load())
	}
}
